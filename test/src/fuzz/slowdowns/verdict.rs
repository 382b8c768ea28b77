//! Turns timings into a speed. It reads no clock itself.

use std::time::Duration;

/// A speed below this loses a tenth.
pub const TENTH_LOST: f64 = 0.9;
pub const HALF_LOST: f64 = 0.5;
/// A speed below this is measured again. The margin is for a loss that noise has made look smaller.
const SUSPECT: f64 = 0.94;
/// A function starts at one of four offsets in a cache line, which alone can change a loop's speed by half.
const PLACEMENTS: u32 = 4;
/// The turns in each round through the placements. A call that waits for memory varies by a fifth from turn to turn.
const TURNS: [u32; 2] = [3, 12];

/// One process, in which the two copies take turns.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Chooses the addresses of the code and of the arrays.
    pub placement: u32,
    /// It goes on until it has had both this many turns and this long.
    pub turns: u32,
    pub duration: Duration,
}

impl Effort {
    pub const GLANCE: Self = Self {
        placement: 0,
        turns: 2,
        duration: Duration::from_millis(12),
    };

    fn careful(placement: u32, turns: u32) -> Self {
        Self {
            placement,
            turns,
            duration: Duration::from_millis(60),
        }
    }
}

/// The best time of one call of each copy.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub plain: Duration,
    pub lory: Duration,
    pub ran_new_loops: bool,
}

impl Times {
    pub fn speed(self) -> f64 {
        self.plain.div_duration_f64(self.lory)
    }
}

/// Takes a glance, and measures a seeming loss again in each placement, for as long as it remains one.
/// Each copy gets its best time, so a loss is one that no placement removes.
pub fn measure<Error>(
    mut time: impl FnMut(Effort) -> Result<Times, Error>,
) -> Result<Times, Error> {
    let mut best = time(Effort::GLANCE)?;
    for (turns, placement) in itertools::iproduct!(TURNS, 0..PLACEMENTS) {
        if best.speed() >= SUSPECT {
            break;
        }
        let times = time(Effort::careful(placement, turns))?;
        best = Times {
            plain: best.plain.min(times.plain),
            lory: best.lory.min(times.lory),
            ..best
        };
    }
    Ok(best)
}

/// Whether a simpler kernel still shows a loss: at least half of it on a logarithmic scale, and a tenth.
pub fn keeps_loss(original: Times, simpler: Times) -> bool {
    simpler.ran_new_loops == original.ran_new_loops
        && simpler.speed() < original.speed().sqrt().min(TENTH_LOST)
}

#[cfg(test)]
impl Times {
    /// Against a plain build that takes 100.
    pub fn fake(lory_microseconds: u64) -> Self {
        Self {
            plain: Duration::from_micros(100),
            lory: Duration::from_micros(lory_microseconds),
            ran_new_loops: true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The speed, and the placements that were tried.
    fn measured(lory_microseconds: &[u64]) -> (f64, Vec<u32>) {
        let mut placements = Vec::new();
        let times = measure(|effort| {
            placements.push(effort.placement);
            lory_microseconds
                .get(placements.len() - 1)
                .map(|&time| Times::fake(time))
                .ok_or("measured too often")
        });
        (times.unwrap().speed(), placements)
    }

    #[test]
    fn a_gain_takes_one_glance() {
        assert_eq!(measured(&[50]), (2.0, vec![0]));
    }

    #[test]
    fn noise_and_a_bad_placement_are_no_loss() {
        assert_eq!(measured(&[300, 100]), (1.0, vec![0, 0]));
        assert_eq!(measured(&[150, 150, 150, 100]), (1.0, vec![0, 0, 1, 2]));
    }

    #[test]
    fn a_loss_holds_in_every_placement() {
        let times = [400, 210, 205, 250, 220, 230, 200, 210, 215];
        assert_eq!(measured(&times), (0.5, vec![0, 0, 1, 2, 3, 0, 1, 2, 3]));
    }

    #[test]
    fn a_simpler_kernel_must_keep_most_of_the_loss() {
        let keeps = |original, simpler| keeps_loss(Times::fake(original), Times::fake(simpler));
        assert!(keeps(400, 210) && keeps(115, 112));
        assert!(!keeps(400, 190) && !keeps(115, 109));
        assert!(!keeps_loss(
            Times::fake(400),
            Times {
                ran_new_loops: false,
                ..Times::fake(400)
            }
        ));
    }
}
