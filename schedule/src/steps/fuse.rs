//! `fuse S0.i0, S1.i1` makes one loop of neighbours, which are named in the order in which they run.
//!
//! ```text
//! for (i0) S0;    ->    for (c) { S0[i0 = c]; S1[i1 = c]; }
//! for (i1) S1;
//! ```

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::LoopName;
use crate::plan::{Loop, Tree};
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Fuse(pub Vec<LoopName>);

impl Step for Fuse {
    fn parse(words: &mut Words) -> Parsed<Self> {
        words.separated(",", LoopName::parse).map(Fuse)
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let tree = &schedule.tree;
        let loops: Vec<_> = (self
            .0
            .iter()
            .map(|&name| trees::find_loop(scop, tree, name)))
        .try_collect()?;
        let above =
            trees::path(tree, self.0[0].0.0).take_while(|node| !Rc::ptr_eq(node, loops[0].node));
        let parent = above.last().unwrap_or(tree);
        let mut nests = trees::siblings(parent).to_vec();
        let are_named = |run: &[Rc<Tree>]| {
            run.iter()
                .zip(&loops)
                .all(|(nest, one)| Rc::ptr_eq(nest, one.node))
        };
        let Some(first) = nests
            .windows(loops.len())
            .position(are_named)
            .filter(|_| loops.len() > 1)
        else {
            return Err("it needs two or more loops that directly follow each other".into());
        };
        (loops.iter()).try_for_each(|one| trees::require_plain_loops(tree, one.node))?;
        if !loops.iter().map(|one| one.inner.mode).all_equal() {
            return Err("the loops are not vectorized and unrolled alike".into());
        }
        let fused = Loop {
            schedule: loops
                .iter()
                .flat_map(|one| one.inner.schedule.clone())
                .collect(),
            body: trees::sequence(loops.iter().map(|one| one.inner.body.clone())),
            ..*loops[0].inner
        };
        nests.splice(first..first + loops.len(), [Rc::new(Tree::Loop(fused))]);
        Ok(schedule.replacing(parent, trees::sequence(nests)))
    }
}

impl Display for Fuse {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "fuse {}", self.0.iter().format(", "))
    }
}
