//! Branches on data as values: whether a block runs, and which edge brings a phi its value.

use isl::Result;
use itertools::Itertools;
use llvm::{BlockId, Opcode, ValueId};
use lory_scop::{Node, NodeId, Type};

use super::{Body, BodyBuilder};

impl Body {
    fn truth(&mut self, value: bool) -> NodeId {
        self.push(Node::Index(i128::from(value).into(), Type::BOOL))
    }

    /// Unlike an `and`, this ignores a poison `b` where `a` is false.
    fn both(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let otherwise = self.truth(false);
        self.push(Node::Select {
            condition: a,
            then: b,
            otherwise,
        })
    }

    fn either(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let then = self.truth(true);
        self.push(Node::Select {
            condition: a,
            then,
            otherwise: b,
        })
    }

    fn negated(&mut self, a: NodeId) -> NodeId {
        let no = self.truth(false);
        self.push(Node::Equal(a, no))
    }
}

impl BodyBuilder<'_> {
    /// The value that `phi` gets over whichever of `edges` is taken.
    pub(super) fn pick(
        &mut self,
        phi: ValueId,
        edges: &[(BlockId, ValueId)],
        body: &mut Body,
    ) -> Result<NodeId> {
        let to = self.function.block_of(phi);
        let mut result = self.operand_for(edges[0].1, Some(to), body)?;
        for &(from, value) in &edges[1..] {
            let (condition, then) = (
                self.edge_taken(from, to, body)?,
                self.operand_for(value, Some(to), body)?,
            );
            result = body.push(Node::Select {
                condition,
                then,
                otherwise: result,
            });
        }
        // The model never takes a bypass, so its value comes along with that of the other side.
        let bypasses = self
            .translation
            .predication
            .bypasses
            .get(&edges[0].0)
            .into_iter()
            .flatten();
        for bypass in bypasses.rev().filter(|bypass| bypass.join == to) {
            let (_, skipping) = self.function[phi]
                .incoming()
                .find(|&(from, _)| from == bypass.branch)
                .expect("it is an edge");
            let (condition, otherwise) = (
                self.branch_goes(bypass.branch, bypass.side, body)?,
                self.operand_for(skipping, Some(to), body)?,
            );
            result = body.push(Node::Select {
                condition,
                then: result,
                otherwise,
            });
        }
        Ok(result)
    }

    /// Whether `from`, if it runs, goes to `to`.
    fn branch_goes(&mut self, from: BlockId, to: BlockId, body: &mut Body) -> Result<NodeId> {
        let (terminator, successors) = (
            &self.function[self.function.terminator(from)],
            &self.function[from].successors,
        );
        Ok(match &terminator.opcode {
            _ if !self.has_choice(from) => body.truth(true),
            Opcode::Switch(cases) => {
                let (tested, is_default) = (
                    self.operand(terminator.operands[0], body)?,
                    successors[0] == to,
                );
                let mut matched = body.truth(false);
                for (&case, _) in cases
                    .iter()
                    .zip(&successors[1..])
                    .filter(|(_, next)| (**next == to) != is_default)
                {
                    let case = self.operand(case, body)?;
                    let equal = body.push(Node::Equal(tested, case));
                    matched = body.either(matched, equal);
                }
                if is_default {
                    body.negated(matched)
                } else {
                    matched
                }
            }
            _ => {
                let condition = self.operand(terminator.operands[0], body)?;
                if successors[0] == to {
                    condition
                } else {
                    body.negated(condition)
                }
            }
        })
    }

    /// Whether `block` has several edges that a statement may have to tell apart.
    pub(super) fn has_choice(&self, block: BlockId) -> bool {
        let sub_region = self.cfg.sub_region(block);
        let is_visible =
            |next: &&BlockId| sub_region.is_none() || self.cfg.sub_region(**next) != sub_region;
        self.cfg.successors(block).iter().filter(is_visible).count() > 1
    }

    fn edge_taken(&mut self, from: BlockId, to: BlockId, body: &mut Body) -> Result<NodeId> {
        let (mut chosen, sub_region) =
            (self.branch_goes(from, to, body)?, self.cfg.sub_region(from));
        if let Some(is_last) =
            sub_region.and_then(|sub_region| self.ends_in(sub_region, from, body))
        {
            chosen = body.both(is_last, chosen);
        }
        let reached = self.guard(
            sub_region.map_or(from, |sub_region| sub_region.header),
            body,
        )?;
        Ok(reached.map_or(chosen, |reached| body.both(reached, chosen)))
    }

    /// Whether `block` runs, if that depends on data.
    pub(super) fn guard(&mut self, block: BlockId, body: &mut Body) -> Result<Option<NodeId>> {
        let predication = &self.translation.predication;
        if predication.anchor(block) == block {
            let innermost = predication
                .bypasses
                .get(&block)
                .and_then(|bypasses| bypasses.last());
            return innermost
                .map(|bypass| self.reached(bypass.side, body))
                .transpose();
        }
        self.reached(block, body).map(Some)
    }

    fn reached(&mut self, block: BlockId, body: &mut Body) -> Result<NodeId> {
        if let Some(&known) = body.paths.get(&block) {
            return Ok(known);
        }
        let predecessors = self.cfg.predecessors(block).iter();
        let edges: Vec<NodeId> = predecessors
            .map(|&from| self.edge_taken(from, block, body))
            .try_collect()?;
        let reached = edges
            .into_iter()
            .reduce(|a, b| body.either(a, b))
            .expect("a branch leads to it");
        body.paths.insert(block, reached);
        Ok(reached)
    }
}
