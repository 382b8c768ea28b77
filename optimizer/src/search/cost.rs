//! Predicts cycles. Arithmetic is charged at each statement, and a cache's misses at the outermost loop
//! one iteration of which fits in that cache.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::plan::Mode;
use lory_scop::{AccessId, ArrayId, OperationClass, StmtId};

use super::Search;
use super::profile::{Dims, Profile, Reference, Stride};
use super::rows::Choice;
use crate::Machine;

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
/// Prefetchers need a run of about this many bytes to get going.
const STREAM_START_BYTES: f64 = 192.0;

/// A loop whose iterations run in lockstep.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lockstep {
    pub dims: BTreeMap<StmtId, usize>,
    pub lanes: u32,
    pub copies: u32,
    /// The reads that wait for an earlier copy.
    pub recurrences: Vec<(StmtId, AccessId)>,
}

/// What surrounds a part of a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    /// How many values each dimension of each statement takes in one pass through that part.
    pub extents: BTreeMap<StmtId, Vec<u64>>,
    /// The caches below this one have not been charged for yet.
    pub uncharged: usize,
    pub vector: Option<Lockstep>,
    pub jam: Option<Lockstep>,
    pub tiled: bool,
    /// It runs rarely, so short code matters more than speed.
    pub compact: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub bytes: f64,
    /// The bytes, made heavier where runs are too short to be prefetched, and where they are written.
    pub weighted: f64,
}

/// A box of elements that some accesses touch.
struct Touched {
    array: ArrayId,
    lengths: Vec<f64>,
    /// The least and the greatest constant in each subscript.
    shifts: Vec<(f64, f64)>,
    points: f64,
    element_bytes: u32,
    written: bool,
}

impl Touched {
    fn new(own: &Reference, extents: &[u64]) -> Touched {
        let length = |steps: &Vec<f64>| {
            1.0 + steps.iter().zip(extents).map(|(step, &extent)| step * (extent - 1) as f64).sum::<f64>()
        };
        let moving = extents.iter().enumerate().filter(|(dim, _)| own.dims >> dim & 1 == 1);
        Touched {
            array: own.array,
            lengths: own.steps.iter().map(length).collect(),
            shifts: own.shifts.iter().map(|&shift| (shift, shift)).collect(),
            points: moving.map(|(_, &extent)| extent as f64).product(),
            element_bytes: own.bytes,
            written: own.writes,
        }
    }

    fn widen(&mut self, other: &Touched) {
        for (range, (low, high)) in self.shifts.iter_mut().zip(&other.shifts) {
            *range = (range.0.min(*low), range.1.max(*high));
        }
        self.points += other.points;
        self.written |= other.written;
    }
}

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

impl Setting {
    pub fn in_lockstep(&self) -> bool {
        self.vector.is_some() || self.jam.is_some()
    }

    pub fn only(&self, group: &[StmtId]) -> Setting {
        let own = |lockstep: &Lockstep| Lockstep {
            dims: lockstep
                .dims
                .iter()
                .filter(|(id, _)| group.contains(id))
                .map(|(id, dim)| (*id, *dim))
                .collect(),
            recurrences: lockstep.recurrences.iter().filter(|(id, _)| group.contains(id)).copied().collect(),
            ..*lockstep
        };
        let extents = group.iter().map(|id| (*id, self.extents[id].clone())).collect();
        Setting { extents, vector: self.vector.as_ref().map(own), jam: self.jam.as_ref().map(own), ..*self }
    }

    /// The most values that the row takes.
    pub fn length(&self, choice: &Choice) -> f64 {
        choice.dims.iter().map(|(id, &dim)| self.extents[id][dim]).max().unwrap_or(1) as f64
    }

    /// Within a strip of `size` values of the row.
    pub fn narrowed(&self, choice: &Choice, size: u32) -> Setting {
        let mut inner = self.clone();
        for (id, &dim) in &choice.dims {
            inner.extents.entry(*id).and_modify(|extents| extents[dim] = extents[dim].min(size.into()));
        }
        inner
    }
}

impl Search<'_> {
    pub(super) fn footprint(&self, setting: &Setting) -> Footprint {
        // Accesses that move alike share their lines, and only widen the box by their shifts.
        let mut boxes: Vec<Touched> = Vec::new();
        for (id, extents) in &setting.extents {
            for own in self.profiles[id.0].references.iter().filter(|own| !own.is_temporary) {
                let new = Touched::new(own, extents);
                match boxes.iter_mut().find(|other| other.array == new.array && other.lengths == new.lengths)
                {
                    Some(other) => other.widen(&new),
                    None => boxes.push(new),
                }
            }
        }
        let mut total = Footprint::default();
        for Touched { lengths, shifts, points, element_bytes, written, .. } in boxes {
            let mut lengths = lengths
                .iter()
                .zip(shifts)
                .map(|(length, (low, high))| length + (high - low).min(8.0))
                .collect_vec();
            let run = (lengths.pop().unwrap_or(1.0) * f64::from(element_bytes)).max(Machine::LINE_BYTES);
            let rows = lengths.iter().product::<f64>();
            let bytes = (run * rows).min(points * Machine::LINE_BYTES);
            let slow_start =
                if rows > 16.0 { 1.0 + STREAM_START_BYTES / run.min(bytes / rows.min(points)) } else { 1.0 };
            total.bytes += bytes;
            total.weighted += bytes * slow_start * if written { 1.5 } else { 1.0 };
        }
        total
    }

    /// The misses of a loop that takes `outer` to `inner`, in the caches that one iteration fits in.
    pub(super) fn misses(&self, outer: &Setting, inner: &mut Setting) -> f64 {
        if inner.uncharged == 0 {
            return 0.0;
        }
        let (iteration, mut per_byte) = (self.footprint(inner).bytes, 0.0);
        let levels = self.machine.cache_levels();
        while inner.uncharged > 0 && iteration <= levels[inner.uncharged - 1].0 {
            inner.uncharged -= 1;
            per_byte += levels[inner.uncharged].1;
        }
        if per_byte == 0.0 {
            return 0.0;
        }
        let density = outer.extents.keys().map(|id| self.profiles[id.0].density).fold(0.0, f64::max);
        self.footprint(outer).weighted * per_byte * density
    }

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

    /// The size of a temporary without its `closed` dimensions, and whether that stays within the size of
    /// the region's arrays however the unknown lengths turn out.
    fn expanded_bytes(&self, array: ArrayId, users: &[StmtId], closed: Dims) -> (f64, bool) {
        const ALWAYS_AFFORDABLE_BYTES: f64 = 4096.0;
        let (mut bytes, mut has_model) = (0.0f64, false);
        for profile in users.iter().map(|user| &self.profiles[user.0]) {
            for own in profile.references.iter().filter(|own| own.array == array) {
                let dims = own.dims & !closed;
                let lengths = profile.extents.iter().enumerate().filter(|(dim, _)| dims >> dim & 1 == 1);
                bytes = bytes.max(lengths.map(|(_, length)| length).product::<f64>() * f64::from(own.bytes));
                has_model |= profile
                    .references
                    .iter()
                    .any(|other| !self.scop.arrays[other.array].is_temporary() && other.dims & dims == dims);
            }
        }
        (bytes, bytes <= ALWAYS_AFFORDABLE_BYTES || (has_model && bytes <= self.total_bytes))
    }

    /// What it costs to keep a temporary in memory because its users are in different `runs`; nothing
    /// if it may not be.
    pub(super) fn expansion_cycles(
        &self,
        runs: &[&[StmtId]],
        level: &super::Level,
        setting: &Setting,
    ) -> Option<f64> {
        let mut cycles = 0.0;
        for (array, users, depth) in &self.temporaries {
            if runs.iter().filter(|run| users.iter().any(|user| run.contains(user))).count() < 2 {
                continue;
            }
            let user = *users.iter().find(|user| level.group.contains(user))?;
            let open = level.free_dims(user).filter(|dim| dim < depth).collect_vec();
            if open.is_empty() {
                continue;
            }
            let closed =
                (0..*depth).filter(|dim| !open.contains(dim)).fold(0, |all: Dims, dim| all | 1 << dim);
            let (bytes, is_bounded) = self.expanded_bytes(*array, users, closed);
            if !self.machine.has_heap || setting.in_lockstep() || setting.tiled || !is_bounded {
                return None;
            }
            let per_byte: f64 = self
                .machine
                .cache_levels()
                .iter()
                .filter(|(size, _)| bytes > size / 2.0)
                .map(|(_, cost)| 4.0 * cost)
                .sum();
            cycles += 100.0 + bytes * (0.03 + per_byte);
        }
        Some(cycles)
    }
}
