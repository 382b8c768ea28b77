//! Delinearization: recovers an array's dimensions from the byte offsets of its accesses.
//!
//! ```text
//! 8 * n * i + 8 * j + 8    ->    strides [8 * n, 8], subscripts [i, j + 1]
//! ```
//!
//! Any such split gives the same address. That the subscripts stay within their dimensions is left to the run-time check.

use itertools::Itertools;
use lory_scop::{Atom, Cond, Expr, Polyhedron, Term, Var};
use num_integer::Integer;

use super::affine::{primitive, split_by_stride};

/// A constant stride of fewer elements stays within a dimension, like the channels of a pixel.
const MIN_ROW_ELEMENTS: i128 = 16;
/// How many accesses of an array [`order_by_spans`] looks at, which bounds the compile time.
const MAX_SPANS: usize = 4;

pub struct Offset<'a> {
    pub bytes: Expr,
    pub size: u32,
    pub domain: &'a [Polyhedron],
}

pub struct Dimensions {
    /// In bytes, outermost first. The last is a constant.
    pub strides: Vec<Expr>,
    /// The subscripts of each offset, outermost first.
    pub subscripts: Vec<Vec<Expr>>,
    pub has_constant_rows: bool,
}

/// `rank` orders strides that nothing else relates; the lowest is taken to be the smallest.
pub fn delinearize(
    offsets: &[Offset],
    constant_rows: bool,
    rank: &dyn Fn(Var) -> i128,
) -> Dimensions {
    let mut symbolic = symbolic_strides(offsets, rank);
    let (mut subscripts, rests): (Vec<Vec<Expr>>, Vec<Expr>) = offsets
        .iter()
        .map(|offset| divide(&offset.bytes, &symbolic))
        .unzip();
    orient(&mut symbolic, &mut subscripts);
    order_by_spans(offsets, &rests, &mut symbolic, &mut subscripts);
    let largest_size = offsets
        .iter()
        .map(|offset| i128::from(offset.size))
        .max()
        .unwrap_or(1);
    let constant = if constant_rows {
        constant_strides(&rests, largest_size)
    } else {
        Vec::new()
    };
    for (index, mut rest) in subscripts.iter_mut().zip(rests) {
        for &stride in &constant {
            let quotient = rest.map_coefficients(|coefficient| {
                rounded_quotient(coefficient, stride, largest_size)
            });
            rest = rest - &quotient * stride;
            index.push(quotient);
        }
        index.push(rest);
    }
    let mut strides = symbolic
        .into_iter()
        .chain(
            constant
                .iter()
                .chain(&[1])
                .map(|&stride| Expr::from(stride)),
        )
        .collect_vec();
    let last = strides.len() - 1;
    for dim in 0..=last {
        let sizes = offsets
            .iter()
            .filter(|_| dim == last)
            .map(|offset| i128::from(offset.size));
        let scale = subscripts
            .iter()
            .map(|index| index[dim].content())
            .chain(sizes)
            .fold(0, |scale: i128, part| scale.gcd(&part))
            .max(1);
        strides[dim] = &strides[dim] * scale;
        subscripts
            .iter_mut()
            .for_each(|index| index[dim] = index[dim].floor_div(scale));
    }
    for (index, offset) in subscripts.iter_mut().zip(offsets) {
        (1..=last)
            .rev()
            .for_each(|dim| carry(index, dim, &strides, offset.domain));
    }
    Dimensions {
        strides,
        subscripts,
        has_constant_rows: !constant.is_empty(),
    }
}

/// The polynomials in parameters that iterators are multiplied by, largest first. One that is a sum of
/// others, as on a diagonal, is left out.
fn symbolic_strides(offsets: &[Offset], rank: &dyn Fn(Var) -> i128) -> Vec<Expr> {
    let parts = offsets
        .iter()
        .filter_map(|offset| split_by_stride(&without_remainders(&offset.bytes)));
    let size = |stride: &Expr| {
        (
            stride.terms()[0].factors.len(),
            stride.terms().len(),
            stride.constant_term(),
            stride.vars().into_iter().map(rank).max(),
        )
    };
    let mut strides: Vec<Expr> = Vec::new();
    for candidate in parts
        .flat_map(|(parts, _)| parts.into_keys())
        .unique()
        .sorted_by_key(size)
    {
        let mut rest = candidate;
        while let Some((known, times)) = strides.iter().find_map(|known| {
            Some((
                known,
                leading_quotient(rest.terms().first()?, known)
                    .filter(|times| times.factors.is_empty())?,
            ))
        }) {
            rest = rest - known * times;
        }
        if rest.as_constant().is_none() {
            strides.push(primitive(&rest).0);
        }
    }
    strides.sort_by_key(|stride| {
        std::cmp::Reverse((
            stride.terms()[0].factors.len(),
            stride.vars().into_iter().map(rank).max(),
        ))
    });
    strides
}

/// Chooses the sign of each stride such as `width - taps + 1`, whose terms do not tell it, so that its subscripts rise.
fn orient(strides: &mut [Expr], subscripts: &mut [Vec<Expr>]) {
    for (dim, stride) in strides.iter_mut().enumerate() {
        let degree = stride.terms()[0].factors.len();
        let mut leading = (stride.terms().iter()).filter(|term| term.factors.len() == degree);
        let moving = (subscripts.iter().flat_map(|index| index[dim].terms()))
            .filter(|term| term.mentions(&Var::is_counter));
        let falls = moving.map(|term| term.coefficient < 0).all_equal_value() == Ok(true);
        if falls && leading.any(|term| term.coefficient < 0) {
            *stride = -&*stride;
            (subscripts.iter_mut()).for_each(|index| index[dim] = -&index[dim]);
        }
    }
}

/// Puts each stride right outside the dimension that fills it. Nothing in `token * width + head * size + i` says
/// which stride is the larger, but `i < size` leaves no room for a smaller one than `size`.
fn order_by_spans(
    offsets: &[Offset],
    rests: &[Expr],
    strides: &mut [Expr],
    subscripts: &mut [Vec<Expr>],
) {
    for dim in (1..strides.len()).rev() {
        let span = |(member, offset): (usize, &Offset)| {
            let (stride, subscript) = match strides.get(dim + 1) {
                Some(stride) => (stride.clone(), &subscripts[member][dim + 1]),
                None => (1.into(), &rests[member]),
            };
            let (low, high) = subscript
                .is_linear()
                .then(|| Polyhedron::extremes(offset.domain, subscript, &Var::is_param))??;
            Some(stride * (high - low))
        };
        let spans = offsets
            .iter()
            .enumerate()
            .take(MAX_SPANS)
            .filter_map(span)
            .collect_vec();
        let is_filled = |stride: &Expr| {
            let mut leads = spans.iter().filter_map(|span| span.terms().first());
            leads.any(|lead| lead.factors == stride.terms()[0].factors)
        };
        if let Some(next) = strides[..=dim].iter().rposition(is_filled) {
            strides[next..=dim].rotate_left(1);
            subscripts
                .iter_mut()
                .for_each(|index| index[next..=dim].rotate_left(1));
        }
    }
}

/// `i % 2` arrives as `i - 2 * floor(i / 2)`, and that `i` is no part of a stride.
fn without_remainders(offset: &Expr) -> Expr {
    let remainders = offset
        .terms()
        .iter()
        .filter_map(|term| match &term.factors[..] {
            [Atom::FloorDiv(dividend, divisor)]
                if term.coefficient < 0 && term.coefficient % divisor == 0 =>
            {
                Some(dividend.modulo(*divisor) * (-term.coefficient / divisor))
            }
            // A signed division rounds down or up by the sign of its dividend.
            [Atom::Select(_, down, _)] => {
                let product = down * term.coefficient;
                let rest = without_remainders(&product);
                (rest != product).then(|| Expr::from(term.clone()) - rest)
            }
            _ => None,
        });
    offset - remainders.sum::<Expr>()
}

fn leading_quotient(term: &Term, stride: &Expr) -> Option<Term> {
    let lead = &stride.terms()[0];
    let quotient = term
        .without_factors(&lead.factors)
        .filter(|_| term.coefficient % lead.coefficient == 0)?;
    Some(Term {
        coefficient: term.coefficient / lead.coefficient,
        ..quotient
    })
}

/// Polynomial division by each stride in turn, keeping every quotient affine.
fn divide(offset: &Expr, strides: &[Expr]) -> (Vec<Expr>, Expr) {
    let is_affine =
        |quotient: &Term| quotient.factors.len() <= 1 || !quotient.mentions(&Var::is_counter);
    let (mut quotients, mut rest) = (vec![Expr::default(); strides.len()], offset.clone());
    for _ in 0..256 {
        let step = strides.iter().enumerate().find_map(|(dim, stride)| {
            Some((
                dim,
                rest.terms()
                    .iter()
                    .find_map(|term| leading_quotient(term, stride).filter(is_affine))?,
            ))
        });
        let Some((dim, quotient)) = step else { break };
        rest = rest - &strides[dim] * quotient.clone();
        quotients[dim] = &quotients[dim] + quotient;
    }
    (quotients, rest)
}

/// The constant coefficients of iterators that look like the sizes of rows and planes, largest first.
fn constant_strides(offsets: &[Expr], element: i128) -> Vec<i128> {
    let changing = offsets
        .iter()
        .flat_map(|offset| offset.terms())
        .filter(|term| term.mentions(&Var::is_counter));
    let coefficients = changing
        .map(|term| term.coefficient.abs())
        .sorted()
        .dedup()
        .collect_vec();
    let mut strides: Vec<i128> = Vec::new();
    for &coefficient in coefficients.iter().skip(1) {
        let (below, factor) = strides
            .last()
            .map_or((element, MIN_ROW_ELEMENTS), |&row| (row, 3));
        if coefficient >= below * factor && coefficient % below == 0 {
            strides.push(coefficient);
        }
    }
    strides.reverse();
    strides
}

/// Rounds down, except that a few elements short of a whole row count as that row.
fn rounded_quotient(bytes: i128, stride: i128, element: i128) -> i128 {
    (bytes + (stride / 4).min(64 * element)).div_euclid(stride)
}

/// Moves a subscript that is always outside its row, like the `-1` of `a[i][n - 1]`, into it.
fn carry(subscripts: &mut [Expr], dim: usize, strides: &[Expr], domain: &[Polyhedron]) {
    let (length, remainder) = divide(&strides[dim - 1], &strides[dim..=dim]);
    let everywhere = |condition: Cond| domain.iter().all(|piece| piece.implies(&condition));
    let rows = match () {
        _ if !remainder.is_zero() || domain.is_empty() => return,
        _ if everywhere(Cond::lt(&subscripts[dim], 0)) => -1,
        _ if everywhere(Cond::le(&length[0], &subscripts[dim])) => 1,
        _ => return,
    };
    subscripts[dim - 1] = &subscripts[dim - 1] + rows;
    subscripts[dim] = &subscripts[dim] - &length[0] * rows;
}
