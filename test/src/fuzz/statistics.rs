//! Counts what a run exercised: equal output proves nothing about a nest that was left alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;

use super::Finding;
use crate::score::Score;

/// What one input that passed has exercised.
#[derive(Default)]
pub struct Coverage {
    /// New loops ran; for an input that is only compiled, they were made.
    pub transformed: bool,
    /// Each under its heading.
    pub features: BTreeSet<(&'static str, String)>,
    /// Features that one input may add to the count more than once.
    pub occurrences: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub struct Statistics {
    score: Score,
    skipped: usize,
    transformed: usize,
    features: BTreeMap<&'static str, BTreeMap<String, usize>>,
}

impl Statistics {
    pub(super) fn record(&mut self, finding: Finding) {
        let features = match finding {
            Finding::Skipped => return self.skipped += 1,
            Finding::Failed(kind) => {
                self.score.failed += 1;
                vec![("Faults", format!("{kind:?}"))]
            }
            Finding::Passed(coverage) => {
                self.score.passed += 1;
                self.transformed += usize::from(coverage.transformed);
                coverage
                    .features
                    .into_iter()
                    .chain(coverage.occurrences)
                    .collect()
            }
        };
        for (heading, feature) in features {
            *self
                .features
                .entry(heading)
                .or_default()
                .entry(feature)
                .or_default() += 1;
        }
    }

    pub fn score(&self) -> Score {
        self.score
    }

    pub(super) fn count(&self, heading: &str, feature: &str) -> usize {
        self.features
            .get(heading)
            .and_then(|counts| counts.get(feature))
            .copied()
            .unwrap_or(0)
    }

    pub(super) fn transformed_share(&self) -> f64 {
        self.transformed as f64 / self.score.passed.max(1) as f64
    }

    pub(super) fn headline(&self) -> String {
        let (
            Self {
                score,
                skipped,
                transformed,
                ..
            },
            share,
        ) = (self, 100.0 * self.transformed_share());
        format!("{score}, {skipped} skipped; {transformed} with transformed code ({share:.0}%)")
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.headline())?;
        self.features.iter().try_for_each(|(heading, counts)| {
            write!(
                out,
                "\n{heading}: {}",
                counts
                    .iter()
                    .map(|(name, count)| format!("{name} {count}"))
                    .join(", ")
            )
        })
    }
}
