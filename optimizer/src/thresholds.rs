//! The sizes below which the original loops are as good, as conditions for the run-time check.

use itertools::Itertools;
use lory_schedule::plan::{Columns, Kernel, Loop, Mode, ScheduleDim, Tree, frame};
use lory_schedule::{Requirement, Size, extent, rings};
use lory_scop::{Cond, Expr, Polyhedron, Scop, Statement, StmtId};

use crate::Machine;
use crate::search::BestSchedule;

/// A plan must be predicted to be this many times as fast as the original, since the model is rough.
pub const LEAST_GAIN: f64 = 1.4;
/// The gain that a plan must keep at the least favourable sizes that it is used for.
pub const LEAST_GAIN_ANYWHERE: f64 = 1.1;
/// Untiled sweeps stream from the last-level cache as fast as the short rows of tiles do from the second level. So for
/// a grid that fits in the last level, a time-tiled plan must gain this much without saving any misses.
const LEAST_GAIN_OF_SWEEPS: f64 = 2.0;
/// A plan that gains this much may do so with half-empty vectors and single copies too.
const GAIN_THAT_AFFORDS_REMAINDERS: f64 = 8.0;
/// Fewer instances than this do not repay the run-time check and the longer code.
pub const LEAST_INSTANCES: i128 = 4096;
/// The run-time check sorts the rows of arrays behind two or more levels of pointers. That takes up to 80 ns for each
/// row, which is as long as this many of a plan's cheapest instances.
const INSTANCES_TO_SORT_A_ROW: f64 = 640.0;
/// A higher gain comes from misses that a small problem does not have.
const MOST_TRUSTED_GAIN: f64 = 11.0;
/// With fewer strips of vectors than this, a slow edge takes too much of a triangle.
const LEAST_SLANTED_STRIPS: i128 = 16;
const LEAST_INTERCHANGED_EXTENT: i128 = 512;
/// The shortest dimension that a register tile may have.
const LEAST_TILE_EXTENT: i128 = 4;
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

/// A tile on a slanted edge of the domain is slow, so enough tiles must lie off it. The kernel is in
/// `outer` loops.
fn least_columns(kernel: &Kernel, columns: &Columns, outer: usize) -> i128 {
    let slants_with = |dim: usize| {
        kernel.domain.iter().any(|constraint| {
            constraint.uses(frame(outer + 1)) && constraint.uses(frame(outer + dim))
        })
    };
    let width = i128::from(columns.dim.size);
    match (slants_with(0), slants_with(2)) {
        (_, true) => 2 * width,
        (true, false) => width,
        (false, false) => width / 2,
    }
}

/// Whether the lanes of a vector loop differ in the bounds of an inner loop, and each has a row of its own.
/// Where only some of them run, each access then needs a branch for each lane.
fn has_slow_edge(statement: &Statement, pieces: &[Polyhedron], vector: &Loop) -> bool {
    let counters_of = |schedule: &ScheduleDim| {
        schedule
            .values()
            .flat_map(Expr::vars)
            .filter(|var| var.is_counter())
            .collect_vec()
    };
    let in_lanes = counters_of(&vector.schedule);
    let moves = |expr: &Expr| expr.mentions(&|var| in_lanes.contains(&var));
    let constraints = pieces
        .iter()
        .flat_map(Polyhedron::inequalities)
        .filter(moves)
        .collect_vec();
    let is_slanted = |node: &Tree| {
        let Tree::Loop(inner) = node else {
            return false;
        };
        itertools::iproduct!(&constraints, counters_of(&inner.schedule))
            .any(|(constraint, var)| constraint.uses(var))
    };
    let mut outer_subscripts = statement
        .accesses
        .iter()
        .flat_map(|access| access.subscripts.iter().flatten().rev().skip(1));
    outer_subscripts.any(moves) && vector.body.any(&is_slanted)
}

/// The condition that statement `id` has enough instances for each row behind a table of tables, which the run-time
/// check has to sort. The less the plan's `gain`, the more it needs.
fn repays_walk(scop: &Scop, id: StmtId, gain: f64) -> Option<Requirement> {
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
    let path = outcome.tree.path(id);
    for node in &path {
        match node {
            Tree::Loop(inner) => match inner.mode {
                Mode::Vector { lanes, copies } if has_slow_edge(statement, &pieces, inner) => {
                    conditions.push(at_least(
                        &inner.schedule,
                        LEAST_SLANTED_STRIPS * i128::from(lanes * copies),
                    ))
                }
                mode if outcome.gain_in_cache >= GAIN_THAT_AFFORDS_REMAINDERS => {
                    let (lanes, _) = mode.lanes_and_copies();
                    conditions.push(at_least(&inner.schedule, (lanes / 2).into()))
                }
                // The plan's price is that of one vector, full or not.
                Mode::Vector { lanes, .. } if is_within(&inner.schedule, lanes.into()) => {
                    conditions.push(at_least(&inner.schedule, (lanes / 2 + 1).into()))
                }
                Mode::Vector { lanes, .. } => {
                    conditions.push(at_least(&inner.schedule, lanes.into()))
                }
                Mode::Jammed { copies } => {
                    conditions.push(at_least(&inner.schedule, copies.into()))
                }
                Mode::Sequential => {}
            },
            Tree::Kernel(kernel) => {
                conditions.extend(
                    [&kernel.rows.schedule, &kernel.depth]
                        .map(|schedule| at_least(schedule, LEAST_TILE_EXTENT)),
                );
                // The edges of a scalar kernel wait for its recurrence, which the source's inner loop may not.
                let keeps_innermost = statement
                    .counters()
                    .last()
                    .is_some_and(|&var| kernel.depth[&id].uses(var));
                if kernel.columns.is_none() && !keeps_innermost {
                    conditions.push(at_least(&kernel.rows.schedule, LEAST_INTERCHANGED_EXTENT));
                }
                let outer = path
                    .iter()
                    .take_while(|around| !matches!(around, Tree::Kernel(_)));
                let outer = outer
                    .filter(|around| matches!(around, Tree::Loop(_)))
                    .count();
                let least = |columns: &Columns| {
                    at_least(&columns.dim.schedule, least_columns(kernel, columns, outer))
                };
                conditions.push(kernel.columns.as_ref().map_or(
                    at_least(&kernel.rows.schedule, 4 * i128::from(kernel.rows.size)),
                    least,
                ));
                break;
            }
            _ => {}
        }
    }
    conditions.extend(repays_walk(scop, id, outcome.gain));
    let has_threads = !outcome.sharing.is_empty();
    let or_threads = |any: Requirement| {
        any.into_iter()
            .chain(has_threads.then_some(Size::Threads))
            .collect_vec()
    };
    conditions.extend(outcome.least_lengths.iter().cloned().map(or_threads));
    let exceeds = |bytes: i128| or_threads(vec![Size::Bytes(bytes)]);
    // Tiles across time have a dimension for it, and one for each of the grid's.
    let grid_rank = |node: &&Tree| {
        if let Tree::Tiles(tiles) = node {
            Some(tiles.dims.len() - 1)
        } else {
            None
        }
    };
    let grid_rank = path.iter().filter_map(grid_rank).max().unwrap_or(0);
    let has_ring = || rings::of_tree(scop, &outcome.tree).map(|rings| !rings.is_empty());
    // A ring also saves the page faults of a temporary, at any size.
    let gains_on_average = outcome.gain_alone * outcome.gain_in_cache >= LEAST_GAIN_ANYWHERE;
    let of_whole = if outcome.gain_alone < LEAST_GAIN {
        Some(or_threads(Vec::new()))
    } else if grid_rank > 1 && outcome.gain_in_cache < LEAST_GAIN_OF_SWEEPS {
        // Tiles of a three-dimensional grid have shorter rows than those of a plane, which prefetchers serve worse,
        // so they need a larger grid to gain.
        let shares = if grid_rank > 2 { 2 } else { 1 };
        Some(exceeds(shares * i128::from(Machine::SHARE_OF_LEVEL3)))
    } else if outcome.gain_in_cache < 1.0 && !(gains_on_average && has_ring()?) {
        // The plan is slower in cache, so only saved misses pay for it. The data must outgrow the last-level cache, and
        // by more if the gain is small.
        let shares = if outcome.gain_alone * outcome.gain_in_cache >= LEAST_GAIN_OF_SWEEPS {
            1
        } else {
            4
        };
        Some(exceeds(shares * i128::from(Machine::SHARE_OF_LEVEL3)))
    } else if outcome.gain_in_cache < LEAST_GAIN {
        Some(exceeds(2 * i128::from(machine.caches.level2)))
    } else {
        None
    };
    conditions.extend(of_whole);
    Ok(conditions)
}
