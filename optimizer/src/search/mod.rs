//! The search for the cheapest legal schedule.
//!
//! A schedule grows from the outside in. At each level the statements are either distributed, or get
//! one more loop, a band of tiles, or a register kernel. The cost model prices each move, and equal
//! subproblems are solved once. The original order is priced the same way, to say what there is to gain.
//!
//! Take `c[i][j] = 0` and `c[i][j] += a[i][k] * b[k][j]`. At the top they are two strongly connected components of
//! the dependence graph, so each may get its own nest, or both may share a loop over `i` or `j`. The second alone
//! may get a loop over any of its three iterators, tiles, or a kernel. Each loop leads to a level with one
//! dimension less, and without the dependences that the loop carries.

mod choices;
mod cost;
mod diagnosis;
mod dims;
mod domain;
mod graph;
mod issue;
mod kernel;
mod kernel_cost;
mod kernel_legality;
mod memory;
mod moves;
mod original;
mod outcome;
mod profile;
mod recurrences;
mod row_factors;
mod scenarios;
mod setting;
mod strips;
mod threads;
mod tiling;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::dependences::Dependences;
use lory_scop::plan::{Loop, Mode, ScheduleDim, Tree};
use lory_scop::{ArrayId, Scop, StmtId};

use crate::guesses::ShortLoops;
use crate::{Machine, Options};
use choices::Choice;
use cost::{Guards, Innermost};
use dims::Dims;
pub use domain::extent;
use graph::Graph;
use moves::Move;
pub use outcome::{BestSchedule, search, search_in_basis};
use profile::Profile;
use setting::Setting;
use strips::Steps;
pub use threads::is_same_on_any_thread;

/// After this many moves, the search takes the first move that succeeds at each level.
const MAX_MOVES: usize = 3000;
const MAX_MOVES_OF_AN_ALTERNATIVE: usize = 300;
/// The nodes that all copies of a vectorized or jammed body may have together.
const MAX_UNROLLED_SIZE: usize = 420;
/// With more strongly connected components than this, only those of one source loop are fused.
const MAX_FUSED_COMPONENTS: usize = 5;
/// With more components than this, neighbours from one source loop stay together. LLVM's strength reduction
/// takes time by the square of the loops within a loop.
const MAX_DISTRIBUTED: usize = 32;
/// Each node of generated code must save this share of the original's time.
const PRICE_OF_CODE: f64 = 2e-5;
const CHECK_CYCLES: f64 = 60.0;

/// What a search is given.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub scop: &'a Scop,
    pub dependences: &'a Dependences,
    pub machine: &'a Machine,
    pub options: &'a Options,
    pub short: &'a ShortLoops,
}

/// Statements under the same loops, with what is left to decide for them.
struct Level<'a> {
    scop: &'a Scop,
    key: LevelKey,
    group: Vec<StmtId>,
    graph: Graph<'a>,
    components: OnceCell<Vec<Vec<StmtId>>>,
    choices: OnceCell<Vec<Rc<Choice>>>,
    /// The dimensions of the finished schedules that have been priced at this level.
    priced_dims: RefCell<HashMap<ScheduleDim, Rc<Choice>>>,
    guards: OnceCell<Rc<Guards>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct LevelKey {
    /// The dimensions that no loop has taken.
    free: BTreeMap<StmtId, Dims>,
    /// The schedule dimensions along which each dependence that is not yet carried has distance zero.
    at_distance_zero: BTreeSet<ScheduleDim>,
}

/// What the search solves once.
#[derive(PartialEq, Eq, Hash)]
struct Subproblem {
    level: LevelKey,
    setting: Setting,
    /// The statements must share their next node, and cannot be distributed.
    together: bool,
}

/// A schedule for the statements of one level.
#[derive(Clone)]
struct Candidate {
    tree: Rc<Tree>,
    /// The cycles of one pass through `tree`.
    cycles: f64,
    /// About how many nodes its code has.
    size: usize,
}

/// Schedules, one after the other, for the first few strongly connected components of a level.
#[derive(Default)]
struct Distribution {
    score: f64,
    runs: Vec<Candidate>,
}

/// A scalar or scratch array with a cell for each iteration of some loops.
struct Temporary {
    array: ArrayId,
    users: Vec<StmtId>,
    /// The number of those loops.
    private_depth: usize,
}

/// Where in the schedule the search stands.
#[derive(Clone)]
struct Position<'a> {
    level: Rc<Level<'a>>,
    setting: Setting,
    /// The schedule dimensions of the loops around it, outermost first.
    outer: Vec<ScheduleDim>,
    innermost: Option<Innermost>,
    /// How often it is passed.
    passes: f64,
}

struct Search<'a> {
    scop: &'a Scop,
    machine: &'a Machine,
    options: &'a Options,
    profiles: Vec<Profile>,
    temporaries: Vec<Temporary>,
    total_bytes: f64,
    original_cycles: f64,
    levels: RefCell<HashMap<LevelKey, Rc<Level<'a>>>>,
    solved: RefCell<HashMap<Subproblem, Option<Candidate>>>,
    moves: Cell<usize>,
    failure: RefCell<Option<isl::Error>>,
}

impl Level<'_> {
    fn free_dims(&self, id: StmtId) -> impl Iterator<Item = usize> + use<> {
        self.key.free[&id].iter()
    }

    /// Whether each statement has one loop left.
    fn is_innermost(&self) -> bool {
        self.key.free.values().all(|free| free.len() == 1)
    }

    /// The strongly connected components in a legal order, with neighbours bundled if there are too many.
    fn components(&self) -> &[Vec<StmtId>] {
        self.components.get_or_init(|| {
            let components = self.graph.components(&self.group);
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
}

impl<'a> Search<'a> {
    /// A new search, and the position outside all loops.
    fn start(problem: Problem<'a>) -> isl::Result<(Self, Position<'a>)> {
        let Problem {
            scop,
            dependences,
            machine,
            options,
            short,
        } = problem;
        let profiles = profile::profiles(scop, machine, short)?;
        let temporary = |id| {
            let users = scop
                .statement_ids()
                .filter(|&user| scop.statements[user].touches(id));
            Temporary {
                array: id,
                users: users.collect(),
                private_depth: scop.private_counters(id).len(),
            }
        };
        let temporaries = scop
            .array_ids()
            .filter(|&id| scop.arrays[id].is_temporary())
            .map(temporary)
            .collect();
        let statements = || scop.statement_ids().zip(&profiles);
        let extents = statements()
            .map(|(id, profile)| {
                (
                    id,
                    profile
                        .domain
                        .extents
                        .iter()
                        .map(|&extent| extent as u64)
                        .collect(),
                )
            })
            .collect();
        let key = LevelKey {
            free: statements()
                .map(|(id, profile)| (id, Dims::outermost(profile.depth())))
                .collect(),
            at_distance_zero: BTreeSet::new(),
        };

        let mut search = Search {
            scop,
            machine,
            options,
            profiles,
            temporaries,
            total_bytes: 0.0,
            original_cycles: 0.0,
            levels: RefCell::default(),
            solved: RefCell::default(),
            moves: Cell::new(0),
            failure: RefCell::new(None),
        };
        let mut setting = Setting {
            extents,
            ..Setting::default()
        };
        search.total_bytes = search.footprint(&setting).bytes;
        // What fits in a cache is taken to be there already.
        setting.uncharged = machine
            .cache_levels()
            .iter()
            .filter(|cache| search.total_bytes > cache.usable_bytes)
            .count();
        setting.outgrows_level2 = setting.uncharged > 1;
        let graph = Graph::new(scop, dependences)?;
        let level = search.level(key, || graph);
        Ok((
            search,
            Position {
                level,
                setting,
                outer: Vec::new(),
                innermost: None,
                passes: 1.0,
            },
        ))
    }

    /// Makes the whole search fail if isl does.
    fn or_fail<T>(&self, result: isl::Result<T>) -> Option<T> {
        result
            .map_err(|error| self.failure.replace(Some(error)))
            .ok()
    }

    fn level(&self, key: LevelKey, graph: impl FnOnce() -> Graph<'a>) -> Rc<Level<'a>> {
        let new = || {
            Rc::new(Level {
                scop: self.scop,
                group: key.free.keys().copied().collect(),
                key: key.clone(),
                graph: graph(),
                components: OnceCell::new(),
                choices: OnceCell::new(),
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
    fn restricted(&self, at: &Position<'a>, group: &[StmtId]) -> Position<'a> {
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

    /// Wraps what `body` finds in a loop.
    fn looped(
        &self,
        at: &Position<'a>,
        choice: &Rc<Choice>,
        mode: Mode,
        body: impl FnOnce(&Position<'a>) -> Option<Candidate>,
    ) -> Option<Candidate> {
        let mut key = at.level.key.clone();
        for (id, dim) in &choice.dims {
            key.free.entry(*id).and_modify(|free| free.remove(*dim));
        }
        // The copies of a jammed loop are interleaved, so its body must still respect its dependences.
        let carries = !matches!(mode, Mode::Jammed { .. }) || choice.parallel;
        key.at_distance_zero
            .extend(carries.then(|| choice.schedule.clone()));
        let level = self.level(key, || {
            if carries && !choice.parallel {
                at.level.graph.at_distance_zero(&choice.schedule)
            } else {
                at.level.graph.clone()
            }
        });
        let (steps, mut cycles) = self.enter(at, choice, mode);
        let outer = at
            .outer
            .iter()
            .chain([&choice.schedule])
            .cloned()
            .collect_vec();
        let (trips, guards) = (
            steps.iter().map(|steps| steps.count).sum(),
            self.guards(&at.level, choice, &at.setting),
        );
        let around = Innermost {
            choice: choice.clone(),
            length: at.setting.length(choice),
            trips,
            guards,
        };
        let within = |steps: &Steps| Position {
            level: level.clone(),
            setting: steps.setting.clone(),
            outer: outer.clone(),
            innermost: Some(around.clone()),
            passes: at.passes * trips,
        };
        let inside = body(&within(&steps[0]))?;
        for (index, steps) in steps.iter().enumerate() {
            let issue = if index == 0 {
                inside.cycles
            } else {
                self.price(&inside.tree, &within(steps))
            };
            cycles +=
                steps.count * self.iteration_cycles(&at.level, &steps.setting, &around, issue);
        }
        let size = match mode {
            Mode::Sequential => inside.size + 2,
            Mode::Jammed { copies } | Mode::Vector { copies, .. } => {
                inside.size * (copies as usize + 1)
            }
        };
        let tree = Rc::new(Tree::Loop(Loop {
            schedule: choice.schedule.clone(),
            mode,
            threads: false,
            body: inside.tree,
        }));
        (mode == Mode::Sequential
            || size <= MAX_UNROLLED_SIZE
            || matches!(mode, Mode::Vector { copies: 1, .. }))
        .then_some(Candidate { tree, cycles, size })
    }

    fn statement(&self, at: &Position<'a>) -> Option<Candidate> {
        let &[id] = &at.level.group[..] else {
            return None;
        };
        if !at.level.key.free[&id].is_empty() {
            return None;
        }
        let profile = &self.profiles[id.0];
        let lane_by_lane = at.setting.vector.as_ref().and_then(|vector| {
            // Jammed copies share what does not move with them.
            let share = |reference: &profile::Reference| match &at.setting.jam {
                Some(jam)
                    if jam
                        .dims
                        .get(&id)
                        .is_some_and(|&dim| !reference.dims.contains(dim)) =>
                {
                    jam.copies
                }
                _ => 1,
            };
            let each = profile
                .far_references(*vector.dims.get(&id)?)
                .map(|reference| vector.lanes / share(reference));
            Some(each.sum::<u32>() as usize)
        });
        Some(Candidate {
            tree: Rc::new(Tree::Statement(id)),
            cycles: self.statement_cycles(id, &at.setting, at.innermost.as_ref()),
            size: profile.size + 2 * lane_by_lane.unwrap_or(0),
        })
    }

    fn sequence(mut children: Vec<Candidate>) -> Candidate {
        if children.len() == 1 {
            return children.remove(0);
        }
        let (cycles, size) = (
            children.iter().map(|child| child.cycles).sum(),
            children.iter().map(|child| child.size).sum(),
        );
        Candidate {
            tree: Rc::new(Tree::Sequence(
                children.into_iter().map(|child| child.tree).collect(),
            )),
            cycles,
            size,
        }
    }

    fn score(&self, candidate: &Candidate, at: &Position) -> f64 {
        let price = PRICE_OF_CODE * if at.setting.compact { 20.0 } else { 1.0 };
        candidate.cycles + candidate.size as f64 * price * self.original_cycles / at.passes
    }

    fn is_out_of_moves(&self) -> bool {
        self.options.stress
            || self.moves.get()
                > if self.options.has_many_alternatives() {
                    MAX_MOVES_OF_AN_ALTERNATIVE
                } else {
                    MAX_MOVES
                }
    }

    /// A number below `limit` that is arbitrary, but the same in every compilation.
    fn arbitrary(&self, limit: usize) -> usize {
        let mut hasher = DefaultHasher::new();
        (
            &self.scop.function,
            self.scop.statements.len(),
            self.profiles
                .iter()
                .map(|profile| profile.size)
                .sum::<usize>(),
            self.moves.replace(self.moves.get() + 1),
        )
            .hash(&mut hasher);
        (hasher.finish() % limit as u64) as usize
    }

    fn memoized(
        &self,
        at: &Position<'a>,
        together: bool,
        solve: impl FnOnce() -> Option<Candidate>,
    ) -> Option<Candidate> {
        // A statement with no loop left is priced by the loop around it, which the key leaves out. A
        // kernel names the loops around it by their order, which the key leaves out too.
        if at.level.key.free.values().any(|free| free.is_empty()) {
            return solve();
        }
        let key = Subproblem {
            level: at.level.key.clone(),
            setting: at.setting.clone(),
            together,
        };
        let known = self.solved.borrow().get(&key).cloned();
        known.unwrap_or_else(|| {
            let found = solve();
            if at.outer.len() < 2
                || found
                    .as_ref()
                    .is_none_or(|found| !found.tree.any(&|node| matches!(node, Tree::Kernel(_))))
            {
                self.solved.borrow_mut().insert(key, found.clone());
            }
            found
        })
    }

    fn best(&self, at: &Position<'a>) -> Option<Candidate> {
        self.statement(at).or_else(|| {
            if at.level.components().len() == 1 {
                self.best_together(at)
            } else {
                self.memoized(at, false, || self.best_distribution(at))
            }
        })
    }

    /// Cuts the ordered components into runs, each of which shares its next loop.
    fn best_distribution(&self, at: &Position<'a>) -> Option<Candidate> {
        let components = at.level.components();
        let members = |range: std::ops::Range<usize>| {
            components[range]
                .concat()
                .into_iter()
                .sorted()
                .collect_vec()
        };
        // Each nest is solved alone first, or the fusions of the first few could use up the moves of the others.
        if at.outer.is_empty() && !self.options.stress {
            for component in 0..components.len() {
                let alone = self.restricted(at, &members(component..component + 1));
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
                    self.expansion_cycles(&[&earlier, &group], &at.level, &at.setting)
                else {
                    continue;
                };
                let inner = self.restricted(at, &group);
                let Some(mut run) = self
                    .statement(&inner)
                    .or_else(|| self.best_together(&inner))
                else {
                    continue;
                };
                run.cycles += expansion;
                let score = if self.options.stress {
                    self.arbitrary(100) as f64
                } else {
                    before.score + self.score(&run, at)
                };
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
            .map(|whole| Search::sequence(whole.runs))
    }

    fn may_fuse(&self, at: &Position, start: usize, end: usize) -> bool {
        let (level, components) = (&at.level, at.level.components());
        let next_loop = |&id: &StmtId| {
            level
                .free_dims(id)
                .next()
                .map(|dim| self.scop.statements[id].loops[dim])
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
                .flat_map(|id| &self.profiles[id.0].references)
                .map(|reference| reference.array)
        };
        let shares_data = || {
            (start + 1..end).all(|index| {
                loop_of(index) == loop_of(index - 1)
                    || arrays(index)
                        .any(|array| (start..index).any(|other| arrays(other).contains(&array)))
            })
        };
        let is_affordable = !self.is_out_of_moves() || self.options.stress;
        let is_promising =
            components.len() <= MAX_FUSED_COMPONENTS || end - start == components.len();
        is_whole_loop
            || (is_affordable
                && is_promising
                && (in_one_loop || (self.options.fusion && !at.setting.compact && shares_data())))
    }

    /// The best way to put all statements under one more node.
    fn best_together(&self, at: &Position<'a>) -> Option<Candidate> {
        self.memoized(at, true, || {
            let mut best: Option<(f64, Candidate)> = None;
            for step in self.moves_at(at) {
                if best.is_some()
                    && self.is_out_of_moves()
                    && (self.options.stress || matches!(step, Move::Loop(..)))
                {
                    break;
                }
                self.moves.set(self.moves.get() + 1);
                let candidates = match step {
                    Move::Loop(choice, mode) => self
                        .looped(at, &choice, mode, |inside| self.best(inside))
                        .into_iter()
                        .collect(),
                    Move::Kernel => self.kernels(at),
                    Move::Tiles => self.tilings(at),
                };
                for candidate in candidates {
                    let score = self.score(&candidate, at);
                    if best.as_ref().is_none_or(|(known, _)| score < *known) {
                        best = Some((score, candidate));
                    }
                }
            }
            best.map(|(_, candidate)| candidate)
        })
    }
}
