//! `shift S1.i0 by 1` delays one statement within a loop that it shares, so that a fusion becomes legal.
//!
//! ```text
//! for (i0) { S0[i0]; S1[i0]; }    ->    for (c) { S0[c]; S1[c - 1]; }
//! ```

use std::fmt::{self, Display, Formatter};

use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::{LoopName, MAX_FACTOR};
use crate::plan::Tree;
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Shift {
    pub at: LoopName,
    pub by: i128,
}

impl Step for Shift {
    fn parse(words: &mut Words) -> Parsed<Self> {
        let at = LoopName::parse(words)?;
        words.expect("by")?;
        let sign = if words.accept("-") { -1 } else { 1 };
        let by = sign * words.number(0..=MAX_FACTOR)?;
        Ok(Shift { at, by })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let found = trees::find_loop(scop, &schedule.tree, self.at)?;
        trees::require_plain_loops(&schedule.tree, found.node)?;
        let LoopName(statement, _) = self.at;
        let mut shifted = found.inner.clone();
        (shifted.schedule.entry(statement.0)).and_modify(|expr| *expr = &*expr + self.by);
        Ok(schedule.replacing(found.node, Tree::Loop(shifted)))
    }
}

impl Display for Shift {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "shift {} by {}", self.at, self.by)
    }
}
