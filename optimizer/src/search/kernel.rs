//! Register kernels for bands with reuse or recurrences: any statement that accumulates along one
//! dimension and is fed along two others, and any two-dimensional recurrence.

use std::rc::Rc;

use itertools::Itertools;
use lory_scop::dependences::DependenceKind;
use lory_scop::plan::{Columns, Kernel, Row, TileDim, Tree, frame, invert};
use lory_scop::{AccessId, Cond, Expr, Minimum, Node, OperationClass, StmtId, Var};

use super::cost::{Setting, Shape};
use super::graph::Edge;
use super::profile::{Profile, Reference, Stride};
use super::rows::{Choice, Freedom};
use super::{Candidate, Position, Search};

/// What the packed operands may take of the stack.
const PANEL_BYTES: u32 = 22 * 1024;

const MAX_ROWS: u32 = 8;
const MAX_VECTORS: u32 = 4;
const MAX_BODY_SIZE: usize = 64;

impl<'a> Search<'a> {
    pub(super) fn kernels(&self, at: &Position<'a>) -> Vec<Candidate> {
        let main = self.anchor(&at.level);
        let (profile, dims) = (&self.profiles[main.0], at.level.free_dims(main).collect_vec());
        let holds_temporary = self
            .temporaries
            .iter()
            .any(|(_, users, _)| !users.is_empty() && users.iter().all(|user| at.level.group.contains(user)));
        let has_one_part = at.level.parts().len() == 1;
        if holds_temporary
            || !has_one_part
            || profile.size > MAX_BODY_SIZE
            || dims.iter().any(|dim| profile.windows >> dim & 1 == 1)
        {
            return Vec::new();
        }
        let shapes = dims.iter().copied().permutations(dims.len()).filter_map(|order| match order[..] {
            [rows, columns, depth] => self.vector_kernel(at, main, [rows, columns, depth]),
            [rows, depth] if rows < depth => self.scalar_kernel(at, main, rows, depth),
            _ => None,
        });
        let cheapest = shapes
            .map(|kernel| (self.kernel_cycles(&kernel, at), kernel))
            .sorted_by(|a, b| a.0.total_cmp(&b.0));
        let completed = |(_, kernel): (f64, Kernel)| {
            self.complete(at, kernel.clone()).or_else(|| self.complete(at, Search::delayed(at, kernel)?))
        };
        cheapest.into_iter().find_map(completed).into_iter().collect()
    }

    /// With the main statement one step deeper, so that what starts an accumulator comes before its range.
    fn delayed(at: &Position, mut kernel: Kernel) -> Option<Kernel> {
        let main = kernel.main[0];
        kernel.depth.insert(main, &kernel.depth[&main] + 1);
        let is_forward = |edge: &Edge| edge.pairs.implies(&Cond::non_negative(edge.along(&kernel.depth)));
        (at.level.group.len() > 1 && at.level.graph.edges.iter().all(is_forward)).then_some(kernel)
    }

    fn band_row(
        &self,
        at: &Position<'a>,
        main: StmtId,
        dim: usize,
        skew: Option<(&Row, i128)>,
    ) -> Option<Choice> {
        self.find_row(&at.level, main, dim, Freedom::Band(skew))
    }

    fn bare_kernel(main: StmtId, rows: TileDim, columns: Option<Columns>, depth: Row) -> Kernel {
        Kernel {
            main: vec![main],
            domain: Vec::new(),
            rows,
            columns,
            depth,
            threads: false,
            edge: Rc::new(Tree::Statement(main)),
        }
    }

    fn vector_kernel(
        &self,
        at: &Position<'a>,
        main: StmtId,
        [rows, columns, depth]: [usize; 3],
    ) -> Option<Kernel> {
        let (profile, statement) = (&self.profiles[main.0], &self.scop.statements[main]);
        let moves = |own: &Reference| [rows, columns, depth].map(|dim| own.strides[dim] != Stride::Still);
        let fits = |own: &Reference| {
            if own.writes { moves(own) == [true, true, false] } else { moves(own) != [true; 3] }
        };
        // Lanes and rows that lie outside the domain compute on other values, which must be harmless.
        let is_harmless = |node: &Node<AccessId>| match node {
            Node::Apply { operation, guard, .. } => {
                let operation = &self.scop.operations[*operation];
                operation.speculatable
                    || (guard.is_some() && !operation.has_effects && operation.field.is_some())
            }
            _ => node.guard().is_none(),
        };
        let is_linear = statement
            .accesses
            .iter()
            .flat_map(|access| access.subscripts.iter().flatten())
            .all(Expr::is_linear);
        if !self.options.vectorize
            || !profile.vectorizes
            || !is_linear
            || !profile.references.iter().all(fits)
            || !statement.body.iter().all(is_harmless)
        {
            return None;
        }
        let packed = profile.references.iter().filter(|own| moves(own) == [false, true, true]).collect_vec();
        let lanes = if self.options.stress {
            2 << self.arbitrary(2)
        } else {
            self.machine.lanes(profile.widest_bytes)
        };
        let extents = [rows, columns].map(|dim| at.setting.extents[&main][dim]);
        let (height, vectors) = self
            .register_tile(profile, [rows, columns, depth], lanes, extents)
            .filter(|_| lanes > 1 && !packed.is_empty())?;
        let width = lanes * vectors;
        let panel_row = width * packed.iter().map(|own| own.bytes).sum::<u32>();
        let depth_block = (PANEL_BYTES.min(self.machine.caches.level1 * 2 / 3) / panel_row / 8 * 8).min(384);
        let streamed = profile
            .references
            .iter()
            .filter(|own| moves(own) == [true, false, true])
            .map(|own| own.bytes)
            .sum::<u32>()
            .max(1);
        let unit = num_integer::lcm(height, width);
        let row_block =
            (self.machine.caches.level2 / 2 / (depth_block.max(1) * streamed) / unit).max(1) * unit;
        let (row_block, depth_block) = match self.options.tile_sizes[..] {
            _ if self.options.stress => {
                (height * (1 + self.arbitrary(3) as u32), 2 + self.arbitrary(9) as u32)
            }
            [row_block, depth, ..] => (row_block.next_multiple_of(height), depth.min(depth_block)),
            _ => (row_block, depth_block),
        };
        let [rows, columns, depth] =
            [rows, columns, depth].map(|dim| self.band_row(at, main, dim, None).map(|choice| choice.row));
        let columns = Columns {
            dim: TileDim { row: columns?, size: width },
            lanes,
            depth_block,
            row_block,
            packed: packed.iter().map(|own| own.access).collect(),
        };
        (depth_block > 0).then_some(Search::bare_kernel(
            main,
            TileDim { row: rows?, size: height },
            Some(columns),
            depth?,
        ))
    }

    /// The rows and vectors that do the most work in a cycle without spilling.
    fn register_tile(
        &self,
        profile: &Profile,
        [rows, columns, depth]: [usize; 3],
        lanes: u32,
        extents: [u64; 2],
    ) -> Option<(u32, u32)> {
        match self.options.register_tile_sizes[..] {
            _ if self.options.stress => {
                return Some((1 + self.arbitrary(3) as u32, 1 + self.arbitrary(2) as u32));
            }
            [height, vectors, ..] => return Some((height, vectors)),
            _ => {}
        }
        let count = |test: &dyn Fn(&Reference) -> bool| {
            profile.references.iter().filter(|own| test(own)).count() as u32
        };
        let moves = |own: &Reference, dim: usize| own.strides[dim] != Stride::Still;
        let accumulators = count(&|own| own.writes);
        let (packed, broadcast) = (
            count(&|own| moves(own, depth) && moves(own, columns)),
            count(&|own| moves(own, depth) && moves(own, rows)),
        );
        let working = profile
            .operations
            .iter()
            .filter(|(class, dims, _)| {
                *class != OperationClass::Free && dims >> rows & 1 == 1 && dims >> columns & 1 == 1
            })
            .count() as u32;
        // With edges around the loop, LLVM spills an accumulator unless it has a register to spare.
        let spare = 2 * u32::from(profile.coupled[depth] != 0);
        let fits = |&(height, vectors): &(u32, u32)| {
            height * vectors * accumulators
                + vectors * packed
                + broadcast
                + spare
                + working.saturating_sub(1).min(5)
                <= self.machine.vector_registers
        };
        let cycles_per_point = |&(height, vectors): &(u32, u32)| {
            let used = |extent: u64, size: u32| {
                if extent > 256 { 1.0 } else { extent as f64 / extent.next_multiple_of(size.into()) as f64 }
            };
            let shape = Shape {
                vector: Some(columns),
                lanes,
                vectors,
                jam: Some(rows),
                rows: height,
                innermost: Some(depth),
            };
            let waiting = profile.latencies.iter().map(|(_, cycles)| *cycles).fold(f64::INFINITY, f64::min);
            // A narrower panel can be deeper, so that the accumulators are loaded less often.
            self.issue_cycles(profile, shape).max(waiting) * (1.0 + 0.012 * f64::from(vectors))
                / f64::from(height * vectors)
                / used(extents[0], height)
                / used(extents[1], lanes * vectors)
        };
        itertools::iproduct!(1..=MAX_ROWS, 1..=MAX_VECTORS)
            .filter(fits)
            .min_by(|a, b| cycles_per_point(a).total_cmp(&cycles_per_point(b)))
    }

    /// Several rows advance together, so that their chains of dependences overlap.
    fn scalar_kernel(&self, at: &Position<'a>, main: StmtId, rows: usize, depth: usize) -> Option<Kernel> {
        let profile = &self.profiles[main.0];
        let outer =
            self.band_row(at, main, rows, None).filter(|choice| !choice.parallel || self.options.stress)?;
        // Within one step, no row should wait for the row above.
        let advances = |choice: &Choice| {
            let own = at.level.graph.edges.iter().filter(|edge| {
                edge.ends() == (main, main) && edge.dependence.kind == DependenceKind::ReadAfterWrite
            });
            own.into_iter().all(|edge| edge.pairs.minimum(&edge.along(&choice.row)) >= Minimum::AtLeast(1))
        };
        let skews = [None, Some((&outer.row, 1)), Some((&outer.row, 2)), Some((&outer.row, 3))];
        let inner =
            skews.into_iter().filter_map(|skew| self.band_row(at, main, depth, skew)).find(advances)?;
        let streams = profile
            .references
            .iter()
            .filter(|own| own.strides[rows] != Stride::Still)
            .map(|own| own.array)
            .unique()
            .count();
        let height = if self.options.stress {
            2 + self.arbitrary(3) as u32
        } else if streams > 1 && profile.size > 12 {
            4
        } else {
            MAX_ROWS
        };
        Some(Search::bare_kernel(main, TileDim { row: outer.row.clone(), size: height }, None, inner.row))
    }

    pub(super) fn kernel_cycles(&self, kernel: &Kernel, at: &Position<'a>) -> f64 {
        let main = kernel.main[0];
        let (profile, extents) = (&self.profiles[main.0], &at.setting.extents[&main]);
        let dim = |row: &Row| {
            self.scop.statements[main]
                .loops
                .iter()
                .rposition(|&id| row[&main].uses(Var::Counter(id)))
                .unwrap_or(0)
        };
        let (rows, depth, height) = (dim(&kernel.rows.row), dim(&kernel.depth), kernel.rows.size);
        let instances = |id: &StmtId| {
            at.setting.extents[id].iter().map(|&extent| extent as f64).product::<f64>()
                * self.profiles[id.0].density
        };
        let padding = |dim: usize, size: u32| {
            if extents[dim] > 1000 {
                1.0 + f64::from(size) / 2000.0
            } else {
                extents[dim].next_multiple_of(size.into()) as f64 / extents[dim] as f64
            }
        };
        let scalar = Shape { vector: None, lanes: 1, vectors: 1, jam: None, rows: 1, innermost: None };
        let levels = &self.machine.cache_levels()[..at.setting.uncharged];
        let mut misses = self.footprint(&at.setting).weighted
            * levels.iter().map(|(_, cost)| cost).sum::<f64>()
            * profile.density;
        let reads = at
            .level
            .graph
            .edges
            .iter()
            .filter(|edge| edge.ends() == (main, main))
            .map(|edge| edge.dependence.target_access)
            .collect_vec();
        let (each, width) = match &kernel.columns {
            None => {
                let step = self.issue_cycles(
                    profile,
                    Shape { jam: Some(rows), rows: height, innermost: Some(depth), ..scalar },
                );
                // It has no cache blocks, so each strip of rows misses in the caches that it does not fit in.
                let mut strip = at.setting.narrowed(&self.choice_of(at, &kernel.rows.row), height);
                misses = self.misses(&at.setting, &mut strip);
                let per_byte: f64 = levels[..strip.uncharged].iter().map(|(_, cost)| cost).sum();
                let strips = (extents[rows] as f64 / f64::from(height)).max(1.0);
                misses += strips * self.footprint(&strip).weighted * per_byte * profile.density;
                (step.max(self.chain_cycles(main, &reads, depth)) / f64::from(height), 0)
            }
            Some(columns) => {
                let (across, width) = (dim(&columns.dim.row), columns.dim.size);
                let shape = Shape {
                    vector: Some(across),
                    lanes: columns.lanes,
                    vectors: width / columns.lanes,
                    jam: Some(rows),
                    rows: height,
                    innermost: Some(depth),
                };
                let unit = |own: &Reference| Reference {
                    strides: own.strides.iter().map(|&stride| stride.min(Stride::Unit)).collect(),
                    ..own.clone()
                };
                let step = self.issue_cycles(
                    &Profile { references: profile.references.iter().map(unit).collect(), ..profile.clone() },
                    shape,
                );
                let moving = |own: &Reference| {
                    if own.strides[across] == Stride::Unit { 4.0 / f64::from(columns.lanes) } else { 2.0 }
                };
                let block = |dim: usize, size: u32| extents[dim].min(size.into()) as f64;
                let accumulators = profile
                    .references
                    .iter()
                    .filter(|own| own.writes)
                    .map(|own| 2.0 * moving(own) + 0.3)
                    .sum::<f64>()
                    / block(depth, columns.depth_block);
                let packing = profile
                    .references
                    .iter()
                    .filter(|own| columns.packed.contains(&own.access))
                    .map(moving)
                    .sum::<f64>()
                    / block(rows, columns.row_block);
                misses *= 1.5;
                (
                    step / f64::from(height * width) * padding(across, width) * padding(rows, height)
                        + accumulators
                        + packing,
                    width,
                )
            }
        };
        let is_ragged =
            profile.coupled[depth] != 0 || kernel.depth[&main].size() > 1 || kernel.columns.is_none();
        // Where only the rows differ in their depths, the edge is one of whole vectors.
        let edge = match &kernel.columns {
            Some(columns) if profile.coupled[depth] == 1 << rows => {
                f64::from(height) / f64::from(columns.lanes / 2)
            }
            _ => f64::from(height + width),
        };
        let at_edges = if is_ragged { (edge / extents[depth] as f64).min(1.0) } else { 0.0 };
        let edge_cycles = |id: &StmtId| self.issue_cycles(&self.profiles[id.0], scalar);
        let is_main = |id: &&StmtId| kernel.main.contains(id);
        let in_kernel = at.level.group.iter().filter(is_main).map(instances).sum::<f64>()
            * (each + at_edges * edge_cycles(&main) / 2.0);
        in_kernel
            + misses
            + 100.0
            + at.level
                .group
                .iter()
                .filter(|id| !is_main(id))
                .map(|id| instances(id) * edge_cycles(id))
                .sum::<f64>()
    }

    /// Finds the kernel's domain and the schedule of its edges, if the dependences allow the kernel.
    fn complete(&self, at: &Position<'a>, mut kernel: Kernel) -> Option<Candidate> {
        let alike = self.alike_statements(at, &kernel);
        (kernel.main, kernel.domain) = [alike, kernel.main.clone()]
            .into_iter()
            .dedup()
            .find_map(|main| Some((main.clone(), self.convex_domain(at, &kernel, &main)?)))?;
        let edges = &at.level.graph.edges;
        let mut packed = kernel.columns.iter().flat_map(|columns| &columns.packed);
        if !edges.iter().all(|edge| self.spares_lockstep(at, &kernel, edge))
            || !packed.all(|&read| self.is_steady(at, &kernel, read))
        {
            return None;
        }
        let mut setting = Setting { uncharged: 0, compact: true, tiled: true, ..at.setting.clone() };
        let sizes = [Some(&kernel.rows), kernel.columns.as_ref().map(|columns| &columns.dim)];
        for dim in sizes.into_iter().flatten() {
            setting = setting.narrowed(&self.choice_of(at, &dim.row), dim.size);
        }
        setting = setting.narrowed(
            &self.choice_of(at, &kernel.depth),
            kernel.rows.size + kernel.columns.as_ref().map_or(0, |columns| columns.dim.size / 2),
        );
        let tiles = at.setting.extents[&kernel.main[0]].iter().product::<u64>() as f64
            / setting.extents[&kernel.main[0]].iter().product::<u64>() as f64;
        let edge = self.best(&Position { setting, passes: at.passes * tiles, ..at.clone() })?;
        kernel.edge = edge.tree;
        let copies =
            kernel.rows.size * kernel.columns.as_ref().map_or(1, |columns| columns.dim.size / columns.lanes);
        let size = edge.size + self.profiles[kernel.main[0].0].size * copies as usize;
        Some(Candidate { cycles: self.kernel_cycles(&kernel, at), tree: Rc::new(Tree::Kernel(kernel)), size })
    }

    fn frame_rows(at: &Position, kernel: &Kernel, id: StmtId) -> Vec<Expr> {
        at.outer.iter().chain(kernel.band()).map(|row| row[&id].clone()).collect()
    }

    /// The main statement, and those that do the same at the same point of the frame.
    fn alike_statements(&self, at: &Position, kernel: &Kernel) -> Vec<StmtId> {
        let in_frame = |id: StmtId| {
            let (statement, rows) = (&self.scop.statements[id], Search::frame_rows(at, kernel, id));
            let counters =
                invert(statement, &rows, &(0..rows.len()).map(|dim| frame(dim).into()).collect_vec())?;
            let moved = |expr: &Expr| expr.substitute(&|var| counters.get(&var).cloned());
            let place = |id: &AccessId| {
                (
                    *id,
                    statement.accesses[*id].array,
                    statement.accesses[*id].subscripts.iter().flatten().map(moved).collect_vec(),
                )
            };
            Some(statement.body.iter().map(|node| node.map(place, moved, |id| id)).collect_vec())
        };
        let (main, body) = (kernel.main[0], in_frame(kernel.main[0]));
        let others =
            at.level.group.iter().copied().filter(|&id| id != main && body.is_some() && in_frame(id) == body);
        std::iter::once(main).chain(others).collect()
    }

    /// The constraints of the statements' domains together, if those are disjoint, convex and simple.
    fn convex_domain(&self, at: &Position, kernel: &Kernel, main: &[StmtId]) -> Option<Vec<Expr>> {
        let vars = (0..at.outer.len() + kernel.band().len()).map(frame).collect_vec();
        let mut union = self.or_fail(
            self.scop.spaces.universe(vars.len()).and_then(|all| isl::Set::empty(all.get_space()?)),
        )?;
        for &id in main {
            let statement = &self.scop.statements[id];
            let image = self.or_fail(
                self.scop
                    .spaces
                    .relation(&statement.domain, &statement.counters(), &Search::frame_rows(at, kernel, id))
                    .and_then(isl::Map::range),
            )?;
            self.or_fail(image.is_disjoint(&union))?.then_some(())?;
            union = self.or_fail(union.union(image))?;
        }
        let hull = self.or_fail(
            union.clone().coalesce().and_then(isl::Set::simple_hull).and_then(isl::Set::from_basic_set),
        )?;
        self.or_fail(
            hull.clone().intersect_params(&self.scop.context).and_then(|hull| hull.is_subset(&union)),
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
        let limits = piece.inequalities();
        let unit_dims = &vars[at.outer.len() + usize::from(kernel.columns.is_none())..];
        let is_simple = |limit: &Expr| unit_dims.iter().all(|&var| limit.coefficient(var).abs() <= 1);
        (!piece.has_existentials() && limits.iter().all(is_simple)).then_some(limits)
    }

    /// Whether no pair of `edge` can end in a tile's lockstep range and start there, or in what runs after it.
    fn spares_lockstep(&self, at: &Position, kernel: &Kernel, edge: &Edge) -> bool {
        let (source, target) = edge.ends();
        let from_main = kernel.main.contains(&source);
        if !kernel.main.contains(&target) || (from_main && kernel.columns.is_none()) {
            return true;
        }
        let mut first = Search::frame_rows(at, kernel, source);
        let mut second = Search::frame_rows(at, kernel, target).iter().map(Expr::at_target).collect_vec();
        let depth = first.len() - 1;
        std::mem::swap(&mut first[depth], &mut second[depth]);
        let mut both_inside = edge.pairs.and(&kernel.covers(&second));
        if edge.pairs.implies(&kernel.is_active(&first)) {
            both_inside = both_inside.and(&kernel.covers(&first));
        }
        let accesses = &self.scop.statements[target].accesses;
        let is_accumulator =
            |id: AccessId| accesses.iter().any(|own| own.writes() && own.same_element(&accesses[id]));
        let (written, read) = (edge.dependence.source_access, edge.dependence.target_access);
        if from_main && is_accumulator(read) && accesses[written].same_element(&accesses[read]) {
            return kernel.band()[..2].iter().all(|row| both_inside.implies(&Cond::zero(edge.along(row))));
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
        !edges().any(|own| is_read(own.source, own.source_access))
            || !edges().any(|own| is_read(own.target, own.target_access))
    }
}
