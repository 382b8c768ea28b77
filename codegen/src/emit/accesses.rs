//! Loads and stores, in each of the loop IR's shapes.

use llvm::{Op, Value};
use lory_loops::ir::{Access, Shape};
use lory_scop::{Type, Var};

use super::builder::Builder;
use super::control::{value_when, when};
use super::frame::Frame;
use super::lanes::{any_lane, in_all_lanes, in_lane, in_some_lanes, reversed, widened};

/// Builds one load or store.
pub struct Accessor<'f, 'a, 'ir> {
    pub frame: &'f mut Frame<'a, 'ir>,
    pub access: &'f Access,
    /// The values of the access's address and mask, if it has them.
    pub address: Option<Value<'ir>>,
    pub mask: Option<Value<'ir>>,
    /// Of the body.
    pub lanes: u32,
}

impl<'f, 'a, 'ir> Accessor<'f, 'a, 'ir> {
    /// For an access outside any body.
    pub fn scalar(frame: &'f mut Frame<'a, 'ir>, access: &'f Access) -> Self {
        Accessor {
            frame,
            access,
            address: None,
            mask: None,
            lanes: 1,
        }
    }

    pub fn load(mut self) -> Value<'ir> {
        let (ir, lanes) = (self.frame.ir, self.lanes);
        let (first, last) = (ir.index(0), ir.index((lanes - 1).into()));
        if self.access.shape == Shape::Scalar {
            let Some(mask) = self.mask else {
                return self.load_from(first, 1, None);
            };
            let zero = ir.ty(self.access.ty, 1).const_zero();
            return value_when(ir, any_lane(ir, mask), zero, || {
                self.load_from(first, 1, None)
            });
        }
        let mask = self.mask.map(|mask| widened(ir, mask, lanes));
        // InstCombine would move an operation on two such shuffles ahead of them, where the gaps can raise exceptions.
        let is_float = matches!(self.access.ty, Type::Float(_));
        let without_gaps = |all, stride| {
            let elements = ir.shuffle(all, (0..lanes).map(|lane| i64::from(lane * stride)));
            if is_float {
                ir.fenced(elements)
            } else {
                elements
            }
        };
        match self.access.shape {
            Shape::Consecutive => self.load_from(first, lanes, mask),
            Shape::Reversed => {
                let mask = mask.map(|mask| reversed(ir, mask));
                reversed(ir, self.load_from(last, lanes, mask))
            }
            Shape::MaskedStride(stride) => {
                let mask = spread_mask(ir, mask, lanes, stride, 0);
                without_gaps(self.load_from(first, stride * lanes, Some(mask)), stride)
            }
            Shape::WideStride(stride) => without_gaps(
                self.load_from(first, stride * (lanes - 1) + 1, None),
                stride,
            ),
            Shape::Scalar | Shape::ByLane => {
                let ty = ir.ty(self.access.ty, lanes);
                let element = |lane| self.load_from(lane, 1, None);
                match mask {
                    None => in_all_lanes(ir, ty, lanes, element),
                    Some(mask) => in_some_lanes(ir, mask, None, ty.const_zero(), element),
                }
            }
        }
    }

    pub fn store(self, value: Value<'ir>) {
        match self.table_guard(self.mask) {
            Some(is_used) => _ = when(self.frame.ir, is_used, || self.store_now(value)),
            None => self.store_now(value),
        }
    }

    fn store_now(mut self, value: Value<'ir>) {
        let (ir, lanes) = (self.frame.ir, self.lanes);
        let (first, last) = (ir.index(0), ir.index((lanes - 1).into()));
        if self.access.shape == Shape::Scalar {
            return match self.mask {
                None => self.store_from(first, value, None),
                Some(mask) => _ = when(ir, mask, || self.store_from(first, value, None)),
            };
        }
        let value = widened(ir, value, lanes);
        let mask = self.mask.map(|mask| widened(ir, mask, lanes));
        match self.access.shape {
            Shape::Consecutive => self.store_from(first, value, mask),
            Shape::Reversed => {
                let value = reversed(ir, value);
                self.store_from(last, value, mask.map(|mask| reversed(ir, mask)))
            }
            Shape::MaskedStride(stride) => self.store_with_gaps(value, mask, stride),
            Shape::WideStride(_) => unreachable!("the verifier lets no store cover its gaps"),
            Shape::Scalar | Shape::ByLane => {
                let mut store_lane = |lane| {
                    let element = ir.extract(value, lane);
                    self.store_from(lane, element, None);
                    element
                };
                match mask {
                    None => (0..lanes).for_each(|lane| _ = store_lane(ir.index(lane.into()))),
                    Some(mask) => _ = in_some_lanes(ir, mask, None, value, store_lane),
                }
            }
        }
    }

    fn address_in_lane(&mut self, lane: Value<'ir>) -> Value<'ir> {
        let (frame, place) = (&mut *self.frame, &self.access.place);
        if let Some(address) = self.address {
            return in_lane(frame.ir, address, lane);
        }
        // With a constant lane substituted, the addresses of neighbouring lanes share most of their arithmetic.
        let place = match lane.into_int_value().get_sign_extended_constant() {
            Some(lane) => &place.with(Var::Lane, &i128::from(lane).into()),
            None => place,
        };
        let all_lanes = frame.integers.lane.replace(lane);
        let address = frame.memory.address(&mut frame.integers, place);
        frame.integers.lane = all_lanes;
        address
    }

    fn align(&self) -> u32 {
        self.access.place.align(self.access.ty)
    }

    /// Whether `count` elements need a cast. LLVM packs a vector of truth values into bits, but in an array each
    /// has a byte.
    fn are_bytes_in_memory(&self, count: u32) -> bool {
        self.access.ty == Type::BOOL && count > 1
    }

    /// Of `count` consecutive elements, from that of `lane` on.
    fn load_from(&mut self, lane: Value<'ir>, count: u32, mask: Option<Value<'ir>>) -> Value<'ir> {
        let ir = self.frame.ir;
        let Some(is_used) = self.table_guard(mask) else {
            return self.load_now(lane, count, mask);
        };
        let zeros = ir.ty(self.access.ty, count).const_zero();
        value_when(ir, is_used, zeros, || self.load_now(lane, count, mask))
    }

    /// For an array behind nested tables of pointers, whether any lane of `mask` is on. The access must then be
    /// branched around: its address takes unmasked loads, and a table that no lane uses may not exist.
    fn table_guard(&self, mask: Option<Value<'ir>>) -> Option<Value<'ir>> {
        mask.filter(|_| self.frame.memory.has_nested_tables(&self.access.place))
            .map(|mask| any_lane(self.frame.ir, mask))
    }

    fn load_now(&mut self, lane: Value<'ir>, count: u32, mask: Option<Value<'ir>>) -> Value<'ir> {
        let (ir, access, address) = (self.frame.ir, self.access, self.address_in_lane(lane));
        let are_bytes = self.are_bytes_in_memory(count);
        let stored = if are_bytes { Type::Int(8) } else { access.ty };
        let value = ir.load(ir.ty(stored, count), address, self.align(), mask);
        self.frame.memory.annotate(&access.place);
        if access.keeps_scalar {
            ir.keep_scalar(value);
        }
        if are_bytes {
            ir.cast(Op::Trunc, value, ir.ty(access.ty, count))
        } else {
            value
        }
    }

    fn store_from(&mut self, lane: Value<'ir>, value: Value<'ir>, mask: Option<Value<'ir>>) {
        let address = self.address_in_lane(lane);
        self.store_at(address, self.align(), value, mask);
    }

    /// The gaps go in front: the store then ends at its last element, and the next loads need not wait for it.
    fn store_with_gaps(&mut self, value: Value<'ir>, mask: Option<Value<'ir>>, stride: u32) {
        let (ir, bytes) = (self.frame.ir, self.access.ty.bytes());
        let cells = 0..self.lanes * stride;
        let spread = ir.shuffle(value, cells.map(|cell| i64::from(cell / stride)));
        let mask = spread_mask(ir, mask, self.lanes, stride, stride - 1);
        let gap = ir.index(-i64::from((stride - 1) * bytes));
        let start = ir.offset(self.address_in_lane(ir.index(0)), gap);
        self.store_at(start, self.align().min(bytes), spread, Some(mask))
    }

    fn store_at(
        &self,
        address: Value<'ir>,
        align: u32,
        mut value: Value<'ir>,
        mut mask: Option<Value<'ir>>,
    ) {
        let ir = self.frame.ir;
        if self.are_bytes_in_memory(ir.lanes(value)) {
            value = ir.cast(Op::ZExt, value, ir.ty(Type::Int(8), ir.lanes(value)));
        }
        if self.access.hides_mask {
            mask = mask.map(|mask| hidden(ir, mask));
        }
        ir.store(value, address, align, mask);
        self.frame.memory.annotate(&self.access.place);
    }
}

/// The same mask of at most 64 lanes, which LLVM cannot take for a constant.
pub fn hidden<'ir>(ir: Builder<'_, 'ir>, mask: Value<'ir>) -> Value<'ir> {
    let bits = ir.cast(Op::BitCast, mask, ir.int_type(ir.lanes(mask)));
    let word = ir.opaque(ir.resize(bits, ir.int_type(64), false));
    ir.cast(
        Op::BitCast,
        ir.resize(word, bits.get_type(), false),
        mask.get_type(),
    )
}

/// The mask of a wide access that touches every `stride`-th element from `first` on, in the lanes of `mask`.
fn spread_mask<'ir>(
    ir: Builder<'_, 'ir>,
    mask: Option<Value<'ir>>,
    lanes: u32,
    stride: u32,
    first: u32,
) -> Value<'ir> {
    let mask = mask.unwrap_or_else(|| widened(ir, ir.truth(true), lanes));
    let source_lane = |cell| {
        if cell % stride == first {
            cell / stride
        } else {
            lanes
        }
    };
    let order = (0..lanes * stride).map(source_lane).map(i64::from);
    ir.shuffle_pair(mask, mask.get_type().const_zero(), order)
}
