//! What is known without a cell or a test: values in closed form, and facts that the user states.

use std::collections::HashMap;

use isl::{Dim, Set};
use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, ParamId, Var};

use super::affine::is_affine;
use super::assumptions::Assumptions;
use super::control::Control;
use super::symbolic::{Obligation, Symbols};
use crate::{Options, Reason, Rejection};

/// Counters, and integers that are used after their loop, are computed anew wherever they are needed.
pub fn closed_forms(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
) -> Result<HashMap<(ValueId, Option<BlockId>), Expr>, Rejection> {
    let (function, cfg) = (symbols.function, symbols.cfg);
    let mut forms = HashMap::new();
    for &block in &cfg.blocks {
        let is_header = cfg.loop_headed_by(function, block).is_some();
        for &value in &function[block].instructions {
            let users = function[value]
                .users
                .iter()
                .filter_map(|&user| function[user].block);
            let outside =
                users.filter(|&user| !cfg.loops_of(user).starts_with(cfg.loops_of(block)));
            let places = outside
                .map(|user| Some(if cfg.contains(user) { user } else { cfg.exit }))
                .unique();
            for place in (is_header && function[value].is_phi())
                .then_some(None)
                .into_iter()
                .chain(places)
                .collect_vec()
            {
                // Only the escaping of an integer that really is used later is worth an assumption.
                let Ok(found) = symbols.at(value, place.unwrap_or(block)) else {
                    continue;
                };
                let outermost = cfg
                    .loops_of(block)
                    .get(cfg.loops_of(place.unwrap_or(block)).len());
                let domain = match (place, outermost) {
                    (None, _) => &control.domains[&block],
                    (Some(user), _) if cfg.contains(user) && cfg.dominates(block, user) => {
                        &control.domains[&user]
                    }
                    (_, Some(left))
                        if cfg
                            .loops_of(block)
                            .starts_with(cfg.loops_of(place.unwrap_or(block)))
                            && control.reach[&block].is_true()
                            && cfg.loops_of(block).last() == Some(left) =>
                    {
                        &control.entries[left]
                    }
                    _ if found.needs.iter().all(|need| !need.mentions_counters())
                        && !found.expr.has_counters() =>
                    {
                        &control.entries[&cfg.loops_of(block)[0]]
                    }
                    _ => continue,
                };
                let is_new_load = |var| match var {
                    Var::Param(id) => {
                        !symbols.params.required.contains(&id) && symbols.depends_on_load(id)
                    }
                    _ => false,
                };
                let is_hopeless = found.needs.iter().any(Obligation::is_hopeless);
                // A stored sum that starts from a load is data, unless it is a pointer.
                if symbols.rows.is_mentioned(&found.expr)
                    || is_hopeless
                    || (found.expr.mentions(&is_new_load) && !function[value].is_pointer())
                {
                    continue;
                }
                assumptions
                    .meet_all(&mut symbols.params, &found.needs, domain)
                    .map_err(|rejection| Rejection {
                        at: Some(value),
                        ..rejection
                    })?;
                symbols.params.require(&found.expr);
                forms.insert((value, place), found.expr);
            }
        }
    }
    Ok(forms)
}

impl Obligation {
    fn mentions_counters(&self) -> bool {
        match self {
            Obligation::Fits(expr, _) => expr.has_counters(),
            Obligation::Holds(condition, _) => condition.mentions(&Var::is_counter),
        }
    }
}

impl Symbols<'_> {
    fn depends_on_load(&self, id: ParamId) -> bool {
        lory_scop::latest_load(&self.params.list, &id.into(), &|_| true).is_some()
    }
}

/// `llvm.assume` before and in the region, and `-lory-context`.
pub fn add_stated_facts(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
    options: &Options,
) -> Result<(), Rejection> {
    let (function, cfg) = (symbols.function, symbols.cfg);
    let before =
        std::iter::successors(Some(cfg.entering), |&block| function[block].dominator).take(64);
    // One in the region's first block counts too, if that is sure to run.
    let first_block = cfg
        .blocks
        .iter()
        .copied()
        .take(1)
        .filter(|block| control.reach[block].is_true());
    for block in before.chain(first_block).collect_vec() {
        for &call in function[block]
            .instructions
            .iter()
            .filter(|&&value| function[value].callee() == "llvm.assume")
        {
            let Ok(stated) = symbols.condition(function[call].operands[0], block) else {
                continue;
            };
            let is_declared = |var| symbols.params.spaces.params().contains(&var);
            let is_usable = |part: &&Cond| {
                let (Cond::NonNegative(expr) | Cond::Zero(expr)) = part else {
                    return false;
                };
                expr.is_linear() && is_affine(expr) && !expr.mentions(&|var| !is_declared(var))
            };
            let fact = Cond::all(stated.value.conjuncts().iter().filter(is_usable).cloned());
            if stated.needs.is_empty() {
                assumptions.know(&symbols.params, &fact)?;
            }
        }
    }
    let Some(text) = &options.context else {
        return Ok(());
    };
    let spaces = &symbols.params.spaces;
    let stated = Set::read_from_str(spaces.ctx(), text)
        .ok()
        .filter(|set| set.is_params() == Ok(true));
    let mut stated = stated.ok_or(Reason::BadContext(
        "is not an isl set of parameters, such as '[n] -> { : n >= 64 }'".into(),
    ))?;
    // The option is for a whole file, so it may name parameters of other regions.
    for position in (0..stated.dim(Dim::Param)?).rev() {
        if spaces
            .var_named(
                &stated
                    .get_dim_name(Dim::Param, position)?
                    .unwrap_or_default(),
            )
            .is_err()
        {
            stated = stated.project_out(Dim::Param, position, 1)?;
        }
    }
    assumptions.exclude(
        &mut symbols.params,
        stated.complement()?,
        AssumptionReason::UserContext,
    )
}
