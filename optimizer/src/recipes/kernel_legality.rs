//! Decides whether the dependences allow a register kernel, and on which domain.
//!
//! A tile's full range is the depths at which each of its cells has an instance. For `k <= i` and a tile of rows 4 to
//! 7, that is `k <= 4`. The register tile runs the full range for all cells at once, and the edge runs the instances
//! before and after it. So a dependence may end in the full range only if it starts before that, or in the same
//! accumulator. A scalar kernel keeps the order of its main statements' instances, so dependences among those need no
//! such test.

use itertools::Itertools;
use lory_cost::{CostModel, DependenceEdge, Position};
use lory_schedule::plan::{Kernel, frame, invert};
use lory_schedule::steps::convex_domain;
use lory_scop::{AccessId, Cond, Expr, Scop, StmtId};

/// The kernel with its domain and all its main statements, if the dependences allow it.
pub fn completed(
    cost: &CostModel,
    at: &Position,
    mut kernel: Kernel,
) -> isl::Result<Option<Kernel>> {
    let scop = cost.scop;
    let outer = at.outer.iter().collect_vec();
    let candidates = [alike_statements(scop, at, &kernel), kernel.main.clone()];
    for main in candidates.into_iter().dedup() {
        kernel.main = main;
        let Some(domain) = convex_domain(scop, &outer, &kernel)? else {
            continue;
        };
        kernel.domain = domain;
        let edges = &at.level.graph.edges;
        let is_legal = edges
            .iter()
            .all(|edge| spares_full_range(scop, at, &kernel, edge))
            && (cost.packed_references(&kernel))
                .all(|read| is_steady(scop, at, &kernel, read.access));
        return Ok(is_legal.then_some(kernel));
    }
    Ok(None)
}

fn frame_schedules(at: &Position, kernel: &Kernel, id: StmtId) -> Vec<Expr> {
    at.outer
        .iter()
        .chain(kernel.band())
        .map(|schedule| schedule[&id].clone())
        .collect()
}

/// The main statement, and those that do the same at the same point of the frame.
fn alike_statements(scop: &Scop, at: &Position, kernel: &Kernel) -> Vec<StmtId> {
    let in_frame = |id: StmtId| {
        let (statement, schedules) = (&scop.statements[id], frame_schedules(at, kernel, id));
        let counters = invert(
            statement,
            &schedules,
            &(0..schedules.len())
                .map(|dim| frame(dim).into())
                .collect_vec(),
        )?;
        let moved = |expr: &Expr| expr.substitute(&|var| counters.get(&var).cloned());
        let place = |id: &AccessId| {
            (
                *id,
                statement.accesses[*id].array,
                statement.accesses[*id]
                    .subscripts
                    .iter()
                    .flatten()
                    .map(moved)
                    .collect_vec(),
            )
        };
        Some(
            statement
                .body
                .iter()
                .map(|node| node.map(place, moved, |id| id))
                .collect_vec(),
        )
    };
    let (main, body) = (kernel.main[0], in_frame(kernel.main[0]));
    let others = at
        .level
        .group
        .iter()
        .copied()
        .filter(|&id| id != main && body.is_some() && in_frame(id) == body);
    std::iter::once(main).chain(others).collect()
}

/// Whether no pair of `edge` can end in a tile's full range and start there, or in what runs after it.
fn spares_full_range(scop: &Scop, at: &Position, kernel: &Kernel, edge: &DependenceEdge) -> bool {
    let (source, target) = edge.ends();
    let from_main = kernel.main.contains(&source);
    if !kernel.main.contains(&target) || (from_main && kernel.columns.is_none()) {
        return true;
    }
    let mut first = frame_schedules(at, kernel, source);
    let mut second = frame_schedules(at, kernel, target)
        .iter()
        .map(Expr::at_target)
        .collect_vec();
    let depth = first.len() - 1;
    std::mem::swap(&mut first[depth], &mut second[depth]);
    let mut both_inside = edge.pairs.and(&kernel.covers(&second));
    if edge.pairs.implies(&kernel.is_active(&first)) {
        both_inside = both_inside.and(&kernel.covers(&first));
    }
    let accesses = &scop.statements[target].accesses;
    let is_accumulator = |id: AccessId| {
        accesses
            .iter()
            .any(|write| write.writes() && write.same_element(&accesses[id]))
    };
    let (written, read) = (edge.dependence.source_access, edge.dependence.target_access);
    if from_main && is_accumulator(read) && accesses[written].same_element(&accesses[read]) {
        return kernel.band()[..2]
            .iter()
            .all(|schedule| both_inside.implies(&Cond::zero(edge.along(schedule))));
    }
    both_inside.is_provably_empty()
}

/// Whether the values that `read` loads may be packed. A write between two reads of one element would show as both a
/// dependence from the read and one to it, so one of those must be absent.
fn is_steady(scop: &Scop, at: &Position, kernel: &Kernel, read: AccessId) -> bool {
    let is_read = |id: StmtId, access: AccessId| {
        let accesses = &scop.statements[id].accesses;
        kernel.main.contains(&id)
            && !accesses[access].writes()
            && accesses[access].same_element(&accesses[read])
    };
    let edges = || at.level.graph.edges.iter().map(|edge| edge.dependence);
    !edges().any(|dependence| is_read(dependence.source, dependence.source_access))
        || !edges().any(|dependence| is_read(dependence.target, dependence.target_access))
}
