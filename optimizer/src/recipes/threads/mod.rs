//! Shares a single-core schedule out among threads. On each path through the tree, one node gets them:
//! a parallel loop, independent tiles, or a wavefront of tiles.

mod proposal;
mod tiles;

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{ALWAYS_AFFORDABLE_BYTES, Candidate, Choice, CostModel, Position};
use lory_schedule::plan::{Loop, Mode, Tree, reduction_slices};
use lory_schedule::{Size, Threads};
use lory_scop::dependences::DependenceKind;
use lory_scop::{Node, StmtId};

use crate::Options;
use crate::dimensions::anchor;
use crate::thresholds::{LEAST_GAIN, LEAST_GAIN_ANYWHERE};
use proposal::{LAUNCH_CYCLES, Proposal, THREADS, speedup_of_pieces};

/// No nest needs more instances than this to get threads, however little the model thinks that each takes.
const MOST_INSTANCES_ASKED: f64 = 4e6;
/// Clearing one cell of the partial results, and adding it to the others, on one thread.
const PARTIAL_CELL_CYCLES: f64 = 3.0;

#[derive(Clone)]
pub struct Shared {
    pub tree: Rc<Tree>,
    pub cycles: f64,
    pub sharing: BTreeMap<StmtId, Threads>,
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
        let is_forced = self.options.parallel_force;
        if !is_forced && alone.cycles < LEAST_GAIN * LAUNCH_CYCLES {
            return alone;
        }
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
        // Where all lengths are known, so is the outcome of the run-time test for threads.
        let is_known = at.level.group.iter().all(|id| {
            let lengths = &self.cost.profiles[id.0].domain.unknown_extents;
            lengths.iter().all(Option::is_none)
        });
        let shared = here
            .into_iter()
            .filter(|one| is_forced || !is_known || one.least_cycles() <= one.cycles)
            .map(|proposal| self.accept(proposal, at))
            .chain(self.share_children(tree, at));
        let best = shared
            .filter(|option| !option.sharing.is_empty())
            .min_by(|a, b| a.cycles.total_cmp(&b.cycles));
        best.filter(|best| is_forced || LEAST_GAIN * best.cycles < alone.cycles)
            .unwrap_or(alone)
    }

    fn accept(&self, proposal: Proposal, at: &Position<'a>) -> Shared {
        let (shared_cycles, least_cycles) = (proposal.shared_cycles(), proposal.least_cycles());
        let Proposal {
            tree,
            cycles,
            is_uneven,
            reductions,
            ..
        } = proposal;
        let anchor = anchor(self.cost, &at.level);
        let dims = at.level.free_dims(anchor).collect_vec();
        let instances: f64 = dims
            .iter()
            .map(|&dim| at.setting.extents[&anchor][dim] as f64)
            .product();
        let least = instances * least_cycles / cycles.max(1.0);
        // A single loop is often the inside of a nest that has no model, and is entered very often.
        let is_forced = self.options.parallel_force && self.cost.scop.depth() > 1;
        let sharing = Threads {
            least: (!is_forced).then(|| {
                Size::instances(
                    self.cost.scop,
                    anchor,
                    &dims,
                    least.min(MOST_INSTANCES_ASKED) as i128,
                )
            }),
            is_uneven,
            reductions,
        };
        Shared {
            cycles: shared_cycles,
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
        let least_in_new_tiles = LEAST_GAIN_ANYWHERE * cycles / THREADS + LAUNCH_CYCLES;
        let is_settled = found.iter().any(|proposal| {
            proposal.shared_cycles() <= least_in_new_tiles && proposal.reductions.is_empty()
        });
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
        (self.cost.machine.has_heap && fits).then_some(PARTIAL_CELL_CYCLES * THREADS * all)
    }
}
