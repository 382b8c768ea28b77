//! Small edits that let more nests become regions.

use std::collections::BTreeSet;

use itertools::Itertools;
use llvm::{BlockId, Editor, Function, Host, Opcode, ValueId};

use crate::allocations::hoist_allocations;
use crate::packed_fields::split_packed_accesses;
use crate::peeling::peel_exits;
use crate::stack_arrays::hoist_arrays;
use crate::stack_scopes::erase_empty_scopes;
use crate::wide_counters::restore_signs;

/// Edits the function for detection, and returns whether that changed anything.
pub fn prepare(host: &Host) -> bool {
    let (function, erased) = erase_empty_scopes(host);
    let (function, hoisted) = hoist_arrays(host, function);
    let (function, moved) = hoist_allocations(host, function);
    let (function, split) = split_packed_accesses(host, function);
    let (function, signed) = restore_signs(host, function);
    let (function, peeled) = peel_exits(host, function);
    let ir = Editor::new(host, &function);
    // In this order, since the last may end the entry block early.
    erased
        | hoisted
        | moved
        | split
        | signed
        | peeled
        | give_loops_one_entry(&ir, &function)
        | separate_stack_slots(&ir, &function)
}

/// Moves each phi that is no induction variable to a stack slot. Returns whether there was one.
pub fn demote_phis(host: &Host) -> bool {
    let function = host.read();
    // The store for an edge goes before its terminator, where an invoke's result does not exist yet.
    let can_go = |&phi: &ValueId| {
        function[phi]
            .incoming()
            .all(|(from, _)| ends_in_branch(&function, from))
    };
    let phis = (0..function.blocks.len()).flat_map(|block| function.phis(BlockId(block)));
    let demoted: BTreeSet<_> = phis
        .filter(can_go)
        .filter(|&phi| !host.is_induction(&function, phi))
        .collect();
    host.demote_phis(function, &demoted);
    !demoted.is_empty()
}

fn ends_in_branch(function: &Function, block: BlockId) -> bool {
    matches!(
        function[function.terminator(block)].opcode,
        Opcode::Branch | Opcode::Switch(_)
    )
}

fn give_loops_one_entry(ir: &Editor, function: &Function) -> bool {
    let mut changed = false;
    for id in function.loop_ids() {
        let header = function[id].header;
        let outside = function.entries(id).collect_vec();
        if outside.len() > 1 && outside.iter().all(|&from| ends_in_branch(function, from)) {
            ir.split_edges(
                &outside
                    .iter()
                    .map(|&from| ir.source_block(from))
                    .collect_vec(),
                ir.source_block(header),
            );
            changed = true;
        }
    }
    changed
}

/// Leaves the entry block with only its leading stack slots.
fn separate_stack_slots(ir: &Editor, function: &Function) -> bool {
    let instructions = &function[BlockId(0)].instructions;
    let slots = instructions
        .iter()
        .take_while(|&&value| function[value].opcode == Opcode::Alloca)
        .count();
    // A later slot would stop being static.
    let has_later_slot = instructions[slots..].iter().any(|&value| {
        function[value].opcode == Opcode::Alloca || function[value].callee() == "llvm.localescape"
    });
    let splits = slots > 0 && slots + 1 < instructions.len() && !has_later_slot;
    if splits {
        ir.split_before(instructions[slots]);
    }
    splits
}
