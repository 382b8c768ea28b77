//! Predicts the cycles of a register kernel, with its packing and its edges.

use itertools::Itertools;
use lory_schedule::plan::Kernel;
use lory_scop::StmtId;

use crate::dims::Dims;
use crate::issue::StepShape;
use crate::profile::{Reference, Stride};
use crate::row_factors::RowFactors;
use crate::{CostModel, Position};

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
        let main = kernel.main[0];
        let (profile, extents) = (&self.profiles[main.0], &at.setting.extents[&main]);
        let dim = |schedule| self.dim_along(main, schedule).unwrap_or(0);
        let (rows, depth, height) = (
            dim(&kernel.rows.schedule),
            dim(&kernel.depth),
            kernel.rows.size,
        );
        let instances = |id: &StmtId| {
            at.setting.extents[id]
                .iter()
                .map(|&extent| extent as f64)
                .product::<f64>()
                * self.profiles[id.0].domain.density
        };
        let padding = |dim: usize, size: u32| {
            if extents[dim] > 1000 {
                1.0 + f64::from(size) / 2000.0
            } else {
                extents[dim].next_multiple_of(size.into()) as f64 / extents[dim] as f64
            }
        };
        let scalar = StepShape {
            taken: at.setting.data_guards.taken(),
            ..StepShape::SCALAR
        };

        let mut misses = self.footprint(&at.setting).weighted
            * self.machine.miss_cycles_per_byte(at.setting.uncharged)
            * profile.domain.density;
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
                    StepShape {
                        jam: Some(rows),
                        jammed: height,
                        innermost: Some(depth),
                        ..scalar
                    },
                );
                // It has no cache blocks, so each strip of rows misses in the caches that it does not fit in.
                let mut strip = at
                    .setting
                    .narrowed(&self.choice_of(at, &kernel.rows.schedule), height);
                misses = self.misses(&at.setting, &mut strip);
                let per_byte = self.machine.miss_cycles_per_byte(strip.uncharged);
                let strips = (extents[rows] as f64 / f64::from(height)).max(1.0);
                misses +=
                    strips * self.footprint(&strip).weighted * per_byte * profile.domain.density;
                (
                    step.max(self.chain_cycles(main, &reads, depth)) / f64::from(height),
                    0,
                )
            }
            Some(columns) => {
                let (across, width) = (dim(&columns.dim.schedule), columns.dim.size);
                let shape = StepShape {
                    vector: Some(across),
                    lanes: columns.lanes,
                    vectors: width / columns.lanes,
                    jam: Some(rows),
                    jammed: height,
                    innermost: Some(depth),
                    ..scalar
                };
                let factors = RowFactors::of(profile, [rows, across, depth]);
                let step = self.issue_cycles(&factors.rest.with_unit_strides(), shape)
                    + factors.cycles(height, columns.lanes);
                let moving = |reference: &Reference| {
                    if reference.strides[across] == Stride::Unit {
                        4.0 / f64::from(columns.lanes)
                    } else {
                        self.machine.weights.strided_copy
                    }
                };
                let block = |dim: usize, size: u32| extents[dim].min(size.into()) as f64;
                let accumulators = profile
                    .references
                    .iter()
                    .filter(|reference| reference.writes)
                    .map(|reference| 2.0 * moving(reference) + 0.3)
                    .sum::<f64>()
                    / block(depth, columns.depth_block);
                let packing = self.packed_references(kernel).map(moving).sum::<f64>()
                    / block(rows, columns.row_block);
                // A tile that is not whole copies its accumulators and its part of the panel under masks.
                let tiles = |dim: usize, size: u32| extents[dim].div_ceil(size.into()) as f64;
                let whole = |dim: usize, size: u32| (extents[dim] / u64::from(size)) as f64;
                let all_tiles = tiles(rows, height) * tiles(across, width);
                let partial_tiles = all_tiles - whole(rows, height) * whole(across, width);
                let masked_vector = match self.machine.has_masks(profile.widest_bytes) {
                    true => {
                        self.machine
                            .access_costs(profile.widest_bytes, columns.lanes, true)
                            .masked
                            + self.machine.weights.padded_copy
                    }
                    false => f64::from(columns.lanes) * self.machine.weights.padded_copy,
                };
                let masked_row = f64::from(width / columns.lanes) * masked_vector;
                let partial_panels =
                    (tiles(across, width) - whole(across, width)) * tiles(rows, columns.row_block);
                let at_tiles = tiles(depth, columns.depth_block)
                    * (all_tiles * self.machine.weights.register_tile_start
                        + partial_tiles * 2.0 * f64::from(height) * masked_row)
                    + partial_panels * extents[depth] as f64 * masked_row;
                let points = [rows, across, depth]
                    .iter()
                    .map(|&dim| extents[dim] as f64)
                    .product::<f64>();
                (
                    step / f64::from(height * width)
                        * padding(across, width)
                        * padding(rows, height)
                        + accumulators
                        + packing
                        + at_tiles / points,
                    width,
                )
            }
        };
        let is_ragged = !profile.domain.coupled[depth].is_empty()
            || kernel.depth[&main].size() > 1
            || kernel.columns.is_none();
        // Where only the rows differ in their depths, the edge is one of whole vectors.
        let edge = match &kernel.columns {
            Some(columns) if profile.domain.coupled[depth] == Dims::only(rows) => {
                f64::from(height) / f64::from(columns.lanes / 2)
            }
            _ => f64::from(height + width),
        };
        let at_edges = if is_ragged {
            (edge / extents[depth] as f64).min(1.0)
        } else {
            0.0
        };
        let edge_cycles = |id: &StmtId| self.issue_cycles(&self.profiles[id.0], scalar);
        let is_main = |id: &&StmtId| kernel.main.contains(id);
        let in_kernel = at
            .level
            .group
            .iter()
            .filter(is_main)
            .map(instances)
            .sum::<f64>()
            * (each + at_edges * edge_cycles(&main));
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
}
