//! `tile S0 S1 along i0 by 32, (i1 + i0, i1 + i0 + 1) by 512` runs the nests of these statements on one box of instances
//! after another. A dimension has one function for all the statements, or one for each. With `inside i0` after the
//! statements, the tiles lie within that loop of the first.
//!
//! ```text
//! for (i0) for (i1) S0;    ->    for (t0 += 32) for (t1 += 512)
//!                                  for (i0 in t0 ..+ 32) for (i1 with i1 + i0 in t1 ..+ 512) S0;
//! ```

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::{Scop, StmtId};

use super::{Refusal, Step};
use crate::names::{Dimension, IteratorName, StatementName};
use crate::plan::{TileDim, TileThreads, Tiles, Tree};
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};
use crate::trees::Run;

pub const MAX_SIZE: u32 = 1 << 30;

#[derive(Debug)]
pub struct Tile {
    pub nests: Nests,
    pub dims: Vec<SizedDimension>,
}

/// `S0 S1`, or `S0 S1 inside i0`.
#[derive(Clone, Debug)]
pub struct Nests {
    pub statements: Vec<StatementName>,
    pub inside: Option<IteratorName>,
}

/// `i0 by 32`
#[derive(Debug)]
pub struct SizedDimension(Dimension, pub u32);

impl Step for Tile {
    fn parse(words: &mut Words) -> Parsed<Self> {
        let nests = Nests::parse(words)?;
        words.expect("along")?;
        let dims = words.separated(",", |words| SizedDimension::parse(words, MAX_SIZE))?;
        Ok(Tile { nests, dims })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let run = self.nests.find(scop, &schedule.tree)?;
        let tiles = Tiles {
            dims: self
                .dims
                .iter()
                .map(|dim| dim.tile_dim(scop, &self.nests))
                .try_collect()?,
            threads: TileThreads::None,
            body: run.body(),
        };
        Ok(schedule.with_tree(run.replaced_in(&schedule.tree, Tree::Tiles(tiles))))
    }
}

impl Nests {
    pub fn parse(words: &mut Words) -> Parsed<Nests> {
        let statements = StatementName::parse_list(words)?;
        let inside = words.accept("inside").then(|| IteratorName::parse(words));
        Ok(Nests {
            statements,
            inside: inside.transpose()?,
        })
    }

    pub fn find<'t>(&self, scop: &Scop, tree: &'t Rc<Tree>) -> Result<Run<'t>, Refusal> {
        Run::find(scop, tree, &self.statements, self.inside)
    }
}

impl SizedDimension {
    pub fn of(scop: &Scop, statements: &[StmtId], dim: &TileDim) -> Self {
        SizedDimension(Dimension::of(scop, statements, &dim.schedule), dim.size)
    }

    pub fn parse(words: &mut Words, most: u32) -> Parsed<Self> {
        Ok(SizedDimension(
            Dimension::parse(words)?,
            words.after("by", 1..=most)?,
        ))
    }

    pub fn tile_dim(&self, scop: &Scop, nests: &Nests) -> Result<TileDim, Refusal> {
        Ok(TileDim {
            schedule: self.0.schedule(scop, &nests.statements)?,
            size: self.1,
        })
    }
}

impl Display for Tile {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(
            out,
            "tile {} along {}",
            self.nests,
            self.dims.iter().format(", ")
        )
    }
}

impl Display for Nests {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}", self.statements.iter().format(" "))?;
        (self.inside.iter()).try_for_each(|iterator| write!(out, " inside {iterator}"))
    }
}

impl Display for SizedDimension {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} by {}", self.0, self.1)
    }
}
