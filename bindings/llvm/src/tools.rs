//! What phi demotion, peeling, monitoring and drawing need. The safety arguments are `host`'s and `editor`'s.

use std::collections::BTreeSet;
use std::ffi::CStr;

use inkwell::llvm_sys::core::{
    LLVMBasicBlockAsValue, LLVMConstRealGetDouble, LLVMDisposeMessage, LLVMIsAConstantFP,
    LLVMPrintValueToString,
};
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use inkwell::module::Linkage;
use inkwell::values::AsValueRef;
use inkwell::{AtomicOrdering, AtomicRMWBinOp};

use crate::{Block, BlockId, Editor, Function, Host, Value, ValueId, ValueType, ffi};

unsafe extern "C" {
    fn lory_is_induction(host: &ffi::Host, phi: LLVMValueRef) -> bool;
    fn lory_demote_phi(phi: LLVMValueRef);
    fn lory_is_last_iteration(host: &ffi::Host, from: LLVMBasicBlockRef, side: LLVMBasicBlockRef) -> bool;
    fn lory_peel_last_iteration(host: &ffi::Host, from: LLVMBasicBlockRef, side: LLVMBasicBlockRef);
    fn lory_run_at_exit(function: LLVMValueRef);
}

impl Host {
    /// Whether `value` is a phi that advances by a fixed step in its loop, by ScalarEvolution.
    pub fn is_induction(&self, function: &Function, value: ValueId) -> bool {
        function[value].is_phi() && unsafe { lory_is_induction(self.raw(), function.raw_values[value.0]) }
    }

    /// Whether `from` first branches to `side` in the iteration in which its loop's latch ends the loop.
    pub fn is_last_iteration(&self, function: &Function, from: BlockId, side: BlockId) -> bool {
        unsafe {
            lory_is_last_iteration(self.raw(), function.raw_blocks[from.0], function.raw_blocks[side.0])
        }
    }

    /// Splits the loop of `from` into a loop without `side` and its last iteration. `from` must dominate the
    /// latch, and be the only way to `side`.
    pub fn peel_last_iteration(&self, function: Function, from: BlockId, side: BlockId) {
        assert!(self.is_last_iteration(&function, from, side) && function[side].predecessors == [from]);
        unsafe {
            lory_peel_last_iteration(self.raw(), function.raw_blocks[from.0], function.raw_blocks[side.0])
        }
    }

    /// The block as LLVM prints it.
    pub fn block_text(&self, function: &Function, block: BlockId) -> String {
        unsafe {
            let text = LLVMPrintValueToString(LLVMBasicBlockAsValue(function.raw_blocks[block.0]));
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            LLVMDisposeMessage(text);
            copy
        }
    }

    /// A constant's value, or a variable's name.
    pub fn shown_value(&self, function: &Function, value: ValueId) -> String {
        let raw = function.raw_values[value.0];
        let is_real =
            matches!(function[value].ty, ValueType::Float(_)) && unsafe { !LLVMIsAConstantFP(raw).is_null() };
        if is_real {
            let real = unsafe { LLVMConstRealGetDouble(raw, &mut 0) };
            let is_single = function[value].ty == ValueType::Float(32);
            return if is_single { format!("{:?}", real as f32) } else { format!("{real:?}") };
        }
        let integer = function[value].constant().map(|constant| constant.to_string());
        integer.or_else(|| self.source_name(function, value)).unwrap_or("invariant".into())
    }

    /// Moves each of `phis` to a stack slot. They are erased, so `function` is used up.
    pub fn demote_phis(&self, function: Function, phis: &BTreeSet<ValueId>) {
        for &phi in phis {
            assert!(function[phi].is_phi());
            unsafe { lory_demote_phi(function.raw_values[phi.0]) }
        }
    }
}

impl<'ir> Editor<'ir> {
    /// Goes on before the terminator of `block`.
    pub fn resume_before_end(&self, block: Block<'ir>) {
        self.builder.position_before(&block.get_terminator().expect("the block has a terminator"));
    }

    /// Goes on before all that is in `block`, which has no phi.
    pub fn resume_at_start(&self, block: Block<'ir>) {
        self.builder.position_before(&block.get_first_instruction().expect("the block has a terminator"));
    }

    /// Where the jump at the end of `block` goes.
    pub fn successor(&self, block: Block<'ir>) -> Block<'ir> {
        let target = block.get_terminator().and_then(|jump| jump.get_operand(0)?.block());
        target.expect("the block ends in a jump")
    }

    pub fn add_atomically(&self, address: Value<'ir>, value: Value<'ir>) {
        let (address, value) = (address.into_pointer_value(), value.into_int_value());
        let update =
            self.builder.build_atomicrmw(AtomicRMWBinOp::Add, address, value, AtomicOrdering::Monotonic);
        update.expect("the builder has a position");
    }

    /// Makes a function that runs when the program ends. `body` builds its one block, from globals and
    /// constants alone. Afterwards the editor has no position and no source location.
    pub fn at_exit(&self, name: &str, body: impl FnOnce()) {
        let ty = self.context.void_type().fn_type(&[], false);
        let function = self.module.add_function(name, ty, Some(Linkage::Internal));
        self.builder.position_at_end(self.context.append_basic_block(function, "entry"));
        self.builder.unset_current_debug_location();
        body();
        self.builder.build_return(None).expect("the builder has a position");
        self.builder.clear_insertion_position();
        unsafe { lory_run_at_exit(function.as_value_ref()) }
    }
}
