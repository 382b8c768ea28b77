//! Where each cluster's elements are, in values from before the vector loop.

use super::invariants::Invariants;
use crate::code::{Builder, Value};
use crate::graph::{Graph, NodeId};
use crate::memory::Cluster;

/// The address `origin + stride * iteration + slopes * variables + scale * offset + lane_bytes * lane`.
#[derive(Clone)]
pub struct Place {
    /// A pointer, or else the bytes from `pointer`.
    pub origin: Value,
    /// The cluster's base, if that changes within the loop.
    pub pointer: Option<NodeId>,
    pub stride: Value,
    pub slopes: Vec<(NodeId, Value)>,
    /// Above one for a scratch array, where the lanes' copies of an element lie side by side.
    pub scale: i128,
    pub lane_bytes: i128,
}

impl Place {
    pub fn of(
        code: &mut Builder,
        invariants: &mut Invariants,
        graph: &Graph,
        cluster: &Cluster,
    ) -> Place {
        let fixed = (cluster.address)
            .filter(|term| !term.mentions(&|var| !graph[NodeId::of_var(var)].is_invariant()));
        let pointer = graph
            .base_of(&cluster.address)
            .filter(|&base| !graph[base].is_invariant());
        let numbers = cluster
            .variables
            .iter()
            .filter(|&&variable| Some(variable) != pointer);
        Place {
            origin: match pointer {
                Some(_) => invariants.number(code, &fixed),
                None => invariants.address(code, &fixed),
            },
            pointer,
            stride: invariants.number(code, &cluster.stride),
            slopes: numbers
                .map(|&variable| (variable, invariants.number(code, &cluster.slope(variable))))
                .collect(),
            scale: 1,
            lane_bytes: 0,
        }
    }
}
