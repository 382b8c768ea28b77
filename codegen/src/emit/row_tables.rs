//! The parts of the run-time check that walk through tables of row pointers.

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value};
use lory_scop::{Array, ArrayId, Cond, Expr, Storage, TableLevel, Test, Var};

use super::builder::Builder;
use super::context::Context;
use super::control::{Variable, count, finalize, repeat, when};
use super::exits::Exits;
use super::integers::Integers;
use super::landmarks::CheckFailure;
use super::libc::Libc;

/// The offsets of a range's start, end and `is_written`. The flag has a word of its own: an address has no bit to
/// spare, since AArch64 keeps tags in the top byte.
const RANGE_FIELDS: [i64; 3] = [0, 8, 16];
const RANGE_BYTES: i64 = 24;

/// Does nothing for a test that needs no table.
pub fn check<'ir>(
    ir: Builder<'_, 'ir>,
    context: Context,
    integers: &mut Integers<'_, 'ir>,
    exits: &mut Exits<'_, 'ir>,
    test: &Test,
    failure: CheckFailure,
) {
    match test {
        Test::Holds(_) | Test::Scan(_) => {}
        Test::RowsApart { arrays, ranges } => {
            let are_apart = are_rows_apart(ir, context, integers, exits, arrays, ranges);
            exits.require(are_apart, failure);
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
                [&rows.0, &rows.1, end, stride, distance].map(|expr| integers.integer(expr));
            let begin = begin.as_ref().map(|begin| integers.integer(begin));
            let table = integers.param(*table);
            exits.require_no_overflow(integers);
            let latch = count(ir, first, last, ir.index(1), |row| {
                let entry = ir.offset(table, ir.binary(Op::Mul, row, stride));
                let word = |field| pointer_at(ir, ir.offset(entry, field));
                let (begin, end) = (begin.map_or(ir.index(0), word), word(end));
                let length = ir.binary(Op::Sub, end, begin);
                exits.require(ir.compare(IntPredicate::EQ, length, distance), failure);
            });
            finalize(ir, latch);
        }
    }
}

fn pointer_at<'ir>(ir: Builder<'_, 'ir>, address: Value<'ir>) -> Value<'ir> {
    let pointer = ir.load(ir.pointer_type(), address, 1, None);
    ir.freeze(ir.cast(Op::PtrToInt, pointer, ir.int_type(64)))
}

/// The addresses from `start` to before `end`.
#[derive(Clone, Copy)]
struct Range<'ir> {
    start: Value<'ir>,
    end: Value<'ir>,
    is_written: Value<'ir>,
}

impl<'ir> Range<'ir> {
    fn load(ir: Builder<'_, 'ir>, address: Value<'ir>) -> Self {
        let [start, end, is_written] = RANGE_FIELDS.map(|field| {
            ir.load(
                ir.int_type(64),
                ir.offset(address, ir.index(field)),
                8,
                None,
            )
        });
        Range {
            start,
            end,
            is_written,
        }
    }

    fn store(self, ir: Builder<'_, 'ir>, address: Value<'ir>) {
        let words = [self.start, self.end, self.is_written];
        for (field, word) in RANGE_FIELDS.into_iter().zip(words) {
            ir.store(word, ir.offset(address, ir.index(field)), 8, None);
        }
    }
}

/// The rows that the region touches in one array.
struct Table<'t, 'ir> {
    pointer: Value<'ir>,
    levels: &'t [TableLevel],
    /// The first and last subscript of each level.
    extents: Vec<[Value<'ir>; 2]>,
    is_touched: &'t Cond,
    /// Counted from a row's pointer.
    touched: Range<'ir>,
}

impl<'t, 'ir> Table<'t, 'ir> {
    fn new(
        ir: Builder<'_, 'ir>,
        integers: &mut Integers<'_, 'ir>,
        array: &'t Array,
        is_written: bool,
    ) -> Self {
        let Storage::Rows {
            table,
            levels,
            touched: is_touched,
        } = &array.storage
        else {
            panic!("only an array of rows has a table")
        };
        is_touched.visit_exprs(&mut |expr| {
            expr.visit_vars(&mut |var| {
                if let Var::Param(id) = var {
                    integers.compute_param(id)
                }
            })
        });
        let (start, end) = array.byte_range();
        Table {
            pointer: integers.param(*table),
            levels,
            extents: (array.extents[..levels.len()].iter())
                .map(|(first, last)| [first, last].map(|end| integers.integer(end)))
                .collect(),
            is_touched,
            touched: Range {
                start: integers.integer(&start),
                end: integers.integer(&end),
                is_written: ir.index(is_written.into()),
            },
        }
    }

    /// Loops over the levels that have no `subscripts` yet. `integers` must be past its check.
    fn for_each_row(
        &self,
        ir: Builder<'_, 'ir>,
        integers: &mut Integers<'_, 'ir>,
        subscripts: &[Value<'ir>],
        visit: &dyn Fn(Range<'ir>),
    ) {
        let Some(&[first, last]) = self.extents.get(subscripts.len()) else {
            let is_touched = integers.condition(self.is_touched);
            when(ir, is_touched, || visit(self.row(ir, subscripts)));
            return;
        };
        let latch = count(ir, first, last, ir.index(1), |subscript| {
            integers.bind(TableLevel::subscript(subscripts.len()), subscript);
            self.for_each_row(ir, integers, &[subscripts, &[subscript]].concat(), visit);
        });
        finalize(ir, latch);
    }

    fn row(&self, ir: Builder<'_, 'ir>, subscripts: &[Value<'ir>]) -> Range<'ir> {
        let mut pointer = self.pointer;
        for (level, &subscript) in self.levels.iter().zip(subscripts) {
            let entry = ir.binary(Op::Mul, subscript, ir.index(level.entry_bytes.into()));
            let address = ir.offset(ir.offset(pointer, ir.index(level.field.into())), entry);
            pointer = ir.load(ir.pointer_type(), address, 1, None);
        }
        let row = ir.freeze(ir.cast(Op::PtrToInt, pointer, ir.int_type(64)));
        Range {
            start: ir.binary(Op::Add, row, self.touched.start),
            end: ir.binary(Op::Add, row, self.touched.end),
            ..self.touched
        }
    }
}

/// Lists all ranges on the heap, sorts them by their starts, and sweeps over them.
fn are_rows_apart<'ir>(
    ir: Builder<'_, 'ir>,
    context: Context,
    integers: &mut Integers<'_, 'ir>,
    exits: &mut Exits<'_, 'ir>,
    arrays: &[(ArrayId, bool)],
    ranges: &[(Expr, Expr, bool)],
) -> Value<'ir> {
    let (layout, libc) = (&context.program.layout, Libc::new(ir, context.target));
    let rows = arrays.iter().map(|&(id, _)| layout.arrays[id].row_count());
    let entries = rows.sum::<Expr>() + ranges.len() as i128;
    let bytes = integers.integer(&(entries * i128::from(RANGE_BYTES)));
    let ranges = ranges.iter().map(|(start, end, is_written)| Range {
        start: integers.integer(start),
        end: integers.integer(end),
        is_written: ir.index((*is_written).into()),
    });
    let ranges = ranges.collect_vec();
    let tables = (arrays.iter())
        .map(|&(id, is_written)| Table::new(ir, integers, &layout.arrays[id], is_written))
        .collect_vec();
    exits.require_no_overflow(integers);

    let most = ir.index(context.options.max_added_bytes as i64);
    exits.require(
        ir.compare(IntPredicate::ULE, bytes, most),
        CheckFailure::OutOfMemory,
    );
    let list = libc.allocate(bytes, exits.on(CheckFailure::OutOfMemory));
    let filled = Variable::new(ir, ir.index(0));
    let append = |range: Range<'ir>| {
        let at = filled.get(ir);
        range.store(ir, ir.offset(list, at));
        filled.set(ir, ir.binary(Op::Add, at, ir.index(RANGE_BYTES)));
    };
    ranges.into_iter().for_each(append);
    let mut within_walk = integers.clone();
    within_walk.end_check();
    for table in tables {
        table.for_each_row(ir, &mut within_walk, &[], &append);
    }
    let last = ir.binary(Op::Sub, filled.get(ir), ir.index(RANGE_BYTES));
    sort_ranges(ir, list, last);
    let are_apart = sweep_ranges(ir, list, last);
    libc.free(list);
    are_apart
}

/// Like `are_rows_apart`, for a fixed number of ranges and on the stack. Each has a start, an end and whether it is
/// written.
pub fn are_ranges_apart<'ir>(
    ir: Builder<'_, 'ir>,
    ranges: impl Iterator<Item = (Value<'ir>, Value<'ir>, bool)>,
) -> Value<'ir> {
    let ranges = ranges.collect_vec();
    let bytes = ranges.len() as i64 * RANGE_BYTES;
    let list = ir.buffer(bytes as u32, 8);
    for (index, (start, end, is_written)) in (0..).zip(ranges) {
        let is_written = ir.index(is_written.into());
        Range {
            start,
            end,
            is_written,
        }
        .store(ir, ir.offset(list, ir.index(index * RANGE_BYTES)));
    }
    let last = ir.index(bytes - RANGE_BYTES);
    sort_ranges(ir, list, last);
    sweep_ranges(ir, list, last)
}

/// Shell sort: short, and quick on rows that were allocated in order. `last` is the last range's offset.
fn sort_ranges<'ir>(ir: Builder<'_, 'ir>, list: Value<'ir>, last: Value<'ir>) {
    let gaps = Variable::new(ir, ir.binary(Op::SDiv, last, ir.index(RANGE_BYTES)));
    repeat(ir, || {
        let third = ir.binary(Op::SDiv, gaps.get(ir), ir.index(3));
        let gap = ir.binary(Op::Add, third, ir.index(1));
        gaps.set(ir, gap);
        let stride = ir.binary(Op::Mul, gap, ir.index(RANGE_BYTES));
        let latch = count(ir, stride, last, ir.index(RANGE_BYTES), |start| {
            sink_range(ir, list, start, stride)
        });
        finalize(ir, latch);
        ir.compare(IntPredicate::SGT, gap, ir.index(1))
    });
}

/// Moves the range at offset `start` towards the front, in steps of `stride`, past those that start later.
fn sink_range<'ir>(ir: Builder<'_, 'ir>, list: Value<'ir>, start: Value<'ir>, stride: Value<'ir>) {
    let moving = Range::load(ir, ir.offset(list, start));
    let hole = Variable::new(ir, start);
    repeat(ir, || {
        let (here, there) = (hole.get(ir), ir.binary(Op::Sub, hole.get(ir), stride));
        let other = Range::load(ir, ir.offset(list, there));
        let is_later = ir.compare(IntPredicate::UGT, other.start, moving.start);
        when(ir, is_later, || {
            other.store(ir, ir.offset(list, here));
            moving.store(ir, ir.offset(list, there));
        });
        hole.set(ir, there);
        ir.binary(
            Op::And,
            is_later,
            ir.compare(IntPredicate::SGE, there, stride),
        )
    });
}

/// Whether no written range meets another.
fn sweep_ranges<'ir>(ir: Builder<'_, 'ir>, list: Value<'ir>, last: Value<'ir>) -> Value<'ir> {
    let [any_end, written_end, overlaps] = [(); 3].map(|()| Variable::new(ir, ir.index(0)));
    let latch = count(ir, ir.index(0), last, ir.index(RANGE_BYTES), |at| {
        let range = Range::load(ir, ir.offset(list, at));
        let is_written = ir.resize(range.is_written, ir.int_type(1), false);
        let [any, written] = [any_end, written_end].map(|variable| variable.get(ir));
        let taken_until = ir.select(is_written, any, written);
        let meets = ir.compare(IntPredicate::ULT, range.start, taken_until);
        overlaps.set(ir, ir.select(meets, ir.index(1), overlaps.get(ir)));
        let later = |known| {
            ir.select(
                ir.compare(IntPredicate::UGT, range.end, known),
                range.end,
                known,
            )
        };
        any_end.set(ir, later(any));
        written_end.set(ir, ir.select(is_written, later(written), written));
    });
    finalize(ir, latch);
    ir.compare(IntPredicate::EQ, overlaps.get(ir), ir.index(0))
}
