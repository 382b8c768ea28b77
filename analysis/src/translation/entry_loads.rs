//! The loads from before the region that start a phi of its first loop. GVN leaves one where it carries an array
//! element from one iteration to the next.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::Expr;

use super::earlier_loads;
use super::evaluator::Evaluator;

/// The address of each, where that still holds the loaded value as the region starts.
pub fn find(evaluator: &mut Evaluator) -> HashMap<ValueId, Expr> {
    let (function, cfg) = (evaluator.ir.function, evaluator.ir.cfg);
    let mut found = HashMap::new();
    for phi in function.phis(cfg.blocks[0]) {
        let mut edges = function[phi].incoming();
        let Some((_, start)) = edges.find(|&(from, _)| from == cfg.entering) else {
            continue;
        };
        if matches!(function[start].opcode, Opcode::Load { .. })
            && evaluator.value(phi).is_err()
            && (earlier_loads::find(function, cfg.entering).values()).contains(&start)
            && let Ok(address) = evaluator.at(function[start].operands[0], cfg.entering)
            && address.needs.is_empty()
        {
            found.insert(start, address.expr);
        }
    }
    found
}
