//! Kernels with much reuse and no recurrence but their sums: the ground of register tiles and packing.

use rand::seq::SliceRandom;

use super::builder::{Builder, nest, whole};
use crate::nest::index::{Counter, I, Index, J, K, L, M, N, P, Size, clamp, max, min};
use crate::nest::tree::{
    Binary, Loop, Place, Relation, Statement, Unary, Value, at, set, up, update,
};
use crate::nest::{ArrayId, Storage};

/// One matrix product, or two in a chain, or a batch of them.
pub fn products(b: &mut Builder) -> Vec<Statement> {
    if b.chance(0.12) {
        let rank = b.count(2..=3);
        let operands = [b.array(3), b.array(3), b.array(rank)];
        return vec![up(
            L,
            0,
            b.pick(&[Index::from(3), P.into()]),
            product(b, operands, [N, M, P]),
        )];
    }
    let (c, left) = (b.array(2), b.array(2));
    let right = if b.chance(0.15) { left } else { b.array(2) };
    let sizes = b.pick(&[[N, M, P], [N, M, P], [N, N, M], [N, N, N]]);
    let mut body = product(b, [c, left, right], sizes);
    if b.chance(0.2) {
        let operands = [b.array(2), c, b.array(2)];
        body.extend(product(b, operands, [sizes[0], sizes[2], sizes[1]]));
    }
    body
}

/// An element of a matrix, perhaps transposed; of the batch's current matrix where there are several.
fn matrix_element(b: &mut Builder, array: ArrayId, row: Counter, column: Counter) -> Place {
    let (row, column) = if b.chance(0.3) {
        (column, row)
    } else {
        (row, column)
    };
    if b.arrays[array.0].rank == 3 {
        at!(array, L, row, column)
    } else {
        at!(array, row, column)
    }
}

fn product(
    b: &mut Builder,
    [c, left, right]: [ArrayId; 3],
    [rows, columns, depth]: [Size; 3],
) -> Vec<Statement> {
    let target = matrix_element(b, c, I, J);
    let (x, y) = (
        matrix_element(b, left, I, K),
        matrix_element(b, right, K, J),
    );
    let (fold, term) = match b.range(0..=11) {
        0 => (Binary::Min, x + y),
        1 => (Binary::Add, Binary::Difference.of(x, y)),
        2 => (
            Binary::Add,
            x * y + matrix_element(b, right, K, I) * matrix_element(b, left, J, K),
        ),
        3 | 4 => (Binary::Add, Value::Alpha * x * y),
        5 => (Binary::Subtract, x * y),
        _ => (Binary::Add, x * y),
    };
    let mut loops = [whole(I, rows), whole(J, columns), whole(K, depth)];
    if b.chance(0.65) {
        loops.shuffle(&mut b.rng);
    }
    if b.chance(0.3) {
        make_triangular(b, &mut loops);
    }
    let zero = Value::Sixteenths(0);
    let start = b.pick(&[None, Some(zero.clone()), Some(&target * Value::Alpha)]);
    let finish = b
        .chance(0.2)
        .then(|| Binary::Max.of(&target + at!(b.array(1), J), zero));

    if loops[2].0 == K {
        // The sum is innermost, so its start and finish stand right beside it.
        let (outer, inner) = loops.split_at(2);
        let mut body = Vec::from_iter(start.map(|start| set(&target, start)));
        body.extend(b.reduce(&target, fold, term, |body| nest(inner, body).remove(0)));
        body.extend(finish.map(|finish| set(&target, finish)));
        return nest(outer, body);
    }
    // Otherwise they are nests of their own, which may share the outermost loop.
    let shared = usize::from(loops[0].0 != K && b.chance(0.6));
    let mut sweep = vec![whole(I, rows), whole(J, columns)];
    sweep.retain(|bounds| loops[..shared].iter().all(|outer| outer.0 != bounds.0));
    let mut body = match start {
        Some(Value::Sixteenths(_)) if sweep.last().is_some_and(|bounds| bounds.0 == J) => nest(
            &sweep[..sweep.len() - 1],
            vec![b.clear_row(&target, J, columns)],
        ),
        Some(start) => nest(&sweep, vec![set(&target, start)]),
        None => Vec::new(),
    };
    body.extend(nest(&loops[shared..], vec![update(&target, fold, term)]));
    body.extend(
        finish
            .into_iter()
            .flat_map(|finish| nest(&sweep, vec![set(&target, finish)])),
    );
    nest(&loops[..shared], body)
}

/// Bounds an inner loop by an outer counter: a triangle or a band.
fn make_triangular(b: &mut Builder, loops: &mut [(Counter, Index, Index)]) {
    let inner = b.count(1..=loops.len() - 1);
    let outer = loops[b.count(0..=inner - 1)].0;
    let (_, lower, upper) = &mut loops[inner];
    match b.range(0..=4) {
        0 | 1 => *upper = outer + b.range(0..=1),
        2 | 3 => *lower = outer + b.range(0..=1),
        _ => {
            (*lower, *upper) = (
                max(outer - b.range(1..=9), 0),
                min(outer + b.range(1..=9), &*upper),
            )
        }
    }
}

/// A few passes over one matrix, along its rows or its columns.
pub fn matrix_vector(b: &mut Builder) -> Vec<Statement> {
    let a = b.array(2);
    let element = at!(a, I, J);
    let (mut by_row, mut by_column) = (at!(b.array(1), I), at!(b.array(1), J));
    let mut body = Vec::new();
    for _ in 0..b.range(1..=3) {
        let (rows, columns) = (whole(I, N), whole(J, M));
        let either_order = b.pick(&[
            [rows.clone(), columns.clone()],
            [columns.clone(), rows.clone()],
        ]);
        body.extend(match b.range(0..=4) {
            0 => {
                by_row = at!(b.array(1), I);
                nest(
                    &[rows],
                    b.reduce(&by_row, Binary::Add, &element * &by_column, |body| {
                        up(J, 0, M, body)
                    }),
                )
            }
            1 => {
                by_column = at!(b.array(1), J);
                nest(
                    &[columns],
                    b.reduce(&by_column, Binary::Add, &element * &by_row, |body| {
                        up(I, 0, N, body)
                    }),
                )
            }
            2 => {
                let sums = [
                    (at!(b.array(1), I), &by_column),
                    (at!(b.array(1), J), &by_row),
                ];
                nest(
                    &either_order,
                    sums.map(|(sum, vector)| update(&sum, Binary::Add, &element * vector))
                        .into(),
                )
            }
            3 => nest(
                &either_order,
                vec![update(&element, Binary::Add, &by_row * &by_column)],
            ),
            _ => nest(
                &either_order,
                vec![update(&at!(b.array(2), J, I), Binary::Add, &element)],
            ),
        });
    }
    body
}

/// Multiplies each row by a matrix, through a scratch vector that every row overwrites.
pub fn scratch_row(b: &mut Builder) -> Vec<Statement> {
    let rank = b.count(2..=3);
    let (data, weights, scratch) = (b.array(rank), b.array(2), b.scratch_vector());
    let result = if b.chance(0.6) { data } else { b.array(rank) };
    let row = |array: ArrayId, last: Counter| {
        if rank == 3 {
            at!(array, L, I, last)
        } else {
            at!(array, I, last)
        }
    };
    let (sum, term) = (
        at!(scratch, J),
        row(data, K) * matrix_element(b, weights, K, J),
    );
    // Without a fresh start the vector carries values from row to row, and cannot be made private.
    let starts_afresh = b.chance(0.85);
    let mut body = if b.chance(0.5) {
        let mut body = Vec::from_iter(starts_afresh.then(|| set(&sum, Value::Sixteenths(0))));
        body.extend(b.reduce(&sum, Binary::Add, term, |body| up(K, 0, M, body)));
        vec![up(J, 0, M, body)]
    } else {
        let mut body = Vec::from_iter(starts_afresh.then(|| b.clear_row(&sum, J, M)));
        body.extend(nest(
            &[whole(K, M), whole(J, M)],
            vec![update(&sum, Binary::Add, term)],
        ));
        body
    };
    body.push(b.copy_row(&row(result, J), &sum, J, M));
    let mut rows = Loop::new(I, 0, N, body);
    rows.declares =
        (b.arrays[scratch.0].storage == Storage::Local && b.chance(0.5)).then_some(scratch);
    nest(&[whole(L, P)][3 - rank..], vec![Statement::Loop(rows)])
}

/// A window slid over a signal or an image, with each usual treatment of the border.
pub fn convolution(b: &mut Builder) -> Vec<Statement> {
    let rank = b.count(1..=2);
    let (output, input, weights) = (b.array(rank), b.array(rank), b.array(rank));
    let axes = &[(I, K, N), (J, L, M)][..rank];
    let width = b.pick(&[Index::from(3), 5.into(), P.into(), P.into()]);
    let (border, margin, stride) = (b.range(0..=4), b.range(1..=2), b.pick(&[1, 1, 1, 2]));

    let source = |&(point, tap, size): &(Counter, Counter, Size)| match border {
        0 => clamp(point + tap - margin, size),
        1 | 2 => point + tap - margin,
        3 => point + &width - 1 - tap,
        _ => point * stride + tap,
    };
    let taps = |&(point, tap, size): &(Counter, Counter, Size)| match border {
        2 => (
            tap,
            max(Index::from(margin) - point, 0),
            min(&width, size + margin - point),
        ),
        _ => whole(tap, &width),
    };
    let inside = |&(point, tap, size): &(Counter, Counter, Size)| {
        Relation::AtMost
            .of(margin, point + tap)
            .and(Relation::Less.of(point + tap, size + margin))
    };
    let guard = axes
        .iter()
        .map(inside)
        .reduce(|a, b| a.and(b))
        .filter(|_| border == 1);
    let guarded = |body| match guard {
        Some(guard) => vec![guard.guard(body)],
        None => body,
    };

    let target = output.at(axes.iter().map(|axis| axis.0.into()).collect());
    let sample = input.at(axes.iter().map(source).collect());
    let (fold, term) = match b.range(0..=7) {
        0 => (Binary::Max, Value::from(sample).unary(Unary::Magnitude)),
        _ => (
            Binary::Add,
            sample * weights.at(axes.iter().map(|axis| axis.1.into()).collect()),
        ),
    };
    let points: Vec<_> = axes
        .iter()
        .map(|&(point, _, size)| whole(point, size))
        .collect();
    let taps: Vec<_> = axes.iter().map(taps).collect();
    if border != 2 && b.chance(0.25) {
        let mut loops = [points, taps].concat();
        loops.shuffle(&mut b.rng);
        return nest(&loops, guarded(vec![update(&target, fold, term)]));
    }
    let mut body = Vec::from_iter(b.chance(0.7).then(|| set(&target, Value::Sixteenths(0))));
    body.extend(b.reduce(&target, fold, term, |body| {
        nest(&taps, guarded(body)).remove(0)
    }));
    nest(&points, body)
}
