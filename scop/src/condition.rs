//! Conditions on integer expressions, with negation pushed into the comparisons.

use std::ops::Not;

use itertools::Itertools;

use crate::{Expr, Var};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cond {
    NonNegative(Expr),
    Zero(Expr),
    NonZero(Expr),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl Cond {
    pub const TRUE: Cond = Cond::All(Vec::new());
    pub const FALSE: Cond = Cond::Any(Vec::new());

    pub fn constant(value: bool) -> Cond {
        if value { Cond::TRUE } else { Cond::FALSE }
    }

    pub fn non_negative(expr: Expr) -> Cond {
        match expr.as_constant() {
            Some(value) => Cond::constant(value >= 0),
            None => Cond::NonNegative(expr),
        }
    }

    pub fn zero(expr: Expr) -> Cond {
        match expr.as_constant() {
            Some(value) => Cond::constant(value == 0),
            None => Cond::Zero(expr),
        }
    }

    pub fn le(low: impl Into<Expr>, high: impl Into<Expr>) -> Cond {
        Cond::non_negative(high.into() - low)
    }

    pub fn lt(low: impl Into<Expr>, high: impl Into<Expr>) -> Cond {
        Cond::non_negative(high.into() - low - 1)
    }

    pub fn equal(a: impl Into<Expr>, b: impl Into<Expr>) -> Cond {
        Cond::zero(a.into() - b)
    }

    /// Both ends are included.
    pub fn between(low: impl Into<Expr>, value: &Expr, high: impl Into<Expr>) -> Cond {
        Cond::le(low, value).and(Cond::le(value, high))
    }

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        let flat = parts.into_iter().flat_map(|part| {
            if let Cond::All(inner) = part {
                inner
            } else {
                vec![part]
            }
        });
        Cond::join(flat.unique().collect(), Cond::FALSE, Cond::All)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        let flat = parts.into_iter().flat_map(|part| {
            if let Cond::Any(inner) = part {
                inner
            } else {
                vec![part]
            }
        });
        Cond::join(flat.unique().collect(), Cond::TRUE, Cond::Any)
    }

    fn join(mut parts: Vec<Cond>, decisive: Cond, wrap: fn(Vec<Cond>) -> Cond) -> Cond {
        match parts.len() {
            _ if parts.contains(&decisive) => decisive,
            1 => parts.remove(0),
            _ => wrap(parts),
        }
    }

    pub fn and(self, other: Cond) -> Cond {
        Cond::all([self, other])
    }

    pub fn or(self, other: Cond) -> Cond {
        Cond::any([self, other])
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Cond::All(parts) if parts.is_empty() => Some(true),
            Cond::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        self.as_constant() == Some(true)
    }

    /// The conditions that must all hold.
    pub fn conjuncts(&self) -> &[Cond] {
        if let Cond::All(parts) = self {
            parts
        } else {
            std::slice::from_ref(self)
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Cond {
        match self {
            Cond::NonNegative(expr) => Cond::non_negative(change(expr)),
            Cond::Zero(expr) => Cond::zero(change(expr)),
            Cond::NonZero(expr) => !Cond::zero(change(expr)),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.map(change))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.map(change))),
        }
    }

    pub fn with(&self, var: Var, value: &Expr) -> Cond {
        self.map(&mut |expr| expr.with(var, value))
    }

    /// A condition without `var`, under which this one holds for all its values from `first` to `last`.
    pub fn throughout(&self, var: Var, first: &Expr, last: &Expr) -> Cond {
        let each = |parts: &[Cond]| {
            parts
                .iter()
                .map(|part| part.throughout(var, first, last))
                .collect_vec()
        };
        match self {
            _ if !self.uses(var) => self.clone(),
            Cond::NonNegative(expr) => Cond::non_negative(expr.range_over(var, first, last).0),
            Cond::Zero(expr) => Cond::all(each(&[Cond::le(0, expr), Cond::le(expr, 0)])),
            Cond::NonZero(expr) => Cond::any(each(&[Cond::lt(0, expr), Cond::lt(expr, 0)])),
            Cond::All(parts) => Cond::all(each(parts)),
            Cond::Any(parts) => Cond::any(each(parts)),
        }
    }

    pub fn visit_exprs(&self, visit: &mut dyn FnMut(&Expr)) {
        match self {
            Cond::NonNegative(expr) | Cond::Zero(expr) | Cond::NonZero(expr) => visit(expr),
            Cond::All(parts) | Cond::Any(parts) => {
                parts.iter().for_each(|part| part.visit_exprs(visit))
            }
        }
    }

    pub fn every_expr(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        let mut holds = true;
        self.visit_exprs(&mut |expr| holds &= test(expr));
        holds
    }

    pub fn mentions(&self, wanted: &dyn Fn(Var) -> bool) -> bool {
        !self.every_expr(&|expr| !expr.mentions(wanted))
    }

    pub fn uses(&self, var: Var) -> bool {
        self.mentions(&|other| other == var)
    }
}

impl Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        match self {
            Cond::NonNegative(expr) => Cond::NonNegative(-expr - 1),
            Cond::Zero(expr) => Cond::NonZero(expr),
            Cond::NonZero(expr) => Cond::Zero(expr),
            Cond::All(parts) => Cond::any(parts.into_iter().map(Not::not)),
            Cond::Any(parts) => Cond::all(parts.into_iter().map(Not::not)),
        }
    }
}
