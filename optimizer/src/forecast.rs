//! What a `NoGain` remark says: the predicted gain, and what limits it. `search/diagnosis.rs` finds the limits.

use std::fmt::{self, Display, Formatter};

use lory_scop::{ArrayId, LoopId, OperationId};

use crate::thresholds::LEAST_GAIN;

/// The prediction for a region that keeps its loops. It displays as the remark for its heaviest nest.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// The source's time over that of the best plan, for the whole region.
    pub(crate) gain: f64,
    /// The search ran out of moves, so it may have missed a better plan.
    pub(crate) is_cut_short: bool,
    /// The heaviest first.
    pub(crate) nests: Vec<Diagnosis>,
}

/// Why one nest gains too little, judged by its heaviest innermost loop.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Diagnosis {
    pub nest: LoopId,
    pub limit: Limit,
    /// What the limit lies with.
    pub culprit: Option<Culprit>,
    /// The source's name for that.
    pub name: Option<String>,
    pub by_llvm: ByLlvm,
}

/// What LLVM is expected to make of an innermost loop as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ByLlvm {
    Vectors,
    Scalars,
    /// The loop stands for a `memcpy` or `memset`.
    LibraryCall,
}

/// A part of the model that a remark would like to name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    Array(ArrayId),
    Operation(OperationId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    NoRescheduling,
    NoVectorizer,
    NoVectorUnit,
    /// The plan has this gain where the tests of data hold, and loses where they seldom do.
    TestsOfData {
        gain: f64,
    },
    TooLittleWork,
    DataDependentLoop,
    ScalarOperation,
    ScalarType,
    DataSubscripts,
    NonAffineSubscripts,
    /// A floating-point sum, which alone keeps the loop from vectors if `is_only_obstacle`.
    OrderedSum {
        is_only_obstacle: bool,
    },
    Recurrence,
    CarriedByInnerLoop,
    CarriedByEveryLoop,
    ShortLoop {
        iterations: u64,
    },
    Strides,
    /// Without reuse, the plan moves little more than each byte once.
    Memory {
        has_reuse: bool,
    },
    /// Memory, where dependences forbid tiles along some loop.
    UntileableReuse,
    Arithmetic {
        in_vectors: bool,
    },
}

impl Forecast {
    /// Names the culprits for which `name_of` has an answer. The model's own names may be those of the IR, so
    /// the others stay unnamed.
    #[must_use]
    pub fn with_names(mut self, name_of: impl Fn(Culprit) -> Option<String>) -> Forecast {
        for diagnosis in &mut self.nests {
            diagnosis.name = diagnosis.culprit.and_then(&name_of);
        }
        self
    }

    /// The same forecast, displaying as the remark for the nest whose outermost loop is `nest`.
    #[must_use]
    pub fn for_nest(&self, nest: LoopId) -> Forecast {
        let mut forecast = self.clone();
        forecast
            .nests
            .sort_by_key(|diagnosis| diagnosis.nest != nest);
        forecast
    }
}

/// As in other remarks, a suggested fix follows a semicolon.
impl Display for Forecast {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        // Rounded down, so that no gain reads as enough.
        let gain = (100.0 * self.gain).floor() / 100.0;
        let scope = if self.nests.len() > 1 {
            " for it and the nests beside it"
        } else {
            ""
        };
        let budget = if self.is_cut_short {
            " that the search found within its budget"
        } else {
            ""
        };
        write!(
            out,
            "the best order{scope}{budget} has a predicted speedup of {gain:.2}x, short of {LEAST_GAIN}x"
        )?;
        let Some(diagnosis) = self.nests.first() else {
            return Ok(());
        };
        write!(out, ": {}", diagnosis.cause())?;
        out.write_str(match diagnosis.by_llvm {
            ByLlvm::Vectors => " (LLVM is expected to vectorize the inner loop)",
            ByLlvm::Scalars => " (LLVM is not expected to vectorize the inner loop)",
            ByLlvm::LibraryCall => "",
        })?;
        match diagnosis.limit.mend() {
            Some(mend) => write!(out, "; {mend}"),
            None => Ok(()),
        }
    }
}

impl Diagnosis {
    fn cause(&self) -> String {
        let named = |preposition: &str| match &self.name {
            Some(name) => format!(" {preposition} '{name}'"),
            None => String::new(),
        };
        let or_else = |unnamed: &str| match &self.name {
            Some(name) => format!("'{name}'"),
            None => unnamed.into(),
        };
        match self.limit {
            Limit::NoRescheduling => "-lory-reschedule=false allows only the source's order".into(),
            Limit::NoVectorizer => "-lory-vectorizer=none allows no vectors".into(),
            Limit::NoVectorUnit => "the target has no vectors for its elements".into(),
            Limit::TestsOfData { gain } => format!(
                "it would gain {gain:.2}x only if its tests of data mostly held"
            ),
            Limit::TooLittleWork => "it does too little work to repay a run-time check".into(),
            Limit::DataDependentLoop => {
                "it holds a loop that ends on data, which has no vector form".into()
            }
            Limit::ScalarOperation => format!("{} has no vector form", or_else("a call")),
            Limit::ScalarType => "it computes in a type that has no vector form".into(),
            Limit::DataSubscripts => format!(
                "the subscripts of {} are read from a table or chosen by data",
                or_else("an array")
            ),
            Limit::NonAffineSubscripts => {
                format!("the subscripts of {} are clamped, wrapped or otherwise not affine", or_else("an array"))
            }
            Limit::OrderedSum { .. } => format!(
                "the floating-point sum{} must be added in order",
                named("into")
            ),
            Limit::Recurrence => format!(
                "each iteration of the inner loop waits for a value{} from an earlier one",
                named("of")
            ),
            Limit::CarriedByInnerLoop => {
                format!("the inner loop carries a dependence{}", named("through"))
            }
            Limit::CarriedByEveryLoop => format!(
                "every loop carries a dependence, the inner one through {}",
                or_else("an array")
            ),
            Limit::ShortLoop { iterations } => {
                format!("the inner loop is too short, at {iterations} iterations")
            }
            Limit::Strides => format!(
                "the inner loop strides through {}, which is slow in vectors",
                or_else("an array")
            ),
            Limit::Memory { has_reuse: false } => {
                "it is bound by memory traffic, and has no reuse for tiles to gain".into()
            }
            Limit::Memory { has_reuse: true } => {
                "it is bound by memory traffic, and none of the tiles that Lory tries saves enough of it"
                    .into()
            }
            Limit::UntileableReuse => format!(
                "it is bound by memory traffic, and dependences{} forbid the tiles that would save it",
                named("through")
            ),
            Limit::Arithmetic { in_vectors: true } => {
                "it is bound by arithmetic and cached accesses, even in vectors".into()
            }
            Limit::Arithmetic { in_vectors: false } => {
                "it is bound by arithmetic and cached accesses, which vectors would not speed up"
                    .into()
            }
        }
    }
}

impl Limit {
    fn mend(self) -> Option<&'static str> {
        match self {
            Limit::OrderedSum {
                is_only_obstacle: true,
            } => Some("-ffast-math lets it be reordered, which changes its rounding"),
            Limit::TestsOfData { .. } => Some("if they do, use -lory-process-unprofitable"),
            _ => None,
        }
    }
}
