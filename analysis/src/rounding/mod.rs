//! Refuses a region whose floating-point results would depend on the shape of its loops.
//!
//! LLVM's IR fixes the rounding of most instructions, so copies of them give the same bits in any loop. The
//! exceptions are targets that compute with another precision, and products that may be fused with a sum.

mod constants;
mod fusion;
mod neighbours;

use llvm::{Function, Host, NaturalLoopId, Opcode, Precision, ValueId};
use lory_scop::Access;

use crate::cfg::RegionCfg;
use crate::translation::{AccessCase, Translation};
use crate::{Reason, Rejection, Rounding};
use constants::Constants;

/// LLVM unrolls a loop fully up to a cost of 300, and an iteration that adds a product costs at least 3.
const MAX_UNROLLED_TRIPS: u32 = 100;

#[derive(Clone, Copy)]
struct Nest<'a> {
    host: &'a Host,
    function: &'a Function,
    cfg: &'a RegionCfg,
    translation: &'a Translation,
}

pub fn check(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    translation: &Translation,
) -> Result<(), Rejection> {
    let (nest, target) = (
        Nest {
            host,
            function,
            cfg,
            translation,
        },
        host.fusion(),
    );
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

impl<'a> Nest<'a> {
    /// The access of a load or store with exact subscripts.
    fn element(self, instruction: ValueId) -> Option<&'a Access> {
        let AccessCase { access, .. } = self
            .translation
            .memory_accesses
            .get(&instruction)?
            .first()?
            .cases
            .first()?;
        access.subscripts.is_some().then_some(access)
    }

    /// The two factors and the other term, if `value` adds a product and must keep its bits.
    fn multiply_add(self, value: ValueId) -> Option<[ValueId; 3]> {
        let info = &self.function[value];
        let is_one =
            matches!(info.opcode, Opcode::FusedSum { .. }) || info.callee() == "llvm.fmuladd";
        info.operands[..]
            .try_into()
            .ok()
            .filter(|_| is_one && !info.flags.reassociable)
    }

    fn innermost_loop(self, value: ValueId) -> Option<NaturalLoopId> {
        self.function[self.function[value].block?].innermost_loop
    }

    /// The loop that `value` is a header phi of.
    fn carrying_loop(self, value: ValueId) -> Option<NaturalLoopId> {
        self.function.loop_headed_by(
            self.function[value]
                .block
                .filter(|_| self.function[value].is_phi())?,
        )
    }

    /// What reaches the header phi `phi` of loop `id` from its latches, or else from before it.
    fn incoming(self, phi: ValueId, id: NaturalLoopId, from_latch: bool) -> Vec<ValueId> {
        let edges = self.function[phi].incoming();
        edges
            .filter(|&(from, _)| self.function.loop_contains(id, from) == from_latch)
            .map(|(_, value)| value)
            .collect()
    }

    fn may_unroll_fully(self, id: NaturalLoopId) -> bool {
        self.host
            .max_trip_count(self.function, id)
            .is_some_and(|trips| trips <= MAX_UNROLLED_TRIPS)
    }
}
