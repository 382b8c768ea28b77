//! The tree after vectorization and unroll-and-jam: each loop runs one iteration after another.

use lory_scop::Cond;

use crate::ast::tree::OnThreads;
use crate::code;
use crate::run::Run;

pub type Code = code::Code<Expanded, Run>;
pub type For = code::For<Expanded, Run>;

#[derive(Clone, Debug)]
pub struct Expanded {
    pub threads: Option<OnThreads>,
    /// No dependence crosses its iterations.
    pub is_parallel: bool,
    /// LLVM should neither vectorize nor unroll it.
    pub is_final: bool,
    /// For an unrolled and jammed loop, that all copies of its body lie within the original bounds.
    pub strip_fits: Cond,
}

impl Default for Expanded {
    fn default() -> Self {
        Expanded {
            threads: None,
            is_parallel: false,
            is_final: true,
            strip_fits: Cond::TRUE,
        }
    }
}
