//! Checks that a model is well formed:
//! - Statements are in source order, and each domain has its statement's name and depth.
//! - Each access names a known array, with one subscript for each dimension.
//! - Expressions use only the statement's own iterators and known parameters.
//! - A node uses only earlier nodes, and each access is made by a node of its kind.

use isl::Dim;

use crate::{Expr, Node, Scop, Statement, Storage, Var};

/// Every broken rule, with the statement that breaks it.
pub fn verify(scop: &Scop) -> Vec<String> {
    let mut errors = Vec::new();
    if !scop
        .statements
        .is_sorted_by_key(|statement| statement.position)
    {
        errors.push("statements are out of order".into());
    }
    for statement in &scop.statements {
        errors.extend(
            broken_rules(scop, statement).map(|rule| format!("{}: {rule}", statement.name)),
        );
    }
    errors
}

fn broken_rules(scop: &Scop, statement: &Statement) -> impl Iterator<Item = &'static str> {
    let in_scope = |expr: &Expr| {
        expr.vars().iter().all(|var| match var {
            Var::Counter(id) => statement.loops.contains(id),
            Var::Param(id) => id.0 < scop.params.len(),
            _ => false,
        })
    };
    let fits_its_array = statement.accesses.iter().all(|access| {
        let (Some(array), Some(subscripts)) = (scop.arrays.get(access.array.0), &access.subscripts)
        else {
            return access.array.0 < scop.arrays.len();
        };
        let rank = match array.storage {
            Storage::Temporary { .. } => subscripts.len(),
            _ => array.rank(),
        };
        subscripts.len() == rank && subscripts.iter().all(in_scope)
    });
    let nodes = || statement.body.iter().enumerate();
    let kind_matches = |node: &Node<_>| {
        let access = node
            .place()
            .map(|id: &crate::AccessId| statement.accesses.get(id.0));
        access.is_none_or(|access| access.is_some_and(|access| access.writes() == node.is_store()))
    };
    let rules = [
        (
            statement.domain.dim(Dim::Set) == Ok(statement.loops.len()),
            "the domain has the wrong depth",
        ),
        (
            statement.domain.get_tuple_name() == Ok(Some(statement.name.clone())),
            "the domain has the wrong name",
        ),
        (fits_its_array, "an access does not fit its array"),
        (
            nodes().all(|(index, node)| node.operands().iter().all(|id| id.0 < index)),
            "a node uses a later one",
        ),
        (
            nodes().all(|(_, node)| kind_matches(node)),
            "a node makes the wrong kind of access",
        ),
        (
            nodes().all(|(_, node)| !matches!(node, Node::Index(expr, _) if !in_scope(expr))),
            "an index is out of scope",
        ),
    ];
    rules
        .into_iter()
        .filter(|(holds, _)| !holds)
        .map(|(_, rule)| rule)
}
