//! Why a nest is left as it is.

use std::collections::{HashSet, VecDeque};

use llvm::{Function, Host, Opcode, ValueId, ValueType};
use lory_scop::AssumptionReason;

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// It has no loop inside.
    SingleLoop,
    FunctionAttribute(&'static str),
    LoopHint,
    HandVectorized,
    IrreducibleControl,
    SeveralEntries,
    SeveralExits,
    UnsupportedInstruction,
    VolatileOrAtomic,
    UnknownCall,
    DataDependentExit,
    DataDependentErrorExit,
    LoopUnderDataCondition,
    UnboundedLoop,
    NonAffineSubscript,
    UnknownBase,
    UncheckableAlias,
    OverlappingCopy,
    /// New loops might round otherwise than the source's.
    Rounding(Rounding),
    /// The run-time check could never pass.
    Infeasible(AssumptionReason),
    TooLarge {
        what: &'static str,
        limit: usize,
    },
    BadContext(String),
    Budget,
    Internal(String),
}

/// Why the rounding of an instruction depends on the loops around it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    ExcessPrecision,
    FlushedInVectors,
    ConstantFactors,
    VectorizedSum,
    UnknownFusion,
}

#[derive(Clone, Debug)]
pub struct Rejection {
    pub reason: Reason,
    /// The instruction at fault.
    pub at: Option<ValueId>,
    /// The value that makes it so, such as a bound that is loaded from memory.
    pub cause: Option<ValueId>,
}

impl Reason {
    pub(crate) fn at(self, instruction: ValueId) -> Rejection {
        Rejection {
            reason: self,
            at: Some(instruction),
            cause: None,
        }
    }

    pub(crate) fn because(self, instruction: ValueId, cause: ValueId) -> Rejection {
        Rejection {
            reason: self,
            at: Some(instruction),
            cause: Some(cause),
        }
    }

    /// Whether a part of the region might pass.
    pub fn is_about_size(&self) -> bool {
        matches!(self, Reason::Budget | Reason::TooLarge { .. })
    }

    /// The name of the remark.
    pub fn name(&self) -> &'static str {
        match self {
            Reason::SingleLoop => "SingleLoop",
            Reason::FunctionAttribute(_) => "FunctionAttribute",
            Reason::LoopHint => "LoopHint",
            Reason::HandVectorized => "HandVectorized",
            Reason::IrreducibleControl => "IrreducibleControl",
            Reason::SeveralEntries => "SeveralEntries",
            Reason::SeveralExits => "SeveralExits",
            Reason::UnsupportedInstruction => "UnsupportedInstruction",
            Reason::VolatileOrAtomic => "VolatileOrAtomic",
            Reason::UnknownCall => "UnknownCall",
            Reason::DataDependentExit => "DataDependentExit",
            Reason::DataDependentErrorExit => "DataDependentErrorExit",
            Reason::LoopUnderDataCondition => "LoopUnderDataCondition",
            Reason::UnboundedLoop => "UnboundedLoop",
            Reason::NonAffineSubscript => "NonAffineSubscript",
            Reason::UnknownBase => "UnknownBase",
            Reason::UncheckableAlias => "UncheckableAlias",
            Reason::OverlappingCopy => "OverlappingCopy",
            Reason::Rounding(_) => "UnstableRounding",
            Reason::Infeasible(_) => "InfeasibleAssumption",
            Reason::TooLarge { .. } => "TooLarge",
            Reason::BadContext(_) => "BadContext",
            Reason::Budget => "BudgetExhausted",
            Reason::Internal(_) => "InternalError",
        }
    }
}

impl From<Reason> for Rejection {
    fn from(reason: Reason) -> Rejection {
        Rejection {
            reason,
            at: None,
            cause: None,
        }
    }
}

impl From<isl::Error> for Rejection {
    fn from(error: isl::Error) -> Rejection {
        match error {
            isl::Error::Budget => Reason::Budget.into(),
            isl::Error::Failed(message) => Reason::Internal(format!("isl: {message}")).into(),
        }
    }
}

/// What the user calls `value`, or the array that it is read from.
pub(crate) fn user_name(host: &Host, function: &Function, mut value: ValueId) -> Option<String> {
    for _ in 0..8 {
        let info = &function[value];
        let follows = match info.opcode {
            Opcode::Load { .. } | Opcode::Address { .. } => Some(info.operands[0]),
            Opcode::Store { .. } => Some(info.operands[1]),
            _ => None,
        };
        match (follows, &info.opcode) {
            (Some(next), _) => value = next,
            (None, Opcode::Call(call)) if !call.callee.is_empty() => {
                return Some(format!("'{}'", host.demangle(&call.callee)));
            }
            (None, opcode) => {
                let named = host
                    .source_name(function, value)
                    .map(|name| format!("'{name}'"));
                return named.or(if let Opcode::Argument(index) = opcode {
                    Some(format!("argument {}", index + 1))
                } else {
                    None
                });
            }
        }
    }
    None
}

/// The read in a loop that `value` comes from, if it is a test or a floating-point value. An integer that
/// is not affine is itself to blame.
pub(crate) fn data_behind(function: &Function, value: ValueId) -> ValueId {
    let (mut pending, mut seen) = (VecDeque::from([value]), HashSet::new());
    while let Some(next) = pending.pop_front() {
        let info = &function[next];
        match (&info.opcode, info.ty) {
            _ if info
                .block
                .is_none_or(|block| function[block].innermost_loop.is_none()) => {}
            (Opcode::Load { .. }, _) => return next,
            (Opcode::Call(_), _) if !info.flags.speculatable => return next,
            (_, ValueType::Int(1) | ValueType::Float(_)) if seen.insert(next) => {
                pending.extend(&info.operands)
            }
            _ => {}
        }
    }
    value
}

impl Rejection {
    /// What blocks the nest, where, and how to mend it.
    pub fn explain(&self, host: &Host, function: &Function) -> String {
        let location = self.at.and_then(|at| host.location(function, at));
        let file = location.as_ref().map_or("", |location| &location.file);
        let place = location.as_ref().map_or(String::new(), |location| {
            format!(" at line {}", location.line)
        });
        let name =
            |value: Option<ValueId>| value.and_then(|value| user_name(host, function, value));
        let subject = name(self.at).map_or(String::new(), |name| format!(" to {name}"));
        let cause = self.cause.map(|cause| data_behind(function, cause));
        let data = match (name(cause), cause.map(|cause| &function[cause].opcode)) {
            (Some(name), Some(Opcode::Load { .. })) => format!("a value read from {name}"),
            (Some(name), Some(Opcode::Call(_))) => format!("the result of {name}"),
            (Some(name), _) => format!("{name}, which is not affine in the loop counters"),
            (None, Some(Opcode::Load { .. })) => "a value read from memory".into(),
            (None, _) => "a value that is not affine in the loop counters".into(),
        };
        let mends = Mends::for_file(file);
        match &self.reason {
            Reason::SingleLoop => {
                "a single loop has no other order, and is left to LLVM's vectorizer".into()
            }
            Reason::FunctionAttribute(what) => format!("the function is compiled with {what}"),
            Reason::LoopHint => format!(
                "the loop{place} has its own optimization hint; remove it to let Lory reorder the nest"
            ),
            Reason::HandVectorized => {
                format!(
                    "it belongs to code that computes with vectors{place}, so it is taken to be tuned by hand"
                )
            }
            Reason::IrreducibleControl => format!("a jump{place} enters a loop in its middle"),
            Reason::SeveralEntries => format!("the loop{place} is entered from several places"),
            Reason::SeveralExits => {
                format!(
                    "the loop{place} is left towards several places, or never; give it one exit"
                )
            }
            Reason::UnsupportedInstruction => {
                format!(
                    "the '{}' instruction{place} cannot be moved",
                    self.at.map_or("", |at| &function[at].mnemonic)
                )
            }
            Reason::VolatileOrAtomic => {
                format!("the volatile or atomic access{place} must stay in order")
            }
            Reason::UnknownCall => {
                let mend = match self.at.map_or("", |at| function[at].callee()) {
                    callee if is_allocator(callee) => "allocate the memory before the nest",
                    "llvm.stacksave" | "llvm.stackrestore" => {
                        "declare the variable-length array before the nest"
                    }
                    callee if callee.starts_with("_FortranA") => {
                        "it belongs to flang's run-time library, so write that step as a loop or move it out"
                    }
                    _ => mends.call,
                };
                format!("the call{subject}{place} may write any memory or not return; {mend}")
            }
            Reason::DataDependentExit => format!("the loop's end{place} depends on {data}"),
            Reason::DataDependentErrorExit => {
                format!(
                    "the check{place} can stop the nest, and depends on {data}; make it before or after the nest"
                )
            }
            Reason::LoopUnderDataCondition => {
                format!("the branch{place} skips a loop, and depends on {data}")
            }
            Reason::UnboundedLoop => format!("the loop{place} has no affine bound"),
            Reason::NonAffineSubscript => {
                format!("the subscript of the access{subject}{place} depends on {data}")
            }
            Reason::UnknownBase => {
                format!("the pointer of the access{place} changes within the nest: it is {data}")
            }
            Reason::UncheckableAlias => {
                let other = name(self.cause).unwrap_or("another array".into());
                format!(
                    "the access{subject}{place} may overlap {other}, which cannot be checked beforehand; {}",
                    mends.alias
                )
            }
            Reason::OverlappingCopy => format!("the copy{place} may overlap itself"),
            Reason::Rounding(Rounding::ExcessPrecision) => format!(
                "the target keeps the value{place} in a wider register, so other loops would round it elsewhere"
            ),
            Reason::Rounding(Rounding::FlushedInVectors) => format!(
                "the target's vectors would flush the denormals of the arithmetic{place} to zero; -ffast-math allows that"
            ),
            Reason::Rounding(why) => {
                let cause = match why {
                    Rounding::ConstantFactors => "whether unrolling makes its factors constant",
                    Rounding::VectorizedSum => "whether LLVM vectorizes the sum",
                    _ => "LLVM's later passes",
                };
                format!(
                    "whether the product{place} is rounded before it is added depends on {cause}; compile with -ffp-contract=off"
                )
            }
            Reason::Infeasible(what) => {
                format!(
                    "it would need that {}, which never holds{place}",
                    what.describe()
                )
            }
            Reason::TooLarge { what, limit } => format!("it has more than {limit} {what}"),
            Reason::BadContext(problem) => format!("-lory-context {problem}"),
            Reason::Budget => {
                "analysing it takes more than the budget that -lory-isl-budget sets".into()
            }
            Reason::Internal(message) => format!("internal error: {message}"),
        }
    }
}

fn is_allocator(symbol: &str) -> bool {
    let is_cxx = ["_Znw", "_Zna", "_Zdl", "_Zda"]
        .iter()
        .any(|stem| symbol.starts_with(stem));
    let is_rust = symbol.contains("__rust_") && symbol.contains("alloc");
    is_cxx || is_rust || ["malloc", "calloc", "realloc", "aligned_alloc", "free"].contains(&symbol)
}

/// Advice in the terms of the source language.
struct Mends {
    call: &'static str,
    alias: &'static str,
}

impl Mends {
    fn for_file(file: &str) -> Mends {
        match file
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .to_lowercase()
            .as_str()
        {
            "rs" => Mends {
                call: "mark the function #[inline], or move the call out of the nest",
                alias: "pass the arrays as slices to a function of their own",
            },
            "f" | "f90" | "f95" | "f03" | "f08" | "for" => Mends {
                call: "put the procedure in the same module, or move the call out of the nest",
                alias: "pass the arrays as explicit-shape dummy arguments",
            },
            _ => Mends {
                call: "let it be inlined, declare it __attribute__((pure)), or move it out of the nest",
                alias: "declare the pointer parameters __restrict",
            },
        }
    }
}
