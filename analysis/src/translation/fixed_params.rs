//! Translation for a case: each of its parameters becomes a constant, and the run-time check tests that.

use llvm::{Function, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, Var};

use super::affine::varies;
use super::arithmetic;
use super::assumptions::Assumptions;
use super::domain::Domain;
use super::evaluator::Evaluator;
use super::symbolic::Symbolic;
use crate::case::{Case, FixedParam};
use crate::{Reason, Rejection};

/// Fixes the parameters of `case`, before any other value is translated. A load in the region gets its parameter only
/// when it is first needed, since the check makes the loads in the order of their parameters.
pub fn fix(evaluator: &mut Evaluator, case: &Case) {
    let (loads, inputs): (Vec<FixedParam>, Vec<_>) =
        (case.params().iter()).partition(|param| evaluator.ir.is_inside(param.value));
    for input in inputs {
        let id = evaluator.params.input(input.value);
        evaluator.params.fixed.insert(id, input.constant);
    }
    evaluator.fixed_loads = loads;
}

/// `found`, which is the polynomial of `value`, or a constant if it is a parameter of the case.
pub fn in_case(evaluator: &mut Evaluator, value: ValueId, found: Symbolic) -> Symbolic {
    let Some(Var::Param(id)) = found.expr.as_var() else {
        return found;
    };
    let fixed = &mut evaluator.params.fixed;
    if let Some(load) = (evaluator.fixed_loads.iter()).find(|load| load.value == value) {
        fixed.entry(id).or_insert(load.constant);
    }
    match fixed.get(&id) {
        Some(&constant) => found.with_expr(constant.into()),
        None => found,
    }
}

/// Adds the tests, once the other values are translated.
pub fn assume(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    case: &Case,
) -> Result<(), Rejection> {
    let reason = AssumptionReason::LikelyValue;
    // A load may have had to stay in the loops.
    let is_fixed = |param: &FixedParam| {
        evaluator
            .value(param.value)
            .is_ok_and(|found| found.expr.as_constant() == Some(param.constant))
    };
    if !case.params().iter().all(is_fixed) {
        return Err(Reason::Infeasible(reason).into());
    }
    let params = &mut evaluator.params;
    for (id, constant) in params.fixed.clone() {
        params.linearize(&id.into())?;
        let everywhere = Domain::everywhere(&params.spaces)?;
        assumptions.assume(params, &Cond::equal(id, constant), reason, &everywhere)?;
    }
    Ok(())
}

fn is_one(found: &Symbolic) -> bool {
    found.expr.as_constant() == Some(1)
}

/// A quotient or remainder that a case has made simple. Nothing for any other.
pub fn division(evaluator: &mut Evaluator, value: ValueId) -> Option<Symbolic> {
    let (ir, function) = (evaluator.ir, evaluator.ir.function);
    if evaluator.params.fixed.is_empty() && evaluator.fixed_loads.is_empty() {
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
    let is_literal = matches!(function[info.operands[1]].opcode, Opcode::ConstantInt(_));
    if let Some(size) = (divisor.expr.as_constant())
        .filter(|&size| size > 1 && !is_literal && is_quotient(&info.opcode))
    {
        let dividend = dividend.unsigned(bits);
        let whole = Symbolic {
            exact: true,
            ..dividend.combine(&divisor, dividend.expr.clone())
        };
        let (params, multiples) = (&mut evaluator.params, &mut evaluator.stride_multiples);
        return arithmetic::quotient(params, multiples, whole, size);
    }
    // In `o / (outs / groups)` with `groups` fixed at 1, `o` is assumed to be below the divisor, so the quotient is 0.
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
