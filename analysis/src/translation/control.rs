//! The iterations in which each block runs.

use std::collections::HashMap;

use isl::{Dim, Map, Set};
use llvm::{BlockId, Function};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, Var, counters};

use super::assumptions::Assumptions;
use super::blocking::relaxation;
use super::branches::Branches;
use super::conditions::monotone_exit;
use super::domain::Domain;
use super::evaluator::Evaluator;
use super::predication::Predication;
use super::region_ir::RegionIr;
use super::symbolic::Obligation;
use crate::cfg::RegionCfg;
use crate::{Reason, Rejection};

/// Past this many convex pieces in one domain, isl's cost explodes.
const MAX_PIECES: usize = 12;

/// Something that a block's branch is assumed to meet, such as that its bounds check passes.
#[derive(Clone)]
pub struct Premise {
    pub block: BlockId,
    pub condition: Cond,
    pub reason: AssumptionReason,
    pub domain: Domain,
    /// What the run-time check tests for it, besides the context.
    pub tests: Vec<Cond>,
}

#[derive(Clone, Default)]
pub struct Control {
    pub premises: Vec<Premise>,
    /// When each edge is taken, for the branches that do not depend on data.
    pub edges: HashMap<(BlockId, BlockId), Cond>,
    /// When a block runs, within one iteration of its innermost loop. Branches on data count as taken
    /// both ways.
    pub reach: HashMap<BlockId, Cond>,
    pub domains: HashMap<BlockId, Domain>,
    /// The iterations that take each forward edge into a phi, except a loop's only exit.
    pub edge_domains: HashMap<(BlockId, BlockId), Domain>,
    /// The iterations in which each loop starts.
    pub entries: HashMap<LoopId, Domain>,
    /// The value that each iterator starts from, in terms of those outside it.
    pub origins: HashMap<LoopId, Expr>,
    /// The least and greatest value of each iterator.
    pub ranges: HashMap<LoopId, (Expr, Expr)>,
}

/// The loop that a `memset` or `memcpy` stands for.
pub struct ImplicitLoop {
    /// The iterations in which it starts.
    pub entry: Domain,
    /// The least and greatest value of its iterator.
    pub range: (Expr, Expr),
}

impl Control {
    /// The same, with `loops` numbered after those that it has.
    pub fn with_loops(mut self, loops: &[ImplicitLoop]) -> Control {
        for ImplicitLoop { entry, range } in loops {
            let id = LoopId(self.entries.len());
            self.entries.insert(id, entry.clone());
            self.ranges.insert(id, range.clone());
        }
        self
    }
}

struct Builder<'s, 'a> {
    evaluator: &'s mut Evaluator<'a>,
    assumptions: &'s mut Assumptions,
    cfg: &'a RegionCfg,
    function: &'a Function,
    control: Control,
    /// The obligations of each block's branch that are not met yet.
    needs: HashMap<BlockId, Vec<Obligation>>,
    rejoined: HashMap<BlockId, BlockId>,
}

pub fn build(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    branches: Branches,
    predication: &Predication,
) -> Result<Control, Rejection> {
    let RegionIr { function, cfg, .. } = evaluator.ir;
    let Branches {
        mut edges, needs, ..
    } = branches;
    for bypass in predication.bypasses.values().flatten() {
        edges.insert((bypass.branch, bypass.join), Cond::FALSE);
    }
    let everywhere = Domain::everywhere(&evaluator.params.spaces)?;
    let mut builder = Builder {
        evaluator,
        assumptions,
        function,
        cfg,
        control: Control {
            edges,
            ..Control::default()
        },
        needs,
        rejoined: rejoined(cfg),
    };
    builder.find_reach(&[]);
    builder.visit_level(&everywhere)?;
    Ok(builder.control)
}

/// For each block where all paths from a branch meet, the earliest such branch.
fn rejoined(cfg: &RegionCfg) -> HashMap<BlockId, BlockId> {
    let mut branches = HashMap::new();
    for &block in &cfg.blocks {
        if let Some((join, _)) = cfg.join(block)
            && cfg.dominates(block, join)
        {
            branches.entry(join).or_insert(block);
        }
    }
    branches
}

impl Builder<'_, '_> {
    /// The blocks of one loop's body and the headers of the loops directly in it, in order.
    fn members(&self, level: &[LoopId]) -> Vec<(BlockId, Option<LoopId>)> {
        let cfg = self.cfg;
        let member = |&block: &BlockId| match cfg.loops_of(block).strip_prefix(level)? {
            [] => Some((block, None)),
            [id] => cfg
                .loop_headed_by(self.function, block)
                .map(|_| (block, Some(*id))),
            _ => None,
        };
        cfg.blocks.iter().filter_map(member).collect()
    }

    fn edge(&self, from: BlockId, to: BlockId) -> Cond {
        self.control
            .edges
            .get(&(from, to))
            .cloned()
            .unwrap_or(Cond::TRUE)
    }

    /// When control arrives at `block`, which is a member of `level`.
    fn arrival(&self, block: BlockId, level: &[LoopId]) -> Cond {
        let (cfg, function) = (self.cfg, self.function);
        if cfg
            .predecessors(block)
            .iter()
            .any(|&from| !cfg.loops_of(from).starts_with(level))
            || cfg.predecessors(block).is_empty()
        {
            return Cond::TRUE;
        }
        if let Some(branch) = self.rejoined.get(&block) {
            return self.control.reach[branch].clone();
        }
        let through = |&from: &BlockId| match cfg.loops_of(from).get(level.len()) {
            Some(inner) => self.arrival(function[cfg.loops[inner.0]].header, level),
            None => self.control.reach[&from]
                .clone()
                .and(self.edge(from, block)),
        };
        Cond::any(cfg.predecessors(block).iter().map(through))
    }

    fn find_reach(&mut self, level: &[LoopId]) {
        for (block, inner) in self.members(level) {
            match inner {
                Some(id) => self.find_reach(&[level, &[id]].concat()),
                None => drop(self.control.reach.insert(block, self.arrival(block, level))),
            }
        }
    }

    fn restricted(
        &mut self,
        domain: &Domain,
        condition: &Cond,
        at: BlockId,
    ) -> Result<Domain, Rejection> {
        self.evaluator.params.check_count()?;
        let mut part = domain.restricted(&mut self.evaluator.params, condition)?;
        if !condition.is_true() {
            part.set = part
                .set
                .intersect_params(&self.assumptions.context)?
                .coalesce()?;
        }
        if part.set.n_basic_set()? > MAX_PIECES {
            return Err(Reason::TooLarge {
                what: "cases in the bounds and branches around one statement",
                limit: MAX_PIECES,
            }
            .at(self.function.terminator(at)));
        }
        Ok(part)
    }

    fn meet(
        &mut self,
        needs: &[Obligation],
        domain: &Domain,
        block: BlockId,
    ) -> Result<(), Rejection> {
        let at = Some(self.function.terminator(block));
        for need in needs {
            let known = self.assumptions.outside_context.len();
            self.assumptions
                .meet_all(
                    &mut self.evaluator.params,
                    std::slice::from_ref(need),
                    domain,
                )
                .map_err(|rejection| Rejection { at, ..rejection })?;
            if let Obligation::Holds(condition, reason) = need.clone() {
                let tests = self.assumptions.outside_context[known..].to_vec();
                self.control.premises.push(Premise {
                    block,
                    condition,
                    reason,
                    domain: domain.clone(),
                    tests,
                });
            }
            self.evaluator.params.check_count()?;
        }
        Ok(())
    }

    fn visit_level(&mut self, iterations: &Domain) -> Result<(), Rejection> {
        for (block, inner) in self.members(&iterations.loops) {
            let domain =
                self.restricted(iterations, &self.arrival(block, &iterations.loops), block)?;
            if let Some(id) = inner {
                let inside = self.loop_iterations(id, &domain)?;
                self.control.entries.insert(id, domain);
                self.visit_level(&inside)?;
                continue;
            }
            let needs = self.needs.remove(&block).unwrap_or_default();
            self.meet(&needs, &domain, block)?;
            for &next in self.cfg.successors(block) {
                let is_single_exit = self.cfg.loops_of(block).last().is_some_and(|id| {
                    self.cfg.loop_exits[id] == next && self.cfg.exiting_blocks(*id).len() == 1
                });
                let is_forward = self.cfg.order(next) > self.cfg.order(block);
                if is_forward && !is_single_exit && self.function.phis(next).next().is_some() {
                    let taken = self.restricted(&domain, &self.edge(block, next), block)?;
                    self.control.edge_domains.insert((block, next), taken);
                }
            }
            self.control.domains.insert(block, domain);
        }
        Ok(())
    }

    /// How far the iterator of loop `id` is from its value in the trip before: 1, or the size of a block.
    fn step(&mut self, id: LoopId, entry: &Domain, exiting: BlockId) -> Result<Expr, Rejection> {
        let Some(block) = relaxation::block_loop(self.evaluator, id) else {
            return Ok(1.into());
        };
        let size = relaxation::size(self.evaluator, &block)
            .ok_or(Reason::RunTimeStep.at(self.function.terminator(exiting)))?;
        let advances = Obligation::Holds(Cond::le(1, &size), AssumptionReason::LoopsRun);
        self.meet(&[advances], entry, exiting)?;
        Ok(size)
    }

    /// The iterations of loop `id`, given those in which it starts.
    fn loop_iterations(&mut self, id: LoopId, entry: &Domain) -> Result<Domain, Rejection> {
        let (counter, origin) = (Var::Counter(id), self.evaluator.origin(id));
        self.control
            .origins
            .insert(id, self.evaluator.params.linearize(&origin)?);
        let (exiting, target) = (self.cfg.exiting_blocks(id), self.cfg.loop_exits[&id]);
        let latest = *exiting.last().expect("a loop of the region has an exit");
        let step = self.step(id, entry, latest)?;
        let mut assumed = Vec::new();
        if self.control.reach[&latest].is_true() || exiting.len() > 1 {
            let mut needs = Vec::new();
            let exit = monotone_exit(&self.edge(latest, target), counter, &origin, &mut needs);
            // The source tested this before the first iteration, if it is a `for` loop.
            if matches!(&exit, Cond::NonNegative(test) if test.coefficient(counter) > 0) {
                let before = !exit.with(counter, &(&origin - &step));
                needs.extend(
                    (!before.mentions(&Var::is_counter) && before != Cond::FALSE)
                        .then_some(Obligation::Holds(before, AssumptionReason::LoopsRun)),
                );
            }
            let (inner, outer): (Vec<_>, Vec<_>) = needs.into_iter().partition(
                |need| matches!(need, Obligation::Holds(condition, _) if condition.uses(counter)),
            );
            // `i == n` may become `i >= n` only if every iteration makes the test. Otherwise `i` could skip past `n`.
            if self
                .function
                .latches(self.cfg.loops[id.0])
                .all(|latch| !self.cfg.contains(latch) || self.cfg.dominates(latest, latch))
            {
                self.meet(&outer, entry, latest)?;
                assumed = outer;
                self.needs.entry(latest).or_default().extend(inner);
                for &next in self.cfg.successors(latest) {
                    self.control.edges.insert(
                        (latest, next),
                        if next == target {
                            exit.clone()
                        } else {
                            !exit.clone()
                        },
                    );
                }
                self.find_reach(&[&entry.loops[..], &[id]].concat());
            }
        }
        let exit = Cond::any(exiting.iter().map(|&block| {
            self.control.reach[&block]
                .clone()
                .and(self.edge(block, target))
        }));
        let started = self.restricted(&entry.nested(id)?, &Cond::le(&origin, counter), latest)?;
        let iterations = match &exit {
            Cond::NonNegative(test)
                if test.slope(counter).and_then(|slope| slope.as_constant()) > Some(0) =>
            {
                let continues = !exit.with(counter, &(Expr::from(counter) - &step));
                // The loop may be assumed to run without the context showing it, since that keeps only convex assumptions.
                let runs = continues.with(counter, &origin);
                let is_assumed_to_run = assumed.iter().any(
                    |need| matches!(need, Obligation::Holds(condition, _) if *condition == runs),
                );
                let skipped = self.restricted(
                    &started,
                    &Cond::equal(counter, &origin).and(!continues.clone()),
                    latest,
                )?;
                self.restricted(
                    &started,
                    &if is_assumed_to_run || skipped.set.is_empty()? {
                        continues
                    } else {
                        continues.or(Cond::equal(counter, &origin))
                    },
                    latest,
                )?
            }
            _ => {
                let leaving = self.restricted(&started, &exit, latest)?.set;
                let after = leaving.clone().apply(later_iterations(&leaving)?)?;
                Domain {
                    set: started.set.subtract(after)?.coalesce()?,
                    loops: started.loops,
                }
            }
        };
        let range = self.evaluator.params.spaces.extremes(
            &iterations.set,
            &counters(&iterations.loops),
            &counter.into(),
        )?;
        self.control.ranges.insert(
            id,
            range.ok_or(Reason::UnboundedLoop.at(self.function.terminator(latest)))?,
        );
        Ok(iterations)
    }
}

/// The map from each point of `set` to the later ones of the innermost loop.
fn later_iterations(set: &Set) -> isl::Result<Map> {
    let innermost = set.dim(Dim::Set)? - 1;
    let pairs = Map::universe(set.get_space()?.map_from_set()?)?.order_lt(
        Dim::In,
        innermost,
        Dim::Out,
        innermost,
    )?;
    (0..innermost).try_fold(pairs, |pairs, dim| {
        pairs.equate(Dim::In, dim, Dim::Out, dim)
    })
}
