//! Moves a heap allocation that stands between two nests ahead of the first, so that one region can hold both.
//!
//! The allocation never moves across a `free` or an unknown call, so the program's peak memory use stays the same.

use std::collections::BTreeSet;

use llvm::{BlockId, Editor, Function, HeapRole, Host, Opcode, ValueId};

use crate::screen::{Role, role};

const MAX_MOVES: usize = 8;
/// How many instructions may move together: the allocation, and those that compute its size.
const MAX_OPERATIONS: usize = 16;
const MAX_BLOCKS: usize = 256;

struct Move {
    /// The block at whose end the allocation comes to stand.
    target: BlockId,
    /// In order, with the allocation last.
    moved: Vec<ValueId>,
    /// The identical allocations that LLVM has put on the other paths from `target`. The moved one replaces them.
    twins: Vec<ValueId>,
}

/// Returns the function as it is afterwards, and whether that is different.
pub fn hoist_allocations(host: &Host, mut function: Function) -> (Function, bool) {
    let mut has_moved = false;
    for _ in 0..MAX_MOVES {
        let mut values = (0..function.values.len()).map(ValueId);
        let Some(Move {
            target,
            moved,
            twins,
        }) = values.find_map(|value| planned_move(host, &function, value))
        else {
            break;
        };
        let ir = Editor::new(host, &function);
        ir.resume_before_end(ir.source_block(target));
        moved.iter().for_each(|&value| ir.move_here(value));
        twins
            .iter()
            .for_each(|&twin| ir.replace_uses(twin, ir.source_value(moved[moved.len() - 1])));
        drop(ir);
        host.erase_calls(function, &twins);
        (function, has_moved) = (host.read(), true);
    }
    (function, has_moved)
}

/// The move of the allocation `call` to the earliest dominator from which it crosses a nest.
fn planned_move(host: &Host, function: &Function, call: ValueId) -> Option<Move> {
    let allocates = |value: ValueId| {
        matches!(&function[value].opcode, Opcode::Call(call) if call.returns && call.simple)
            && host.heap_role(function, value) == HeapRole::Allocates
    };
    allocates(call).then_some(())?;
    let home = function.block_of(call);
    let can_be_passed = |&value: &ValueId| {
        allocates(value) || role(function, value).is_ok_and(|role| role != Role::Call)
    };
    let is_alike = |&value: &ValueId| {
        function[value].opcode == function[call].opcode
            && function[value].operands == function[call].operands
    };
    let twin_in = |block: BlockId| {
        let mut first = function[block]
            .instructions
            .iter()
            .copied()
            .take_while(can_be_passed);
        first
            .find(is_alike)
            .filter(|_| function[block].innermost_loop == function[home].innermost_loop)
    };
    let is_passable = |block: &BlockId| function[*block].instructions.iter().all(can_be_passed);
    let depth = function.loops_around(home).count();
    let above = std::iter::successors(function[home].dominator, |&block| function[block].dominator);
    let targets = above.take(MAX_BLOCKS).filter(|&block| {
        function[block].innermost_loop == function[home].innermost_loop
            && function[function.terminator(block)].opcode == Opcode::Branch
    });
    let moves = targets.filter_map(|target| {
        let (between, mut twins) = paths_to_twins(function, target, twin_in)?;
        let passes_nest = between
            .iter()
            .any(|&block| function.loops_around(block).count() >= depth + 2);
        (twins.remove(&call) && passes_nest && between.iter().all(is_passable)).then_some(())?;
        Some(Move {
            target,
            moved: with_operands(function, call, target)?,
            twins: twins.into_iter().collect(),
        })
    });
    moves.last()
}

/// The blocks between `from` and the first twin on each path, and those twins. Here the allocation itself counts as a
/// twin. Nothing unless each path meets a twin before the next iteration of a loop around `from`, and no other path
/// enters them.
fn paths_to_twins(
    function: &Function,
    from: BlockId,
    twin_in: impl Fn(BlockId) -> Option<ValueId>,
) -> Option<(BTreeSet<BlockId>, BTreeSet<ValueId>)> {
    let (mut between, mut twins) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = function[from].successors.clone();
    while let Some(block) = pending.pop() {
        let successors = &function[block].successors;
        (from < block && between.len() < MAX_BLOCKS).then_some(())?;
        if let Some(twin) = twin_in(block) {
            twins.insert(twin);
        } else if between.insert(block) {
            (!successors.is_empty()).then_some(())?;
            pending.extend(successors);
        }
    }
    let ends = twins.iter().map(|&twin| function.block_of(twin));
    let mut entries =
        (between.iter().copied().chain(ends)).flat_map(|block| &function[block].predecessors);
    entries
        .all(|block| *block == from || between.contains(block))
        .then(|| (between.clone(), twins.clone()))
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
