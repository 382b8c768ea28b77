//! Recognizes the loops that their author has already vectorized.

use llvm::{Function, NaturalLoopId, Opcode, ValueId, ValueType};

/// An instruction on vectors: in the loop, around it, or in a loop whose remainder this one seems to be.
pub fn evidence(function: &Function, id: NaturalLoopId) -> Option<ValueId> {
    let outermost = function.loops_around(function[id].header).last()?;
    let is_nest = |&other: &NaturalLoopId| other == id || function.nest_depth(other) > 1;
    let earlier = function
        .loop_ids()
        .filter(|&other| function[other].header < function[id].header);
    let unfinished = earlier.filter(|_| resumes(function, outermost));
    let around = function.loops_around(function[id].header);
    around
        .chain(unfinished)
        .filter(is_nest)
        .find_map(|other| vector_work(function, other))
}

/// Whether loop `id` seems to go on where an earlier loop stopped: none of its phis has a constant operand.
fn resumes(function: &Function, id: NaturalLoopId) -> bool {
    let starts = function
        .phis(function[id].header)
        .flat_map(|phi| function[phi].incoming());
    !starts
        .into_iter()
        .any(|(_, start)| function[start].constant().is_some())
}

/// An instruction on vectors in loop `id`. LLVM's vectorizers run later, so the author wrote it. Short vectors do not
/// count: they may be mere pairs of numbers or, for a load, the copy of a structure.
fn vector_work(function: &Function, id: NaturalLoopId) -> Option<ValueId> {
    let mut values = function[id]
        .blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
        .copied();
    values.find(|&value| {
        let info = &function[value];
        let least = if matches!(info.opcode, Opcode::Load { .. }) {
            32
        } else {
            16
        };
        info.flags.is_vector && matches!(info.ty, ValueType::Other { bytes } if bytes >= least)
    })
}
