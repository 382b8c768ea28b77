//! Whatever the machine and the options, the plan for a random nest passes the checker.

#[path = "../../scop/tests/properties/nests.rs"]
mod nests;

use std::cell::RefCell;

use lory_optimizer::{CacheSizes, Decline, Machine, Options, describe, optimize, rewrite};
use lory_scop::checker::{CheckedPlan, Violation, check};
use lory_scop::plan::Tree;
use lory_scop::{LoopId, Scop, dependences};
use nests::{Assignment, Element, Nest, nest, seeded};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

const DEFAULT: Options = Options {
    process_unprofitable: false,
    stress: false,
    reschedule: true,
    tiling: true,
    tile_sizes: Vec::new(),
    register_tiling: true,
    register_tile_sizes: Vec::new(),
    vectorize: true,
    fusion: true,
    parallel: false,
    parallel_force: false,
    rivals: 0,
};

fn forced() -> Options {
    Options { process_unprofitable: true, ..DEFAULT }
}

fn machine(vector_bytes: u32) -> Machine {
    Machine {
        vector_bytes,
        vector_registers: if vector_bytes == 64 { 32 } else { 16 },
        masked_bytes: vector_bytes == 64,
        caches: CacheSizes::of_cpu("generic"),
        has_heap: true,
    }
}

/// The plugin's steps from a model to a checked plan.
fn plan(
    scop: Scop,
    machine: &Machine,
    options: &Options,
) -> Result<(Scop, Result<CheckedPlan, Decline>), Violation> {
    let scop = rewrite(&scop)?.0;
    assert_eq!(lory_scop::verify(&scop), [""; 0]);
    let dependences = dependences::compute(&scop)?;
    let outcome = match optimize(&scop, &dependences, machine, options)? {
        Ok(plan) => Ok(check(&scop, &dependences, plan)?),
        Err(decline) => Err(decline),
    };
    Ok((scop, outcome))
}

/// All that the remarks would say of many random nests.
fn transformations(options: &Options) -> String {
    let said = RefCell::new(String::new());
    let sizes = prop::option::weighted(0.25, 1..300i128);
    let cases = (nest(), sizes, prop::sample::select(&[0, 16, 32, 64][..]));
    let outcome = TestRunner::new(seeded(150)).run(&cases, |(nest, size, vector_bytes)| {
        let (scop, outcome) = plan(nest.model(size)?, &machine(vector_bytes), options)?;
        prop_assert!(outcome.is_ok(), "a forced nest was declined");
        *said.borrow_mut() += &describe(&scop, &outcome.unwrap().tree, LoopId(0));
        Ok(())
    });
    outcome.unwrap();
    said.into_inner()
}

#[test]
fn forced_plans_are_legal() {
    let said = transformations(&forced());
    for word in ["distributed", "interchanged", "tiled", "jammed", "vectorized"] {
        assert!(said.contains(word), "no nest was {word}");
    }
    assert!(!said.contains("parallelized"));
}

#[test]
fn stressed_plans_are_legal() {
    let said = transformations(&Options { stress: true, ..DEFAULT });
    assert!(said.contains("interchanged") && said.contains("tiled"));
}

#[test]
fn threaded_plans_are_legal() {
    for stress in [false, true] {
        let said = transformations(&Options { stress, parallel: true, parallel_force: true, ..forced() });
        assert!(said.contains("parallelized"));
    }
}

#[test]
fn what_is_switched_off_stays_off() {
    let said =
        transformations(&Options { tiling: false, register_tiling: false, vectorize: false, ..forced() });
    for word in ["tiled", "jammed", "vectorized"] {
        assert!(!said.contains(word), "a nest was {word}");
    }
}

/// `c[i][j] += a[i][k] * b[k][j]`, given the depths of those three loops.
fn product([i, j, k]: [usize; 3]) -> Nest {
    let element = |array, row, column| Element { array, subscripts: [(row, 0), (column, 0)] };
    let (target, factors) = (element(0, i, j), [element(1, i, k), element(2, k, j)]);
    let assignments = vec![Assignment { loops: &[0, 1, 2], target, factors, accumulates: true }];
    Nest { assignments, triangular: Default::default() }
}

#[test]
fn a_product_gets_a_register_tile_in_any_loop_order() {
    for depths in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let (_, outcome) = plan(product(depths).model(None).unwrap(), &machine(64), &DEFAULT).unwrap();
        let is_register_tile =
            |node: &Tree| matches!(node, Tree::Kernel(kernel) if kernel.columns.is_some() && !kernel.threads);
        assert!(outcome.unwrap().tree.any(&is_register_tile), "{depths:?}");
    }
}

#[test]
fn a_tiny_product_is_declined() {
    let (_, outcome) = plan(product([0, 1, 2]).model(Some(2)).unwrap(), &machine(64), &DEFAULT).unwrap();
    assert!(outcome.is_err());
}
