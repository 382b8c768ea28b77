//! Grows a region's CFG from its first nest, one neighbour at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use llvm::{BlockId, Function, NaturalLoopId, Opcode, ValueId, ValueType};
use lory_scop::LoopId;

use super::guards::{exit_tests, is_error_path, skipping_side, sources};
use crate::cfg::{CfgNode, Leniency, Pruned, RegionCfg, SubRegion};
use crate::screen::{Role, has_hint, role, screen_block};
use crate::{Reason, Rejection};

const MAX_NESTS: usize = 8;
const MAX_DEPTH: usize = 12;
const MAX_INSTRUCTIONS: usize = 4000;

/// Nests are joined only while the region stays this small, since dependences grow with its square.
const MAX_JOINED_STORES: usize = 24;

struct Walker<'a> {
    function: &'a Function,
    cfg: RegionCfg,
    instructions: usize,
}

impl Walker<'_> {
    /// Adds the block or nest that follows the region, if it belongs there. Returns where it leads.
    fn add_neighbour(
        &mut self,
        block: BlockId,
        level: Option<NaturalLoopId>,
    ) -> Option<Vec<BlockId>> {
        let function = self.function;
        let Some(nest) = function
            .loop_headed_by(block)
            .filter(|&id| Some(id) != level)
        else {
            let is_bulk = |&value| {
                matches!(
                    role(function, value),
                    Ok(Role::Fill | Role::Copy | Role::Call)
                )
            };
            return if function[block].instructions.iter().any(is_bulk) {
                None
            } else {
                self.add_block(block, &[], None).ok()
            };
        };
        let addresses = |blocks: &[BlockId], stores_only: bool| {
            let values = blocks
                .iter()
                .flat_map(|&block| &function[block].instructions);
            let address = |&value: &llvm::ValueId| match function[value].opcode {
                Opcode::Load { .. } if !stores_only => Some(function[value].operands[0]),
                Opcode::Store { .. } => Some(function[value].operands[1]),
                _ => None,
            };
            values.filter_map(address).collect_vec()
        };
        let [present, new] = [&self.cfg.blocks, &function[nest].blocks];
        let shares_data = !sources(function, addresses(present, false))
            .is_disjoint(&sources(function, addresses(new, false)));
        let shares_data = shares_data && !self.may_overrun_rows(nest);
        let is_small = self.cfg.nests.len() < MAX_NESTS
            && addresses(present, true).len() + addresses(new, true).len() <= MAX_JOINED_STORES;
        let exit = (shares_data && is_small && entering_block(function, nest).is_ok())
            .then(|| self.add_loop(nest, &[]))?;
        Some(vec![exit.ok()?])
    }

    /// Whether `nest` is a single loop over all elements of arrays in which the region sees rows. Its length is then
    /// `rows * columns`, or has nothing to do with the region's bounds. The check would fail for the whole region.
    fn may_overrun_rows(&self, nest: NaturalLoopId) -> bool {
        let function = self.function;
        let is_single = |id: NaturalLoopId| function[id].children.is_empty();
        let is_flat = |id: NaturalLoopId| is_single(id) && runs_to_product(function, id);
        let sizes_of = |loops: &[NaturalLoopId]| {
            sources(
                function,
                loops.iter().flat_map(|&id| exit_tests(function, id)),
            )
        };
        let is_unrelated = || {
            let known = sizes_of(&self.cfg.loops);
            !known.is_empty() && known.is_disjoint(&sizes_of(&[nest]))
        };
        let nests = || self.cfg.nests.iter().copied();
        (is_flat(nest) && !nests().all(is_flat))
            || (is_single(nest) && !nests().all(is_single) && is_unrelated())
    }

    /// Adds a loop and all that is in it. Returns the block that it is left to.
    fn add_loop(&mut self, natural: NaturalLoopId, outer: &[LoopId]) -> Result<BlockId, Rejection> {
        let function = self.function;
        let header = function[natural].header;
        let latch = function.terminator(
            function
                .latches(natural)
                .next()
                .expect("a loop has a latch"),
        );
        if has_hint(function, natural) {
            return Err(Reason::LoopHint.at(latch));
        }
        if outer.len() == MAX_DEPTH {
            return Err(Reason::TooLarge {
                what: "nested loops",
                limit: MAX_DEPTH,
            }
            .at(latch));
        }
        let id = LoopId(self.cfg.loops.len());
        self.cfg.loops.push(natural);
        self.cfg.nests.extend(outer.is_empty().then_some(natural));
        let loops = [outer, &[id]].concat();
        let (mut frontier, mut exits) = (BTreeSet::from([header]), BTreeSet::new());
        while let Some(block) = frontier.pop_first() {
            let successors = match function
                .loop_headed_by(block)
                .filter(|&inner| inner != natural)
            {
                Some(inner) if self.cfg.leniency.sub_regions.contains(&inner) => {
                    entering_block(function, inner)
                        .and_then(|_| self.add_sub_region(inner, &loops))?
                }
                Some(inner) => {
                    vec![
                        entering_block(function, inner)
                            .and_then(|_| self.add_loop(inner, &loops))?,
                    ]
                }
                None => self.add_block(block, &loops, None)?,
            };
            for next in successors.into_iter().filter(|&next| next != header) {
                match function.loop_contains(natural, next) {
                    true if next <= block || self.cfg.contains(next) => {
                        return Err(Reason::IrreducibleControl.at(function.terminator(block)));
                    }
                    true => frontier.insert(next),
                    false if function[block].innermost_loop == Some(natural) => exits.insert(next),
                    false => return Err(Reason::SeveralExits.at(function.terminator(block))),
                };
            }
        }
        let exit = exits
            .into_iter()
            .exactly_one()
            .map_err(|_| Reason::SeveralExits.at(latch))?;
        self.cfg.loop_exits.insert(id, exit);
        Ok(exit)
    }

    /// Adds a loop that runs whole within a statement. Returns the blocks that it is left to.
    fn add_sub_region(
        &mut self,
        natural: NaturalLoopId,
        loops: &[LoopId],
    ) -> Result<Vec<BlockId>, Rejection> {
        let function = self.function;
        let sub_region = SubRegion {
            header: function[natural].header,
            natural,
        };
        for &block in &function[natural].blocks {
            let at = function.terminator(block);
            if function
                .loop_headed_by(block)
                .is_some_and(|id| has_hint(function, id))
            {
                return Err(Reason::LoopHint.at(at));
            }
            // A sub-region's live-out values are packed into one integer, which rules out vectors and aggregates.
            let has_no_bits = |value: &&llvm::ValueId| {
                let is_outside = |&user: &llvm::ValueId| {
                    function[user]
                        .block
                        .is_some_and(|at| !function.loop_contains(natural, at))
                };
                matches!(function[**value].ty, ValueType::Other { .. })
                    && function[**value].users.iter().any(is_outside)
            };
            if let Some(&value) = function[block].instructions.iter().find(has_no_bits) {
                return Err(Reason::UnsupportedInstruction.at(value));
            }
            if self
                .add_block(block, loops, Some(sub_region))?
                .iter()
                .any(|&next| self.cfg.sub_region(next) == Some(sub_region))
            {
                return Err(Reason::IrreducibleControl.at(at));
            }
        }
        let exits = self.cfg.exits_of(sub_region);
        if exits.is_empty() {
            return Err(Reason::SeveralExits.at(function.terminator(sub_region.header)));
        }
        Ok(exits.into_iter().map(|(_, to)| to).unique().collect())
    }

    /// Adds `block`, and returns its successors that are not pruned.
    fn add_block(
        &mut self,
        block: BlockId,
        loops: &[LoopId],
        sub_region: Option<SubRegion>,
    ) -> Result<Vec<BlockId>, Rejection> {
        let function = self.function;
        screen_block(function, block)?;
        self.instructions += function[block].instructions.len();
        if self.instructions > MAX_INSTRUCTIONS {
            return Err(Reason::TooLarge {
                what: "instructions",
                limit: MAX_INSTRUCTIONS,
            }
            .into());
        }
        let cfg = &mut self.cfg;
        let reaches = |from: &BlockId| cfg.contains(*from) && cfg.has_edge(*from, block);
        let predecessors = function[block]
            .predecessors
            .iter()
            .copied()
            .filter(reaches)
            .collect_vec();
        let above =
            |from: BlockId| std::iter::successors(Some(from), |&block| cfg.dominator(block));
        let dominator = predecessors.first().and_then(|&first| {
            above(first).find(|&candidate| {
                predecessors
                    .iter()
                    .all(|&from| cfg.dominates(candidate, from))
            })
        });
        let mut successors = function[block]
            .successors
            .iter()
            .copied()
            .unique()
            .collect_vec();
        let skipping = skipping_side(function, block, &|other| {
            other == block || cfg.contains(other)
        });
        let nest = loops.first().map(|id| cfg.loops[id.0]);
        let stops_nest = |&next: &BlockId| {
            is_error_edge(function, block, next)
                || nest.is_some_and(|nest| is_early_exit(function, nest, block, next))
        };
        let errors = successors.iter().copied().filter(stops_nest).collect_vec();
        let pruned = match skipping.filter(|_| sub_region.is_none()) {
            _ if !errors.is_empty() && errors.len() < successors.len() => errors
                .into_iter()
                .map(|next| (next, Pruned::ErrorExit))
                .collect(),
            Some(side) => vec![(side, Pruned::SkipsLoops)],
            None => Vec::new(),
        };
        for (next, why) in pruned {
            successors.retain(|&other| other != next);
            cfg.pruned.insert((block, next), why);
        }
        if let Some(SubRegion { natural, .. }) = sub_region {
            successors.retain(|&next| {
                !function.loop_contains(natural, next) || !function.dominates(next, block)
            });
        }
        let order = cfg.blocks.len();
        cfg.blocks.push(block);
        cfg.info.insert(
            block,
            CfgNode {
                order,
                loops: loops.to_vec(),
                successors: successors.clone(),
                predecessors,
                dominator,
                sub_region,
            },
        );
        Ok(successors)
    }
}

/// The CFGs that start with the nest `first`, shortest first. Each holds more nests than the last.
pub fn candidates(
    function: &Function,
    first: NaturalLoopId,
    leniency: Leniency,
    is_taken: &dyn Fn(BlockId) -> bool,
) -> Result<Vec<RegionCfg>, Rejection> {
    let (header, level) = (function[first].header, function[first].parent);
    let entering = entering_block(function, first)?;

    let cfg = RegionCfg {
        entering,
        blocks: vec![],
        exit: header,
        loops: vec![],
        nests: vec![],
        pruned: BTreeMap::new(),
        leniency,
        info: HashMap::new(),
        loop_exits: HashMap::new(),
    };
    let mut walker = Walker {
        function,
        cfg,
        instructions: 0,
    };
    let mut frontier = BTreeSet::from([walker.add_loop(first, &[])?]);
    let mut candidates: Vec<RegionCfg> = Vec::new();
    loop {
        if frontier.len() == 1
            && candidates
                .last()
                .is_none_or(|last| last.nests.len() < walker.cfg.nests.len())
        {
            candidates.push(RegionCfg {
                exit: *frontier.first().expect("one block"),
                ..walker.cfg.clone()
            });
        }
        let next = frontier
            .pop_first()
            .filter(|&next| next > header && !is_taken(next) && !walker.cfg.contains(next));
        let Some(next) =
            next.filter(|&next| level.is_none_or(|id| function.loop_contains(id, next)))
        else {
            break;
        };
        match walker.add_neighbour(next, level) {
            Some(successors) if !successors.is_empty() => frontier.extend(successors),
            _ => break,
        }
    }
    Ok(candidates)
}

/// Whether the length of loop `id` is a product of two variables.
fn runs_to_product(function: &Function, id: NaturalLoopId) -> bool {
    let mut values = exit_tests(function, id).collect_vec();
    for _ in 0..4 {
        let is_step = |value: &ValueId| {
            !matches!(
                function[*value].opcode,
                Opcode::Load { .. } | Opcode::Phi(_)
            )
        };
        values = (values.into_iter().filter(is_step))
            .flat_map(|value| function[value].operands.clone())
            .collect();
        let is_product = |&value: &ValueId| {
            function[value].opcode == Opcode::Mul
                && function[function[value].operands[1]].constant().is_none()
        };
        if values.iter().any(is_product) {
            return true;
        }
    }
    false
}

fn entering_block(function: &Function, id: NaturalLoopId) -> Result<BlockId, Rejection> {
    let header = function[id].header;

    let splits = |from: &BlockId| {
        matches!(
            function[function.terminator(*from)].opcode,
            Opcode::Branch | Opcode::Switch(_) | Opcode::Invoke
        )
    };
    function
        .entries(id)
        .exactly_one()
        .ok()
        .filter(splits)
        .ok_or(Reason::SeveralEntries.at(function.terminator(header)))
}

/// Whether the edge leads only to a panic, throw or abort. A latch's exit does not count if the loop has no other kind of
/// exit, as when `exit(0)` follows it.
fn is_error_edge(function: &Function, from: BlockId, to: BlockId) -> bool {
    let is_only_exit = |id: NaturalLoopId| {
        let mut exits = function[id]
            .blocks
            .iter()
            .flat_map(|&block| &function[block].successors);
        function.latches(id).contains(&from)
            && exits.all(|&next| function.loop_contains(id, next) || is_error_path(function, next))
    };
    is_error_path(function, to) && !function[from].innermost_loop.is_some_and(is_only_exit)
}

/// Whether the edge leaves `nest` other than by its outermost loop's own way out, as a `return` does.
fn is_early_exit(function: &Function, nest: NaturalLoopId, from: BlockId, to: BlockId) -> bool {
    let leaves = |next: &BlockId| !function.loop_contains(nest, *next);
    let usual = function
        .latches(nest)
        .flat_map(|latch| &function[latch].successors)
        .copied()
        .filter(leaves);
    let usual = usual
        .filter(|&next| !is_error_path(function, next))
        .collect_vec();
    leaves(&to)
        && !usual.is_empty()
        && (function[from].innermost_loop != Some(nest) || !usual.contains(&to))
}
