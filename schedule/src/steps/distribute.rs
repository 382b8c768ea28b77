//! `distribute S0.i0 into S0 | S1` gives each group of statements its own copy of a loop, in the order of the groups.
//! Statements that no group names come last.
//!
//! ```text
//! for (i0) { S0; S1; }    ->    for (i0) S0;
//!                               for (i0) S1;
//! ```

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::{LoopName, StatementName};
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Distribute {
    pub at: LoopName,
    pub groups: Vec<Vec<StatementName>>,
}

impl Step for Distribute {
    fn parse(words: &mut Words) -> Parsed<Self> {
        let at = LoopName::parse(words)?;
        words.expect("into")?;
        let groups = words.separated("|", StatementName::parse_list)?;
        Ok(Distribute { at, groups })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let node = trees::find_loop(scop, &schedule.tree, self.at)?.node;
        trees::require_plain_loops(&schedule.tree, node)?;
        let (mut rest, mut copies) = (node.statements(), Vec::new());
        for group in &self.groups {
            if let Some(stranger) = group.iter().find(|name| !rest.contains(&name.0)) {
                return Err(
                    format!("{stranger} is not in {}, or is in two groups", self.at).into(),
                );
            }
            let group = StatementName::ids(group, scop)?;
            rest.retain(|id| !group.contains(id));
            copies.extend(trees::restricted(node, &group));
        }
        copies.extend(trees::restricted(node, &rest));
        Ok(schedule.replacing(node, trees::sequence(copies)))
    }
}

impl Display for Distribute {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let groups = self.groups.iter().map(|group| group.iter().join(" "));
        write!(out, "distribute {} into {}", self.at, groups.format(" | "))
    }
}
