//! A loop within the vector loop runs once for all lanes. Where they differ in their numbers of iterations, it runs
//! under a mask until none is left.
//!
//! The mask is updated behind a branch, which is taken only in the few iterations in which a lane leaves. So the masked
//! arithmetic has no data dependence on the exit tests, and the processor can run ahead of them.

use itertools::Itertools;
use lory_scop::{LoopId, Type};

use super::strip::Strip;
use crate::code::{Odds, Repeats, Value, ValueType, Variable};
use crate::graph::{NodeId, Op};
use crate::operators::{Arithmetic, Cast};
use crate::price;

/// The type of each lane's trip count. It may wrap, since it only feeds the heuristic in `credit`.
const TRIPS: Type = Type::Int(32);

/// The nodes that make up a loop's control.
struct Parts {
    active: Option<NodeId>,
    counter: Option<NodeId>,
    carried: Vec<NodeId>,
    finals: Vec<NodeId>,
    /// The lanes that go on, if all of `for_all` hold. Those are the same in each lane.
    again: NodeId,
    for_all: Vec<NodeId>,
}

/// What a loop needs whose lanes leave at different times.
struct Divergence {
    running: Variable,
    has_left: Variable,
    /// How many iterations each lane has run, once it has left.
    trips: Variable,
    /// One for each of the finals.
    kept: Vec<Variable>,
}

impl Strip<'_> {
    fn lanes_of(&self, id: NodeId) -> u32 {
        if self.context.analysis.variance.varies(id) {
            self.lanes
        } else {
            1
        }
    }

    fn parts(&self, whole: NodeId, inner: LoopId) -> Parts {
        let graph = self.graph;
        let scheduled = |scope| {
            self.schedule.steps[&scope]
                .iter()
                .flat_map(|step| step.nodes().iter().copied())
        };
        let with_op = |op: Op| scheduled(inner).filter(move |&id| graph[id].op == op);
        let parent = graph.loops[inner.0].parent.expect("it is an inner loop");
        let (mut again, mut for_all) = (graph[whole].operands[0], Vec::new());
        while let (Op::Both, &[around, test]) = (&graph[again].op, &graph[again].operands[..])
            && self.lanes_of(test) == 1
            && self.lanes_of(whole) > 1
        {
            again = around;
            for_all.insert(0, test);
        }
        Parts {
            active: with_op(Op::Active(inner)).next(),
            counter: with_op(Op::Counter(inner)).next(),
            carried: with_op(Op::Carried).collect(),
            finals: scheduled(parent)
                .filter(|&id| graph[id].op == Op::Final && graph[id].operands[1] == whole)
                .collect(),
            again,
            for_all,
        }
    }

    /// `whole` is the `Op::Loop` of `inner`. Some lane enters it.
    pub fn inner_loop(&mut self, whole: NodeId, inner: LoopId) {
        let (graph, parts) = (self.graph, self.parts(whole, inner));
        let (zero, always, never) = (
            self.code.number(0),
            self.code.truth(true),
            self.code.truth(false),
        );
        let count = self.code.variable(zero, 1);
        let start = |&id: &NodeId| {
            let (initial, lanes) = (self.value(graph[id].operands[0]), self.lanes_of(id));
            self.code.variable(initial, lanes)
        };
        let states = parts.carried.iter().map(start).collect_vec();
        let divergence = (self.lanes_of(whole) > 1).then(|| Divergence {
            running: self
                .code
                .variable(self.mask(whole).unwrap_or(always), self.lanes),
            has_left: self.code.variable(never, 1),
            trips: {
                let none = self.code.constant(TRIPS, 0);
                self.code.variable(none, self.lanes)
            },
            kept: (parts.finals.iter())
                .map(|&id| {
                    let none = self.code.zeros(ValueType::scalar(graph[id].ty));
                    self.code.variable(none, self.lanes)
                })
                .collect(),
        });
        let trips = price::expected_trips(graph, inner)
            * divergence.as_ref().map_or(1.0, |_| price::DIVERGENCE);
        let least_cycles =
            price::least_cycles(self.context.analysis, self.schedule, inner, self.lanes);
        let open = self.code.open_loop(Repeats::Times(trips), least_cycles);

        let mask = divergence
            .as_ref()
            .map_or(always, |divergence| self.code.get(divergence.running));
        let now = self.code.get(count);
        parts
            .active
            .into_iter()
            .for_each(|id| self.define(id, mask));
        parts
            .counter
            .into_iter()
            .for_each(|id| self.define(id, now));
        for (&id, &state) in parts.carried.iter().zip(&states) {
            let value = self.code.get(state);
            // What was computed under the mask of the lanes that go on is a NaN in the others.
            let next = graph[id].operands[1];
            let is_nan = graph
                .operation(next)
                .is_some_and(|operation| operation.passes_nans_on() && operation.widens);
            if is_nan
                && divergence.is_some()
                && self.mask(whole).is_none()
                && graph[next].site.guard == Some(parts.again)
            {
                self.silenced
                    .extend(parts.active.map(|active| (value, active)));
            }
            self.define(id, value);
        }
        if let Some(Divergence { has_left, .. }) = divergence {
            self.code.set(has_left, never);
            self.stayers.extend(
                graph
                    .masks_around(Some(parts.again))
                    .map(|mask| (mask, has_left)),
            );
        }
        self.busy.extend(parts.active);
        self.body(inner, parts.active);
        self.busy.retain(|&busy| Some(busy) != parts.active);

        for (&id, &state) in parts.carried.iter().zip(&states) {
            self.code.set(state, self.value(graph[id].operands[1]));
        }
        let next = self.code.with_number(Arithmetic::Add, now, 1);
        self.code.set(count, next);
        let goes_on = match &divergence {
            Some(divergence) => self.retire_lanes(&parts, divergence, mask, next),
            None => self.value(parts.again),
        };
        self.code.close_loop(open, goes_on);
        if let Some(divergence) = &divergence {
            let trips = self.code.get(divergence.trips);
            self.settle_inner_loop(next, trips);
        }
        for (at, &id) in parts.finals.iter().enumerate() {
            let value = match &divergence {
                Some(divergence) => self.code.get(divergence.kept[at]),
                None => self.value(graph[id].operands[0]),
            };
            self.define(id, value);
        }
    }

    /// The lanes of `mask`, an `Op::Both`, that pass an exit.
    pub fn staying(&mut self, mask: NodeId) -> Value {
        let [before, test] = [0, 1].map(|at| self.value(self.graph[mask].operands[at]));
        let after = self.code.both(before, test);
        let (leaving, variable) = (
            self.code.binary(Arithmetic::Xor, before, after),
            self.code.variable(before, self.lanes),
        );
        let any = self.code.any(leaving);
        let branch = self.code.open_branch(any, Odds::Rare);
        let always = self.code.truth(true);
        self.code.set(variable, after);
        self.code.set(self.stayers[&mask], always);
        self.code.close_branch(branch, &[]);
        self.code.get(variable)
    }

    /// Keeps the values of the lanes that have left in this iteration, which ran under `mask`. Returns whether any is
    /// still there.
    fn retire_lanes(
        &mut self,
        parts: &Parts,
        divergence: &Divergence,
        mask: Value,
        count: Value,
    ) -> Value {
        let always = self.code.truth(true);
        let for_all = (parts.for_all.iter()).fold(always, |so_far, &test| {
            self.code.both(so_far, self.value(test))
        });
        let (has_left, all_leave) = (self.code.get(divergence.has_left), self.code.not(for_all));
        let (changes, goes_on) = (
            self.code.either(has_left, all_leave),
            self.code.variable(always, 1),
        );
        let branch = self.code.open_branch(changes, Odds::Rare);
        for (&id, &variable) in parts.finals.iter().zip(&divergence.kept) {
            let before = self.code.get(variable);
            let latest = self
                .code
                .select(mask, self.value(self.graph[id].operands[0]), before);
            self.code.set(variable, latest);
        }
        let (count, before) = (
            self.code.cast(Cast::Truncate, count, TRIPS),
            self.code.get(divergence.trips),
        );
        let trips = self.code.select(mask, count, before);
        self.code.set(divergence.trips, trips);
        let again = self.value(parts.again);
        self.code.set(divergence.running, again);
        let any = self.code.any(again);
        let any = self.code.both(any, for_all);
        self.code.set(goes_on, any);
        self.code.close_branch(branch, &[]);
        self.code.get(goes_on)
    }
}
