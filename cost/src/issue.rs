//! Predicts the cycles that one step of a statement keeps the processor's units busy.

use lory_schedule::plan::LINE_BYTES;
use lory_scop::OperationClass;

use crate::CostModel;
use crate::dims::Dims;
use crate::profile::{Computation, Profile};
use crate::recurrences::STORE_TO_LOAD_CYCLES;
use crate::reference::{Reference, Stride};

/// LLVM unrolls the source's small loops at least this often, and leaves Lory's as they are.
const SOURCE_UNROLLING: f64 = 2.0;
/// About how many operations can wait for their operands, by the schedulers of Zen 3 and Skylake.
const WAITING_OPERATIONS: f64 = 128.0;
/// A loop with a data-dependent exit is priced as this many calls. Its time is unknown, and a high price keeps savings
/// around it from looking like a gain.
const CALLS_IN_SUB_REGION: f64 = 8.0;

/// How many copies of a statement advance together, and along which dimensions.
#[derive(Clone, Copy)]
pub struct StepShape {
    pub vector: Option<usize>,
    pub lanes: u32,
    pub vectors: u32,
    pub jam: Option<usize>,
    pub jammed: u32,
    pub innermost: Option<usize>,
    /// The dimensions that a guard around the statement tests.
    pub guarded: Dims,
    /// The vector is a loop's last, under a mask.
    pub in_last_lanes: bool,
    /// How often a test of data holds.
    pub taken: f64,
    /// The vectors are those of LLVM's loop vectorizer.
    pub by_llvm: bool,
    /// The loops are the source's, from which LLVM has hoisted the tests that it can.
    pub is_source: bool,
}

impl StepShape {
    pub const SCALAR: StepShape = StepShape {
        vector: None,
        lanes: 1,
        vectors: 1,
        jam: None,
        jammed: 1,
        innermost: None,
        guarded: Dims::NONE,
        in_last_lanes: false,
        taken: 1.0,
        by_llvm: false,
        is_source: false,
    };

    fn copies(&self, dims: Dims) -> f64 {
        let jammed = if has(dims, self.jam) { self.jammed } else { 1 };
        f64::from(
            jammed
                * if has(dims, self.vector) {
                    self.vectors
                } else {
                    1
                },
        )
    }

    /// Whether a value that depends on `dims` is computed in each iteration of the innermost loop. An unguarded
    /// invariant is hoisted out of it.
    fn repeats(&self, dims: Dims, guard: Option<Dims>) -> bool {
        self.innermost.is_none() || has(dims, self.innermost) || guard.is_some()
    }

    /// The share of the jammed copies that must load `reference` themselves.
    fn unshared(&self, reference: &Reference) -> f64 {
        let after = self.jam.and_then(|dim| reference.follows_after[dim]);
        after
            .filter(|_| !self.is_masked(None))
            .map_or(1.0, |after| {
                f64::from(after.min(self.jammed)) / f64::from(self.jammed)
            })
    }

    fn is_masked(&self, guard: Option<Dims>) -> bool {
        self.in_last_lanes || has(self.guarded | guard.unwrap_or(Dims::NONE), self.vector)
    }

    /// How often the work under a test of data is done. Lory's vectors skip it where no lane needs it.
    fn frequency(&self, guard: Option<Dims>) -> f64 {
        match guard {
            None => 1.0,
            Some(dims) if !has(dims, self.vector) => self.taken,
            Some(_) if self.by_llvm => 1.0,
            Some(_) => 1.0 - (1.0 - self.taken).powi(self.lanes as i32),
        }
    }
}

fn has(dims: Dims, dim: Option<usize>) -> bool {
    dim.is_some_and(|dim| dims.contains(dim))
}

/// The wait within one step, where each jammed copy updates the cell that the one before it did.
fn jammed_chain_cycles(profile: &Profile, shape: StepShape) -> f64 {
    let shared =
        |store: &&Reference| store.writes && shape.jam.is_some() && !has(store.dims, shape.jam);
    let link = |store: &Reference| {
        let reads = profile
            .references
            .iter()
            .filter(|read| !read.writes && read.array == store.array);
        let latency = reads
            .map(|read| profile.latency(read.access))
            .fold(f64::INFINITY, f64::min);
        // A store that may be skipped is not kept in a register.
        let through_memory = if store.guard.is_some() {
            STORE_TO_LOAD_CYCLES
        } else {
            0.0
        };
        latency.min(profile.critical_path) + through_memory
    };
    profile
        .references
        .iter()
        .filter(shared)
        .map(link)
        .fold(0.0, f64::max)
        * f64::from(shape.jammed - 1)
}

impl CostModel<'_> {
    /// The cycles that the busiest unit needs for one step.
    pub fn issue_cycles(&self, profile: &Profile, shape: StepShape) -> f64 {
        let (mut loads, mut stores, mut arithmetic, mut count) = (0.0, 0.0, 0.0, 0.0);
        let (mut registers, mut accumulators) = (2.0 + f64::from(shape.vectors), 0.0);
        for reference in &profile.references {
            let copies = shape.copies(reference.dims | reference.guard.unwrap_or(Dims::NONE));
            // LLVM hoists no masked load.
            let is_masked_load =
                shape.in_last_lanes && !reference.writes && has(reference.dims, shape.vector);
            if shape.repeats(reference.dims, reference.guard) || is_masked_load {
                let times = copies * shape.frequency(reference.guard) * shape.unshared(reference);
                *(if reference.writes {
                    &mut stores
                } else {
                    &mut loads
                }) += times * self.access_cost(profile, reference, shape);
                let addresses = if has(reference.dims, shape.vector) {
                    shape.lanes
                } else {
                    1
                };
                arithmetic += times * f64::from(addresses) * reference.subscript_cycles;
                count += times;
                continue;
            }
            let is_written = |other: &Reference| {
                other.writes && other.array == reference.array && other.dims == reference.dims
            };
            if reference.writes {
                accumulators += copies;
            } else if !profile.references.iter().any(is_written) {
                registers += copies;
            }
        }
        for computation in profile
            .operations
            .iter()
            .filter(|computation| shape.repeats(computation.dims, computation.guard))
        {
            let times = shape.copies(computation.dims) * shape.frequency(computation.guard);
            arithmetic += times * self.operation_cycles(computation, shape);
            count += if computation.class == OperationClass::Free {
                0.0
            } else {
                times
            };
        }
        let available = f64::from(self.machine.vector_registers);
        let spills = (registers + accumulators - available).max(0.0);
        let weights = &self.machine.weights;
        let units = [
            (loads + spills * weights.spill) * weights.load,
            (stores + spills.min(accumulators) * weights.spill / 2.0) * weights.store,
            arithmetic,
        ];
        // Units seldom overlap perfectly. The source is priced as if they did, so that a doubt keeps its loops.
        let in_turns = if shape.is_source {
            0.0
        } else {
            weights.share_in_turns
        };
        let busy = (1.0 - in_turns) * units.iter().copied().fold(0.0, f64::max)
            + in_turns * units.iter().sum::<f64>();
        // Steps overlap only as far as the processor can look ahead.
        let windows = (count + spills) / WAITING_OPERATIONS;
        let waiting = (profile.critical_path
            * windows.min(f64::from(shape.jammed * shape.vectors)))
        .max(jammed_chain_cycles(profile, shape) * windows.min(1.0));
        let decoding = if shape.is_source {
            0.0
        } else {
            (count + spills) * weights.instruction
        };
        let cycles = busy.max(waiting).max(decoding) + self.branch_cycles(profile, shape);
        match shape.is_source {
            true if shape.by_llvm => cycles,
            true => cycles / f64::from(profile.slp_lanes) + weights.iteration / SOURCE_UNROLLING,
            false => {
                cycles
                    + weights.iteration
                    + if shape.in_last_lanes {
                        weights.guard
                    } else {
                        0.0
                    }
            }
        }
    }

    /// Whether a lane mask can cheaply be expanded to cover the wide load or store that implements a short stride.
    pub fn spreads_masks(&self, reference: &Reference, dim: usize) -> bool {
        self.machine.masked_bytes && reference.fields(dim).is_power_of_two()
    }

    /// The cost of one access, as a number of plain loads or stores.
    fn access_cost(&self, profile: &Profile, reference: &Reference, shape: StepShape) -> f64 {
        let Some(dim) = shape.vector else { return 1.0 };
        let walks_forwards = profile
            .references
            .iter()
            .any(|other| other.strides[dim] == Stride::Unit);
        let costs = self
            .machine
            .access_costs(reference.bytes, shape.lanes, reference.writes);
        // LLVM 22 masks a store that may keep the old value; Lory's own vectors do not let it.
        let is_made_masked = shape.by_llvm
            && !shape.is_source
            && reference.may_keep_value
            && self.machine.has_masks(reference.bytes);
        let is_masked = shape.is_masked(reference.guard) || is_made_masked;
        // Vectors straddle cache lines.
        let straddling = match shape.is_source {
            true => f64::from(reference.bytes * shape.lanes) / f64::from(2 * LINE_BYTES),
            false => self.machine.weights.straddling,
        };
        let has_holes = has(profile.domain.irregular & shape.guarded, shape.vector)
            && !self.machine.masked_bytes;
        let masked = costs.masked
            + if has_holes {
                self.machine.weights.access_among_holes
            } else {
                0.0
            };
        let contiguous = straddling + if is_masked { masked } else { 1.0 };
        match reference.strides[dim] {
            Stride::Still => 1.0,
            Stride::Unit => contiguous,
            Stride::Far if shape.is_source && reference.has_unknown_step => contiguous,
            // LLVM cancels the reversals where all accesses walk backwards.
            Stride::Backward if shape.by_llvm && !walks_forwards => contiguous,
            Stride::Backward => contiguous + 1.5,
            Stride::Short if shape.by_llvm && !is_masked => {
                costs.interleaved[reference.fields(dim) as usize - 2]
            }
            // A masked wide access and a shuffle for each field.
            Stride::Short if self.spreads_masks(reference, dim) => {
                2.5 * f64::from(reference.fields(dim))
            }
            // Three registers' worth is split into masked accesses that wait for each other.
            Stride::Short if self.machine.masked_bytes && !is_masked && !shape.by_llvm => {
                2.0 * costs.by_lane
            }
            Stride::Short | Stride::Far if is_masked && !shape.by_llvm => {
                self.machine.weights.picked_lane
                    * f64::from(shape.lanes)
                    * if reference.writes { 1.0 } else { 2.0 }
            }
            Stride::Short | Stride::Far => costs.by_lane,
        }
    }

    fn operation_cycles(&self, computation: &Computation, shape: StepShape) -> f64 {
        let is_loop = computation
            .operation
            .is_some_and(|id| self.scop.operations[id].sub_region.is_some());
        let scalar = || {
            let repeats = if is_loop { CALLS_IN_SUB_REGION } else { 1.0 };
            repeats
                * self
                    .machine
                    .operation_cycles(computation.class, computation.operation, 1)
        };
        if !has(computation.dims, shape.vector) {
            return scalar();
        }
        let lanes = f64::from(shape.lanes);
        if !computation.widens {
            // Each lane is taken out of a vector, and put into one.
            let moving = if shape.is_masked(computation.guard) {
                self.machine.weights.picked_lane
            } else {
                2.0
            };
            return (scalar() + moving) * lanes;
        }
        // Iterators have 64 bits, however narrow the data.
        let registers = if computation.is_index {
            (8.0 * lanes / f64::from(self.machine.vector_bytes.max(8))).max(1.0)
        } else {
            1.0
        };
        registers
            * self
                .machine
                .operation_cycles(computation.class, computation.operation, shape.lanes)
    }

    fn branch_cycles(&self, profile: &Profile, shape: StepShape) -> f64 {
        let repeated = |dims: Dims| {
            if shape.by_llvm && !has(dims, shape.vector) {
                0.0
            } else {
                shape.copies(dims)
            }
        };
        let of_domain = match shape.guarded {
            Dims::NONE => 0.0,
            dims if has(dims, shape.vector) => {
                repeated(dims) * (2.0 * self.machine.weights.guard + f64::from(shape.lanes) / 4.0)
            }
            dims => repeated(dims) * self.machine.weights.guard,
        };
        let of_data = |&dims: &Dims| {
            // Another innermost loop or jammed rows change the sequence of outcomes, which the branch predictor may
            // then fail to learn.
            let source = profile.depth().checked_sub(1);
            let is_reordered = shape.innermost != source && has(dims, shape.innermost);
            let is_interleaved =
                shape.jammed > 1 && has(dims, shape.jam) && has(dims, shape.innermost);
            let is_new_cell = |read: &Reference| {
                read.guard.is_none() && has(read.dims, shape.innermost) && !has(read.dims, source)
            };
            let tests_new_cells = profile.references.iter().any(is_new_cell);
            let is_unpredictable = !has(dims, shape.vector)
                && (is_interleaved || is_reordered && (!has(dims, source) || tests_new_cells));
            repeated(dims)
                * if is_unpredictable {
                    self.machine.weights.interleaved_branch
                } else {
                    self.machine.weights.guard / 2.0
                }
        };
        let tested = profile
            .data_guards
            .iter()
            .filter(|&&dims| !shape.is_source || shape.repeats(dims, None));
        of_domain + tested.map(of_data).sum::<f64>()
    }
}
