//! Loops that cut a length into chunks, as Rust's `chunks` and `chunks_exact` do.
//!
//! ```c
//! for (rest = length; rest != 0; rest -= min(size, rest))
//! ```
//!
//! If no chunk is short, `rest` is `length - size * i`. The test of that is not affine, but it is that of `i` against
//! the quotient of the two, which the run-time check can compute.

use llvm::{Function, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, ParamSource, Type, Var};

use super::affine::{is_affine, varies};
use super::params::Params;
use super::symbolic::{Obligation, Provided};

/// What is taken off, if `value` is the next value of a phi that falls by it.
pub fn chunk_taken(function: &Function, value: ValueId) -> Option<ValueId> {
    let (Opcode::Sub, &[rest, chunk]) = (&function[value].opcode, &function[value].operands[..])
    else {
        return None;
    };
    (function[rest].is_phi() && function[rest].operands.contains(&value)).then_some(chunk)
}

/// If `minimum` is the length of a chunk, which of its two operands is the rest.
pub fn position_of_rest(function: &Function, minimum: ValueId) -> Option<usize> {
    let info = &function[minimum];
    let is_minimum = matches!(info.callee(), "llvm.umin" | "llvm.smin");
    let mut users = info.users.iter().filter(|_| is_minimum);
    let next = users.find(|&&user| chunk_taken(function, user) == Some(minimum))?;
    // A count that merely stops at zero, and ends no loop, is likely to get there early.
    let is_test = |&user: &ValueId| matches!(function[user].opcode, Opcode::Compare(_));
    function[*next].users.iter().any(is_test).then_some(())?;
    let rest = function[*next].operands[0];
    info.operands.iter().position(|&operand| operand == rest)
}

/// `test` in an affine form, if it compares multiples of the parameter `size` with a length.
pub fn in_chunks(params: &mut Params, test: &Cond, size: Var) -> Option<Provided<Cond>> {
    let (Cond::NonNegative(expr) | Cond::Zero(expr) | Cond::NonZero(expr)) = test else {
        return of_parts(params, test, size);
    };
    if is_affine(expr) {
        return Some(Provided::plain(test.clone()));
    }
    let chunks = expr.slope(size).filter(is_affine)?;
    let length = expr - &chunks * Expr::from(size);
    let leading = (chunks.terms().iter()).find(|term| term.mentions(&|var| !var.is_param()))?;
    if leading.coefficient > 0 {
        return match test {
            Cond::NonNegative(_) => Some(in_chunks(params, &!test.clone(), size)?.negated()),
            _ => in_chunks(params, &test.map(&mut |expr| -expr), size),
        };
    }
    if varies(&length) || length.mentions(&|var| params.is_pointer(var)) {
        return None;
    }
    // With these, `length + size * chunks` has the sign of `count + chunks`.
    let mut premise = Cond::le(1, size).and(Cond::le(0, &length));
    let count = if length.is_zero() {
        Expr::default()
    } else {
        let source = ParamSource::Quotient {
            dividend: length.clone(),
            divisor: size.into(),
        };
        params.intern(source, Type::INDEX, None).into()
    };
    if !matches!(test, Cond::NonNegative(_)) {
        premise = premise.and(Cond::equal(length, &count * Expr::from(size)));
    }
    Some(Provided {
        value: test.map(&mut |_| &count + &chunks),
        needs: vec![Obligation::Holds(premise, AssumptionReason::InBounds)],
    })
}

fn of_parts(params: &mut Params, test: &Cond, size: Var) -> Option<Provided<Cond>> {
    let (Cond::All(parts) | Cond::Any(parts)) = test else {
        return None;
    };
    let (mut values, mut needs) = (Vec::new(), Vec::new());
    for part in parts {
        let found = in_chunks(params, part, size)?;
        values.push(found.value);
        needs.extend(found.needs);
    }
    let value = match test {
        Cond::All(_) => Cond::all(values),
        _ => Cond::any(values),
    };
    Some(Provided { value, needs })
}
