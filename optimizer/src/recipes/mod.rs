//! Transformations that take more than one loop to describe. Each proposes shapes and sizes for the search to price, or
//! adds to a finished schedule.

pub mod imported;
pub mod kernel_legality;
pub mod kernels;
pub mod storage;
pub mod threads;
pub mod tiles;
