//! The loops of a register kernel. For `C[i][j] += A[i][k] * B[k][j]`, `i` runs along the *rows*, `j` along the
//! *columns* and `k` along the *depth*, and the result has the structure of BLIS's matrix product:
//!
//! ```text
//! for each block of depths, block of rows and strip of columns      loops.rs
//!   for each tile of a few rows
//!     copy what the tile reads of B into the panel, if it is new    panel.rs
//!     load the tile of C into registers                             accumulators.rs
//!     for each depth that all points of the tile have               register_tile.rs
//!       update every register
//!     store the tile of C
//! ```
//!
//! The instances before and after those common depths, and the kernel's other statements, run in plain loops
//! around them: the *edge*.

mod accumulators;
mod band;
mod loops;
mod padding;
mod panel;
mod register_tile;
mod row_factors;
mod strip;

pub use loops::kernel_loops;
