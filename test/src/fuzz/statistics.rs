//! Counts what a run exercised: equal output proves nothing about a nest that was left alone.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::trial::{FaultKind, Outcome};
use crate::diagnostics;
use crate::nest::ValidKernel;
use crate::score::Score;

#[derive(Clone, Copy, Default)]
struct Kernels {
    tried: usize,
    transformed: usize,
    parallel: usize,
}

#[derive(Default)]
pub struct Statistics {
    agreeing_programs: usize,
    faults: BTreeMap<FaultKind, usize>,
    /// Of the programs that agreed.
    families: BTreeMap<&'static str, Kernels>,
    transformations: BTreeMap<String, usize>,
}

impl Statistics {
    pub(super) fn record(&mut self, kernels: &[ValidKernel], outcome: &Outcome) {
        let agreement = match outcome {
            Ok(agreement) => agreement,
            Err(fault) => return *self.faults.entry(fault.kind).or_default() += 1,
        };
        self.agreeing_programs += 1;
        let checks = diagnostics::passed_checks(&agreement.program_stderr).collect_vec();
        for kernel in kernels {
            let own_checks = || checks.iter().filter(|check| check.function == kernel.name());
            let family = self.families.entry(kernel.family()).or_default();
            family.tried += 1;
            family.transformed += usize::from(own_checks().next().is_some());
            family.parallel += usize::from(own_checks().any(|check| check.parallel));
        }
        for word in diagnostics::remarks(&agreement.compiler_stderr).flat_map(diagnostics::transformations) {
            *self.transformations.entry(word.to_owned()).or_default() += 1;
        }
    }

    pub fn score(&self) -> Score {
        Score { passed: self.agreeing_programs, failed: self.faults.values().sum() }
    }

    fn total(&self, count: fn(&Kernels) -> usize) -> usize {
        self.families.values().map(count).sum()
    }

    pub(super) fn transformed_share(&self) -> f64 {
        self.total(|kernels| kernels.transformed) as f64 / self.total(|kernels| kernels.tried).max(1) as f64
    }

    pub(super) fn headline(&self) -> String {
        let Score { passed, failed } = self.score();
        format!(
            "{passed} programs agree, {failed} fail; of {} kernels, {} ran transformed code ({:.0}%), {} on threads",
            self.total(|kernels| kernels.tried),
            self.total(|kernels| kernels.transformed),
            100.0 * self.transformed_share(),
            self.total(|kernels| kernels.parallel),
        )
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
        let families = self
            .families
            .iter()
            .map(|(name, kernels)| format!("{name} {}/{}", kernels.transformed, kernels.tried));
        let words = self.transformations.iter().map(|(word, count)| format!("{word} {count}"));
        let faults = self.faults.iter().map(|(kind, count)| format!("{kind:?} {count}"));
        writeln!(f, "{}", self.headline())?;
        writeln!(f, "Transformed by family: {}", list(families.collect()))?;
        writeln!(f, "Transformations: {}", list(words.collect()))?;
        write!(f, "Faults: {}", list(faults.collect()))
    }
}
