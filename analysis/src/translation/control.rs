//! The iterations in which each block runs.

use std::collections::{BTreeMap, HashMap, HashSet};

use isl::{Dim, Map, Set};
use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, Var, counters};

use super::affine::is_affine;
use super::assumptions::{Assumptions, Domain};
use super::conditions::monotone_exit;
use super::symbolic::{Obligation, Provided, Symbols};
use crate::cfg::{Pruned, RegionCfg};
use crate::{Reason, Rejection};

/// Past this many convex pieces in one domain, isl's cost explodes.
const MAX_PIECES: usize = 12;

/// The blocks between a branch on data and the point where its paths meet again. They run as part of
/// the statements of `anchor`, under guards.
#[derive(Clone, Copy, Debug)]
pub struct Zone {
    pub anchor: BlockId,
    pub join: BlockId,
}

/// A branch on data that either goes to `side`, which leads to loops, or straight on to `join`. The model
/// always takes `side`, and guards what happens there.
#[derive(Clone, Copy, Debug)]
pub struct Bypass {
    pub branch: BlockId,
    pub side: BlockId,
    pub join: BlockId,
}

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
    /// For edges that are not always taken. Back edges have none.
    pub edge_domains: HashMap<(BlockId, BlockId), Domain>,
    /// The iterations in which each loop starts.
    pub entries: HashMap<LoopId, Domain>,
    /// The value that each iterator starts from, in terms of those outside it.
    pub origins: HashMap<LoopId, Expr>,
    /// The least and greatest value of each iterator.
    pub ranges: HashMap<LoopId, (Expr, Expr)>,
    /// For the anchor and the blocks after it.
    pub zones: HashMap<BlockId, Zone>,
    /// Those that can skip each block, outermost first.
    pub bypasses: HashMap<BlockId, Vec<Bypass>>,
    /// The headers of sub-regions, which run an unknown number of times.
    repeated: HashSet<BlockId>,
}

impl Control {
    /// Whether `block` runs, or how often, depends on data.
    pub fn is_guarded(&self, block: BlockId) -> bool {
        self.anchor(block) != block
            || self.bypasses.contains_key(&block)
            || self.repeated.contains(&block)
    }

    pub fn anchor(&self, block: BlockId) -> BlockId {
        self.zones.get(&block).map_or(block, |zone| zone.anchor)
    }
}

struct Builder<'s, 'a> {
    symbols: &'s mut Symbols<'a>,
    assumptions: &'s mut Assumptions,
    cfg: &'a RegionCfg,
    control: Control,
    edges: HashMap<(BlockId, BlockId), Cond>,
    needs: HashMap<BlockId, Vec<Obligation>>,
    /// Each with the value that makes it so.
    data_branches: BTreeMap<BlockId, ValueId>,
    /// For each block where all paths from a branch meet, the earliest such branch.
    rejoined: HashMap<BlockId, BlockId>,
}

pub fn build(symbols: &mut Symbols, assumptions: &mut Assumptions) -> Result<Control, Rejection> {
    let cfg = symbols.cfg;
    let (control, edges, needs, data_branches, rejoined) = Default::default();
    let mut builder = Builder {
        symbols,
        assumptions,
        cfg,
        control,
        edges,
        needs,
        data_branches,
        rejoined,
    };
    cfg.blocks
        .iter()
        .try_for_each(|&block| builder.translate_branch(block))?;
    builder.find_zones()?;
    let everywhere = Domain::everywhere(&builder.symbols.params.spaces)?;
    builder.find_reach(&[]);
    builder.visit_level(&everywhere)?;
    Ok(Control {
        edges: builder.edges,
        ..builder.control
    })
}

impl Builder<'_, '_> {
    fn translate_branch(&mut self, block: BlockId) -> Result<(), Rejection> {
        let function = self.symbols.function;
        let terminator = function.terminator(block);
        let mut needs = Vec::new();
        for (&(_, next), why) in self
            .cfg
            .pruned
            .range((block, BlockId(0))..=(block, BlockId(usize::MAX)))
        {
            let (reason, rejection) = match why {
                Pruned::ErrorExit => (
                    AssumptionReason::NoErrorExit,
                    Reason::DataDependentErrorExit,
                ),
                Pruned::SkipsLoops => (AssumptionReason::LoopsRun, Reason::LoopUnderDataCondition),
            };
            let taken = self
                .symbols
                .edge_condition(block, next)
                .map_err(|cause| rejection.because(terminator, cause))?;
            needs.extend(taken.needs);
            needs.push(Obligation::Holds(!taken.value, reason));
        }
        let successors = self.cfg.successors(block);
        if let Some(sub_region) = self.cfg.sub_region(block) {
            if sub_region.header == block {
                self.data_branches.insert(block, terminator);
                self.control.repeated.insert(block);
            }
        } else if successors.len() > 1 {
            let conditions: Result<Vec<Provided<Cond>>, _> = successors
                .iter()
                .map(|&next| self.symbols.edge_condition(block, next))
                .collect();
            let is_usable = |found: &Provided<Cond>| {
                found.value.every_expr(&is_affine)
                    && !found.needs.iter().any(Obligation::is_hopeless)
            };
            match conditions {
                Ok(conditions)
                    if conditions.iter().all(is_usable)
                        && !self.is_too_intricate(block, &conditions[0].value) =>
                {
                    needs.extend(conditions[0].needs.iter().cloned());
                    self.edges.extend(
                        successors
                            .iter()
                            .zip(conditions)
                            .map(|(&next, found)| ((block, next), found.value)),
                    );
                }
                other => drop(self.data_branches.insert(
                    block,
                    other.err().unwrap_or(function[terminator].operands[0]),
                )),
            }
        }
        self.needs.insert(block, needs);
        if let Some((join, _)) = self
            .cfg
            .join(block)
            .filter(|(join, _)| self.cfg.dominates(block, *join))
        {
            self.rejoined.entry(join).or_insert(block);
        }
        Ok(())
    }

    /// Remainders cut a domain into many pieces. Where a guard would do instead, one per loop is enough.
    fn is_too_intricate(&self, block: BlockId, condition: &Cond) -> bool {
        let is_rough = |condition: &Cond| {
            !condition.every_expr(&|expr| expr.is_linear() || !expr.has_counters())
        };
        let skips_no_loop = self.cfg.join(block).is_some_and(|(_, between)| {
            between
                .iter()
                .all(|&inner| self.cfg.loops_of(inner) == self.cfg.loops_of(block))
        });
        let earlier = self.edges.iter().filter(|((from, _), taken)| {
            self.cfg.loops_of(*from) == self.cfg.loops_of(block) && taken.mentions(&Var::is_counter)
        });
        let cost: usize = earlier
            .map(|(_, taken)| if is_rough(taken) { 4 } else { 1 })
            .sum();
        skips_no_loop
            && condition.mentions(&Var::is_counter)
            && cost >= if is_rough(condition) { 4 } else { 12 }
    }

    /// The bypass that `branch` starts, if it starts one, and the blocks that it skips.
    fn as_bypass(&self, branch: BlockId) -> Option<(Bypass, Vec<BlockId>)> {
        let cfg = self.cfg;
        let may_bypass = cfg.leniency.guarded_loops && cfg.sub_region(branch).is_none();
        let (join, between) = cfg.join(branch).filter(|_| may_bypass)?;
        let side = cfg
            .successors(branch)
            .iter()
            .copied()
            .filter(|&next| next != join)
            .exactly_one()
            .ok()?;
        let skips_loop = between
            .iter()
            .any(|&block| cfg.loops_of(block) != cfg.loops_of(branch));
        let is_closed = cfg.predecessors(side) == [branch]
            && between.iter().all(|&block| cfg.dominates(side, block));
        let is_skipped = |&block: &BlockId| cfg.dominates(side, block);
        (skips_loop && is_closed && cfg.successors(branch).contains(&join)).then(|| {
            (
                Bypass { branch, side, join },
                cfg.blocks.iter().copied().filter(is_skipped).collect(),
            )
        })
    }

    fn find_zones(&mut self) -> Result<(), Rejection> {
        let (cfg, function) = (self.cfg, self.symbols.function);
        for (&branch, &cause) in self
            .data_branches
            .iter()
            .sorted_by_key(|(block, _)| cfg.order(**block))
        {
            if self.control.zones.contains_key(&branch) {
                continue;
            }
            if let Some((bypass, skipped)) = self.as_bypass(branch) {
                self.edges.insert((branch, bypass.join), Cond::FALSE);
                skipped.iter().for_each(|&block| {
                    self.control.bypasses.entry(block).or_default().push(bypass)
                });
                continue;
            }
            let level = cfg.loops_of(branch);
            let rejection = |reason: Reason| reason.because(function.terminator(branch), cause);
            let mut anchor = branch;
            let (join, between) = loop {
                let (join, between) = cfg.join(anchor).ok_or_else(|| {
                    let is_deeper = |&next: &BlockId| cfg.loops_of(next).len() > level.len();
                    let skips_loop =
                        level.is_empty() || cfg.successors(anchor).iter().any(is_deeper);
                    rejection(if skips_loop {
                        Reason::LoopUnderDataCondition
                    } else {
                        Reason::DataDependentExit
                    })
                })?;
                if between.iter().any(|&block| cfg.loops_of(block) != level) {
                    return Err(rejection(Reason::LoopUnderDataCondition));
                }
                // A path from outside into the zone makes the branch before it part of the zone too.
                if between.iter().all(|&block| cfg.dominates(anchor, block)) {
                    break (join, between);
                }
                anchor = cfg
                    .dominator(anchor)
                    .map(|above| {
                        cfg.sub_region(above)
                            .map_or(above, |sub_region| sub_region.header)
                    })
                    .filter(|&above| cfg.loops_of(above) == level)
                    .ok_or_else(|| rejection(Reason::LoopUnderDataCondition))?;
            };
            self.control.zones.extend(
                between
                    .into_iter()
                    .chain([anchor])
                    .map(|block| (block, Zone { anchor, join })),
            );
        }
        Ok(())
    }

    /// The blocks of one loop's body and the headers of the loops directly in it, in order.
    fn members(&self, level: &[LoopId]) -> Vec<(BlockId, Option<LoopId>)> {
        let cfg = self.cfg;
        let member = |&block: &BlockId| match cfg.loops_of(block).strip_prefix(level)? {
            [] => Some((block, None)),
            [id] => cfg
                .loop_headed_by(self.symbols.function, block)
                .map(|_| (block, Some(*id))),
            _ => None,
        };
        cfg.blocks.iter().filter_map(member).collect()
    }

    fn edge(&self, from: BlockId, to: BlockId) -> Cond {
        self.edges.get(&(from, to)).cloned().unwrap_or(Cond::TRUE)
    }

    /// When control arrives at `block`, which is a member of `level`.
    fn arrival(&self, block: BlockId, level: &[LoopId]) -> Cond {
        let (cfg, function) = (self.cfg, self.symbols.function);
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
        self.symbols.params.check_count()?;
        let mut part = domain.restricted(&mut self.symbols.params, condition)?;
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
            .at(self.symbols.function.terminator(at)));
        }
        Ok(part)
    }

    fn meet(
        &mut self,
        needs: &[Obligation],
        domain: &Domain,
        block: BlockId,
    ) -> Result<(), Rejection> {
        let at = Some(self.symbols.function.terminator(block));
        for need in needs {
            let known = self.assumptions.outside_context.len();
            self.assumptions
                .meet_all(&mut self.symbols.params, std::slice::from_ref(need), domain)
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
            self.symbols.params.check_count()?;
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
                let function = self.symbols.function;
                let is_single_exit = self.cfg.loops_of(block).last().is_some_and(|id| {
                    self.cfg.loop_exits[id] == next && self.cfg.exiting_blocks(*id).len() == 1
                });
                let is_forward = self.cfg.order(next) > self.cfg.order(block);
                if is_forward && !is_single_exit && function.phis(next).next().is_some() {
                    let taken = self.restricted(&domain, &self.edge(block, next), block)?;
                    self.control.edge_domains.insert((block, next), taken);
                }
            }
            self.control.domains.insert(block, domain);
        }
        Ok(())
    }

    /// The iterations of loop `id`, given those in which it starts.
    fn loop_iterations(&mut self, id: LoopId, entry: &Domain) -> Result<Domain, Rejection> {
        let (counter, origin) = (Var::Counter(id), self.symbols.origin(id));
        self.control
            .origins
            .insert(id, self.symbols.params.linearize(&origin)?);
        let (exiting, target) = (self.cfg.exiting_blocks(id), self.cfg.loop_exits[&id]);
        let latest = *exiting.last().expect("a loop of the region has an exit");
        let mut assumed = Vec::new();
        if self.control.reach[&latest].is_true() || exiting.len() > 1 {
            let mut needs = Vec::new();
            let exit = monotone_exit(&self.edge(latest, target), counter, &origin, &mut needs);
            // The source tested this before the first iteration, if it is a `for` loop.
            if matches!(&exit, Cond::NonNegative(test) if test.coefficient(counter) > 0) {
                let before = !exit.with(counter, &(&origin - 1));
                needs.extend(
                    (!before.mentions(&Var::is_counter) && before != Cond::FALSE)
                        .then_some(Obligation::Holds(before, AssumptionReason::LoopsRun)),
                );
            }
            let (inner, outer): (Vec<_>, Vec<_>) = needs.into_iter().partition(
                |need| matches!(need, Obligation::Holds(condition, _) if condition.uses(counter)),
            );
            // Only a test that every iteration reaches can be relied on to meet its value.
            if self
                .symbols
                .function
                .latches(self.cfg.loops[id.0])
                .all(|latch| !self.cfg.contains(latch) || self.cfg.dominates(latest, latch))
            {
                self.meet(&outer, entry, latest)?;
                assumed = outer;
                self.needs.entry(latest).or_default().extend(inner);
                for &next in self.cfg.successors(latest) {
                    self.edges.insert(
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
                let continues = !exit.with(counter, &(Expr::from(counter) - 1));
                // The context lacks this where the assumption is not convex.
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
        let range = self.symbols.params.spaces.extremes(
            &iterations.set,
            &counters(&iterations.loops),
            &counter.into(),
        )?;
        self.control.ranges.insert(
            id,
            range.ok_or(Reason::UnboundedLoop.at(self.symbols.function.terminator(latest)))?,
        );
        Ok(iterations)
    }
}

/// From each point to the later ones of the innermost loop.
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
