//! Simplifies a choice between two polynomials, to undo what LLVM made of a subscript under a branch.

use lory_scop::{Atom, Cond, Expr, Term, Var};

use super::affine::{is_affine, varies};
use super::params::Params;
use super::symbolic::{Provided, Symbolic};

/// `then` where `condition` holds, and else `otherwise`. Nothing for an invariant choice between arrays,
/// which is better left as one pointer.
pub fn choice(
    params: &mut Params,
    is_pointer: bool,
    condition: Provided<Cond>,
    then: Symbolic,
    otherwise: Symbolic,
) -> Option<Symbolic> {
    let Provided {
        value: condition,
        mut needs,
    } = condition;
    needs.extend(then.needs.into_iter().map(|need| need.under(&condition)));
    needs.extend(
        otherwise
            .needs
            .into_iter()
            .map(|need| need.under(&!condition.clone())),
    );
    let exact = then.exact && otherwise.exact;
    if let Some(expr) = general_side(&condition, &then.expr, &otherwise.expr) {
        return Some(Symbolic {
            expr: expr.clone(),
            exact,
            needs,
        });
    }
    let shared = then
        .expr
        .filter(|term| otherwise.expr.terms().contains(term));
    let chosen = select_by_stride(condition, then.expr - &shared, otherwise.expr - &shared);
    if is_pointer && !varies(&chosen) && chosen.mentions(&|var| params.is_pointer(var)) {
        return None;
    }
    Some(Symbolic {
        expr: shared + params.folded(chosen),
        exact,
        needs,
    })
}

/// The side that is right in both cases. Where `i == 0`, LLVM writes `0` for `i * n`.
fn general_side<'e>(condition: &Cond, then: &'e Expr, otherwise: &'e Expr) -> Option<&'e Expr> {
    let (zero, special, general) = match condition {
        Cond::Zero(zero) => (zero, then, otherwise),
        Cond::NonZero(zero) => (zero, otherwise, then),
        _ => return None,
    };
    let agrees = |var: Var| {
        let slope = zero.slope(var).and_then(|slope| slope.as_constant());
        slope.filter(|slope| slope.abs() == 1).is_some_and(|slope| {
            let root = Expr::from(var) - zero * slope;
            general.with(var, &root) == special.with(var, &root)
        })
    };
    zero.vars().into_iter().any(agrees).then_some(general)
}

/// `expr` without the choices that `known` decides. The counter of an inclusive range in Rust steps by
/// `i < last ? 1 : 0`, and its loop goes on only where `i < last`.
pub fn decided(expr: &Expr, known: &Cond) -> Expr {
    let follows = |condition: &Cond| {
        condition
            .conjuncts()
            .iter()
            .all(|part| known.conjuncts().contains(part))
    };
    expr.map_atoms(&mut |atom| match atom {
        Atom::Select(condition, then, _) if follows(condition) => Some(then.clone()),
        Atom::Select(condition, _, otherwise) if follows(&!(**condition).clone()) => {
            Some(otherwise.clone())
        }
        _ => None,
    })
}

/// Takes a run-time stride out of the choice, so that what is left is affine: a clamped row is chosen
/// first and multiplied afterwards.
fn select_by_stride(condition: Cond, then: Expr, otherwise: Expr) -> Expr {
    let stride = [&then, &otherwise]
        .into_iter()
        .flat_map(Expr::terms)
        .find_map(|term| {
            let is_fixed = |factor: &&Atom| !factor.mentions(&|var| !var.is_param());
            let fixed: Vec<Atom> = term.factors.iter().filter(is_fixed).cloned().collect();
            (!fixed.is_empty() && !is_affine(&term.clone().into())).then_some(fixed)
        });
    let Some(stride) = stride else {
        return Expr::select(condition, then, otherwise);
    };
    let divide = |side: &Expr| {
        let rows: Expr = side
            .terms()
            .iter()
            .filter_map(|term| term.without_factors(&stride))
            .map(Expr::from)
            .sum();
        (
            rows,
            side.filter(|term| term.without_factors(&stride).is_none()),
        )
    };
    let ((then_rows, then_rest), (other_rows, other_rest)) = (divide(&then), divide(&otherwise));
    Expr::select(condition.clone(), then_rows, other_rows)
        * Term {
            coefficient: 1,
            factors: stride.into(),
        }
        + select_by_stride(condition, then_rest, other_rest)
}
