//! Joins the pre-statements that hand a value to each other within one iteration. No order could part them
//! without a cell for every iteration, and fewer statements are cheaper to schedule.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::{Node, NodeId, prune};

use super::pre_statements::{Cell, PreStatement, PreStatements, Temporary};

pub fn merge(pre_statements: &mut PreStatements) {
    let mut users: HashMap<Temporary, Vec<(usize, bool)>> = HashMap::new();
    for (index, statement) in pre_statements.list.iter().enumerate() {
        statement.temporaries().for_each(|(temporary, writes)| {
            users.entry(temporary).or_default().push((index, writes))
        });
    }
    let same_iterations = |a: &PreStatement, b: &PreStatement| {
        a.placement.domain.loops == b.placement.domain.loops
            && a.placement
                .domain
                .set
                .plain_is_equal(&b.placement.domain.set)
                == Ok(true)
    };
    let mut joins_next = vec![false; pre_statements.list.len()];
    let mut local = Vec::new();
    for (&temporary, uses) in users.iter().filter(|(temporary, _)| {
        pre_statements
            .results
            .iter()
            .all(|result| result.1 != **temporary)
    }) {
        let ((first, starts_with_write), (last, _)) = (uses[0], uses[uses.len() - 1]);
        if starts_with_write
            && pre_statements.list[first..=last]
                .iter()
                .tuple_windows()
                .all(|(a, b)| same_iterations(a, b))
        {
            joins_next[first..last].fill(true);
            local.push(temporary);
        }
    }
    let mut merged: Vec<PreStatement> = Vec::new();
    for (index, statement) in std::mem::take(&mut pre_statements.list)
        .into_iter()
        .enumerate()
    {
        match merged.last_mut().filter(|_| joins_next[index - 1]) {
            Some(open) => {
                let start = open.body.len();
                open.body.extend(
                    statement
                        .body
                        .iter()
                        .map(|node| node.renumbered(|id| NodeId(start + id.0))),
                );
                // A store names the statement better than the value or edge before it.
                if statement.body.iter().any(|node| {
                    matches!(
                        node,
                        Node::Store {
                            place: Cell::Memory { .. },
                            ..
                        }
                    )
                }) {
                    open.origin = statement.origin;
                }
            }
            None => merged.push(statement),
        }
    }
    for statement in &mut merged {
        let body = forward(&statement.body);
        let is_local = |node: &Node<Cell>| match node.place() {
            Some(Cell::Temporary(temporary)) => local.contains(temporary),
            _ => false,
        };
        statement.body = prune(&body, |_, node| {
            node.has_effects(&pre_statements.operations.list) && !is_local(node)
        });
    }
    merged.retain(|statement| !statement.body.is_empty());
    pre_statements.list = merged;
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
        ) => super::scalar_mapping::same_element(a, b),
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
