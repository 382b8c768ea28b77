//! Loads and stores, of scalars and of vectors.

use llvm::{Op, Value};
use lory_scop::plan::SHORT_STRIDE;
use lory_scop::{Allocation, Expr, LocalId, Storage, Type, Var};

use super::Emitter;
use crate::Architecture;
use crate::code::{Place, RegisterId, Run};

#[derive(Clone, Copy)]
pub struct Operand<'p, 'ir> {
    pub place: &'p Place,
    pub ty: Type,
    /// For a place that depends on data.
    pub address: Option<Value<'ir>>,
    pub lanes: u32,
}

/// LLVM packs a vector of truth values into bits, but in an array each has a byte.
fn stored_type(ty: Type, lanes: u32) -> Type {
    if ty == Type::BOOL && lanes > 1 {
        Type::Int(8)
    } else {
        ty
    }
}

impl Operand<'_, '_> {
    pub fn varies(&self) -> bool {
        self.lanes > 1
            && (self
                .address
                .is_some_and(|address| address.is_vector_value())
                || self.place.exprs().iter().any(|expr| expr.uses(Var::Lane)))
    }

    fn align(&self) -> u32 {
        match self.place {
            Place::Element { align, .. } | Place::Anywhere { align, .. } => *align,
            _ => self.ty.bytes(),
        }
    }
}

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn declare_register(&mut self, id: RegisterId) {
        let register = self.ast.registers[id];
        self.frame.registers.insert(
            id,
            self.ir.stack_slot(
                self.frame.entry,
                self.ty(register.ty, register.lanes),
                1,
                None,
            ),
        );
    }

    pub(super) fn read_register(&self, id: RegisterId) -> Value<'ir> {
        let register = self.ast.registers[id];
        self.ir.load(
            self.ty(register.ty, register.lanes),
            self.frame.registers[&id],
            1,
            None,
        )
    }

    pub(super) fn write_register(
        &self,
        id: RegisterId,
        value: Value<'ir>,
        mask: Option<Value<'ir>>,
    ) {
        let value = mask.map_or(value, |mask| {
            self.select(mask, value, self.read_register(id))
        });
        let register = self.ast.registers[id];
        let is_whole = value.get_type() == self.ty(register.ty, register.lanes);
        assert!(is_whole || self.ir.lanes(value) == 1);
        let value = if is_whole {
            value
        } else {
            self.widened(value, register.lanes)
        };
        self.ir.store(value, self.frame.registers[&id], 1, None);
    }

    /// Where jammed rows each store neighbouring elements, LLVM would pack their recurrences into vectors,
    /// whose shuffles lengthen each step.
    pub(super) fn kept_scalar(&self, run: &Run, value: Value<'ir>) -> Value<'ir> {
        let stores = run
            .body
            .iter()
            .filter(|node| node.is_store())
            .filter_map(|node| node.place()?.array());
        if self.jammed_along.is_none() || !value.is_float_value() || stores.count() < 2 {
            return value;
        }
        self.fenced(value)
    }

    /// LLVM 22 turns the store of a choice between a new vector and the old one into a masked store. With AVX2, that
    /// takes many times as long on AMD's processors.
    pub(super) fn stored_whole(&self, choice: Value<'ir>) -> Value<'ir> {
        let (ir, lanes) = (self.ir, self.ir.lanes(choice));
        let element = ir.element_type(choice);
        let bits = [32, 64]
            .into_iter()
            .find(|&bits| [ir.int_type(bits), ir.float_type(bits)].contains(&element));
        match bits.filter(|_| lanes > 1 && matches!(self.target.architecture, Architecture::X86_64))
        {
            Some(bits) => {
                let floats = ir.cast(
                    Op::BitCast,
                    choice,
                    ir.vector_type(ir.float_type(bits), lanes),
                );
                ir.cast(Op::BitCast, self.fenced(floats), choice.get_type())
            }
            None => choice,
        }
    }

    /// The distance in bytes from the place's base, and where in its table that base is if it is a row.
    fn offsets(&self, place: &Place) -> (Expr, Option<Expr>) {
        let Place::Element {
            array: id,
            subscripts,
            ..
        } = place
        else {
            return (place.exprs().iter().cloned().sum(), None);
        };
        let array = &self.ast.arrays[*id];
        match array.storage {
            Storage::Rows {
                entry_bytes, field, ..
            } => (
                array.offset(subscripts),
                Some(&subscripts[0] * i128::from(entry_bytes) + i128::from(field)),
            ),
            _ => (
                array.offset(subscripts)
                    + self.ast.block_offsets.get(id).cloned().unwrap_or_default(),
                None,
            ),
        }
    }

    pub(super) fn address(&mut self, place: &Place) -> Value<'ir> {
        let (offset, entry) = self.offsets(place);
        let base = match (place.array().map(|id| &self.ast.arrays[id].storage), entry) {
            (Some(Storage::Memory { base }), _) => self.param(*base),
            (Some(Storage::Rows { table, .. }), Some(entry)) => {
                let table = self.param(*table);
                let entry = self.displaced(table, &entry);
                let row = self.ir.load(self.ir.pointer_type(), entry, 1, None);
                self.annotate(self.ast.arrays.len() + 1);
                row
            }
            (
                Some(Storage::Allocated {
                    allocation: Allocation::Stack,
                    ..
                }),
                _,
            ) => self.stack.expect("it has a slot"),
            _ if place
                .array()
                .is_some_and(|id| self.ast.per_thread.contains(&id)) =>
            {
                self.frame
                    .own_heap
                    .expect("the check has allocated a part for each thread")
            }
            (Some(_), _) => self.heap.expect("the check has allocated the temporaries"),
            (None, _) => self.frame.scratch.expect("the frame has a scratch buffer"),
        };
        self.displaced(base, &offset)
    }

    fn address_in_lane(&mut self, operand: Operand<'_, 'ir>, lane: Value<'ir>) -> Value<'ir> {
        if let Some(address) = operand.address {
            return if address.is_vector_value() {
                self.ir.extract(address, lane)
            } else {
                address
            };
        }
        // With the lane written in, neighbours share most of their arithmetic.
        let known = lane.into_int_value().get_sign_extended_constant();
        let place = known.map_or(operand.place.clone(), |lane| {
            operand
                .place
                .map(&|expr| expr.with(Var::Lane, &i128::from(lane).into()))
        });
        let outer = self.lane.replace(lane);
        let address = self.address(&place);
        self.lane = outer;
        address
    }

    /// How many elements apart the lanes are, if that is a constant.
    fn stride(&self, operand: Operand) -> Option<i128> {
        let (offset, entry) = self.offsets(operand.place);
        let (bytes, size) = (
            offset.slope(Var::Lane)?.as_constant()?,
            i128::from(operand.ty.bytes()),
        );
        (operand.address.is_none()
            && entry.is_none_or(|entry| !entry.uses(Var::Lane))
            && bytes % size == 0)
            .then_some(bytes / size)
    }

    /// Gives the access that has just been built its metadata.
    fn annotate(&self, scope: usize) {
        let others = self
            .alias_scopes
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != scope)
            .map(|(_, other)| *other);
        self.ir.set_alias_scope(self.alias_scopes[scope], others);
        self.access_group
            .into_iter()
            .for_each(|group| self.ir.set_access_group(group));
    }

    /// Of `count` consecutive elements, from that of `lane` on.
    fn load_from(
        &mut self,
        operand: Operand<'_, 'ir>,
        lane: Value<'ir>,
        count: u32,
        mask: Option<Value<'ir>>,
    ) -> Value<'ir> {
        let address = self.address_in_lane(operand, lane);
        let stored = stored_type(operand.ty, count);
        let value = self
            .ir
            .load(self.ty(stored, count), address, operand.align(), mask);
        self.annotate(
            operand
                .place
                .array()
                .map_or(self.ast.arrays.len(), |id| id.0),
        );
        // LLVM would turn the loads of jammed rows into a gather, which can be several times as slow.
        let walks = |var: LocalId| {
            operand
                .place
                .exprs()
                .iter()
                .any(|expr| expr.uses(Var::Local(var)))
        };
        let is_word = matches!(operand.ty, Type::Int(32 | 64) | Type::Float(32 | 64));
        let is_x86_64 = matches!(self.target.architecture, Architecture::X86_64);
        if is_x86_64
            && is_word
            && operand.align() >= operand.ty.bytes()
            && mask.is_none()
            && self.jammed_along.is_some_and(walks)
        {
            self.ir.keep_scalar(value);
        }
        if stored == operand.ty {
            value
        } else {
            self.ir.cast(Op::Trunc, value, self.ty(operand.ty, count))
        }
    }

    fn store_from(
        &mut self,
        operand: Operand<'_, 'ir>,
        lane: Value<'ir>,
        value: Value<'ir>,
        mask: Option<Value<'ir>>,
    ) {
        let address = self.address_in_lane(operand, lane);
        self.store_at(operand, address, operand.align(), value, mask);
    }

    fn store_at(
        &self,
        operand: Operand<'_, 'ir>,
        address: Value<'ir>,
        align: u32,
        value: Value<'ir>,
        mask: Option<Value<'ir>>,
    ) {
        let count = self.ir.lanes(value);
        let stored = stored_type(operand.ty, count);
        let value = if stored == operand.ty {
            value
        } else {
            self.ir.cast(Op::ZExt, value, self.ty(stored, count))
        };
        self.ir.store(
            value,
            address,
            align,
            mask.map(|mask| self.store_mask(mask, stored)),
        );
        self.annotate(
            operand
                .place
                .array()
                .map_or(self.ast.arrays.len(), |id| id.0),
        );
    }

    /// With AVX-512, LLVM 22 writes too many bytes for a store that truncates and whose mask is a
    /// constant with one lane set. So it must not find out that a mask is constant.
    fn store_mask(&self, mask: Value<'ir>, ty: Type) -> Value<'ir> {
        let ir = self.ir;
        if !self.target.has_avx512 || !matches!(ty, Type::Int(..64)) || ir.lanes(mask) > 64 {
            return mask;
        }
        let bits = ir.cast(Op::BitCast, mask, ir.int_type(ir.lanes(mask)));
        let hidden = ir.opaque(ir.resize(bits, ir.int_type(64), false));
        ir.cast(
            Op::BitCast,
            ir.resize(hidden, bits.get_type(), false),
            mask.get_type(),
        )
    }

    /// The mask of a wide access that touches every `stride`-th element from `first` on, in the lanes of `mask`.
    fn spread_mask(
        &self,
        mask: Option<Value<'ir>>,
        lanes: u32,
        stride: i128,
        first: i128,
    ) -> Value<'ir> {
        let mask = mask.unwrap_or_else(|| self.widened(self.truth(true), lanes));
        let (lanes, stride) = (i64::from(lanes), stride as i64);
        let order = (0..lanes * stride).map(|cell| {
            if cell % stride == first as i64 {
                cell / stride
            } else {
                lanes
            }
        });
        self.ir
            .shuffle_pair(mask, mask.get_type().const_zero(), order)
    }

    fn is_written(&self, place: &Place) -> bool {
        place.array().is_some_and(|array| {
            self.scop
                .statements
                .iter()
                .any(|statement| statement.writes(array))
        })
    }

    fn reversed(&self, vector: Value<'ir>) -> Value<'ir> {
        self.ir
            .shuffle(vector, (0..self.ir.lanes(vector).into()).rev())
    }

    pub(super) fn load(
        &mut self,
        operand: Operand<'_, 'ir>,
        mask: Option<Value<'ir>>,
    ) -> Value<'ir> {
        let (lanes, first, last) = (
            operand.lanes,
            self.index(0),
            self.index((operand.lanes - 1).into()),
        );
        let one = |this: &mut Self, lane| this.load_from(operand, lane, 1, None);
        if !operand.varies() {
            let Some(mask) = mask else {
                return one(self, first);
            };
            return self.value_when(
                self.any_lane(mask),
                None,
                self.ty(operand.ty, 1).const_zero(),
                |this| one(this, first),
            );
        }
        match (
            self.stride(operand),
            mask.map(|mask| self.widened(mask, lanes)),
        ) {
            (Some(1), mask) => self.load_from(operand, first, lanes, mask),
            (Some(-1), mask) => {
                let backwards =
                    self.load_from(operand, last, lanes, mask.map(|mask| self.reversed(mask)));
                self.reversed(backwards)
            }
            (Some(stride @ 2..=SHORT_STRIDE), mask) if self.target.has_avx512 => {
                let mask = self.spread_mask(mask, lanes, stride, 0);
                let all = self.load_from(operand, first, stride as u32 * lanes, Some(mask));
                self.ir
                    .shuffle(all, (0..lanes.into()).map(|lane: i64| lane * stride as i64))
            }
            // A wide load would wait until the stores of single lanes that it overlaps have reached the cache.
            (Some(stride @ 2..=SHORT_STRIDE), None) if !self.is_written(operand.place) => {
                let all = self.load_from(operand, first, stride as u32 * (lanes - 1) + 1, None);
                self.ir
                    .shuffle(all, (0..lanes.into()).map(|lane: i64| lane * stride as i64))
            }
            (_, None) => self.in_all_lanes(self.ty(operand.ty, lanes), lanes, one),
            (_, Some(mask)) => {
                self.in_some_lanes(mask, None, self.ty(operand.ty, lanes).const_zero(), one)
            }
        }
    }

    pub(super) fn store(
        &mut self,
        operand: Operand<'_, 'ir>,
        value: Value<'ir>,
        mask: Option<Value<'ir>>,
    ) {
        let (lanes, first, last) = (
            operand.lanes,
            self.index(0),
            self.index((operand.lanes - 1).into()),
        );
        if lanes == 1 {
            return match mask {
                Some(mask) => {
                    _ = self.when(mask, None, |this| {
                        this.store_from(operand, first, value, None)
                    })
                }
                None => self.store_from(operand, first, value, None),
            };
        }
        let (value, mask) = (
            self.widened(value, lanes),
            mask.map(|mask| self.widened(mask, lanes)),
        );
        let one = |this: &mut Self, lane| {
            let element = this.ir.extract(value, lane);
            this.store_from(operand, lane, element, None);
            element
        };
        match (self.stride(operand), mask) {
            (Some(1), _) => self.store_from(operand, first, value, mask),
            (Some(-1), _) => self.store_from(
                operand,
                last,
                self.reversed(value),
                mask.map(|mask| self.reversed(mask)),
            ),
            (Some(stride @ 2..=SHORT_STRIDE), _) if self.target.has_avx512 => {
                let cells = 0..i64::from(lanes) * stride as i64;
                let spread = self
                    .ir
                    .shuffle(value, cells.map(|cell| cell / stride as i64));
                // With the gaps in front, it ends at its last element, and the next loads need not wait for it.
                let mask = self.spread_mask(mask, lanes, stride, stride - 1);
                let start = self.address_in_lane(operand, first);
                let gap = self.index((1 - stride as i64) * i64::from(operand.ty.bytes()));
                let align = operand.align().min(operand.ty.bytes());
                self.store_at(
                    operand,
                    self.ir.offset(start, gap),
                    align,
                    spread,
                    Some(mask),
                )
            }
            (_, None) => (0..lanes).for_each(|lane| _ = one(self, self.index(lane.into()))),
            (_, Some(mask)) => drop(self.in_some_lanes(mask, None, value, one)),
        }
    }
}
