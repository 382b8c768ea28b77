//! Why a value is not affine, in terms that the source's author knows.
//!
//! Translation only says which value it gave up on. In `a[(i * k) % n + first[j]]` that may be the sum, the
//! remainder or the load. The walk here goes from that value through its operands, and picks the obstacle that
//! is hardest to remove: the load. Only remarks use the result.

use std::collections::{HashSet, VecDeque};

use llvm::{BlockId, Function, Opcode, ValueId, ValueType};

/// How many values a walk looks at.
const MAX_VALUES: usize = 256;

/// The most telling come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RootCause {
    /// A load whose address changes within the nest.
    Read(ValueId),
    CallResult(ValueId),
    /// A load of one address, which has to stay in the nest.
    Unhoisted(ValueId, HoistObstacle),
    /// A phi of a loop that runs whole within a statement.
    SubRegion(ValueId),
    WideInteger(ValueId),
    /// A quotient or remainder whose divisor is no positive constant.
    Division(ValueId),
    CounterProduct(ValueId),
    BitOperation(ValueId),
    FloatingPoint(ValueId),
    RunTimeStep {
        counter: ValueId,
        step: ValueId,
    },
    /// A phi that is no counter.
    Carried(ValueId),
    /// A counter times an invariant. That is fine as an array's stride, but not in a bound or a test.
    RunTimeFactor {
        product: ValueId,
        factor: ValueId,
    },
    /// All is affine, but the options forbid the check that would tell the arrays apart.
    NoAliasChecks,
}

/// Why the run-time check cannot make a load before the nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoistObstacle {
    /// This call may set `errno`, and the load may read that.
    Errno(ValueId),
    /// This instruction may write what it reads.
    Overwritten(ValueId),
    /// The source might not get as far as the load.
    MayFault,
    /// It reads a table of rows, of which the check cannot read all that it would need.
    RowTable,
    /// The options forbid hoisting.
    Disabled,
}

/// A load that has to stay in the nest, and why.
#[derive(Clone, Copy)]
pub struct PinnedLoad {
    pub load: ValueId,
    pub obstacle: HoistObstacle,
}

impl RootCause {
    /// The instruction that it is about.
    pub fn value(self) -> Option<ValueId> {
        match self {
            RootCause::Read(value)
            | RootCause::CallResult(value)
            | RootCause::Unhoisted(value, _)
            | RootCause::SubRegion(value)
            | RootCause::WideInteger(value)
            | RootCause::Division(value)
            | RootCause::CounterProduct(value)
            | RootCause::BitOperation(value)
            | RootCause::FloatingPoint(value)
            | RootCause::RunTimeStep { counter: value, .. }
            | RootCause::Carried(value)
            | RootCause::RunTimeFactor { product: value, .. } => Some(value),
            RootCause::NoAliasChecks => None,
        }
    }
}

/// The blocks within which a value had to be affine.
pub struct AffineScope<'a> {
    pub function: &'a Function,
    pub contains: &'a dyn Fn(BlockId) -> bool,
    pub is_in_sub_region: &'a dyn Fn(BlockId) -> bool,
    /// The loads that could not be hoisted. Without a list, none may be.
    pub pinned_loads: Option<&'a [PinnedLoad]>,
}

impl AffineScope<'_> {
    pub fn root_cause(&self, start: ValueId) -> Option<RootCause> {
        let (mut pending, mut seen) = (VecDeque::from([start]), HashSet::new());
        let mut found = Vec::new();
        while let Some(value) = pending.pop_front().filter(|_| seen.len() < MAX_VALUES) {
            if !self.is_inside(value) || !seen.insert(value) {
                continue;
            }
            let cause = self.obstacle(value, value == start);
            found.extend(cause);
            if !matches!(cause, Some(RootCause::Read(_) | RootCause::CallResult(_))) {
                pending.extend(self.inputs(value));
            }
        }
        found.into_iter().min()
    }

    fn is_inside(&self, value: ValueId) -> bool {
        self.function[value].block.is_some_and(self.contains)
    }

    fn is_header_phi(&self, value: ValueId) -> bool {
        let function = self.function;
        function[value].is_phi() && function.loop_headed_by(function.block_of(value)).is_some()
    }

    fn inputs(&self, value: ValueId) -> Vec<ValueId> {
        let (function, info) = (self.function, &self.function[value]);
        let is_load = |id: ValueId| matches!(function[id].opcode, Opcode::Load { .. });
        match info.opcode {
            // A row pointer is no part of the subscript.
            Opcode::Address { .. } if is_load(info.operands[0]) => info.operands[1..].to_vec(),
            // The branch above picks the operand.
            Opcode::Phi(_) if !self.is_header_phi(value) => {
                let branch = function[function.block_of(value)].dominator;
                let test = branch.and_then(|at| function[function.terminator(at)].operands.first());
                info.operands.iter().chain(test).copied().collect()
            }
            _ => info.operands.clone(),
        }
    }

    /// Whether `value` is computed from a phi of one of the scope's loops.
    fn varies(&self, value: ValueId) -> bool {
        let (mut pending, mut seen) = (vec![value], HashSet::new());
        while let Some(next) = pending.pop().filter(|_| seen.len() < MAX_VALUES) {
            if self.is_inside(next) && seen.insert(next) {
                if self.is_header_phi(next) && !self.is_read_again(next) {
                    return true;
                }
                pending.extend(&self.function[next].operands);
            }
        }
        false
    }

    /// Whether `phi` only carries a value that is reloaded from an invariant address, and so is no counter.
    fn is_read_again(&self, phi: ValueId) -> bool {
        let (mut pending, mut seen) = (vec![phi], HashSet::new());
        while let Some(next) = pending.pop() {
            let info = &self.function[next];
            match info.opcode {
                _ if !self.is_inside(next) || !seen.insert(next) => {}
                Opcode::Load { .. } if !self.is_inside(info.operands[0]) => {}
                Opcode::Phi(_) | Opcode::ZExt | Opcode::SExt => pending.extend(&info.operands),
                _ => return false,
            }
        }
        true
    }

    /// What is not affine about the instruction `value` itself. Some forms of bit operations and phis do
    /// translate, so those count only if translation `has_failed` on this very value.
    fn obstacle(&self, value: ValueId, has_failed: bool) -> Option<RootCause> {
        let (function, info) = (self.function, &self.function[value]);
        let is_constant = |id: ValueId| function[id].constant().is_some();
        match (&info.opcode, &info.operands[..]) {
            (Opcode::Load { .. }, _) => self.load_obstacle(value),
            (Opcode::Call(_), _) if !info.flags.speculatable => Some(RootCause::CallResult(value)),
            _ if !self.varies(value) => None,
            _ if matches!(info.ty, ValueType::Int(65..)) => Some(RootCause::WideInteger(value)),
            _ if matches!(info.ty, ValueType::Float(_)) => Some(RootCause::FloatingPoint(value)),
            (Opcode::Phi(_), _) if self.is_header_phi(value) => {
                if (self.is_in_sub_region)(function.block_of(value)) {
                    return Some(RootCause::SubRegion(value));
                }
                let counter = value;
                let stepping = self
                    .run_time_step(counter)
                    .map(|step| RootCause::RunTimeStep { counter, step });
                stepping.or(has_failed.then_some(RootCause::Carried(value)))
            }
            (Opcode::SDiv | Opcode::UDiv | Opcode::SRem | Opcode::URem, &[_, divisor]) => {
                let is_affine = function[divisor]
                    .constant()
                    .is_some_and(|number| number > 0);
                (!is_affine).then_some(RootCause::Division(value))
            }
            (Opcode::Mul, &[a, b]) if !is_constant(a) && !is_constant(b) => {
                let product = value;
                Some(
                    match [a, b].into_iter().find(|&factor| !self.varies(factor)) {
                        Some(factor) => RootCause::RunTimeFactor { product, factor },
                        None => RootCause::CounterProduct(product),
                    },
                )
            }
            (
                Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Shl | Opcode::LShr | Opcode::AShr,
                _,
            ) => (has_failed && info.ty != ValueType::Int(1))
                .then_some(RootCause::BitOperation(value)),
            _ => None,
        }
    }

    fn load_obstacle(&self, load: ValueId) -> Option<RootCause> {
        if self.varies(self.function[load].operands[0]) {
            return Some(RootCause::Read(load));
        }
        let Some(pinned_loads) = self.pinned_loads else {
            return Some(RootCause::Unhoisted(load, HoistObstacle::Disabled));
        };
        let pinned = pinned_loads.iter().find(|pinned| pinned.load == load)?;
        Some(RootCause::Unhoisted(load, pinned.obstacle))
    }

    /// What each iteration adds to `phi`, if that is invariant but no constant.
    fn run_time_step(&self, phi: ValueId) -> Option<ValueId> {
        let function = self.function;
        function[phi].operands.iter().find_map(|&next| {
            let step = match (&function[next].opcode, &function[next].operands[..]) {
                (Opcode::Add | Opcode::Sub | Opcode::Address { .. }, &[a, b]) if a == phi => b,
                (Opcode::Add, &[a, b]) if b == phi => a,
                _ => return None,
            };
            (function[step].constant().is_none() && !self.varies(step)).then_some(step)
        })
    }
}
