//! Where a region's arrays and buffers are in memory.

use std::collections::{BTreeMap, BTreeSet};

use lory_schedule::plan::MAX_FRAME_BUFFER_BYTES;
use lory_scop::{Allocation, Array, ArrayId, Expr, Names, ParamId, Storage, Type, Var};

use crate::place::Place;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The model's arrays, with strides for the temporaries that are in memory, and then the partial results.
    pub arrays: Vec<Array>,
    /// For each array that only the new code has, the offset of its element zero from its [`Base`].
    pub offsets: BTreeMap<ArrayId, Expr>,
    /// The arrays of which each thread has a copy.
    pub per_thread: BTreeSet<ArrayId>,
    pub heap_bytes: Expr,
    pub bytes_per_thread: Expr,
    pub stack_bytes: u32,
    pub scratch_bytes: u32,
}

/// What an address is counted from.
#[derive(Clone, Debug)]
pub enum Base {
    Pointer(ParamId),
    /// The pointer that `entries` lead to. Each is an offset in bytes, in the table that the one before leads to.
    Row {
        table: ParamId,
        entries: Vec<Expr>,
    },
    /// The buffer of `stack_bytes` for the new arrays that were asked for on the stack.
    Stack,
    /// The `heap_bytes` of temporaries that all threads share.
    Heap,
    /// This thread's `bytes_per_thread` of private temporaries.
    PerThread,
    /// This thread's `scratch_bytes` for a register kernel's copies.
    Scratch,
}

pub struct Address {
    pub base: Base,
    /// In bytes.
    pub offset: Expr,
}

impl Layout {
    /// Whether the buffers of a fixed size go on the stack.
    pub fn fits_in_frame(&self) -> bool {
        self.scratch_bytes + self.stack_bytes <= MAX_FRAME_BUFFER_BYTES
    }

    /// Nothing for a register, and for an element whose subscripts depend on data.
    pub fn address(&self, place: &Place) -> Option<Address> {
        let (id, subscripts) = match place {
            Place::Element {
                array, subscripts, ..
            } => (array, subscripts),
            Place::Scratch { offset } => {
                return Some(Address {
                    base: Base::Scratch,
                    offset: offset.clone(),
                });
            }
            Place::Register(_) | Place::Anywhere { .. } => return None,
        };
        let array = &self.arrays[*id];
        let base = match array.storage {
            Storage::Memory { base } => Base::Pointer(base),
            Storage::Rows { table, .. } => Base::Row {
                table,
                entries: (array.table_levels().iter().zip(subscripts))
                    .map(|(level, subscript)| level.entry(subscript))
                    .collect(),
            },
            _ if array.allocation() == Some(Allocation::Stack) => Base::Stack,
            _ if self.per_thread.contains(id) => Base::PerThread,
            _ => Base::Heap,
        };
        let offset = array.offset(subscripts) + self.offsets.get(id).cloned().unwrap_or_default();
        Some(Address { base, offset })
    }

    /// By how many bytes `place` moves when `var` grows by one, if that is a constant.
    pub fn stride(&self, place: &Place, var: Var) -> Option<i128> {
        let Address { base, offset } = self.address(place)?;
        if matches!(base, Base::Row { entries, .. } if entries.iter().any(|entry| entry.uses(var)))
        {
            return None;
        }
        offset.slope(var)?.as_constant()
    }

    /// Whether consecutive values of `var` give consecutive elements of type `ty`.
    pub fn is_contiguous(&self, place: &Place, ty: Type, var: Var) -> bool {
        self.stride(place, var) == Some(ty.bytes().into())
    }

    /// `place` as the printers show it.
    pub fn describe(&self, place: &Place, names: &impl Names) -> String {
        let subscripts = place.exprs().iter();
        let subscripts: String = subscripts
            .map(|subscript| format!("[{}]", names.expr(subscript)))
            .collect();
        match place {
            Place::Element { array, .. } => format!("{}{subscripts}", self.arrays[*array].name),
            Place::Anywhere { array, .. } => format!("{}[*]", self.arrays[*array].name),
            Place::Register(id) => format!("r{}", id.0),
            Place::Scratch { .. } => format!("scratch{subscripts}"),
        }
    }

    /// Whether `place` is in an array without a table of rows, so that its address takes no load.
    pub fn is_flat(&self, place: &Place) -> bool {
        place
            .array()
            .is_some_and(|id| !matches!(self.arrays[id].storage, Storage::Rows { .. }))
    }
}
