//! Tests that drive real compilers with the plugin loaded. Nothing here links LLVM or isl.

mod bodies;
pub mod calibration;
pub mod diagnostics;
mod fault;
pub mod fuzz;
pub mod lit;
mod nest;
mod plain_outputs;
pub mod process;
pub mod programs;
pub mod project;
pub mod same_code;
pub mod score;
pub mod toolchain;
