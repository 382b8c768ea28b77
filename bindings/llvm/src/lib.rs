//! A safe view of the LLVM that has loaded the plugin.
//!
//! - [`Host`] is the function that a pass runs on, and answers for LLVM's analyses.
//! - [`Function`] is an owned copy of its IR in plain indices, which holds no analysis handle.
//! - [`Editor`] builds new IR, through inkwell.
#![allow(unsafe_code)]

mod copying;
mod costs;
mod detour;
mod editing;
mod editor;
mod ffi;
mod function;
mod heap;
mod host;
mod inlining;
mod library;
mod preparation;
mod printing;
mod probes;
mod profile;
mod reader;
mod rehearsal;
mod rewiring;
mod target;
mod uncollapsing;
pub mod version;
mod workers;

pub use copying::ORDER_MARKERS;
pub use costs::AccessCosts;
pub use detour::Detour;
pub use editing::Ending;
pub use editor::{Block, Editor, Metadata, Type, Value};
pub use ffi::Text;
pub use function::*;
pub use heap::HeapRole;
pub use host::{Host, Location, RemarkKind, timed};
pub use inkwell::values::InstructionOpcode as Op;
pub use inkwell::{FloatPredicate, IntPredicate};
pub use inlining::Expansion;
pub use library::Binding;
pub use preparation::{Field, PackedAccess};
pub use printing::{Callee, Language};
pub use probes::{Convention, Helper, LoopBoundary, TripCounts};
pub use rewiring::LoopProperty;
pub use target::{Surroundings, Target};
pub use uncollapsing::{Collapse, Digits};
pub use workers::Worker;
