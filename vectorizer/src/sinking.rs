//! Moves a store out of an inner loop in which its address does not change, so that only the last one is made.
//!
//! ```text
//! for (j...) if (s > best) back[i] = j;      ->      for (j...) if (s > best) { last = j; found = true; }
//!                                                    if (found) back[i] = last;
//! ```
//!
//! That is sound only behind the alias check, so LLVM has not done it.

use lory_scop::{LoopId, Type};

use crate::graph::{Graph, NodeId, Op, POINTER, Site, VECTOR_LOOP};
use crate::operators::{Cast, Predicate, Signedness};

pub fn sink_stores(mut graph: Graph) -> Graph {
    for store in graph.ids() {
        while let Some(inner) = loop_to_leave(&graph, store) {
            sink(&mut graph, store, inner);
        }
    }
    graph
}

fn loop_to_leave(graph: &Graph, store: NodeId) -> Option<LoopId> {
    let is_store = matches!(graph[store].op, Op::Store(_));
    let inner = (graph[store].site.scope).filter(|&scope| is_store && scope != VECTOR_LOOP)?;
    let base = |access| graph.base_of(graph.address(access));
    let shares_array = |other: NodeId| {
        other != store
            && graph[other].access().is_some()
            && graph.is_within(other, inner)
            && base(other) == base(store)
    };
    let moves = (NodeId::all_in(graph.address(store)).iter()).any(|&id| graph.is_within(id, inner));
    (!moves && !graph.ids().any(shares_array)).then_some(inner)
}

fn sink(graph: &mut Graph, store: NodeId, inner: LoopId) {
    let whole = graph.loop_nodes()[&inner];
    let (value, after) = (graph[store].operands[1], graph[whole].site);
    let guard = graph[store]
        .site
        .guard
        .expect("all in an inner loop has a guard");
    let position = graph[store].site.position;
    let mut sinker = Sinker {
        graph,
        whole,
        guard,
        position,
    };
    let (value, is_stored) = match sinker.graph[guard].op {
        Op::Active(_) if !sinker.graph.is_within(value, inner) => (value, after.guard),
        Op::Active(_) => (
            sinker.after(Op::Final, sinker.graph[store].ty, vec![value, whole]),
            after.guard,
        ),
        _ => {
            let (value, found) = sinker.last_if_any(value);
            let within_entry = after
                .guard
                .map(|entry| sinker.after(Op::Both, Type::BOOL, vec![entry, found]));
            (value, within_entry.or(Some(found)))
        }
    };
    // The store and its address follow all the new nodes, which have the loop's own position.
    let site = Site {
        guard: is_stored,
        position: after.position + 1,
        ..after
    };
    let address = graph.polynomial(graph.address(store).clone(), POINTER, site);
    graph.nodes[store].operands = vec![address, value];
    graph.nodes[store].site = site;
}

/// For a store under `guard`, at `position` in the loop `whole`.
struct Sinker<'a> {
    graph: &'a mut Graph,
    whole: NodeId,
    guard: NodeId,
    position: usize,
}

impl Sinker<'_> {
    fn inside(&mut self, op: Op, ty: Type, operands: Vec<NodeId>, guard: Option<NodeId>) -> NodeId {
        let Op::Loop(inner) = self.graph[self.whole].op else {
            panic!("it is a loop")
        };
        let (scope, position) = (Some(inner), self.position);
        self.graph.push(
            op,
            ty,
            operands,
            Site {
                scope,
                guard,
                position,
            },
        )
    }

    fn after(&mut self, op: Op, ty: Type, operands: Vec<NodeId>) -> NodeId {
        self.graph
            .push(op, ty, operands, self.graph[self.whole].site)
    }

    /// What `value` was when the guard last held, or else `none`.
    fn last(&mut self, value: NodeId, none: NodeId) -> NodeId {
        let (ty, active) = (
            self.graph[value].ty,
            self.graph.masks_around(Some(self.guard)).last(),
        );
        let before = self.inside(Op::Carried, ty, vec![none], active);
        let latest = self.inside(Op::Select, ty, vec![self.guard, value, before], active);
        self.graph.nodes[before].operands.push(latest);
        self.after(Op::Final, ty, vec![latest, self.whole])
    }

    /// The same, and whether the guard ever held.
    fn last_if_any(&mut self, value: NodeId) -> (NodeId, NodeId) {
        let ty = self.graph[value].ty;
        let graph = &mut *self.graph;
        let test = *graph[self.guard]
            .operands
            .last()
            .expect("a mask has a test");
        let compared = graph[test]
            .operands
            .first()
            .map_or(0, |&operand| graph[operand].ty.bytes());
        if !matches!(ty, Type::Int(_)) || ty.bytes() >= compared {
            let (none, never) = (graph.constant(ty, 0), graph.truth(false));
            return (self.last(value, none), self.last(self.guard, never));
        }
        // An integer that is narrower than what picks it is kept as wide as that, with a sign to say that there is none.
        let (wide, no_signed_wrap) = (Type::Int(8 * compared), false);
        let cast = |kind| Op::Cast {
            kind,
            no_signed_wrap,
        };
        let none = graph.constant(wide, -1);
        let extended = self.inside(
            cast(Cast::Extend(Signedness::Unsigned)),
            wide,
            vec![value],
            Some(self.guard),
        );
        let last = self.last(extended, none);
        let found = self.after(
            Op::Compare(Predicate::Less(Signedness::Signed)),
            Type::BOOL,
            vec![none, last],
        );
        (self.after(cast(Cast::Truncate), ty, vec![last]), found)
    }
}
