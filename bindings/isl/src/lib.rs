//! Safe bindings to isl, the integer set library.
//!
//! Nearly all methods are generated from isl's headers, so isl's manual is their documentation:
//! `isl_set_intersect` is [`Set::intersect`]. What isl consumes is passed by value, or by
//! reference to hand it a copy. What it only reads is borrowed. Any call may fail, if only because
//! the [budget](Ctx::set_budget) ran out. Only the methods that `build/methods.txt` names are generated.
//!
//! ```
//! use isl::{Ctx, Set};
//!
//! let ctx = Ctx::new();
//! let all = Set::read_from_str(&ctx, "[n] -> { [i] : 0 <= i < n }")?;
//! let even = Set::read_from_str(&ctx, "{ [i] : i mod 2 = 0 }")?;
//! assert!(even.intersect(&all)?.is_subset(&all)?);
//! # Ok::<(), isl::Error>(())
//! ```
//!
//! No size can overflow inside isl: counts are bounded, and a matrix cannot be made.
//!
//! ```
//! assert!(isl::Space::alloc(&isl::Ctx::new(), 1 << 30, 1 << 30, 0).is_err());
//! ```
//!
//! ```compile_fail,E0599
//! isl::Mat::alloc(&isl::Ctx::new(), 2, 2);
//! ```

#![allow(unsafe_code)]

mod convert;
mod ctx;
mod enums;
mod error;
mod extras;
mod handle;
mod objects;

pub use ctx::Ctx;
pub use enums::{AstExprType, AstLoopType, AstNodeType, AstOp, Dim, ScheduleNodeType};
pub use error::{Error, Result};
pub use objects::*;
