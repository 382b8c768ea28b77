//! Forms the pre-statements: one for each store, each value that needs a temporary, and each edge into a
//! phi. The stores and live-outs come first, and ask for the temporaries that the others fill.

use isl::Result;
use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId};
use lory_scop::{Node, Type};

use super::body::Body;
use super::expressions::{ExpressionBuilder, IncomingGroup};
use super::pre_statements::{
    Cell, LiveOut, Placement, PreStatement, PreStatements, ProgramPoint, Temporary,
};
use super::sub_regions;
use crate::cfg::RegionCfg;
use crate::operations::model_type;
use crate::screen::{Role, role};
use crate::translation::{Domain, Translation};

struct Formation<'a> {
    function: &'a Function,
    cfg: &'a RegionCfg,
    translation: &'a Translation,
    builder: ExpressionBuilder<'a>,
    statements: Vec<PreStatement>,
}

pub fn form(
    function: &Function,
    cfg: &RegionCfg,
    translation: &Translation,
    escaping: &[ValueId],
) -> Result<PreStatements> {
    let mut builder = ExpressionBuilder::new(function, cfg, translation);
    let statements = cfg
        .blocks
        .iter()
        .filter_map(|&block| cfg.sub_region(block))
        .dedup()
        .map(|sub_region| sub_regions::statement(&mut builder, sub_region, escaping))
        .try_collect()?;
    let mut formation = Formation {
        function,
        cfg,
        translation,
        builder,
        statements,
    };
    formation.add_effects()?;
    let live_outs = formation.add_live_outs(escaping)?;
    formation.fill_temporaries()?;

    let Formation {
        builder,
        mut statements,
        ..
    } = formation;
    let temporaries = builder.temporaries.finish();
    // Phis are assigned in parallel: at one position, the statements that read a phi's old value come first.
    let hands_on = |statement: &PreStatement| {
        let mut reads = statement.temporaries().filter(|access| !access.writes);
        reads.any(|read| function[temporaries[read.temporary.0].value].is_phi())
    };
    statements.sort_by_key(|statement| {
        let is_on_edge = matches!(statement.point, ProgramPoint::Edge(..));
        (
            statement.placement.position,
            is_on_edge,
            !hands_on(statement),
        )
    });
    Ok(PreStatements {
        list: statements,
        temporaries,
        live_outs,
        operations: builder.operations,
    })
}

impl Formation<'_> {
    /// The instructions outside sub-regions that write memory.
    fn add_effects(&mut self) -> Result<()> {
        let (function, cfg) = (self.function, self.cfg);
        let modelled = cfg
            .blocks
            .iter()
            .filter(|&&block| cfg.sub_region(block).is_none());
        for &value in modelled.flat_map(|&block| &function[block].instructions) {
            match (role(function, value), &function[value].opcode) {
                (Ok(Role::Store), _) => self.add_store(value)?,
                (Ok(Role::Fill | Role::Copy), _) => self.add_bulk(value)?,
                // The statement that fills the call's temporary makes the call.
                (Ok(Role::Call), Opcode::Call(call))
                    if call.writes_errno || call.writes_arguments || call.keeps_state =>
                {
                    self.builder.temporaries.of_value(value);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_live_outs(&mut self, escaping: &[ValueId]) -> Result<Vec<LiveOut>> {
        let mut live_outs = Vec::new();
        let end = self.outside_loops(self.cfg.exit, usize::MAX)?;
        for &value in escaping {
            let temporary = self.builder.temporaries.fresh(value);
            let mut body = Body::new(end.clone());
            let computed = self.builder.operand(value, &mut body)?;
            body.assign(temporary, computed);
            self.statements.push(body.finish(ProgramPoint::End, value));
            live_outs.push(LiveOut { value, temporary });
        }
        if self.cfg.exiting().len() > 1 {
            for value in self.function.phis(self.cfg.exit) {
                let temporary = self.builder.temporaries.fresh(value);
                self.add_edges(value, temporary)?;
                live_outs.push(LiveOut { value, temporary });
            }
        }
        Ok(live_outs)
    }

    fn fill_temporaries(&mut self) -> Result<()> {
        while let Some(value) = self.builder.temporaries.pop_pending() {
            let target = self.builder.temporaries.of_value(value);
            if self.function[value].is_phi() && !self.builder.is_select(value) {
                self.add_phi(value, target)?
            } else {
                self.add_value(value, target)?
            }
        }
        Ok(())
    }

    fn add_store(&mut self, store: ValueId) -> Result<()> {
        let mut body = self.body_at(store);
        let stored = self.function[store].operands[0];
        let value = self.builder.operand(stored, &mut body)?;
        let target = self.builder.access(store, 0, &mut body)?;
        body.store(target, value);
        self.add_in_place(body, store);
        Ok(())
    }

    /// One element of a `memset` or `memcpy`.
    fn add_bulk(&mut self, call: ValueId) -> Result<()> {
        let mut body = self.body_at(call);
        let accesses = &self.translation.memory_accesses[&call];
        let ty = accesses[0].cases[0].access.ty;
        let filler = self.function[call].operands[1];
        let value = match self.function[filler].constant() {
            _ if accesses.len() == 2 => {
                let source = self.builder.access(call, 0, &mut body)?;
                body.load(source, ty)
            }
            Some(byte) => {
                let pattern = i128::from(i64::from_ne_bytes([byte as u8; 8]));
                let bits = body.push(Node::Index(pattern.into(), Type::Int(8 * ty.bytes())));
                body.push(Node::Reinterpret(bits, ty))
            }
            None => self.builder.operand(filler, &mut body)?,
        };
        let target = self.builder.access(call, accesses.len() - 1, &mut body)?;
        body.store(target, value);
        self.add_in_place(body, call);
        Ok(())
    }

    fn add_value(&mut self, value: ValueId, target: Temporary) -> Result<()> {
        let mut body = self.body_at(value);
        let computed = self.builder.compute(value, &mut body)?;
        body.assign(target, computed);
        self.add_in_place(body, value);
        Ok(())
    }

    fn add_phi(&mut self, phi: ValueId, target: Temporary) -> Result<()> {
        let mut body = self.body_at(phi);
        let carrying_loop = self.cfg.loop_headed_by(self.function, body.at.block);
        let incoming = match self.builder.mapping.element_of_phi(phi)? {
            Some(memory_access) => Cell::Memory {
                memory_access,
                domain: None,
            },
            None if carrying_loop.is_none() => return self.add_edges(phi, target),
            // A second temporary, since the old value may be needed after the new one is made.
            None => {
                let arriving = self.builder.temporaries.fresh(phi);
                self.add_edges(phi, arriving)?;
                Cell::Temporary(arriving)
            }
        };
        let value = body.read(incoming, model_type(self.function, phi));
        body.assign(target, value);
        self.add_in_place(body, phi);
        Ok(())
    }

    /// The statements that write `target` on the edges into `phi`.
    fn add_edges(&mut self, phi: ValueId, target: Temporary) -> Result<()> {
        let (cfg, to) = (self.cfg, self.function.block_of(phi));
        for IncomingGroup { anchor, edges } in self.builder.incoming_groups(phi) {
            let sources = edges.iter().map(|&(from, _)| from);
            let last = sources
                .max_by_key(|&from| cfg.order(from))
                .unwrap_or(anchor);
            let branch = self.function.terminator(last);
            let (placement, point) = if !cfg.contains(anchor) {
                (self.outside_loops(anchor, 0)?, ProgramPoint::Start)
            } else if cfg.order(to) <= cfg.order(anchor) {
                // A back edge writes in the last iteration too, which keeps the loop's body in one piece.
                (
                    self.builder.mapping.placement(branch),
                    ProgramPoint::Block(anchor),
                )
            } else {
                (
                    self.on_forward_edge(branch, anchor, to),
                    ProgramPoint::Edge(anchor, to),
                )
            };
            let mut body = Body::new(placement);
            let value = self.builder.pick(phi, &edges, &mut body)?;
            body.assign(target, value);
            let origin = if cfg.contains(last) { branch } else { phi };
            self.statements.push(body.finish(point, origin));
        }
        Ok(())
    }

    /// The placement of `branch`, in the iterations in which control goes from `anchor` to `to`.
    fn on_forward_edge(&self, branch: ValueId, anchor: BlockId, to: BlockId) -> Placement {
        let (cfg, control) = (self.cfg, &self.translation.control);
        let mut placement = self.builder.mapping.placement(branch);
        if self.translation.predication.zones.contains_key(&anchor) {
            return placement;
        }
        if let Some(taken) = control.edge_domains.get(&(anchor, to)) {
            placement.domain = taken.clone();
        } else if let Some(left) = cfg.loops_of(anchor).last() {
            // A loop's only exit is taken once, after all of the loop.
            let is_inside = |&&block: &&BlockId| cfg.loops_of(block).contains(left);
            let last = cfg.blocks.iter().rfind(is_inside).unwrap_or(&anchor);
            placement.position = self
                .builder
                .mapping
                .position(self.function.terminator(*last));
            placement.domain = control.entries[left].clone();
        }
        placement
    }

    fn outside_loops(&self, block: BlockId, position: usize) -> Result<Placement> {
        Ok(Placement {
            block,
            position,
            domain: Domain::everywhere(&self.translation.spaces)?,
        })
    }

    fn body_at(&self, instruction: ValueId) -> Body {
        Body::new(self.builder.mapping.placement(instruction))
    }

    /// Adds a statement that runs in the block of its placement.
    fn add_in_place(&mut self, body: Body, origin: ValueId) {
        let anchor = self.translation.predication.anchor(body.at.block);
        self.statements
            .push(body.finish(ProgramPoint::Block(anchor), origin));
    }
}
