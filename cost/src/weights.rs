//! What each event that the model counts costs on a CPU. `cargo xtask calibrate` fits these to timings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// In cycles for each event, unless its comment says otherwise. A unit's cycles overlap with those of the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Weights {
    pub load: f64,
    pub store: f64,
    /// The share of a load or store that a vector adds by straddling cache lines.
    pub straddling: f64,
    /// How many loads, or halves of a store, a value costs that has no register.
    pub spill: f64,
    /// For each simple instruction that TargetTransformInfo counts in an operation.
    pub simple_operation: f64,
    pub float_addition: f64,
    pub multiplication: f64,
    pub division: f64,
    pub square_root: f64,
    pub call: f64,
    /// Decoding one instruction, with the moves and address arithmetic that the model does not count.
    pub instruction: f64,
    /// The share of a step in which its units work one after the other.
    pub share_in_turns: f64,
    pub addition_latency: f64,
    pub multiplication_latency: f64,
    pub division_latency: f64,
    pub iteration: f64,
    pub loop_start: f64,
    /// A compare and a branch that is predicted.
    pub guard: f64,
    /// The processor learns the branches of one row, but not those of several rows in turns.
    pub interleaved_branch: f64,
    /// A lane that is picked by a mask goes through a stack slot, where a wide load waits for a narrow store.
    pub picked_lane: f64,
    /// Without mask registers, an access in a domain with holes gets a mask made from the iterators, and waits for the
    /// masked stores before it.
    pub access_among_holes: f64,
    /// Bounds, guards and a cold start of the prefetchers.
    pub tile_start: f64,
    /// The bounds of a register tile, or one of the choices of its code.
    pub register_tile_start: f64,
    /// Padding a cell of a kernel's scratch buffer, and testing whether it exists.
    pub padded_copy: f64,
    /// Moving one element between a panel or a register and a column of its array.
    pub strided_copy: f64,
    /// For each byte that misses in that cache.
    pub level1_miss: f64,
    pub level2_miss: f64,
    pub level3_miss: f64,
    /// How many missed bytes that are read cost as much as one that is written.
    pub written_byte: f64,
    /// How often a line is fetched where the rows of one step share too few cache sets.
    pub set_conflict_fetches: f64,
    /// Prefetchers need a run of about this many bytes to get going.
    pub stream_start_bytes: f64,
    /// A line that no prefetcher has asked for, of which several are on their way at once.
    pub unprefetched_line: f64,
}

/// By the names of the weights.
pub type Named = BTreeMap<String, f64>;

fn built_in(text: &str) -> Weights {
    Weights::parse(text).expect("a test reads the built-in weights")
}

impl Weights {
    /// A CPU of a family that has not been measured gets the default.
    pub fn of_cpu(cpu: &str) -> Weights {
        static DEFAULT: LazyLock<Weights> =
            LazyLock::new(|| built_in(include_str!("../weights/default.json")));
        static ZEN3: LazyLock<Weights> =
            LazyLock::new(|| built_in(include_str!("../weights/znver3.json")));
        static ZEN5: LazyLock<Weights> =
            LazyLock::new(|| built_in(include_str!("../weights/znver5.json")));
        match cpu {
            "znver3" => *ZEN3,
            "znver5" => *ZEN5,
            _ => *DEFAULT,
        }
    }

    /// `text` is a JSON object with every weight.
    pub fn parse(text: &str) -> Result<Weights, String> {
        const RANGE: std::ops::RangeInclusive<f64> = 1e-4..=1e4;
        let weights: Weights = serde_json::from_str(text).map_err(|error| error.to_string())?;
        match (weights.named().into_iter()).find(|(_, value)| !RANGE.contains(value)) {
            Some((name, _)) => Err(format!(
                "{name} must lie between {} and {}",
                RANGE.start(),
                RANGE.end()
            )),
            None if weights.share_in_turns > 1.0 => Err("share_in_turns must be at most 1".into()),
            None => Ok(weights),
        }
    }

    fn named(&self) -> Named {
        convert(self)
    }

    /// How often each event counts in `cycles`, which is linear in each weight between the points where another unit
    /// becomes the busiest.
    pub fn counts<E>(&self, cycles: impl Fn(Weights) -> Result<f64, E>) -> Result<Named, E> {
        const STEP: f64 = 0.05;
        let (named, before) = (self.named(), cycles(*self)?);
        let count = |(name, &value): (&String, &f64)| {
            let mut heavier = named.clone();
            heavier.insert(name.clone(), value * (1.0 + STEP));
            Ok((
                name.clone(),
                (cycles(convert(&heavier))? - before) / (value * STEP),
            ))
        };
        named.iter().map(count).collect()
    }
}

fn convert<T: for<'a> Deserialize<'a>>(from: &impl Serialize) -> T {
    (serde_json::to_value(from).and_then(serde_json::from_value))
        .expect("both have the same fields")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_the_factors_of_the_weights() {
        let cycles = |weights: Weights| {
            Ok::<_, ()>((6.0 * weights.load).max(weights.store) + 2.0 * weights.guard)
        };
        let counts = Weights::of_cpu("generic").counts(cycles).unwrap();
        let found = ["load", "store", "guard"].map(|name| counts[name].round());
        assert_eq!(found, [6.0, 0.0, 2.0]);
    }

    #[test]
    fn a_measured_family_has_its_own_weights() {
        for cpu in ["znver3", "znver5"] {
            assert_ne!(Weights::of_cpu(cpu), Weights::of_cpu("generic"));
        }
    }
}
