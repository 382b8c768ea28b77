//! Turns obligations, which speak of iterations, into conditions on parameters for the run-time check.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use isl::Set;
use lory_scop::{
    Assumption, AssumptionReason, Atom, Cond, Expr, LoopId, PARAM_BITS, Term, Test, Var, counters,
};

use super::affine::{is_affine, split_by_stride, varies};
use super::domain::Domain;
use super::params::Params;
use super::symbolic::Obligation;
use crate::{Reason, Rejection};

pub struct Assumptions {
    /// The convex part of what is known and assumed.
    pub context: Set,
    pub list: Vec<Assumption>,
    /// The tests for obligations that the context does not show, in the order in which they were met.
    pub outside_context: Vec<Cond>,
    /// The tests that have narrowed the context.
    pub in_context: Vec<Cond>,
    /// The part of the context that holds without a test.
    pub facts: Set,
    /// The obligations that a value fits in so many bits, which [`Self::assume_no_wrap`] meets all at once.
    must_fit: Vec<(Expr, u32)>,
    /// Each condition that is assumed, with the domains on which it is.
    met: HashMap<Cond, Vec<Domain>>,
    tested: HashSet<Cond>,
}

impl Assumptions {
    pub fn new(params: &Params) -> isl::Result<Assumptions> {
        let context = Set::universe(params.spaces.param_space())?;
        Ok(Assumptions {
            facts: context.clone(),
            context,
            list: Vec::new(),
            outside_context: Vec::new(),
            in_context: Vec::new(),
            must_fit: Vec::new(),
            met: HashMap::new(),
            tested: HashSet::new(),
        })
    }

    /// Takes `fact` into the context without testing it.
    pub fn know(&mut self, params: &Params, fact: &Cond) -> isl::Result<()> {
        if !fact.is_true() {
            let fact = params.spaces.param_set(fact)?;
            self.context = self.context.clone().intersect(&fact)?;
            self.facts = self.facts.clone().intersect(fact)?;
        }
        Ok(())
    }

    pub fn learn_facts(&mut self, params: &mut Params) -> isl::Result<()> {
        let facts = Cond::all(std::mem::take(&mut params.new_facts));
        self.know(params, &facts)
    }

    pub fn meet_all(
        &mut self,
        params: &mut Params,
        needs: &[Obligation],
        domain: &Domain,
    ) -> Result<(), Rejection> {
        for need in needs {
            match need {
                Obligation::Fits(expr, bits) => self.must_fit.push((expr.clone(), *bits)),
                Obligation::Holds(condition, reason) => {
                    self.assume(params, condition, *reason, domain)?
                }
            }
        }
        Ok(())
    }

    /// Makes the check pass only if `condition` holds throughout `domain`.
    pub fn assume(
        &mut self,
        params: &mut Params,
        condition: &Cond,
        reason: AssumptionReason,
        domain: &Domain,
    ) -> Result<(), Rejection> {
        for part in condition.conjuncts() {
            let earlier = self.met.entry(part.clone()).or_default();
            if earlier.iter().any(|other| {
                other.loops == domain.loops && other.set.plain_is_equal(&domain.set) == Ok(true)
            }) {
                continue;
            }
            earlier.push(domain.clone());
            if part.every_expr(&is_affine) {
                let offenders = domain.restricted(params, &!part.clone())?.set.params()?;
                self.exclude(params, offenders, reason)?;
            } else {
                let sufficient = self.sufficient(params, part, domain)?;
                self.outside_context.push(sufficient.clone());
                self.test(params, sufficient, reason)?;
            }
        }
        Ok(())
    }

    /// Makes the check fail for the parameter values in `offenders`.
    pub fn exclude(
        &mut self,
        params: &mut Params,
        offenders: Set,
        reason: AssumptionReason,
    ) -> Result<(), Rejection> {
        self.learn_facts(params)?;
        let offenders = offenders.intersect(&self.context)?;
        if offenders.is_empty()? {
            return Ok(());
        }
        let allowed = self.context.clone().subtract(&offenders)?.coalesce()?;
        if allowed.is_empty()? {
            return Err(Reason::Infeasible(reason).into());
        }
        let condition = if allowed.n_basic_set()? == 1 {
            let condition = params
                .spaces
                .condition(&allowed.clone().gist(&self.context)?)?;
            self.context = allowed;
            self.in_context.extend_from_slice(condition.conjuncts());
            condition
        } else {
            let condition = !params
                .spaces
                .condition(&offenders.gist(&self.context)?.coalesce()?)?;
            self.outside_context.push(condition.clone());
            condition
        };
        self.test(params, condition, reason)
    }

    /// Adds a condition on parameters to the check, as it is.
    pub fn test(
        &mut self,
        params: &mut Params,
        condition: Cond,
        reason: AssumptionReason,
    ) -> Result<(), Rejection> {
        if condition.as_constant() == Some(false) {
            return Err(Reason::Infeasible(reason).into());
        }
        for part in condition
            .conjuncts()
            .iter()
            .filter(|&part| self.tested.insert(part.clone()))
        {
            part.visit_exprs(&mut |expr| params.require(expr));
            self.list.push(Assumption {
                reason,
                test: Test::Holds(part.clone()),
            });
        }
        Ok(())
    }

    /// A condition on parameters under which `condition`, which need not be affine, holds throughout.
    pub fn sufficient(
        &mut self,
        params: &mut Params,
        condition: &Cond,
        domain: &Domain,
    ) -> Result<Cond, Rejection> {
        let mut each = |parts: &[Cond]| {
            parts
                .iter()
                .map(|part| self.sufficient(params, part, domain))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(match condition {
            _ if !condition.mentions(&Var::is_counter) => condition.clone(),
            Cond::All(parts) => Cond::all(each(parts)?),
            Cond::Any(parts) => Cond::any(each(parts)?),
            Cond::Zero(expr) => Cond::all(each(&[Cond::le(0, expr), Cond::le(expr, 0)])?),
            Cond::NonZero(expr) => Cond::any(each(&[Cond::lt(0, expr), Cond::lt(expr, 0)])?),
            Cond::NonNegative(expr) => match (split_by_stride(expr), cases(expr)) {
                (Some((parts, rest)), _) => {
                    let (mut least, mut signs) = (rest, Vec::new());
                    for (stride, part) in parts {
                        let scale = part.content();
                        let part = params.linearize(&part.floor_div(scale))?;
                        let Some((low, _)) =
                            params
                                .spaces
                                .extremes(&domain.set, &counters(&domain.loops), &part)?
                        else {
                            return Ok(Cond::FALSE);
                        };
                        least = least + &stride * low * scale;
                        signs.push(Cond::le(0, stride));
                    }
                    Cond::all(signs).and(Cond::le(0, least))
                }
                (None, Some(by_cases)) => self.sufficient(params, &by_cases, domain)?,
                (None, None) => Cond::FALSE,
            },
        })
    }

    /// Bounds the parameters, and makes sure that no value wraps. `ranges` are those of the iterators.
    pub fn assume_no_wrap(
        &mut self,
        params: &mut Params,
        ranges: &HashMap<LoopId, (Expr, Expr)>,
    ) -> Result<(), Rejection> {
        let mut largest: BTreeMap<u32, Expr> = BTreeMap::new();
        for (expr, bits) in std::mem::take(&mut self.must_fit) {
            let pointers = expr.filter(|term| term.mentions(&|var| params.is_pointer(var)));
            let expr = &expr - &pointers
                + if varies(&pointers) {
                    pointers
                } else {
                    params.linearize(&pointers)?
                };
            let bound = magnitude(&expr, ranges);
            let limit = |var: &Atom| match var {
                Atom::Var(Var::Param(id)) => 2f64.powi(params.list[*id].bits as i32 - 1),
                _ => f64::INFINITY,
            };
            let worst: f64 = bound
                .terms()
                .iter()
                .map(|term| {
                    term.coefficient as f64 * term.factors.iter().map(limit).product::<f64>()
                })
                .sum();
            if worst >= 2f64.powi(bits as i32 - 1) {
                let known = largest.entry(bits).or_default();
                *known = larger(known, &bound);
            }
        }
        for (bits, bound) in largest {
            // The values that lead to a hoisted load must be shown not to wrap before the load is made. No term of
            // `bound` is negative, so each stage of the check tests the sum of the terms that it can already compute.
            let stage_of = |term: &Term| params.stage(&term.clone().into());
            let stages: BTreeSet<_> = bound.terms().iter().map(stage_of).collect();
            let sums: Vec<_> = stages
                .iter()
                .map(|&stage| bound.filter(|term| stage_of(term) <= stage))
                .collect();
            for sum in sums {
                let sum = sum.substitute(&|var| Some(Expr::from(var).abs()));
                self.test(
                    params,
                    Cond::le(sum, (1 << (bits - 1)) - 1),
                    AssumptionReason::NoWrap,
                )?;
            }
        }
        let limit = 1 << (PARAM_BITS - 1);
        for var in params.spaces.params().collect::<Vec<_>>() {
            if matches!(var, Var::Param(id) if params.list[id].ty.bytes() * 8 > PARAM_BITS) {
                self.test(
                    params,
                    Cond::between(-limit, &var.into(), limit - 1),
                    AssumptionReason::BoundedParams,
                )?;
            }
        }
        Ok(self.learn_facts(params)?)
    }
}

/// The condition that `expr` is at least zero, split by the two sides of a minimum or maximum in
/// it.
fn cases(expr: &Expr) -> Option<Cond> {
    expr.terms().iter().find_map(|term| {
        let [atom @ (Atom::Min(a, b) | Atom::Max(a, b))] = &term.factors[..] else {
            return None;
        };
        let sides = [a, b].map(|side| Cond::le(0, expr - term.clone() + side * term.coefficient));
        Some(if matches!(atom, Atom::Min(..)) == (term.coefficient > 0) {
            Cond::all(sides)
        } else {
            Cond::any(sides)
        })
    })
}

/// The larger coefficient of each term, for polynomials without negative ones.
fn larger(a: &Expr, b: &Expr) -> Expr {
    a + (b - a).filter(|term| term.coefficient > 0)
}

/// A bound on the absolute value of `expr`, in the absolute values of the parameters.
fn magnitude(expr: &Expr, ranges: &HashMap<LoopId, (Expr, Expr)>) -> Expr {
    let of_atom = |atom: &Atom| match atom {
        Atom::Var(Var::Counter(id)) => larger(
            &magnitude(&ranges[id].0, ranges),
            &magnitude(&ranges[id].1, ranges),
        ),
        Atom::Var(var) => Expr::from(*var),
        Atom::Min(a, b) | Atom::Max(a, b) | Atom::Select(_, a, b) => {
            larger(&magnitude(a, ranges), &magnitude(b, ranges))
        }
        Atom::FloorDiv(a, divisor) => {
            magnitude(a, ranges)
                .map_coefficients(|coefficient| (coefficient + divisor - 1) / divisor)
                + 1
        }
    };
    let of_term = |term: &Term| {
        term.factors
            .iter()
            .fold(Expr::from(term.coefficient.abs()), |product, atom| {
                product * of_atom(atom)
            })
    };
    expr.terms().iter().map(of_term).sum()
}
