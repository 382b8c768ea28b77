//! The alias check: which ranges of memory a run must keep apart, and in which round each test is made.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::bounds::{Stages, steering_loads};
use super::dependences::{Dependences, Layout};
use super::{ArrayId, ClusterId, Memory, Scratch};
use crate::graph::NodeId;
use crate::operators::Signedness;
use crate::specialize::Specialized;
use crate::{Aliases, Refusal};

pub const ERRNO_BYTES: i128 = 4;

/// The hull of some clusters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub clusters: Vec<ClusterId>,
    /// It covers one vector of iterations, and not the run. That is enough between clusters that move together.
    pub is_one_vector: bool,
}

#[derive(Debug)]
pub enum Test {
    /// In each pair, the two do not overlap.
    Apart(Vec<[Span; 2]>),
    /// The family with this index has its layout.
    Layout(usize),
    NotErrno(Span),
}

#[derive(Debug, Default)]
pub struct Round {
    pub scanned: Vec<(NodeId, Signedness)>,
    pub tests: Vec<Test>,
}

/// The pairs of arrays that LLVM cannot tell apart.
pub fn conflicts(body: &Specialized, memory: &Memory, aliases: &dyn Aliases) -> Vec<[ArrayId; 2]> {
    let pairs = memory.array_ids().tuple_combinations().map(|(a, b)| [a, b]);
    pairs
        .filter(|&pair| memory.may_conflict(&body.graph, pair, aliases))
        .collect()
}

pub fn rounds(
    body: &Specialized,
    memory: &Memory,
    dependences: &Dependences,
    conflicts: &[[ArrayId; 2]],
    aliases: &dyn Aliases,
) -> Result<Vec<Round>, Refusal> {
    let mut planner = Planner {
        memory,
        stages: Stages::new(body, memory),
        rounds: BTreeMap::new(),
    };
    let mut between_arrays: BTreeMap<usize, Vec<[Span; 2]>> = BTreeMap::new();
    for &[a, b] in conflicts {
        if is_certain_overlap(memory, [a, b]) {
            return Err(Refusal::NoRun);
        }
        for (a, b) in planner
            .spans(a)?
            .into_iter()
            .cartesian_product(planner.spans(b)?)
        {
            let stage = planner.stage(&[&a.clusters[..], &b.clusters].concat())?;
            between_arrays.entry(stage).or_default().push([a, b]);
        }
    }
    for (stage, pairs) in between_arrays {
        planner.add(stage, Test::Apart(pairs));
    }
    for index in 0..dependences.families.len() {
        planner.separate_family(dependences, index)?;
    }
    for array in memory.array_ids() {
        if memory.arrays[array].scratch == Some(Scratch::Shared) {
            planner.stage(&memory.arrays[array].clusters)?;
        }
        if may_be_errno(body, memory, array, aliases) {
            for span in planner.spans(array)? {
                let stage = planner.stage(&span.clusters)?;
                planner.add(stage, Test::NotErrno(span));
            }
        }
    }
    planner.check_steering(body, conflicts)?;
    Ok(planner.rounds.into_values().collect())
}

struct Planner<'a> {
    memory: &'a Memory,
    stages: Stages<'a>,
    rounds: BTreeMap<usize, Round>,
}

impl Planner<'_> {
    fn add(&mut self, stage: usize, test: Test) {
        self.rounds.entry(stage).or_default().tests.push(test);
    }

    /// The round by which the ranges of `clusters` are known. Asks for their scans.
    fn stage(&mut self, clusters: &[ClusterId]) -> Result<usize, Refusal> {
        let mut latest = 0;
        for &cluster in clusters {
            let stage = self
                .stages
                .of_cluster(cluster)
                .ok_or(Refusal::UnboundedAccess)?;
            let scanned = &mut self.rounds.entry(stage).or_default().scanned;
            for value in self.stages.scanned(cluster) {
                if !scanned.contains(&value) {
                    scanned.push(value);
                }
            }
            latest = latest.max(stage);
        }
        Ok(latest)
    }

    /// One for each stage that the array has clusters of.
    fn spans(&mut self, array: ArrayId) -> Result<Vec<Span>, Refusal> {
        let mut by_stage: BTreeMap<usize, Vec<ClusterId>> = BTreeMap::new();
        for &cluster in &self.memory.arrays[array].clusters {
            by_stage
                .entry(self.stage(&[cluster])?)
                .or_default()
                .push(cluster);
        }
        let span = |clusters| Span {
            clusters,
            is_one_vector: false,
        };
        Ok(by_stage.into_values().map(span).collect())
    }

    fn separate_family(&mut self, dependences: &Dependences, index: usize) -> Result<(), Refusal> {
        let (memory, family) = (self.memory, &dependences.families[index]);
        let writes = |cluster: ClusterId| memory.clusters[cluster].writes;
        let pair = |clusters: [ClusterId; 2], is_one_vector| {
            clusters.map(|cluster| Span {
                clusters: vec![cluster],
                is_one_vector,
            })
        };
        if family.layout == Layout::Apart {
            let pairs = family.clusters.iter().copied().tuple_combinations();
            let pairs = pairs.filter(|&(a, b)| writes(a) || writes(b));
            self.add(
                0,
                Test::Apart(pairs.map(|(a, b)| pair([a, b], true)).collect()),
            );
        } else {
            let stage = self.stage(&family.clusters)?;
            self.add(stage, Test::Layout(index));
        }
        let array = &memory.arrays[memory.clusters[family.clusters[0]].array];
        let others = array
            .clusters
            .iter()
            .filter(|other| !family.clusters.contains(other));
        let written = family.clusters.iter().filter(|&&cluster| writes(cluster));
        for (&cluster, &other) in written.cartesian_product(others) {
            let stage = self.stage(&[cluster, other])?;
            self.add(stage, Test::Apart(vec![pair([cluster, other], false)]));
        }
        Ok(())
    }

    /// A store whose range is found by a scan must not be able to change what any scan relies on.
    fn check_steering(
        &mut self,
        body: &Specialized,
        conflicts: &[[ArrayId; 2]],
    ) -> Result<(), Refusal> {
        let memory = self.memory;
        let scanned = self.rounds.values().flat_map(|round| &round.scanned);
        let steering = steering_loads(&body.graph, scanned.map(|&(value, _)| value));
        let steering: BTreeSet<ArrayId> = steering
            .iter()
            .map(|&load| memory.cluster_of(load).array)
            .collect();
        for (written, other) in conflicts.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
            let is_late = |&cluster: &ClusterId| {
                memory.clusters[cluster].writes && self.stages.of_cluster(cluster) != Some(0)
            };
            let steers = steering.contains(&other) || memory.arrays[other].is_hoisted;
            if steers && memory.arrays[written].clusters.iter().any(is_late) {
                return Err(Refusal::UnboundedAccess);
            }
        }
        Ok(())
    }
}

/// Whether the arrays' ranges always overlap, so that the check could never pass. That happens where a loop stores to one
/// field of a structure, and the loads of the fields on both sides of it are hoisted.
fn is_certain_overlap(memory: &Memory, arrays: [ArrayId; 2]) -> bool {
    let [a, b] = arrays.map(|array| {
        memory.arrays[array]
            .clusters
            .iter()
            .map(|&id| &memory.clusters[id])
    });
    (a.cartesian_product(b))
        .any(|(a, b)| a.address == b.address && a.span[0] < b.span[1] && b.span[0] < a.span[1])
}

/// Whether the check must keep `array` apart from `errno`. That is a single `int`, so an array is exempt if an unguarded
/// access moves on by at least that size in each iteration.
fn may_be_errno(
    body: &Specialized,
    memory: &Memory,
    array: ArrayId,
    aliases: &dyn Aliases,
) -> bool {
    let graph = &body.graph;
    let calls = (graph.ids().filter(|&id| graph.sets_errno(id)))
        .filter_map(|id| graph.operation(id))
        .collect_vec();
    let is_walked = |access: NodeId| {
        let stride = memory.cluster_of(access).stride.as_constant();
        graph[access].site.guard.is_none()
            && stride.is_some_and(|stride| stride.abs() >= ERRNO_BYTES)
    };
    let may_be_it = |access: NodeId| {
        let instruction = graph[access].access().expect("it is an access").instruction;
        memory.references[&access].bytes <= ERRNO_BYTES
            && (calls.iter()).any(|call| aliases.may_touch(call.template, instruction))
    };
    !matches!(memory.arrays[array].scratch, Some(Scratch::Local { .. }))
        && memory.accesses(array).any(may_be_it)
        && !memory.accesses(array).any(is_walked)
}
