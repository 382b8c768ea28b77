//! Predicts the cycles of a register kernel, with its packing, its cache blocks and its edges.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::plan::{Columns, Kernel, ScheduleDim};
use lory_scop::StmtId;

use crate::issue::StepShape;
use crate::profile::Profile;
use crate::reference::{Reference, Stride};
use crate::row_factors::RowFactors;
use crate::{Choice, CostModel, Edge, Position, Setting};

/// Moving one vector between a panel or a register and a row of its array, which mostly misses the first-level cache.
const VECTOR_COPY_CYCLES: f64 = 4.0;
/// What the address and the prefetch of a vector of accumulators add to its load and store.
const ACCUMULATOR_CYCLES: f64 = 1.0;
/// A tile finds its bounds, and then picks the code for its panel, its accumulators and its loop.
const STEPS_TO_START_TILE: f64 = 4.0;
/// The bounds of a kernel's blocks.
const KERNEL_START_CYCLES: f64 = 100.0;
/// Pages lie at random in the second-level cache, so its sets start to overflow when it is this full.
const FULL_WITHOUT_CONFLICTS: f64 = 0.5;

/// Prices a kernel with any sizes of its tile and its blocks. All that does not depend on those is worked out once.
pub struct KernelPrices<'k, 'a> {
    cost: &'k CostModel<'a>,
    at: &'k Position<'a>,
    id: StmtId,
    profile: &'k Profile,
    /// The main statement's dimensions for the rows and the depth.
    rows: usize,
    depth: usize,
    strips: Rc<Choice>,
    /// The kernel, if its edge is known and runs main statements.
    with_slanted_edge: Option<&'k Kernel>,
    /// The cycles of the edges, by the height and width of a tile.
    edges: RefCell<HashMap<[u32; 2], f64>>,
    /// One step of an instance outside a tile, and its cycles if it need not wait.
    scalar: StepShape,
    alone: f64,
    /// The cycles that an instance waits for the one before it along the depth.
    chain: f64,
    /// How often the main statements run.
    points: f64,
    /// The cycles of the other statements, and of the kernel's start.
    others: f64,
    vectors: Option<Vectors>,
}

/// What a kernel with columns has besides.
struct Vectors {
    /// The main statement's dimension for the columns.
    columns: usize,
    /// The innermost loop reads the panel, so these have unit strides.
    factors: RowFactors,
    /// The bytes of one element of each operand that is packed, and of each that is broadcast.
    packed_bytes: f64,
    broadcast_bytes: f64,
    misses: f64,
}

/// Which of the rows, the columns and the depth such an operand moves along.
pub const PACKED: [bool; 3] = [false, true, true];
pub const BROADCAST: [bool; 3] = [true, false, true];

impl<'a> CostModel<'a> {
    /// The main statement's dimensions for the rows, the columns and the depth, if `kernel` has columns.
    pub fn band_dims(&self, kernel: &Kernel) -> Option<[usize; 3]> {
        let dims = kernel.band().into_iter();
        dims.map(|dim| self.dim_along(kernel.main[0], dim).unwrap_or(0))
            .collect_array()
    }

    /// What a kernel copies into its panel.
    pub fn packed_references(&self, kernel: &Kernel) -> impl Iterator<Item = &Reference> {
        let dims = self.band_dims(kernel);
        let references = self.profiles[kernel.main[0].0].references.iter();
        references.filter(move |read| dims.is_some_and(|dims| read.moves_along(dims) == PACKED))
    }

    /// Whether the depths of an instance depend on its row or column.
    pub fn is_slanted(&self, kernel: &Kernel) -> bool {
        let id = kernel.main[0];
        let coupled = &self.profiles[id.0].domain.coupled;
        kernel.depth[&id].size() > 1
            || (self.dim_along(id, &kernel.depth)).is_some_and(|dim| !coupled[dim].is_empty())
    }

    /// The position of `kernel`'s edge, in one tile of `height` by `width`.
    pub fn in_edge(
        &self,
        kernel: &Kernel,
        at: &Position<'a>,
        height: u32,
        width: u32,
    ) -> Position<'a> {
        let columns = kernel.columns.as_ref().map(|columns| &columns.dim.schedule);
        let mut sides = vec![(&kernel.rows.schedule, height)];
        sides.extend(columns.map(|schedule| (schedule, width)));
        // The edge is as deep as the sides are long on which the depths depend.
        let depth_of = |&id: &StmtId| {
            let coupled = &self.profiles[id.0].domain.coupled;
            let depth = self.dim_along(id, &kernel.depth);
            let is_coupled = |side: &ScheduleDim| {
                let dims = depth.zip(self.dim_along(id, side));
                kernel.depth[&id].size() > 1
                    || dims.is_some_and(|(depth, side)| coupled[depth].contains(side))
            };
            let slanting = sides.iter().filter(|(side, _)| is_coupled(side));
            slanting.map(|(_, size)| size).sum::<u32>()
        };
        let depth = match kernel.main.iter().map(depth_of).sum::<u32>() {
            0 => height,
            all => all.div_ceil(kernel.main.len() as u32),
        };
        let mut setting = Setting {
            edge: Some(match columns {
                Some(_) => Edge::OfVectorKernel,
                None => Edge::OfScalarKernel,
            }),
            tiled: true,
            uncharged: 0,
            ..at.setting.clone()
        };
        for (schedule, size) in sides.iter().copied().chain([(&kernel.depth, depth)]) {
            setting = setting.narrowed(&self.choice_of(at, schedule), size);
        }
        let instances = |setting: &Setting| {
            let extents = setting.extents[&kernel.main[0]].iter();
            extents.map(|&extent| extent as f64).product::<f64>()
        };
        Position {
            passes: at.passes * instances(&at.setting) / instances(&setting),
            setting,
            ..at.clone()
        }
    }

    pub fn kernel_cycles(&self, kernel: &Kernel, at: &Position<'a>) -> f64 {
        (self.kernel_prices(kernel, at)).cycles(kernel.rows.size, kernel.columns.as_ref())
    }

    pub fn kernel_prices<'k>(
        &'k self,
        kernel: &'k Kernel,
        at: &'k Position<'a>,
    ) -> KernelPrices<'k, 'a> {
        let (id, setting) = (kernel.main[0], &at.setting);
        let profile = &self.profiles[id.0];
        let [rows, depth] =
            [&kernel.rows.schedule, &kernel.depth].map(|dim| self.dim_along(id, dim).unwrap_or(0));
        let scalar = StepShape {
            taken: setting.data_guards.taken(),
            ..StepShape::SCALAR
        };
        let alone = |id: &StmtId| self.issue_cycles(&self.profiles[id.0], scalar);
        let instances = |id: &StmtId| {
            let extents = setting.extents[id].iter().map(|&extent| extent as f64);
            extents.product::<f64>() * self.profiles[id.0].domain.density
        };
        let others = (at.level.group.iter()).filter(|id| !kernel.main.contains(id));
        let recurrent_reads = (at.level.graph.edges.iter())
            .filter(|edge| edge.ends() == (id, id))
            .map(|edge| edge.dependence.target_access)
            .collect_vec();
        let vectors = self.band_dims(kernel).map(|dims| {
            let bytes = |wanted: [bool; 3]| {
                let reads = profile.references.iter();
                let reads = reads.filter(|read| read.moves_along(dims) == wanted);
                let distinct = reads.unique_by(|read| read.array);
                distinct.map(|read| f64::from(read.bytes)).sum()
            };
            let mut factors = RowFactors::of(profile, dims);
            factors.rest = factors.rest.with_unit_strides();
            Vectors {
                columns: dims[1],
                factors,
                packed_bytes: bytes(PACKED),
                broadcast_bytes: bytes(BROADCAST),
                misses: self.footprint(setting).weighted
                    * self.machine.miss_cycles_per_byte(setting.uncharged)
                    * profile.domain.density,
            }
        });
        KernelPrices {
            cost: self,
            at,
            id,
            profile,
            rows,
            depth,
            strips: self.choice_of(at, &kernel.rows.schedule),
            with_slanted_edge: (!kernel.domain.is_empty() && self.is_slanted(kernel))
                .then_some(kernel),
            edges: RefCell::default(),
            scalar,
            alone: alone(&id),
            chain: self.chain_cycles(id, &recurrent_reads, depth),
            points: kernel.main.iter().map(instances).sum(),
            others: KERNEL_START_CYCLES + others.map(|id| instances(id) * alone(id)).sum::<f64>(),
            vectors,
        }
    }
}

impl KernelPrices<'_, '_> {
    /// Of the whole kernel, with tiles of `height` rows.
    pub fn cycles(&self, height: u32, columns: Option<&Columns>) -> f64 {
        let (per_point, in_all) = match self.vectors.as_ref().zip(columns) {
            Some((vectors, columns)) => (
                self.vector_point_cycles(vectors, height, columns),
                vectors.misses + self.edge_cycles(vectors.columns, height, columns.dim.size),
            ),
            None => (self.scalar_point_cycles(height), self.strip_misses(height)),
        };
        self.others + self.points * per_point + in_all
    }

    fn extent(&self, dim: usize) -> f64 {
        self.at.setting.extents[&self.id][dim] as f64
    }

    /// How many tiles of `size` dimension `dim` has, and how many of them are whole. Half a tile is taken to be left over
    /// from a length that is a guess.
    fn tiles(&self, dim: usize, size: u32) -> (f64, f64) {
        let (domain, extent) = (&self.profile.domain, self.extent(dim));
        let is_guess = domain.unknown_extents[dim].is_some()
            && !domain.guessed_short.contains(dim)
            && extent == domain.extents[dim];
        match extent / f64::from(size) {
            tiles if is_guess && tiles > 1.0 => (tiles + 0.5, tiles - 0.5),
            tiles => (tiles.ceil(), tiles.floor()),
        }
    }

    /// The share of dimension `dim` that whole tiles of `size` leave over.
    fn left_over(&self, dim: usize, size: u32) -> f64 {
        1.0 - self.tiles(dim, size).1 * f64::from(size) / self.extent(dim)
    }

    /// How many times as long dimension `dim` is with its last tile filled up.
    fn padding(&self, dim: usize, size: u32) -> f64 {
        self.tiles(dim, size).0 * f64::from(size) / self.extent(dim)
    }

    /// The share of tiles that the diagonal of a triangle of rows and `columns` cuts.
    fn on_diagonal(&self, columns: usize, height: u32, width: u32) -> f64 {
        match self.profile.domain.coupled[columns].contains(self.rows) {
            true => (f64::from(width + height) / self.extent(columns)).min(1.0),
            false => 0.0,
        }
    }

    /// One step of a tile, without its columns.
    fn step(&self, height: u32) -> StepShape {
        StepShape {
            jam: Some(self.rows),
            jammed: height,
            innermost: Some(self.depth),
            ..self.scalar
        }
    }

    /// For one instance in a kernel without columns. The rows after the last whole strip wait for their recurrence, but
    /// the slanted ends of a strip are short enough to overlap.
    fn scalar_point_cycles(&self, height: u32) -> f64 {
        let step = self.cost.issue_cycles(self.profile, self.step(height));
        step.max(self.chain) / f64::from(height)
            + (f64::from(height) / self.extent(self.depth)).min(1.0) * self.alone
            + self.left_over(self.rows, height) * self.alone.max(self.chain)
    }

    /// A kernel without columns has no cache blocks, so each strip of rows misses in the caches that it does not fit in.
    fn strip_misses(&self, height: u32) -> f64 {
        let (cost, setting) = (self.cost, &self.at.setting);
        let mut strip = setting.narrowed(&self.strips, height);
        let across_strips = cost.misses(setting, &mut strip);
        let strips = (self.extent(self.rows) / f64::from(height)).max(1.0);
        across_strips
            + strips
                * cost.footprint(&strip).weighted
                * cost.machine.miss_cycles_per_byte(strip.uncharged)
                * self.profile.domain.density
    }

    /// For one instance in a kernel with `columns`.
    fn vector_point_cycles(&self, vectors: &Vectors, height: u32, columns: &Columns) -> f64 {
        let (rows, across, depth) = (self.rows, vectors.columns, self.depth);
        let (width, lanes) = (columns.dim.size, columns.lanes);
        let shape = StepShape {
            vector: Some(across),
            lanes,
            vectors: width / lanes,
            ..self.step(height)
        };
        // Each accumulator waits for its own last value.
        let latencies = self.profile.latencies.iter().map(|read| read.cycles);
        let waiting = latencies.reduce(f64::min).unwrap_or(0.0);
        let start = 2.0 * self.cost.machine.weights.loop_start
            / self.extent(depth).min(columns.depth_block.into());
        let busy = self.cost.issue_cycles(&vectors.factors.rest, shape);
        let step = self.cost.machine.overlapped(busy, waiting)
            + vectors.factors.cycles(height, lanes, start);
        let in_tiles = step / f64::from(height * width)
            * (self.padding(across, width) + self.on_diagonal(across, height, width))
            * self.padding(rows, height);

        let copy = |reference: &Reference| match reference.strides[across] {
            Stride::Unit => VECTOR_COPY_CYCLES / f64::from(lanes),
            _ => self.cost.machine.weights.strided_copy,
        };
        let block = |dim: usize, size: u32| self.extent(dim).min(size.into());
        let references = || self.profile.references.iter();
        let accumulators = (references().filter(|one| one.writes))
            .map(|reference| 2.0 * copy(reference) + ACCUMULATOR_CYCLES / f64::from(lanes))
            .sum::<f64>()
            / block(depth, columns.depth_block);
        let packed = references().filter(|one| one.moves_along([rows, across, depth]) == PACKED);
        let packing = packed.map(copy).sum::<f64>() / block(rows, columns.row_block);
        in_tiles
            + accumulators
            + packing
            + self.tile_starts(across, height, columns)
            + self.overflow_of_blocks(vectors, height, columns)
    }

    /// What the edges of all tiles take, where the depths of an instance depend on its row or column.
    fn edge_cycles(&self, across: usize, height: u32, width: u32) -> f64 {
        let Some(kernel) = self.with_slanted_edge else {
            return 0.0;
        };
        let tiles = |dim: usize, size: u32| (self.extent(dim) / f64::from(size)).max(1.0);
        *(self.edges.borrow_mut().entry([height, width])).or_insert_with(|| {
            let edge = self.cost.in_edge(kernel, self.at, height, width);
            // A price counts the share of its box that the whole domain fills. Each slant leaves half of an edge's.
            let domain = &self.profile.domain;
            let filled = 0.5f64.powi(domain.slanted.len() as i32) / domain.density;
            let one = self.cost.price(&kernel.edge, &edge) * filled;
            tiles(self.rows, height) * tiles(across, width) * one
        })
    }

    /// An instance's share of the starts of tiles. One that is not whole copies its accumulators and its part of the panel
    /// under masks.
    fn tile_starts(&self, across: usize, height: u32, columns: &Columns) -> f64 {
        let (rows, depth, machine) = (self.rows, self.depth, self.cost.machine);
        let (width, lanes, bytes) = (columns.dim.size, columns.lanes, self.profile.widest_bytes);
        let weights = &machine.weights;
        let tiles = |dim: usize, size: u32| self.tiles(dim, size).0;
        let whole = |dim: usize, size: u32| self.tiles(dim, size).1;
        let all_tiles = tiles(rows, height) * tiles(across, width);
        let uncut = 1.0 - self.on_diagonal(across, height, width);
        let partial_tiles = all_tiles - whole(rows, height) * whole(across, width) * uncut;
        let partial_panels =
            (tiles(across, width) - whole(across, width)) * tiles(rows, columns.row_block);
        let masked_row = f64::from(width / lanes)
            * match machine.has_masks(bytes) {
                true => machine.access_costs(bytes, lanes, true).masked + weights.padded_copy,
                false => f64::from(lanes) * weights.padded_copy,
            };
        let cycles = tiles(depth, columns.depth_block)
            * (all_tiles * STEPS_TO_START_TILE * weights.register_tile_start
                + partial_tiles * 2.0 * f64::from(height) * masked_row)
            + partial_panels * self.extent(depth) * masked_row;
        cycles / (self.extent(rows) * self.extent(across) * self.extent(depth))
    }

    /// An instance's share of the misses of blocks that are too large. The panel should stay in the first-level cache while
    /// a tile's rows pass by, and the block of the broadcast operand in the second. The blocks count in full, however short
    /// the dimensions are guessed to be.
    fn overflow_of_blocks(&self, vectors: &Vectors, height: u32, columns: &Columns) -> f64 {
        let (packed, broadcast) = (vectors.packed_bytes, vectors.broadcast_bytes);
        let [height, width, rows, depth] = [
            height,
            columns.dim.size,
            columns.row_block,
            columns.depth_block,
        ]
        .map(f64::from);
        let (caches, weights) = (self.cost.machine.caches, &self.cost.machine.weights);
        let first_load = depth * (width * packed + height * broadcast) / f64::from(caches.level1);
        let second_load = depth * rows * broadcast / f64::from(caches.level2);
        let missing = |load: f64, free: f64| (load / free - 1.0).clamp(0.0, 1.0);
        missing(first_load, 1.0) * packed / height * weights.level1_miss
            + missing(second_load, FULL_WITHOUT_CONFLICTS) * broadcast / width * weights.level2_miss
    }
}
