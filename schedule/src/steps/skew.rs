//! `skew S0.i1 by 2*i0` adds multiples of other iterators to a loop's counter, for each statement in the loop.
//!
//! ```text
//! for (i0) for (i1 = 0; i1 < n; i1++)    ->    for (i0) for (c = 2*i0; c < 2*i0 + n; c++)
//!   S0[i0, i1];                                  S0[i0, c - 2*i0];
//! ```

use std::fmt::{self, Display, Formatter};

use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::{Affine, LoopName, MAX_FACTOR, StatementName};
use crate::plan::Tree;
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Skew {
    pub at: LoopName,
    pub by: Affine,
}

impl Step for Skew {
    fn parse(words: &mut Words) -> Parsed<Self> {
        let at = LoopName::parse(words)?;
        words.expect("by")?;
        let by = Affine::parse(words)?;
        Ok(Skew { at, by })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let found = trees::find_loop(scop, &schedule.tree, self.at)?;
        trees::require_plain_loops(&schedule.tree, found.node)?;
        let mut skewed = found.inner.clone();
        for (&id, expr) in &mut skewed.schedule {
            *expr = &*expr + self.by.expr(scop, StatementName(id))?;
            if expr
                .terms()
                .iter()
                .any(|term| term.coefficient.abs() > MAX_FACTOR)
            {
                return Err(format!("a factor passes the limit of {MAX_FACTOR}").into());
            }
        }
        let new = schedule.replacing(found.node, Tree::Loop(skewed));
        let names = |schedule: &Schedule, id| {
            let loops = trees::loops_around(scop, &schedule.tree, id)?;
            Some(loops.iter().map(|one| one.iterator).collect::<Vec<_>>())
        };
        let mut inside = found.inner.schedule.keys();
        if inside.any(|&id| names(&new, id) != names(schedule, id)) {
            return Err("a loop cannot be skewed by its own iterator, or by that of a loop that is skewed by it".into());
        }
        Ok(new)
    }
}

impl Display for Skew {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "skew {} by {}", self.at, self.by)
    }
}
