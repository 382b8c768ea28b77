//! Inlines the functions that a loop's body calls, where the loop is then vectorized.
//!
//! Element kernels are too long for LLVM's inliner, and pass each other small arrays on the stack. This runs before
//! any function is vectorized, so the callees are still scalar. Each loop is first tried in a copy of its function.

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId, Opcode, ValueId, timed};

use crate::bodies;
use crate::options::Options;

/// What all of a loop's callees may add to it.
const MAX_INSTRUCTIONS: u32 = 3000;

/// Returns whether it has changed the function.
pub fn inline_into_bodies(host: &Host, options: &Options) -> bool {
    if !options.vectorizes_bodies()
        || options.exclusion(&host.name()).is_some()
        || !host.has_leaf_call_in_loop()
    {
        return false;
    }
    let function = host.read();
    let gains = |&(id, ref calls): &(NaturalLoopId, Vec<ValueId>)| {
        host.rehearse_inlining(&function, id, calls, &|host, function, id| {
            bodies::takes(host, function, id, options)
        })
    };
    let candidates = function
        .loop_ids()
        .filter_map(|id| Some((id, calls_to_inline(host, &function, id)?)));
    let calls = timed("Lory inlining", || {
        candidates
            .filter(gains)
            .flat_map(|(_, calls)| calls)
            .collect_vec()
    });
    host.inline(function, &calls);
    !calls.is_empty()
}

/// The calls of loop `id` itself that touch memory, if all of those can be inlined and keep their bits.
fn calls_to_inline(host: &Host, function: &Function, id: NaturalLoopId) -> Option<Vec<ValueId>> {
    let own = function[id]
        .blocks
        .iter()
        .filter(|&&block| function[block].innermost_loop == Some(id));
    let (mut calls, mut size) = (Vec::new(), 0);
    for &value in own.flat_map(|&block| &function[block].instructions) {
        let Opcode::Call(call) = &function[value].opcode else {
            continue;
        };
        // A product of constants would be rounded by itself.
        let is_constant =
            |&operand: &ValueId| matches!(function[operand].opcode, Opcode::ConstantFloat { .. });
        match host
            .leaf_size(function, value)
            .filter(|_| !function[value].operands.iter().any(is_constant))
        {
            Some(instructions) => {
                calls.push(value);
                size += instructions;
            }
            None if call.writes_other || !call.returns => return None,
            None => {}
        }
    }
    (!calls.is_empty() && size <= MAX_INSTRUCTIONS).then_some(calls)
}
