//! The body vectorizer: runs the iterations of one loop in the lanes of a vector, statement by statement, with the
//! source's bits. It needs no polyhedral model, and takes time in proportion to the body. Nothing here knows LLVM.
//!
//! ```text
//! graph -> specialize -> sink_stores -> memory, variance -> dependences -> schedule -> lower -> price
//! ```
//!
//! The last four are tried for a few numbers of lanes. `docs/bodies.md` shows what each kind of body becomes.

pub mod code;
mod describe;
pub mod graph;
mod lower;
mod memory;
pub mod operators;
mod price;
mod recurrences;
mod schedule;
mod sinking;
mod specialize;
mod variance;

use std::collections::BTreeSet;

use lory_cost::Machine;
use lory_scop::{Expr, IrValue, Operation, OperationClass, Type};

use self::code::Program;
use self::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use self::memory::dependences::Dependences;
use self::memory::{ArrayId, Memory, Scratch, separation};
use self::schedule::{Schedule, Step};
use self::specialize::Specialized;
use self::variance::Variance;

const MAX_LANES: u32 = 32;
/// A wider vector leaves more iterations to scalar code, so it must be quicker by this factor.
const LEAST_GAIN_OF_WIDTH: f64 = 1.1;
/// Wider vectors are not tried once a width gains less than this.
const LEAST_GAIN_TO_WIDEN: f64 = 1.05;
/// Replaces `LEAST_GAIN_OF_WIDTH` for a second register in a body with long chains. It is below one because that
/// register hides latency, which the price counts only for recurrences.
const LEAST_GAIN_OF_SECOND_CHAIN: f64 = 0.95;
/// A body of up to so many nodes gets a second, narrower loop for the iterations that are left.
const MAX_NODES_OF_TWO_WIDTHS: usize = 200;
/// LLVM gives up on a loop whose check has 128 pairs of pointers, and one array may have several.
const MAX_PLAIN_CONFLICTS: usize = 16;
/// Bounds the size of the code, and the time that LLVM takes for it.
const MAX_INSTRUCTIONS: usize = 40_000;

/// What LLVM's alias analysis knows.
pub trait Aliases {
    /// Whether anything reached from one pointer can overlap anything reached from the other.
    fn may_share_object(&self, a: IrValue, b: IrValue) -> bool;
    /// Whether a store, or a call that sets `errno`, can write what a load or store touches, by their types.
    fn may_touch(&self, write: IrValue, access: IrValue) -> bool;
}

/// Why a loop has no vector form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    ExitOnData,
    /// The conditions of a run could never hold.
    NoRun,
    UnknownAddress,
    /// The alias check needs a range that no scan can find.
    UnboundedAccess,
    /// An inner loop takes part in a dependence between lanes.
    CarriedThroughInnerLoop,
    /// It would need `malloc`, or the address of `errno`.
    NeedsLibrary,
    /// See [`recurrences::has_unstable_zero`].
    UnstableZero,
    TooLarge,
    TooFewIterations,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub max_added_bytes: u64,
    /// Any run that fills a vector is taken.
    pub is_forced: bool,
    /// For testing: picks among the numbers of lanes, in place of the price.
    pub width_seed: Option<usize>,
}

pub struct VectorLoop {
    pub program: Program,
    pub lanes: u32,
    /// What it does, as a remark words it.
    pub phrases: Vec<&'static str>,
    /// What the run-time check requires, as a remark words it.
    pub assumptions: Vec<&'static str>,
    /// Of one iteration, in scalar code.
    pub source_cycles: f64,
    /// The predicted speedup over scalar code, in a long run.
    pub gain: f64,
    /// The predicted speedup from LLVM's vectorizer, provided that its dependence analysis accepts the loop.
    pub llvm_gain: f64,
    /// It has no borders, all accesses are unmasked and consecutive or uniform, and few arrays may alias. LLVM's
    /// vectorizer can be expected to take such a loop.
    pub is_plain: bool,
    /// Inner loops remain after the short ones are unrolled.
    pub has_inner_loops: bool,
}

/// What is known of a body for any number of lanes.
pub struct Analysis {
    body: Specialized,
    live: BTreeSet<NodeId>,
    memory: Memory,
    variance: Variance,
}

impl Analysis {
    pub fn of(source: &Graph, aliases: &dyn Aliases) -> Result<Analysis, Refusal> {
        let mut body = specialize::specialize(source, aliases)?;
        body.graph = sinking::sink_stores(body.graph);
        let latch = body
            .latch
            .iter()
            .flat_map(|latch| [latch.test.nodes(), vec![latch.goes_on]].concat());
        let tests = body.inner_tests.values().flat_map(|test| test.nodes());
        let conditions = body
            .conditions
            .iter()
            .flat_map(|condition| condition.nodes());
        let subscripts = body
            .unwrapped
            .iter()
            .flat_map(|subscript| NodeId::all_in(&subscript.value));
        let live = (body.graph).slice(
            body.graph
                .outputs()
                .chain(latch)
                .chain(tests)
                .chain(conditions)
                .chain(subscripts),
        );
        let memory = Memory::of(&body.graph, &live, aliases)?;
        let variance = Variance::of(&body.graph, &memory);
        Ok(Analysis {
            body,
            live,
            memory,
            variance,
        })
    }

    /// The address of each load and store that has just one, in variables of the analysis's own.
    pub fn addresses(&self) -> impl Iterator<Item = (IrValue, &Expr)> {
        let graph = &self.body.graph;
        (self.memory.references.keys())
            .filter_map(|&id| Some((graph[id].access()?.instruction, graph.address(id))))
    }

    /// Whether iterations are idempotent and make no call that may set `errno`. The last vector may then overlap the one
    /// before it, which saves a remainder loop.
    fn can_repeat_iterations(&self) -> bool {
        let (graph, memory) = (&self.body.graph, &self.memory);
        let is_updated = |id: NodeId| matches!(graph[id].op, Op::Load(_)) && memory.is_written(id);
        let is_carried =
            |id: NodeId| graph[id].op == Op::Carried && graph[id].site.scope == Some(VECTOR_LOOP);
        !(self.live.iter()).any(|&id| is_updated(id) || is_carried(id) || graph.sets_errno(id))
    }

    fn errno_calls(&self) -> impl Iterator<Item = NodeId> {
        (self.live.iter().copied()).filter(|&id| self.body.graph.sets_errno(id))
    }

    /// Whether the last iteration of each run is left to the source's loop, for the sake of `errno`.
    ///
    /// A uniform call is made once for all lanes, out of order with the other calls. If it fails, it does so in every
    /// iteration of the run. So the last iteration, run in the source's order, leaves `errno` as the source would.
    fn leaves_last_iteration(&self) -> bool {
        self.errno_calls().count() > 1 && self.errno_calls().any(|call| !self.variance.varies(call))
    }

    fn is_plain(&self) -> bool {
        let is_plain = |(&id, reference): (&NodeId, &memory::Reference)| {
            let cluster = &self.memory.clusters[reference.cluster];
            let is_dense = cluster
                .stride
                .as_constant()
                .is_some_and(|stride| stride.abs() <= reference.bytes);
            is_dense && cluster.variables.is_empty() && self.body.graph[id].site.guard.is_none()
        };
        !self.body.has_borders && self.memory.references.iter().all(is_plain)
    }

    /// Whether it is short, and has inner loops, divisions or square roots to wait for.
    fn has_long_chains(&self) -> bool {
        let graph = &self.body.graph;
        let is_slow = |operation: &Operation| {
            matches!(
                operation.class,
                OperationClass::Divide | OperationClass::SquareRoot
            )
        };
        self.live.len() <= MAX_NODES_OF_TWO_WIDTHS
            && (graph.loops.len() > 1 || graph.operations.iter().any(is_slow))
    }

    /// The lanes that fill one register with the narrowest floating-point numbers, or else with what is loaded and stored.
    fn natural_lanes(&self, machine: &Machine) -> u32 {
        let varying = || {
            self.live
                .iter()
                .filter(|&&id| self.variance.varies(id))
                .map(|&id| &self.body.graph[id])
        };
        let floats = varying().filter(|node| matches!(node.ty, Type::Float(_)));
        let bytes = floats.map(|node| node.ty.bytes()).min();
        let accessed = varying()
            .filter(|node| node.access().is_some())
            .map(|node| node.ty.bytes())
            .max();
        machine
            .lanes(bytes.or(accessed).unwrap_or(4).max(2))
            .min(MAX_LANES)
    }

    /// The cheapest vector loop.
    pub fn plan(
        &self,
        source: &Graph,
        aliases: &dyn Aliases,
        machine: &Machine,
        options: Options,
    ) -> Result<VectorLoop, Refusal> {
        let natural = self.natural_lanes(machine);
        let trips = source.loops[0].max_trips.unwrap_or(u32::MAX);
        let most = (trips.saturating_sub(self.leaves_last_iteration().into())).min(MAX_LANES);
        // A second and a fourth register hide the latency of an inner loop's recurrences.
        let factors = if source.loops.len() > 1 {
            &[1, 2, 4][..]
        } else {
            &[1, 2]
        };
        let mut widths: Vec<u32> = factors
            .iter()
            .map(|factor| factor * natural)
            .filter(|&lanes| (2..=most).contains(&lanes))
            .collect();
        if let Some(seed) = options.width_seed.filter(|_| !widths.is_empty()) {
            widths = vec![widths[seed % widths.len()]];
        }
        let source_price = price::of_source(source, self);
        let planner = Planner {
            analysis: self,
            conflicts: separation::conflicts(&self.body, &self.memory, aliases),
            source_cycles: source_price.cycles,
            source_cycles_in_cache: source_price.without_traffic,
            natural,
            aliases,
            machine,
            options,
        };
        let mut best = Err(Refusal::TooFewIterations);
        for lanes in widths {
            let is_cheap = lanes == 2 * natural && self.has_long_chains();
            let margin = if is_cheap {
                LEAST_GAIN_OF_SECOND_CHAIN
            } else {
                LEAST_GAIN_OF_WIDTH
            };
            match (planner.with_lanes(lanes), &best) {
                (Ok(wider), Ok(VectorLoop { gain, .. })) if wider.gain < margin * gain => break,
                (Err(_), Ok(_)) => break,
                (outcome, _) => best = Ok(outcome?),
            }
            let is_settled = |plan: &VectorLoop| {
                plan.gain < LEAST_GAIN_TO_WIDEN
                    || (source.loops.len() == 1 && plan.is_plain && plan.llvm_gain >= plan.gain)
            };
            if best.as_ref().is_ok_and(is_settled) {
                break;
            }
        }
        best
    }
}

struct Planner<'a> {
    analysis: &'a Analysis,
    conflicts: Vec<[ArrayId; 2]>,
    source_cycles: f64,
    source_cycles_in_cache: f64,
    natural: u32,
    aliases: &'a dyn Aliases,
    machine: &'a Machine,
    options: Options,
}

impl Planner<'_> {
    fn with_lanes(&self, lanes: u32) -> Result<VectorLoop, Refusal> {
        let Planner {
            analysis, machine, ..
        } = *self;
        let (body, memory) = (&analysis.body, &analysis.memory);
        let dependences = Dependences::of(&body.graph, memory, &analysis.variance, lanes)?;
        let schedule = schedule::schedule(analysis, &dependences)?;
        let rounds = separation::rounds(body, memory, &dependences, &self.conflicts, self.aliases)?;
        let asks_for_errno = (rounds.iter().flat_map(|round| &round.tests))
            .any(|test| matches!(test, separation::Test::NotErrno(_)));
        let allocates = memory
            .arrays
            .iter()
            .any(|array| array.scratch == Some(Scratch::Shared));
        if !machine.has_heap && (asks_for_errno || allocates) {
            return Err(Refusal::NeedsLibrary);
        }
        let has_two_widths =
            analysis.live.len() <= MAX_NODES_OF_TWO_WIDTHS && !analysis.can_repeat_iterations();
        let narrowest = if has_two_widths { self.natural } else { lanes };
        let mut program = lower::lower(lower::Plan {
            analysis,
            dependences: &dependences,
            schedule: &schedule,
            rounds: &rounds,
            machine,
            lanes,
            narrowest,
            mask_element: match machine.vector_bytes / self.natural {
                _ if machine.masked_bytes => None,
                bytes @ (4 | 8) => Some(Type::Float(8 * bytes)),
                _ => None,
            },
            max_added_bytes: self.options.max_added_bytes,
            source_cycles: self.source_cycles,
        });
        if lanes > self.natural {
            program = program.split(lanes, self.natural);
        }
        if program
            .instructions
            .iter()
            .filter(|instruction| instruction.op != code::Op::Nothing)
            .count()
            > MAX_INSTRUCTIONS
        {
            return Err(Refusal::TooLarge);
        }
        let price = price::of_program(&program, machine);
        let llvm_cycles = match llvm_has_form(analysis, &schedule) {
            true => (price.per_iteration + price::cycles_lost_by_llvm(analysis, &schedule))
                .min(self.source_cycles),
            false => self.source_cycles,
        };
        // The shortest run saves twice what its check costs.
        let repaying = 2.0 * price.per_run / (self.source_cycles - price.per_iteration).max(0.01);
        let least = if self.options.is_forced {
            0
        } else {
            repaying as u32
        };
        if least > body.graph.loops[0].max_trips.unwrap_or(u32::MAX) {
            return Err(Refusal::TooFewIterations);
        }
        for shortest in program
            .instructions
            .iter_mut()
            .filter(|instruction| instruction.op == code::Op::ShortestRun)
        {
            shortest.op = code::Op::Constant(least.max(narrowest).into());
        }
        log::trace!(
            "{lanes} lanes: {:.1} cycles before, {llvm_cycles:.1} by LLVM, {price:.1?}",
            self.source_cycles
        );
        let gain =
            self.source_cycles / (price.per_iteration + price::cycles_at_risk(analysis, &schedule));
        // The traffic is a guess, so the vectors must not lose where there is none.
        let gain_in_cache = self.source_cycles_in_cache / price.busy;
        Ok(VectorLoop {
            lanes,
            phrases: describe::phrases(analysis, &schedule),
            assumptions: describe::assumptions(analysis, &rounds),
            source_cycles: self.source_cycles,
            gain: if gain_in_cache < 1.0 {
                gain.min(gain_in_cache)
            } else {
                gain
            },
            llvm_gain: self.source_cycles / llvm_cycles,
            is_plain: analysis.is_plain() && self.conflicts.len() <= MAX_PLAIN_CONFLICTS,
            has_inner_loops: body.graph.loops.len() > 1,
            program,
        })
    }
}

/// Whether LLVM's vectorizer could handle every operation and recurrence. Memory accesses are not considered.
fn llvm_has_form(analysis: &Analysis, schedule: &Schedule) -> bool {
    let graph = &analysis.body.graph;
    schedule.all_steps().all(|step| match step {
        Step::InOrder(nodes) if nodes.len() > 1 => false,
        // It has minima and maxima of its own where NaNs and signed zeros may be ignored.
        Step::Picks(nodes) => {
            graph.is_fast_math || nodes.iter().all(|&id| graph.operation(id).is_none())
        }
        _ => !step.nodes().iter().any(|&id| {
            graph
                .operation(id)
                .is_some_and(|operation| operation.has_effects || !operation.widens)
        }),
    })
}
