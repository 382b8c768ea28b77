//! Refuses a region whose floating-point results would depend on the shape of its loops.
//!
//! LLVM's IR fixes the rounding of most instructions, so copies of them give the same bits in any loop. The
//! exceptions are targets that compute with another precision, and products that may be fused with a sum.

mod constants;
mod edits;
mod elements;
mod fusion;
mod neighbours;
mod nest;

pub use edits::{constant_products, stands_in_fused_sum};

use std::collections::HashMap;

use llvm::{BlockId, Function, Host, Precision, ValueId};
use lory_scop::Expr;

use crate::cfg::RegionCfg;
use crate::translation::Translation;
use crate::{Reason, Region, Rejection, Rounding};
use constants::Constants;
use elements::{LoopElements, RegionElements};
use nest::Nest;

/// Rejects a region in which the SLP vectorizer would part a product from its sum. That depends on LLVM's cost model,
/// which the rules of `check` cannot foresee, so the vectorizers run on a copy. This is slow, so it waits until there
/// is a plan.
pub fn rehearse_rounding(
    host: &Host,
    function: &Function,
    Region {
        cfg, translation, ..
    }: &Region,
) -> Result<(), Rejection> {
    let elements = &RegionElements {
        function,
        cfg,
        translation,
    };
    rehearse(
        Nest {
            host,
            function,
            elements,
        },
        &cfg.blocks,
    )
}

pub fn check(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    translation: &Translation,
) -> Result<(), Rejection> {
    let elements = &RegionElements {
        function,
        cfg,
        translation,
    };
    apply_rules(
        Nest {
            host,
            function,
            elements,
        },
        &cfg.blocks,
    )
}

/// The rules of [`check`] and then the trial of [`rehearse_rounding`], for the `blocks` of a loop of the body vectorizer.
pub fn check_loop(
    host: &Host,
    function: &Function,
    blocks: &[BlockId],
    addresses: &HashMap<ValueId, Expr>,
) -> Result<(), Rejection> {
    let elements = &LoopElements {
        function,
        addresses,
    };
    let nest = Nest {
        host,
        function,
        elements,
    };
    apply_rules(nest, blocks).and_then(|()| rehearse(nest, blocks))
}

fn rehearse(nest: Nest, blocks: &[BlockId]) -> Result<(), Rejection> {
    let mut values = blocks
        .iter()
        .flat_map(|&block| &nest.function[block].instructions);
    match values.find(|&&value| fusion::is_packed_apart(nest, value)) {
        Some(&sum) => Err(Reason::Rounding(Rounding::UnknownFusion).at(sum)),
        None => Ok(()),
    }
}

fn apply_rules(nest: Nest, blocks: &[BlockId]) -> Result<(), Rejection> {
    let (function, target) = (nest.function, nest.host.fusion());
    let mut constants = Constants::new(nest);
    for &value in blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
    {
        let cause = match function[value].flags.precision {
            Precision::Excess => Some(Rounding::ExcessPrecision),
            Precision::FlushedInVectors => Some(Rounding::FlushedInVectors),
            Precision::Exact if constants.may_fold_otherwise(value) => {
                Some(Rounding::ConstantFactors)
            }
            Precision::Exact if fusion::may_be_vectorized_apart(nest, target, value) => {
                Some(Rounding::VectorizedSum)
            }
            Precision::Exact if fusion::is_unpredictable(nest, target, value) => {
                Some(Rounding::UnknownFusion)
            }
            Precision::Exact => None,
        };
        if let Some(cause) = cause {
            return Err(Reason::Rounding(cause).at(value));
        }
    }
    Ok(())
}
