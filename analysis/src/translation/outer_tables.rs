//! Finds the tables of tables of a region by the form of its IR.
//!
//! LLVM carries `u[i + 1]` to the next iteration as `u[i]`, and reads `u[1]` before the loop. That load must become
//! an entry of the table like the others, and not a pointer of its own, before any address is translated.

use std::collections::HashSet;

use llvm::{Function, Opcode, ValueId};

use super::region_ir::RegionIr;

/// The pointers `u` for which the region loads a pointer `u[i][j]`.
pub fn find(ir: RegionIr) -> HashSet<ValueId> {
    let function = ir.function;
    let instructions = (ir.cfg.blocks.iter()).flat_map(|&block| &function[block].instructions);
    instructions
        .filter_map(|&load| table_of(function, load))
        .filter(|&inner| ir.is_inside(inner) && is_indexed(function, inner))
        .filter_map(|inner| table_of(function, inner))
        .collect()
}

/// If `value` is the load of a pointer, the pointer that its address is an offset from.
pub fn table_of(function: &Function, value: ValueId) -> Option<ValueId> {
    let info = &function[value];
    let is_pointer_load = info.is_pointer() && matches!(info.opcode, Opcode::Load { .. });
    is_pointer_load.then(|| bases(function, value).last())?
}

/// Whether the address of `load` has an index that is no constant.
fn is_indexed(function: &Function, load: ValueId) -> bool {
    bases(function, load).any(
        |base| matches!(&function[base].opcode, Opcode::Address { scaled, .. } if !scaled.is_empty()),
    )
}

/// The address of `load`, and then each pointer that the one before is an offset from.
fn bases(function: &Function, load: ValueId) -> impl Iterator<Item = ValueId> {
    std::iter::successors(Some(function[load].operands[0]), |&pointer| {
        let info = &function[pointer];
        matches!(info.opcode, Opcode::Address { .. }).then(|| info.operands[0])
    })
}
