//! The evaluator's rules for a block loop.
//!
//! A phi is first written in terms of a symbol for the count of [`trips`]. Wherever that is multiplied by the size
//! of a block, the product becomes the iterator. A value that keeps the symbol, such as Fortran's count of the
//! trips that remain, may serve only to end the loop.

use itertools::Itertools;
use lory_scop::{AssumptionReason, Atom, Cond, Expr, LoopId, ParamSource, Term, Type, Var};

use super::{BlockLoop, BlockSize};
use crate::translation::affine::{is_affine, varies};
use crate::translation::conditions::monotone_exit;
use crate::translation::evaluator::Evaluator;
use crate::translation::recurrences::{Recurrence, sole_exiting_block};
use crate::translation::symbolic::{Obligation, Provided, Symbolic};

/// How many of the minima and choices in a loop's test are taken apart.
const MAX_CHOICES: usize = 4;

/// The source runs each block that starts at `last` or before.
pub struct Bound {
    pub last: Expr,
    /// A block starts at `last` itself.
    pub is_aligned: bool,
}

/// The loop ends once `rate * trips` has reached `goal`.
struct Exit {
    rate: Expr,
    goal: Expr,
}

/// The symbol for how often loop `id` has gone round. It is numbered from the top, to differ from each phi's placeholder.
fn trips(id: LoopId) -> Var {
    Var::Symbol(usize::MAX - id.0)
}

pub fn block_loop(evaluator: &Evaluator, id: LoopId) -> Option<BlockLoop> {
    let mut all = evaluator.block_loops.iter();
    all.find(|block| block.id == id).cloned()
}

pub fn mentions_trips(evaluator: &Evaluator, expr: &Expr) -> bool {
    (evaluator.block_loops.iter()).any(|block| expr.uses(trips(block.id)))
}

/// The size of a block, if it is a single term without iterators.
pub fn size(evaluator: &mut Evaluator, block: &BlockLoop) -> Option<Expr> {
    match block.size {
        BlockSize::Constant(size) => Some(size.into()),
        BlockSize::Value(value) => Some(evaluator.value(value).ok()?.expr)
            .filter(|size| size.terms().len() == 1 && !varies(size)),
    }
}

/// The first value of the iterator of a block loop or point loop: the start of the block that it divides.
pub fn origin(block_loops: &[BlockLoop], id: LoopId) -> Option<Expr> {
    block_loops.iter().rev().find_map(|block| {
        if block.id == id {
            Some(block.parent.map_or(Expr::default(), Expr::from))
        } else {
            block.point_loops.contains(&id).then(|| block.id.into())
        }
    })
}

/// `found`, with iterators in place of the counts of trips where that is possible.
pub fn in_starts(evaluator: &mut Evaluator, mut found: Symbolic) -> Symbolic {
    for block in evaluator.block_loops.clone() {
        if found.expr.uses(trips(block.id))
            && let Some(size) = size(evaluator, &block)
        {
            let product = size * Expr::from(trips(block.id));
            let progress = Expr::from(block.id) - evaluator.origin(block.id);
            found = found.map(&mut |expr| replaced(expr, &product.terms()[0], &progress));
        }
    }
    found
}

/// `expr` with `value` for each multiple of `product`.
fn replaced(expr: &Expr, product: &Term, value: &Expr) -> Expr {
    let expr = expr.map_atoms(&mut |atom| {
        (!matches!(atom, Atom::Var(_)))
            .then(|| atom.map_operands(&mut |operand| replaced(operand, product, value)))
    });
    let of_term = |term: &Term| match term.without_factors(&product.factors) {
        Some(rest) if term.coefficient % product.coefficient == 0 => {
            let coefficient = term.coefficient / product.coefficient;
            value
                * Term {
                    coefficient,
                    ..rest
                }
        }
        _ => term.clone().into(),
    };
    expr.terms().iter().map(of_term).sum()
}

/// The closed form of a phi of `block`, in its count of trips.
pub fn closed_form(
    evaluator: &mut Evaluator,
    block: &BlockLoop,
    recurrence: Recurrence,
) -> Option<Symbolic> {
    let (counter, trips) = (Var::Counter(block.id), trips(block.id));
    let start = &recurrence.origin + size(evaluator, block)? * Expr::from(trips);
    let counting = Recurrence {
        origin: Expr::default(),
        next: (recurrence.next)
            .map(&mut |expr| expr.with(counter, &start).with(trips, &counter.into())),
        ..recurrence
    };
    let found = counting.closed_form(evaluator.ir, &mut evaluator.params)?;
    Some(found.map(&mut |expr| expr.with(counter, &trips.into())))
}

/// The condition that ends `block`, in terms of its iterator.
pub fn exit_condition(evaluator: &mut Evaluator, block: &BlockLoop) -> Option<Provided<Cond>> {
    let (Provided { value, needs }, size) = (bound(evaluator, block)?, size(evaluator, block)?);
    Some(Provided {
        value: Cond::lt(value.last, size + block.id),
        needs,
    })
}

pub fn bound(evaluator: &mut Evaluator, block: &BlockLoop) -> Option<Provided<Bound>> {
    let (size, origin) = (size(evaluator, block)?, evaluator.origin(block.id));
    let Provided {
        value: Exit { rate, goal },
        needs,
    } = exit(evaluator, block.id, &size, &origin)?;
    let in_all_trips = |last_trip: &Expr| {
        let each = needs.iter().map(|one| for_all(one, block.id, last_trip));
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    };
    // A constant goal may have been rounded, since LLVM knows which values the counter takes.
    if block.is_clipped && rate == size && goal.as_constant().is_none() {
        return Some(Provided {
            needs: in_all_trips(&(&goal + &size))?,
            value: Bound {
                last: origin + goal + size - 1,
                is_aligned: false,
            },
        });
    }
    let last_trip = match rate.as_constant() {
        Some(rate) => evaluator.params.folded(goal.ceil_div(rate)),
        None if varies(&goal) => return None,
        None => {
            let source = ParamSource::Quotient {
                dividend: goal + &rate - 1,
                divisor: rate,
            };
            evaluator.params.intern(source, Type::INDEX, None).into()
        }
    };
    let mut needs = in_all_trips(&last_trip)?;
    let last = origin + &size * last_trip;
    // The last point makes a simpler bound, and the same one if it lies in the last block.
    let point = last_point(evaluator, block)
        .map(|point| (Cond::between(&last, &point, &last + &size - 1), point))
        .filter(|(is_in_last_block, _)| *is_in_last_block != Cond::FALSE);
    let is_aligned = point.is_none();
    let (test, last) = point.unwrap_or((Cond::TRUE, last));
    needs.push(Obligation::Holds(test, AssumptionReason::LoopsRun));
    Some(Provided {
        value: Bound { last, is_aligned },
        needs,
    })
}

fn exit(
    evaluator: &mut Evaluator,
    id: LoopId,
    size: &Expr,
    origin: &Expr,
) -> Option<Provided<Exit>> {
    let (ir, counter, trips) = (evaluator.ir, Var::Counter(id), trips(id));
    let exiting = sole_exiting_block(ir, id)?;
    let Provided { value, mut needs } =
        (evaluator.branch_condition(exiting, ir.cfg.loop_exits[&id])).ok()?;
    let start = origin + size * Expr::from(trips);
    // A test for equality depends on the step, which must then be a constant.
    let test = if size.as_constant().is_some() || value.uses(trips) || has_equality(&value) {
        monotone_exit(&value.with(counter, &start), trips, &0.into(), &mut needs)
    } else {
        monotone_exit(&value, counter, origin, &mut needs).with(counter, &start)
    };
    let Cond::NonNegative(test) = test else {
        return None;
    };
    let rate = (test.slope(trips)).filter(|rate| rate == size || rate.as_constant() > Some(0))?;
    let goal = -test.with(trips, &Expr::default());
    Some(Provided {
        value: Exit { rate, goal },
        needs,
    })
}

fn has_equality(test: &Cond) -> bool {
    match test {
        Cond::All(parts) | Cond::Any(parts) => parts.iter().any(has_equality),
        _ => !matches!(test, Cond::NonNegative(_)),
    }
}

/// Obligations without the symbol [`trips`] that imply `need` in each trip of loop `id` up to `last_trip`. Nothing unless
/// `need` is linear in the trips, so that its two ends are enough.
fn for_all(need: &Obligation, id: LoopId, last_trip: &Expr) -> Option<Vec<Obligation>> {
    let trips = trips(id);
    let holds_between_ends = match need {
        Obligation::Fits(expr, _) => expr.slope(trips).is_some(),
        Obligation::Holds(test, _) => test.conjuncts().iter().all(|part| {
            !part.uses(trips)
                || matches!(part, Cond::NonNegative(expr) if expr.slope(trips).is_some())
        }),
    };
    let ends = [&Expr::default(), last_trip].map(|end| need.map(&mut |expr| expr.with(trips, end)));
    holds_between_ends.then(|| ends.into_iter().dedup().collect())
}

/// The last point of the whole range, at which the last block is clipped: `n - 1` for `i < min(ii + b, n)`.
fn last_point(evaluator: &mut Evaluator, block: &BlockLoop) -> Option<Expr> {
    let (ir, id) = (evaluator.ir, block.point_loops[0]);
    let exiting = sole_exiting_block(ir, id).filter(|_| block.is_clipped)?;
    let exit = evaluator.edge_condition(exiting, ir.cfg.loop_exits[&id]);
    let bounds = bounds_along(&exit.ok()?.value, Var::Counter(id), &1.into());
    let fixed = (bounds.into_iter()).filter(|bound| !varies(bound) && is_affine(bound));
    fixed.exactly_one().ok()
}

/// What `exit` compares `step * counter` with, taking each side of a minimum or choice by itself.
pub fn bounds_along(exit: &Cond, counter: Var, step: &Expr) -> Vec<Expr> {
    let mut differences = Vec::new();
    exit.visit_exprs(&mut |expr| differences.extend(sides(expr, MAX_CHOICES)));
    let signed = differences.into_iter().flat_map(|one| [-&one, one]);
    signed
        .filter(|difference| difference.slope(counter).as_ref() == Some(step))
        .map(|difference| -difference.with(counter, &Expr::default()))
        .unique()
        .collect()
}

fn sides(expr: &Expr, choices: usize) -> Vec<Expr> {
    let split = expr
        .terms()
        .iter()
        .find_map(|term| match &term.factors[..] {
            [Atom::Min(a, b) | Atom::Max(a, b) | Atom::Select(_, a, b)] if choices > 0 => {
                Some([a, b].map(|side| expr - term.clone() + side * term.coefficient))
            }
            _ => None,
        });
    split.map_or(vec![expr.clone()], |both| {
        let each = both.iter().flat_map(|side| sides(side, choices - 1));
        each.collect()
    })
}
