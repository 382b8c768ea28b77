//! Finds the windows that slide over arrays, as in `in[y + v][x + u]`.
//!
//! The sum is symmetric, so which counter is the position and which the tap is a guess. It steers only the cost model
//! and the choice of a basis, and a wrong one costs speed.

use std::cmp::Ordering;

use itertools::Itertools;
use lory_scop::{Access, Expr, LoopId, Polyhedron, Scop, Statement, Var};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub position: LoopId,
    pub tap: LoopId,
    /// The dimension of the array.
    pub dim: usize,
}

/// One for each subscript of `access` with two counters that no other subscript has. `pieces` is the domain.
pub fn windows(
    scop: &Scop,
    statement: &Statement,
    pieces: &[Polyhedron],
    access: &Access,
) -> Vec<Window> {
    let subscripts = access.subscripts.as_deref().unwrap_or_default();
    let uses = |subscript: &Expr, id: LoopId| subscript.uses(Var::Counter(id));
    let is_used_once = |id| subscripts.iter().filter(|one| uses(one, id)).count() == 1;
    let pair = |(dim, subscript): (usize, &Expr)| {
        let loops = statement.loops.iter().copied();
        let (outer, inner) = loops.filter(|&id| uses(subscript, id)).collect_tuple()?;
        (subscript.is_linear() && is_used_once(outer) && is_used_once(inner)).then_some(Window {
            position: outer,
            tap: inner,
            dim,
        })
    };
    let by_nesting = subscripts.iter().enumerate().filter_map(pair).collect_vec();
    let strides = &scop.arrays[access.array].strides;
    // The lower the key, the more a counter looks like a tap.
    let key = |id: LoopId| {
        let bounds = own_upper_bounds(pieces, id);
        let constant = bounds.iter().filter_map(Expr::as_constant).min();
        let is_stride = |var| strides.iter().any(|stride| stride.uses(var));
        let spans_image = bounds.iter().any(|bound| bound.mentions(&is_stride));
        let mut others = (by_nesting.iter()).flat_map(|other| [other.position, other.tap]);
        let is_square =
            others.any(|other| other != id && own_upper_bounds(pieces, other) == bounds);
        (constant.unwrap_or(i128::MAX), spans_image, !is_square)
    };
    let oriented = |&window: &Window| match key(window.position).cmp(&key(window.tap)) {
        Ordering::Less => Window {
            position: window.tap,
            tap: window.position,
            ..window
        },
        _ => window,
    };
    by_nesting.iter().map(oriented).collect()
}

/// The upper bounds of a counter that involve no other.
pub fn own_upper_bounds(pieces: &[Polyhedron], id: LoopId) -> Vec<Expr> {
    let counter = Var::Counter(id);
    let constraints = pieces.iter().flat_map(|piece| piece.own_bounds(counter));
    (constraints.filter(|constraint| constraint.coefficient(counter) == -1))
        .map(|constraint| constraint + counter)
        .sorted()
        .dedup()
        .collect()
}
