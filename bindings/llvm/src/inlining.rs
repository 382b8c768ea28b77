//! Inlines a call together with all that its callee calls. The safety argument is `host`'s.

use inkwell::llvm_sys::prelude::LLVMValueRef;

use crate::rehearsal::{Visit, Visitor, ask};
use crate::{Function, Host, Opcode, ValueId, ffi};

/// What a call would become. `inlining.cpp` has the same fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Expansion {
    pub instructions: u32,
    pub loop_depth: u32,
    pub stack_bytes: u64,
    pub loops: u32,
    /// Those of the loops too.
    pub branches: u32,
    /// It computes with floating-point numbers.
    pub has_floats: bool,
}

unsafe extern "C" {
    fn lory_measure_inlining(
        host: &ffi::Host,
        call: LLVMValueRef,
        limit: u32,
        out: &mut Expansion,
    ) -> bool;
    fn lory_has_expansion(
        host: &ffi::Host,
        limit: u32,
        accepts: extern "C" fn(&Expansion, u32) -> bool,
    ) -> bool;
    fn lory_inline(host: &ffi::Host, calls: *const LLVMValueRef, count: usize);
    #[allow(improper_ctypes)]
    fn lory_visit_callee(host: &ffi::Host, call: LLVMValueRef, visit: Visit, visitor: &mut Visitor);
}

impl Host {
    /// Nothing unless `value` is a call that can be inlined within `limit` instructions, with the same rounding, and
    /// then leaves no call with unknown effects.
    pub fn expansion(&self, function: &Function, value: ValueId, limit: u32) -> Option<Expansion> {
        let mut found = Expansion::default();
        let is_inlinable = matches!(function[value].opcode, Opcode::Call(_) | Opcode::Invoke)
            && unsafe {
                lory_measure_inlining(self.raw(), function.raw_values[value.0], limit, &mut found)
            };
        is_inlinable.then_some(found)
    }

    /// Whether `accepts` holds for the [`Host::expansion`] and the loop depth of any call. `accepts` must not panic.
    pub fn has_expansion(
        &self,
        limit: u32,
        accepts: extern "C" fn(&Expansion, u32) -> bool,
    ) -> bool {
        unsafe { lory_has_expansion(self.raw(), limit, accepts) }
    }

    /// Each of `calls` has an [`Host::expansion`]. The blocks of `function` stay, and each ends before its first call.
    pub fn inline(&self, function: Function, calls: &[ValueId]) {
        let calls: Vec<_> = calls
            .iter()
            .map(|call| function.raw_values[call.0])
            .collect();
        unsafe { lory_inline(self.raw(), calls.as_ptr(), calls.len()) }
    }

    /// What `judge` says of a copy of the callee of `call`, which has an [`Host::expansion`].
    pub fn rehearse_callee(
        &self,
        function: &Function,
        call: ValueId,
        judge: impl Fn(&Host) -> bool,
    ) -> bool {
        let of_copy = |callee: &Host| callee.rehearse(&callee.read(), |copy, _| judge(copy));
        ask(of_copy, |visit, visitor| unsafe {
            lory_visit_callee(self.raw(), function.raw_values[call.0], visit, visitor)
        })
    }
}
