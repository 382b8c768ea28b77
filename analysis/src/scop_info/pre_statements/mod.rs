//! First versions of the statements: one for each store, each value that needs a temporary, and each
//! edge into a phi.

mod paths;
mod sub_regions;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use isl::{Dim, Result, Set};
use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId};
use lory_scop::{Expr, FloatExceptions, Node, NodeId, Type};

use super::roots;
use super::scalar_mapping::ScalarMapping;
use crate::cfg::RegionCfg;
use crate::operations::ir_value;
use crate::operations::{Operations, exceptions_of, model_type};
use crate::screen::{Role, role};
use crate::translation::{Domain, MemoryAccess, Translation, Users};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Temporary(pub usize);

#[derive(Clone, Debug)]
pub enum Cell {
    /// `domain` is where the access can happen, if that is less than the pre-statement's.
    Memory {
        memory_access: Rc<MemoryAccess>,
        domain: Option<Set>,
    },
    Temporary(Temporary),
}

/// A place in the source, and the iterations in which it is passed.
#[derive(Clone, Debug)]
pub struct Placement {
    pub block: BlockId,
    pub position: usize,
    pub domain: Domain,
}

/// Where a pre-statement runs, in the control flow with every zone folded into its anchor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProgramPoint {
    Start,
    Block(BlockId),
    Edge(BlockId, BlockId),
    End,
}

pub struct PreStatement {
    pub placement: Placement,
    pub point: ProgramPoint,
    pub body: Vec<Node<Cell>>,
    pub origin: ValueId,
}

#[derive(Default)]
pub struct PreStatements {
    /// In source order.
    pub list: Vec<PreStatement>,
    /// The value that each first stood for, and its type.
    pub temporaries: Vec<(ValueId, Type)>,
    pub results: Vec<(ValueId, Temporary)>,
    pub operations: Operations,
}

impl PreStatement {
    /// Each use of a temporary in order, with whether it is a write.
    pub fn temporaries(&self) -> impl Iterator<Item = (Temporary, bool)> {
        self.body.iter().filter_map(|node| {
            if let Some(Cell::Temporary(id)) = node.place() {
                Some((*id, node.is_store()))
            } else {
                None
            }
        })
    }
}

struct BodyBuilder<'a> {
    function: &'a Function,
    cfg: &'a RegionCfg,
    translation: &'a Translation,
    mapping: ScalarMapping<'a>,
    roots: HashSet<ValueId>,
    cells: HashMap<ValueId, Temporary>,
    /// Values that have a cell, but not yet the statements that fill it.
    pending: Vec<ValueId>,
    pre_statements: PreStatements,
}

/// The body of one pre-statement, as it grows.
struct Body {
    at: Placement,
    nodes: Vec<Node<Cell>>,
    values: HashMap<ValueId, NodeId>,
    paths: HashMap<BlockId, NodeId>,
}

impl Body {
    fn new(at: Placement) -> Body {
        Body {
            at,
            nodes: Vec::new(),
            values: HashMap::new(),
            paths: HashMap::new(),
        }
    }

    fn push(&mut self, node: Node<Cell>) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    fn read(&mut self, place: Cell, ty: Type) -> NodeId {
        self.push(Node::Load {
            place,
            ty,
            address: None,
            guard: None,
        })
    }

    fn assign(&mut self, temporary: Temporary, value: NodeId) {
        self.push(Node::Store {
            place: Cell::Temporary(temporary),
            value,
            address: None,
            guard: None,
        });
    }
}

pub fn build(
    function: &Function,
    cfg: &RegionCfg,
    translation: &Translation,
    escaping: &[ValueId],
) -> Result<PreStatements> {
    let pre_statements = PreStatements {
        operations: translation.operations.clone(),
        ..PreStatements::default()
    };
    let (mapping, roots) = (
        ScalarMapping::new(function, cfg, translation),
        roots::find(function, cfg, translation),
    );
    let mut builder = BodyBuilder {
        function,
        cfg,
        translation,
        mapping,
        roots,
        cells: HashMap::new(),
        pending: Vec::new(),
        pre_statements,
    };
    for sub_region in cfg
        .blocks
        .iter()
        .filter_map(|&block| cfg.sub_region(block))
        .dedup()
    {
        builder.add_sub_region(sub_region, escaping)?;
    }
    let modelled = cfg
        .blocks
        .iter()
        .filter(|&&block| cfg.sub_region(block).is_none());
    for &value in modelled.flat_map(|&block| &function[block].instructions) {
        match (role(function, value), &function[value].opcode) {
            (Ok(Role::Store), _) => builder.add_store(value)?,
            (Ok(Role::Fill | Role::Copy), _) => builder.add_bulk(value)?,
            (Ok(Role::Call), Opcode::Call(call)) if call.writes_errno || call.writes_arguments => {
                builder.cell(value);
            }
            _ => {}
        }
    }
    builder.add_results(escaping)?;
    while let Some(value) = builder.pending.pop() {
        if function[value].is_phi() && !builder.is_select(value) {
            builder.add_phi(value)?
        } else {
            builder.add_value(value)?
        }
    }
    let mut pre_statements = builder.pre_statements;
    // At a latch, the old values of phis are handed on before the new ones replace them.
    let hands_on = |statement: &PreStatement| {
        statement.temporaries().any(|(read, writes)| {
            !writes && function[pre_statements.temporaries[read.0].0].is_phi()
        })
    };
    pre_statements.list.sort_by_key(|statement| {
        (
            statement.placement.position,
            matches!(statement.point, ProgramPoint::Edge(..)),
            !hands_on(statement),
        )
    });
    Ok(pre_statements)
}

impl BodyBuilder<'_> {
    fn temporary(&mut self, value: ValueId) -> Temporary {
        self.pre_statements
            .temporaries
            .push((value, model_type(self.function, value)));
        Temporary(self.pre_statements.temporaries.len() - 1)
    }

    fn cell(&mut self, value: ValueId) -> Temporary {
        if !self.cells.contains_key(&value) {
            let temporary = self.temporary(value);
            self.cells.insert(value, temporary);
            self.pending.push(value);
        }
        self.cells[&value]
    }

    fn add(&mut self, body: Body, point: ProgramPoint, origin: ValueId) {
        self.pre_statements.list.push(PreStatement {
            placement: body.at,
            point,
            body: body.nodes,
            origin,
        });
    }

    fn add_in_place(&mut self, body: Body, origin: ValueId) {
        let point = ProgramPoint::Block(self.translation.predication.anchor(body.at.block));
        self.add(body, point, origin);
    }

    fn everywhere(&self) -> Result<Domain> {
        Domain::everywhere(&self.translation.spaces)
    }

    fn add_store(&mut self, store: ValueId) -> Result<()> {
        let mut body = Body::new(self.mapping.placement(store));
        let value = self.operand(self.function[store].operands[0], &mut body)?;
        let (place, address, guard) = self.access(store, 0, &mut body)?;
        body.push(Node::Store {
            place,
            value,
            address,
            guard,
        });
        self.add_in_place(body, store);
        Ok(())
    }

    fn add_bulk(&mut self, call: ValueId) -> Result<()> {
        let mut body = Body::new(self.mapping.placement(call));
        let memory_accesses = &self.translation.memory_accesses[&call];
        let ty = memory_accesses[0].cases[0].access.ty;
        let filler = self.function[call].operands[1];
        let value = match self.function[filler].constant() {
            _ if memory_accesses.len() == 2 => {
                let (place, address, guard) = self.access(call, 0, &mut body)?;
                body.push(Node::Load {
                    place,
                    ty,
                    address,
                    guard,
                })
            }
            Some(byte) => {
                let bits = body.push(Node::Index(
                    i128::from(i64::from_ne_bytes([byte as u8; 8])).into(),
                    Type::Int(8 * ty.bytes()),
                ));
                body.push(Node::Reinterpret(bits, ty))
            }
            None => self.operand(filler, &mut body)?,
        };
        let (place, address, guard) = self.access(call, memory_accesses.len() - 1, &mut body)?;
        body.push(Node::Store {
            place,
            value,
            address,
            guard,
        });
        self.add_in_place(body, call);
        Ok(())
    }

    fn add_value(&mut self, value: ValueId) -> Result<()> {
        let mut body = Body::new(self.mapping.placement(value));
        let computed = self.compute(value, &mut body)?;
        body.assign(self.cells[&value], computed);
        self.add_in_place(body, value);
        Ok(())
    }

    fn add_results(&mut self, escaping: &[ValueId]) -> Result<()> {
        let end = Placement {
            block: self.cfg.exit,
            position: usize::MAX,
            domain: self.everywhere()?,
        };
        for &value in escaping {
            let (result, mut body) = (self.temporary(value), Body::new(end.clone()));
            let computed = self.operand(value, &mut body)?;
            body.assign(result, computed);
            self.add(body, ProgramPoint::End, value);
            self.pre_statements.results.push((value, result));
        }
        if self.cfg.exiting().len() > 1 {
            for phi in self.function.phis(self.cfg.exit) {
                let result = self.temporary(phi);
                self.add_edges(phi, result)?;
                self.pre_statements.results.push((phi, result));
            }
        }
        Ok(())
    }

    fn add_phi(&mut self, phi: ValueId) -> Result<()> {
        let (phi_cell, ty) = (self.cells[&phi], model_type(self.function, phi));
        let mut body = Body::new(self.mapping.placement(phi));
        let incoming = match self.mapping.element_of_phi(phi)? {
            Some(memory_access) => Cell::Memory {
                memory_access,
                domain: None,
            },
            None if self
                .cfg
                .loop_headed_by(self.function, body.at.block)
                .is_none() =>
            {
                return self.add_edges(phi, phi_cell);
            }
            // A second cell, since the old value may be needed after the new one is made.
            None => {
                let arriving = self.temporary(phi);
                self.add_edges(phi, arriving)?;
                Cell::Temporary(arriving)
            }
        };
        let value = body.read(incoming, ty);
        body.assign(phi_cell, value);
        self.add_in_place(body, phi);
        Ok(())
    }

    /// The values that reach `phi`, grouped by the block that the edge leaves, or by that block's anchor.
    fn incoming_groups(&self, phi: ValueId) -> Vec<(BlockId, Vec<(BlockId, ValueId)>)> {
        let predication = &self.translation.predication;
        let live = self.cfg.live_incoming(self.function, phi).into_iter();
        live.into_group_map_by(|&(from, _)| predication.anchor(from))
            .into_iter()
            .sorted()
            .collect()
    }

    /// It only picks among values that are all at hand, by branches on data.
    fn is_select(&self, phi: ValueId) -> bool {
        let (block, predication) = (self.function.block_of(phi), &self.translation.predication);
        let is_header = self.cfg.loop_headed_by(self.function, block).is_some();
        let is_local = |anchor: &BlockId| {
            self.cfg.loops_of(*anchor) == self.cfg.loops_of(block)
                && (predication.zones.contains_key(anchor)
                    || self.cfg.predecessors(block).len() == 1)
        };
        !is_header && matches!(&self.incoming_groups(phi)[..], [(anchor, _)] if is_local(anchor))
    }

    fn add_edges(&mut self, phi: ValueId, target: Temporary) -> Result<()> {
        let (to, control) = (self.function.block_of(phi), &self.translation.control);
        for (anchor, edges) in self.incoming_groups(phi) {
            let last = edges
                .iter()
                .map(|edge| edge.0)
                .max_by_key(|&from| self.cfg.order(from))
                .unwrap_or(anchor);
            let (mut placement, point) = if !self.cfg.contains(anchor) {
                (
                    Placement {
                        block: anchor,
                        position: 0,
                        domain: self.everywhere()?,
                    },
                    ProgramPoint::Start,
                )
            } else if self.cfg.order(to) <= self.cfg.order(anchor) {
                // Written in the last iteration too, which keeps the loop's body in one piece.
                (
                    self.mapping.placement(self.function.terminator(last)),
                    ProgramPoint::Block(anchor),
                )
            } else {
                (
                    self.mapping.placement(self.function.terminator(last)),
                    ProgramPoint::Edge(anchor, to),
                )
            };
            if matches!(point, ProgramPoint::Edge(..))
                && !self.translation.predication.zones.contains_key(&anchor)
            {
                placement.domain = match (
                    control.edge_domains.get(&(anchor, to)),
                    self.cfg.loops_of(anchor).last(),
                ) {
                    (Some(taken), _) => taken.clone(),
                    (None, Some(left)) => {
                        let inside = self
                            .cfg
                            .blocks
                            .iter()
                            .rfind(|&&block| self.cfg.loops_of(block).contains(left));
                        placement.position = self
                            .mapping
                            .position(self.function.terminator(*inside.unwrap_or(&anchor)));
                        control.entries[left].clone()
                    }
                    (None, None) => placement.domain,
                };
            }
            let mut body = Body::new(placement);
            let value = self.pick(phi, &edges, &mut body)?;
            body.assign(target, value);
            let origin = if self.cfg.contains(last) {
                self.function.terminator(last)
            } else {
                phi
            };
            self.add(body, point, origin);
        }
        Ok(())
    }

    /// The cell, address and guard for one of the accesses of `instruction`.
    fn access(
        &mut self,
        instruction: ValueId,
        index: usize,
        body: &mut Body,
    ) -> Result<(Cell, Option<NodeId>, Option<NodeId>)> {
        let (memory_access, block) = (
            &self.translation.memory_accesses[&instruction][index],
            self.function.block_of(instruction),
        );
        let address = memory_access
            .pointer
            .map(|pointer| self.operand(pointer, body))
            .transpose()?;
        let guard = self.guard(block, body)?;
        Ok((self.memory(memory_access, block, body)?, address, guard))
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
    fn touch(&self, instruction: ValueId, body: &mut Body) -> Result<()> {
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

    fn operand(&mut self, value: ValueId, body: &mut Body) -> Result<NodeId> {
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
        let is_visible = |expr: &&Expr| {
            !expr.mentions(
                &|var| matches!(var, lory_scop::Var::Counter(id) if !body.at.domain.loops.contains(&id)),
            )
        };
        let after_loop =
            || closed(Users::After(phi_block.unwrap_or(body.at.block))).filter(|_| !in_scope);
        if let Some(expr) = closed(Users::InLoop)
            .filter(is_visible)
            .or_else(|| after_loop().filter(is_visible))
        {
            return Ok(body.push(Node::Index(expr.clone(), ty)));
        }
        if self.cfg.sub_region(block).is_some() {
            return Ok(body.read(Cell::Temporary(self.result_cell(value)), ty));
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
            None => Ok(body.read(Cell::Temporary(self.cell(value)), ty)),
        }
    }

    /// Repeats the instruction `value`.
    fn compute(&mut self, value: ValueId, body: &mut Body) -> Result<NodeId> {
        let (info, block) = (&self.function[value], self.function.block_of(value));
        let is_pure_call = |call: ValueId| {
            matches!(self.function[call].opcode, Opcode::Call(_))
                && self.function[call].block == info.block
                && !self.roots.contains(&call)
        };
        let template = match info.opcode {
            Opcode::Phi(_) => return self.pick(value, &self.incoming_groups(value)[0].1, body),
            Opcode::Load { .. } => {
                let (place, address, guard) = self.access(value, 0, body)?;
                return Ok(body.push(Node::Load {
                    place,
                    ty: model_type(self.function, value),
                    address,
                    guard,
                }));
            }
            Opcode::ExtractField(_) if is_pure_call(info.operands[0]) => info.operands[0],
            _ => value,
        };
        let operands = self.function[template]
            .operands
            .iter()
            .map(|&operand| self.operand(operand, body))
            .try_collect()?;
        let is_harmless = self.function[template].flags.speculatable
            && exceptions_of(self.function, template) == FloatExceptions::Never;
        let guard = if is_harmless {
            None
        } else {
            self.guard(block, body)?
        };
        self.touch(value, body)?;
        Ok(body.push(Node::Apply {
            operation: self
                .pre_statements
                .operations
                .intern(self.function, template, value),
            operands,
            guard,
        }))
    }
}
