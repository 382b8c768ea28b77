//! `reverse S0.i0` runs a loop backwards.
//!
//! ```text
//! for (i0 = 0; i0 < n; i0++) S0;    ->    for (i0 = n - 1; i0 >= 0; i0--) S0;
//! ```

use std::fmt::{self, Display, Formatter};

use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::LoopName;
use crate::plan::Tree;
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Reverse(pub LoopName);

impl Step for Reverse {
    fn parse(words: &mut Words) -> Parsed<Self> {
        LoopName::parse(words).map(Reverse)
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let found = trees::find_loop(scop, &schedule.tree, self.0)?;
        trees::require_plain_loops(&schedule.tree, found.node)?;
        let mut reversed = found.inner.clone();
        (reversed.schedule.values_mut()).for_each(|expr| *expr = -&*expr);
        Ok(schedule.replacing(found.node, Tree::Loop(reversed)))
    }
}

impl Display for Reverse {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "reverse {}", self.0)
    }
}
