//! What later passes will do, found by running them on a copy of the function. The safety argument is `host`'s.

use std::collections::HashSet;

use inkwell::llvm_sys::prelude::LLVMValueRef;

use crate::{Function, Host, ValueId, ffi};

pub(crate) type Instructions = HashSet<LLVMValueRef>;

unsafe extern "C" {
    #[allow(improper_ctypes)]
    fn lory_packed_products(
        host: &ffi::Host,
        report: extern "C" fn(&mut Instructions, LLVMValueRef),
        found: &mut Instructions,
    );
}

extern "C" fn insert(found: &mut Instructions, instruction: LLVMValueRef) {
    found.insert(instruction);
}

impl Host {
    /// Whether the SLP vectorizer puts `product` in a vector, and leaves its sum scalar. The first call for a function
    /// takes as long as both vectorizers.
    pub fn packs_apart(&self, function: &Function, product: ValueId) -> bool {
        let packed = function.packed_products.get_or_init(|| {
            let mut found = Instructions::new();
            unsafe { lory_packed_products(self.raw(), insert, &mut found) };
            found
        });
        packed.contains(&function.raw_values[product.0])
    }
}
