//! Shares a single-core schedule out among threads. On each path through the tree, one node gets them:
//! a parallel loop, independent tiles, or a wavefront of tiles.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{
    ALWAYS_AFFORDABLE_BYTES, Candidate, Choice, CostModel, Position, Stride, TileChoice,
};
use lory_schedule::plan::{
    Kernel, Loop, Mode, TileDim, TileThreads, Tiles, Tree, reduction_slices,
};
use lory_schedule::{Size, Threads};
use lory_scop::dependences::DependenceKind;
use lory_scop::{Node, StmtId};

use super::tiles::{band, keeps_temporaries_small};
use crate::Options;
use crate::dimensions::anchor;

/// The number of threads that the choice is made for.
const THREADS: f64 = 4.0;
/// Waking the threads, and the barrier after them.
const LAUNCH_CYCLES: f64 = 5000.0;
/// Threads are used at run time where there is this much work for each launch.
const WORTH_CYCLES: f64 = 12.0 * LAUNCH_CYCLES;
/// New tiles cut a dimension of nominal length into about this many pieces.
const PIECES: f64 = 12.0;
/// A kernel packs its operands again in each tile, which has about this many rows to repay that.
const KERNEL_TILE_SIDE: u32 = 96;

#[derive(Clone)]
pub struct Shared {
    pub tree: Rc<Tree>,
    pub cycles: f64,
    pub sharing: BTreeMap<StmtId, Threads>,
}

/// One way to give a node threads.
struct Proposal {
    tree: Tree,
    /// The cycles of `tree` on one thread.
    cycles: f64,
    speedup: f64,
    launches: f64,
    is_uneven: bool,
    reductions: Vec<StmtId>,
}

fn speedup_of_pieces(pieces: f64) -> f64 {
    pieces / (pieces / THREADS).ceil()
}

/// Threads idle while the diagonals grow and shrink.
fn speedup_of_wavefront(first: f64, second: f64) -> f64 {
    first * second / (first + second - 1.0).max(first * second / THREADS + THREADS - 1.0)
}

/// Gives the nodes of a schedule their threads.
pub struct Sharer<'m, 'a> {
    pub cost: &'m CostModel<'a>,
    pub options: &'m Options,
}

impl<'a> Sharer<'_, 'a> {
    pub fn share_out(&self, tree: &Rc<Tree>, at: &Position<'a>) -> Shared {
        let alone = Shared {
            tree: tree.clone(),
            cycles: self.cost.price(tree, at),
            sharing: BTreeMap::new(),
        };
        let mut nodes = at
            .level
            .group
            .iter()
            .flat_map(|&id| &self.cost.scop.statements[id].body);
        let may_move = nodes.all(|node| match node {
            Node::Apply { operation, .. } => !self.cost.scop.operations[*operation].thread_bound,
            _ => true,
        });
        let here = if may_move {
            self.proposals(tree, at, alone.cycles)
        } else {
            Vec::new()
        };
        let shared = here
            .into_iter()
            .map(|proposal| self.accept(proposal, at))
            .chain(self.share_children(tree, at));
        let best = shared
            .filter(|option| !option.sharing.is_empty())
            .min_by(|a, b| a.cycles.total_cmp(&b.cycles));
        best.filter(|best| self.options.parallel_force || 1.2 * best.cycles < alone.cycles)
            .unwrap_or(alone)
    }

    fn accept(&self, proposal: Proposal, at: &Position<'a>) -> Shared {
        let Proposal {
            tree,
            cycles,
            speedup,
            launches,
            is_uneven,
            reductions,
        } = proposal;
        let anchor = anchor(self.cost, &at.level);
        let dims = at.level.free_dims(anchor).collect_vec();
        let instances: f64 = dims
            .iter()
            .map(|&dim| at.setting.extents[&anchor][dim] as f64)
            .product();
        // A smaller problem also has fewer launches.
        let least = instances * WORTH_CYCLES * launches.sqrt() / cycles.max(1.0);
        // A single loop is often the inside of a nest that has no model, and is entered very often.
        let is_forced = self.options.parallel_force && self.cost.scop.depth() > 1;
        let sharing = Threads {
            least: (!is_forced)
                .then(|| Size::instances(self.cost.scop, anchor, &dims, least.min(4e6) as i128)),
            is_uneven,
            reductions,
        };
        Shared {
            cycles: cycles / speedup + launches * LAUNCH_CYCLES,
            sharing: at
                .level
                .group
                .iter()
                .map(|&id| (id, sharing.clone()))
                .collect(),
            tree: Rc::new(tree),
        }
    }

    fn share_children(&self, tree: &Tree, at: &Position<'a>) -> Option<Shared> {
        let mut sharing = BTreeMap::new();
        let mut share = |child: &Rc<Tree>, at: &Position<'a>| {
            let shared = self.share_out(child, at);
            sharing.extend(shared.sharing);
            Candidate {
                tree: shared.tree,
                cycles: shared.cycles,
                size: 0,
            }
        };
        let Candidate { tree, cycles, .. } = match tree {
            Tree::Sequence(children) => {
                let each = |child: &Rc<Tree>| share(child, &self.cost.restricted_to(at, child));
                Candidate::sequence(children.iter().map(each).collect())
            }
            Tree::Loop(inner) if inner.mode == Mode::Sequential => self.cost.looped(
                at,
                &self.cost.choice_of(at, &inner.schedule),
                inner.mode,
                |body| Some(share(&inner.body, body)),
            )?,
            Tree::Tiles(tiles) => return self.share_children(&self.distributed(tiles, at)?, at),
            _ => return None,
        };
        Some(Shared {
            tree,
            cycles,
            sharing,
        })
    }

    /// Distributes the tile loops over their body: each longest run of its children that has independent tiles gets
    /// its own copy of them, as the rows on either side of a pivot do. The search orders a body without counting on
    /// its tiles to carry any dependence, so that order is still legal when whole runs follow each other.
    fn distributed(&self, tiles: &Tiles, at: &Position<'a>) -> Option<Tree> {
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

    fn proposals(&self, tree: &Rc<Tree>, at: &Position<'a>, cycles: f64) -> Vec<Proposal> {
        let mut found = match &**tree {
            Tree::Statement(_) => return Vec::new(),
            Tree::Sequence(_) => Vec::new(),
            Tree::Loop(inner) => self.threaded_loop(inner, at, cycles).into_iter().collect(),
            Tree::Tiles(tiles) => self.threaded_tiles(tiles, at, cycles),
            Tree::Kernel(kernel) => self
                .threaded_kernel(kernel, at, cycles)
                .into_iter()
                .collect(),
        };
        let is_settled = found
            .iter()
            .any(|proposal| proposal.speedup > 0.8 * THREADS && proposal.reductions.is_empty());
        if !is_settled {
            found.extend(self.new_tiles(tree, at, cycles));
        }
        found
    }

    /// Whether the work in one iteration depends on which it is.
    fn is_uneven(&self, at: &Position, choice: &Choice) -> bool {
        choice.dims.iter().any(|(id, &dim)| {
            self.cost.profiles[id.0].domain.coupled[dim].intersects(at.level.key.free[id])
        })
    }

    fn threaded_loop(&self, inner: &Loop, at: &Position<'a>, mut cycles: f64) -> Option<Proposal> {
        let choice = self.cost.choice_of(at, &inner.schedule);
        let carried = at
            .level
            .graph
            .edges
            .iter()
            .filter(|edge| edge.crosses(&inner.schedule));
        let mut reductions = Vec::new();
        for dependence in carried.map(|edge| edge.dependence) {
            let accesses = at
                .level
                .group
                .iter()
                .flat_map(|&id| &self.cost.scop.statements[id].accesses);
            let is_alone = accesses
                .filter(|access| access.array == dependence.array)
                .count()
                == 2;
            if dependence.kind != DependenceKind::Reduction
                || !is_alone
                || inner.mode != Mode::Sequential
                || inner.body.has_register_tile()
            {
                return None;
            }
            if !reductions.contains(&dependence.source) {
                reductions.push(dependence.source);
                cycles += self.partial_results_cycles(at, dependence.source)?;
            }
        }
        let strip = match inner.mode {
            Mode::Sequential => 1,
            Mode::Jammed { copies } => copies,
            Mode::Vector { lanes, copies } => lanes * copies,
        };
        Some(Proposal {
            tree: Tree::Loop(Loop {
                threads: true,
                ..inner.clone()
            }),
            cycles,
            speedup: speedup_of_pieces(
                (at.setting.length(&choice) / f64::from(strip))
                    .floor()
                    .max(1.0),
            ),
            launches: 1.0,
            is_uneven: self.is_uneven(at, &choice),
            reductions,
        })
    }

    /// What it costs to clear and combine the partial results of `id`, if there is room for them.
    fn partial_results_cycles(&self, at: &Position, id: StmtId) -> Option<f64> {
        let written = self.cost.profiles[id.0]
            .references
            .iter()
            .find(|reference| reference.writes)?;
        let moving = at
            .level
            .free_dims(id)
            .filter(|&dim| written.dims.contains(dim))
            .collect_vec();
        let cells: f64 = moving
            .iter()
            .map(|&dim| self.cost.profiles[id.0].domain.extents[dim])
            .product();
        let all = cells * reduction_slices(!moving.is_empty()) as f64;
        let fits =
            all * f64::from(written.bytes) <= self.cost.total_bytes.max(ALWAYS_AFFORDABLE_BYTES);
        (self.cost.machine.has_heap && fits).then_some(3.0 * THREADS * all)
    }

    fn threaded_tiles(&self, tiles: &Tiles, at: &Position<'a>, cycles: f64) -> Vec<Proposal> {
        let choices = tiles
            .dims
            .iter()
            .map(|dim| self.cost.choice_of(at, &dim.schedule))
            .collect_vec();
        let count = |dim: usize| {
            (at.setting.length(&choices[dim]) / f64::from(tiles.dims[dim].size)).max(1.0)
        };
        let outside = |dim: usize| (0..dim).map(count).product::<f64>();
        let proposal = |dims, threads, speedup, launches, is_uneven| Proposal {
            tree: Tree::Tiles(Tiles {
                dims,
                threads,
                body: tiles.body.clone(),
            }),
            cycles,
            speedup,
            launches,
            is_uneven,
            reductions: Vec::new(),
        };
        let mut found = Vec::new();
        for dim in (0..choices.len()).filter(|&dim| choices[dim].parallel) {
            let (speedup, is_uneven) = (
                speedup_of_pieces(count(dim)),
                self.is_uneven(at, &choices[dim]),
            );
            found.push(proposal(
                tiles.dims.clone(),
                TileThreads::Along(dim),
                speedup,
                outside(dim),
                is_uneven,
            ));
        }
        for (first, second) in (0..choices.len()).tuple_combinations() {
            // Neighbouring tiles along `second` share data in the cache, so a thread takes a run of them, long enough
            // to repay a launch.
            let run = (cycles / outside(first) / count(first) / count(second)).recip()
                * WORTH_CYCLES
                * 2.0;
            let front = if second > 1 {
                4 * tiles.dims[0].size / tiles.dims[second].size
            } else {
                1
            };
            let run = (run.ceil() as u32).max(front).clamp(1, 1 << 10);
            let mut dims = tiles.dims.clone();
            let coarse = TileDim {
                size: dims[second].size.saturating_mul(run),
                ..dims[second].clone()
            };
            if run == 1 {
                dims.remove(second);
            }
            dims.insert(first + 1, coarse);
            let (a, b) = (count(first), (count(second) / f64::from(run)).max(1.0));
            let launches = outside(first) * (a + b - 1.0);
            found.push(proposal(
                dims,
                TileThreads::Wavefront(first),
                speedup_of_wavefront(a, b),
                launches,
                true,
            ));
        }
        found
    }

    fn threaded_kernel(&self, kernel: &Kernel, at: &Position<'a>, cycles: f64) -> Option<Proposal> {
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
        let side = |dim: &TileDim| TileDim {
            schedule: dim.schedule.clone(),
            size: KERNEL_TILE_SIDE.next_multiple_of(dim.size),
        };
        let is_parallel = self.cost.choice_of(at, &kernel.rows.schedule).parallel;
        let dims = if is_parallel {
            vec![side(&kernel.rows)]
        } else {
            vec![side(&kernel.rows), side(strip)]
        };
        let tiles = Tiles {
            dims,
            threads: TileThreads::None,
            body: Rc::new(Tree::Kernel(kernel.clone())),
        };
        self.threaded_tiles(&tiles, at, cycles).pop()
    }

    /// Tiles around the whole of `tree`, made only to be shared out.
    fn new_tiles(&self, tree: &Rc<Tree>, at: &Position<'a>, cycles: f64) -> Vec<Proposal> {
        let anchor = anchor(self.cost, &at.level);
        let is_contiguous = |choice: &Choice| {
            self.cost.profiles[anchor.0]
                .references
                .iter()
                .any(|reference| reference.strides[choice.dims[&anchor]] == Stride::Unit)
        };
        let sized = |choice: Rc<lory_cost::Choice>| {
            let size = match (at.setting.length(&choice) / PIECES) as u32 {
                // Threads should share few cache lines.
                size @ 32.. if is_contiguous(&choice) => (1 << size.ilog2()).clamp(256, 16384),
                size => (1 << size.max(1).ilog2()).min(64),
            };
            TileChoice { choice, size }
        };
        let outer = at.outer.iter().collect_vec();
        let band = band(self.cost, at, anchor).into_iter().map(sized);
        let band = band
            .filter(|dim| tree.can_be_cut_along(self.cost.scop, &outer, &dim.choice.schedule))
            .collect_vec();
        let alone = band
            .iter()
            .filter(|dim| dim.choice.parallel)
            .map(|dim| vec![dim.clone()]);
        let shapes = alone.chain(band.iter().cloned().combinations(2));
        let of_shape = |shape: Vec<TileChoice>| {
            let priced = self.cost.tiled(at, &shape, |inside| {
                Some(Candidate {
                    tree: tree.clone(),
                    cycles: self.cost.price(tree, inside),
                    size: 0,
                })
            })?;
            let Tree::Tiles(tiles) = &*priced.tree else {
                return None;
            };
            self.threaded_tiles(tiles, at, priced.cycles.max(1.05 * cycles))
                .pop()
        };
        shapes
            .filter(|shape| keeps_temporaries_small(self.cost, at, shape))
            .filter_map(of_shape)
            .collect()
    }
}
