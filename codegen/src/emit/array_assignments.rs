//! Loops for what flang leaves to `_FortranAAssign`: an assignment between sections that may overlap.
//!
//! The library copies through a temporary, and finds each element's address anew. But sections with the same rising strides
//! can be copied in place, from the end that `memmove` would start at. So can any that lie apart. The call stays for all
//! else: other shapes, an array that must be allocated, a derived type. `ISO_Fortran_binding.h` has the descriptor's layout.

use llvm::{Editor, Function, IntPredicate, LoopProperty, Op, Value, ValueId};

use super::builder::Builder;
use super::control::{count, either};

const ELEMENT_BYTES_AT: i64 = 8;
const RANK_AT: i64 = 20;
const TYPE_AT: i64 = 21;
/// The lowest bit says that a derived type's addendum follows.
const EXTRA_AT: i64 = 23;
const FIRST_EXTENT_AT: i64 = 32;
const FIRST_STRIDE_AT: i64 = 40;
const DIMENSION_BYTES: i64 = 24;
/// A shorter row is copied quicker by a loop than by `memmove`.
const LEAST_MOVED_BYTES: i64 = 64;

/// A call of `_FortranAAssign`, and what its arrays are expected to be.
pub struct Assignment {
    pub call: ValueId,
    pub rank: i64,
    /// A power of two.
    pub element_bytes: i64,
}

impl Assignment {
    /// Nothing unless `call` is such a call, and the stores to either descriptor show an array of plain elements.
    pub fn of(function: &Function, call: ValueId) -> Option<Assignment> {
        (function[call].callee() == "_FortranAAssign" && function[call].operands.len() >= 2)
            .then_some(())?;
        let field = |at: i64| {
            let descriptors = function[call].operands[..2].iter();
            let fields = (descriptors.flat_map(|&descriptor| &function[descriptor].users))
                .filter(|&&user| matches!(&function[user].opcode, llvm::Opcode::Address { offset, scaled } if *offset == at && scaled.is_empty()));
            let stores = (fields.flat_map(|&field| &function[field].users))
                .filter(|&&user| matches!(function[user].opcode, llvm::Opcode::Store { .. }));
            stores
                .filter_map(|&store| function[function[store].operands[0]].constant())
                .min()
        };
        let (rank, element_bytes) = (field(RANK_AT)?, field(ELEMENT_BYTES_AT)?);
        ((1..=7).contains(&rank) && [1, 2, 4, 8, 16].contains(&element_bytes)).then_some(
            Assignment {
                call,
                rank,
                element_bytes,
            },
        )
    }
}

struct Section<'ir> {
    start: Value<'ir>,
    extents: Vec<Value<'ir>>,
    strides: Vec<Value<'ir>>,
}

struct Copier<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    element_bytes: i64,
}

/// Assignments in one block must be expanded from the last to the first.
pub fn expand_assignment(
    ir: &Editor,
    function: &Function,
    assignment: &Assignment,
    done_property: &str,
) {
    let Assignment {
        call,
        rank,
        element_bytes,
    } = *assignment;
    let instructions = &function[function.block_of(call)].instructions;
    let next = instructions
        .iter()
        .skip_while(|&&value| value != call)
        .nth(1);
    let before = ir.source_block(function.block_of(call));
    ir.split_before(*next.expect("a call is no terminator"));
    ir.split_before(call);
    let library = ir.successor(before);
    let (after, start) = (ir.successor(library), ir.block("lory.assign"));
    ir.redirect(before, start);
    ir.take_location(call);
    ir.enter(start);

    let copier = Copier {
        ir: Builder::new(ir, done_property),
        element_bytes,
    };
    let require = |condition| {
        let next = ir.block("lory.assign");
        ir.branch(condition, next, library, None);
        ir.enter(next);
    };
    let descriptors = [0, 1].map(|index| ir.source_value(function[call].operands[index]));
    require(copier.are_as_expected(descriptors, rank));
    let [to, from] = descriptors.map(|descriptor| copier.section(descriptor, rank));
    require(copier.conform(&to, &from));
    let is_in_order = copier.all([
        copier.rises(&to),
        copier.are_equal(&to.strides, &from.strides),
    ]);
    require(ir.binary(Op::Or, is_in_order, copier.are_apart(&to, &from)));
    copier.copy(&to, &from, is_in_order);
    ir.jump(after);
}

impl<'ir> Copier<'_, 'ir> {
    fn number(&self, value: i64) -> Value<'ir> {
        self.ir.int(self.ir.int_type(64), value)
    }

    fn all(&self, conditions: impl IntoIterator<Item = Value<'ir>>) -> Value<'ir> {
        let always = self.ir.int(self.ir.int_type(1), 1);
        conditions
            .into_iter()
            .fold(always, |a, b| self.ir.binary(Op::And, a, b))
    }

    fn are_equal(&self, a: &[Value<'ir>], b: &[Value<'ir>]) -> Value<'ir> {
        self.all(
            a.iter()
                .zip(b)
                .map(|(&a, &b)| self.ir.compare(IntPredicate::EQ, a, b)),
        )
    }

    fn field(&self, descriptor: Value<'ir>, at: i64, bits: u32) -> Value<'ir> {
        let ir = self.ir;
        let value = ir.load(
            ir.int_type(bits),
            ir.offset(descriptor, self.number(at)),
            bits / 8,
            None,
        );
        ir.resize(value, ir.int_type(64), false)
    }

    fn address(&self, pointer: Value<'ir>) -> Value<'ir> {
        self.ir.cast(Op::PtrToInt, pointer, self.ir.int_type(64))
    }

    fn are_as_expected(&self, descriptors: [Value<'ir>; 2], rank: i64) -> Value<'ir> {
        let ty = self.field(descriptors[0], TYPE_AT, 8);
        self.all(descriptors.map(|descriptor| {
            let addendum =
                self.ir
                    .binary(Op::And, self.field(descriptor, EXTRA_AT, 8), self.number(1));
            let found = [
                self.field(descriptor, ELEMENT_BYTES_AT, 64),
                self.field(descriptor, RANK_AT, 8),
                self.field(descriptor, TYPE_AT, 8),
                addendum,
            ];
            let is_allocated = self.ir.compare(
                IntPredicate::NE,
                self.field(descriptor, 0, 64),
                self.number(0),
            );
            self.all([
                is_allocated,
                self.are_equal(
                    &found,
                    &[
                        self.number(self.element_bytes),
                        self.number(rank),
                        ty,
                        self.number(0),
                    ],
                ),
            ])
        }))
    }

    fn section(&self, descriptor: Value<'ir>, rank: i64) -> Section<'ir> {
        let of_each = |first: i64| {
            (0..rank)
                .map(|dim| self.field(descriptor, first + dim * DIMENSION_BYTES, 64))
                .collect()
        };
        Section {
            start: self.ir.load(self.ir.pointer_type(), descriptor, 8, None),
            extents: of_each(FIRST_EXTENT_AT),
            strides: of_each(FIRST_STRIDE_AT),
        }
    }

    /// Whether both have the same shape, and elements.
    fn conform(&self, to: &Section<'ir>, from: &Section<'ir>) -> Value<'ir> {
        let filled = (to.extents.iter())
            .map(|&extent| self.ir.compare(IntPredicate::SGT, extent, self.number(0)));
        self.all(filled.chain([self.are_equal(&to.extents, &from.extents)]))
    }

    /// For each dimension, the bytes from its first element to its last.
    fn spans(&self, section: &Section<'ir>) -> Vec<Value<'ir>> {
        let span = |(&extent, &stride)| {
            self.ir.binary(
                Op::Mul,
                self.ir.binary(Op::Sub, extent, self.number(1)),
                stride,
            )
        };
        section
            .extents
            .iter()
            .zip(&section.strides)
            .map(span)
            .collect()
    }

    /// Whether each element lies wholly above the one before it.
    fn rises(&self, section: &Section<'ir>) -> Value<'ir> {
        let mut inner = self.number(self.element_bytes);
        self.all(
            section
                .strides
                .iter()
                .zip(self.spans(section))
                .map(|(&stride, span)| {
                    let clears = self.ir.compare(IntPredicate::SGE, stride, inner);
                    inner = self.ir.binary(Op::Add, inner, span);
                    clears
                }),
        )
    }

    fn are_apart(&self, a: &Section<'ir>, b: &Section<'ir>) -> Value<'ir> {
        let ir = self.ir;
        let [a, b] = [a, b].map(|section| {
            let (start, zero) = (self.address(section.start), self.number(0));
            let first_element = [
                start,
                ir.binary(Op::Add, start, self.number(self.element_bytes)),
            ];
            self.spans(section)
                .into_iter()
                .fold(first_element, |[low, high], span| {
                    let falls = ir.compare(IntPredicate::SLT, span, zero);
                    [
                        ir.binary(Op::Add, low, ir.select(falls, span, zero)),
                        ir.binary(Op::Add, high, ir.select(falls, zero, span)),
                    ]
                })
        });
        ir.binary(
            Op::Or,
            ir.compare(IntPredicate::ULE, a[1], b[0]),
            ir.compare(IntPredicate::ULE, b[1], a[0]),
        )
    }

    /// Copies `from` to `to`. Dimensions that continue the first without a gap are collapsed into it, so a contiguous
    /// section is one row.
    fn copy(&self, to: &Section<'ir>, from: &Section<'ir>, is_in_order: Value<'ir>) {
        let ir = self.ir;
        let (one, mut extents) = (self.number(1), to.extents.clone());
        let mut joins = self.all([]);
        for dim in 1..extents.len() {
            let continues = [to, from].map(|side| {
                ir.compare(
                    IntPredicate::EQ,
                    side.strides[dim],
                    ir.binary(Op::Mul, side.strides[0], extents[0]),
                )
            });
            joins = self.all([joins, self.all(continues)]);
            extents[0] = ir.select(
                joins,
                ir.binary(Op::Mul, extents[0], extents[dim]),
                extents[0],
            );
            extents[dim] = ir.select(joins, one, extents[dim]);
        }
        let is_above = ir.compare(
            IntPredicate::UGT,
            self.address(to.start),
            self.address(from.start),
        );
        let is_backwards = self.all([is_in_order, is_above]);
        let size = self.number(self.element_bytes);
        let row_bytes = ir.binary(Op::Mul, extents[0], size);
        let is_dense = self.are_equal(&[to.strides[0], from.strides[0]], &[size; 2]);
        let moves_rows = self.all([
            is_dense,
            ir.compare(IntPredicate::SGE, row_bytes, self.number(LEAST_MOVED_BYTES)),
        ]);
        either(ir, moves_rows, |moves_rows| {
            let outer = usize::from(moves_rows)..;
            let sides = [to, from].map(|side| {
                let section = Section {
                    start: side.start,
                    extents: extents[outer.clone()].to_vec(),
                    strides: side.strides[outer.clone()].to_vec(),
                };
                self.reversed_if(is_backwards, section)
            });
            self.walk(
                &sides,
                sides[0].extents.len(),
                [sides[0].start, sides[1].start],
                &|[to, from]| {
                    if moves_rows {
                        let types = [to.get_type(), from.get_type(), row_bytes.get_type()];
                        ir.intrinsic(
                            "llvm.memmove",
                            &types,
                            &[to, from, row_bytes, ir.int(ir.int_type(1), 0)],
                        );
                    } else {
                        ir.store(
                            ir.load(ir.int_type(8 * self.element_bytes as u32), from, 1, None),
                            to,
                            1,
                            None,
                        );
                    }
                },
            );
        });
    }

    fn reversed_if(&self, condition: Value<'ir>, section: Section<'ir>) -> Section<'ir> {
        let (ir, zero) = (self.ir, self.number(0));
        let to_last = self
            .spans(&section)
            .into_iter()
            .fold(zero, |a, b| ir.binary(Op::Add, a, b));
        let turned = |&stride| ir.select(condition, ir.binary(Op::Sub, zero, stride), stride);
        Section {
            start: ir.offset(section.start, ir.select(condition, to_last, zero)),
            strides: section.strides.iter().map(turned).collect(),
            extents: section.extents,
        }
    }

    /// Runs `body` on the addresses of each pair of elements in the first `rank` dimensions from `at`.
    fn walk(
        &self,
        sides: &[Section<'ir>; 2],
        rank: usize,
        at: [Value<'ir>; 2],
        body: &dyn Fn([Value<'ir>; 2]),
    ) {
        let (ir, Some(dim)) = (self.ir, rank.checked_sub(1)) else {
            return body(at);
        };
        let last = ir.binary(Op::Sub, sides[0].extents[dim], self.number(1));
        let latch = count(ir, self.number(0), last, self.number(1), |index| {
            let moved = [0, 1].map(|side| {
                ir.offset(
                    at[side],
                    ir.binary(Op::Mul, index, sides[side].strides[dim]),
                )
            });
            self.walk(sides, dim, moved, body);
        });
        ir.add_loop_property(latch, "llvm.loop.unroll.disable", LoopProperty::Flag);
        ir.add_loop_property(latch, "llvm.loop.isvectorized", LoopProperty::Number(1));
    }
}
