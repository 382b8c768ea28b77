//! Coordinate descent: finds cheap sizes without pricing every combination.

use std::collections::HashSet;

/// Prices are flat near their least, so further rounds gain nothing.
const ROUNDS: usize = 2;

/// One size from each of `lists`, and their price. It starts from the first of each, and changes one size at a time, where
/// that is cheaper.
pub fn cheapest_sizes<L: AsRef<[u32]>>(
    lists: &[L],
    price: impl Fn(&[u32]) -> f64,
) -> (Vec<u32>, f64) {
    let mut best: Vec<u32> = lists.iter().map(|list| list.as_ref()[0]).collect();
    let (mut least, mut tried) = (price(&best), HashSet::from([best.clone()]));
    for (_, (dim, list)) in itertools::iproduct!(0..ROUNDS, lists.iter().enumerate().rev()) {
        for &size in list.as_ref() {
            let mut sizes = best.clone();
            sizes[dim] = size;
            if tried.insert(sizes.clone())
                && let cycles = price(&sizes)
                && cycles < least
            {
                (best, least) = (sizes, cycles);
            }
        }
    }
    (best, least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_round_uses_the_room_that_the_first_has_freed() {
        let price = |sizes: &[u32]| match sizes[0] * sizes[1] {
            ..=64 => f64::from(sizes[0]) + 8.0 / f64::from(sizes[1]),
            _ => f64::INFINITY,
        };
        let lists = [vec![16, 4, 32], vec![4, 8, 16, 32]];
        assert_eq!(cheapest_sizes(&lists, price), (vec![4, 16], 4.5));
    }

    #[test]
    fn a_tie_keeps_the_first_sizes() {
        assert_eq!(cheapest_sizes(&[[8, 4], [2, 1]], |_| 1.0).0, [8, 2]);
    }
}
