//! The loops of unknown length that the search takes to be short, from their roles. All others are taken to be long.

use itertools::Itertools;
use lory_cost::ShortLoops;
use lory_schedule::extent;
use lory_scop::{Access, Expr, LoopId, Scop, Statement, Var};

use crate::windows::{Window, own_upper_bounds, windows};

/// The commonest side of a window on an image. A plan for it needs no jammed or vectorized tap, so it suits all.
const WINDOW_SIDE: u64 = 3;
/// Too short to jam or vectorize, since inference runs on single samples.
const BATCH_OF_IMAGES: u64 = 2;
/// A batch, channels and two axes.
const RANK_OF_BATCHED_IMAGES: usize = 4;

/// The radius of a usual filter. It fills no vector of most targets.
const MARGIN: u64 = 3;

pub fn short_loops(scop: &Scop) -> isl::Result<ShortLoops> {
    let mut short = in_margins(scop)?;
    short.extend(in_convolutions(scop)?);
    Ok(short)
}

/// The loops of length `r`, where another has the length `n - 2 * r`: the margins on both sides of an interior.
fn in_margins(scop: &Scop) -> isl::Result<ShortLoops> {
    let mut lengths = Vec::new();
    for statement in scop.statements.iter().filter(|_| scop.statements.len() > 1) {
        let pieces = scop.polyhedra(statement)?;
        lengths.extend((statement.loops.iter()).map(|&id| (id, extent(&pieces, &id.into()))));
    }
    let is_margin = |length: &Expr| {
        length.as_var().is_some_and(|radius| {
            (lengths.iter()).any(|(_, interior)| interior.coefficient(radius) == -2)
        })
    };
    let margins = lengths.iter().filter(|(_, length)| is_margin(length));
    Ok(margins.map(|&(id, _)| (id, MARGIN)).collect())
}

/// The taps and the batch of each convolution over two or more axes. A filter along one axis may be of any length.
fn in_convolutions(scop: &Scop) -> isl::Result<ShortLoops> {
    let (mut short, mut sides, mut positions) = (ShortLoops::new(), Vec::new(), Vec::new());
    for statement in scop.statements.iter().filter(|one| one.loops.len() >= 4) {
        let pieces = scop.polyhedra(statement)?;
        for image in &statement.accesses {
            let windows = windows(scop, statement, &pieces, image);
            if windows.len() >= 2 {
                sides.extend(
                    windows
                        .iter()
                        .map(|window| own_upper_bounds(&pieces, window.tap)),
                );
                positions.extend(windows.iter().map(|window| window.position));
                short.extend(windows.iter().map(|window| (window.tap, WINDOW_SIDE)));
                short.extend(batch(statement, image, &windows).map(|id| (id, BATCH_OF_IMAGES)));
            }
        }
    }
    // Where LLVM has unswitched a loop over taps, the copy for the padding reads no image.
    sides.retain(|bounds| !bounds.is_empty());
    for statement in scop.statements.iter().filter(|_| !sides.is_empty()) {
        let pieces = scop.polyhedra(statement)?;
        for &id in statement.loops.iter().filter(|id| !positions.contains(id)) {
            if sides.contains(&own_upper_bounds(&pieces, id)) {
                short.entry(id).or_insert(WINDOW_SIDE);
            }
        }
    }
    Ok(short)
}

/// The loop over the first dimension of `image`, if the weights stay the same along it.
fn batch(statement: &Statement, image: &Access, windows: &[Window]) -> Option<LoopId> {
    let subscripts = image.subscripts.as_ref()?;
    let Var::Counter(first) = subscripts[0].as_var()? else {
        return None;
    };
    let has_tap = |access: &&Access| access.uses(Var::Counter(windows[0].tap));
    let has_position = |access: &&Access| access.uses(Var::Counter(windows[0].position));
    let weights = (statement.accesses.iter())
        .filter(|access| has_tap(access) && !has_position(access))
        .collect_vec();
    (subscripts.len() >= RANK_OF_BATCHED_IMAGES
        && !weights.is_empty()
        && !weights
            .iter()
            .any(|access| access.uses(Var::Counter(first))))
    .then_some(first)
}
