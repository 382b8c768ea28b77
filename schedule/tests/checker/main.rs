//! The checker against the order in which a plan really runs its instances.

mod orders;
mod timeline;

use std::rc::Rc;

use lory_properties::execution::conflicts;
use lory_properties::nests::{Assignment, Element, Nest, nest};
use lory_properties::{Census, Trials};
use lory_schedule::checker::{Violation, check};
use lory_schedule::plan::{Kernel, Loop, Mode, Plan, TileDim, TileThreads, Tiles, Tree};
use lory_schedule::{KeptDim, Script, Stage, Temporary};
use lory_scop::{ArrayId, Cond, LoopId, Scop, StmtId, Storage, Type, dependences};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::orders::{Refinements, SIZE, kernel_shape, order, plan_of, refinements};
use crate::timeline::is_legal;

/// Finding a nest's dependences costs more than judging a plan, so each nest gets several plans.
const PLANS_FOR_A_NEST: usize = 12;

type Feature = (&'static str, fn(&Tree) -> bool);

const REFINEMENTS: [Feature; 6] = [
    ("jammed loops", |node| {
        matches!(
            node,
            Tree::Loop(Loop {
                mode: Mode::Jammed { .. },
                ..
            })
        )
    }),
    ("lanes", |node| {
        matches!(
            node,
            Tree::Loop(Loop {
                mode: Mode::Vector { .. },
                ..
            })
        )
    }),
    ("threaded loops", |node| {
        matches!(node, Tree::Loop(Loop { threads: true, .. }))
    }),
    ("tiles", |node| {
        matches!(
            node,
            Tree::Tiles(Tiles {
                threads: TileThreads::None,
                ..
            })
        )
    }),
    ("threaded tiles", |node| {
        matches!(
            node,
            Tree::Tiles(Tiles {
                threads: TileThreads::Along(_),
                ..
            })
        )
    }),
    ("wavefronts", |node| {
        matches!(
            node,
            Tree::Tiles(Tiles {
                threads: TileThreads::Wavefront(_),
                ..
            })
        )
    }),
];

const KERNELS: [Feature; 4] = [
    ("scalar kernels", |node| {
        matches!(node, Tree::Kernel(Kernel { columns: None, .. }))
    }),
    ("vector kernels", |node| {
        matches!(
            node,
            Tree::Kernel(Kernel {
                columns: Some(_),
                ..
            })
        )
    }),
    ("threaded kernels", |node| {
        matches!(node, Tree::Kernel(Kernel { threads: true, .. }))
    }),
    (
        "kernels with other statements",
        |node| matches!(node, Tree::Kernel(kernel) if kernel.edge.statements().len() > 1),
    ),
];

/// What became of one plan for a nest that has dependences.
struct Judged {
    is_accepted: bool,
    /// It is illegal, though its loops are in a legal order.
    is_spoilt: bool,
}

impl Judged {
    fn note(&self, census: &Census, feature: &str, has_feature: bool) {
        census.note(
            &format!("{feature} accepted"),
            has_feature && self.is_accepted,
        );
        census.note(&format!("{feature} illegal"), has_feature && self.is_spoilt);
    }
}

fn dependent_nest() -> impl Strategy<Value = Nest> {
    nest().prop_filter("any plan is legal without a dependence", |nest| {
        !conflicts(nest, 2).is_empty()
    })
}

/// Its innermost statement is a sum over the third loop. Few other nests allow a vector kernel.
fn nest_with_a_sum() -> impl Strategy<Value = Nest> {
    nest().prop_filter_map("it must be three loops deep", |mut nest| {
        let sum = nest
            .assignments
            .iter_mut()
            .find(|assignment| assignment.loops.len() == 3)?;
        (sum.target.subscripts, sum.accumulates) = ([(0, 0), (1, 0)], true);
        Some(nest)
    })
}

#[test]
fn a_sequential_plan_passes_exactly_if_it_is_legal() {
    let inputs = (dependent_nest(), vec(order(), PLANS_FOR_A_NEST));
    Trials {
        cases: 150,
        least: 200,
    }
    .check(inputs, |(nest, orders), census| {
        let (scop, conflicts) = (nest.model(Some(SIZE))?, conflicts(&nest, SIZE));
        let dependences = dependences::compute(&scop)?;
        for order in orders {
            let plan = order.plan(&scop, &Refinements::default());
            let is_legal = is_legal(&nest, &scop, &plan, &conflicts);
            prop_assert_eq!(
                check(&scop, &dependences, plan).is_ok(),
                is_legal,
                "{:?}",
                order
            );
            census.note("accepted", is_legal);
            census.note("refused", !is_legal);
        }
        Ok(())
    });
}

#[test]
fn no_illegal_tiles_lanes_or_threads_pass() {
    let inputs = (
        dependent_nest(),
        vec((order(), refinements()), PLANS_FOR_A_NEST),
    );
    Trials {
        cases: 600,
        least: 15,
    }
    .check(inputs, |(nest, choices), census| {
        let (scop, conflicts) = (nest.model(Some(SIZE))?, conflicts(&nest, SIZE));
        let dependences = dependences::compute(&scop)?;
        let is_legal = |plan: &Plan| is_legal(&nest, &scop, plan, &conflicts);
        for (order, refinements) in choices {
            let plan = order.plan(&scop, &refinements);
            let (is_accepted, is_illegal) = (
                check(&scop, &dependences, plan.clone()).is_ok(),
                !is_legal(&plan),
            );
            prop_assert!(
                !(is_accepted && is_illegal),
                "{order:?} passes with {refinements:?}"
            );

            let is_spoilt = is_illegal && is_legal(&order.plan(&scop, &Refinements::default()));
            let judged = Judged {
                is_accepted,
                is_spoilt,
            };
            REFINEMENTS
                .iter()
                .for_each(|(feature, test)| judged.note(census, feature, plan.tree.any(test)));
            let has_partials = plan.partials().count() > 0;
            judged.note(census, "partial results", has_partials);
            let without_partials = || plan_of((*plan.tree).clone(), &[]);
            census.note(
                "partial results needed",
                is_accepted && has_partials && !is_legal(&without_partials()),
            );
        }
        Ok(())
    });
}

#[test]
fn no_illegal_kernel_passes() {
    let inputs = (
        prop_oneof![dependent_nest(), nest_with_a_sum()],
        vec((order(), kernel_shape()), PLANS_FOR_A_NEST),
    );
    Trials {
        cases: 500,
        least: 15,
    }
    .check(inputs, |(nest, choices), census| {
        let (scop, conflicts) = (nest.model(Some(SIZE))?, conflicts(&nest, SIZE));
        let dependences = dependences::compute(&scop)?;
        let is_legal = |plan: &Plan| is_legal(&nest, &scop, plan, &conflicts);
        for (order, shape) in choices {
            let plan = order.kernel_plan(&nest, &scop, &shape);
            let verdict = check(&scop, &dependences, plan.clone());
            let has_columns = plan.tree.any(&KERNELS[1].1);
            let is_malformed = shape.is_too_wide || (shape.lacks_a_stage && has_columns);
            let is_illegal = is_malformed || !is_legal(&plan);
            prop_assert!(
                !(verdict.is_ok() && is_illegal),
                "{order:?} passes with {shape:?}"
            );

            let is_spoilt = is_illegal
                && !is_malformed
                && is_legal(&order.plan(&scop, &Refinements::default()));
            let judged = Judged {
                is_accepted: verdict.is_ok(),
                is_spoilt,
            };
            KERNELS
                .iter()
                .for_each(|(feature, test)| judged.note(census, feature, plan.tree.any(test)));
            let packs = (plan.stages.iter()).any(|stage| matches!(stage, Stage::Panel(..)));
            judged.note(census, "packing", packs);
            let refusal = verdict.err().map(|violation| violation.to_string());
            census.note(
                "too wide",
                refusal.as_deref() == Some("a kernel must not add instances"),
            );
        }
        Ok(())
    });
}

fn verdict(scop: &Scop, plan: Plan) -> Result<(), Violation> {
    check(scop, &dependences::compute(scop)?, plan).map(drop)
}

fn refusal(scop: &Scop, plan: Plan) -> String {
    verdict(scop, plan).unwrap_err().to_string()
}

/// `A0[i][0] = ...; A1[i][j] = A0[i][0] * ...`, with `j` inside `i`.
fn produce_and_use_nest() -> Nest {
    let element = |array, column| Element {
        array,
        subscripts: [(0, 0), (column, 0)],
    };
    let assignment = |loops, target, factor| Assignment {
        loops,
        target,
        factors: [factor; 2],
        accumulates: false,
    };
    let assignments = vec![
        assignment(&[0][..], element(0, 2), element(2, 2)),
        assignment(&[0, 1], element(1, 1), element(0, 2)),
    ];
    Nest {
        assignments,
        triangular: Default::default(),
    }
}

fn produce_and_use() -> Scop {
    produce_and_use_nest().model(None).unwrap()
}

fn over(counter: usize, children: Vec<Tree>) -> Tree {
    let body = Tree::Sequence(children.into_iter().map(Rc::new).collect());
    let schedule = body
        .statements()
        .into_iter()
        .map(|id| (id, LoopId(counter).into()))
        .collect();
    Tree::Loop(Loop {
        schedule,
        mode: Mode::Sequential,
        threads: false,
        body: body.into(),
    })
}

fn producer() -> Tree {
    Tree::Statement(StmtId(0))
}

fn users() -> Tree {
    over(1, vec![Tree::Statement(StmtId(1))])
}

fn on_threads(tree: Tree) -> Tree {
    let Tree::Loop(inner) = tree else {
        panic!("only a loop is given threads")
    };
    Tree::Loop(Loop {
        threads: true,
        ..inner
    })
}

#[test]
fn a_statement_runs_exactly_once() {
    for children in [vec![producer()], vec![producer(), users(), users()]] {
        assert_eq!(
            refusal(&produce_and_use(), plan_of(over(0, children), &[])),
            "each statement must run once"
        );
    }
}

#[test]
fn a_refusal_names_the_statements() {
    let refusal = refusal(
        &produce_and_use(),
        plan_of(over(0, vec![users(), producer()]), &[]),
    );
    assert!(
        refusal.starts_with("S0 must run before S1, for example at S0["),
        "{refusal}"
    );
}

#[test]
fn threads_do_not_nest() {
    let threaded = |users| plan_of(on_threads(over(0, vec![producer(), users])), &[]);
    verdict(&produce_and_use(), threaded(users())).unwrap();
    assert_eq!(
        refusal(&produce_and_use(), threaded(on_threads(users()))),
        "threads cannot nest"
    );
}

#[test]
fn nothing_else_reads_a_sum_with_partial_results() {
    // `A0[i][0] += ...; A1[i][j] = factor[i][0] * ...`
    let summed_beside = |factor| {
        let mut nest = produce_and_use_nest();
        nest.assignments[0].accumulates = true;
        nest.assignments[1]
            .factors
            .iter_mut()
            .for_each(|element| element.array = factor);
        nest.model(None).unwrap()
    };
    let plan = || plan_of(on_threads(over(0, vec![producer(), users()])), &[StmtId(0)]);
    verdict(&summed_beside(2), plan()).unwrap();
    assert_eq!(
        refusal(&summed_beside(0), plan()),
        "partial results must be all that a plain loop sees of their array"
    );
}

/// With `A0` as a temporary, private to the outer loop.
fn through_a_temporary() -> Scop {
    let mut scop = produce_and_use();
    scop.arrays[0].storage = Storage::Temporary { ty: Type::Int(64) };
    scop.arrays[0].extents.clear();
    let accesses = scop
        .statements
        .iter_mut()
        .flat_map(|statement| &mut statement.accesses);
    accesses
        .filter(|access| access.array.0 == 0)
        .for_each(|access| access.subscripts = Some(vec![LoopId(0).into()]));
    scop
}

fn keeping(dims: &[usize], tree: Tree) -> Plan {
    storing(
        dims.iter()
            .map(|&dim| KeptDim { dim, tile: None })
            .collect(),
        false,
        tree,
    )
}

fn storing(dims: Vec<KeptDim>, is_per_thread: bool, tree: Tree) -> Plan {
    let temporary = Temporary {
        array: ArrayId(0),
        dims,
        is_per_thread,
    };
    Plan {
        stages: vec![Stage::Temporary(temporary)],
        ..plan_of(tree, &[])
    }
}

#[test]
fn distribution_needs_the_temporary_expanded() {
    let scop = through_a_temporary();
    let distributed = || {
        Tree::Sequence(vec![
            over(0, vec![producer()]).into(),
            over(0, vec![users()]).into(),
        ])
    };
    verdict(&scop, keeping(&[], over(0, vec![producer(), users()]))).unwrap();
    verdict(&scop, keeping(&[0], distributed())).unwrap();
    assert_eq!(
        refusal(&scop, keeping(&[], distributed())),
        "cells of a temporary that are live together share storage"
    );
}

#[test]
fn a_temporary_of_one_thread_stays_on_it() {
    let scop = through_a_temporary();
    let threaded = |children| on_threads(over(0, children));
    let per_thread = |tree| storing(vec![KeptDim { dim: 0, tile: None }], true, tree);
    verdict(&scop, per_thread(threaded(vec![producer(), users()]))).unwrap();
    let distributed = Tree::Sequence(vec![
        threaded(vec![producer()]).into(),
        threaded(vec![users()]).into(),
    ]);
    assert_eq!(
        refusal(&scop, per_thread(distributed)),
        "a thread's own temporary must not outlive its iteration"
    );
}

#[test]
fn a_temporary_has_cells_for_one_tile_only_within_it() {
    let scop = through_a_temporary();
    let dim = TileDim {
        schedule: scop
            .statement_ids()
            .map(|id| (id, LoopId(0).into()))
            .collect(),
        size: 4,
    };
    let distributed = Tree::Sequence(vec![
        over(0, vec![producer()]).into(),
        over(0, vec![users()]).into(),
    ]);
    let tiled = |threads| {
        Tree::Tiles(Tiles {
            dims: vec![dim.clone()],
            threads,
            body: distributed.clone().into(),
        })
    };
    let for_a_tile = |is_per_thread, tree| {
        let tile = Some(dim.clone());
        storing(vec![KeptDim { dim: 0, tile }], is_per_thread, tree)
    };
    verdict(&scop, for_a_tile(false, tiled(TileThreads::None))).unwrap();
    verdict(&scop, for_a_tile(true, tiled(TileThreads::Along(0)))).unwrap();
    let shared = "cells of a temporary that are live together share storage";
    assert_eq!(
        refusal(&scop, for_a_tile(false, distributed.clone())),
        shared
    );
    assert_eq!(
        refusal(&scop, for_a_tile(false, tiled(TileThreads::Along(0)))),
        shared
    );
    assert_eq!(
        refusal(&scop, keeping(&[], tiled(TileThreads::None))),
        shared
    );
}

#[test]
fn lanes_share_no_cell_in_memory() {
    // The temporary is now an array of one element for each iteration.
    let mut scop = through_a_temporary();
    scop.arrays[0].extents = vec![(0.into(), 0.into())];
    let accesses = (scop.statements.iter_mut()).flat_map(|statement| &mut statement.accesses);
    for access in accesses.filter(|access| access.array.0 == 0) {
        access.subscripts = Some(vec![LoopId(0).into(), 0.into()]);
    }
    let with_mode = |mode| {
        let Tree::Loop(inner) = over(0, vec![producer(), users()]) else {
            unreachable!("that is a loop")
        };
        Tree::Loop(Loop { mode, ..inner })
    };
    let jammed = Mode::Jammed { copies: 2 };
    verdict(&scop, keeping(&[1], with_mode(Mode::Sequential))).unwrap();
    verdict(&scop, keeping(&[0, 1], with_mode(jammed))).unwrap();
    verdict(&scop, keeping(&[1], with_mode(jammed))).unwrap_err();
}

#[test]
fn only_a_loop_that_keeps_a_cell_in_one_iteration_shares_its_storage() {
    let scop = through_a_temporary();
    // Both statements are in both loops now, and the outer loop runs along diagonals.
    let mut nest = produce_and_use_nest();
    nest.assignments[0].loops = &[0, 1];
    let mut deeper = nest.model(None).unwrap();
    deeper.arrays[0] = scop.arrays[0].clone();
    let accesses = (deeper.statements.iter_mut()).flat_map(|statement| &mut statement.accesses);
    for access in accesses.filter(|access| access.array.0 == 0) {
        access.subscripts = Some(vec![LoopId(0).into()]);
    }
    let diagonals = || {
        let Tree::Loop(mut outer) = over(
            0,
            vec![over(1, vec![producer(), Tree::Statement(StmtId(1))])],
        ) else {
            unreachable!("that is a loop")
        };
        (outer.schedule.values_mut()).for_each(|value| *value = &*value + LoopId(1));
        Tree::Loop(outer)
    };
    verdict(&deeper, keeping(&[0], diagonals())).unwrap();
    verdict(&deeper, keeping(&[], diagonals())).unwrap_err();
}

#[test]
fn only_a_row_that_the_main_statement_has_limits_a_full_range() {
    // `for (j) for (i) { A2[i + 1][j] = ...; for (k <= i) A0[j][i] += A1[i][k] * A2[k][j]; }`
    let element = |array, subscripts| Element { array, subscripts };
    let assignments = vec![
        Assignment {
            loops: &[0, 1],
            target: element(2, [(1, 1), (0, 0)]),
            factors: [element(1, [(0, 0), (1, 0)]); 2],
            accumulates: false,
        },
        Assignment {
            loops: &[0, 1, 2],
            target: element(0, [(0, 0), (1, 0)]),
            factors: [element(1, [(1, 0), (2, 0)]), element(2, [(2, 0), (0, 0)])],
            accumulates: true,
        },
    ];
    let triangular = std::array::from_fn(|id| id == 2);
    let nest = Nest {
        assignments,
        triangular,
    };
    let step =
        "kernel S0 S1 main S1 rows i1 by 2 columns i0 by 2 lanes 2 blocks 4 4 depth (i1 + 1, i2)";
    let is_accepted = |first_row: i128| {
        let mut scop = nest.model(None).unwrap();
        let (sum, rows) = (&scop.statements[1], Cond::le(first_row, LoopId(1)));
        scop.statements[1].domain = scop
            .spaces
            .restrict(&sum.domain, &sum.counters(), &rows)
            .unwrap();
        let dependences = dependences::compute(&scop).unwrap();
        Script::parse([step])
            .unwrap()
            .check(&scop, &dependences, &[])
            .is_ok()
    };
    assert!(is_accepted(0));
    assert!(!is_accepted(2));
}
