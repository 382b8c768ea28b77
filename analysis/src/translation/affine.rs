//! Which polynomials isl can take, and how the others fall into affine parts.

use std::collections::BTreeMap;

use lory_scop::{Atom, Expr, MAX_COEFFICIENT, MAX_CONSTANT};

/// Whether `expr` changes within the region.
pub fn varies(expr: &Expr) -> bool {
    expr.mentions(&|var| !var.is_param())
}

/// Whether no iterator in `expr` is multiplied by anything but a small constant.
pub fn is_affine(expr: &Expr) -> bool {
    expr.terms().iter().all(|term| match &term.factors[..] {
        [] => term.coefficient.abs() < MAX_CONSTANT,
        _ if term.coefficient.abs() >= MAX_COEFFICIENT => false,
        _ if !term.mentions(&|var| !var.is_param()) => true,
        [Atom::Var(_)] => true,
        [Atom::Min(a, b) | Atom::Max(a, b)] => is_affine(a) && is_affine(b),
        [Atom::FloorDiv(a, divisor)] => is_affine(a) && *divisor < MAX_COEFFICIENT,
        [Atom::Select(condition, a, b)] => {
            condition.every_expr(&is_affine) && is_affine(a) && is_affine(b)
        }
        _ => false,
    })
}

/// A polynomial as a sum of affine parts, each times a polynomial in parameters, and a rest without
/// iterators. Nothing if iterators are multiplied together.
pub fn split_by_stride(expr: &Expr) -> Option<(BTreeMap<Expr, Expr>, Expr)> {
    let mut by_atom: BTreeMap<Atom, Expr> = BTreeMap::new();
    let changing = expr.filter(|term| term.mentions(&|var| !var.is_param()));
    for term in changing.terms() {
        let atom = term
            .factors
            .iter()
            .find(|atom| atom.mentions(&|var| !var.is_param()))?;
        let coefficient = Expr::from(term.without_factors(std::slice::from_ref(atom))?);
        if varies(&coefficient) || !is_affine(&atom.clone().into()) {
            return None;
        }
        let sum = by_atom.entry(atom.clone()).or_default();
        *sum = &*sum + coefficient;
    }
    let mut parts: BTreeMap<Expr, Expr> = BTreeMap::new();
    for (atom, coefficient) in by_atom {
        let (stride, scale) = primitive(&coefficient);
        let part = parts.entry(stride).or_default();
        *part = &*part + Expr::from(atom) * scale;
    }
    Some((parts, expr - changing))
}

/// `expr` as a polynomial with no common factor and a positive leading term, and that factor.
pub fn primitive(expr: &Expr) -> (Expr, i128) {
    let scale = expr
        .terms()
        .first()
        .map_or(1, |lead| expr.content() * lead.coefficient.signum());
    (
        expr.map_coefficients(|coefficient| coefficient / scale),
        scale,
    )
}
