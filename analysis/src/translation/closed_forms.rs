//! Closed forms for the values that need no temporary. Counters, and integers that are used after their loop, are
//! recomputed from the iterators and parameters wherever they are needed.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{Expr, ParamId, Var};

use super::assumptions::Assumptions;
use super::blocking::relaxation::mentions_trips;
use super::control::Control;
use super::domain::Domain;
use super::evaluator::Evaluator;
use super::region_ir::RegionIr;
use super::symbolic::{Obligation, Symbolic};
use crate::Rejection;
use crate::cfg::RegionCfg;

/// The users for which a closed form holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Users {
    /// All those within the loops around the value.
    InLoop,
    /// Those in this block, which lies after one of those loops.
    After(BlockId),
}

#[derive(Clone, Default)]
pub struct ClosedForms(HashMap<(ValueId, Users), Expr>);

impl ClosedForms {
    pub fn get(&self, value: ValueId, users: Users) -> Option<&Expr> {
        self.0.get(&(value, users))
    }

    /// The same, with its parameter for each of the `hoisted` loads.
    pub fn with_loads(mut self, hoisted: &BTreeMap<ValueId, ParamId>) -> ClosedForms {
        for (&load, &id) in hoisted {
            self.0.insert((load, Users::InLoop), id.into());
        }
        self
    }
}

pub fn find(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    control: &Control,
) -> Result<ClosedForms, Rejection> {
    let RegionIr { function, cfg, .. } = evaluator.ir;
    let mut forms = ClosedForms::default();
    for &block in &cfg.blocks {
        for &value in &function[block].instructions {
            for users in wanted_by(evaluator.ir, value) {
                let user = match users {
                    Users::InLoop => block,
                    Users::After(user) => user,
                };
                let Ok(found) = evaluator.at(value, user) else {
                    continue;
                };
                let Some(domain) = domain_of_needs(cfg, control, block, user, &found) else {
                    continue;
                };
                if !is_usable(evaluator, value, &found) {
                    continue;
                }
                assumptions
                    .meet_all(&mut evaluator.params, &found.needs, domain)
                    .map_err(|rejection| Rejection {
                        at: Some(value),
                        ..rejection
                    })?;
                evaluator.params.require(&found.expr);
                forms.0.insert((value, users), found.expr);
            }
        }
    }
    Ok(forms)
}

/// The users for which `value` would need a cell. No others are worth an assumption.
fn wanted_by(ir: RegionIr, value: ValueId) -> Vec<Users> {
    let RegionIr { function, cfg, .. } = ir;
    let block = function.block_of(value);
    let is_carried = function[value].is_phi() && cfg.loop_headed_by(function, block).is_some();
    let after_loop = function[value]
        .users
        .iter()
        .filter_map(|&user| function[user].block)
        .filter(|&user| !cfg.loops_of(user).starts_with(cfg.loops_of(block)))
        .map(|user| Users::After(if cfg.contains(user) { user } else { cfg.exit }));
    is_carried
        .then_some(Users::InLoop)
        .into_iter()
        .chain(after_loop.unique())
        .collect()
}

/// The iterations in which to meet the obligations of `found`, a value of `block` as `user` sees it.
fn domain_of_needs<'c>(
    cfg: &RegionCfg,
    control: &'c Control,
    block: BlockId,
    user: BlockId,
    found: &Symbolic,
) -> Option<&'c Domain> {
    if cfg.contains(user) && cfg.dominates(block, user) {
        return Some(&control.domains[&user]);
    }
    let loops = cfg.loops_of(block);
    if let Some([left]) = loops.strip_prefix(cfg.loops_of(user))
        && control.reach[&block].is_true()
    {
        return Some(&control.entries[left]);
    }
    let is_invariant =
        !found.expr.has_counters() && !found.needs.iter().any(Obligation::mentions_counters);
    is_invariant.then(|| &control.entries[&loops[0]])
}

fn is_usable(evaluator: &Evaluator, value: ValueId, found: &Symbolic) -> bool {
    let params = &evaluator.params;
    let is_new_load = |var| match var {
        Var::Param(id) => !params.required.contains(&id) && params.depends_on_load(id),
        _ => false,
    };
    // A stored sum that starts from a load is data, unless it is a pointer.
    let is_data = found.expr.mentions(&is_new_load) && !evaluator.ir.function[value].is_pointer();
    !is_data
        && !mentions_trips(evaluator, &found.expr)
        && !evaluator.rows().is_mentioned(&found.expr)
        && !found.needs.iter().any(Obligation::is_hopeless)
}
