//! From a checked plan to the loop IR. Nothing here knows LLVM.

mod ast;
pub mod code;
mod lower;
mod settings;

pub use ast::{Ast, build_ast, outline};
pub use lower::{Lowered, lower};
pub use settings::{Architecture, Backend, Binding, Options, Scheduling, Target, Threads};
