//! The loops around a part of a schedule, as far as its price depends on them.

use std::collections::BTreeMap;
use std::rc::Rc;

use lory_scop::{ArrayId, StmtId};
use ordered_float::OrderedFloat;

use crate::dims::StatementDim;
use crate::level::{Choice, RecurrentRead};

/// A loop that is vectorized, or unrolled and jammed: `lanes * copies` iterations pass through its body together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StripMined {
    pub dims: BTreeMap<StmtId, usize>,
    pub lanes: u32,
    pub copies: u32,
    /// These are the loop's last iterations, which do not fill the lanes.
    pub is_masked: bool,
    /// The reads that wait for an earlier copy.
    pub recurrences: Vec<RecurrentRead>,
}

/// The skew of a tile: its range of one dimension moves back by `factor` with each step along the dimension `along`. A
/// tile of `i + 2 * t` has the factor 2 along `t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slant {
    pub along: usize,
    pub factor: u64,
    /// The extent of the whole dimension.
    pub whole: u64,
}

/// What surrounds a part of a schedule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Setting {
    /// How many values each dimension of each statement takes in one pass through that part.
    pub extents: BTreeMap<StmtId, Vec<u64>>,
    /// How many cache levels, counted from the first, have not had their misses charged by an enclosing loop.
    pub uncharged: usize,
    /// The region's data come from beyond the second-level cache.
    pub outgrows_level2: bool,
    pub vector: Option<StripMined>,
    pub jam: Option<StripMined>,
    pub tiled: bool,
    /// The slanted tiles around it outgrow the second-level cache.
    pub has_large_tiles: bool,
    /// Set within the edge of a register kernel: the instances that its tiles leave over. The edge runs rarely, so
    /// short code matters more than speed.
    pub edge: Option<Edge>,
    /// By how much the tiles around it are shifted, along a dimension of a statement.
    pub tile_shifts: BTreeMap<StatementDim, i128>,
    /// The skewed dimensions of the tiles around it.
    pub slants: BTreeMap<StatementDim, Slant>,
    /// The transient arrays that are rings here.
    pub rings: Vec<ArrayId>,
    pub data_guards: DataGuards,
    /// The loops are the source's, as LLVM will compile them.
    pub is_source: bool,
    /// The share of the loops' iterations that a statement runs in: in the source for all, and in a plan for those on a border.
    pub shares: Rc<BTreeMap<StmtId, OrderedFloat<f64>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// Each of its loops has a few iterations.
    OfVectorKernel,
    OfScalarKernel,
}

/// What is taken for the outcome of tests of data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DataGuards {
    #[default]
    Hold,
    /// As where a loop skips the zeros of a sparse operand.
    Rare,
}

impl DataGuards {
    pub fn taken(self) -> f64 {
        match self {
            DataGuards::Hold => 1.0,
            DataGuards::Rare => 0.1,
        }
    }
}

impl Setting {
    /// The same setting with all data in the second-level cache.
    pub fn in_cache(&self) -> Setting {
        Setting {
            uncharged: self.uncharged.min(1),
            outgrows_level2: false,
            ..self.clone()
        }
    }

    /// The same setting with all data in the last-level cache.
    pub fn in_last_cache(&self) -> Setting {
        Setting {
            uncharged: self.uncharged.min(2),
            ..self.clone()
        }
    }

    pub fn without_misses(&self) -> Setting {
        Setting {
            uncharged: 0,
            ..self.in_cache()
        }
    }

    pub fn shortened(mut self, dims: &[StatementDim], length: u64) -> Setting {
        for &StatementDim { id, dim } in dims {
            self.extents
                .entry(id)
                .and_modify(|extents| extents[dim] = extents[dim].min(length));
        }
        self
    }

    pub fn with_length(mut self, dims: &[StatementDim], length: u64) -> Setting {
        for &StatementDim { id, dim } in dims {
            (self.extents.entry(id)).and_modify(|extents| extents[dim] = length);
        }
        self
    }

    pub fn share(&self, id: StmtId) -> f64 {
        self.shares.get(&id).map_or(1.0, |share| share.0)
    }

    pub fn is_vectorized_or_jammed(&self) -> bool {
        self.vector.is_some() || self.jam.is_some()
    }

    pub fn only(&self, group: &[StmtId]) -> Setting {
        let of_group = |strip_mined: &StripMined| StripMined {
            dims: strip_mined
                .dims
                .iter()
                .filter(|(id, _)| group.contains(id))
                .map(|(id, dim)| (*id, *dim))
                .collect(),
            recurrences: strip_mined
                .recurrences
                .iter()
                .filter(|read| group.contains(&read.statement))
                .copied()
                .collect(),
            ..*strip_mined
        };
        let extents = group
            .iter()
            .map(|id| (*id, self.extents[id].clone()))
            .collect();
        let shifts = self
            .tile_shifts
            .iter()
            .filter(|(shifted, _)| group.contains(&shifted.id));
        let tile_shifts = shifts.map(|(&dim, &shift)| (dim, shift)).collect();
        let (vector, jam) = (
            self.vector.as_ref().map(of_group),
            self.jam.as_ref().map(of_group),
        );
        Setting {
            rings: self.rings.clone(),
            extents,
            vector,
            jam,
            tile_shifts,
            slants: self
                .slants
                .iter()
                .filter(|(slanted, _)| group.contains(&slanted.id))
                .map(|(&dim, &slant)| (dim, slant))
                .collect(),
            shares: match self.is_source || self.shares.is_empty() {
                true => self.shares.clone(),
                false => Rc::new(
                    (self.shares.iter().filter(|(id, _)| group.contains(id)))
                        .map(|(&id, &share)| (id, share))
                        .collect(),
                ),
            },
            ..*self
        }
    }

    /// The extents of the box around the instances of statement `id`, which is wider than a slanted tile.
    pub fn bounding_box(&self, id: StmtId) -> Vec<u64> {
        let extents = &self.extents[&id];
        let widened =
            |(dim, &extent): (usize, &u64)| match self.slants.get(&StatementDim { id, dim }) {
                Some(slant) => slant
                    .whole
                    .min(extent + slant.factor * (extents[slant.along] - 1)),
                None => extent,
            };
        extents.iter().enumerate().map(widened).collect()
    }

    /// The most values that the schedule dimension of `choice` takes.
    pub fn length(&self, choice: &Choice) -> f64 {
        choice
            .dims
            .iter()
            .map(|(id, &dim)| self.extents[id][dim])
            .max()
            .unwrap_or(1) as f64
    }

    /// The setting within a strip of `size` values of `choice`.
    pub fn narrowed(&self, choice: &Choice, size: u32) -> Setting {
        let mut inner = self.clone();
        for (id, &dim) in &choice.dims {
            inner
                .extents
                .entry(*id)
                .and_modify(|extents| extents[dim] = extents[dim].min(size.into()));
        }
        inner
    }
}
