//! Joins the new code of a function's regions to its old code.

use std::collections::HashMap;

use llvm::{Block, BlockId, Editor, Function, LoopProperty, Opcode, Value, ValueId};
use lory_loops::{Options, Target};

use super::builder::Builder;
use super::context::Context;
use super::dispatch::{self, Dispatch};
use super::landmarks::Landmarks;
use super::region::{self, Detached};
use super::site::Site;
use super::{counters, deferred_fills};

/// The new code of each site, which nothing reaches yet.
pub struct NewCode<'ir>(Vec<Dispatch<'ir>>);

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
        let contexts = site
            .versions
            .iter()
            .zip(1..)
            .map(|(version, number)| Context {
                scop: version.scop,
                program: version.program,
                depth: version.depth,
                version: number,
                versions: site.versions.len(),
                target,
                options,
            });
        let contexts: Vec<Context> = contexts.collect();
        let builder = || {
            ir.take_location(function.terminator(site.blocks[0]));
            Builder::new(ir, done_property)
        };
        let versions = contexts
            .iter()
            .map(|&context| region::emit(builder(), context));
        let chained = dispatch::chain(ir, versions.collect());
        dispatch::skip_if_small(builder(), &contexts, chained)
    };
    NewCode(sites.iter().map(region).collect())
}

impl<'ir> NewCode<'ir> {
    /// Marks the old loops with `done_property`. This cannot be undone. Returns the landmarks of each site's
    /// versions.
    pub fn attach(
        self,
        ir: &Editor<'ir>,
        function: &Function,
        sites: &[Site],
        options: &Options,
        done_property: &str,
    ) -> Vec<Vec<Landmarks<'ir>>> {
        link(ir, function, sites, &self.0, done_property);
        if options.monitor {
            for (site, new) in sites.iter().zip(&self.0) {
                counters::add(ir, function, site, new);
            }
        }
        let outline = |region: Detached<'ir>| {
            for worker in region.workers {
                ir.outline_worker(worker);
            }
            let [first, last] = region.outlined;
            ir.outline(first, last);
            region.landmarks
        };
        (self.0.into_iter())
            .map(|new| new.versions.into_iter().map(outline).collect())
            .collect()
    }
}

fn link<'ir>(
    ir: &Editor<'ir>,
    function: &Function,
    sites: &[Site],
    detached: &[Dispatch<'ir>],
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
        (site.fills.iter()).for_each(|fill| deferred_fills::defer(ir, function, fill, old));
    }
    merges
        .into_iter()
        .for_each(|(original, block, value)| ir.merge_values(original, block, value));
    sites
        .iter()
        .for_each(|site| drop_lifetime_markers(ir, function, site.blocks));
}

/// New code may use a stack slot outside the lifetime that the old loops, in `blocks`, gave it.
pub fn drop_lifetime_markers(ir: &Editor, function: &Function, blocks: &[BlockId]) {
    let inside = blocks
        .iter()
        .flat_map(|&block| &function[block].instructions);
    let markers = inside.filter(|&&value| function[value].callee().starts_with("llvm.lifetime"));
    markers
        .flat_map(|&marker| &function[marker].operands)
        .filter(|&&slot| function[slot].opcode == Opcode::Alloca)
        .for_each(|&slot| ir.drop_lifetime_markers(slot));
}
