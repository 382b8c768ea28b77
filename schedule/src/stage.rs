//! The storage that a plan adds to the region's own arrays. Code generation makes what this list says, and the checker
//! proves of each entry that every read still gets the value that it had in the source.

use lory_scop::{AccessId, ArrayId, StmtId};

use crate::plan::TileDim;

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Temporary(Temporary),
    Ring(Ring),
    /// A read of a kernel's first main statement that moves along the columns and the depth. Its values are copied
    /// once, and serve all tiles of a strip.
    Panel(StmtId, AccessId),
    /// An access of that statement that moves along the columns and not the depth. Registers hold its elements through
    /// a tile's full range.
    Registers(StmtId, AccessId),
    /// A reduction that a threaded loop carries. Each slice of the loop sums into cells of its own.
    Partials(StmtId),
}

/// A transient array that shrinks to the rows in use. A row's place is its subscript along `dim`, modulo `rows`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ring {
    pub array: ArrayId,
    pub dim: usize,
    pub rows: u32,
}

/// Where the cells of a scalar or scratch array live. The model gives it one for each iteration of some loops.
#[derive(Clone, Debug, PartialEq)]
pub struct Temporary {
    pub array: ArrayId,
    /// Cells that differ only in other dimensions share their storage. With none, it is a register.
    pub dims: Vec<KeptDim>,
    /// It is in memory, and each thread has a copy.
    pub is_per_thread: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeptDim {
    pub dim: usize,
    /// The outermost tiles along this dimension that surround all users, if any. The dimension then has cells for only
    /// one tile, indexed from the tile's start.
    pub tile: Option<TileDim>,
}
