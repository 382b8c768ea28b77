//! What must hold in each iteration of a run. The run ends where the first of these fails.

use lory_scop::Expr;

use crate::graph::NodeId;
use crate::operators::Signedness;

/// `first + step * k`, in the iteration `k` of some loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Progression {
    /// Of invariants.
    pub first: Expr,
    /// Never zero.
    pub step: i64,
}

/// Each node in it is an invariant of 64 bits, or a truth value.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Holds(NodeId),
    /// Both bounds are included.
    Within {
        value: Progression,
        bounds: [NodeId; 2],
        signedness: Signedness,
    },
    Differs {
        value: Progression,
        from: NodeId,
    },
}

impl Condition {
    pub fn nodes(&self) -> Vec<NodeId> {
        match self {
            Condition::Holds(node) => vec![*node],
            Condition::Within { value, bounds, .. } => {
                [&NodeId::all_in(&value.first)[..], bounds].concat()
            }
            Condition::Differs { value, from } => {
                [NodeId::all_in(&value.first), vec![*from]].concat()
            }
        }
    }
}
