//! The bounds of a loop over a union of polyhedra.
//!
//! The least of the pieces' lower bounds can lie far outside the domain, since a piece that is empty for some parameters
//! still has bounds. Over `p + 2 <= i < n`, or `i = p = -1`, a loop would idle from -1 to `p`. But `p <= i` holds in both:
//! a bound of one piece, shifted until it holds in the others.

use itertools::Itertools;
use lory_scop::{Cond, Expr, Minimum, Polyhedron, Var};

use super::scope::Span;
use super::tree::{Code, For};

/// An expression that a loop scans, on one piece of its domain.
struct Piece<'p> {
    points: &'p Polyhedron,
    value: Expr,
    /// `value` is at least each of these.
    lower: Vec<Expr>,
}

/// The lower bounds that hold in all `pieces`, though some lack them. A bound by outer loops needs none: those loops keep
/// it near the domain.
fn shared_lower_bounds(pieces: &[Piece]) -> Vec<Expr> {
    let is_fixed = |bound: &Expr| !bound.mentions(&|var| !var.is_param());
    let shifted = |bound: &Expr| {
        let lacks_it = |piece: &Piece| {
            (piece.lower.iter()).all(|own| is_fixed(own) && (own - bound).as_constant().is_none())
        };
        let shift = |piece: &Piece| match piece.points.minimum(&(&piece.value - bound)) {
            Minimum::Unbounded => None,
            Minimum::AtLeast(least) => Some(least),
            Minimum::Empty => Some(0),
        };
        let shifts = (pieces.iter().any(lacks_it)).then(|| pieces.iter().map(shift))?;
        let least = shifts.collect::<Option<Vec<_>>>()?.into_iter().min()?;
        Some(bound + i128::from(least))
    };
    let bounds = pieces.iter().flat_map(|piece| &piece.lower);
    let candidates = bounds.filter(|bound| is_fixed(bound) && bound.is_linear());
    candidates.unique().filter_map(shifted).collect()
}

/// The lower and the upper bounds of each piece, as lower bounds of its value and of the negated value. Empty pieces are
/// left out.
fn sides<'p>(
    pieces: &'p [(Polyhedron, Expr)],
    keep: &dyn Fn(Var) -> bool,
) -> (Vec<Piece<'p>>, Vec<Piece<'p>>) {
    let of_piece = |(points, value): &'p (Polyhedron, Expr)| {
        let bounds = points.bounds(value, keep)?;
        let side = |value, lower| Piece {
            points,
            value,
            lower,
        };
        let negated = bounds.upper.iter().map(|bound| -bound).collect();
        Some((side(value.clone(), bounds.lower), side(-value, negated)))
    };
    pieces.iter().filter_map(of_piece).unzip()
}

/// `span` holds the values on all `pieces`. Narrows it by bounds in the variables that `keep` accepts.
pub fn narrowed(span: Span, pieces: &[(Polyhedron, Expr)], keep: &dyn Fn(Var) -> bool) -> Span {
    if pieces.len() < 2 {
        return span;
    }
    let (lower, upper) = sides(pieces, keep);
    let uppers = shared_lower_bounds(&upper).into_iter().map(|bound| -bound);
    Span {
        first: (shared_lower_bounds(&lower).into_iter()).fold(span.first, Expr::max_of),
        last: uppers.fold(span.last, Expr::min_of),
    }
}

/// The conjunctions under which `body` does anything, if all of it is guarded.
fn guards(body: &Code) -> Option<Vec<Cond>> {
    match body {
        Code::Block(parts) => Some(
            parts
                .iter()
                .map(guards)
                .collect::<Option<Vec<_>>>()?
                .concat(),
        ),
        Code::If(Cond::Any(parts), _, otherwise) if otherwise.is_empty() => Some(parts.clone()),
        Code::If(guard, _, otherwise) if otherwise.is_empty() => Some(vec![guard.clone()]),
        _ => None,
    }
}

/// isl keeps only the bounds that hold in all pieces without a shift, and leaves the rest to guards. `known` holds around
/// the loop.
pub fn without_idle_ends(inner: For, known: &Cond) -> For {
    let Some(guards) = guards(&inner.body) else {
        return inner;
    };
    let value = Expr::from(inner.var);
    let in_loop = Polyhedron::new(known).and(&Cond::between(&inner.first, &value, &inner.last));
    let piece = |guard| (in_loop.and(guard), value.clone());
    let span = Span {
        first: inner.first.clone(),
        last: inner.last.clone(),
    };
    let is_outside = |var| var != Var::Local(inner.var);
    let Span { first, last } = narrowed(span, &guards.iter().map(piece).collect_vec(), &is_outside);
    let first = match inner.step {
        1 => first,
        step => &inner.first + (first - &inner.first).ceil_div(step) * step,
    };
    For {
        first,
        last,
        ..inner
    }
}
