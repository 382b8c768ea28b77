//! Branch conditions as conditions on polynomials.

use llvm::{BlockId, Comparison, Opcode, ValueId, ValueType};
use lory_scop::{AssumptionReason, Cond, Expr, Var};

use super::choices::decided;
use super::symbolic::{Obligation, Provided, Symbolic, Symbols, Translated, merged};

/// Larger conditions count as data.
const MAX_COMPARISONS: usize = 32;

impl Provided<Cond> {
    fn negated(self) -> Self {
        Provided {
            value: !self.value,
            needs: self.needs,
        }
    }

    fn and(self, other: Self) -> Self {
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

    fn or(self, other: Self) -> Self {
        self.negated().and(other.negated()).negated()
    }
}

impl Symbols<'_> {
    /// When control goes from `from` to its successor `to`.
    pub fn edge_condition(&mut self, from: BlockId, to: BlockId) -> Translated<Provided<Cond>> {
        let terminator = &self.function[self.function.terminator(from)];
        let successors = &self.function[from].successors;
        match &terminator.opcode {
            _ if successors.iter().all(|&next| next == to) => Ok(Provided {
                value: Cond::TRUE,
                needs: Vec::new(),
            }),
            Opcode::Switch(cases)
                if cases.len() <= MAX_COMPARISONS && self.bits(terminator.operands[0]) > 1 =>
            {
                let tested = self
                    .at(terminator.operands[0], from)?
                    .signed(self.bits(terminator.operands[0]));
                let is_default = successors[0] == to;
                let chosen = cases
                    .iter()
                    .zip(&successors[1..])
                    .filter(|(_, next)| (**next == to) != is_default);
                let matches = Cond::any(chosen.map(|(&case, _)| {
                    Cond::equal(
                        &tested.expr,
                        i128::from(self.function[case].constant().unwrap_or(0)),
                    )
                }));
                Ok(Provided {
                    value: if is_default { !matches } else { matches },
                    needs: tested.needs,
                })
            }
            Opcode::Branch => {
                let condition = self.condition(terminator.operands[0], from)?;
                Ok(if successors[0] == to {
                    condition
                } else {
                    condition.negated()
                })
            }
            _ => Err(terminator.operands[0]),
        }
    }

    /// The truth of `value` for a user in `block`.
    pub fn condition(&mut self, value: ValueId, block: BlockId) -> Translated<Provided<Cond>> {
        let defining = self.function[value].block.unwrap_or(self.cfg.entering);
        if self.function[value].ty != ValueType::Int(1)
            || !self
                .cfg
                .loops_of(block)
                .starts_with(self.cfg.loops_of(defining))
        {
            return Err(value);
        }
        if let Some(known) = self.conditions.get(&value) {
            return known.clone();
        }
        let is_small = |found: &Provided<Cond>| {
            let mut comparisons = 0;
            found.value.visit_exprs(&mut |_| comparisons += 1);
            comparisons <= MAX_COMPARISONS
        };
        let translated = self
            .nested(value, |this| this.logic(value, defining))
            .and_then(|found| {
                if is_small(&found) {
                    Ok(found)
                } else {
                    Err(value)
                }
            });
        let flag = |id| Provided {
            value: Cond::le(1, id),
            needs: Vec::new(),
        };
        let result = translated.or_else(|cause| self.invariant(value).map(flag).ok_or(cause));
        self.conditions.insert(value, result.clone());
        result
    }

    fn logic(&mut self, value: ValueId, block: BlockId) -> Translated<Provided<Cond>> {
        let info = &self.function[value];
        let mut operand = |index: usize| self.condition(info.operands[index], block);
        Ok(match info.opcode {
            Opcode::ConstantInt(constant) => Provided {
                value: Cond::constant(constant != 0),
                needs: Vec::new(),
            },
            Opcode::Freeze => operand(0)?,
            _ if info.is_phi() => self.flipped_flag(value)?,
            Opcode::And => operand(0)?.and(operand(1)?),
            Opcode::Or => operand(0)?.or(operand(1)?),
            Opcode::Xor => {
                let (a, b) = (operand(0)?, operand(1)?);
                a.clone().and(b.clone().negated()).or(a.negated().and(b))
            }
            Opcode::Select => match (operand(0)?, operand(1)?, operand(2)?) {
                (test, then, otherwise) if then.value.is_true() => test.or(otherwise),
                (test, then, otherwise) if otherwise.value.is_true() => test.negated().or(then),
                (test, then, otherwise) => test.clone().and(then).or(test.negated().and(otherwise)),
            },
            Opcode::Trunc => {
                let number = self.at(info.operands[0], block)?;
                Provided {
                    value: Cond::equal(self.folded(number.expr.modulo(2)), 1),
                    needs: number.needs,
                }
            }
            Opcode::Compare(comparison) if self.bits(info.operands[0]) > 1 => {
                let (mut a, mut b) = (
                    self.at(info.operands[0], block)?,
                    self.at(info.operands[1], block)?,
                );
                if let Some(length) = self.row_length(&a.expr, &b.expr) {
                    (a.expr, b.expr) = (length, Expr::default());
                }
                // An address by itself is no small number, so a test for null is left as a flag.
                let pointers = (&a.expr - &b.expr)
                    .filter(|term| term.mentions(&|var| self.params.is_pointer(var)));
                let is_difference = pointers.is_linear()
                    && pointers
                        .terms()
                        .iter()
                        .map(|term| term.coefficient)
                        .sum::<i128>()
                        == 0;
                if !is_difference || self.rows.is_mentioned(&(&a.expr - &b.expr)) {
                    return Err(value);
                }
                self.comparison(comparison, a, b, info.operands[0])
            }
            _ => return Err(value),
        })
    }

    /// A loop's flag that each iteration negates, which is what LLVM makes of a counter's parity.
    fn flipped_flag(&mut self, phi: ValueId) -> Translated<Provided<Cond>> {
        let header = self.function[phi].block.ok_or(phi)?;
        let id = self.cfg.loop_headed_by(self.function, header).ok_or(phi)?;
        let (first, next) = self.start_and_next(phi, id).ok_or(phi)?;
        let next = &self.function[next];
        let is_true = |value: ValueId| self.function[value].constant().is_some_and(|bit| bit != 0);
        if next.opcode != Opcode::Xor || next.operands[0] != phi || !is_true(next.operands[1]) {
            return Err(phi);
        }
        let Provided {
            value: start,
            needs,
        } = self.condition(first, header)?;
        let is_even = Cond::zero((Expr::from(Var::Counter(id)) - self.origin(id)).modulo(2));
        Ok(Provided {
            value: start
                .clone()
                .and(is_even.clone())
                .or((!start).and(!is_even)),
            needs,
        })
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        a: Symbolic,
        b: Symbolic,
        operand: ValueId,
    ) -> Provided<Cond> {
        let bits = self.bits(operand);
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
        if self.function[operand].is_pointer() {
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
        // Unsigned, negative numbers are the largest. The steadier side is assumed not to be one; the
        // other may well be, since that is how a range check is written.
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
