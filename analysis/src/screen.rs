//! What each instruction means for a model, judged by itself and without isl.

use llvm::{BlockId, Call, Function, NaturalLoopId, Opcode, ValueId, ValueType};

use crate::{Reason, Rejection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Only computes a value, or steers control.
    Pure,
    /// Has no meaning for the generated code.
    Marker,
    Load,
    Store,
    Fill,
    Copy,
    /// A call that touches memory in a way that its attributes bound.
    Call,
}

/// Marks, in `llvm.loop` metadata, the loops that Lory has made or has kept as a fallback.
pub const DONE_PROPERTY: &str = "lory.done";

/// The intrinsics that generate no code, besides `llvm::ORDER_MARKERS`.
const MARKERS: [&str; 2] = ["llvm.assume", "llvm.donothing"];

const HINTS: [&str; 7] = [
    "vectorize.",
    "interleave.",
    "unroll.",
    "unroll_and_jam.",
    "distribute.",
    "pipeline.",
    "isvectorized",
];

pub fn role(function: &Function, value: ValueId) -> Result<Role, Rejection> {
    let info = &function[value];
    let is_sized = |id: &ValueId| function[*id].ty != ValueType::Unsized;
    match &info.opcode {
        Opcode::Call(call)
            if MARKERS
                .iter()
                .chain(&llvm::ORDER_MARKERS)
                .any(|name| call.callee == *name) =>
        {
            Ok(Role::Marker)
        }
        Opcode::Other
            if ["load", "store", "atomicrmw", "cmpxchg", "fence"]
                .contains(&info.mnemonic.as_str()) =>
        {
            Err(Reason::VolatileOrAtomic.at(value))
        }
        Opcode::Invoke => Err(Reason::UnknownCall.at(value)),
        Opcode::Other | Opcode::Alloca | Opcode::Unreachable => {
            Err(Reason::UnsupportedInstruction.at(value))
        }
        _ if !is_sized(&value) || !info.operands.iter().all(is_sized) => {
            Err(Reason::UnsupportedInstruction.at(value))
        }
        Opcode::Call(call) => call_role(call).ok_or(Reason::UnknownCall.at(value)),
        Opcode::Load { .. } => Ok(Role::Load),
        Opcode::Store { .. } => Ok(Role::Store),
        _ => Ok(Role::Pure),
    }
}

fn call_role(call: &Call) -> Option<Role> {
    match call.callee.as_str() {
        _ if !call.simple => None,
        _ if call.writes_other => call.keeps_state.then_some(Role::Call),
        "llvm.memset" => Some(Role::Fill),
        "llvm.memcpy" | "llvm.memmove" => Some(Role::Copy),
        _ if !call.returns => None,
        _ if call.reads_arguments
            || call.writes_arguments
            || call.reads_other
            || call.writes_errno =>
        {
            Some(Role::Call)
        }
        _ => Some(Role::Pure),
    }
}

/// Whether a model can hold the instruction, with all that it writes.
pub fn is_modelled(function: &Function, value: ValueId) -> bool {
    let writes_anywhere =
        matches!(&function[value].opcode, Opcode::Call(call) if call.writes_arguments);
    role(function, value).is_ok_and(|role| role != Role::Call || !writes_anywhere)
}

pub fn screen_block(function: &Function, block: BlockId) -> Result<(), Rejection> {
    function[block]
        .instructions
        .iter()
        .try_for_each(|&value| role(function, value).map(drop))
}

/// Whether the loop's hints only say that its iterations are independent, as `omp simd` does. A loop with a
/// floating-point phi is excluded: the hints let LLVM's vectorizer reassociate its reduction, so Lory could not match
/// the rounding.
fn is_only_independent(function: &Function, id: NaturalLoopId) -> bool {
    let is_float = |phi: ValueId| {
        !matches!(
            function[phi].ty,
            ValueType::Int(_) | ValueType::Pointer { .. }
        )
    };
    (function[id].properties.iter()).any(|name| name == "llvm.loop.parallel_accesses")
        && !function.phis(function[id].header).any(is_float)
}

/// Whether a pragma or directive says how to optimize the loop.
pub fn has_hint(function: &Function, id: NaturalLoopId) -> bool {
    const NO_UNROLLING: &str = "llvm.loop.unroll.disable";
    // On every loop at once, that comes from -fno-unroll-loops.
    let everywhere = || {
        function
            .loops
            .iter()
            .all(|other| other.properties.iter().any(|name| name == NO_UNROLLING))
    };
    function[id].properties.iter().any(|name| {
        let is_hint = name
            .strip_prefix("llvm.loop.")
            .is_some_and(|rest| HINTS.iter().any(|hint| rest.starts_with(hint)));
        let is_waived = (name == NO_UNROLLING && everywhere())
            || (name.starts_with("llvm.loop.vectorize.") && is_only_independent(function, id));
        name == DONE_PROPERTY || (is_hint && !is_waived)
    })
}
