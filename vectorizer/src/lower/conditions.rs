//! For how many iterations a condition holds.

use super::invariants::Invariants;
use crate::code::{Builder, Label, Value};
use crate::operators::{Arithmetic, Predicate};
use crate::specialize::{Condition, LoopTest, Progression};

/// What is known of a condition when a run starts.
pub struct Lifetime {
    pub holds_at_first: Value,
    /// If it does, it holds in at least so many iterations. Nothing for all.
    pub iterations: Option<Value>,
    /// It fails right after those, or later only by wrapping around.
    is_exact: Value,
}

pub fn lifetime(
    code: &mut Builder,
    invariants: &mut Invariants,
    condition: &Condition,
) -> Lifetime {
    let mut is_exact = code.truth(true);
    let (holds_at_first, iterations) = match condition {
        Condition::Holds(node) => (invariants.node(code, *node), None),
        Condition::Within {
            value: Progression { first, step },
            bounds,
            signedness,
        } => {
            let first = invariants.number(code, first);
            let [low, high] = bounds.map(|end| invariants.node(code, end));
            let at_most = Predicate::AtMost(*signedness);
            let (is_above, is_below) = (
                code.compare(at_most, low, first),
                code.compare(at_most, first, high),
            );
            let room = if *step > 0 {
                code.sub(high, first)
            } else {
                code.sub(first, low)
            };
            let further = code.with_number(Arithmetic::UDiv, room, step.unsigned_abs());
            let iterations = code.with_number(Arithmetic::SaturatingAdd, further, 1);
            (code.both(is_above, is_below), Some(iterations))
        }
        Condition::Differs {
            value: Progression { first, step },
            from,
        } => {
            let (first, from) = (invariants.number(code, first), invariants.node(code, *from));
            let room = if *step > 0 {
                code.sub(from, first)
            } else {
                code.sub(first, from)
            };
            let rest = code.with_number(Arithmetic::URem, room, step.unsigned_abs());
            is_exact = code.is_zero(rest);
            let iterations = code.with_number(Arithmetic::UDiv, room, step.unsigned_abs());
            (
                code.compare(Predicate::NotEqual, first, from),
                Some(iterations),
            )
        }
    };
    Lifetime {
        holds_at_first,
        iterations,
        is_exact,
    }
}

/// The backedge-taken count by `test`, and whether it is exact and not just a lower bound.
pub fn repetitions(
    code: &mut Builder,
    invariants: &mut Invariants,
    test: &LoopTest,
) -> (Value, Value) {
    let lifetime = lifetime(code, invariants, &test.condition);
    let starts = invariants.node(code, test.starts);
    let (goes_on, zero) = (code.both(starts, lifetime.holds_at_first), code.number(0));
    let iterations = lifetime
        .iterations
        .expect("a loop's test compares its counter");
    (code.select(goes_on, iterations, zero), lifetime.is_exact)
}

/// The greatest value of an inner loop's counter.
pub fn inner_trips(
    code: &mut Builder,
    invariants: &mut Invariants,
    test: &LoopTest,
    failed: Label,
) -> Value {
    let (last, is_exact) = repetitions(code, invariants, test);
    code.require(is_exact, failed);
    last
}
