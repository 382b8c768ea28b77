//! Joins the pre-statements that hand a value to each other within one iteration. No order could part them
//! without a cell for every iteration, and fewer statements are cheaper to schedule.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::{Node, NodeId, prune};

use super::pre_statements::{Cell, PreStatement, PreStatements, Temporary};
use super::scalar_mapping::same_element;

/// The pre-statements from the first access of a temporary to the last.
struct Lifetime {
    first: usize,
    last: usize,
    starts_with_write: bool,
}

pub fn merge(pre_statements: PreStatements) -> PreStatements {
    let mut joins_next = vec![false; pre_statements.list.len()];
    let mut local = Vec::new();
    for (temporary, lifetime) in lifetimes(&pre_statements.list) {
        let Lifetime { first, last, .. } = lifetime;
        let mut neighbours = pre_statements.list[first..=last].iter().tuple_windows();
        if lifetime.starts_with_write
            && !pre_statements.is_live_out(temporary)
            && neighbours.all(|(a, b)| have_same_iterations(a, b))
        {
            joins_next[first..last].fill(true);
            local.push(temporary);
        }
    }
    let mut list: Vec<PreStatement> = Vec::new();
    for (index, statement) in pre_statements.list.into_iter().enumerate() {
        match list.last_mut().filter(|_| joins_next[index - 1]) {
            Some(open) => append(open, statement),
            None => list.push(statement),
        }
    }
    let is_local = |node: &Node<Cell>| match node.place() {
        Some(Cell::Temporary(temporary)) => local.contains(temporary),
        _ => false,
    };
    for statement in &mut list {
        statement.body = prune(&forward(&statement.body), |_, node| {
            node.has_effects(&pre_statements.operations.list) && !is_local(node)
        });
    }
    list.retain(|statement| !statement.body.is_empty());
    PreStatements {
        list,
        ..pre_statements
    }
}

fn lifetimes(list: &[PreStatement]) -> HashMap<Temporary, Lifetime> {
    let mut lifetimes = HashMap::new();
    for (index, statement) in list.iter().enumerate() {
        for access in statement.temporaries() {
            let lifetime = lifetimes.entry(access.temporary).or_insert(Lifetime {
                first: index,
                last: index,
                starts_with_write: access.writes,
            });
            lifetime.last = index;
        }
    }
    lifetimes
}

fn have_same_iterations(a: &PreStatement, b: &PreStatement) -> bool {
    let (a, b) = (&a.placement.domain, &b.placement.domain);
    a.loops == b.loops && a.set.plain_is_equal(&b.set) == Ok(true)
}

fn append(open: &mut PreStatement, next: PreStatement) {
    let start = open.body.len();
    let shifted = |node: &Node<Cell>| node.renumbered(|id| NodeId(start + id.0));
    open.body.extend(next.body.iter().map(shifted));
    // A store names the statement better than the value or edge before it.
    let stores_to_memory = |node: &Node<Cell>| {
        matches!(
            node,
            Node::Store {
                place: Cell::Memory { .. },
                ..
            }
        )
    };
    if next.body.iter().any(stores_to_memory) {
        open.origin = next.origin;
    }
}

/// Makes nodes use a known value in place of a load that would give it.
fn forward(body: &[Node<Cell>]) -> Vec<Node<Cell>> {
    let mut known: Vec<(&Cell, NodeId)> = Vec::new();
    let mut stands_for: Vec<NodeId> = Vec::new();
    let mut forwarded = Vec::new();
    for (index, node) in body.iter().enumerate() {
        let mut value = NodeId(index);
        match node {
            Node::Load {
                place, guard: None, ..
            } => match known.iter().find(|(cell, _)| same_cell(cell, place)) {
                Some(&(_, earlier)) => value = earlier,
                None => known.push((place, value)),
            },
            Node::Store { place, .. }
            | Node::Touch {
                place,
                writes: true,
            } => {
                known.retain(|(cell, _)| !may_overlap(cell, place));
                if let Node::Store {
                    value, guard: None, ..
                } = node
                {
                    known.push((place, stands_for[value.0]));
                }
            }
            _ => {}
        }
        forwarded.push(node.renumbered(|operand| stands_for[operand.0]));
        stands_for.push(value);
    }
    forwarded
}

fn same_cell(a: &Cell, b: &Cell) -> bool {
    match (a, b) {
        (Cell::Temporary(a), Cell::Temporary(b)) => a == b,
        (
            Cell::Memory {
                memory_access: a, ..
            },
            Cell::Memory {
                memory_access: b, ..
            },
        ) => same_element(a, b),
        _ => false,
    }
}

fn may_overlap(a: &Cell, b: &Cell) -> bool {
    match (a, b) {
        (
            Cell::Memory {
                memory_access: a, ..
            },
            Cell::Memory {
                memory_access: b, ..
            },
        ) => {
            itertools::iproduct!(&a.cases, &b.cases).any(|(a, b)| a.access.array == b.access.array)
        }
        _ => same_cell(a, b),
    }
}
