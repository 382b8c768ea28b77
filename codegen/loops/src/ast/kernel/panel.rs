//! Packing: the operands that move along the columns and the depth are copied into a dense *panel*, which all
//! tiles of a strip then read.
//!
//! The panel is filled lazily. Each tile adds the depths that it reads and the panel lacks, so a kernel may compute
//! its own operands, as a factorization does. A tile with other active columns starts the panel again. Columns
//! that are not active repeat the first that is.

use isl::Result;
use lory_scop::{Cond, Expr, LocalId};

use super::band::at;
use super::strip::{Operand, Strip, Tile, position};
use crate::ast::scope::Scope;
use crate::ast::tree::{Code, For};
use crate::place::Place;

pub struct Panel {
    operands: Vec<Operand>,
    /// The variables that say which depths and which active columns it holds.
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

    /// Adds what `tile` reads.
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
