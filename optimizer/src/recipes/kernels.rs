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
    BROADCAST, Choice, CostModel, DependenceEdge, PACKED, Position, Profile, Reference, RowFactors,
    Temporary,
};
use lory_schedule::plan::{
    Columns, Kernel, LINE_BYTES, MAX_FRAME_BUFFER_BYTES, MAX_SCRATCH_BYTES, ScheduleDim, TileDim,
    Tree,
};
use lory_scop::dependences::DependenceKind;
use lory_scop::{AccessId, Cond, Expr, Minimum, Node, OperationClass, StmtId};
use ordered_float::OrderedFloat;

use crate::Options;
use crate::dimensions::{Freedom, Skew, anchor, find_schedule_dim};

// The cache blocks that are priced, the largest first.
const DEPTH_BLOCKS: [u32; 12] = [384, 320, 288, 256, 224, 192, 160, 128, 112, 96, 64, 32];
const ROW_BLOCKS: [u32; 10] = [1536, 1152, 768, 576, 384, 288, 192, 144, 96, 48];
/// The rows of a scalar kernel that are priced.
const SCALAR_HEIGHTS: [u32; 2] = [MAX_ROWS, MAX_ROWS / 2];
/// The rows of a block while the register tile and the depth are chosen. So few fit in the second-level cache at any depth.
const FEW_ROWS: u32 = 48;

const MAX_ROWS: u32 = 8;
const MAX_VECTORS: u32 = 4;
const MAX_BODY_SIZE: usize = 64;
/// The intermediate values of a long body take turns in this many registers.
const MAX_WORKING_REGISTERS: u32 = 2;

/// The accumulators of a vector kernel: `height` rows of `vectors` registers.
#[derive(Clone, Copy)]
struct RegisterTile {
    height: u32,
    vectors: u32,
}

/// A register tile, with the depths and the rows of its blocks.
#[derive(Clone, Copy)]
struct Sizes {
    tile: RegisterTile,
    depth: u32,
    rows: u32,
}

impl Sizes {
    fn apply_to(&self, columns: &mut Columns) {
        columns.dim.size = self.tile.vectors * columns.lanes;
        (columns.depth_block, columns.row_block) = (self.depth, self.rows);
    }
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

    /// `dims` are the main statement's dimensions for the rows, the columns and the depth.
    fn vector_kernel(&self, at: &Position<'a>, main: StmtId, dims: [usize; 3]) -> Option<Kernel> {
        let (profile, statement) = (
            &self.cost.profiles[main.0],
            &self.cost.scop.statements[main],
        );
        let moves = |reference: &Reference| reference.moves_along(dims);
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
        let lanes = self.cost.machine.lanes(profile.widest_bytes);
        if !self.options.vectorize
            || lanes == 1
            || !profile.references.iter().any(|read| moves(read) == PACKED)
            || !profile.vectorizes()
            || !is_linear
            || !profile.references.iter().all(fits)
            || !statement.body.iter().all(is_harmless)
        {
            return None;
        }
        let [rows, columns, depth] =
            dims.map(|dim| Some(self.band_dim(at, main, dim, None)?.schedule));
        let unsized_dim = |schedule| TileDim { schedule, size: 1 };
        let columns = Columns {
            dim: unsized_dim(columns?),
            lanes,
            depth_block: 1,
            row_block: 1,
        };
        let kernel = Kernels::bare_kernel(main, unsized_dim(rows?), Some(columns), depth?);
        self.with_best_sizes(at, &kernel)
    }

    /// The register tile and the depth are chosen first, since they alone decide whether the panel stays in the first-level
    /// cache.
    pub fn with_best_sizes(&self, at: &Position<'a>, kernel: &Kernel) -> Option<Kernel> {
        let dims = self.cost.band_dims(kernel)?;
        let profile = &self.cost.profiles[kernel.main[0].0];
        let factors = RowFactors::of(profile, dims);
        let prices = self.cost.kernel_prices(kernel, at);
        let mut kernel = kernel.clone();
        let columns = kernel.columns.as_mut()?;
        let lanes = columns.lanes;
        let mut price = |sizes: &Sizes| {
            sizes.apply_to(columns);
            OrderedFloat(prices.cycles(sizes.tile.height, Some(columns)))
        };
        let given = match self.options.tile_sizes[..] {
            [rows, depth, ..] => Some((rows, depth)),
            _ => None,
        };
        let with_depths = |tile: RegisterTile| {
            let deepest = self.deepest_block(profile, dims, factors.bytes, tile, lanes);
            let depths = given.map_or(DEPTH_BLOCKS.to_vec(), |(_, depth)| vec![depth]);
            let depths = depths.into_iter().map(move |depth| depth.min(deepest));
            let rows = given.map_or(FEW_ROWS, |(rows, _)| rows);
            (depths.dedup().filter(|&depth| depth > 0)).map(move |depth| Sizes {
                tile,
                depth,
                rows: rows.next_multiple_of(tile.height),
            })
        };
        let tiles = self.register_tiles(&factors.rest, dims).into_iter();
        let mut best = tiles.flat_map(with_depths).min_by_key(&mut price)?;
        if given.is_none() {
            // In a triangle, such blocks start at the corner of a tile.
            let unit = num_integer::lcm(best.tile.height, best.tile.vectors * lanes);
            let rows = ROW_BLOCKS.map(|rows| rows.next_multiple_of(unit));
            let with_rows = rows.into_iter().dedup().map(|rows| Sizes { rows, ..best });
            best = with_rows.min_by_key(&mut price)?;
        }
        best.apply_to(columns);
        kernel.rows.size = best.tile.height;
        Some(kernel)
    }

    /// The most depths for which the scratch buffer holds the panel and the row factors, of `factor_bytes` each.
    fn deepest_block(
        &self,
        profile: &Profile,
        dims: [usize; 3],
        factor_bytes: u32,
        RegisterTile { height, vectors }: RegisterTile,
        lanes: u32,
    ) -> u32 {
        let width = lanes * vectors;
        let (mut fixed, mut per_depth) = (LINE_BYTES * factor_bytes.min(1), height * factor_bytes);
        for reference in &profile.references {
            match reference.moves_along(dims) {
                [_, true, false] => fixed += height * width * reference.bytes + LINE_BYTES,
                PACKED => {
                    fixed += LINE_BYTES;
                    per_depth += width * reference.bytes;
                }
                _ => {}
            }
        }
        let scratch_bytes = match self.cost.machine.has_heap {
            true => MAX_SCRATCH_BYTES,
            false => MAX_FRAME_BUFFER_BYTES,
        };
        (scratch_bytes.saturating_sub(fixed) / per_depth).min(DEPTH_BLOCKS[0]) / 8 * 8
    }

    /// Those that the registers can hold. `profile` is that of the innermost loop.
    fn register_tiles(&self, profile: &Profile, dims: [usize; 3]) -> Vec<RegisterTile> {
        if let [height, vectors, ..] = self.options.register_tile_sizes[..] {
            return vec![RegisterTile { height, vectors }];
        }
        let [rows, columns, _] = dims;
        let references = || profile.references.iter();
        let accumulators = references().filter(|one| one.writes).count() as u32;
        let [packed, broadcast] = [PACKED, BROADCAST].map(|role| {
            let operands = references().filter(|one| one.moves_along(dims) == role);
            operands.count() as u32
        });
        let working = profile.operations.iter().filter(|computation| {
            computation.class != OperationClass::Free
                && computation.dims.contains(rows)
                && computation.dims.contains(columns)
        });
        let working = (working.skip(1).count() as u32).min(MAX_WORKING_REGISTERS);
        // Of several operands, LLVM's scheduler loads the next row's first while this row's are still in use.
        let broadcast = broadcast + u32::from(broadcast > 1);
        let fits = |&RegisterTile { height, vectors }: &RegisterTile| {
            (height * accumulators + packed) * vectors + broadcast + working
                <= self.cost.machine.vector_registers
        };
        itertools::iproduct!(1..=MAX_ROWS, 1..=MAX_VECTORS)
            .map(|(height, vectors)| RegisterTile { height, vectors })
            .filter(fits)
            .collect()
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
            let (schedule, depth) = (outer.schedule.clone(), inner.schedule.clone());
            Kernels::bare_kernel(main, TileDim { schedule, size }, None, depth)
        };
        let price = |kernel: &Kernel| OrderedFloat(self.cost.kernel_cycles(kernel, at));
        SCALAR_HEIGHTS.into_iter().map(of_height).min_by_key(price)
    }
}
