//! Small changes to a finished body. They make near misses of the familiar kernels, which an optimizer
//! must not mistake for the real thing.

use super::builder::Builder;
use crate::nest::index::{Counter, M, N, P};
use crate::nest::tree::{Condition, Loop, Place, Relation, Statement, Value};

/// How likely each twist is at each place where it fits.
struct Rates {
    shift_subscript: f64,
    change_loop: f64,
    bump_pointers: f64,
    take_chunks: f64,
    assert: f64,
    guard: f64,
}

pub fn apply(b: &mut Builder, body: &mut Vec<Statement>) {
    let mut rate = |share_of_kernels, rate| {
        if b.chance(share_of_kernels) {
            rate
        } else {
            0.0
        }
    };
    let rates = Rates {
        shift_subscript: rate(0.15, 0.15),
        change_loop: rate(0.2, 0.3),
        bump_pointers: rate(0.2, 0.8),
        take_chunks: rate(0.06, 0.5),
        assert: rate(0.08, 0.4),
        guard: rate(0.08, 0.4),
    };
    twist_block(b, &rates, body, None);
}

fn twist_block(
    b: &mut Builder,
    rates: &Rates,
    block: &mut Vec<Statement>,
    counter: Option<Counter>,
) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Loop(nest) => twist_loop(b, rates, nest),
            Statement::Assign(place, value) => {
                shift_place(b, rates, place);
                shift_reads(b, rates, value);
                if let Some(counter) = counter
                    && b.chance(rates.guard)
                {
                    let condition = mostly_true(b, counter, statement);
                    *statement = condition.guard(vec![statement.clone()]);
                }
            }
            _ => {}
        }
    }
    if let Some(counter) = counter
        && !block.is_empty()
        && b.chance(rates.assert)
    {
        let position = b.count(0..=block.len() - 1);
        block.insert(
            position,
            Statement::Assert(mostly_true(b, counter, &block[position])),
        );
    }
}

fn twist_loop(b: &mut Builder, rates: &Rates, nest: &mut Loop) {
    nest.bumps_pointers = b.chance(rates.bump_pointers);
    nest.takes_chunks = b.chance(rates.take_chunks);
    if b.chance(rates.change_loop) {
        match b.range(0..=4) {
            0 | 1 => nest.descending = !nest.descending,
            2 => nest.step = b.range(2..=3),
            3 => nest.lower = &nest.lower + 1,
            _ => nest.upper = &nest.upper + b.pick(&[-1, 1]),
        }
    }
    twist_block(b, rates, &mut nest.body, Some(nest.counter));
}

/// A condition that always holds, or fails in some calls, or depends on the data of `next`.
fn mostly_true(b: &mut Builder, counter: Counter, next: &Statement) -> Condition {
    match (b.range(0..=4), next) {
        (0, Statement::Assign(place, _)) => {
            Condition::Less(b.element, b.weight(), Value::Alpha + place * place)
        }
        (1, _) => Relation::Less.of(counter, b.pick(&[N, M, P])),
        (2, _) => Relation::Unequal.of(counter, b.range(20..=70)),
        _ => Relation::AtMost.of(counter, N + M + P),
    }
}

fn shift_place(b: &mut Builder, rates: &Rates, place: &mut Place) {
    if let Place::Element(access) = place
        && b.chance(rates.shift_subscript)
    {
        let dimension = b.count(0..=access.subscripts.len() - 1);
        access.subscripts[dimension].constant += b.pick(&[-1, 1, 1, 2]);
    }
}

fn shift_reads(b: &mut Builder, rates: &Rates, value: &mut Value) {
    match value {
        Value::Read(place) => shift_place(b, rates, place),
        Value::Unary(_, operand) => shift_reads(b, rates, operand),
        Value::Binary(_, left, right) | Value::Select(_, left, right) => {
            shift_reads(b, rates, left);
            shift_reads(b, rates, right);
        }
        Value::Sixteenths(_) | Value::Alpha | Value::Index(_) => {}
    }
}
