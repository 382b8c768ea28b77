//! Recognizes phis by the form of the IR alone: counters, swapped pairs, flipped flags and merges of two arms.

use std::cmp::Reverse;

use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId};
use lory_scop::{LoopId, SourceCounter};

use super::region_ir::RegionIr;

/// How many uses away, and among how many users at each distance, a counter's address is looked for.
const MAX_USE_DEPTH: usize = 4;
const MAX_USERS: usize = 64;

/// The operands of a phi in a loop's header.
pub struct HeaderPhi {
    /// The value in the first iteration.
    pub start: ValueId,
    /// The value that all latches bring.
    pub next: ValueId,
}

/// A phi that steps by 1 or -1.
pub struct Counter {
    pub phi: ValueId,
    pub step: i128,
}

/// The branch that decides which of its two operands a phi gets.
pub struct DecidingBranch {
    pub block: BlockId,
    /// The successor that leads to the first operand.
    pub towards_first: BlockId,
}

/// The operands of `phi`, unless the latches of loop `id` bring different values.
pub fn header_phi(ir: RegionIr, phi: ValueId, id: LoopId) -> Option<HeaderPhi> {
    let incoming = ir.cfg.live_incoming(ir.function, phi).into_iter();
    let (back, entry): (Vec<_>, Vec<_>) =
        incoming.partition(|&(from, _)| ir.cfg.loops_of(from).contains(&id));
    let &(_, start) = entry.first()?;
    let next = back
        .into_iter()
        .map(|(_, value)| value)
        .all_equal_value()
        .ok()?;
    Some(HeaderPhi { start, next })
}

/// The widest and most used counter of loop `id` that feeds addresses.
pub fn primary_counter(ir: RegionIr, id: LoopId) -> Option<Counter> {
    let function = ir.function;
    let counters = function.phis(ir.header(id)).filter_map(|phi| {
        let next = &function[header_phi(ir, phi, id)?.next];
        let step = (next.opcode == Opcode::Add && next.operands[0] == phi)
            .then(|| function[next.operands[1]].constant())??;
        (step.unsigned_abs() == 1 && feeds_address(function, phi)).then_some(Counter {
            phi,
            step: step.into(),
        })
    });
    counters.min_by_key(|&Counter { phi, .. }| Reverse((ir.bits(phi), function[phi].users.len())))
}

fn feeds_address(function: &Function, phi: ValueId) -> bool {
    let mut reached = vec![phi];
    (0..MAX_USE_DEPTH).any(|_| {
        let users = reached
            .iter()
            .flat_map(|&value| &function[value].users)
            .copied();
        reached = users
            .filter(|&user| !function[user].is_phi())
            .take(MAX_USERS)
            .collect();
        reached
            .iter()
            .any(|&user| matches!(function[user].opcode, Opcode::Address { .. }))
    })
}

/// The variable that the iterator follows. LLVM may have dropped the name of one that feeds addresses,
/// and the iterator follows any other only from a start of zero.
pub fn source_counter(ir: RegionIr, id: LoopId) -> Option<SourceCounter> {
    let constant = |value: ValueId| ir.function[value].constant();
    let counts_from_zero = |&phi: &ValueId| {
        header_phi(ir, phi, id).is_some_and(|HeaderPhi { start, next }| {
            let next = &ir.function[next];
            constant(start) == Some(0)
                && next.opcode == Opcode::Add
                && (next.operands[0], constant(next.operands[1])) == (phi, Some(1))
        })
    };
    let from_zero = || {
        let phi = ir.function.phis(ir.header(id)).find(counts_from_zero)?;
        Some(Counter { phi, step: 1 })
    };
    let Counter { phi, step } = primary_counter(ir, id).or_else(from_zero)?;
    let named = |value| ir.host.spelling(ir.function, value);
    let name = named(phi).or_else(|| named(header_phi(ir, phi, id)?.next))?;
    Some(SourceCounter {
        name,
        falls: step < 0,
    })
}

/// If each iteration swaps `phi` with another phi, as with two buffers, the start of that other one.
pub fn swapped_start(ir: RegionIr, phi: ValueId, id: LoopId) -> Option<ValueId> {
    let partner = header_phi(ir, phi, id)?.next;
    if partner == phi || !ir.function.phis(ir.header(id)).contains(&partner) {
        return None;
    }
    let HeaderPhi { start, next } = header_phi(ir, partner, id)?;
    (next == phi).then_some(start)
}

/// The second value of `phi`, if it goes back and forth between two small constants, as by `side = 1 - side`.
pub fn toggled_value(ir: RegionIr, phi: ValueId, id: LoopId) -> Option<i128> {
    let HeaderPhi { start, next } = header_phi(ir, phi, id)?;
    let small = |value: ValueId| {
        ir.function[value]
            .constant()
            .filter(|constant| (0..128).contains(constant))
    };
    let second = match (&ir.function[next].opcode, &ir.function[next].operands[..]) {
        (Opcode::Xor, &[own, mask]) if own == phi => small(start)? ^ small(mask)?,
        (Opcode::Sub, &[sum, own]) if own == phi => small(sum)? - small(start)?,
        _ => return None,
    };
    Some(second.into())
}

/// The start of `phi`, if it is a flag that each iteration negates. LLVM makes that of a counter's parity.
pub fn flipped_start(ir: RegionIr, phi: ValueId, id: LoopId) -> Option<ValueId> {
    let HeaderPhi { start, next } = header_phi(ir, phi, id)?;
    let next = &ir.function[next];
    let is_true = |value: ValueId| ir.function[value].constant().is_some_and(|bit| bit != 0);
    (next.opcode == Opcode::Xor && next.operands[0] == phi && is_true(next.operands[1]))
        .then_some(start)
}

/// The branch whose two arms meet at `phi`, if that is all that leads there.
pub fn deciding_branch(ir: RegionIr, phi: ValueId) -> Option<DecidingBranch> {
    let (cfg, join) = (ir.cfg, ir.function.block_of(phi));
    let block = cfg
        .dominator(join)
        .filter(|&block| cfg.loops_of(block) == cfg.loops_of(join))?;
    let incoming = cfg.live_incoming(ir.function, phi);
    let (&[(first, _), (second, _)], &[left, right]) = (&incoming[..], cfg.successors(block))
    else {
        return None;
    };
    let leads = |side: BlockId, from: BlockId| {
        if side == join {
            from == block
        } else {
            cfg.predecessors(side) == [block] && cfg.dominates(side, from)
        }
    };
    let towards_first = match () {
        _ if !cfg.contains(left) || !cfg.contains(right) => return None,
        _ if leads(left, first) && leads(right, second) => left,
        _ if leads(right, first) && leads(left, second) => right,
        _ => return None,
    };
    Some(DecidingBranch {
        block,
        towards_first,
    })
}
