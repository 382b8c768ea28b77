//! From a model to a script. Nothing here knows LLVM.
//!
//! [`rewrite`] first changes the model where that frees more orders: it moves scalars into array
//! elements and splits domains. [`optimize`] then searches the legal orders for the cheapest.

mod counts;
mod dead_iterations;
mod descent;
mod describe;
mod dimensions;
mod expansion;
mod forecast;
mod gather;
mod guesses;
mod halos;
mod random;
mod recipes;
mod rewrite;
mod search;
mod short;
mod speculation;
mod thresholds;
mod variants;
mod windows;

use lory_cost::{Problem, ShortLoops};
use lory_schedule::steps::Refusal;
use lory_schedule::{Schedule, Script, transcribe};
use lory_scop::Scop;
use lory_scop::dependences::Dependences;

use gather::Gathers;
use recipes::storage::shrink_temporaries;
use search::BestSchedule;

pub use counts::{Prediction, predict};
pub use dead_iterations::{Elimination, eliminate_dead_iterations};
pub use describe::{describe, keeps_order};
pub use expansion::{Expansion, Hindrance, expand};
pub use forecast::{Culprit, Forecast};
pub use halos::only_fills_halos;
pub use lory_cost::{AccessCosts, CacheSizes, Machine, SourceLoop, VectorAccess, Weights};
pub use recipes::imported::{describe_refinements, refine};
pub use rewrite::rewrite;
pub use short::{ShortCase, Treatment, in_source_order};
pub use speculation::{may_skip_work, speculate};
pub use thresholds::LEAST_INSTANCES;
pub use variants::vary;

#[derive(Clone, Debug)]
pub struct Options {
    /// Return a plan even where it gains nothing, and set no threshold on sizes.
    pub process_unprofitable: bool,
    /// Draw a random script, with tiny tiles.
    pub stress: bool,
    /// Seeds random factors by which the search scales its prices, so that it finds other plausible schedules.
    pub doubt_seed: Option<u64>,
    /// A profile has the region as hot, so the search may take longer.
    pub is_hot: bool,
    pub reschedule: bool,
    pub tiling: bool,
    /// Outermost first, in place of the model's choice.
    pub tile_sizes: Vec<u32>,
    pub register_tiling: bool,
    /// Rows, and vectors in a row.
    pub register_tile_sizes: Vec<u32>,
    pub vectorize: bool,
    pub fusion: bool,
    pub parallel: bool,
    /// Use threads however small the work.
    pub parallel_force: bool,
    /// The regions of the function that run only when this one does not, as the cases of a switch do.
    pub alternatives: usize,
    /// What a thread may take of the heap.
    pub max_added_bytes: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            process_unprofitable: false,
            stress: false,
            doubt_seed: None,
            is_hot: false,
            reschedule: true,
            tiling: true,
            tile_sizes: Vec::new(),
            register_tiling: true,
            register_tile_sizes: Vec::new(),
            vectorize: true,
            fusion: true,
            parallel: false,
            parallel_force: false,
            alternatives: 0,
            max_added_bytes: 16 << 20,
        }
    }
}

impl Options {
    /// A stressed plan is meant to run at every size.
    pub fn allows_short_versions(&self) -> bool {
        self.reschedule && !self.stress && !self.has_many_alternatives()
    }

    fn may_unroll(&self) -> bool {
        self.register_tiling && !self.has_many_alternatives()
    }

    /// One of many alternatives is unlikely to run: its search is brief, and its code short.
    fn has_many_alternatives(&self) -> bool {
        const MANY_ALTERNATIVES: usize = 3;
        self.alternatives >= MANY_ALTERNATIVES
    }
}

/// Why the original loops stay.
#[derive(Clone, Debug, PartialEq)]
pub enum Decline {
    NoGain(Forecast),
    /// The gain would do for a region that has no alternatives.
    Unlikely {
        alternatives: usize,
    },
    TooSmall,
    /// The source's order gains more, with its bodies vectorized.
    BodiesGainMore,
    /// Its entry in a file of schedules says so.
    Kept,
}

/// A script, or the reason for having none. It is an error if no script leads to what the search has found.
pub type Proposal = Result<Result<Script, Decline>, Refusal>;

pub fn optimize(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
) -> Proposal {
    optimize_against(scop, dependences, machine, options, &|| 1.0)
}

/// What the source's order gains if its bodies are vectorized statement by statement. It is asked only where a plan gains.
pub type GainOfBodies<'a> = &'a dyn Fn() -> f64;

/// Like [`optimize`], but the plan must also beat the vectorized bodies.
pub fn optimize_against(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
    bodies: GainOfBodies,
) -> Proposal {
    let short = guesses::short_loops(scop)?;
    optimize_for(scop, dependences, machine, options, &short, bodies)
}

fn optimize_for(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
    short: &ShortLoops,
    bodies: GainOfBodies,
) -> Proposal {
    if options.stress {
        let forced = Options {
            stress: false,
            process_unprofitable: true,
            ..options.clone()
        };
        let searched = || optimize_for(scop, dependences, machine, &forced, short, bodies);
        return random::script(scop, dependences, machine, options, searched);
    }
    let script = match search_script(scop, dependences, machine, options, short, bodies)? {
        Ok(script) => script,
        declined => return Ok(declined),
    };
    shrink_temporaries(scop, dependences, script, options.max_added_bytes).map(Ok)
}

fn search_script(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
    short: &ShortLoops,
    bodies: GainOfBodies,
) -> Proposal {
    let source = Problem {
        scop,
        dependences,
        machine,
        short,
        may_vectorize: options.vectorize,
    };
    if options.reschedule
        && let Some(gathers) = Gathers::of(scop, dependences)?
        && let Some(outcome) =
            search::search_in_basis(source, &gathers.scop, &gathers.dependences, options)?
        && let Ok(schedule) = with_requirements(&gathers.scop, outcome, machine, options, bodies)?
        && let Ok(script) = to_script(scop, gathers.in_source_basis(schedule))?
    {
        return Ok(Ok(script));
    }
    let schedule = match search::search(source, options)? {
        Ok(outcome) => with_requirements(scop, outcome, machine, options, bodies)?,
        Err(forecast) => Err(Decline::NoGain(forecast)),
    };
    schedule.map_or_else(
        |decline| Ok(Err(decline)),
        |schedule| to_script(scop, schedule),
    )
}

fn with_requirements(
    scop: &Scop,
    outcome: BestSchedule,
    machine: &Machine,
    options: &Options,
    bodies: GainOfBodies,
) -> isl::Result<Result<Schedule, Decline>> {
    let requirements = if outcome.is_forced(options) {
        Vec::new()
    } else if outcome.is_seen_small {
        return Ok(Err(Decline::TooSmall));
    } else if outcome.sharing.is_empty() && bodies() >= thresholds::LEAD_OF_BODIES * outcome.gain {
        return Ok(Err(Decline::BodiesGainMore));
    } else if outcome.gain < thresholds::least_gain(options.alternatives) {
        let alternatives = options.alternatives;
        return Ok(Err(Decline::Unlikely { alternatives }));
    } else {
        thresholds::worth_it(scop, &outcome, machine)?
    };
    Ok(Ok(Schedule {
        tree: outcome.tree,
        threads: outcome.sharing,
        requirements,
    }))
}

fn to_script(scop: &Scop, schedule: Schedule) -> Proposal {
    Ok(match schedule.without_known_sizes(scop)? {
        Some(schedule) => Ok(transcribe(scop, &schedule)?),
        None => Err(Decline::TooSmall),
    })
}
