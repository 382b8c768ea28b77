//! Decides whether the dependences allow a register kernel, and on which domain.
//!
//! A tile's full range is the depths at which each of its cells has an instance. For `k <= i` and a tile of rows 4 to
//! 7, that is `k <= 4`. The register tile runs the full range for all cells at once, and the edge runs the instances
//! before and after it. So a dependence may end in the full range only if it starts before that, or in the same
//! accumulator. A scalar kernel keeps the order of its main statements' instances, so dependences among those need no
//! such test.

use super::graph::DependenceEdge;
use super::setting::Setting;
use super::{Candidate, Position, Search};
use itertools::Itertools;
use lory_scop::plan::{Kernel, Tree, frame, invert};
use lory_scop::{AccessId, Cond, Expr, StmtId};
use std::rc::Rc;

impl<'a> Search<'a> {
    /// Finds the kernel's domain and the schedule of its edges, if the dependences allow the kernel.
    pub(super) fn complete(&self, at: &Position<'a>, mut kernel: Kernel) -> Option<Candidate> {
        let alike = self.alike_statements(at, &kernel);
        (kernel.main, kernel.domain) = [alike, kernel.main.clone()]
            .into_iter()
            .dedup()
            .find_map(|main| Some((main.clone(), self.convex_domain(at, &kernel, &main)?)))?;
        let edges = &at.level.graph.edges;
        let mut packed = kernel.columns.iter().flat_map(|columns| &columns.packed);
        if !edges
            .iter()
            .all(|edge| self.spares_full_range(at, &kernel, edge))
            || !packed.all(|&read| self.is_steady(at, &kernel, read))
        {
            return None;
        }
        let mut setting = Setting {
            uncharged: 0,
            compact: true,
            tiled: true,
            ..at.setting.clone()
        };
        let sizes = [
            Some(&kernel.rows),
            kernel.columns.as_ref().map(|columns| &columns.dim),
        ];
        for dim in sizes.into_iter().flatten() {
            setting = setting.narrowed(&self.choice_of(at, &dim.schedule), dim.size);
        }
        setting = setting.narrowed(
            &self.choice_of(at, &kernel.depth),
            kernel.rows.size
                + kernel
                    .columns
                    .as_ref()
                    .map_or(0, |columns| columns.dim.size / 2),
        );
        let tiles = at.setting.extents[&kernel.main[0]].iter().product::<u64>() as f64
            / setting.extents[&kernel.main[0]].iter().product::<u64>() as f64;
        let edge = self.best(&Position {
            setting,
            passes: at.passes * tiles,
            ..at.clone()
        })?;
        kernel.edge = edge.tree;
        let copies = kernel.rows.size
            * kernel
                .columns
                .as_ref()
                .map_or(1, |columns| columns.dim.size / columns.lanes);
        let size = edge.size + self.profiles[kernel.main[0].0].size * copies as usize;
        Some(Candidate {
            cycles: self.kernel_cycles(&kernel, at),
            tree: Rc::new(Tree::Kernel(kernel)),
            size,
        })
    }

    fn frame_schedules(at: &Position, kernel: &Kernel, id: StmtId) -> Vec<Expr> {
        at.outer
            .iter()
            .chain(kernel.band())
            .map(|schedule| schedule[&id].clone())
            .collect()
    }

    /// The main statement, and those that do the same at the same point of the frame.
    fn alike_statements(&self, at: &Position, kernel: &Kernel) -> Vec<StmtId> {
        let in_frame = |id: StmtId| {
            let (statement, schedules) = (
                &self.scop.statements[id],
                Search::frame_schedules(at, kernel, id),
            );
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

    /// The constraints of the statements' domains together, if those are disjoint, convex and simple.
    fn convex_domain(&self, at: &Position, kernel: &Kernel, main: &[StmtId]) -> Option<Vec<Expr>> {
        let vars = (0..at.outer.len() + kernel.band().len())
            .map(frame)
            .collect_vec();
        let mut union = self.or_fail(
            self.scop
                .spaces
                .universe(vars.len())
                .and_then(|all| isl::Set::empty(all.get_space()?)),
        )?;
        for &id in main {
            let statement = &self.scop.statements[id];
            let image = self.or_fail(
                self.scop
                    .spaces
                    .relation(
                        &statement.domain,
                        &statement.counters(),
                        &Search::frame_schedules(at, kernel, id),
                    )
                    .and_then(isl::Map::range),
            )?;
            self.or_fail(image.is_disjoint(&union))?.then_some(())?;
            union = self.or_fail(union.union(image))?;
        }
        let hull = self.or_fail(
            union
                .clone()
                .coalesce()
                .and_then(isl::Set::simple_hull)
                .and_then(isl::Set::from_basic_set),
        )?;
        self.or_fail(
            hull.clone()
                .intersect_params(&self.scop.context)
                .and_then(|hull| hull.is_subset(&union)),
        )?
        .then_some(())?;
        let piece = self
            .or_fail(
                hull.gist_params(&self.scop.context)
                    .and_then(|hull| self.scop.spaces.polyhedra(&hull, &vars)),
            )?
            .into_iter()
            .exactly_one()
            .ok()?;
        let constraints = piece.inequalities();
        let unit_dims = &vars[at.outer.len() + usize::from(kernel.columns.is_none())..];
        let is_simple = |constraint: &Expr| {
            unit_dims
                .iter()
                .all(|&var| constraint.coefficient(var).abs() <= 1)
        };
        (!piece.has_existentials() && constraints.iter().all(is_simple)).then_some(constraints)
    }

    /// Whether no pair of `edge` can end in a tile's full range and start there, or in what runs after it.
    fn spares_full_range(&self, at: &Position, kernel: &Kernel, edge: &DependenceEdge) -> bool {
        let (source, target) = edge.ends();
        let from_main = kernel.main.contains(&source);
        if !kernel.main.contains(&target) || (from_main && kernel.columns.is_none()) {
            return true;
        }
        let mut first = Search::frame_schedules(at, kernel, source);
        let mut second = Search::frame_schedules(at, kernel, target)
            .iter()
            .map(Expr::at_target)
            .collect_vec();
        let depth = first.len() - 1;
        std::mem::swap(&mut first[depth], &mut second[depth]);
        let mut both_inside = edge.pairs.and(&kernel.covers(&second));
        if edge.pairs.implies(&kernel.is_active(&first)) {
            both_inside = both_inside.and(&kernel.covers(&first));
        }
        let accesses = &self.scop.statements[target].accesses;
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

    /// Whether no write falls between two reads of one element by `read`.
    fn is_steady(&self, at: &Position, kernel: &Kernel, read: AccessId) -> bool {
        let is_read = |id: StmtId, access: AccessId| {
            let accesses = &self.scop.statements[id].accesses;
            kernel.main.contains(&id)
                && !accesses[access].writes()
                && accesses[access].same_element(&accesses[read])
        };
        let edges = || at.level.graph.edges.iter().map(|edge| edge.dependence);
        !edges().any(|dependence| is_read(dependence.source, dependence.source_access))
            || !edges().any(|dependence| is_read(dependence.target, dependence.target_access))
    }
}
