//! ScopInfo: forms the statements of each detected region.
//!
//! Each store is a statement, with the whole expression that it stores. A value that is needed further
//! away is recomputed, or read back from the array element that holds it. Only where neither works does
//! it get a temporary.

mod coalesce;
mod merge;
mod pre_statements;
mod roots;
mod scalar_mapping;

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use llvm::{BlockId, Function, Host, Opcode, ValueId};
use lory_scop::{
    Access, AccessId, AccessKind, Array, ArrayId, Cond, Expr, IrValue, LoopId, Node, RegionResult,
    Scop, Statement, Storage, counters,
};

use crate::cfg::RegionCfg;
use crate::detection::{Detection, Region};
use crate::names::identifier;
use crate::operations::ir_value;
use crate::translation::{AccessCase, Translation};
use crate::{Options, Reason, Rejection};
use pre_statements::{Cell, PreStatement, PreStatements, Temporary};

const MAX_STATEMENTS: usize = 256;
/// Before they are coalesced, which takes time and space in the square of their number.
const MAX_TEMPORARIES: usize = 1024;
const MAX_CASE_CONDITIONS: usize = 3;

/// One outcome for each of the detection's regions.
pub fn build_scop(
    host: &Host,
    detection: &Detection,
    region: &Region,
    options: &Options,
) -> Result<Scop, Rejection> {
    let function = &*detection.function;
    let ctx = region.translation.spaces.ctx();
    ctx.set_budget(options.isl_budget);
    let escaping = escaping_values(function, &region.cfg, &detection.wanted_from(region));
    let mut pre_statements =
        pre_statements::build(function, &region.cfg, &region.translation, &escaping)?;
    if pre_statements.temporaries.len() > MAX_TEMPORARIES {
        return Err(Reason::TooLarge {
            what: "scalars that cross statements",
            limit: MAX_TEMPORARIES,
        }
        .into());
    }
    coalesce::coalesce(
        &mut pre_statements,
        &region.cfg,
        &region.translation.predication,
    );
    merge::merge(&mut pre_statements);
    let mut scop = finish(host, function, region, pre_statements)?;
    if options.read_only_scalars {
        scop.read_only_scalars = read_only_scalars(host, function, &scop);
    }
    Ok(scop)
}

fn scalar_name(host: &Host, function: &Function, value: ValueId) -> String {
    host.source_name(function, value)
        .map_or("Scalar".into(), |name| format!("Scalar_{name}"))
}

/// The arguments and earlier results that statements compute with.
fn read_only_scalars(host: &Host, function: &Function, scop: &Scop) -> Vec<(IrValue, String)> {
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

fn escaping_values(
    function: &Function,
    cfg: &RegionCfg,
    wanted_elsewhere: &BTreeSet<ValueId>,
) -> Vec<ValueId> {
    let (mut after, mut pending) = (BTreeSet::new(), vec![cfg.exit]);
    while let Some(block) = pending.pop() {
        if block != cfg.blocks[0] && after.insert(block) {
            pending.extend(&function[block].successors);
        }
    }
    let exiting = cfg.exiting();
    let counts = |block: BlockId| after.contains(&block) && !cfg.contains(block);
    let escapes = |&value: &ValueId| {
        let is_used_after = |&user: &ValueId| match function[user].block {
            Some(block) if function[user].is_phi() => {
                let mut sources = function[user]
                    .incoming()
                    .filter(|&(_, incoming)| incoming == value);
                sources.any(|(from, _)| counts(from) || (block == cfg.exit && exiting == [from]))
            }
            block => block.is_some_and(counts),
        };
        let reaches_exit = || {
            exiting.iter().all(|&last| {
                function[value]
                    .block
                    .is_some_and(|block| cfg.dominates(block, last))
            })
        };
        (wanted_elsewhere.contains(&value) || function[value].users.iter().any(is_used_after))
            && reaches_exit()
    };
    cfg.blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
        .copied()
        .filter(escapes)
        .collect()
}

/// The loops that all users of a temporary are in: it is private to each of their iterations.
fn private_loops(pre_statements: &PreStatements, temporary: Temporary) -> Vec<LoopId> {
    let users = pre_statements
        .list
        .iter()
        .filter(|statement| statement.temporaries().any(|(other, _)| other == temporary));
    let common = |a: Vec<LoopId>, b: Vec<LoopId>| {
        a.iter()
            .zip(&b)
            .take_while(|(a, b)| a == b)
            .map(|(id, _)| *id)
            .collect()
    };
    let is_result = pre_statements
        .results
        .iter()
        .any(|&(_, other)| other == temporary);
    users
        .map(|statement| statement.placement.domain.loops.clone())
        .reduce(common)
        .filter(|_| !is_result)
        .unwrap_or_default()
}

fn finish(
    host: &Host,
    function: &Function,
    region: &Region,
    pre_statements: PreStatements,
) -> Result<Scop, Rejection> {
    let Translation {
        spaces,
        params,
        context,
        assumptions,
        loops,
        mut arrays,
        ..
    } = region.translation.clone();
    let mut cells: HashMap<Temporary, Access> = HashMap::new();
    let used = pre_statements
        .list
        .iter()
        .flat_map(PreStatement::temporaries)
        .map(|(temporary, _)| temporary);
    for temporary in used
        .chain(pre_statements.results.iter().map(|result| result.1))
        .unique()
    {
        let (value, ty) = pre_statements.temporaries[temporary.0];
        let wanted = scalar_name(host, function, value);
        let name = identifier(&wanted, |name| {
            arrays.iter().any(|array| array.name == name)
        });
        let subscripts = Some(
            private_loops(&pre_statements, temporary)
                .into_iter()
                .map(Expr::from)
                .collect(),
        );
        let align = 1 << ty.bytes().trailing_zeros().min(3);
        cells.insert(
            temporary,
            Access {
                array: ArrayId(arrays.len()),
                kind: AccessKind::Read,
                subscripts,
                ty,
                align,
                domain: None,
            },
        );
        arrays.push(Array {
            name,
            storage: Storage::Temporary { ty },
            strides: Vec::new(),
            unit: ty.bytes(),
            extents: Vec::new(),
        });
    }
    let results = pre_statements
        .results
        .iter()
        .map(|(value, temporary)| RegionResult {
            value: ir_value(*value),
            array: cells[temporary].array,
        })
        .collect();
    let mut statements = Vec::new();
    for (position, statement) in pre_statements.list.iter().enumerate() {
        let loops = &statement.placement.domain.loops;
        for case in cases(statement)? {
            let domain = spaces
                .restrict(&statement.placement.domain.set, &counters(loops), &case)?
                .intersect_params(&context)?
                .coalesce()?;
            if !domain.is_empty()? {
                let (name, (accesses, body)) = (
                    format!("Stmt{}", statements.len()),
                    instantiate(statement, &case, &cells),
                );
                let domain = domain
                    .align_params(spaces.param_space())?
                    .set_tuple_name(&name)?;
                statements.push(Statement {
                    name,
                    loops: loops.clone(),
                    position,
                    domain,
                    accesses,
                    body,
                    origin: ir_value(statement.origin),
                });
            }
        }
        if statements.len() > MAX_STATEMENTS {
            return Err(Reason::TooLarge {
                what: "statements",
                limit: MAX_STATEMENTS,
            }
            .into());
        }
    }
    let (function, name, operations) = (
        function.name.clone(),
        region.cfg.name(function),
        pre_statements.operations.list,
    );
    Ok(Scop {
        function,
        name,
        spaces,
        params,
        loops,
        arrays,
        operations,
        statements,
        context,
        assumptions,
        results,
        read_only_scalars: Vec::new(),
    })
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
