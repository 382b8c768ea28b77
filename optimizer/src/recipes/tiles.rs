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
// each list.
const STEPS: &[u32] = &[16, 4, 8, 12, 24, 32, 48, 64];
/// The elements of a row, from a few lines to all that a first-level cache holds.
const ELEMENTS: &[u32] = &[512, 128, 192, 256, 384, 768, 1024, 1280, 1536, 2048, 4096];
/// Consecutive tiles continue each other along a grid's outermost dimension, so that need only hold the copies of a
/// jammed loop. It can do with less only if another dimension is left for those.
const FRONT: &[u32] = &[4, 1];
/// Any dimension between those two. With fewer rows, a tile would be mostly its slanted edge.
const ROWS: &[u32] = &[16, 12, 24, 32, 48, 64];
/// Two dimensions that are each contiguous in some array.
const SIDES: &[u32] = &[64, 16, 32, 128];

/// Tiles whose sizes are yet to be chosen.
pub struct Shape {
    choices: Vec<Rc<Choice>>,
    /// For each dimension, those that it may take.
    pub sizes: Vec<Vec<u32>>,
}

impl Shape {
    pub fn with_sizes(&self, sizes: &[u32]) -> Vec<TileChoice> {
        let dims = self.choices.iter().cloned().zip(sizes);
        dims.map(|(choice, &size)| TileChoice { choice, size })
            .collect()
    }

    pub fn likeliest(&self) -> Vec<TileChoice> {
        self.with_sizes(&self.sizes.iter().map(|sizes| sizes[0]).collect_vec())
    }
}

/// The sizes for dimension `index` of a grid that has `rank` of them, from the farthest stride to the nearest.
fn sizes_in_grid(index: usize, rank: usize) -> &'static [u32] {
    match index {
        _ if index + 1 == rank => ELEMENTS,
        0 if rank > 2 => FRONT,
        0 => &FRONT[..1],
        _ => ROWS,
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
        let is_time = band
            .first()
            .is_some_and(|first| profile.repeats_along(first.dims[&anchor]));
        let given = &self.options.tile_sizes;
        let mut shapes: Vec<Vec<(&Rc<Choice>, &[u32])>> = Vec::new();
        if !given.is_empty() {
            shapes.push(band.iter().zip(given.chunks(1)).collect());
        } else if is_time {
            let rank = band.len() - 1;
            let sizes = (0..rank).map(|index| sizes_in_grid(index, rank));
            let all = band.iter().zip([STEPS].into_iter().chain(sizes));
            shapes.extend((rank > 0).then(|| all.collect()));
        } else {
            // Stages that hand elements or rows on to each other.
            if at.level.components().len() > 1 {
                let rank = at.level.free_dims(anchor).count().min(2);
                shapes.push(band.iter().zip([sizes_in_grid(0, rank)]).collect());
            }
            // Square tiles help where two matrices are contiguous along different loops, as in a transpose. A
            // one-dimensional array does not count: it fits in a cache, and would not repay cutting a matrix's rows short.
            let matrices = (profile.references.iter())
                .filter(|reference| !reference.takes_no_cache && reference.dims.len() > 1);
            let is_unit = |choice: &&Rc<Choice>| {
                (matrices.clone())
                    .any(|reference| reference.strides[choice.dims[&anchor]] == Stride::Unit)
            };
            let sides = band.iter().filter(is_unit).map(|choice| (choice, SIDES));
            shapes.extend(Some(sides.collect_vec()).filter(|sides| sides.len() > 1));
        }
        let shape = |mut dims: Vec<(&Rc<Choice>, &[u32])>| {
            // The tile loop over the grid's outermost dimension goes innermost, so that each tile reuses the rows or
            // planes that the one before left in the cache.
            if is_time && dims.len() > 2 {
                dims[1..].rotate_left(1);
            }
            let cutting = |(choice, sizes): (&Rc<Choice>, &[u32])| {
                // A skewed dimension takes more values than its iterator, so only an unskewed one can fit in one tile.
                let is_skewed = is_time || choice.schedule[&anchor].size() > 1;
                let cuts = |&size: &u32| is_skewed || at.setting.length(choice) > f64::from(size);
                let sizes = sizes.iter().copied().filter(cuts).collect_vec();
                (!sizes.is_empty()).then(|| (choice.clone(), sizes))
            };
            let (choices, sizes) = dims.into_iter().filter_map(cutting).unzip();
            Shape { choices, sizes }
        };
        let is_usable = |shape: &Shape| {
            !shape.choices.is_empty() && keeps_temporaries_small(self.cost, at, &shape.likeliest())
        };
        shapes.into_iter().map(shape).filter(is_usable).collect()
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
