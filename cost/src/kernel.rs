//! Predicts the cycles of a register kernel, with its packing, its cache blocks and its edges.

use itertools::Itertools;
use lory_schedule::plan::{Columns, Kernel};
use lory_scop::StmtId;

use crate::dims::Dims;
use crate::issue::StepShape;
use crate::profile::{Profile, Reference, Stride};
use crate::row_factors::RowFactors;
use crate::strips::LONGEST_EXACT_LENGTH;
use crate::{CostModel, Position};

/// Moving one vector between a panel or a register and a row of its array, which mostly misses the first-level cache.
const VECTOR_COPY_CYCLES: f64 = 4.0;
/// What the address and the prefetch of an accumulator add to its load and store.
const ACCUMULATOR_CYCLES: f64 = 0.3;
/// The bounds of a kernel's blocks.
const KERNEL_START_CYCLES: f64 = 100.0;
/// Pages lie at random in the second-level cache, so its sets start to overflow when it is this full.
const FULL_WITHOUT_CONFLICTS: f64 = 0.5;

/// A kernel's main statement, and which of its dimensions has which role.
struct Band<'k> {
    id: StmtId,
    profile: &'k Profile,
    extents: &'k [u64],
    rows: usize,
    depth: usize,
    height: u32,
    /// The cycles of an instance outside a tile, if it need not wait.
    alone: f64,
    /// The cycles that an instance waits for the one before it along the depth.
    chain: f64,
    /// One step of a tile, without its columns.
    shape: StepShape,
}

impl Band<'_> {
    fn extent(&self, dim: usize) -> f64 {
        self.extents[dim] as f64
    }

    /// The share of dimension `dim` that whole tiles of `size` leave over. Half a tile is taken for a length that is a guess.
    fn left_over(&self, dim: usize, size: u32) -> f64 {
        match self.extent(dim) {
            extent @ ..=LONGEST_EXACT_LENGTH => extent % f64::from(size) / extent,
            _ => f64::from(size) / 2.0 / LONGEST_EXACT_LENGTH,
        }
    }

    /// How many times as long dimension `dim` is with its last tile filled up.
    fn padding(&self, dim: usize, size: u32) -> f64 {
        match self.extent(dim) {
            extent @ ..=LONGEST_EXACT_LENGTH => {
                self.extents[dim].next_multiple_of(size.into()) as f64 / extent
            }
            _ => 1.0 + self.left_over(dim, size),
        }
    }

    /// The share of tiles that the diagonal of a triangle of rows and `columns` cuts.
    fn on_diagonal(&self, columns: usize, width: u32) -> f64 {
        match self.profile.domain.coupled[columns].contains(self.rows) {
            true => (f64::from(width + self.height) / self.extent(columns)).min(1.0),
            false => 0.0,
        }
    }

    /// The bytes of one element of each reference that moves along just these of the rows, `columns` and the depth.
    fn bytes_moving(&self, columns: usize, wanted: [bool; 3]) -> f64 {
        let moves = |reference: &&Reference| {
            [self.rows, columns, self.depth].map(|dim| reference.strides[dim] != Stride::Still)
                == wanted
        };
        let references = self.profile.references.iter().filter(moves);
        let distinct = references.unique_by(|reference| reference.array);
        distinct.map(|reference| f64::from(reference.bytes)).sum()
    }
}

impl<'a> CostModel<'a> {
    /// What a kernel copies into its panel.
    pub fn packed_references(&self, kernel: &Kernel) -> impl Iterator<Item = &Reference> {
        let main = kernel.main[0];
        let band = kernel
            .band()
            .into_iter()
            .map(|dim| self.dim_along(main, dim).unwrap_or(0))
            .collect_vec();
        self.profiles[main.0]
            .references
            .iter()
            .filter(move |reference| {
                let moves = band
                    .iter()
                    .map(|&dim| reference.strides[dim] != Stride::Still);
                moves.eq([false, true, true])
            })
    }

    pub fn kernel_cycles(&self, kernel: &Kernel, at: &Position<'a>) -> f64 {
        let id = kernel.main[0];
        let [rows, depth] =
            [&kernel.rows.schedule, &kernel.depth].map(|dim| self.dim_along(id, dim).unwrap_or(0));
        let scalar = StepShape {
            taken: at.setting.data_guards.taken(),
            ..StepShape::SCALAR
        };
        let alone = |id: StmtId| self.issue_cycles(&self.profiles[id.0], scalar);
        let recurrent_reads = (at.level.graph.edges.iter())
            .filter(|edge| edge.ends() == (id, id))
            .map(|edge| edge.dependence.target_access)
            .collect_vec();
        let band = Band {
            id,
            profile: &self.profiles[id.0],
            extents: &at.setting.extents[&id],
            rows,
            depth,
            height: kernel.rows.size,
            alone: alone(id),
            chain: self.chain_cycles(id, &recurrent_reads, depth),
            shape: StepShape {
                jam: Some(rows),
                jammed: kernel.rows.size,
                innermost: Some(depth),
                ..scalar
            },
        };
        let (per_point, misses) = match &kernel.columns {
            Some(columns) => (
                self.vector_point_cycles(kernel, columns, &band),
                self.footprint(&at.setting).weighted
                    * self.machine.miss_cycles_per_byte(at.setting.uncharged)
                    * band.profile.domain.density,
            ),
            None => (
                self.scalar_point_cycles(&band),
                self.strip_misses(kernel, &band, at),
            ),
        };
        let of_statement = |&id: &StmtId| {
            let extents = at.setting.extents[&id].iter().map(|&extent| extent as f64);
            let is_main = kernel.main.contains(&id);
            extents.product::<f64>()
                * self.profiles[id.0].domain.density
                * if is_main { per_point } else { alone(id) }
        };
        let work: f64 = at.level.group.iter().map(of_statement).sum();
        KERNEL_START_CYCLES + work + misses
    }

    /// For one instance in a kernel without columns. The rows after the last whole strip wait for their recurrence, but
    /// the slanted ends of a strip are short enough to overlap.
    fn scalar_point_cycles(&self, band: &Band) -> f64 {
        let height = f64::from(band.height);
        self.issue_cycles(band.profile, band.shape).max(band.chain) / height
            + (height / band.extent(band.depth)).min(1.0) * band.alone
            + band.left_over(band.rows, band.height) * band.alone.max(band.chain)
    }

    /// A kernel without columns has no cache blocks, so each strip of rows misses in the caches that it does not fit in.
    fn strip_misses(&self, kernel: &Kernel, band: &Band, at: &Position<'a>) -> f64 {
        let rows = self.choice_of(at, &kernel.rows.schedule);
        let mut strip = at.setting.narrowed(&rows, band.height);
        let across_strips = self.misses(&at.setting, &mut strip);
        let strips = (band.extent(band.rows) / f64::from(band.height)).max(1.0);
        across_strips
            + strips
                * self.footprint(&strip).weighted
                * self.machine.miss_cycles_per_byte(strip.uncharged)
                * band.profile.domain.density
    }

    /// For one instance in a kernel with `columns`.
    fn vector_point_cycles(&self, kernel: &Kernel, columns: &Columns, band: &Band) -> f64 {
        let &Band {
            profile,
            rows,
            depth,
            height,
            ..
        } = band;
        let across = (self.dim_along(band.id, &columns.dim.schedule)).unwrap_or(0);
        let (width, lanes) = (columns.dim.size, columns.lanes);
        let shape = StepShape {
            vector: Some(across),
            lanes,
            vectors: width / lanes,
            ..band.shape
        };
        let factors = RowFactors::of(profile, [rows, across, depth]);
        let step = self.issue_cycles(&factors.rest.with_unit_strides(), shape)
            + factors.cycles(height, lanes);
        let in_tiles = step / f64::from(height * width)
            * (band.padding(across, width) + band.on_diagonal(across, width))
            * band.padding(rows, height);

        let copy = |reference: &Reference| match reference.strides[across] {
            Stride::Unit => VECTOR_COPY_CYCLES / f64::from(lanes),
            _ => self.machine.weights.strided_copy,
        };
        let block = |dim: usize, size: u32| band.extent(dim).min(size.into());
        let accumulators = (profile.references.iter().filter(|one| one.writes))
            .map(|reference| 2.0 * copy(reference) + ACCUMULATOR_CYCLES)
            .sum::<f64>()
            / block(depth, columns.depth_block);
        let packing =
            self.packed_references(kernel).map(copy).sum::<f64>() / block(rows, columns.row_block);

        let slanted = profile.domain.coupled[depth];
        // An edge reads the arrays themselves, and not the panel.
        let is_strided = profile.far_references(across).next().is_some();
        // The cycles that each element of a tile spends outside the full range.
        let edge = if slanted == Dims::only(rows) {
            // Only the rows differ in their depths, so the edge is one of vectors.
            let vector = StepShape {
                vector: Some(across),
                lanes,
                in_last_lanes: is_strided,
                taken: shape.taken,
                ..StepShape::SCALAR
            };
            f64::from(height) * self.issue_cycles(profile, vector) / f64::from(lanes)
        } else if !slanted.is_empty() || kernel.depth[&band.id].size() > 1 {
            // A strided edge stays scalar, and then waits for its recurrence.
            f64::from(height + width) * band.alone.max(if is_strided { band.chain } else { 0.0 })
        } else {
            0.0
        };
        in_tiles
            + accumulators
            + packing
            + self.tile_starts(columns, band, across)
            + self.overflow_of_blocks(columns, band, across)
            + edge / band.extent(depth).max(height.into())
    }

    /// An instance's share of the starts of tiles. One that is not whole copies its accumulators and its part of the panel
    /// under masks.
    fn tile_starts(&self, columns: &Columns, band: &Band, across: usize) -> f64 {
        let &Band {
            rows,
            depth,
            height,
            ..
        } = band;
        let (width, lanes, bytes) = (columns.dim.size, columns.lanes, band.profile.widest_bytes);
        let weights = &self.machine.weights;
        let tiles = |dim: usize, size: u32| (band.extent(dim) / f64::from(size)).ceil();
        let whole = |dim: usize, size: u32| (band.extent(dim) / f64::from(size)).floor();
        let all_tiles = tiles(rows, height) * tiles(across, width);
        let partial_tiles = all_tiles
            - whole(rows, height) * whole(across, width) * (1.0 - band.on_diagonal(across, width));
        let partial_panels =
            (tiles(across, width) - whole(across, width)) * tiles(rows, columns.row_block);
        let masked_row = f64::from(width / lanes)
            * match self.machine.has_masks(bytes) {
                true => self.machine.access_costs(bytes, lanes, true).masked + weights.padded_copy,
                false => f64::from(lanes) * weights.padded_copy,
            };
        let cycles = tiles(depth, columns.depth_block)
            * (all_tiles * weights.register_tile_start
                + partial_tiles * 2.0 * f64::from(height) * masked_row)
            + partial_panels * band.extent(depth) * masked_row;
        cycles / (band.extent(rows) * band.extent(across) * band.extent(depth))
    }

    /// An instance's share of the misses of blocks that are too large. The panel should stay in the first-level cache while
    /// a tile's rows pass by, and the block of the broadcast operand in the second. The blocks count in full, however short
    /// the dimensions are guessed to be.
    fn overflow_of_blocks(&self, columns: &Columns, band: &Band, across: usize) -> f64 {
        let packed = band.bytes_moving(across, [false, true, true]);
        let broadcast = band.bytes_moving(across, [true, false, true]);
        let [height, width, rows, depth] = [
            band.height,
            columns.dim.size,
            columns.row_block,
            columns.depth_block,
        ]
        .map(f64::from);
        let (caches, weights) = (self.machine.caches, &self.machine.weights);
        let first_load = depth * (width * packed + height * broadcast) / f64::from(caches.level1);
        let second_load = depth * rows * broadcast / f64::from(caches.level2);
        let missing = |load: f64, free: f64| (load / free - 1.0).clamp(0.0, 1.0);
        missing(first_load, 1.0) * packed / height * weights.level1_miss
            + missing(second_load, FULL_WITHOUT_CONFLICTS) * broadcast / width * weights.level2_miss
    }
}
