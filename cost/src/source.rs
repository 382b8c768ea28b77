//! The source's own order as a schedule, priced as LLVM will compile it.

use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::plan::Mode;
use lory_scop::StmtId;

use crate::reference::Stride;
use crate::setting::Setting;
use crate::{Candidate, CostModel, Position};

impl<'a> CostModel<'a> {
    /// The same outermost setting, for the source's loops. Each is as long as its longest statement needs.
    pub fn in_source(&self, setting: &Setting) -> Setting {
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
            shares: Rc::new(shares.collect()),
            ..setting.clone()
        }
    }

    pub fn source_order(&self, top: &Position<'a>) -> Candidate {
        self.original(&Position {
            setting: self.in_source(&top.setting),
            ..top.clone()
        })
    }

    fn original(&self, at: &Position<'a>) -> Candidate {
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
        Candidate::sequence(runs.map(schedule).collect())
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
            let packs = self.may_vectorize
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
}
