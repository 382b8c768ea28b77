//! Threads on tiles: those that a schedule has, and new ones around any of its nodes.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{Choice, Position, Stride, TileChoice};
use lory_schedule::plan::{Kernel, TileDim, TileThreads, Tiles, Tree};

use super::Sharer;
use super::proposal::{
    Proposal, THREADS, cheapest, speedup_of_pieces, speedup_of_tiles, speedup_of_wavefront,
};
use crate::descent::cheapest_sizes;
use crate::dimensions::anchor;
use crate::recipes::tiles::{band, keeps_temporaries_small};
use crate::thresholds::LEAST_GAIN_ANYWHERE;

/// The sizes that are priced for tiles that are made only to be shared out. The descent starts from small ones: a wavefront
/// with one tile along either dimension gains nothing from any size of the other.
const PIECES: [u32; 10] = [16, 1, 4, 64, 32, 128, 256, 1024, 4096, 16384];
/// Threads that share a row should share few of its cache lines.
const LEAST_PIECE_OF_ROW: u32 = 32;
/// The outermost dimensions of a band of which each pair is priced as a wavefront. This bounds the compile time.
const MOST_IN_WAVEFRONTS: usize = 4;
/// How many tiles a thread may take in a row, in a wavefront.
const RUNS: [u32; 9] = [1, 2, 4, 8, 16, 32, 64, 256, 1024];

impl<'a> Sharer<'_, 'a> {
    /// Distributes the tile loops over their body: each longest run of its children that has independent tiles gets
    /// its own copy of them, as the rows on either side of a pivot do. The search orders a body without counting on
    /// its tiles to carry any dependence, so that order is still legal when whole runs follow each other.
    pub(super) fn distributed(&self, tiles: &Tiles, at: &Position<'a>) -> Option<Tree> {
        let Tree::Sequence(children) = &*tiles.body else {
            return None;
        };
        let mut users = self
            .cost
            .temporaries
            .iter()
            .flat_map(|temporary| &temporary.users);
        if users.any(|user| at.level.group.contains(user)) {
            return None;
        }
        let around = |run: &[Rc<Tree>]| {
            let body = if let [only] = run {
                only.clone()
            } else {
                Rc::new(Tree::Sequence(run.to_vec()))
            };
            let of_run = |dim: &TileDim| TileDim {
                schedule: body
                    .statements()
                    .into_iter()
                    .map(|id| (id, dim.schedule[&id].clone()))
                    .collect(),
                size: dim.size,
            };
            Tiles {
                dims: tiles.dims.iter().map(of_run).collect(),
                threads: TileThreads::None,
                body,
            }
        };
        let is_parallel = |run_tiles: Tiles| {
            self.cost
                .choice_of(
                    &self.cost.restricted_to(at, &run_tiles.body),
                    &run_tiles.dims[0].schedule,
                )
                .parallel
        };
        let (mut runs, mut rest) = (Vec::new(), &children[..]);
        while !rest.is_empty() {
            let length = (2..=rest.len())
                .take_while(|&length| is_parallel(around(&rest[..length])))
                .last();
            let (run, later) = rest.split_at(length.unwrap_or(1));
            runs.push(Rc::new(Tree::Tiles(around(run))));
            rest = later;
        }
        (runs.len() > 1).then_some(Tree::Sequence(runs))
    }

    pub(super) fn threaded_tiles(
        &self,
        tiles: &Tiles,
        at: &Position<'a>,
        cycles: f64,
    ) -> Vec<Proposal> {
        let dims = 0..tiles.dims.len();
        let along = (dims.clone()).filter_map(|dim| self.tiles_along(tiles, dim, at, cycles));
        let wavefronts = dims.tuple_combinations().filter_map(|(first, second)| {
            // Neighbouring tiles along `second` share data in the cache, so a thread takes a run of them.
            let in_runs = |run: u32| {
                let mut tiles = tiles.clone();
                let mut coarse = tiles.dims[second].clone();
                coarse.size = coarse.size.saturating_mul(run);
                if run == 1 {
                    tiles.dims.remove(second);
                }
                tiles.dims.insert(first + 1, coarse);
                let cycles = cycles.max(self.cost.price(&Tree::Tiles(tiles.clone()), at));
                self.wavefront(&tiles, first, at, cycles)
            };
            let most = (self.counts(tiles, at)[second] / THREADS).max(1.0);
            let runs = RUNS.into_iter().filter(|&run| f64::from(run) <= most);
            cheapest(runs.map(in_runs))
        });
        along.chain(wavefronts).collect()
    }

    /// How many tiles each dimension has.
    fn counts(&self, tiles: &Tiles, at: &Position<'a>) -> Vec<f64> {
        let dims = self.cost.tile_choices(at, &tiles.dims).into_iter();
        dims.map(|dim| (at.setting.length(&dim.choice) / f64::from(dim.size)).max(1.0))
            .collect()
    }

    /// Threads share the tiles along `dim`, if those are independent.
    fn tiles_along(
        &self,
        tiles: &Tiles,
        dim: usize,
        at: &Position<'a>,
        cycles: f64,
    ) -> Option<Proposal> {
        let choice = self.cost.choice_of(at, &tiles.dims[dim].schedule);
        let counts = self.counts(tiles, at);
        choice.parallel.then(|| Proposal {
            tree: Tree::Tiles(Tiles {
                threads: TileThreads::Along(dim),
                ..tiles.clone()
            }),
            cycles,
            speedup: speedup_of_tiles(counts[dim]),
            launches: counts[..dim].iter().product(),
            is_uneven: self.is_uneven(at, &choice),
            reductions: Vec::new(),
        })
    }

    /// Threads share the diagonals of dimension `first` and the next.
    fn wavefront(&self, tiles: &Tiles, first: usize, at: &Position<'a>, cycles: f64) -> Proposal {
        let counts = self.counts(tiles, at);
        let (down, across) = (counts[first], counts[first + 1]);
        let pieces = self.cost.tile_choices(at, &tiles.dims[..first + 2]);
        let cycles = cycles + self.cost.migration_cycles(at, &pieces);
        Proposal {
            tree: Tree::Tiles(Tiles {
                threads: TileThreads::Wavefront(first),
                ..tiles.clone()
            }),
            cycles,
            speedup: speedup_of_wavefront(down, across),
            launches: counts[..first].iter().product::<f64>() * (down + across - 1.0),
            is_uneven: true,
            reductions: Vec::new(),
        }
    }

    pub(super) fn threaded_kernel(
        &self,
        kernel: &Kernel,
        at: &Position<'a>,
        cycles: f64,
    ) -> Option<Proposal> {
        let strip = &kernel.columns.as_ref()?.dim;
        let across = self.cost.choice_of(at, &strip.schedule);
        if across.parallel {
            return Some(Proposal {
                tree: Tree::Kernel(Kernel {
                    threads: true,
                    ..kernel.clone()
                }),
                cycles,
                speedup: speedup_of_pieces(
                    (at.setting.length(&across) / f64::from(strip.size)).ceil(),
                ),
                launches: 1.0,
                is_uneven: self.is_uneven(at, &across),
                reductions: Vec::new(),
            });
        }
        let is_parallel = self.cost.choice_of(at, &kernel.rows.schedule).parallel;
        let sides = [&kernel.rows, strip].map(TileDim::clone);
        let sides = &sides[..if is_parallel { 1 } else { 2 }];
        self.in_pieces(&Rc::new(Tree::Kernel(kernel.clone())), sides, at, cycles)
    }

    /// Tiles around the whole of `tree`, made only to be shared out.
    pub(super) fn new_tiles(
        &self,
        tree: &Rc<Tree>,
        at: &Position<'a>,
        cycles: f64,
    ) -> Vec<Proposal> {
        let outer = at.outer.iter().collect_vec();
        let anchor = anchor(self.cost, &at.level);
        let with_unit = |choice: Rc<Choice>| {
            let mut references = self.cost.profiles[anchor.0].references.iter();
            let size = match references.any(|one| one.strides[choice.dims[&anchor]] == Stride::Unit)
            {
                true => {
                    ((at.setting.length(&choice) / THREADS) as u32).clamp(1, LEAST_PIECE_OF_ROW)
                }
                false => 1,
            };
            TileChoice { choice, size }
        };
        let band = (band(self.cost, at, anchor).into_iter())
            .filter(|choice| tree.can_be_cut_along(self.cost.scop, &outer, &choice.schedule))
            .map(with_unit)
            .collect_vec();
        let alone = (band.iter().filter(|dim| dim.choice.parallel)).map(|dim| vec![dim.clone()]);
        let of_shape = |shape: Vec<TileChoice>| {
            let units = shape.iter().map(TileChoice::dim).collect_vec();
            // The search has found the tree cheapest without them, so its price in them is doubted.
            self.in_pieces(tree, &units, at, LEAST_GAIN_ANYWHERE * cycles)
        };
        (alone.chain(
            band.iter()
                .take(MOST_IN_WAVEFRONTS)
                .cloned()
                .combinations(2),
        ))
        .filter(|shape| keeps_temporaries_small(self.cost, at, shape))
        .filter_map(of_shape)
        .collect()
    }

    /// The best tiles around `tree` whose sizes are multiples of `units`: independent ones for one dimension, and a
    /// wavefront for two. They take at least `least_cycles` on one thread.
    fn in_pieces(
        &self,
        tree: &Rc<Tree>,
        units: &[TileDim],
        at: &Position<'a>,
        least_cycles: f64,
    ) -> Option<Proposal> {
        let with_sizes = |sizes: &[u32]| {
            let sized = |(unit, &size): (&TileDim, &u32)| TileDim {
                size,
                ..unit.clone()
            };
            let tiles = Tiles {
                dims: units.iter().zip(sizes).map(sized).collect(),
                threads: TileThreads::None,
                body: tree.clone(),
            };
            let cycles = least_cycles.max(self.cost.price(&Tree::Tiles(tiles.clone()), at));
            match units {
                [_] => self.tiles_along(&tiles, 0, at, cycles),
                _ => Some(self.wavefront(&tiles, 0, at, cycles)),
            }
        };
        let price = |sizes: &[u32]| with_sizes(sizes).map_or(f64::INFINITY, |tiles| tiles.rank());
        // Each thread should get a tile.
        let sizes_of = |unit: &TileDim| {
            let most = at.setting.length(&self.cost.choice_of(at, &unit.schedule)) / THREADS;
            let sizes = PIECES.map(|size| size.next_multiple_of(unit.size));
            let fits = |&size: &u32| size == unit.size || f64::from(size) <= most;
            sizes.into_iter().unique().filter(fits).collect_vec()
        };
        with_sizes(&cheapest_sizes(&units.iter().map(sizes_of).collect_vec(), price).0)
    }
}
