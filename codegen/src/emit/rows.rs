//! The parts of the run-time check that walk through tables of row pointers.

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value};
use lory_scop::{ArrayId, Expr, Storage, Test};

use super::Emitter;
use super::landmarks::{CheckFailure, Exits};

/// The offsets of a range's three words: its start, its end, and whether it is written. An address has no bit
/// to spare, since AArch64 keeps tags in the top byte.
const RANGE_FIELDS: [i64; 3] = [0, 8, 16];
const RANGE_BYTES: i64 = 24;

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn check_rows(&mut self, test: &Test, failure: CheckFailure, exits: &Exits<'ir>) {
        match test {
            Test::Holds(_) => {}
            Test::RowsApart { arrays, ranges } => {
                self.require_rows_apart(arrays, ranges, failure, exits)
            }
            Test::RowsAlike {
                table,
                begin,
                end,
                stride,
                rows,
                distance,
            } => {
                let [first, last, end, stride, distance] =
                    [&rows.0, &rows.1, end, stride, distance].map(|expr| self.integer(expr));
                let begin = begin.as_ref().map(|begin| self.integer(begin));
                let table = self.param(*table);
                self.require_no_overflow(exits);
                let latch = self.count(first, last, self.index(1), |this, row| {
                    let entry = this.ir.offset(table, this.ir.binary(Op::Mul, row, stride));
                    let word = |field| this.pointer_at(this.ir.offset(entry, field));
                    let (begin, end) = (begin.map_or(this.index(0), word), word(end));
                    this.require(
                        this.ir.compare(
                            IntPredicate::EQ,
                            this.ir.binary(Op::Sub, end, begin),
                            distance,
                        ),
                        exits.on(this.ir, failure),
                    );
                });
                self.finalize(latch);
            }
        }
    }

    fn pointer_at(&self, address: Value<'ir>) -> Value<'ir> {
        let pointer = self.ir.load(self.ir.pointer_type(), address, 1, None);
        self.ir
            .freeze(self.ir.cast(Op::PtrToInt, pointer, self.ir.int_type(64)))
    }

    /// The address of the pointer to row zero, and the distance to the next.
    fn table_of(&mut self, array: ArrayId) -> (Value<'ir>, u32) {
        let Storage::Rows {
            table,
            entry_bytes,
            field,
        } = self.ast.arrays[array].storage
        else {
            panic!("only an array of rows has a table")
        };
        let table = self.param(table);
        (self.ir.offset(table, self.index(field.into())), entry_bytes)
    }

    /// Lists all ranges, sorts them by their starts, and sweeps over them.
    fn require_rows_apart(
        &mut self,
        arrays: &[(ArrayId, bool)],
        ranges: &[(Expr, Expr, bool)],
        failure: CheckFailure,
        exits: &Exits<'ir>,
    ) {
        let ir = self.ir;
        let rows = |&(id, _): &(ArrayId, bool)| {
            Expr::max_of(
                &self.ast.arrays[id].extents[0].1 - &self.ast.arrays[id].extents[0].0 + 1,
                0.into(),
            )
        };
        let bytes = (arrays.iter().map(rows).sum::<Expr>() + ranges.len() as i128)
            * i128::from(RANGE_BYTES);
        let bytes = self.integer(&bytes);
        let plain = ranges
            .iter()
            .map(|(start, end, written)| (self.integer(start), self.integer(end), *written))
            .collect_vec();
        let of_array = |&(id, written): &(ArrayId, bool)| {
            let (array, (table, entry_bytes)) = (&self.ast.arrays[id], self.table_of(id));
            let (start, end) = array.byte_range();
            (
                [&array.extents[0].0, &array.extents[0].1, &start, &end]
                    .map(|expr| self.integer(expr)),
                table,
                entry_bytes,
                written,
            )
        };
        let tables = arrays.iter().map(of_array).collect_vec();
        self.require_no_overflow(exits);
        let (list, filled) = (self.allocate(bytes, exits), self.variable(self.index(0)));
        let append = |this: &Self, start: Value<'ir>, end: Value<'ir>, written: bool| {
            let at = this.get(filled);
            this.put_range(
                ir.offset(list, at),
                [start, end, this.index(written.into())],
            );
            this.set(filled, ir.binary(Op::Add, at, this.index(RANGE_BYTES)));
        };
        plain
            .into_iter()
            .for_each(|(start, end, written)| append(self, start, end, written));
        for ([first, last, start, end], table, entry_bytes, written) in tables {
            let latch = self.count(first, last, self.index(1), |this, row| {
                let pointer = this.pointer_at(ir.offset(
                    table,
                    ir.binary(Op::Mul, row, this.index(entry_bytes.into())),
                ));
                append(
                    this,
                    ir.binary(Op::Add, pointer, start),
                    ir.binary(Op::Add, pointer, end),
                    written,
                );
            });
            self.finalize(latch);
        }
        let last = ir.binary(Op::Sub, bytes, self.index(RANGE_BYTES));
        self.sort_ranges(list, last);
        let are_apart = self.sweep_ranges(list, last);
        self.free(list);
        self.require(are_apart, exits.on(ir, failure));
    }

    fn range_at(&self, address: Value<'ir>) -> [Value<'ir>; 3] {
        RANGE_FIELDS.map(|field| {
            self.ir.load(
                self.ir.int_type(64),
                self.ir.offset(address, self.index(field)),
                8,
                None,
            )
        })
    }

    fn put_range(&self, address: Value<'ir>, range: [Value<'ir>; 3]) {
        RANGE_FIELDS
            .into_iter()
            .zip(range)
            .for_each(|(field, word)| {
                self.ir
                    .store(word, self.ir.offset(address, self.index(field)), 8, None)
            });
    }

    /// Shell sort: short, and quick on rows that were allocated in order. `last` is the last range's offset.
    fn sort_ranges(&mut self, list: Value<'ir>, last: Value<'ir>) {
        let ir = self.ir;
        let gaps = self.variable(ir.binary(Op::SDiv, last, self.index(RANGE_BYTES)));
        self.repeat(|this| {
            let gap = ir.binary(
                Op::Add,
                ir.binary(Op::SDiv, this.get(gaps), this.index(3)),
                this.index(1),
            );
            this.set(gaps, gap);
            let stride = ir.binary(Op::Mul, gap, this.index(RANGE_BYTES));
            let latch = this.count(stride, last, this.index(RANGE_BYTES), |this, start| {
                let (moving, hole) = (this.range_at(ir.offset(list, start)), this.variable(start));
                this.repeat(|this| {
                    let (here, there) =
                        (this.get(hole), ir.binary(Op::Sub, this.get(hole), stride));
                    let other = this.range_at(ir.offset(list, there));
                    let is_later = ir.compare(IntPredicate::UGT, other[0], moving[0]);
                    this.when(is_later, None, |this| {
                        this.put_range(ir.offset(list, here), other);
                        this.put_range(ir.offset(list, there), moving);
                    });
                    this.set(hole, there);
                    ir.binary(
                        Op::And,
                        is_later,
                        ir.compare(IntPredicate::SGE, there, stride),
                    )
                });
            });
            this.finalize(latch);
            ir.compare(IntPredicate::SGT, gap, this.index(1))
        });
    }

    /// Whether no written range meets another.
    fn sweep_ranges(&mut self, list: Value<'ir>, last: Value<'ir>) -> Value<'ir> {
        let ir = self.ir;
        let [any_end, written_end, overlaps] = [(); 3].map(|()| self.variable(self.index(0)));
        let latch = self.count(self.index(0), last, self.index(RANGE_BYTES), |this, at| {
            let [start, end, is_written] = this.range_at(ir.offset(list, at));
            let is_written = ir.resize(is_written, ir.int_type(1), false);
            let [any, written] = [any_end, written_end].map(|variable| this.get(variable));
            let meets = ir.compare(
                IntPredicate::ULT,
                start,
                ir.select(is_written, any, written),
            );
            this.set(
                overlaps,
                ir.select(meets, this.index(1), this.get(overlaps)),
            );
            let later = |known| ir.select(ir.compare(IntPredicate::UGT, end, known), end, known);
            this.set(any_end, later(any));
            this.set(written_end, ir.select(is_written, later(written), written));
        });
        self.finalize(latch);
        ir.compare(IntPredicate::EQ, self.get(overlaps), self.index(0))
    }
}
