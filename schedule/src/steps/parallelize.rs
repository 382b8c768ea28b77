//! `parallelize S0.i0` shares a loop's iterations out among threads. In place of a loop, it takes the outermost tiles
//! or the kernel around a statement:
//!
//! | Step | What runs at once |
//! |---|---|
//! | `parallelize S0 tiles 1` | The tiles along their second dimension |
//! | `parallelize S0 wavefront 0` | The tiles whose numbers along the first two dimensions have the same sum |
//! | `parallelize S0 columns` | A kernel's strips of columns |
//!
//! Then may follow `uneven`, to hand the work out dynamically; `reducing S0`, to give reductions partial results; and
//! `if instances S0 >= 100000`, to use threads only from that [size](Size) on.

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use lory_scop::{Cond, Scop};

use super::{Refusal, Step};
use crate::names::{IteratorName, LoopName, StatementName};
use crate::plan::{Kernel, Loop, TileThreads, Tiles, Tree};
use crate::schedule::{Schedule, Threads};
use crate::sizes::Size;
use crate::syntax::{Parsed, Words};
use crate::trees;

#[derive(Clone, Debug)]
pub struct Parallelize {
    statement: StatementName,
    shared: Shared,
    threads: Threads,
    /// The program has no threads, so the step does nothing.
    is_ignored: bool,
}

#[derive(Clone, Copy, Debug)]
enum Shared {
    Loop(IteratorName),
    Tiles(usize),
    Wavefront(usize),
    Columns,
}

impl Parallelize {
    /// The step that gave `node` its threads, if it has any. If it is a loop, it runs along `iterator` of `statement`.
    pub fn of(
        node: &Tree,
        statement: StatementName,
        iterator: Option<IteratorName>,
        threads: &Threads,
    ) -> Option<Parallelize> {
        let shared = match node {
            Tree::Loop(Loop { threads: true, .. }) => Shared::Loop(iterator?),
            Tree::Tiles(tiles) => match tiles.threads {
                TileThreads::None => return None,
                TileThreads::Along(dim) => Shared::Tiles(dim),
                TileThreads::Wavefront(dim) => Shared::Wavefront(dim),
            },
            Tree::Kernel(Kernel { threads: true, .. }) => Shared::Columns,
            _ => return None,
        };
        Some(Parallelize {
            statement,
            shared,
            threads: threads.clone(),
            is_ignored: false,
        })
    }

    /// The node that is to get threads, and the same with them.
    fn threaded<'t>(
        &self,
        scop: &Scop,
        tree: &'t Rc<Tree>,
    ) -> Result<(&'t Rc<Tree>, Tree), Refusal> {
        let name = self.statement;
        name.statement(scop)?;
        let of_tiles = |threads, last_dim: usize| {
            let tiles = trees::path(tree, name.0).find_map(|node| match &**node {
                Tree::Tiles(tiles) => Some((node, tiles)),
                _ => None,
            });
            let (node, tiles) =
                (tiles.filter(|(_, tiles)| last_dim < tiles.dims.len())).ok_or(format!(
                    "{name} is in no tiles of {} or more dimensions",
                    last_dim + 1
                ))?;
            Ok((
                node,
                Tree::Tiles(Tiles {
                    threads,
                    ..tiles.clone()
                }),
            ))
        };
        match self.shared {
            Shared::Loop(iterator) => {
                let found = trees::find_loop(scop, tree, LoopName(name, iterator))?;
                Ok((
                    found.node,
                    Tree::Loop(Loop {
                        threads: true,
                        ..found.inner.clone()
                    }),
                ))
            }
            Shared::Tiles(dim) => of_tiles(TileThreads::Along(dim), dim),
            Shared::Wavefront(dim) => of_tiles(TileThreads::Wavefront(dim), dim + 1),
            Shared::Columns => {
                let found = trees::path(tree, name.0).find_map(|node| match &**node {
                    Tree::Kernel(kernel) if kernel.columns.is_some() => Some((
                        node,
                        Tree::Kernel(Kernel {
                            threads: true,
                            ..kernel.clone()
                        }),
                    )),
                    _ => None,
                });
                found.ok_or(format!("{name} is in no kernel with columns").into())
            }
        }
    }
}

impl Step for Parallelize {
    fn parse(words: &mut Words) -> Parsed<Self> {
        let statement = StatementName::parse(words)?;
        let shared = if words.accept(".") {
            Shared::Loop(IteratorName::parse(words)?)
        } else if words.accept("tiles") {
            Shared::Tiles(words.number(0..=u8::MAX)?.into())
        } else if words.accept("wavefront") {
            Shared::Wavefront(words.number(0..=u8::MAX)?.into())
        } else if words.accept("columns") {
            Shared::Columns
        } else {
            return Err(words.expected("'.', 'tiles', 'wavefront' or 'columns'"));
        };
        let is_uneven = words.accept("uneven");
        let reductions = words
            .accept("reducing")
            .then(|| StatementName::parse_list(words));
        let reductions = reductions.transpose()?.unwrap_or_default();
        let threads = Threads {
            least: words.accept("if").then(|| Size::parse(words)).transpose()?,
            is_uneven,
            reductions: reductions.iter().map(|name| name.0).collect(),
        };
        Ok(Parallelize {
            statement,
            shared,
            threads,
            is_ignored: false,
        })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        if self.is_ignored {
            return Ok(schedule.clone());
        }
        let (node, threaded) = self.threaded(scop, &schedule.tree)?;
        let inside = node.statements();
        if inside.iter().any(|id| schedule.threads.contains_key(id)) {
            return Err("threads cannot nest".into());
        }
        for &id in &self.threads.reductions {
            if !inside.contains(&id) || scop.statements[id].reduction(&scop.operations).is_none() {
                return Err(format!(
                    "{} is no reduction in there that may be reordered",
                    StatementName(id)
                )
                .into());
            }
        }
        if let Some(size) = &self.threads.least {
            size.test(scop, &Cond::FALSE)?;
        }
        let mut new = schedule.replacing(node, threaded);
        (new.threads).extend(inside.into_iter().map(|id| (id, self.threads.clone())));
        Ok(new)
    }

    fn serial(&self) -> Option<Arc<dyn Step>> {
        Some(Arc::new(Parallelize {
            is_ignored: true,
            ..self.clone()
        }))
    }
}

impl Display for Parallelize {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "parallelize {}", self.statement)?;
        match self.shared {
            Shared::Loop(iterator) => write!(out, ".{iterator}"),
            Shared::Tiles(dim) => write!(out, " tiles {dim}"),
            Shared::Wavefront(dim) => write!(out, " wavefront {dim}"),
            Shared::Columns => write!(out, " columns"),
        }?;
        let Threads {
            least,
            is_uneven,
            reductions,
        } = &self.threads;
        if *is_uneven {
            write!(out, " uneven")?;
        }
        if !reductions.is_empty() {
            write!(
                out,
                " reducing {}",
                StatementName::list(reductions).iter().format(" ")
            )?;
        }
        least.iter().try_for_each(|size| write!(out, " if {size}"))
    }
}
