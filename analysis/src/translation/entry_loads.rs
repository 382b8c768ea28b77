//! The loads from before the region that start a phi of one of its loops. GVN leaves one where it carries an array
//! element from one iteration to the next, and LICM may move that out of the loops around.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::Expr;

use super::earlier_loads;
use super::evaluator::Evaluator;
use crate::screen::{Role, role};

#[derive(Clone)]
pub struct EntryLoad {
    /// It still holds the loaded value as the region starts.
    pub address: Expr,
    /// LLVM knows that nothing in the region writes there.
    pub is_steady: bool,
}

pub fn find(evaluator: &mut Evaluator) -> HashMap<ValueId, EntryLoad> {
    let (host, function, cfg) = (evaluator.ir.host, evaluator.ir.function, evaluator.ir.cfg);
    let is_steady = |load: ValueId| {
        let values = cfg
            .blocks
            .iter()
            .flat_map(|&block| &function[block].instructions);
        values
            .filter(|&&value| !matches!(role(function, value), Ok(Role::Pure | Role::Load)))
            .all(|&writer| !host.may_write(function, writer, load))
    };
    let is_outer_load = |&start: &ValueId| {
        matches!(function[start].opcode, Opcode::Load { .. })
            && !cfg.contains(function.block_of(start))
    };
    let mut found = HashMap::new();
    for phi in cfg
        .loops
        .iter()
        .flat_map(|&id| function.phis(function[id].header))
    {
        if let Some(start) = function[phi]
            .incoming()
            .map(|(_, start)| start)
            .find(is_outer_load)
            && evaluator.value(phi).is_err()
            && (earlier_loads::find(function, cfg.entering).values()).contains(&start)
            && let Ok(address) = evaluator.at(function[start].operands[0], cfg.entering)
            && address.needs.is_empty()
        {
            found.insert(
                start,
                EntryLoad {
                    address: address.expr,
                    is_steady: is_steady(start),
                },
            );
        }
    }
    found
}
