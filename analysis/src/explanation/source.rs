//! Places and variables in the words of the source. A name that only the IR has is left out.

use std::fmt;

use llvm::{Function, Host, Language, Opcode, ValueId};

use crate::root_cause::{HoistObstacle, RootCause};

/// How many addresses, loads and phis are looked through for a name.
const MAX_STEPS: usize = 12;

/// What blocks a nest, and what would really remove that, if anything would.
pub struct Remark {
    pub problem: String,
    pub mend: Option<String>,
}

impl Remark {
    pub fn new(problem: impl Into<String>) -> Remark {
        Remark {
            problem: problem.into(),
            mend: None,
        }
    }

    pub fn mend<'a>(self, mend: impl Into<Option<&'a str>>) -> Remark {
        Remark {
            mend: mend.into().map(String::from),
            ..self
        }
    }
}

/// `lory explain` takes what follows the semicolon for the mend.
impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.problem)?;
        self.mend
            .iter()
            .try_for_each(|mend| write!(out, "; {mend}"))
    }
}

#[derive(Clone, PartialEq)]
pub enum ArrayName {
    Variable(String),
    /// A member of this variable, whose type the debug information does not describe.
    MemberOf(String),
}

impl fmt::Display for ArrayName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ArrayName::Variable(name) => write!(out, "'{name}'"),
            ArrayName::MemberOf(name) => write!(out, "an array of '{name}'"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
}

impl Source<'_> {
    pub fn language(self) -> Language {
        self.host.language()
    }

    /// An instruction that LLVM has moved or merged has no line, so its operand's or its loop's stands in.
    pub fn line(self, instruction: ValueId) -> Option<u32> {
        let info = &self.function[instruction];
        let of = |value: ValueId| self.host.location(self.function, value);
        let location = of(instruction)
            .or_else(|| of(*info.operands.first()?))
            .or_else(|| {
                self.host
                    .loop_location(self.function, self.function[info.block?].innermost_loop?)
            });
        location.map(|location| location.line)
    }

    /// " at line 12", or nothing.
    pub fn place(self, instruction: Option<ValueId>) -> String {
        let line = instruction.and_then(|instruction| self.line(instruction));
        line.map_or(String::new(), |line| format!(" at line {line}"))
    }

    /// The source's name for `value`, in quotes.
    pub fn variable(self, value: ValueId) -> Option<String> {
        let name = self.host.variable_name(self.function, value)?;
        Some(format!("'{name}'"))
    }

    /// The pointer of a load or store, or the first of a call.
    fn pointer(self, access: ValueId) -> Option<ValueId> {
        let info = &self.function[access];
        match info.opcode {
            Opcode::Store { .. } => Some(info.operands[1]),
            _ => info
                .operands
                .iter()
                .copied()
                .find(|&operand| self.function[operand].is_pointer()),
        }
    }

    /// The pointers that the one of `access` is derived from, starting with itself.
    fn derivation(self, access: ValueId) -> impl Iterator<Item = ValueId> {
        let function = self.function;
        let earlier = move |&pointer: &ValueId| match function[pointer].opcode {
            Opcode::Address { .. } | Opcode::Load { .. } => Some(function[pointer].operands[0]),
            Opcode::Phi(_) => function[pointer].incoming().min().map(|(_, first)| first),
            _ => None,
        };
        std::iter::successors(self.pointer(access), earlier).take(MAX_STEPS)
    }

    /// The argument, global or load that `access` takes its pointer from.
    pub fn base(self, access: ValueId) -> Option<ValueId> {
        let moves = |pointer: ValueId| {
            matches!(
                self.function[pointer].opcode,
                Opcode::Address { .. } | Opcode::Phi(_)
            )
        };
        self.derivation(access).find(|&pointer| !moves(pointer))
    }

    /// Whether `pointer` is an address with a subscript that is no constant.
    fn is_subscripted(self, mut pointer: ValueId) -> bool {
        while let Opcode::Address { scaled, .. } = &self.function[pointer].opcode {
            if !scaled.is_empty() {
                return true;
            }
            pointer = self.function[pointer].operands[0];
        }
        self.function[pointer].is_phi()
    }

    /// The array or variable that `access` touches. A row goes by the name of its table.
    pub fn array(self, access: ValueId) -> Option<ArrayName> {
        let function = self.function;
        let reads_fixed_place = |value: ValueId| {
            matches!(function[value].opcode, Opcode::Load { .. })
                && !self.is_subscripted(function[value].operands[0])
        };
        let scalar = Some(access).filter(|&access| reads_fixed_place(access));
        let mut is_member = false;
        for value in scalar.into_iter().chain(self.derivation(access)) {
            match self.host.variable_name(function, value) {
                Some(name) if is_member || name == "this" => {
                    return Some(ArrayName::MemberOf(name));
                }
                Some(name) => return Some(ArrayName::Variable(name)),
                // In Fortran, such a load takes the array's address from its descriptor.
                None => {
                    is_member |= value != access
                        && reads_fixed_place(value)
                        && self.language() != Language::Fortran
                }
            }
        }
        None
    }

    /// "the access to 'a' at line 12", with as much of that as is known.
    pub fn access(self, access: ValueId) -> String {
        let array = self
            .array(access)
            .map_or(String::new(), |name| format!(" to {name}"));
        format!("the access{array}{}", self.place(Some(access)))
    }

    /// "the call to 'f' at line 12", with as much of that as is known.
    pub fn call(self, call: ValueId) -> String {
        let callee = self
            .callee_name(call)
            .map_or(String::new(), |name| format!(" to '{name}'"));
        format!("the call{callee}{}", self.place(Some(call)))
    }

    /// An intrinsic goes by the C function or built-in of that name, and one of a target by none.
    pub fn callee_name(self, call: ValueId) -> Option<String> {
        let symbol = self.host.callee(self.function, call).symbol;
        match symbol.strip_prefix("llvm.") {
            Some(intrinsic) => (!intrinsic.contains('.')).then(|| intrinsic.into()),
            None if symbol.is_empty() || symbol.starts_with("_Fortran") => None,
            None => Some(self.host.demangle(&symbol)),
        }
    }

    pub fn value_read(self, load: ValueId) -> String {
        let array = self
            .array(load)
            .map_or("memory".into(), |name| name.to_string());
        format!("a value read from {array}")
    }

    /// What follows "depends on".
    pub fn describe(self, root: Option<RootCause>) -> String {
        let named =
            |value: ValueId, otherwise: &str| self.variable(value).unwrap_or(otherwise.into());
        match root {
            Some(RootCause::Read(load)) => self.value_read(load),
            Some(RootCause::CallResult(call)) => match self.callee_name(call) {
                Some(name) => format!("the result of '{name}'"),
                None => "the result of a call".into(),
            },
            Some(RootCause::Unhoisted(load, obstacle)) => {
                format!(
                    "{}, which {}",
                    self.value_read(load),
                    self.why_unhoisted(obstacle)
                )
            }
            Some(RootCause::SubRegion(_)) => "a loop whose length depends on data".into(),
            Some(RootCause::WideInteger(_)) => "an integer of more than 64 bits".into(),
            Some(RootCause::Division(division)) => {
                let (info, is_quotient) = (
                    &self.function[division],
                    matches!(self.function[division].opcode, Opcode::SDiv | Opcode::UDiv),
                );
                let divisor = match self.function[info.operands[1]].constant() {
                    Some(_) => "a negative number".into(),
                    None => named(info.operands[1], "a value that is not constant"),
                };
                format!(
                    "{} by {divisor}",
                    if is_quotient {
                        "a division"
                    } else {
                        "the remainder of a division"
                    }
                )
            }
            Some(RootCause::CounterProduct(_)) => "a product of loop counters".into(),
            Some(RootCause::BitOperation(_)) => {
                "a shift or bitwise operation on a loop counter".into()
            }
            Some(RootCause::FloatingPoint(_)) => "floating-point arithmetic".into(),
            Some(RootCause::RunTimeStep { step, .. }) => {
                format!(
                    "a counter that steps by {}",
                    named(step, "a value that is not constant")
                )
            }
            Some(RootCause::Carried(phi)) => {
                format!(
                    "{} that Lory does not recognize as a counter",
                    self.variable(phi)
                        .map_or("a value".into(), |name| format!("{name}, a variable"))
                )
            }
            Some(RootCause::RunTimeFactor { factor, .. }) => {
                format!(
                    "the product of a loop counter and {}",
                    named(factor, "a value that is not constant")
                )
            }
            Some(RootCause::NoAliasChecks) | None => {
                "a value that is not affine in the loop counters".into()
            }
        }
    }

    fn why_unhoisted(self, obstacle: HoistObstacle) -> String {
        match obstacle {
            HoistObstacle::Errno(call) => format!("{} may change through errno", self.call(call)),
            HoistObstacle::Overwritten(write) => format!("{} may change", self.access(write)),
            HoistObstacle::MayFault | HoistObstacle::RowTable => {
                "cannot safely be read before the nest".into()
            }
            HoistObstacle::Disabled => {
                "-lory-invariant-load-hoisting=false keeps in the nest".into()
            }
        }
    }
}
