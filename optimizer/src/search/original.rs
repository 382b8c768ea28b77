//! The source's own order as a schedule, and the price of a given schedule.

use std::rc::Rc;

use itertools::Itertools;
use lory_scop::plan::{Mode, Row, Tree};
use lory_scop::{StmtId, Var};

use super::rows::Choice;
use super::{Candidate, Position, Search};

impl<'a> Search<'a> {
    pub(super) fn original(&self, at: &Position<'a>) -> Candidate {
        let depth = at.outer.len();
        let next_loop = |id: &StmtId| self.scop.statements[*id].loops.get(depth).copied();
        let runs = at.level.group.chunk_by(|a, b| next_loop(a).is_some() && next_loop(a) == next_loop(b));
        let schedule = |run: &[StmtId]| {
            let inner = self.part(at, run);
            let found = next_loop(&run[0]).map_or_else(
                || self.statement(&inner),
                |id| {
                    self.looped(
                        &inner,
                        &self.choice_of(&inner, &run.iter().map(|&own| (own, id.into())).collect()),
                        Mode::Sequential,
                        |body| Some(self.original(body)),
                    )
                },
            );
            found.expect("the source's order is a schedule")
        };
        Search::sequence(runs.map(schedule).collect())
    }

    pub(super) fn choice_of(&self, at: &Position, row: &Row) -> Rc<Choice> {
        // In a skewed row, the dimension that it runs along is the inner one.
        let dim = |id: &StmtId| {
            self.scop.statements[*id].loops.iter().rposition(|&own| row[id].uses(Var::Counter(own)))
        };
        Rc::new(self.choice(
            &at.level,
            row.clone(),
            at.level.group.iter().filter_map(|id| Some((*id, dim(id)?))).collect(),
        ))
    }

    pub(super) fn part_of(&self, at: &Position<'a>, part: &Tree) -> Position<'a> {
        self.part(at, &part.statements().into_iter().sorted().collect_vec())
    }

    /// The cycles of `tree` in another setting than it was found for.
    pub(super) fn price(&self, tree: &Tree, at: &Position<'a>) -> f64 {
        let priced = |inner: &Rc<Tree>, at: &Position<'a>| {
            Some(Candidate { tree: inner.clone(), cycles: self.price(inner, at), size: 0 })
        };
        let found = match tree {
            Tree::Statement(_) => self.statement(at),
            Tree::Sequence(parts) => {
                return parts.iter().map(|part| self.price(part, &self.part_of(at, part))).sum();
            }
            Tree::Loop(inner) => {
                self.looped(at, &self.choice_of(at, &inner.row), inner.mode, |body| priced(&inner.body, body))
            }
            Tree::Tiles(tiles) => self.tiled(
                at,
                &tiles.dims.iter().map(|dim| (self.choice_of(at, &dim.row), dim.size)).collect_vec(),
                |body| priced(&tiles.body, body),
            ),
            Tree::Kernel(kernel) => return self.kernel_cycles(kernel, at),
        };
        found.map_or(f64::INFINITY, |found| found.cycles)
    }
}
