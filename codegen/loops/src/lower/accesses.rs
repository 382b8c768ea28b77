//! How the lanes of a load or store reach memory, and which of LLVM's rewrites they must be kept from.

use lory_schedule::plan::SHORT_STRIDE;
use lory_scop::{LocalId, Type, Var};

use super::context::Context;
use crate::ir::{Access, Mask, Shape, ValueType};
use crate::place::Place;
use crate::settings::{Architecture, Target};

/// The shape for lanes whose addresses follow from `place`. A load may do better: see [`load_shape`].
pub fn store_shape(context: Context, place: &Place, ty: Type) -> Shape {
    match stride(context, place, ty) {
        Some(1) => Shape::Consecutive,
        Some(-1) => Shape::Reversed,
        Some(stride @ 2..=SHORT_STRIDE) if context.target.has_avx512 => {
            Shape::MaskedStride(stride as u32)
        }
        _ => Shape::ByLane,
    }
}

pub fn load_shape(context: Context, place: &Place, ty: Type, mask: Mask) -> Shape {
    // A wide load would wait until the stores of single lanes that it overlaps have reached the cache.
    let is_written = || {
        let mut statements = context.scop.statements.iter();
        let array = place.array();
        array.is_some_and(|array| statements.any(|statement| statement.writes(array)))
    };
    let shape = store_shape(context, place, ty);
    if shape == Shape::ByLane
        && let Some(stride @ 2..=SHORT_STRIDE) = stride(context, place, ty)
        && mask.is_full()
        && !is_written()
    {
        return Shape::WideStride(stride as u32);
    }
    shape
}

/// How many elements apart the lanes are, if that is a constant.
fn stride(context: Context, place: &Place, ty: Type) -> Option<i128> {
    let bytes = context.layout.stride(place, Var::Lane)?;
    let size = i128::from(ty.bytes());
    (bytes % size == 0).then_some(bytes / size)
}

fn is_x86_64(target: Target) -> bool {
    matches!(target.architecture, Architecture::X86_64)
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::Int(32 | 64) | Type::Float(32 | 64))
}

/// LLVM would turn the loads of scalar copies that are jammed in the loop over `jammed_in` into a gather, which
/// can be several times as slow.
pub fn keeps_scalar(target: Target, place: &Place, ty: Type, jammed_in: Option<LocalId>) -> bool {
    is_x86_64(target)
        && is_word(ty)
        && place.align(ty) >= ty.bytes()
        && jammed_in.is_some_and(|var| place.uses(Var::Local(var)))
}

/// LLVM 22 turns the store of a choice between a new vector and the old one into a masked store. With AVX2, that
/// takes many times as long on AMD's processors. An opaque value may be one of the source's own vectors.
pub fn fences_stored_choice(target: Target, choice: ValueType) -> bool {
    let is_vector_of_words = choice.lanes > 1 && is_word(choice.element);
    is_x86_64(target) && (is_vector_of_words || matches!(choice.element, Type::Opaque { .. }))
}

pub fn hides_mask(target: Target, access: &Access, lanes: u32) -> bool {
    let mask_lanes = match access.shape {
        Shape::Consecutive | Shape::Reversed if !access.mask.is_full() => lanes,
        Shape::MaskedStride(stride) => lanes * stride,
        _ => return false,
    };
    target.must_hide_mask(access.ty, mask_lanes)
}
