//! `order S2 S0` rearranges nests that run one after the other. Each is named by one of its statements, and those that
//! are not named keep their places.
//!
//! ```text
//! for (i0) S0;          for (i0) S2;
//! for (i0) S1;    ->    for (i0) S1;
//! for (i0) S2;          for (i0) S0;
//! ```

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::StatementName;
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Order(pub Vec<StatementName>);

impl Step for Order {
    fn parse(words: &mut Words) -> Parsed<Self> {
        StatementName::parse_list(words).map(Order)
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let ids = StatementName::ids(&self.0, scop)?;
        let common = trees::path(&schedule.tree, ids[0])
            .take_while(|node| ids.iter().all(|&id| node.contains(id)));
        let parent = common.last().expect("the root holds all");
        let nests = trees::siblings(parent);
        let place = |&id| nests.iter().position(|nest| nest.contains(id));
        let places = ids.iter().filter_map(place).collect_vec();
        if !places.iter().all_unique() {
            return Err("two of the statements are in one nest".into());
        }
        let mut ordered = nests.to_vec();
        for (&from, &to) in places.iter().zip(places.iter().sorted()) {
            ordered[to] = nests[from].clone();
        }
        Ok(schedule.replacing(parent, trees::sequence(ordered)))
    }
}

impl Display for Order {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "order {}", self.0.iter().format(" "))
    }
}
