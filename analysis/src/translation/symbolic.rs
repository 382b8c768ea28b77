//! Integers and pointers as polynomials in iterators and parameters.
//!
//! A value of `w` bits equals its polynomial modulo 2^w. Sums, products and truncations keep that for
//! free. Only extensions, comparisons and divisions need the true value, and there the polynomial gains
//! an obligation: that it fits, or is not negative.

use itertools::Itertools;
use llvm::ValueId;
use lory_scop::{AssumptionReason, Cond, Expr, Var};

use super::affine::is_affine;

/// What must hold in each iteration that uses a translated value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Obligation {
    /// The polynomial fits in a signed number of this many bits.
    Fits(Expr, u32),
    Holds(Cond, AssumptionReason),
}

/// A translation that is right wherever its obligations are met.
#[derive(Clone, Debug)]
pub struct Provided<T> {
    pub value: T,
    pub needs: Vec<Obligation>,
}

#[derive(Clone, Debug)]
pub struct Symbolic {
    pub expr: Expr,
    /// The polynomial is the signed value itself, and not only congruent to it.
    pub exact: bool,
    pub needs: Vec<Obligation>,
}

/// A translation, or else the IR value to blame for the failure.
pub type Translated<T> = Result<T, ValueId>;

impl Obligation {
    pub fn is_hopeless(&self) -> bool {
        matches!(self, Obligation::Holds(never, _) if *never == Cond::FALSE)
    }

    pub fn mentions_counters(&self) -> bool {
        match self {
            Obligation::Fits(expr, _) => expr.has_counters(),
            Obligation::Holds(condition, _) => condition.mentions(&Var::is_counter),
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Obligation {
        match self {
            Obligation::Fits(expr, bits) => Obligation::Fits(change(expr), *bits),
            Obligation::Holds(condition, reason) => {
                Obligation::Holds(condition.map(change), *reason)
            }
        }
    }

    /// The same obligation, for a value that only matters where `condition` holds.
    pub fn under(self, condition: &Cond) -> Obligation {
        match self {
            Obligation::Holds(required, reason) if condition.every_expr(&is_affine) => {
                Obligation::Holds((!condition.clone()).or(required), reason)
            }
            other => other,
        }
    }
}

impl<T> Provided<T> {
    /// `value`, without obligations.
    pub fn plain(value: T) -> Self {
        Provided {
            value,
            needs: Vec::new(),
        }
    }
}

/// The obligations of all `parts`, each once.
pub fn merged(parts: &[&[Obligation]]) -> Vec<Obligation> {
    parts.iter().copied().flatten().unique().cloned().collect()
}

impl Symbolic {
    pub fn plain(expr: impl Into<Expr>) -> Symbolic {
        Symbolic {
            expr: expr.into(),
            exact: true,
            needs: Vec::new(),
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Symbolic {
        Symbolic {
            expr: change(&self.expr),
            exact: self.exact,
            needs: self.needs.iter().map(|need| need.map(change)).collect(),
        }
    }

    pub fn assuming(mut self, condition: Cond, reason: AssumptionReason) -> Symbolic {
        self.needs
            .extend((!condition.is_true()).then_some(Obligation::Holds(condition, reason)));
        self
    }

    /// The value of `bits` bits read as a signed number, for which the polynomial must fit.
    pub fn signed(mut self, bits: u32) -> Symbolic {
        self.needs
            .extend((!self.exact).then(|| Obligation::Fits(self.expr.clone(), bits)));
        Symbolic {
            exact: true,
            ..self
        }
    }

    /// The value of `bits` bits read as an unsigned number, for which the polynomial must not be
    /// negative either.
    pub fn unsigned(self, bits: u32) -> Symbolic {
        let non_negative = Cond::non_negative(self.expr.clone());
        self.signed(bits)
            .assuming(non_negative, AssumptionReason::NoWrap)
    }

    /// `expr`, which is computed from `self` and `other` and so has the obligations of both.
    pub fn combine(&self, other: &Symbolic, expr: Expr) -> Symbolic {
        Symbolic {
            expr,
            exact: self.exact && other.exact,
            needs: merged(&[&self.needs, &other.needs]),
        }
    }

    pub fn with_expr(self, expr: Expr) -> Symbolic {
        Symbolic { expr, ..self }
    }

    /// The result of an operation of `bits` bits, which is exact only if it cannot wrap.
    pub fn wrapped(self, bits: u32, cannot_wrap: bool) -> Symbolic {
        let expr = self
            .expr
            .map_coefficients(|coefficient| coefficient << (128 - bits) >> (128 - bits));
        Symbolic {
            exact: expr.as_constant().is_some() || (self.exact && cannot_wrap && expr == self.expr),
            expr,
            ..self
        }
    }
}
