//! Cache tiles: across time steps, across the stages of a pipeline, and for accesses that disagree on
//! which loop should be innermost.
//!
//! Tiles need a permutable band: schedule dimensions along none of which a dependence points backwards. For
//! `a[t][i] = a[t - 1][i - 1] + a[t - 1][i + 1]` that is `t` and the skewed `i + t`, so the tiles are parallelograms.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{Choice, CostModel, Machine, Position, Stride, Temporary, TileChoice};
use lory_scop::StmtId;

use crate::Options;
use crate::dimensions::{Freedom, Skew, anchor, find_schedule_dim};

const SKEW_FACTORS: [i128; 6] = [1, 2, 3, 4, 6, 8];
/// A tile of a three-dimensional grid with fewer rows is mostly its slanted edge. It is then sized for the last cache.
const LEAST_ROWS: u32 = 12;

/// One dimension of a permutable band.
pub struct BandDim {
    pub choice: Rc<Choice>,
    /// The multiple of the band's first dimension that it contains.
    skew: i128,
}

impl BandDim {
    fn tiled(&self, size: u32) -> TileChoice {
        TileChoice {
            choice: self.choice.clone(),
            size,
        }
    }
}

/// Proposes the dimensions and sizes of tiles.
pub struct Tilings<'m, 'a> {
    pub cost: &'m CostModel<'a>,
    pub options: &'m Options,
}

impl<'a> Tilings<'_, 'a> {
    pub fn shapes(&self, at: &Position<'a>) -> Vec<Vec<TileChoice>> {
        let anchor = anchor(self.cost, &at.level);
        let band = band(self.cost, at, anchor);

        let shapes = self
            .tile_shapes(at, anchor, &band)
            .into_iter()
            .filter(|dims| !dims.is_empty() && keeps_temporaries_small(self.cost, at, dims));
        shapes.collect()
    }

    fn tile_shapes(
        &self,
        at: &Position<'a>,
        anchor: StmtId,
        band: &[BandDim],
    ) -> Vec<Vec<TileChoice>> {
        let profile = &self.cost.profiles[anchor.0];
        let sized = |sizes: &[u32]| {
            band.iter()
                .zip(sizes)
                .map(|(dim, &size)| dim.tiled(size))
                .collect_vec()
        };
        let is_time = band
            .first()
            .is_some_and(|first| profile.repeats_along(first.choice.dims[&anchor]));
        let mut shapes = match band.len() {
            0 => Vec::new(),
            _ if !self.options.tile_sizes.is_empty() => vec![sized(&self.options.tile_sizes)],
            2..=4 if is_time => vec![sized(&self.time_tile_sizes(at, band))],
            _ if is_time => Vec::new(),
            // Stages that hand rows on to each other.
            1 if at.level.free_dims(anchor).count() == 1 => {
                vec![sized(&[self.cost.machine.caches.level1
                    / 4
                    / self.bytes_per_point(at)])]
            }
            _ if at.level.components().len() > 1 => vec![sized(&[4])],
            _ => Vec::new(),
        };
        let is_unit = |BandDim { choice, .. }: &&BandDim| {
            profile.references.iter().any(|reference| {
                !reference.takes_no_cache && reference.strides[choice.dims[&anchor]] == Stride::Unit
            })
        };
        if let [first, second] = band.iter().filter(is_unit).collect_vec()[..]
            && !is_time
            && self.options.tile_sizes.is_empty()
        {
            let side = (f64::from(self.cost.machine.caches.level2)
                / 8.0
                / f64::from(self.bytes_per_point(at)))
            .sqrt();
            let side = 1 << side.log2() as u32;
            shapes.push(vec![first.tiled(side), second.tiled(side)]);
        }
        // A skewed dimension takes more values than its iterator, so only an unskewed one can fit in one tile.
        let is_cut = |TileChoice { choice, size }: &TileChoice| {
            at.setting.length(choice) > f64::from(*size)
                || choice.schedule[&anchor].size() > 1
                || is_time
        };
        for shape in &mut shapes {
            shape.retain(is_cut);
            // Consecutive tiles continue each other's rows of the outermost array dimension.
            if is_time && shape.len() > 2 {
                shape[1..].rotate_left(1);
            }
        }
        shapes
    }

    fn bytes_per_point(&self, at: &Position) -> u32 {
        let references = at
            .level
            .group
            .iter()
            .flat_map(|id| &self.cost.profiles[id.0].references)
            .filter(|reference| !reference.takes_no_cache);
        references
            .unique_by(|reference| reference.array)
            .map(|reference| reference.bytes)
            .sum::<u32>()
            .max(1)
    }

    /// As many steps as keep the slanted front of a tile in the second-level cache, with long rows.
    fn time_tile_sizes(&self, at: &Position, band: &[BandDim]) -> Vec<u32> {
        let (caches, point) = (self.cost.machine.caches, self.bytes_per_point(at));
        let skew = band[1].skew.max(1) as u32;
        match band.len() {
            2 => vec![64, (caches.level1 * 2 / 3 / point).next_multiple_of(64)],
            3 => {
                let (rows, columns) = (4, (8192 / point).next_multiple_of(64));
                vec![
                    ((caches.level2 / 2 / (columns * point)).saturating_sub(rows) / skew)
                        .clamp(2, 32),
                    rows,
                    columns,
                ]
            }
            _ => {
                let rows = |cache: u32, steps: u32| cache / 2 / (steps * 3 / 2) / (192 * point);
                let (steps, rows) = match rows(caches.level2, 8) {
                    enough @ LEAST_ROWS.. => (8, enough),
                    _ => (16, rows(Machine::SHARE_OF_LEVEL3, 16) * 2 / 3),
                };
                vec![(steps / skew).max(2), 1, rows.clamp(4, 64), 1024]
            }
        }
    }
}

pub fn keeps_temporaries_small(cost: &CostModel, at: &Position, dims: &[TileChoice]) -> bool {
    let inside = cost.temporaries.iter().filter(|Temporary { users, .. }| {
        users.len() > 1 && users.iter().all(|user| at.level.group.contains(user))
    });
    itertools::iproduct!(inside, dims).all(|(temporary, TileChoice { choice, .. })| {
        let (users, depth) = (&temporary.users, &temporary.private_depth);
        let has_free_private_loop = at.level.free_dims(users[0]).any(|dim| dim < *depth);
        !has_free_private_loop
            || (users.iter().map(|user| &choice.schedule[user]).all_equal()
                && choice.dims.get(&users[0]).is_some_and(|dim| dim < depth))
    })
}

/// A permutable band: time first, if there is such a loop, and then from the farthest stride to the nearest.
pub fn band<'a>(cost: &CostModel<'a>, at: &Position<'a>, anchor: StmtId) -> Vec<BandDim> {
    let profile = &cost.profiles[anchor.0];
    let dims = at
        .level
        .free_dims(anchor)
        .filter(|&dim| !profile.domain.windows.contains(dim));
    let mut band: Vec<BandDim> = Vec::new();
    for dim in dims.sorted_by_key(|&dim| {
        (
            !profile.repeats_along(dim),
            std::cmp::Reverse(profile.spread(dim)),
        )
    }) {
        let time = band
            .first()
            .filter(|first| profile.repeats_along(first.choice.dims[&anchor]))
            .map(|first| &first.choice.schedule);
        let skews = std::iter::once(None).chain(
            time.into_iter()
                .flat_map(|base| SKEW_FACTORS.map(|factor| Some(Skew { base, factor }))),
        );
        let found = skews.into_iter().find_map(|skew| {
            let choice = find_schedule_dim(cost, &at.level, anchor, dim, Freedom::Band(skew))?;
            Some(BandDim {
                choice: Rc::new(choice),
                skew: skew.map_or(0, |skew| skew.factor),
            })
        });
        band.extend(found);
    }
    band
}
