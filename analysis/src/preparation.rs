//! Small edits that let more nests become regions.

use itertools::Itertools;
use llvm::{BlockId, Editor, Function, Host, Opcode};

/// Returns whether it changed anything.
pub fn prepare(host: &Host) -> bool {
    let function = host.read();
    let ir = Editor::new(host, &function);
    // In this order, since the second may end the entry block early.
    give_loops_one_entry(&ir, &function) | separate_stack_slots(&ir, &function)
}

fn give_loops_one_entry(ir: &Editor, function: &Function) -> bool {
    let mut changed = false;
    for id in function.loop_ids() {
        let header = function[id].header;
        let outside = function[header]
            .predecessors
            .iter()
            .copied()
            .filter(|&from| !function.loop_contains(id, from))
            .collect_vec();
        let branches = |&from: &BlockId| {
            matches!(function[function.terminator(from)].opcode, Opcode::Branch | Opcode::Switch(_))
        };
        if outside.len() > 1 && outside.iter().all(branches) {
            ir.split_edges(
                &outside.iter().map(|&from| ir.source_block(from)).collect_vec(),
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
    let slots = instructions.iter().take_while(|&&value| function[value].opcode == Opcode::Alloca).count();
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
