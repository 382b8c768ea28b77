//! From a checked plan to IR.
//!
//! [`build_ast`] scans the plan with isl into a tree of loops. [`lower`] keeps values in registers and
//! writes out vector and unrolled loops. Neither touches IR. [`emit`] then builds the new loops behind the
//! run-time check, and cannot fail.

mod emit;

pub use emit::{CheckFailure, Landmarks, NewCode, Site, emit};
use lory_loops::code;
pub use lory_loops::{
    Architecture, Ast, Backend, Binding, Lowered, Options, Scheduling, Target, Threads, build_ast,
    lower, outline,
};
