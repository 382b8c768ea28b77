//! Specializes a body for a *run*: consecutive iterations in which no exit is taken, no border is met and no
//! subscript wraps. How long a run lasts is found when it starts, from its conditions.
//!
//! ```text
//! for (i = 0; i < n; i++)                          conditions: i != 0, i + 1 < n
//!   y[i] = x[i == 0 ? 0 : i - 1] * p->scale;       body: y[i] = x[i - 1] * scale
//! ```
//!
//! The graph is copied node by node, in the source's order.

mod accesses;
mod comparisons;
mod conditions;
mod forms;
mod interior;
mod locals;
mod reloads;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use lory_scop::{Expr, IrValue, LoopId, Type, Var};

pub use self::comparisons::LoopTest;
pub use self::conditions::{Condition, Progression};
use self::forms::Form;
use self::locals::Locals;
use crate::graph::{Graph, NodeId, Op, POINTER, Site, State, VECTOR_LOOP};
use crate::operators::{Arithmetic, Cast, Predicate, Signedness};
use crate::{Aliases, Refusal};

pub struct Specialized {
    pub graph: Graph,
    /// Tested in this order: an invariant that may fault is computed only once all conditions before its first use hold.
    pub conditions: Vec<Condition>,
    pub latch: Option<Latch>,
    /// A condition may fail for a few iterations, and then hold again.
    pub has_borders: bool,
    /// For the inner loops that have one, a test of the counter that ends them at the latest.
    pub inner_tests: BTreeMap<LoopId, LoopTest>,
    /// How many accesses were split in two.
    pub choices: usize,
    pub unwrapped: Vec<Unwrapped>,
}

/// A subscript that must stay within a range, and that moves with inner loops or by a stride that is no constant. It is
/// tested for a whole run at once.
#[derive(Clone, PartialEq)]
pub struct Unwrapped {
    pub value: Expr,
    pub range: [i64; 2],
}

/// The exit at the end of the body. A run may include the iteration that takes it.
pub struct Latch {
    pub test: LoopTest,
    /// Holds in each iteration that is not the last.
    pub goes_on: NodeId,
}

struct Specializer<'a> {
    source: &'a Graph,
    aliases: &'a dyn Aliases,
    graph: Graph,
    copies: HashMap<NodeId, NodeId>,
    /// Of the node that is being copied.
    site: Site,
    counters: HashMap<LoopId, NodeId>,
    forms: HashMap<(NodeId, Signedness), Form>,
    depth: usize,
    /// The hoisted loads of pointers, by their addresses.
    pointers: HashMap<lory_scop::Expr, NodeId>,
    /// The outcomes of tests, while the form of one choice of an address is derived.
    assumed: HashMap<NodeId, bool>,
    conditions: Vec<Condition>,
    /// The invariants that stand for tests of borders.
    borders: HashSet<NodeId>,
    has_borders: bool,
    choices: usize,
    /// The masks of inner loops that every iteration of a run enters.
    certain: HashSet<NodeId>,
    /// The stores and calls that have been copied.
    earlier_writes: Vec<IrValue>,
    /// Hoisted loads that an earlier write of the iteration may clobber. Their values are right only if the alias check
    /// passes, so nothing that may fault is hoisted on the strength of them.
    stale: HashSet<NodeId>,
    is_any_exit_stale: bool,
    locals: Locals,
    unwrapped: Vec<Unwrapped>,
}

/// Starts with all the guesses that make a body simpler, and drops those that prove wrong.
pub fn specialize(source: &Graph, aliases: &dyn Aliases) -> Result<Specialized, Refusal> {
    let mut steady = reloads::reloaded_phis(source);
    let mut promoted: BTreeSet<IrValue> = source.locals.iter().map(|&(slot, _)| slot).collect();
    loop {
        match attempt(source, aliases, &steady, Locals::new(promoted.clone())) {
            Ok((specialized, failed)) if failed.is_empty() => return Ok(specialized),
            Ok((_, failed)) => promoted = &promoted - &failed,
            Err(_) if !steady.is_empty() => steady.clear(),
            Err(refusal) => return Err(refusal),
        }
    }
}

/// The `steady` phis are taken to be invariants. Also returns the slots among `locals` that could not be promoted. The
/// specialized body is valid only if there are none.
fn attempt(
    source: &Graph,
    aliases: &dyn Aliases,
    steady: &BTreeSet<NodeId>,
    locals: Locals,
) -> Result<(Specialized, BTreeSet<IrValue>), Refusal> {
    let mut graph = Graph::new(source.loops.clone());
    graph.operations.clone_from(&source.operations);
    graph.locals.clone_from(&source.locals);
    graph.is_fast_math = source.is_fast_math;
    let mut specializer = Specializer {
        source,
        aliases,
        graph,
        copies: HashMap::new(),
        site: Site::default(),
        counters: HashMap::new(),
        forms: HashMap::new(),
        depth: 0,
        pointers: HashMap::new(),
        assumed: HashMap::new(),
        conditions: Vec::new(),
        borders: HashSet::new(),
        has_borders: false,
        choices: 0,
        certain: HashSet::new(),
        earlier_writes: Vec::new(),
        stale: HashSet::new(),
        is_any_exit_stale: false,
        locals,
        unwrapped: Vec::new(),
    };
    let uses = Uses::of(source);
    let (mut latch, mut inner_tests) = (None, BTreeMap::new());
    for id in source.ids() {
        specializer.enter(id);
        match source[id].op {
            Op::Exit { is_latch } => {
                let stays = source[id].operands[0];
                latch = is_latch.then(|| specializer.latch(stays)).flatten();
                if latch.is_none() {
                    specializer.rule_out_exit(stays, true)?;
                }
            }
            _ if !uses.needed.contains(&id) => {}
            _ if steady.contains(&id) => {
                let first = specializer.copies[&source[id].operands[0]];
                specializer.copies.insert(id, first);
            }
            _ => {
                let copy = specializer.copy(id, &uses);
                specializer.copies.insert(id, copy);
                if let Op::Loop(inner) = source[id].op {
                    let again = specializer.graph[copy].operands[0];
                    inner_tests.extend(
                        specializer
                            .inner_test(inner, again)
                            .map(|test| (inner, test)),
                    );
                }
            }
        }
    }
    specializer.require_steady(steady).ok_or(Refusal::NoRun)?;
    let failed = std::mem::take(&mut specializer.locals.failed);
    Ok((specializer.finish(latch, inner_tests)?, failed))
}

/// What the source's nodes are needed for.
struct Uses {
    needed: BTreeSet<NodeId>,
    /// Without what only the latch's exit needs.
    before_latch: BTreeSet<NodeId>,
    /// Without what only exits need.
    in_body: BTreeSet<NodeId>,
    stored_pointers: HashSet<NodeId>,
    /// The tests that guard inner loops, unless the opposite test guards one too. Invariant ones become conditions.
    loop_guards: HashSet<NodeId>,
    is_window: bool,
}

impl Uses {
    fn of(source: &Graph) -> Uses {
        let exits = |with_latch: bool| {
            source.ids().filter(move |&id| {
                matches!(source[id].op, Op::Exit { is_latch } if with_latch || !is_latch)
            })
        };
        let mut needed = source.slice(source.outputs().chain(exits(true)));
        // Forms look into inputs, and conditions may need any counter.
        let is_kept =
            |&id: &NodeId| source[id].is_invariant() || matches!(source[id].op, Op::Counter(_));
        needed.extend(source.slice(source.ids().filter(is_kept)));
        let stores = (source.nodes.iter()).filter(|node| matches!(node.op, Op::Store(_)));
        let in_body = source.slice(source.outputs());
        Uses {
            needed,
            is_window: interior::is_window(source, &in_body),
            before_latch: source.slice(source.outputs().chain(exits(false))),
            in_body,
            stored_pointers: stores.map(|store| store.operands[0]).collect(),
            loop_guards: Uses::loop_guards(source),
        }
    }

    fn loop_guards(source: &Graph) -> HashSet<NodeId> {
        let around = |id: NodeId| source.masks_around(source[id].site.guard);
        let masks = source.loop_nodes().into_values().flat_map(around);
        let tests = masks.map(|mask| match source[mask].op {
            Op::Both => source[mask].operands[1],
            _ => mask,
        });
        let tests: HashSet<NodeId> = tests.collect();
        let opposed = (tests.iter())
            .filter(|&&test| {
                source[test].op == Op::Not && tests.contains(&source[test].operands[0])
            })
            .flat_map(|&test| [test, source[test].operands[0]]);
        &tests - &opposed.collect()
    }
}

impl Specializer<'_> {
    fn enter(&mut self, id: NodeId) {
        let site = self.source[id].site;
        let guard = site
            .guard
            .and_then(|guard| self.copies.get(&guard).copied());
        self.site = Site {
            guard: guard
                .filter(|&guard| self.graph[guard].constant().is_none_or(|holds| holds == 0)),
            ..site
        };
    }

    fn copy(&mut self, id: NodeId, uses: &Uses) -> NodeId {
        if let Some(outcome) = self.require_interior(id, uses) {
            return self.graph.truth(outcome);
        }
        let copy = self.copy_operation(id, uses);
        if uses.loop_guards.contains(&id) && self.graph[copy].is_invariant() {
            self.require(Condition::Holds(copy));
            return self.graph.truth(true);
        }
        copy
    }

    fn require_outcome(&mut self, invariant: NodeId, outcome: bool) {
        let holds = match outcome {
            true => invariant,
            false => self.graph.invariant(Op::Not, Type::BOOL, vec![invariant]),
        };
        self.require(Condition::Holds(holds));
    }

    fn copy_operation(&mut self, id: NodeId, uses: &Uses) -> NodeId {
        let (node, site) = (&self.source[id], self.site);
        let is_never_run = site
            .guard
            .is_some_and(|guard| self.graph[guard].constant().is_some());
        if is_never_run && !matches!(node.op, Op::Loop(_) | Op::Final) {
            return self.graph.constant(node.ty, 0);
        }
        // The second operand of a `Carried` has no copy yet. `finish` adds it.
        let known = match node.op {
            Op::Carried => 1,
            _ => node.operands.len(),
        };
        let operands: Vec<NodeId> = (node.operands[..known].iter())
            .map(|operand| self.copies[operand])
            .collect();
        match node.op {
            Op::Load(access) => {
                let is_also_stored = uses.stored_pointers.contains(&node.operands[0]);
                return self.load(access, node.ty, operands[0], is_also_stored);
            }
            Op::Store(access) => return self.store(access, node.ty, operands[0], operands[1]),
            Op::Compare(predicate) if uses.before_latch.contains(&id) => {
                if let Some(outcome) = self.fix_for_run(predicate, &operands) {
                    self.borders.insert(outcome);
                    self.has_borders |= uses.in_body.contains(&id);
                    return outcome;
                }
            }
            Op::Integer { operator, .. }
                if operator.divides() && self.can_hoist(&operands, false) =>
            {
                return self.hoist(node.op.clone(), node.ty, operands);
            }
            _ => {}
        }
        let copy = self.graph.add(node.op.clone(), node.ty, operands, site);
        match node.op {
            Op::Counter(of) => _ = self.counters.insert(of, copy),
            Op::Active(_) if self.is_certain() => _ = self.certain.insert(copy),
            Op::Apply(operation) if self.graph.sets_errno(copy) => {
                (self.earlier_writes).push(self.graph.operations[operation].template)
            }
            _ => {}
        }
        copy
    }

    /// Whether the source gets to this node in each iteration of a run.
    fn is_certain(&self) -> bool {
        self.site
            .guard
            .is_none_or(|guard| self.certain.contains(&guard))
    }

    /// Whether an operation that may fault can be made before the loop, and before the alias check.
    fn can_hoist(&self, operands: &[NodeId], never_faults: bool) -> bool {
        let is_invariant = operands
            .iter()
            .all(|&operand| self.graph[operand].is_invariant());
        is_invariant
            && !self.is_stale(operands)
            && (never_faults || (self.is_certain() && !self.is_any_exit_stale))
    }

    fn is_stale(&self, nodes: &[NodeId]) -> bool {
        !self.stale.is_empty()
            && (self.graph.slice(nodes.iter().copied()).iter()).any(|id| self.stale.contains(id))
    }

    fn hoist(&mut self, op: Op, ty: Type, operands: Vec<NodeId>) -> NodeId {
        let site = Site {
            position: self.site.position,
            ..Site::default()
        };
        self.graph.push(op, ty, operands, site)
    }

    /// The comparison that `stays` comes down to, and the value that it then has.
    fn under_negations(graph: &Graph, stays: NodeId) -> (NodeId, bool) {
        match graph[stays].op {
            Op::Not => {
                let (test, outcome) = Self::under_negations(graph, graph[stays].operands[0]);
                (test, !outcome)
            }
            _ => (stays, true),
        }
    }

    /// `stays` is a node of the source.
    fn latch(&mut self, stays: NodeId) -> Option<Latch> {
        let (test, outcome) = Self::under_negations(self.source, stays);
        let Op::Compare(predicate) = self.source[test].op else {
            return None;
        };
        let operands = self.source[test].operands.iter();
        let operands: Vec<NodeId> = operands.map(|operand| self.copies[operand]).collect();
        let test = self.loop_test(predicate, &operands, VECTOR_LOOP, outcome)?;
        let mut goes_on = (self.graph).add(Op::Compare(predicate), Type::BOOL, operands, self.site);
        if !outcome {
            goes_on = self
                .graph
                .add(Op::Not, Type::BOOL, vec![goes_on], self.site);
        }
        Some(Latch { test, goes_on })
    }

    /// Requires the source's node `test` to be `outcome` throughout a run.
    fn rule_out_exit(&mut self, test: NodeId, outcome: bool) -> Result<(), Refusal> {
        let node = &self.source[test];
        let copy = match (&node.op, outcome) {
            (Op::Not, _) => return self.rule_out_exit(node.operands[0], !outcome),
            (Op::Both, true) | (Op::Either, false) => {
                return (node.operands.iter())
                    .try_for_each(|&part| self.rule_out_exit(part, outcome));
            }
            (&Op::Compare(predicate), _) if !self.graph[self.copies[&test]].is_invariant() => {
                let operands = self.graph[self.copies[&test]].operands.clone();
                (self.fix_for_run(predicate, &operands)).ok_or(Refusal::ExitOnData)?
            }
            _ => self.copies[&test],
        };
        if !self.graph[copy].is_invariant() {
            return Err(Refusal::ExitOnData);
        }
        self.require_outcome(copy, outcome);
        Ok(())
    }

    /// `again` has the lanes that go on.
    fn inner_test(&mut self, inner: LoopId, again: NodeId) -> Option<LoopTest> {
        let (test, outcome) = Self::under_negations(&self.graph, again);
        let node = self.graph[test].clone();
        match (node.op, outcome) {
            (Op::Compare(predicate), _) => {
                self.loop_test(predicate, &node.operands, inner, outcome)
            }
            (Op::Both, true) => {
                (node.operands.iter()).find_map(|&part| self.inner_test(inner, part))
            }
            _ => None,
        }
    }

    fn finish(
        mut self,
        latch: Option<Latch>,
        inner_tests: BTreeMap<LoopId, LoopTest>,
    ) -> Result<Specialized, Refusal> {
        let never = self.graph.truth(false);
        if self.conditions.contains(&Condition::Holds(never)) {
            return Err(Refusal::NoRun);
        }
        let is_bounded = |id: NodeId| match self.graph[id].op {
            Op::Counter(of) => of == VECTOR_LOOP || inner_tests.contains_key(&of),
            _ => true,
        };
        if !(self.unwrapped.iter())
            .all(|subscript| NodeId::all_in(&subscript.value).into_iter().all(is_bounded))
        {
            return Err(Refusal::UnboundedAccess);
        }
        for (id, node) in self.source.ids().zip(&self.source.nodes) {
            if let (Op::Carried, Some(&copy)) = (&node.op, self.copies.get(&id))
                && self.graph[copy].op == Op::Carried
            {
                self.graph.nodes[copy]
                    .operands
                    .push(self.copies[&node.operands[1]]);
            }
        }
        let states = self.source.states.iter().map(|&state| State {
            next: self.copies[&state.next],
            ..state
        });
        self.graph.states = states.collect();
        let results = self.source.results.iter();
        self.graph.results = results
            .map(|(value, node)| (*value, self.copies[node]))
            .collect();
        Ok(Specialized {
            graph: self.graph,
            conditions: self.conditions,
            latch,
            has_borders: self.has_borders,
            inner_tests,
            choices: self.choices,
            unwrapped: self.unwrapped,
        })
    }

    fn require(&mut self, condition: Condition) {
        let always = self.graph.truth(true);
        if condition != Condition::Holds(always) && !self.conditions.contains(&condition) {
            self.is_any_exit_stale |= self.is_stale(&condition.nodes());
            self.conditions.push(condition);
        }
    }

    fn require_of_piece(&mut self, condition: Condition) {
        self.has_borders = true;
        self.require(condition);
    }

    fn is_invariant(&self, var: Var) -> bool {
        self.graph[NodeId::of_var(var)].is_invariant()
    }

    fn iteration(&self) -> NodeId {
        self.counters[&VECTOR_LOOP]
    }

    /// Nothing unless `expr` moves by a constant in loop `of`, and depends on nothing else that changes.
    fn progression(&self, expr: &Expr, of: LoopId) -> Option<Progression> {
        let counter = self.counters.get(&of)?.var();
        let step = i64::try_from(expr.slope(counter)?.as_constant()?).ok()?;
        let first = expr.with(counter, &0.into());
        (step != 0 && !first.mentions(&|var| !self.is_invariant(var)))
            .then_some(Progression { first, step })
    }

    fn constants<const N: usize>(&mut self, values: [i64; N]) -> [NodeId; N] {
        values.map(|value| self.graph.constant(Type::INDEX, value))
    }

    /// An invariant integer or pointer, in 64 bits.
    fn widened(&mut self, node: NodeId, signedness: Signedness) -> NodeId {
        let expr = self.exact(node, signedness);
        self.as_integer(expr)
    }

    /// An invariant polynomial as a node. An address becomes its number.
    fn as_integer(&mut self, expr: Expr) -> NodeId {
        if self.graph.base_of(&expr).is_none() {
            return self.graph.polynomial(expr, Type::INDEX, Site::default());
        }
        let address = self.graph.polynomial(expr, POINTER, Site::default());
        let op = Op::Cast {
            kind: Cast::Address,
            no_signed_wrap: false,
        };
        self.graph.invariant(op, Type::INDEX, vec![address])
    }

    /// Of 64-bit invariants. A divisor must be required to be positive first.
    fn integer(&mut self, operator: Arithmetic, a: NodeId, b: NodeId) -> NodeId {
        let op = Op::Integer {
            operator,
            no_signed_wrap: false,
        };
        self.graph.invariant(op, Type::INDEX, vec![a, b])
    }

    fn compare(&mut self, predicate: Predicate, a: NodeId, b: NodeId) -> NodeId {
        self.graph
            .invariant(Op::Compare(predicate), Type::BOOL, vec![a, b])
    }
}
