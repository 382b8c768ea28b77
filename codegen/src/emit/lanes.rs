//! Vectors and masks. A scalar stands for the same value in all lanes, and a mask of `None` for all lanes on.

use llvm::{IntPredicate, Op, Value};

use super::builder::Builder;
use super::control::{Odds, count, finalize, when, when_with_odds};

pub fn widened<'ir>(ir: Builder<'_, 'ir>, value: Value<'ir>, lanes: u32) -> Value<'ir> {
    if ir.lanes(value) == lanes {
        value
    } else {
        ir.splat(value, lanes)
    }
}

/// Scalars are spread to match any vector among them.
pub fn alike<'ir, const N: usize>(
    ir: Builder<'_, 'ir>,
    values: [Value<'ir>; N],
) -> [Value<'ir>; N] {
    let lanes = values.map(|value| ir.lanes(value)).into_iter().max();
    values.map(|value| widened(ir, value, lanes.unwrap_or(1)))
}

/// A select of any mix of scalars and vectors.
pub fn blend<'ir>(
    ir: Builder<'_, 'ir>,
    condition: Value<'ir>,
    then: Value<'ir>,
    otherwise: Value<'ir>,
) -> Value<'ir> {
    let [_, then, otherwise] = alike(ir, [condition, then, otherwise]);
    ir.select(condition, then, otherwise)
}

/// The lanes of two masks. `second` may be poison where `first` is false.
pub fn both<'ir>(
    ir: Builder<'_, 'ir>,
    first: Option<Value<'ir>>,
    second: Option<Value<'ir>>,
) -> Option<Value<'ir>> {
    match (first, second) {
        (Some(first), Some(second)) => Some(blend(ir, first, second, ir.truth(false))),
        _ => first.or(second),
    }
}

pub fn any_lane<'ir>(ir: Builder<'_, 'ir>, mask: Value<'ir>) -> Value<'ir> {
    if !mask.is_vector_value() {
        return mask;
    }
    let bits = ir.cast(Op::BitCast, mask, ir.int_type(ir.lanes(mask)));
    ir.compare(IntPredicate::NE, bits, bits.get_type().const_zero())
}

pub fn in_lane<'ir>(ir: Builder<'_, 'ir>, value: Value<'ir>, lane: Value<'ir>) -> Value<'ir> {
    if value.is_vector_value() {
        ir.extract(value, lane)
    } else {
        value
    }
}

pub fn reversed<'ir>(ir: Builder<'_, 'ir>, vector: Value<'ir>) -> Value<'ir> {
    ir.shuffle(vector, (0..ir.lanes(vector).into()).rev())
}

/// A vector of the values that `each` gives for one lane after another.
pub fn in_all_lanes<'ir>(
    ir: Builder<'_, 'ir>,
    ty: llvm::Type<'ir>,
    lanes: u32,
    mut each: impl FnMut(Value<'ir>) -> Value<'ir>,
) -> Value<'ir> {
    (0..lanes).fold(ty.const_zero(), |vector, lane| {
        let lane = ir.index(lane.into());
        ir.insert(vector, each(lane), lane)
    })
}

/// `initial`, with the result of `each` in the lanes of `mask`. It loops over the lanes to keep the code small. `odds`
/// are those that any lane is on.
pub fn in_some_lanes<'ir>(
    ir: Builder<'_, 'ir>,
    mask: Value<'ir>,
    odds: Odds,
    initial: Value<'ir>,
    each: impl FnOnce(Value<'ir>) -> Value<'ir>,
) -> Value<'ir> {
    let (ty, mut result) = (initial.get_type(), initial);
    let join = when_with_odds(ir, any_lane(ir, mask), odds, || {
        let slot = ir.slot(ty);
        ir.store(initial, slot, 1, None);
        let last = ir.index((ir.lanes(mask) - 1).into());
        let latch = count(ir, ir.index(0), last, ir.index(1), |lane| {
            when(ir, ir.extract(mask, lane), || {
                let value = each(lane);
                let vector = ir.insert(ir.load(ty, slot, 1, None), value, lane);
                ir.store(vector, slot, 1, None);
            });
        });
        finalize(ir, latch);
        result = ir.load(ty, slot, 1, None);
    });
    join.merge(ir, result, initial)
}
