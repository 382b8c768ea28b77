//! The polynomial of each integer operation, given those of its operands.

use std::collections::BTreeMap;

use itertools::Itertools;
use llvm::Opcode;
use lory_scop::{AssumptionReason, Atom, Cond, Expr, ParamId, Term, Var};

use super::affine::{is_affine, varies};
use super::params::Params;
use super::row_tables::RowTables;
use super::symbolic::Symbolic;

/// The intrinsics that [`intrinsic`] translates.
pub const INTRINSICS: [&str; 6] = ["smin", "smax", "umin", "umax", "usub.sat", "abs"];

/// The product of two coefficients below this fits in an `i128`, with room for sums.
const MAX_FACTOR: i128 = 1 << 56;

/// The byte strides that are assumed to be multiples of an element's size, each written as that multiple.
pub type StrideMultiples = BTreeMap<ParamId, Expr>;

pub fn product(
    params: &mut Params,
    rows: &RowTables,
    a: &Symbolic,
    b: &Symbolic,
) -> Option<Symbolic> {
    // A length that is a difference of pointers becomes one unknown, so that it can be a stride.
    let mut factor = |expr: &Expr, other: &Expr| {
        if other.as_constant().is_some() || rows.is_mentioned(expr) {
            expr.clone()
        } else {
            params.without_pointers(expr)
        }
    };
    let is_small = |expr: &Expr| {
        expr.terms()
            .iter()
            .all(|term| term.coefficient.abs() < MAX_FACTOR)
    };
    let (x, y) = (factor(&a.expr, &b.expr), factor(&b.expr, &a.expr));
    (is_small(&x) && is_small(&y)).then(|| a.combine(b, x * y))
}

pub fn zero_extension(params: &mut Params, bits: u32, narrow: Symbolic) -> Symbolic {
    // Bytes and shorts really use their top bit.
    if bits <= 16 {
        Symbolic {
            expr: params.folded(narrow.expr.modulo(1 << bits)),
            exact: true,
            ..narrow
        }
    } else {
        narrow.unsigned(bits)
    }
}

/// `dividend / divisor`, rounded down, as a right shift computes it.
pub fn quotient(
    params: &mut Params,
    multiples: &mut StrideMultiples,
    mut dividend: Symbolic,
    divisor: i128,
) -> Option<Symbolic> {
    // A run-time stride in bytes, turned back into elements.
    let is_inexact = |term: &&Term| {
        term.factors.len() > 1 && term.coefficient % divisor != 0 && varies(&(*term).clone().into())
    };
    while let Some(term) = dividend.expr.terms().iter().find(is_inexact) {
        let Ok(Var::Param(stride)) = Expr::from(term.clone())
            .vars()
            .into_iter()
            .filter(|var| var.is_param())
            .exactly_one()
        else {
            return None;
        };
        // The stride must be a factor itself, and not lie within a minimum or quotient.
        term.without_factors(&[Atom::Var(Var::Param(stride))])?;
        let multiple = params.derive(Expr::from(stride).floor_div(divisor)) * divisor;
        multiples.insert(stride, multiple.clone());
        let expr = dividend.expr.with(Var::Param(stride), &multiple);
        dividend = dividend
            .with_expr(expr)
            .assuming(Cond::equal(stride, multiple), AssumptionReason::Stride);
    }
    let whole = dividend.expr.filter(|term| term.coefficient % divisor == 0);
    let quotient =
        whole.floor_div(divisor) + params.folded((&dividend.expr - whole).floor_div(divisor));
    Some(dividend.with_expr(quotient))
}

/// A quotient or remainder by a positive constant.
pub fn division(
    params: &mut Params,
    opcode: &Opcode,
    bits: u32,
    dividend: Symbolic,
    divisor: i128,
) -> Symbolic {
    let (dividend, quotient) = if matches!(opcode, Opcode::SDiv | Opcode::SRem) {
        let dividend = dividend.signed(bits);
        let [down, up] = [
            dividend.expr.floor_div(divisor),
            dividend.expr.ceil_div(divisor),
        ];
        if varies(&dividend.expr) {
            let quotient = Expr::select(Cond::non_negative(dividend.expr.clone()), down, up);
            (dividend, quotient)
        } else {
            (dividend.unsigned(bits), params.folded(down))
        }
    } else {
        let dividend = dividend.unsigned(bits);
        let quotient = params.folded(dividend.expr.floor_div(divisor));
        (dividend, quotient)
    };
    let result = if matches!(opcode, Opcode::SRem | Opcode::URem) {
        &dividend.expr - quotient * divisor
    } else {
        quotient
    };
    dividend.with_expr(result)
}

/// An `and` with one run of ones.
pub fn mask(params: &mut Params, bits: u32, masked: Symbolic, mask: i128) -> Option<Symbolic> {
    let ones = mask & ((1 << bits) - 1);
    let (low, high) = (ones.trailing_zeros(), 128 - ones.leading_zeros());
    if ones == 0 || ones.count_ones() != high - low {
        return None;
    }
    let kept = match high {
        _ if high == bits => masked,
        ..=16 => Symbolic {
            expr: params.folded(masked.expr.modulo(1 << high)),
            exact: true,
            ..masked
        },
        // The optimizer's way to write a zero extension, or a value that it knows to be small.
        _ => {
            let narrow = masked.wrapped(high, false);
            narrow.unsigned(high + 1)
        }
    };
    let rounded = params.folded(kept.expr.floor_div(1 << low)) * (1 << low);
    Some(if low == 0 {
        kept
    } else {
        kept.with_expr(rounded)
    })
}

/// A call to one of the [`INTRINSICS`].
pub fn intrinsic(params: &mut Params, name: &str, bits: u32, operands: [Symbolic; 2]) -> Symbolic {
    let [a, b] = operands.map(|operand| {
        if name.starts_with('u') {
            operand.unsigned(bits)
        } else {
            operand.signed(bits)
        }
    });
    let (x, y) = if name == "usub.sat" {
        (&a.expr - &b.expr, Expr::default())
    } else {
        (a.expr.clone(), b.expr.clone())
    };
    // A size that is clamped at a small constant stands for a loop that might not run.
    let is_clamped_size = !varies(&x)
        && y.as_constant()
            .is_some_and(|floor| (0..=4).contains(&floor));
    if let Some((chunk, rest)) = chunk_and_rest(&x, &y).filter(|_| name == "umin") {
        return a
            .combine(&b, chunk.clone())
            .assuming(Cond::le(chunk, rest), AssumptionReason::InBounds);
    }
    match name {
        "abs" => Symbolic {
            expr: params.folded(x.abs()),
            exact: false,
            ..a
        },
        "smin" | "umin" => a.combine(&b, params.folded(Expr::min_of(x, y))),
        _ if is_clamped_size => a
            .combine(&b, x.clone())
            .assuming(Cond::le(y, x), AssumptionReason::LoopsRun),
        _ => a.combine(&b, params.folded(Expr::max_of(x, y))),
    }
}

/// The operands of `min(n, length - i * n)` in that order, which is the length of chunk `i` of a slice. It is not
/// affine, but a slice that is cut into rows has no short chunk.
fn chunk_and_rest<'e>(a: &'e Expr, b: &'e Expr) -> Option<(&'e Expr, &'e Expr)> {
    [(a, b), (b, a)].into_iter().find(|&(chunk, rest)| {
        let counter = rest.vars().into_iter().filter(|var| !var.is_param());
        !varies(chunk)
            && !is_affine(rest)
            && counter
                .exactly_one()
                .is_ok_and(|var| var.is_counter() && rest.slope(var) == Some(-chunk))
    })
}
