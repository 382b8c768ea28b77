//! Copies a whole loop of the source.

use std::collections::HashMap;

use crate::{Block, BlockId, Editor, LoopProperty, NaturalLoopId, Opcode, Value, ValueId};

/// These speak of the source's order of execution, which a copy need not keep.
pub const ORDER_MARKERS: [&str; 4] = [
    "llvm.lifetime.start",
    "llvm.lifetime.end",
    "llvm.experimental.noalias.scope.decl",
    "llvm.pseudoprobe",
];

struct Copier<'e, 'ir> {
    ir: &'e Editor<'ir>,
    values: HashMap<ValueId, Value<'ir>>,
    blocks: HashMap<BlockId, Block<'ir>>,
    /// An empty block for each edge that leaves the loop, with the block that it leaves.
    exits: Vec<(BlockId, Block<'ir>)>,
}

impl<'ir> Editor<'ir> {
    /// Runs a copy of the innermost loop around the instruction `within`, with `inputs` in place of values
    /// from before it. Returns the number of the block that left the loop, in 32 bits, and then `outputs`.
    /// Each new loop gets the flag `property`.
    pub fn repeat_loop(
        &self,
        within: ValueId,
        inputs: HashMap<ValueId, Value<'ir>>,
        outputs: &[ValueId],
        property: &str,
    ) -> Vec<Value<'ir>> {
        let source = self.source;
        let block_of = |value: ValueId| source[value].block.expect("an instruction");
        let id = source[block_of(within)]
            .innermost_loop
            .expect("it is in a loop");
        let blocks = source[id]
            .blocks
            .iter()
            .map(|&block| (block, self.block("lory.copy")))
            .collect();
        let mut copier = Copier {
            ir: self,
            values: inputs,
            blocks,
            exits: Vec::new(),
        };
        copier.copy(id, property);
        let after = self.block("lory.copy.end");
        for &(_, exit) in &copier.exits {
            self.enter(exit);
            self.jump(after);
        }
        self.enter(after);
        self.take_location(within);
        let merged = |ty, on_exit: &dyn Fn(BlockId) -> Value<'ir>| {
            self.phi(
                ty,
                &copier
                    .exits
                    .iter()
                    .map(|&(last, exit)| (on_exit(last), exit))
                    .collect::<Vec<_>>(),
            )
        };
        let mut results = vec![merged(self.int_type(32), &|last| {
            self.int(self.int_type(32), last.0 as i64)
        })];
        for &output in outputs {
            let (value, ty) = (copier.value(output), copier.value(output).get_type());
            results.push(merged(ty, &|last| {
                if source.dominates(block_of(output), last) {
                    value
                } else {
                    ty.const_zero()
                }
            }));
        }
        results
    }
}

impl<'ir> Copier<'_, 'ir> {
    fn value(&self, id: ValueId) -> Value<'ir> {
        self.values
            .get(&id)
            .copied()
            .unwrap_or_else(|| self.ir.source_value(id))
    }

    fn copy(&mut self, id: NaturalLoopId, property: &str) {
        let (ir, source) = (self.ir, self.ir.source);
        let before = ir.current_block();
        ir.jump(self.blocks[&source[id].header]);
        for &block in &source[id].blocks {
            ir.enter(self.blocks[&block]);
            source[block]
                .instructions
                .iter()
                .for_each(|&value| self.copy_instruction(value, block));
            if source[block]
                .successors
                .iter()
                .any(|&next| source.dominates(next, block) && self.blocks.contains_key(&next))
            {
                ir.add_loop_property(self.blocks[&block], property, LoopProperty::Flag);
            }
        }
        for phi in source[id]
            .blocks
            .iter()
            .flat_map(|&block| source.phis(block))
        {
            let (inner, outer): (Vec<_>, Vec<_>) = source[phi]
                .incoming()
                .partition(|(from, _)| self.blocks.contains_key(from));
            let entry = outer.first().map(|&(_, value)| (before, value));
            for (from, value) in inner
                .into_iter()
                .map(|(from, value)| (self.blocks[&from], value))
                .chain(entry)
            {
                ir.add_incoming(self.values[&phi], self.value(value), from);
            }
        }
    }

    fn copy_instruction(&mut self, value: ValueId, block: BlockId) {
        let (ir, info) = (self.ir, &self.ir.source[value]);
        ir.take_location(value);
        let copy = match &info.opcode {
            Opcode::Phi(_) => Some(ir.phi(ir.source_value(value).get_type(), &[])),
            Opcode::Branch | Opcode::Switch(_) => return self.copy_terminator(value, block),
            _ if ORDER_MARKERS.contains(&info.callee()) => None,
            _ => ir.repeat(
                value,
                &info
                    .operands
                    .iter()
                    .map(|&operand| self.value(operand))
                    .collect::<Vec<_>>(),
                1,
            ),
        };
        self.values.extend(copy.map(|copy| (value, copy)));
    }

    fn copy_terminator(&mut self, value: ValueId, block: BlockId) {
        let (ir, info) = (self.ir, &self.ir.source[value]);
        let mut target = |next: &BlockId| {
            self.blocks.get(next).copied().unwrap_or_else(|| {
                self.exits.push((block, ir.block("lory.copy.exit")));
                self.exits[self.exits.len() - 1].1
            })
        };
        let targets: Vec<_> = ir.source[block]
            .successors
            .iter()
            .map(&mut target)
            .collect();
        match (&info.opcode, info.operands.first()) {
            (Opcode::Switch(cases), Some(&tested)) => {
                let cases = cases
                    .iter()
                    .map(|&case| self.value(case).into_int_value())
                    .zip(targets[1..].iter().copied());
                let switch = ir.builder.build_switch(
                    self.value(tested).into_int_value(),
                    targets[0],
                    &cases.collect::<Vec<_>>(),
                );
                switch.expect("the builder has a position");
            }
            (_, Some(&condition)) => ir.branch(self.value(condition), targets[0], targets[1], None),
            (_, None) => ir.jump(targets[0]),
        }
    }
}
