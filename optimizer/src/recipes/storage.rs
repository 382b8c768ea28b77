//! Shrinks expanded temporaries to a tile.
//!
//! In `s = a[i] · b[j]; c[i][j] = 2 * c[i][j] + s`, the product gets a nest of its own, so `s` becomes as large as `c`. With
//! tiles along `i` and `j` around both nests, only one tile of it is live at once.

use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::names::StatementName;
use lory_schedule::plan::{Plan, ScheduleDim, TileDim, Tree};
use lory_schedule::steps::{Nests, Refusal, SizedDimension, Tile};
use lory_schedule::trees::{loops_around, path, siblings};
use lory_schedule::{Draft, Script, Temporary, extent};
use lory_scop::dependences::Dependences;
use lory_scop::{Array, Scop, StmtId, Var};

/// A tile's temporaries take this share of the limit. That leaves room for scratch arrays that are longer than guessed,
/// and keeps the length of a row off the powers of two.
const SHARE_OF_LIMIT: f64 = 0.2;
/// What a scratch array of unknown length is taken to have.
const GUESSED_SCRATCH_BYTES: i128 = 1024;

/// `script`, and a `tile` step for each temporary that might outgrow `limit` bytes and that the dependences let shrink.
pub fn shrink_temporaries(
    scop: &Scop,
    dependences: &Dependences,
    script: Script,
    limit: u64,
) -> Result<Script, Refusal> {
    if !scop.arrays.iter().any(Array::is_temporary) {
        return Ok(script);
    }
    let mut draft = Draft::new(scop, dependences, script)?;
    let expanded = |plan: &Plan| {
        let all = plan
            .temporaries()
            .filter(|one| !whole_counters(scop, one).is_empty());
        all.cloned().collect_vec()
    };
    let all = expanded(&draft.schedule.plan(scop)?);
    let bytes_of = |one: &Temporary| {
        (scop.arrays[one.array].allocated_bytes().as_constant()).unwrap_or(GUESSED_SCRATCH_BYTES)
    };
    let points = SHARE_OF_LIMIT * limit as f64 / all.iter().map(bytes_of).sum::<i128>() as f64;
    // Tiles around the most statements may shrink the other temporaries too, so those go first.
    let reach = |one: &Temporary| {
        let nests =
            nests_around(scop, &draft.schedule.tree, one).map_or(&[][..], |(nests, _)| nests);
        nests
            .iter()
            .map(|nest| nest.statements().len())
            .sum::<usize>()
    };
    let (mut pending, mut tried) = (
        all.into_iter().sorted_by_key(reach).collect_vec(),
        Vec::new(),
    );
    while let Some(temporary) = pending.pop() {
        let Some((nests, dims)) = tile_for(scop, &draft.schedule.tree, &temporary, points)? else {
            continue;
        };
        let ids = nests.statements.iter().map(|name| name.0).collect_vec();
        if tried.contains(&ids) {
            continue;
        }
        let size = |plan: &Plan| {
            let now = plan.temporaries().find(|one| one.array == temporary.array);
            now.map_or(0, |now| whole_counters(scop, now).len())
        };
        let has_shrunk = |plan: &Plan| size(plan) < whole_counters(scop, &temporary).len();
        for count in (1..=dims.len()).rev() {
            let dims = dims[..count]
                .iter()
                .map(|dim| SizedDimension::of(scop, &ids, dim));
            let step = Tile {
                nests: nests.clone(),
                dims: dims.collect(),
            };
            if draft.attempt(step.into(), has_shrunk)? {
                let still = expanded(&draft.schedule.plan(scop)?);
                pending.retain(|one| still.contains(one));
                break;
            }
        }
        tried.push(ids);
    }
    Ok(draft.script)
}

/// The counters for all of whose values a temporary has cells.
fn whole_counters(scop: &Scop, temporary: &Temporary) -> Vec<Var> {
    let counters = scop.private_counters(temporary.array);
    let whole = temporary.dims.iter().filter(|kept| kept.tile.is_none());
    whole
        .filter_map(|kept| counters.get(kept.dim).copied())
        .collect()
}

/// The nests that use `temporary`, and tiles that leave it about `points` cells. Nothing if it is small enough.
fn tile_for(
    scop: &Scop,
    tree: &Rc<Tree>,
    temporary: &Temporary,
    mut points: f64,
) -> isl::Result<Option<(Nests, Vec<TileDim>)>> {
    let (users, mut long) = (scop.users(temporary.array), Vec::new());
    let whole = whole_counters(scop, temporary);
    let pieces = scop.polyhedra(&scop.statements[users[0]])?;
    let lengths = whole.iter().map(|&counter| {
        let length = extent(&pieces, &counter.into()).as_constant();
        (
            counter,
            length.map_or(f64::INFINITY, |length| length as f64),
        )
    });
    let shortest_first = lengths.sorted_by(|a, b| a.1.total_cmp(&b.1));
    for (left, (counter, length)) in (1..=whole.len()).rev().zip(shortest_first) {
        let side = points.powf(1.0 / left as f64).max(1.0);
        points /= length.min(side);
        long.extend((length > side).then_some((counter, side as u32)));
    }
    let Some((run, depth)) = nests_around(scop, tree, temporary) else {
        return Ok(None);
    };
    let ids = run.iter().flat_map(|nest| nest.statements()).collect_vec();
    long.retain(|(counter, _)| {
        (ids.iter()).all(|&id| scop.statements[id].counters().contains(counter))
    });
    // One row of a matrix seldom nears the limit, and each would pay for the loop over its tiles.
    if long.is_empty() || (depth > 0 && whole.len() == 1) {
        return Ok(None);
    }
    let dim = |(counter, side): (Var, u32)| {
        let grain = run
            .iter()
            .map(|nest| grain(nest, counter, side))
            .fold(1, num_integer::lcm);
        TileDim {
            schedule: ids.iter().map(|&id| (id, counter.into())).collect(),
            size: if grain <= side {
                side - side % grain
            } else {
                side
            },
        }
    };
    let outer = loops_around(scop, tree, ids[0]).zip(depth.checked_sub(1));
    let nests = Nests {
        statements: StatementName::list(&ids),
        inside: outer.map(|(loops, outer)| loops[outer].iterator),
    };
    Ok(Some((nests, long.into_iter().sorted().map(dim).collect())))
}

/// The neighbouring nests that hold a temporary's users, within the loops that already share its cells, and the number
/// of those loops.
fn nests_around<'t>(
    scop: &Scop,
    tree: &'t Rc<Tree>,
    temporary: &Temporary,
) -> Option<(&'t [Rc<Tree>], usize)> {
    let (users, whole) = (scop.users(temporary.array), whole_counters(scop, temporary));
    let private = scop.private_counters(temporary.array);
    let is_shared = |id: &StmtId, schedule: &ScheduleDim| {
        !schedule[id]
            .mentions(&|var| var.is_counter() && (whole.contains(&var) || !private.contains(&var)))
    };
    let mut depth = 0;
    for node in path(tree, users[0]) {
        let nests = siblings(node);
        let holding = nests
            .iter()
            .positions(|nest| users.iter().any(|&id| nest.contains(id)));
        let (first, last) = holding.minmax().into_option()?;
        match &**node {
            Tree::Sequence(_) if first == last => {}
            Tree::Loop(inner) if users.iter().all(|id| is_shared(id, &inner.schedule)) => {
                depth += 1
            }
            _ => return Some((&nests[first..=last], depth)),
        }
    }
    None
}

/// The number of values of `counter` that fill whole vectors, register tiles and, up to `most`, cache blocks.
fn grain(tree: &Tree, counter: Var, most: u32) -> u32 {
    let sizes = match tree {
        Tree::Loop(inner) => {
            let (lanes, copies) = inner.mode.lanes_and_copies();
            vec![(&inner.schedule, lanes * copies)]
        }
        Tree::Kernel(kernel) => {
            let rows = &kernel.rows;
            let columns = kernel.columns.iter().flat_map(|columns| {
                [
                    (&columns.dim.schedule, columns.dim.size),
                    (&rows.schedule, columns.row_block),
                ]
            });
            columns.chain([(&rows.schedule, rows.size)]).collect()
        }
        _ => Vec::new(),
    };
    let along = (sizes.into_iter()).filter(|(schedule, size)| {
        *size <= most && schedule.values().any(|value| value.uses(counter))
    });
    let inside = tree
        .children()
        .iter()
        .map(|child| grain(child, counter, most));
    (along.map(|(_, size)| size).chain(inside)).fold(1, num_integer::lcm)
}
