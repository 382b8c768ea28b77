//! Why a nest is left as it is.

use llvm::ValueId;
use lory_scop::AssumptionReason;

use crate::root_cause::RootCause;

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// The loop has no other loop inside.
    SingleLoop,
    /// A profile shows that the nest takes next to no time.
    Cold,
    /// It has too few iterations for any plan.
    TooSmall,
    /// It only fills ghost cells.
    Halo,
    FunctionAttribute(&'static str),
    LoopHint,
    HandVectorized,
    IrreducibleControl,
    SeveralEntries,
    SeveralExits,
    EndlessLoop,
    UnsupportedInstruction,
    VolatileOrAtomic,
    UnknownCall,
    /// A sanitizer or a profiler has put checks or calls in the nest.
    Instrumented,
    DataDependentExit,
    DataDependentErrorExit,
    LoopUnderDataCondition,
    UnboundedLoop,
    RunTimeStep,
    NonAffineSubscript,
    UnknownBase,
    UncheckableAlias,
    /// A call to libm may set `errno`, which may alias an integer that the nest accesses.
    ErrnoAlias,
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
    /// Why `cause` is not affine.
    pub(crate) root: Option<RootCause>,
    /// A second instruction with a part in it: the other access, the call that sets `errno` or reports a failed
    /// check, or the loop's second exit.
    pub(crate) related: Option<ValueId>,
    /// The instruction that the remark shows in place of `at`. Detection still uses `at` to cut a run of nests short.
    pub(crate) shown_at: Option<ValueId>,
}

impl Reason {
    pub(crate) fn at(self, instruction: ValueId) -> Rejection {
        Rejection {
            at: Some(instruction),
            ..self.into()
        }
    }

    pub(crate) fn because(self, instruction: ValueId, cause: ValueId) -> Rejection {
        Rejection {
            cause: Some(cause),
            ..self.at(instruction)
        }
    }

    pub(crate) fn between(self, instruction: ValueId, related: ValueId) -> Rejection {
        Rejection {
            related: Some(related),
            ..self.at(instruction)
        }
    }

    /// Whether the nest is not worth a look, whatever it holds.
    pub(crate) fn is_dismissal(&self) -> bool {
        matches!(self, Reason::Cold | Reason::TooSmall)
    }

    /// Whether a part of the region might pass.
    pub fn is_about_size(&self) -> bool {
        matches!(self, Reason::Budget | Reason::TooLarge { .. })
    }

    /// The name of the remark.
    pub fn name(&self) -> &'static str {
        match self {
            Reason::SingleLoop => "SingleLoop",
            Reason::Cold => "Cold",
            Reason::TooSmall => "TooSmall",
            Reason::Halo => "Halo",
            Reason::FunctionAttribute(_) => "FunctionAttribute",
            Reason::LoopHint => "LoopHint",
            Reason::HandVectorized => "HandVectorized",
            Reason::IrreducibleControl => "IrreducibleControl",
            Reason::SeveralEntries => "SeveralEntries",
            Reason::SeveralExits => "SeveralExits",
            Reason::EndlessLoop => "EndlessLoop",
            Reason::UnsupportedInstruction => "UnsupportedInstruction",
            Reason::VolatileOrAtomic => "VolatileOrAtomic",
            Reason::UnknownCall => "UnknownCall",
            Reason::Instrumented => "Instrumented",
            Reason::DataDependentExit => "DataDependentExit",
            Reason::DataDependentErrorExit => "DataDependentErrorExit",
            Reason::LoopUnderDataCondition => "LoopUnderDataCondition",
            Reason::UnboundedLoop => "UnboundedLoop",
            Reason::RunTimeStep => "RunTimeStep",
            Reason::NonAffineSubscript => "NonAffineSubscript",
            Reason::UnknownBase => "UnknownBase",
            Reason::UncheckableAlias => "UncheckableAlias",
            Reason::ErrnoAlias => "ErrnoAlias",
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
            root: None,
            related: None,
            shown_at: None,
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
