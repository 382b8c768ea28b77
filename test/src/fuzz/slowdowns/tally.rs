//! Counts the speeds of a run, and holds them against the target.

use std::fmt;

use super::verdict::{HALF_LOST, TENTH_LOST, Times};

/// The target is that fewer than this share of the changed nests lose a tenth, and that none loses half.
const TOLERATED_PERCENT: usize = 1;

#[derive(Default)]
pub struct Tally {
    /// Of each changed nest.
    pub timed: Vec<Times>,
    pub left_alone: usize,
    pub too_short: usize,
    pub unusual_values: usize,
    pub faults: usize,
}

impl Tally {
    /// False for a run that timed nothing.
    pub fn meets_target(&self) -> bool {
        100 * self.slower_than(TENTH_LOST) < TOLERATED_PERCENT * self.timed.len()
            && self.slower_than(HALF_LOST) == 0
    }

    pub fn headline(&self) -> String {
        let (tenth, half) = (self.slower_than(TENTH_LOST), self.slower_than(HALF_LOST));
        let percent = 100.0 * tenth as f64 / self.timed.len().max(1) as f64;
        format!(
            "{} changed nests: {tenth} lose a tenth ({percent:.1}%), {half} lose half",
            self.timed.len()
        )
    }

    fn slower_than(&self, speed: f64) -> usize {
        self.timed
            .iter()
            .filter(|times| times.speed() < speed)
            .count()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            timed,
            left_alone,
            too_short,
            unusual_values,
            faults,
        } = self;
        writeln!(out, "{}", self.headline())?;
        let speeds = || timed.iter().map(|times| times.speed());
        if let Some(worst) = speeds().reduce(f64::min) {
            let mean = (speeds().map(f64::ln).sum::<f64>() / timed.len() as f64).exp();
            let ran = timed.iter().filter(|times| times.ran_new_loops).count();
            writeln!(
                out,
                "{ran} ran the new loops; the geometric mean speed is {mean:.2}x, the worst {worst:.2}x"
            )?;
        }
        writeln!(
            out,
            "Not timed: {left_alone} left alone, {too_short} too short, \
             {unusual_values} with denormals, infinities or NaNs, {faults} faults"
        )?;
        let verdict = if self.meets_target() { "met" } else { "MISSED" };
        write!(
            out,
            "The target, that under {TOLERATED_PERCENT}% lose a tenth and none loses half, is {verdict}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A thousand nests, of which those after `losses` are twice as fast.
    fn tally(losses: &[u64]) -> Tally {
        let times = losses
            .iter()
            .copied()
            .chain(std::iter::repeat(50))
            .take(1000);
        Tally {
            timed: times.map(Times::fake).collect(),
            ..Tally::default()
        }
    }

    #[test]
    fn the_target_has_both_limits() {
        assert!(tally(&[190; 9]).meets_target() && tally(&[110; 500]).meets_target());
        assert!(!tally(&[112; 10]).meets_target() && !tally(&[201]).meets_target());
        assert!(!Tally::default().meets_target());
    }

    #[test]
    fn the_summary_gives_the_figures() {
        let summary = tally(&[[125; 250], [400; 250]].concat()).to_string();
        assert!(
            summary.starts_with("1000 changed nests: 500 lose a tenth (50.0%), 250 lose half"),
            "{summary}"
        );
        assert!(
            summary.contains("mean speed is 0.95x, the worst 0.25x") && summary.ends_with("MISSED"),
            "{summary}"
        );
    }
}
