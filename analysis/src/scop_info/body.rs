//! The body of one pre-statement, as it grows.

use std::collections::HashMap;

use llvm::{BlockId, ValueId};
use lory_scop::{Node, NodeId, Type};

use super::pre_statements::{Cell, Placement, PreStatement, ProgramPoint, Temporary};

pub struct Body {
    pub at: Placement,
    nodes: Vec<Node<Cell>>,
    /// The node of each value that the body already has.
    pub values: HashMap<ValueId, NodeId>,
    /// The node that says whether each block runs.
    pub paths: HashMap<BlockId, NodeId>,
}

/// An element of memory, with the nodes that its access needs.
pub struct MemoryOperand {
    pub place: Cell,
    /// The pointer, if the subscripts depend on data.
    pub address: Option<NodeId>,
    /// Whether the access happens, if that depends on data.
    pub guard: Option<NodeId>,
}

impl Body {
    pub fn new(at: Placement) -> Body {
        Body {
            at,
            nodes: Vec::new(),
            values: HashMap::new(),
            paths: HashMap::new(),
        }
    }

    pub fn finish(self, point: ProgramPoint, origin: ValueId) -> PreStatement {
        PreStatement {
            placement: self.at,
            point,
            body: self.nodes,
            origin,
        }
    }

    pub fn push(&mut self, node: Node<Cell>) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    pub fn load(&mut self, from: MemoryOperand, ty: Type) -> NodeId {
        self.push(Node::Load {
            place: from.place,
            ty,
            address: from.address,
            guard: from.guard,
        })
    }

    pub fn store(&mut self, to: MemoryOperand, value: NodeId) {
        self.push(Node::Store {
            place: to.place,
            value,
            address: to.address,
            guard: to.guard,
        });
    }

    /// A load that needs no pointer and no guard.
    pub fn read(&mut self, place: Cell, ty: Type) -> NodeId {
        self.push(Node::Load {
            place,
            ty,
            address: None,
            guard: None,
        })
    }

    pub fn assign(&mut self, temporary: Temporary, value: NodeId) {
        self.push(Node::Store {
            place: Cell::Temporary(temporary),
            value,
            address: None,
            guard: None,
        });
    }

    pub fn truth(&mut self, value: bool) -> NodeId {
        self.push(Node::Index(i128::from(value).into(), Type::BOOL))
    }

    /// Unlike an `and`, this ignores a poison `b` where `a` is false.
    pub fn both(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let otherwise = self.truth(false);
        self.push(Node::Select {
            condition: a,
            then: b,
            otherwise,
        })
    }

    /// Nothing stands for true.
    pub fn all(&mut self, conditions: [Option<NodeId>; 2]) -> Option<NodeId> {
        (conditions.into_iter().flatten()).reduce(|a, b| self.both(a, b))
    }

    pub fn either(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let then = self.truth(true);
        self.push(Node::Select {
            condition: a,
            then,
            otherwise: b,
        })
    }

    pub fn negated(&mut self, a: NodeId) -> NodeId {
        let no = self.truth(false);
        self.push(Node::Equal(a, no))
    }
}
