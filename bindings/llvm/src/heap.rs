//! Which calls allocate and free. The safety argument is `host`'s.

use inkwell::llvm_sys::prelude::LLVMValueRef;

use crate::{Function, Host, ValueId, ffi};

/// `effects.cpp` has the same values.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapRole {
    None,
    /// Memory that holds zeros, or nothing defined.
    Allocates,
    /// Its first argument.
    Frees,
}

unsafe extern "C" {
    fn lory_heap_role(host: &ffi::Host, value: LLVMValueRef) -> HeapRole;
}

impl Host {
    pub fn heap_role(&self, function: &Function, value: ValueId) -> HeapRole {
        unsafe { lory_heap_role(self.raw(), function.raw_values[value.0]) }
    }
}
