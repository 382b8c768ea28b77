//! Shrinks each temporary to the cells that are live at once under a plan.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use lory_scop::plan::{Mode, ScheduleDim, Tree};
use lory_scop::{ArrayId, Scop, Var};

/// The dimensions that each temporary keeps, and the temporaries that need a copy for each thread.
pub fn contract(scop: &Scop, tree: &Tree) -> (BTreeMap<ArrayId, Vec<usize>>, BTreeSet<ArrayId>) {
    let (mut temporaries, mut per_thread) = (BTreeMap::new(), BTreeSet::new());
    for id in scop
        .array_ids()
        .filter(|&id| scop.arrays[id].is_temporary())
    {
        let (kept, is_per_thread) = kept_dimensions(scop, tree, id);
        temporaries.insert(id, kept);
        per_thread.extend(is_per_thread.then_some(id));
    }
    (temporaries, per_thread)
}

fn kept_dimensions(scop: &Scop, tree: &Tree, array: ArrayId) -> (Vec<usize>, bool) {
    let users = scop
        .statement_ids()
        .filter(|&id| scop.statements[id].touches(array))
        .collect_vec();
    let Some(&first) = users.first() else {
        return Default::default();
    };
    let private = scop.private_counters(array);
    // The counters of a row that treats all users alike and runs along cells only.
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
    let (mut fixed, mut shared, mut on_threads): (Vec<Var>, Vec<Var>, Vec<Var>) =
        Default::default();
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
                // One value of a row that divides spans several cells.
                Some(_) if !inner.schedule[&first].is_linear() => {}
                Some(&[counter]) if inner.mode == Mode::Sequential => {
                    is_per_thread |= on_threads.contains(&counter);
                    fixed.push(counter)
                }
                Some(&[counter]) => shared.push(counter),
                Some(_) => {}
                None => break,
            },
            Tree::Tiles(tiles)
                if tiles
                    .dims
                    .iter()
                    .all(|dim| along_cells(&dim.schedule).is_some()) => {}
            Tree::Sequence(_) => {}
            _ => break,
        }
    }
    let unfixed = (0..private.len())
        .filter(|&dim| !fixed.contains(&private[dim]))
        .collect_vec();
    let array_dims = private.len()..private.len() + scop.arrays[array].extents.len();
    // A register has a copy for each lane and each thread.
    if array_dims.is_empty() && unfixed.iter().all(|&dim| shared.contains(&private[dim])) {
        (Vec::new(), false)
    } else {
        (
            unfixed.into_iter().chain(array_dims).collect(),
            is_per_thread,
        )
    }
}
