//! The amount of a circular shift, such as `cshift`'s, is `shift % length`, which is not affine. A small constant shift
//! is assumed to be less than the array's length, so the remainder is that constant.

use llvm::{Comparison, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond};

use super::evaluator::Evaluator;
use super::symbolic::Symbolic;

/// The widest stencils reach so far.
const MAX_SHIFT: i64 = 8;

/// `value` as a constant, if it is `shift % length`, or `length != 1`, which LLVM makes of that for a shift of 1.
pub fn constant(evaluator: &mut Evaluator, value: ValueId) -> Option<Symbolic> {
    let (ir, function) = (evaluator.ir, evaluator.ir.function);
    let operands = &function[value].operands;
    let (length, shift, result) = match function[value].opcode {
        Opcode::SRem | Opcode::URem => {
            let least = if function[value].opcode == Opcode::SRem {
                -MAX_SHIFT
            } else {
                0
            };
            let shift = function[operands[0]]
                .constant()
                .filter(|shift| (least..=MAX_SHIFT).contains(shift))?;
            (operands[1], shift, shift)
        }
        // A product with such a flag is the stride of a broadcast, where 1 is a likely length.
        Opcode::ZExt | Opcode::SExt
            if function[value]
                .users
                .iter()
                .all(|&user| function[user].opcode != Opcode::Mul) =>
        {
            let (length, is_longer) = test_of_length(function, operands[0])?;
            let truth = if function[value].opcode == Opcode::ZExt {
                1
            } else {
                -1
            };
            (length, 1, truth * i64::from(is_longer))
        }
        _ => return None,
    };
    let found = evaluator
        .at(length, function[value].block?)
        .ok()
        .filter(|found| !found.expr.has_counters())?;
    let found = found.signed(ir.bits(length));
    let is_longer = Cond::lt(i128::from(shift.abs()), &found.expr);
    Some(
        found
            .with_expr(i128::from(result).into())
            .assuming(is_longer, AssumptionReason::LoopsRun),
    )
}

/// For a test of an array's length against 1: the length, and whether the test holds where that is longer.
fn test_of_length(function: &llvm::Function, test: ValueId) -> Option<(ValueId, bool)> {
    let (&[first, second], opcode) = (&function[test].operands[..], &function[test].opcode) else {
        return None;
    };
    let is_size = |value: ValueId| {
        let is_clamp = |value: ValueId| function[value].callee() == "llvm.smax";
        let mut operands = function[value].operands.iter();
        function[value].users.iter().any(|&user| is_clamp(user))
            || is_clamp(value)
            || (function[value].opcode == Opcode::Select
                && operands.any(|&side| function[side].constant() == Some(1)))
    };
    match (opcode, function[second].constant()?) {
        (Opcode::Xor, 1 | -1) if function[first].opcode != Opcode::Xor => {
            test_of_length(function, first).map(|(length, holds)| (length, !holds))
        }
        (Opcode::Compare(kind @ (Comparison::Equal | Comparison::NotEqual)), 1)
            if is_size(first) =>
        {
            Some((first, *kind == Comparison::NotEqual))
        }
        _ => None,
    }
}
