//! Joins the drafts that hand a value to each other within one iteration. No order could part them
//! without a cell for every iteration, and fewer statements are cheaper to schedule.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::{Node, NodeId, prune};

use super::drafts::{Cell, Draft, Drafts, Temporary};

pub fn merge(drafts: &mut Drafts) {
    let mut users: HashMap<Temporary, Vec<(usize, bool)>> = HashMap::new();
    for (index, draft) in drafts.list.iter().enumerate() {
        draft.temporaries().for_each(|(temporary, writes)| {
            users.entry(temporary).or_default().push((index, writes))
        });
    }
    let same_iterations = |a: &Draft, b: &Draft| {
        a.point.domain.loops == b.point.domain.loops
            && a.point.domain.set.plain_is_equal(&b.point.domain.set) == Ok(true)
    };
    let mut joins_next = vec![false; drafts.list.len()];
    let mut local = Vec::new();
    for (&temporary, uses) in users
        .iter()
        .filter(|(temporary, _)| drafts.results.iter().all(|result| result.1 != **temporary))
    {
        let ((first, starts_with_write), (last, _)) = (uses[0], uses[uses.len() - 1]);
        if starts_with_write
            && drafts.list[first..=last]
                .iter()
                .tuple_windows()
                .all(|(a, b)| same_iterations(a, b))
        {
            joins_next[first..last].fill(true);
            local.push(temporary);
        }
    }
    let mut merged: Vec<Draft> = Vec::new();
    for (index, draft) in std::mem::take(&mut drafts.list).into_iter().enumerate() {
        match merged.last_mut().filter(|_| joins_next[index - 1]) {
            Some(open) => {
                let start = open.body.len();
                open.body.extend(
                    draft
                        .body
                        .iter()
                        .map(|node| node.renumbered(|id| NodeId(start + id.0))),
                );
                // A store names the statement better than the value or edge before it.
                if draft.body.iter().any(|node| {
                    matches!(
                        node,
                        Node::Store {
                            place: Cell::Memory { .. },
                            ..
                        }
                    )
                }) {
                    open.origin = draft.origin;
                }
            }
            None => merged.push(draft),
        }
    }
    for draft in &mut merged {
        let body = forward(&draft.body);
        let is_local = |node: &Node<Cell>| match node.place() {
            Some(Cell::Temporary(temporary)) => local.contains(temporary),
            _ => false,
        };
        draft.body = prune(&body, |_, node| {
            node.has_effects(&drafts.operations.list) && !is_local(node)
        });
    }
    merged.retain(|draft| !draft.body.is_empty());
    drafts.list = merged;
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
        (Cell::Memory { site: a, .. }, Cell::Memory { site: b, .. }) => {
            super::homes::same_element(a, b)
        }
        _ => false,
    }
}

fn may_overlap(a: &Cell, b: &Cell) -> bool {
    match (a, b) {
        (Cell::Memory { site: a, .. }, Cell::Memory { site: b, .. }) => {
            itertools::iproduct!(&a.cases, &b.cases).any(|(a, b)| a.1.array == b.1.array)
        }
        _ => same_cell(a, b),
    }
}
