//! Finds runs of *sweeps* that may be fused. A sweep is a loop of one block that may be long. Most single loops are short
//! or unrelated, so these cheap tests come before any translation.

use std::collections::BTreeSet;

use itertools::Itertools;
use llvm::{BlockId, Function, Host, NaturalLoopId, Opcode, ValueId};

use super::guards::{exit_tests, sources};
use super::{growth, hand_tuning};
use crate::cfg::{Leniency, RegionCfg};

/// Fusion saves traffic only once the arrays outgrow a cache.
const LEAST_ITERATIONS: u32 = 1 << 15;

/// Two sweeps may be fused if their lengths come from the same values, and they share an array.
struct Sweep {
    lengths: BTreeSet<ValueId>,
    arrays: BTreeSet<ValueId>,
}

impl Sweep {
    /// Nothing unless the loop may be long, and has no branch.
    fn of(host: &Host, function: &Function, id: NaturalLoopId) -> Option<Sweep> {
        let &[block] = &function[id].blocks[..] else {
            return None;
        };
        let addresses =
            function[block]
                .instructions
                .iter()
                .filter_map(|&value| match function[value].opcode {
                    Opcode::Load { .. } | Opcode::Store { .. } => {
                        function[value].operands.last().copied()
                    }
                    _ => None,
                });
        let moving = addresses.filter(|&address| function[address].block == Some(block));
        let is_long = host
            .max_trip_count(function, id)
            .is_none_or(|most| most >= LEAST_ITERATIONS);
        (is_long && hand_tuning::evidence(function, id).is_none()).then(|| Sweep {
            lengths: sources(function, exit_tests(function, id)),
            arrays: moving.map(|address| base(function, address)).collect(),
        })
    }

    fn matches(&self, other: &Sweep) -> bool {
        self.lengths == other.lengths && !self.arrays.is_disjoint(&other.arrays)
    }
}

/// What `pointer` starts from, in a loop of one block.
fn base(function: &Function, pointer: ValueId) -> ValueId {
    let step = |&value: &ValueId| match function[value].opcode {
        Opcode::Address { .. } => Some(function[value].operands[0]),
        _ => (function[value]
            .incoming()
            .filter(|&(from, _)| Some(from) < function[value].block))
        .exactly_one()
        .ok()
        .map(|(_, start)| start),
    };
    std::iter::successors(Some(pointer), step)
        .last()
        .unwrap_or(pointer)
}

/// The regions of two or more sweeps that start with `first`, shortest first.
pub fn runs(
    host: &Host,
    function: &Function,
    first: NaturalLoopId,
    is_taken: &dyn Fn(BlockId) -> bool,
) -> Vec<RegionCfg> {
    if function[first].blocks.len() > 1 {
        return Vec::new();
    }
    let own = std::cell::LazyCell::new(|| Sweep::of(host, function, first));
    let is_off_limits = |block| {
        let is_alike = |id| {
            Option::as_ref(&own).is_some_and(|own| {
                Sweep::of(host, function, id).is_some_and(|next| own.matches(&next))
            })
        };
        is_taken(block)
            || function
                .loop_headed_by(block)
                .is_some_and(|id| !is_alike(id))
    };
    let candidates = growth::candidates(function, first, Leniency::default(), &is_off_limits);
    candidates.into_iter().flatten().skip(1).collect()
}

/// Whether a function without nests has any such run.
pub fn has_sweeps(host: &Host) -> bool {
    host.single_block_loops() > 1 && {
        let function = host.read();
        (function.loop_ids()).any(|id| !runs(host, &function, id, &|_| false).is_empty())
    }
}
