//! From a checked plan to IR.
//!
//! [`build_ast`] scans the plan with isl into a tree of loops. [`lower`] keeps values in registers and
//! writes out vector and unrolled loops. Neither touches IR. [`emit`] then builds the new loops behind the
//! run-time check, and cannot fail.

mod ast;
mod code;
mod emit;
mod lower;

pub use ast::{Ast, build_ast};
pub use emit::{Site, emit};
pub use lower::{Lowered, lower};

/// What code generation knows of the target.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub pointer_bytes: u32,
    /// There are masked loads and stores of 32- and 64-bit elements.
    pub masked_words: bool,
    pub masked_bytes: bool,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Leave out the bounds and guards that the run-time check makes needless.
    pub use_context: bool,
    /// The program says whether each check passed.
    pub print_checks: bool,
}

impl Target {
    fn has_masks(self, element_bytes: u32) -> bool {
        if element_bytes >= 4 { self.masked_words } else { self.masked_bytes }
    }
}
