//! What the property tests of several crates share: a runner that counts its cases, random nests, and their runs.

pub mod execution;
pub mod nests;

use std::cell::RefCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestCaseResult, TestRunner};

/// How often a property has met each feature. "If accepted, then legal" holds of a checker that accepts
/// nothing, so a property proves something only of the features that it has really met.
#[derive(Default)]
pub struct Census(RefCell<BTreeMap<String, u32>>);

impl Census {
    /// Call it in every case, met or not: that is what makes the feature required.
    pub fn note(&self, feature: &str, is_met: bool) {
        *self.0.borrow_mut().entry(feature.into()).or_default() += u32::from(is_met);
    }
}

pub struct Trials {
    pub cases: u32,
    /// How often each feature must be met.
    pub least: u32,
}

impl Trials {
    /// Tries the property on seeded inputs. `--nocapture` shows the counts.
    #[track_caller]
    pub fn check<Inputs: Strategy>(
        &self,
        inputs: Inputs,
        property: impl Fn(Inputs::Value, &Census) -> TestCaseResult,
    ) {
        let (cases, census) = (self.cases, Census::default());
        let config = ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        };
        if let Err(failure) = TestRunner::new(config).run(&inputs, |input| property(input, &census))
        {
            panic!("{failure}");
        }
        let counts = census.0.into_inner();
        println!("{}: {counts:?}", std::panic::Location::caller());
        assert!(!counts.is_empty(), "the property counts nothing");
        let rare = counts
            .iter()
            .filter(|(_, count)| **count < self.least)
            .collect_vec();
        assert!(
            rare.is_empty(),
            "met fewer than {} times: {rare:?}",
            self.least
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIALS: Trials = Trials {
        cases: 100,
        least: 10,
    };

    #[test]
    #[should_panic(expected = "[(\"negative\", 0)]")]
    fn a_feature_that_is_never_met_fails() {
        TRIALS.check(0..10, |number, census| {
            census.note("even", number % 2 == 0);
            census.note("negative", number < 0);
            Ok(())
        });
    }

    #[test]
    #[should_panic(expected = "counts nothing")]
    fn a_property_must_count() {
        TRIALS.check(0..10, |_, _| Ok(()));
    }
}
