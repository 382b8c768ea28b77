//! Fills and pins, which keep floating-point operations from raising exceptions where the source would not have
//! run them. `lower/idle_lanes.rs` of `lory_loops` says which operands get one, and why.

use std::cell::OnceCell;

use llvm::{Op, Value};
use lory_loops::ir::{Apply, Fill, Pin};

use super::builder::Builder;
use super::frame::Frame;
use super::lanes::widened;

/// `values` are those of `apply`'s operands. The source runs the operation in `busy_lanes`.
pub fn silenced<'ir>(
    frame: &Frame<'_, 'ir>,
    apply: &Apply,
    mut values: Vec<Value<'ir>>,
    busy_lanes: Option<Value<'ir>>,
) -> Vec<Value<'ir>> {
    let ir = frame.ir;
    let to_pin = apply.pin.and_then(|pin| {
        let suits =
            |value| !ir.is_constant(value) && (pin == Pin::AnyOperand || ir.is_float(value));
        let candidates = (0..values.len()).filter(|&position| suits(values[position]));
        candidates.min_by_key(|&position| ir.lanes(values[position]))
    });
    for (position, (value, operand)) in values.iter_mut().zip(&apply.operands).enumerate() {
        if to_pin == Some(position) {
            *value = pinned(ir, frame.hidden_zero, *value);
        }
        if let (Some(fill), Some(mask)) = (operand.fill, busy_lanes) {
            *value = filled(ir, widened(ir, *value, ir.lanes(mask)), mask, fill);
        }
    }
    values
}

/// `vector` with all bits set, which is a quiet NaN, or with none set, in the lanes that `mask` leaves off.
pub fn filled<'ir>(
    ir: Builder<'_, 'ir>,
    vector: Value<'ir>,
    mask: Value<'ir>,
    fill: Fill,
) -> Value<'ir> {
    let Some(bits) = ir.as_bits(vector) else {
        return vector;
    };
    // With a constant here, LLVM would see a select, and move the operation in front of it.
    let nan = ir.cast(Op::BitCast, ir.int32(-1), ir.float_type(32));
    let ones = ir.cast(Op::BitCast, ir.fenced(nan), ir.int_type(32));
    let ones = ir.resize(widened(ir, ones, ir.lanes(vector)), bits.get_type(), true);
    let idle = || ir.select(mask, bits.get_type().const_zero(), ones);
    let as_vector = |bits| ir.cast(Op::BitCast, bits, vector.get_type());
    match fill {
        // Without the fence, LLVM would drop this select where the same mask picks the operation's result.
        Fill::SelectedNan => match ir.select(mask, vector, as_vector(ones)) {
            filled if ir.is_float(filled) => ir.fenced(filled),
            filled => filled,
        },
        Fill::Nan => as_vector(ir.binary(Op::Or, bits, idle())),
        Fill::Zero => as_vector(ir.binary(Op::And, bits, ir.not(idle()))),
    }
}

/// `value`, made to depend on a volatile load so that LLVM cannot hoist its users above this point. `hidden_zero`
/// caches the address of the zero that is loaded.
pub fn pinned<'ir>(
    ir: Builder<'_, 'ir>,
    hidden_zero: &OnceCell<Value<'ir>>,
    value: Value<'ir>,
) -> Value<'ir> {
    let Some(bits) = ir.as_bits(value).filter(|_| ir.is_float(value)) else {
        let slot = ir.slot(value.get_type());
        ir.store(value, slot, 1, None);
        return ir.load_volatile(value.get_type(), slot);
    };
    // ORing in a loaded zero, unlike a store and reload, keeps memory latency out of a recurrence through `value`.
    let address = *hidden_zero.get_or_init(|| ir.zero_in_memory(ir.float_type(64)));
    let zero = ir.load_volatile(ir.element_type(value), address);
    let zero = ir.cast(
        Op::BitCast,
        widened(ir, zero, ir.lanes(value)),
        bits.get_type(),
    );
    ir.cast(Op::BitCast, ir.binary(Op::Or, bits, zero), value.get_type())
}
