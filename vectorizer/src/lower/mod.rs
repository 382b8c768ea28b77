//! From a schedule to code. The source's loop stays as it is, and takes over wherever a run cannot start.
//!
//! ```text
//! again:  run = how many iterations all conditions hold for
//!         if run is too short: if it is only a border, run that as the source does and go to again; else resume
//!         scan the tables, and test for overlap; if any, resume
//!         run the vector loop, and then a narrower one
//!         if that was the last iteration, finish; else go to again, while there is credit
//! ```

mod accesses;
mod alias_check;
mod conditions;
mod credit;
mod inner_loops;
mod invariants;
mod places;
mod ranges;
mod recurrences;
mod scratch;
mod strip;

use std::collections::HashMap;

use itertools::Itertools;
use lory_cost::Machine;
use lory_scop::Type;

use self::credit::Credit;
use self::invariants::Invariants;
use self::places::Place;
use self::ranges::{Overlapping, Ranges};
use self::scratch::Heap;
use self::strip::Strip;
use crate::code::{
    Builder, Label, Milestone, Odds, Op as Code, Program, Repeats, Value, ValueType, Variable,
};
use crate::graph::{Node, NodeId, Op, POINTER, VECTOR_LOOP};
use crate::memory::dependences::Dependences;
use crate::memory::separation::Round;
use crate::operators::{Arithmetic, Predicate, Signedness};
use crate::schedule::Schedule;
use crate::{Analysis, price};

/// Keeps the ranges of addresses from overflowing.
const MAX_RUN: i128 = 1 << 32;
/// How often in a row a run may fail to start before the source's loop takes all that is left.
const MAX_BORDERS: i128 = 16;
/// What the attempts at the two borders of a row cost.
const BORDER_CYCLES: f64 = 12.0;

/// What a loop's code is built from.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub analysis: &'a Analysis,
    pub dependences: &'a Dependences,
    pub schedule: &'a Schedule,
    pub rounds: &'a [Round],
    pub machine: &'a Machine,
    /// The lanes of the vector loop.
    pub lanes: u32,
    /// The lanes of a second, narrower loop for the remainder. Equal to `lanes` if there is none.
    pub narrowest: u32,
    /// See [`Builder::mask_element`].
    pub mask_element: Option<Type>,
    pub max_added_bytes: u64,
    /// Of one iteration, in scalar code.
    pub source_cycles: f64,
}

/// The plan, and the values that all strips of a run share.
pub struct Context<'a> {
    plan: Plan<'a>,
    states: &'a [Variable],
    invariants: HashMap<NodeId, Value>,
    places: Vec<Place>,
    /// For the loads and for the stores of lanes that are off. The first holds zeros.
    spare: [Value; 2],
}

impl<'a> std::ops::Deref for Context<'a> {
    type Target = Plan<'a>;
    fn deref(&self) -> &Plan<'a> {
        &self.plan
    }
}

pub fn lower(plan: Plan) -> Program {
    let body = &plan.analysis.body;
    let mut code = Builder::new(body.graph.operations.clone(), plan.mask_element);
    let states = (body.graph.states.iter())
        .map(|state| code.declare(ValueType::scalar(state.ty)))
        .collect_vec();
    let results = body.graph.results.iter().map(|&(_, node)| node);
    let results = results.chain(body.latch.iter().map(|latch| latch.goes_on));
    let results = results
        .map(|node| (node, code.declare(ValueType::scalar(body.graph[node].ty))))
        .collect_vec();
    code.program.states = body
        .graph
        .states
        .iter()
        .map(|state| state.phi)
        .zip(states.iter().copied())
        .collect();
    code.program.results = (body.graph.results.iter().zip(&results))
        .map(|(&(value, _), &(_, variable))| (value, variable))
        .collect();

    let shortest = code.value(Code::ShortestRun, &[], Type::INDEX, 1);
    let [zero, one] = [0, 1].map(|value| code.number(value));
    let (borders, border_length) = (code.variable(zero, 1), code.variable(one, 1));
    let elapsed = code.variable(zero, 1);
    let credit = Credit::open(&mut code, plan);
    let [again, latch, border, failed, resume] = [(); 5].map(|()| code.label());
    let blocked = if body.has_borders { border } else { resume };
    code.continue_at(again);

    let attempt = code.open_scope(1.0);
    code.set(border_length, one);
    let before = code.get(elapsed);
    let mut invariants = Invariants::new(&body.graph, &states, before);
    let run = run_length(
        &mut code,
        &mut invariants,
        plan,
        shortest,
        [blocked, resume],
    );
    let at_least_one = code.binary(Arithmetic::UMax, run, one);
    code.set(border_length, at_least_one);
    let in_vectors = match plan.analysis.leaves_last_iteration() {
        true => code.sub(at_least_one, one),
        false => run,
    };
    let is_long = code.at_most(shortest, in_vectors);
    code.require(is_long, blocked);
    let (context, heap) = check(&mut code, &mut invariants, plan, run, failed);
    code.effect(Code::Report(Milestone::CheckPassed), &[]);
    let done = vector_loops(&mut code, &context, &heap, credit, in_vectors, &results);
    let after = code.add(before, done);
    code.set(elapsed, after);
    heap.free(&mut code);
    code.effect(Code::Report(Milestone::RunEnded), &[]);
    if body.latch.is_some() {
        let &(_, goes_on) = results.last().expect("the latch has added one");
        let goes_on = code.get(goes_on);
        code.leave_unless(goes_on, Code::Finish);
    }
    code.set(borders, zero);
    code.effect(
        Code::Jump(if body.has_borders { latch } else { resume }),
        &[],
    );
    code.close_scope(attempt);

    if body.has_borders {
        let rarely = code.open_scope(0.0);
        code.effect(Code::Label(border), &[]);
        let met = code.get(borders);
        let (met, most) = (code.add(met, one), code.number(MAX_BORDERS));
        code.set(borders, met);
        let is_patient = code.at_most(met, most);
        code.require(is_patient, resume);
        let length = code.get(border_length);
        code.count(length, 1, 1.0, |code, _| {
            code.effect(Code::ScalarIteration, &[])
        });
        let before = code.get(elapsed);
        let after = code.add(before, length);
        code.set(elapsed, after);
        code.continue_at(latch);
        code.close_scope(rarely);
        code.charge(BORDER_CYCLES);
        let has_credit = credit.is_left(&mut code);
        code.repeat_if(has_credit, again);
        code.effect(Code::Jump(resume), &[]);
    }
    code.effect(Code::Label(failed), &[]);
    code.effect(Code::Report(Milestone::CheckFailed), &[]);
    code.continue_at(resume);
    code.effect(Code::Resume, &[]);
    code.program.without_dead_code()
}

/// Goes to `blocked` if a condition fails at once, and to `resume` if too few iterations are left.
fn run_length(
    code: &mut Builder,
    invariants: &mut Invariants,
    plan: Plan,
    shortest: Value,
    [blocked, resume]: [Label; 2],
) -> Value {
    let body = &plan.analysis.body;
    let until_latch = |code: &mut Builder, invariants: &mut Invariants, test| {
        let (repetitions, _) = conditions::repetitions(code, invariants, test);
        let left = code.with_number(Arithmetic::UMin, repetitions, MAX_RUN);
        let left = code.with_number(Arithmetic::Add, left, 1);
        let is_long = code.at_most(shortest, left);
        code.require(is_long, resume);
        left
    };
    // The trip count is tested first, so that a short loop resumes at once, unless computing the count may fault.
    let test = body.latch.as_ref().map(|latch| &latch.test);
    let can_be_first = test.is_some_and(|test| {
        let is_safe = |&id: &NodeId| {
            body.graph
                .is_speculatable(&body.graph[id].op, &body.graph[id].operands)
        };
        body.graph.slice(test.nodes()).iter().all(is_safe)
    });
    let mut run = match test.filter(|_| can_be_first) {
        Some(test) => until_latch(code, invariants, test),
        None => code.number(MAX_RUN),
    };
    for condition in &body.conditions {
        let lifetime = conditions::lifetime(code, invariants, condition);
        code.require(lifetime.holds_at_first, blocked);
        run = (lifetime.iterations).map_or(run, |iterations| {
            code.binary(Arithmetic::UMin, run, iterations)
        });
    }
    if let Some(test) = test.filter(|_| !can_be_first) {
        let left = until_latch(code, invariants, test);
        run = code.binary(Arithmetic::UMin, run, left);
    }
    run
}

/// Goes to `failed` unless the run may use vectors.
fn check<'a>(
    code: &mut Builder,
    invariants: &mut Invariants<'a>,
    plan: Plan<'a>,
    run: Value,
    failed: Label,
) -> (Context<'a>, Heap) {
    let (analysis, graph) = (plan.analysis, &plan.analysis.body.graph);
    for &id in analysis.live.iter().filter(|&&id| graph[id].is_invariant()) {
        invariants.node(code, id);
    }
    let places = (analysis.memory.clusters.iter())
        .map(|cluster| Place::of(code, invariants, graph, cluster));
    let mut places = places.collect_vec();
    let context = Context {
        plan,
        states: invariants.states,
        invariants: invariants.values.clone(),
        places: places.clone(),
        spare: [true, false].map(|is_zeroed| {
            let bytes = accesses::SPARE_BYTES;
            code.value(Code::Spare { bytes, is_zeroed }, &[], POINTER, 1)
        }),
    };
    let mut ranges = Ranges::new(code, invariants, &context, run, failed);
    analysis
        .body
        .unwrapped
        .iter()
        .for_each(|subscript| ranges.require_unwrapped(subscript));
    for round in plan.rounds {
        ranges.scan(&round.scanned, plan.narrowest);
        round.tests.iter().for_each(|test| ranges.test(test));
    }
    let heap = ranges.copy_scratch(&mut places);
    let context = Context { places, ..context };
    heap.dry_run(code, &context, failed);
    (context, heap)
}

/// Builds the vector loop, and the narrower one if there is one. Returns how many iterations they have run.
fn vector_loops(
    code: &mut Builder,
    context: &Context,
    heap: &Heap,
    credit: Credit,
    run: Value,
    results: &[(NodeId, Variable)],
) -> Value {
    let least_cycles =
        |lanes| price::least_cycles(context.analysis, context.schedule, VECTOR_LOOP, lanes);
    let zero = code.number(0);
    let done = code.variable(zero, 1);
    for lanes in [context.lanes, context.narrowest].into_iter().dedup() {
        let start = code.get(done);
        let (left, width) = (code.sub(run, start), code.number(lanes));
        let fits = code.at_most(width, left);
        let branch = code.open_branch(fits, Odds::Always);
        let states = context.vector_states(code, lanes);
        if context.analysis.can_repeat_iterations()
            && lanes == context.narrowest
            && lanes == context.lanes
        {
            let strips = Overlapping::open(code, run, lanes, least_cycles(lanes));
            let mut strip = Strip::of_vector_loop(code, context, lanes, strips.first);
            strip.credit = credit;
            strip.run(&states);
            let (end, has_credit) = (
                strip.code.add(strips.first, width),
                credit.is_left(strip.code),
            );
            strips.close(strip.code, has_credit);
            strip.code.set(done, end);
            strip.finish(results);
        } else {
            let last = code.sub(run, width);
            let repeats = if lanes == context.lanes {
                Repeats::Every(lanes)
            } else {
                Repeats::Times(0.0)
            };
            let open = code.open_loop(repeats, least_cycles(lanes));
            let first = code.get(done);
            let mut strip = Strip::of_vector_loop(code, context, lanes, first);
            strip.credit = credit;
            strip.run(&states);
            let next = strip.code.add(first, width);
            strip.code.set(done, next);
            let goes_on = strip
                .code
                .compare(Predicate::AtMost(Signedness::Signed), next, last);
            let has_credit = credit.is_left(strip.code);
            let goes_on = strip.code.both(goes_on, has_credit);
            strip.code.close_loop(open, goes_on);
            strip.finish(results);
        }
        heap.copy_out(code, context, lanes - 1);
        code.close_branch(branch, &[]);
    }
    code.get(done)
}

/// A node that does the same in each lane, and needs no care in those that are off.
fn elementwise(code: &mut Builder, node: &Node, operands: &[Value]) -> Value {
    match node.op {
        Op::Integer { operator, .. } => code.binary(operator, operands[0], operands[1]),
        Op::Compare(predicate) => code.compare(predicate, operands[0], operands[1]),
        Op::Cast { kind, .. } => code.cast(kind, operands[0], node.ty),
        Op::Offset => code.offset(operands[0], operands[1]),
        Op::Select => code.select(operands[0], operands[1], operands[2]),
        Op::Both => code.both(operands[0], operands[1]),
        Op::Either => code.either(operands[0], operands[1]),
        Op::Not => code.not(operands[0]),
        Op::Apply(operation) => code.elementwise(Code::Repeat(operation), operands, node.ty),
        _ => panic!("{:?} is not elementwise", node.op),
    }
}
