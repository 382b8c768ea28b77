//! The operands that a register tile holds in registers along the depth, as `C[i][j]` in a matrix product.
//!
//! A tile with full, contiguous rows loads and stores them directly. In any other they pass through the scratch
//! buffer, where the points outside the domain get padding.

use lory_scop::{Cond, Expr, LocalId, Node, NodeId, Type, Var};

use super::band::{ROW, at};
use super::strip::{Operand, Strip, Tile, position};
use crate::ast::scope::Scope;
use crate::ast::tree::{Code, For};
use crate::layout::Layout;
use crate::place::{Place, RegisterId, Registers, Role};
use crate::run::{Run, store};

/// The registers of one tile.
pub struct Accumulators<'t> {
    strip: &'t Strip<'t>,
    tile: &'t Tile,
    operands: &'t [Operand],
    vectors: Vec<HeldVector<'t>>,
}

/// One vector of one operand.
struct HeldVector<'t> {
    operand: &'t Operand,
    /// The row's offset in the tile, and the variable that holds the row itself.
    row_in_tile: i128,
    row: LocalId,
    /// The column of each lane, counted from the strip's first column.
    columns: Expr,
    register: RegisterId,
}

/// Copies between memory and registers, or between the arrays and the scratch buffer.
struct Transfer {
    inward: Code,
    outward: Code,
}

impl<'t> Accumulators<'t> {
    /// `rows` has a variable for each row of the tile.
    pub fn new(
        strip: &'t Strip,
        tile: &'t Tile,
        operands: &'t [Operand],
        rows: &[LocalId],
        registers: &mut Registers,
    ) -> Self {
        let all = itertools::iproduct!((0..).zip(rows), strip.vectors(), operands);
        let vectors = all
            // An operand that is the same in all rows needs registers for only one.
            .filter(|((row_in_tile, _), _, operand)| *row_in_tile == 0 || operand.place.uses(ROW))
            .map(|((row_in_tile, &row), columns, operand)| HeldVector {
                operand,
                row_in_tile,
                row,
                columns,
                register: registers.add(operand.ty, strip.lanes, Role::Accumulator),
            })
            .collect();
        Accumulators {
            strip,
            tile,
            operands,
            vectors,
        }
    }

    /// The register for `place`, if it is held.
    pub fn register_of(&self, place: &Place, row: LocalId, columns: &Expr) -> Option<Place> {
        position(self.operands, place)?;
        let vector = self.vectors.iter().find(|vector| {
            (vector.row == row || !place.uses(ROW))
                && vector.columns == *columns
                && vector.operand.place.is_same_element(place)
        });
        vector.map(|vector| Place::Register(vector.register))
    }

    /// Declares and loads the registers, runs `updates`, and stores those that are written.
    pub fn around(&self, updates: Code, layout: &Layout, scope: &Scope) -> Code {
        let strip = self.strip;
        let direct = self.transfer(|vector| {
            let element = at(vector.row, &vector.columns + strip.first_column, 0);
            vector.operand.place.map(&element)
        });
        let buffered = self.transfer(|vector| {
            strip.in_scratch(vector.operand, vector.row_in_tile, &vector.columns)
        });
        let buffer = self.fill_buffer(scope);
        let is_direct = strip
            .has_full_rows(self.tile)
            .and(Cond::constant(self.are_contiguous()));
        let load = Code::block([buffer.inward, buffered.inward]);
        let store = Code::block([buffered.outward, buffer.outward]);
        let code = Code::block([
            Code::either(is_direct.clone(), direct.inward, load),
            self.prefetch_next_tile(layout),
            updates,
            Code::either(is_direct, direct.outward, store),
        ]);
        let registers = self.vectors.iter().map(|vector| vector.register);
        Code::declare(registers.collect(), code)
    }

    fn are_contiguous(&self) -> bool {
        self.operands.iter().all(|operand| operand.is_contiguous)
    }

    /// Between the registers and the places that `in_memory` gives.
    fn transfer(&self, in_memory: impl Fn(&HeldVector) -> Place) -> Transfer {
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for vector in &self.vectors {
            let (memory, register) = (in_memory(vector), Place::Register(vector.register));
            let copy = |from, to| self.strip.copy_vector(vector.operand, from, to);
            loads.push(copy(memory.clone(), register.clone()));
            stores.extend(vector.operand.is_written.then(|| copy(register, memory)));
        }
        Transfer {
            inward: Code::block(loads),
            outward: Code::block(stores),
        }
    }

    fn prefetch_next_tile(&self, layout: &Layout) -> Code {
        let strip = self.strip;
        let mut prefetches = Vec::new();
        for vector in &self.vectors {
            let place = &vector.operand.place;
            if !vector.operand.is_contiguous || !layout.is_flat(place) {
                continue;
            }
            // A row that is not aligned ends in one more cache line.
            let first = vector.columns.with(Var::Lane, &0.into());
            let ends_row = first == i128::from(strip.width - strip.lanes).into();
            let row_end = ends_row.then(|| i128::from(strip.width - 1).into());
            let row_below = Expr::from(vector.row) + i128::from(strip.height);
            for column in [first].into_iter().chain(row_end) {
                let below = at(&row_below, column + strip.first_column, 0);
                prefetches.push(Code::Prefetch(place.map(&below)));
            }
        }
        // In a transposed operand, consecutive rows of the tile are adjacent in memory. The next tile then needs a line
        // for each column.
        let crosswise = self.operands.iter().filter(|operand| {
            layout.is_flat(&operand.place) && layout.is_contiguous(&operand.place, operand.ty, ROW)
        });
        let last_row_below = Expr::from(self.tile.first_row) + i128::from(2 * strip.height - 1);
        for (operand, column) in itertools::iproduct!(crosswise, 0..i128::from(strip.width)) {
            let below = at(&last_row_below, Expr::from(strip.first_column) + column, 0);
            prefetches.push(Code::Prefetch(operand.place.map(&below)));
        }
        Code::block(prefetches)
    }

    /// Copies the operands into the scratch buffer, and the written ones back.
    fn fill_buffer(&self, scope: &Scope) -> Transfer {
        let [row, column] = scope.unused_locals();
        let transfers = self
            .operands
            .iter()
            .map(|operand| self.buffer_operand(operand, row, column));
        let (inward, outward): (Vec<_>, Vec<_>) = transfers
            .map(|transfer| (transfer.inward, transfer.outward))
            .unzip();
        Transfer {
            inward: Code::block(inward),
            outward: Code::block(outward),
        }
    }

    /// The loop variables `row` and `column` count from the tile's first point.
    fn buffer_operand(&self, operand: &Operand, row: LocalId, column: LocalId) -> Transfer {
        let (strip, tile) = (self.strip, self.tile);
        let point = [
            Expr::from(tile.first_row) + row,
            Expr::from(strip.first_column) + column,
        ];
        let element = |row: &Expr, column: &Expr| operand.place.map(&at(row, column, 0));
        let copy = strip.in_scratch(operand, row, column);
        let fetch = |from| strip.copy_element(operand, from, copy.clone());

        let has_rows = operand.place.uses(ROW);
        let last_row = if has_rows { strip.height - 1 } else { 0 };
        let along_rows = |body| Code::from(For::new(row, 0, i128::from(last_row), 1, body));
        let along_columns = |body| strip.along_columns(column, operand, body);
        // A whole tile needs no tests. It is only buffered if its columns are not contiguous, as in a transposed
        // operand, so the loop over rows goes innermost.
        let at_each_point = |tested, untested| {
            Code::either(
                self.is_whole_but_not_contiguous(),
                along_columns(along_rows(untested)),
                along_rows(along_columns(tested)),
            )
        };

        let nearest_row = tile.rows.clamp(point[0].clone());
        let (padding, exists) = if has_rows && strip.band.is_slanted() {
            let exists = strip
                .band
                .is_active(&[nearest_row.clone(), point[1].clone()]);
            (self.set_all_bits(operand, copy.clone()), exists)
        } else {
            let padding = fetch(element(&nearest_row, &tile.columns.first));
            (padding, tile.columns.contains(&point[1]))
        };
        let fetch_existing = Code::when(exists, fetch(element(&nearest_row, &point[1])));
        let at_point = element(&point[0], &point[1]);
        let put_back = strip.copy_element(operand, copy.clone(), at_point.clone());
        let put_back_active = Code::when(strip.band.is_active(&point), put_back.clone());
        Transfer {
            inward: at_each_point(Code::block([padding, fetch_existing]), fetch(at_point)),
            outward: match operand.is_written {
                true => at_each_point(put_back_active, put_back),
                false => Code::NOTHING,
            },
        }
    }

    fn is_whole_but_not_contiguous(&self) -> Cond {
        let (strip, tile) = (self.strip, self.tile);
        let last_row = Expr::from(tile.first_row) + i128::from(strip.height - 1);
        Cond::all([
            Cond::constant(!self.are_contiguous()),
            Cond::equal(tile.first_row, &tile.rows.first),
            Cond::equal(last_row, &tile.rows.last),
            strip.has_full_rows(tile),
        ])
    }

    /// All bits set are a quiet NaN.
    fn set_all_bits(&self, operand: &Operand, place: Place) -> Code {
        let mut body = match operand.ty {
            Type::Int(_) => vec![Node::Index((-1).into(), operand.ty)],
            ty => vec![
                Node::Index((-1).into(), Type::Int(8 * ty.bytes())),
                Node::Reinterpret(NodeId(0), ty),
            ],
        };
        body.push(store(place, NodeId(body.len() - 1)));
        Code::Run(Run::new(self.strip.statement, body, 1))
    }
}
