//! Cache tiles: across time steps, across the stages of a pipeline, and for accesses that disagree on
//! which loop should be innermost.

use std::rc::Rc;

use itertools::Itertools;
use lory_scop::StmtId;
use lory_scop::plan::{TileDim, TileThreads, Tiles, Tree};

use super::dimensions::{Choice, Freedom};
use super::profile::Stride;
use super::{Candidate, Position, Search};

const SKEW_FACTORS: [i128; 6] = [1, 2, 3, 4, 6, 8];
/// Bounds, guards and a cold start of the prefetchers.
const TILE_START_CYCLES: f64 = 60.0;
/// Among more tiles than this, the last one counts for little.
const FEW_TILES: f64 = 3.0;

/// Rows along which no dependence points backwards, with the factor by which each is skewed.
type Band = Vec<(Rc<Choice>, i128)>;

impl<'a> Search<'a> {
    pub(super) fn tilings(&self, at: &Position<'a>) -> Vec<Candidate> {
        let anchor = self.anchor(&at.level);
        let band = self.band(at, anchor);

        let shapes = self
            .tile_shapes(at, anchor, &band)
            .into_iter()
            .filter(|dims| !dims.is_empty() && self.keeps_temporaries_small(at, dims));
        shapes
            .filter_map(|dims| self.tiled(at, &dims, |inside| self.best(inside)))
            .collect()
    }

    pub(super) fn keeps_temporaries_small(
        &self,
        at: &Position,
        dims: &[(Rc<Choice>, u32)],
    ) -> bool {
        let inside = self.temporaries.iter().filter(|(_, users, _)| {
            users.len() > 1 && users.iter().all(|user| at.level.group.contains(user))
        });
        itertools::iproduct!(inside, dims).all(|((_, users, depth), (choice, _))| {
            let has_free_private_loop = at.level.free_dims(users[0]).any(|dim| dim < *depth);
            !has_free_private_loop
                || (users.iter().map(|user| &choice.schedule[user]).all_equal()
                    && choice.dims.get(&users[0]).is_some_and(|dim| dim < depth))
        })
    }

    /// Time first, if there is such a loop, and then from the farthest stride to the nearest.
    pub(super) fn band(&self, at: &Position<'a>, anchor: StmtId) -> Band {
        let profile = &self.profiles[anchor.0];
        let dims = at
            .level
            .free_dims(anchor)
            .filter(|dim| profile.domain.windows >> dim & 1 == 0);
        let mut band: Band = Vec::new();
        for dim in dims.sorted_by_key(|&dim| {
            (
                !profile.repeats_along(dim),
                std::cmp::Reverse(profile.spread(dim)),
            )
        }) {
            let time = band
                .first()
                .filter(|(first, _)| {
                    self.options.stress || profile.repeats_along(first.dims[&anchor])
                })
                .map(|(first, _)| &first.schedule);
            let skews = std::iter::once(None).chain(
                time.into_iter()
                    .flat_map(|schedule| SKEW_FACTORS.map(|factor| Some((schedule, factor)))),
            );
            let found = skews.into_iter().find_map(|skew| {
                Some((
                    self.find_schedule_dim(&at.level, anchor, dim, Freedom::Band(skew))?,
                    skew.map_or(0, |(_, factor)| factor),
                ))
            });
            band.extend(found.map(|(choice, factor)| (Rc::new(choice), factor)));
        }
        band
    }

    fn tile_shapes(
        &self,
        at: &Position<'a>,
        anchor: StmtId,
        band: &Band,
    ) -> Vec<Vec<(Rc<Choice>, u32)>> {
        let profile = &self.profiles[anchor.0];
        let sized = |sizes: &[u32]| {
            band.iter()
                .zip(sizes)
                .map(|((choice, _), &size)| (choice.clone(), size))
                .collect_vec()
        };
        if self.options.stress {
            return vec![sized(
                &(0..=self.arbitrary(3))
                    .map(|_| 2 + self.arbitrary(6) as u32)
                    .collect_vec(),
            )];
        }
        let is_time = band
            .first()
            .is_some_and(|(first, _)| profile.repeats_along(first.dims[&anchor]));
        let mut shapes = match band.len() {
            0 => Vec::new(),
            _ if !self.options.tile_sizes.is_empty() => vec![sized(&self.options.tile_sizes)],
            2..=4 if is_time => vec![sized(&self.time_tile_sizes(at, band))],
            _ if is_time => Vec::new(),
            // Stages that hand rows on to each other.
            1 if at.level.free_dims(anchor).count() == 1 => {
                vec![sized(&[self.machine.caches.level1
                    / 4
                    / self.bytes_per_point(at)])]
            }
            _ if at.level.components().len() > 1 => vec![sized(&[4])],
            _ => Vec::new(),
        };
        let is_unit = |(choice, _): &&(Rc<Choice>, i128)| {
            profile.references.iter().any(|reference| {
                !reference.takes_no_cache && reference.strides[choice.dims[&anchor]] == Stride::Unit
            })
        };
        if let [first, second] = band.iter().filter(is_unit).collect_vec()[..]
            && !is_time
            && self.options.tile_sizes.is_empty()
        {
            let side =
                (f64::from(self.machine.caches.level2) / 8.0 / f64::from(self.bytes_per_point(at)))
                    .sqrt();
            let side = 1 << side.log2() as u32;
            shapes.push(vec![(first.0.clone(), side), (second.0.clone(), side)]);
        }
        // A skewed row is longer than its dimension, so only a straight one can be shorter than a tile.
        let is_cut = |(choice, size): &(Rc<Choice>, u32)| {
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
            .flat_map(|id| &self.profiles[id.0].references)
            .filter(|reference| !reference.takes_no_cache);
        references
            .unique_by(|reference| reference.array)
            .map(|reference| reference.bytes)
            .sum::<u32>()
            .max(1)
    }

    /// As many steps as keep the slanted front of a tile in the second-level cache, with long rows.
    fn time_tile_sizes(&self, at: &Position, band: &Band) -> Vec<u32> {
        let (caches, point) = (self.machine.caches, self.bytes_per_point(at));
        let skew = band[1].1.max(1) as u32;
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
            _ => vec![
                (8 / skew).max(2),
                1,
                (caches.level2 / 2 / 12 / (192 * point)).clamp(4, 64),
                1024,
            ],
        }
    }

    /// Wraps what `body` finds in tiles.
    pub(super) fn tiled(
        &self,
        at: &Position<'a>,
        dims: &[(Rc<Choice>, u32)],
        body: impl FnOnce(&Position<'a>) -> Option<Candidate>,
    ) -> Option<Candidate> {
        let (mut setting, mut tiles, mut cycles) = (at.setting.clone(), 1.0, 0.0);
        for (choice, size) in dims {
            // A short last tile has remainders of its own, so few tiles are priced at their mean size.
            let length = setting.length(choice);
            let mean = (length / (length / f64::from(*size)).ceil()).ceil() as u32;
            let size = &if length > FEW_TILES * f64::from(*size)
                || choice.schedule.values().any(|schedule| schedule.size() > 1)
            {
                *size
            } else {
                mean
            };
            let mut inner = setting.narrowed(choice, *size);
            cycles += tiles * self.misses(&setting, &mut inner);
            tiles *= (setting.length(choice) / f64::from(*size)).max(1.0);
            let shifts = choice
                .dims
                .iter()
                .map(|(&id, &dim)| ((id, dim), choice.schedule[&id].constant_term()));
            inner
                .tile_shifts
                .extend(shifts.filter(|(_, shift)| *shift != 0));
            setting = inner;
        }
        setting.tiled = true;
        let inside = body(&Position {
            setting,
            passes: at.passes * tiles,
            ..at.clone()
        })?;
        let dims = dims
            .iter()
            .map(|(choice, size)| TileDim {
                schedule: choice.schedule.clone(),
                size: *size,
            })
            .collect();
        let tree = Rc::new(Tree::Tiles(Tiles {
            dims,
            threads: TileThreads::None,
            body: inside.tree,
        }));
        Some(Candidate {
            tree,
            cycles: cycles + tiles * (TILE_START_CYCLES + inside.cycles),
            size: inside.size + 40,
        })
    }
}
