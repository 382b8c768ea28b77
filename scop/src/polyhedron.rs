//! Small polyhedra with Fourier-Motzkin elimination. A query takes microseconds where isl takes
//! hundreds, so the search for a schedule can ask thousands.
//!
//! A variable is eliminated by pairing each of its lower bounds with each upper one: `i <= j` and `j <= n - 1` leave
//! `i <= n - 1`. The polyhedron is empty if that ends in a false constant, such as `0 <= -1`.
//!
//! Every answer is about a *superset* of the integer points: what cannot be represented, or grows too
//! large, is dropped. So "empty" and "implied" are proofs, and bounds are safe but maybe not tight.

use itertools::{EitherOrBoth, Itertools};
use num_integer::Integer;
use smallvec::SmallVec;

use crate::{Atom, Cond, Expr, Var};

/// Elimination can square the number of constraints; past this many, the rest are dropped.
const MAX_CONSTRAINTS: usize = 160;
/// Stands for the expression whose bounds are wanted.
const OBJECTIVE: Var = Var::Symbol(usize::MAX);

/// `terms + constant` is zero, or at least zero.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Constraint {
    terms: SmallVec<[(Var, i64); 4]>,
    constant: i64,
    equality: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Polyhedron {
    constraints: Vec<Constraint>,
    contradictory: bool,
    /// The `Var::Symbol`s below this are taken by existential variables.
    symbols: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Minimum {
    Unbounded,
    AtLeast(i64),
    Empty,
}

/// The value is at least each of `lower` and at most each of `upper`.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub lower: Vec<Expr>,
    pub upper: Vec<Expr>,
}

/// How the constraints of a polyhedron use one variable.
struct Occurrences {
    var: Var,
    lower_bounds: usize,
    upper_bounds: usize,
    in_equality: bool,
}

impl Constraint {
    fn coefficient(&self, var: Var) -> i64 {
        self.terms
            .iter()
            .find(|(other, _)| *other == var)
            .map_or(0, |term| term.1)
    }

    /// `self * factor + other * other_factor`, or nothing on overflow.
    fn combine(&self, factor: i64, other: &Constraint, other_factor: i64) -> Option<Constraint> {
        let mix = |a: i64, b: i64| {
            a.checked_mul(factor)?
                .checked_add(b.checked_mul(other_factor)?)
        };
        let mut terms = SmallVec::new();
        for pair in self
            .terms
            .iter()
            .merge_join_by(&other.terms, |a, b| a.0.cmp(&b.0))
        {
            let term = match pair {
                EitherOrBoth::Both(a, b) => (a.0, mix(a.1, b.1)?),
                EitherOrBoth::Left(a) => (a.0, mix(a.1, 0)?),
                EitherOrBoth::Right(b) => (b.0, mix(0, b.1)?),
            };
            if term.1 != 0 {
                terms.push(term);
            }
        }
        let equality = self.equality && other.equality;
        Some(Constraint {
            terms,
            constant: mix(self.constant, other.constant)?,
            equality,
        })
    }

    fn expr(&self) -> Expr {
        let terms = self
            .terms
            .iter()
            .map(|&(var, coefficient)| Expr::from(var) * i128::from(coefficient));
        terms.sum::<Expr>() + i128::from(self.constant)
    }
}

impl Polyhedron {
    pub fn new(condition: &Cond) -> Polyhedron {
        Polyhedron::default().and(condition)
    }

    /// From rows that hold a constant and then a coefficient for each of `vars`. Further columns are
    /// existential variables.
    pub(crate) fn from_rows(
        vars: &[Var],
        equalities: &[Vec<i64>],
        inequalities: &[Vec<i64>],
    ) -> Polyhedron {
        let mut polyhedron = Polyhedron::default();
        let rows = equalities
            .iter()
            .map(|row| (row, true))
            .chain(inequalities.iter().map(|row| (row, false)));
        for (row, equality) in rows {
            polyhedron.symbols = row.len() - 1 - vars.len();
            let columns = vars.iter().copied().chain((0..).map(Var::Symbol));
            let terms = columns
                .zip(row[1..].iter().copied())
                .filter(|term| term.1 != 0)
                .sorted()
                .collect();
            polyhedron.push(Constraint {
                terms,
                constant: row[0],
                equality,
            });
        }
        polyhedron
    }

    pub fn has_existentials(&self) -> bool {
        self.constraints
            .iter()
            .flat_map(|c| &c.terms)
            .any(|term| matches!(term.0, Var::Symbol(_)))
    }

    /// The constraints as expressions that are at least zero.
    pub fn inequalities(&self) -> Vec<Expr> {
        if self.contradictory {
            return vec![Expr::from(-1)];
        }
        let both = |c: &Constraint| [Some(c.expr()), c.equality.then(|| -c.expr())];
        self.constraints.iter().flat_map(both).flatten().collect()
    }

    /// The [inequalities](Self::inequalities) on `counter` that involve only parameters besides.
    pub fn own_bounds(&self, counter: Var) -> impl Iterator<Item = Expr> + use<> {
        self.inequalities().into_iter().filter(move |bound| {
            bound.uses(counter) && !bound.mentions(&|var| var != counter && !var.is_param())
        })
    }

    pub fn condition(&self) -> Cond {
        let each = |c: &Constraint| {
            if c.equality {
                Cond::zero(c.expr())
            } else {
                Cond::non_negative(c.expr())
            }
        };
        if self.contradictory {
            Cond::FALSE
        } else {
            Cond::all(self.constraints.iter().map(each))
        }
    }

    #[must_use]
    pub fn and(&self, condition: &Cond) -> Polyhedron {
        let mut narrowed = self.clone();
        for part in condition.conjuncts() {
            match part {
                Cond::NonNegative(expr) => narrowed.add(expr, false),
                Cond::Zero(expr) => narrowed.add(expr, true),
                Cond::Any(parts) if parts.is_empty() => narrowed.contradictory = true,
                _ => {}
            }
        }
        narrowed
    }

    fn add(&mut self, expr: &Expr, equality: bool) {
        let Some(term) = expr
            .terms()
            .iter()
            .find(|term| !term.factors.is_empty() && term.as_var().is_none())
        else {
            return self.add_linear(expr, equality);
        };
        let rest = expr - term.clone();
        match &term.factors[..] {
            [atom @ (Atom::Min(a, b) | Atom::Max(a, b))] => {
                if equality {
                    [expr.clone(), -expr]
                        .iter()
                        .for_each(|side| self.add(side, false));
                } else if matches!(atom, Atom::Min(..)) == (term.coefficient > 0) {
                    [a, b]
                        .iter()
                        .for_each(|&side| self.add(&(side * term.coefficient + &rest), false));
                }
            }
            [Atom::FloorDiv(dividend, divisor)] => {
                let quotient = Expr::from(Var::Symbol(self.symbols));
                self.symbols += 1;
                let remainder = dividend - &quotient * *divisor;
                self.add(&remainder, false);
                self.add(&(-remainder + (divisor - 1)), false);
                self.add(&(quotient * term.coefficient + rest), equality);
            }
            _ => {}
        }
    }

    fn add_linear(&mut self, expr: &Expr, equality: bool) {
        let narrow = |value: i128| i64::try_from(value).ok().filter(|&value| value != i64::MIN);
        let variable = expr
            .terms()
            .iter()
            .filter_map(|term| Some((term.as_var()?, term.coefficient)));
        let terms = variable
            .map(|(var, coefficient)| Some((var, narrow(coefficient)?)))
            .collect();
        if let (Some(terms), Some(constant)) = (terms, narrow(expr.constant_term())) {
            self.push(Constraint {
                terms,
                constant,
                equality,
            });
        }
    }

    fn push(&mut self, mut new: Constraint) {
        let divisor = new
            .terms
            .iter()
            .fold(0, |divisor: i64, term| divisor.gcd(&term.1));
        if divisor == 0 {
            self.contradictory |= if new.equality {
                new.constant != 0
            } else {
                new.constant < 0
            };
            return;
        }
        if divisor > 1 {
            // Rounding the constant is what cuts off rational points.
            self.contradictory |= new.equality && new.constant % divisor != 0;
            new.terms.iter_mut().for_each(|term| term.1 /= divisor);
            new.constant = new.constant.div_euclid(divisor);
        }
        let twin = |old: &&mut Constraint| old.equality == new.equality && old.terms == new.terms;
        if let Some(old) = self.constraints.iter_mut().find(twin) {
            self.contradictory |= new.equality && old.constant != new.constant;
            old.constant = old.constant.min(new.constant);
        } else if self.constraints.len() < MAX_CONSTRAINTS {
            self.constraints.push(new);
        }
    }

    fn eliminate(&mut self, var: Var) {
        let involved: Vec<Constraint> = self
            .constraints
            .extract_if(.., |c| c.coefficient(var) != 0)
            .collect();
        let pivot = involved
            .iter()
            .filter(|c| c.equality)
            .min_by_key(|c| c.coefficient(var).abs());
        let combined: Vec<Constraint> = if let Some(pivot) = pivot {
            let scale = pivot.coefficient(var);
            let substituted = |c: &Constraint| {
                c.combine(scale.abs(), pivot, -c.coefficient(var) * scale.signum())
            };
            involved.iter().filter_map(substituted).collect()
        } else {
            let (lower, upper): (Vec<_>, Vec<_>) =
                involved.iter().partition(|c| c.coefficient(var) > 0);
            let pairs = itertools::iproduct!(&lower, &upper);
            pairs
                .filter_map(|(low, high)| {
                    low.combine(-high.coefficient(var), high, low.coefficient(var))
                })
                .collect()
        };
        combined
            .into_iter()
            .for_each(|constraint| self.push(constraint));
    }

    /// The variable whose elimination adds the fewest constraints.
    fn cheapest(&self, keep: &dyn Fn(Var) -> bool) -> Option<Var> {
        let mut counts: SmallVec<[Occurrences; 16]> = SmallVec::new();
        for constraint in &self.constraints {
            for &(var, coefficient) in constraint.terms.iter().filter(|term| !keep(term.0)) {
                if constraint.equality && coefficient.abs() == 1 {
                    return Some(var);
                }
                let position = counts
                    .iter()
                    .position(|count| count.var == var)
                    .unwrap_or_else(|| {
                        counts.push(Occurrences {
                            var,
                            lower_bounds: 0,
                            upper_bounds: 0,
                            in_equality: false,
                        });
                        counts.len() - 1
                    });
                let count = &mut counts[position];
                if coefficient > 0 {
                    count.lower_bounds += 1;
                } else {
                    count.upper_bounds += 1;
                }
                count.in_equality |= constraint.equality;
            }
        }
        counts
            .iter()
            .min_by_key(|count| (!count.in_equality, count.lower_bounds * count.upper_bounds))
            .map(|count| count.var)
    }

    /// The projection onto the variables that `keep` accepts. Existential variables are always eliminated.
    #[must_use]
    pub fn project(mut self, keep: &dyn Fn(Var) -> bool) -> Polyhedron {
        let kept = |var| var == OBJECTIVE || (!matches!(var, Var::Symbol(_)) && keep(var));
        while let Some(var) = self.cheapest(&kept).filter(|_| !self.contradictory) {
            self.eliminate(var);
        }
        self
    }

    pub fn is_provably_empty(&self) -> bool {
        self.clone().project(&|_| false).contradictory
    }

    pub fn excludes(&self, condition: &Cond) -> bool {
        match condition {
            Cond::Any(parts) => parts.iter().all(|part| self.excludes(part)),
            Cond::NonZero(expr) => self.excludes(&Cond::lt(expr, 0).or(Cond::lt(0, expr))),
            _ => self.and(condition).project(&|_| false).contradictory,
        }
    }

    pub fn implies(&self, condition: &Cond) -> bool {
        self.excludes(&!condition.clone())
    }

    fn with_objective(&self, expr: &Expr, keep: &dyn Fn(Var) -> bool) -> Polyhedron {
        self.and(&Cond::equal(OBJECTIVE, expr)).project(keep)
    }

    pub fn minimum(&self, expr: &Expr) -> Minimum {
        let shadow = self.with_objective(expr, &|_| false);
        if shadow.is_provably_empty() || shadow.objective_is_infeasible() {
            return Minimum::Empty;
        }
        let lower = shadow
            .constraints
            .iter()
            .filter(|c| c.equality || c.terms[0].1 > 0);
        lower
            .map(|c| Minimum::AtLeast(-c.constant * c.terms[0].1))
            .max()
            .unwrap_or(Minimum::Unbounded)
    }

    fn objective_is_infeasible(&self) -> bool {
        let mut rest = self.clone();
        rest.eliminate(OBJECTIVE);
        rest.contradictory
    }

    /// Bounds of `expr` in the variables that `keep` accepts; nothing if the polyhedron is empty.
    pub fn bounds(&self, expr: &Expr, keep: &dyn Fn(Var) -> bool) -> Option<Bounds> {
        let mut shadow = self.with_objective(expr, keep);
        if shadow.is_provably_empty() {
            return None;
        }
        shadow.drop_redundant(&|constraint| constraint.coefficient(OBJECTIVE) != 0);
        let mut bounds = Bounds::default();
        for inequality in shadow.inequalities() {
            let scale = inequality.coefficient(OBJECTIVE);
            let rest = inequality.with(OBJECTIVE, &Expr::default());
            match scale.signum() {
                1 => bounds.lower.push((-rest).ceil_div(scale)),
                -1 => bounds.upper.push(rest.floor_div(-scale)),
                _ => {}
            }
        }
        Some(bounds)
    }

    fn drop_redundant(&mut self, candidate: &dyn Fn(&Constraint) -> bool) {
        for index in (0..self.constraints.len()).rev() {
            let constraint = &self.constraints[index];
            if !constraint.equality && candidate(constraint) {
                let mut violated = self.clone();
                violated.constraints.remove(index);
                violated.add(&(-constraint.expr() - 1), false);
                if violated.project(&|_| false).objective_is_infeasible() {
                    self.constraints.remove(index);
                }
            }
        }
    }

    /// The least and the greatest value that `expr` can take in any of `pieces`.
    pub fn extremes(
        pieces: &[Polyhedron],
        expr: &Expr,
        keep: &dyn Fn(Var) -> bool,
    ) -> Option<(Expr, Expr)> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for bounds in pieces.iter().filter_map(|piece| piece.bounds(expr, keep)) {
            lows.push(Expr::greatest(bounds.lower)?);
            highs.push(Expr::least(bounds.upper)?);
        }
        // If all pieces are empty, the result is the empty range from 0 to -1.
        Some((
            Expr::least(lows).unwrap_or_default(),
            Expr::greatest(highs).unwrap_or(Expr::from(-1)),
        ))
    }
}
