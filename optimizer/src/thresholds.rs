//! The sizes below which the original loops are as good, as conditions for the run-time check.

use itertools::Itertools;
use lory_schedule::plan::{Loop, Mode, ScheduleDim, Tree};
use lory_schedule::{Requirement, Size, extent};
use lory_scop::{Cond, Scop, StmtId};

use crate::Machine;
use crate::search::BestSchedule;

/// A plan must be predicted to be this many times as fast as the original, since the model is rough.
pub const LEAST_GAIN: f64 = 1.4;
/// The gain that a plan must keep at the least favourable sizes that it is used for.
pub const LEAST_GAIN_ANYWHERE: f64 = 1.1;
/// Data that have just outgrown a cache still hit in it half of the time. If a plan would lose there, they must be this
/// many times as large.
const MARGIN_OVER_LOSS: i128 = 4;
/// A plan that gains this much may do so with half-empty vectors and single copies too.
const GAIN_THAT_AFFORDS_REMAINDERS: f64 = 8.0;
/// Fewer instances than this do not repay the run-time check and the longer code.
pub const LEAST_INSTANCES: i128 = 4096;
/// The run-time check sorts the rows of arrays behind two or more levels of pointers. That takes up to 80 ns for each
/// row, which is as long as this many of a plan's cheapest instances.
const INSTANCES_TO_SORT_A_ROW: f64 = 640.0;
/// A higher gain comes from misses that a small problem does not have.
const MOST_TRUSTED_GAIN: f64 = 11.0;
/// The body vectorizer's prices know little of the caches, so its prediction must be this many times the plan's.
pub const LEAD_OF_BODIES: f64 = 2.0;

/// New loops cost compile time whether they run or not, and the more alternatives, the rarer a run.
pub fn least_gain(alternatives: usize) -> f64 {
    let cases = (alternatives + 1) as f64;
    LEAST_GAIN.max(cases * cases.sqrt() / 5.0)
}

/// The test that statement `id` runs often enough to repay a run-time check.
pub fn enough_instances(scop: &Scop, id: StmtId) -> Requirement {
    let all_dims = (0..scop.statements[id].loops.len()).collect_vec();
    vec![Size::instances(scop, id, &all_dims, LEAST_INSTANCES)]
}

/// The condition that statement `id` has enough instances for each row behind a table of tables, which the run-time
/// check has to sort. The less the plan's `gain`, the more it needs.
pub fn repays_walk(scop: &Scop, id: StmtId, gain: f64) -> Option<Requirement> {
    let per_row = INSTANCES_TO_SORT_A_ROW / (gain.clamp(LEAST_GAIN, MOST_TRUSTED_GAIN) - 1.0);
    Some(vec![Size::per_row(scop, id, per_row as i128)?])
}

/// The conditions on sizes under which a schedule gains.
pub fn worth_it(
    scop: &Scop,
    outcome: &BestSchedule,
    machine: &Machine,
) -> isl::Result<Vec<Requirement>> {
    let (id, statement) = (outcome.heaviest, &scop.statements[outcome.heaviest]);
    let pieces = scop.polyhedra(statement)?;
    let at_least =
        |schedule: &ScheduleDim, least: i128| vec![Size::at_least(scop, id, &schedule[&id], least)];
    let is_within = |schedule: &ScheduleDim, most: i128| {
        pieces
            .iter()
            .all(|piece| piece.implies(&Cond::le(extent(&pieces, &schedule[&id]), most)))
    };
    let mut conditions = vec![enough_instances(scop, id)];
    // A dimension must fill one step. `least_lengths` has what the prices ask beyond that.
    for node in outcome.tree.path(id) {
        let (schedule, least) = match node {
            Tree::Loop(Loop { schedule, mode, .. }) => match *mode {
                Mode::Sequential => continue,
                mode if outcome.gain_in_cache >= GAIN_THAT_AFFORDS_REMAINDERS => {
                    (schedule, mode.lanes_and_copies().0 / 2)
                }
                // The plan's price is that of one vector, full or not.
                Mode::Vector { lanes, .. } if is_within(schedule, lanes.into()) => {
                    (schedule, lanes / 2 + 1)
                }
                Mode::Vector { lanes, .. } => (schedule, lanes),
                Mode::Jammed { copies } => (schedule, copies),
            },
            Tree::Kernel(kernel) => {
                let columns = kernel.columns.as_ref().map(|columns| &columns.dim);
                let sides = columns.into_iter().chain([&kernel.rows]);
                conditions.extend(
                    sides.map(|side| at_least(&side.schedule, side.size.div_ceil(2).into())),
                );
                break;
            }
            _ => continue,
        };
        conditions.push(at_least(schedule, least.into()));
    }
    conditions.extend(repays_walk(scop, id, outcome.gain));
    let has_threads = !outcome.sharing.is_empty();
    let or_threads = |any: Requirement| {
        any.into_iter()
            .chain(has_threads.then_some(Size::Threads))
            .collect_vec()
    };
    conditions.extend(outcome.least_lengths.iter().cloned().map(or_threads));
    if outcome.gain_alone < LEAST_GAIN {
        conditions.push(or_threads(Vec::new()));
    } else if let Some(bytes) = least_bytes(outcome, machine) {
        conditions.push(or_threads(vec![Size::Bytes(bytes)]));
    }
    Ok(conditions)
}

/// The data must outgrow each cache in which the plan gains too little.
fn least_bytes(outcome: &BestSchedule, machine: &Machine) -> Option<i128> {
    let sizes = [2 * machine.caches.level2, Machine::SHARE_OF_LEVEL3].map(i128::from);
    let gains = [
        outcome.gain_in_cache,
        outcome.gain_in_last_cache,
        outcome.gain_alone,
    ];
    (sizes.into_iter().zip(gains.into_iter().tuple_windows()))
        .take_while(|&(_, (within, _))| within < LEAST_GAIN)
        .map(
            |(bytes, (within, beyond))| match within * beyond < LEAST_GAIN_ANYWHERE {
                true => bytes * MARGIN_OVER_LOSS,
                false => bytes,
            },
        )
        .max()
}
