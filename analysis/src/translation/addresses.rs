//! The address of every access, as a base pointer and a polynomial offset in bytes.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::{
    AccessKind, AssumptionReason, Atom, Cond, Expr, LoopId, ParamId, Type, Var, counters,
};
use num_integer::Integer;

use super::affine::{is_affine, split_by_stride};
use super::assumptions::Assumptions;
use super::control::{Control, ImplicitLoop};
use super::domain::Domain;
use super::evaluator::Evaluator;
use super::planes;
use super::predication::Predication;
use super::symbolic::Symbolic;
use crate::operations::model_type;
use crate::screen::{Role, role};
use crate::{Options, Reason, Rejection};

/// Each condition that picks a pointer doubles the statements under it.
const MAX_CASES: usize = 4;
const MAX_ACCESSES: usize = 1024;

/// Where a pointer points in the iterations in which `when` holds.
#[derive(Clone, Debug)]
pub struct Address {
    pub when: Cond,
    pub base: ParamId,
    /// If `base` is a row pointer, the byte offset of its entry in each table on the way to it, outermost first.
    pub entries: Vec<Expr>,
    /// In bytes from `base`. Nothing if it depends on data.
    pub offset: Option<Expr>,
    /// Which of a few buffers in one array it is in, if those take turns.
    pub plane: Option<usize>,
}

/// One read or write through a pointer, before addresses are grouped into arrays.
#[derive(Clone, Debug)]
pub struct PointerUse {
    pub instruction: ValueId,
    pub pointer: ValueId,
    /// The value to blame if the offsets are unknown.
    pub cause: ValueId,
    pub cases: Vec<Address>,
    pub kind: AccessKind,
    pub ty: Type,
    pub align: u32,
    pub domain: Domain,
}

#[derive(Default)]
pub struct Addresses {
    pub uses: Vec<PointerUse>,
    /// The iterations of the loop that each `memset` or `memcpy` stands for.
    pub bulk_domains: HashMap<ValueId, Domain>,
    /// Those loops, in the order of their numbers.
    pub implicit_loops: Vec<ImplicitLoop>,
    /// Calls that may read any memory.
    pub reading_calls: Vec<ValueId>,
    /// Calls that may set `errno`, or that keep hidden state, as `rand` does. Both are modelled as writes to `errno`.
    pub errno_calls: Vec<ValueId>,
}

/// The value that is loaded or stored.
#[derive(Clone, Copy)]
struct Element {
    value: ValueId,
    align: u32,
}

/// What a `memset` or `memcpy` reads, or what it writes.
struct BulkSide {
    pointer: ValueId,
    kind: AccessKind,
    cases: Vec<Address>,
}

struct Collector<'s, 'a> {
    evaluator: &'s mut Evaluator<'a>,
    assumptions: &'s mut Assumptions,
    control: &'s Control,
    predication: &'s Predication,
    options: &'s Options,
    found: Addresses,
}

pub fn collect(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    control: &Control,
    predication: &Predication,
    options: &Options,
) -> Result<Addresses, Rejection> {
    let (function, cfg) = (evaluator.ir.function, evaluator.ir.cfg);
    let mut collector = Collector {
        evaluator,
        assumptions,
        control,
        predication,
        options,
        found: Addresses::default(),
    };
    let mut bulk = Vec::new();
    for &value in cfg
        .blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
    {
        let info = &function[value];
        match (role(function, value)?, &info.opcode) {
            (_, Opcode::Load { align }) => collector.add(
                value,
                info.operands[0],
                AccessKind::Read,
                Some(Element {
                    value,
                    align: *align,
                }),
            )?,
            (_, Opcode::Store { align }) => collector.add(
                value,
                info.operands[1],
                AccessKind::MustWrite,
                Some(Element {
                    value: info.operands[0],
                    align: *align,
                }),
            )?,
            (Role::Fill | Role::Copy, _)
                if info.block.and_then(|at| cfg.sub_region(at)).is_none() =>
            {
                bulk.push(value)
            }
            (role @ (Role::Fill | Role::Copy), _) => {
                if role == Role::Copy {
                    collector.add(value, info.operands[1], AccessKind::Read, None)?;
                }
                collector.add(value, info.operands[0], AccessKind::MayWrite, None)?
            }
            (Role::Call, Opcode::Call(call)) => {
                collector
                    .found
                    .reading_calls
                    .extend((call.reads_other && !call.keeps_state).then_some(value));
                collector
                    .found
                    .errno_calls
                    .extend((call.writes_errno || call.keeps_state).then_some(value));
                let kinds = [
                    (call.reads_arguments, AccessKind::Read),
                    (call.writes_arguments, AccessKind::MayWrite),
                ];
                for (_, kind) in kinds.into_iter().filter(|(happens, _)| *happens) {
                    let mut pointers = info
                        .operands
                        .iter()
                        .filter(|&&operand| function[operand].is_pointer());
                    pointers.try_for_each(|&pointer| collector.add(value, pointer, kind, None))?;
                }
            }
            _ => {}
        }
    }
    // Last, so that they can take the element type of the other accesses.
    bulk.into_iter()
        .try_for_each(|call| collector.add_bulk(call))?;
    collector.check_limits()?;
    Ok(collector.found)
}

impl Collector<'_, '_> {
    fn check_limits(&self) -> Result<(), Rejection> {
        if self.found.uses.len() > MAX_ACCESSES {
            return Err(Reason::TooLarge {
                what: "accesses",
                limit: MAX_ACCESSES,
            }
            .into());
        }
        self.evaluator.params.check_count()
    }

    /// Records that `instruction` goes through `pointer`. A call has no `element`.
    fn add(
        &mut self,
        instruction: ValueId,
        pointer: ValueId,
        kind: AccessKind,
        element: Option<Element>,
    ) -> Result<(), Rejection> {
        let function = self.evaluator.ir.function;
        let block = function.block_of(instruction);
        let (mut cases, cause) = self.address(instruction, pointer)?;
        if element.is_none() {
            cases.iter_mut().for_each(|case| case.offset = None);
        }
        let is_exact = cases.iter().all(|case| case.offset.is_some());
        if !is_exact
            && (!self.options.allow_non_affine || cases.iter().any(|case| !case.entries.is_empty()))
        {
            return Err(Reason::NonAffineSubscript.because(instruction, cause));
        }
        let may_skip =
            kind == AccessKind::MustWrite && (!is_exact || self.predication.is_guarded(block));
        let (ty, align) = element.map_or((Type::Int(8), 1), |Element { value, align }| {
            (model_type(function, value), align)
        });
        let domain = self.control.domains[&block].clone();
        self.found.uses.push(PointerUse {
            instruction,
            pointer,
            cause,
            cases,
            kind: if may_skip { AccessKind::MayWrite } else { kind },
            ty,
            align,
            domain,
        });
        Ok(())
    }

    /// The cases of `pointer`, and the value to blame if their offsets are unknown.
    fn address(
        &mut self,
        instruction: ValueId,
        pointer: ValueId,
    ) -> Result<(Vec<Address>, ValueId), Rejection> {
        let function = self.evaluator.ir.function;
        let block = function.block_of(instruction);
        self.check_limits()?;
        let (mut known, mut cause) = (pointer, None);
        let symbolic = loop {
            match self.evaluator.at(known, block) {
                Ok(symbolic) if function[known].is_pointer() => break symbolic,
                Err(blamed) if matches!(function[known].opcode, Opcode::Address { .. }) => {
                    cause.get_or_insert(blamed);
                    known = function[known].operands[0];
                }
                other => {
                    let blamed = other.err().unwrap_or(known);
                    cause.get_or_insert(blamed);
                    break self
                        .common_base(known)
                        .ok_or(Reason::UnknownBase.because(instruction, blamed))?;
                }
            }
        };
        let mut cases = Vec::new();
        self.split_cases(Cond::TRUE, &symbolic.expr, &mut cases)
            .ok_or(Reason::UnknownBase.because(instruction, known))?;
        if let [only] = &cases[..]
            && cause.is_none()
            && let Some(planes) = planes::by_turns(only, &self.control.domains[&block].loops)
        {
            cases = planes;
        }
        for case in &mut cases {
            case.offset = case
                .offset
                .take()
                .filter(|offset| cause.is_none() && split_by_stride(offset).is_some());
            case.when = self.evaluator.params.linearize_condition(&case.when)?;
        }
        if cases.iter().any(|case| case.offset.is_none()) {
            cases.iter_mut().for_each(|case| case.offset = None);
        }
        if cases.len() > 1 || cases.iter().any(|case| case.offset.is_some()) {
            let domain = &self.control.domains[&block];
            self.assumptions
                .meet_all(&mut self.evaluator.params, &symbolic.needs, domain)
                .map_err(|rejection| Rejection {
                    at: Some(instruction),
                    ..rejection
                })?;
        }
        for case in &cases {
            let table = self.evaluator.rows().root(case.base).into();
            itertools::chain!([&table], &case.offset, &case.entries)
                .for_each(|part| self.evaluator.params.require(part));
        }
        Ok((cases, cause.unwrap_or(pointer)))
    }

    /// The one array that `pointer` stays in, though it moves by amounts that depend on data.
    fn common_base(&mut self, pointer: ValueId) -> Option<Symbolic> {
        let function = self.evaluator.ir.function;
        let (mut pending, mut seen, mut bases) = (vec![pointer], HashSet::new(), Vec::new());
        while let Some(value) = pending.pop() {
            let info = &function[value];
            match (self.evaluator.value(value), &info.opcode) {
                _ if !seen.insert(value) => {}
                (Ok(found), _) => bases.push(self.evaluator.params.split_address(&found.expr)?.0),
                (_, Opcode::Address { .. }) => pending.push(info.operands[0]),
                (_, Opcode::Phi(_)) => pending.extend(&info.operands),
                (_, Opcode::Select) => pending.extend(&info.operands[1..]),
                _ => return None,
            }
        }
        let base = bases.into_iter().all_equal_value().ok()?;
        (!self.evaluator.rows().is_row(base)).then(|| Symbolic::plain(base))
    }

    fn split_cases(&mut self, when: Cond, address: &Expr, cases: &mut Vec<Address>) -> Option<()> {
        if let Some((base, offset)) = self.evaluator.params.split_address(address) {
            let mut entries = self.evaluator.rows().path(base, &offset)?;
            let offset = entries.pop()?;
            let is_plain = !self.evaluator.rows().is_mentioned(&offset) && cases.len() < MAX_CASES;
            return is_plain.then(|| {
                cases.push(Address {
                    when,
                    base,
                    entries,
                    offset: Some(offset),
                    plane: None,
                })
            });
        }
        let picks_pointer = |term: &&lory_scop::Term| {
            term.coefficient == 1 && term.mentions(&|var| self.evaluator.params.is_pointer(var))
        };
        let term = address.terms().iter().find(picks_pointer)?;
        let [Atom::Select(condition, then, otherwise)] = &term.factors[..] else {
            return None;
        };
        condition.every_expr(&is_affine).then_some(())?;
        let rest = address - term.clone();
        self.split_cases(
            when.clone().and((**condition).clone()),
            &(&rest + then),
            cases,
        )?;
        self.split_cases(when.and(!(**condition).clone()), &(rest + otherwise), cases)
    }

    /// A `memset`, `memcpy` or `memmove`, as a loop over elements.
    fn add_bulk(&mut self, call: ValueId) -> Result<(), Rejection> {
        let function = self.evaluator.ir.function;
        let (info, block) = (&function[call], function.block_of(call));
        let is_fill = info.callee() == "llvm.memset";
        let mut sides = Vec::new();
        for (index, kind) in [(1, AccessKind::Read), (0, AccessKind::MustWrite)]
            .into_iter()
            .skip(is_fill.into())
        {
            let (cases, cause) = self.address(call, info.operands[index])?;
            if cases.iter().any(|case| case.offset.is_none()) {
                return Err(Reason::NonAffineSubscript.because(call, cause));
            }
            sides.push(BulkSide {
                pointer: info.operands[index],
                kind,
                cases,
            });
        }
        let all_cases = || sides.iter().flat_map(|side| &side.cases);
        if let [read, written] = &sides[..]
            && info.callee() == "llvm.memmove"
            && read.cases.iter().any(|a| {
                written
                    .cases
                    .iter()
                    .any(|b| a.base == b.base && !exclude_each_other(&a.when, &b.when))
            })
        {
            return Err(Reason::OverlappingCopy.at(call));
        }
        let length = self
            .evaluator
            .at(info.operands[2], block)
            .map_err(|cause| Reason::DataDependentExit.because(call, cause))?;
        let length = length.unsigned(self.evaluator.ir.bits(info.operands[2]));
        let mut granule = all_cases()
            .filter_map(|case| case.offset.as_ref())
            .fold(length.expr.content().gcd(&8), |granule, offset| {
                granule.gcd(&offset.content())
            });
        if is_fill && function[info.operands[1]].constant().is_none() {
            granule = 1;
        }
        let neighbours = self.found.uses.iter().filter(|other| {
            other
                .cases
                .iter()
                .any(|a| all_cases().any(|b| a.base == b.base))
        });
        let fitting = neighbours.map(|other| other.ty).find(|ty| {
            matches!(ty, Type::Int(8 | 16 | 32 | 64) | Type::Float(_))
                && granule % i128::from(ty.bytes()) == 0
        });
        let ty = fitting.unwrap_or(Type::Int(8 * granule as u32));
        let (size, id) = (
            i128::from(ty.bytes()),
            LoopId(self.control.entries.len() + self.found.implicit_loops.len()),
        );
        let count = length.expr.floor_div(size);
        if !is_affine(&count) {
            return Err(Reason::UnboundedLoop.at(call));
        }
        let entry = self.control.domains[&block].clone();
        self.assumptions
            .meet_all(&mut self.evaluator.params, &length.needs, &entry)?;
        if !count.has_counters() && count.as_constant().is_none() {
            self.assumptions.assume(
                &mut self.evaluator.params,
                &Cond::lt(0, &count),
                AssumptionReason::LoopsRun,
                &entry,
            )?;
        }
        let domain = entry.nested(id)?.restricted(
            &mut self.evaluator.params,
            &Cond::between(0, &id.into(), count - 1),
        )?;
        let range = self.evaluator.params.spaces.extremes(
            &domain.set,
            &counters(&domain.loops),
            &Var::Counter(id).into(),
        )?;
        let range = range.ok_or(Reason::UnboundedLoop.at(call))?;
        self.found
            .implicit_loops
            .push(ImplicitLoop { entry, range });
        for BulkSide {
            pointer,
            kind,
            mut cases,
        } in sides
        {
            cases.iter_mut().for_each(|case| {
                case.offset = case
                    .offset
                    .take()
                    .map(|offset| offset + Expr::from(id) * size)
            });
            let kind = if kind == AccessKind::MustWrite && self.predication.is_guarded(block) {
                AccessKind::MayWrite
            } else {
                kind
            };
            self.found.uses.push(PointerUse {
                instruction: call,
                pointer,
                cause: pointer,
                cases,
                kind,
                ty,
                align: 1,
                domain: domain.clone(),
            });
        }
        self.found.bulk_domains.insert(call, domain);
        Ok(())
    }
}

/// Whether `a` and `b` plainly never hold together.
fn exclude_each_other(a: &Cond, b: &Cond) -> bool {
    let denies = |a: &Cond, b: &Cond| {
        let is_in_b = |test: &Cond| b.conjuncts().contains(test);
        a.conjuncts()
            .iter()
            .any(|test| (!test.clone()).conjuncts().iter().all(is_in_b))
    };
    denies(a, b) || denies(b, a)
}
