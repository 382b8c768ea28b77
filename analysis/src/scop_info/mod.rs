//! ScopInfo: forms the statements of each detected region.
//!
//! Each store is a statement, with the whole expression that it stores. A value that is needed further
//! away is recomputed, or read back from the array element that holds it. Only where neither works does
//! it get a temporary.

mod coalesce;
mod drafts;
mod homes;
mod merge;
mod roots;

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use llvm::{BlockId, Function, Host, Opcode, ValueId};
use lory_scop::{
    Access, AccessId, AccessKind, Array, ArrayId, Cond, Expr, IrValue, LoopId, Node, RegionResult,
    Scop, Statement, Storage, counters,
};

use crate::detection::{Detection, Region, Shape};
use crate::names::identifier;
use crate::translation::Translation;
use crate::{Options, Reason, Rejection, ir_value};
use drafts::{Cell, Draft, Drafts, Temporary};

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
    let escaping = escaping_values(function, &region.shape, &detection.wanted_from(region));
    let mut drafts = drafts::draft(function, &region.shape, &region.translation, &escaping)?;
    if drafts.temporaries.len() > MAX_TEMPORARIES {
        return Err(Reason::TooLarge {
            what: "scalars that cross statements",
            limit: MAX_TEMPORARIES,
        }
        .into());
    }
    coalesce::coalesce(&mut drafts, &region.shape, &region.translation.control);
    merge::merge(&mut drafts);
    let mut scop = finish(host, function, region, drafts)?;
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
    shape: &Shape,
    wanted_elsewhere: &BTreeSet<ValueId>,
) -> Vec<ValueId> {
    let (mut after, mut pending) = (BTreeSet::new(), vec![shape.exit]);
    while let Some(block) = pending.pop() {
        if block != shape.blocks[0] && after.insert(block) {
            pending.extend(&function[block].successors);
        }
    }
    let exiting = shape.exiting();
    let counts = |block: BlockId| after.contains(&block) && !shape.contains(block);
    let escapes = |&value: &ValueId| {
        let is_used_after = |&user: &ValueId| match function[user].block {
            Some(block) if function[user].is_phi() => {
                let mut sources = function[user]
                    .incoming()
                    .filter(|&(_, incoming)| incoming == value);
                sources.any(|(from, _)| counts(from) || (block == shape.exit && exiting == [from]))
            }
            block => block.is_some_and(counts),
        };
        let reaches_exit = || {
            exiting.iter().all(|&last| {
                function[value]
                    .block
                    .is_some_and(|block| shape.dominates(block, last))
            })
        };
        (wanted_elsewhere.contains(&value) || function[value].users.iter().any(is_used_after))
            && reaches_exit()
    };
    shape
        .blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
        .copied()
        .filter(escapes)
        .collect()
}

/// The loops that all users of a temporary are in: it is private to each of their iterations.
fn private_loops(drafts: &Drafts, temporary: Temporary) -> Vec<LoopId> {
    let users = drafts
        .list
        .iter()
        .filter(|draft| draft.temporaries().any(|(other, _)| other == temporary));
    let common = |a: Vec<LoopId>, b: Vec<LoopId>| {
        a.iter()
            .zip(&b)
            .take_while(|(a, b)| a == b)
            .map(|(id, _)| *id)
            .collect()
    };
    let is_result = drafts.results.iter().any(|&(_, other)| other == temporary);
    users
        .map(|draft| draft.point.domain.loops.clone())
        .reduce(common)
        .filter(|_| !is_result)
        .unwrap_or_default()
}

fn finish(
    host: &Host,
    function: &Function,
    region: &Region,
    drafts: Drafts,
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
    let used = drafts
        .list
        .iter()
        .flat_map(Draft::temporaries)
        .map(|(temporary, _)| temporary);
    for temporary in used
        .chain(drafts.results.iter().map(|result| result.1))
        .unique()
    {
        let (value, ty) = drafts.temporaries[temporary.0];
        let wanted = scalar_name(host, function, value);
        let name = identifier(&wanted, |name| {
            arrays.iter().any(|array| array.name == name)
        });
        let subscripts = Some(
            private_loops(&drafts, temporary)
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
    let results = drafts
        .results
        .iter()
        .map(|(value, temporary)| RegionResult {
            value: ir_value(*value),
            array: cells[temporary].array,
        })
        .collect();
    let mut statements = Vec::new();
    for (position, draft) in drafts.list.iter().enumerate() {
        let loops = &draft.point.domain.loops;
        for case in cases(draft)? {
            let domain = spaces
                .restrict(&draft.point.domain.set, &counters(loops), &case)?
                .intersect_params(&context)?
                .coalesce()?;
            if !domain.is_empty()? {
                let (name, (accesses, body)) = (
                    format!("Stmt{}", statements.len()),
                    instantiate(draft, &case, &cells),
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
                    origin: ir_value(draft.origin),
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
        region.shape.name(function),
        drafts.operations.list,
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

/// The parts of a draft's domain in each of which every pointer is one array.
fn cases(draft: &Draft) -> Result<Vec<Cond>, Rejection> {
    let sites = draft.body.iter().filter_map(|node| {
        if let Some(Cell::Memory { site, .. }) = node.place() {
            Some(site)
        } else {
            None
        }
    });
    let tests = sites
        .flat_map(|site| &site.cases)
        .flat_map(|(when, _)| when.conjuncts());
    let tests = tests
        .map(|test| test.clone().min(!test.clone()))
        .unique()
        .collect_vec();
    if tests.len() > MAX_CASE_CONDITIONS {
        return Err(Reason::TooLarge {
            what: "conditions that pick an array",
            limit: MAX_CASE_CONDITIONS,
        }
        .at(draft.origin));
    }
    let outcomes = tests
        .into_iter()
        .map(|test| [test.clone(), !test])
        .multi_cartesian_product();
    Ok(outcomes.map(Cond::all).collect())
}

fn instantiate(
    draft: &Draft,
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
            Cell::Memory { site, domain } => {
                let (_, access) = site
                    .cases
                    .iter()
                    .find(|(when, _)| holds(when))
                    .unwrap_or(&site.cases[0]);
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
    let body = draft
        .body
        .iter()
        .map(|node| node.map(|cell| add(cell, node.is_store()), Expr::clone, |id| id))
        .collect();
    (accesses, body)
}
