//! Array contraction: shrinks each temporary to the cells that are live at once under a plan.
//!
//! The model gives a scalar `t` in loops over `i` and `j` the cells `t[i][j]`. If the plan keeps its writer and its
//! reader in both loops, `t` is a register again. If they share only the loop over `i`, it becomes `t[j]`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use lory_scop::plan::{Mode, ScheduleDim, Tree};
use lory_scop::{ArrayId, Scop, Var};

/// The storage of all temporaries, as in a `Plan`.
#[derive(Default)]
pub struct Contraction {
    pub temporaries: BTreeMap<ArrayId, Vec<usize>>,
    pub per_thread: BTreeSet<ArrayId>,
}

/// The storage of one temporary. The default is a register.
#[derive(Default)]
struct Contracted {
    kept_dims: Vec<usize>,
    is_per_thread: bool,
}

pub fn contract(scop: &Scop, tree: &Tree) -> Contraction {
    let mut all = Contraction::default();
    for id in scop
        .array_ids()
        .filter(|&id| scop.arrays[id].is_temporary())
    {
        let contracted = contract_temporary(scop, tree, id);
        all.temporaries.insert(id, contracted.kept_dims);
        all.per_thread
            .extend(contracted.is_per_thread.then_some(id));
    }
    all
}

fn contract_temporary(scop: &Scop, tree: &Tree, array: ArrayId) -> Contracted {
    let users = scop
        .statement_ids()
        .filter(|&id| scop.statements[id].touches(array))
        .collect_vec();
    let Some(&first) = users.first() else {
        return Contracted::default();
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
    if array_dims.is_empty()
        && unfixed
            .iter()
            .all(|&dim| strip_mined.contains(&private[dim]))
    {
        Contracted::default()
    } else {
        Contracted {
            kept_dims: unfixed.into_iter().chain(array_dims).collect(),
            is_per_thread,
        }
    }
}
