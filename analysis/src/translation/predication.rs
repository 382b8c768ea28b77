//! If-conversion: which blocks run under a guard, because a branch on data leads to them.
//!
//! ```text
//! if (a[i] > 0)    // The anchor: the block that ends in the branch.
//!   b[i] = 1;      // The rest of its zone, which is guarded.
//! c[i] = 2;        // The join.
//! ```
//!
//! The domain of a guarded block is that of the branch, as if both ways were taken.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use llvm::{BlockId, ValueId};

use super::region_ir::RegionIr;
use crate::cfg::RegionCfg;
use crate::{Reason, Rejection};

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

#[derive(Clone, Default)]
pub struct Predication {
    /// The zone of each anchor, and of each block between it and the join.
    pub zones: HashMap<BlockId, Zone>,
    /// The bypasses that can skip each block, outermost first.
    pub bypasses: HashMap<BlockId, Vec<Bypass>>,
    /// The headers of sub-regions, which run an unknown number of times.
    repeated: HashSet<BlockId>,
}

impl Predication {
    /// Whether `block` runs, or how often, depends on data.
    pub fn is_guarded(&self, block: BlockId) -> bool {
        self.anchor(block) != block
            || self.bypasses.contains_key(&block)
            || self.repeated.contains(&block)
    }

    /// The block whose statements `block` runs in: its zone's anchor, or else itself.
    pub fn anchor(&self, block: BlockId) -> BlockId {
        self.zones.get(&block).map_or(block, |zone| zone.anchor)
    }
}

/// `on_data` has the blocks that branch on data, each with the value to blame.
pub fn find(ir: RegionIr, on_data: &BTreeMap<BlockId, ValueId>) -> Result<Predication, Rejection> {
    let cfg = ir.cfg;
    let sub_regions = cfg.blocks.iter().filter_map(|&block| cfg.sub_region(block));
    let mut found = Predication {
        repeated: sub_regions.map(|sub_region| sub_region.header).collect(),
        ..Predication::default()
    };
    for (&branch, &cause) in on_data
        .iter()
        .sorted_by_key(|(block, _)| cfg.order(**block))
    {
        if found.zones.contains_key(&branch) {
            continue;
        }
        if let Some((bypass, skipped)) = as_bypass(cfg, branch) {
            for block in skipped {
                found.bypasses.entry(block).or_default().push(bypass);
            }
            continue;
        }
        let (zone, between) = zone_around(cfg, branch)
            .map_err(|reason| reason.because(ir.function.terminator(branch), cause))?;
        let blocks = between.into_iter().chain([zone.anchor]);
        found.zones.extend(blocks.map(|block| (block, zone)));
    }
    Ok(found)
}

/// The bypass that `branch` starts, if it starts one, and the blocks that it skips.
fn as_bypass(cfg: &RegionCfg, branch: BlockId) -> Option<(Bypass, Vec<BlockId>)> {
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

/// The smallest zone with one entry that holds `branch`, and its blocks after the anchor.
fn zone_around(cfg: &RegionCfg, branch: BlockId) -> Result<(Zone, Vec<BlockId>), Reason> {
    let level = cfg.loops_of(branch);
    let mut anchor = branch;
    loop {
        let (join, between) = cfg.join(anchor).ok_or_else(|| {
            let is_deeper = |&next: &BlockId| cfg.loops_of(next).len() > level.len();
            if level.is_empty() || cfg.successors(anchor).iter().any(is_deeper) {
                Reason::LoopUnderDataCondition
            } else {
                Reason::DataDependentExit
            }
        })?;
        if between.iter().any(|&block| cfg.loops_of(block) != level) {
            return Err(Reason::LoopUnderDataCondition);
        }
        // The paths from a dominator may meet again before they reach `branch`.
        let holds_branch = anchor == branch || between.contains(&branch);
        if holds_branch && between.iter().all(|&block| cfg.dominates(anchor, block)) {
            return Ok((Zone { anchor, join }, between));
        }
        // A path from outside into the zone makes the branch before it part of the zone too.
        anchor = cfg
            .dominator(anchor)
            .map(|above| cfg.sub_region(above).map_or(above, |inner| inner.header))
            .filter(|&above| cfg.loops_of(above) == level)
            .ok_or(Reason::LoopUnderDataCondition)?;
    }
}
