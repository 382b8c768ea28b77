//! The sizes below which the original loops are as good, as conditions for the run-time check.

use lory_scop::plan::{Mode, Row, Tree};
use lory_scop::{Assumption, AssumptionReason, Cond, Expr, Polyhedron, Scop, StmtId, Test, Var};

use crate::Machine;
use crate::search::Outcome;

/// A plan must be predicted to be this many times as fast as the original, since the model is rough.
pub const LEAST_GAIN: f64 = 1.25;
/// Whole sweeps stream from the last cache as fast as short rows of tiles do from the second, so there a
/// time-tiled plan must gain this much in other ways.
const LEAST_GAIN_OF_SWEEPS: f64 = 2.0;
/// Fewer instances than this do not repay the run-time check and the longer code.
const LEAST_INSTANCES: i128 = 4096;
/// The shortest dimension that a register tile may have.
const LEAST_TILE_EXTENT: i128 = 4;

/// That the box around the dimensions `dims` of a statement holds `least` instances.
pub fn has_instances(scop: &Scop, id: StmtId, dims: &[usize], least: i128) -> isl::Result<Cond> {
    let (pieces, counters) = (scop.polyhedra(&scop.statements[id])?, scop.statements[id].counters());
    // Capped, so that the product cannot overflow and fail the check.
    let capped = |product: Expr, &dim: &usize| {
        Expr::min_of(product * extent(&pieces, &counters[dim].into()), least.into())
    };
    Ok(Cond::le(least, dims.iter().fold(Expr::from(1), capped)))
}

fn extent(pieces: &[Polyhedron], expr: &Expr) -> Expr {
    Polyhedron::extremes(pieces, expr, &Var::is_param).map_or(Expr::from(1), |(low, high)| high - low + 1)
}

/// Nothing if the sizes are known to be too small.
pub fn worth_it(scop: &Scop, outcome: &Outcome, machine: &Machine) -> isl::Result<Option<Vec<Assumption>>> {
    let (id, statement) = (outcome.heaviest, &scop.statements[outcome.heaviest]);
    let pieces = scop.polyhedra(statement)?;
    let at_least = |row: &Row, least: i128| Cond::le(least, extent(&pieces, &row[&id]));
    let all_dims: Vec<usize> = (0..statement.loops.len()).collect();
    let mut conditions = vec![has_instances(scop, id, &all_dims, LEAST_INSTANCES)?];
    for node in outcome.tree.path(id) {
        match node {
            Tree::Loop(inner) => match inner.mode {
                Mode::Vector { lanes, .. } => conditions.push(at_least(&inner.row, lanes.into())),
                Mode::Jammed { copies } => conditions.push(at_least(&inner.row, copies.into())),
                Mode::Sequential => {}
            },
            Tree::Kernel(kernel) => {
                conditions
                    .extend([&kernel.rows.row, &kernel.depth].map(|row| at_least(row, LEAST_TILE_EXTENT)));
                let least = |columns: &lory_scop::plan::Columns| {
                    at_least(&columns.dim.row, (columns.dim.size / 2).into())
                };
                conditions.push(
                    kernel
                        .columns
                        .as_ref()
                        .map_or(at_least(&kernel.rows.row, 4 * i128::from(kernel.rows.size)), least),
                );
                break;
            }
            _ => {}
        }
    }
    let threads_pay = Cond::any(outcome.sharing.values().map(|own| own.is_worth.clone()));
    let exceeds = |bytes: i128| Cond::lt(bytes, scop.touched_bytes());
    let tiles_time =
        outcome.tree.path(id).iter().any(|node| matches!(node, Tree::Tiles(tiles) if tiles.dims.len() > 2));
    if outcome.gain_alone < LEAST_GAIN {
        conditions.push(threads_pay);
    } else if tiles_time && outcome.gain_in_cache < LEAST_GAIN_OF_SWEEPS {
        conditions.push(exceeds(Machine::SHARE_OF_LEVEL3.into()).or(threads_pay));
    } else if outcome.gain_in_cache < LEAST_GAIN {
        conditions.push(exceeds(2 * i128::from(machine.caches.level2)).or(threads_pay));
    }
    let all = Cond::all(conditions);
    let assumption = |condition: &Cond| Assumption {
        reason: AssumptionReason::WorthIt,
        test: Test::Holds(condition.clone()),
    };
    Ok((all != Cond::FALSE).then(|| all.conjuncts().iter().map(assumption).collect()))
}
