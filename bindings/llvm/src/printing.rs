//! IR as text for people. The safety argument is `host`'s.

use std::ffi::CStr;

use inkwell::llvm_sys::core::{
    LLVMBasicBlockAsValue, LLVMConstRealGetDouble, LLVMDisposeMessage, LLVMIsAConstantFP,
    LLVMPrintValueToString,
};

use crate::{BlockId, Function, Host, Text, ValueId, ValueType, ffi};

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

    /// The variable, member or size that the value is in the source, by debug information.
    pub fn spelling(&self, function: &Function, value: ValueId) -> Option<String> {
        let mut text = Text::default();
        unsafe { ffi::lory_spelling(function.raw_values[value.0], &mut text) };
        Some(text.read()).filter(|text| !text.is_empty())
    }

    /// A symbol as its source language writes it, without parameters.
    pub fn demangle(&self, symbol: &str) -> String {
        // flang joins lower-case names with capitals, as in `_QMmodulePprocedure`.
        if let Some(path) = symbol.strip_prefix("_Q") {
            return path
                .rsplit(|letter: char| letter.is_ascii_uppercase())
                .next()
                .unwrap_or(path)
                .into();
        }
        let mut name = Text::default();
        unsafe { ffi::lory_demangle(&Text::new(symbol), &mut name) };
        name.read()
    }

    /// A constant's value, or a variable's name.
    pub fn shown_value(&self, function: &Function, value: ValueId) -> String {
        let raw = function.raw_values[value.0];
        let is_real = matches!(function[value].ty, ValueType::Float(_))
            && unsafe { !LLVMIsAConstantFP(raw).is_null() };
        if is_real {
            let real = unsafe { LLVMConstRealGetDouble(raw, &mut 0) };
            let is_single = function[value].ty == ValueType::Float(32);
            return if is_single {
                format!("{:?}", real as f32)
            } else {
                format!("{real:?}")
            };
        }
        let integer = function[value]
            .constant()
            .map(|constant| constant.to_string());
        integer
            .or_else(|| self.spelling(function, value))
            .unwrap_or("invariant".into())
    }
}
