//! What all parts of emission read.

use lory_loops::ir::Program;
use lory_loops::{Options, Target};
use lory_scop::Scop;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scop: &'a Scop,
    pub program: &'a Program,
    /// Of the deepest nest that the program replaces.
    pub depth: usize,
    /// Which of the region's `versions` the program is, from one.
    pub version: usize,
    pub versions: usize,
    pub target: Target,
    pub options: &'a Options,
}

impl Context<'_> {
    /// Whether the original loops run if the check fails. Only such a failure is reported.
    pub fn is_last_version(self) -> bool {
        self.version == self.versions
    }
}
