//! What all parts of emission read.

use lory_loops::ir::Program;
use lory_loops::{Options, Target};
use lory_scop::Scop;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scop: &'a Scop,
    pub program: &'a Program,
    pub target: Target,
    pub options: &'a Options,
}
