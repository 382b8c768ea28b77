//! Where in a schedule a subtree stands: its statements, the dimensions and dependences that are left to them, and the
//! loops around them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::plan::{ScheduleDim, Tree};
use lory_scop::dependences::DependenceKind;
use lory_scop::{AccessId, Scop, StmtId, Var};

use crate::CostModel;
use crate::dims::Dims;
use crate::graph::Graph;
use crate::loops::{Guards, Innermost};
use crate::recurrences::Recurrences;
use crate::setting::Setting;

/// With more components than this, neighbours from one source loop stay together. LLVM's strength reduction
/// takes time by the square of the loops within a loop.
const MAX_DISTRIBUTED: usize = 32;

/// Statements under the same loops, with what is left to decide for them.
pub struct Level<'a> {
    /// No other level of its model has this number.
    pub id: usize,
    scop: &'a Scop,
    pub key: LevelKey,
    pub group: Vec<StmtId>,
    pub graph: Graph<'a>,
    components: OnceCell<Vec<Vec<StmtId>>>,
    /// The dimensions of the finished schedules that have been priced at this level.
    priced_dims: RefCell<HashMap<ScheduleDim, Rc<Choice>>>,
    pub(crate) guards: OnceCell<Rc<Guards>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LevelKey {
    /// The dimensions that no loop has taken.
    pub free: BTreeMap<StmtId, Dims>,
    /// The schedule dimensions along which each dependence that is not yet carried has distance zero.
    pub(crate) at_distance_zero: BTreeSet<ScheduleDim>,
}

/// A level, with what surrounds it.
#[derive(Clone)]
pub struct Position<'a> {
    pub level: Rc<Level<'a>>,
    pub setting: Setting,
    /// The schedule dimensions of the loops around it, outermost first.
    pub outer: Vec<ScheduleDim>,
    pub innermost: Option<Innermost>,
    /// How often it is passed.
    pub passes: f64,
}

/// A read that waits for a write of an earlier iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecurrentRead {
    pub statement: StmtId,
    pub access: AccessId,
}

/// A legal schedule dimension, with what a loop over it would carry.
#[derive(Clone, Debug)]
pub struct Choice {
    pub schedule: ScheduleDim,
    /// For each statement that moves with `schedule`, the dimension of its domain that it moves along.
    pub dims: BTreeMap<StmtId, usize>,
    /// It carries no dependence.
    pub parallel: bool,
    pub recurrences: Vec<RecurrentRead>,
    /// Caches the result of `CostModel::recurrences`.
    pub(crate) innermost: OnceCell<Recurrences>,
}

impl Level<'_> {
    pub fn free_dims(&self, id: StmtId) -> impl Iterator<Item = usize> + use<> {
        self.key.free[&id].iter()
    }

    /// Whether each statement has one loop left.
    pub fn is_innermost(&self) -> bool {
        self.key.free.values().all(|free| free.len() == 1)
    }

    /// The strongly connected components in a legal order, with neighbours bundled if there are too many.
    pub fn components(&self) -> &[Vec<StmtId>] {
        self.components.get_or_init(|| {
            let components = self
                .graph
                .components(&self.group, |id| self.scop.statements[id].loops.is_empty());
            let place = |id: &StmtId| (&self.scop.statements[*id].loops, self.key.free[id]);
            let may_share = |a: &Vec<StmtId>, b: &Vec<StmtId>| {
                a.iter()
                    .chain(b)
                    .map(place)
                    .all_equal_value()
                    .is_ok_and(|(_, free)| !free.is_empty())
            };
            let size = if components.len() > MAX_DISTRIBUTED {
                components.len().div_ceil(MAX_DISTRIBUTED / 2)
            } else {
                1
            };
            let bundles = components
                .chunk_by(may_share)
                .flat_map(|alike| alike.chunks(size));
            bundles
                .map(|bundle| bundle.concat().into_iter().sorted().collect())
                .collect()
        })
    }

    pub fn choice(&self, schedule: ScheduleDim, dims: BTreeMap<StmtId, usize>) -> Choice {
        let carried = self
            .graph
            .edges
            .iter()
            .filter(|edge| edge.crosses(&schedule))
            .map(|edge| edge.dependence)
            .collect_vec();
        let is_recurrence = |kind| {
            matches!(
                kind,
                DependenceKind::ReadAfterWrite | DependenceKind::Reduction
            )
        };
        let recurrences = carried
            .iter()
            .filter(|dependence| is_recurrence(dependence.kind))
            .map(|dependence| RecurrentRead {
                statement: dependence.target,
                access: dependence.target_access,
            })
            .unique()
            .collect();
        Choice {
            parallel: carried.is_empty(),
            recurrences,
            schedule,
            dims,
            innermost: OnceCell::new(),
        }
    }
}

impl<'a> CostModel<'a> {
    pub(crate) fn level(&self, key: LevelKey, graph: impl FnOnce() -> Graph<'a>) -> Rc<Level<'a>> {
        let id = self.levels.borrow().len();
        let new = || {
            Rc::new(Level {
                id,
                scop: self.scop,
                group: key.free.keys().copied().collect(),
                key: key.clone(),
                graph: graph(),
                components: OnceCell::new(),
                priced_dims: RefCell::default(),
                guards: OnceCell::new(),
            })
        };
        self.levels
            .borrow_mut()
            .entry(key.clone())
            .or_insert_with(new)
            .clone()
    }

    /// The same place, for some of its statements.
    pub fn restricted(&self, at: &Position<'a>, group: &[StmtId]) -> Position<'a> {
        let of_group = |schedule: &ScheduleDim| {
            group
                .iter()
                .map(|id| (*id, schedule[id].clone()))
                .collect::<ScheduleDim>()
        };
        let key = LevelKey {
            free: group
                .iter()
                .map(|id| (*id, at.level.key.free[id]))
                .collect(),
            at_distance_zero: at.level.key.at_distance_zero.iter().map(of_group).collect(),
        };
        Position {
            level: self.level(key, || at.level.graph.among(group)),
            setting: at.setting.only(group),
            outer: at.outer.iter().map(of_group).collect(),
            ..at.clone()
        }
    }

    /// A skewed schedule dimension such as `i + 2 * t` runs along its innermost iterator.
    pub fn dim_along(&self, id: StmtId, schedule: &ScheduleDim) -> Option<usize> {
        let mut loops = self.scop.statements[id].loops.iter();
        loops.rposition(|&around| schedule[&id].uses(Var::Counter(around)))
    }

    pub fn choice_of(&self, at: &Position, schedule: &ScheduleDim) -> Rc<Choice> {
        let new = || {
            let dims = at
                .level
                .group
                .iter()
                .filter_map(|id| Some((*id, self.dim_along(*id, schedule)?)))
                .collect();
            Rc::new(at.level.choice(schedule.clone(), dims))
        };
        at.level
            .priced_dims
            .borrow_mut()
            .entry(schedule.clone())
            .or_insert_with(new)
            .clone()
    }

    /// The first of the statements at `at` that run most often.
    pub fn heaviest(&self, at: &Position<'a>) -> StmtId {
        let ids = at.level.group.iter().copied().rev();
        ids.max_by_key(|id| self.profiles[id.0].instances() as u128)
            .unwrap_or(StmtId(0))
    }

    pub fn restricted_to(&self, at: &Position<'a>, child: &Tree) -> Position<'a> {
        self.restricted(at, &child.statements().into_iter().sorted().collect_vec())
    }
}
