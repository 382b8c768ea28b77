//! Random plans for a nest of any shape, legal or not.

use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use lory_properties::nests::Nest;
use lory_schedule::plan::{
    Columns, Kernel, Loop, Mode, Plan, ScheduleDim, Sharing, TileDim, TileThreads, Tiles, Tree,
    frame, invert,
};
use lory_schedule::{Schedule, Stage};
use lory_scop::{Cond, Expr, Scop, StmtId};
use proptest::prelude::*;

/// Of every loop of the nests.
pub const SIZE: i128 = 4;
/// Of every tile, vector and group of jammed iterations.
pub const GROUP: u32 = 2;
const DEPTH: usize = 3;

/// Its schedule dimensions are unimodular, so no two instances share a time.
#[derive(Clone, Debug)]
pub struct RandomOrder {
    permutation: Vec<usize>,
    reversed: [bool; DEPTH],
    /// Each dimension is skewed by this multiple of the one before it.
    skews: [i128; DEPTH],
    /// Each statement is this much later than the one before it.
    shifts: [i128; DEPTH],
    /// The statements part at this depth.
    split: usize,
    swapped: bool,
}

/// What is done to the loops of an order.
#[derive(Clone, Debug, Default)]
pub struct Refinements {
    /// Each of these three names the depth of a loop.
    jammed: Option<usize>,
    vector: Option<usize>,
    threaded: Option<usize>,
    /// Sums get partial results on each thread.
    partials: bool,
    tiling: Option<Tiling>,
}

/// Of the loops inside the split.
#[derive(Clone, Copy, Debug)]
struct Tiling {
    dims: usize,
    threads: TileThreads,
}

/// A register kernel over the innermost loops of the deepest statement.
#[derive(Clone, Debug)]
pub struct KernelShape {
    /// Only a statement in three loops can have them.
    has_columns: bool,
    threads: bool,
    /// The plan lacks the last of the copies that the kernel needs.
    pub lacks_a_stage: bool,
    /// The kernel claims one more layer of instances than there is.
    pub is_too_wide: bool,
}

pub fn order() -> impl Strategy<Value = RandomOrder> {
    let rarely = || prop::bool::weighted(0.15);
    let small = || prop::array::uniform(prop_oneof![3 => Just(0), 1 => Just(1i128)]);
    let permutation = Just(vec![0, 1, 2]).prop_shuffle();
    (
        permutation,
        prop::array::uniform(rarely()),
        small(),
        small(),
        0..=DEPTH,
        rarely(),
    )
        .prop_map(
            |(permutation, reversed, skews, shifts, split, swapped)| RandomOrder {
                permutation,
                reversed,
                skews,
                shifts,
                split,
                swapped,
            },
        )
}

pub fn refinements() -> impl Strategy<Value = Refinements> {
    let depth = |chance| prop::option::weighted(chance, 0..DEPTH);
    let threads = prop::sample::select(
        &[
            TileThreads::None,
            TileThreads::Along(0),
            TileThreads::Along(1),
            TileThreads::Wavefront(0),
            TileThreads::Wavefront(1),
        ][..],
    );
    let tiling = prop::option::weighted(
        0.5,
        (1..=DEPTH, threads).prop_map(|(dims, threads)| Tiling { dims, threads }),
    );
    (depth(0.25), depth(0.25), depth(0.35), any::<bool>(), tiling).prop_map(
        |(jammed, vector, threaded, partials, tiling)| Refinements {
            jammed,
            vector,
            threaded,
            partials,
            tiling,
        },
    )
}

pub fn kernel_shape() -> impl Strategy<Value = KernelShape> {
    (
        prop::bool::weighted(0.8),
        prop::bool::weighted(0.4),
        prop::bool::weighted(0.1),
        prop::bool::weighted(0.1),
    )
        .prop_map(
            |(has_columns, threads, lacks_a_stage, is_too_wide)| KernelShape {
                has_columns,
                threads,
                lacks_a_stage,
                is_too_wide,
            },
        )
}

/// With a `Sharing` for each statement on threads. `partials` lists the sums that then get partial results.
pub fn plan_of(tree: Tree, partials: &[StmtId]) -> Plan {
    let is_threaded = |&id: &StmtId| tree.path(id).iter().any(|node| node.is_threaded());
    let sharing = Sharing {
        is_worth: Cond::TRUE,
        is_uneven: false,
    };
    let threaded = tree.statements().into_iter().filter(is_threaded);
    Plan {
        sharing: threaded.map(|id| (id, sharing.clone())).collect(),
        stages: (partials
            .iter()
            .copied()
            .filter(is_threaded)
            .map(Stage::Partials))
        .collect(),
        tree: tree.into(),
        conditions: Vec::new(),
    }
}

impl RandomOrder {
    pub fn plan(&self, scop: &Scop, refinements: &Refinements) -> Plan {
        let has_partials = |&id: &StmtId| {
            refinements.partials && scop.statements[id].reduction(&scop.operations).is_some()
        };
        plan_of(
            self.tree(scop, refinements, 0),
            &scop.statement_ids().filter(has_partials).collect_vec(),
        )
    }

    pub fn kernel_plan(&self, nest: &Nest, scop: &Scop, shape: &KernelShape) -> Plan {
        let main = scop
            .statement_ids()
            .max_by_key(|&id| scop.statements[id].loops.len())
            .expect("there is a statement");
        let (statement, all) = (&scop.statements[main], scop.statement_ids().collect_vec());
        let loops = statement.loops.len();
        let has_columns = shape.has_columns && loops == DEPTH;
        let outer = loops - 2 - usize::from(has_columns);
        // The statement's own loops must come first, to be the kernel's dimensions.
        let permutation = self
            .permutation
            .iter()
            .copied()
            .sorted_by_key(|&source| source >= loops)
            .collect();
        let order = RandomOrder {
            permutation,
            split: self.split.max(outer),
            ..self.clone()
        };

        let schedules = (0..loops)
            .map(|depth| order.value(scop, main, depth))
            .collect_vec();
        let point = (0..loops).map(|depth| frame(depth).into()).collect_vec();
        let counters = invert(statement, &schedules, &point).expect("the schedules are unimodular");
        let counter = |depth: usize| counters[&statement.counters()[depth]].clone();
        let limits = |depth: usize| {
            let is_triangular = depth > 0 && nest.triangular[statement.loops[depth].0];
            let last = if is_triangular {
                counter(depth - 1)
            } else {
                (SIZE - 1).into()
            };
            [
                counter(depth),
                last - counter(depth) + i128::from(shape.is_too_wide && depth == 0),
            ]
        };
        let dim = |depth| TileDim {
            schedule: order.schedule_dim(scop, &all, depth),
            size: GROUP,
        };
        let columns = has_columns.then(|| Columns {
            dim: dim(1),
            lanes: GROUP,
            depth_block: 2 * GROUP,
            row_block: 2 * GROUP,
        });
        let kernel = Kernel {
            main: vec![main],
            domain: (0..loops).flat_map(limits).collect(),
            rows: dim(outer),
            columns,
            depth: order.schedule_dim(scop, &all, loops - 1),
            threads: shape.threads && has_columns,
            edge: order.tree(scop, &Refinements::default(), outer).into(),
        };
        let mut plan = plan_of(
            order.loops(
                scop,
                &Refinements::default(),
                &all,
                0..outer,
                Tree::Kernel(kernel),
            ),
            &[],
        );
        plan.stages = Schedule::of(plan.tree.clone()).plan(scop).unwrap().stages;
        if shape.lacks_a_stage {
            plan.stages.pop();
        }
        plan
    }

    fn value(&self, scop: &Scop, id: StmtId, depth: usize) -> Expr {
        let counter = scop.statements[id]
            .loops
            .get(self.permutation[depth])
            .map_or(0.into(), |&id| Expr::from(id));
        let skew = depth.checked_sub(1).map_or(0.into(), |outer| {
            self.value(scop, id, outer) * self.skews[depth]
        });
        counter * if self.reversed[depth] { -1 } else { 1 }
            + skew
            + self.shifts[depth] * id.0 as i128
    }

    fn schedule_dim(&self, scop: &Scop, ids: &[StmtId], depth: usize) -> ScheduleDim {
        ids.iter()
            .map(|&id| (id, self.value(scop, id, depth)))
            .collect()
    }

    fn loops(
        &self,
        scop: &Scop,
        refinements: &Refinements,
        ids: &[StmtId],
        depths: Range<usize>,
        body: Tree,
    ) -> Tree {
        depths.rev().fold(body, |body, depth| {
            let mode = match Some(depth) {
                here if here == refinements.vector => Mode::Vector {
                    lanes: GROUP,
                    copies: 1,
                },
                here if here == refinements.jammed => Mode::Jammed { copies: GROUP },
                _ => Mode::Sequential,
            };
            let threads = refinements.threaded == Some(depth);
            Tree::Loop(Loop {
                schedule: self.schedule_dim(scop, ids, depth),
                mode,
                threads,
                body: body.into(),
            })
        })
    }

    /// The loops from depth `first` inwards.
    fn tree(&self, scop: &Scop, refinements: &Refinements, first: usize) -> Tree {
        let child = |&id: &StmtId| {
            let body = Rc::new(self.loops(
                scop,
                refinements,
                &[id],
                self.split..DEPTH,
                Tree::Statement(id),
            ));
            let Some(tiling) = refinements.tiling.filter(|_| self.split < DEPTH) else {
                return body;
            };
            let tiled = (self.split..DEPTH).take(tiling.dims);
            let dims = tiled
                .map(|depth| TileDim {
                    schedule: self.schedule_dim(scop, &[id], depth),
                    size: GROUP,
                })
                .collect_vec();
            let threads = match tiling.threads {
                TileThreads::Along(dim) if dim >= dims.len() => TileThreads::None,
                TileThreads::Wavefront(dim) if dim + 1 >= dims.len() => TileThreads::None,
                threads => threads,
            };
            Tree::Tiles(Tiles {
                dims,
                threads,
                body,
            })
            .into()
        };
        let mut ids = scop.statement_ids().collect_vec();
        if self.swapped {
            ids.reverse();
        }
        self.loops(
            scop,
            refinements,
            &ids,
            first..self.split,
            Tree::Sequence(ids.iter().map(child).collect()),
        )
    }
}
