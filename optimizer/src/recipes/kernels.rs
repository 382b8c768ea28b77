//! Register kernels for bands with reuse or recurrences.
//!
//! A vector kernel takes any statement that accumulates along one dimension and is fed along two others. In
//! `c[i][j] += a[i][k] * b[k][j]`, `i` gives the rows of a register tile of `c`, `j` its columns, and `k` is the depth.
//! `b` is packed into a panel, and each element of `a` is broadcast.
//!
//! A scalar kernel takes a two-dimensional recurrence such as `a[i][j] = f(a[i - 1][j], a[i][j - 1])`. It unrolls and
//! jams `i`, with `j` skewed so that the rows of one step do not wait for each other.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{
    Choice, CostModel, DependenceEdge, Position, Reference, RowFactors, StepShape, Stride,
    Temporary,
};
use lory_schedule::plan::{
    Columns, Kernel, LINE_BYTES, MAX_FRAME_BUFFER_BYTES, MAX_SCRATCH_BYTES, ScheduleDim, TileDim,
    Tree,
};
use lory_scop::dependences::DependenceKind;
use lory_scop::{AccessId, Cond, Expr, Minimum, Node, OperationClass, StmtId};

use crate::Options;
use crate::dimensions::{Freedom, Skew, anchor, find_schedule_dim};

// The cache blocks that are priced, the largest first.
const DEPTH_BLOCKS: [u32; 12] = [384, 320, 288, 256, 224, 192, 160, 128, 112, 96, 64, 32];
const ROW_BLOCKS: [u32; 10] = [1536, 1152, 768, 576, 384, 288, 192, 144, 96, 48];
/// The rows of a scalar kernel that are priced.
const SCALAR_HEIGHTS: [u32; 2] = [MAX_ROWS, MAX_ROWS / 2];
/// About what a panel takes. A register tile is chosen before its blocks.
const USUAL_PANEL_BYTES: u32 = 22 * 1024;

const MAX_ROWS: u32 = 8;
const MAX_VECTORS: u32 = 4;
const MAX_BODY_SIZE: usize = 64;

/// The accumulators of a vector kernel: `height` rows of `vectors` registers.
#[derive(Clone, Copy)]
struct RegisterTile {
    height: u32,
    vectors: u32,
}

/// Proposes register kernels.
pub struct Kernels<'m, 'a> {
    pub cost: &'m CostModel<'a>,
    pub options: &'m Options,
}

impl<'a> Kernels<'_, 'a> {
    /// Each still lacks its domain and its edge, and may be illegal.
    pub fn shapes(&self, at: &Position<'a>) -> Vec<Kernel> {
        let main = anchor(self.cost, &at.level);
        let (profile, dims) = (
            &self.cost.profiles[main.0],
            at.level.free_dims(main).collect_vec(),
        );
        let holds_temporary = self.cost.temporaries.iter().any(|Temporary { users, .. }| {
            !users.is_empty() && users.iter().all(|user| at.level.group.contains(user))
        });
        let is_one_component = at.level.components().len() == 1;
        if holds_temporary
            || !is_one_component
            || profile.size > MAX_BODY_SIZE
            || dims.iter().any(|&dim| profile.domain.windows.contains(dim))
        {
            return Vec::new();
        }
        let shapes =
            dims.iter()
                .copied()
                .permutations(dims.len())
                .filter_map(|order| match order[..] {
                    [rows, columns, depth] => self.vector_kernel(at, main, [rows, columns, depth]),
                    [rows, depth] if rows < depth => self.scalar_kernel(at, main, rows, depth),
                    _ => None,
                });
        shapes.collect()
    }

    /// The kernel with its main statement shifted by one along the depth, so that a statement that initializes an
    /// accumulator runs before the full range. Nothing if there is no other statement, or the shift reverses a
    /// dependence.
    pub fn delayed(at: &Position, mut kernel: Kernel) -> Option<Kernel> {
        let main = kernel.main[0];
        kernel.depth.insert(main, &kernel.depth[&main] + 1);
        let is_forward = |edge: &DependenceEdge| {
            edge.pairs
                .implies(&Cond::non_negative(edge.along(&kernel.depth)))
        };
        (at.level.group.len() > 1 && at.level.graph.edges.iter().all(is_forward)).then_some(kernel)
    }

    fn band_dim(
        &self,
        at: &Position<'a>,
        main: StmtId,
        dim: usize,
        skew: Option<Skew>,
    ) -> Option<Choice> {
        find_schedule_dim(self.cost, &at.level, main, dim, Freedom::Band(skew))
    }

    fn bare_kernel(
        main: StmtId,
        rows: TileDim,
        columns: Option<Columns>,
        depth: ScheduleDim,
    ) -> Kernel {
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
        let (profile, statement) = (
            &self.cost.profiles[main.0],
            &self.cost.scop.statements[main],
        );
        let moves = |reference: &Reference| {
            [rows, columns, depth].map(|dim| reference.strides[dim] != Stride::Still)
        };
        let fits = |reference: &Reference| {
            if reference.writes {
                moves(reference) == [true, true, false]
            } else {
                moves(reference) != [true; 3]
            }
        };
        // Lanes and rows that lie outside the domain compute on other values, which must be harmless.
        let is_harmless = |node: &Node<AccessId>| match node {
            Node::Apply {
                operation, guard, ..
            } => {
                let operation = &self.cost.scop.operations[*operation];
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
            || !profile.vectorizes()
            || !is_linear
            || !profile.references.iter().all(fits)
            || !statement.body.iter().all(is_harmless)
        {
            return None;
        }
        let packed = profile
            .references
            .iter()
            .filter(|reference| moves(reference) == [false, true, true])
            .collect_vec();
        let lanes = self.cost.machine.lanes(profile.widest_bytes);
        let extents = [rows, columns].map(|dim| at.setting.extents[&main][dim]);
        let factors = RowFactors::of(profile, [rows, columns, depth]);
        let RegisterTile { height, vectors } = self
            .register_tile(&factors, [rows, columns, depth], lanes, extents)
            .filter(|_| lanes > 1 && !packed.is_empty())?;
        let width = lanes * vectors;
        let panel_row = width * packed.iter().map(|reference| reference.bytes).sum::<u32>();
        let copy_bytes = |reference: &Reference| match moves(reference) {
            [_, true, false] => height * width * reference.bytes + LINE_BYTES,
            [_, true, true] => LINE_BYTES,
            _ => 0,
        };
        let scratch_bytes = if self.cost.machine.has_heap {
            MAX_SCRATCH_BYTES
        } else {
            MAX_FRAME_BUFFER_BYTES
        };
        let room = scratch_bytes.checked_sub(profile.references.iter().map(copy_bytes).sum())?;
        let most_depth = room.saturating_sub(LINE_BYTES * factors.bytes.min(1))
            / (panel_row + height * factors.bytes);
        let [rows, columns, depth] = [rows, columns, depth].map(|dim| {
            self.band_dim(at, main, dim, None)
                .map(|choice| choice.schedule)
        });
        let rows = TileDim {
            schedule: rows?,
            size: height,
        };
        let columns = Columns {
            dim: TileDim {
                schedule: columns?,
                size: width,
            },
            lanes,
            depth_block: Some(most_depth.min(DEPTH_BLOCKS[0]) / 8 * 8)
                .filter(|&depth| depth > 0)?,
            row_block: height,
        };
        let kernel = Kernels::bare_kernel(main, rows, Some(columns.clone()), depth?);
        self.with_best_blocks(at, kernel, columns)
    }

    /// `deepest` has the deepest block that the scratch buffer can hold. The depth is chosen first, since it alone decides
    /// whether the panel stays in the first-level cache.
    fn with_best_blocks(
        &self,
        at: &Position<'a>,
        kernel: Kernel,
        deepest: Columns,
    ) -> Option<Kernel> {
        let with_blocks = |row_block, depth_block| Kernel {
            columns: Some(Columns {
                row_block,
                depth_block,
                ..deepest.clone()
            }),
            ..kernel.clone()
        };
        let height = kernel.rows.size;
        if let [rows, depth, ..] = self.options.tile_sizes[..] {
            return Some(with_blocks(
                rows.next_multiple_of(height),
                depth.min(deepest.depth_block),
            ));
        }
        let depths = DEPTH_BLOCKS
            .into_iter()
            .map(|depth| depth.min(deepest.depth_block))
            .dedup();
        let depth = (self
            .cheapest(at, depths.map(|depth| with_blocks(height, depth)))?
            .columns?)
            .depth_block;
        // In a triangle, such blocks start at the corner of a tile.
        let unit = num_integer::lcm(height, deepest.dim.size);
        let rows = ROW_BLOCKS
            .into_iter()
            .map(|rows| rows.next_multiple_of(unit))
            .dedup();
        self.cheapest(at, rows.map(|rows| with_blocks(rows, depth)))
    }

    /// The first of those that have the least price.
    fn cheapest(&self, at: &Position<'a>, kernels: impl Iterator<Item = Kernel>) -> Option<Kernel> {
        let priced = kernels.map(|kernel| (self.cost.kernel_cycles(&kernel, at), kernel));
        Some(priced.min_by(|a, b| a.0.total_cmp(&b.0))?.1)
    }

    /// The rows and vectors that do the most work in a cycle without spilling.
    fn register_tile(
        &self,
        factors: &RowFactors,
        [rows, columns, depth]: [usize; 3],
        lanes: u32,
        extents: [u64; 2],
    ) -> Option<RegisterTile> {
        // The tile reads the panel, and holds its accumulators.
        let profile = &factors.rest.with_unit_strides();
        if let [height, vectors, ..] = self.options.register_tile_sizes[..] {
            return Some(RegisterTile { height, vectors });
        }
        let count = |test: &dyn Fn(&Reference) -> bool| {
            profile
                .references
                .iter()
                .filter(|reference| test(reference))
                .count() as u32
        };
        let moves = |reference: &Reference, dim: usize| reference.strides[dim] != Stride::Still;
        let accumulators = count(&|reference| reference.writes);
        let (packed, broadcast) = (
            count(&|reference| moves(reference, depth) && moves(reference, columns)),
            count(&|reference| moves(reference, depth) && moves(reference, rows)),
        );
        let working = profile
            .operations
            .iter()
            .filter(|computation| {
                computation.class != OperationClass::Free
                    && computation.dims.contains(rows)
                    && computation.dims.contains(columns)
            })
            .count() as u32;
        // With edges around the loop, LLVM spills an accumulator unless it has a register to spare.
        let spare = 2 * u32::from(!profile.domain.coupled[depth].is_empty());
        let fits = |&RegisterTile { height, vectors }: &RegisterTile| {
            height * vectors * accumulators
                + vectors * packed
                + broadcast
                + spare
                + working.saturating_sub(1).min(5)
                <= self.cost.machine.vector_registers
        };
        let cycles_per_point = |&RegisterTile { height, vectors }: &RegisterTile| {
            let used = |extent: u64, size: u32| {
                if extent > 256 {
                    1.0
                } else {
                    extent as f64 / extent.next_multiple_of(size.into()) as f64
                }
            };
            let shape = StepShape {
                vector: Some(columns),
                lanes,
                vectors,
                jam: Some(rows),
                jammed: height,
                innermost: Some(depth),
                ..StepShape::SCALAR
            };
            let waiting = profile
                .latencies
                .iter()
                .map(|latency| latency.cycles)
                .fold(f64::INFINITY, f64::min);
            // A narrower panel can be deeper, so that the accumulators are loaded less often.
            let machine = self.cost.machine;
            let depth = (USUAL_PANEL_BYTES / (vectors * packed * machine.vector_bytes).max(1))
                .clamp(1, DEPTH_BLOCKS[0]);
            let start =
                5.0 * machine.weights.register_tile_start + 2.0 * f64::from(height * vectors);
            (self.cost.issue_cycles(profile, shape).max(waiting)
                + factors.cycles(height, lanes)
                + start / f64::from(depth))
                / f64::from(height * vectors)
                / used(extents[0], height)
                / used(extents[1], lanes * vectors)
        };
        itertools::iproduct!(1..=MAX_ROWS, 1..=MAX_VECTORS)
            .map(|(height, vectors)| RegisterTile { height, vectors })
            .filter(fits)
            .min_by(|a, b| cycles_per_point(a).total_cmp(&cycles_per_point(b)))
    }

    /// Several rows advance together, so that their chains of dependences overlap.
    fn scalar_kernel(
        &self,
        at: &Position<'a>,
        main: StmtId,
        rows: usize,
        depth: usize,
    ) -> Option<Kernel> {
        let outer = self
            .band_dim(at, main, rows, None)
            .filter(|choice| !choice.parallel)?;
        // Within one step, no row should wait for the row above.
        let advances = |choice: &Choice| {
            let flows = at.level.graph.edges.iter().filter(|edge| {
                edge.ends() == (main, main)
                    && edge.dependence.kind == DependenceKind::ReadAfterWrite
            });
            flows.into_iter().all(|edge| {
                edge.pairs.minimum(&edge.along(&choice.schedule)) >= Minimum::AtLeast(1)
            })
        };
        let skewed = |factor| {
            Some(Skew {
                base: &outer.schedule,
                factor,
            })
        };
        let skews = [None, skewed(1), skewed(2), skewed(3)];
        let inner = skews
            .into_iter()
            .filter_map(|skew| self.band_dim(at, main, depth, skew))
            .find(advances)?;
        let of_height = |size| {
            let schedule = outer.schedule.clone();
            Kernels::bare_kernel(
                main,
                TileDim { schedule, size },
                None,
                inner.schedule.clone(),
            )
        };
        self.cheapest(at, SCALAR_HEIGHTS.into_iter().map(of_height))
    }
}
