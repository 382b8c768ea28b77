//! Keeps floating-point operations from raising exceptions where the source would not have run them.
//!
//! LLVM takes such operations to have no effect. Given `if (b[i] != 0) a[i] /= b[i]`, it feels free to divide in
//! every lane, or before the branch. So the operands are changed in a way that LLVM cannot see through:
//!
//! - In a lane that is off, arithmetic gets a quiet NaN, which passes through it without an exception. Comparisons
//!   and conversions, which do signal on a NaN, get zero.
//! - Under a branch, one of them depends on a volatile load, which stays there.

use itertools::Itertools;
use llvm::{Op, Value};
use lory_scop::{FloatExceptions, Operation};

use super::Emitter;

/// Where an operation is emitted, as far as the source may not have run it there.
#[derive(Clone, Copy)]
pub struct Predicate<'ir> {
    /// The lanes in which the source runs it.
    pub lanes: Option<Value<'ir>>,
    /// A branch skips it wherever the source does.
    pub is_branched: bool,
    /// The lanes that are off hold values that are also operands of lanes that are on.
    pub has_real_data: bool,
    /// Perhaps no lane is on.
    pub may_be_empty: bool,
}

/// An operand, with whether it is the result of arithmetic under the same predicate, and so needs no change.
#[derive(Clone, Copy)]
pub struct Argument<'ir> {
    pub value: Value<'ir>,
    pub is_silenced: bool,
}

impl<'ir> Emitter<'_, 'ir> {
    /// The operands to give `operation` under `predicate`.
    pub(super) fn silenced(
        &self,
        operation: &Operation,
        arguments: &[Argument<'ir>],
        predicate: Predicate<'ir>,
    ) -> Vec<Value<'ir>> {
        let passes_nan = operation.exceptions == FloatExceptions::QuietOnNan;
        let has_vector = arguments
            .iter()
            .any(|argument| self.ir.lanes(argument.value) > 1);
        let can_raise = |value| {
            operation.exceptions != FloatExceptions::Never
                && (self.ir.is_float(value) || !passes_nan)
        };
        let needs_pin =
            predicate.is_branched && !arguments.iter().any(|argument| argument.is_silenced);
        let variable = arguments.iter().enumerate().filter(|(_, argument)| {
            needs_pin && can_raise(argument.value) && !self.ir.is_constant(argument.value)
        });
        let to_pin = variable
            .min_by_key(|(_, argument)| self.ir.lanes(argument.value))
            .map(|(index, _)| index);
        // Beside such data one NaN is enough, in a factor if the operation is a multiply-add.
        let candidates = arguments
            .iter()
            .enumerate()
            .take(2)
            .filter(|(_, argument)| can_raise(argument.value));
        let to_fill = candidates
            .max_by_key(|(_, argument)| (self.ir.lanes(argument.value), argument.is_silenced))
            .map(|(index, _)| index);
        let each = |(
            index,
            &Argument {
                mut value,
                is_silenced,
            },
        ): (usize, &Argument<'ir>)| {
            if !can_raise(value) {
                return value;
            }
            if to_pin == Some(index) {
                value = self.pinned(value);
            }
            // A scalar beside a vector is also an operand of the lanes that are on.
            let has_idle_lanes = match passes_nan && predicate.has_real_data {
                true => to_fill == Some(index),
                false => self.ir.lanes(value) > 1 || !has_vector || predicate.may_be_empty,
            };
            match predicate.lanes.filter(|_| has_idle_lanes) {
                Some(_) if passes_nan && is_silenced && self.ir.lanes(value) > 1 => value,
                Some(mask) => {
                    self.filled(self.widened(value, self.ir.lanes(mask)), mask, passes_nan)
                }
                None => value,
            }
        };
        arguments.iter().enumerate().map(each).collect()
    }

    /// `vector` with all bits set, which is a quiet NaN, or with none set, in the lanes that `mask` leaves off.
    fn filled(&self, vector: Value<'ir>, mask: Value<'ir>, with_nan: bool) -> Value<'ir> {
        let ir = self.ir;
        let Some(bits) = ir.as_bits(vector) else {
            return vector;
        };
        // With a constant here, LLVM would see a select, and move the operation in front of it.
        let nan = ir.cast(Op::BitCast, self.int32(-1), ir.float_type(32));
        let ones = ir.cast(Op::BitCast, self.fenced(nan), ir.int_type(32));
        let ones = ir.resize(self.widened(ones, ir.lanes(vector)), bits.get_type(), true);
        if with_nan && self.target.has_avx512 {
            // This keeps the mask in a few bits, where many whole vectors would be spilled.
            return ir.select(mask, vector, ir.cast(Op::BitCast, ones, vector.get_type()));
        }
        let idle = ir.select(mask, bits.get_type().const_zero(), ones);
        let changed = if with_nan {
            ir.binary(Op::Or, bits, idle)
        } else {
            ir.binary(Op::And, bits, ir.not(idle))
        };
        ir.cast(Op::BitCast, changed, vector.get_type())
    }

    /// The same value, which cannot be had before this point.
    fn pinned(&self, value: Value<'ir>) -> Value<'ir> {
        let ir = self.ir;
        let Some(bits) = ir.as_bits(value).filter(|_| ir.is_float(value)) else {
            let slot = ir.stack_slot(self.frame.entry, value.get_type(), 1, None);
            ir.store(value, slot, 1, None);
            return ir.load_volatile(value.get_type(), slot);
        };
        // Only the zero waits for memory, so a recurrence through `value` does not.
        let address = *self
            .hidden_zero
            .get_or_init(|| ir.zero_in_memory(ir.float_type(64)));
        let zero = self.widened(
            ir.load_volatile(ir.element_type(value), address),
            ir.lanes(value),
        );
        let zero = ir.cast(Op::BitCast, zero, bits.get_type());
        ir.cast(Op::BitCast, ir.binary(Op::Or, bits, zero), value.get_type())
    }

    pub(super) fn fenced(&self, value: Value<'ir>) -> Value<'ir> {
        self.ir
            .intrinsic("llvm.arithmetic.fence", &[value.get_type()], &[value])
            .expect("it has a value")
    }

    /// Repeats `operation` on vectors. Two floats fill only half of the smallest register of most targets, and the
    /// other half would compute on whatever it holds, so it gets the same two.
    pub(super) fn in_whole_registers(
        &self,
        operation: &Operation,
        operands: &[Value<'ir>],
        lanes: u32,
    ) -> Value<'ir> {
        let ir = self.ir;
        let repeat = |operands: &[Value<'ir>], lanes| {
            ir.repeat(super::source(operation.template), operands, lanes)
                .expect("it has a value")
        };
        let pair = ir.vector_type(ir.float_type(32), 2);
        let is_half =
            operation.ty.bytes() <= 4 && operands.iter().all(|operand| operand.get_type() == pair);
        if operation.exceptions == FloatExceptions::Never || !is_half {
            return repeat(operands, lanes);
        }
        let doubled = operands
            .iter()
            .map(|&operand| self.fenced(ir.shuffle(operand, [0, 1, 0, 1].into_iter())));
        ir.shuffle(repeat(&doubled.collect_vec(), 4), 0..2)
    }
}
