//! Cache tiles: across time steps, across the stages of a pipeline, and for accesses that disagree on
//! which loop should be innermost.
//!
//! Tiles need a permutable band: schedule dimensions along none of which a dependence points backwards. For
//! `a[t][i] = a[t - 1][i - 1] + a[t - 1][i + 1]` that is `t` and the skewed `i + t`, so the tiles are parallelograms.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{Choice, CostModel, Position, Stride, Temporary, TileChoice};
use lory_scop::StmtId;

use crate::Options;
use crate::dimensions::{Freedom, Skew, anchor, find_schedule_dim};

const SKEW_FACTORS: [i128; 6] = [1, 2, 3, 4, 6, 8];

// The tile sizes that are priced, by the role of the dimension. The body of a tile is searched at the first size of
// each list. `STEPS` are time steps, and `SIDES` are for two dimensions that are each contiguous in some array.
const STEPS: &[u32] = &[16, 4, 8, 12, 24, 32, 48, 64];
/// The slanted faces of a tile of a three-dimensional grid are large, so fewer steps would save little.
const STEPS_OF_CUBES: &[u32] = &[16, 8, 12, 24, 32];
/// The elements of a row, from a few lines to all that a first-level cache holds.
const ELEMENTS: &[u32] = &[512, 128, 192, 256, 384, 768, 1024, 1280, 1536, 2048, 4096];
/// The rows of a three-dimensional grid are usually shorter than this, so they stay whole.
const WHOLE_ROWS: &[u32] = &[1024];
/// The rows in a tile of a three-dimensional grid. With fewer, the tile would be mostly its slanted edge.
const ROWS: &[u32] = &[16, 12, 24, 32, 48, 64];
/// Consecutive tiles continue each other along this dimension, so it need only hold the copies of a jammed loop.
const FRONT_OF_ROWS: &[u32] = &[4];
const FRONT_OF_PLANES: &[u32] = &[1];
const SIDES: &[u32] = &[64, 32, 128];
/// A tile that a third loop passes over again must stay in the first-level cache.
const SIDES_OF_REUSED: &[u32] = &[32, 16];

/// Tiles whose sizes are yet to be chosen. Each dimension has those that it may take.
pub struct Shape(Vec<(Rc<Choice>, Vec<u32>)>);

impl Shape {
    /// Every combination, starting with the likeliest.
    pub fn sizes(&self) -> impl Iterator<Item = Vec<TileChoice>> {
        let of_dim = |(choice, sizes): &(Rc<Choice>, Vec<u32>)| {
            sizes
                .iter()
                .map(|&size| TileChoice {
                    choice: choice.clone(),
                    size,
                })
                .collect_vec()
        };
        self.0.iter().map(of_dim).multi_cartesian_product()
    }
}

/// Proposes the dimensions and sizes of tiles.
pub struct Tilings<'m, 'a> {
    pub cost: &'m CostModel<'a>,
    pub options: &'m Options,
}

impl<'a> Tilings<'_, 'a> {
    pub fn shapes(&self, at: &Position<'a>) -> Vec<Shape> {
        let anchor = anchor(self.cost, &at.level);
        let (band, profile) = (band(self.cost, at, anchor), &self.cost.profiles[anchor.0]);
        let shape = |dims: &[&Rc<Choice>], sizes: &[&[u32]]| {
            Shape(
                dims.iter()
                    .zip(sizes)
                    .map(|(&choice, sizes)| (choice.clone(), sizes.to_vec()))
                    .collect(),
            )
        };
        let (all, given) = (band.iter().collect_vec(), &self.options.tile_sizes);
        let is_time = band
            .first()
            .is_some_and(|first| profile.repeats_along(first.dims[&anchor]));
        let mut shapes = match band.len() {
            0 => Vec::new(),
            _ if !given.is_empty() => vec![shape(&all, &given.chunks(1).collect_vec())],
            2 if is_time => vec![shape(&all, &[STEPS, ELEMENTS])],
            3 if is_time => vec![shape(&all, &[STEPS, FRONT_OF_ROWS, ELEMENTS])],
            4 if is_time => vec![shape(
                &all,
                &[STEPS_OF_CUBES, FRONT_OF_PLANES, ROWS, WHOLE_ROWS],
            )],
            _ if is_time => Vec::new(),
            // Stages that hand elements or rows on to each other.
            1 if at.level.free_dims(anchor).count() == 1 => vec![shape(&all, &[ELEMENTS])],
            _ if at.level.components().len() > 1 => vec![shape(&all, &[FRONT_OF_ROWS])],
            _ => Vec::new(),
        };
        // Square tiles help where two matrices are contiguous along different loops, as in a transpose. A
        // one-dimensional array does not count: it fits in a cache, and would not repay cutting a matrix's rows short.
        let matrices = (profile.references.iter())
            .filter(|reference| !reference.takes_no_cache && reference.dims.len() > 1);
        let is_unit = |choice: &&Rc<Choice>| {
            matrices
                .clone()
                .any(|reference| reference.strides[choice.dims[&anchor]] == Stride::Unit)
        };
        let contiguous = band.iter().filter(is_unit).collect_vec();
        if contiguous.len() == 2 && !is_time && given.is_empty() {
            let sides = if at.level.free_dims(anchor).count() > 2 {
                SIDES_OF_REUSED
            } else {
                SIDES
            };
            shapes.push(shape(&contiguous, &[sides, sides]));
        }
        for Shape(dims) in &mut shapes {
            // A skewed dimension takes more values than its iterator, so only an unskewed one can fit in one tile.
            for (choice, sizes) in dims
                .iter_mut()
                .filter(|(choice, _)| !is_time && choice.schedule[&anchor].size() <= 1)
            {
                sizes.retain(|&size| at.setting.length(choice) > f64::from(size));
            }
            dims.retain(|(_, sizes)| !sizes.is_empty());
            // The tile loop over the grid's outermost dimension goes innermost, so that each tile reuses the rows or
            // planes that the one before left in the cache.
            if is_time && dims.len() > 2 {
                dims[1..].rotate_left(1);
            }
        }
        shapes.retain(|shape| {
            !shape.0.is_empty()
                && shape
                    .sizes()
                    .next()
                    .is_some_and(|dims| keeps_temporaries_small(self.cost, at, &dims))
        });
        shapes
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
pub fn band<'a>(cost: &CostModel<'a>, at: &Position<'a>, anchor: StmtId) -> Vec<Rc<Choice>> {
    let profile = &cost.profiles[anchor.0];
    let dims = at
        .level
        .free_dims(anchor)
        .filter(|&dim| !profile.domain.windows.contains(dim));
    let mut band: Vec<Rc<Choice>> = Vec::new();
    for dim in dims.sorted_by_key(|&dim| {
        (
            !profile.repeats_along(dim),
            std::cmp::Reverse(profile.spread(dim)),
        )
    }) {
        let time = band
            .first()
            .filter(|first| profile.repeats_along(first.dims[&anchor]))
            .map(|first| &first.schedule);
        let skews = std::iter::once(None).chain(
            time.into_iter()
                .flat_map(|base| SKEW_FACTORS.map(|factor| Some(Skew { base, factor }))),
        );
        let found = skews
            .into_iter()
            .find_map(|skew| find_schedule_dim(cost, &at.level, anchor, dim, Freedom::Band(skew)));
        band.extend(found.map(Rc::new));
    }
    band
}
