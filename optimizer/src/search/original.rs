//! The source's own order as a schedule, and the price of a given schedule.

use std::rc::Rc;

use itertools::Itertools;
use lory_scop::plan::{Mode, ScheduleDim, Tree};
use lory_scop::{StmtId, Var};

use super::choices::Choice;
use super::profile::Stride;
use super::setting::Setting;
use super::tiling::TileChoice;
use super::{Candidate, Position, Search};

impl<'a> Search<'a> {
    /// The same outermost setting, for the source's loops. Each is as long as its longest statement needs.
    pub(super) fn in_source(&self, setting: &Setting) -> Setting {
        let statement = |id: &StmtId| &self.scop.statements[*id];
        let lengths = setting
            .extents
            .iter()
            .flat_map(|(id, extents)| statement(id).loops.iter().zip(extents));
        let longest = lengths.into_grouping_map().max();
        let share = |id: &StmtId| {
            let lengths = statement(id).loops.iter().zip(&setting.extents[id]);
            lengths
                .map(|(around, &length)| length as f64 / *longest[around] as f64)
                .product::<f64>()
        };
        // The pieces of a statement that a rewrite has split never run in the same iteration.
        let filled = setting.extents.keys().map(|id| {
            (
                statement(id).position,
                share(id) * self.profiles[id.0].domain.density,
            )
        });
        let of_all_pieces = filled.into_grouping_map().sum();
        let shares = setting.extents.iter().map(|(id, extents)| {
            let repeats = extents
                .last()
                .filter(|_| self.profiles[id.0].is_overwritten)
                .map_or(1.0, |&length| length as f64);
            (
                *id,
                (share(id) / repeats / of_all_pieces[&statement(id).position].max(1.0)).into(),
            )
        });
        Setting {
            is_source: true,
            shares_in_source: Rc::new(shares.collect()),
            ..setting.clone()
        }
    }

    pub(super) fn original(&self, at: &Position<'a>) -> Candidate {
        let depth = at.outer.len();
        let next_loop = |id: &StmtId| self.scop.statements[*id].loops.get(depth).copied();
        let runs = at
            .level
            .group
            .chunk_by(|a, b| next_loop(a).is_some() && next_loop(a) == next_loop(b));
        let schedule = |run: &[StmtId]| {
            let inner = self.restricted(at, run);
            let found = next_loop(&run[0]).map_or_else(
                || self.statement(&inner),
                |id| {
                    let schedule = run.iter().map(|&statement| (statement, id.into()));
                    let choice = self.choice_of(&inner, &schedule.collect());
                    // A body may be too large to jam.
                    [self.source_mode(run, depth), Mode::Sequential]
                        .into_iter()
                        .dedup()
                        .find_map(|mode| {
                            self.looped(&inner, &choice, mode, |body| Some(self.original(body)))
                        })
                },
            );
            found.expect("the source's order is a schedule")
        };
        Search::sequence(runs.map(schedule).collect())
    }

    /// How the source runs the loop at `depth` around `group`. The SLP vectorizer packs jammed copies whose
    /// elements are neighbours.
    fn source_mode(&self, group: &[StmtId], depth: usize) -> Mode {
        let copies = self.scop.loops[self.scop.statements[group[0]].loops[depth]].jammed;
        if copies == 1 {
            return Mode::Sequential;
        }
        let lanes_of = |id: &StmtId| {
            let profile = &self.profiles[id.0];
            let mut strides = profile
                .references
                .iter()
                .map(|reference| reference.strides[depth]);
            let packs = self.options.vectorize
                && profile.vectorizes()
                && strides.all(|stride| matches!(stride, Stride::Still | Stride::Unit));
            if packs {
                self.machine.lanes(profile.widest_bytes)
            } else {
                1
            }
        };
        match group.iter().map(lanes_of).fold(copies, num_integer::gcd) {
            1 => Mode::Jammed { copies },
            lanes => Mode::Vector {
                lanes,
                copies: copies / lanes,
            },
        }
    }

    pub(super) fn choice_of(&self, at: &Position, schedule: &ScheduleDim) -> Rc<Choice> {
        // A skewed schedule dimension such as `i + 2 * t` runs along its innermost iterator.
        let dim = |id: &StmtId| {
            self.scop.statements[*id]
                .loops
                .iter()
                .rposition(|&around| schedule[id].uses(Var::Counter(around)))
        };
        let new = || {
            let dims = at
                .level
                .group
                .iter()
                .filter_map(|id| Some((*id, dim(id)?)))
                .collect();
            Rc::new(self.choice(&at.level, schedule.clone(), dims))
        };
        at.level
            .priced_dims
            .borrow_mut()
            .entry(schedule.clone())
            .or_insert_with(new)
            .clone()
    }

    pub(super) fn restricted_to(&self, at: &Position<'a>, child: &Tree) -> Position<'a> {
        self.restricted(at, &child.statements().into_iter().sorted().collect_vec())
    }

    /// The cycles of `tree` in another setting than it was found for.
    pub(super) fn price(&self, tree: &Tree, at: &Position<'a>) -> f64 {
        let cycles = self.price_node(tree, at);
        let (indent, whose) = (
            2 * at.outer.len(),
            if at.setting.is_source {
                "source"
            } else {
                "plan"
            },
        );
        log::trace!(
            "{whose:6} {:indent$}{:?}: {cycles:.2} cycles, {:.0} times",
            "",
            at.level.group,
            at.passes
        );
        cycles
    }

    fn price_node(&self, tree: &Tree, at: &Position<'a>) -> f64 {
        let priced = |inner: &Rc<Tree>, at: &Position<'a>| {
            Some(Candidate {
                tree: inner.clone(),
                cycles: self.price(inner, at),
                size: 0,
            })
        };
        let found = match tree {
            Tree::Statement(_) => self.statement(at),
            Tree::Sequence(children) => {
                let (mut cycles, mut earlier) = (0.0, Vec::new());
                for child in children {
                    let inside = self.restricted_to(at, child);
                    let expansion = self.expansion_cycles(
                        &[&earlier, &inside.level.group],
                        &at.level,
                        &at.setting,
                    );
                    cycles += self.price(child, &inside) + expansion.unwrap_or(0.0);
                    earlier.extend(&inside.level.group);
                }
                return cycles;
            }
            Tree::Loop(inner) => self.looped(
                at,
                &self.choice_of(at, &inner.schedule),
                inner.mode,
                |body| priced(&inner.body, body),
            ),
            Tree::Tiles(tiles) => self.tiled(
                at,
                &tiles
                    .dims
                    .iter()
                    .map(|dim| TileChoice {
                        choice: self.choice_of(at, &dim.schedule),
                        size: dim.size,
                    })
                    .collect_vec(),
                |body| priced(&tiles.body, body),
            ),
            Tree::Kernel(kernel) => return self.kernel_cycles(kernel, at),
        };
        found.map_or(f64::INFINITY, |found| found.cycles)
    }
}
