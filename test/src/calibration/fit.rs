//! One step of Gauss-Newton, in the logarithms of weights and times.
//!
//! Only the ratios among the schedules of one nest decide anything, so each nest's errors count from their own mean.
//! A weight that the timings say little about stays near its default.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::samples::{Observation, Observed};

pub type Weights = BTreeMap<String, f64>;

/// Moving a weight away from its default costs as much as the same error does in so many timings. With less, the fit
/// predicts generated nests better, and chooses worse plans in the benchmark.
const PULL_OF_PRIOR: f64 = 6.0;
/// A larger error counts only linearly (Huber's loss), since it comes of an event that the model lacks.
const USUAL_ERROR: f64 = 0.15;
/// The counts hold for about this change of a weight's logarithm.
const LONGEST_STEP: f64 = 0.7;
const SWEEPS: usize = 200;

struct Equation {
    /// By how much the prediction is too slow.
    error: f64,
    /// The share of the prediction that each weight has.
    slopes: Vec<f64>,
}

fn equations(nest: &Observed, weights: &Weights) -> Vec<Equation> {
    let equation = |Observation { prediction, time }: &Observation| Equation {
        error: (prediction.cycles / time).ln(),
        slopes: weights
            .iter()
            .map(|(name, weight)| prediction.counts[name] * weight / prediction.cycles)
            .collect(),
    };
    let all = nest.iter().map(equation).collect_vec();
    let mean =
        |part: &dyn Fn(&Equation) -> f64| all.iter().map(part).sum::<f64>() / all.len() as f64;
    let centred = |one: &Equation| Equation {
        error: one.error - mean(&|other| other.error),
        slopes: (0..weights.len())
            .map(|index| one.slopes[index] - mean(&|other| other.slopes[index]))
            .collect(),
    };
    all.iter().map(centred).collect()
}

/// `nests` have been counted with `weights`. The result has three significant digits.
pub fn improved(weights: &Weights, prior: &Weights, nests: &[Observed]) -> Weights {
    let mut equations = nests
        .iter()
        .flat_map(|nest| equations(nest, weights))
        .collect_vec();
    let drifts = weights
        .iter()
        .map(|(name, weight)| (weight / prior[name]).ln())
        .collect_vec();
    let mut steps = vec![0.0; weights.len()];
    // Coordinate descent, since each step is bounded.
    for index in (0..weights.len()).cycle().take(SWEEPS * weights.len()) {
        let (mut gradient, mut curvature) = (
            PULL_OF_PRIOR * (drifts[index] + steps[index]),
            PULL_OF_PRIOR,
        );
        for Equation { error, slopes } in &equations {
            let trust = (USUAL_ERROR / error.abs()).min(1.0);
            gradient += trust * error * slopes[index];
            curvature += trust * slopes[index].powi(2);
        }
        let step = (steps[index] - gradient / curvature).clamp(-LONGEST_STEP, LONGEST_STEP);
        let change = step - std::mem::replace(&mut steps[index], step);
        equations
            .iter_mut()
            .for_each(|one| one.error += change * one.slopes[index]);
    }
    let rounded = |value: f64| format!("{value:.2e}").parse().expect("it is a number");
    (weights.iter().zip(steps))
        .map(|((name, weight), step)| (name.clone(), rounded(weight * step.exp())))
        .collect()
}

pub struct Accuracy {
    /// For each script, the factor by which its predicted speedup is off, in rising order.
    errors: Vec<f64>,
    /// For each nest, the time of what is predicted to be fastest, over that of the fastest.
    regrets: Vec<f64>,
}

impl Accuracy {
    pub fn of(nests: &[Observed]) -> Accuracy {
        let errors = |nest: &Observed| {
            let error =
                |one: &Observation| one.prediction.cycles / nest[0].prediction.cycles / one.time;
            nest.iter()
                .skip(1)
                .map(error)
                .map(|error| error.max(error.recip()))
                .collect_vec()
        };
        let regret = |nest: &Observed| {
            let chosen = nest
                .iter()
                .min_by(|a, b| a.prediction.cycles.total_cmp(&b.prediction.cycles))?;
            Some(chosen.time / nest.iter().map(|one| one.time).reduce(f64::min)?)
        };
        Accuracy {
            errors: nests
                .iter()
                .flat_map(errors)
                .sorted_by(f64::total_cmp)
                .collect(),
            regrets: nests.iter().filter_map(regret).collect(),
        }
    }
}

impl Display for Accuracy {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Accuracy { errors, regrets } = self;
        let [median, high] =
            [5, 9].map(|tenths| errors.get(errors.len() * tenths / 10).unwrap_or(&f64::NAN));
        let close = regrets.iter().filter(|&&regret| regret <= 1.1).count();
        let mean =
            (regrets.iter().map(|regret| regret.ln()).sum::<f64>() / regrets.len() as f64).exp();
        write!(
            out,
            "{} speedups are off by {median:.2}x in the median, and nine in ten by at most {high:.2}x; the choice is within 10% of the best in {close} of {} nests, and takes {mean:.2}x its time",
            errors.len(),
            regrets.len()
        )
    }
}

#[cfg(test)]
mod tests {
    use lory_report::counts::Prediction;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn named(values: [f64; 3]) -> Weights {
        ["load", "miss", "unseen"]
            .map(String::from)
            .into_iter()
            .zip(values)
            .collect()
    }

    /// On a machine whose misses cost six loads, and where one timing in ten is wildly off.
    fn observe(weights: &Weights) -> Vec<Observed> {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut observation = || {
            let (loads, misses) = (rng.random_range(1.0..60.0), rng.random_range(0.0..10.0));
            Observation {
                time: (loads + 6.0 * misses) * if rng.random_bool(0.1) { 3.0 } else { 1.0 },
                prediction: Prediction {
                    cycles: loads * weights["load"] + misses * weights["miss"],
                    counts: named([loads, misses, 0.0]),
                },
            }
        };
        (0..400)
            .map(|_| (0..6).map(|_| observation()).collect())
            .collect()
    }

    #[test]
    fn the_fit_finds_the_ratio_and_leaves_what_it_cannot_see() {
        let prior = named([1.0, 2.0, 7.0]);
        let fitted = (0..2).fold(prior.clone(), |weights, _| {
            improved(&weights, &prior, &observe(&weights))
        });
        let ratio = fitted["miss"] / fitted["load"];
        assert!((5.0..6.6).contains(&ratio), "{ratio}");
        assert_eq!(fitted["unseen"], 7.0);
    }
}
