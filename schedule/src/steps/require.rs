//! `require length S1 i0 >= 16 or threads` adds a test of the problem's [size](crate::Size) to the run-time check.
//! Where it fails, the original loops run.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use lory_scop::{Cond, Scop};

use super::{Refusal, Step};
use crate::schedule::Schedule;
use crate::sizes::{Requirement, Size};
use crate::syntax::{Parsed, Words};

#[derive(Debug)]
pub struct Require(pub Requirement);

impl Step for Require {
    fn parse(words: &mut Words) -> Parsed<Self> {
        words.separated("or", Size::parse).map(Require)
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        for size in &self.0 {
            size.test(scop, &Cond::FALSE)?;
        }
        let mut new = schedule.clone();
        new.requirements.push(self.0.clone());
        Ok(new)
    }
}

impl Display for Require {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "require {}", self.0.iter().format(" or "))
    }
}
