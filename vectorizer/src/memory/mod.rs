//! The body's accesses, sorted by what can be told of their distances.
//!
//! An *array* is all that is reached from one pointer. A *cluster* is those of its accesses whose addresses differ by
//! constants, such as `u[c - 1]` and `u[c + 1]`, or the fields of one structure.

pub mod bounds;
pub mod dependences;
pub mod separation;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use lory_scop::{Expr, index_type};

use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::{Aliases, Refusal};

index_type!(ArrayId => Array);
index_type!(ClusterId => Cluster);

/// A larger stack slot is copied for each lane as any other scratch array is, on the heap.
const MAX_LOCAL_BYTES: u32 = 2048;
/// Keeps the length of a range far from overflow.
const MAX_OFFSET: u128 = 1 << 40;
/// An address between two accessed ones cannot fault if those are at most a page apart.
const PAGE_BYTES: i128 = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub cluster: ClusterId,
    /// From the cluster's address.
    pub offset: i128,
    pub bytes: i128,
    pub writes: bool,
}

#[derive(Debug)]
pub struct Cluster {
    pub array: ArrayId,
    /// Without a constant term.
    pub address: Expr,
    /// The bytes that it moves by from one iteration of the vector loop to the next.
    pub stride: Expr,
    /// What else it depends on: data, and the counters of inner loops.
    pub variables: Vec<NodeId>,
    pub members: Vec<NodeId>,
    /// The offsets of its first byte, and of the one after its last.
    pub span: [i128; 2],
    pub writes: bool,
}

#[derive(Debug)]
pub struct Array {
    pub base: NodeId,
    /// Its loads have moved before the loop. Other accesses through the same pointer are another array.
    pub is_hoisted: bool,
    pub clusters: Vec<ClusterId>,
    pub writes: bool,
    pub scratch: Option<Scratch>,
}

/// An array that each iteration fills before it reads it, so that each lane gets a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scratch {
    /// A stack slot that lasts for one iteration.
    Local { bytes: u32 },
    /// Any other. A dry run of its accesses must show that no iteration reads what an earlier one wrote, and the last
    /// lane's copy is written back.
    Shared,
}

pub struct Memory {
    pub references: BTreeMap<NodeId, Reference>,
    pub clusters: Vec<Cluster>,
    pub arrays: Vec<Array>,
}

impl Reference {
    /// Whether `other` meets it, with its address moved by `shift`.
    pub fn overlaps(self, other: Reference, shift: i128) -> bool {
        self.offset < other.offset + shift + other.bytes
            && other.offset + shift < self.offset + self.bytes
    }
}

impl Cluster {
    /// The bytes that it moves by as `variable` grows by one.
    pub fn slope(&self, variable: NodeId) -> Expr {
        (self.address.slope(variable.var())).expect("an address is affine in all that changes")
    }
}

impl Memory {
    /// Of the accesses among `live`.
    pub fn of(
        graph: &Graph,
        live: &BTreeSet<NodeId>,
        aliases: &dyn Aliases,
    ) -> Result<Memory, Refusal> {
        let mut memory = Memory {
            references: BTreeMap::new(),
            clusters: Vec::new(),
            arrays: Vec::new(),
        };
        let mut known = HashMap::new();
        for &id in live.iter().filter(|&&id| graph[id].access().is_some()) {
            let offset = graph.address(id).constant_term();
            if offset.unsigned_abs() > MAX_OFFSET {
                return Err(Refusal::UnknownAddress);
            }
            let key = (graph.address(id) - offset, graph[id].is_invariant());
            let cluster = match known.get(&key) {
                Some(&cluster) => cluster,
                None => memory.add_cluster(graph, key.0.clone(), key.1)?,
            };
            known.insert(key, cluster);
            memory.add_reference(
                id,
                Reference {
                    cluster,
                    offset,
                    bytes: graph[id].ty.bytes().into(),
                    writes: matches!(graph[id].op, Op::Store(_)),
                },
            );
        }
        for array in memory.array_ids() {
            memory.arrays[array].scratch = memory.scratch(graph, array, aliases);
        }
        Ok(memory)
    }

    fn add_cluster(
        &mut self,
        graph: &Graph,
        address: Expr,
        is_hoisted: bool,
    ) -> Result<ClusterId, Refusal> {
        let base = graph.base_of(&address).ok_or(Refusal::UnknownAddress)?;
        let is_same = |array: &Array| (array.base, array.is_hoisted) == (base, is_hoisted);
        let array = ArrayId(
            self.arrays
                .iter()
                .position(is_same)
                .unwrap_or(self.arrays.len()),
        );
        if array.0 == self.arrays.len() {
            self.arrays.push(Array {
                base,
                is_hoisted,
                clusters: Vec::new(),
                writes: false,
                scratch: None,
            });
        }
        let changing =
            (NodeId::all_in(&address).into_iter()).filter(|&id| !graph[id].is_invariant());
        let (iteration, variables): (Vec<_>, Vec<_>) =
            changing.partition(|&id| graph[id].op == Op::Counter(VECTOR_LOOP));
        let mut cluster = Cluster {
            array,
            address,
            stride: 0.into(),
            variables,
            members: Vec::new(),
            span: [i128::MAX, i128::MIN],
            writes: false,
        };
        cluster.stride = iteration
            .iter()
            .map(|&counter| cluster.slope(counter))
            .sum();
        self.arrays[array]
            .clusters
            .push(ClusterId(self.clusters.len()));
        self.clusters.push(cluster);
        Ok(ClusterId(self.clusters.len() - 1))
    }

    fn add_reference(&mut self, id: NodeId, reference: Reference) {
        let cluster = &mut self.clusters[reference.cluster];
        let [first, end] = cluster.span;
        cluster.span = [
            first.min(reference.offset),
            end.max(reference.offset + reference.bytes),
        ];
        cluster.members.push(id);
        cluster.writes |= reference.writes;
        self.arrays[cluster.array].writes |= reference.writes;
        self.references.insert(id, reference);
    }

    fn scratch(&self, graph: &Graph, id: ArrayId, aliases: &dyn Aliases) -> Option<Scratch> {
        let array = &self.arrays[id];
        let bytes = self.element_bytes(id);
        let is_element = |access: NodeId| {
            let offset = graph.address(access) - array.base.var();
            self.references[&access].bytes == bytes && offset.content() % bytes == 0
        };
        if !array.writes || !self.accesses(id).all(is_element) {
            return None;
        }
        let local = (graph.locals.iter()).find(|&&(slot, bytes)| {
            graph[array.base].op == Op::Input(slot) && bytes <= MAX_LOCAL_BYTES
        });
        let is_alone = || {
            (self.array_ids())
                .all(|other| other == id || !self.may_share_object(graph, [id, other], aliases))
        };
        if let Some(&(_, bytes)) = local.filter(|_| is_alone()) {
            return Some(Scratch::Local { bytes });
        }
        let clusters = || {
            array
                .clusters
                .iter()
                .map(|&cluster| &self.clusters[cluster])
        };
        let is_counter = |&variable: &NodeId| matches!(graph[variable].op, Op::Counter(_));
        let stays = clusters()
            .all(|cluster| cluster.stride.is_zero() && cluster.variables.iter().all(is_counter));
        let is_walked = clusters().any(|cluster| !cluster.variables.is_empty());
        // The dry run would fail where the first store overwrites what has been read before it, in the same iteration of
        // an inner loop or in the one before.
        let position = |access: &NodeId| graph[*access].site.position;
        let store = (self
            .accesses(id)
            .filter(|access| self.references[access].writes))
        .min_by_key(position)?;
        let stored = self.cluster_of(store);
        let is_overwritten = |load: NodeId| {
            let ahead = graph.address(load) - graph.address(store);
            ahead.is_zero()
                || stored
                    .variables
                    .iter()
                    .any(|&counter| ahead == stored.slope(counter))
        };
        let is_update = (self.accesses(id))
            .any(|load| position(&load) < position(&store) && is_overwritten(load));
        (stays && is_walked && !is_update).then_some(Scratch::Shared)
    }

    pub fn array_ids(&self) -> impl Iterator<Item = ArrayId> + Clone + use<> {
        (0..self.arrays.len()).map(ArrayId)
    }

    pub fn accesses(&self, array: ArrayId) -> impl Iterator<Item = NodeId> + Clone {
        let clusters = self.arrays[array].clusters.iter();
        clusters.flat_map(|&cluster| self.clusters[cluster].members.iter().copied())
    }

    pub fn cluster_of(&self, access: NodeId) -> &Cluster {
        &self.clusters[self.references[&access].cluster]
    }

    pub fn array_of(&self, access: NodeId) -> &Array {
        &self.arrays[self.cluster_of(access).array]
    }

    /// Whether `id` is a live access to an array that the loop writes.
    pub fn is_written(&self, id: NodeId) -> bool {
        self.references.contains_key(&id) && self.array_of(id).writes
    }

    /// The size of a scratch array's elements.
    pub fn element_bytes(&self, array: ArrayId) -> i128 {
        let any = self.accesses(array).next().expect("an array has an access");
        self.references[&any].bytes
    }

    fn may_share_object(&self, graph: &Graph, arrays: [ArrayId; 2], aliases: &dyn Aliases) -> bool {
        match arrays.map(|array| graph.object(&graph[self.arrays[array].base])) {
            [Some(a), Some(b)] => aliases.may_share_object(a, b),
            _ => true,
        }
    }

    /// Whether one of two arrays may be written where the other is accessed.
    pub fn may_conflict(&self, graph: &Graph, [a, b]: [ArrayId; 2], aliases: &dyn Aliases) -> bool {
        let instruction = |id: NodeId| graph[id].access().expect("it is an access").instruction;
        let writes_over = |written: ArrayId, other: ArrayId| {
            let mut stores = self
                .accesses(written)
                .filter(|store| self.references[store].writes);
            stores.any(|store| {
                (self.accesses(other))
                    .any(|access| aliases.may_touch(instruction(store), instruction(access)))
            })
        };
        (self.arrays[a].writes || self.arrays[b].writes)
            && self.may_share_object(graph, [a, b], aliases)
            && (writes_over(a, b) || writes_over(b, a))
    }

    /// Whether each iteration touches the bytes around a guarded `load`, so that it needs no mask.
    pub fn is_always_readable(&self, graph: &Graph, load: NodeId) -> bool {
        let wanted = self.references[&load];
        let is_near = |side: i128| {
            self.is_always_accessed(graph, load, |other| {
                let gap = match side {
                    -1 => wanted.offset - other.offset,
                    _ => other.offset + other.bytes - wanted.offset - wanted.bytes,
                };
                (0..PAGE_BYTES / 2).contains(&gap)
            })
        };
        is_near(-1) && is_near(1)
    }

    /// Whether each iteration writes the element of a guarded `store` somewhere. Writing it once more then makes
    /// no data race.
    pub fn is_always_written(&self, graph: &Graph, store: NodeId) -> bool {
        let wanted = self.references[&store];
        self.is_always_accessed(graph, store, |other| {
            other.writes && (other.offset, other.bytes) == (wanted.offset, wanted.bytes)
        })
    }

    /// Whether each iteration makes one of the accesses in the cluster of `access` that `counts` accepts.
    fn is_always_accessed(
        &self,
        graph: &Graph,
        access: NodeId,
        counts: impl Fn(Reference) -> bool,
    ) -> bool {
        let cluster = self.cluster_of(access);
        if !cluster.variables.is_empty() {
            return false;
        }
        let members = (cluster.members.iter()).filter(|member| counts(self.references[member]));
        let mut guards = members
            .map(|&member| graph[member].site.guard)
            .collect_vec();
        // Accesses under both `around && test` and `around && !test` count as one under `around`.
        let mut sides = HashSet::new();
        while let Some(guard) = guards.pop() {
            let Some(guard) = guard else { return true };
            let inner = match (&graph[guard].op, &graph[guard].operands[..]) {
                (Op::Both, &[around, test]) => Some((Some(around), test)),
                _ => None,
            };
            for (around, test) in inner.into_iter().chain([(None, guard)]) {
                let (test, holds) = match graph[test].op {
                    Op::Not => (graph[test].operands[0], false),
                    _ => (test, true),
                };
                if sides.insert((around, test, holds)) && sides.contains(&(around, test, !holds)) {
                    guards.push(around);
                }
            }
        }
        false
    }
}
