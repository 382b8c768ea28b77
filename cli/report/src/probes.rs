//! What a program that is built with `-lory-profile` says of its probes, as JSON.

use serde::{Deserialize, Serialize};

use crate::{Assumption, Location, Nest};

/// A nest, or all the nests of a region that has new loops.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub nest: Nest,
    /// The region's other nests.
    pub together_with: Vec<Location>,
    pub within: Option<RefusedLoop>,
}

/// The nearest loop around a nest, in its source function, that was not optimized. Its blocker is why
/// the nest was planned alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusedLoop {
    pub location: Option<Location>,
    pub message: String,
}

/// One place in the code of a subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub role: Role,
    /// Those whose trip counts it records.
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    OriginalLoops,
    /// The run-time check and the new loops, or a thread's share of those.
    NewCode,
    CheckPassed,
    CheckFailed(Assumption),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loop {
    pub location: Option<Location>,
    /// One for a nest's outermost loop.
    pub depth: usize,
}
