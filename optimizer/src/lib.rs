//! From a model to a plan. Nothing here knows LLVM.
//!
//! [`rewrite`] first changes the model where that frees more orders: it moves scalars into array
//! elements and splits domains. [`optimize`] then searches the legal orders for the cheapest.

mod contraction;
mod dead_iterations;
mod describe;
mod expansion;
mod forecast;
mod gather;
mod given;
mod guesses;
mod machine;
mod rewrite;
mod search;
mod short;
mod spans;
mod speculation;
mod thresholds;
mod windows;

use lory_scop::Scop;
use lory_scop::dependences::Dependences;
use lory_scop::plan::Plan;

use contraction::Contraction;
use gather::Gathers;
use guesses::ShortLoops;
use search::{BestSchedule, Problem};

pub use dead_iterations::{Elimination, eliminate_dead_iterations};
pub use describe::{describe, keeps_order};
pub use expansion::{Expansion, Hindrance, expand};
pub use forecast::{Culprit, Forecast};
pub use given::{describe_refinements, plan_as_given, refine};
pub use machine::{AccessCosts, CacheSizes, Machine, SourceLoop, VectorAccess};
pub use rewrite::rewrite;
pub use short::{ShortCase, Treatment, in_source_order};
pub use speculation::{may_skip_work, speculate};

#[derive(Clone, Debug)]
pub struct Options {
    /// Return a plan even where it gains nothing, and set no threshold on sizes.
    pub process_unprofitable: bool,
    /// Pick an arbitrary legal order with tiny tiles.
    pub stress: bool,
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
}

impl Options {
    /// A stressed plan is meant to run at every size.
    pub fn allows_short_versions(&self) -> bool {
        self.reschedule && !self.stress && !self.has_many_alternatives()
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
}

pub fn optimize(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
) -> isl::Result<Result<Plan, Decline>> {
    let short = guesses::in_convolutions(scop)?;
    optimize_for(scop, dependences, machine, options, &short)
}

fn optimize_for(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
    short: &ShortLoops,
) -> isl::Result<Result<Plan, Decline>> {
    let source = Problem {
        scop,
        dependences,
        machine,
        options,
        short,
    };
    if options.reschedule
        && let Some(gathers) = Gathers::of(scop, dependences)?
        && let Some(outcome) = search::search_in_basis(source, &gathers.scop, &gathers.dependences)?
        && let Ok(plan) = to_plan(&gathers.scop, outcome, machine, options)?
    {
        let tree = gathers.in_source_basis(&plan.tree);
        return Ok(Ok(Plan { tree, ..plan }));
    }
    match search::search(source)? {
        Ok(outcome) => to_plan(scop, outcome, machine, options),
        Err(forecast) => Ok(Err(Decline::NoGain(forecast))),
    }
}

/// Adds storage and the conditions on sizes.
fn to_plan(
    scop: &Scop,
    outcome: BestSchedule,
    machine: &Machine,
    options: &Options,
) -> isl::Result<Result<Plan, Decline>> {
    let forced = outcome.is_forced(options);
    if !forced && outcome.gain < thresholds::least_gain(options.alternatives) {
        return Ok(Err(Decline::Unlikely {
            alternatives: options.alternatives,
        }));
    }
    let Contraction {
        temporaries,
        per_thread,
    } = contraction::contract(scop, &outcome.tree);

    let conditions = if forced {
        Some(Vec::new())
    } else {
        thresholds::worth_it(scop, &outcome, machine)?
    };
    let Some(mut conditions) = conditions else {
        return Ok(Err(Decline::TooSmall));
    };
    conditions.extend(spans::nearby_range_conditions(scop, &outcome.tree)?);
    Ok(Ok(Plan {
        tree: outcome.tree,
        temporaries,
        per_thread,
        conditions,
        sharing: outcome.sharing,
    }))
}
