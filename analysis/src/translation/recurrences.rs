//! Phis as polynomials: counters, bumped pointers, swapped pairs, and merges of affine branches.

use itertools::Itertools;
use llvm::{BlockId, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, SourceCounter, Var};

use super::affine::{is_affine, varies};
use super::choices::decided;
use super::conditions::monotone_exit;
use super::symbolic::{Obligation, Provided, Symbolic, Symbols, Translated, merged};

impl Symbols<'_> {
    /// The value that a loop's phi starts with, and the one that all latches give it.
    pub(super) fn start_and_next(&self, phi: ValueId, id: LoopId) -> Option<(ValueId, ValueId)> {
        let (back, entry): (Vec<_>, Vec<_>) = self
            .cfg
            .live_incoming(self.function, phi)
            .into_iter()
            .partition(|&(from, _)| self.cfg.loops_of(from).contains(&id));
        Some((
            entry.first()?.1,
            back.into_iter()
                .map(|(_, value)| value)
                .all_equal_value()
                .ok()?,
        ))
    }

    fn header(&self, id: LoopId) -> BlockId {
        self.function[self.cfg.loops[id.0]].header
    }

    /// The phi that steps by one and feeds addresses, with its step.
    pub fn primary_counter(&self, id: LoopId) -> Option<(ValueId, i128)> {
        let function = self.function;
        let feeds_address = |phi: ValueId| {
            let mut reached = vec![phi];
            for _ in 0..4 {
                reached = reached
                    .iter()
                    .flat_map(|&value| &function[value].users)
                    .copied()
                    .filter(|&user| !function[user].is_phi())
                    .take(64)
                    .collect();
                if reached
                    .iter()
                    .any(|&user| matches!(function[user].opcode, Opcode::Address { .. }))
                {
                    return true;
                }
            }
            false
        };
        let stepping = function.phis(self.header(id)).filter_map(|phi| {
            let next = &function[self.start_and_next(phi, id)?.1];
            let step = (next.opcode == Opcode::Add && next.operands[0] == phi)
                .then(|| function[next.operands[1]].constant())??;
            (step.unsigned_abs() == 1 && feeds_address(phi)).then_some((phi, i128::from(step)))
        });
        stepping.min_by_key(|&(phi, _)| {
            (
                std::cmp::Reverse(self.bits(phi)),
                std::cmp::Reverse(function[phi].users.len()),
            )
        })
    }

    /// The variable that the iterator follows. LLVM may have dropped the name of one that feeds addresses,
    /// and the iterator follows any other only from a start of zero.
    pub fn source_counter(&self, id: LoopId) -> Option<SourceCounter> {
        let constant = |value: ValueId| self.function[value].constant();
        let counts_from_zero = |&phi: &ValueId| {
            self.start_and_next(phi, id).is_some_and(|(start, next)| {
                let next = &self.function[next];
                constant(start) == Some(0)
                    && next.opcode == Opcode::Add
                    && (next.operands[0], constant(next.operands[1])) == (phi, Some(1))
            })
        };
        let from_zero = || {
            self.function
                .phis(self.header(id))
                .find(counts_from_zero)
                .map(|phi| (phi, 1))
        };
        let (phi, step) = self.primary_counter(id).or_else(from_zero)?;
        let named = |value| self.host.spelling(self.function, value);
        let name = named(phi).or_else(|| named(self.start_and_next(phi, id)?.1))?;
        Some(SourceCounter {
            name,
            falls: step < 0,
        })
    }

    /// The iterator's first value. It follows the source's counter, negated if that falls, so that
    /// subscripts keep the form that the user gave them.
    pub fn origin(&mut self, id: LoopId) -> Expr {
        if let Some(known) = self.origins.get(&id) {
            return known.clone();
        }
        let start = self.primary_counter(id).and_then(|(phi, step)| {
            Some(
                self.at(self.start_and_next(phi, id)?.0, self.header(id))
                    .ok()?
                    .expr
                    * step,
            )
        });
        let origin = start
            .filter(|start| is_affine(start) && !start.mentions(&|var| self.params.is_pointer(var)))
            .unwrap_or_default();
        self.origins.insert(id, origin.clone());
        origin
    }

    /// The iterator's last value, for a loop that ends by one comparison.
    pub fn last_iteration(&mut self, id: LoopId) -> Option<Provided<Expr>> {
        let exiting = self.cfg.exiting_blocks(id).into_iter().exactly_one().ok()?;
        let natural = self.cfg.loops[id.0];
        if !self
            .function
            .latches(natural)
            .filter(|&latch| self.cfg.contains(latch))
            .all(|latch| self.cfg.dominates(exiting, latch))
        {
            return None;
        }
        let Provided {
            value: exit,
            mut needs,
        } = self
            .edge_condition(exiting, self.cfg.loop_exits[&id])
            .ok()?;
        let (counter, origin) = (Var::Counter(id), self.origin(id));
        let Cond::NonNegative(test) = monotone_exit(&exit, counter, &origin, &mut needs) else {
            return None;
        };
        let slope = test
            .slope(counter)?
            .as_constant()
            .filter(|&slope| slope > 0)?;
        let last = self.folded((-test.with(counter, &Expr::default())).ceil_div(slope));
        // The test's own obligations are met where it stands.
        Some(Provided {
            needs: vec![Obligation::Holds(
                Cond::le(origin, &last),
                AssumptionReason::LoopsRun,
            )],
            value: last,
        })
    }

    pub(super) fn phi(&mut self, phi: ValueId) -> Translated<Symbolic> {
        let block = self.function[phi].block.ok_or(phi)?;
        match self.cfg.loop_headed_by(self.function, block) {
            Some(id) => self.recurrence(phi, id),
            None if self.function.loop_headed_by(block).is_some() => Err(phi),
            None => self.merge(phi, block),
        }
    }

    fn recurrence(&mut self, phi: ValueId, id: LoopId) -> Translated<Symbolic> {
        let (first, next) = self.start_and_next(phi, id).ok_or(phi)?;
        let (header, counter) = (self.header(id), Var::Counter(id));
        let start = self.at(first, header)?;
        let origin = self.origin(id);
        let iteration = Expr::from(counter) - &origin;
        let when = |value: Cond| Provided {
            value,
            needs: Vec::new(),
        };
        if let Some((other, _)) = self
            .start_and_next_of_sibling(next, header, id)
            .filter(|&(_, back)| back == phi && next != phi)
        {
            let other = self.at(other, header)?;
            return self.choice(phi, when(Cond::zero(iteration.modulo(2))), start, other);
        }
        let symbol = Var::Symbol(phi.0);
        let following = self.with_placeholder(phi, next, header).map_err(|cause| {
            if self.function[cause].is_phi() {
                phi
            } else {
                cause
            }
        })?;
        if !following.expr.uses(symbol)
            && following
                .needs
                .iter()
                .all(|need| *need == need.map(&mut |expr| expr.with(symbol, &Expr::default())))
        {
            // It trails another value by one iteration.
            let previous =
                following.map(&mut |expr| expr.with(counter, &(Expr::from(counter) - 1)));
            if previous.expr.with(counter, &origin) == start.expr {
                let later = previous
                    .needs
                    .iter()
                    .map(|need| need.clone().under(&Cond::lt(&origin, counter)))
                    .collect_vec();
                return Ok(Symbolic {
                    needs: merged(&[&start.needs, &later]),
                    ..start.combine(&previous, previous.expr.clone())
                });
            }
            return self.choice(phi, when(Cond::zero(iteration)), start, previous);
        }
        let step = &following.expr - symbol;
        let changes_in_loop = |var| {
            var == counter
                || self
                    .function
                    .phis(header)
                    .any(|sibling| var == Var::Symbol(sibling.0))
        };
        if step.mentions(&changes_in_loop) {
            return Err(phi);
        }
        let expr = &start.expr + step * iteration;
        let needs = following
            .needs
            .iter()
            .map(|need| need.map(&mut |part| part.with(symbol, &expr)))
            .collect_vec();
        Ok(Symbolic {
            exact: start.exact && following.exact,
            needs: merged(&[&start.needs, &needs]),
            expr,
        })
    }

    fn start_and_next_of_sibling(
        &self,
        value: ValueId,
        header: BlockId,
        id: LoopId,
    ) -> Option<(ValueId, ValueId)> {
        self.function
            .phis(header)
            .contains(&value)
            .then(|| self.start_and_next(value, id))?
    }

    /// `next` in terms of a placeholder for `phi`. Nothing learned meanwhile is kept.
    fn with_placeholder(
        &mut self,
        phi: ValueId,
        next: ValueId,
        header: BlockId,
    ) -> Translated<Symbolic> {
        let saved = (
            self.values.clone(),
            self.conditions.clone(),
            self.origins.clone(),
            self.invariants.clone(),
        );
        self.values
            .insert(phi, Ok(Symbolic::plain(Var::Symbol(phi.0))));
        let mut following = self.at(next, header);
        let latch = self
            .function
            .loop_headed_by(header)
            .and_then(|id| self.function.latches(id).exactly_one().ok());
        if let (Ok(found), Some(latch)) = (
            &mut following,
            latch.filter(|&latch| self.cfg.contains(latch)),
        ) && !found.expr.is_linear()
            && let Ok(goes_on) = self.edge_condition(latch, header)
        {
            found.expr = decided(&found.expr, &goes_on.value);
        }
        (self.values, self.conditions, self.origins, self.invariants) = saved;
        following
    }

    fn merge(&mut self, phi: ValueId, block: BlockId) -> Translated<Symbolic> {
        let incoming = self.cfg.live_incoming(self.function, phi);
        let sides: Vec<Symbolic> = incoming
            .iter()
            .map(|&(_, value)| self.at(value, block))
            .try_collect()?;
        if sides
            .iter()
            .map(|side| (&side.expr, &side.needs))
            .all_equal()
        {
            return sides
                .into_iter()
                .reduce(|a, b| a.combine(&b, a.expr.clone()))
                .ok_or(phi);
        }
        let branch = self
            .cfg
            .dominator(block)
            .filter(|&branch| self.cfg.loops_of(branch) == self.cfg.loops_of(block))
            .ok_or(phi)?;
        let ([first, second], &[left, right]) = (&incoming[..], self.cfg.successors(branch)) else {
            return Err(phi);
        };
        let leads = |side: BlockId, from: BlockId| {
            if side == block {
                from == branch
            } else {
                self.cfg.predecessors(side) == [branch] && self.cfg.dominates(side, from)
            }
        };
        let towards_first = match () {
            _ if !self.cfg.contains(left) || !self.cfg.contains(right) => return Err(phi),
            _ if leads(left, first.0) && leads(right, second.0) => left,
            _ if leads(right, first.0) && leads(left, second.0) => right,
            _ => return Err(phi),
        };
        let condition = self.edge_condition(branch, towards_first)?;
        let is_mixed = !condition
            .value
            .every_expr(&|expr| !varies(expr) || is_affine(expr));
        if is_mixed {
            Err(phi)
        } else {
            self.choice(phi, condition, sides[0].clone(), sides[1].clone())
        }
    }
}
