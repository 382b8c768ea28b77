//! Merges consecutive statements into one. A stored value is forwarded to later loads of its element, and a store that
//! is then overwritten is dropped.

use lory_scop::{Access, AccessId, Node, NodeId, Scop, Statement};

/// All but the accesses and the body are the last statement's. None may have a `Node::Touch`.
pub fn concatenated<'s>(scop: &Scop, parts: impl Iterator<Item = &'s Statement>) -> Statement {
    let join = |first: Statement, second: Statement| {
        let (accesses, nodes) = (first.accesses.len(), first.body.len());
        let shifted = second.body.iter().map(|node| {
            let place = |id: &AccessId| AccessId(accesses + id.0);
            node.map(place, Clone::clone, |id| NodeId(nodes + id.0))
        });
        Statement {
            body: first.body.into_iter().chain(shifted).collect(),
            accesses: [first.accesses, second.accesses].concat(),
            ..second
        }
    };
    let joined = parts.cloned().reduce(join).expect("there is a statement");
    let forwarded = forwarded(joined).pruned(|_, node| node.has_effects(&scop.operations));
    forwarded
        .pruned(|id, node| node.has_effects(&scop.operations) && !is_overwritten(&forwarded, id))
}

/// Uses the stored value in place of each load of the element that was last stored to in its array.
fn forwarded(mut statement: Statement) -> Statement {
    let mut stored: Vec<(&Access, NodeId)> = Vec::new();
    let mut same_as: Vec<NodeId> = Vec::new();
    for (index, node) in statement.body.iter_mut().enumerate() {
        *node = node.renumbered(|operand| same_as[operand.0]);
        same_as.push(NodeId(index));
        match *node {
            Node::Load { place, .. } => {
                let read = &statement.accesses[place];
                if let Some(&(_, value)) = stored.iter().find(|(write, _)| write.same_element(read))
                {
                    same_as[index] = value;
                }
            }
            Node::Store {
                place,
                value,
                guard,
                ..
            } => {
                let write = &statement.accesses[place];
                stored.retain(|(other, _)| other.array != write.array);
                stored.extend(guard.is_none().then_some((write, value)));
            }
            _ => {}
        }
    }
    statement
}

/// Whether node `id` is a store, and the next access to its array is certain to replace what it stores.
fn is_overwritten(statement: &Statement, id: NodeId) -> bool {
    let Node::Store { place, .. } = statement.body[id.0] else {
        return false;
    };
    let (write, mut later) = (
        &statement.accesses[place],
        statement.body[id.0 + 1..].iter(),
    );
    let next = later.find(|node| {
        (node.place()).is_some_and(|&other| statement.accesses[other].array == write.array)
    });
    matches!(next, Some(Node::Store { place, guard: None, .. }) if statement.accesses[*place].same_element(write))
}
