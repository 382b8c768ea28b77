//! A hash of what a script depends on in a model. Names, and the places of values in the function, do not count.

use std::hash::Hasher;

use itertools::Itertools;
use lory_scop::{Cond, Expr, Names, Node, Scop, Statement, Var};

/// Each variable by its position, so that a loop before the region or a renamed variable changes nothing.
struct Positions;

impl Names for Positions {
    fn var(&self, var: Var) -> String {
        match var {
            Var::Counter(id) => format!("i{}", id.0),
            Var::Param(id) => format!("p{}", id.0),
            Var::Symbol(index) => format!("e{index}"),
            Var::TargetCounter(_) | Var::Local(_) | Var::Lane => {
                unreachable!("a model has no such variable")
            }
        }
    }
}

/// `case` tells apart the versions that share a model.
pub fn fingerprint(scop: &Scop, case: &[&Cond]) -> isl::Result<u64> {
    let mut hasher = fnv::FnvHasher::default();
    for statement in &scop.statements {
        hasher.write(describe(scop, statement)?.as_bytes());
    }
    for array in &scop.arrays {
        hasher.write(format!("array {} {}\n", array.unit, list(&array.strides)).as_bytes());
    }
    for condition in case {
        hasher.write(format!("where {}\n", Positions.cond(condition)).as_bytes());
    }
    Ok(hasher.finish())
}

fn list(exprs: &[Expr]) -> String {
    exprs.iter().map(|expr| Positions.expr(expr)).join(", ")
}

fn describe(scop: &Scop, statement: &Statement) -> isl::Result<String> {
    let loops = statement.loops.iter().map(|id| id.0).join(" ");
    let piece = |piece: &lory_scop::Polyhedron| {
        let constraints = piece.inequalities().into_iter().sorted().collect_vec();
        list(&constraints)
    };
    let domain = scop
        .polyhedra(statement)?
        .iter()
        .map(piece)
        .sorted()
        .join(" or ");
    let node = |node: &Node<lory_scop::AccessId>| match (node, node.place()) {
        (_, Some(&id)) => {
            let access = &statement.accesses[id];
            let kind = if access.writes() { "write" } else { "read" };
            let subscripts = access.subscripts.as_deref().map_or("?".into(), list);
            Some(format!(
                "{kind} {} {}[{subscripts}]",
                access.ty.bytes(),
                access.array.0
            ))
        }
        (Node::Apply { operation, .. }, _) => {
            let operation = &scop.operations[*operation];
            let freedoms = [
                operation.has_effects,
                operation.speculatable,
                operation.thread_bound,
            ];
            Some(format!("{} {freedoms:?}", operation.name))
        }
        _ => None,
    };
    let guarded = |one: &Node<_>| Some(format!("{} {}", node(one)?, one.guard().is_some()));
    let body = statement.body.iter().filter_map(guarded).join("; ");
    let may_reorder = statement.reduction(&scop.operations).is_some();
    Ok(format!("in {loops}: {domain}: {body}: {may_reorder}\n"))
}
