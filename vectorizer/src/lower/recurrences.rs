//! What one iteration hands to the next: partial results, shifted vectors, and steps that run lane by lane.

use std::collections::BTreeMap;

use itertools::Itertools;
use lory_scop::Type;

use super::Context;
use super::strip::Strip;
use crate::code::{Builder, Odds, Value, Variable};
use crate::graph::{NodeId, Op, VECTOR_LOOP};
use crate::operators::{Arithmetic, Cast, Predicate};
use crate::schedule::Step;

/// The vector that holds each `Op::Carried` of the vector loop which is in no ordered step.
pub type VectorStates = BTreeMap<NodeId, Variable>;

impl Context<'_> {
    /// The scalar that `carried` is between the loops, and within ordered steps.
    fn state(&self, carried: NodeId) -> Variable {
        let graph = &self.analysis.body.graph;
        match graph[graph[carried].operands[0]].op {
            Op::Resumed(state) => self.states[state],
            _ => panic!("a recurrence of the vector loop starts from its state"),
        }
    }

    pub fn vector_states(&self, code: &mut Builder, lanes: u32) -> VectorStates {
        let graph = &self.analysis.body.graph;
        let mut states = VectorStates::new();
        for step in &self.schedule.steps[&VECTOR_LOOP] {
            if let Step::Picks(nodes) = step {
                // A state may start undefined, and must still be seen to change.
                for &carried in nodes.iter().filter(|&&id| graph[id].op == Op::Carried) {
                    let start = code.get(self.state(carried));
                    let start = code.frozen(start);
                    code.set(self.state(carried), start);
                }
            } else if let Step::Node(carried) = *step
                && graph[carried].op == Op::Carried
            {
                let mut start = code.get(self.state(carried));
                let operator = self.schedule.reductions.get(&carried);
                if let Some(bits) =
                    operator.and_then(|&operator| identity(operator, graph[carried].ty))
                {
                    let identity = code.constant(graph[carried].ty, bits);
                    let identities = code.widened(identity, lanes);
                    start = code.insert(identities, start, 0);
                }
                states.insert(carried, code.variable(start, lanes));
            }
        }
        states
    }
}

/// The bits of the operator's identity. Nothing for an idempotent operator: every lane starts from the initial value.
fn identity(operator: Arithmetic, ty: Type) -> Option<i64> {
    let float = |value: f32| match ty {
        Type::Float(32) => value.to_bits().into(),
        _ => f64::from(value).to_bits().cast_signed(),
    };
    match operator {
        Arithmetic::Add | Arithmetic::Xor => Some(0),
        Arithmetic::Mul => Some(1),
        Arithmetic::FloatAdd => Some(float(-0.0)),
        Arithmetic::FloatMul => Some(float(1.0)),
        _ => None,
    }
}

impl Strip<'_> {
    /// The whole body, and the update of `states`.
    pub fn run(&mut self, states: &VectorStates) {
        for (&carried, &variable) in states {
            let value = self.code.get(variable);
            match self.schedule.reductions.contains_key(&carried) {
                true => self.define(carried, value),
                false => _ = self.earlier.insert(carried, value),
            }
        }
        self.body(VECTOR_LOOP, None);
        self.earn_by_strip();
        for (&carried, &variable) in states {
            self.code
                .set(variable, self.value(self.graph[carried].operands[1]));
        }
    }

    /// A first-order recurrence: the last lane of the previous strip's vector, then all but the last of this strip's.
    pub fn shifted(&mut self, carried: NodeId) -> Value {
        let next = self
            .code
            .widened(self.value(self.graph[carried].operands[1]), self.lanes);
        (self.code).shuffle(
            &[self.earlier[&carried], next],
            self.lanes - 1..2 * self.lanes - 1,
        )
    }

    /// After the vector loop: sets the states and `results` to what the last lane has left.
    pub fn finish(&mut self, results: &[(NodeId, Variable)]) {
        let (graph, last) = (self.graph, self.lanes - 1);
        let mut finals = BTreeMap::new();
        for (&carried, &operator) in &self.schedule.reductions {
            let next = graph[carried].operands[1];
            finals.insert(next, self.code.reduced(operator, self.value(next)));
        }
        for step in &self.schedule.steps[&VECTOR_LOOP] {
            if let Step::InOrder(nodes) | Step::Picks(nodes) = step {
                for carried in self.carried_among(nodes) {
                    finals.insert(
                        graph[carried].operands[1],
                        self.code.get(self.context.state(carried)),
                    );
                }
            }
        }
        let states = graph
            .states
            .iter()
            .map(|state| state.next)
            .zip(self.context.states.iter().copied());
        for (id, variable) in states.chain(results.iter().copied()) {
            let value = finals
                .get(&id)
                .copied()
                .unwrap_or_else(|| self.lane(id, last));
            self.code.set(variable, value);
        }
    }

    fn carried_among(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        nodes
            .iter()
            .copied()
            .filter(|&id| self.graph[id].op == Op::Carried)
            .collect()
    }

    /// `nodes` as the steps of one iteration, from the states as they are.
    fn once(&mut self, nodes: &[NodeId]) {
        let (carried, others): (Vec<_>, Vec<_>) = nodes
            .iter()
            .partition(|&&id| self.graph[id].op == Op::Carried);
        for id in carried {
            let value = self.code.get(self.context.state(id));
            self.define(id, value);
        }
        self.steps(&others.into_iter().map(Step::Node).collect_vec(), None);
    }

    pub fn in_order(&mut self, nodes: &[NodeId]) {
        let graph = self.graph;
        let needed = nodes.iter().flat_map(|&id| {
            let address = graph[id].access().map(|_| graph[id].operands[0]);
            let variables = address
                .into_iter()
                .flat_map(|address| graph[address].operands.iter().copied());
            (graph[id].operands.iter().copied())
                .chain(variables)
                .chain(graph.masks_around(graph[id].site.guard))
        });
        let is_given = |id: &NodeId| !nodes.contains(id) && self.has_value(*id);
        let given = needed.filter(is_given).unique().collect_vec();
        // All operands are taken from their vectors first, since a call would have those spilled.
        let scalars = (0..self.lanes)
            .map(|lane| given.iter().map(|&id| self.lane(id, lane)).collect_vec())
            .collect_vec();
        let mut results: BTreeMap<NodeId, Vec<Value>> = BTreeMap::new();
        for (lane, scalars) in (0..).zip(scalars) {
            let iteration = self.iteration(lane);
            let mut one = Strip::new(self.code, self.context, self.schedule, 1, iteration);
            one.first_lane = lane;
            given
                .iter()
                .zip(scalars)
                .for_each(|(&id, scalar)| one.define(id, scalar));
            one.once(nodes);
            for carried in one.carried_among(nodes) {
                one.code.set(
                    one.context.state(carried),
                    one.value(graph[carried].operands[1]),
                );
            }
            for &id in nodes.iter().filter(|&&id| one.has_value(id)) {
                results.entry(id).or_default().push(one.value(id));
            }
        }
        for (id, scalars) in results {
            let vector = self.code.vector_of(&scalars);
            self.define(id, vector);
        }
    }

    pub fn picks(&mut self, nodes: &[NodeId]) {
        self.once(nodes);
        let mut changes = self.code.truth(false);
        for carried in self.carried_among(nodes) {
            let [before, after] =
                [carried, self.graph[carried].operands[1]].map(|id| match self.graph[id].ty {
                    Type::Float(bits) => {
                        self.code.cast(Cast::Bits, self.value(id), Type::Int(bits))
                    }
                    _ => self.value(id),
                });
            let differs = self.code.compare(Predicate::NotEqual, before, after);
            // A lane may pick poison that the source never uses.
            let differs = self.code.frozen(differs);
            changes = self.code.either(changes, differs);
        }
        let variables = nodes
            .iter()
            .map(|&id| self.code.variable(self.value(id), self.lanes))
            .collect_vec();
        let any = self.code.any(changes);
        let branch = self.code.open_branch(any, Odds::Rare);
        self.spend_on_picks(nodes);
        self.in_order(nodes);
        for (&id, &variable) in nodes.iter().zip(&variables) {
            self.code.set(variable, self.value(id));
        }
        self.code.close_branch(branch, &[]);
        for (&id, variable) in nodes.iter().zip(variables) {
            let value = self.code.get(variable);
            self.define(id, value);
        }
    }
}
