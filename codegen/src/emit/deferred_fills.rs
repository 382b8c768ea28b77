//! Defers a `memset` of zeros that the new loops do not need, such as that of a transient array.
//!
//! The call gets length zero, and its start and length go to stack slots. The original loops, and each other place that
//! needs the zeros, first run a `memset` of the saved range and then reset the saved length.

use llvm::{Block, BlockId, Editor, Function};

use super::site::DeferredFill;

/// `fallback` leads to the region's original loops.
pub fn defer<'ir>(
    ir: &Editor<'ir>,
    function: &Function,
    fill: &DeferredFill,
    fallback: Block<'ir>,
) {
    let [start, zero, length, is_volatile] =
        [0, 1, 2, 3].map(|index| ir.source_value(function[fill.call].operands[index]));
    let (entry, nothing) = (ir.source_block(BlockId(0)), ir.int(length.get_type(), 0));
    let [start_slot, length_slot] =
        [start, length].map(|value| ir.stack_slot(entry, value.get_type(), 1, None));
    let forget = || ir.store(nothing, length_slot, 1, None);
    let make_up = || {
        let [start, length] = [(start, start_slot), (length, length_slot)]
            .map(|(value, slot)| ir.load(value.get_type(), slot, 1, None));
        ir.intrinsic(
            "llvm.memset",
            &[start.get_type(), length.get_type()],
            &[start, zero, length, is_volatile],
        );
        forget();
    };
    let first = function[BlockId(0)]
        .instructions
        .iter()
        .find(|&&value| function[value].opcode != llvm::Opcode::Alloca);
    ir.resume_before(*first.expect("a block has a terminator"));
    forget();
    ir.resume_before(fill.call);
    ir.store(start, start_slot, 1, None);
    ir.store(length, length_slot, 1, None);
    ir.set_operand(fill.call, 2, nothing);
    for &end in &fill.frees {
        ir.resume_before(end);
        forget();
    }
    for &access in &fill.needed_at {
        ir.resume_before(access);
        make_up();
    }
    ir.resume_before_end(fallback);
    make_up();
}
