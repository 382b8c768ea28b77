//! Moves a variable-length array out of a nest in which its length does not change. It is then a scratch array like
//! any other, and no `alloca` or `llvm.stacksave` ends the region.
//!
//! ```c
//! for (i = 0; i < n; i++) {          { double sums[m];
//!   double sums[m];            ->      for (i = 0; i < n; i++)
//!   ...                                  ...
//! }                                  }
//! ```
//!
//! Each iteration may then find what the last one left, where the source has undefined values.

use itertools::Itertools;
use llvm::{BlockId, Editor, Function, Host, NaturalLoopId, Opcode, ValueId};

use crate::detection::is_error_path;
use crate::screen::role;

/// Each costs another reading of the function.
const MAX_HOISTED: usize = 8;

/// The only scope of variable-length arrays in a nest.
struct Scope {
    header: BlockId,
    entries: Vec<BlockId>,
    /// The edges that leave the nest, but for those to errors.
    exits: Vec<(BlockId, BlockId)>,
    /// The save, and then the arrays.
    opening: Vec<ValueId>,
    restores: Vec<ValueId>,
}

/// Returns the function as it is afterwards, and whether that is different.
pub fn hoist_arrays(host: &Host, mut function: Function) -> (Function, bool) {
    let mut hoisted = 0;
    while hoisted < MAX_HOISTED
        && let Some(scope) = outermost_scope(&function)
    {
        widen(&Editor::new(host, &function), &scope);
        host.erase_calls(function, &scope.restores);
        (function, hoisted) = (host.read(), hoisted + 1);
    }
    (function, hoisted > 0)
}

fn outermost_scope(function: &Function) -> Option<Scope> {
    let nests = (function.loop_ids()).filter(|&id| !function[id].children.is_empty());
    let scopes = nests.filter_map(|id| movable_scope(function, id));
    scopes.min_by_key(|scope| scope.header)
}

/// The scope of nest `id`, if that is all that keeps it from being a region. The nest must open it whenever it
/// runs, or else the stack might grow by a length that the source never uses.
fn movable_scope(function: &Function, id: NaturalLoopId) -> Option<Scope> {
    let (header, blocks) = (function[id].header, &function[id].blocks);
    let is_inside = |block: BlockId| function.loop_contains(id, block);
    let jump = |&block: &BlockId| {
        function[block]
            .successors
            .iter()
            .copied()
            .exactly_one()
            .ok()
    };
    let first_blocks = std::iter::successors(Some(header), jump).take(blocks.len());
    let opening = first_blocks
        .take_while(|&block| is_inside(block))
        .unique()
        .flat_map(|block| function[block].instructions.iter().copied())
        .take_while(|&value| function[value].callee() != "llvm.stackrestore")
        .filter(|&value| {
            function[value].opcode == Opcode::Alloca || function[value].callee() == "llvm.stacksave"
        })
        .collect_vec();
    let (&save, arrays) = opening.split_first()?;
    let loop_of = |value: ValueId| function[function.block_of(value)].innermost_loop;
    // An `alloca` in a deeper loop than the save makes many arrays that live together.
    let is_fixed_array = |&array: &ValueId| {
        function[array].opcode == Opcode::Alloca
            && loop_of(array) == loop_of(save)
            && (function[array].operands.iter())
                .all(|&length| !function[length].block.is_some_and(is_inside))
    };
    let restores = function[save].users.clone();
    let is_restore = |&user: &ValueId| {
        function[user].callee() == "llvm.stackrestore" && is_inside(function.block_of(user))
    };
    let mut instructions = blocks
        .iter()
        .flat_map(|&block| &function[block].instructions);
    let is_candidate = function[save].callee() == "llvm.stacksave"
        && !arrays.is_empty()
        && arrays.iter().all(is_fixed_array)
        && !restores.is_empty()
        && restores.iter().all(is_restore)
        && instructions.all(|value| {
            role(function, *value).is_ok() || opening.contains(value) || restores.contains(value)
        });
    if !is_candidate {
        return None;
    }
    let edges = |&from: &BlockId| function[from].successors.iter().map(move |&to| (from, to));
    let exits = (blocks.iter().flat_map(edges).unique())
        .filter(|&(_, to)| !is_inside(to) && !is_error_path(function, to))
        .collect_vec();
    let entries = function.entries(id).collect_vec();
    let is_branch = |block: BlockId| function[function.terminator(block)].opcode == Opcode::Branch;
    let is_closed = |from: BlockId| {
        (restores.iter()).any(|&restore| function.dominates(function.block_of(restore), from))
    };
    let has_plain_edges = entries.iter().all(|&from| is_branch(from))
        && (exits.iter()).all(|&(from, _)| is_branch(from) && is_closed(from));
    has_plain_edges.then_some(Scope {
        header,
        entries,
        exits,
        opening,
        restores,
    })
}

/// Opens the scope before the nest, and closes it once more after it.
fn widen(ir: &Editor, scope: &Scope) {
    let enter_edges = |from: &[BlockId], to: BlockId| {
        let from = from.iter().map(|&block| ir.source_block(block));
        ir.resume_before_end(ir.split_edges(&from.collect_vec(), ir.source_block(to)));
    };
    enter_edges(&scope.entries, scope.header);
    scope.opening.iter().for_each(|&one| ir.move_here(one));
    for &(from, to) in &scope.exits {
        enter_edges(&[from], to);
        ir.repeat(scope.restores[0], &[ir.source_value(scope.opening[0])], 1);
    }
}
