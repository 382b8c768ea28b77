//! Predicts the cycles of loops. `issue` prices the statements in them, and `memory` adds the misses.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::plan::{LINE_BYTES, Mode};
use lory_scop::{AccessId, StmtId};

use crate::SourceLoop;
use crate::dims::{Dims, StatementDim};
use crate::issue::StepShape;
use crate::level::Choice;
use crate::recurrences::STORE_TO_LOAD_CYCLES;
use crate::reference::{Reference, Stride};
use crate::setting::{Edge, Setting, StripMined};
use crate::stalls::FAILED_FORWARDING_CYCLES;
use crate::strips::{Along, Steps};
use crate::{CostModel, Level, Machine, Position};

/// The addition that moves a pointer by a run-time stride, on one of four integer units.
const POINTER_STEP_CYCLES: f64 = 0.25;
/// LLVM unrolls an innermost loop that it knows to be this short.
const UNROLLED_ITERATIONS: f64 = 8.0;
/// The bounds of a loop in a register tile's edge are the least or greatest of several, and take as long as this many starts.
const BOUNDS_IN_EDGES: f64 = 2.0;
/// New loops that are shorter than this are trusted to overlap their recurrences.
const OVERLAPPED_ITERATIONS: f64 = 24.0;
/// Where each jammed row of a sweep waits for the row above, the processor overlaps about this many.
const OVERLAPPED_CHAINS: f64 = 3.0;
/// The least share of a recurrence's latency that a short loop pays, if the loop around it carries a recurrence too.
const EXPOSED_IN_TURNS: f64 = 0.5;
/// A shorter run ends before the prefetchers are ahead of it.
const PREFETCHED_RUN_BYTES: f64 = 1024.0;
/// A statement's domain is compared with this many others at most, which bounds the compile time.
const MOST_COMPARED_DOMAINS: usize = 8;
/// The share of a domain with holes that is taken to be filled.
const IRREGULAR_DENSITY: f64 = 0.5;

/// The innermost loop around a statement.
#[derive(Clone)]
pub struct Innermost {
    pub choice: Rc<Choice>,
    /// How many values its schedule dimension takes.
    pub length: f64,
    /// How many steps those need: fewer, if the loop is vectorized or unrolled and jammed.
    pub trips: f64,
    pub guards: Rc<Guards>,
    /// All its statements have the same domain, so it can step over that domain's holes.
    pub has_one_domain: bool,
    /// The loop around it carries a recurrence too, so each of its runs waits for the one before.
    pub runs_in_turn: bool,
}

/// For each statement of a loop that needs a guard, the dimensions that it tests.
pub type Guards = BTreeMap<StmtId, Dims>;

impl CostModel<'_> {
    /// Enters a loop. Returns its kinds of steps, the whole strips first, and what the loop itself costs.
    pub fn enter(&self, at: &Position, choice: &Choice, mode: Mode) -> (Vec<Steps>, f64) {
        let setting = &at.setting;
        let (lanes, copies) = mode.lanes_and_copies();
        let mut inner = setting.narrowed(choice, lanes * copies);
        let is_unrolled = |(id, &dim): (&StmtId, &usize)| {
            let domain = &self.profiles[id.0].domain;
            dim + 1 == domain.extents.len() && domain.extents[dim] <= UNROLLED_ITERATIONS
        };
        let start = match mode {
            Mode::Sequential if choice.dims.iter().all(is_unrolled) => 1.0,
            Mode::Vector { .. } => 2.0 * self.machine.weights.loop_start,
            _ => self.machine.weights.loop_start,
        };
        let shares = setting.extents.keys().map(|&id| setting.share(id));
        let is_on_border =
            |along: &Along| !setting.is_source && along.profile.domain.borders.contains(along.dim);
        for Along { id, dim, .. } in self.statements_along(choice).filter(is_on_border) {
            let width = (setting.extents[&id][dim] as f64).max(f64::from(lanes * copies));
            let share = setting.share(id) * (width / setting.length(choice)).min(1.0);
            Rc::make_mut(&mut inner.shares).insert(id, share.into());
        }
        let mut misses = self.misses(setting, &mut inner);
        if at.level.is_innermost() {
            misses += self.conflict_misses(setting, &mut inner);
        }
        let entered =
            |(id, &free): (&StmtId, &Dims)| self.profiles[id.0].domain.density_outside(free);
        let bounds = match setting.edge {
            Some(Edge::OfVectorKernel) => BOUNDS_IN_EDGES * self.machine.weights.loop_start,
            _ => 0.0,
        };
        let stall = self.stall_between_runs(at, choice, mode);
        let start =
            (start + bounds + stall) * at.level.key.free.iter().map(entered).fold(0.0, f64::max);
        let overhead = (start + misses) * shares.sum::<f64>().min(1.0);
        (self.steps(setting, &inner, choice, mode), overhead)
    }

    /// The guards in the body of a loop over `choice` around the statements of `level`.
    pub fn guards(&self, level: &Level, choice: &Choice, setting: &Setting) -> Rc<Guards> {
        let of_domains = level.guards.get_or_init(|| {
            let domain = |id: &StmtId| &self.profiles[id.0].domain;
            let distinct = level
                .group
                .iter()
                .map(domain)
                .dedup_by(|a, b| a.has_same_constraints(b));
            let distinct = distinct.take(MOST_COMPARED_DOMAINS).collect_vec();
            let guarded = |id: &StmtId| {
                let others = distinct.iter().filter(|other| {
                    !other.has_same_constraints(domain(id)) && !other.has_same_bounds(domain(id))
                });
                others.fold(domain(id).irregular, |dims, other| {
                    dims | domain(id).guarded_within(other)
                })
            };
            Rc::new(
                level
                    .group
                    .iter()
                    .map(|id| (*id, guarded(id)))
                    .filter(|(_, dims)| !dims.is_empty())
                    .collect(),
            )
        });
        // Tiles that are shifted against each other give each statement other bounds.
        if choice
            .dims
            .iter()
            .map(|(&id, &dim)| setting.tile_shifts.get(&StatementDim { id, dim }))
            .all_equal()
        {
            return of_domains.clone();
        }
        let with_loop = |(id, &dim): (&StmtId, &usize)| {
            let of_domain = of_domains.get(id).copied().unwrap_or(Dims::NONE);
            (*id, of_domain | Dims::only(dim))
        };
        Rc::new(choice.dims.iter().map(with_loop).collect())
    }

    fn shape(&self, id: StmtId, setting: &Setting, innermost: Option<&Innermost>) -> StepShape {
        let of = |strip_mined: &Option<StripMined>| {
            strip_mined.as_ref().map_or((None, 1, 1), |along| {
                (along.dims.get(&id).copied(), along.lanes, along.copies)
            })
        };
        let ((vector, lanes, vectors), (jam, _, jammed)) = (of(&setting.vector), of(&setting.jam));
        StepShape {
            vector,
            lanes,
            vectors,
            jam,
            jammed,
            innermost: innermost.and_then(|around| around.choice.dims.get(&id).copied()),
            // The source's guards may be a rewrite's, or be gone once LLVM has peeled or unswitched the loop.
            guarded: innermost
                .filter(|_| !setting.is_source)
                .and_then(|around| around.guards.get(&id).copied())
                .unwrap_or(Dims::NONE),
            in_last_lanes: setting
                .vector
                .as_ref()
                .is_some_and(|vector| vector.is_masked),
            taken: setting.data_guards.taken(),
            by_llvm: false,
            is_source: setting.is_source,
        }
    }

    /// The cycles of one step of all the copies of a statement.
    pub fn statement_cycles(
        &self,
        id: StmtId,
        setting: &Setting,
        innermost: Option<&Innermost>,
    ) -> f64 {
        let (profile, shape) = (&self.profiles[id.0], self.shape(id, setting, innermost));
        let mut cycles = self.issue_cycles(profile, shape);
        if let (Some(Innermost { trips, .. }), Some(dim)) = (innermost, shape.innermost) {
            // An access that is invariant in the innermost loop is made once outside it. That matters only for a gather
            // or scatter.
            let scattered = shape
                .vector
                .into_iter()
                .flat_map(|along| profile.far_references(along));
            let scattered = scattered
                .filter(|reference| !reference.dims.contains(dim))
                .count() as f64;
            cycles += scattered * f64::from(shape.lanes * shape.vectors) / trips.max(1.0);
            cycles = cycles.max(self.sweep_cycles(id, setting, dim));
            let in_source = innermost.and_then(|around| self.source_loop(&around.choice));
            if setting.is_source && in_source.is_some_and(|found| found.has_byte_strides) {
                let walked = (profile.references.iter()).filter(|walk| walk.dims.contains(dim));
                cycles += POINTER_STEP_CYCLES * walked.unique_by(|walk| walk.array).count() as f64;
            }
        }
        // A plain loop steps over the holes of a domain, as in the source. Lanes and jammed copies cannot, unless their
        // counter itself does.
        let irregular = profile.domain.irregular;
        let stores = || profile.references.iter().filter(|one| one.writes);
        let meets_holes = |dim: usize| {
            irregular.contains(dim) && !stores().any(|store| store.strides[dim] == Stride::Short)
        };
        let mut together = shape.vector.into_iter().chain(shape.jam);
        let steps_over =
            innermost.is_none_or(|around| around.has_one_domain) && !together.any(meets_holes);
        if !setting.is_source && !irregular.is_empty() && steps_over {
            cycles *= IRREGULAR_DENSITY;
        }
        cycles * self.share_of_steps(id, setting)
    }

    /// In how many of its loops' steps a statement is paid for.
    fn share_of_steps(&self, id: StmtId, setting: &Setting) -> f64 {
        let profile = &self.profiles[id.0];
        if !setting.is_source {
            return profile.domain.density * setting.share(id);
        }
        let filled = if profile.domain.irregular.is_empty() {
            1.0
        } else {
            IRREGULAR_DENSITY
        };
        let entered = if profile.skips_loop {
            setting.data_guards.taken()
        } else {
            1.0
        };
        profile.domain.density * setting.share(id) * filled * entered
    }

    /// The cycles of one iteration of a loop around the statements of `level`, which need `issue` cycles to run as
    /// they stand.
    pub fn iteration_cycles(
        &self,
        level: &Level,
        inside: &Setting,
        around: &Innermost,
        issue: f64,
    ) -> f64 {
        let choice = &around.choice;
        if !level.is_innermost() {
            // If LLVM takes this loop for innermost, a rewrite has made the loop inside it, and LLVM may vectorize this
            // one.
            let lanes = self
                .lanes_in_source(choice)
                .filter(|_| inside.is_source && choice.parallel);
            // The loops in a register tile's edge are too short to hide what one iteration hands to the next.
            let waiting = choice
                .recurrences
                .iter()
                .map(|read| read.statement)
                .unique()
                .filter(|_| inside.edge == Some(Edge::OfVectorKernel));
            let wait = waiting
                .map(|id| self.profiles[id.0].critical_path + STORE_TO_LOAD_CYCLES)
                .sum();
            return issue.max(wait) / f64::from(lanes.map_or(1, |lanes| (lanes / 2).max(1)));
        }
        let waits = level
            .group
            .iter()
            .map(|&id| self.unprefetched_cycles(id, inside, around));
        let scalar = self.scalar_cycles(level, inside, around, issue);
        let in_vectors = self.cycles_in_llvm_vectors(level, inside, around);
        in_vectors.map_or(scalar, |cycles| scalar.min(cycles)) + waits.sum::<f64>()
    }

    /// The cycles of one iteration of an innermost loop that LLVM leaves as it is. It may wait for a recurrence.
    pub fn scalar_cycles(
        &self,
        level: &Level,
        inside: &Setting,
        around: &Innermost,
        issue: f64,
    ) -> f64 {
        let Innermost { choice, trips, .. } = around;
        let recurrences = self.recurrences(level, choice);
        let share = level
            .group
            .iter()
            .map(|&id| self.share_of_steps(id, inside))
            .fold(0.0, f64::max);
        let reloads = inside.is_source
            && self
                .source_loop(choice)
                .is_some_and(|found| !found.forwards_stores);
        let is_masked = inside
            .vector
            .as_ref()
            .is_some_and(|vector| vector.is_masked);
        let chain = match recurrences.cycles_through_memory {
            cycles if is_masked && cycles > recurrences.cycles => cycles + FAILED_FORWARDING_CYCLES,
            cycles if reloads => cycles,
            _ => recurrences.cycles,
        };
        // The statements' work overlaps with the recurrence, so an iteration costs the greater of the two.
        let filled = |Along { profile, dim, .. }: Along| {
            profile.domain.density / profile.domain.density_outside(Dims::only(dim))
        };
        let trips = trips
            * self
                .statements_along(choice)
                .map(filled)
                .fold(0.0, f64::max);
        if inside.is_source {
            return issue.max(chain * share * Machine::exposed_share(trips));
        }
        let least_exposed = match around.runs_in_turn && inside.edge != Some(Edge::OfScalarKernel) {
            true => EXPOSED_IN_TURNS,
            false => 0.0,
        };
        let exposed = (trips / OVERLAPPED_ITERATIONS).clamp(least_exposed, 1.0);
        self.machine.overlapped(issue, chain * share * exposed)
    }

    /// The cycles of one iteration of an innermost loop after LLVM's vectorizer, if that can take it.
    pub fn cycles_in_llvm_vectors(
        &self,
        level: &Level,
        inside: &Setting,
        around: &Innermost,
    ) -> Option<f64> {
        let Innermost { choice, trips, .. } = around;
        let recurrences = self.recurrences(level, choice);
        let lanes = match self.lanes_in_source(choice).filter(|_| inside.is_source) {
            Some(lanes) if !recurrences.forbids_vectors => lanes,
            Some(_) => 1,
            // Code generation keeps LLVM from the loops of a kernel's edge.
            None if inside.edge.is_some() => 1,
            None if inside.is_vectorized_or_jammed() || !recurrences.only_reduces => 1,
            None if !inside.is_source
                && level
                    .group
                    .iter()
                    .any(|&id| self.is_kept_scalar(id, around)) =>
            {
                1
            }
            None => self.widest_lanes(choice),
        };
        if lanes < 2
            || *trips < f64::from(lanes)
            || self
                .statements_along(choice)
                .any(|along| !along.profile.has_vector_operations)
            || self.stores_with_gaps(choice)
        {
            return None;
        }
        let vectorized = |Along { id, profile, dim }: Along| {
            let shape = StepShape {
                vector: Some(dim),
                lanes,
                by_llvm: true,
                ..self.shape(id, inside, Some(around))
            };
            self.issue_cycles(profile, shape) * self.share_of_steps(id, inside)
        };
        let remainder = if inside.is_source { 1.0 } else { 1.05 } + f64::from(lanes) / trips;
        Some(
            self.statements_along(choice).map(vectorized).sum::<f64>() * remainder
                / f64::from(lanes),
        )
    }

    /// The wait of one step for the lines that it is the first to touch, in arrays that it walks by columns, or in
    /// a tile's short rows.
    fn unprefetched_cycles(&self, id: StmtId, setting: &Setting, around: &Innermost) -> f64 {
        if !setting.outgrows_level2 || self.source_block(id, setting).is_some() {
            return 0.0;
        }
        let (profile, shape) = (&self.profiles[id.0], self.shape(id, setting, Some(around)));
        let Some(innermost) = shape.innermost else {
            return 0.0;
        };
        let along = [
            (shape.vector, shape.lanes * shape.vectors),
            (shape.jam, shape.jammed),
        ];
        let copies = |reference: &Reference| {
            let moving = along
                .iter()
                .filter(|(dim, _)| dim.is_some_and(|dim| reference.strides[dim] != Stride::Still));
            moving.map(|(_, count)| count).product::<u32>()
        };
        let is_unprefetched = |reference: &&Reference| {
            let is_used_once = !reference.takes_no_cache && reference.dims.len() == profile.depth();
            let run_bytes = around.length * f64::from(reference.bytes);
            let is_short = setting.tiled && run_bytes < PREFETCHED_RUN_BYTES;
            is_used_once && (reference.strides[innermost] == Stride::Far || is_short)
        };
        let arrays = profile
            .references
            .iter()
            .filter(is_unprefetched)
            .unique_by(|reference| reference.array);
        // The lines that follow the first in a row come with it, at half the price.
        let lines = arrays.map(|reference| {
            f64::from(reference.bytes * copies(reference)) / f64::from(LINE_BYTES)
        });
        lines
            .map(|lines| lines.min(lines.midpoint(1.0)))
            .sum::<f64>()
            * self.machine.weights.unprefetched_line
            * self.share_of_steps(id, setting)
    }

    pub fn widest_lanes(&self, choice: &Choice) -> u32 {
        self.machine.lanes(self.widest_bytes(choice))
    }

    fn widest_bytes(&self, choice: &Choice) -> u32 {
        choice
            .dims
            .keys()
            .map(|id| self.profiles[id.0].widest_bytes)
            .max()
            .unwrap_or(1)
    }

    fn source_loop(&self, choice: &Choice) -> Option<&SourceLoop> {
        let (id, &dim) = choice.dims.first_key_value()?;
        self.machine
            .innermost_loops
            .get(&self.scop.statements[*id].loops[dim])
    }

    /// The lanes that LLVM's legality analysis allows the source's loop, if it is one of LLVM's innermost loops.
    pub fn lanes_in_source(&self, choice: &Choice) -> Option<u32> {
        let bits = self.source_loop(choice)?.safe_vector_bits;
        Some(
            (bits / u64::from(8 * self.widest_bytes(choice))).min(self.widest_lanes(choice).into())
                as u32,
        )
    }

    /// Code generation keeps LLVM's vectorizer from computing what a guard skips, if that can raise an exception.
    fn is_kept_scalar(&self, id: StmtId, around: &Innermost) -> bool {
        let body = &self.scop.statements[id].body;
        let mut raising = body
            .iter()
            .filter(|node| node.may_raise(&self.scop.operations));
        raising.any(|node| node.guard().is_some() || around.guards.contains_key(&id))
    }

    /// The wait of one step in which each jammed copy needs what its neighbour has just written.
    fn sweep_cycles(&self, id: StmtId, setting: &Setting, innermost: usize) -> f64 {
        let Some((jam, &dim)) = setting
            .jam
            .as_ref()
            .and_then(|jam| Some((jam, jam.dims.get(&id)?)))
        else {
            return 0.0;
        };
        let (statement, counters) = (
            &self.scop.statements[id],
            self.scop.statements[id].counters(),
        );
        let is_neighbour = |read: &AccessId| {
            [dim, innermost]
                .iter()
                .all(|&dim| statement.accesses[*read].uses(counters[dim]))
        };
        let reads = jam
            .recurrences
            .iter()
            .filter(|read| read.statement == id)
            .map(|read| read.access);
        self.chain_cycles(id, &reads.filter(is_neighbour).collect_vec(), dim)
            * f64::from(jam.copies)
            / OVERLAPPED_CHAINS
    }

    /// Whether a loop stores to every few elements of an array and not between them. LLVM then uses gathers,
    /// which gain nothing.
    pub fn stores_with_gaps(&self, choice: &Choice) -> bool {
        let strided = self
            .statements_along(choice)
            .flat_map(|Along { profile, dim, .. }| {
                profile
                    .references
                    .iter()
                    .filter(move |store| store.writes && store.strides[dim] == Stride::Short)
            });
        strided
            .map(|store| store.array)
            .counts()
            .values()
            .contains(&1)
    }
}
