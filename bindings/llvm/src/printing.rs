//! IR as text for people. The safety argument is `host`'s.

use std::ffi::CStr;

use inkwell::llvm_sys::core::{
    LLVMBasicBlockAsValue, LLVMConstRealGetDouble, LLVMDisposeMessage, LLVMIsAConstantFP,
    LLVMPrintValueToString,
};
use inkwell::llvm_sys::prelude::LLVMValueRef;

use crate::reader::name_of;
use crate::{BlockId, Function, Host, Opcode, Text, ValueId, ValueType, ffi};

#[repr(C)]
#[derive(Default)]
struct RawCallee<'a> {
    symbol: Text<'a>,
    is_assembly: bool,
    has_library_name: bool,
}

unsafe extern "C" {
    fn lory_callee(host: &ffi::Host, call: LLVMValueRef, callee: &mut RawCallee);
    fn lory_producer(host: &ffi::Host, producer: &mut Text);
}

/// What a call or an invoke runs.
#[derive(Clone, Debug)]
pub struct Callee {
    /// Empty for inline assembly and for a call through a pointer.
    pub symbol: String,
    pub is_assembly: bool,
    /// It is defined elsewhere, under a name that LLVM knows from the C or C++ library.
    pub has_library_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Also C++, and whatever is not recognized.
    C,
    Fortran,
    Rust,
}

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

    /// As [`Host::spelling`], but globals and named arguments are known without debug information. It is never
    /// a name that a compiler has made up.
    pub fn variable_name(&self, function: &Function, value: ValueId) -> Option<String> {
        self.spelling(function, value).or_else(|| {
            let info = &function[value];
            match (&info.opcode, info.ty) {
                (Opcode::Argument(_), _) => argument_name(function, value),
                (Opcode::Constant | Opcode::ConstantMemory, _) => self.global_name(function, value),
                (Opcode::Load { .. }, ty) => {
                    let bytes = self.object_size(function, info.operands[0])?;
                    let is_whole = match ty {
                        ValueType::Int(bits) | ValueType::Float(bits) => {
                            u64::from(bits) == 8 * bytes
                        }
                        ValueType::Pointer { bytes: size } => u64::from(size) == bytes,
                        _ => false,
                    };
                    self.global_name(function, info.operands[0])
                        .filter(|_| is_whole)
                }
                _ => None,
            }
        })
    }

    fn global_name(&self, function: &Function, global: ValueId) -> Option<String> {
        let symbol = name_of(function.raw_values[global.0]);
        // clang's own globals have a dot, flang's start with `_QQ`, and rustc's with `alloc_`.
        let is_made_up = symbol.is_empty()
            || (symbol.contains('.') && !symbol.starts_with("_Z"))
            || symbol.starts_with("_QQ")
            || (symbol.starts_with("alloc_") && self.language() == Language::Rust);
        (function[global].block.is_none() && !is_made_up).then(|| self.demangle(&symbol))
    }

    pub fn callee(&self, function: &Function, call: ValueId) -> Callee {
        let mut raw = RawCallee::default();
        unsafe { lory_callee(self.raw(), function.raw_values[call.0], &mut raw) };
        Callee {
            symbol: raw.symbol.read(),
            is_assembly: raw.is_assembly,
            has_library_name: raw.has_library_name,
        }
    }

    pub fn language(&self) -> Language {
        let mut producer = Text::default();
        unsafe { lory_producer(self.raw(), &mut producer) };
        match producer.read() {
            name if name.contains("flang") || name == "FIRModule" => Language::Fortran,
            name if name.contains("rustc") => Language::Rust,
            _ => Language::C,
        }
    }

    /// A symbol as its source language writes it, without parameters. A clone or an outlined part, such as
    /// `solve.omp_outlined`, gets the name of the function that it comes from.
    pub fn demangle(&self, symbol: &str) -> String {
        // Rust's legacy symbols have dots of their own, so each dot may be the one that starts the suffix.
        let ends = symbol.match_indices('.').map(|(dot, _)| dot);
        let mut stems = ends.chain([symbol.len()]).map(|end| &symbol[..end]);
        if let Some(path) = stems.find_map(|stem| rustc_demangle::try_demangle(stem).ok()) {
            return format!("{path:#}");
        }
        let stem = symbol.split('.').find(|piece| !piece.is_empty());
        let stem = stem.unwrap_or(symbol).trim_start_matches('\u{1}');
        if self.language() == Language::Fortran || stem.starts_with("_Q") {
            return fortran_name(stem).into();
        }
        let mut name = Text::default();
        unsafe { ffi::lory_demangle(&Text::new(stem), &mut name) };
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
            .or_else(|| self.variable_name(function, value))
            .unwrap_or("invariant".into())
    }
}

/// flang joins lower-case names with capitals, as in `_QMmodulePprocedure`, and ends external ones with `_`.
fn fortran_name(symbol: &str) -> &str {
    match symbol.strip_prefix("_Q") {
        Some(path) => path.rsplit(char::is_uppercase).next().unwrap_or(path),
        None => symbol.strip_suffix('_').unwrap_or(symbol),
    }
}

/// Where the IR keeps names, an argument has its parameter's. rustc adds `.0` for the pointer of a slice, and
/// numbers those without a name; clang's other made-up names have a dot.
fn argument_name(function: &Function, argument: ValueId) -> Option<String> {
    let name = name_of(function.raw_values[argument.0]);
    let slice = name
        .strip_suffix(".0")
        .filter(|_| function[argument].is_pointer());
    let name = slice.unwrap_or(&name);
    (name.starts_with(char::is_alphabetic) && !name.contains('.')).then(|| name.into())
}
