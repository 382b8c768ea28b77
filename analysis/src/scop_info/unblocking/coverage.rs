//! How the blocks of a loop share out a set of iterations.

use isl::{Dim, Result, Set};
use lory_scop::{Cond, Expr, LoopId, Scop, counters};

use crate::translation::RelaxedLoop;

#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// Each iteration runs once, in the block that holds its value of this point loop.
    Points(LoopId),
    /// Only the first block runs them.
    FirstBlock,
    /// Every block runs them all.
    EachBlock,
}

/// The iterations `relaxed` of `loops` without the dimension of `block`, if the real blocks cover them in one of
/// those ways.
pub fn without_blocks(
    scop: &Scop,
    block: &RelaxedLoop,
    loops: &[LoopId],
    relaxed: &Set,
) -> Result<Option<(Coverage, Set)>> {
    let (depth, start) = (block.starts.loops.len() - 1, Expr::from(block.id));
    let restricted = |set: &Set, test| scop.spaces.restrict(set, &counters(loops), &test);
    let relaxed = relaxed.clone().intersect_params(&scop.context)?;
    let anywhere = relaxed.clone().eliminate(Dim::Set, depth, 1)?.coalesce()?;
    let starts = (block.starts.set.clone()).add_dims(Dim::Set, loops.len() - depth - 1)?;
    let in_any_block = anywhere.clone().intersect(&starts)?;
    let coverage = match loops.iter().find(|id| block.point_loops.contains(id)) {
        Some(&id) => {
            let holds_point = Cond::between(&start, &id.into(), &start + &block.size - 1);
            // The real block of a point starts at a multiple of the size. That must be among the starts, as it
            // is if their last is such a multiple, or if the point is among them itself.
            let is_reached = block.is_aligned
                || restricted(&anywhere, Cond::equal(&start, id))?.is_subset(&starts)?;
            (is_reached && restricted(&in_any_block, holds_point)?.is_equal(&relaxed)?)
                .then_some(Coverage::Points(id))
        }
        None if restricted(&relaxed, Cond::lt(&block.origin, &start))?.is_empty()? => {
            Some(Coverage::FirstBlock)
        }
        None => (in_any_block.is_equal(&relaxed)?).then_some(Coverage::EachBlock),
    };
    let Some(coverage) = coverage else {
        return Ok(None);
    };
    let set = anywhere.project_out(Dim::Set, depth, 1)?.coalesce()?;
    let set = set.align_params(scop.spaces.param_space())?;
    Ok(Some((coverage, set)))
}
