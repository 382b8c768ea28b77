//! Calls to the C library, and functions that it calls. The safety argument is
//! `editor`'s.

use std::ffi::{CStr, c_char};

use inkwell::llvm_sys::core::LLVMSetVolatile;
use inkwell::llvm_sys::prelude::{LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use inkwell::types::{AsTypeRef, BasicType, FunctionType};
use inkwell::values::{AsValueRef, FunctionValue, PointerValue};

use crate::editor::built;
use crate::ffi::{self, Text};
use crate::{Editor, Type, Value};

unsafe extern "C" {
    fn lory_library_function(
        module: LLVMModuleRef,
        name: &Text,
        ty: LLVMTypeRef,
        is_weak: bool,
    ) -> LLVMValueRef;
    fn lory_follow_c_convention(call: LLVMValueRef);
    fn lory_create_procedure(model: LLVMValueRef, name: *const c_char) -> LLVMValueRef;
}

/// What becomes of a program that lacks a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// It does not link.
    Strong,
    /// The function's address is null.
    Weak,
}

impl<'ir> Editor<'ir> {
    pub(crate) fn function_type(
        &self,
        result: Option<Type<'ir>>,
        parameters: &[Type<'ir>],
        variadic: bool,
    ) -> FunctionType<'ir> {
        let parameters: Vec<_> = parameters.iter().map(|&ty| ty.into()).collect();
        match result {
            Some(ty) => ty.fn_type(&parameters, variadic),
            None => self.context.void_type().fn_type(&parameters, variadic),
        }
    }

    fn declared(&self, name: &str, ty: FunctionType<'ir>, binding: Binding) -> PointerValue<'ir> {
        let (module, is_weak) = (self.module.as_mut_ptr(), binding == Binding::Weak);
        unsafe {
            PointerValue::new(lory_library_function(
                module,
                &Text::new(name),
                ty.as_type_ref(),
                is_weak,
            ))
        }
    }

    /// Whether the program has a function. `binding` holds unless the module has declared it already.
    pub fn is_linked(
        &self,
        name: &str,
        result: Option<Type<'ir>>,
        parameters: &[Type<'ir>],
        binding: Binding,
    ) -> Value<'ir> {
        let address = self.declared(name, self.function_type(result, parameters, false), binding);
        built(self.builder.build_is_not_null(address, "")).into()
    }

    /// Calls a function of a library. Arguments after the first `fixed` are variadic.
    pub fn call(
        &self,
        name: &str,
        result: Option<Type<'ir>>,
        arguments: &[Value<'ir>],
        fixed: usize,
    ) -> Option<Value<'ir>> {
        let parameters: Vec<_> = arguments[..fixed].iter().map(Value::get_type).collect();
        let ty = self.function_type(result, &parameters, fixed < arguments.len());
        self.pending.borrow_mut().uses_libraries = true;
        let arguments: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        let call = built(self.builder.build_indirect_call(
            ty,
            self.declared(name, ty, Binding::Strong),
            &arguments,
            "",
        ));
        unsafe { lory_follow_c_convention(call.as_value_ref()) };
        call.try_as_basic_value().basic()
    }

    /// For the load or store that has just been built.
    pub fn make_volatile(&self) {
        unsafe { LLVMSetVolatile(self.latest(), true.into()) }
    }

    /// The module's variable `name`, if it has one.
    pub fn known_global(&self, name: &str) -> Option<Value<'ir>> {
        self.pending.borrow_mut().uses_libraries = true;
        self.module
            .get_global(name)
            .map(|global| global.as_pointer_value().into())
    }

    /// A function without arguments. `body` builds its one block, from globals and constants alone. The editor
    /// then goes on at the end of the block where it was.
    pub fn procedure(&self, name: &CStr, body: impl FnOnce()) -> Value<'ir> {
        let raw = unsafe { lory_create_procedure(self.function.as_value_ref(), name.as_ptr()) };
        let function = unsafe { FunctionValue::new(raw) }.expect("it is a function");
        let (block, location) = (
            self.builder.get_insert_block(),
            self.builder.get_current_debug_location(),
        );
        self.builder
            .position_at_end(self.context.append_basic_block(function, "entry"));
        self.builder.unset_current_debug_location();
        body();
        built(self.builder.build_return(None));
        self.builder
            .position_at_end(block.expect("the builder has a position"));
        location
            .into_iter()
            .for_each(|location| self.builder.set_current_debug_location(location));
        function.as_global_value().as_pointer_value().into()
    }

    /// Makes a procedure that runs when the module is loaded.
    pub fn at_load(&self, name: &CStr, body: impl FnOnce()) {
        unsafe { ffi::lory_run_at_load(self.procedure(name, body).as_value_ref()) }
    }

    /// Makes a procedure that runs when the program ends.
    pub fn at_exit(&self, name: &CStr, body: impl FnOnce()) {
        unsafe { ffi::lory_run_at_exit(self.procedure(name, body).as_value_ref()) }
    }
}
