//! From a checked plan to the loop IR. Nothing here knows LLVM.
//!
//! [`build_ast`] scans the plan with isl into a tree of loops. [`lower`] keeps values in registers, writes out
//! vector and unrolled loops, and makes every choice that is left. Its result is an [`ir::Program`], which
//! [`ir::verify`] checks for form and [`interpreter`] runs against the model.

mod ast;
pub mod code;
pub mod interpreter;
pub mod ir;
pub mod layout;
mod lower;
pub mod place;
mod run;
mod settings;
mod text;

pub use ast::{Ast, build_ast, outline};
pub use lower::{lower, unroll_cases};
pub use settings::{Architecture, Backend, Binding, Options, Scheduling, Target, Threads};
