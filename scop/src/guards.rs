//! Which nodes of a statement matter only where a test of data holds.
//!
//! In `if (a[i] > 0) b[i] = c[i] ^ d`, the load of `c` and the store have a guard. The `xor` has none, since it is
//! harmless anywhere, but only the store uses it, so it can be skipped with them.

use crate::{Node, NodeId, Operation};

/// For each node, the guard under which it runs or is needed.
pub fn needed_under<P>(body: &[Node<P>], operations: &[Operation]) -> Vec<Option<NodeId>> {
    // For each node, the guard that all its users so far share. `None` means no user yet, `Some(None)` no common guard.
    let mut of_users: Vec<Option<Option<NodeId>>> = vec![None; body.len()];
    let mut guards = vec![None; body.len()];
    for (index, node) in body.iter().enumerate().rev() {
        let may_be_skipped = !node.has_effects(operations) && !node.may_raise(operations);
        let inherited = of_users[index]
            .flatten()
            .filter(|guard| guard.0 < index && may_be_skipped);
        guards[index] = node.guard().or(inherited);
        for operand in node.operands() {
            let agrees = of_users[operand.0].is_none_or(|known| known == guards[index]);
            of_users[operand.0] = Some(guards[index].filter(|_| agrees));
        }
    }
    guards
}
