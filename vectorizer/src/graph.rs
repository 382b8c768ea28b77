//! A loop's body as a data-flow graph, in which branches have become masks.
//!
//! ```text
//! if (x[i] > 0)           %1 = load x[i]
//!   y[i] = 1 / x[i];      %2 = %1 > 0
//!                         %3 = 1 / %1        guard %2
//!                         store y[i], %3     guard %2
//! ```
//!
//! A node has a value and an effect only where its guard holds. Masks are the exception: they are false elsewhere.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

use lory_scop::{
    Expr, FloatExceptions, IrValue, LoopId, Operation, OperationId, Type, Var, index_type,
};

use crate::operators::{Arithmetic, Cast, Predicate};

index_type!(NodeId => Node);

/// The loop whose iterations go in the lanes. The loops within it have the further numbers, outermost first.
pub const VECTOR_LOOP: LoopId = LoopId(0);
pub const POINTER: Type = Type::Pointer { bytes: 8 };

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A value from before the loop. Its operand, if it has one, says how the source computes it.
    Input(IrValue),
    /// An integer, with its sign extended, or a zero of any type.
    Constant(i64),
    /// A floating-point constant.
    Literal(IrValue),
    /// What the phi with this index in `Graph::states` holds where a run of vector iterations starts.
    Resumed(usize),
    /// How many iterations the vector loop has finished before this run.
    Elapsed,
    /// How many iterations the loop has finished; for `VECTOR_LOOP`, in this run.
    Counter(LoopId),
    Integer {
        operator: Arithmetic,
        no_signed_wrap: bool,
    },
    Compare(Predicate),
    Cast {
        kind: Cast,
        no_signed_wrap: bool,
    },
    /// A pointer plus a number of bytes.
    Offset,
    /// An address or a 64-bit integer. The variables are nodes, and its operands.
    Polynomial(Expr),
    Select,
    /// Logical and. The second operand may be poison where the first is false.
    Both,
    Either,
    Not,
    Apply(OperationId),
    /// From an address.
    Load(Access),
    /// To an address, of a value.
    Store(Access),
    /// A header phi: the first operand in its loop's first iteration, then the second's value from the iteration before.
    Carried,
    /// The lanes that run this iteration of an inner loop.
    Active(LoopId),
    /// Stands for a whole inner loop. Its operand has the lanes that go on to the next iteration.
    Loop(LoopId),
    /// An LCSSA phi: the first operand as each lane had it on leaving the inner loop. The second is that `Loop`.
    Final,
    /// The vector loop is left unless the operand holds.
    Exit {
        is_latch: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub instruction: IrValue,
    pub align: u32,
    /// Its address, if that is invariant, can be read before the loop whatever the loop does.
    pub is_always_readable: bool,
}

/// Where the source computes a node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    /// The innermost loop around it; nothing for an invariant.
    pub scope: Option<LoopId>,
    pub guard: Option<NodeId>,
    /// Orders the nodes of one iteration.
    pub position: usize,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub operands: Vec<NodeId>,
    pub site: Site,
}

#[derive(Clone, Copy, Debug)]
pub struct LoopInfo {
    pub parent: Option<LoopId>,
    /// The most iterations that it is expected to have. Only prices may rest on it.
    pub max_trips: Option<u32>,
}

/// A phi in the header of the vector loop.
#[derive(Clone, Copy, Debug)]
pub struct State {
    pub phi: IrValue,
    pub ty: Type,
    pub next: NodeId,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub loops: Vec<LoopInfo>,
    pub operations: Vec<Operation>,
    pub states: Vec<State>,
    /// The values that are used after the latch's exit.
    pub results: Vec<(IrValue, NodeId)>,
    /// The stack slots whose lifetime is one iteration, with their sizes.
    pub locals: Vec<(IrValue, u32)>,
    /// Its comparisons may ignore NaNs and signed zeros.
    pub is_fast_math: bool,
    /// The tests that are guessed to be for borders, each with its outcome away from those.
    pub in_interior: HashMap<NodeId, bool>,
    shared: HashMap<(Op, Type, Vec<NodeId>, Option<NodeId>), NodeId>,
}

impl Index<NodeId> for Graph {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl NodeId {
    /// As a variable of a polynomial.
    pub fn var(self) -> Var {
        Var::Symbol(self.0)
    }

    pub fn of_var(var: Var) -> NodeId {
        match var {
            Var::Symbol(index) => NodeId(index),
            _ => panic!("a polynomial's variables are nodes"),
        }
    }

    pub fn all_in(expr: &Expr) -> Vec<NodeId> {
        expr.vars().into_iter().map(NodeId::of_var).collect()
    }
}

impl Node {
    pub fn access(&self) -> Option<Access> {
        match self.op {
            Op::Load(access) | Op::Store(access) => Some(access),
            _ => None,
        }
    }

    pub fn is_invariant(&self) -> bool {
        self.site.scope.is_none()
    }

    pub fn constant(&self) -> Option<i64> {
        match self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The nodes that it cannot be computed without.
    pub fn needs(&self) -> impl Iterator<Item = NodeId> {
        let is_given = matches!(self.op, Op::Input(_));
        let operands = self.operands.iter().copied().filter(move |_| !is_given);
        operands.chain(self.site.guard)
    }
}

impl Graph {
    pub fn new(loops: Vec<LoopInfo>) -> Graph {
        Graph {
            loops,
            ..Graph::default()
        }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    /// Adds the node as it is.
    pub fn push(&mut self, op: Op, ty: Type, operands: Vec<NodeId>, site: Site) -> NodeId {
        self.nodes.push(Node {
            op,
            ty,
            operands,
            site,
        });
        NodeId(self.nodes.len() - 1)
    }

    /// A node that can be computed anywhere is shared with its equals, and is an invariant if its operands are.
    pub fn add(&mut self, op: Op, ty: Type, operands: Vec<NodeId>, mut site: Site) -> NodeId {
        if !self.is_speculatable(&op, &operands) {
            return self.push(op, ty, operands, site);
        }
        if let Some(simpler) = self.folded(&op, ty, &operands) {
            return simpler;
        }
        if operands.iter().all(|&operand| self[operand].is_invariant()) {
            (site.scope, site.guard) = (None, None);
        }
        let key = (op.clone(), ty, operands.clone(), site.guard);
        if let Some(&known) = self.shared.get(&key) {
            return known;
        }
        let id = self.push(op, ty, operands, site);
        self.shared.insert(key, id);
        id
    }

    fn folded(&mut self, op: &Op, ty: Type, operands: &[NodeId]) -> Option<NodeId> {
        let constant = |at: usize| operands.get(at).and_then(|&id| self[id].constant());
        let (first, second) = (constant(0)?, constant(1));
        let Type::Int(bits @ ..=64) = self[operands[0]].ty else {
            return None;
        };
        let number = |value: i64| match ty {
            Type::Int(to @ ..=64) => Some(value << (64 - to) >> (64 - to)),
            _ => None,
        };
        Some(match (op, first != 0) {
            (Op::Integer { operator, .. }, _) => {
                self.constant(ty, number(operator.of(first, second?, bits)?)?)
            }
            (
                Op::Cast {
                    kind: Cast::Extend(signedness),
                    ..
                },
                _,
            ) => self.constant(ty, number(signedness.extended(first, bits) as i64)?),
            (
                Op::Cast {
                    kind: Cast::Truncate,
                    ..
                },
                _,
            ) => self.constant(ty, number(first)?),
            (Op::Compare(predicate), _) => self.truth(predicate.holds(first, second?, bits)),
            (Op::Select, true) | (Op::Both, true) | (Op::Either, false) => operands[1],
            (Op::Select, false) => operands[2],
            (Op::Both, false) | (Op::Either, true) => operands[0],
            (Op::Not, holds) => self.truth(!holds),
            _ => return None,
        })
    }

    pub fn invariant(&mut self, op: Op, ty: Type, operands: Vec<NodeId>) -> NodeId {
        self.add(op, ty, operands, Site::default())
    }

    pub fn constant(&mut self, ty: Type, value: i64) -> NodeId {
        self.invariant(Op::Constant(value), ty, Vec::new())
    }

    pub fn truth(&mut self, holds: bool) -> NodeId {
        self.constant(Type::BOOL, -i64::from(holds))
    }

    pub fn polynomial(&mut self, expr: Expr, ty: Type, site: Site) -> NodeId {
        match expr.as_var().map(NodeId::of_var) {
            Some(only) if self[only].is_invariant() && ty == Type::INDEX => only,
            _ => {
                let operands = NodeId::all_in(&expr);
                self.add(Op::Polynomial(expr), ty, operands, site)
            }
        }
    }

    /// It has no effect, cannot trap and raises no exception, whatever its operands hold.
    pub fn is_speculatable(&self, op: &Op, operands: &[NodeId]) -> bool {
        match op {
            Op::Integer { operator, .. } if operator.divides() => {
                self[operands[1]].constant().is_some_and(|by| by > 0)
            }
            Op::Apply(id) => {
                let operation = &self.operations[*id];
                operation.speculatable && operation.exceptions == FloatExceptions::Never
            }
            Op::Load(_) | Op::Store(_) | Op::Exit { .. } => false,
            Op::Counter(_) | Op::Carried | Op::Active(_) | Op::Loop(_) | Op::Final => false,
            _ => true,
        }
    }

    pub fn operation(&self, id: NodeId) -> Option<&Operation> {
        match self[id].op {
            Op::Apply(operation) => Some(&self.operations[operation]),
            _ => None,
        }
    }

    /// Nothing unless the tests of borders settle it.
    pub fn outcome_in_interior(&self, test: NodeId) -> Option<bool> {
        match self[test].op {
            Op::Not => Some(!self.outcome_in_interior(self[test].operands[0])?),
            _ => self.in_interior.get(&test).copied(),
        }
    }

    pub fn is_literal(&self, id: NodeId) -> bool {
        matches!(self[id].op, Op::Constant(_) | Op::Literal(_))
    }

    pub fn sets_errno(&self, id: NodeId) -> bool {
        self.operation(id).is_some_and(|call| call.has_effects)
    }

    /// The address of a load or store, once the graph is specialized.
    pub fn address(&self, access: NodeId) -> &Expr {
        match &self[self[access].operands[0]].op {
            Op::Polynomial(expr) => expr,
            _ => panic!("a specialized access has a polynomial for its address"),
        }
    }

    /// The pointer that `address` counts from.
    pub fn base_of(&self, address: &Expr) -> Option<NodeId> {
        (NodeId::all_in(address).into_iter()).find(|&id| self[id].ty == POINTER)
    }

    /// The source's pointer that `base` is, if alias analysis can be asked about it across iterations.
    pub fn object(&self, base: &Node) -> Option<IrValue> {
        match base.op {
            Op::Input(pointer) => Some(pointer),
            Op::Resumed(state) => Some(self.states[state].phi),
            Op::Load(access) if base.is_invariant() => Some(access.instruction),
            _ => None,
        }
    }

    /// `mask`, and then the masks of the enclosing branches, innermost first. A nested mask is `Both(outer, test)`.
    pub fn masks_around(&self, mask: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        std::iter::successors(mask, |&mask| {
            (self[mask].op == Op::Both).then(|| self[mask].operands[0])
        })
    }

    /// `scope`, and then the loops around it.
    pub fn loops_around(&self, scope: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        std::iter::successors(scope, |id| self.loops[id.0].parent)
    }

    pub fn is_within(&self, id: NodeId, outer: LoopId) -> bool {
        self.loops_around(self[id].site.scope)
            .any(|around| around == outer)
    }

    pub fn is_in_inner_loop(&self, id: NodeId) -> bool {
        self[id].site.scope.is_some_and(|at| at != VECTOR_LOOP)
    }

    /// The `Op::Loop` of each inner loop.
    pub fn loop_nodes(&self) -> HashMap<LoopId, NodeId> {
        let loops = self.ids().filter_map(|id| match self[id].op {
            Op::Loop(inner) => Some((inner, id)),
            _ => None,
        });
        loops.collect()
    }

    /// `roots` and all that they need, with the loops that any of them is in.
    pub fn slice(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        let loop_nodes = self.loop_nodes();
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self[id].needs());
                pending.extend(self[id].site.scope.and_then(|at| loop_nodes.get(&at)));
            }
        }
        found
    }

    /// The roots of liveness: stores, calls that may set `errno`, the phis' next values, and the loop's results.
    pub fn outputs(&self) -> impl Iterator<Item = NodeId> {
        let has_effect = |&id: &NodeId| matches!(self[id].op, Op::Store(_)) || self.sets_errno(id);
        (self.ids().filter(has_effect))
            .chain(self.states.iter().map(|state| state.next))
            .chain(self.results.iter().map(|&(_, node)| node))
    }
}
