//! Kernels whose tests Lory removes: those that skip zeros, and those at the border of a window.

use rand::seq::SliceRandom;

use super::builder::{Builder, nest, whole};
use crate::nest::index::{Counter, I, Index, J, K, L, M, N, P, Size};
use crate::nest::tree::{
    Binary, Condition, Place, Relation, Statement, Unary, Value, at, set, up, update,
};

/// A product that skips the small elements of an operand. In some kernels no element is small, so the run-time check's
/// scan of the operand passes, and the version without the test runs.
pub fn skipping_product(b: &mut Builder) -> Vec<Statement> {
    let (c, left, right) = (b.array(2), b.array(2), b.array(2));
    // The nest would then change what a scan has read.
    let left = if b.chance(0.1) { c } else { left };
    let factor = b.pick(&[at!(left, I, K), at!(left, K, I)]);
    let other = at!(right, K, J);
    let mut step = vec![update(&at!(c, I, J), Binary::Add, &factor * &other)];
    if b.chance(0.2) {
        step = vec![is_large(b, &other).guard(step)];
    }
    let columns = b.pick(&[Index::from(M), M.into(), I + 1, K + 1]);
    let mut row = vec![up(J, 0, columns, step)];
    if b.chance(0.2) {
        row.push(update(&at!(b.array(1), I), Binary::Add, &factor));
    }
    let depth = b.pick(&[Index::from(P), P.into(), I.into()]);
    let mut loops = [whole(I, N), whole(K, &depth)];
    if depth == P.into() {
        loops.shuffle(&mut b.rng);
    }
    nest(&loops, vec![is_large(b, &factor).guard(row)])
}

fn is_large(b: &mut Builder, element: &Place) -> Condition {
    let size = match b.element.is_float() {
        true => Value::from(element).unary(Unary::Magnitude),
        false => element.into(),
    };
    Condition::Less(b.element, Value::Sixteenths(b.pick(&[0, 0, 1])), size)
}

/// A window of up to 3 by 3 that is written out tap by tap. Each tap tests for the border, or none does.
pub fn window_taps(b: &mut Builder) -> Vec<Statement> {
    let (output, is_padded, has_channels) = (b.array(2), b.chance(0.8), b.chance(0.5));
    let input = if b.chance(0.15) { output } else { b.array(2) };
    let (weights, target) = (b.array(2), at!(output, I, J));
    let sum = b.chance(0.5).then(|| b.scalar());
    let mut offsets: Vec<_> = itertools::iproduct!(-1..=1, -1..=1).collect();
    offsets.retain(|&offset| offset == (0, 0) || b.chance(0.7));
    let is_inside = |(counter, shift, size): (Counter, i64, Size)| match shift {
        -1 => Some(Relation::Less.of(0, counter)),
        1 => Some(Relation::Less.of(counter + 1, size)),
        _ => None,
    };
    let tap = |(down, across): (i64, i64)| {
        let channel = if has_channels {
            L.into()
        } else {
            Index::from(0)
        };
        let weight = at!(weights, channel, 3 * down + across + 4);
        let term = at!(input, I + down, J + across) * weight;
        let step = update(sum.as_ref().unwrap_or(&target), Binary::Add, term);
        let tests = [(I, down, N), (J, across, M)]
            .into_iter()
            .filter_map(is_inside);
        match tests.reduce(Condition::and).filter(|_| is_padded) {
            Some(test) => test.guard(vec![step]),
            None => step,
        }
    };
    let mut body: Vec<_> = offsets.into_iter().map(tap).collect();
    if has_channels {
        body = vec![up(L, 0, P, body)];
    }
    if let Some(sum) = &sum {
        body.insert(0, set(sum, Value::Sixteenths(0)));
        body.push(set(&target, sum));
    }
    let margin = i64::from(!is_padded);
    let mut loops = [(I, N), (J, M)].map(|(counter, size)| (counter, margin.into(), size - margin));
    loops.shuffle(&mut b.rng);
    nest(&loops, body)
}
