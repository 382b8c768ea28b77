//! `unroll S0.i0 by 2` unrolls a loop and jams the copies of the loops within it.
//!
//! ```text
//! for (i0) for (i1) S0[i0, i1];    ->    for (i0 += 2) for (i1) { S0[i0, i1]; S0[i0 + 1, i1]; }
//! ```

use std::fmt::{self, Display, Formatter};

use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::LoopName;
use crate::plan::{Loop, Mode, Tree};
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

pub const MAX_COPIES: u32 = 32;

#[derive(Debug)]
pub struct Unroll {
    pub at: LoopName,
    pub copies: u32,
}

impl Step for Unroll {
    fn parse(words: &mut Words) -> Parsed<Self> {
        Ok(Unroll {
            at: LoopName::parse(words)?,
            copies: words.after("by", 2..=MAX_COPIES)?,
        })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let (found, copies) = (
            trees::find_loop(scop, &schedule.tree, self.at)?,
            self.copies,
        );
        let mode = match found.inner.mode {
            Mode::Sequential => Mode::Jammed { copies },
            Mode::Vector { lanes, copies: 1 } => Mode::Vector { lanes, copies },
            _ => return Err(format!("{} is unrolled already", self.at).into()),
        };
        let unrolled = Loop {
            mode,
            ..found.inner.clone()
        };
        Ok(schedule.replacing(found.node, Tree::Loop(unrolled)))
    }
}

impl Display for Unroll {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "unroll {} by {}", self.at, self.copies)
    }
}
