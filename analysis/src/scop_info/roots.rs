//! Finds the *roots*: the values that get a statement of their own, instead of being recomputed by each user.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use llvm::{Function, Opcode, ValueId};
use lory_scop::OperationClass;

use crate::cfg::RegionCfg;
use crate::operations::class_of;
use crate::screen::{Role, role};
use crate::translation::{Translation, Users};

/// A shared value that takes this many cheap operations is computed once, though its temporary adds dependences.
const COSTLY: usize = 8;

pub fn find(function: &Function, cfg: &RegionCfg, translation: &Translation) -> HashSet<ValueId> {
    let mut roots = HashSet::new();
    let mut costs: HashMap<ValueId, usize> = HashMap::new();
    let mut reads_scalar: HashSet<ValueId> = HashSet::new();
    for &block in &cfg.blocks {
        for &value in &function[block].instructions {
            let info = &function[value];
            if cfg.sub_region(block).is_some() {
                reads_scalar.insert(value);
                continue;
            }
            let is_memory = matches!(info.opcode, Opcode::Load { .. } | Opcode::Address { .. });
            if is_memory || translation.closed_forms.get(value, Users::InLoop).is_some() {
                continue;
            }
            if role(function, value).is_ok_and(|role| role == Role::Call) {
                roots.insert(value);
                reads_scalar.insert(value);
                continue;
            }
            let is_select = info.is_phi()
                && cfg
                    .predecessors(block)
                    .iter()
                    .any(|from| translation.predication.zones.contains_key(from));
            let instruction_cost = match class_of(function, value) {
                _ if is_select => COSTLY,
                OperationClass::Divide | OperationClass::SquareRoot | OperationClass::Call => {
                    COSTLY
                }
                _ => 1,
            };
            let operands = if info.is_phi() && !is_select {
                &[][..]
            } else {
                &info.operands
            };
            let cost = (instruction_cost
                + operands
                    .iter()
                    .filter_map(|operand| costs.get(operand))
                    .sum::<usize>())
            .min(COSTLY);
            if (info.is_phi() && !is_select)
                || operands
                    .iter()
                    .any(|operand| reads_scalar.contains(operand))
            {
                reads_scalar.insert(value);
            }
            let users = info
                .users
                .iter()
                .unique()
                .filter(|&&user| {
                    function[user]
                        .block
                        .is_some_and(|block| cfg.contains(block))
                })
                .collect_vec();
            let is_deeper = |user: &&ValueId| {
                !function[**user].is_phi()
                    && function[**user]
                        .block
                        .is_some_and(|at| cfg.loops_of(at).len() > cfg.loops_of(block).len())
            };
            let feeds_phi = users.iter().any(|&&user| function[user].is_phi());
            let is_shared = users.len() > 1 || users.iter().any(is_deeper);
            // A pure call's aggregate result gets no temporary. Each extraction of a field repeats the call instead.
            let has_cell = !matches!(info.ty, llvm::ValueType::Other { .. })
                || !matches!(info.opcode, Opcode::Call(_));
            let is_scalar = reads_scalar.contains(&value);
            if has_cell
                && (!info.is_phi() || is_select)
                && ((is_shared && (cost == COSTLY || is_scalar)) || (feeds_phi && is_scalar))
            {
                roots.insert(value);
            } else {
                costs.insert(value, cost);
            }
        }
    }
    roots
}
