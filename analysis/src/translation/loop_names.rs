//! Names each iterator after the source's counter, where that has a name and rises.

use lory_scop::{DomainLoop, LoopId};

use super::control::Control;
use super::params::Params;
use super::phis::{primary_counter, source_counter};
use super::region_ir::RegionIr;
use crate::names::identifier;

pub fn name_loops(ir: RegionIr, params: &Params, control: &Control) -> Vec<DomainLoop> {
    let mut loops: Vec<DomainLoop> = Vec::new();
    for id in (0..control.entries.len()).map(LoopId) {
        let outer = &control.entries[&id].loops;
        let implicit = id.0 >= ir.cfg.loops.len();
        let counter = (!implicit)
            .then(|| primary_counter(ir, id))
            .flatten()
            .filter(|counter| counter.step > 0);
        let named = counter
            .and_then(|counter| ir.host.source_name(ir.function, counter.phi))
            .filter(|name| !name.contains('.'));
        let is_taken = |name: &str| {
            outer.iter().any(|&other| loops[other].name == name)
                || params.list.iter().any(|param| param.name == name)
        };
        let name = identifier(&named.unwrap_or(format!("i{}", outer.len())), is_taken);
        let source = (!implicit).then(|| source_counter(ir, id)).flatten();
        loops.push(DomainLoop {
            name,
            source,
            nest: outer.first().copied().unwrap_or(id),
            implicit,
            jammed: 1,
            is_unblocked: false,
        });
    }
    loops
}
