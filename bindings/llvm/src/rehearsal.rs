//! What later passes will do, found by running them on a copy of the function. The safety argument is `host`'s.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use crate::{Function, Host, NaturalLoopId, ValueId, ffi};

pub(crate) type Instructions = HashSet<LLVMValueRef>;
/// By the header of a loop.
pub(crate) type Widths = HashMap<LLVMBasicBlockRef, u32>;

/// A closure, for the C++ side to call with another function.
pub(crate) type Visitor<'a> = &'a mut dyn FnMut(&Host);
pub(crate) type Visit = extern "C" fn(&mut Visitor, &Host);

unsafe extern "C" {
    #[allow(improper_ctypes)]
    fn lory_rehearse(host: &ffi::Host, visit: Visit, visitor: &mut Visitor);
    #[allow(improper_ctypes)]
    fn lory_packed_products(
        host: &ffi::Host,
        report: extern "C" fn(&mut Instructions, LLVMValueRef),
        found: &mut Instructions,
    );
    #[allow(improper_ctypes)]
    fn lory_vector_widths(
        host: &ffi::Host,
        report: extern "C" fn(&mut Widths, LLVMBasicBlockRef, u32),
        found: &mut Widths,
    );
}

/// What `judge` says of the function that `enter` visits. A panic counts as no.
pub(crate) fn ask(judge: impl Fn(&Host) -> bool, enter: impl FnOnce(Visit, &mut Visitor)) -> bool {
    extern "C" fn visit(visitor: &mut Visitor, host: &Host) {
        _ = catch_unwind(AssertUnwindSafe(|| visitor(host)));
    }
    let mut answer = false;
    let mut visitor: Visitor = &mut |host| answer = judge(host);
    enter(visit, &mut visitor);
    answer
}

extern "C" fn widen(found: &mut Widths, header: LLVMBasicBlockRef, lanes: u32) {
    let widest = found.entry(header).or_default();
    *widest = lanes.max(*widest);
}

extern "C" fn insert(found: &mut Instructions, instruction: LLVMValueRef) {
    found.insert(instruction);
}

impl Host {
    /// What `judge` says of a copy of the function, which it may edit. The copy has the ids of `function`.
    pub fn rehearse(&self, function: &Function, judge: impl Fn(&Host, Function) -> bool) -> bool {
        let of_copy = |host: &Host| {
            let copy = host.read();
            copy.values.len() == function.values.len() && judge(host, copy)
        };
        ask(of_copy, |visit, visitor| unsafe {
            lory_rehearse(self.raw(), visit, visitor)
        })
    }

    /// The lanes that LLVM's vectorizer gives a loop; one if it leaves it. The first call for a function takes as long
    /// as that pass.
    pub fn vector_width(&self, function: &Function, id: NaturalLoopId) -> u32 {
        let widths = function.vector_widths.get_or_init(|| {
            let mut found = Widths::new();
            unsafe { lory_vector_widths(self.raw(), widen, &mut found) };
            found
        });
        widths
            .get(&function.raw_blocks[function[id].header.0])
            .copied()
            .unwrap_or(1)
    }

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
