//! Finds the edges that a model may assume are never taken. These are guesses from the IR's form: a
//! wrong one only makes the run-time check fail.

use std::collections::{BTreeSet, HashSet};

use llvm::{BlockId, Comparison, Function, NaturalLoopId, Opcode, ValueId};

use super::remainders::tests_remainder;
use crate::screen::{Role, role};

/// How many blocks an error path may take to reach its `unreachable`.
const ERROR_PATH_BLOCKS: usize = 4;

/// Whether `block` can only end in a panic, a throw or an abort.
pub fn is_error_path(function: &Function, block: BlockId) -> bool {
    fn ends_within(function: &Function, block: BlockId, blocks: usize) -> bool {
        let successors = &function[block].successors;
        match function[function.terminator(block)].opcode {
            Opcode::Unreachable => true,
            _ if blocks == 0 => false,
            Opcode::Invoke => ends_within(function, successors[0], blocks - 1),
            Opcode::Branch => successors
                .iter()
                .all(|&next| ends_within(function, next, blocks - 1)),
            _ => false,
        }
    }
    ends_within(function, block, ERROR_PATH_BLOCKS)
}

/// If `block` ends in a test of sizes that skips loops, or picks between copies of them, the side to drop.
pub fn skipping_side(
    function: &Function,
    block: BlockId,
    inside: &dyn Fn(BlockId) -> bool,
) -> Option<BlockId> {
    let branch = &function[function.terminator(block)];
    let (Opcode::Branch, &[condition], &[then, otherwise]) = (
        &branch.opcode,
        &branch.operands[..],
        &function[block].successors[..],
    ) else {
        return None;
    };
    let stays = |side| {
        function[block]
            .innermost_loop
            .is_none_or(|id| function.loop_contains(id, side))
    };
    if then == otherwise
        || !stays(then)
        || !stays(otherwise)
        || !is_invariant_test(function, condition, inside)
        || tests_remainder(function, condition)
    {
        return None;
    }
    let [first, second] = [then, otherwise].map(|side| Exclusive::of(function, block, side));
    match first.weight.cmp(&second.weight) {
        std::cmp::Ordering::Equal if first.weight == 0 => None,
        // Fortran compilers keep a copy of a loop for arrays with unit stride.
        std::cmp::Ordering::Equal => tests_for_constant(function, condition)
            .map(|holds| if holds { otherwise } else { then }),
        order => {
            let (kept, dropped) = if order.is_gt() {
                (first, otherwise)
            } else {
                (second, then)
            };
            let tested = sources(function, [condition]);
            (!tested.is_disjoint(&sources(function, kept.sizes))).then_some(dropped)
        }
    }
}

/// Whether loop `id` is on the side of a test of sizes that a region would drop.
pub fn is_unlikely(function: &Function, id: NaturalLoopId) -> bool {
    const MAX_TESTS: usize = 8;
    let above = std::iter::successors(Some(function[id].header), |&block| {
        function[block].dominator
    });
    let same_level = above.take_while(|&block| {
        Some(block) != function[id].parent.map(|parent| function[parent].header)
    });
    same_level.take(MAX_TESTS).any(|block| {
        let is_copy = |test: BlockId| {
            (function[block].predecessors.iter())
                .all(|&from| from == test || function.dominates(block, from))
                && skipping_side(function, test, &|_| false) == Some(block)
        };
        function[block].dominator.is_some_and(is_copy)
    })
}

/// The loops that only one side of a branch leads to.
struct Exclusive {
    weight: u64,
    /// The exit tests of the loops, and the lengths of the fills and copies.
    sizes: Vec<ValueId>,
}

impl Exclusive {
    fn of(function: &Function, branch: BlockId, side: BlockId) -> Exclusive {
        let mut found = Exclusive {
            weight: 0,
            sizes: Vec::new(),
        };
        if !function[side]
            .predecessors
            .iter()
            .all(|&from| from == branch || function.dominates(side, from))
        {
            return found;
        }
        let level = function[branch].innermost_loop;
        let outer_depth = function.loops_around(branch).count();
        let in_reach = |block: &BlockId| level.is_none_or(|id| function.loop_contains(id, *block));
        // A few blocks are enough to judge, and keep long runs of nests linear.
        let later = (side.0..function.blocks.len())
            .take(256)
            .map(BlockId)
            .filter(in_reach);
        for block in later.filter(|&block| function.dominates(side, block)) {
            let weight =
                8u64.pow((function.loops_around(block).count() - outer_depth).min(12) as u32);
            if let Some(id) = function
                .loop_headed_by(block)
                .filter(|&id| Some(id) != level)
            {
                found.weight += weight;
                found.sizes.extend(exit_tests(function, id));
            }
            for &value in &function[block].instructions {
                if matches!(role(function, value), Ok(Role::Fill | Role::Copy)) {
                    found.weight += weight;
                    found.sizes.push(function[value].operands[2]);
                }
            }
        }
        found
    }
}

pub fn exit_tests(function: &Function, id: NaturalLoopId) -> impl Iterator<Item = ValueId> {
    let leaves = move |block: &&BlockId| {
        function[**block]
            .successors
            .iter()
            .any(|&next| !function.loop_contains(id, next))
    };
    function[id]
        .blocks
        .iter()
        .filter(leaves)
        .filter_map(|&block| {
            function[function.terminator(block)]
                .operands
                .first()
                .copied()
        })
}

/// The arguments, globals and opaque results that `values` are computed from.
pub fn sources(
    function: &Function,
    values: impl IntoIterator<Item = ValueId>,
) -> BTreeSet<ValueId> {
    let (mut found, mut seen) = (BTreeSet::new(), HashSet::new());
    let mut pending: Vec<ValueId> = values.into_iter().collect();
    while let Some(value) = pending.pop().filter(|_| seen.len() < 512) {
        let info = &function[value];
        match info.opcode {
            _ if !seen.insert(value) => {}
            Opcode::ConstantInt(_) => {}
            Opcode::Address { .. } => pending.push(info.operands[0]),
            Opcode::Call(_) if !info.flags.speculatable => _ = found.insert(value),
            _ if info.operands.is_empty() || info.opcode == Opcode::Alloca => {
                found.insert(value);
            }
            _ => pending.extend(&info.operands),
        }
    }
    found
}

/// The operands of a logical `and`, `or` or `not`.
fn logical_parts(function: &Function, value: ValueId) -> Option<Vec<ValueId>> {
    let info = &function[value];
    let logical = matches!(
        info.opcode,
        Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Select | Opcode::Freeze
    );
    logical.then(|| {
        info.operands
            .iter()
            .copied()
            .filter(|&part| function[part].constant().is_none())
            .collect()
    })
}

fn is_invariant_test(
    function: &Function,
    value: ValueId,
    inside: &dyn Fn(BlockId) -> bool,
) -> bool {
    let mut pending = vec![(value, true)];
    for _ in 0..128 {
        let Some((value, is_test)) = pending.pop() else {
            return true;
        };
        let info = &function[value];
        match logical_parts(function, value) {
            Some(parts) if is_test => pending.extend(parts.into_iter().map(|part| (part, true))),
            _ if is_test && !matches!(info.opcode, Opcode::Compare(_)) => return false,
            _ if !is_test && !info.block.is_some_and(inside) => {}
            _ if info.is_phi()
                && let Some(id) = info.block.and_then(|block| function.loop_headed_by(block)) =>
            {
                if !is_read_again(function, value, id) {
                    return false;
                }
            }
            _ if info.flags.speculatable
                || info.is_phi()
                || matches!(info.opcode, Opcode::Load { .. }) =>
            {
                pending.extend(info.operands.iter().map(|&operand| (operand, false)));
            }
            _ => return false,
        }
    }
    false
}

/// Whether a phi of loop `id` only carries a value that is reloaded from an invariant address. LLVM makes such a phi for
/// a size in memory that the loop's stores may alias.
fn is_read_again(function: &Function, phi: ValueId, id: NaturalLoopId) -> bool {
    let is_inside = |value: ValueId| {
        function[value]
            .block
            .is_some_and(|block| function.loop_contains(id, block))
    };
    let (mut pending, mut seen, mut reads) = (vec![phi], HashSet::new(), false);
    while let Some(value) = pending.pop() {
        let info = &function[value];
        match info.opcode {
            _ if !is_inside(value) || !seen.insert(value) => {}
            Opcode::Load { .. } if !is_inside(info.operands[0]) => reads = true,
            Opcode::Phi(_) | Opcode::ZExt | Opcode::SExt => pending.extend(&info.operands),
            _ => return false,
        }
    }
    reads
}

/// For a test that loaded values equal element sizes, the outcome that means they do.
fn tests_for_constant(function: &Function, value: ValueId) -> Option<bool> {
    let info = &function[value];
    match (&info.opcode, logical_parts(function, value)) {
        (Opcode::Compare(kind @ (Comparison::Equal | Comparison::NotEqual)), _) => {
            let is_loaded = matches!(function[info.operands[0]].opcode, Opcode::Load { .. });
            let is_size = matches!(function[info.operands[1]].constant(), Some(2 | 4 | 8 | 16));
            (is_loaded && is_size).then_some(*kind == Comparison::Equal)
        }
        (Opcode::Xor, _) | (_, None) => None,
        (_, Some(parts)) => parts
            .into_iter()
            .map(|part| tests_for_constant(function, part))
            .reduce(|a, b| a.filter(|_| a == b))?,
    }
}
