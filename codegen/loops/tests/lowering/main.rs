//! Seeded property tests of the AST and of lowering, without LLVM: the optimizer plans a random nest, and the
//! symbolic interpreter runs the resulting program against the nest.

mod compilation;
mod features;
mod nests;
mod printer;
mod verifier;

use std::collections::HashSet;

use lory_loops::{interpreter, ir};
use lory_optimizer::Options;
use lory_properties::nests::Nest;
use lory_properties::{Census, Trials};
use lory_schedule::plan::Mode;
use lory_scop::Scop;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;

use compilation::{Isa, compile, compile_in_order, forced, stressed};
use features::Feature::{self, *};
use nests::Variation;

const TRIALS: Trials = Trials {
    cases: 200,
    least: 3,
};

#[derive(Debug)]
struct Case {
    nest: Nest,
    variation: Variation,
    isa: Isa,
    size: i128,
}

fn cases(nests: impl Strategy<Value = Nest>) -> impl Strategy<Value = Case> {
    let isas = prop::sample::select(&[Isa::Sse2, Isa::Avx2, Isa::Avx512][..]);
    (nests, nests::variation(), isas, 6..=19i128).prop_map(|(nest, variation, isa, size)| Case {
        nest,
        variation,
        isa,
        size,
    })
}

impl Case {
    fn source(&self) -> Scop {
        self.variation.apply(self.nest.model(None).unwrap())
    }

    fn check(&self, options: &Options, features: &[Feature], census: &Census) -> TestCaseResult {
        let source = self.source();
        self.compare(
            &source,
            &compile(&source, self.isa, options),
            features,
            census,
        )
    }

    /// A feature counts only if its code has run.
    fn compare(
        &self,
        source: &Scop,
        program: &ir::Program,
        features: &[Feature],
        census: &Census,
    ) -> TestCaseResult {
        let mut has_run = HashSet::new();
        // Only a flat nest is quick enough at a size where its vectors get aligned.
        let long = (source.depth() < 3).then_some(self.size + 40);
        for size in [1, 2, 5, self.size].into_iter().chain(long) {
            let mut observe = |body: &ir::Body| _ = has_run.insert(std::ptr::from_ref(body));
            if let Err(fault) =
                interpreter::compare(source, program, &nests::params(size), &mut observe)
            {
                let text = ir::print(program, source);
                return Err(TestCaseError::fail(format!(
                    "with n = {size}, {fault}, in:\n{text}"
                )));
            }
        }
        census.note("Compared", !has_run.is_empty());
        let has_run = |body: &ir::Body| has_run.contains(&std::ptr::from_ref(body));
        for feature in features {
            census.note(&format!("{feature:?}"), feature.occurs(program, &has_run));
        }
        Ok(())
    }
}

#[test]
fn forced_plans_keep_each_value() {
    let features = [
        Promotion,
        Forwarding,
        CarriedValue,
        Vectors,
        UnrollAndJam,
        MaskedLanes,
        Temporary,
    ];
    TRIALS.check(cases(nests::any()), |case, census| {
        case.check(&forced(), &features, census)
    });
}

#[test]
fn stressed_plans_keep_each_value() {
    let features = [
        Promotion,
        Forwarding,
        CarriedValue,
        Vectors,
        UnrollAndJam,
        MaskedLanes,
        GuardedLanes,
        ScatteredLanes,
        Temporary,
    ];
    TRIALS.check(cases(nests::any()), |case, census| {
        case.check(&stressed(), &features, census)
    });
}

/// The optimizer avoids much that is legal but slow.
#[test]
fn any_legal_modes_keep_each_value() {
    let features = [
        Promotion,
        Forwarding,
        CarriedValue,
        UnrollAndJam,
        MaskedLanes,
        GuardedLanes,
        ReversedLanes,
        StridedLanes,
        ScatteredLanes,
    ];
    let mode = prop_oneof![
        3 => Just(Mode::Sequential),
        1 => (2..=3u32).prop_map(|copies| Mode::Jammed { copies }),
        2 => (1..=3u32, 1..=2u32).prop_map(|(log, copies)| Mode::Vector { lanes: 1 << log, copies }),
    ];
    let nests = prop_oneof![3 => nests::any(), 1 => nests::elementwise(),  1 => Just(nests::scaled_recurrence())];
    let trials = Trials {
        cases: 1000,
        ..TRIALS
    };
    trials.check(
        (cases(nests), prop::array::uniform3(mode)),
        |(case, modes), census| {
            let source = case.source();
            match compile_in_order(&source, case.isa, &modes) {
                Some(program) => case.compare(&source, &program, &features, census),
                None => Ok(()),
            }
        },
    );
}

#[test]
fn register_kernels_keep_each_value() {
    let features = [Packing, Accumulators, RowFactors, SilencedPadding];
    TRIALS.check(
        (cases(nests::products()), any::<bool>()),
        |(case, stress), census| case.check(&Options { stress, ..forced() }, &features, census),
    );
}

#[test]
fn threaded_plans_keep_each_value() {
    let features = [Threads, Chunks, PartialResults, Packing];
    let nests =
        prop_oneof![4 => nests::any(), 1 => nests::products(), 1 => Just(nests::dot_product())];
    TRIALS.check((cases(nests), any::<bool>()), |(case, stress), census| {
        let options = Options {
            stress,
            parallel: true,
            parallel_force: true,
            ..forced()
        };
        case.check(&options, &features, census)
    });
}
