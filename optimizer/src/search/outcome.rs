//! Runs a search, and judges its best schedule against the source's loops.

use std::collections::BTreeMap;
use std::rc::Rc;

use lory_cost::{Candidate, CostModel, Position, Problem};
use lory_schedule::plan::Tree;
use lory_schedule::{Requirement, Threads};
use lory_scop::dependences::Dependences;
use lory_scop::{Scop, StmtId};

use super::scenarios::{self, Comparison, Priced};
use super::{CHECK_CYCLES, Search, diagnosis};
use crate::Options;
use crate::forecast::{Forecast, Limit};
use crate::recipes::threads::Sharer;
use crate::thresholds::{LEAST_GAIN, LEAST_GAIN_ANYWHERE, LEAST_INSTANCES};

pub struct BestSchedule {
    pub tree: Rc<Tree>,
    /// The original's predicted time over the plan's.
    pub gain: f64,
    /// The gain on one thread, if all tests of data held.
    gain_if_tests_hold: f64,
    /// The gain on one thread.
    pub gain_alone: f64,
    /// The gain on one thread, if all data were in the second-level cache.
    pub gain_in_cache: f64,
    /// The same for the last-level cache. It is priced only for a plan that gains.
    pub gain_in_last_cache: f64,
    /// What the unknown lengths must satisfy for the plan to gain on one thread.
    pub least_lengths: Vec<Requirement>,
    pub heaviest: StmtId,
    /// Some of its loops are seen to be so short that it would seldom run often enough for the run-time check.
    pub is_seen_small: bool,
    pub sharing: BTreeMap<StmtId, Threads>,
}

impl BestSchedule {
    /// Whether the options ask for the plan, whatever it gains.
    pub fn is_forced(&self, options: &Options) -> bool {
        options.process_unprofitable || (options.parallel_force && !self.sharing.is_empty())
    }

    fn is_wanted(&self, options: &Options) -> bool {
        self.gain >= LEAST_GAIN || self.is_forced(options)
    }
}

/// The best schedule, or else why even that gains too little.
pub fn search(problem: Problem, options: &Options) -> isl::Result<Result<BestSchedule, Forecast>> {
    let (cost, top) = CostModel::new(problem)?;
    let original = cost.source_order(&top);
    let search = Search::new(&cost, options, original.cycles);
    let best = (options.reschedule.then(|| search.run(&top)).flatten()).unwrap_or(original.clone());
    let judged = |best: &Candidate| {
        let [source, plan] = [&original.tree, &best.tree].map(|tree| Priced {
            cost: &cost,
            top: &top,
            tree,
        });
        judge(&search, source, plan, best, &original.tree)
    };
    let mut outcome = judged(&best)?;
    // The search takes the arrays to be large. Tiles that gain a little there may cost much more where they are not.
    let has_free_tiles = options.tile_sizes.is_empty()
        && options.doubt_seed.is_none()
        && best
            .tree
            .any(&|node| matches!(node, Tree::Tiles(tiles) if tiles.dims.len() > 1));
    if has_free_tiles && outcome.gain_in_cache >= LEAST_GAIN {
        let without_tiles = Options {
            tiling: false,
            ..options.clone()
        };
        let second = Search::new(&cost, &without_tiles, original.cycles);
        let untiled = second.run(&top);
        second.failure.take().map_or(Ok(()), Err)?;
        let untiled = untiled.as_ref().map(judged).transpose()?;
        outcome = untiled
            .filter(|untiled| untiled.gain_alone > outcome.gain_alone)
            .unwrap_or(outcome);
    }
    if outcome.is_wanted(options) {
        return Ok(Ok(outcome));
    }
    let gain_if_tests_hold = outcome.gain_if_tests_hold;
    let of_region = if !options.reschedule {
        Some(Limit::NoRescheduling)
    } else if gain_if_tests_hold >= LEAST_GAIN {
        Some(Limit::TestsOfData {
            gain: gain_if_tests_hold,
        })
    } else {
        (original.cycles >= LEAST_GAIN * best.cycles || original.cycles < LEAST_GAIN * CHECK_CYCLES)
            .then_some(Limit::TooLittleWork)
    };
    // Report the gain with tests of data that seldom hold only if those tests are the limit. The other limits explain
    // the gain where they do hold.
    let is_rare_case = matches!(of_region, Some(Limit::TestsOfData { .. }));
    Ok(Err(Forecast {
        gain: if is_rare_case {
            outcome.gain
        } else {
            outcome.gain.max(gain_if_tests_hold)
        },
        is_cut_short: search.is_out_of_moves(),
        nests: diagnosis::diagnose(&cost, options, &top, &original.tree, &best.tree, of_region),
    }))
}

/// The best schedule of `scop`, which is the model of `source` in other iterators, if it gains over the source's loops.
pub fn search_in_basis(
    source: Problem,
    scop: &Scop,
    dependences: &Dependences,
    options: &Options,
) -> isl::Result<Option<BestSchedule>> {
    let (cost, top) = CostModel::new(Problem {
        scop,
        dependences,
        ..source
    })?;
    let (source_cost, source_top) = CostModel::new(source)?;
    // Both are priced at the same lengths.
    let source_top = Position {
        setting: top.setting.clone(),
        ..source_top
    };
    let original = source_cost.source_order(&source_top);
    let search = Search::new(&cost, options, original.cycles);
    let Some(best) = search.run(&top) else {
        return Ok(None);
    };
    let before = Priced {
        cost: &source_cost,
        top: &source_top,
        tree: &original.tree,
    };
    let after = Priced {
        cost: &cost,
        top: &top,
        tree: &best.tree,
    };
    let outcome = judge(&search, before, after, &best, &best.tree)?;
    Ok(outcome.is_wanted(options).then_some(outcome))
}

/// `best` is the search's price of `plan`. Threads are also tried on `plain`, another schedule of its statements.
fn judge<'a>(
    search: &Search<'_, 'a>,
    source: Priced<'_, 'a>,
    plan: Priced<'_, 'a>,
    best: &Candidate,
    plain: &Rc<Tree>,
) -> isl::Result<BestSchedule> {
    let Priced { cost, top, .. } = plan;
    let (scop, options) = (cost.scop, search.options);
    let comparison = Comparison { source, plan };
    let mut gain = search.original_cycles / (best.cycles + CHECK_CYCLES);
    let gain_in_cache = comparison.gain_in_cache();
    // The arrays are only guessed to be large, so a gain that their misses would dilute still counts.
    if gain >= LEAST_GAIN_ANYWHERE {
        gain = gain.max((gain * gain_in_cache).sqrt());
    }
    let gain_if_tests_hold = gain;
    // Data cannot be tested beforehand, so a plan must not lose whatever they are.
    if let Some(loss) = comparison
        .gain_with_rare_guards()
        .filter(|&rare| rare < 1.0)
    {
        gain = gain.min(loss);
    }
    let needs_lengths = gain >= LEAST_GAIN && !options.process_unprofitable;
    let least_lengths = if needs_lengths {
        scenarios::least_lengths(comparison)
    } else {
        Vec::new()
    };
    log::debug!(
        "{} {}: {:.3e} cycles before, {:.3e} after, {gain:.2}x, {gain_in_cache:.2}x in cache, {} moves",
        scop.function,
        scop.name,
        search.original_cycles,
        best.cycles,
        search.moves.get()
    );
    let heaviest = cost.heaviest(top);
    let is_seen_small = top.level.group.contains(&heaviest)
        && cost.profiles[heaviest.0].instances() < LEAST_INSTANCES as f64
        && (scop.statements[heaviest].loops.iter())
            .any(|id| cost.machine.seen_trips.contains_key(id));
    let mut outcome = BestSchedule {
        tree: best.tree.clone(),
        gain,
        gain_if_tests_hold,
        gain_alone: gain,
        gain_in_cache,
        gain_in_last_cache: match needs_lengths {
            true => comparison.gain_in_last_cache(),
            false => gain,
        },
        least_lengths,
        heaviest,
        is_seen_small,
        sharing: BTreeMap::new(),
    };
    if options.parallel && !top.level.group.is_empty() {
        outcome = with_threads(search, outcome, plain, top);
    }
    match search.failure.take() {
        Some(error) => Err(error),
        None => Ok(outcome),
    }
}

/// The order that is best on one core may have nothing to share out, so the original one is tried too. It must gain over
/// the other as any plan must, since it is slower where only one thread runs.
fn with_threads<'a>(
    search: &Search<'_, 'a>,
    alone: BestSchedule,
    original: &Rc<Tree>,
    top: &Position<'a>,
) -> BestSchedule {
    let (cost, options) = (search.cost, search.options);
    let [shared, plain] =
        [&alone.tree, original].map(|tree| Sharer { cost, options }.share_out(tree, top));
    let is_plain_better = LEAST_GAIN * plain.cycles < shared.cycles;
    let is_only_way =
        options.parallel_force && shared.sharing.is_empty() && !plain.sharing.is_empty();
    let (shared, gain_alone) = if is_plain_better || is_only_way {
        (plain, 1.0)
    } else {
        (shared, alone.gain)
    };
    if shared.sharing.is_empty() {
        return alone;
    }
    let gain = gain_alone.max(search.original_cycles / (shared.cycles + CHECK_CYCLES));
    BestSchedule {
        tree: shared.tree,
        gain,
        gain_alone,
        sharing: shared.sharing,
        ..alone
    }
}
