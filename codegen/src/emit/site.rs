//! Where a region lies in its function.

use llvm::{BlockId, NaturalLoopId};
use lory_loops::ir::VerifiedProgram;
use lory_scop::Scop;

/// A region, and the program to run in its place.
pub struct Site<'a> {
    pub scop: &'a Scop,
    pub program: &'a VerifiedProgram,
    pub entering: BlockId,
    /// The first is where the region starts.
    pub blocks: &'a [BlockId],
    pub exiting: Vec<BlockId>,
    pub exit: BlockId,
    pub loops: &'a [NaturalLoopId],
}
