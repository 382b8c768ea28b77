//! The search for the cheapest legal schedule.
//!
//! A schedule grows from the outside in. At each level the statements are either distributed, or get
//! one more loop, a band of tiles, or a register kernel. The cost model prices each move, and equal
//! subproblems are solved once. The original order is priced the same way, to say what there is to gain.
//!
//! Take `c[i][j] = 0` and `c[i][j] += a[i][k] * b[k][j]`. At the top they are two strongly connected components of
//! the dependence graph, so each may get its own nest, or both may share a loop over `i` or `j`. The second alone
//! may get a loop over any of its three iterators, tiles, or a kernel. Each loop leads to a level with one
//! dimension less, and without the dependences that the loop carries.

mod diagnosis;
mod distribution;
mod moves;
mod outcome;
mod scenarios;
mod unrolling;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use fastrand::Rng;
use itertools::Itertools;
use lory_cost::{Candidate, Choice, CostModel, Position, Setting, TileChoice};
use lory_schedule::plan::{Kernel, Tree};
use lory_scop::StmtId;

use crate::Options;
use crate::descent::cheapest_sizes;
use crate::recipes::kernel_legality;
use crate::recipes::kernels::Kernels;
use crate::recipes::tiles::{Shape, Tilings};
use moves::Move;
pub use outcome::{BestSchedule, search, search_in_basis};

/// After this many moves, the search takes the first move that succeeds at each level.
const MAX_MOVES: usize = 3000;
const MAX_MOVES_WHEN_HOT: usize = 30_000;
const MAX_MOVES_OF_AN_ALTERNATIVE: usize = 300;
/// Each node of generated code must save this share of the original's time.
const PRICE_OF_CODE: f64 = 2e-5;
const DEARER_IN_EDGES: f64 = 20.0;
const CHECK_CYCLES: f64 = 60.0;

/// What the search solves once.
#[derive(PartialEq, Eq, Hash)]
struct Subproblem {
    level: usize,
    setting: Setting,
    /// The statements must share their next node, and cannot be distributed.
    together: bool,
}

/// Draws the factors by which prices are taken to be wrong.
struct Doubt {
    rng: RefCell<Rng>,
    /// The logarithm of the greatest.
    spread: f64,
}

impl Doubt {
    fn new(seed: u64) -> Doubt {
        let mut rng = Rng::with_seed(seed);
        Doubt {
            spread: rng.f64(),
            rng: rng.into(),
        }
    }

    fn draw(&self) -> f64 {
        (self.spread * self.rng.borrow_mut().f64()).exp()
    }
}

struct Search<'m, 'a> {
    cost: &'m CostModel<'a>,
    options: &'m Options,
    original_cycles: f64,
    /// For each level, the loops that can come next.
    choices: RefCell<HashMap<usize, Rc<[Rc<Choice>]>>>,
    solved: RefCell<HashMap<Subproblem, Option<Candidate>>>,
    moves: Cell<usize>,
    doubt: Option<Doubt>,
    /// If isl fails, the whole search does.
    failure: Cell<Option<isl::Error>>,
}

impl<'m, 'a> Search<'m, 'a> {
    fn new(cost: &'m CostModel<'a>, options: &'m Options, original_cycles: f64) -> Self {
        Search {
            cost,
            options,
            original_cycles,
            choices: RefCell::default(),
            solved: RefCell::default(),
            moves: Cell::new(0),
            doubt: options.doubt_seed.map(Doubt::new),
            failure: Cell::new(None),
        }
    }

    fn score(&self, candidate: &Candidate, at: &Position) -> f64 {
        let price = PRICE_OF_CODE * at.setting.edge.map_or(1.0, |_| DEARER_IN_EDGES);
        self.doubted(candidate.cycles)
            + candidate.size as f64 * price * self.original_cycles / at.passes
    }

    fn doubted(&self, cycles: f64) -> f64 {
        cycles * self.doubt.as_ref().map_or(1.0, Doubt::draw)
    }

    fn is_out_of_moves(&self) -> bool {
        self.moves.get()
            > if self.options.has_many_alternatives() {
                MAX_MOVES_OF_AN_ALTERNATIVE
            } else if self.options.is_hot {
                MAX_MOVES_WHEN_HOT
            } else {
                MAX_MOVES
            }
    }

    fn memoized(
        &self,
        at: &Position<'a>,
        together: bool,
        solve: impl FnOnce() -> Option<Candidate>,
    ) -> Option<Candidate> {
        // A statement with no loop left is priced by the loop around it, which the key leaves out. A
        // kernel names the loops around it by their order, which the key leaves out too.
        if at.level.key.free.values().any(|free| free.is_empty()) {
            return solve();
        }
        let key = Subproblem {
            level: at.level.id,
            setting: at.setting.clone(),
            together,
        };
        let known = self.solved.borrow().get(&key).cloned();
        known.unwrap_or_else(|| {
            let found = solve();
            if at.outer.len() < 2
                || found
                    .as_ref()
                    .is_none_or(|found| !found.tree.any(&|node| matches!(node, Tree::Kernel(_))))
            {
                self.solved.borrow_mut().insert(key, found.clone());
            }
            found
        })
    }

    /// The best schedule of the whole region.
    fn run(&self, top: &Position<'a>) -> Option<Candidate> {
        let (found, options) = (self.best(top)?, self.options);
        Some(match options.may_unroll() {
            true => unrolling::unroll_innermost(self.cost, found, top),
            false => found,
        })
    }

    fn best(&self, at: &Position<'a>) -> Option<Candidate> {
        self.cost.statement(at).or_else(|| {
            if at.level.components().len() == 1 {
                self.best_together(at)
            } else {
                self.memoized(at, false, || self.best_distribution(at))
            }
        })
    }

    /// The best way to put all statements under one more node.
    fn best_together(&self, at: &Position<'a>) -> Option<Candidate> {
        self.memoized(at, true, || {
            let mut best: Option<(f64, Candidate)> = None;
            let mut has_blocks = false;
            for step in self.moves_at(at) {
                if best.is_some() && self.is_out_of_moves() && matches!(step, Move::Loop(..)) {
                    break;
                }
                self.moves.set(self.moves.get() + 1);
                let candidates = match step {
                    Move::Loop(choice, mode) => self
                        .cost
                        .looped(at, &choice, mode, |inside| self.best(inside))
                        .into_iter()
                        .collect(),
                    Move::Kernel => {
                        let kernel = self.best_kernel(at);
                        has_blocks = kernel
                            .as_ref()
                            .is_some_and(|found| found.tree.has_register_tile());
                        kernel.into_iter().collect()
                    }
                    // A register tile brings its own cache blocks.
                    Move::Tiles if has_blocks && self.options.tile_sizes.is_empty() => Vec::new(),
                    Move::Tiles => self.tilings(at),
                };
                for candidate in candidates {
                    let score = self.score(&candidate, at);
                    if best.as_ref().is_none_or(|(known, _)| score < *known) {
                        best = Some((score, candidate));
                    }
                }
            }
            best.map(|(_, candidate)| candidate)
        })
    }

    fn tilings(&self, at: &Position<'a>) -> Vec<Candidate> {
        let (cost, options) = (self.cost, self.options);
        let shapes = Tilings { cost, options }.shapes(at);
        shapes
            .iter()
            .flat_map(|shape| self.best_sizes(at, shape))
            .flatten()
            .collect()
    }

    /// Searches a tile's body at the likeliest sizes, finds the best sizes for that body, and searches again at those.
    fn best_sizes(&self, at: &Position<'a>, shape: &Shape) -> [Option<Candidate>; 2] {
        let searched = |dims: &[TileChoice]| self.cost.tiled(at, dims, |inside| self.best(inside));
        let likeliest = searched(&shape.likeliest());
        let resized = likeliest.as_ref().and_then(|first| {
            let body = &first.tree.children()[0];
            let price = |sizes: &[u32]| {
                let dims = shape.with_sizes(sizes);
                if !dims.iter().all(|dim| self.holds_strips(dim, body)) {
                    return f64::INFINITY;
                }
                let tiles = (self.cost).tiled(at, &dims, |inside| self.cost.priced(body, inside));
                tiles.map_or(f64::INFINITY, |tiles| self.doubted(tiles.cycles))
            };
            let (best, cycles) = cheapest_sizes(&shape.sizes, price);
            (cycles < first.cycles).then(|| searched(&shape.with_sizes(&best)))?
        });
        [likeliest, resized]
    }

    /// Whether a tile is as long as the strips that `body` takes along its dimension `dim`.
    fn holds_strips(&self, dim: &TileChoice, body: &Tree) -> bool {
        !body.any(&|node| {
            let Tree::Loop(inner) = node else {
                return false;
            };
            let (lanes, copies) = inner.mode.lanes_and_copies();
            let is_along = |&id: &StmtId| {
                self.cost.dim_along(id, &inner.schedule) == dim.choice.dims.get(&id).copied()
            };
            lanes * copies > dim.size && inner.schedule.keys().any(is_along)
        })
    }

    /// An edge only adds to a kernel's price, so a shape that is dearer without one than the best so far is dropped.
    fn best_kernel(&self, at: &Position<'a>) -> Option<Candidate> {
        let (cost, options) = (self.cost, self.options);
        let kernels = Kernels { cost, options };
        let legal = |kernel| {
            let legal = kernel_legality::completed(cost, at, kernel);
            legal.map_err(|error| self.failure.set(Some(error))).ok()?
        };
        let priced = |kernel| (self.doubted(cost.kernel_cycles(&kernel, at)), kernel);
        let shapes = kernels.shapes(at).into_iter().map(priced);
        let mut found: Vec<Candidate> = Vec::new();
        for (least, shape) in shapes.sorted_by(|a, b| a.0.total_cmp(&b.0)) {
            if found.iter().any(|known| known.cycles <= least) {
                break;
            }
            let finished = |kernel| self.with_edge(at, legal(kernel)?);
            let first = finished(shape.clone()).or_else(|| finished(Kernels::delayed(at, shape)?));
            // Smaller tiles have less of a slanted edge.
            let resized = first.as_ref().and_then(|first| match &*first.tree {
                Tree::Kernel(kernel) if cost.is_slanted(kernel) => (kernels
                    .with_best_sizes(at, kernel))
                .filter(|resized| resized.tile() != kernel.tile()),
                _ => None,
            });
            found.extend(first);
            found.extend(resized.and_then(|resized| self.with_edge(at, resized)));
        }
        found
            .into_iter()
            .min_by(|a, b| a.cycles.total_cmp(&b.cycles))
    }

    /// Finds the loops for what a register tile leaves over.
    fn with_edge(&self, at: &Position<'a>, mut kernel: Kernel) -> Option<Candidate> {
        let [height, width] = kernel.tile();
        let edge = self.best(&self.cost.in_edge(&kernel, at, height, width))?;
        let lanes = kernel.columns.as_ref().map_or(1, |columns| columns.lanes);
        let copies = (height * width / lanes) as usize;
        let size = edge.size + self.cost.profiles[kernel.main[0].0].size * copies;
        kernel.edge = edge.tree;
        Some(Candidate {
            cycles: self.cost.kernel_cycles(&kernel, at),
            tree: Rc::new(Tree::Kernel(kernel)),
            size,
        })
    }
}
