//! What later passes will do, found by running them on a copy of the function. The safety argument is `host`'s.

use std::collections::{HashMap, HashSet};

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use crate::{Function, Host, NaturalLoopId, Opcode, ValueId, ffi};

pub(crate) type Instructions = HashSet<LLVMValueRef>;
/// By the header of a loop.
pub(crate) type Widths = HashMap<LLVMBasicBlockRef, u32>;

/// Says whether a loop of a function's copy is as wanted.
type Judge<'a> = &'a dyn Fn(&Host, &Function, NaturalLoopId) -> bool;

unsafe extern "C" {
    fn lory_leaf_size(host: &ffi::Host, call: LLVMValueRef) -> u32;
    fn lory_has_leaf_call_in_loop(host: &ffi::Host) -> bool;
    fn lory_inline(host: &ffi::Host, calls: *const LLVMValueRef, count: usize);
    #[allow(improper_ctypes)]
    fn lory_rehearse_inlining(
        host: &ffi::Host,
        header: LLVMBasicBlockRef,
        calls: *const LLVMValueRef,
        count: usize,
        ask: extern "C" fn(&Judge, &Host, LLVMBasicBlockRef) -> bool,
        judge: &Judge,
    ) -> bool;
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

/// A panic counts as no.
extern "C" fn ask(judge: &Judge, host: &Host, header: LLVMBasicBlockRef) -> bool {
    let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let function = host.read();
        let mut loops = function.loop_ids();
        let id = loops.find(|&id| function.raw_blocks[function[id].header.0] == header);
        id.is_some_and(|id| judge(host, &function, id))
    }));
    answer.unwrap_or(false)
}

extern "C" fn widen(found: &mut Widths, header: LLVMBasicBlockRef, lanes: u32) {
    let widest = found.entry(header).or_default();
    *widest = lanes.max(*widest);
}

extern "C" fn insert(found: &mut Instructions, instruction: LLVMValueRef) {
    found.insert(instruction);
}

impl Host {
    /// The instructions of the callee, if it can be inlined, calls nothing that the module defines and leaves the back
    /// end no product to fuse.
    pub fn leaf_size(&self, function: &Function, call: ValueId) -> Option<u32> {
        assert!(matches!(function[call].opcode, Opcode::Call(_)));
        Some(unsafe { lory_leaf_size(self.raw(), function.raw_values[call.0]) })
            .filter(|&size| size > 0)
    }

    /// Whether any call in a loop has a [`Host::leaf_size`].
    pub fn has_leaf_call_in_loop(&self) -> bool {
        unsafe { lory_has_leaf_call_in_loop(self.raw()) }
    }

    /// What `judge` says of loop `id` once `calls`, which have a [`Host::leaf_size`], are inlined.
    pub fn rehearse_inlining(
        &self,
        function: &Function,
        id: NaturalLoopId,
        calls: &[ValueId],
        judge: Judge,
    ) -> bool {
        let calls: Vec<_> = calls
            .iter()
            .map(|call| function.raw_values[call.0])
            .collect();
        let header = function.raw_blocks[function[id].header.0];
        unsafe {
            lory_rehearse_inlining(self.raw(), header, calls.as_ptr(), calls.len(), ask, &judge)
        }
    }

    /// Does what [`Host::rehearse_inlining`] has tried.
    pub fn inline(&self, function: Function, calls: &[ValueId]) {
        let calls: Vec<_> = calls
            .iter()
            .map(|call| function.raw_values[call.0])
            .collect();
        if !calls.is_empty() {
            unsafe { lory_inline(self.raw(), calls.as_ptr(), calls.len()) }
        }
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
