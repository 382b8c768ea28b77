//! Translation for a case: each of its parameters becomes the constant 1, and the run-time check tests that.

use llvm::{Function, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr};

use super::affine::varies;
use super::assumptions::Assumptions;
use super::domain::Domain;
use super::evaluator::Evaluator;
use super::symbolic::Symbolic;
use crate::case::{Case, UnitParam};
use crate::{Reason, Rejection};

/// It comes before any other value is translated. A load in the region gets its parameter only when it is first
/// needed, since the check makes the loads in that order.
pub fn fix(evaluator: &mut Evaluator, case: &Case) {
    let values = case.params().iter().map(|param| param.value);
    let (loads, inputs): (Vec<_>, Vec<_>) =
        values.partition(|&value| evaluator.ir.is_inside(value));
    for input in inputs {
        let id = evaluator.params.input(input);
        evaluator.params.ones.insert(id);
    }
    evaluator.unit_loads = loads;
}

/// Adds the tests, once the other values are translated.
pub fn assume(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    case: &Case,
) -> Result<(), Rejection> {
    let reason = AssumptionReason::LikelyValue;
    // A load may have had to stay in the loops.
    let is_fixed = |param: &UnitParam| {
        evaluator
            .value(param.value)
            .is_ok_and(|found| is_one(&found))
    };
    if !case.params().iter().all(is_fixed) {
        return Err(Reason::Infeasible(reason).into());
    }
    let params = &mut evaluator.params;
    for id in params.ones.clone() {
        params.linearize(&id.into())?;
        let everywhere = Domain::everywhere(&params.spaces)?;
        assumptions.assume(params, &Cond::equal(id, 1), reason, &everywhere)?;
    }
    Ok(())
}

fn is_one(found: &Symbolic) -> bool {
    found.expr.as_constant() == Some(1)
}

/// A quotient or remainder that a case has made simple. Nothing for any other.
pub fn division(evaluator: &mut Evaluator, value: ValueId) -> Option<Symbolic> {
    let (ir, function) = (evaluator.ir, evaluator.ir.function);
    if evaluator.params.ones.is_empty() && evaluator.unit_loads.is_empty() {
        return None;
    }
    let (info, bits) = (&function[value], ir.bits(value));
    let block = info.block.unwrap_or(ir.cfg.entering);
    let mut at = |value| evaluator.at(value, block).ok();
    let (dividend, divisor) = (at(info.operands[0])?, at(info.operands[1])?);
    let (both, zero) = (
        dividend.combine(&divisor, dividend.expr.clone()),
        Expr::default(),
    );
    if is_one(&divisor) {
        let is_quotient = is_quotient(&info.opcode);
        return Some(if is_quotient {
            both
        } else {
            both.with_expr(zero)
        });
    }
    // The divisor is the size of the only group, so the dividend is likely to lie within it.
    let groups = at(function[as_quotient(function, info.operands[1])?].operands[1])?;
    if !is_one(&groups) || !varies(&dividend.expr) || varies(&divisor.expr) {
        return None;
    }
    let (dividend, divisor) = (dividend.signed(bits), divisor.signed(bits));
    let is_within = Cond::between(0, &dividend.expr, &divisor.expr - 1);
    let result = if is_quotient(&info.opcode) {
        zero
    } else {
        dividend.expr.clone()
    };
    Some((dividend.combine(&divisor, result)).assuming(is_within, AssumptionReason::InBounds))
}

pub fn is_division(opcode: &Opcode) -> bool {
    is_quotient(opcode) || matches!(opcode, Opcode::SRem | Opcode::URem)
}

fn is_quotient(opcode: &Opcode) -> bool {
    matches!(opcode, Opcode::SDiv | Opcode::UDiv)
}

/// The division that `value` is the result of, in whatever width.
pub fn as_quotient(function: &Function, value: ValueId) -> Option<ValueId> {
    match &function[value].opcode {
        Opcode::SExt | Opcode::ZExt | Opcode::Trunc | Opcode::Freeze => {
            as_quotient(function, function[value].operands[0])
        }
        opcode => is_quotient(opcode).then_some(value),
    }
}
