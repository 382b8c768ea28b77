//! The statement that runs a sub-region. It is one operation, which gives all the values that are used
//! after it as one wide integer.

use isl::Result;
use itertools::Itertools;
use llvm::ValueId;
use lory_scop::{Node, Operation, OperationClass, OperationId, SubRegionPart, Type};

use super::body::Body;
use super::expressions::ExpressionBuilder;
use super::pre_statements::{PreStatement, ProgramPoint};
use crate::cfg::SubRegion;
use crate::operations::{Operations, ir_value, model_type};

pub fn statement(
    builder: &mut ExpressionBuilder,
    sub_region: SubRegion,
    escaping: &[ValueId],
) -> Result<PreStatement> {
    let (function, cfg) = (builder.function, builder.cfg);
    let instructions = cfg
        .blocks_of(sub_region)
        .flat_map(|block| &function[block].instructions)
        .copied()
        .collect_vec();
    let is_outside = |value: &ValueId| {
        function[*value]
            .block
            .is_some_and(|block| cfg.contains(block) && cfg.sub_region(block) != Some(sub_region))
    };
    let is_needed = |value: &ValueId| {
        let steers = |&user: &ValueId| {
            let block = function[user].block.filter(|&block| cfg.contains(block));
            block.is_some_and(|block| {
                function.terminator(block) == user && builder.has_choice(block)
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
    let mut body = Body::new(builder.mapping.placement(instructions[0]));
    let operands = inputs
        .iter()
        .map(|&input| builder.operand(input, &mut body))
        .try_collect()?;
    let guard = builder.guard(sub_region.header, &mut body)?;
    instructions
        .iter()
        .try_for_each(|&instruction| builder.touch(instruction, &mut body))?;
    let mut results = vec![(
        builder.temporaries.of_last_block(sub_region),
        SubRegionPart::LAST_BLOCK,
    )];
    results.extend(outputs.iter().map(|&value| {
        (
            builder.temporaries.of_sub_region_value(value),
            model_type(function, value),
        )
    }));
    let part = SubRegionPart::Run {
        inputs: inputs.into_iter().map(ir_value).collect(),
        outputs: outputs.into_iter().map(ir_value).collect(),
    };
    let all_bits = results.iter().map(|(_, ty)| 8 * ty.bytes()).sum();
    let operation = add_operation(&mut builder.operations, part, Type::Int(all_bits), origin);
    builder.operations.list[operation].thread_bound = instructions
        .iter()
        .any(|&value| function[value].flags.thread_bound);
    let packed = body.push(Node::Apply {
        operation,
        operands,
        guard,
    });
    let mut first_bit = 0;
    for (cell, ty) in results {
        let operation = add_operation(
            &mut builder.operations,
            SubRegionPart::Result { first_bit },
            ty,
            origin,
        );
        let result = body.push(Node::Apply {
            operation,
            operands: vec![packed],
            guard: None,
        });
        body.assign(cell, result);
        first_bit += 8 * ty.bytes();
    }
    let anchor = builder.translation.predication.anchor(sub_region.header);
    Ok(body.finish(ProgramPoint::Block(anchor), origin))
}

fn add_operation(
    operations: &mut Operations,
    part: SubRegionPart,
    ty: Type,
    origin: ValueId,
) -> OperationId {
    let runs = matches!(part, SubRegionPart::Run { .. });
    operations.list.push(Operation {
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
    OperationId(operations.list.len() - 1)
}
