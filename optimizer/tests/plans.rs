//! Whatever the machine and the options, the plan for a random nest passes the checker.

use lory_optimizer::{CacheSizes, Decline, Machine, Options, describe, optimize, rewrite};
use lory_properties::Trials;
use lory_properties::nests::{Assignment, Element, Nest, nest};
use lory_schedule::Fault;
use lory_schedule::checker::CheckedPlan;
use lory_schedule::plan::{TileThreads, Tree};
use lory_scop::{LoopId, Scop, dependences};
use proptest::prelude::*;

fn forced() -> Options {
    Options {
        process_unprofitable: true,
        ..Options::default()
    }
}

fn machine(vector_bytes: u32) -> Machine {
    Machine {
        vector_bytes,
        vector_registers: if vector_bytes == 64 { 32 } else { 16 },
        masked_words: vector_bytes >= 32,
        masked_bytes: vector_bytes == 64,
        caches: CacheSizes::of_cpu("generic"),
        has_heap: true,
        accesses: Default::default(),
        operations: Default::default(),
        innermost_loops: Default::default(),
        seen_trips: Default::default(),
        weights: lory_optimizer::Weights::of_cpu("generic"),
    }
}

/// The plugin's steps from a model to a checked plan.
fn plan(
    scop: Scop,
    machine: &Machine,
    options: &Options,
) -> Result<(Scop, Result<CheckedPlan, Decline>), Fault> {
    let scop = rewrite(&scop)?.0;
    assert_eq!(lory_scop::verify(&scop), [""; 0]);
    let dependences = dependences::compute(&scop)?;
    let outcome = match optimize(&scop, &dependences, machine, options).unwrap() {
        Ok(script) => Ok(script.check(&scop, &dependences, &[])?),
        Err(decline) => Err(decline),
    };
    Ok((scop, outcome))
}

const TRIALS: Trials = Trials {
    cases: 400,
    least: 4,
};

#[derive(Debug)]
struct Case {
    nest: Nest,
    size: Option<i128>,
    vector_bytes: u32,
}

fn case() -> impl Strategy<Value = Case> {
    // Few random nests can have a register tile, or need partial results.
    let products = Just(vec![0, 1, 2])
        .prop_shuffle()
        .prop_map(|depths| product([depths[0], depths[1], depths[2]]));
    let nests = prop_oneof![16 => nest(), 3 => products, 1 => Just(total())];
    (
        nests,
        prop::option::weighted(0.25, 1..300i128),
        prop::sample::select(&[0, 16, 32, 64][..]),
    )
        .prop_map(|(nest, size, vector_bytes)| Case {
            nest,
            size,
            vector_bytes,
        })
}

impl Case {
    /// What the remark would say of its checked plan, and how that uses threads.
    fn transformations(&self, options: &Options) -> Result<String, TestCaseError> {
        let (scop, outcome) = plan(
            self.nest.model(self.size)?,
            &machine(self.vector_bytes),
            options,
        )?;
        let plan = outcome.map_err(|_| TestCaseError::fail("a forced nest was declined"))?;
        let threads = |node: &Tree| match node {
            _ if !node.is_threaded() => None,
            Tree::Tiles(tiles) if matches!(tiles.threads, TileThreads::Wavefront(_)) => {
                Some(", wavefront")
            }
            Tree::Loop(_) => Some(", threaded loop"),
            _ => Some(", threaded blocks"),
        };
        let nodes = scop.statement_ids().flat_map(|id| plan.tree.path(id));
        let has_partials = plan.partials().count() > 0;
        let details: String = nodes
            .filter_map(threads)
            .chain(has_partials.then_some(", partial results"))
            .collect();
        Ok(describe(&scop, &plan.tree, LoopId(0)) + &details)
    }
}

/// Each of the `words` must be said of enough plans.
fn plans_are_legal(options: &Options, words: &[&str]) {
    TRIALS.check(case(), |case, census| {
        let said = case.transformations(options)?;
        prop_assert!(options.parallel || !said.contains("parallelized"));
        words
            .iter()
            .for_each(|word| census.note(word, said.contains(word)));
        Ok(())
    });
}

#[test]
fn forced_plans_are_legal() {
    plans_are_legal(
        &forced(),
        &[
            "distributed",
            "fused",
            "interchanged",
            "tiled",
            "register-tiled",
            "jammed",
            "vectorized",
        ],
    );
}

#[test]
fn stressed_plans_are_legal() {
    let words = [
        "distributed",
        "fused",
        "interchanged",
        "skewed",
        "tiled",
        "jammed",
        "vectorized",
    ];
    plans_are_legal(
        &Options {
            stress: true,
            ..Options::default()
        },
        &words,
    );
}

#[test]
fn threaded_plans_are_legal() {
    for stress in [false, true] {
        let options = Options {
            stress,
            parallel: true,
            parallel_force: true,
            ..forced()
        };
        plans_are_legal(
            &options,
            &[
                "threaded loop",
                "threaded blocks",
                "wavefront",
                "partial results",
            ],
        );
    }
}

#[test]
fn what_is_switched_off_stays_off() {
    let switched_off = Options {
        tiling: false,
        register_tiling: false,
        vectorize: false,
        ..forced()
    };
    TRIALS.check(case(), |case, census| {
        let (when_on, when_off) = (
            case.transformations(&forced())?,
            case.transformations(&switched_off)?,
        );
        for word in ["tiled", "jammed", "vectorized"] {
            prop_assert!(!when_off.contains(word), "the nest was {when_off}");
            census.note(word, when_on.contains(word));
        }
        Ok(())
    });
}

/// `c[i][j] += a[i][k] * b[k][j]`, given the depths of those three loops.
fn product([i, j, k]: [usize; 3]) -> Nest {
    let element = |array, row, column| Element {
        array,
        subscripts: [(row, 0), (column, 0)],
    };
    let (target, factors) = (element(0, i, j), [element(1, i, k), element(2, k, j)]);
    let assignments = vec![Assignment {
        loops: &[0, 1, 2],
        target,
        factors,
        accumulates: true,
    }];
    Nest {
        assignments,
        triangular: Default::default(),
    }
}

/// `c[0][0] += a[i][j] * b[i][j]`
fn total() -> Nest {
    let element = |array, row, column| Element {
        array,
        subscripts: [(row, 0), (column, 0)],
    };
    let (target, factors) = (element(0, 2, 2), [element(1, 0, 1), element(2, 0, 1)]);
    let assignments = vec![Assignment {
        loops: &[0, 1],
        target,
        factors,
        accumulates: true,
    }];
    Nest {
        assignments,
        triangular: Default::default(),
    }
}

#[test]
fn a_product_gets_a_register_tile_in_any_loop_order() {
    for depths in [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ] {
        let (_, outcome) = plan(
            product(depths).model(None).unwrap(),
            &machine(64),
            &Options::default(),
        )
        .unwrap();
        let is_register_tile = |node: &Tree| matches!(node, Tree::Kernel(kernel) if kernel.columns.is_some() && !kernel.threads);
        assert!(outcome.unwrap().tree.any(&is_register_tile), "{depths:?}");
    }
}

#[test]
fn a_tiny_product_is_declined() {
    let (_, outcome) = plan(
        product([0, 1, 2]).model(Some(2)).unwrap(),
        &machine(64),
        &Options::default(),
    )
    .unwrap();
    assert!(outcome.is_err());
}
