//! From a checked plan to LLVM IR.
//!
//! [`build_ast`], [`lower`] and [`verify`] come from `lory_loops`, which cannot name LLVM, and give a program in
//! the loop IR. [`emit`] then builds that program behind its run-time check. It decides nothing, and cannot fail.

mod emit;

pub use emit::{
    Assignment, CheckFailure, DeferredFill, Landmarks, NewCode, Site, VectorLoops, VectorSite,
    Version, emit, emit_vector_loops, expand_assignment,
};
pub use lory_loops::ir::{VerifiedProgram, verify};
pub use lory_loops::{
    Architecture, Ast, Backend, Binding, Options, Scheduling, Target, Threads, build_ast, lower,
    outline, unroll_cases,
};
