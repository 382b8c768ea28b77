//! Predicts the cycles that memory costs. A cache's misses are charged at the outermost loop one iteration
//! of which fits in that cache.
//!
//! For `y[i] += a[i][j] * x[j]`, if a row of `a` and all of `x` fit in a cache, then the loop over `i` is charged once
//! for each byte of the three arrays. If they do not, the loop over `j` is charged each time it runs, and so `x` is
//! fetched again for each row.

use itertools::Itertools;
use lory_schedule::plan::{LINE_BYTES, ScheduleDim};
use lory_schedule::rings;
use lory_scop::{ArrayId, StmtId};

use crate::dims::Dims;
use crate::reference::Reference;
use crate::setting::Setting;
use crate::{CostModel, Position, Temporary, TileChoice};

/// How many times as slow as a long run the shortest one is.
const SLOWEST_START: f64 = 4.0;
/// Addresses this far apart share a set of the first-level cache.
const CACHE_WAY_BYTES: u64 = 4096;
/// Authors pick blocks of 16 to 256 iterations.
const SOURCE_BLOCK_SIZE: u64 = 64;
/// What a byte that is written costs in memory that has just been allocated, in bytes that are read. The system maps and
/// clears each page at its first touch.
const FRESH_MEMORY_WEIGHT: f64 = 5.0;
/// New storage may be as large as the region's arrays, or else as this.
pub const ALWAYS_AFFORDABLE_BYTES: f64 = 4096.0;

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub bytes: f64,
    /// What it takes of a cache. Rows or planes whose distance is a multiple of a large power of two share few sets,
    /// so each takes that much, however short it is.
    pub occupied: f64,
    /// The bytes, made heavier where runs are too short to be prefetched, and where they are written.
    pub weighted: f64,
}

/// The storage of a temporary that is kept in memory.
struct ExpandedSize {
    bytes: f64,
    /// It stays within the size of the region's arrays, however the unknown lengths turn out.
    is_bounded: bool,
}

/// A box of elements that some accesses touch.
struct Touched {
    array: ArrayId,
    lengths: Vec<f64>,
    /// The least and the greatest constant in each subscript.
    shifts: Vec<(f64, f64)>,
    points: f64,
    element_bytes: u32,
    row_bytes: Option<u64>,
    plane_bytes: Option<u64>,
    written: bool,
    /// If the source runs in blocks and this box covers one block, the number of blocks.
    blocks: Option<f64>,
}

impl Touched {
    fn new(reference: &Reference, extents: &[u64]) -> Touched {
        let length = |steps: &Vec<f64>| {
            1.0 + steps
                .iter()
                .zip(extents)
                .map(|(step, &extent)| step * (extent - 1) as f64)
                .sum::<f64>()
        };
        let moving = extents
            .iter()
            .enumerate()
            .filter(|&(dim, _)| reference.dims.contains(dim));
        Touched {
            array: reference.array,
            lengths: reference.steps.iter().map(length).collect(),
            shifts: reference
                .shifts
                .iter()
                .map(|&shift| (shift, shift))
                .collect(),
            points: moving.map(|(_, &extent)| extent as f64).product(),
            element_bytes: reference.bytes,
            row_bytes: reference.row_bytes,
            plane_bytes: reference.plane_bytes,
            written: reference.writes,
            blocks: None,
        }
    }

    fn widen(&mut self, other: &Touched) {
        for (range, (low, high)) in self.shifts.iter_mut().zip(&other.shifts) {
            *range = (range.0.min(*low), range.1.max(*high));
        }
        self.points += other.points;
        self.written |= other.written;
    }
}

impl CostModel<'_> {
    /// The extents of one block of a statement, if this is the source and runs it in blocks.
    pub fn source_block(&self, id: StmtId, setting: &Setting) -> Option<Vec<u64>> {
        let statement = &self.scop.statements[id];
        (setting.is_source && self.scop.is_blocked(statement)).then(|| {
            let loops = statement.loops.iter().map(|&id| &self.scop.loops[id]);
            (loops.zip(&setting.extents[&id]))
                .map(|(around, &extent)| match around.is_unblocked {
                    true => extent.min(SOURCE_BLOCK_SIZE),
                    false => extent,
                })
                .collect()
        })
    }

    pub fn footprint(&self, setting: &Setting) -> Footprint {
        // Accesses that move alike share their lines, and only widen the box by their shifts.
        let mut boxes: Vec<Touched> = Vec::new();
        let runs = |id: &&StmtId| !(setting.is_source && self.profiles[id.0].is_overwritten);
        for id in setting.extents.keys().filter(runs) {
            let extents = &setting.bounding_box(*id);
            let block = self.source_block(*id, setting);
            let volume = |extents: &[u64]| extents.iter().map(|&one| one as f64).product::<f64>();
            for reference in self.profiles[id.0]
                .references
                .iter()
                .filter(|reference| !reference.takes_no_cache)
            {
                let mut new = Touched::new(reference, block.as_ref().unwrap_or(extents));
                new.blocks = block.as_ref().map(|block| volume(extents) / volume(block));
                if setting.is_source && reference.has_unknown_step {
                    new.lengths = vec![new.points];
                }
                match boxes
                    .iter_mut()
                    .find(|other| other.array == new.array && other.lengths == new.lengths)
                {
                    Some(other) => other.widen(&new),
                    None => boxes.push(new),
                }
            }
        }
        let mut total = Footprint::default();
        for Touched {
            lengths,
            shifts,
            points,
            element_bytes,
            row_bytes,
            plane_bytes,
            written,
            blocks,
            array,
        } in boxes
        {
            let mut lengths = lengths
                .iter()
                .zip(shifts)
                .map(|(length, (low, high))| length + (high - low).min(8.0))
                .collect_vec();
            let run = (lengths.pop().unwrap_or(1.0) * f64::from(element_bytes))
                .max(f64::from(LINE_BYTES));
            let rows = lengths.iter().product::<f64>();
            let bytes = (run * rows).min(points * f64::from(LINE_BYTES));
            let slow_start = if rows > 16.0 {
                1.0 + self.machine.weights.stream_start_bytes / run.min(bytes / rows.min(points))
            } else {
                1.0
            };
            let in_few_sets = |count: f64, distance: Option<u64>| {
                let period = distance.map_or(0, |bytes| num_integer::gcd(bytes, CACHE_WAY_BYTES));
                count.min(points) * period as f64
            };
            let planes = rows / lengths.last().unwrap_or(&1.0);
            total.bytes += bytes;
            total.occupied += bytes
                .max(in_few_sets(rows, row_bytes))
                .max(in_few_sets(planes, plane_bytes));
            // The size of the blocks is a guess, so their short runs are not held against them.
            let weight = blocks.unwrap_or(slow_start.min(SLOWEST_START));
            let is_large_transient =
                setting.outgrows_level2 && self.scop.transients.contains(&array);
            let traffic = match (is_large_transient, written) {
                (true, _) if setting.rings.contains(&array) => 0.0,
                (true, true) => FRESH_MEMORY_WEIGHT,
                (false, true) => self.machine.weights.written_byte,
                (_, false) => 1.0,
            };
            total.weighted += bytes * weight * traffic;
        }
        total
    }

    /// `at`, with the transient arrays marked that shrink to rings under an outermost loop or tiles along `schedule`.
    /// Nothing if there are none.
    pub(crate) fn with_rings<'a>(
        &self,
        at: &Position<'a>,
        schedule: &ScheduleDim,
    ) -> Option<Position<'a>> {
        let is_outermost = at.outer.is_empty() && !at.setting.tiled && !at.setting.is_source;
        let shrinks = |&&array: &&ArrayId| {
            is_outermost && rings::lag(self.scop, array, schedule).is_ok_and(|lag| lag.is_some())
        };
        let rings = self
            .scop
            .transients
            .iter()
            .filter(shrinks)
            .copied()
            .collect_vec();
        (!rings.is_empty()).then(|| Position {
            setting: Setting {
                rings,
                ..at.setting.clone()
            },
            ..at.clone()
        })
    }

    /// The cycles of a loop's misses in each uncharged cache that one iteration fits in. `outer` is the setting around
    /// the loop, and `inner` that of its body, in which those caches are then marked as charged.
    pub fn misses(&self, outer: &Setting, inner: &mut Setting) -> f64 {
        if inner.uncharged == 0 {
            return 0.0;
        }
        let (iteration, mut per_byte) = (self.footprint(inner).occupied, 0.0);
        let levels = self.machine.cache_levels();
        while inner.uncharged > 0 && iteration <= levels[inner.uncharged - 1].usable_bytes {
            inner.uncharged -= 1;
            per_byte += levels[inner.uncharged].miss_cycles_per_byte;
        }
        if per_byte == 0.0 {
            return 0.0;
        }
        let density = outer
            .extents
            .keys()
            .map(|id| self.profiles[id.0].domain.density)
            .fold(0.0, f64::max);
        self.footprint(outer).weighted * per_byte * density
    }

    /// The misses of an innermost loop in the caches that not even one of its steps fits in, because its rows share
    /// too few sets. Lines are then evicted before they are used up.
    pub fn conflict_misses(&self, outer: &Setting, inner: &mut Setting) -> f64 {
        let caches = std::mem::take(&mut inner.uncharged);
        let per_byte = self.machine.miss_cycles_per_byte(caches);
        if caches == 0 {
            0.0
        } else {
            self.machine.weights.set_conflict_fetches * self.footprint(outer).weighted * per_byte
        }
    }

    /// What it costs if each tile of `dims` finds its data in the caches of another core. The first touch is paid for in any case.
    pub fn migration_cycles(&self, at: &Position, dims: &[TileChoice]) -> f64 {
        let (mut tile, mut tiles) = (at.setting.clone(), 1.0);
        for TileChoice { choice, size } in dims {
            tiles *= (tile.length(choice) / f64::from(*size)).max(1.0);
            tile = self.in_tile(&tile, choice, *size);
        }
        let again = tiles * self.footprint(&tile).weighted - self.footprint(&at.setting).weighted;
        again.max(0.0) * self.machine.weights.level2_miss
    }

    /// The size of a temporary without the dimensions that the loops around its users have `fixed`.
    fn expanded_size(
        &self,
        array: ArrayId,
        users: &[StmtId],
        fixed: Dims,
        setting: &Setting,
    ) -> ExpandedSize {
        let (mut bytes, mut has_array_as_large) = (0.0f64, false);
        for (user, extents) in setting.extents.iter().filter(|(id, _)| users.contains(id)) {
            let profile = &self.profiles[user.0];
            for reference in profile
                .references
                .iter()
                .filter(|reference| reference.array == array)
            {
                let dims = reference.dims - fixed;
                let lengths = extents
                    .iter()
                    .enumerate()
                    .filter(|&(dim, _)| dims.contains(dim));
                bytes = bytes.max(
                    lengths.map(|(_, &length)| length as f64).product::<f64>()
                        * f64::from(reference.bytes),
                );
                has_array_as_large |= profile.references.iter().any(|other| {
                    !self.scop.arrays[other.array].is_temporary() && dims.is_subset(other.dims)
                });
            }
        }
        ExpandedSize {
            bytes,
            is_bounded: bytes <= ALWAYS_AFFORDABLE_BYTES
                || (has_array_as_large && bytes <= self.total_bytes),
        }
    }

    /// What it costs to keep a temporary in memory because its users are in different `runs`; nothing
    /// if it may not be.
    pub fn expansion_cycles(
        &self,
        runs: &[&[StmtId]],
        level: &crate::Level,
        setting: &Setting,
    ) -> Option<f64> {
        let mut cycles = 0.0;
        for Temporary {
            array,
            users,
            private_depth,
        } in &self.temporaries
        {
            if runs
                .iter()
                .filter(|run| users.iter().any(|user| run.contains(user)))
                .count()
                < 2
            {
                continue;
            }
            let user = *users.iter().find(|user| level.group.contains(user))?;
            let private = Dims::outermost(*private_depth);
            let free = level.key.free[&user];
            if !private.intersects(free) {
                continue;
            }
            let ExpandedSize { bytes, is_bounded } =
                self.expanded_size(*array, users, private - free, setting);
            if !self.machine.has_heap
                || setting.is_vectorized_or_jammed()
                || setting.tiled
                || !is_bounded
            {
                return None;
            }
            let per_byte: f64 = self
                .machine
                .cache_levels()
                .iter()
                .filter(|cache| bytes > cache.usable_bytes / 2.0)
                .map(|cache| 4.0 * cache.miss_cycles_per_byte)
                .sum();
            cycles += 100.0 + bytes * (0.03 + per_byte);
        }
        Some(cycles)
    }
}
