//! Guesses which loops run over blocks. Such a loop has inner loops of at most `b` trips, and one of its own trips
//! moves each address as far as `b` of theirs do.
//!
//! All polynomials here are in trip counts: each iterator starts from zero.

use isl::Ctx;
use itertools::Itertools;
use llvm::{BlockId, Function, Host, Opcode, ValueId};
use lory_scop::{Expr, LoopId, Spaces, Var};

use super::relaxation::bounds_along;
use super::{BlockLoop, BlockSize};
use crate::Options;
use crate::case::Case;
use crate::cfg::RegionCfg;
use crate::translation::affine::varies;
use crate::translation::evaluator::Evaluator;
use crate::translation::fixed_params;
use crate::translation::params::Params;
use crate::translation::region_ir::RegionIr;

/// A loop that might walk through one block.
struct Walk {
    id: LoopId,
    /// 1, or the size of its own blocks.
    step: Expr,
    /// It covers the least of these lengths.
    lengths: Vec<Expr>,
}

struct Reference {
    block: BlockId,
    address: Expr,
    /// It is a load that only starts a phi, as LLVM makes to carry an element to the next iteration.
    starts_phi: bool,
}

/// The block loops of a region, outermost first, except those that are to be `kept`.
pub fn block_loops(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    case: &Case,
    options: &Options,
    kept: &[LoopId],
) -> Vec<BlockLoop> {
    let ir = RegionIr {
        host,
        function,
        cfg,
    };
    let Ok(spaces) = Spaces::new(&Ctx::new()) else {
        return Vec::new();
    };
    let params = Params::new(host, function, spaces);
    let mut evaluator = Evaluator::new(ir, params, options.hoist_loads.then_some(&[]));
    fixed_params::fix(&mut evaluator, case);
    let (mut found, mut walks) = (Vec::<BlockLoop>::new(), Vec::<Walk>::new());
    for id in (0..cfg.loops.len()).rev().map(LoopId) {
        let blocks = (!kept.contains(&id)).then(|| as_block_loop(&mut evaluator, id, &walks));
        let mut step = Expr::from(1);
        if let Some((size, mut block)) = blocks.flatten() {
            walks.retain(|walk| !block.point_loops.contains(&walk.id));
            for inner in &mut found {
                if block.point_loops.contains(&inner.id) {
                    block.point_loops.retain(|&other| other != inner.id);
                    block.point_loops.extend(&inner.point_loops);
                    inner.parent = Some(id);
                }
            }
            found.insert(0, block);
            step = size;
        }
        let lengths = lengths(&mut evaluator, id, &step);
        walks.insert(0, Walk { id, step, lengths });
    }
    found
}

/// The size of the blocks of loop `id`, if it has some among the `walks`, which are in source order.
fn as_block_loop(
    evaluator: &mut Evaluator,
    id: LoopId,
    walks: &[Walk],
) -> Option<(Expr, BlockLoop)> {
    let ir = evaluator.ir;
    let is_within =
        |inner: LoopId, outer: LoopId| ir.cfg.loops_of(ir.header(inner)).contains(&outer);
    let inside = (walks.iter().filter(|walk| is_within(walk.id, id))).collect_vec();
    let sizes = inside.iter().flat_map(|walk| &walk.lengths);
    sizes
        .filter(|size| is_size(size))
        .unique()
        .find_map(|size| {
            let clips = |walk: &&Walk| {
                (walk.lengths.iter()).any(|length| length.slope(Var::Counter(id)) == Some(-size))
            };
            // Unless an inner loop is clipped or loop `id` counts by `b`, `a[i * b + j]` is just a 2-D array.
            if !inside.iter().any(clips) && lengths(evaluator, id, size).is_empty() {
                return None;
            }
            let references = references(evaluator, id);
            let mut points: Vec<&Walk> = Vec::new();
            for walk in inside.iter().filter(|walk| walk.lengths.contains(size)) {
                if !points.iter().any(|outer| is_within(walk.id, outer.id))
                    && continues(ir, &references, id, walk, size)
                {
                    points.push(walk);
                }
            }
            let is_accounted_for = |reference: &Reference| {
                let loops = ir.cfg.loops_of(reference.block);
                points.iter().any(|walk| loops.contains(&walk.id))
                    || reference.starts_phi
                    || !reference.address.uses(Var::Counter(id))
            };
            if points.is_empty() || !references.iter().all(is_accounted_for) {
                return None;
            }
            let block = BlockLoop {
                id,
                size: block_size(evaluator, id, size)?,
                parent: None,
                point_loops: points.iter().map(|walk| walk.id).collect(),
                is_clipped: points.iter().all(clips),
            };
            Some((size.clone(), block))
        })
}

fn is_size(length: &Expr) -> bool {
    matches!(length.terms(), [term] if term.coefficient > 0)
        && !varies(length)
        && length.as_constant() != Some(1)
}

/// Whether loop `id` continues `walk`: one trip of `id` moves each address within `walk` as far as `size` points do.
fn continues(ir: RegionIr, references: &[Reference], id: LoopId, walk: &Walk, size: &Expr) -> bool {
    let later = |address: &Expr, id: LoopId, trips: &Expr| {
        address.with(Var::Counter(id), &(Expr::from(id) + trips))
    };
    let mut addresses = (references.iter())
        .filter(|reference| ir.cfg.loops_of(reference.block).contains(&walk.id))
        .map(|reference| &reference.address);
    addresses.clone().any(|one| one.uses(Var::Counter(id)))
        && addresses.all(|one| later(one, id, &walk.step) == later(one, walk.id, size))
}

/// What the tests that end loop `id` compare its progress with, if that grows by `step` in each trip.
fn lengths(evaluator: &mut Evaluator, id: LoopId, step: &Expr) -> Vec<Expr> {
    let (cfg, counter) = (evaluator.ir.cfg, Var::Counter(id));
    let mut lengths = Vec::new();
    for block in cfg.exiting_blocks(id) {
        if let Ok(exit) = evaluator.edge_condition(block, cfg.loop_exits[&id]) {
            let exit = (exit.value).map(&mut |expr| in_trips(evaluator, expr, block));
            let bounds = bounds_along(&exit, counter, step);
            lengths.extend(bounds.into_iter().map(|last| last + step));
        }
    }
    lengths
}

fn in_trips(evaluator: &mut Evaluator, expr: &Expr, block: BlockId) -> Expr {
    let loops = evaluator.ir.cfg.loops_of(block).iter().rev();
    loops.fold(expr.clone(), |expr, &id| {
        expr.with(Var::Counter(id), &(evaluator.origin(id) + id))
    })
}

fn instructions(ir: RegionIr<'_>, id: LoopId) -> impl Iterator<Item = ValueId> {
    (ir.cfg.blocks.iter())
        .filter(move |&&block| ir.cfg.loops_of(block).contains(&id))
        .flat_map(move |&block| &ir.function[block].instructions)
        .copied()
}

/// The loads and stores in loop `id` whose addresses are polynomials.
fn references(evaluator: &mut Evaluator, id: LoopId) -> Vec<Reference> {
    let ir = evaluator.ir;
    let reference = |access: ValueId| {
        let (info, block) = (&ir.function[access], ir.function.block_of(access));
        let pointer = match info.opcode {
            Opcode::Load { .. } => info.operands[0],
            Opcode::Store { .. } => info.operands[1],
            _ => return None,
        };
        let address = evaluator.at(pointer, block).ok()?.expr;
        Some(Reference {
            block,
            address: in_trips(evaluator, &address, block),
            starts_phi: !info.users.is_empty()
                && info.users.iter().all(|&user| ir.function[user].is_phi()),
        })
    };
    instructions(ir, id).filter_map(reference).collect()
}

/// Another translation numbers its parameters otherwise, so `size` is passed on as a value that loop `id` uses.
fn block_size(evaluator: &mut Evaluator, id: LoopId, size: &Expr) -> Option<BlockSize> {
    let ir = evaluator.ir;
    size.as_constant().map(BlockSize::Constant).or_else(|| {
        instructions(ir, id)
            .map(|value| &ir.function[value])
            .filter(|info| matches!(info.opcode, Opcode::Add | Opcode::Mul))
            .flat_map(|info| info.operands.iter().copied())
            .find(|&value| evaluator.value(value).is_ok_and(|one| one.expr == *size))
            .map(BlockSize::Value)
    })
}
