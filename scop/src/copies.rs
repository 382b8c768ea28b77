//! Statements that the source does not have, and that move one element in each instance.

use isl::{Dim, Result, Set};

use crate::{Access, AccessId, DomainLoop, Expr, LoopId, Node, NodeId, Scop, Statement, Type};

/// The body of a copy statement: loads through access 0, and stores the value through access 1.
pub fn copying_body(ty: Type) -> Vec<Node<AccessId>> {
    let (address, guard) = (None, None);
    vec![
        Node::Load {
            place: AccessId(0),
            ty,
            address,
            guard,
        },
        Node::Store {
            place: AccessId(1),
            value: NodeId(0),
            address,
            guard,
        },
    ]
}

impl Scop {
    /// Adds `count` loops over the cells of an array, which count as a part of `nest`.
    pub fn add_cell_loops(&mut self, count: usize, nest: LoopId) -> Vec<LoopId> {
        self.add_implicit_loops(count, nest, |_, id| format!("cell{}", id.0))
    }

    /// `name` makes a loop's name from its depth and its id.
    fn add_implicit_loops(
        &mut self,
        count: usize,
        nest: LoopId,
        name: fn(usize, LoopId) -> String,
    ) -> Vec<LoopId> {
        let loops: Vec<_> = (self.loops.len()..).take(count).map(LoopId).collect();
        self.loops
            .extend(loops.iter().enumerate().map(|(depth, &id)| DomainLoop {
                name: name(depth, id),
                source: None,
                nest,
                implicit: true,
                jammed: 1,
                is_unblocked: false,
            }));
        loops
    }

    /// Adds a nest that copies an element at each point of `domain`, after all statements. `ends` gives the
    /// read and the write for the nest's iterators.
    pub fn add_copy(
        &mut self,
        name: String,
        domain: Set,
        ends: impl FnOnce(&[Expr]) -> [Access; 2],
    ) -> Result<()> {
        let loops = self.add_implicit_loops(
            domain.dim(Dim::Set)?,
            LoopId(self.loops.len()),
            |depth, _| format!("i{depth}"),
        );
        let accesses = ends(&loops.iter().map(|&id| id.into()).collect::<Vec<_>>());
        let body = copying_body(accesses[0].ty);
        let last = self
            .statements
            .last()
            .expect("a copy serves another statement");
        self.statements.push(Statement {
            domain: domain
                .align_params(self.spaces.param_space())?
                .set_tuple_name(&name)?,
            name,
            loops,
            position: last.position + 1,
            accesses: accesses.into(),
            body,
            origin: last.origin,
        });
        Ok(())
    }
}
