//! Makes sure that the run-time check makes a hoisted load only where the source would.
//!
//! The check makes the loads that may fault in the order of their parameters, each after all tests that need
//! only earlier ones. Those tests must show that the source gets as far as the load, with the same address:
//!
//! ```c
//! for (i = 0; i < n; i++) {
//!   if (i >= *count) abort();        // A premise: it must be tested before the load.
//!   slots[i] = fresh;                // A hazard, since it may change *current.
//!   length = (*current)->length;     // The load.
//! ```
//!
//! Call a parameter late if it needs the load or a later one. No branch on the way to the load may use a late
//! parameter, so the source goes the same way whatever those are. It is then enough that some values of them
//! lie in the context. A load for which this cannot be shown stays in the loops.

use isl::{Dim, Set};
use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, ParamId, Var};

use super::aliasing::Hazard;
use super::assumptions::Assumptions;
use super::control::{Control, Premise};
use super::domain::Domain;
use super::hoisting::InvariantLoads;
use super::params::Params;
use super::predication::Predication;
use super::region_ir::RegionIr;
use super::restrictions::Failure;
use crate::root_cause::HoistObstacle;
use crate::{Reason, Rejection};

struct Guard<'s, 'a> {
    ir: RegionIr<'a>,
    loads: &'s InvariantLoads,
    control: &'s Control,
    predication: &'s Predication,
    params: &'s mut Params<'a>,
    assumptions: &'s mut Assumptions,
    /// The hoisted load to guard.
    id: ParamId,
}

/// What the source may run before it first makes a load.
struct Prefix {
    /// The instruction that makes the load.
    load: ValueId,
    block: BlockId,
    /// The outermost loop that may go round before the load.
    repeated: Option<LoopId>,
}

pub fn guard<'a>(
    ir: RegionIr<'a>,
    loads: &InvariantLoads,
    control: &Control,
    predication: &Predication,
    hazards: &[Hazard],
    params: &mut Params<'a>,
    assumptions: &mut Assumptions,
) -> Result<(), Failure> {
    for id in params.required.clone() {
        let (true, Some(load)) = (params.list[id].source.may_fault(), params.values[id.0]) else {
            continue;
        };
        let mut guard = Guard {
            ir,
            loads,
            control,
            predication,
            params,
            assumptions,
            id,
        };
        let prefix = guard
            .prefix(hazards)?
            .ok_or(Failure::PinLoad(load, HoistObstacle::MayFault))?;
        match guard.add_tests(&prefix) {
            Err(Rejection {
                reason: Reason::Infeasible(_),
                ..
            }) => return Err(Failure::PinLoad(load, HoistObstacle::MayFault)),
            outcome => outcome?,
        }
    }
    Ok(())
}

impl Guard<'_, '_> {
    fn is_late(&self, test: &Cond) -> bool {
        self.params.stage_of_test(test) >= Some(self.id)
    }

    /// `set`, for any values of the late parameters.
    fn without_late(&self, set: Set) -> isl::Result<Set> {
        let params = &self.params;
        let mut set = set.align_params(params.spaces.param_space())?;
        for (position, var) in params.spaces.params().enumerate() {
            if params.stage(&var.into()) >= Some(self.id) {
                set = set.eliminate(Dim::Param, position, 1)?;
            }
        }
        Ok(set)
    }

    /// The prefix of the first instruction that makes this load, and whose way there depends on no late parameter or
    /// untested hazard.
    fn prefix(&mut self, hazards: &[Hazard]) -> isl::Result<Option<Prefix>> {
        let (function, cfg) = (self.ir.function, self.ir.cfg);
        let loads = self
            .loads
            .instructions(self.params, self.id)
            .into_iter()
            .map(|load| (load, function.block_of(load)));
        let certain = loads.filter(|&(_, block)| !self.predication.is_guarded(block));
        for (load, block) in certain.sorted_by_key(|&(load, block)| (cfg.order(block), load)) {
            let prefix = Prefix {
                load,
                block,
                repeated: self.repeated_loop(block)?,
            };
            if self.has_early_branches(&prefix)
                && !self.follows_late_constant(&prefix)
                && !hazards.iter().any(|hazard| self.is_open(hazard, &prefix))
            {
                return Ok(Some(prefix));
            }
        }
        Ok(None)
    }

    /// The iterations of `domain` in which each of `loops` has only just started.
    fn first_iteration(&mut self, domain: &Domain, loops: &[LoopId]) -> isl::Result<Domain> {
        let starts = loops
            .iter()
            .map(|id| Cond::equal(*id, &self.control.origins[id]));
        domain.restricted(self.params, &Cond::all(starts))
    }

    /// The outermost loop whose first iteration may end without `block`, though a later one runs it.
    fn repeated_loop(&mut self, block: BlockId) -> isl::Result<Option<LoopId>> {
        let domain = &self.control.domains[&block];
        let runs = domain
            .set
            .clone()
            .params()?
            .intersect(&self.assumptions.context)?;
        for (depth, &id) in domain.loops.iter().enumerate() {
            if !runs.is_subset(
                &self
                    .first_iteration(domain, &domain.loops[..=depth])?
                    .set
                    .params()?,
            )? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// Whether `instruction` may run before the load first does.
    fn precedes(&self, instruction: ValueId, prefix: &Prefix) -> bool {
        let (cfg, block) = (self.ir.cfg, self.ir.function.block_of(instruction));
        (cfg.order(block), instruction) < (cfg.order(prefix.block), prefix.load)
            || prefix
                .repeated
                .is_some_and(|id| cfg.loops_of(block).contains(&id))
    }

    /// The conditions of the branches in `prefix`, and of their premises.
    fn decisions(&self, prefix: &Prefix) -> Vec<Cond> {
        let (function, cfg, control) = (self.ir.function, self.ir.cfg, self.control);
        let edges = control
            .edges
            .iter()
            .map(|(&(from, _), condition)| (from, condition));
        let premises = control
            .premises
            .iter()
            .map(|premise| (premise.block, &premise.condition));
        // A counter's start matters where a branch tests the counter.
        let from_start = |condition: &Cond, block| {
            let loops = cfg.loops_of(block).iter().rev();
            loops.fold(condition.clone(), |condition, id| {
                condition.with(Var::Counter(*id), &(Expr::from(*id) + &control.origins[id]))
            })
        };
        edges
            .chain(premises)
            .filter(|&(block, _)| self.precedes(function.terminator(block), prefix))
            .map(|(block, condition)| from_start(condition, block))
            .collect()
    }

    fn has_early_branches(&self, prefix: &Prefix) -> bool {
        !self
            .decisions(prefix)
            .iter()
            .any(|condition| self.is_late(condition))
    }

    /// Whether `prefix` reads a late parameter of the case, which its branches no longer show.
    fn follows_late_constant(&self, prefix: &Prefix) -> bool {
        (self.params.fixed.iter())
            .filter(|&(&id, &constant)| self.is_late(&Cond::equal(id, constant)))
            .flat_map(|(&id, _)| self.loads.instructions(self.params, id))
            .any(|load| self.precedes(load, prefix))
    }

    /// Whether a write in `prefix` might change a value that leads to the load, and is tested too late.
    fn is_open(&self, hazard: &Hazard, prefix: &Prefix) -> bool {
        if hazard.stage < Some(self.id) {
            return false;
        }
        let RegionIr {
            host,
            function,
            cfg,
        } = self.ir;
        let place = |instruction: ValueId| (cfg.order(function.block_of(instruction)), instruction);
        let loops_around = |instruction: ValueId| cfg.loops_of(function.block_of(instruction));
        // A loop that the load is not in has run to its end.
        let goes_round = |id: &LoopId| {
            let around = cfg.loops_of(prefix.block);
            !around.contains(id) || prefix.repeated.is_some_and(|repeated| repeated <= *id)
        };
        let may_change = |write: ValueId, read: ValueId| {
            let mut shared = loops_around(write)
                .iter()
                .filter(|id| loops_around(read).contains(id));
            (place(write) < place(read) || shared.any(goes_round))
                && host.types_may_alias(function, write, read)
        };
        let in_prefix = |all: &[ValueId]| {
            all.iter()
                .copied()
                .filter(|&one| self.precedes(one, prefix))
                .collect_vec()
        };
        let (writes, reads) = (in_prefix(&hazard.writes), in_prefix(&hazard.loads));
        let changed = reads
            .into_iter()
            .filter(|&read| writes.iter().any(|&write| may_change(write, read)));
        let changed = changed.collect_vec();
        !changed.is_empty()
            && self
                .leading_loads(prefix)
                .iter()
                .any(|load| changed.contains(load))
    }

    /// The hoisted loads that the load's address, or a branch in `prefix`, is computed from.
    fn leading_loads(&self, prefix: &Prefix) -> Vec<ValueId> {
        let mut roots = vec![Var::Param(self.id)];
        // The case's parameters count too: they were replaced by constants, so no polynomial shows them.
        roots.extend(self.params.fixed.keys().copied().map(Var::Param));
        for condition in self.decisions(prefix) {
            condition.visit_exprs(&mut |expr| roots.extend(expr.vars()));
        }
        let needed = self.params.closure(roots).into_iter();
        needed
            .filter(|&id| id != self.id)
            .flat_map(|id| self.loads.instructions(self.params, id))
            .collect()
    }

    fn add_tests(&mut self, prefix: &Prefix) -> Result<(), Rejection> {
        self.assume_runs(&self.control.domains[&prefix.block])?;
        for premise in &self.control.premises {
            let is_on_the_way = self.precedes(self.ir.function.terminator(premise.block), prefix);
            if is_on_the_way && premise.tests.iter().any(|test| self.is_late(test)) {
                self.assume_early(premise, prefix)?;
            }
        }
        self.assume_context()
    }

    /// Assumes that `domain` has an iteration, whatever is loaded later.
    fn assume_runs(&mut self, domain: &Domain) -> Result<(), Rejection> {
        let idle = self.without_late(
            self.assumptions
                .context
                .clone()
                .subtract(domain.set.clone().params()?)?,
        )?;
        let params = &mut *self.params;
        // Tested as it is: simplified by the context, it could lean on loads that come later.
        let runs = !params.spaces.condition(&idle.clone().coalesce()?)?;
        self.assumptions
            .test(params, runs, AssumptionReason::LoadRuns)?;
        self.assumptions
            .exclude(params, idle, AssumptionReason::LoadRuns)
    }

    /// Assumes that `premise` holds in the iterations before the load. Its test over all iterations comes too late, since
    /// that needs a late parameter.
    fn assume_early(&mut self, premise: &Premise, prefix: &Prefix) -> Result<(), Rejection> {
        let around = self.ir.cfg.loops_of(prefix.block);
        let shared = premise
            .domain
            .loops
            .iter()
            .copied()
            .take_while(|id| around.contains(id));
        let unrepeated = shared
            .take_while(|&id| Some(id) != prefix.repeated)
            .collect_vec();
        let mut before = self.first_iteration(&premise.domain, &unrepeated)?;
        before.set = self.without_late(before.set)?;
        let test = self
            .assumptions
            .sufficient(self.params, &premise.condition, &before)?;
        let test = if self.is_late(&test) {
            Cond::FALSE
        } else {
            test
        };
        self.assumptions.test(self.params, test, premise.reason)
    }

    /// Assumes that some values of the late parameters lie in the context.
    fn assume_context(&mut self) -> Result<(), Rejection> {
        let (late, early): (Vec<Cond>, Vec<Cond>) = self
            .assumptions
            .in_context
            .iter()
            .cloned()
            .partition(|test| self.is_late(test));
        if late.is_empty() {
            return Ok(());
        }
        let tested = self.params.spaces.param_set(&Cond::all(early))?;
        let known = self
            .without_late(self.assumptions.facts.clone())?
            .intersect(tested)?;
        let missing = self
            .without_late(self.assumptions.context.clone())?
            .gist(&known)?;
        let test = self.params.spaces.condition(&missing)?;
        self.assumptions
            .in_context
            .extend_from_slice(test.conjuncts());
        self.assumptions
            .test(self.params, test, AssumptionReason::LoadRuns)
    }
}
