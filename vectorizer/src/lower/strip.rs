//! The code for one vector of iterations, a *strip*, or for one lane of it.

use std::collections::HashMap;

use itertools::Itertools;
use lory_cost::MAX_REDUCED_STREAMS;
use lory_scop::{FloatExceptions, LoopId, OperationClass, OperationId, Type};

use super::credit::Credit;
use super::{Context, elementwise};
use crate::code::{Builder, Odds, Op as Code, Value, Variable};
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::operators::{Arithmetic, Cast};
use crate::schedule::{Schedule, Step};

/// Masked steps that take this many instructions are skipped by a branch when no lane is on.
const LEAST_SKIPPED_WORK: u32 = 24;
/// How many operations a lane's scalar is computed through, before it is rather taken from the vector.
const MAX_RECOMPUTED: u32 = 4;

pub type Hook<'a, T, R> = dyn Fn(&mut Strip, &T) -> R + 'a;

pub struct Strip<'a> {
    pub code: &'a mut Builder,
    pub context: &'a Context<'a>,
    pub graph: &'a Graph,
    pub schedule: &'a Schedule,
    pub lanes: u32,
    /// The iteration in the first lane.
    pub first: Value,
    /// Which lane of the whole strip that is.
    pub first_lane: u32,
    values: HashMap<NodeId, Value>,
    /// In the order in which they got their values.
    defined: Vec<NodeId>,
    /// The masks that have some lane on here.
    pub busy: Vec<NodeId>,
    /// Values that are safe operands under a guard: where it fails they are quiet NaNs, or are not computed at all.
    pub silenced: HashMap<Value, NodeId>,
    /// For a value and a guard, the same value with zeros where the guard fails.
    zeroed: HashMap<(Value, NodeId), Value>,
    /// For each first-order recurrence, the vector of its next values from the previous strip.
    pub earlier: HashMap<NodeId, Value>,
    /// For each mask of the lanes that pass an exit of an inner loop: whether any has left in this iteration.
    pub stayers: HashMap<NodeId, Variable>,
    /// Empty except in the vector loops themselves: scans and dry runs keep no count.
    pub credit: Credit,
    /// Sees each step first, and returns whether it has built something in its place.
    pub interceptor: Option<&'a Hook<'a, Step, bool>>,
    /// Sees each node that has got its value.
    pub observer: Option<&'a Hook<'a, NodeId, ()>>,
}

impl<'a> Strip<'a> {
    pub fn new(
        code: &'a mut Builder,
        context: &'a Context<'a>,
        schedule: &'a Schedule,
        lanes: u32,
        first: Value,
    ) -> Self {
        Strip {
            code,
            context,
            graph: &context.analysis.body.graph,
            schedule,
            lanes,
            first,
            first_lane: 0,
            values: HashMap::new(),
            defined: Vec::new(),
            busy: Vec::new(),
            silenced: HashMap::new(),
            zeroed: HashMap::new(),
            earlier: HashMap::new(),
            stayers: HashMap::new(),
            credit: Credit::default(),
            interceptor: None,
            observer: None,
        }
    }

    pub fn of_vector_loop(
        code: &'a mut Builder,
        context: &'a Context<'a>,
        lanes: u32,
        first: Value,
    ) -> Self {
        let clusters = context.analysis.memory.clusters.iter();
        let streams =
            clusters.filter(|cluster| cluster.variables.is_empty() && !cluster.stride.is_zero());
        let first = match streams.count() > MAX_REDUCED_STREAMS {
            true => code.value(Code::Opaque, &[first], Type::INDEX, 1),
            false => first,
        };
        Strip::new(code, context, context.schedule, lanes, first)
    }

    pub fn value(&self, id: NodeId) -> Value {
        let known = self.values.get(&id).or(self.context.invariants.get(&id));
        *known.expect("the schedule has put each node after its operands")
    }

    pub fn has_value(&self, id: NodeId) -> bool {
        self.values.contains_key(&id)
    }

    pub fn define(&mut self, id: NodeId, value: Value) {
        self.values.insert(id, value);
        self.defined.push(id);
        if let Some(observe) = self.observer {
            observe(self, &id);
        }
    }

    /// The lanes that run node `id`; nothing for all.
    pub fn mask(&self, id: NodeId) -> Option<Value> {
        let mask = self.value(self.graph[id].site.guard?);
        Some(mask).filter(|&mask| self.code.as_constant(mask).is_none_or(|holds| holds == 0))
    }

    /// What `id` is in one lane.
    pub fn lane(&mut self, id: NodeId, lane: u32) -> Value {
        let value = self.value(id);
        if self.code.lanes(value) == 1 {
            return value;
        }
        match self.is_cheap_in_lane(id, MAX_RECOMPUTED) {
            true => self.recompute(id, lane),
            false if matches!(self.graph[id].op, Op::Cast { .. }) => {
                let operand = self.lane(self.graph[id].operands[0], lane);
                elementwise(self.code, &self.graph[id], &[operand])
            }
            false => self.code.extract(value, lane),
        }
    }

    /// Whether it follows from the counter and from tables, which a lane can as well read again.
    fn is_cheap_in_lane(&self, id: NodeId, operations: u32) -> bool {
        let (node, memory) = (&self.graph[id], &self.context.analysis.memory);
        match node.op {
            _ if self.code.lanes(self.value(id)) == 1 => true,
            Op::Counter(_) => true,
            Op::Load(_) => {
                let is_affine = |&variable: &NodeId| {
                    matches!(self.graph[variable].op, Op::Counter(VECTOR_LOOP))
                };
                node.site.guard.is_none()
                    && !memory.is_written(id)
                    && memory.cluster_of(id).variables.iter().all(is_affine)
            }
            Op::Cast { .. } => self.is_cheap_in_lane(node.operands[0], operations),
            Op::Integer { .. } | Op::Offset | Op::Compare(_) | Op::Not => {
                operations > 0
                    && self.graph.is_speculatable(&node.op, &node.operands)
                    && node
                        .operands
                        .iter()
                        .all(|&operand| self.is_cheap_in_lane(operand, operations - 1))
            }
            _ => false,
        }
    }

    fn recompute(&mut self, id: NodeId, lane: u32) -> Value {
        let (node, value) = (&self.graph[id], self.value(id));
        match node.op {
            _ if self.code.lanes(value) == 1 => value,
            Op::Counter(_) => self.iteration(lane),
            Op::Load(_) => self.load_in_lane(id, lane),
            _ => {
                let operands = node
                    .operands
                    .iter()
                    .map(|&operand| self.recompute(operand, lane))
                    .collect_vec();
                elementwise(self.code, node, &operands)
            }
        }
    }

    pub fn iteration(&mut self, lane: u32) -> Value {
        let first = self.first;
        self.code
            .unpriced(|code| code.with_number(Arithmetic::Add, first, lane))
    }

    /// All steps of loop `scope`. `inside` is the mask of its whole body.
    pub fn body(&mut self, scope: LoopId, inside: Option<NodeId>) {
        let steps = self.schedule.steps[&scope].iter();
        let steps = steps.filter(|step| {
            !self.has_value(step.nodes()[0]) || matches!(step, Step::InOrder(_) | Step::Picks(_))
        });
        self.steps(&steps.cloned().collect_vec(), inside);
    }

    /// Builds `steps` under the mask `inside`. Consecutive steps that share a narrower mask share one branch on it.
    pub fn steps(&mut self, mut steps: &[Step], inside: Option<NodeId>) {
        let graph = self.graph;
        while let Some(step) = steps.first() {
            let masks = graph
                .masks_around(step.guard(graph))
                .take_while(|&mask| Some(mask) != inside)
                .collect_vec();
            let is_under =
                |step: &Step, mask| graph.masks_around(step.guard(graph)).contains(&mask);
            let Some(&outermost) = masks.last() else {
                self.step(step);
                steps = &steps[1..];
                continue;
            };
            let row;
            (row, steps) = steps.split_at(
                steps
                    .iter()
                    .take_while(|step| is_under(step, outermost))
                    .count(),
            );
            let common = masks
                .into_iter()
                .find(|&mask| row.iter().all(|step| is_under(step, mask)));
            self.under(common.unwrap_or(outermost), row);
        }
    }

    fn under(&mut self, guard: NodeId, steps: &[Step]) {
        let mask = self.value(guard);
        let is_scalar = self.code.lanes(mask) == 1;
        if self.code.as_constant(mask).is_some_and(|holds| holds != 0)
            || !self.needs_branch(guard, steps)
        {
            return self.steps(steps, Some(guard));
        }
        let odds = if is_scalar && !self.graph[guard].is_invariant() {
            Odds::Even
        } else {
            Odds::Always
        };
        let any = self.code.any(mask);
        let passed = (!is_scalar).then(|| self.code.variable(mask, self.lanes));
        let branch = self.code.open_branch(any, odds);
        let before = self.defined.len();
        let inside = match passed {
            Some(variable) => self.code.get(variable),
            None => self.code.truth(true),
        };
        self.values.insert(guard, inside);
        self.busy.push(guard);
        self.steps(steps, Some(guard));
        self.busy.pop();
        self.zeroed.clear();
        self.values.insert(guard, mask);
        let defined = self.defined[before..]
            .iter()
            .copied()
            .unique()
            .collect_vec();
        let inside = defined.iter().map(|id| self.values[id]).collect_vec();
        let after = self.code.close_branch(branch, &inside);
        self.values.extend(defined.into_iter().zip(after));
    }

    fn needs_branch(&self, guard: NodeId, steps: &[Step]) -> bool {
        let graph = self.graph;
        let mut nodes = steps.iter().flat_map(Step::nodes).map(|&id| &graph[id]);
        if self.code.lanes(self.value(guard)) == 1 {
            return nodes.any(|node| {
                node.op != Op::Final && !graph.is_speculatable(&node.op, &node.operands)
            });
        }
        let work = |step: &Step| match step {
            Step::Node(id) => match graph.operation(*id).map(|operation| operation.class) {
                _ if matches!(graph[*id].op, Op::Loop(_)) => LEAST_SKIPPED_WORK,
                Some(OperationClass::Divide | OperationClass::SquareRoot) => LEAST_SKIPPED_WORK / 2,
                _ => u32::from(!matches!(graph[*id].op, Op::Polynomial(_))),
            },
            Step::Fields(fields) if self.is_one_load(fields[0]) => 1,
            _ => 3 * self.lanes * step.nodes().len() as u32,
        };
        steps.iter().map(work).sum::<u32>() >= LEAST_SKIPPED_WORK
    }

    fn step(&mut self, step: &Step) {
        if self
            .interceptor
            .is_some_and(|intercept| intercept(self, step))
        {
            return;
        }
        match step {
            Step::Fields(fields) => self.access(fields),
            Step::InOrder(nodes) if self.lanes > 1 => self.in_order(nodes),
            Step::Picks(nodes) => self.picks(nodes),
            Step::Node(_) | Step::InOrder(_) => step.nodes().iter().for_each(|&id| self.node(id)),
        }
    }

    fn node(&mut self, id: NodeId) {
        let node = &self.graph[id];
        let value = match node.op {
            // An access computes its own address, and a loop what it leaves behind.
            Op::Polynomial(_) | Op::Final => return,
            Op::Load(_) | Op::Store(_) => return self.access(&[id]),
            Op::Loop(inner) => return self.inner_loop(id, inner),
            Op::Carried => self.shifted(id),
            Op::Counter(_) => self.counter(Type::INDEX),
            Op::Cast {
                kind: Cast::Truncate,
                ..
            } if self.graph[node.operands[0]].op == Op::Counter(VECTOR_LOOP) => {
                self.counter(node.ty)
            }
            Op::Apply(operation) => self.apply(id, operation),
            Op::Both if self.stayers.contains_key(&id) => self.staying(id),
            Op::Select
                if node.site.guard.is_some() && self.context.analysis.variance.varies(id) =>
            {
                self.guarded_select(id)
            }
            _ => {
                let operands = node
                    .operands
                    .iter()
                    .map(|&operand| self.value(operand))
                    .collect_vec();
                elementwise(self.code, node, &operands)
            }
        };
        self.define(id, value);
    }

    fn counter(&mut self, ty: Type) -> Value {
        let first = self.code.cast(Cast::Truncate, self.first, ty);
        if self.lanes == 1 {
            return first;
        }
        let lanes = self.code.value(Code::LaneNumbers(0), &[], ty, self.lanes);
        self.code.add(first, lanes)
    }

    /// Where a masked comparison has had its operands zeroed in inactive lanes, selects between those zeroed values.
    /// LLVM can then still match the comparison and the select as a minimum or maximum.
    fn guarded_select(&mut self, id: NodeId) -> Value {
        let node = &self.graph[id];
        let [condition, then, otherwise] = [0, 1, 2].map(|at| self.value(node.operands[at]));
        let zeroed = |value| self.zeroed.get(&(value, node.site.guard?)).copied();
        let Some(((then, otherwise), guard)) =
            zeroed(then).zip(zeroed(otherwise)).zip(node.site.guard)
        else {
            return self.code.select(condition, then, otherwise);
        };
        let value = self.code.select(condition, then, otherwise);
        self.zeroed.insert((value, guard), value);
        value
    }

    fn apply(&mut self, id: NodeId, operation_id: OperationId) -> Value {
        let (node, operation) = (&self.graph[id], &self.graph.operations[operation_id]);
        let mut operands = node
            .operands
            .iter()
            .map(|&operand| self.value(operand))
            .collect_vec();
        // A uniform loop's own branch keeps its body from running too early. That of one lane of another loop does not.
        let guard = node.site.guard.filter(|&guard| {
            !matches!(self.graph[guard].op, Op::Active(_))
                || self.mask(id).is_some()
                || self.context.analysis.variance.varies(guard)
        });
        let is_silenced = |strip: &Self, value: &Value| {
            guard.is_some() && strip.silenced.get(value).copied() == guard
        };
        let mask = self.mask(id).filter(|&mask| self.code.lanes(mask) > 1);
        if let Some(guard) = guard {
            // A NaN in the addend would not keep the product of an infinity and zero quiet.
            let factors = &operands[..operands.len().min(2)];
            let is_quiet = factors.iter().any(|factor| is_silenced(self, factor));
            match (operation.exceptions, mask) {
                (FloatExceptions::Never, _) => {}
                (FloatExceptions::QuietOnZero, Some(mask)) => {
                    let variables = operands
                        .iter_mut()
                        .zip(&node.operands)
                        .filter(|(_, id)| !self.graph.is_literal(**id));
                    for (operand, _) in variables {
                        let fill = || self.code.filled(Code::FillWithZeros, *operand, mask);
                        *operand = *self.zeroed.entry((*operand, guard)).or_insert_with(fill);
                    }
                }
                _ if is_quiet => {}
                (_, mask) => {
                    let at = usize::from(
                        operands.len() > 1 && self.graph[node.operands[0]].is_invariant(),
                    );
                    let element = self.code.element(operands[at]);
                    operands[at] = match mask {
                        Some(mask) => self.code.filled(Code::FillWithNans, operands[at], mask),
                        None => self.code.elementwise(Code::Pin, &[operands[at]], element),
                    };
                }
            }
        }
        // AArch64 negates a scalar multiply-add within the instruction, which gives a zero another sign. The source's
        // phi, which kept the two apart, is gone between lanes.
        if self.lanes == 1 && operation.name == "fneg" {
            operands[0] = self.code.elementwise(Code::Fence, &operands, node.ty);
        }
        // InstCombine would move an operation on two fields ahead of their shuffles, where the other fields can raise
        // exceptions.
        let is_raised_by_gaps = operation.exceptions != FloatExceptions::Never
            && operands.len() > 1
            && (operands.iter())
                .all(|&one| self.code.lanes(one) == 1 || self.code.has_left_gaps(one));
        if is_raised_by_gaps
            && let Some(field) = (operands.iter_mut()).find(|one| {
                self.code.has_left_gaps(**one) && matches!(self.code.element(**one), Type::Float(_))
            })
        {
            *field = self
                .code
                .elementwise(Code::Fence, &[*field], self.code.element(*field));
        }
        let is_vector = operands.iter().any(|&operand| self.code.lanes(operand) > 1);
        let value = if operation.is_libm_sqrt && is_vector {
            let mask = mask.unwrap_or(self.code.truth(true));
            self.code
                .elementwise(Code::LibmSqrt(operation_id), &[operands[0], mask], node.ty)
        } else {
            self.code
                .elementwise(Code::Repeat(operation_id), &operands, node.ty)
        };
        // The SLP vectorizer would put the lanes' conversions together again.
        let value = match self.lanes == 1 && operation.name == "fptoui" {
            true => self.code.elementwise(Code::Pin, &[value], node.ty),
            false => value,
        };
        let keeps_nans = operation.passes_nans_on()
            || (["fneg", "call llvm.fabs"].contains(&operation.name.as_str())
                && is_silenced(self, &operands[0]));
        if let Some(guard) = guard.filter(|_| keeps_nans) {
            self.silenced.insert(value, guard);
        }
        value
    }
}
