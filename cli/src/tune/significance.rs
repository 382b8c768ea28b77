//! Whether one build is faster than another beyond the noise, from runs in turns.

/// A smaller gain is not worth an entry in the file.
const LEAST_GAIN: f64 = 1.02;
/// Many candidates are tried, so chance must seldom let one pass.
const STANDARD_ERRORS: f64 = 3.0;
const LEAST_PAIRS: usize = 4;
const MOST_PAIRS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judgement {
    Faster,
    NotFaster,
    Open,
}

/// The logarithm of the speedup in each pair of runs.
#[derive(Default)]
pub struct Pairs(Vec<f64>);

impl Pairs {
    pub fn add(&mut self, seconds_before: f64, seconds_after: f64) {
        self.0.push((seconds_before / seconds_after).ln());
    }

    fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    fn standard_error(&self) -> f64 {
        let (mean, count) = (self.mean(), self.0.len() as f64);
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        (squares / (count - 1.0) / count).sqrt()
    }

    pub fn speedup(&self) -> f64 {
        self.mean().exp()
    }

    /// Whether the gain so far is at least this share of the time, or too few pairs have run to tell.
    pub fn may_save(&self, share: f64) -> bool {
        self.0.is_empty() || 1.0 - self.speedup().recip() >= share
    }

    /// It takes less evidence than a gain does.
    pub fn shows_loss(&self) -> bool {
        self.mean() < -self.standard_error().max(LEAST_GAIN.ln())
    }

    pub fn judgement(&self) -> Judgement {
        let (count, least) = (self.0.len(), LEAST_GAIN.ln());
        // Few pairs say little about the noise itself, as in Student's distribution.
        let errors = STANDARD_ERRORS * (1.0 + 1.5 / (count as f64 - 1.0));
        if count < 2 {
            Judgement::Open
        } else if count >= LEAST_PAIRS && self.mean() >= least.max(errors * self.standard_error()) {
            Judgement::Faster
        } else if count >= MOST_PAIRS || self.mean() + self.standard_error() / 2.0 < least {
            Judgement::NotFaster
        } else {
            Judgement::Open
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 1,000 candidates with this speedup, on a machine whose runs take up to a fifth longer.
    fn accepted(speedup: f64) -> usize {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut is_accepted = || {
            let mut pairs = Pairs::default();
            while pairs.judgement() == Judgement::Open {
                pairs.add(speedup * (1.0 + rng.f64() / 5.0), 1.0 + rng.f64() / 5.0);
            }
            pairs.judgement() == Judgement::Faster
        };
        (0..1000).filter(|_| is_accepted()).count()
    }

    #[test]
    fn noise_seldom_passes_and_a_gain_mostly_does() {
        assert_eq!(accepted(0.9), 0);
        assert!(accepted(1.0) < 40, "{}", accepted(1.0));
        assert!(accepted(1.12) > 900, "{}", accepted(1.12));
    }
}
