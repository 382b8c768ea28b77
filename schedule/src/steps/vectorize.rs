//! `vectorize S0.i0 by 4` runs a loop's iterations in the lanes of vectors, through the loops within it too. If the loop
//! is also unrolled, each copy is a vector.
//!
//! ```text
//! for (i0) for (i1) S0[i0, i1];    ->    for (i0 += 4) for (i1) S0[i0 .. i0 + 3, i1];
//! ```

use std::fmt::{self, Display, Formatter};

use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::LoopName;
use crate::plan::{Loop, Mode, Tree};
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

const MAX_LANES: u32 = 256;

#[derive(Debug)]
pub struct Vectorize {
    pub at: LoopName,
    pub lanes: u32,
}

/// `keyword`, and a number of lanes.
pub fn parse_lanes(words: &mut Words, keyword: &str) -> Parsed<u32> {
    let lanes = words.after(keyword, 2..=MAX_LANES)?;
    (lanes.is_power_of_two().then_some(lanes)).ok_or(format!("{lanes} lanes are no power of two"))
}

impl Step for Vectorize {
    fn parse(words: &mut Words) -> Parsed<Self> {
        Ok(Vectorize {
            at: LoopName::parse(words)?,
            lanes: parse_lanes(words, "by")?,
        })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let found = trees::find_loop(scop, &schedule.tree, self.at)?;
        let (1, copies) = found.inner.mode.lanes_and_copies() else {
            return Err(format!("{} is vectorized already", self.at).into());
        };
        let lanes = self.lanes;
        let vectorized = Loop {
            mode: Mode::Vector { lanes, copies },
            ..found.inner.clone()
        };
        Ok(schedule.replacing(found.node, Tree::Loop(vectorized)))
    }
}

impl Display for Vectorize {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "vectorize {} by {}", self.at, self.lanes)
    }
}
