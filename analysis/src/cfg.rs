//! The control flow of a region: its blocks in order, and its edges. A *pruned* edge is left out, and the run-time check
//! makes sure that it is never taken.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use llvm::{BlockId, Function, NaturalLoopId};
use lory_scop::LoopId;

/// Why an edge is assumed not to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pruned {
    ErrorExit,
    SkipsLoops,
}

/// What a region may hold besides affine loops and branches that skip none.
#[derive(Clone, Debug, Default)]
pub struct Leniency {
    /// A loop under a branch on data counts as always running, with guards on its statements.
    pub guarded_loops: bool,
    /// These loops are not modelled. Each runs whole, within a statement.
    pub sub_regions: BTreeSet<NaturalLoopId>,
}

/// A run of loop nests with one way in and one way out, once the pruned edges are left aside.
#[derive(Clone, Debug)]
pub struct RegionCfg {
    /// The block before the first loop.
    pub entering: BlockId,
    /// Each block follows its predecessors, and the blocks of a loop are together.
    pub blocks: Vec<BlockId>,
    pub exit: BlockId,
    /// A `LoopId` is a position in this list.
    pub loops: Vec<NaturalLoopId>,
    pub nests: Vec<NaturalLoopId>,
    pub(crate) pruned: BTreeMap<(BlockId, BlockId), Pruned>,
    pub(crate) leniency: Leniency,
    pub(crate) info: HashMap<BlockId, CfgNode>,
    /// The block that each loop is left to.
    pub(crate) loop_exits: HashMap<LoopId, BlockId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CfgNode {
    pub order: usize,
    pub loops: Vec<LoopId>,
    pub successors: Vec<BlockId>,
    pub predecessors: Vec<BlockId>,
    pub dominator: Option<BlockId>,
    pub sub_region: Option<SubRegion>,
}

/// A loop that runs whole within a statement. Its blocks count as those of the loop around it, and the
/// CFG has none of its back edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubRegion {
    pub header: BlockId,
    pub natural: NaturalLoopId,
}

impl RegionCfg {
    /// The operands of `phi` that arrive by the region's edges, which excludes the pruned ones.
    pub(crate) fn live_incoming(
        &self,
        function: &Function,
        phi: llvm::ValueId,
    ) -> Vec<(BlockId, llvm::ValueId)> {
        let block = function.block_of(phi);
        function[phi]
            .incoming()
            .filter(|&(from, _)| self.has_edge(from, block))
            .unique()
            .collect()
    }
    pub fn contains(&self, block: BlockId) -> bool {
        self.info.contains_key(&block)
    }

    /// The blocks that lead to the exit.
    pub fn exiting(&self) -> Vec<BlockId> {
        self.blocks
            .iter()
            .copied()
            .filter(|&block| self.successors(block).contains(&self.exit))
            .collect()
    }

    pub fn loop_id(&self, natural: NaturalLoopId) -> Option<LoopId> {
        self.loops
            .iter()
            .position(|&other| other == natural)
            .map(LoopId)
    }

    pub fn name(&self, function: &Function) -> String {
        format!(
            "{}---{}",
            function[self.blocks[0]].name, function[self.exit].name
        )
    }

    pub(crate) fn order(&self, block: BlockId) -> usize {
        self.info.get(&block).map_or(usize::MAX, |info| info.order)
    }

    /// The region's loops around `block`, outermost first.
    pub(crate) fn loops_of(&self, block: BlockId) -> &[LoopId] {
        self.info.get(&block).map_or(&[], |info| &info.loops)
    }

    pub(crate) fn sub_region(&self, block: BlockId) -> Option<SubRegion> {
        self.info.get(&block)?.sub_region
    }

    pub(crate) fn blocks_of(&self, sub_region: SubRegion) -> impl Iterator<Item = BlockId> {
        let from_header = self.blocks[self.order(sub_region.header)..].iter().copied();
        from_header.take_while(move |&block| self.sub_region(block) == Some(sub_region))
    }

    /// The edges that leave a sub-region.
    pub(crate) fn exits_of(&self, sub_region: SubRegion) -> Vec<(BlockId, BlockId)> {
        let edges = self
            .blocks_of(sub_region)
            .flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)));
        edges
            .filter(|&(_, to)| self.sub_region(to) != Some(sub_region))
            .collect()
    }

    pub(crate) fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.info[&block].successors
    }

    /// The predecessors of `block`, without back edges.
    pub(crate) fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.info[&block].predecessors
    }

    pub(crate) fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.info[&block].dominator
    }

    pub(crate) fn dominates(&self, ancestor: BlockId, block: BlockId) -> bool {
        std::iter::successors(Some(block), |&block| self.dominator(block)).contains(&ancestor)
    }

    pub(crate) fn loop_headed_by(&self, function: &Function, block: BlockId) -> Option<LoopId> {
        self.loops_of(block)
            .last()
            .copied()
            .filter(|id| function[self.loops[id.0]].header == block)
    }

    pub(crate) fn has_edge(&self, from: BlockId, to: BlockId) -> bool {
        (from == self.entering && to == self.blocks[0])
            || (self.contains(from) && self.successors(from).contains(&to))
    }

    /// The blocks that leave loop `id`.
    pub(crate) fn exiting_blocks(&self, id: LoopId) -> Vec<BlockId> {
        let leaves = |block: &BlockId| {
            self.loops_of(*block).contains(&id)
                && self.successors(*block).contains(&self.loop_exits[&id])
        };
        self.blocks.iter().copied().filter(leaves).collect()
    }

    /// The first block at which all paths from `branch` meet again within the same iteration, and the
    /// blocks before it.
    pub(crate) fn join(&self, branch: BlockId) -> Option<(BlockId, Vec<BlockId>)> {
        if self
            .sub_region(branch)
            .is_some_and(|sub_region| sub_region.header != branch)
        {
            return None;
        }
        let level = self.loops_of(branch);
        let (mut frontier, mut between) =
            (BTreeSet::from([(self.order(branch), branch)]), Vec::new());
        loop {
            let (order, block) = frontier.pop_first()?;
            let stays = self.contains(block) && self.loops_of(block).starts_with(level);
            if block != branch && frontier.is_empty() && stays {
                return (self.loops_of(block) == level).then_some((block, between));
            }
            if !stays {
                return None;
            }
            between.extend((block != branch).then_some(block));
            let successors = match (
                self.loops_of(block).get(level.len()),
                self.sub_region(block),
            ) {
                (Some(nested), _) => vec![self.loop_exits[nested]],
                (_, Some(sub_region)) => {
                    between.extend(self.blocks_of(sub_region).skip(1));
                    self.exits_of(sub_region)
                        .into_iter()
                        .map(|(_, to)| to)
                        .collect()
                }
                _ => self.successors(block).to_vec(),
            };
            for next in successors {
                if self.order(next) <= order {
                    return None;
                }
                frontier.insert((self.order(next), next));
            }
        }
    }
}
