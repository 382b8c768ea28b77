//! The blocks of a region's new code at which a profiler can put its probes.

use llvm::Block;

/// All have their terminators. They stay valid until the edit is complete.
pub struct Landmarks<'ir> {
    /// Stays in the host function, and leads to the outlined code.
    pub call: Block<'ir>,
    /// Where the host function goes on after that, whether or not the check has passed.
    pub returned: Block<'ir>,
    /// Runs once when the check has passed.
    pub passed: Block<'ir>,
    /// Each runs only for its failure. A failure can have two, one in the host function and one in the
    /// outlined code. Empty without `Options::tells_failures_apart`.
    pub failures: Vec<(CheckFailure, Block<'ir>)>,
    /// The first and the last block of each threaded loop's worker.
    pub workers: Vec<[Block<'ir>; 2]>,
}

/// Why the run-time check sends a call to the original loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckFailure {
    /// An index into the AST's assumptions.
    Assumption(usize),
    /// The check's own arithmetic has overflowed.
    Overflow,
    OutOfMemory,
}
