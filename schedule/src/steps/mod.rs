//! The steps of a script. Each has a file, with its syntax and an example at the head.
//!
//! A step refuses only what has no meaning. Whether the dependences allow its result is the checker's to say.

mod distribute;
mod fuse;
mod kernel;
mod order;
mod parallelize;
mod permute;
mod require;
mod reverse;
mod shift;
mod skew;
mod tile;
mod unroll;
mod vectorize;

use std::fmt::{Debug, Display};
use std::sync::Arc;

use itertools::Itertools;
use lory_scop::Scop;

use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};

pub use kernel::convex_domain;
pub use tile::{Nests, SizedDimension, Tile};
pub(crate) use {
    distribute::Distribute, fuse::Fuse, kernel::MakeKernel, order::Order, parallelize::Parallelize,
    permute::Permute, require::Require, reverse::Reverse, shift::Shift, skew::Skew, unroll::Unroll,
    vectorize::Vectorize,
};

/// It prints as the line that it is parsed from.
pub(crate) trait Step: Debug + Display + Send + Sync {
    /// Reads what follows the step's name.
    fn parse(words: &mut Words) -> Parsed<Self>
    where
        Self: Sized;

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal>;

    /// What takes its place in a program without threads, if that is something else.
    fn serial(&self) -> Option<Arc<dyn Step>> {
        None
    }
}

type Parser = fn(&mut Words) -> Parsed<Arc<dyn Step>>;

const STEPS: &[(&str, Parser)] = &[
    ("distribute", parser::<Distribute>),
    ("order", parser::<Order>),
    ("fuse", parser::<Fuse>),
    ("permute", parser::<Permute>),
    ("reverse", parser::<Reverse>),
    ("skew", parser::<Skew>),
    ("shift", parser::<Shift>),
    ("tile", parser::<Tile>),
    ("kernel", parser::<MakeKernel>),
    ("unroll", parser::<Unroll>),
    ("vectorize", parser::<Vectorize>),
    ("parallelize", parser::<Parallelize>),
    ("require", parser::<Require>),
];

fn parser<S: Step + 'static>(words: &mut Words) -> Parsed<Arc<dyn Step>> {
    Ok(Arc::new(S::parse(words)?))
}

pub(crate) fn parse(line: &str) -> Parsed<Arc<dyn Step>> {
    let mut words = Words::new(line);
    let Some((_, parser)) = STEPS.iter().find(|(name, _)| words.accept(name)) else {
        let names = STEPS.iter().map(|(name, _)| name).join(", ");
        return Err(words.expected(&format!("a step ({names})")));
    };
    let step = parser(&mut words)?;
    words.end().and(Ok(step))
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Illegal(String),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Refusal {
        Refusal::Illegal(cause)
    }
}

impl From<&str> for Refusal {
    fn from(cause: &str) -> Refusal {
        Refusal::Illegal(cause.into())
    }
}
