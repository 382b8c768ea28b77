//! Integer polynomials in a canonical form. Subscripts, loop bounds and run-time checks all use them,
//! so two expressions that are equal as polynomials compare equal.

use std::cmp::{Ordering, Reverse};
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

use num_integer::Integer;
use smallvec::{SmallVec, smallvec};

use crate::{Cond, LocalId, LoopId, ParamId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Var {
    /// The iterator of a source loop. It rises by one in each iteration.
    Counter(LoopId),
    /// In a dependence, the iterator of the instance that must come second.
    TargetCounter(LoopId),
    Local(LocalId),
    /// The position within a vector.
    Lane,
    Param(ParamId),
    /// A placeholder that never leaves the function that made it.
    Symbol(usize),
}

/// A factor of a term.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Var(Var),
    Min(Expr, Expr),
    Max(Expr, Expr),
    /// Rounds down. The divisor is above one.
    FloorDiv(Expr, i128),
    Select(Rc<Cond>, Expr, Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// Sorted; empty in the constant term.
    pub factors: SmallVec<[Atom; 1]>,
    pub coefficient: i128,
}

/// A sum of terms, highest degree first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(Rc<[Term]>);

impl Term {
    fn order(&self, other: &Term) -> Ordering {
        (Reverse(self.factors.len()), &self.factors)
            .cmp(&(Reverse(other.factors.len()), &other.factors))
    }

    pub fn mentions(&self, wanted: &dyn Fn(Var) -> bool) -> bool {
        self.factors.iter().any(|atom| atom.mentions(wanted))
    }

    /// The variable, if the term is a multiple of one.
    pub fn as_var(&self) -> Option<Var> {
        match self.factors[..] {
            [Atom::Var(var)] => Some(var),
            _ => None,
        }
    }

    /// The exact quotient of the factors, leaving the coefficients aside.
    pub fn without_factors(&self, divisor: &[Atom]) -> Option<Term> {
        let mut quotient = self.clone();
        for factor in divisor {
            let position = quotient.factors.iter().position(|atom| atom == factor)?;
            quotient.factors.remove(position);
        }
        Some(quotient)
    }
}

impl Atom {
    pub fn mentions(&self, wanted: &dyn Fn(Var) -> bool) -> bool {
        let mut found = false;
        self.visit_vars(&mut |var| found |= wanted(var));
        found
    }

    fn visit_vars(&self, visit: &mut dyn FnMut(Var)) {
        match self {
            Atom::Var(var) => visit(*var),
            Atom::Min(a, b) | Atom::Max(a, b) => {
                [a, b].iter().for_each(|side| side.visit_vars(visit))
            }
            Atom::FloorDiv(a, _) => a.visit_vars(visit),
            Atom::Select(condition, a, b) => {
                condition.visit_exprs(&mut |operand| operand.visit_vars(visit));
                [a, b].iter().for_each(|side| side.visit_vars(visit));
            }
        }
    }

    /// The same operation on changed operands.
    pub fn map_operands(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Expr {
        match self {
            Atom::Var(var) => (*var).into(),
            Atom::Min(a, b) => Expr::min_of(change(a), change(b)),
            Atom::Max(a, b) => Expr::max_of(change(a), change(b)),
            Atom::FloorDiv(a, divisor) => change(a).floor_div(*divisor),
            Atom::Select(condition, a, b) => {
                Expr::select(condition.map(change), change(a), change(b))
            }
        }
    }
}

impl Expr {
    pub fn from_terms(terms: impl IntoIterator<Item = Term>) -> Expr {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_by(Term::order);
        terms.dedup_by(|next, kept| {
            let same = next.factors == kept.factors;
            if same {
                kept.coefficient += next.coefficient;
            }
            same
        });
        terms.retain(|term| term.coefficient != 0);
        Expr(terms.into())
    }

    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.0
            .iter()
            .all(|term| term.factors.is_empty())
            .then(|| self.constant_term())
    }

    pub fn as_var(&self) -> Option<Var> {
        match &self.0[..] {
            [term] if term.coefficient == 1 => term.as_var(),
            _ => None,
        }
    }

    pub fn constant_term(&self) -> i128 {
        self.0
            .last()
            .filter(|term| term.factors.is_empty())
            .map_or(0, |term| term.coefficient)
    }

    /// The constant that multiplies `var` alone.
    pub fn coefficient(&self, var: Var) -> i128 {
        self.0
            .iter()
            .find(|term| term.as_var() == Some(var))
            .map_or(0, |term| term.coefficient)
    }

    /// By how much the value grows when `var` grows by one, if that is the same everywhere along it.
    pub fn slope(&self, var: Var) -> Option<Expr> {
        let varying = self
            .0
            .iter()
            .filter(|term| term.mentions(&|other| other == var));
        let quotients: Option<Vec<Term>> = varying
            .map(|term| term.without_factors(&[Atom::Var(var)]))
            .collect();
        Some(Expr::from_terms(quotients?)).filter(|slope| !slope.uses(var))
    }

    /// The terms that `keep` accepts.
    pub fn filter(&self, keep: impl Fn(&Term) -> bool) -> Expr {
        Expr(self.0.iter().filter(|term| keep(term)).cloned().collect())
    }

    pub fn map_coefficients(&self, change: impl Fn(i128) -> i128) -> Expr {
        let changed = |term: &Term| Term {
            factors: term.factors.clone(),
            coefficient: change(term.coefficient),
        };
        Expr::from_terms(self.0.iter().map(changed))
    }

    /// The greatest common divisor of the coefficients; zero for zero.
    pub fn content(&self) -> i128 {
        self.0
            .iter()
            .fold(0, |divisor, term| divisor.gcd(&term.coefficient))
    }

    /// A sum of multiples of variables, and a constant.
    pub fn is_linear(&self) -> bool {
        self.0
            .iter()
            .all(|term| term.factors.is_empty() || term.as_var().is_some())
    }

    pub fn visit_vars(&self, visit: &mut dyn FnMut(Var)) {
        self.0
            .iter()
            .flat_map(|term| &term.factors)
            .for_each(|atom| atom.visit_vars(visit));
    }

    /// Sorted, each once.
    pub fn vars(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        self.visit_vars(&mut |var| vars.push(var));
        vars.sort();
        vars.dedup();
        vars
    }

    pub fn mentions(&self, wanted: &dyn Fn(Var) -> bool) -> bool {
        self.0.iter().any(|term| term.mentions(wanted))
    }

    pub fn uses(&self, var: Var) -> bool {
        self.mentions(&|other| other == var)
    }

    pub fn has_counters(&self) -> bool {
        self.mentions(&Var::is_counter)
    }

    /// Replaces each outermost atom for which `replace` has an answer.
    pub fn map_atoms(&self, replace: &mut dyn FnMut(&Atom) -> Option<Expr>) -> Expr {
        let mut terms = Vec::with_capacity(self.0.len());
        for term in self.0.iter() {
            let mut kept = Term {
                factors: SmallVec::new(),
                coefficient: term.coefficient,
            };
            let mut replaced: SmallVec<[Expr; 2]> = SmallVec::new();
            for atom in &term.factors {
                match (replace(atom), atom) {
                    (Some(expr), _) => replaced.push(expr),
                    (None, Atom::Var(_)) => kept.factors.push(atom.clone()),
                    (None, _) => {
                        replaced.push(atom.map_operands(&mut |operand| operand.map_atoms(replace)))
                    }
                }
            }
            if replaced.is_empty() {
                terms.push(kept);
            } else {
                terms.extend_from_slice(replaced.iter().fold(Expr::from(kept), Mul::mul).terms());
            }
        }
        Expr::from_terms(terms)
    }

    pub fn substitute(&self, value_of: &dyn Fn(Var) -> Option<Expr>) -> Expr {
        self.map_atoms(&mut |atom| {
            if let Atom::Var(var) = atom {
                value_of(*var)
            } else {
                None
            }
        })
    }

    pub fn with(&self, var: Var, value: &Expr) -> Expr {
        if self.uses(var) {
            self.substitute(&|other| (other == var).then(|| value.clone()))
        } else {
            self.clone()
        }
    }

    /// The same expression of a dependence's target instance.
    pub fn at_target(&self) -> Expr {
        self.substitute(&|var| {
            if let Var::Counter(id) = var {
                Some(Var::TargetCounter(id).into())
            } else {
                None
            }
        })
    }

    pub fn evaluate(&self, value_of: &dyn Fn(Var) -> i128) -> i128 {
        self.substitute(&|var| Some(value_of(var).into()))
            .constant_term()
    }

    pub fn min_of(a: Expr, b: Expr) -> Expr {
        match (&a - &b).as_constant() {
            Some(difference) if difference <= 0 => a,
            Some(_) => b,
            None if a < b => Atom::Min(a, b).into(),
            None => Atom::Min(b, a).into(),
        }
    }

    pub fn max_of(a: Expr, b: Expr) -> Expr {
        match (&a - &b).as_constant() {
            Some(difference) if difference >= 0 => a,
            Some(_) => b,
            None if a < b => Atom::Max(a, b).into(),
            None => Atom::Max(b, a).into(),
        }
    }

    pub fn least(candidates: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        Expr::reduce_unlike(candidates, Expr::min_of)
    }

    pub fn greatest(candidates: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        Expr::reduce_unlike(candidates, Expr::max_of)
    }

    /// Reduces `candidates` with `pick`. Those that differ by a constant are compared first, so that they fold: `n`,
    /// `m` and `n - 1` have the minimum `min(n - 1, m)`.
    fn reduce_unlike(
        candidates: impl IntoIterator<Item = Expr>,
        pick: fn(Expr, Expr) -> Expr,
    ) -> Option<Expr> {
        let mut unlike: Vec<Expr> = Vec::new();
        for candidate in candidates {
            match unlike
                .iter_mut()
                .find(|other| (&**other - &candidate).as_constant().is_some())
            {
                Some(other) => *other = pick(other.clone(), candidate),
                None => unlike.push(candidate),
            }
        }
        unlike.into_iter().reduce(pick)
    }

    pub fn select(condition: Cond, then: Expr, otherwise: Expr) -> Expr {
        match condition.as_constant() {
            Some(false) => otherwise,
            Some(true) => then,
            None if then == otherwise => then,
            None => Atom::Select(Rc::new(condition), then, otherwise).into(),
        }
    }

    /// `divisor` is positive.
    pub fn floor_div(&self, divisor: i128) -> Expr {
        let whole = self.filter(|term| term.coefficient % divisor == 0);
        let rest = self - &whole;
        let rounded = match rest.as_constant() {
            Some(constant) => Expr::from(constant.div_euclid(divisor)),
            None => {
                let common = rest
                    .filter(|term| !term.factors.is_empty())
                    .content()
                    .gcd(&divisor);
                Atom::FloorDiv(
                    rest.map_coefficients(|c| c.div_euclid(common)),
                    divisor / common,
                )
                .into()
            }
        };
        whole.map_coefficients(|coefficient| coefficient / divisor) + rounded
    }

    pub fn ceil_div(&self, divisor: i128) -> Expr {
        (self + (divisor - 1)).floor_div(divisor)
    }

    /// In `0..divisor`, for negative values too.
    pub fn modulo(&self, divisor: i128) -> Expr {
        self - self.floor_div(divisor) * divisor
    }

    pub fn abs(&self) -> Expr {
        Expr::max_of(self.clone(), -self)
    }

    /// Safe bounds on the value while `var` goes from `first` to `last`. It must be affine in `var`.
    pub fn range_over(&self, var: Var, first: &Expr, last: &Expr) -> (Expr, Expr) {
        let range = |expr: &Expr| expr.range_over(var, first, last);
        let steady = self.filter(|term| !term.mentions(&|other| other == var));
        let (mut least, mut greatest) = (steady.clone(), steady.clone());
        for term in (self - steady).terms() {
            let (low, high) = match &term.factors[..] {
                [Atom::Var(_)] => (first.clone(), last.clone()),
                [Atom::FloorDiv(a, divisor)] => (
                    range(a).0.floor_div(*divisor),
                    range(a).1.floor_div(*divisor),
                ),
                [atom @ (Atom::Min(a, b) | Atom::Max(a, b) | Atom::Select(_, a, b))] => {
                    let (a, b) = (range(a), range(b));
                    let low = if matches!(atom, Atom::Max(..)) {
                        Expr::max_of
                    } else {
                        Expr::min_of
                    };
                    let high = if matches!(atom, Atom::Min(..)) {
                        Expr::min_of
                    } else {
                        Expr::max_of
                    };
                    (low(a.0, b.0), high(a.1, b.1))
                }
                _ => panic!("a product is not affine"),
            };
            let (low, high) = if term.coefficient > 0 {
                (low, high)
            } else {
                (high, low)
            };
            least = least + low * term.coefficient;
            greatest = greatest + high * term.coefficient;
        }
        (least, greatest)
    }

    /// How many variables the expression names, counting repeats: a measure of its size.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.visit_vars(&mut |_| size += 1);
        size
    }
}

impl Var {
    pub fn is_counter(self) -> bool {
        matches!(self, Var::Counter(_))
    }

    pub fn is_param(self) -> bool {
        matches!(self, Var::Param(_))
    }
}

impl From<Term> for Expr {
    fn from(term: Term) -> Expr {
        if term.coefficient == 0 {
            Expr::default()
        } else {
            Expr(Rc::new([term]))
        }
    }
}

impl From<i128> for Expr {
    fn from(coefficient: i128) -> Expr {
        Term {
            factors: SmallVec::new(),
            coefficient,
        }
        .into()
    }
}

impl From<Atom> for Expr {
    fn from(atom: Atom) -> Expr {
        Term {
            factors: smallvec![atom],
            coefficient: 1,
        }
        .into()
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Expr {
        Atom::Var(var).into()
    }
}

impl From<ParamId> for Expr {
    fn from(id: ParamId) -> Expr {
        Var::Param(id).into()
    }
}

impl From<LoopId> for Expr {
    fn from(id: LoopId) -> Expr {
        Var::Counter(id).into()
    }
}

impl From<LocalId> for Expr {
    fn from(id: LocalId) -> Expr {
        Var::Local(id).into()
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

fn sum(a: &Expr, b: &Expr) -> Expr {
    Expr::from_terms(a.0.iter().chain(b.0.iter()).cloned())
}

fn difference(a: &Expr, b: &Expr) -> Expr {
    let negated = b.0.iter().map(|term| Term {
        factors: term.factors.clone(),
        coefficient: -term.coefficient,
    });
    Expr::from_terms(a.0.iter().cloned().chain(negated))
}

fn product(a: &Expr, b: &Expr) -> Expr {
    Expr::from_terms(itertools::iproduct!(a.0.iter(), b.0.iter()).map(|(a, b)| {
        let factors = itertools::merge(&a.factors, &b.factors).cloned().collect();
        Term {
            factors,
            coefficient: a.coefficient * b.coefficient,
        }
    }))
}

macro_rules! operator {
    ($trait:ident, $method:ident, $function:ident) => {
        impl<T: Into<Expr>> $trait<T> for &Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                $function(self, &other.into())
            }
        }

        impl<T: Into<Expr>> $trait<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                $function(&self, &other.into())
            }
        }
    };
}

operator!(Add, add, sum);
operator!(Sub, sub, difference);
operator!(Mul, mul, product);

impl Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        self.map_coefficients(Neg::neg)
    }
}

impl Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        -&self
    }
}

impl std::iter::Sum for Expr {
    fn sum<I: Iterator<Item = Expr>>(parts: I) -> Expr {
        parts.fold(Expr::default(), Add::add)
    }
}
