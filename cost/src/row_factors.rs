//! What a register tile computes from its row and depth alone, like `alpha * a[i][k]`. Code generation does that before
//! the innermost loop, in vectors along the depth, if the scratch buffer has room.

use lory_scop::OperationClass;

use crate::profile::{Computation, Profile};
use crate::reference::Stride;

/// A vector is loaded, multiplied and stored, and the next is prefetched.
const CYCLES_PER_VECTOR: f64 = 2.5;

pub struct RowFactors {
    /// What is left for the innermost loop.
    pub rest: Profile,
    /// The size of the precomputed values for one row at one depth.
    pub bytes: u32,
}

impl RowFactors {
    pub fn of(profile: &Profile, [rows, columns, depth]: [usize; 3]) -> RowFactors {
        let sources = || {
            (profile.references.iter())
                .filter(|read| read.dims.contains(depth) && !read.dims.contains(columns))
        };
        let is_contiguous = sources().all(|read| read.strides[depth] == Stride::Unit);
        let is_factor = |computation: &Computation| {
            let dims = computation.dims;
            is_contiguous
                && dims.contains(rows)
                && dims.contains(depth)
                && !dims.contains(columns)
                && computation.class != OperationClass::Free
                && computation.widens
                && !computation.is_index
                && computation.guard.is_none()
        };
        let mut rest = profile.clone();
        rest.operations
            .retain(|computation| !is_factor(computation));
        let count = (profile.operations.len() - rest.operations.len()).min(sources().count());
        RowFactors {
            rest,
            bytes: count as u32 * profile.widest_bytes,
        }
    }

    /// Their share of one step of a tile with `height` rows. `start` is a step's share of starting one vector loop.
    pub fn cycles(&self, height: u32, lanes: u32, start: f64) -> f64 {
        let vectors = f64::from(self.bytes) / f64::from(lanes * self.rest.widest_bytes);
        // Each row has a loop of its own, and one for its remainder.
        let starts = f64::from(2 * self.bytes.min(1));
        f64::from(height) * (vectors * CYCLES_PER_VECTOR + starts * start)
    }
}
