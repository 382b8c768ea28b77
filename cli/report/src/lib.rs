//! What the plugin says of each nest under `-lory-report`: one JSON object a line.
//!
//! Tools read these fields, so a release may add one, but neither remove nor rename one.

pub mod counts;
pub mod probes;
pub mod profile;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nest {
    /// Demangled.
    pub function: String,
    /// The function that the source has the nest in, if that was inlined into `function`.
    #[serde(default)]
    pub inlined_from: Option<String>,
    pub location: Option<Location>,
    pub verdict: Verdict,
    /// The name of the nest's remark, such as `NoGain`.
    pub name: String,
    pub message: String,
    /// The instruction that keeps the nest as it is.
    pub blocker: Option<Location>,
    /// The region's name in the output of the tracing options. Nests that are optimized together share it.
    pub region: Option<String>,
    /// The changes to the model that made the new order possible.
    pub rewrites: Vec<String>,
    /// The new loops of the whole region, as C.
    pub new_loops: Option<String>,
    /// The steps that lead to the new loops, in the syntax of a file of schedules.
    #[serde(default)]
    pub script: Option<String>,
    pub assumptions: Vec<Assumption>,
    pub picture: Option<Picture>,
    /// The region's versions, in the order in which they are tried. Empty unless one of them is for a likely case of
    /// the parameters. The fields above then describe the first version.
    #[serde(default)]
    pub versions: Vec<Version>,
}

/// The new loops for one case of a region's parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    /// Such as `where stride = dilation = 1`, or `otherwise`.
    pub condition: String,
    /// What it does to the nest.
    pub message: String,
    pub new_loops: Option<String>,
    #[serde(default)]
    pub script: Option<String>,
    pub assumptions: Vec<Assumption>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// As the compiler was given it.
    pub file: String,
    pub line: u32,
    /// In bytes, from one; zero if unknown.
    pub column: u32,
}

/// The best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Optimized,
    Missed,
    /// There was nothing to reorder.
    SingleLoop,
}

/// One part of the run-time check.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assumption {
    pub reason: String,
    /// Those of its tests that are short enough to read, in the source's names.
    pub tests: Vec<String>,
}

/// A corner of the iteration space of the nest's deepest statement, seen along two counters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picture {
    /// The outer counter, then the inner one.
    pub axes: [String; 2],
    pub points: Vec<[i64; 2]>,
    /// From a point to the nearest one that has to wait for it.
    pub dependences: Vec<[[i64; 2]; 2]>,
    pub tiles: Vec<Tiling>,
}

/// Tiles are cut wherever `weights[0] * outer + weights[1] * inner` has advanced by `size`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tiling {
    pub weights: [i64; 2],
    pub size: u32,
}

/// For the types of this crate.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("none of the types has a map, so each serializes")
}

pub fn to_lines(values: &[impl Serialize]) -> String {
    values.iter().map(|value| to_json(value) + "\n").collect()
}

pub fn from_lines(text: &str) -> serde_json::Result<Vec<Nest>> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect()
}
