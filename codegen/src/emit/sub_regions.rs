//! Loops that depend on data, which run as copies of the source's blocks.

use itertools::Itertools;
use llvm::{Op, Value};
use lory_loops::Target;
use lory_scop::{Operation, SubRegionPart, Type};

use super::builder::{Builder, source};

pub fn emit<'ir>(
    ir: Builder<'_, 'ir>,
    target: Target,
    operation: &Operation,
    part: &SubRegionPart,
    operands: &[Value<'ir>],
) -> Value<'ir> {
    match part {
        SubRegionPart::Run { inputs, outputs } => {
            let inputs = inputs.iter().copied().map(source);
            let inputs = inputs.zip(operands.iter().copied()).collect();
            let outputs = outputs.iter().copied().map(source).collect_vec();
            let header = source(operation.template);
            let results = ir.repeat_loop(header, inputs, &outputs, ir.done_property);
            packed(ir, target, &results, ir.ty(operation.ty, 1))
        }
        SubRegionPart::Result { first_bit } => unpacked(ir, operands[0], *first_bit, operation.ty),
    }
}

/// `values` in one integer of type `wide`. LLVM's clean-up takes it apart again.
fn packed<'ir>(
    ir: Builder<'_, 'ir>,
    target: Target,
    values: &[Value<'ir>],
    wide: llvm::Type<'ir>,
) -> Value<'ir> {
    let (mut all, mut first_bit) = (wide.const_zero(), 0);
    for &value in values {
        // One poison result must not spoil the others.
        let bits = match ir.freeze(value) {
            pointer @ Value::PointerValue(_) => {
                ir.cast(Op::PtrToInt, pointer, ir.int_type(8 * target.pointer_bytes))
            }
            float @ Value::FloatValue(_) => ir.bits(float),
            integer => integer,
        };
        let shifted = ir.binary(
            Op::Shl,
            ir.resize(bits, wide, false),
            ir.int(wide, first_bit),
        );
        all = ir.binary(Op::Or, all, shifted);
        let width = bits.get_type().into_int_type().get_bit_width();
        first_bit += i64::from(width.next_multiple_of(8));
    }
    all
}

fn unpacked<'ir>(ir: Builder<'_, 'ir>, all: Value<'ir>, first_bit: u32, ty: Type) -> Value<'ir> {
    let shifted = ir.binary(Op::LShr, all, ir.int(all.get_type(), first_bit.into()));
    let cast = match ty {
        Type::Float(_) => Op::BitCast,
        Type::Pointer { .. } => Op::IntToPtr,
        _ => return ir.resize(shifted, ir.ty(ty, 1), false),
    };
    let bits = ir.resize(shifted, ir.int_type(8 * ty.bytes()), false);
    ir.cast(cast, bits, ir.ty(ty, 1))
}
