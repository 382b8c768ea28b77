//! Finds the legal choices for the next dimension of a schedule: an iterator for each statement, with a skew and
//! shifts if the dimension belongs to a band of tiles.
//!
//! In `a[t][i] = a[t - 1][i + 1]`, the dependence has distance 1 along `t` and -1 along `i`. So `t` can be the
//! outer loop and `i` cannot. Skewed to `i + t`, the second distance is 0, and the two form a permutable band.
//!
//! The anchor statement's iterator is given. Those of the others are found by backtracking, the likeliest first.

use std::collections::BTreeMap;

use itertools::Itertools;
use lory_cost::{Choice, CostModel, Level, Stride};
use lory_schedule::plan::ScheduleDim;
use lory_scop::{Expr, Minimum, Scop, StmtId};

/// The assignments of iterators that are tried for one schedule dimension.
const MAX_ATTEMPTS: usize = 64;

/// Adds `factor` times `base` to a schedule dimension.
#[derive(Clone, Copy)]
pub struct Skew<'r> {
    pub base: &'r ScheduleDim,
    pub factor: i128,
}

/// What a schedule dimension may be made of.
#[derive(Clone, Copy)]
pub enum Freedom<'r> {
    /// One iterator that no loop has taken yet.
    Loop,
    /// Any iterator or none, shifted, and perhaps skewed.
    Band(Option<Skew<'r>>),
}

/// The least distance of the dependences between two statements, before shifts.
struct LeastDistance {
    source: StmtId,
    target: StmtId,
    least: i64,
}

/// A schedule dimension in the making.
struct Assignment<'s, 'a> {
    scop: &'s Scop,
    level: &'s Level<'a>,
    freedom: Freedom<'s>,
    /// The dimensions to try for each statement, the likeliest first.
    options: Vec<(StmtId, Vec<Option<usize>>)>,
    schedule: ScheduleDim,
    dims: BTreeMap<StmtId, usize>,
    distances: Vec<LeastDistance>,
    attempts: usize,
}

/// The deepest and heaviest statement of a level. Its iterators are the candidates for the next schedule
/// dimension, and the other statements follow it.
pub fn anchor(cost: &CostModel, level: &Level) -> StmtId {
    let weight =
        |id: &StmtId| (cost.profiles[id.0].instances() * cost.profiles[id.0].size as f64) as u64;
    level
        .group
        .iter()
        .copied()
        .rev()
        .max_by_key(|id| (level.free_dims(*id).count(), weight(id)))
        .expect("a level has a statement")
}

/// The loops that can come next, the one that is best outermost first.
pub fn loop_choices<'a>(cost: &CostModel<'a>, level: &Level<'a>) -> Vec<Choice> {
    let anchor = anchor(cost, level);
    let dims = level.free_dims(anchor).sorted_by_key(|&dim| {
        std::cmp::Reverse(
            cost.profiles[anchor.0].spread(dim)
                + 100 * u32::from(cost.profiles[anchor.0].repeats_along(dim)),
        )
    });
    dims.filter_map(|dim| find_schedule_dim(cost, level, anchor, dim, Freedom::Loop))
        .map(|choice| ascending(cost, choice))
        .collect()
}

/// Turns a parallel loop that walks backwards through memory around.
fn ascending(cost: &CostModel, mut choice: Choice) -> Choice {
    let strides = choice.dims.iter().flat_map(|(id, &dim)| {
        cost.profiles[id.0]
            .references
            .iter()
            .filter(|reference| !reference.takes_no_cache)
            .map(move |reference| reference.strides[dim])
    });
    let count = |wanted: Stride| strides.clone().filter(|&stride| stride == wanted).count();
    if choice.parallel && count(Stride::Backward) > count(Stride::Unit) {
        choice
            .schedule
            .values_mut()
            .for_each(|expr| *expr = -&*expr);
    }
    choice
}

pub fn find_schedule_dim<'a>(
    cost: &CostModel<'a>,
    level: &Level<'a>,
    anchor: StmtId,
    dim: usize,
    freedom: Freedom,
) -> Option<Choice> {
    let others = level
        .group
        .iter()
        .filter(|&&id| id != anchor)
        .map(|&id| (id, matching_dims(cost, level, anchor, dim, id, freedom)));
    let options = std::iter::once((anchor, vec![Some(dim)]))
        .chain(others)
        .collect_vec();

    let mut assignment = Assignment {
        scop: cost.scop,
        level,
        freedom,
        options,
        schedule: ScheduleDim::new(),
        dims: BTreeMap::new(),
        distances: Vec::new(),
        attempts: 0,
    };
    let may_come_next = |(id, dim): (&StmtId, &usize)| {
        !cost.profiles[id.0].domain.windows.contains(*dim)
            || level.free_dims(*id).all(|free| free >= *dim)
    };
    let schedule = assignment.extend(0).filter(|_| {
        assignment.dims.iter().all(may_come_next) || !matches!(freedom, Freedom::Loop)
    })?;
    Some(level.choice(schedule, assignment.dims))
}

fn matching_dims(
    cost: &CostModel,
    level: &Level,
    anchor: StmtId,
    anchor_dim: usize,
    id: StmtId,
    freedom: Freedom,
) -> Vec<Option<usize>> {
    let (anchor_statement, statement) = (&cost.scop.statements[anchor], &cost.scop.statements[id]);
    let (anchor_profile, profile) = (&cost.profiles[anchor.0], &cost.profiles[id.0]);
    let moves_alike = |dim: usize| {
        let pairs = itertools::iproduct!(&anchor_profile.references, &profile.references)
            .filter(|(a, b)| a.array == b.array);
        pairs
            .filter(|(a, b)| {
                a.steps
                    .iter()
                    .zip(&b.steps)
                    .any(|(a, b)| a[anchor_dim] != 0.0 && b[dim] != 0.0)
            })
            .count()
    };
    let writes_alike = |dim: usize| {
        itertools::iproduct!(&anchor_profile.references, &profile.references).any(|(a, b)| {
            a.writes
                && b.writes
                && a.array == b.array
                && a.steps
                    .iter()
                    .zip(&b.steps)
                    .all(|(a, b)| a[anchor_dim] == b[dim])
        })
    };
    let is_free = |dim: usize| level.free_dims(id).contains(&dim);
    let likeness = |&dim: &usize| {
        std::cmp::Reverse((
            statement.loops[dim] == anchor_statement.loops[anchor_dim],
            is_free(dim),
            writes_alike(dim),
            moves_alike(dim),
            dim == anchor_dim,
        ))
    };
    match freedom {
        Freedom::Loop => level
            .free_dims(id)
            .sorted_by_key(likeness)
            .map(Some)
            .collect(),
        Freedom::Band(_) => (0..statement.loops.len())
            .sorted_by_key(likeness)
            .map(Some)
            .chain([None])
            .collect(),
    }
}

impl Assignment<'_, '_> {
    /// Assigns the statements from `index` on.
    fn extend(&mut self, index: usize) -> Option<ScheduleDim> {
        let Some((id, options)) = self.options.get(index).cloned() else {
            return self.shifted();
        };
        for dim in options {
            self.attempts += 1;
            if self.attempts > MAX_ATTEMPTS + self.options.len() {
                return None;
            }
            let counter = dim.map_or(Expr::default(), |dim| {
                self.scop.statements[id].loops[dim].into()
            });
            let skew = if let Freedom::Band(Some(Skew { base, factor })) = self.freedom {
                &base[&id] * factor
            } else {
                Expr::default()
            };
            self.schedule.insert(id, counter + skew);
            let known = self.distances.len();
            if self.measure(id)
                && let Some(schedule) = self.extend(index + 1)
            {
                self.dims.extend(dim.map(|dim| (id, dim)));
                return Some(schedule);
            }
            self.distances.truncate(known);
        }
        self.schedule.remove(&id);
        None
    }

    /// A band may shift any two statements against each other. A loop may do so only for statements of different source
    /// nests, and only if it is innermost for no statement.
    fn may_shift(&self, source: StmtId, target: StmtId) -> bool {
        let has_rows = |id: StmtId| self.level.free_dims(id).count() > 1;
        match self.freedom {
            Freedom::Band(_) => source != target,
            Freedom::Loop => {
                self.scop.statements[source].common_depth(&self.scop.statements[target]) == 0
                    && self.level.group.iter().copied().all(has_rows)
            }
        }
    }

    /// Records the distances between `id` and the statements before it. False if no shift can mend one.
    fn measure(&mut self, id: StmtId) -> bool {
        let links = self
            .schedule
            .keys()
            .flat_map(|&other| [(id, other), (other, id)])
            .unique()
            .collect_vec();
        for (source, target) in links {
            match self.level.graph.least_distance(
                &self.schedule,
                (source, target),
                matches!(self.freedom, Freedom::Band(_)),
            ) {
                Minimum::Unbounded => return false,
                Minimum::AtLeast(least) if least < 0 && !self.may_shift(source, target) => {
                    return false;
                }
                Minimum::AtLeast(least) => self.distances.push(LeastDistance {
                    source,
                    target,
                    least,
                }),
                Minimum::Empty => {}
            }
        }
        true
    }

    /// The schedule dimension with the least shifts that leave no distance negative, by Bellman and Ford.
    fn shifted(&self) -> Option<ScheduleDim> {
        const MAX_SHIFT: i64 = 64;
        let mut shifts: BTreeMap<StmtId, i64> = self.schedule.keys().map(|&id| (id, 0)).collect();
        for _ in 0..=self.schedule.len() {
            let mut changed = false;
            for &LeastDistance {
                source,
                target,
                least,
            } in &self.distances
            {
                let needed = shifts[&source].saturating_sub(least);
                if shifts[&target] < needed {
                    shifts.insert(target, needed);
                    changed = true;
                }
            }
            if !changed {
                let is_modest = shifts.values().all(|&shift| shift <= MAX_SHIFT);
                return is_modest.then(|| {
                    self.schedule
                        .iter()
                        .map(|(id, expr)| (*id, expr + i128::from(shifts[id])))
                        .collect()
                });
            }
        }
        None
    }
}
