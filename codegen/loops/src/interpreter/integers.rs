//! The values of bounds, subscripts and conditions.

use lory_scop::{Atom, Cond, Expr, LocalId, LoopId, Var};

pub struct Integers<'a> {
    params: &'a [i128],
    counters: Vec<i128>,
    locals: Vec<i128>,
    pub lane: u32,
}

fn set(values: &mut Vec<i128>, index: usize, value: i128) {
    values.resize(values.len().max(index + 1), 0);
    values[index] = value;
}

impl<'a> Integers<'a> {
    pub fn new(params: &'a [i128]) -> Self {
        Integers {
            params,
            counters: Vec::new(),
            locals: Vec::new(),
            lane: 0,
        }
    }

    pub fn set_counter(&mut self, id: LoopId, value: i128) {
        set(&mut self.counters, id.0, value);
    }

    pub fn set_local(&mut self, id: LocalId, value: i128) {
        set(&mut self.locals, id.0, value);
    }

    /// `Expr::evaluate` would build an expression for each step.
    pub fn value(&self, expr: &Expr) -> i128 {
        let terms = expr.terms().iter().map(|term| {
            let factors = term.factors.iter().map(|atom| self.atom(atom));
            term.coefficient * factors.product::<i128>()
        });
        terms.sum()
    }

    fn atom(&self, atom: &Atom) -> i128 {
        match atom {
            Atom::Var(Var::Param(id)) => self.params[id.0],
            Atom::Var(Var::Counter(id)) => self.counters[id.0],
            Atom::Var(Var::Local(id)) => self.locals[id.0],
            Atom::Var(Var::Lane) => self.lane.into(),
            Atom::Var(var) => panic!("{var:?} has no value in code"),
            Atom::Min(a, b) => self.value(a).min(self.value(b)),
            Atom::Max(a, b) => self.value(a).max(self.value(b)),
            Atom::FloorDiv(a, divisor) => self.value(a).div_euclid(*divisor),
            Atom::Select(condition, a, b) => self.value(if self.holds(condition) { a } else { b }),
        }
    }

    pub fn holds(&self, condition: &Cond) -> bool {
        match condition {
            Cond::NonNegative(expr) => self.value(expr) >= 0,
            Cond::Zero(expr) => self.value(expr) == 0,
            Cond::NonZero(expr) => self.value(expr) != 0,
            Cond::All(parts) => parts.iter().all(|part| self.holds(part)),
            Cond::Any(parts) => parts.iter().any(|part| self.holds(part)),
        }
    }
}
