//! IR as text for people. The safety argument is `host`'s.

use std::ffi::CStr;

use inkwell::llvm_sys::core::{
    LLVMBasicBlockAsValue, LLVMConstRealGetDouble, LLVMDisposeMessage, LLVMIsAConstantFP,
    LLVMPrintValueToString,
};

use crate::{BlockId, Function, Host, ValueId, ValueType};

impl Host {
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
}
