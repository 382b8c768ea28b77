//! The dependences within each array, between the iterations that share a vector.

use itertools::Itertools;
use lory_scop::Expr;

use super::{ArrayId, ClusterId, Memory, Scratch};
use crate::Refusal;
use crate::graph::{Graph, NodeId};
use crate::variance::Variance;

/// Between two accesses, of which the first comes first in the body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dependence {
    pub within_lane: bool,
    /// From the first to the second in a later lane.
    pub forward: bool,
    /// From the second to the first in a later lane.
    pub backward: bool,
}

/// How the lanes keep out of each other's way, in those clusters of an array that have one stride.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Each cluster keeps a vector's length from the others. Distances within one are known.
    Apart,
    /// All that an iteration touches fits in one stride.
    Rows,
    /// The same, modulo a pitch that has room for all lanes: each has a column of a matrix.
    Columns { pitch: Expr },
}

#[derive(Debug)]
pub struct Family {
    pub clusters: Vec<ClusterId>,
    pub layout: Layout,
}

pub struct Dependences {
    lanes: u32,
    /// The groups of clusters with one array and one stride, at least one of them written. The run-time check keeps what
    /// each group writes apart from the array's other clusters.
    pub families: Vec<Family>,
    /// Written arrays that are indexed by data, so that any two accesses may meet.
    unordered: Vec<ArrayId>,
}

const WITHIN_LANE: Dependence = Dependence {
    within_lane: true,
    forward: false,
    backward: false,
};

impl Dependences {
    pub fn of(
        graph: &Graph,
        memory: &Memory,
        variance: &Variance,
        lanes: u32,
    ) -> Result<Self, Refusal> {
        let (mut families, mut unordered) = (Vec::new(), Vec::new());
        for id in memory.array_ids().filter(|&id| memory.arrays[id].writes) {
            let array = &memory.arrays[id];
            let mut variables =
                (array.clusters.iter()).flat_map(|&cluster| &memory.clusters[cluster].variables);
            match array.scratch {
                Some(Scratch::Shared) => {
                    let mut guards = memory
                        .accesses(id)
                        .filter_map(|access| graph[access].site.guard);
                    if guards.any(|guard| variance.varies(guard)) {
                        return Err(Refusal::CarriedThroughInnerLoop);
                    }
                }
                Some(Scratch::Local { .. }) => {}
                None if variables.any(|&variable| variance.varies(variable)) => unordered.push(id),
                None => {
                    let stride = |cluster: &ClusterId| &memory.clusters[*cluster].stride;
                    let sorted = array.clusters.iter().copied().sorted_by_key(stride);
                    for (_, clusters) in &sorted.chunk_by(stride) {
                        let clusters = clusters.collect_vec();
                        if clusters
                            .iter()
                            .any(|&cluster| memory.clusters[cluster].writes)
                        {
                            let layout = layout(memory, &clusters, lanes)?;
                            families.push(Family { clusters, layout });
                        }
                    }
                }
            }
        }
        Ok(Dependences {
            lanes,
            families,
            unordered,
        })
    }

    /// Nothing if the two accesses are independent once the run-time check has passed. They may be the same access.
    pub fn between(&self, graph: &Graph, memory: &Memory, pair: [NodeId; 2]) -> Option<Dependence> {
        let [a, b] = pair.map(|id| memory.references[&id]);
        let cluster = &memory.clusters[a.cluster];
        if !(a.writes || b.writes) || cluster.array != memory.clusters[b.cluster].array {
            return None;
        }
        if self.unordered.contains(&cluster.array) {
            return Some(Dependence {
                within_lane: true,
                forward: true,
                backward: true,
            });
        }
        if memory.arrays[cluster.array].scratch.is_some() {
            return Some(WITHIN_LANE);
        }
        let family = self
            .families
            .iter()
            .find(|family| family.clusters.contains(&a.cluster))?;
        let is_same_scope = graph[pair[0]].site.scope == graph[pair[1]].site.scope;
        let meets_in_lane = match &family.layout {
            _ if !family.clusters.contains(&b.cluster) => false,
            Layout::Apart if a.cluster != b.cluster => false,
            Layout::Apart => {
                let stride = cluster.stride.constant_term();
                let later = 1..i128::from(self.lanes);
                let found = Dependence {
                    within_lane: a.overlaps(b, 0),
                    forward: later
                        .clone()
                        .any(|distance| a.overlaps(b, stride * distance)),
                    backward: later
                        .clone()
                        .any(|distance| b.overlaps(a, stride * distance)),
                };
                return Some(found).filter(|&found| found != Dependence::default());
            }
            Layout::Rows => a.cluster != b.cluster || !is_same_scope || a.overlaps(b, 0),
            Layout::Columns { pitch } => {
                let wraps = |offset| within_pitch(offset, pitch) - offset;
                let is_walked = |id| !column_variables(memory, id).is_empty();
                is_walked(a.cluster)
                    || is_walked(b.cluster)
                    || a.overlaps(b, wraps(b.offset) - wraps(a.offset))
            }
        };
        meets_in_lane.then_some(WITHIN_LANE)
    }
}

/// The variables of a cluster that move it within its column, and not along it.
pub fn column_variables(memory: &Memory, id: ClusterId) -> Vec<NodeId> {
    let cluster = &memory.clusters[id];
    let is_small = |&variable: &NodeId| {
        let slope = cluster.slope(variable).as_constant();
        slope.is_some_and(|slope| slope.abs() < cluster.stride.constant_term().abs())
    };
    cluster.variables.iter().copied().filter(is_small).collect()
}

/// `offset` modulo a pitch that is constant, as near to zero as can be.
pub fn within_pitch(offset: i128, pitch: &Expr) -> i128 {
    match pitch.as_constant().map(i128::abs) {
        Some(pitch) => (offset + pitch / 2).rem_euclid(pitch) - pitch / 2,
        None => offset,
    }
}

/// The layout that the run-time check is to confirm. Refuses one that it never would.
fn layout(memory: &Memory, clusters: &[ClusterId], lanes: u32) -> Result<Layout, Refusal> {
    let all = || clusters.iter().map(|&cluster| &memory.clusters[cluster]);
    let Some(stride) = memory.clusters[clusters[0]]
        .stride
        .as_constant()
        .map(i128::abs)
    else {
        return Ok(Layout::Rows);
    };
    let slopes = all().flat_map(|cluster| {
        cluster
            .variables
            .iter()
            .map(|&variable| cluster.slope(variable))
    });
    let slopes = slopes.collect_vec();
    if slopes.is_empty() {
        return Ok(Layout::Apart);
    }
    let is_long = |slope: &&Expr| {
        slope
            .as_constant()
            .is_none_or(|slope| slope.abs() >= stride)
    };
    let shortest = |slope: &&Expr| (slope.size(), slope.content());
    let pitch = slopes.iter().filter(is_long).min_by_key(shortest);
    let references = all()
        .flat_map(|cluster| &cluster.members)
        .map(|member| memory.references[member]);
    let ends = references.flat_map(|reference| {
        let offset = pitch.map_or(reference.offset, |pitch| {
            within_pitch(reference.offset, pitch)
        });
        [offset, offset + reference.bytes]
    });
    let fits = ends
        .minmax()
        .into_option()
        .is_some_and(|(first, end)| end - first <= stride);
    let has_room = pitch
        .and_then(Expr::as_constant)
        .is_none_or(|pitch| pitch.abs() >= stride * i128::from(lanes));
    match pitch {
        _ if !fits || !has_room => Err(Refusal::CarriedThroughInnerLoop),
        Some(pitch) => Ok(Layout::Columns {
            pitch: pitch.clone(),
        }),
        None => Ok(Layout::Rows),
    }
}
