//! What the phases make of a region: each returns one of these values, or an `Obstacle`.

use std::path::PathBuf;
use std::rc::Rc;

use llvm::{Function, NaturalLoopId};
use lory_analysis::{Detection, Reason, Region, Rejection};
use lory_codegen::{Ast, VerifiedProgram};
use lory_optimizer::{Decline, ShortCase, Treatment};
use lory_schedule::Script;
use lory_schedule::checker::CheckedPlan;
use lory_schedule::steps::Refusal;
use lory_scop::dependences::Dependences;
use lory_scop::jscop::Order;
use lory_scop::{AssumptionReason, Scop};
use lory_vectorizer::VectorLoop;

/// Why a region keeps its original loops.
#[derive(Clone, Debug)]
pub enum Obstacle {
    Rejected(Rejection),
    Declined(Decline),
    NeedsHeap,
    /// The target has no call that could reach the new loops.
    CannotOutline,
    /// An error has said what is wrong with its JSCoP file.
    BadFile,
    /// The same for its schedule, or for the file of schedules.
    BadSchedule,
    /// `-lory-region-limit` holds it back.
    PastLimit,
}

pub type Outcome<T> = Result<T, Obstacle>;

impl Obstacle {
    /// Whether it has failed the compilation.
    pub fn is_error(&self) -> bool {
        matches!(self, Obstacle::BadFile | Obstacle::BadSchedule)
    }

    /// For a schedule of Lory's own making.
    pub fn of_refusal(refusal: Refusal) -> Obstacle {
        match refusal {
            Refusal::Isl(error) => error.into(),
            Refusal::Illegal(cause) => Reason::Internal(format!("has no script: {cause}")).into(),
        }
    }
}

impl<T: Into<Rejection>> From<T> for Obstacle {
    fn from(rejection: T) -> Obstacle {
        Obstacle::Rejected(rejection.into())
    }
}

/// The model that dependences are computed for.
pub struct Model {
    pub scop: Scop,
    /// What options have done to it, as a remark words it.
    pub changes: Vec<String>,
    pub rewrites: Vec<&'static str>,
    pub imported: Option<ImportedOrder>,
    pub notes: Vec<Note>,
    /// A profile says so.
    pub is_hot: bool,
}

impl Model {
    pub fn of(scop: Scop) -> Model {
        Model {
            scop,
            changes: Vec::new(),
            rewrites: Vec::new(),
            imported: None,
            notes: Vec::new(),
            is_hot: false,
        }
    }

    pub fn changed_to(mut self, scop: Scop, change: String) -> Model {
        self.changes.push(change);
        Model { scop, ..self }
    }

    pub fn with_note(mut self, name: &'static str, message: String) -> Model {
        self.notes.push(Note { name, message });
        self
    }
}

/// The schedule of a JSCoP file.
pub struct ImportedOrder {
    pub path: PathBuf,
    pub order: Order,
}

/// Something that an option asked for and did not get.
pub struct Note {
    /// That of its remark.
    pub name: &'static str,
    pub message: String,
}

/// Where a plan's order comes from.
pub enum Origin {
    Search(Script),
    /// `-lory-schedules`
    File(Script),
    JScop,
}

impl Origin {
    pub fn script(&self) -> Option<&Script> {
        match self {
            Origin::Search(script) | Origin::File(script) => Some(script),
            Origin::JScop => None,
        }
    }
}

/// One version of a region: code that is ready to be emitted, and what it was made from.
pub struct Planned {
    /// As translated for this version's case.
    pub region: Region,
    /// The short extents that it is for, if any.
    pub short: Option<Rc<ShortCase>>,
    pub model: Rc<Model>,
    pub dependences: Rc<Dependences>,
    pub origin: Origin,
    pub plan: CheckedPlan,
    pub ast: Ast,
    pub program: VerifiedProgram,
}

impl Planned {
    /// Whether it is for any values of the parameters, and any data.
    pub fn is_general(&self) -> bool {
        self.region.case.is_general() && self.short.is_none() && !self.is_speculative()
    }

    /// Whether it has dropped tests of data that skip work.
    pub fn is_speculative(&self) -> bool {
        let mut assumptions = self.model.scop.assumptions.iter();
        assumptions.any(|assumption| assumption.reason == AssumptionReason::NothingSkipped)
    }

    pub fn is_collapsed(&self) -> bool {
        (self.short.iter()).any(|short| matches!(short.treatment, Treatment::Collapsed(_)))
    }
}

/// How far a region has come. Once a phase meets an obstacle, the later ones repeat it.
#[derive(Clone)]
pub struct RegionPlan {
    pub model: Outcome<Rc<Model>>,
    pub dependences: Outcome<Rc<Dependences>>,
    /// Its versions, in the order in which they are tried. A likely case may have one even if the fields above are errors.
    pub planned: Outcome<Rc<[Planned]>>,
    /// Why the region, as it was detected, has no plan.
    pub declined: Option<Decline>,
}

/// A function's regions, once those that were too large have been split, with a plan for each.
#[derive(Clone)]
pub struct FunctionPlan {
    pub detection: Rc<Detection>,
    pub plans: Vec<RegionPlan>,
    /// Loops outside the planned regions. Only the transformation adds them.
    pub vectorized: Vec<Rc<Vectorized>>,
}

/// A loop whose body is vectorized statement by statement.
pub struct Vectorized {
    pub at: NaturalLoopId,
    pub plan: VectorLoop,
}

impl Vectorized {
    /// As a region's: its first block, and the one after it.
    pub fn name(&self, function: &Function) -> String {
        let header = function[self.at].header;
        let after_latch = function
            .latches(self.at)
            .flat_map(|latch| &function[latch].successors);
        let exit = after_latch
            .copied()
            .find(|&block| block != header)
            .unwrap_or(header);
        format!("{}---{}", function[header].name, function[exit].name)
    }
}

impl FunctionPlan {
    pub fn new(detection: Rc<Detection>, plans: Vec<RegionPlan>) -> FunctionPlan {
        FunctionPlan {
            detection,
            plans,
            vectorized: Vec::new(),
        }
    }

    pub fn regions(&self) -> impl Iterator<Item = (&Region, &RegionPlan)> {
        self.detection.regions.iter().zip(&self.plans)
    }

    /// Those that are to get new loops.
    pub fn planned(&self) -> impl Iterator<Item = (&Region, &[Planned])> {
        self.regions()
            .filter_map(|(region, plan)| Some((region, &**plan.planned.as_ref().ok()?)))
    }

    /// The same, except that each planned region for which `obstacle` gives one stays as it is.
    pub fn holding_back(&self, mut obstacle: impl FnMut(&Region) -> Option<Obstacle>) -> Self {
        let hold_back = |(region, plan): (&Region, &RegionPlan)| RegionPlan {
            planned: (plan.planned.clone())
                .and_then(|planned| obstacle(region).map_or(Ok(planned), Err)),
            ..plan.clone()
        };
        FunctionPlan {
            plans: self.regions().map(hold_back).collect(),
            ..self.clone()
        }
    }
}
