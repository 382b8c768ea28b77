//! Makes the model of the pre-statements. Each temporary becomes an array, and a pre-statement whose pointer
//! depends on the iteration becomes one statement for each target.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{Function, Host, Opcode, ValueId};
use lory_scop::{
    Access, AccessId, AccessKind, Array, ArrayId, Cond, Expr, IrValue, LoopId, Node, RegionResult,
    Scop, Statement, Storage, counters,
};

use super::pre_statements::{Cell, PreStatement, PreStatements, Temporary, TemporaryInfo};
use crate::detection::Region;
use crate::names::identifier;
use crate::operations::ir_value;
use crate::translation::{AccessCase, Translation};
use crate::{Reason, Rejection};

const MAX_STATEMENTS: usize = 256;
/// Each condition that picks a pointer doubles the statements.
const MAX_CASE_CONDITIONS: usize = 3;

pub fn assemble(
    host: &Host,
    function: &Function,
    region: &Region,
    pre_statements: PreStatements,
) -> Result<Scop, Rejection> {
    let translation = &region.translation;
    let mut arrays = translation.arrays.clone();
    let cells = add_temporary_arrays(host, function, &pre_statements, &mut arrays);
    let results = pre_statements
        .live_outs
        .iter()
        .map(|live_out| RegionResult {
            value: ir_value(live_out.value),
            array: cells[&live_out.temporary].array,
        });
    Ok(Scop {
        function: function.name.clone(),
        name: region.cfg.name(function),
        spaces: translation.spaces.clone(),
        params: translation.params.clone(),
        loops: translation.loops.clone(),
        arrays,
        statements: statements(translation, &pre_statements.list, &cells)?,
        context: translation.context.clone(),
        assumptions: translation.assumptions.clone(),
        results: results.collect(),
        operations: pre_statements.operations.list,
        read_only_scalars: Vec::new(),
        transients: Vec::new(),
    })
}

/// Adds an array for each temporary that is still used, and returns the read of each.
fn add_temporary_arrays(
    host: &Host,
    function: &Function,
    pre_statements: &PreStatements,
    arrays: &mut Vec<Array>,
) -> HashMap<Temporary, Access> {
    let accesses = pre_statements
        .list
        .iter()
        .flat_map(PreStatement::temporaries);
    let live_outs = pre_statements.live_outs.iter();
    let used = accesses
        .map(|access| access.temporary)
        .chain(live_outs.map(|live_out| live_out.temporary));
    let mut cells = HashMap::new();
    for temporary in used.unique() {
        let TemporaryInfo { value, ty } = pre_statements.temporaries[temporary.0];
        let is_taken = |name: &str| arrays.iter().any(|array| array.name == name);
        let name = identifier(&scalar_name(host, function, value), is_taken);
        let loops = private_loops(pre_statements, temporary);
        let read = Access {
            array: ArrayId(arrays.len()),
            kind: AccessKind::Read,
            subscripts: Some(loops.into_iter().map(Expr::from).collect()),
            ty,
            align: 1 << ty.bytes().trailing_zeros().min(3),
            domain: None,
        };
        cells.insert(temporary, read);
        arrays.push(Array {
            name,
            storage: Storage::Temporary { ty },
            strides: Vec::new(),
            unit: ty.bytes(),
            extents: Vec::new(),
        });
    }
    cells
}

/// The loops that all users of a temporary are in: it is private to each of their iterations.
fn private_loops(pre_statements: &PreStatements, temporary: Temporary) -> Vec<LoopId> {
    if pre_statements.is_live_out(temporary) {
        return Vec::new();
    }
    let is_user = |statement: &&PreStatement| {
        statement
            .temporaries()
            .any(|access| access.temporary == temporary)
    };
    let common = |a: Vec<LoopId>, b: Vec<LoopId>| {
        let shared = a.into_iter().zip(b).take_while(|(a, b)| a == b);
        shared.map(|(id, _)| id).collect()
    };
    let users = pre_statements.list.iter().filter(is_user);
    users
        .map(|statement| statement.placement.domain.loops.clone())
        .reduce(common)
        .unwrap_or_default()
}

fn statements(
    translation: &Translation,
    pre_statements: &[PreStatement],
    cells: &HashMap<Temporary, Access>,
) -> Result<Vec<Statement>, Rejection> {
    let Translation {
        spaces, context, ..
    } = translation;
    let mut statements = Vec::new();
    for (position, statement) in pre_statements.iter().enumerate() {
        let whole = &statement.placement.domain;
        for case in cases(statement)? {
            let domain = spaces
                .restrict(&whole.set, &counters(&whole.loops), &case)?
                .intersect_params(context)?
                .coalesce()?;
            if domain.is_empty()? {
                continue;
            }
            let name = format!("Stmt{}", statements.len());
            let (accesses, body) = instantiate(statement, &case, cells);
            let domain = domain
                .align_params(spaces.param_space())?
                .set_tuple_name(&name)?;
            statements.push(Statement {
                name,
                loops: whole.loops.clone(),
                position,
                domain,
                accesses,
                body,
                origin: ir_value(statement.origin),
            });
        }
        if statements.len() > MAX_STATEMENTS {
            return Err(Reason::TooLarge {
                what: "statements",
                limit: MAX_STATEMENTS,
            }
            .into());
        }
    }
    Ok(statements)
}

/// The parts of a pre-statement's domain in each of which every pointer is one array.
fn cases(statement: &PreStatement) -> Result<Vec<Cond>, Rejection> {
    let memory_accesses = statement.body.iter().filter_map(|node| {
        if let Some(Cell::Memory { memory_access, .. }) = node.place() {
            Some(memory_access)
        } else {
            None
        }
    });
    let tests = memory_accesses
        .flat_map(|memory_access| &memory_access.cases)
        .flat_map(|case| case.when.conjuncts());
    let tests = tests
        .map(|test| test.clone().min(!test.clone()))
        .unique()
        .collect_vec();
    if tests.len() > MAX_CASE_CONDITIONS {
        return Err(Reason::TooLarge {
            what: "conditions that pick an array",
            limit: MAX_CASE_CONDITIONS,
        }
        .at(statement.origin));
    }
    let outcomes = tests
        .into_iter()
        .map(|test| [test.clone(), !test])
        .multi_cartesian_product();
    Ok(outcomes.map(Cond::all).collect())
}

/// The accesses and the body of `statement` in the iterations in which `case` holds.
fn instantiate(
    statement: &PreStatement,
    case: &Cond,
    cells: &HashMap<Temporary, Access>,
) -> (Vec<Access>, Vec<Node<AccessId>>) {
    let holds = |when: &Cond| {
        when.conjuncts()
            .iter()
            .all(|test| case.conjuncts().contains(test) || test == case)
    };
    let mut accesses = Vec::new();
    let mut add = |cell: &Cell, writes: bool| {
        let mut access = match cell {
            Cell::Temporary(temporary) => Access {
                kind: AccessKind::MustWrite,
                ..cells[temporary].clone()
            },
            Cell::Memory {
                memory_access,
                domain,
            } => {
                let AccessCase { access, .. } = memory_access
                    .cases
                    .iter()
                    .find(|case| holds(&case.when))
                    .unwrap_or(&memory_access.cases[0]);
                Access {
                    domain: domain.clone(),
                    ..access.clone()
                }
            }
        };
        access.kind = if writes {
            access.kind
        } else {
            AccessKind::Read
        };
        accesses.push(access);
        AccessId(accesses.len() - 1)
    };
    let body = statement
        .body
        .iter()
        .map(|node| node.map(|cell| add(cell, node.is_store()), Expr::clone, |id| id))
        .collect();
    (accesses, body)
}

fn scalar_name(host: &Host, function: &Function, value: ValueId) -> String {
    host.source_name(function, value)
        .map_or("Scalar".into(), |name| format!("Scalar_{name}"))
}

/// The arguments and earlier results that statements compute with.
pub fn read_only_scalars(host: &Host, function: &Function, scop: &Scop) -> Vec<(IrValue, String)> {
    let nodes = scop.statements.iter().flat_map(|statement| &statement.body);
    let inputs = nodes.filter_map(|node| {
        if let Node::Input(value, _) = node {
            Some(ValueId(value.0))
        } else {
            None
        }
    });
    let is_variable = |&value: &ValueId| {
        function[value].block.is_some() || matches!(function[value].opcode, Opcode::Argument(_))
    };
    let mut scalars: Vec<(IrValue, String)> = Vec::new();
    for value in inputs.filter(is_variable).unique() {
        let is_taken = |name: &str| {
            scop.arrays.iter().any(|array| array.name == name)
                || scalars.iter().any(|(_, other)| other == name)
        };
        let name = identifier(&scalar_name(host, function, value), is_taken);
        scalars.push((ir_value(value), name));
    }
    scalars
}
