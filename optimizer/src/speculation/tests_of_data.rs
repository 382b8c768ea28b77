//! The tests of data that could as well be made before the region.

use isl::{Result, Set};
use itertools::Itertools;
use lory_scop::{
    Access, AccessId, ArrayId, Expr, FloatExceptions, LoopId, Node, NodeId, Scop, Statement,
    Storage, Type, Var,
};

/// What a test reads.
#[derive(Clone, PartialEq)]
pub struct Element {
    pub array: ArrayId,
    pub subscripts: Vec<Expr>,
    pub align: u32,
}

/// A truth value that has no effect, is computed in each instance of its statement, and reads only what the region
/// does not write.
#[derive(PartialEq)]
pub struct DataTest {
    /// The last node is the outcome.
    pub body: Vec<Node<Element>>,
    /// The loops that it depends on, in the order in which its elements lie in memory. There is at least one.
    pub loops: Vec<LoopId>,
}

pub fn truth<P>(node: &Node<P>) -> Option<bool> {
    match node {
        Node::Index(expr, Type::BOOL) => expr.as_constant().map(|value| value % 2 != 0),
        _ => None,
    }
}

impl DataTest {
    pub fn of(scop: &Scop, statement: &Statement, outcome: NodeId) -> Option<DataTest> {
        let slice = statement.pruned(|id, _| id == outcome);
        if slice.accesses.is_empty()
            || !slice.accesses.iter().all(|read| is_invariant(scop, read))
            || !slice.body.iter().all(|node| is_pure(scop, node))
        {
            return None;
        }
        let element = |&id: &AccessId| Element {
            array: slice.accesses[id].array,
            subscripts: slice.accesses[id].subscripts.clone().unwrap_or_default(),
            align: slice.accesses[id].align,
        };
        let body = (slice.body.iter())
            .map(|node| node.map(element, Expr::clone, |id| id))
            .collect_vec();
        let is_used = |id: &LoopId| {
            let var = Var::Counter(*id);
            slice.accesses.iter().any(|read| read.uses(var))
                || (body.iter()).any(|node| matches!(node, Node::Index(expr, _) if expr.uses(var)))
        };
        let dimension = |id: &LoopId| {
            let mut subscripts = slice.accesses[0].subscripts.iter().flatten();
            subscripts.position(|subscript| subscript.uses(Var::Counter(*id)))
        };
        let loops = statement.loops.iter().copied().filter(is_used);
        let loops = loops.sorted_by_key(dimension).collect_vec();
        (!loops.is_empty()).then_some(DataTest { body, loops })
    }

    /// Exactly the values of its counters at which `statement` has an instance.
    pub fn points(&self, scop: &Scop, statement: &Statement) -> Result<Set> {
        let counters = self.loops.iter().map(|&id| id.into()).collect_vec();
        scop.spaces
            .relation(&statement.domain, &statement.counters(), &counters)?
            .range()?
            .coalesce()
    }

    /// Whether `statement` computes with all that the test reads. A test of anything else is a mask, which would
    /// not be there if it always held.
    pub fn reads_operands_of(&self, statement: &Statement) -> bool {
        self.body.iter().filter_map(Node::place).all(|element| {
            statement.accesses.iter().any(|access| {
                access.array == element.array
                    && access.subscripts.as_ref() == Some(&element.subscripts)
            })
        })
    }

    /// Whether one is the `else` of the other.
    pub fn is_opposite_of(&self, other: &DataTest) -> bool {
        let negates = |a: &DataTest, b: &DataTest| {
            matches!(a.body.strip_prefix(&b.body[..]), Some([_, Node::Equal(..)]))
        };
        negates(self, other) || negates(other, self)
    }
}

fn is_invariant(scop: &Scop, read: &Access) -> bool {
    let is_in_memory = matches!(
        scop.arrays[read.array].storage,
        Storage::Memory { .. } | Storage::Rows { .. }
    );
    is_in_memory
        && read.subscripts.is_some()
        && read.domain.is_none()
        && !(scop.statements.iter()).any(|statement| statement.writes(read.array))
}

fn is_pure(scop: &Scop, node: &Node<AccessId>) -> bool {
    node.guard().is_none()
        && match node {
            Node::Apply { operation, .. } => {
                let operation = &scop.operations[*operation];
                // LLVM flattens `x != 0 && 1 / x < c`, and a scan would divide where the source need not.
                operation.speculatable
                    && operation.widens
                    && !operation.has_effects
                    && operation.exceptions != FloatExceptions::QuietOnNan
            }
            Node::Load { address, .. } => address.is_none(),
            Node::Store { .. } | Node::Touch { .. } | Node::Reinterpret(..) => false,
            Node::Input(..) | Node::Index(..) | Node::Select { .. } | Node::Equal(..) => true,
        }
}
