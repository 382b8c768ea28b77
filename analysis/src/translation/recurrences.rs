//! Closed forms for what a loop carries from one iteration to the next, and for its last iteration.
//!
//! A phi's next value is first written in terms of a placeholder for the phi. For `p += 2 * n` that is
//! `p + 2 * n`, so the step is `2 * n`, and the phi is `start + 2 * n * (i - origin)`.

use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, Var};

use super::choices::choice;
use super::conditions::monotone_exit;
use super::params::Params;
use super::region_ir::RegionIr;
use super::symbolic::{Obligation, Provided, Symbolic, merged};

/// A phi in the header of loop `id`, with its operands translated.
pub struct Recurrence {
    pub phi: ValueId,
    pub id: LoopId,
    /// The iterator's first value.
    pub origin: Expr,
    pub start: Symbolic,
    /// In terms of the phi's [`placeholder`].
    pub next: Symbolic,
}

/// What stands for `phi` while its next value is translated.
pub fn placeholder(phi: ValueId) -> Var {
    Var::Symbol(phi.0)
}

/// The condition that loop `id`, whose iterator starts at `origin`, has gone round an even number
/// of times.
pub fn is_even_iteration(id: LoopId, origin: &Expr) -> Cond {
    Cond::zero((Expr::from(id) - origin).modulo(2))
}

impl Recurrence {
    pub fn closed_form(self, ir: RegionIr, params: &mut Params) -> Option<Symbolic> {
        let symbol = placeholder(self.phi);
        let is_free =
            |need: &Obligation| *need == need.map(&mut |expr| expr.with(symbol, &Expr::default()));
        if !self.next.expr.uses(symbol) && self.next.needs.iter().all(is_free) {
            self.trailing(ir, params)
        } else {
            self.stepping(ir)
        }
    }

    /// The phi is what another value was one iteration earlier.
    fn trailing(self, ir: RegionIr, params: &mut Params) -> Option<Symbolic> {
        let Recurrence {
            phi,
            id,
            origin,
            start,
            next,
        } = self;
        let counter = Var::Counter(id);
        let previous = next.map(&mut |expr| expr.with(counter, &(Expr::from(counter) - 1)));
        if previous.expr.with(counter, &origin) != start.expr {
            let is_first = Provided::plain(Cond::zero(Expr::from(counter) - &origin));
            return choice(
                params,
                ir.function[phi].is_pointer(),
                is_first,
                start,
                previous,
            );
        }
        let is_later = Cond::lt(&origin, counter);
        let later = previous
            .needs
            .iter()
            .map(|need| need.clone().under(&is_later))
            .collect_vec();
        Some(Symbolic {
            needs: merged(&[&start.needs, &later]),
            ..start.combine(&previous, previous.expr.clone())
        })
    }

    /// Each iteration adds the same amount to the phi.
    fn stepping(self, ir: RegionIr) -> Option<Symbolic> {
        let Recurrence {
            phi,
            id,
            origin,
            start,
            next,
        } = self;
        let symbol = placeholder(phi);
        let step = &next.expr - symbol;
        let changes_in_loop = |var| {
            let mut phis = ir.function.phis(ir.header(id));
            var == Var::Counter(id) || phis.any(|sibling| var == placeholder(sibling))
        };
        if step.mentions(&changes_in_loop) {
            return None;
        }
        let expr = &start.expr + step * (Expr::from(id) - origin);
        let needs = next
            .needs
            .iter()
            .map(|need| need.map(&mut |part| part.with(symbol, &expr)))
            .collect_vec();
        Some(Symbolic {
            exact: start.exact && next.exact,
            needs: merged(&[&start.needs, &needs]),
            expr,
        })
    }
}

/// The one block that leaves loop `id`, if every iteration reaches it.
pub fn sole_exiting_block(ir: RegionIr, id: LoopId) -> Option<BlockId> {
    let cfg = ir.cfg;
    let exiting = cfg.exiting_blocks(id).into_iter().exactly_one().ok()?;
    let mut latches = ir.function.latches(cfg.loops[id.0]);
    latches
        .all(|latch| !cfg.contains(latch) || cfg.dominates(exiting, latch))
        .then_some(exiting)
}

/// The last value of an iterator that rises from `origin` until `exit` holds, if that is one comparison.
pub fn last_iteration(
    params: &mut Params,
    id: LoopId,
    origin: Expr,
    exit: &Cond,
) -> Option<Provided<Expr>> {
    let counter = Var::Counter(id);
    // The test's obligations are met where it stands, so they are dropped here.
    let Cond::NonNegative(test) = monotone_exit(exit, counter, &origin, &mut Vec::new()) else {
        return None;
    };
    let slope = test
        .slope(counter)?
        .as_constant()
        .filter(|&slope| slope > 0)?;
    let last = params.folded((-test.with(counter, &Expr::default())).ceil_div(slope));
    let runs = Obligation::Holds(Cond::le(origin, &last), AssumptionReason::LoopsRun);
    Some(Provided {
        value: last,
        needs: vec![runs],
    })
}
