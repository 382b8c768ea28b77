//! What the cost model knows of the target.

use std::collections::BTreeMap;

use lory_scop::{LoopId, OperationClass, OperationId};

use crate::Weights;

const KIB: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheSizes {
    pub level1: u32,
    pub level2: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheLevel {
    /// How much of the cache can be counted on.
    pub usable_bytes: f64,
    pub miss_cycles_per_byte: f64,
}

#[derive(Clone, Debug)]
pub struct Machine {
    /// Zero without vector registers.
    pub vector_bytes: u32,
    pub vector_registers: u32,
    /// There are masked loads and stores of 32- and 64-bit elements.
    pub masked_words: bool,
    /// There are masked loads and stores of single bytes.
    pub masked_bytes: bool,
    pub caches: CacheSizes,
    pub weights: Weights,
    pub has_heap: bool,
    /// What the target charges for vector accesses that are not plain.
    pub accesses: BTreeMap<VectorAccess, AccessCosts>,
    /// For those of the region's operations that the target may lack, what a number of lanes costs, in simple
    /// instructions.
    pub operations: BTreeMap<(OperationId, u32), f64>,
    pub innermost_loops: BTreeMap<LoopId, SourceLoop>,
    /// The iterations of the loops that a profile has seen, or else that a window between clamped ends allows.
    pub seen_trips: BTreeMap<LoopId, u64>,
}

/// What LLVM can do with one of the source's innermost loops.
#[derive(Clone, Copy, Debug)]
pub struct SourceLoop {
    /// The widest vector that its accesses allow; zero for none.
    pub safe_vector_bits: u64,
    /// What one iteration stores reaches the next in a register.
    pub forwards_stores: bool,
    /// It steps through its arrays by run-time numbers of bytes, so they cannot share an index.
    pub has_byte_strides: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VectorAccess {
    pub element_bytes: u32,
    pub lanes: u32,
    pub is_store: bool,
}

/// The costs of a vector access, each as a number of plain loads or stores.
#[derive(Clone, Copy, Debug)]
pub struct AccessCosts {
    pub masked: f64,
    pub by_lane: f64,
    /// For one field of structures that have two, three and four.
    pub interleaved: [f64; 3],
}

impl CacheSizes {
    /// The caches of one core. LLVM reports the same sizes for every x86 CPU, hence this table.
    pub fn of_cpu(cpu: &str) -> CacheSizes {
        let (level1, level2) = match cpu {
            "znver1" | "znver2" | "znver3" => (32, 512),
            "znver4" | "skylake-avx512" | "cascadelake" | "cooperlake" | "x86-64-v4" => (32, 1024),
            "znver5" | "znver6" => (48, 1024),
            "icelake-client" | "rocketlake" => (48, 512),
            "icelake-server" | "tigerlake" | "alderlake" => (48, 1280),
            "raptorlake" | "meteorlake" | "arrowlake" | "lunarlake" => (48, 2048),
            "sapphirerapids" | "emeraldrapids" | "graniterapids" => (48, 2048),
            "haswell" | "broadwell" | "skylake" | "sandybridge" | "ivybridge" => (32, 256),
            _ if cpu.starts_with("neoverse") || cpu == "grace" => (64, 1024),
            _ if cpu.starts_with("apple") => (128, 4096),
            _ => (32, 512),
        };
        CacheSizes {
            level1: level1 * KIB,
            level2: level2 * KIB,
        }
    }
}

impl Machine {
    pub const SHARE_OF_LEVEL3: u32 = 8 * KIB * KIB;

    pub fn lanes(&self, element_bytes: u32) -> u32 {
        (self.vector_bytes / element_bytes).max(1)
    }

    /// The smallest cache first.
    pub fn cache_levels(&self) -> [CacheLevel; 3] {
        let usable = |bytes: u32| 0.75 * f64::from(bytes);
        let level = |usable_bytes, miss_cycles_per_byte| CacheLevel {
            usable_bytes,
            miss_cycles_per_byte,
        };
        [
            level(usable(self.caches.level1), self.weights.level1_miss),
            level(usable(self.caches.level2), self.weights.level2_miss),
            level(Machine::SHARE_OF_LEVEL3.into(), self.weights.level3_miss),
        ]
    }

    /// What a byte costs that misses in the smallest `levels` caches.
    pub fn miss_cycles_per_byte(&self, levels: usize) -> f64 {
        self.cache_levels()[..levels]
            .iter()
            .map(|cache| cache.miss_cycles_per_byte)
            .sum()
    }

    /// The cycles of a step that has `work` to do while it is `waiting` for a recurrence. The nearer the two are, the less
    /// well one hides the other.
    pub fn overlapped(&self, work: f64, waiting: f64) -> f64 {
        let (shorter, longer) = (work.min(waiting), work.max(waiting));
        let nearness = shorter / longer.max(f64::MIN_POSITIVE);
        longer + self.weights.share_in_turns * shorter * nearness * nearness
    }

    /// The share of a recurrence's latency that a loop of `trips` iterations waits for. The processor starts the loop's
    /// next run while it has the end of this one in its queues.
    pub fn exposed_share(trips: f64) -> f64 {
        // Zen 5 holds about 100 iterations of a dot product. Older cores have half of its queues.
        const QUEUED_ITERATIONS: f64 = 48.0;
        trips / (trips + QUEUED_ITERATIONS)
    }

    pub fn has_masks(&self, element_bytes: u32) -> bool {
        if element_bytes >= 4 {
            self.masked_words
        } else {
            self.masked_bytes
        }
    }

    /// A vector that the target has no price for is moved lane by lane.
    pub fn access_costs(&self, element_bytes: u32, lanes: u32, is_store: bool) -> AccessCosts {
        let by_lane = 2.0 * f64::from(lanes);
        let unknown = AccessCosts {
            masked: 2.0 * by_lane,
            by_lane,
            interleaved: [by_lane; 3],
        };
        self.accesses
            .get(&VectorAccess {
                element_bytes,
                lanes,
                is_store,
            })
            .copied()
            .unwrap_or(unknown)
    }

    /// The cycles that one operation on `lanes` elements keeps its unit busy.
    pub fn operation_cycles(
        &self,
        class: OperationClass,
        operation: Option<OperationId>,
        lanes: u32,
    ) -> f64 {
        let instructions = operation
            .and_then(|id| self.operations.get(&(id, lanes)))
            .unwrap_or(&0.0);
        self.throughput(class, lanes)
            .max(instructions * self.throughput(OperationClass::Simple, 1))
    }

    fn throughput(&self, class: OperationClass, lanes: u32) -> f64 {
        let weights = &self.weights;
        match class {
            OperationClass::Free => 0.0,
            OperationClass::Simple => weights.simple_operation,
            OperationClass::FloatAdd => weights.float_addition,
            OperationClass::Multiply => weights.multiplication,
            OperationClass::Divide => weights.division * (1.0 + f64::from(lanes) / 8.0),
            OperationClass::SquareRoot => weights.square_root * (1.0 + f64::from(lanes) / 14.0),
            OperationClass::Call => weights.call * f64::from(lanes),
        }
    }

    pub fn latency(&self, class: OperationClass) -> f64 {
        match class {
            OperationClass::Free => 0.0,
            OperationClass::Simple => 1.0,
            OperationClass::FloatAdd => self.weights.addition_latency,
            OperationClass::Multiply => self.weights.multiplication_latency,
            OperationClass::Divide => self.weights.division_latency,
            OperationClass::SquareRoot => self.weights.division_latency + 7.0,
            OperationClass::Call => 2.0 * self.weights.call,
        }
    }
}
