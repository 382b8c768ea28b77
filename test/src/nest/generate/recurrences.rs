//! Kernels whose results feed later ones: factorizations, solvers, filters and dynamic programs.

use super::builder::{Builder, nest, whole};
use crate::nest::index::{Atom, Counter, I, Index, J, K, L, M, N, P, T, min, remainder};
use crate::nest::tree::{
    Binary, Condition, Place, Relation, Statement, Unary, Value, at, down, set, up, update,
};
use crate::nest::{ArrayId, Element};

/// Names a matrix's elements by row and column, in either of the two layouts.
fn any_layout(b: &mut Builder, array: ArrayId) -> impl Fn(Counter, Counter) -> Place + use<> {
    let transposed = b.chance(0.25);
    move |row, column| {
        if transposed {
            at!(array, column, row)
        } else {
            at!(array, row, column)
        }
    }
}

pub fn lu(b: &mut Builder) -> Vec<Statement> {
    let matrix = b.dominant_matrix();
    let a = any_layout(b, matrix);
    let (target, term) = (a(I, J), a(I, K) * a(K, J));
    let scale = update(&a(I, K), Binary::Divide, a(K, K));
    let eliminate = up(
        J,
        K + 1,
        N,
        vec![update(&target, Binary::Subtract, term.clone())],
    );
    match b.range(0..=4) {
        0 => vec![up(
            K,
            0,
            N,
            vec![
                up(I, K + 1, N, vec![scale]),
                up(I, K + 1, N, vec![eliminate]),
            ],
        )],
        1 => vec![up(I, 0, N, vec![up(K, 0, I, vec![scale, eliminate])])],
        2 => {
            let factor = b.scalar();
            let eliminate = up(
                J,
                K + 1,
                N,
                vec![update(&target, Binary::Subtract, &factor * a(K, J))],
            );
            let row = vec![
                set(&factor, a(I, K) / a(K, K)),
                set(&a(I, K), &factor),
                eliminate,
            ];
            vec![up(K, 0, N, vec![up(I, K + 1, N, row)])]
        }
        _ => {
            let mut lower = b.reduce(&target, Binary::Subtract, term.clone(), |body| {
                up(K, 0, J, body)
            });
            lower.push(update(&target, Binary::Divide, a(J, J)));
            let upper = b.reduce(&target, Binary::Subtract, term, |body| up(K, 0, I, body));
            vec![up(I, 0, N, vec![up(J, 0, I, lower), up(J, I, N, upper)])]
        }
    }
}

pub fn cholesky(b: &mut Builder) -> Vec<Statement> {
    let matrix = b.dominant_matrix();
    let a = any_layout(b, matrix);
    let root = |b: &mut Builder, pivot: Counter| {
        let positive = Condition::Less(b.element, Value::Sixteenths(0), a(pivot, pivot).into());
        let mut body = Vec::from_iter(b.chance(0.25).then_some(Statement::Assert(positive)));
        body.push(set(
            &a(pivot, pivot),
            Value::from(a(pivot, pivot)).unary(Unary::Root),
        ));
        body
    };
    let diagonal = |b: &mut Builder, pivot: Counter| {
        let square = a(pivot, K) * a(pivot, K);
        [
            b.reduce(&a(pivot, pivot), Binary::Subtract, square, |body| {
                up(K, 0, pivot, body)
            }),
            root(b, pivot),
        ]
        .concat()
    };
    let term = a(I, K) * a(J, K);
    let mut below = b.reduce(&a(I, J), Binary::Subtract, term.clone(), |body| {
        up(K, 0, J, body)
    });
    below.push(update(&a(I, J), Binary::Divide, a(J, J)));
    match b.range(0..=4) {
        // One loop over the whole row, whose last iteration tests the pivot.
        3 | 4 => {
            let divide = below.split_off(below.len() - 1);
            let positive = Condition::Less(b.element, Value::Sixteenths(0), a(I, J).into());
            let pivot = [vec![Statement::Assert(positive)], root(b, I)].concat();
            let is_below = b.pick(&[Relation::Less, Relation::Unequal]).of(J, I);
            below.push(Statement::If(is_below, divide, pivot));
            vec![up(I, 0, N, vec![up(J, 0, I + 1, below)])]
        }
        0 => vec![up(
            I,
            0,
            N,
            [vec![up(J, 0, I, below)], diagonal(b, I)].concat(),
        )],
        1 => vec![up(
            J,
            0,
            N,
            [diagonal(b, J), vec![up(I, J + 1, N, below)]].concat(),
        )],
        _ => {
            let scale = up(I, K + 1, N, vec![update(&a(I, K), Binary::Divide, a(K, K))]);
            let rest = up(
                I,
                K + 1,
                N,
                vec![up(
                    J,
                    K + 1,
                    I + 1,
                    vec![update(&a(I, J), Binary::Subtract, term)],
                )],
            );
            vec![up(K, 0, N, [root(b, K), vec![scale, rest]].concat())]
        }
    }
}

/// Solves with, or multiplies by, a triangular or symmetric matrix: one column in place, or many.
pub fn triangular(b: &mut Builder) -> Vec<Statement> {
    let rank = b.pick(&[1, 2, 2, 2]);
    let (matrix, columns) = (b.dominant_matrix(), b.array(rank));
    let a = any_layout(b, matrix);
    let row_of = |array: ArrayId, row: Counter| {
        if rank == 1 {
            at!(array, row)
        } else {
            at!(array, row, J)
        }
    };
    let x = |row| row_of(columns, row);
    let (term, divide) = (a(I, K) * x(K), update(&x(I), Binary::Divide, a(I, I)));
    let variant = b.range(0..=4);
    let row = match variant {
        0 => [
            b.reduce(&x(I), Binary::Subtract, term, |body| up(K, 0, I, body)),
            vec![divide],
        ]
        .concat(),
        1 => [
            b.reduce(&x(I), Binary::Subtract, term, |body| up(K, I + 1, N, body)),
            vec![divide],
        ]
        .concat(),
        2 => vec![
            divide,
            up(
                K,
                I + 1,
                N,
                vec![update(&x(K), Binary::Subtract, a(K, I) * x(I))],
            ),
        ],
        3 => b.reduce(&x(I), Binary::Add, term, |body| up(K, I + 1, N, body)),
        _ => {
            let (c, dot) = (b.array(rank), b.scalar());
            let both = vec![
                update(&dot, Binary::Add, term),
                update(&row_of(c, K), Binary::Add, a(I, K) * x(I)),
            ];
            vec![
                set(&dot, a(I, I) * x(I)),
                up(K, 0, I, both),
                update(&row_of(c, I), Binary::Add, &dot),
            ]
        }
    };
    let rows = |body| {
        vec![if variant == 1 {
            down(I, 0, N, body)
        } else {
            up(I, 0, N, body)
        }]
    };
    match rank {
        1 => rows(row),
        _ if b.chance(0.5) => rows(vec![up(J, 0, M, row)]),
        _ => vec![up(J, 0, M, rows(row))],
    }
}

pub fn gram_schmidt(b: &mut Builder) -> Vec<Statement> {
    let (matrix, r, square) = (b.array(2), b.array(2), b.scalar());
    let normalized = if b.chance(0.5) { matrix } else { b.array(2) };
    let (a, q) = (any_layout(b, matrix), |row: Counter, column: Counter| {
        at!(normalized, row, column)
    });
    let each_row = |statement| up(I, 0, N + M, vec![statement]);
    let along = if b.chance(0.5) {
        b.scalar()
    } else {
        at!(r, K, J)
    };
    let project = vec![
        set(&along, Value::Sixteenths(0)),
        each_row(update(&along, Binary::Add, q(I, K) * a(I, J))),
        each_row(update(&a(I, J), Binary::Subtract, &along * q(I, K))),
        set(&at!(r, K, J), &along),
    ];
    let column = vec![
        set(&square, Value::Sixteenths(1)),
        each_row(update(&square, Binary::Add, a(I, K) * a(I, K))),
        set(&at!(r, K, K), Value::from(&square).unary(Unary::Root)),
        each_row(set(&q(I, K), a(I, K) / at!(r, K, K))),
        up(J, K + 1, M, project),
    ];
    vec![up(K, 0, M, column)]
}

/// Sweeps along rows or columns, forward or back, with their state in scalars or in the output.
pub fn recursive_filter(b: &mut Builder) -> Vec<Statement> {
    let (mut input, output) = (b.array(2), b.array(2));
    let mut sweeps = Vec::new();
    for _ in 0..b.range(1..=3) {
        let (along_rows, backward) = (b.chance(0.5), b.chance(0.3));
        let point = |array: ArrayId, step: Index| {
            if along_rows {
                at!(array, I, step)
            } else {
                at!(array, step, I)
            }
        };
        let (lines, steps) = if along_rows { (N, M) } else { (M, N) };
        let walk = if backward { down } else { up };
        let walk = |lower: i64, upper: Index, body| walk(J, lower, upper, body);
        let (here, fresh) = (point(output, J.into()), b.weight() * point(input, J.into()));
        let line = if b.chance(0.5) {
            let (last, before) = (b.scalar(), b.scalar());
            let filtered = fresh + Value::Sixteenths(9) * &last - Value::Sixteenths(3) * &before;
            // A state that is not reset ties each line to the one before.
            let resets = [&last, &before].into_iter().filter(|_| b.chance(0.9));
            let mut line: Vec<_> = resets
                .map(|state| set(state, Value::Sixteenths(0)))
                .collect();
            line.push(walk(
                0,
                steps.into(),
                vec![set(&here, filtered), set(&before, &last), set(&last, &here)],
            ));
            line
        } else {
            let previous = point(output, if backward { J + 1 } else { J - 1 });
            let body = vec![set(&here, fresh + b.weight() * previous)];
            vec![if backward {
                walk(0, steps - 1, body)
            } else {
                walk(1, steps.into(), body)
            }]
        };
        sweeps.push(up(I, 0, lines, line));
        input = output;
    }
    if b.chance(0.3) {
        vec![up(T, 0, min(P, 4), sweeps)]
    } else {
        sweeps
    }
}

pub fn dynamic_program(b: &mut Builder) -> Vec<Statement> {
    let best = b.pick(&[Binary::Min, Binary::Max]);
    match b.range(0..=4) {
        0 => shortest_paths(b, best),
        1 | 2 => intervals(b, best),
        3 => alignment(b, best),
        _ => knapsack(b, best),
    }
}

/// Joins two partial results. Halving keeps floats finite however long the chain grows.
fn join(b: &Builder, left: Place, right: Place) -> Value {
    if b.element.is_float() {
        (left + right) * Value::Sixteenths(8)
    } else {
        left + right
    }
}

fn shortest_paths(b: &mut Builder, best: Binary) -> Vec<Statement> {
    let distance = b.array(2);
    let (direct, detour) = (
        at!(distance, I, J),
        join(b, at!(distance, I, K), at!(distance, K, J)),
    );
    let relax = if b.chance(0.3) {
        Condition::Less(b.element, detour.clone(), (&direct).into())
            .guard(vec![set(&direct, detour)])
    } else {
        update(&direct, best, detour)
    };
    nest(&[whole(K, N), whole(I, N), whole(J, N)], vec![relax])
}

fn intervals(b: &mut Builder, best: Binary) -> Vec<Statement> {
    let table = b.array(2);
    let by_length = b.chance(0.3);
    let end = if by_length { I + L } else { J.into() };
    let (interval, split) = (
        at!(table, I, &end),
        join(b, at!(table, I, K), at!(table, K + 1, &end)),
    );
    let mut cell = Vec::from_iter(
        b.chance(0.4)
            .then(|| update(&interval, best, at!(table, I + 1, &end - 1))),
    );
    // With the same operator, the loop over the split points may move ahead of this.
    if b.chance(0.5) {
        let operator = b.pick(&[best, best, best, Binary::Add]);
        cell.push(update(&interval, operator, at!(table, I, &end - 1)));
    }
    cell.extend(b.reduce(&interval, best, split, |body| up(K, I, &end, body)));
    if by_length {
        vec![up(L, 1, N, vec![up(I, 0, N - L, cell)])]
    } else {
        vec![down(I, 0, N, vec![up(J, I + 1, N, cell)])]
    }
}

/// Edit distance, in a whole table or in two rows that take turns.
fn alignment(b: &mut Builder, best: Binary) -> Vec<Statement> {
    let (table, first, second) = (b.array(2), b.array(1), b.array(1));
    let (row, above) = if b.chance(0.3) {
        (remainder(I, 2), remainder(I + 1, 2))
    } else {
        (I.into(), I - 1)
    };
    let mismatch = Binary::Difference.of(at!(first, I - 1), at!(second, J - 1));
    let gap = best.of(at!(table, &above, J), at!(table, &row, J - 1)) + b.weight();
    let cell = set(
        &at!(table, &row, J),
        best.of(gap, at!(table, &above, J - 1) + mismatch),
    );
    vec![up(
        I,
        1,
        N + 1,
        vec![
            set(&at!(table, &row, 0), Value::Index(I.into())),
            up(J, 1, M + 1, vec![cell]),
        ],
    )]
}

/// Each item's weight is a constant, its own number, or data.
fn knapsack(b: &mut Builder, best: Binary) -> Vec<Statement> {
    let (table, worth) = (b.array(1), b.array(1));
    let weight = match b.range(0..=2) {
        0 => Index::from(b.range(1..=9)),
        1 => I + 1,
        _ => Atom::Data(b.array_of(Element::U32, 1).access(vec![I.into()]), 7).into(),
    };
    let take = update(
        &at!(table, J),
        best,
        at!(table, J - &weight) + at!(worth, I),
    );
    vec![up(
        I,
        0,
        N,
        vec![down(
            J,
            0,
            M,
            vec![Relation::AtMost.of(&weight, J).guard(vec![take])],
        )],
    )]
}
