//! Packing: the operands that move along the columns and the depth are copied into a dense *panel*, which all
//! tiles of a strip then read.
//!
//! The panel is filled lazily. Each tile adds the depths that it reads and the panel lacks, so a kernel may compute
//! its own operands, as a factorization does. A tile with other active columns starts the panel again. Columns
//! that are not active repeat the first that is.

use isl::Result;
use lory_schedule::plan::{Columns, LINE_BYTES};
use lory_scop::{Cond, Expr, LocalId};

use super::band::at;
use super::strip::{Operand, Strip, Tile, position};
use crate::ast::scope::Scope;
use crate::ast::tree::{Code, For, Planned};
use crate::layout::Layout;
use crate::place::Place;

/// A tile prefetches at most this many depths. A longer burst of prefetches would stall, as packing itself does.
const MOST_PREFETCHED_DEPTHS: i128 = 64;

pub struct Panel {
    operands: Vec<Operand>,
    /// The variables that say which depths and which active columns the panel holds.
    first_depth: LocalId,
    last_depth: LocalId,
    first_column: LocalId,
    last_column: LocalId,
}

impl Panel {
    pub fn new(operands: Vec<Operand>, scope: &mut Scope) -> Result<Panel> {
        let [first_depth, last_depth, first_column, last_column] = scope.new_locals()?;
        Ok(Panel {
            operands,
            first_depth,
            last_depth,
            first_column,
            last_column,
        })
    }

    pub fn clear(&self) -> Code {
        Code::block([
            Code::Set(self.first_depth, 1.into()),
            Code::Set(self.last_depth, 0.into()),
            Code::Set(self.first_column, 1.into()),
            Code::Set(self.last_column, 0.into()),
        ])
    }

    /// The copy of `place`, if it is packed. `column` counts from the strip's first.
    pub fn copy_of(
        &self,
        strip: &Strip,
        place: &Place,
        depth: LocalId,
        column: &Expr,
    ) -> Option<Place> {
        let operand = &self.operands[position(&self.operands, place)?];
        Some(strip.in_scratch(operand, Expr::from(depth) - strip.first_depth, column))
    }

    /// Copies into the panel the depths that `tile` reads and the panel lacks.
    pub fn pack(&self, strip: &Strip, tile: &Tile, scope: &Scope) -> Code {
        let [start, depth, column] = scope.unused_locals();
        let next_depth = Expr::from(self.last_depth) + 1;
        let can_extend = Cond::all([
            Cond::equal(self.first_column, &tile.columns.first),
            Cond::equal(self.last_column, &tile.columns.last),
            Cond::between(self.first_depth, &tile.depths.first, &next_depth),
        ]);
        let restart = Code::block([
            Code::Set(self.first_column, tile.columns.first.clone()),
            Code::Set(self.last_column, tile.columns.last.clone()),
            Code::Set(self.first_depth, tile.depths.first.clone()),
            Code::Set(self.last_depth, &tile.depths.first - 1),
        ]);
        let new_depths = |body| For::new(depth, start, &tile.depths.last, 1, body).into();
        let extend = Code::block([
            Code::either(
                strip.has_all_columns(tile),
                new_depths(self.copy_all_columns(strip, depth)),
                new_depths(self.copy_with_padding(strip, tile, depth, column)),
            ),
            Code::Set(self.last_depth, tile.depths.last.clone()),
        ]);
        Code::block([
            Code::when(!can_extend, restart),
            Code::Let(start, next_depth),
            Code::when(Cond::le(start, &tile.depths.last), extend),
        ])
    }

    /// Prefetches `tile`'s share of what the next strip packs. Those cache lines are a row of the array apart, so the
    /// hardware prefetcher misses them, and packing would wait for each. Spread over the strip's tiles, the loads
    /// overlap with the arithmetic.
    pub fn prefetch_next(
        &self,
        strip: &Strip,
        tile: &Tile,
        blocks: &Columns,
        layout: &Layout,
        scope: &Scope,
    ) -> Code {
        let tiles = blocks.row_block.div_ceil(strip.height);
        let share = i128::from(blocks.depth_block.div_ceil(tiles));
        let [start, depth] = scope.unused_locals();
        let turn = Expr::from(tile.first_row)
            .floor_div(strip.height.into())
            .modulo(tiles.into());
        let last = Expr::min_of(Expr::from(start) + (share - 1), tile.depths.last.clone());
        let of_operand = |operand: &Operand| {
            // From the last column, since the first line of a row that is not aligned has come with this strip.
            let in_line = (LINE_BYTES / operand.ty.bytes()).max(1) as usize;
            let columns = (strip.width..2 * strip.width).rev().step_by(in_line);
            let prefetch = |column| {
                Code::Prefetch(operand.place.map(&at(
                    0,
                    Expr::from(strip.first_column) + i128::from(column),
                    depth,
                )))
            };
            columns.map(prefetch).collect::<Vec<_>>()
        };
        let by_rows = self
            .operands
            .iter()
            .filter(|operand| operand.is_contiguous && layout.is_flat(&operand.place));
        let prefetches: Vec<Code> = by_rows.flat_map(of_operand).collect();
        if prefetches.is_empty() || share > MOST_PREFETCHED_DEPTHS {
            return Code::NOTHING;
        }
        let notes = Planned {
            is_final: true,
            ..Planned::default()
        };
        let each_depth =
            For::new(depth, start, &last, 1, Code::block(prefetches)).with_notes(notes);
        Code::block([
            Code::Let(start, turn * share + strip.first_depth),
            each_depth.into(),
        ])
    }

    fn copy_all_columns(&self, strip: &Strip, depth: LocalId) -> Code {
        let vectors = itertools::iproduct!(&self.operands, strip.vectors());
        Code::block(vectors.map(|(operand, column)| {
            let element = at(0, &column + strip.first_column, depth);
            let copy = strip.in_scratch(operand, Expr::from(depth) - strip.first_depth, &column);
            strip.copy_vector(operand, operand.place.map(&element), copy)
        }))
    }

    fn copy_with_padding(
        &self,
        strip: &Strip,
        tile: &Tile,
        depth: LocalId,
        column: LocalId,
    ) -> Code {
        let in_array = Expr::from(strip.first_column) + column;
        Code::block(self.operands.iter().map(|operand| {
            let copy = strip.in_scratch(operand, Expr::from(depth) - strip.first_depth, column);
            let copy_from = |column: &Expr| {
                let element = operand.place.map(&at(0, column, depth));
                strip.copy_element(operand, element, copy.clone())
            };
            let padding = copy_from(&tile.columns.first);
            let fetch = Code::when(tile.columns.contains(&in_array), copy_from(&in_array));
            strip.along_columns(column, operand, Code::block([padding, fetch]))
        }))
    }
}
