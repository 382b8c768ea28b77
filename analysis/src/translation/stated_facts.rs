//! What the user states about the parameters.

use isl::{Dim, Set};
use itertools::Itertools;
use lory_scop::{AssumptionReason, Cond};

use super::affine::is_affine;
use super::assumptions::Assumptions;
use super::control::Control;
use super::evaluator::Evaluator;
use super::params::Params;
use crate::{Reason, Rejection};

/// How many blocks above the region are searched for `llvm.assume`.
const MAX_DOMINATORS: usize = 64;

/// Takes what `llvm.assume` says before the region, or at its start, into the context without a
/// test.
pub fn learn_assumes(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    control: &Control,
) -> isl::Result<()> {
    let (function, cfg) = (evaluator.ir.function, evaluator.ir.cfg);
    let before = std::iter::successors(Some(cfg.entering), |&block| function[block].dominator)
        .take(MAX_DOMINATORS);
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
            let Ok(stated) = evaluator.condition(function[call].operands[0], block) else {
                continue;
            };
            let is_declared = |var| evaluator.params.spaces.params().contains(&var);
            let is_usable = |part: &&Cond| {
                let (Cond::NonNegative(expr) | Cond::Zero(expr)) = part else {
                    return false;
                };
                expr.is_linear() && is_affine(expr) && !expr.mentions(&|var| !is_declared(var))
            };
            let fact = Cond::all(stated.value.conjuncts().iter().filter(is_usable).cloned());
            if stated.needs.is_empty() {
                assumptions.know(&evaluator.params, &fact)?;
            }
        }
    }
    Ok(())
}

/// Makes the check test `text`, the value of `-lory-context`.
pub fn assume_context(
    params: &mut Params,
    assumptions: &mut Assumptions,
    text: &str,
) -> Result<(), Rejection> {
    let spaces = &params.spaces;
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
    assumptions.exclude(params, stated.complement()?, AssumptionReason::UserContext)
}
