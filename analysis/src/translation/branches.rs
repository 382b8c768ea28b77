//! The condition of each branch, or the data that it depends on.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{AssumptionReason, Cond, Var};

use super::affine::is_affine;
use super::evaluator::Evaluator;
use super::region_ir::RegionIr;
use super::symbolic::{Obligation, Provided};
use crate::cfg::{Pruned, RegionCfg};
use crate::{Reason, Rejection};

/// What the affine edges in one loop may cost together. A linear one costs 1.
const MAX_COST: usize = 12;
/// The cost of an edge whose condition has a remainder, quotient or choice of counters.
const ROUGH_COST: usize = 4;

#[derive(Default)]
pub struct Branches {
    /// When each edge is taken, for the branches that do not depend on data.
    pub edges: HashMap<(BlockId, BlockId), Cond>,
    /// What must hold wherever each block runs, such as that it takes no pruned edge.
    pub needs: HashMap<BlockId, Vec<Obligation>>,
    /// The blocks that branch on data, each with the value that has no translation.
    pub on_data: BTreeMap<BlockId, ValueId>,
}

pub fn translate(evaluator: &mut Evaluator) -> Result<Branches, Rejection> {
    let mut branches = Branches::default();
    for &block in &evaluator.ir.cfg.blocks {
        branches.add(evaluator, block)?;
    }
    Ok(branches)
}

impl Branches {
    fn add(&mut self, evaluator: &mut Evaluator, block: BlockId) -> Result<(), Rejection> {
        let RegionIr { function, cfg, .. } = evaluator.ir;
        let terminator = function.terminator(block);
        let mut needs = Vec::new();
        for (&(_, next), why) in cfg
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
            let taken = evaluator
                .edge_condition(block, next)
                .map_err(|cause| rejection.because(terminator, cause))?;
            needs.extend(taken.needs);
            needs.push(Obligation::Holds(!taken.value, reason));
        }
        let successors = cfg.successors(block);
        if let Some(sub_region) = cfg.sub_region(block) {
            if sub_region.header == block {
                self.on_data.insert(block, terminator);
            }
        } else if successors.len() > 1 {
            let conditions: Result<Vec<Provided<Cond>>, _> = successors
                .iter()
                .map(|&next| evaluator.edge_condition(block, next))
                .collect();
            let is_usable = |found: &Provided<Cond>| {
                found.value.every_expr(&is_affine)
                    && !found.needs.iter().any(Obligation::is_hopeless)
            };
            match conditions {
                Ok(conditions)
                    if conditions.iter().all(is_usable)
                        && !self.is_too_intricate(cfg, block, &conditions[0].value) =>
                {
                    needs.extend(conditions[0].needs.iter().cloned());
                    self.edges.extend(
                        successors
                            .iter()
                            .zip(conditions)
                            .map(|(&next, found)| ((block, next), found.value)),
                    );
                }
                other => drop(self.on_data.insert(
                    block,
                    other.err().unwrap_or(function[terminator].operands[0]),
                )),
            }
        }
        self.needs.insert(block, needs);
        Ok(())
    }

    /// Whether the branch of `block` is better taken as one on data. Each branch in a loop cuts its
    /// domain into more pieces, and one on a remainder into many.
    fn is_too_intricate(&self, cfg: &RegionCfg, block: BlockId, condition: &Cond) -> bool {
        let is_rough = |condition: &Cond| {
            !condition.every_expr(&|expr| expr.is_linear() || !expr.has_counters())
        };
        let skips_no_loop = cfg.join(block).is_some_and(|(_, between)| {
            between
                .iter()
                .all(|&inner| cfg.loops_of(inner) == cfg.loops_of(block))
        });
        let earlier = self.edges.iter().filter(|((from, _), taken)| {
            cfg.loops_of(*from) == cfg.loops_of(block) && taken.mentions(&Var::is_counter)
        });
        // A test that repeats another, as the taps of a window do, cuts nothing new.
        let distinct = earlier.map(|(_, taken)| taken).unique().collect_vec();
        let cost: usize = (distinct.iter())
            .map(|taken| if is_rough(taken) { ROUGH_COST } else { 1 })
            .sum();
        skips_no_loop
            && condition.mentions(&Var::is_counter)
            && cost
                >= if is_rough(condition) {
                    ROUGH_COST
                } else {
                    MAX_COST
                }
    }
}
