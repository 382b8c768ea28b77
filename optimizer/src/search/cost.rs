//! Predicts cycles. Arithmetic is charged at each statement; `memory` adds the misses.

use std::rc::Rc;

use itertools::Itertools;
use lory_scop::plan::Mode;
use lory_scop::{AccessId, OperationClass, StmtId};

use super::Search;
use super::profile::{Dims, Profile, Reference, Stride};
use super::rows::Choice;
use super::setting::{Lockstep, Setting};

const LOOP_START_CYCLES: f64 = 6.0;
/// LLVM unrolls an innermost loop that it knows to be this short.
const UNROLLED_ITERATIONS: f64 = 8.0;
/// The processor learns the branches of one row, but not those of several rows in turns.
const INTERLEAVED_BRANCH_CYCLES: f64 = 5.0;
const ITERATION_CYCLES: f64 = 0.3;
const STORE_TO_LOAD_CYCLES: f64 = 6.0;
/// The processor overlaps recurrences of loops that are shorter than this.
const OVERLAPPED_ITERATIONS: f64 = 24.0;
/// Where each jammed row of a sweep waits for the row above, the processor overlaps about this many.
const OVERLAPPED_CHAINS: f64 = 3.0;
/// The innermost loop around a statement.
#[derive(Clone)]
pub struct Innermost {
    pub choice: Rc<Choice>,
    pub trips: f64,
}

/// How many copies of a statement advance together, and along which dimensions.
#[derive(Clone, Copy)]
pub struct Shape {
    pub vector: Option<usize>,
    pub lanes: u32,
    pub vectors: u32,
    pub jam: Option<usize>,
    pub rows: u32,
    pub innermost: Option<usize>,
}

impl Search<'_> {
    /// Enters a loop. Returns what is inside it, its trip count, and what the loop itself costs.
    pub(super) fn enter(&self, setting: &Setting, choice: &Choice, mode: Mode) -> (Setting, f64, f64) {
        let (lanes, copies) = match mode {
            Mode::Sequential => (1, 1),
            Mode::Jammed { copies } => (1, copies),
            Mode::Vector { lanes, copies } => (lanes, copies),
        };
        let mut inner = setting.narrowed(choice, lanes * copies);
        let lockstep = Some(Lockstep {
            dims: choice.dims.clone(),
            lanes,
            copies,
            recurrences: choice.recurrences.clone(),
        });
        match mode {
            Mode::Sequential => {}
            Mode::Jammed { .. } => inner.jam = lockstep,
            Mode::Vector { .. } => inner.vector = lockstep,
        }
        let (length, strip) = (setting.length(choice), f64::from(lanes * copies));
        // What is left over runs one copy at a time, at perhaps half the speed.
        let left_over = if length > 1000.0 { strip / 2.0 } else { length % strip };
        let trips = (length - left_over) / strip
            + (left_over / f64::from(lanes)).ceil() * (2.0 / f64::from(copies)).min(1.0);
        let is_unrolled = |(id, &dim): (&StmtId, &usize)| {
            dim + 1 == self.profiles[id.0].depth() && self.profiles[id.0].extents[dim] <= UNROLLED_ITERATIONS
        };
        let start = match mode {
            Mode::Sequential if choice.dims.iter().all(is_unrolled) => 1.0,
            Mode::Vector { .. } => 2.0 * LOOP_START_CYCLES,
            _ => LOOP_START_CYCLES,
        };
        let own = start + self.misses(setting, &mut inner);
        (inner, trips, own)
    }

    /// One step of all the copies of a statement.
    pub(super) fn statement_cycles(
        &self,
        id: StmtId,
        setting: &Setting,
        innermost: Option<&Innermost>,
    ) -> f64 {
        let profile = &self.profiles[id.0];
        let of = |lockstep: &Option<Lockstep>| {
            lockstep.as_ref().map_or((None, 1, 1), |own| (own.dims.get(&id).copied(), own.lanes, own.copies))
        };
        let ((vector, lanes, vectors), (jam, _, rows)) = (of(&setting.vector), of(&setting.jam));
        let shape = Shape {
            vector,
            lanes,
            vectors,
            jam,
            rows,
            innermost: innermost.and_then(|own| own.choice.dims.get(&id).copied()),
        };
        let mut cycles = self.issue_cycles(profile, shape);
        if let (Some(Innermost { choice, trips }), Some(dim)) = (innermost, shape.innermost) {
            // What stands still is loaded and stored once around the loop, which counts if that is lane by lane.
            let scattered = vector.into_iter().flat_map(|along| profile.far_references(along));
            let scattered = scattered.filter(|own| own.dims >> dim & 1 == 0).count() as f64;
            cycles += scattered * f64::from(lanes * vectors) / trips.max(1.0);
            let reads = choice
                .recurrences
                .iter()
                .filter(|(other, _)| *other == id)
                .map(|(_, read)| *read)
                .collect_vec();
            cycles =
                cycles.max(self.chain_cycles(id, &reads, dim) * (trips / OVERLAPPED_ITERATIONS).min(1.0));
            cycles = cycles.max(self.sweep_cycles(id, setting, dim));
            let is_reduction = profile.is_reduction
                && choice.dims.len() == 1
                && reads.iter().all(|read| {
                    !self.scop.statements[id].accesses[*read].uses(self.scop.statements[id].counters()[dim])
                });
            let in_loop = || choice.dims.iter().map(|(id, &dim)| (&self.profiles[id.0], dim)).collect_vec();
            if !setting.in_lockstep()
                && (choice.parallel || is_reduction)
                && !self.stores_with_gaps(&in_loop())
            {
                cycles = cycles.min(self.llvm_vectorized_cycles(profile, dim, *trips));
            }
        }
        cycles * profile.density
    }

    /// The wait of one step in which each jammed copy needs what its neighbour has just written.
    fn sweep_cycles(&self, id: StmtId, setting: &Setting, innermost: usize) -> f64 {
        let Some((jam, &dim)) = setting.jam.as_ref().and_then(|jam| Some((jam, jam.dims.get(&id)?))) else {
            return 0.0;
        };
        let (statement, counters) = (&self.scop.statements[id], self.scop.statements[id].counters());
        let is_neighbour = |read: &AccessId| {
            [dim, innermost].iter().all(|&dim| statement.accesses[*read].uses(counters[dim]))
        };
        let own = jam.recurrences.iter().filter(|(other, _)| *other == id).map(|(_, read)| *read);
        self.chain_cycles(id, &own.filter(is_neighbour).collect_vec(), dim) * f64::from(jam.copies)
            / OVERLAPPED_CHAINS
    }

    /// Whether a loop stores to every few elements of an array and not between them. LLVM then uses gathers,
    /// which gain nothing. Each statement comes with the loop's dimension.
    pub(super) fn stores_with_gaps(&self, statements: &[(&Profile, usize)]) -> bool {
        let strided = statements.iter().flat_map(|&(profile, dim)| {
            profile.references.iter().filter(move |own| own.writes && own.strides[dim] == Stride::Short)
        });
        strided.map(|own| own.array).counts().values().contains(&1)
    }

    /// One iteration's share, if LLVM's loop vectorizer gets the loop.
    fn llvm_vectorized_cycles(&self, profile: &Profile, dim: usize, trips: f64) -> f64 {
        let lanes = self.machine.lanes(profile.widest_bytes);
        if !profile.vectorizes || trips < 2.0 * f64::from(lanes) {
            return f64::INFINITY;
        }
        let shape = Shape { vector: Some(dim), lanes, vectors: 1, jam: None, rows: 1, innermost: Some(dim) };

        let shuffled = profile.references.iter().map(|own| Reference {
            strides: own
                .strides
                .iter()
                .map(|&stride| if stride == Stride::Short { Stride::Backward } else { stride })
                .collect(),
            ..own.clone()
        });
        let remainder = 1.05 + f64::from(lanes) / trips;
        self.issue_cycles(&Profile { references: shuffled.collect(), ..profile.clone() }, shape) * remainder
            / f64::from(lanes)
    }

    /// The longest wait of `reads` for the iteration before, along `dim`.
    pub(super) fn chain_cycles(&self, id: StmtId, reads: &[AccessId], dim: usize) -> f64 {
        let statement = &self.scop.statements[id];
        let waiting = self.profiles[id.0].latencies.iter().filter(|(read, _)| reads.contains(read));
        let through_memory = |read: AccessId| {
            if statement.accesses[read].uses(statement.counters()[dim]) { STORE_TO_LOAD_CYCLES } else { 0.0 }
        };
        waiting.map(|&(read, cycles)| cycles + through_memory(read)).fold(0.0, f64::max)
    }

    /// The cycles that the busiest unit needs for one step.
    pub(super) fn issue_cycles(&self, profile: &Profile, shape: Shape) -> f64 {
        let has = |dims: Dims, dim: Option<usize>| dim.is_some_and(|dim| dims >> dim & 1 == 1);
        let copies = |dims: Dims| {
            f64::from(
                if has(dims, shape.jam) { shape.rows } else { 1 }
                    * if has(dims, shape.vector) { shape.vectors } else { 1 },
            )
        };
        let moves = |dims: Dims| shape.innermost.is_none() || has(dims, shape.innermost);
        let (mut loads, mut stores, mut registers) = (0.0, 0.0, 2.0);
        for own in &profile.references {
            if !moves(own.dims) {
                let is_counted_as_write = !own.writes
                    && profile
                        .references
                        .iter()
                        .any(|other| other.writes && other.array == own.array && other.dims == own.dims);
                registers += if is_counted_as_write { 0.0 } else { copies(own.dims) };
                continue;
            }
            let each = match shape.vector.map_or(Stride::Still, |dim| own.strides[dim]) {
                Stride::Still => 1.0,
                // Vectors straddle cache lines.
                Stride::Unit => 1.5,
                Stride::Backward => 3.0,
                // Masked wide accesses, and a shuffle.
                Stride::Short if self.machine.masked_bytes => 5.0,
                Stride::Short | Stride::Far => 2.0 * f64::from(shape.lanes),
            };
            *(if own.writes { &mut stores } else { &mut loads }) += each * copies(own.dims);
        }
        let cost = |&(class, dims, widens): &(OperationClass, Dims, bool)| match has(dims, shape.vector) {
            true if widens => self.machine.throughput(class, shape.lanes),
            true => (self.machine.throughput(class, 1) + 2.0) * f64::from(shape.lanes),
            false => self.machine.throughput(class, 1),
        } * copies(dims);
        let arithmetic: f64 =
            profile.operations.iter().filter(|operation| moves(operation.1)).map(cost).sum();
        let spills =
            (registers + f64::from(shape.vectors) - f64::from(self.machine.vector_registers)).max(0.0);
        let units = [(loads + spills) / 2.0, stores + spills / 2.0, arithmetic];
        let is_interleaved = shape.vector.is_none() && shape.rows > 1 && profile.has_branches;
        let branches = if is_interleaved { INTERLEAVED_BRANCH_CYCLES * f64::from(shape.rows) } else { 0.0 };
        // Units never overlap perfectly.
        0.85 * units.iter().copied().fold(0.0, f64::max)
            + 0.15 * units.iter().sum::<f64>()
            + branches
            + ITERATION_CYCLES
    }
}
