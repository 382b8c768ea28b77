//! Products that their author has unrolled, with a remainder loop for what is left over.

use super::builder::Builder;
use crate::nest::index::{I, Index, J, K, M, N, P, quotient, remainder};
use crate::nest::tree::{Binary, Statement, Value, at, set, up, update};

/// The rows or the columns are unrolled and jammed, or the sum is unrolled.
pub fn products(b: &mut Builder) -> Vec<Statement> {
    let (c, left, right) = (b.array(2), b.array(2), b.array(2));
    // With its result among its operands, the copies depend on each other.
    let right = if b.chance(0.1) { c } else { right };
    let (count, by_columns, clears) = (b.pick(&[2, 3, 4]), b.chance(0.3), b.chance(0.5));
    let target = |row: &Index| {
        if by_columns {
            at!(c, J, row)
        } else {
            at!(c, row, J)
        }
    };
    let step = |row: &Index, depth: &Index| {
        let operand = if by_columns {
            at!(left, depth, row)
        } else {
            at!(left, row, depth)
        };
        update(&target(row), Binary::Add, operand * at!(right, depth, J))
    };
    let around = |rows: &[Index], sums: Vec<Statement>| {
        let starts = rows
            .iter()
            .filter(|_| clears)
            .map(|row| set(&target(row), Value::Sixteenths(0)));
        vec![up(J, 0, M, starts.chain(sums).collect())]
    };
    if b.chance(0.35) {
        let (row, whole) = (Index::from(I), quotient(P, count) * count);
        let steps = (0..count).map(|copy| step(&row, &(K * count + copy)));
        let rest = if b.chance(0.5) {
            up(K, 0, remainder(P, count), vec![step(&row, &(&whole + K))])
        } else {
            up(K, &whole, P, vec![step(&row, &K.into())])
        };
        let sums = vec![up(K, 0, quotient(P, count), steps.collect()), rest];
        return vec![up(I, 0, N, around(&[row], sums))];
    }
    let jammed = |rows: &[Index]| {
        let steps = rows.iter().map(|row| step(row, &K.into()));
        around(rows, vec![up(K, 0, P, steps.collect())])
    };
    let rows: Vec<Index> = (0..count).map(|copy| I * count + copy).collect();
    let mut body = vec![up(I, 0, quotient(N, count), jammed(&rows))];
    if b.chance(0.6) {
        body.push(up(I, quotient(N, count) * count, N, jammed(&[I.into()])));
    }
    body
}
