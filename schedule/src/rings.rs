//! Finds the transient arrays that a schedule passes through row by row.
//!
//! If iteration `t` of a loop around all users writes row `t` and reads rows `t - 2` to `t`, three rows are live at once.

use isl::Result;
use itertools::Itertools;
use lory_scop::{ArrayId, Expr, Polyhedron, Scop};

use crate::Ring;
use crate::plan::{ScheduleDim, Tree};

/// More rows than this stay in no cache.
const MAX_LAG: i128 = 64;

/// A dimension of an array whose subscripts follow a schedule dimension.
#[derive(Clone, Copy)]
pub struct Lag {
    dim: usize,
    /// The greatest row that one iteration touches, minus the least.
    distance: u32,
}

pub fn of_tree(scop: &Scop, tree: &Tree) -> Result<Vec<Ring>> {
    let mut rings = Vec::new();
    for &array in &scop.transients {
        if let Some((schedule, width)) = front(scop, tree, array)
            && let Some(Lag { dim, distance }) = lag(scop, array, schedule)?
        {
            rings.push(Ring {
                array,
                dim,
                rows: distance + width,
            });
        }
    }
    Ok(rings)
}

/// The outermost dimension around all users of `array`, if one thread runs it, and how many of its values may be under way at once.
pub(crate) fn front<'t>(
    scop: &Scop,
    tree: &'t Tree,
    array: ArrayId,
) -> Option<(&'t ScheduleDim, u32)> {
    let users = scop.users(array);
    let node =
        (tree.path(*users.first()?).into_iter()).find(|node| !matches!(node, Tree::Sequence(_)))?;
    let is_plain = users.iter().all(|&id| node.contains(id))
        && !node.is_threaded()
        && !node.any(&|inner| matches!(inner, Tree::Kernel(_)));
    match node {
        Tree::Loop(inner)
            if is_plain && inner.body.any(&|inner| matches!(inner, Tree::Loop(_))) =>
        {
            let (lanes, copies) = inner.mode.lanes_and_copies();
            (lanes == 1).then_some((&inner.schedule, copies))
        }
        Tree::Tiles(tiles) if is_plain => Some((&tiles.dims[0].schedule, tiles.dims[0].size)),
        _ => None,
    }
}

/// The first dimension of `array` whose subscripts stay within a constant distance of `schedule`. The last dimension
/// does not count. Nothing if there is none, or if some user of `array` is not in `schedule`.
pub fn lag(scop: &Scop, array: ArrayId, schedule: &ScheduleDim) -> Result<Option<Lag>> {
    if scop.users(array).iter().all(|id| schedule.contains_key(id)) {
        for dim in 0..scop.arrays[array].extents.len().saturating_sub(1) {
            if let Some(distance) = distance(scop, array, dim, schedule)? {
                return Ok(Some(Lag { dim, distance }));
            }
        }
    }
    Ok(None)
}

fn distance(
    scop: &Scop,
    array: ArrayId,
    dim: usize,
    schedule: &ScheduleDim,
) -> Result<Option<u32>> {
    let (mut origin, mut leads): (Option<Expr>, Vec<i128>) = (None, Vec::new());
    for id in scop.users(array) {
        let statement = &scop.statements[id];
        for access in statement
            .accesses
            .iter()
            .filter(|access| access.array == array)
        {
            let Some(subscripts) = &access.subscripts else {
                return Ok(None);
            };
            let lead = &subscripts[dim] - &schedule[&id];
            let lead = &lead
                - &*origin.get_or_insert_with(|| {
                    lead.filter(|term| !term.mentions(&|var| var.is_counter()))
                });
            let range = match lead.as_constant() {
                Some(_) => Some((lead.clone(), lead)),
                None => Polyhedron::extremes(&scop.polyhedra(statement)?, &lead, &|_| false),
            };
            match range
                .and_then(|(least, greatest)| least.as_constant().zip(greatest.as_constant()))
            {
                Some((least, greatest)) => leads.extend([least, greatest]),
                None => return Ok(None),
            }
        }
    }
    let distance = leads
        .into_iter()
        .minmax()
        .into_option()
        .map(|(least, greatest)| greatest - least);
    Ok(distance
        .filter(|&rows| rows <= MAX_LAG)
        .map(|rows| rows as u32))
}
