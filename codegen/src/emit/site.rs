//! Where a region lies in its function.

use llvm::{BlockId, NaturalLoopId, ValueId};
use lory_loops::ir::VerifiedProgram;
use lory_scop::Scop;

/// A program that can run in place of a region.
pub struct Version<'a> {
    pub scop: &'a Scop,
    pub program: &'a VerifiedProgram,
    /// Of the deepest nest that it replaces.
    pub depth: usize,
}

pub struct Site<'a> {
    /// The first whose check passes runs. There is at least one, and all have the same results.
    pub versions: Vec<Version<'a>>,
    pub entering: BlockId,
    /// The first is where the region starts.
    pub blocks: &'a [BlockId],
    pub exiting: Vec<BlockId>,
    pub exit: BlockId,
    pub loops: &'a [NaturalLoopId],
    pub fills: Vec<DeferredFill>,
}

/// A `memset` before the region that only the original loops need.
pub struct DeferredFill {
    pub call: ValueId,
    /// The `memset` runs, if it is still pending, before each of these instructions and before the original loops.
    pub needed_at: Vec<ValueId>,
    /// These free or allocate its memory, which cancels a pending `memset`.
    pub frees: Vec<ValueId>,
}
