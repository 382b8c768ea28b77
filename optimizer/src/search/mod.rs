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

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use fastrand::Rng;
use itertools::Itertools;
use lory_cost::{Candidate, Choice, CostModel, Edge, Position, Setting, TileChoice};
use lory_schedule::plan::{Kernel, Tree};

use crate::Options;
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

    /// Searches a tile's body at the likeliest sizes, prices all sizes with that body, and searches again at the best.
    fn best_sizes(&self, at: &Position<'a>, shape: &Shape) -> [Option<Candidate>; 2] {
        let searched = |dims: &[TileChoice]| self.cost.tiled(at, dims, |inside| self.best(inside));
        let mut sizes = shape.sizes();
        let likeliest = sizes.next().and_then(|dims| searched(&dims));
        let resized = likeliest.as_ref().and_then(|first| {
            let body = &first.tree.children()[0];
            let priced = |dims: Vec<TileChoice>| {
                let tiles =
                    (self.cost).tiled(at, &dims, |inside| self.cost.priced(body, inside))?;
                Some((self.doubted(tiles.cycles), dims))
            };
            let (cycles, best) = sizes
                .filter_map(priced)
                .min_by(|a, b| a.0.total_cmp(&b.0))?;
            (cycles < first.cycles).then(|| searched(&best))?
        });
        [likeliest, resized]
    }

    fn best_kernel(&self, at: &Position<'a>) -> Option<Candidate> {
        let (cost, options) = (self.cost, self.options);
        let finished = |kernel| {
            let legal = kernel_legality::completed(cost, at, kernel);
            let legal = legal.map_err(|error| self.failure.set(Some(error))).ok()?;
            self.with_edge(at, legal?)
        };
        let priced = |kernel| (self.doubted(cost.kernel_cycles(&kernel, at)), kernel);
        let shapes = Kernels { cost, options }.shapes(at).into_iter().map(priced);
        shapes
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .find_map(|(_, kernel)| {
                finished(kernel.clone()).or_else(|| finished(Kernels::delayed(at, kernel)?))
            })
    }

    /// Finds the loops for what a register tile leaves over.
    fn with_edge(&self, at: &Position<'a>, mut kernel: Kernel) -> Option<Candidate> {
        let mut setting = Setting {
            uncharged: 0,
            edge: Some(match kernel.columns {
                Some(_) => Edge::OfVectorKernel,
                None => Edge::OfScalarKernel,
            }),
            tiled: true,
            ..at.setting.clone()
        };
        let sizes = [
            Some(&kernel.rows),
            kernel.columns.as_ref().map(|columns| &columns.dim),
        ];
        for dim in sizes.into_iter().flatten() {
            setting = setting.narrowed(&self.cost.choice_of(at, &dim.schedule), dim.size);
        }
        setting = setting.narrowed(
            &self.cost.choice_of(at, &kernel.depth),
            kernel.rows.size
                + kernel
                    .columns
                    .as_ref()
                    .map_or(0, |columns| columns.dim.size / 2),
        );
        let instances = |setting: &Setting| {
            (setting.extents[&kernel.main[0]]
                .iter()
                .map(|&extent| extent as f64))
            .product::<f64>()
        };
        let tiles = instances(&at.setting) / instances(&setting);
        let edge = self.best(&Position {
            setting,
            passes: at.passes * tiles,
            ..at.clone()
        })?;
        kernel.edge = edge.tree;
        let copies = kernel.rows.size
            * kernel
                .columns
                .as_ref()
                .map_or(1, |columns| columns.dim.size / columns.lanes);
        let size = edge.size + self.cost.profiles[kernel.main[0].0].size * copies as usize;
        Some(Candidate {
            cycles: self.cost.kernel_cycles(&kernel, at),
            tree: Rc::new(Tree::Kernel(kernel)),
            size,
        })
    }
}
