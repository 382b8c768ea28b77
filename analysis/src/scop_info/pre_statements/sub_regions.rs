//! The statement that runs a sub-region. It is one operation, which gives all the values that are used
//! after it as one wide integer.

use isl::Result;
use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{Node, NodeId, Operation, OperationClass, OperationId, SubRegionPart, Type};

use super::{Body, BodyBuilder, Cell, Temporary};
use crate::cfg::SubRegion;
use crate::operations::{ir_value, model_type};

impl BodyBuilder<'_> {
    pub(super) fn add_sub_region(
        &mut self,
        sub_region: SubRegion,
        escaping: &[ValueId],
    ) -> Result<()> {
        let (function, cfg) = (self.function, self.cfg);
        let instructions = cfg
            .blocks_of(sub_region)
            .flat_map(|block| &function[block].instructions)
            .copied()
            .collect_vec();
        let is_outside = |value: &ValueId| {
            function[*value].block.is_some_and(|block| {
                cfg.contains(block) && cfg.sub_region(block) != Some(sub_region)
            })
        };
        let is_needed = |value: &ValueId| {
            let steers = |&user: &ValueId| {
                let block = function[user].block.filter(|&block| cfg.contains(block));
                block.is_some_and(|block| {
                    function.terminator(block) == user && self.has_choice(block)
                })
            };
            let leaves_region = |user: &ValueId| function[*user].block == Some(cfg.exit);
            escaping.contains(value)
                || function[*value]
                    .users
                    .iter()
                    .any(|user| is_outside(user) || steers(user) || leaves_region(user))
        };
        let inputs = instructions
            .iter()
            .flat_map(|&value| &function[value].operands)
            .copied();
        let inputs = inputs.filter(is_outside).unique().collect_vec();
        let outputs = instructions.iter().copied().filter(is_needed).collect_vec();

        let origin = function.terminator(sub_region.header);
        let mut body = Body::new(self.mapping.placement(instructions[0]));
        let operands = inputs
            .iter()
            .map(|&input| self.operand(input, &mut body))
            .try_collect()?;
        let guard = self.guard(sub_region.header, &mut body)?;
        instructions
            .iter()
            .try_for_each(|&instruction| self.touch(instruction, &mut body))?;
        let mut results = vec![(self.last_block_cell(sub_region), SubRegionPart::LAST_BLOCK)];
        results.extend(
            outputs
                .iter()
                .map(|&value| (self.result_cell(value), model_type(function, value))),
        );
        let part = SubRegionPart::Run {
            inputs: inputs.into_iter().map(ir_value).collect(),
            outputs: outputs.into_iter().map(ir_value).collect(),
        };
        let all_bits = results.iter().map(|(_, ty)| 8 * ty.bytes()).sum();
        let operation = self.operation(part, Type::Int(all_bits), origin);
        self.pre_statements.operations.list[operation].thread_bound = instructions
            .iter()
            .any(|&value| function[value].flags.thread_bound);
        let packed = body.push(Node::Apply {
            operation,
            operands,
            guard,
        });
        let mut first_bit = 0;
        for (cell, ty) in results {
            let operation = self.operation(SubRegionPart::Result { first_bit }, ty, origin);
            let result = body.push(Node::Apply {
                operation,
                operands: vec![packed],
                guard: None,
            });
            body.assign(cell, result);
            first_bit += 8 * ty.bytes();
        }
        self.add_in_place(body, origin);
        Ok(())
    }

    fn operation(&mut self, part: SubRegionPart, ty: Type, origin: ValueId) -> OperationId {
        let runs = matches!(part, SubRegionPart::Run { .. });
        self.pre_statements.operations.list.push(Operation {
            name: if runs { "sub-region" } else { "result" }.into(),
            template: ir_value(origin),
            field: None,
            sub_region: Some(part),
            ty,
            class: if runs {
                OperationClass::Call
            } else {
                OperationClass::Free
            },
            widens: false,
            speculatable: !runs,
            has_effects: runs,
            thread_bound: false,
            exceptions: lory_scop::FloatExceptions::Never,
            is_unfused: false,
            is_libm_sqrt: false,
            reduction: None,
        });
        OperationId(self.pre_statements.operations.list.len() - 1)
    }

    /// The cell of a value of a sub-region, which that one's statement fills.
    pub(super) fn result_cell(&mut self, value: ValueId) -> Temporary {
        self.cell_of_type(value, model_type(self.function, value))
    }

    /// It goes by the header's terminator, which has no value of its own.
    fn last_block_cell(&mut self, sub_region: SubRegion) -> Temporary {
        self.cell_of_type(
            self.function.terminator(sub_region.header),
            SubRegionPart::LAST_BLOCK,
        )
    }

    fn cell_of_type(&mut self, value: ValueId, ty: Type) -> Temporary {
        *self.cells.entry(value).or_insert_with(|| {
            self.pre_statements.temporaries.push((value, ty));
            Temporary(self.pre_statements.temporaries.len() - 1)
        })
    }

    /// Whether the sub-region, if it runs, is left from `block`. Nothing if there is no other way out.
    pub(super) fn ends_in(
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
                    Cell::Temporary(self.last_block_cell(sub_region)),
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
