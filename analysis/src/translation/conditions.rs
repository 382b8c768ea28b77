//! The condition that each test stands for, given the polynomials and conditions of its operands.

use llvm::{BlockId, Comparison, Function, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, Var};

use super::affine::varies;
use super::choices::decided;
use super::params::Params;
use super::region_ir::RegionIr;
use super::symbolic::{Obligation, Provided, Symbolic, merged};

impl Provided<Cond> {
    pub fn negated(self) -> Self {
        Provided {
            value: !self.value,
            needs: self.needs,
        }
    }

    pub fn and(self, other: Self) -> Self {
        let later: Vec<_> = other
            .needs
            .into_iter()
            .map(|need| need.under(&self.value))
            .collect();
        let second = other.value.map(&mut |expr| decided(expr, &self.value));
        Provided {
            needs: merged(&[&self.needs, &later]),
            value: self.value.and(second),
        }
    }

    pub fn or(self, other: Self) -> Self {
        self.negated().and(other.negated()).negated()
    }

    pub fn xor(self, other: Self) -> Self {
        self.clone()
            .and(other.clone().negated())
            .or(self.negated().and(other))
    }

    pub fn select(self, then: Self, otherwise: Self) -> Self {
        if then.value.is_true() {
            self.or(otherwise)
        } else if otherwise.value.is_true() {
            self.negated().or(then)
        } else {
            self.clone().and(then).or(self.negated().and(otherwise))
        }
    }
}

/// When a switch on `tested` goes to `to`. `successors` are its default and then the targets of its `cases`.
pub fn switch_edge(
    function: &Function,
    tested: Symbolic,
    cases: &[ValueId],
    successors: &[BlockId],
    to: BlockId,
) -> Provided<Cond> {
    let is_default = successors[0] == to;
    let chosen = cases
        .iter()
        .zip(&successors[1..])
        .filter(|(_, next)| (**next == to) != is_default);
    let matches = Cond::any(chosen.map(|(&case, _)| {
        let constant = function[case].constant().unwrap_or(0);
        Cond::equal(&tested.expr, i128::from(constant))
    }));
    Provided {
        value: if is_default { !matches } else { matches },
        needs: tested.needs,
    }
}

/// Whether the pointers in `difference` only occur as distances from each other. An address by itself is
/// no small number.
pub fn is_relative(params: &Params, difference: &Expr) -> bool {
    let pointers = difference.filter(|term| term.mentions(&|var| params.is_pointer(var)));
    let coefficients = pointers.terms().iter().map(|term| term.coefficient);
    pointers.is_linear() && coefficients.sum::<i128>() == 0
}

/// Whether `compare`, whose operands are `difference` apart, asks if an invariant pointer is null or some global
/// sentinel. That distance is too large for a bounded parameter, so the whole test must become a Boolean parameter.
pub fn is_null_test(ir: RegionIr, params: &Params, compare: ValueId, difference: &Expr) -> bool {
    let info = &ir.function[compare];
    let is_constant = |&operand: &ValueId| {
        let opcode = &ir.function[operand].opcode;
        matches!(opcode, Opcode::Constant | Opcode::ConstantMemory)
    };
    matches!(
        info.opcode,
        Opcode::Compare(Comparison::Equal | Comparison::NotEqual)
    ) && info.operands.iter().any(is_constant)
        && !varies(difference)
        && difference.mentions(&|var| params.is_pointer(var))
}

/// An `icmp` of `a` and `b`, which have the type of `operand`.
pub fn comparison(
    ir: RegionIr,
    comparison: Comparison,
    a: Symbolic,
    b: Symbolic,
    operand: ValueId,
) -> Provided<Cond> {
    let bits = ir.bits(operand);
    let (signed, or_equal, swapped) = match comparison {
        Comparison::Less {
            signed,
            or_equal,
            swapped,
        } => (signed, or_equal, swapped),
        _ => {
            let difference = a.combine(&b, &a.expr - &b.expr).signed(bits);
            let equal = Provided {
                value: Cond::zero(difference.expr),
                needs: difference.needs,
            };
            return if comparison == Comparison::Equal {
                equal
            } else {
                equal.negated()
            };
        }
    };
    let (low, high) = if swapped { (b, a) } else { (a, b) };
    let less = if or_equal {
        Cond::le(&low.expr, &high.expr)
    } else {
        Cond::lt(&low.expr, &high.expr)
    };
    if ir.function[operand].is_pointer() {
        return Provided {
            value: less,
            needs: low
                .combine(&high, &low.expr - &high.expr)
                .signed(bits)
                .needs,
        };
    }
    let (low, high) = (low.signed(bits), high.signed(bits));
    let mut needs = merged(&[&low.needs, &high.needs]);
    if signed {
        return Provided { value: less, needs };
    }
    // As unsigned numbers, negative ones are the largest. The side that varies less is assumed not to be negative. The
    // other may well be, since `(unsigned)i < n` is how a range check is written.
    let unsteadiness = |expr: &Expr| {
        (
            expr.vars()
                .into_iter()
                .filter(|var| !var.is_param())
                .max_by_key(|var| (var.is_counter(), *var)),
            expr.size(),
        )
    };
    let high_is_steady = unsteadiness(&high.expr) <= unsteadiness(&low.expr);
    let steady = if high_is_steady {
        &high.expr
    } else {
        &low.expr
    };
    let is_negative = steady.as_constant().is_some_and(|constant| constant < 0);
    if steady.as_constant().is_none() {
        needs.push(Obligation::Holds(
            Cond::le(0, steady),
            AssumptionReason::NoWrap,
        ));
    }
    let value = match (high_is_steady, is_negative) {
        (true, false) => Cond::le(0, low.expr).and(less),
        (true, true) => Cond::le(0, low.expr).or(less),
        (false, false) => Cond::lt(high.expr, 0).or(less),
        (false, true) => Cond::lt(high.expr, 0).and(less),
    };
    Provided { value, needs }
}

/// Rewrites the test that ends a loop so that, once true, it stays true as `counter` rises from `origin`.
/// What that takes for granted is added to `needs`.
pub fn monotone_exit(
    exit: &Cond,
    counter: Var,
    origin: &Expr,
    needs: &mut Vec<Obligation>,
) -> Cond {
    let slope = |expr: &Expr| {
        expr.slope(counter)
            .and_then(|slope| slope.as_constant())
            .unwrap_or(0)
    };
    let fades = |part: &Cond| matches!(part, Cond::NonNegative(expr) if slope(expr) < 0);
    let mut assume = |condition: Cond, reason| needs.push(Obligation::Holds(condition, reason));
    match exit {
        Cond::Zero(expr) if slope(expr) != 0 => {
            let rising = expr * slope(expr).signum();
            let start = rising.with(counter, origin);
            assume(Cond::le(&start, 0), AssumptionReason::LoopsRun);
            assume(
                Cond::zero(start.modulo(slope(&rising))),
                AssumptionReason::NoWrap,
            );
            Cond::non_negative(rising)
        }
        Cond::All(parts) | Cond::Any(parts) if !parts.iter().all(fades) => {
            let is_all = matches!(exit, Cond::All(_));
            for part in parts.iter().filter(|part| fades(part)).cloned() {
                assume(if is_all { part } else { !part }, AssumptionReason::NoWrap);
            }
            let lasting: Vec<&Cond> = parts.iter().filter(|part| !fades(part)).collect();
            let lasting = lasting.iter().map(|&part| {
                if is_all && lasting.len() > 1 {
                    part.clone()
                } else {
                    monotone_exit(part, counter, origin, needs)
                }
            });
            if is_all {
                Cond::all(lasting)
            } else {
                Cond::any(lasting)
            }
        }
        _ => exit.clone(),
    }
}
