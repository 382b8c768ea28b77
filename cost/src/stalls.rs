//! Loads that cannot take their value from the store before them, because it is masked or covers them only in part.

use lory_schedule::plan::Mode;

use crate::profile::Profile;
use crate::reference::{Reference, Stride};
use crate::{Along, Choice, CostModel, Position};

/// Such a load waits until the store has reached the cache.
pub const FAILED_FORWARDING_CYCLES: f64 = 20.0;

/// The stores along `dim` that are contiguous, and whose array is read too.
fn updates(profile: &Profile, dim: usize) -> impl Iterator<Item = &Reference> {
    profile.references.iter().filter(move |store| {
        let reads_it = |read: &Reference| !read.writes && read.array == store.array;
        store.writes
            && !store.takes_no_cache
            && store.strides[dim] == Stride::Unit
            && profile.references.iter().any(reads_it)
    })
}

impl CostModel<'_> {
    /// The wait at the start of an innermost vector loop, if the loop around it moves its stores along their own row, as
    /// `u` does in `a[x + u] += w[u] * b[x]`.
    pub(crate) fn stall_between_runs(&self, at: &Position, choice: &Choice, mode: Mode) -> f64 {
        let is_shifted = |Along { id, profile, dim }: Along| {
            let outer = (at.innermost.as_ref()).and_then(|outer| outer.choice.dims.get(&id));
            outer.is_some_and(|&outer| {
                updates(profile, dim).any(|store| store.strides[outer] == Stride::Unit)
            })
        };
        let stalls = matches!(mode, Mode::Vector { .. })
            && !at.setting.is_source
            && at.level.is_innermost()
            && self.statements_along(choice).any(is_shifted);
        f64::from(stalls) * FAILED_FORWARDING_CYCLES
    }
}
