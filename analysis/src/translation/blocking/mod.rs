//! Loops that their author has blocked, in an affine form for any size of block.
//!
//! ```c
//! for (ii = 0; ii < n; ii += b)             // The block loop.
//!   for (i = ii; i < min(ii + b, n); i++)   // Its point loop.
//! ```
//!
//! In trip `k`, the block starts at `b * k`, which is not affine. So the block loop's iterator is that start
//! itself, and takes every value in its range, not only the multiples of `b`. The point loop's iterator starts
//! from it. This *relaxed* nest has all the source's iterations and more, so what is assumed of it holds of the
//! source. It never becomes a model: `scop_info::unblocking` removes each block loop, or the translation is dropped.

mod recognition;
pub(super) mod relaxation;

use itertools::Itertools;
use llvm::ValueId;
use lory_scop::{Expr, LoopId, ParamSource, Test};

pub use recognition::block_loops;

use super::affine::varies;
use super::assumptions::Assumptions;
use super::control::Control;
use super::domain::Domain;
use super::evaluator::{Evaluation, Evaluator};
use super::layout::Layout;
use super::params::Params;
use super::region_ir::RegionIr;
use crate::{Reason, Rejection};

/// A loop that looks like one over blocks. It is a guess until unblocking has proved it.
#[derive(Clone, Debug)]
pub struct BlockLoop {
    pub id: LoopId,
    size: BlockSize,
    /// The block loop whose blocks this one divides further.
    parent: Option<LoopId>,
    /// None lies within another.
    pub point_loops: Vec<LoopId>,
    /// The point loops cut the last block short.
    is_clipped: bool,
}

#[derive(Clone, Copy, Debug)]
enum BlockSize {
    Constant(i128),
    Value(ValueId),
}

/// A block loop as it is translated.
#[derive(Clone)]
pub struct RelaxedLoop {
    pub id: LoopId,
    pub point_loops: Vec<LoopId>,
    /// It is at least 1.
    pub size: Expr,
    /// The start of the first block.
    pub origin: Expr,
    /// The iterations of the block loop itself, which are an interval from `origin` on.
    pub starts: Domain,
    /// The last of `starts` is the start of a real block.
    pub is_aligned: bool,
}

pub fn relaxed_loops(
    evaluator: &mut Evaluator,
    control: &Control,
) -> Result<Vec<RelaxedLoop>, Rejection> {
    let mut relaxed = Vec::new();
    for block in evaluator.block_loops.clone() {
        let header = evaluator.ir.header(block.id);
        let size = relaxation::size(evaluator, &block);
        let (size, bound) = (size.zip(relaxation::bound(evaluator, &block)))
            .ok_or(Reason::RunTimeStep.at(evaluator.ir.function.terminator(header)))?;
        relaxed.push(RelaxedLoop {
            id: block.id,
            point_loops: block.point_loops,
            size: evaluator.params.linearize(&size)?,
            origin: control.origins[&block.id].clone(),
            starts: control.domains[&header].clone(),
            is_aligned: bound.value.is_aligned,
        });
    }
    Ok(relaxed)
}

/// The iterations from which the run-time check concludes that it may read memory. Relaxation must add none there
/// that the source does not run in some block.
pub fn vouching_domains(
    ir: RegionIr,
    params: &Params,
    evaluation: &Evaluation,
    control: &Control,
    layout: &Layout,
) -> Vec<Domain> {
    let hoisted = (params.required.iter())
        .filter(|&&id| params.list[id].source.may_fault())
        .flat_map(|&id| evaluation.loads.instructions(params, id));
    let in_rows = layout.row_arrays().flat_map(|id| layout.accessors(id));
    hoisted
        .chain(evaluation.rows.loads.keys().copied())
        .chain(in_rows.map(|accessor| accessor.instruction))
        .map(|instruction| ir.function.block_of(instruction))
        .unique()
        .filter_map(|block| control.domains.get(&block).cloned())
        .collect()
}

/// Rejects a run-time check that needs a block loop's count of trips, or a table that it walks by blocks.
pub fn check_tests(
    relaxed: &[RelaxedLoop],
    params: &Params,
    evaluation: &Evaluation,
    assumptions: &Assumptions,
) -> Result<(), Rejection> {
    let in_param = (params.list.iter())
        .any(|param| matches!(&param.source, ParamSource::Derived(expr) if varies(expr)));
    let in_test = (assumptions.list.iter()).any(
        |one| matches!(&one.test, Test::Holds(test) if !test.every_expr(&|expr| !varies(expr))),
    );
    let in_table = itertools::iproduct!(evaluation.rows.loads.values(), relaxed)
        .any(|(entry, block)| entry.offset.uses(lory_scop::Var::Counter(block.id)));
    if in_param || in_test || in_table {
        return Err(Reason::RunTimeStep.into());
    }
    Ok(())
}
