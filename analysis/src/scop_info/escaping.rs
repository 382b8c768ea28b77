//! The values of a region that are used after it.

use std::collections::BTreeSet;

use llvm::{BlockId, Function, ValueId};

use crate::cfg::RegionCfg;

/// `wanted_elsewhere` are the values that the models of other regions take as parameters.
pub fn escaping_values(
    function: &Function,
    cfg: &RegionCfg,
    wanted_elsewhere: &BTreeSet<ValueId>,
) -> Vec<ValueId> {
    let (mut after, mut pending) = (BTreeSet::new(), vec![cfg.exit]);
    while let Some(block) = pending.pop() {
        if block != cfg.blocks[0] && after.insert(block) {
            pending.extend(&function[block].successors);
        }
    }
    let exiting = cfg.exiting();
    let counts = |block: BlockId| after.contains(&block) && !cfg.contains(block);
    let escapes = |&value: &ValueId| {
        let is_used_after = |&user: &ValueId| match function[user].block {
            Some(block) if function[user].is_phi() => {
                let mut sources = function[user]
                    .incoming()
                    .filter(|&(_, incoming)| incoming == value);
                sources.any(|(from, _)| counts(from) || (block == cfg.exit && exiting == [from]))
            }
            block => block.is_some_and(counts),
        };
        let reaches_exit = || {
            exiting.iter().all(|&last| {
                function[value]
                    .block
                    .is_some_and(|block| cfg.dominates(block, last))
            })
        };
        (wanted_elsewhere.contains(&value) || function[value].users.iter().any(is_used_after))
            && reaches_exit()
    };
    cfg.blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
        .copied()
        .filter(escapes)
        .collect()
}
