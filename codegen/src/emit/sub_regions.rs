//! Loops that depend on data, which run as copies of the source's blocks.

use itertools::Itertools;
use llvm::{Op, Value};
use lory_scop::{Operation, SubRegionPart, Type};

use super::{Emitter, source};

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn sub_region_part(
        &self,
        operation: &Operation,
        part: &SubRegionPart,
        operands: &[Value<'ir>],
    ) -> Value<'ir> {
        match part {
            SubRegionPart::Run {
                inputs, outputs, ..
            } => {
                let inputs = inputs
                    .iter()
                    .map(|&input| source(input))
                    .zip(operands.iter().copied())
                    .collect();
                let outputs = outputs.iter().map(|&output| source(output)).collect_vec();
                let results = self.ir.repeat_loop(
                    source(operation.template),
                    inputs,
                    &outputs,
                    self.done_property,
                );
                self.packed(&results, self.ty(operation.ty, 1))
            }
            SubRegionPart::Result { first_bit } => {
                self.unpacked(operands[0], *first_bit, operation.ty)
            }
        }
    }

    /// LLVM's clean-up takes the integer apart again.
    fn packed(&self, values: &[Value<'ir>], wide: llvm::Type<'ir>) -> Value<'ir> {
        let ir = self.ir;
        let (mut all, mut first_bit) = (wide.const_zero(), 0);
        for &value in values {
            // One poison result must not spoil the others.
            let bits = match ir.freeze(value) {
                pointer @ Value::PointerValue(_) => ir.cast(
                    Op::PtrToInt,
                    pointer,
                    ir.int_type(8 * self.target.pointer_bytes),
                ),
                float @ Value::FloatValue(_) => ir.cast(
                    Op::BitCast,
                    float,
                    ir.int_type(if float.get_type() == ir.float_type(32) {
                        32
                    } else {
                        64
                    }),
                ),
                integer => integer,
            };
            all = ir.binary(
                Op::Or,
                all,
                ir.binary(
                    Op::Shl,
                    ir.resize(bits, wide, false),
                    ir.int(wide, first_bit),
                ),
            );
            first_bit += i64::from(
                bits.get_type()
                    .into_int_type()
                    .get_bit_width()
                    .next_multiple_of(8),
            );
        }
        all
    }

    fn unpacked(&self, all: Value<'ir>, first_bit: u32, ty: Type) -> Value<'ir> {
        let ir = self.ir;
        let shifted = ir.binary(Op::LShr, all, ir.int(all.get_type(), first_bit.into()));
        match ty {
            Type::Float(bits) => ir.cast(
                Op::BitCast,
                ir.resize(shifted, ir.int_type(bits), false),
                self.ty(ty, 1),
            ),
            Type::Pointer { bytes } => ir.cast(
                Op::IntToPtr,
                ir.resize(shifted, ir.int_type(8 * bytes), false),
                self.ty(ty, 1),
            ),
            _ => ir.resize(shifted, self.ty(ty, 1), false),
        }
    }
}
