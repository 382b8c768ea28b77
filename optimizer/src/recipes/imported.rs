//! Refines a schedule that the user gave. Tiles, vectors and threads are added only on request, and only
//! where the checker accepts them, since such a schedule can be of any shape.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::checker::{self, Violation};
use lory_schedule::plan::{Loop, Mode, ScheduleDim, TileDim, TileThreads, Tiles, Tree};
use lory_schedule::steps::Refusal;
use lory_schedule::{Schedule, Size, Threads};
use lory_scop::dependences::Dependences;
use lory_scop::{Access, Node, NodeId, Scop, Statement, StmtId, Type, Var};

use crate::{Machine, Options};

/// Three such squares of doubles fit in a second-level cache.
const TILE_SIZE: u32 = 64;
/// Fewer instances than this do not repay waking the threads.
const LEAST_SHARED_INSTANCES: i128 = 100_000;

/// `tree` must be legal. `options` say what may be added to it.
pub fn refine(
    scop: &Scop,
    dependences: &Dependences,
    mut tree: Rc<Tree>,
    machine: &Machine,
    options: &Options,
) -> Result<Schedule, Refusal> {
    let refiner = Refiner {
        scop,
        dependences,
        machine,
        options,
    };
    if options.tiling {
        tree = refiner.change_outermost(&tree, &|tree| tree, &|node| refiner.tilings(node))?;
    }
    if options.vectorize {
        tree = refiner.change_outermost(&tree, &|tree| tree, &|node| {
            refiner.vectorized(node).into_iter().collect()
        })?;
    }
    if options.parallel {
        tree = refiner.change_outermost(&tree, &|tree| tree, &|node| {
            refiner.threaded(node).into_iter().collect()
        })?;
    }
    Ok(refiner.schedule(tree))
}

/// What `refine` has added, in the user's terms.
pub fn describe_refinements(tree: &Tree) -> Vec<String> {
    let nodes = tree.statements().into_iter().flat_map(|id| tree.path(id));
    let phrases = nodes.flat_map(|node| {
        let phrase = match node {
            Tree::Tiles(tiles) => Some(format!(
                "tiled {}",
                tiles.dims.iter().map(|dim| dim.size).join("x")
            )),
            Tree::Loop(Loop {
                mode: Mode::Vector { lanes, .. },
                ..
            }) => Some(format!("vectorized {lanes} wide")),
            _ => None,
        };
        phrase
            .into_iter()
            .chain(node.is_threaded().then(|| "parallelized".into()))
    });
    phrases.unique().collect()
}

struct Refiner<'a> {
    scop: &'a Scop,
    dependences: &'a Dependences,
    machine: &'a Machine,
    options: &'a Options,
}

fn with_child(node: &Tree, index: usize, child: Rc<Tree>) -> Rc<Tree> {
    let mut node = node.clone();
    match &mut node {
        Tree::Sequence(children) => children[index] = child,
        Tree::Loop(Loop { body, .. }) | Tree::Tiles(Tiles { body, .. }) => *body = child,
        Tree::Statement(_) | Tree::Kernel(_) => {
            unreachable!("a given schedule has no children there")
        }
    }
    Rc::new(node)
}

/// The iterator that advances by one with `schedule`, while the loops around it stand still.
fn direction(schedule: &ScheduleDim, id: StmtId) -> Option<Var> {
    let counters = schedule[&id]
        .vars()
        .into_iter()
        .filter(|var| var.is_counter());
    counters
        .rev()
        .find(|&var| schedule[&id].coefficient(var) == 1)
}

impl Refiner<'_> {
    /// Replaces the first node on each path for which one of the `candidates` is legal. `whole` puts a
    /// replacement for `node` in its place in the schedule.
    fn change_outermost(
        &self,
        node: &Rc<Tree>,
        whole: &dyn Fn(Rc<Tree>) -> Rc<Tree>,
        candidates: &dyn Fn(&Rc<Tree>) -> Vec<Tree>,
    ) -> Result<Rc<Tree>, Refusal> {
        for candidate in candidates(node).into_iter().map(Rc::new) {
            match checker::check(
                self.scop,
                self.dependences,
                self.schedule(whole(candidate.clone())).plan(self.scop)?,
            ) {
                Ok(_) => return Ok(candidate),
                Err(Violation::Isl(error)) => return Err(error.into()),
                Err(_) => {}
            }
        }
        let mut changed = node.clone();
        // Threads cannot start within a vector's lanes.
        let is_vector = matches!(
            **node,
            Tree::Loop(Loop {
                mode: Mode::Vector { .. },
                ..
            })
        );
        for (index, child) in node.children().iter().enumerate().filter(|_| !is_vector) {
            let child = self.change_outermost(
                child,
                &|replacement| whole(with_child(&changed, index, replacement)),
                candidates,
            )?;
            changed = with_child(&changed, index, child);
        }
        Ok(changed)
    }

    fn schedule(&self, tree: Rc<Tree>) -> Schedule {
        let mut threads = BTreeMap::new();
        for id in self.scop.statement_ids() {
            let Some(node) = tree.path(id).into_iter().find(|node| node.is_threaded()) else {
                continue;
            };
            let depth = |id: StmtId| self.scop.statements[id].loops.len();
            let deepest = node
                .statements()
                .into_iter()
                .max_by_key(|&id| depth(id))
                .unwrap_or(id);
            let dims = (0..depth(deepest)).collect_vec();
            let least = Size::instances(self.scop, deepest, &dims, LEAST_SHARED_INSTANCES);
            let sharing = Threads {
                least: (!self.options.parallel_force).then_some(least),
                is_uneven: true,
                reductions: Vec::new(),
            };
            threads.insert(id, sharing);
        }
        Schedule {
            threads,
            ..Schedule::of(tree)
        }
    }

    /// The tilings of the loops that are perfectly nested from `node` on, the deepest tiling first.
    fn tilings(&self, node: &Rc<Tree>) -> Vec<Tree> {
        let nested = std::iter::successors(Some(node), |inner_node| inner_node.children().first());
        // A dimension such as `floor(i / 32)` is a loop over tiles already.
        let schedules = nested.map_while(|inner_node| match &**inner_node {
            Tree::Loop(inner) if inner.schedule.values().all(|expr| expr.is_linear()) => {
                Some(&inner.schedule)
            }
            _ => None,
        });
        let sizes = self
            .options
            .tile_sizes
            .iter()
            .copied()
            .chain(std::iter::repeat(TILE_SIZE));
        let dims = schedules
            .zip(sizes)
            .map(|(schedule, size)| TileDim {
                schedule: schedule.clone(),
                size,
            })
            .collect_vec();
        let tiles = |count| Tiles {
            dims: dims[..count].to_vec(),
            threads: TileThreads::None,
            body: node.clone(),
        };
        (2..=dims.len()).rev().map(tiles).map(Tree::Tiles).collect()
    }

    fn vectorized(&self, node: &Tree) -> Option<Tree> {
        let Tree::Loop(inner) = node else { return None };
        let mut widest = 1;
        for id in node.statements() {
            let (statement, along) = (&self.scop.statements[id], direction(&inner.schedule, id)?);
            if !statement
                .accesses
                .iter()
                .all(|access| self.is_contiguous(access, along))
            {
                return None;
            }
            widest = widest.max(self.widest_bytes(statement)?);
        }
        let lanes = self.machine.lanes(widest);
        (lanes > 1).then(|| {
            Tree::Loop(Loop {
                mode: Mode::Vector { lanes, copies: 1 },
                ..inner.clone()
            })
        })
    }

    /// Whether the access stands still, or moves to the next element.
    fn is_contiguous(&self, access: &Access, along: Var) -> bool {
        let array = &self.scop.arrays[access.array];
        let moves_by_one = |subscripts: &Vec<lory_scop::Expr>| {
            subscripts.split_last().is_some_and(|(last, outer)| {
                last.coefficient(along) == 1
                    && !outer
                        .iter()
                        .any(|subscript| subscript.coefficient(along) != 0)
            })
        };
        array.is_temporary()
            || !access.uses(along)
            || access.subscripts.as_ref().is_some_and(moves_by_one)
    }

    /// The size of the widest value that `statement` computes with; nothing if it has no vector form.
    fn widest_bytes(&self, statement: &Statement) -> Option<u32> {
        let operations = &self.scop.operations;
        let bytes = |(index, node): (usize, &Node<_>)| {
            let ty = Node::type_of(&statement.body, NodeId(index), operations);
            let has_form = match node {
                Node::Touch { .. }
                | Node::Load {
                    address: Some(_), ..
                }
                | Node::Store {
                    address: Some(_), ..
                } => false,
                Node::Load { .. } | Node::Store { .. } => ty.packs_into_vectors(),
                Node::Apply { operation, .. } if !operations[*operation].widens => false,
                _ => ty.packs_into_vectors() || ty == Type::BOOL,
            };
            has_form.then_some(if matches!(node, Node::Index(..)) {
                1
            } else {
                ty.bytes()
            })
        };
        statement
            .body
            .iter()
            .enumerate()
            .map(bytes)
            .try_fold(1, |widest, size| Some(size?.max(widest)))
    }

    fn threaded(&self, node: &Tree) -> Option<Tree> {
        // An innermost loop is too short to be shared out again and again.
        let has_inner_loop =
            |body: &Tree| body.any(&|inner_node| matches!(inner_node, Tree::Loop(_)));
        match node {
            Tree::Loop(inner) if self.options.parallel_force || has_inner_loop(&inner.body) => {
                Some(Tree::Loop(Loop {
                    threads: true,
                    ..inner.clone()
                }))
            }
            Tree::Tiles(tiles) => Some(Tree::Tiles(Tiles {
                threads: TileThreads::Along(0),
                ..tiles.clone()
            })),
            _ => None,
        }
    }
}
