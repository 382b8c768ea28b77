//! Integers and pointers as polynomials, modulo 2^64.
//!
//! A variable is a 64-bit node. It is an invariant, a loop's counter, or any other value, which counts as data.
//! A term has at most one that is not an invariant. Where a value is affine only piece by piece, such as
//! `(i + 1) % n` or `max(i - 1, 0)`, its form is that of one piece, and a [`Condition`] keeps the run within it.

use lory_scop::{Expr, Term, Type};

use super::conditions::{Condition, Progression};
use super::{Specializer, Unwrapped};
use crate::graph::{NodeId, Op, POINTER, VECTOR_LOOP};
use crate::operators::Signedness::{Signed, Unsigned};
use crate::operators::{Arithmetic, Cast, Predicate, Signedness};

/// Past these, a value counts as data. They keep products of coefficients within 128 bits.
const MAX_TERMS: usize = 24;
const MAX_DEGREE: usize = 6;
const MAX_COEFFICIENT: u128 = 1 << 62;
/// How far a value is followed to its operands.
const MAX_DEPTH: usize = 100;
/// Narrower integers wrap too often for a run to last.
const LEAST_UNWRAPPED_BITS: u32 = 32;
/// So does a remainder by a smaller constant.
const LEAST_PERIOD: i64 = 64;

#[derive(Clone)]
pub struct Form {
    pub expr: Expr,
    /// It equals the value, taken as a signed or unsigned number, and not only modulo that value's width.
    is_exact: bool,
}

fn exactly(expr: Expr) -> Option<Form> {
    Some(Form {
        expr,
        is_exact: true,
    })
}

pub fn width(ty: Type) -> Option<u32> {
    match ty {
        Type::Int(bits @ ..=64) => Some(bits),
        POINTER => Some(64),
        _ => None,
    }
}

impl Specializer<'_> {
    /// The value of `node`, which has a `width`.
    pub(super) fn exact(&mut self, node: NodeId, signedness: Signedness) -> Expr {
        let Form { expr, is_exact } = self.form(node, signedness);
        let bits = width(self.graph[node].ty).expect("it is an integer");
        if is_exact
            || (bits >= LEAST_UNWRAPPED_BITS && self.keep_within(&expr, signedness.range(bits)))
        {
            expr
        } else {
            self.variable(node, signedness)
        }
    }

    fn form(&mut self, node: NodeId, signedness: Signedness) -> Form {
        let is_whole = width(self.graph[node].ty) == Some(64);
        let signedness = if is_whole { Signed } else { signedness };
        if let Some(known) = self.forms.get(&(node, signedness)) {
            return known.clone();
        }
        self.depth += 1;
        let derived = (self.depth < MAX_DEPTH).then(|| self.derive(node, signedness));
        self.depth -= 1;
        let form = match derived.flatten().filter(|form| self.is_simple(&form.expr)) {
            Some(form) => Form {
                is_exact: form.is_exact || is_whole,
                ..form
            },
            None => Form {
                expr: self.variable(node, signedness),
                is_exact: true,
            },
        };
        self.forms.insert((node, signedness), form.clone());
        form
    }

    fn variable(&mut self, node: NodeId, signedness: Signedness) -> Expr {
        if width(self.graph[node].ty) == Some(64) {
            return node.var().into();
        }
        let op = Op::Cast {
            kind: Cast::Extend(signedness),
            no_signed_wrap: false,
        };
        let site = self.graph[node].site;
        let extended = self.graph.add(op, Type::INDEX, vec![node], site);
        extended.var().into()
    }

    fn is_simple(&self, expr: &Expr) -> bool {
        let is_simple = |term: &Term| {
            let changing = (term.factors.iter())
                .filter(|factor| factor.mentions(&|var| !self.is_invariant(var)));
            term.factors.len() <= MAX_DEGREE
                && term.coefficient.unsigned_abs() <= MAX_COEFFICIENT
                && changing.count() <= 1
        };
        expr.terms().len() <= MAX_TERMS && expr.terms().iter().all(is_simple)
    }

    fn derive(&mut self, id: NodeId, signedness: Signedness) -> Option<Form> {
        let node = self.graph[id].clone();
        let bits = width(node.ty)?;
        if let Some(&holds) = self.assumed.get(&id) {
            return exactly(signedness.extended(-i64::from(holds), 1).into());
        }
        match (node.op, &node.operands[..]) {
            (Op::Select, &[test, then, otherwise]) if self.assumed.contains_key(&test) => {
                Some(self.form(
                    if self.assumed[&test] { then } else { otherwise },
                    signedness,
                ))
            }
            (Op::Constant(value), _) => Some(Form {
                expr: i128::from(value).into(),
                is_exact: signedness == Signed || value >= 0,
            }),
            // A value that wraps before the loop is better taken as it is.
            (Op::Input(_), &[definition]) => {
                Some(self.form(definition, signedness)).filter(|form| form.is_exact)
            }
            (Op::Offset, &[pointer, bytes]) => {
                exactly(self.exact(pointer, Signed) + self.exact(bytes, Signed))
            }
            (
                Op::Cast {
                    kind: Cast::Extend(extension),
                    ..
                },
                &[narrow],
            ) => Some(Form {
                expr: self.exact(narrow, extension),
                is_exact: extension == Unsigned || signedness == Signed,
            }),
            (
                Op::Cast {
                    kind: Cast::Truncate,
                    no_signed_wrap,
                },
                &[wide],
            ) => {
                width(self.graph[wide].ty)?;
                let form = self.form(wide, signedness);
                Some(Form {
                    is_exact: form.is_exact && no_signed_wrap && signedness == Signed,
                    ..form
                })
            }
            (
                Op::Integer {
                    operator,
                    no_signed_wrap,
                },
                &[a, b],
            ) => match operator {
                Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul | Arithmetic::Shl => {
                    self.arithmetic(operator, [a, b], no_signed_wrap, signedness)
                }
                Arithmetic::Xor if self.graph[b].constant() == Some(-1) => {
                    let form = self.form(a, signedness);
                    Some(Form {
                        expr: -form.expr - 1,
                        is_exact: form.is_exact && signedness == Signed,
                    })
                }
                _ => {
                    let (expr, is_exact_as) = self.piece(operator, [a, b], bits)?;
                    let is_exact = is_exact_as.is_none_or(|only| only == signedness);
                    Some(Form { expr, is_exact })
                }
            },
            (Op::Select, &[condition, then, otherwise]) if self.graph[condition].is_invariant() => {
                self.invariant_choice(id, condition, [then, otherwise], signedness)
            }
            _ => None,
        }
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        operands: [NodeId; 2],
        no_signed_wrap: bool,
        signedness: Signedness,
    ) -> Option<Form> {
        let keeps_value = no_signed_wrap && signedness == Signed;
        let [a, b] = operands.map(|operand| match keeps_value {
            true => self.exact(operand, Signed),
            false => self.form(operand, signedness).expr,
        });
        let expr = match operator {
            Arithmetic::Add => a + b,
            Arithmetic::Sub => a - b,
            Arithmetic::Mul => a * b,
            _ => a * (1i128 << b.as_constant().filter(|by| (0..62).contains(by))?),
        };
        Some(Form {
            expr,
            is_exact: keeps_value,
        })
    }

    /// For a piecewise affine operation, the polynomial of one piece, which conditions then keep the run within. Also
    /// returns the signedness for which it is exact, or `None` for both.
    fn piece(
        &mut self,
        operator: Arithmetic,
        [a, b]: [NodeId; 2],
        bits: u32,
    ) -> Option<(Expr, Option<Signedness>)> {
        let (is_swappable, constant) = (operator.picks_an_operand(), self.graph[b].constant());
        let (a, b) = match self.graph[b].is_invariant() {
            _ if bits < LEAST_UNWRAPPED_BITS => return None,
            true => (a, b),
            false if is_swappable && self.graph[a].is_invariant() => (b, a),
            false => return None,
        };
        match operator {
            Arithmetic::SMin => self.unclamped(a, b, Signed, 1),
            Arithmetic::SMax => self.unclamped(a, b, Signed, 0),
            Arithmetic::UMin => self.unclamped(a, b, Unsigned, 1),
            Arithmetic::UMax => self.unclamped(a, b, Unsigned, 0),
            // InstCombine writes the extension of a truncated value as a pair of shifts, or as a mask.
            Arithmetic::AShr => {
                let shift = u32::try_from(constant?).ok().filter(|&by| by < bits)?;
                let shifted = self.form(a, Signed).expr;
                if shifted.content() % (1 << shift) != 0 {
                    return None;
                }
                let quotient = shifted.map_coefficients(|coefficient| coefficient >> shift);
                (self.keep_within(&quotient, Signed.range(bits - shift)))
                    .then_some((quotient, Some(Signed)))
            }
            Arithmetic::And if constant == Some(u32::MAX.into()) => {
                let value = self.form(a, Unsigned).expr;
                (self.keep_within(&value, Unsigned.range(32))).then_some((value, None))
            }
            _ if constant.is_some_and(|period| period < LEAST_PERIOD - 1) => None,
            Arithmetic::SRem | Arithmetic::URem | Arithmetic::And => {
                Some((self.within_period(operator, a, b, bits)?, None))
            }
            _ => None,
        }
    }

    /// `min(value, limit)` or `max(value, limit)` as plain `value`, for a run in which the clamp does nothing. `side` is 0
    /// if `limit` is the lower bound, and 1 if it is the upper.
    fn unclamped(
        &mut self,
        value: NodeId,
        limit: NodeId,
        signedness: Signedness,
        side: usize,
    ) -> Option<(Expr, Option<Signedness>)> {
        let expr = self.exact(value, signedness);
        let value = self.progression(&expr, VECTOR_LOOP)?;
        let mut bounds = self.constants(signedness.range(64));
        bounds[side] = self.widened(limit, signedness);
        self.require_of_piece(Condition::Within {
            value,
            bounds,
            signedness,
        });
        Some((expr, Some(signedness)))
    }

    /// `value % by`, or `value & by` for a mask of low bits, until it wraps.
    fn within_period(
        &mut self,
        operator: Arithmetic,
        value: NodeId,
        by: NodeId,
        bits: u32,
    ) -> Option<Expr> {
        let dividend = self.exact(value, Signed);
        let progression = self.progression(&dividend, VECTOR_LOOP)?;
        let [zero, one, greatest] = self.constants([0, 1, Signed.range(bits)[1]]);
        let by = self.widened(by, Signed);
        let period = match operator {
            Arithmetic::And => {
                let period = self.integer(Arithmetic::Add, by, one);
                let gaps = self.integer(Arithmetic::And, period, by);
                let is_mask = self.compare(Predicate::Equal, gaps, zero);
                self.require(Condition::Holds(is_mask));
                period
            }
            _ => by,
        };
        let is_positive = self.compare(Predicate::Less(Signed), zero, period);
        self.require(Condition::Holds(is_positive));
        let first = (self.graph).polynomial(progression.first.clone(), Type::INDEX, self.site);
        let step = progression.step;
        self.require_of_piece(Condition::Within {
            value: progression,
            bounds: [zero, greatest],
            signedness: Signed,
        });
        let start = match operator {
            Arithmetic::And => self.integer(Arithmetic::And, first, by),
            _ => self.integer(Arithmetic::URem, first, period),
        };
        let last = self.integer(Arithmetic::Sub, period, one);
        let first = Expr::from(start.var());
        self.require_of_piece(Condition::Within {
            value: Progression {
                first: first.clone(),
                step,
            },
            bounds: [zero, last],
            signedness: Signed,
        });
        Some(first + Expr::from(self.iteration().var()) * i128::from(step))
    }

    fn invariant_choice(
        &mut self,
        select: NodeId,
        condition: NodeId,
        sides: [NodeId; 2],
        signedness: Signedness,
    ) -> Option<Form> {
        if self.graph[select].is_invariant() {
            return None;
        }
        let [then, otherwise] = sides.map(|side| self.exact(side, signedness));
        let changing =
            |expr: &Expr| expr.filter(|term| term.mentions(&|var| !self.is_invariant(var)));
        let (moves, other_moves) = (changing(&then), changing(&otherwise));
        if moves == other_moves {
            // An address keeps a single pointer. Integers keep their common terms, which other addresses share.
            let (ty, common) = match self.graph[select].ty {
                POINTER if self.graph.base_of(&moves).is_none() => (POINTER, moves),
                _ => (Type::INDEX, otherwise.clone()),
            };
            let [then, otherwise] =
                [then, otherwise].map(|side| self.graph.polynomial(side - &common, ty, self.site));
            let choice = (self.graph).invariant(Op::Select, ty, vec![condition, then, otherwise]);
            return exactly(common + choice.var());
        }
        // A clamp that the source spells out: the run takes the side that moves.
        let is_border = self.borders.contains(&condition);
        let (holds, side) = match (moves.is_zero(), other_moves.is_zero()) {
            (false, true) if is_border => (condition, then),
            (true, false) if is_border => {
                let fails = self.graph.invariant(Op::Not, Type::BOOL, vec![condition]);
                (fails, otherwise)
            }
            _ => return None,
        };
        self.require(Condition::Holds(holds));
        exactly(side)
    }

    /// Keeps runs to where `expr` is within `range`, if it is affine in the counters and depends on no data.
    fn keep_within(&mut self, expr: &Expr, range: [i64; 2]) -> bool {
        if let Some(constant) = expr.as_constant() {
            return (range[0].into()..=range[1].into()).contains(&constant);
        }
        if let Some(value) = self.progression(expr, VECTOR_LOOP) {
            let bounds = self.constants(range);
            self.require(Condition::Within {
                value,
                bounds,
                signedness: Signed,
            });
            return true;
        }
        let changing =
            (NodeId::all_in(expr).into_iter()).filter(|&id| !self.graph[id].is_invariant());
        let is_affine = changing
            .map(|id| matches!(self.graph[id].op, Op::Counter(_)))
            .reduce(|a, b| a && b);
        let subscript = Unwrapped {
            value: expr.clone(),
            range,
        };
        if is_affine == Some(true) && !self.unwrapped.contains(&subscript) {
            self.unwrapped.push(subscript);
        }
        is_affine == Some(true)
    }
}
