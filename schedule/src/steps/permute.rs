//! `permute S1 i2 i1` puts loops around a statement in this order, outermost first. They must be perfectly nested, and
//! those between them keep their places.
//!
//! ```text
//! for (i1) for (i2) S1;    ->    for (i2) for (i1) S1;
//! ```

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use lory_scop::Scop;

use super::{Refusal, Step};
use crate::names::{IteratorName, LoopName, StatementName};
use crate::plan::Tree;
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Debug)]
pub struct Permute {
    pub statement: StatementName,
    pub order: Vec<IteratorName>,
}

impl Step for Permute {
    fn parse(words: &mut Words) -> Parsed<Self> {
        Ok(Permute {
            statement: StatementName::parse(words)?,
            order: IteratorName::parse_list(words)?,
        })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let (tree, statement) = (&schedule.tree, self.statement);
        let find =
            |&iterator: &IteratorName| trees::find_loop(scop, tree, LoopName(statement, iterator));
        let named: Vec<_> = self.order.iter().map(find).try_collect()?;
        let path = trees::path(tree, statement.0).collect_vec();
        let is_named = |node| named.iter().any(|one| std::rc::Rc::ptr_eq(one.node, node));
        let places = path.iter().positions(|node| is_named(node)).collect_vec();
        let (first, last) = (places[0], places[places.len() - 1]);
        trees::require_plain_loops(tree, path[first])?;
        if !path[first..last]
            .iter()
            .all(|node| matches!(***node, Tree::Loop(_)))
        {
            return Err("the loops are not perfectly nested; distribute them first".into());
        }
        let mut permuted = path.clone();
        for (&place, one) in places.iter().zip(&named) {
            permuted[place] = one.node;
        }
        let nest = permuted[first..=last].iter().rev();
        let nest = nest.fold(path[last + 1].clone(), |body, node| {
            trees::with_body(node, body)
        });
        Ok(schedule.replacing(path[first], nest))
    }
}

impl Display for Permute {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(
            out,
            "permute {} {}",
            self.statement,
            self.order.iter().format(" ")
        )
    }
}
