//! The checker against the order in which a plan really runs its instances.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::checker::{Violation, check};
use lory_scop::dependences::DependenceKind;
use lory_scop::plan::{Loop, Mode, Plan, Row, TileDim, TileThreads, Tiles, Tree};
use lory_scop::{ArrayId, Expr, LoopId, Scop, StmtId, Storage, Type, Var, dependences};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::execution::{Instance, conflicts};
use crate::nests::{Assignment, Element, Nest, nest};
use crate::seeded;

const SIZE: i128 = 4;
const DEPTH: usize = 3;

/// A schedule for a nest of any shape. Its rows are unimodular, so no two instances share a time.
#[derive(Clone, Debug)]
struct Order {
    permutation: Vec<usize>,
    reversed: [bool; DEPTH],
    /// Each row also has this multiple of the row before it.
    skews: [i128; DEPTH],
    /// Each statement is this much later than the one before it.
    shifts: [i128; DEPTH],
    /// The statements part at this depth.
    split: usize,
    swapped: bool,
    modes: [(Mode, bool); DEPTH],
    /// Of the loops inside the split: how many are tiled, and whether the first runs on threads.
    tiles: (usize, bool),
}

const SEQUENTIAL: (Mode, bool) = (Mode::Sequential, false);

fn sequential_order() -> impl Strategy<Value = Order> {
    let rarely = || prop::bool::weighted(0.15);
    let small = || prop::array::uniform(prop_oneof![3 => Just(0), 1 => Just(1i128)]);
    let permutation = Just(vec![0, 1, 2]).prop_shuffle();
    (permutation, prop::array::uniform(rarely()), small(), small(), 0..=DEPTH, rarely()).prop_map(
        |(permutation, reversed, skews, shifts, split, swapped)| {
            let (modes, tiles) = ([SEQUENTIAL; DEPTH], (0, false));
            Order { permutation, reversed, skews, shifts, split, swapped, modes, tiles }
        },
    )
}

fn any_order() -> impl Strategy<Value = Order> {
    let mode = prop_oneof![
        5 => Just(SEQUENTIAL),
        1 => Just((Mode::Sequential, true)),
        2 => Just((Mode::Jammed { copies: 2 }, false)),
        1 => Just((Mode::Vector { lanes: 2, copies: 1 }, false)),
    ];
    let tiles = prop_oneof![Just((0, false)), (1..=DEPTH, prop::bool::weighted(0.3))];
    (sequential_order(), prop::array::uniform(mode), tiles).prop_map(|(order, modes, tiles)| Order {
        modes,
        tiles,
        ..order
    })
}

impl Order {
    fn value(&self, scop: &Scop, id: StmtId, depth: usize) -> Expr {
        let own =
            scop.statements[id].loops.get(self.permutation[depth]).map_or(0.into(), |&id| Expr::from(id));
        let skew =
            depth.checked_sub(1).map_or(0.into(), |outer| self.value(scop, id, outer) * self.skews[depth]);
        own * if self.reversed[depth] { -1 } else { 1 } + skew + self.shifts[depth] * id.0 as i128
    }

    fn row(&self, scop: &Scop, ids: &[StmtId], depth: usize) -> Row {
        ids.iter().map(|&id| (id, self.value(scop, id, depth))).collect()
    }

    fn loops(&self, scop: &Scop, ids: &[StmtId], depths: std::ops::Range<usize>, body: Tree) -> Tree {
        depths.rev().fold(body, |body, depth| {
            let (mode, threads) = self.modes[depth];
            Tree::Loop(Loop { row: self.row(scop, ids, depth), mode, threads, body: body.into() })
        })
    }

    fn tree(&self, scop: &Scop) -> Tree {
        let part = |&id: &StmtId| {
            let body = Rc::new(self.loops(scop, &[id], self.split..DEPTH, Tree::Statement(id)));
            let tiled = (self.split..DEPTH).take(self.tiles.0);
            let dims =
                tiled.map(|depth| TileDim { row: self.row(scop, &[id], depth), size: 2 }).collect_vec();
            let threads = if self.tiles.1 { TileThreads::Along(0) } else { TileThreads::None };
            if dims.is_empty() { body } else { Tree::Tiles(Tiles { dims, threads, body }).into() }
        };
        let mut ids = scop.statement_ids().collect_vec();
        if self.swapped {
            ids.reverse();
        }
        self.loops(scop, &ids, 0..self.split, Tree::Sequence(ids.iter().map(part).collect()))
    }
}

/// When `instance` runs, if threads and lanes take their turns in `direction`, which is 1 or -1.
fn time(scop: &Scop, tree: &Tree, (position, point): &Instance, direction: i128) -> Vec<i128> {
    let id = StmtId(*position);
    let counters: BTreeMap<Var, i128> =
        scop.statements[id].counters().into_iter().zip(point.clone()).collect();
    let value = |row: &Row| row[&id].evaluate(&|var| counters[&var]);
    let turn = |at_once: bool| if at_once { direction } else { 1 };
    let (mut time, mut in_lockstep) = (Vec::new(), Vec::new());
    for node in tree.path(id) {
        match node {
            Tree::Sequence(parts) => {
                time.push(parts.iter().take_while(|part| !part.contains(id)).count() as i128)
            }
            Tree::Loop(Loop { row, mode: Mode::Sequential, threads, .. }) => {
                time.push(value(row) * turn(*threads))
            }
            Tree::Loop(Loop { row, mode, .. }) => {
                time.push(value(row).div_euclid(2));
                in_lockstep.push(value(row) * turn(matches!(mode, Mode::Vector { .. })));
            }
            Tree::Tiles(tiles) => time.extend(tiles.dims.iter().enumerate().map(|(index, dim)| {
                value(&dim.row).div_euclid(dim.size.into()) * turn(tiles.threads == TileThreads::Along(index))
            })),
            _ => {}
        }
    }
    [time, in_lockstep].concat()
}

fn verdict(scop: &Scop, tree: Tree, temporaries: BTreeMap<ArrayId, Vec<usize>>) -> Result<(), Violation> {
    let plan = Plan {
        tree: tree.into(),
        temporaries,
        per_thread: Default::default(),
        conditions: Vec::new(),
        sharing: BTreeMap::new(),
    };
    check(scop, &dependences::compute(scop)?, plan).map(drop)
}

/// Gives `judge` whether each plan is accepted and whether it is legal. Both verdicts must be common.
fn compare(orders: impl Strategy<Value = Order>, judge: fn(bool, bool) -> bool) {
    const CASES: u32 = 600;
    let accepted_plans = std::cell::Cell::new(0);
    let outcome = TestRunner::new(seeded(CASES)).run(&(nest(), orders), |(nest, order)| {
        let scop = nest.model(Some(SIZE))?;
        let tree = order.tree(&scop);
        let legal = conflicts(&nest, SIZE).iter().all(|(first, second, kind)| {
            let in_order = [1, -1].map(|direction| {
                time(&scop, &tree, first, direction) < time(&scop, &tree, second, direction)
            });
            // The updates of an integer sum may swap places, as long as they never run at once.
            in_order == [true; 2] || (*kind == DependenceKind::Reduction && in_order == [false; 2])
        });
        let verdict = verdict(&scop, tree, BTreeMap::new());
        accepted_plans.set(accepted_plans.get() + u32::from(verdict.is_ok()));
        prop_assert!(judge(verdict.is_ok(), legal), "legal: {legal}, but the verdict is {verdict:?}");
        Ok(())
    });
    outcome.unwrap();
    assert!(
        (CASES / 20..CASES - CASES / 20).contains(&accepted_plans.get()),
        "{accepted_plans:?} were accepted"
    );
}

#[test]
fn a_sequential_plan_passes_exactly_if_it_is_legal() {
    compare(sequential_order(), |accepted, legal| accepted == legal);
}

#[test]
fn no_illegal_tiles_lanes_or_threads_pass() {
    compare(any_order(), |accepted, legal| legal || !accepted);
}

/// `A0[i][0] = ...; A1[i][j] = A0[i][0] * ...`, with `j` inside `i`.
fn produce_and_use() -> Scop {
    let element = |array, column| Element { array, subscripts: [(0, 0), (column, 0)] };
    let assignment =
        |loops, target, factor| Assignment { loops, target, factors: [factor; 2], accumulates: false };
    let assignments = vec![
        assignment(&[0][..], element(0, 2), element(2, 2)),
        assignment(&[0, 1], element(1, 1), element(0, 2)),
    ];
    Nest { assignments, triangular: Default::default() }.model(None).unwrap()
}

fn over(counter: usize, parts: Vec<Tree>) -> Tree {
    let body = Tree::Sequence(parts.into_iter().map(Rc::new).collect());
    let row = body.statements().into_iter().map(|id| (id, LoopId(counter).into())).collect();
    Tree::Loop(Loop { row, mode: Mode::Sequential, threads: false, body: body.into() })
}

fn producer() -> Tree {
    Tree::Statement(StmtId(0))
}

fn users() -> Tree {
    over(1, vec![Tree::Statement(StmtId(1))])
}

#[test]
fn a_statement_runs_exactly_once() {
    for parts in [vec![producer()], vec![producer(), users(), users()]] {
        let refusal = verdict(&produce_and_use(), over(0, parts), BTreeMap::new()).unwrap_err();
        assert_eq!(refusal.to_string(), "each statement must run once");
    }
}

#[test]
fn a_refusal_names_the_statements() {
    let refusal =
        verdict(&produce_and_use(), over(0, vec![users(), producer()]), BTreeMap::new()).unwrap_err();
    assert!(refusal.to_string().starts_with("S0 must run before S1, for example at S0["), "{refusal}");
}

#[test]
fn distribution_needs_the_temporary_expanded() {
    let mut scop = produce_and_use();
    scop.arrays[0].storage = Storage::Temporary { ty: Type::Int(64) };
    scop.arrays[0].extents.clear();
    let accesses = scop.statements.iter_mut().flat_map(|statement| &mut statement.accesses);
    accesses
        .filter(|access| access.array.0 == 0)
        .for_each(|access| access.subscripts = Some(vec![LoopId(0).into()]));
    let keeping = |dims: &[usize]| BTreeMap::from([(ArrayId(0), dims.to_vec())]);
    let distributed =
        || Tree::Sequence(vec![over(0, vec![producer()]).into(), over(0, vec![users()]).into()]);
    verdict(&scop, over(0, vec![producer(), users()]), keeping(&[])).unwrap();
    verdict(&scop, distributed(), keeping(&[0])).unwrap();
    assert!(matches!(verdict(&scop, distributed(), keeping(&[])), Err(Violation::Malformed(_))));
}
