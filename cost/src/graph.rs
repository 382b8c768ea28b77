//! The dependences that no outer loop carries at one level of a schedule, as small polyhedra.
//!
//! A loop carries the pairs of instances that lie in different iterations of it. Only the pairs at distance zero
//! constrain its body: of `a[i][j] = a[i - 1][j] + a[i][j - 1]`, a loop over `i` leaves the dependence along `j`.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::plan::{ScheduleDim, distance};
use lory_scop::dependences::{Dependence, DependenceKind, Dependences};
use lory_scop::{Cond, Expr, Minimum, Polyhedron, Scop, StmtId};
use petgraph::graph::DiGraph;

/// One convex piece of a dependence.
#[derive(Clone)]
pub struct DependenceEdge<'a> {
    pub dependence: &'a Dependence,
    pub pairs: Rc<Polyhedron>,
}

impl DependenceEdge<'_> {
    pub fn ends(&self) -> (StmtId, StmtId) {
        (self.dependence.source, self.dependence.target)
    }

    pub fn along(&self, schedule: &ScheduleDim) -> Expr {
        distance(schedule, self.dependence.source, self.dependence.target)
    }

    pub fn is_reduction(&self) -> bool {
        self.dependence.kind == DependenceKind::Reduction
    }

    /// Whether some pair may have a non-zero distance along `schedule`. `schedule` must be legal, so only a reduction's
    /// distance can be negative.
    pub fn crosses(&self, schedule: &ScheduleDim) -> bool {
        let along = self.along(schedule);
        !self.pairs.excludes(&if self.is_reduction() {
            !Cond::zero(along)
        } else {
            Cond::lt(0, along)
        })
    }
}

#[derive(Clone)]
pub struct Graph<'a> {
    pub edges: Vec<DependenceEdge<'a>>,
}

impl<'a> Graph<'a> {
    pub fn new(scop: &Scop, dependences: &'a Dependences) -> isl::Result<Self> {
        let mut edges = Vec::new();
        for dependence in &dependences.0 {
            edges.extend(
                dependence
                    .polyhedra(scop)?
                    .into_iter()
                    .map(|pairs| DependenceEdge {
                        dependence,
                        pairs: Rc::new(pairs),
                    }),
            );
        }
        Ok(Graph { edges })
    }

    pub fn among(&self, group: &[StmtId]) -> Self {
        let is_inside = |edge: &&DependenceEdge| {
            group.contains(&edge.dependence.source) && group.contains(&edge.dependence.target)
        };
        Graph {
            edges: self.edges.iter().filter(is_inside).cloned().collect(),
        }
    }

    /// The pairs that a loop over `schedule` does not carry.
    pub fn at_distance_zero(&self, schedule: &ScheduleDim) -> Self {
        let narrowed = |edge: &DependenceEdge<'a>| {
            let pairs = edge.pairs.and(&Cond::zero(edge.along(schedule)));
            (!pairs.is_provably_empty()).then(|| DependenceEdge {
                pairs: Rc::new(pairs),
                ..*edge
            })
        };
        Graph {
            edges: self.edges.iter().filter_map(narrowed).collect(),
        }
    }

    /// The least distance along `schedule` between two statements.
    pub fn least_distance(
        &self,
        schedule: &ScheduleDim,
        ends: (StmtId, StmtId),
        with_reductions: bool,
    ) -> Minimum {
        let mut least = Minimum::Empty;
        for edge in self
            .edges
            .iter()
            .filter(|edge| edge.ends() == ends && (with_reductions || !edge.is_reduction()))
        {
            least = least.min(edge.pairs.minimum(&edge.along(schedule)));
            if least == Minimum::Unbounded {
                break;
            }
        }
        least
    }

    /// The strongly connected components of `group`, in an order that respects the edges and is otherwise
    /// the source's.
    pub fn components(
        &self,
        group: &[StmtId],
        is_outside_loops: impl Fn(StmtId) -> bool,
    ) -> Vec<Vec<StmtId>> {
        let links: BTreeSet<(StmtId, StmtId)> =
            self.edges.iter().map(DependenceEdge::ends).collect();
        let mut graph = DiGraph::<StmtId, ()>::new();
        let nodes = group
            .iter()
            .map(|&id| (id, graph.add_node(id)))
            .collect::<std::collections::BTreeMap<_, _>>();
        for (source, target) in &links {
            graph.add_edge(nodes[source], nodes[target], ());
        }
        let members = |component: Vec<_>| {
            component
                .into_iter()
                .map(|node| graph[node])
                .sorted()
                .collect_vec()
        };
        // A statement outside all loops, such as the initialization of a sum, goes first or last if it can. Between two
        // nests, it would keep them from being fused.
        let place = |id: StmtId| match is_outside_loops(id) {
            true if links.iter().all(|&(_, target)| target != id) => Ordering::Less,
            true if links.iter().all(|&(source, _)| source != id) => Ordering::Greater,
            _ => Ordering::Equal,
        };
        let mut waiting = petgraph::algo::tarjan_scc(&graph)
            .into_iter()
            .map(members)
            .sorted_by_key(|component| (place(component[0]), component.clone()))
            .collect_vec();
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let precedes = |a: &[StmtId], b: &[StmtId]| {
                itertools::iproduct!(a, b).any(|(&a, &b)| links.contains(&(a, b)))
            };
            let is_ready = |component: &Vec<StmtId>| {
                !waiting
                    .iter()
                    .any(|other| other != component && precedes(other, component))
            };
            ordered.push(
                waiting.remove(
                    waiting
                        .iter()
                        .position(is_ready)
                        .expect("the components form no cycle"),
                ),
            );
        }
        ordered
    }
}
