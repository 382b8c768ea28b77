//! Kernels in the style of numerical libraries, which take their shapes at run time and get versions for likely ones.

use rand::seq::SliceRandom;

use super::builder::{Builder, nest, whole};
use crate::nest::Element;
use crate::nest::index::{Counter, I, Index, J, K, L, M, N, P, Size, T, U, scaled};
use crate::nest::tree::{Binary, Loop, Relation, Statement, Value, at, set, up, update};

/// A convolution whose stride or dilation is `p`.
pub fn stepped_window(b: &mut Builder) -> Vec<Statement> {
    b.likely_p = &[1, 1, 1, 2, 3];
    let rank = b.count(1..=2);
    let axes = &[(I, K, N), (J, L, M)][..rank];
    let (is_dilated, side) = (b.chance(0.4), b.range(2..=5));
    let sampled = |&(point, tap, _): &(Counter, Counter, Size)| match is_dilated {
        true => scaled(tap, P) + point,
        false => scaled(point, P) + tap,
    };
    let target = b
        .array(rank)
        .at(axes.iter().map(|axis| axis.0.into()).collect());
    let weight = b
        .array(rank)
        .at(axes.iter().map(|axis| axis.1.into()).collect());
    let term = b.array(rank).at(axes.iter().map(sampled).collect()) * weight;
    let inside = (axes
        .iter()
        .map(|axis| Relation::Less.of(sampled(axis), axis.2)))
    .reduce(|a, b| a.and(b))
    .filter(|_| rank == 1 || b.chance(0.5));
    let points = axes.iter().map(|axis| whole(axis.0, axis.2));
    let taps = axes.iter().map(|axis| whole(axis.1, side));
    let sum = vec![update(&target, Binary::Add, term)];
    let body = match inside {
        Some(inside) => vec![inside.guard(sum)],
        None => sum,
    };
    nest(&points.chain(taps).collect::<Vec<_>>(), body)
}

/// The gradient of a convolution for its input, which scatters, or for its weights.
pub fn gradient(b: &mut Builder) -> Vec<Statement> {
    b.likely_p = &[1, 2, 3, 3, 5];
    let rank = b.count(1..=2);
    let axes = &[(I, K, N), (J, L, M)][..rank];
    let (margin, dilation) = (b.range(0..=2), b.pick(&[1, 1, 1, -1, 2]));
    let sampled = |axis: &(Counter, Counter, Size)| axis.1 * dilation + axis.0 - margin;
    let mut with_channels = |channels: &[Counter], last: Vec<Index>| {
        let first = channels.iter().map(|&channel| Index::from(channel));
        b.array(channels.len() + rank)
            .at(first.chain(last).collect())
    };
    let image = with_channels(&[T], axes.iter().map(sampled).collect());
    let result = with_channels(&[U], axes.iter().map(|axis| axis.0.into()).collect());
    let weight = with_channels(&[U, T], axes.iter().map(|axis| axis.1.into()).collect());
    let mut body = Vec::new();
    let kind = b.range(0..=4);
    body.extend((kind > 0).then(|| update(&image, Binary::Add, &weight * &result)));
    body.extend((kind < 2).then(|| update(&weight, Binary::Add, &image * &result)));
    let is_inside = |axis: &(Counter, Counter, Size)| {
        (Relation::AtMost.of(0, sampled(axis))).and(Relation::Less.of(sampled(axis), axis.2))
    };
    if let Some(inside) =
        (axes.iter().map(is_inside).reduce(|a, b| a.and(b))).filter(|_| b.chance(0.5))
    {
        body = vec![inside.guard(body)];
    }
    let mut loops = vec![whole(U, b.range(1..=3))];
    loops.extend(axes.iter().map(|axis| whole(axis.0, axis.2)));
    loops.push(whole(T, b.pick(&[1, 4, 9])));
    loops.extend(axes.iter().map(|axis| whole(axis.1, P)));
    if b.chance(0.4) {
        loops.shuffle(&mut b.rng);
    }
    nest(&loops, body)
}

/// A batch of small products, or of triangular systems.
pub fn small_members(b: &mut Builder) -> Vec<Statement> {
    b.likely_p = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
    let (matrix, vector) = (at!(b.array(3), L, I, K), b.array(2));
    let depth = b.pick(&[P, P, P, M]);
    let member = match b.range(0..=2) {
        0 => {
            let (target, term) = (at!(b.array(3), L, I, J), matrix * at!(b.array(3), L, K, J));
            let sum = b.reduce(&target, Binary::Add, term, |body| up(K, 0, depth, body));
            vec![up(J, 0, P, sum)]
        }
        1 => {
            let (target, term) = (at!(b.array(2), L, I), matrix * at!(vector, L, K));
            b.reduce(&target, Binary::Add, term, |body| up(K, 0, depth, body))
        }
        _ => {
            let (target, term) = (at!(vector, L, I), matrix * at!(vector, L, K));
            let mut row = b.reduce(&target, Binary::Subtract, term, |body| up(K, 0, I, body));
            row.push(update(&target, Binary::Multiply, Value::Alpha));
            row
        }
    };
    nest(&[whole(L, N), whole(I, P)], member)
}

/// One or two element-wise sweeps over rows of a few elements.
pub fn short_rows(b: &mut Builder) -> Vec<Statement> {
    b.likely_p = &[1, 2, 3, 7, 15, 16];
    let (first, second) = (at!(b.array(2), I, J), at!(b.array(2), I, J));
    let mut body = vec![update(&first, Binary::Add, &second * Value::Alpha)];
    body.extend(b.chance(0.3).then(|| set(&second, &first * b.weight())));
    nest(&[whole(I, N), whole(J, P)], body)
}

/// Dot products of bytes, in groups of `p` with a scale for each.
pub fn quantized_groups(b: &mut Builder) -> Vec<Statement> {
    b.likely_p = &[32, 32, 64, 128, 12];
    let codes = at!(b.array_of(Element::U8, 2), I, J + K) * at!(b.array_of(Element::U8, 1), J + K);
    let (dot, total) = (at!(b.array_of(Element::U32, 1), I), at!(b.array(1), I));
    let mut group = vec![set(&dot, Value::Sixteenths(0))];
    group.extend(b.reduce(&dot, Binary::Add, codes, |body| up(K, 0, P, body)));
    group.push(update(&total, Binary::Add, &dot * at!(b.array(1), J)));
    let groups = Loop {
        block_size: Some(P.into()),
        ..Loop::new(J, 0, M * 4, group)
    };
    vec![up(I, 0, N, vec![Statement::Loop(groups)])]
}
