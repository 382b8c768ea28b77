//! Lists the storage that a schedule needs. Each temporary shrinks to the cells that are live at once.
//!
//! The model gives a scalar `t` in loops over `i` and `j` the cells `t[i][j]`. If the plan keeps its writer and its
//! reader in both loops, `t` is a register again. If they share only the loop over `i`, it becomes `t[j]`. If
//! they share only tiles along both, it has the size of one tile.

use std::collections::BTreeMap;

use itertools::Itertools;
use lory_scop::{ArrayId, Scop, Var};

use crate::plan::{Mode, Movements, ScheduleDim, TileDim, Tree};
use crate::steps::Refusal;
use crate::{KeptDim, Schedule, Stage, Temporary, rings};

pub fn stages(scop: &Scop, schedule: &Schedule) -> Result<Vec<Stage>, Refusal> {
    let temporaries = (scop.array_ids()).filter(|&id| scop.arrays[id].is_temporary());
    let mut stages = temporaries
        .map(|id| Stage::Temporary(contracted(scop, &schedule.tree, id)))
        .collect_vec();
    stages.extend(
        rings::of_tree(scop, &schedule.tree)?
            .into_iter()
            .map(Stage::Ring),
    );
    for (kernel, outer) in schedule.tree.kernels() {
        if kernel.columns.is_none() {
            continue;
        }
        let (main, moves) = (kernel.main[0], Movements::of(scop, kernel, &outer)?);
        let statement = &scop.statements[main];
        let copy = |id| match moves.of_access(&statement.accesses[id])? {
            [_, true, true] => Some(Stage::Panel(main, id)),
            [_, true, false] => Some(Stage::Registers(main, id)),
            _ => None,
        };
        stages.extend(statement.access_ids().filter_map(copy));
    }
    let reductions = (schedule.threads.values()).flat_map(|threads| &threads.reductions);
    stages.extend(reductions.unique().copied().map(Stage::Partials));
    Ok(stages)
}

fn contracted(scop: &Scop, tree: &Tree, array: ArrayId) -> Temporary {
    let register = Temporary {
        array,
        dims: Vec::new(),
        is_per_thread: false,
    };
    let users = scop.users(array);
    let Some(&first) = users.first() else {
        return register;
    };
    let private = scop.private_counters(array);
    // The counters of a schedule dimension that treats all users alike and runs along cells only.
    let along_cells = |schedule: &ScheduleDim| {
        let counters = schedule[&first]
            .vars()
            .into_iter()
            .filter(|var| var.is_counter())
            .collect_vec();
        (users.iter().all(|id| schedule[id] == schedule[&first])
            && counters.iter().all(|var| private.contains(var)))
        .then_some(counters)
    };
    // The counters of the sequential, the vectorized or jammed, and the threaded loops around all users.
    let mut fixed: Vec<Var> = Vec::new();
    let mut strip_mined: Vec<Var> = Vec::new();
    let mut on_threads: Vec<Var> = Vec::new();
    // For each counter, the outermost tiles along it, and whether those tiles or a node above them are threaded along
    // it.
    let mut cuts: BTreeMap<Var, (&TileDim, bool)> = BTreeMap::new();
    let mut is_per_thread = false;
    for node in tree
        .path(first)
        .into_iter()
        .take_while(|node| users.iter().all(|&id| node.contains(id)))
    {
        on_threads.extend(
            node.threaded_dims()
                .iter()
                .flat_map(|schedule| schedule[&first].vars()),
        );
        match node {
            Tree::Loop(inner) => match along_cells(&inner.schedule).as_deref() {
                // One value of a dimension such as `floor(i / 4)` spans several cells.
                Some(_) if !inner.schedule[&first].is_linear() => {}
                Some(&[counter]) if inner.mode == Mode::Sequential => {
                    is_per_thread |= on_threads.contains(&counter);
                    fixed.push(counter)
                }
                Some(&[counter]) => strip_mined.push(counter),
                Some(_) => {}
                None => break,
            },
            Tree::Tiles(tiles)
                if tiles
                    .dims
                    .iter()
                    .all(|dim| along_cells(&dim.schedule).is_some()) =>
            {
                for dim in &tiles.dims {
                    let along = &dim.schedule[&first];
                    if let Some(counter) = (along - along.constant_term()).as_var() {
                        cuts.entry(counter)
                            .or_insert((dim, on_threads.contains(&counter)));
                    }
                }
            }
            Tree::Sequence(_) => {}
            _ => break,
        }
    }
    let unfixed = (0..private.len())
        .filter(|&dim| !fixed.contains(&private[dim]))
        .collect_vec();
    let array_dims = private.len()..private.len() + scop.arrays[array].extents.len();
    // A register has a copy for each lane and each thread.
    if array_dims.is_empty()
        && unfixed
            .iter()
            .all(|&dim| strip_mined.contains(&private[dim]))
    {
        register
    } else {
        let cut = |dim: usize| cuts.get(private.get(dim)?);
        is_per_thread |= (unfixed.iter()).any(|&dim| cut(dim).is_some_and(|cut| cut.1));
        let dims = unfixed.into_iter().chain(array_dims);
        Temporary {
            array,
            dims: dims
                .map(|dim| KeptDim {
                    dim,
                    tile: cut(dim).map(|cut| cut.0.clone()),
                })
                .collect(),
            is_per_thread,
        }
    }
}
