//! Predicts the cycles of the source's loop and of the vector code, on one core that issues out of order.
//!
//! A body takes as long as its busiest unit, its longest recurrence or its traffic asks. `docs/cost-model.md` has the
//! reasoning.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use lory_cost::Machine;
use lory_scop::{LoopId, Operation, OperationClass, Type};

use crate::Analysis;
use crate::code::{
    Account, AccountId, Instruction, Op as Code, Program, Repeats, Value, ValueType,
};
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::operators::{Arithmetic, Cast};
use crate::schedule::{Schedule, Step};

/// The iterations of an inner loop about which nothing is known.
pub const UNKNOWN_TRIPS: f64 = 32.0;
/// How much longer than the average lane the slowest one stays in a loop.
pub const DIVERGENCE: f64 = 1.5;

/// The processor overlaps the recurrences of consecutive runs of a shorter inner loop.
const OVERLAPPED_TRIPS: f64 = 48.0;

/// What a core starts in one cycle.
const INSTRUCTIONS: f64 = 4.0;
const VECTOR_OPERATIONS: f64 = 2.5;
const SHUFFLES: f64 = 1.5;
const LOADS: f64 = 2.0;
const STORES: f64 = 1.0;
/// From the second-level cache.
const BYTES_PER_CYCLE: f64 = 24.0;
const LINE_BYTES: f64 = 64.0;
/// A call of libm, which overlaps little with the code around it.
const CALL_CYCLES: f64 = 30.0;
const INTEGER_DIVISION_CYCLES: f64 = 7.0;
/// What a branch on data loses on average, if it is mostly predicted.
const BRANCH_CYCLES: f64 = 0.5;
/// A load waits so long for a store that it overlaps in part.
const FORWARDING_STALL_CYCLES: f64 = 14.0;
/// Added to each iteration of a vector loop, since the prices of the shortest bodies differ by less than their error.
const CAUTION_CYCLES: f64 = 0.15;
const UPDATE_CYCLES: f64 = 0.5;
const MASKED_FIELD_CYCLES: f64 = 0.2;
const ALLOCATION_CYCLES: f64 = 100.0;

/// How busy each unit is. The first five count instructions, and the others cycles.
#[derive(Clone, Copy, Default)]
struct Work {
    instructions: f64,
    vector: f64,
    shuffles: f64,
    loads: f64,
    stores: f64,
    divider: f64,
    stalls: f64,
}

#[derive(Clone, Copy)]
enum Unit {
    Scalar,
    Vector,
    Shuffle,
    Load,
    Store,
    Divider,
    Stall,
}

impl Work {
    fn add(&mut self, unit: Unit, amount: f64) {
        match unit {
            Unit::Scalar => {}
            Unit::Vector => self.vector += amount,
            Unit::Shuffle => {
                (self.shuffles, self.vector) = (self.shuffles + amount, self.vector + amount)
            }
            Unit::Load => self.loads += amount,
            Unit::Store => self.stores += amount,
            Unit::Divider => return self.divider += amount,
            Unit::Stall => return self.stalls += amount,
        }
        self.instructions += amount;
    }

    fn cycles(&self, least: f64) -> f64 {
        let busy = [
            self.instructions / INSTRUCTIONS,
            self.vector / VECTOR_OPERATIONS,
            self.shuffles / SHUFFLES,
            self.loads / LOADS,
            self.stores / STORES,
            self.divider,
        ];
        busy.into_iter().fold(least, f64::max) + self.stalls
    }
}

/// The unit that one instruction of `operation` keeps busy, and by how much.
fn operation_work(operation: &Operation, lanes: u32) -> (Unit, f64) {
    let precision = if operation.ty == Type::Float(32) {
        0.7
    } else {
        1.0
    };
    match operation.class {
        OperationClass::Free => (Unit::Vector, f64::from(operation.name == "fneg")),
        OperationClass::Divide => (Unit::Divider, 4.5 * precision),
        OperationClass::SquareRoot => (Unit::Divider, 8.0 * precision),
        OperationClass::Call => (Unit::Stall, CALL_CYCLES * f64::from(lanes)),
        _ => (Unit::Vector, 1.0 + f64::from(operation.is_unfused)),
    }
}

pub fn expected_trips(graph: &Graph, inner: LoopId) -> f64 {
    graph.loops[inner.0]
        .max_trips
        .map_or(UNKNOWN_TRIPS, |trips| f64::from(trips).min(UNKNOWN_TRIPS))
}

/// The cycles from `carried` to its next value; zero if that does not depend on it.
fn latency(graph: &Graph, live: &BTreeSet<NodeId>, carried: NodeId) -> f64 {
    let mut ready = HashMap::from([(carried, 0.0)]);
    let scope = live
        .iter()
        .copied()
        .filter(|&id| graph[id].site.scope == graph[carried].site.scope);
    for id in scope.filter(|&id| graph[id].op != Op::Carried) {
        let latest = graph[id]
            .operands
            .iter()
            .filter_map(|operand| ready.get(operand))
            .copied()
            .reduce(f64::max);
        let own = match graph.operation(id).map(|operation| operation.class) {
            Some(OperationClass::Free) => 0.0,
            Some(OperationClass::FloatAdd) => 3.0,
            Some(OperationClass::Multiply) => 4.0,
            Some(OperationClass::Divide) => 13.0,
            Some(OperationClass::SquareRoot) => 20.0,
            Some(OperationClass::Simple) => 2.0,
            _ => 1.0,
        };
        ready.extend(latest.map(|latest| (id, latest + own)));
    }
    ready
        .get(&graph[carried].operands[1])
        .copied()
        .unwrap_or(0.0)
}

fn carried_in<'a>(
    graph: &'a Graph,
    live: &'a BTreeSet<NodeId>,
    scope: LoopId,
) -> impl Iterator<Item = NodeId> + 'a {
    (live.iter().copied())
        .filter(move |&id| graph[id].op == Op::Carried && graph[id].site.scope == Some(scope))
}

/// What the cache lines cost that `lanes` iterations of the vector loop enter, in one iteration of `scope`.
fn traffic(analysis: &Analysis, scope: LoopId, lanes: u32) -> f64 {
    let (graph, memory) = (&analysis.body.graph, &analysis.memory);
    let size = |bytes: &lory_scop::Expr| {
        bytes
            .as_constant()
            .map_or(LINE_BYTES, |bytes| (bytes.abs() as f64).min(LINE_BYTES))
    };
    let clusters = memory.clusters.iter().filter(|cluster| {
        graph[cluster.members[0]].site.scope == Some(scope)
            && memory.arrays[cluster.array].scratch.is_none()
    });
    let bytes = clusters.map(|cluster| {
        let across = size(&cluster.stride) * f64::from(lanes);
        let along = cluster
            .variables
            .iter()
            .map(|&variable| size(&cluster.slope(variable)))
            .fold(0.0, f64::max);
        match scope {
            VECTOR_LOOP => across,
            _ if along < LINE_BYTES && across > 0.0 => along * f64::from(lanes),
            _ => along.max(if along > 0.0 { across } else { 0.0 }),
        }
    });
    bytes.sum::<f64>() / BYTES_PER_CYCLE
}

/// What one pass through the body of `scope` takes at least, in a strip of `lanes`.
pub fn least_cycles(analysis: &Analysis, schedule: &Schedule, scope: LoopId, lanes: u32) -> f64 {
    let (graph, live) = (&analysis.body.graph, &analysis.live);
    let chains = carried_in(graph, live, scope).map(|carried| {
        let times = match schedule.steps[&scope]
            .iter()
            .find(|step| step.nodes().contains(&carried))
        {
            Some(Step::InOrder(_)) => f64::from(lanes),
            Some(Step::Node(_)) => 1.0,
            _ => 0.0,
        };
        times * latency(graph, live, carried)
    });
    let stalls = if scope == VECTOR_LOOP && has_forwarding_stall(analysis, lanes) {
        FORWARDING_STALL_CYCLES
    } else {
        0.0
    };
    chains.fold(traffic(analysis, scope, lanes).max(stalls), f64::max)
}

/// Whether a vector is loaded from across two that have just been stored.
fn has_forwarding_stall(analysis: &Analysis, lanes: u32) -> bool {
    let memory = &analysis.memory;
    memory
        .clusters
        .iter()
        .filter(|cluster| cluster.writes)
        .any(|cluster| {
            let strip = cluster.stride.constant_term() * i128::from(lanes);
            let references = || {
                cluster
                    .members
                    .iter()
                    .map(|member| memory.references[member])
            };
            references()
                .cartesian_product(references().collect_vec())
                .any(|(store, load)| {
                    let behind = (store.offset - load.offset) * strip.signum();
                    store.writes
                        && !load.writes
                        && (cluster.stride.constant_term().abs()..2 * strip.abs()).contains(&behind)
                        && behind != strip.abs()
                })
        })
}

/// Of one iteration of the source's loop, in scalar code.
#[derive(Clone, Copy)]
pub struct SourcePrice {
    pub cycles: f64,
    /// With all data in the first-level cache.
    pub without_traffic: f64,
}

/// Each branch on data is taken half of the time.
pub fn of_source(source: &Graph, analysis: &Analysis) -> SourcePrice {
    let exits = source
        .ids()
        .filter(|&id| matches!(source[id].op, Op::Exit { .. }));
    let live = source.slice(source.outputs().chain(exits));
    let frequency = |id: NodeId| {
        let tests = source.masks_around(source[id].site.guard).map(|mask| {
            *source[mask]
                .operands
                .last()
                .filter(|_| source[mask].op == Op::Both)
                .unwrap_or(&mask)
        });
        let odds = |test: NodeId| match source.outcome_in_interior(test) {
            Some(holds) => f64::from(holds),
            None if source[test].is_invariant() || matches!(source[test].op, Op::Active(_)) => 1.0,
            None => 0.5,
        };
        tests.map(odds).product::<f64>()
    };
    let mut work = vec![Work::default(); source.loops.len()];
    // What is affine in the counters becomes a few increments.
    let mut affine = HashSet::new();
    for &id in &live {
        let node = &source[id];
        let Some(scope) = node.site.scope else {
            continue;
        };
        let is_affine = node
            .operands
            .iter()
            .all(|operand| affine.contains(operand) || source[*operand].is_invariant());
        let (unit, amount) = match node.op {
            Op::Counter(_)
            | Op::Offset
            | Op::Cast { .. }
            | Op::Integer {
                operator: Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul | Arithmetic::Shl,
                ..
            } if is_affine => {
                affine.insert(id);
                (Unit::Scalar, f64::from(matches!(node.op, Op::Counter(_))))
            }
            Op::Integer { operator, .. }
                if operator.divides() && !source.is_speculatable(&node.op, &node.operands) =>
            {
                (Unit::Divider, INTEGER_DIVISION_CYCLES)
            }
            Op::Integer { operator, .. } if operator.divides() => (Unit::Scalar, 3.0),
            Op::Integer { .. } | Op::Compare(_) | Op::Select => (Unit::Scalar, 1.0),
            Op::Apply(operation) => operation_work(&source.operations[operation], 1),
            Op::Load(_) => (Unit::Load, 1.0),
            Op::Store(_) => (Unit::Store, 1.0),
            _ => continue,
        };
        work[scope.0].add(unit, amount * frequency(id));
    }
    for guard in live
        .iter()
        .filter_map(|&id| source[id].site.guard)
        .unique()
        .filter(|&guard| !matches!(source[guard].op, Op::Active(_)))
    {
        if let Some(scope) = source[guard].site.scope {
            work[scope.0].add(Unit::Stall, BRANCH_CYCLES * frequency(guard));
        }
    }
    let loop_nodes = source.loop_nodes();
    let chain = |scope: LoopId| {
        let chains =
            carried_in(source, &live, scope).map(|carried| latency(source, &live, carried));
        let trips = source.loops[scope.0]
            .max_trips
            .filter(|_| scope != VECTOR_LOOP);
        chains.fold(0.0, f64::max)
            * trips.map_or(1.0, |trips| (f64::from(trips) / OVERLAPPED_TRIPS).min(1.0))
    };
    let total = |least: &dyn Fn(LoopId) -> f64| {
        let mut cycles = vec![0.0; work.len()];
        for scope in (0..work.len()).rev().map(LoopId) {
            cycles[scope.0] += work[scope.0].cycles(least(scope));
            if let Some(parent) = source.loops[scope.0].parent {
                cycles[parent.0] +=
                    cycles[scope.0] * expected_trips(source, scope) * frequency(loop_nodes[&scope]);
            }
        }
        cycles[0]
    };
    SourcePrice {
        cycles: total(&|scope| chain(scope).max(traffic(analysis, scope, 1))),
        without_traffic: total(&chain),
    }
}

/// What LLVM's vectorizer would spend on each iteration beyond the plan's price, by taking lane by lane what the plan
/// takes whole: a subscript that data pick or that a table holds, and the fields of wide or masked structures.
pub fn cycles_lost_by_llvm(analysis: &Analysis, schedule: &Schedule) -> f64 {
    const MAX_INTERLEAVE_FACTOR: i128 = 8;
    let (graph, memory) = (&analysis.body.graph, &analysis.memory);
    let instructions = schedule.all_steps().map(|step| match step {
        Step::Fields(fields) if fields.len() > 1 => {
            let most = MAX_INTERLEAVE_FACTOR * memory.references[&fields[0]].bytes;
            let is_narrow = memory
                .cluster_of(fields[0])
                .stride
                .as_constant()
                .is_some_and(|stride| (1..=most).contains(&stride));
            fields.len() as f64
                * match graph[fields[0]].site.guard {
                    Some(_) => 4.0,
                    None => f64::from(!is_narrow),
                }
        }
        // It gathers from a vector of addresses, where the plan reads each lane's index again.
        Step::Fields(only) if !memory.cluster_of(only[0]).variables.is_empty() => 3.0,
        _ => 0.0,
    });
    (instructions.sum::<f64>() + 3.0 * analysis.body.choices as f64) / INSTRUCTIONS
}

/// What each iteration may cost beyond its instructions. Updates in order wait for their addresses to be extracted from
/// a vector, and masked structures are shuffled whole even if the source would have skipped nearly all.
pub fn cycles_at_risk(analysis: &Analysis, schedule: &Schedule) -> f64 {
    let graph = &analysis.body.graph;
    let risks = schedule.steps[&VECTOR_LOOP].iter().map(|step| match step {
        Step::InOrder(nodes) => {
            UPDATE_CYCLES
                * nodes
                    .iter()
                    .filter(|&&id| matches!(graph[id].op, Op::Store(_)))
                    .count() as f64
        }
        Step::Fields(fields) if fields.len() > 1 && graph[fields[0]].site.guard.is_some() => {
            MASKED_FIELD_CYCLES * fields.len() as f64
        }
        _ => 0.0,
    });
    risks.sum()
}

#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub per_iteration: f64,
    pub per_run: f64,
    /// Of one iteration, if nothing had to wait.
    pub busy: f64,
}

pub fn of_program(program: &Program, machine: &Machine) -> Price {
    let pricer = Pricer { program, machine };
    let mut work = vec![Work::default(); program.accounts.len()];
    let mut is_fixed = vec![false; program.instructions.len()];
    let is_sunk = program.sunk_instructions();
    for (index, instruction) in program.instructions.iter().enumerate() {
        // LLVM hoists what does not change, such as a scalar's splat.
        let is_outside = |&operand: &Value| {
            is_fixed[operand.0] || program.instructions[operand].account != instruction.account
        };
        let is_hoisted = matches!(
            instruction.op,
            Code::Splat | Code::Constant(_) | Code::LaneNumbers(_)
        ) && instruction.operands.iter().all(is_outside);
        is_fixed[index] = is_hoisted;
        if !is_hoisted && !is_sunk[index] {
            pricer.each_use(instruction, &mut |unit, amount| {
                work[instruction.account.0].add(unit, amount * instruction.frequency)
            });
        }
    }
    for (account, spills) in pricer.spills(&is_fixed).into_iter().enumerate() {
        work[account].add(Unit::Store, spills);
        work[account].add(Unit::Load, spills);
    }
    let total = |least: fn(&Account) -> f64| {
        let (mut cycles, mut per_iteration) = (vec![0.0; work.len()], CAUTION_CYCLES);
        for (index, account) in program.accounts.iter().enumerate().rev() {
            cycles[index] += work[index].cycles(least(account));
            match (account.repeats, account.parent) {
                (Repeats::Every(lanes), _) => per_iteration += cycles[index] / f64::from(lanes),
                (Repeats::Times(times), Some(AccountId(parent))) => {
                    cycles[parent] += times * cycles[index]
                }
                (_, None) => {}
            }
        }
        (per_iteration, cycles[0])
    };
    let (per_iteration, per_run) = total(|account| account.least_cycles);
    Price {
        per_iteration,
        per_run,
        busy: total(|_| 0.0).0,
    }
}

struct Pricer<'a> {
    program: &'a Program,
    machine: &'a Machine,
}

impl Pricer<'_> {
    fn type_of(&self, value: Value) -> ValueType {
        self.program.instructions[value]
            .ty
            .expect("an operand has a value")
    }

    /// A mask is as wide as the numbers that it comes from, which are taken to have 32 bits.
    fn registers(&self, ty: ValueType) -> f64 {
        let bytes = if ty.element == Type::BOOL {
            4
        } else {
            ty.element.bytes()
        };
        (bytes * ty.lanes)
            .div_ceil(self.machine.vector_bytes)
            .into()
    }

    fn each_use(&self, instruction: &Instruction, uses: &mut dyn FnMut(Unit, f64)) {
        let types = instruction
            .operands
            .iter()
            .map(|&operand| self.type_of(operand))
            .chain(instruction.ty)
            .collect_vec();
        let lanes = types.iter().map(|ty| ty.lanes).max().unwrap_or(1);
        let registers = types
            .iter()
            .map(|&ty| self.registers(ty))
            .fold(1.0, f64::max);
        let plain = if lanes > 1 {
            Unit::Vector
        } else {
            Unit::Scalar
        };
        match &instruction.op {
            Code::Binary(operator) if lanes > 1 => uses(
                plain,
                registers * vector_instructions(*operator, types[0].element, lanes, self.machine),
            ),
            Code::Binary(operator) if operator.divides() => {
                match self.program.instructions[instruction.operands[1]].op {
                    Code::Constant(_) => uses(plain, 2.0),
                    _ => uses(Unit::Divider, INTEGER_DIVISION_CYCLES),
                }
            }
            Code::Cast(Cast::Truncate | Cast::Extend(_)) if lanes > 1 => {
                uses(Unit::Shuffle, registers)
            }
            Code::Binary(_)
            | Code::Compare(_)
            | Code::Select
            | Code::Pin
            | Code::Any
            | Code::Branch { .. } => uses(plain, registers),
            Code::FillWithNans | Code::FillWithZeros => uses(plain, registers),
            Code::Offset if lanes > 1 => uses(plain, registers),
            Code::Repeat(id) | Code::LibmSqrt(id) => {
                let operation = &self.program.operations[*id];
                let (unit, amount) = operation_work(operation, lanes);
                let is_scalarized = lanes > 1
                    && !self.machine.masked_bytes
                    && operation.name.contains("to")
                    && types.iter().any(|ty| ty.element == Type::INDEX);
                match unit {
                    Unit::Stall => uses(unit, amount),
                    _ if is_scalarized => uses(Unit::Shuffle, 2.0 * f64::from(lanes)),
                    _ => uses(unit, amount * registers),
                }
                uses(plain, if operation.is_libm_sqrt { 3.0 } else { 0.0 });
            }
            // Only AVX-512 moves bytes from one half of a register to the other in one instruction.
            Code::Shuffle(_) | Code::Insert(_)
                if types[0].element.bytes() == 1
                    && types[0].element != Type::BOOL
                    && !self.machine.masked_bytes =>
            {
                uses(Unit::Shuffle, 2.0 * registers)
            }
            Code::Splat | Code::Insert(1..) | Code::Extract(1..) => uses(Unit::Shuffle, 1.0),
            Code::Shuffle(order)
                if order.iter().tuple_windows().all(|(a, b)| a + 1 == *b)
                    && order[0] % order.len() as u32 == 0 =>
            {
                uses(plain, 0.5)
            }
            Code::Shuffle(_)
                if instruction.operands.len() == 1 && types[0].lanes != types[1].lanes =>
            {
                uses(Unit::Shuffle, 1.5 * registers)
            }
            Code::Shuffle(_) => uses(
                Unit::Shuffle,
                if types[0].lanes == types[types.len() - 1].lanes && instruction.operands.len() == 1
                {
                    2.0
                } else {
                    1.0
                } * registers,
            ),
            Code::Load { .. } | Code::Store { .. } => {
                let is_store = instruction.ty.is_none();
                let ty = instruction.ty.unwrap_or_else(|| types[1]);
                let (bytes, is_masked) = (
                    ty.element.bytes(),
                    instruction.operands.len() > 1 + usize::from(is_store),
                );
                let each = match is_masked {
                    true => {
                        self.machine
                            .access_costs(bytes, self.machine.lanes(bytes), is_store)
                            .masked
                    }
                    false => 1.0,
                };
                uses(
                    if is_store { Unit::Store } else { Unit::Load },
                    each * self.registers(ty),
                );
            }
            Code::AreApart { are_written } => uses(
                Unit::Scalar,
                20.0 * are_written.len() as f64 * (are_written.len() as f64).log2(),
            ),
            Code::Allocate(_) => uses(Unit::Stall, ALLOCATION_CYCLES),
            _ => {}
        }
    }

    /// For each account, the registers' worth of vectors that are made while all registers are taken.
    fn spills(&self, is_fixed: &[bool]) -> Vec<f64> {
        let instructions = &self.program.instructions;
        let mut last_use: Vec<usize> = (0..instructions.len()).collect();
        for (index, instruction) in instructions.iter().enumerate() {
            let own = instruction
                .operands
                .iter()
                .filter(|&&operand| instructions[operand].account == instruction.account);
            own.for_each(|operand| last_use[operand.0] = index);
        }
        let (mut spills, mut freed) = (
            vec![0.0; self.program.accounts.len()],
            vec![0.0; instructions.len()],
        );
        let mut taken = 0.0;
        for (index, instruction) in instructions.iter().enumerate() {
            taken -= freed[index];
            // The back end loads a value where it is first needed.
            let is_computed = !is_fixed[index] && !matches!(instruction.op, Code::Load { .. });
            if let Some(ty) = instruction
                .ty
                .filter(|ty| ty.lanes > 1 && is_computed && last_use[index] > index)
            {
                let size = self.registers(ty);
                if taken + size > f64::from(self.machine.vector_registers)
                    && last_use[index] > index + 2
                {
                    spills[instruction.account.0] += size * instruction.frequency;
                } else {
                    taken += size;
                    freed[last_use[index]] += size;
                }
            }
        }
        spills
    }
}

/// For one register of integers.
fn vector_instructions(operator: Arithmetic, element: Type, lanes: u32, machine: &Machine) -> f64 {
    match (operator, element.bytes()) {
        (_, 8..) if operator.divides() => 4.0 * f64::from(lanes.min(4)),
        _ if operator.divides() => 6.0,
        // Before AVX-512, it takes three products of halves, three shifts and two additions.
        (Arithmetic::Mul, 8..) if !machine.masked_bytes => 8.0,
        (Arithmetic::Mul, 1 | 8..) => 4.0,
        (_, 8..) if operator.picks_an_operand() => 2.0,
        _ => 1.0,
    }
}
