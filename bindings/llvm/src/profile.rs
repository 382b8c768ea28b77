//! What LLVM's profile says of a loop. The safety argument is `host`'s.

use inkwell::llvm_sys::prelude::LLVMBasicBlockRef;

use crate::{Function, Host, NaturalLoopId, ffi};

/// Over the whole run. Hot and cold are as ProfileSummaryInfo has them, for the loop's header.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LoopCounts {
    pub iterations: u64,
    pub entries: u64,
    pub is_hot: bool,
    pub is_cold: bool,
}

unsafe extern "C" {
    fn lory_loop_counts(host: &ffi::Host, header: LLVMBasicBlockRef, out: &mut LoopCounts) -> bool;
}

impl Host {
    /// Nothing without a profile.
    pub fn loop_counts(&self, function: &Function, id: NaturalLoopId) -> Option<LoopCounts> {
        let (header, mut counts) = (
            function.raw_blocks[function[id].header.0],
            LoopCounts::default(),
        );
        unsafe { lory_loop_counts(self.raw(), header, &mut counts) }.then_some(counts)
    }
}
