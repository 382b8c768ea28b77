//! A statement in the tree of loops, until lowering has typed its nodes.

use lory_scop::{Cond, Expr, Node, NodeId, StmtId, Type};

use crate::code::Code;
use crate::place::Place;

/// One instance of a statement, or one in each lane.
#[derive(Clone, Debug)]
pub struct Run {
    pub statement: StmtId,
    /// The statement's iterators; empty for code that only moves its data.
    pub instance: Vec<Expr>,
    pub body: Vec<Node<Place>>,
    pub lanes: u32,
    /// The lanes that are within their loop, of which there is at least one. Registers need not keep the rest.
    pub in_loop: Cond,
    /// The lanes that run, among those `in_loop`.
    pub active: Cond,
    /// The lanes whose results are used. The others access memory all the same, but raise no exception.
    pub used: Cond,
}

/// An unconditional load.
pub fn load(place: Place, ty: Type) -> Node<Place> {
    Node::Load {
        place,
        ty,
        address: None,
        guard: None,
    }
}

/// An unconditional store.
pub fn store(place: Place, value: NodeId) -> Node<Place> {
    Node::Store {
        place,
        value,
        address: None,
        guard: None,
    }
}

impl Run {
    pub fn new(statement: StmtId, body: Vec<Node<Place>>, lanes: u32) -> Run {
        Run {
            statement,
            instance: Vec::new(),
            body,
            lanes,
            in_loop: Cond::TRUE,
            active: Cond::TRUE,
            used: Cond::TRUE,
        }
    }

    /// Moves a value on behalf of `statement`.
    pub fn copy<L>(
        statement: StmtId,
        from: Place,
        to: Place,
        ty: Type,
        lanes: u32,
    ) -> Code<L, Run> {
        let body = vec![load(from, ty), store(to, NodeId(0))];
        Code::Run(Run::new(statement, body, lanes))
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node<Place>)> {
        (0..).map(NodeId).zip(&self.body)
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.body.iter().filter_map(Node::place)
    }

    pub fn written_places(&self) -> impl Iterator<Item = &Place> {
        let stores = self.body.iter().filter(|node| node.is_store());
        stores.filter_map(Node::place)
    }

    pub fn map_places(self, change: impl Fn(&Place) -> Place) -> Run {
        let changed = |node: &Node<Place>| node.map(&change, Expr::clone, |id| id);
        Run {
            body: self.body.iter().map(changed).collect(),
            ..self
        }
    }
}

impl<L> Code<L, Run> {
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node<Place>> {
        self.runs().flat_map(|run| &run.body)
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        self.runs().flat_map(Run::places)
    }

    pub(crate) fn written_places(&self) -> impl Iterator<Item = &Place> {
        self.runs().flat_map(Run::written_places)
    }

    pub(crate) fn map_runs(self, change: &dyn Fn(Run) -> Run) -> Self {
        match self {
            Code::Run(run) => Code::Run(change(run)),
            other => other.map_children(&mut |child| child.map_runs(change)),
        }
    }
}
