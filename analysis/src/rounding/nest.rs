//! The region whose rounding is judged, and what all the tests ask about it.

use std::collections::HashSet;

use llvm::{Function, Host, NaturalLoopId, Opcode, ValueId, ValueType};

use super::elements::Elements;

/// How many instructions are looked at to follow one value. Past that, callers assume the worst.
const MAX_VISITED: usize = 256;
/// LLVM unrolls a loop fully up to a cost of 300, and an iteration that adds a product costs at least 3.
const MAX_UNROLLED_TRIPS: u32 = 100;

#[derive(Clone, Copy)]
pub struct Nest<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
    pub elements: &'a dyn Elements,
}

impl Nest<'_> {
    /// The two factors and the other term, if `value` adds a product and must keep its bits.
    pub fn multiply_add(self, value: ValueId) -> Option<[ValueId; 3]> {
        let info = &self.function[value];
        let is_one =
            matches!(info.opcode, Opcode::FusedSum { .. }) || info.callee() == "llvm.fmuladd";
        info.operands[..]
            .try_into()
            .ok()
            .filter(|_| is_one && !info.flags.reassociable)
    }

    pub fn innermost_loop(self, value: ValueId) -> Option<NaturalLoopId> {
        self.function[self.function[value].block?].innermost_loop
    }

    /// The loop that `value` is a header phi of.
    pub fn carrying_loop(self, value: ValueId) -> Option<NaturalLoopId> {
        self.function.loop_headed_by(
            self.function[value]
                .block
                .filter(|_| self.function[value].is_phi())?,
        )
    }

    /// What reaches the header phi `phi` of loop `id` from its latches, or else from before it.
    pub fn incoming(self, phi: ValueId, id: NaturalLoopId, from_latch: bool) -> Vec<ValueId> {
        let edges = self.function[phi].incoming();
        edges
            .filter(|&(from, _)| self.function.loop_contains(id, from) == from_latch)
            .map(|(_, value)| value)
            .collect()
    }

    pub fn may_unroll_fully(self, id: NaturalLoopId) -> bool {
        self.host
            .max_trip_count(self.function, id)
            .is_some_and(|trips| trips <= MAX_UNROLLED_TRIPS)
    }
}

/// Whether `value` would be the same throughout loop `id` if nothing wrote to memory, and the short loops in it
/// were unrolled. Nothing if its expression is too large to tell.
pub fn is_invariant(nest: Nest, value: ValueId, id: NaturalLoopId) -> Option<bool> {
    let function = nest.function;
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(next) = pending.pop() {
        if seen.len() >= MAX_VISITED {
            return None;
        }
        if !function[next]
            .block
            .is_some_and(|block| function.loop_contains(id, block))
            || !seen.insert(next)
        {
            continue;
        }
        if nest
            .carrying_loop(next)
            .is_some_and(|carrier| carrier == id || !nest.may_unroll_fully(carrier))
        {
            return Some(false);
        }
        pending.extend(&function[next].operands);
    }
    Some(true)
}

/// Whether integer arithmetic alone leads from a header phi of loop `id` to `value`.
pub fn follows_counter(nest: Nest, value: ValueId, id: NaturalLoopId) -> bool {
    let function = nest.function;
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(next) = pending.pop() {
        let info = &function[next];
        let is_followed = info
            .block
            .is_some_and(|block| function.loop_contains(id, block))
            && !matches!(info.ty, ValueType::Float(_))
            && !matches!(info.opcode, Opcode::Load { .. });
        if !is_followed || !seen.insert(next) {
            continue;
        }
        if nest.carrying_loop(next) == Some(id) || seen.len() == MAX_VISITED {
            return true;
        }
        pending.extend(&info.operands);
    }
    false
}
