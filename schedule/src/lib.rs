//! A schedule as a program of steps. Nothing here knows LLVM, or what a schedule costs.
//!
//! ```text
//! distribute S0.i0 into S0 | S1
//! permute S1 i0 i2 i1
//! vectorize S1.i1 by 8
//! require length S1 i1 >= 8
//! ```
//!
//! A [`Script`] starts from the source's order. Each of its [`steps`] makes one [`Schedule`] from another, and checks
//! only its own form. [`Script::check`] then judges the result once, and names the guilty step if that is illegal.
//! [`transcribe`] finds the script of a finished tree, and [`file`] keeps scripts by the regions that they are for.

pub mod checker;
pub mod disk;
pub mod file;
mod fingerprint;
pub mod names;
pub mod plan;
pub mod rings;
mod schedule;
mod script;
mod sizes;
mod spans;
mod stage;
mod staging;
pub mod steps;
mod syntax;
mod transcript;
pub mod trees;

pub use fingerprint::fingerprint;
pub use schedule::{Schedule, Threads};
pub use script::{Draft, Fault, Script};
pub use sizes::{Requirement, Size, extent, has_instances};
pub use stage::{KeptDim, Ring, Stage, Temporary};
pub use transcript::transcribe;
