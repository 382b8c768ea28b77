//! Parameters, polynomials and conditions, in 64 bits. Within the run-time check, each operation that
//! could overflow says whether it did.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value};
use lory_scop::{Atom, Cond, Expr, LocalId, ParamId, ParamSource, Scop, Term, Type, Var};

use super::builder::{Builder, source};
use super::control::Variable;
use super::lanes::{alike, blend};

/// Evaluates expressions, given the values of their variables.
#[derive(Clone)]
pub struct Integers<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    scop: &'a Scop,
    /// The parameters as they are in the source, and as numbers.
    params: HashMap<ParamId, Value<'ir>>,
    numbers: HashMap<ParamId, Number<'ir>>,
    /// While the check is built: whether any of its arithmetic has overflowed.
    overflow: Option<Value<'ir>>,
    /// The variables of loops and `Let`s, which hide those of `Set`s.
    bound: HashMap<LocalId, Value<'ir>>,
    assigned: HashMap<LocalId, Variable<'ir>>,
    /// What `Var::Lane` stands for: all lanes, or one.
    pub lane: Option<Value<'ir>>,
}

#[derive(Clone, Copy)]
struct Number<'ir> {
    value: Value<'ir>,
    /// As a signed number it fits in this many bits, or else the check fails anyway.
    bits: u32,
}

/// The value that a parameter has outside a branch in which it is constant.
pub struct Hidden<'ir>(ParamId, Number<'ir>);

impl<'a, 'ir> Integers<'a, 'ir> {
    /// At the start of the check.
    pub fn new(ir: Builder<'a, 'ir>, scop: &'a Scop) -> Self {
        Integers {
            ir,
            scop,
            params: HashMap::new(),
            numbers: HashMap::new(),
            overflow: Some(ir.truth(false)),
            bound: HashMap::new(),
            assigned: HashMap::new(),
            lane: None,
        }
    }

    /// The same values for a function that this one calls, without the variables in this one's frame.
    pub fn in_function(&self, ir: Builder<'a, 'ir>) -> Self {
        Integers {
            ir,
            assigned: HashMap::new(),
            ..self.clone()
        }
    }

    /// Whether anything has overflowed since this was last asked.
    pub fn take_overflow(&mut self) -> Value<'ir> {
        let overflow = self.overflow.replace(self.ir.truth(false));
        overflow.expect("this is within the check")
    }

    /// From here on, nothing can overflow, and all parameters are known.
    pub fn end_check(&mut self) {
        self.overflow = None;
    }

    pub fn bind(&mut self, var: LocalId, value: Value<'ir>) {
        self.bound.insert(var, value);
    }

    /// Makes a parameter constant, if `condition` gives its value. No pass before the vectorizers propagates that.
    pub fn assume(&mut self, condition: &Cond) -> Option<Hidden<'ir>> {
        let Cond::Zero(difference) = condition else {
            return None;
        };
        let constant = difference.constant_term();
        let (var, value) = [1, -1].into_iter().find_map(|sign| {
            Some((((difference - constant) * sign).as_var()?, -constant * sign))
        })?;
        let Var::Param(id) = var else { return None };
        let (outside, number) = (*self.numbers.get(&id)?, self.constant(value));
        self.numbers.insert(id, number);
        Some(Hidden(id, outside))
    }

    pub fn restore(&mut self, hidden: Option<Hidden<'ir>>) {
        (self.numbers).extend(hidden.map(|Hidden(id, number)| (id, number)));
    }

    pub fn assign(&mut self, var: LocalId, value: Value<'ir>) {
        self.bound.remove(&var);
        match self.assigned.get(&var) {
            Some(variable) => variable.set(self.ir, value),
            None => _ = self.assigned.insert(var, Variable::new(self.ir, value)),
        }
    }

    /// Computes a parameter for the code after the check, also as a number if it can be one.
    pub fn compute_param(&mut self, id: ParamId) {
        match self.scop.params[id].ty {
            Type::Int(..=64) | Type::Pointer { .. } => _ = self.param_number(id),
            _ => _ = self.param(id),
        }
    }

    /// Computed at its first use, which is always within the check.
    pub fn param(&mut self, id: ParamId) -> Value<'ir> {
        if let Some(&known) = self.params.get(&id) {
            return known;
        }
        assert!(
            self.overflow.is_some(),
            "parameters are computed by the check"
        );
        let param = &self.scop.params[id];
        let value = match &param.source {
            ParamSource::Input(value) => self.ir.source_value(source(*value)),
            ParamSource::Load {
                base,
                offset,
                align,
                ..
            } => {
                let base = self.param(*base);
                let address = self.displaced(base, offset);
                self.ir.load(self.ir.ty(param.ty, 1), address, *align, None)
            }
            ParamSource::Apply {
                operation,
                operands,
            } => {
                let operands = operands
                    .iter()
                    .map(|&operand| self.param(operand))
                    .collect_vec();
                self.ir
                    .repeat(
                        source(self.scop.operations[*operation].template),
                        &operands,
                        1,
                    )
                    .expect("a parameter has a value")
            }
            ParamSource::Derived(expr) => {
                let number = self.number(expr);
                self.numbers.insert(
                    id,
                    Number {
                        bits: number.bits.min(param.bits),
                        ..number
                    },
                );
                number.value
            }
            ParamSource::Quotient { dividend, divisor } => {
                let positive = Expr::max_of(divisor.clone(), 1.into());
                let [dividend, divisor] = [dividend, &positive].map(|expr| self.integer(expr));
                self.ir.binary(Op::SDiv, dividend, divisor)
            }
        };
        self.params.insert(id, value);
        value
    }

    fn param_number(&mut self, id: ParamId) -> Number<'ir> {
        let (raw, param) = (self.param(id), &self.scop.params[id]);
        if let Some(&known) = self.numbers.get(&id) {
            return known;
        }
        let index = self.ir.int_type(64);
        let wide = if raw.is_pointer_value() {
            self.ir.cast(Op::PtrToInt, raw, index)
        } else {
            self.ir.resize(raw, index, param.ty != Type::BOOL)
        };
        // The value may be poison if the source never branches on it, and the check does.
        let number = Number {
            value: self.ir.freeze(wide),
            bits: param.bits,
        };
        self.numbers.insert(id, number);
        number
    }

    pub fn integer(&mut self, expr: &Expr) -> Value<'ir> {
        self.number(expr).value
    }

    fn constant(&mut self, value: i128) -> Number<'ir> {
        let bits = 129 - value.max(!value).leading_zeros();
        if bits > 64 && self.overflow.is_some() {
            self.overflow = Some(self.ir.truth(true));
        }
        Number {
            value: self.ir.index(value as i64),
            bits: bits.min(64),
        }
    }

    fn arithmetic(&mut self, op: Op, a: Number<'ir>, b: Number<'ir>) -> Number<'ir> {
        let bits = if op == Op::Mul {
            a.bits + b.bits
        } else {
            a.bits.max(b.bits) + 1
        };
        let [a, b] = alike(self.ir, [a.value, b.value]);
        let Some(overflow) = self.overflow.filter(|_| bits > 64) else {
            return Number {
                value: self.ir.binary(op, a, b),
                bits: bits.min(64),
            };
        };
        let name = match op {
            Op::Add => "llvm.sadd.with.overflow",
            Op::Sub => "llvm.ssub.with.overflow",
            _ => "llvm.smul.with.overflow",
        };
        let pair = self
            .ir
            .intrinsic(name, &[a.get_type()], &[a, b])
            .expect("it returns a pair");
        self.overflow = Some(self.ir.binary(Op::Or, overflow, self.ir.field(pair, 1)));
        Number {
            value: self.ir.field(pair, 0),
            bits: 64,
        }
    }

    fn number(&mut self, expr: &Expr) -> Number<'ir> {
        let mut sum = None;
        // What changes least is added first, so that LLVM can hoist it.
        for term in expr
            .terms()
            .iter()
            .sorted_by_key(|term| (term.factors.is_empty(), volatility(term)))
        {
            let subtracts = sum.is_some() && term.coefficient < 0 && !term.factors.is_empty();
            let product = self.product(
                &term.factors,
                if subtracts {
                    -term.coefficient
                } else {
                    term.coefficient
                },
            );
            sum = Some(sum.map_or(product, |sum| {
                self.arithmetic(if subtracts { Op::Sub } else { Op::Add }, sum, product)
            }));
        }
        sum.unwrap_or_else(|| self.constant(0))
    }

    fn product(&mut self, factors: &[Atom], coefficient: i128) -> Number<'ir> {
        let mut product =
            (coefficient != 1 || factors.is_empty()).then(|| self.constant(coefficient));
        for atom in factors.iter().rev() {
            let factor = self.atom(atom);
            product =
                Some(product.map_or(factor, |product| self.arithmetic(Op::Mul, factor, product)));
        }
        product.expect("a term has a coefficient or a factor")
    }

    fn atom(&mut self, atom: &Atom) -> Number<'ir> {
        match atom {
            Atom::Var(Var::Param(id)) => self.param_number(*id),
            Atom::Var(var) => Number {
                value: self.local(*var),
                bits: 64,
            },
            Atom::Min(a, b) | Atom::Max(a, b) => {
                let (a, b) = (self.number(a), self.number(b));
                let (name, operands) = (
                    if matches!(atom, Atom::Min(..)) {
                        "llvm.smin"
                    } else {
                        "llvm.smax"
                    },
                    alike(self.ir, [a.value, b.value]),
                );
                Number {
                    value: self
                        .ir
                        .intrinsic(name, &[operands[0].get_type()], &operands)
                        .expect("it has a value"),
                    bits: a.bits.max(b.bits),
                }
            }
            Atom::FloorDiv(a, divisor) => {
                let (ir, a, by) = (self.ir, self.number(a), self.constant(*divisor));
                let [value, divisor_value, log, sign_shift] = alike(
                    self.ir,
                    [
                        a.value,
                        by.value,
                        self.ir.index(divisor.ilog2().into()),
                        self.ir.index(63),
                    ],
                );
                if divisor.count_ones() == 1 {
                    return Number {
                        value: ir.binary(Op::AShr, value, log),
                        ..a
                    };
                }
                // For a negative `a`, the floor of `a / d` is `!(!a / d)`.
                let sign = ir.binary(Op::AShr, value, sign_shift);
                Number {
                    value: ir.binary(
                        Op::Xor,
                        ir.binary(Op::UDiv, ir.binary(Op::Xor, value, sign), divisor_value),
                        sign,
                    ),
                    ..a
                }
            }
            Atom::Select(condition, a, b) => {
                let (condition, a, b) = (self.condition(condition), self.number(a), self.number(b));
                Number {
                    value: blend(self.ir, condition, a.value, b.value),
                    bits: a.bits.max(b.bits),
                }
            }
        }
    }

    fn local(&self, var: Var) -> Value<'ir> {
        match var {
            Var::Lane => self.lane.expect("only vector code has lanes"),
            Var::Local(id) => match self.bound.get(&id) {
                Some(&value) => value,
                None => self.assigned[&id].get(self.ir),
            },
            _ => panic!("{var:?} has no value in generated code"),
        }
    }

    pub fn condition(&mut self, condition: &Cond) -> Value<'ir> {
        let (predicate, expr) = match condition {
            Cond::NonNegative(expr) => (IntPredicate::SGE, expr),
            Cond::Zero(expr) => (IntPredicate::EQ, expr),
            Cond::NonZero(expr) => (IntPredicate::NE, expr),
            Cond::All(parts) | Cond::Any(parts) => {
                let is_all = matches!(condition, Cond::All(_));
                let values = parts.iter().map(|part| self.condition(part)).collect_vec();
                let join = |a, b| {
                    let [a, b] = alike(self.ir, [a, b]);
                    self.ir.binary(if is_all { Op::And } else { Op::Or }, a, b)
                };
                return values
                    .into_iter()
                    .reduce(join)
                    .unwrap_or(self.ir.truth(is_all));
            }
        };
        let left = expr.filter(|term| term.coefficient > 0);
        let (left, right) = (self.integer(&left), self.integer(&(&left - expr)));
        let [left, right] = alike(self.ir, [left, right]);
        self.ir.compare(predicate, left, right)
    }

    /// `pointer` plus `bytes`, in steps that LLVM can hoist and share.
    pub fn displaced(&mut self, mut pointer: Value<'ir>, bytes: &Expr) -> Value<'ir> {
        let rank = |term: &Term| (term.factors.is_empty(), volatility(term));
        for (_, terms) in &bytes
            .terms()
            .iter()
            .cloned()
            .sorted_by_key(rank)
            .chunk_by(rank)
        {
            let step = self.integer(&Expr::from_terms(terms));
            pointer = self.ir.offset(pointer, step);
        }
        pointer
    }

    /// The value of an `Op::Index`: `expr` as an integer or pointer of type `ty`.
    pub fn typed(&mut self, expr: &Expr, ty: Type) -> Value<'ir> {
        let is_base = |var: &Var| matches!(var, Var::Param(id) if self.scop.params[*id].ty == ty);
        let base = expr
            .terms()
            .iter()
            .filter(|term| term.coefficient == 1)
            .filter_map(Term::as_var)
            .find(is_base);
        match (base, ty) {
            (Some(Var::Param(id)), _) if expr.as_var().is_some() => self.param(id),
            (Some(Var::Param(id)), Type::Pointer { .. }) => {
                let base = self.param(id);
                self.displaced(base, &(expr - id))
            }
            _ => {
                let value = self.integer(expr);
                let wanted = self.ir.ty(ty, self.ir.lanes(value));
                if matches!(ty, Type::Pointer { .. }) {
                    self.ir.cast(Op::IntToPtr, value, wanted)
                } else {
                    self.ir.resize(value, wanted, true)
                }
            }
        }
    }
}

/// The innermost variable that a term depends on.
fn volatility(term: &Term) -> Option<Var> {
    Expr::from(term.clone())
        .vars()
        .into_iter()
        .rfind(|var| !var.is_param())
}
