//! Joins the new code of a function's regions to its old code.

use std::collections::HashMap;

use llvm::{Block, BlockId, Editor, Function, LoopProperty, NaturalLoopId, Opcode, Value, ValueId};
use lory_scop::Scop;

use super::{Detached, Emitter, Landmarks};
use crate::code::{Code, Place, RegisterId};
use crate::{Lowered, Options, Target};

/// A region, and the code to run in its place.
pub struct Site<'a> {
    pub scop: &'a Scop,
    pub code: &'a Lowered,
    pub entering: BlockId,
    /// The first is where the region starts.
    pub blocks: &'a [BlockId],
    pub exiting: Vec<BlockId>,
    pub exit: BlockId,
    pub loops: &'a [NaturalLoopId],
}

/// The new code of each site, which nothing reaches yet.
pub struct NewCode<'ir>(Vec<Detached<'ir>>);

/// Marks the new loops with `done_property`. It only adds blocks and declarations, so it can be withdrawn.
pub fn emit<'ir>(
    ir: &Editor<'ir>,
    function: &Function,
    sites: &[Site],
    target: Target,
    options: &Options,
    done_property: &str,
) -> NewCode<'ir> {
    let region = |site: &Site| {
        ir.take_location(function.terminator(site.blocks[0]));
        Emitter::new(ir, site.scop, site.code, target, options, done_property)
            .region(&outermost_registers(site.code))
    };
    NewCode(sites.iter().map(region).collect())
}

impl<'ir> NewCode<'ir> {
    /// Marks the old loops with `done_property`. This cannot be undone. Returns each site's landmarks.
    pub fn attach(
        self,
        ir: &Editor<'ir>,
        function: &Function,
        sites: &[Site],
        options: &Options,
        done_property: &str,
    ) -> Vec<Landmarks<'ir>> {
        link(ir, function, sites, &self.0, done_property);
        super::monitoring::monitor(ir, function, sites, &self.0, options);
        let outline = |region: Detached<'ir>| {
            for worker in region.workers {
                ir.outline_worker(worker);
            }
            let [first, last] = region.outlined;
            ir.outline(first, last);
            region.landmarks
        };
        self.0.into_iter().map(outline).collect()
    }
}

/// Those that some use finds undeclared.
fn outermost_registers(Lowered(ast): &Lowered) -> Vec<RegisterId> {
    fn visit(code: &Code, declared: &mut Vec<RegisterId>, free: &mut Vec<RegisterId>) {
        let depth = declared.len();
        match code {
            Code::Declare(own, _) => declared.extend(own),
            Code::Run(run) => free.extend(
                run.places()
                    .filter_map(Place::register)
                    .filter(|id| !declared.contains(id)),
            ),
            Code::Combine(step) => {
                free.extend(step.to.register().filter(|id| !declared.contains(id)))
            }
            _ => {}
        }
        code.children()
            .into_iter()
            .for_each(|child| visit(child, declared, free));
        declared.truncate(depth);
    }
    let mut free = ast.results.iter().map(|(_, id)| *id).collect();
    visit(&ast.code, &mut Vec::new(), &mut free);
    free.sort();
    free.dedup();
    free
}

fn link<'ir>(
    ir: &Editor<'ir>,
    function: &Function,
    sites: &[Site],
    detached: &[Detached<'ir>],
    done_property: &str,
) {
    for id in sites.iter().flat_map(|site| site.loops) {
        function.latches(*id).for_each(|latch| {
            ir.add_loop_property(ir.source_block(latch), done_property, LoopProperty::Flag)
        });
    }
    // One region may start on the edge where another ends.
    let mut joins: HashMap<(BlockId, BlockId), Block<'ir>> = HashMap::new();
    let mut merges: Vec<(ValueId, Block<'ir>, Value<'ir>)> = Vec::new();
    for (site, new) in sites.iter().zip(detached) {
        let mut target = ir.source_block(site.exit);
        if let [only] = site.exiting[..] {
            target = ir.split_edges(&[ir.source_block(only)], target);
            joins.insert((only, site.exit), target);
        }
        ir.take_location(function.terminator(site.exiting[0]));
        ir.resume(new.done);
        ir.jump(target);
        for &(original, value) in &new.results {
            if function[original].block == Some(site.exit) {
                ir.add_incoming(ir.source_value(original), value, new.done)
            } else {
                merges.push((original, new.done, value))
            }
        }
    }
    for (site, new) in sites.iter().zip(detached) {
        let from = joins
            .get(&(site.entering, site.blocks[0]))
            .copied()
            .unwrap_or(ir.source_block(site.entering));
        let old = ir.split_edges(&[from], ir.source_block(site.blocks[0]));
        ir.redirect(ir.split_edges(&[from], old), new.start);
        ir.resume(new.failed);
        ir.jump(old);
    }
    merges
        .into_iter()
        .for_each(|(original, block, value)| ir.merge_values(original, block, value));
    // The new order may use a stack slot outside the lifetime that the old loops gave it.
    let inside = sites
        .iter()
        .flat_map(|site| site.blocks)
        .flat_map(|&block| &function[block].instructions);
    let markers = inside.filter(|&&value| function[value].callee().starts_with("llvm.lifetime"));
    markers
        .flat_map(|&marker| &function[marker].operands)
        .filter(|&&slot| function[slot].opcode == Opcode::Alloca)
        .for_each(|&slot| ir.drop_lifetime_markers(slot));
}
