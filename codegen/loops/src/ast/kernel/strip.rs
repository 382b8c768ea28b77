//! A strip of a kernel's columns, one of its tiles, and the operands that move along the columns.

use lory_schedule::Stage;
use lory_schedule::plan::{Columns, LINE_BYTES};
use lory_scop::{Cond, Expr, LocalId, Node, StmtId, Type, Var};

use super::band::{Band, COLUMN};
use crate::ast::builder::Builder;
use crate::ast::scope::Span;
use crate::ast::tree::{Code, For, Planned};
use crate::place::Place;
use crate::run::Run;

/// The columns of one register tile, through a block of rows and a block of depths.
pub struct Strip<'k> {
    pub band: &'k Band<'k>,
    pub statement: StmtId,
    pub first_column: LocalId,
    pub first_depth: LocalId,
    /// The rows and columns of a tile.
    pub height: u32,
    pub width: u32,
    pub lanes: u32,
    /// The target can mask the accesses to all operands.
    pub has_masks: bool,
}

/// One tile of a strip.
pub struct Tile {
    pub first_row: LocalId,
    /// The box around its active points.
    pub rows: Span,
    pub columns: Span,
    /// The depths at which all of those have an instance.
    pub depths: Span,
}

/// A place of the main statement that moves along the columns.
pub struct Operand {
    /// In terms of `ROW`, `COLUMN` and `DEPTH`.
    pub place: Place,
    pub ty: Type,
    pub is_written: bool,
    pub is_contiguous: bool,
    /// Where its copy starts in the scratch buffer. The copy is a matrix with a tile's width.
    offset: u32,
}

pub struct Operands {
    /// Those that move along the depth, and are copied into the panel.
    pub packed: Vec<Operand>,
    /// Those that stand still along the depth, and are held in registers.
    pub held: Vec<Operand>,
    /// What their copies take of the scratch buffer.
    pub bytes: u32,
}

impl Operands {
    pub fn of(main: &Run, builder: &Builder, columns: &Columns, height: u32) -> Operands {
        let (mut packed, mut held, mut bytes) = (Vec::new(), Vec::new(), 0);
        let model = &builder.scop.statements[main.statement];
        for (id, node) in main.nodes() {
            let Some((place, &access)) = node.place().zip(model.body[id.0].place()) else {
                continue;
            };
            let is_staged = |stage: fn(_, _) -> _| {
                (builder.plan.stages).contains(&stage(main.statement, access))
            };
            let (list, copied_rows): (&mut Vec<Operand>, _) = if is_staged(Stage::Panel) {
                (&mut packed, columns.depth_block)
            } else if is_staged(Stage::Registers) {
                (&mut held, height)
            } else {
                continue;
            };
            if let Some(known) = position(list, place) {
                list[known].is_written |= node.is_store();
                continue;
            }
            let ty = Node::type_of(&main.body, id, &builder.scop.operations);
            list.push(Operand {
                place: place.clone(),
                ty,
                is_written: node.is_store(),
                is_contiguous: builder.placement.layout.is_contiguous(place, ty, COLUMN),
                offset: bytes,
            });
            bytes += (copied_rows * columns.dim.size * ty.bytes()).next_multiple_of(LINE_BYTES);
        }
        Operands {
            packed,
            held,
            bytes,
        }
    }
}

/// Which of `operands` is `place`.
pub fn position(operands: &[Operand], place: &Place) -> Option<usize> {
    operands
        .iter()
        .position(|operand| operand.place.is_same_element(place))
}

impl Strip<'_> {
    pub fn columns(&self) -> Span {
        Span::starting_at(self.first_column, self.width)
    }

    /// The columns of each vector of a row, counted from the strip's first.
    pub fn vectors(&self) -> impl Iterator<Item = Expr> + Clone + use<> {
        (0..self.width)
            .step_by(self.lanes as usize)
            .map(|start| Expr::from(Var::Lane) + i128::from(start))
    }

    /// That the box around `tile`'s active points is as wide as the strip.
    pub fn has_all_columns(&self, tile: &Tile) -> Cond {
        tile.columns.equals(&self.columns())
    }

    /// That all the strip's columns are active, in each row of `tile` that has any.
    pub fn has_full_rows(&self, tile: &Tile) -> Cond {
        self.band.is_full(&[&tile.rows, &self.columns()])
    }

    /// An element of `operand`'s copy. Both subscripts count from zero.
    pub fn in_scratch(
        &self,
        operand: &Operand,
        row: impl Into<Expr>,
        column: impl Into<Expr>,
    ) -> Place {
        let cell = row.into() * i128::from(self.width) + column;
        Place::Scratch {
            offset: cell * i128::from(operand.ty.bytes()) + i128::from(operand.offset),
        }
    }

    pub fn copy_element(&self, operand: &Operand, from: Place, to: Place) -> Code {
        Run::copy(self.statement, from, to, operand.ty, 1)
    }

    pub fn copy_vector(&self, operand: &Operand, from: Place, to: Place) -> Code {
        Run::copy(self.statement, from, to, operand.ty, self.lanes)
    }

    /// A loop that copies `operand` along the strip's columns, counted from zero.
    pub fn along_columns(&self, column: LocalId, operand: &Operand, body: Code) -> Code {
        let notes = if self.has_masks && operand.is_contiguous {
            Planned::vector(self.lanes)
        } else {
            Planned::default()
        };
        let inner = For::new(column, 0, i128::from(self.width - 1), 1, body);
        inner.with_notes(notes).into()
    }
}
