//! Statements that the source does not have, and that move one element in each instance.

use isl::{Dim, Result, Set};

use crate::{Access, AccessId, DomainLoop, Expr, LoopId, Node, NodeId, Scop, Statement};

impl Scop {
    /// Adds a nest that copies an element at each point of `domain`, after all statements. `ends` gives the
    /// read and the write for the nest's iterators.
    pub fn add_copy(
        &mut self,
        name: String,
        domain: Set,
        ends: impl FnOnce(&[Expr]) -> [Access; 2],
    ) -> Result<()> {
        let first = self.loops.len();
        let loops: Vec<_> = (first..first + domain.dim(Dim::Set)?).map(LoopId).collect();
        let new_loop = |depth| DomainLoop {
            name: format!("i{depth}"),
            source: None,
            nest: LoopId(first),
            implicit: true,
            jammed: 1,
            is_unblocked: false,
        };
        self.loops.extend((0..loops.len()).map(new_loop));
        let accesses = ends(&loops.iter().map(|&id| id.into()).collect::<Vec<_>>());
        let body = vec![
            Node::Load {
                place: AccessId(0),
                ty: accesses[0].ty,
                address: None,
                guard: None,
            },
            Node::Store {
                place: AccessId(1),
                value: NodeId(0),
                address: None,
                guard: None,
            },
        ];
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
