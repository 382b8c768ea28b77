//! The loops around a part of a schedule, as far as its price depends on them.

use super::rows::Choice;
use lory_scop::{AccessId, StmtId};
use std::collections::BTreeMap;

/// A loop whose iterations run in lockstep.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lockstep {
    pub dims: BTreeMap<StmtId, usize>,
    pub lanes: u32,
    pub copies: u32,
    /// The reads that wait for an earlier copy.
    pub recurrences: Vec<(StmtId, AccessId)>,
}

/// What surrounds a part of a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    /// How many values each dimension of each statement takes in one pass through that part.
    pub extents: BTreeMap<StmtId, Vec<u64>>,
    /// The caches below this one have not been charged for yet.
    pub uncharged: usize,
    pub vector: Option<Lockstep>,
    pub jam: Option<Lockstep>,
    pub tiled: bool,
    /// It runs rarely, so short code matters more than speed.
    pub compact: bool,
}

impl Setting {
    pub fn in_lockstep(&self) -> bool {
        self.vector.is_some() || self.jam.is_some()
    }

    pub fn only(&self, group: &[StmtId]) -> Setting {
        let own = |lockstep: &Lockstep| Lockstep {
            dims: lockstep
                .dims
                .iter()
                .filter(|(id, _)| group.contains(id))
                .map(|(id, dim)| (*id, *dim))
                .collect(),
            recurrences: lockstep.recurrences.iter().filter(|(id, _)| group.contains(id)).copied().collect(),
            ..*lockstep
        };
        let extents = group.iter().map(|id| (*id, self.extents[id].clone())).collect();
        Setting { extents, vector: self.vector.as_ref().map(own), jam: self.jam.as_ref().map(own), ..*self }
    }

    /// The most values that the row takes.
    pub fn length(&self, choice: &Choice) -> f64 {
        choice.dims.iter().map(|(id, &dim)| self.extents[id][dim]).max().unwrap_or(1) as f64
    }

    /// Within a strip of `size` values of the row.
    pub fn narrowed(&self, choice: &Choice, size: u32) -> Setting {
        let mut inner = self.clone();
        for (id, &dim) in &choice.dims {
            inner.extents.entry(*id).and_modify(|extents| extents[dim] = extents[dim].min(size.into()));
        }
        inner
    }
}
