//! Peels the last iteration of a loop, if only that iteration can take an exit that depends on data.
//!
//! ```text
//! for (j = 0; j <= i; j++) {
//!   for (k = 0; k < j; k++) sum -= ...;
//!   if (j == i && sum <= 0) return -1;    // The pivot test at the end of a row.
//! }
//! ```
//!
//! Such an exit pins the order of its loop. After peeling, the other iterations are a nest without it.

use std::collections::{HashSet, VecDeque};

use itertools::Itertools;
use llvm::{BlockId, Function, Host, NaturalLoopId, Opcode, ValueId, ValueType};

use crate::screen::{has_hint, screen_block};

/// Each peeled loop costs another reading of the function, and a copy of the loop.
const MAX_PEELED: usize = 8;
const MAX_INSTRUCTIONS: usize = 400;

/// Peels such last iterations. Returns the function as it is afterwards, and whether that is
/// different.
pub fn peel_exits(host: &Host, mut function: Function) -> (Function, bool) {
    let mut peeled = 0;
    while peeled < MAX_PEELED
        && let Some((from, side)) = function
            .loop_ids()
            .find_map(|id| last_iteration_exit(host, &function, id))
    {
        host.peel_last_iteration(function, from, side);
        (function, peeled) = (host.read(), peeled + 1);
    }
    (function, peeled > 0)
}

/// The edge that only the last iteration of a nest takes, if an exit on data lies behind it.
fn last_iteration_exit(
    host: &Host,
    function: &Function,
    id: NaturalLoopId,
) -> Option<(BlockId, BlockId)> {
    let (natural, latch) = (&function[id], function.latches(id).exactly_one().ok()?);
    let is_branch = |block: BlockId| function[function.terminator(block)].opcode == Opcode::Branch;
    let leaves = |block: BlockId| {
        function[block]
            .successors
            .iter()
            .any(|&to| !function.loop_contains(id, to))
    };
    let size: usize = natural
        .blocks
        .iter()
        .map(|&block| function[block].instructions.len())
        .sum();
    let is_entered_plainly = function[natural.header]
        .predecessors
        .iter()
        .all(|&from| is_branch(from));
    if natural.children.is_empty()
        || size > MAX_INSTRUCTIONS
        || has_hint(function, id)
        || !is_entered_plainly
    {
        return None;
    }
    let tests_data = |block: BlockId| {
        let test = function[function.terminator(block)].operands.first();
        is_branch(block) && test.is_some_and(|&test| data_behind(function, test) != test)
    };
    let exit = natural
        .blocks
        .iter()
        .copied()
        .find(|&block| block != latch && leaves(block) && tests_data(block))?;
    let above = std::iter::successors(Some(exit), |&block| function[block].dominator);
    let (side, from) = above
        .tuple_windows()
        .find(|&(_, from)| function.dominates(from, latch))?;
    let is_copied = |block: &&BlockId| !function.dominates(side, **block);
    (function[from].innermost_loop == Some(id)
        && function[side].predecessors == [from]
        && !function.dominates(side, latch)
        && !leaves(from)
        && natural
            .blocks
            .iter()
            .filter(is_copied)
            .all(|&block| screen_block(function, block).is_ok())
        && host.is_last_iteration(function, from, side))
    .then_some((from, side))
}

/// The read in a loop that `value` comes from, if it is a test or a floating-point value. Otherwise
/// `value` itself.
fn data_behind(function: &Function, value: ValueId) -> ValueId {
    let (mut pending, mut seen) = (VecDeque::from([value]), HashSet::new());
    while let Some(next) = pending.pop_front() {
        let info = &function[next];
        match (&info.opcode, info.ty) {
            _ if info
                .block
                .is_none_or(|block| function[block].innermost_loop.is_none()) => {}
            (Opcode::Load { .. }, _) => return next,
            (Opcode::Call(_), _) if !info.flags.speculatable => return next,
            (_, ValueType::Int(1) | ValueType::Float(_)) if seen.insert(next) => {
                pending.extend(&info.operands)
            }
            _ => {}
        }
    }
    value
}
