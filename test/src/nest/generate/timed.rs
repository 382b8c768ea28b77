//! Gives a random kernel one call on disjoint arrays, at sizes that a real program might have.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::builder::{Builder, Variety};
use super::unfitted_kernel;
use crate::nest::layout::MOST_TIMED_ASSIGNMENTS;
use crate::nest::{Call, Kernel, Origin, Purpose, SizeSource, Sizes, ValidKernel};

/// Fewer assignments take too little time to measure, and seldom pass a run-time check.
const LEAST_ASSIGNMENTS: i64 = 20_000;
/// A call that is not meant to leave the caches takes a few milliseconds at most.
const MOST_USUAL_ASSIGNMENTS: i64 = 8_000_000;
/// The share of calls that are as large as the limits allow. They take most of a run's time.
const LARGEST_SHARE: f64 = 0.15;
/// Only those show what misses cost.
const LARGEST_SHARE_TO_CALIBRATE: f64 = 0.45;
/// Enough for one vector to leave the caches.
const LONGEST_SIZE: i64 = 1 << 22;
/// A shape is of no use if the kernel's loops depend only on the sizes that it keeps short.
const SHAPES_TRIED: usize = 20;

/// How one size follows the scale of the problem.
#[derive(Clone, Copy)]
enum Side {
    Fixed(i64),
    Percent(i64),
}

struct Shape {
    sides: [Side; 3],
    /// Rows then compete for the same sets of a cache.
    has_powers_of_two: bool,
    most_assignments: i64,
}

/// Nothing if the kernel has too little work at any size.
pub fn timed_kernel(seed: u64) -> Option<ValidKernel> {
    generate(seed, LARGEST_SHARE, None)
}

/// The same with constant sizes, which the cost model need not guess.
pub fn sized_kernel(seed: u64) -> Option<ValidKernel> {
    generate(
        seed,
        LARGEST_SHARE_TO_CALIBRATE,
        Some(SizeSource::Constants),
    )
}

fn generate(seed: u64, largest_share: f64, size_source: Option<SizeSource>) -> Option<ValidKernel> {
    let mut b = Builder::new(ChaCha8Rng::seed_from_u64(seed), Variety::default());
    let mut kernel = unfitted_kernel(b.rng.random(), b.chance(0.25), Variety::default());
    kernel.size_source = size_source.unwrap_or(kernel.size_source);
    let slack = b.weighted(&[(4, 0), (1, 5)]);
    let with_sizes = |sizes| {
        let call = Call {
            sizes,
            slack,
            overlap: None,
            guards_end: false,
            origin: Origin::Zero,
        };
        ValidKernel::new(&Kernel {
            purpose: Purpose::Timing,
            calls: vec![call],
            ..kernel.clone()
        })
        .ok()
    };
    (0..SHAPES_TRIED)
        .filter_map(|_| Shape::random(&mut b, largest_share).largest(with_sizes))
        .find(|valid| valid.layout.assignments >= LEAST_ASSIGNMENTS)
}

impl Shape {
    fn random(b: &mut Builder, largest_share: f64) -> Self {
        let is_largest = b.chance(largest_share);
        let (whole, part) = (Side::Percent(100), Side::Percent(b.range(20..=90)));
        let (skinny, short) = (Side::Fixed(b.range(8..=48)), Side::Fixed(b.range(2..=7)));
        // With three long loops, the limit on work is met long before the arrays leave the caches.
        let long_weight = if is_largest { 1 } else { 4 };
        let mut sides = b.weighted(&[
            (long_weight, [whole, whole, whole]),
            (long_weight, [whole, part, part]),
            (4, [whole, whole, skinny]),
            (3, [whole, whole, short]),
            (1, [whole, skinny, skinny]),
            (1, [whole, skinny, short]),
        ]);
        sides.shuffle(&mut b.rng);
        let [least, most] =
            [2 * LEAST_ASSIGNMENTS, MOST_USUAL_ASSIGNMENTS].map(|count| (count as f64).ln());
        let usual = b.rng.random_range(least..most).exp() as i64;
        let most_assignments = if is_largest {
            MOST_TIMED_ASSIGNMENTS
        } else {
            usual
        };
        Self {
            sides,
            has_powers_of_two: b.chance(0.15),
            most_assignments,
        }
    }

    fn sizes(&self, scale: i64) -> Sizes {
        self.sides.map(|side| match side {
            Side::Fixed(size) => size,
            Side::Percent(percent) => {
                let size = (scale * percent / 100).max(1);
                if self.has_powers_of_two {
                    1 << size.ilog2()
                } else {
                    size
                }
            }
        })
    }

    /// Bisects for the largest scale within the limits.
    fn largest(&self, with_sizes: impl Fn(Sizes) -> Option<ValidKernel>) -> Option<ValidKernel> {
        let (mut fitting, mut too_large, mut largest) = (0i64, LONGEST_SIZE + 1, None);
        while fitting + 1 < too_large {
            let scale = fitting.midpoint(too_large);
            match with_sizes(self.sizes(scale))
                .filter(|valid| valid.layout.assignments <= self.most_assignments)
            {
                Some(valid) => (fitting, largest) = (scale, Some(valid)),
                None => too_large = scale,
            }
        }
        largest
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn sizes_vary_as_real_ones_do() {
        let kernels = (0..200).filter_map(timed_kernel).collect_vec();
        let count =
            |test: fn(&ValidKernel) -> bool| kernels.iter().filter(|kernel| test(kernel)).count();
        assert!(
            kernels.len() >= 190,
            "only {} kernels have enough work",
            kernels.len()
        );
        assert!(
            count(|valid| valid.bytes() < 256 << 10) >= 20,
            "too few fit the second cache"
        );
        assert!(
            count(|valid| valid.bytes() > 32 << 20) >= 8,
            "too few leave the last cache"
        );
        assert!(
            count(|valid| valid.kernel.sizes(0).iter().all_equal()) >= 20,
            "too few are square"
        );
        assert!(
            count(|valid| valid.kernel.sizes(0).iter().any(|&size| size < 8)) >= 20,
            "too few are short"
        );
    }
}
