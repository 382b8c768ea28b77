//! Removes what is left of a variable-length array that LLVM has promoted to registers.
//!
//! In C, `const int n = 8; float sums[n];` is such an array. Its `alloca` goes once the loops over it are
//! unrolled, but the `llvm.stacksave` and `llvm.stackrestore` around its scope stay, and would end a region.

use llvm::{Function, Host, NaturalLoopId, Opcode, ValueId};

/// Erases the scopes in loops that allocate nothing. Returns the function as it is afterwards, and whether
/// that is different.
pub fn erase_empty_scopes(host: &Host) -> (Function, bool) {
    let function = host.read();
    let calls: Vec<ValueId> = function
        .loop_ids()
        .flat_map(|id| empty_scopes(&function, id))
        .collect();
    if calls.is_empty() {
        return (function, false);
    }
    host.erase_calls(function, &calls);
    (host.read(), true)
}

/// The restores and then the save of each scope that opens directly in loop `id` and closes within it.
/// A save dominates its restores, so control stays in the loop between them.
fn empty_scopes(function: &Function, id: NaturalLoopId) -> Vec<ValueId> {
    let instructions = || {
        let blocks = function[id].blocks.iter();
        blocks
            .flat_map(|&block| &function[block].instructions)
            .copied()
    };
    let allocates = |value: ValueId| {
        function[value].opcode == Opcode::Alloca
            || function[value].callee() == "llvm.call.preallocated.setup"
    };
    let is_restore = |&user: &ValueId| {
        function[user].callee() == "llvm.stackrestore"
            && function.loop_contains(id, function.block_of(user))
    };
    let is_closed_scope = |&save: &ValueId| {
        function[save].callee() == "llvm.stacksave"
            && function[function.block_of(save)].innermost_loop == Some(id)
            && function[save].users.iter().all(is_restore)
    };
    if instructions().any(allocates) {
        return Vec::new();
    }
    instructions()
        .filter(is_closed_scope)
        .flat_map(|save| function[save].users.iter().copied().chain([save]))
        .collect()
}
