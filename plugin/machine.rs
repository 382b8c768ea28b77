//! Asks LLVM what the cost model needs to know of the target, and of one region's code on it.

use std::collections::BTreeMap;

use llvm::{BlockId, Function, Host, NaturalLoopId, Opcode, ValueId};
use lory_analysis::{Region, RegionCfg};
use lory_optimizer::{AccessCosts, CacheSizes, Machine, SourceLoop, VectorAccess, Weights};
use lory_scop::{FloatExceptions, LoopId, OperationClass, OperationId, Scop};

use crate::options::Options;
use crate::usage::Usage;

/// `scop` is the model of the region `cfg`.
pub fn describe(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    scop: &Scop,
    options: &Options,
) -> Machine {
    let (machine, usage) = (of_target(host, options), Usage::of(host, function, options));
    let innermost = cfg
        .loops
        .iter()
        .enumerate()
        .filter(|(_, id)| function[**id].children.is_empty());
    Machine {
        operations: operation_costs(host, function, scop, machine.vector_bytes),
        innermost_loops: innermost
            .map(|(index, &id)| (LoopId(index), source_loop(host, function, id)))
            .collect(),
        seen_trips: (cfg.loops.iter().enumerate())
            .filter_map(|(index, &id)| {
                let of_window = || host.window_trip_count(function, id).map(u64::from);
                Some((LoopId(index), usage.trips(id).or_else(of_window)?))
            })
            .collect(),
        ..machine
    }
}

/// Without anything about a region.
pub fn of_target(host: &Host, options: &Options) -> Machine {
    let target = host.target();
    let known = CacheSizes::of_cpu(&target.cpu);
    let vector_bytes = target.vector_bits / 8;
    Machine {
        vector_bytes,
        vector_registers: target.vector_registers,
        masked_words: target.masked_words,
        masked_bytes: target.masked_bytes,
        caches: CacheSizes {
            level1: options.level1_bytes.unwrap_or(known.level1),
            level2: options.level2_bytes.unwrap_or(known.level2),
        },
        weights: options
            .given_weights()
            .unwrap_or_else(|| Weights::of_cpu(&target.cpu)),
        has_heap: target.has_heap,
        accesses: access_costs(host, vector_bytes),
        operations: BTreeMap::new(),
        innermost_loops: BTreeMap::new(),
        seen_trips: BTreeMap::new(),
    }
}

/// Whether LLVM's vectorizer may take loop `id` of the region `cfg`. One that stands for a `memcpy` counts.
pub fn may_vectorize(host: &Host, function: &Function, cfg: &RegionCfg, id: LoopId) -> bool {
    (cfg.loops.get(id.0)).is_none_or(|&id| {
        !function[id].children.is_empty() || host.safe_vector_bits(function, id) > 0
    })
}

/// `machine` without the vector loops that never run, if it counts on any. LoopAccessAnalysis takes a run-time
/// stride to be 1, which is false for one in bytes.
pub fn without_byte_strided_vectors(machine: &Machine, region: &Region) -> Option<Machine> {
    let (mut scalar, mut has_changed) = (machine.clone(), false);
    for (&id, source) in &mut scalar.innermost_loops {
        if source.safe_vector_bits > 0 && region.has_byte_stride(id) {
            (source.safe_vector_bits, source.has_byte_strides) = (0, true);
            has_changed = true;
        }
    }
    has_changed.then_some(scalar)
}

fn source_loop(host: &Host, function: &Function, id: NaturalLoopId) -> SourceLoop {
    let leaves = |&&block: &&BlockId| {
        function[block]
            .successors
            .iter()
            .any(|&next| !function.loop_contains(id, next))
    };
    let is_stored = |value: &ValueId| {
        function[*value].users.iter().any(|&user| {
            matches!(function[user].opcode, Opcode::Store { .. })
                && function[user].operands[0] == *value
        })
    };
    // GVN may have made a phi already. LoopLoadElimination makes one later, in a loop with one exit.
    let has_phi = function
        .phis(function[id].header)
        .any(|phi| function[phi].operands.iter().any(is_stored));
    SourceLoop {
        safe_vector_bits: host.safe_vector_bits(function, id),
        forwards_stores: has_phi || function[id].blocks.iter().filter(leaves).count() == 1,
        has_byte_strides: false,
    }
}

/// The numbers of elements that fit in one register.
fn lane_counts(element_bytes: u32, vector_bytes: u32) -> impl Iterator<Item = u32> {
    (0..)
        .map(|power| 1 << power)
        .take_while(move |lanes| *lanes == 1 || lanes * element_bytes <= vector_bytes)
}

fn access_costs(host: &Host, vector_bytes: u32) -> BTreeMap<VectorAccess, AccessCosts> {
    let mut all = BTreeMap::new();
    for (element_bytes, is_store) in itertools::iproduct!([1, 2, 4, 8], [false, true]) {
        for lanes in lane_counts(element_bytes, vector_bytes).skip(1) {
            let ask = if is_store {
                Host::store_costs
            } else {
                Host::load_costs
            };
            let costs = ask(host, element_bytes, lanes);
            let (masked, by_lane) = (costs.masked.into(), costs.by_lane.into());
            let costs = AccessCosts {
                masked,
                by_lane,
                interleaved: costs.interleaved.map(f64::from),
            };
            all.insert(
                VectorAccess {
                    element_bytes,
                    lanes,
                    is_store,
                },
                costs,
            );
        }
    }
    all
}

/// Floating-point arithmetic is left out: every vector unit has it, and LLVM gives it the costs of the oldest one.
fn operation_costs(
    host: &Host,
    function: &Function,
    scop: &Scop,
    vector_bytes: u32,
) -> BTreeMap<(OperationId, u32), f64> {
    let mut all = BTreeMap::new();
    for (index, operation) in scop.operations.iter().enumerate() {
        let is_short = matches!(
            operation.class,
            OperationClass::Simple | OperationClass::Multiply
        );
        if operation.widens && is_short && operation.exceptions != FloatExceptions::QuietOnNan {
            let cost = |lanes| {
                f64::from(host.operation_cost(function, ValueId(operation.template.0), lanes))
            };
            let counts = lane_counts(operation.ty.bytes(), vector_bytes);
            all.extend(counts.map(|lanes| ((OperationId(index), lanes), cost(lanes))));
        }
    }
    all
}
