//! Adds to a body the nodes that give a value, or that say whether a block runs.
//!
//! A value comes from its closed form, from an array element that still holds it, from repeating its
//! instruction, or else from a temporary. A repeated instruction may need a guard, and a guard needs the
//! values that branches test, so the two are mutually recursive.

use std::collections::HashSet;
use std::rc::Rc;

use isl::{Dim, Result};
use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId};
use lory_scop::{Expr, FloatExceptions, Node, NodeId, SubRegionPart, Type, Var};

use super::body::{Body, MemoryOperand};
use super::pre_statements::Cell;
use super::roots;
use super::scalar_mapping::ScalarMapping;
use super::temporaries::Temporaries;
use crate::cfg::{RegionCfg, SubRegion};
use crate::operations::{Operations, exceptions_of, ir_value, model_type};
use crate::speculated::{MAX_DEPTH, is_costly_for};
use crate::translation::{MemoryAccess, Translation, Users};

pub struct ExpressionBuilder<'a> {
    pub function: &'a Function,
    pub cfg: &'a RegionCfg,
    pub translation: &'a Translation,
    pub mapping: ScalarMapping<'a>,
    pub temporaries: Temporaries<'a>,
    pub operations: Operations,
    roots: HashSet<ValueId>,
}

/// The edges into a phi that leave one block, or the zone of which that is the anchor.
pub struct IncomingGroup {
    pub anchor: BlockId,
    /// The block that each edge leaves, and the value that it brings.
    pub edges: Vec<(BlockId, ValueId)>,
}

/// Values.
impl<'a> ExpressionBuilder<'a> {
    pub fn new(function: &'a Function, cfg: &'a RegionCfg, translation: &'a Translation) -> Self {
        ExpressionBuilder {
            function,
            cfg,
            translation,
            mapping: ScalarMapping::new(function, cfg, translation),
            temporaries: Temporaries::new(function),
            operations: translation.operations.clone(),
            roots: roots::find(function, cfg, translation),
        }
    }

    /// The cell, address and guard for one of the accesses of `instruction`.
    pub fn access(
        &mut self,
        instruction: ValueId,
        index: usize,
        body: &mut Body,
    ) -> Result<MemoryOperand> {
        let (memory_access, block) = (
            &self.translation.memory_accesses[&instruction][index],
            self.function.block_of(instruction),
        );
        let address = memory_access
            .pointer
            .map(|pointer| self.operand(pointer, body))
            .transpose()?;
        let guard = self.guard(block, body)?;
        Ok(MemoryOperand {
            place: self.memory(memory_access, block, body)?,
            address,
            guard,
        })
    }

    /// The cell for an access in `block`.
    fn memory(&self, memory_access: &MemoryAccess, block: BlockId, body: &Body) -> Result<Cell> {
        let control = &self.translation.control;
        let block_domain = &control.domains[&block];
        let deeper = body
            .at
            .domain
            .loops
            .len()
            .checked_sub(block_domain.loops.len())
            .filter(|_| self.translation.predication.is_guarded(block));
        let domain = deeper
            .map(|deeper| block_domain.set.clone().add_dims(Dim::Set, deeper))
            .transpose()?;
        Ok(Cell::Memory {
            memory_access: Rc::new(memory_access.clone()),
            domain,
        })
    }

    /// Says what `instruction`, which the next operation runs, may read and write.
    pub fn touch(&self, instruction: ValueId, body: &mut Body) -> Result<()> {
        for memory_access in self
            .translation
            .memory_accesses
            .get(&instruction)
            .into_iter()
            .flatten()
        {
            let place = self.memory(memory_access, self.function.block_of(instruction), body)?;
            body.push(Node::Touch {
                place,
                writes: memory_access.cases[0].access.writes(),
            });
        }
        Ok(())
    }

    pub fn operand(&mut self, value: ValueId, body: &mut Body) -> Result<NodeId> {
        self.operand_for(value, None, body)
    }

    /// `phi_block` is that of the phi which takes the value, if one does.
    fn operand_for(
        &mut self,
        value: ValueId,
        phi_block: Option<BlockId>,
        body: &mut Body,
    ) -> Result<NodeId> {
        if let Some(&known) = body.values.get(&value) {
            return Ok(known);
        }
        let node = self.fetch(value, phi_block, body)?;
        body.values.insert(value, node);
        Ok(node)
    }

    /// The cheapest way to have `value` at the body's placement.
    fn fetch(
        &mut self,
        value: ValueId,
        phi_block: Option<BlockId>,
        body: &mut Body,
    ) -> Result<NodeId> {
        let (info, ty) = (&self.function[value], model_type(self.function, value));
        let Some(block) = info.block.filter(|&block| self.cfg.contains(block)) else {
            return Ok(body.push(Node::Input(ir_value(value), ty)));
        };
        let in_scope = body.at.domain.loops.starts_with(self.cfg.loops_of(block));
        let closed = |users| self.translation.closed_forms.get(value, users);
        let is_hidden =
            |var| matches!(var, Var::Counter(id) if !body.at.domain.loops.contains(&id));
        let is_visible = |expr: &&Expr| !expr.mentions(&is_hidden);
        let after_loop =
            || closed(Users::After(phi_block.unwrap_or(body.at.block))).filter(|_| !in_scope);
        if let Some(expr) = closed(Users::InLoop)
            .filter(is_visible)
            .or_else(|| after_loop().filter(is_visible))
        {
            return Ok(body.push(Node::Index(expr.clone(), ty)));
        }
        if self.cfg.sub_region(block).is_some() {
            return Ok(body.read(
                Cell::Temporary(self.temporaries.of_sub_region_value(value)),
                ty,
            ));
        }
        let is_root = self.roots.contains(&value);
        if let Opcode::Load { .. } = info.opcode
            && (in_scope || !self.translation.predication.is_guarded(block))
        {
            let memory_access = &self.translation.memory_accesses[&value][0];
            if (in_scope || memory_access.pointer.is_none())
                && self.mapping.survives(memory_access, value, &body.at)?
            {
                return self.compute(value, body);
            }
        }
        // A recurrence that goes through memory would wait for each store.
        let mut element = if is_root && phi_block.is_some() && in_scope {
            None
        } else {
            self.mapping.stored_element(value, &body.at)?
        };
        if element.is_none() && info.is_phi() {
            element = self.mapping.surviving_element_of_phi(value, &body.at)?;
        }
        let is_recomputable = in_scope
            && !is_root
            && !matches!(info.opcode, Opcode::Load { .. })
            && (!info.is_phi() || self.is_select(value));
        match element {
            Some(memory_access) => Ok(body.read(
                Cell::Memory {
                    memory_access,
                    domain: None,
                },
                ty,
            )),
            None if is_recomputable => self.compute(value, body),
            None => Ok(body.read(Cell::Temporary(self.temporaries.of_value(value)), ty)),
        }
    }

    /// Repeats the instruction `value`.
    pub fn compute(&mut self, value: ValueId, body: &mut Body) -> Result<NodeId> {
        self.compute_if(value, None, body)
    }

    /// `is_picked` says whether the selects that alone use `value` pick it.
    fn compute_if(
        &mut self,
        value: ValueId,
        is_picked: Option<NodeId>,
        body: &mut Body,
    ) -> Result<NodeId> {
        let (info, block) = (&self.function[value], self.function.block_of(value));
        let is_pure_call = |call: ValueId| {
            matches!(self.function[call].opcode, Opcode::Call(_))
                && self.function[call].block == info.block
                && !self.roots.contains(&call)
        };
        let template = match info.opcode {
            Opcode::Phi(_) => return self.pick(value, &self.incoming_groups(value)[0].edges, body),
            Opcode::Load { .. } => {
                let from = self.access(value, 0, body)?;
                return Ok(body.load(from, model_type(self.function, value)));
            }
            Opcode::ExtractField(_) if is_pure_call(info.operands[0]) => info.operands[0],
            _ => value,
        };
        let mut operands = Vec::new();
        for (position, &operand) in self.function[template].operands.iter().enumerate() {
            // A vector of conditions cannot be a guard, and the back end makes no branch of it.
            let is_side = info.opcode == Opcode::Select
                && position > 0
                && model_type(self.function, info.operands[0]) == Type::BOOL;
            if !((is_side || is_picked.is_some()) && self.is_speculated(operand, template)) {
                operands.push(self.operand(operand, body)?);
                continue;
            }
            let is_own_side = is_side.then(|| match position {
                1 => operands[0],
                _ => body.negated(operands[0]),
            });
            let is_needed = body.all([is_picked, is_own_side]);
            operands.push(self.compute_if(operand, is_needed, body)?);
        }
        let is_harmless = self.function[template].flags.speculatable
            && exceptions_of(self.function, template) == FloatExceptions::Never;
        let guard = if is_harmless {
            None
        } else {
            let runs = self.guard(block, body)?;
            body.all([runs, is_picked])
        };
        self.touch(value, body)?;
        Ok(body.push(Node::Apply {
            operation: self.operations.intern(self.function, template, value),
            operands,
            guard,
        }))
    }

    /// Whether `value` is [costly work](crate::speculated) that is repeated for `user` alone.
    fn is_speculated(&self, value: ValueId, user: ValueId) -> bool {
        is_costly_for(self.function, value, user, MAX_DEPTH)
            && !self.roots.contains(&value)
            && (self.translation.closed_forms.get(value, Users::InLoop)).is_none()
    }
}

/// Branches on data as values: whether a block runs, and which edge brings a phi its value.
impl ExpressionBuilder<'_> {
    pub fn incoming_groups(&self, phi: ValueId) -> Vec<IncomingGroup> {
        let live = self.cfg.live_incoming(self.function, phi).into_iter();
        let groups = live.into_group_map_by(|&(from, _)| self.translation.predication.anchor(from));
        groups
            .into_iter()
            .sorted()
            .map(|(anchor, edges)| IncomingGroup { anchor, edges })
            .collect()
    }

    /// Whether `phi` only picks among values that are all at hand, by branches on data.
    pub fn is_select(&self, phi: ValueId) -> bool {
        let (block, predication) = (self.function.block_of(phi), &self.translation.predication);
        let is_header = self.cfg.loop_headed_by(self.function, block).is_some();
        let is_local = |anchor: &BlockId| {
            self.cfg.loops_of(*anchor) == self.cfg.loops_of(block)
                && (predication.zones.contains_key(anchor)
                    || self.cfg.predecessors(block).len() == 1)
        };
        !is_header && matches!(&self.incoming_groups(phi)[..], [group] if is_local(&group.anchor))
    }

    /// The value that `phi` gets over whichever of `edges` is taken.
    pub fn pick(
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
        // The model has no edge that skips the loops of a bypass, so that edge's value is selected here, on the other edge.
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
    pub fn has_choice(&self, block: BlockId) -> bool {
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
    pub fn guard(&mut self, block: BlockId, body: &mut Body) -> Result<Option<NodeId>> {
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

    /// Whether the sub-region, if it runs, is left from `block`. Nothing if there is no other way out.
    fn ends_in(
        &mut self,
        sub_region: SubRegion,
        block: BlockId,
        body: &mut Body,
    ) -> Option<NodeId> {
        self.cfg
            .exits_of(sub_region)
            .iter()
            .any(|&(from, _)| from != block)
            .then(|| {
                let last = body.read(
                    Cell::Temporary(self.temporaries.of_last_block(sub_region)),
                    SubRegionPart::LAST_BLOCK,
                );
                let wanted = body.push(Node::Index(
                    (block.0 as i128).into(),
                    SubRegionPart::LAST_BLOCK,
                ));
                body.push(Node::Equal(last, wanted))
            })
    }
}
