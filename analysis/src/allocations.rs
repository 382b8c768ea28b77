//! Moves an allocation that stands between two nests ahead of the first, so that one region can hold both.
//!
//! It passes no `free` and no unknown call, so the program's peak of memory stays the same.

use std::collections::BTreeSet;

use llvm::{BlockId, Editor, Function, HeapRole, Host, Opcode, ValueId};

use crate::screen::{Role, role};

const MAX_MOVES: usize = 8;
/// For the size of one allocation.
const MAX_OPERATIONS: usize = 16;
const MAX_BLOCKS: usize = 256;

/// Returns the function as it is afterwards, and whether that is different.
pub fn hoist_allocations(host: &Host, mut function: Function) -> (Function, bool) {
    let mut has_moved = false;
    for _ in 0..MAX_MOVES {
        let mut values = (0..function.values.len()).map(ValueId);
        let Some((target, moved)) = values.find_map(|value| planned_move(host, &function, value))
        else {
            break;
        };
        let ir = Editor::new(host, &function);
        ir.resume_before_end(ir.source_block(target));
        moved.into_iter().for_each(|value| ir.move_here(value));
        drop(ir);
        host.invalidate_analyses();
        (function, has_moved) = (host.read(), true);
    }
    (function, has_moved)
}

/// The block to whose end `call` should go, and all that moves there, in order.
fn planned_move(
    host: &Host,
    function: &Function,
    call: ValueId,
) -> Option<(BlockId, Vec<ValueId>)> {
    let allocates = |value: ValueId| {
        matches!(&function[value].opcode, Opcode::Call(call) if call.returns && call.simple)
            && host.heap_role(function, value) == HeapRole::Allocates
    };
    allocates(call).then_some(())?;
    let home = function.block_of(call);
    let can_be_passed = |&value: &ValueId| {
        allocates(value) || role(function, value).is_ok_and(|role| role != Role::Call)
    };
    let mut before = function[home]
        .instructions
        .iter()
        .take_while(|&&value| value != call);
    before.all(can_be_passed).then_some(())?;
    let level = function[home].innermost_loop;
    let above = std::iter::successors(function[home].dominator, |&block| function[block].dominator);
    let mut best = None;
    for target in above.filter(|&block| function[block].innermost_loop == level) {
        let Some(between) = blocks_between(function, target, home) else {
            continue;
        };
        let ends_in_branch = function[function.terminator(target)].opcode == Opcode::Branch;
        let mut passed = between
            .iter()
            .flat_map(|&block| &function[block].instructions);
        let Some(moved) = with_operands(function, call, target)
            .filter(|_| ends_in_branch && passed.all(can_be_passed))
        else {
            break;
        };
        let depth = function.loops_around(home).count();
        if between
            .iter()
            .any(|&block| function.loops_around(block).count() >= depth + 2)
        {
            best = Some((target, moved));
        }
    }
    best
}

/// Nothing unless each path from `from` comes to `to` within the same iteration of the loops around them.
fn blocks_between(function: &Function, from: BlockId, to: BlockId) -> Option<BTreeSet<BlockId>> {
    let (mut found, mut pending) = (BTreeSet::new(), function[from].successors.clone());
    while let Some(block) = pending.pop() {
        let successors = &function[block].successors;
        if block != to && found.insert(block) {
            (from < block && block < to && !successors.is_empty() && found.len() < MAX_BLOCKS)
                .then_some(())?;
            pending.extend(successors);
        }
    }
    Some(found)
}

/// `call`, after the instructions that its operands need and that do not come before the end of `target`.
fn with_operands(function: &Function, call: ValueId, target: BlockId) -> Option<Vec<ValueId>> {
    let (mut moved, mut pending) = (vec![call], function[call].operands.clone());
    while let Some(value) = pending.pop() {
        if function[value]
            .block
            .is_some_and(|block| !function.dominates(block, target))
        {
            let is_arithmetic = function[value].flags.speculatable
                && matches!(role(function, value), Ok(Role::Pure));
            (is_arithmetic && !function[value].is_phi() && moved.len() < MAX_OPERATIONS)
                .then_some(())?;
            moved.push(value);
            pending.extend(&function[value].operands);
        }
    }
    let mut seen = BTreeSet::new();
    Some(
        moved
            .into_iter()
            .rev()
            .filter(|&value| seen.insert(value))
            .collect(),
    )
}
