//! Plausible scripts other than the search's, for `lory tune` and the calibration to time.
//!
//! A variant is either the current schedule with another size somewhere, or what the search finds if each price is a
//! little wrong. Unlike a `random` script, it may well be the fastest.

use std::rc::Rc;

use fastrand::Rng;
use itertools::Itertools;
use lory_schedule::plan::{Kernel, Mode, Tree};
use lory_schedule::steps::Refusal;
use lory_schedule::trees::{path, replaced};
use lory_schedule::{Draft, Fault, Schedule, Script, fingerprint, transcribe};
use lory_scop::Scop;
use lory_scop::dependences::Dependences;

use crate::{Decline, Machine, Options, Proposal, optimize, thresholds};

/// The share of variants that keep the original loops.
const SHARE_KEPT: f64 = 0.04;
/// The share of the others that only change sizes.
const SHARE_RESIZED: f64 = 0.65;
const ATTEMPTS_TO_RESIZE: usize = 8;
const MAX_COPIES: u32 = 16;
const MAX_TILE_SIZE: u32 = 1 << 16;

/// `current` is the script to start from, if the region has one. The same `seed` gives the same variant.
pub fn vary(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
    current: Option<&Script>,
    seed: u64,
) -> Proposal {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ fingerprint(scop, &[])?);
    let wants_sizes = rng.f64() < SHARE_RESIZED;
    let schedule_of = |script| Draft::new(scop, dependences, script).map(|draft| draft.schedule);
    if let Some(script) = current {
        if rng.f64() < SHARE_KEPT {
            return Ok(Err(Decline::Kept));
        }
        if wants_sizes
            && let Some(resized) =
                resized(scop, dependences, &schedule_of(script.clone())?, &mut rng)?
        {
            return Ok(Ok(resized));
        }
    }
    let doubting = Options {
        process_unprofitable: true,
        doubt_seed: Some(rng.u64(..)),
        ..options.clone()
    };
    let mut schedule = match optimize(scop, dependences, machine, &doubting)? {
        Ok(script) => schedule_of(script)?,
        declined => return Ok(declined),
    };
    let deepest = (scop.statement_ids()).max_by_key(|&id| scop.statements[id].loops.len());
    (schedule.requirements).extend(deepest.map(|id| thresholds::enough_instances(scop, id)));
    if wants_sizes && let Some(resized) = resized(scop, dependences, &schedule, &mut rng)? {
        return Ok(Ok(resized));
    }
    crate::to_script(scop, schedule)
}

/// Nothing if no legal change turns up.
fn resized(
    scop: &Scop,
    dependences: &Dependences,
    schedule: &Schedule,
    rng: &mut Rng,
) -> Result<Option<Script>, Refusal> {
    // A node comes up as often as it has deep statements in it.
    let deepest = (scop.statement_ids()).max_set_by_key(|&id| scop.statements[id].loops.len());
    let nodes = (deepest
        .iter()
        .flat_map(|&id| up_to_kernel(&schedule.tree, id)))
    .collect_vec();
    for _ in 0..ATTEMPTS_TO_RESIZE {
        let blocks = nodes.iter().filter(
            |node| !matches!(&****node, Tree::Loop(inner) if inner.mode == Mode::Sequential),
        );
        let weighted = nodes
            .iter()
            .chain(blocks.clone())
            .chain(blocks)
            .collect_vec();
        let Some(&node) = rng.choice(weighted) else {
            break;
        };
        let Some(changed) = with_other_size(node, rng) else {
            continue;
        };
        let script = match transcribe(
            scop,
            &schedule.with_tree(replaced(&schedule.tree, node, Rc::new(changed))),
        ) {
            Err(Refusal::Illegal(_)) => continue,
            other => other?,
        };
        match script.check(scop, dependences, &[]) {
            Ok(_) => return Ok(Some(script)),
            Err(Fault::Isl(error)) => return Err(error.into()),
            Err(Fault::Illegal { .. }) => {}
        }
    }
    Ok(None)
}

/// The nodes around a statement that have a size. A kernel's edge runs too seldom to matter.
fn up_to_kernel(tree: &Rc<Tree>, id: lory_scop::StmtId) -> impl Iterator<Item = &Rc<Tree>> {
    path(tree, id)
        .take_while_inclusive(|node| !matches!(***node, Tree::Kernel(_)))
        .filter(|node| !matches!(***node, Tree::Statement(_) | Tree::Sequence(_)))
}

/// Another number, from a quarter of `size` to four times it. Large ones keep few significant bits.
fn scaled(size: u32, most: u32, rng: &mut Rng) -> u32 {
    let factor = rng.choice([1.25, 1.5, 1.5, 2.0, 2.0, 4.0]).unwrap_or(2.0);
    let exact = match rng.bool() || size == 1 {
        true => (f64::from(size) * factor).ceil(),
        false => (f64::from(size) / factor).floor(),
    };
    let exact = (exact as u32).clamp(1, most);
    exact.next_multiple_of(1 << exact.ilog2().saturating_sub(2))
}

fn with_other_size(node: &Tree, rng: &mut Rng) -> Option<Tree> {
    let mut node = node.clone();
    match &mut node {
        Tree::Statement(_) | Tree::Sequence(_) => return None,
        Tree::Loop(inner) => {
            let (lanes, before) = inner.mode.lanes_and_copies();
            let is_innermost = !inner.body.any(&|node| matches!(node, Tree::Loop(_)));
            inner.mode = match (lanes, scaled(before, MAX_COPIES, rng)) {
                (1, _) if is_innermost => return None,
                (1, 1) => Mode::Sequential,
                (1, copies) => Mode::Jammed { copies },
                (_, copies) => Mode::Vector { lanes, copies },
            };
        }
        Tree::Tiles(tiles) => {
            for _ in 0..rng.u8(1..=2) {
                let dim = rng.choice(&mut tiles.dims)?;
                dim.size = scaled(dim.size, MAX_TILE_SIZE, rng);
            }
        }
        Tree::Kernel(kernel) => resize_kernel(kernel, rng),
    }
    Some(node)
}

fn resize_kernel(kernel: &mut Kernel, rng: &mut Rng) {
    let height = &mut kernel.rows.size;
    let Some(columns) = &mut kernel.columns else {
        *height = scaled(*height, MAX_COPIES, rng).max(2);
        return;
    };
    let vectors = columns.dim.size / columns.lanes;
    match rng.u8(..5) {
        0 => {
            *height = if rng.bool() {
                *height + 1
            } else {
                (*height - 1).max(1)
            }
        }
        // As many accumulators in another shape, and as large a panel.
        1 => {
            let other = if rng.bool() || vectors == 1 {
                vectors + 1
            } else {
                vectors - 1
            };
            *height = (*height * vectors / other).clamp(1, MAX_COPIES);
            columns.depth_block = (columns.depth_block * vectors / other).max(1);
            columns.dim.size = other * columns.lanes;
        }
        2 => columns.depth_block = scaled(columns.depth_block, MAX_TILE_SIZE, rng),
        _ => columns.row_block = scaled(columns.row_block, MAX_TILE_SIZE, rng),
    }
    columns.row_block = columns.row_block.next_multiple_of(*height);
}
