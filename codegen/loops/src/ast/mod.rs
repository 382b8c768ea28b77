//! IslAst: the loops that run a plan, and the condition under which they may.

mod build;
mod builder;
mod hull;
mod kernel;
mod outline;
mod parallelism;
mod partials;
mod placement;
mod print;
mod scan;
mod schedule;
mod scope;
mod source_text;
mod tiles;
pub(crate) mod tree;

pub use build::build_ast;
pub use outline::outline;
pub use tree::Ast;
