//! Refuses a region whose floating-point results would depend on the shape of its loops.
//!
//! LLVM's IR fixes the rounding of most instructions, so copies of them give the same bits in any loop. The
//! exceptions are targets that compute with another precision, and products that may be fused with a sum.

mod constants;
mod fusion;
mod neighbours;
mod nest;

use llvm::{Function, Host, Precision};

use crate::cfg::RegionCfg;
use crate::translation::Translation;
use crate::{Reason, Rejection, Rounding};
use constants::Constants;
use nest::Nest;

pub fn check(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    translation: &Translation,
) -> Result<(), Rejection> {
    let nest = Nest {
        host,
        function,
        cfg,
        translation,
    };
    let target = host.fusion();
    let mut constants = Constants::new(nest);
    for &value in cfg
        .blocks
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
