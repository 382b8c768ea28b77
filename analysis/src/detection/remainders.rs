//! Recognizes the guard of a remainder loop, which runs what an unrolled loop leaves over. Sizes are often round,
//! so unlike other loops it cannot be assumed to run.

use llvm::{Function, Opcode, ValueId};

/// The largest unroll factor. A wider mask is a zero extension.
const MAX_FACTOR: i64 = 64;
/// How many operations may lie between a rounded size and its test.
const MAX_DEPTH: usize = 5;

/// Whether `condition` compares `n % 4` with anything, or `n / 4 * 4` with a variable.
pub fn tests_remainder(function: &Function, condition: ValueId) -> bool {
    let info = &function[condition];
    let (Opcode::Compare(_), &[a, b]) = (&info.opcode, &info.operands[..]) else {
        return false;
    };
    [(a, b), (b, a)].into_iter().any(|(side, other)| {
        is_remainder(function, side)
            || (function[other].constant().is_none() && is_rounded(function, side, MAX_DEPTH))
    })
}

fn is_factor(factor: i64) -> bool {
    (2..=MAX_FACTOR).contains(&factor)
}

fn constant_operand(function: &Function, value: ValueId) -> Option<i64> {
    function[*function[value].operands.get(1)?].constant()
}

fn is_remainder(function: &Function, value: ValueId) -> bool {
    let operands = &function[value].operands;
    match (&function[value].opcode, constant_operand(function, value)) {
        (Opcode::ZExt | Opcode::SExt | Opcode::Trunc, _) => {
            let source = &function[operands[0]].opcode;
            matches!(source, Opcode::And | Opcode::URem | Opcode::SRem)
                && is_remainder(function, operands[0])
        }
        (Opcode::URem | Opcode::SRem, Some(divisor)) => is_factor(divisor),
        (Opcode::And, Some(mask)) => is_factor(mask.wrapping_add(1)) && mask & (mask + 1) == 0,
        _ => false,
    }
}

/// Whether `value` is a size that is rounded down to a multiple, give or take a constant.
fn is_rounded(function: &Function, value: ValueId, depth: usize) -> bool {
    let operands = &function[value].operands;
    let follows = |&operand: &ValueId| depth > 0 && is_rounded(function, operand, depth - 1);
    match (&function[value].opcode, constant_operand(function, value)) {
        // LLVM also clears the top bits of a size that it knows to be positive.
        (Opcode::And, Some(mask)) => {
            let step = mask & mask.wrapping_neg();
            is_factor(step) && mask.count_ones() >= 8
        }
        (Opcode::Sub, None) => is_remainder(function, operands[1]),
        (Opcode::Add | Opcode::Or, Some(_)) | (Opcode::ZExt | Opcode::SExt | Opcode::Trunc, _) => {
            follows(&operands[0])
        }
        (Opcode::Phi(_), _) => operands.len() <= 2 && operands.iter().any(follows),
        _ => false,
    }
}
