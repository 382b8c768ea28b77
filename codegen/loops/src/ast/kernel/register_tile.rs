//! The code of one register tile: its innermost loop, and all that prepares for it.
//!
//! That loop has no masks: points outside the domain compute on padding. Where they could raise a floating-point
//! exception, tiles that have any get a second loop, which silences them.

use isl::Result;
use itertools::Itertools;
use lory_schedule::plan::Columns;
use lory_scop::{Cond, Expr, LocalId, Node};

use super::accumulators::Accumulators;
use super::band::{Band, COLUMN, DEPTH, ROW, at};
use super::padding;
use super::panel::Panel;
use super::row_factors::RowFactors;
use super::strip::{Operand, Operands, Strip, Tile};
use crate::ast::builder::Builder;
use crate::ast::scope::Scope;
use crate::ast::tree::{Code, Planned};
use crate::layout::Layout;
use crate::place::Place;
use crate::run::Run;

pub struct RegisterTile<'k> {
    strip: Strip<'k>,
    /// The main statement's nodes, in terms of `ROW`, `COLUMN` and `DEPTH`.
    body: Vec<Node<Place>>,
    panel: Panel,
    held: Vec<Operand>,
    factors: RowFactors,
    blocks: Columns,
}

impl<'k> RegisterTile<'k> {
    /// Takes room in the scratch buffer.
    pub fn new(
        builder: &mut Builder,
        band: &'k Band<'k>,
        columns: &Columns,
        scope: &mut Scope,
        first_column: LocalId,
        first_depth: LocalId,
    ) -> Result<Self> {
        let main = band.instance(builder, &[ROW, COLUMN, DEPTH].map(Expr::from));
        let height = band.kernel.rows.size;
        let Operands {
            packed,
            held,
            mut bytes,
        } = Operands::of(&main, builder, columns, height);
        let cells = height * columns.depth_block;
        let factors = RowFactors::find(builder, &main.body, cells, &mut bytes);
        builder.placement.need_scratch(bytes);
        let is_maskable = |operand: &Operand| builder.target.has_masks(operand.ty.bytes());
        let strip = Strip {
            band,
            statement: main.statement,
            first_column,
            first_depth,
            height,
            width: columns.dim.size,
            lanes: columns.lanes,
            has_masks: packed.iter().chain(&held).all(is_maskable),
        };
        Ok(RegisterTile {
            strip,
            body: main.body,
            panel: Panel::new(packed, scope)?,
            held,
            factors,
            blocks: columns.clone(),
        })
    }

    /// What runs before the first tile of each strip.
    pub fn start_strip(&self) -> Code {
        self.panel.clear()
    }

    pub fn code(&self, builder: &mut Builder, mut scope: Scope, tile: &Tile) -> Result<Code> {
        let strip = &self.strip;
        let mut code = vec![self.panel.pack(strip, tile, &scope)];
        // A row outside the domain repeats the nearest one inside it.
        let rows: Vec<LocalId> = (0..strip.height).map(|_| scope.new_local()).try_collect()?;
        for (row_in_tile, &row) in (0i128..).zip(&rows) {
            let unclamped = Expr::from(tile.first_row) + row_in_tile;
            code.push(Code::Let(row, tile.rows.clamp(unclamped)));
        }
        let [depth] = scope.unused_locals();
        for (row_in_tile, &row) in (0i128..).zip(&rows) {
            let body = self.compute_factors(&builder.placement.layout, row_in_tile, row, depth);
            let inner = tile.depths.for_each(depth, body);
            code.push(inner.with_notes(Planned::vector(strip.lanes)).into());
        }

        let accumulators =
            Accumulators::new(strip, tile, &self.held, &rows, &mut builder.registers);
        let (mut plain, mut silenced) = (Vec::new(), Vec::new());
        for ((row_in_tile, &row), columns) in
            itertools::iproduct!((0..).zip(&rows), strip.vectors())
        {
            let update = self.update(&accumulators, row_in_tile, row, &columns, depth);
            silenced.push(Code::Run(Run {
                used: self.is_in_domain(tile, row_in_tile, &columns),
                ..update.clone()
            }));
            plain.push(Code::Run(update));
        }
        let is_quiet = if padding::may_raise(builder, strip.band, &self.body, &self.held) {
            strip.has_full_rows(tile).and(strip.has_all_columns(tile))
        } else {
            Cond::TRUE
        };
        let along_depth = |updates| tile.depths.for_each(depth, Code::block(updates)).into();
        let updates = Code::either(is_quiet, along_depth(plain), along_depth(silenced));
        let prefetches =
            self.panel
                .prefetch_next(strip, tile, &self.blocks, &builder.placement.layout, &scope);
        code.push(accumulators.around(
            Code::block([prefetches, updates]),
            &builder.placement.layout,
            &scope,
        ));
        Ok(Code::block(code))
    }

    /// The index of a row and a depth in a row factor's part of the scratch buffer.
    fn factor_cell(&self, row_in_tile: i128, depth: LocalId) -> Expr {
        Expr::from(depth) - self.strip.first_depth
            + row_in_tile * i128::from(self.blocks.depth_block)
    }

    /// Computes the row factors of one row and depth, and prefetches their inputs for the next tile.
    fn compute_factors(
        &self,
        layout: &Layout,
        row_in_tile: i128,
        row: LocalId,
        depth: LocalId,
    ) -> Code {
        let below = at(Expr::from(row) + i128::from(self.strip.height), 0, depth);
        let sources = self.factors.sources(layout, &self.body);
        let prefetches = sources
            .iter()
            .map(|place| Code::Prefetch(place.map(&below)));
        let compute = self.factors.compute(
            self.strip.statement,
            &self.body,
            &at(row, 0, depth),
            &self.factor_cell(row_in_tile, depth),
        );
        Code::block(prefetches.chain([compute]))
    }

    /// The main statement for one vector of one row, on registers and on the scratch buffer's copies.
    fn update(
        &self,
        accumulators: &Accumulators,
        row_in_tile: i128,
        row: LocalId,
        columns: &Expr,
        depth: LocalId,
    ) -> Run {
        let strip = &self.strip;
        let placed = at(row, columns + strip.first_column, depth);
        let place_of = |place: &Place| {
            accumulators
                .register_of(place, row, columns)
                .or_else(|| self.panel.copy_of(strip, place, depth, columns))
                .unwrap_or_else(|| place.map(&placed))
        };
        let body = self
            .body
            .iter()
            .map(|node| node.map(place_of, &placed, |id| id));
        let cell = self.factor_cell(row_in_tile, depth);
        let body = self.factors.reuse(body.collect(), &cell);
        Run::new(strip.statement, body, strip.lanes)
    }

    fn is_in_domain(&self, tile: &Tile, row_in_tile: i128, columns: &Expr) -> Cond {
        let row = Expr::from(tile.first_row) + row_in_tile;
        let column = columns + self.strip.first_column;
        let is_active = self.strip.band.is_active(&[row, column.clone()]);
        is_active.and(tile.columns.contains(&column))
    }
}
