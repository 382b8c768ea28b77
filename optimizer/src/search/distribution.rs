//! Loop distribution and fusion: which neighbouring components of the dependence graph share their next loop.

use itertools::Itertools;
use lory_cost::{Candidate, Position};
use lory_scop::StmtId;

use super::Search;

/// With more strongly connected components than this, only those of one source loop are fused.
const MAX_FUSED_COMPONENTS: usize = 5;

/// Schedules, one after the other, for the first few strongly connected components of a level.
#[derive(Default)]
struct Distribution {
    score: f64,
    runs: Vec<Candidate>,
}

impl<'a> Search<'_, 'a> {
    /// Cuts the ordered components into runs, each of which shares its next loop.
    pub(super) fn best_distribution(&self, at: &Position<'a>) -> Option<Candidate> {
        let components = at.level.components();
        let members = |range: std::ops::Range<usize>| {
            components[range]
                .concat()
                .into_iter()
                .sorted()
                .collect_vec()
        };
        // Each nest is solved alone first, or the fusions of the first few could use up the moves of the others.
        if at.outer.is_empty() {
            for component in 0..components.len() {
                let alone = self.cost.restricted(at, &members(component..component + 1));
                if alone.level.key.free.values().all(|free| !free.is_empty()) {
                    self.best_together(&alone);
                }
            }
        }
        // For each number of components, the best runs that cover them.
        let mut covers = vec![Some(Distribution::default())];
        for end in 1..=components.len() {
            let mut best: Option<Distribution> = None;
            for start in (0..end)
                .rev()
                .filter(|&start| start + 1 == end || self.may_fuse(at, start, end))
            {
                let Some(before) = &covers[start] else {
                    continue;
                };
                let (group, earlier) = (members(start..end), members(0..start));
                let Some(expansion) =
                    self.cost
                        .expansion_cycles(&[&earlier, &group], &at.level, &at.setting)
                else {
                    continue;
                };
                let inner = self.cost.restricted(at, &group);
                let Some(mut run) = self
                    .cost
                    .statement(&inner)
                    .or_else(|| self.best_together(&inner))
                else {
                    continue;
                };
                run.cycles += expansion;
                let score = before.score + self.score(&run, at);
                if best.as_ref().is_none_or(|known| score < known.score) {
                    let runs = before.runs.iter().cloned().chain([run]).collect();
                    best = Some(Distribution { score, runs });
                }
            }
            covers.push(best);
        }
        covers
            .pop()
            .flatten()
            .map(|whole| Candidate::sequence(whole.runs))
    }

    fn may_fuse(&self, at: &Position, start: usize, end: usize) -> bool {
        let (level, components) = (&at.level, at.level.components());
        let next_loop = |&id: &StmtId| {
            level
                .free_dims(id)
                .next()
                .map(|dim| self.cost.scop.statements[id].loops[dim])
        };
        let loop_of = |index: usize| {
            components
                .get(index)
                .and_then(|component| component.iter().map(next_loop).all_equal_value().ok())
                .flatten()
        };
        if components[start..end]
            .iter()
            .flatten()
            .any(|id| next_loop(id).is_none())
        {
            return false;
        }
        let in_one_loop = loop_of(start).is_some() && (start..end).map(loop_of).all_equal();
        let is_whole_loop = in_one_loop
            && loop_of(end) != loop_of(start)
            && (start == 0 || loop_of(start - 1) != loop_of(start));
        let arrays = |index: usize| {
            components[index]
                .iter()
                .flat_map(|id| &self.cost.profiles[id.0].references)
                .map(|reference| reference.array)
        };
        let shares_data = || {
            (start + 1..end).all(|index| {
                loop_of(index) == loop_of(index - 1)
                    || arrays(index)
                        .any(|array| (start..index).any(|other| arrays(other).contains(&array)))
            })
        };
        let is_affordable = !self.is_out_of_moves();
        let nests = (components.iter())
            .filter(|component| next_loop(&component[0]).is_some())
            .count();
        let is_promising = nests <= MAX_FUSED_COMPONENTS || end - start == nests;
        is_whole_loop
            || (is_affordable
                && is_promising
                && (in_one_loop
                    || (self.options.fusion && at.setting.edge.is_none() && shares_data())))
    }
}
