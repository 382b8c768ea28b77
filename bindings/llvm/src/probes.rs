//! What the probes of `-lory-profile` are built from. The safety argument is `editor`'s.

use std::ffi::c_void;

use inkwell::ThreadLocalMode;
use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::LLVMCallConv;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBuilderRef, LLVMTypeRef, LLVMValueRef};
use inkwell::module::Linkage;
use inkwell::types::AsTypeRef;
use inkwell::values::{AsValueRef, FunctionValue};

use crate::editor::{built, wrap};
use crate::ffi::{self, Text};
use crate::{Block, Editor, Host, NaturalLoopId, Type, Value};

unsafe extern "C" {
    fn lory_separate_loop(host: &ffi::Host, header: LLVMBasicBlockRef);
    fn lory_loop_boundary(
        host: &ffi::Host,
        header: LLVMBasicBlockRef,
        context: *mut c_void,
        exit: extern "C" fn(*mut c_void, LLVMBasicBlockRef),
    ) -> LLVMBasicBlockRef;
    fn lory_trip_count(
        host: &ffi::Host,
        nest_header: LLVMBasicBlockRef,
        header: LLVMBasicBlockRef,
        block: LLVMBasicBlockRef,
        is_last: bool,
        is_exact: &mut bool,
    ) -> LLVMValueRef;
    fn lory_split_unlikely(builder: LLVMBuilderRef, condition: LLVMValueRef) -> LLVMBasicBlockRef;
    fn lory_resume_after_phis(builder: LLVMBuilderRef, block: LLVMBasicBlockRef);
    fn lory_create_helper(model: LLVMValueRef, name: &Text, ty: LLVMTypeRef) -> LLVMValueRef;
}

pub struct LoopBoundary<'ir> {
    pub preheader: Block<'ir>,
    /// Only the loop leads to these.
    pub exits: Vec<Block<'ir>>,
}

/// Of a loop, as 64-bit integers: in the first and the last iteration of the loops around it.
pub struct TripCounts<'ir> {
    pub first: Value<'ir>,
    pub last: Value<'ir>,
    /// Otherwise the loop may end sooner.
    pub are_exact: bool,
}

#[derive(Clone, Copy)]
pub enum Convention {
    C,
    /// The callee saves the integer registers, so that a rare call costs its caller nothing.
    PreserveMost,
}

/// A small function of the module's own.
#[derive(Clone, Copy)]
pub struct Helper<'ir>(FunctionValue<'ir>);

fn block<'ir>(raw: LLVMBasicBlockRef) -> Option<Block<'ir>> {
    unsafe { BasicBlock::new(raw) }
}

impl<'ir> Editor<'ir> {
    fn header(&self, id: NaturalLoopId) -> LLVMBasicBlockRef {
        self.source.raw_blocks[self.source[id].header.0]
    }

    /// Gives each of the source's `loops` a preheader and exit blocks of its own. Nothing for one
    /// whose branches do not allow that. Every block of the function must be complete.
    pub fn separate_loops(
        &self,
        host: &Host,
        loops: &[NaturalLoopId],
    ) -> Vec<Option<LoopBoundary<'ir>>> {
        extern "C" fn push(exits: *mut c_void, exit: LLVMBasicBlockRef) {
            unsafe { &mut *exits.cast::<Vec<LLVMBasicBlockRef>>() }.push(exit)
        }
        self.refresh_analyses(host);
        for &id in loops {
            unsafe { lory_separate_loop(host.raw(), self.header(id)) }
        }
        let boundary = |&id: &NaturalLoopId| {
            let mut exits: Vec<LLVMBasicBlockRef> = Vec::new();
            let context = (&raw mut exits).cast();
            let preheader =
                unsafe { lory_loop_boundary(host.raw(), self.header(id), context, push) };
            Some(LoopBoundary {
                preheader: block(preheader)?,
                exits: exits.into_iter().filter_map(block).collect(),
            })
        };
        loops.iter().map(boundary).collect()
    }

    /// Makes LLVM's analyses see the blocks that have been added, as `trip_counts` needs.
    pub fn refresh_analyses(&self, host: &Host) {
        unsafe { ffi::lory_invalidate_analyses(host.raw()) }
    }

    /// Computes them for the loop `id` of `nest`, at the end of `before`, which precedes the nest.
    pub fn trip_counts(
        &self,
        host: &Host,
        nest: NaturalLoopId,
        id: NaturalLoopId,
        before: Block<'ir>,
    ) -> Option<TripCounts<'ir>> {
        let (nest, header, mut are_exact) = (self.header(nest), self.header(id), false);
        let [first, last] = [false, true].map(|is_last| {
            let before = before.as_mut_ptr();
            let count = unsafe {
                lory_trip_count(host.raw(), nest, header, before, is_last, &mut are_exact)
            };
            (!count.is_null()).then(|| wrap(count))
        });
        Some(TripCounts {
            first: first?,
            last: last?,
            are_exact,
        })
    }

    /// Within a complete block: lets `then` build what runs, seldom, where `condition` holds.
    /// Returns the first block of that.
    pub fn seldom(&self, condition: Value<'ir>, then: impl FnOnce()) -> Block<'ir> {
        let raw =
            unsafe { lory_split_unlikely(self.builder.as_mut_ptr(), condition.as_value_ref()) };
        let (rare, rest) = (block(raw).expect("it is new"), self.current_block());
        self.resume_before_end(rare);
        then();
        self.resume_at_start(rest);
        rare
    }

    /// Goes on at the start of `block`, after its phis and its landing pad.
    pub fn resume_after_phis(&self, block: Block<'ir>) {
        unsafe { lory_resume_after_phis(self.builder.as_mut_ptr(), block.as_mut_ptr()) }
    }

    /// The module's function `name`. If it is new, `body` builds it from its parameters, within a
    /// complete block, and returns its result. The editor then has no position.
    pub fn helper(
        &self,
        name: &str,
        convention: Convention,
        parameters: &[Type<'ir>],
        result: Option<Type<'ir>>,
        body: impl FnOnce(&[Value<'ir>]) -> Option<Value<'ir>>,
    ) -> Helper<'ir> {
        if let Some(known) = self.module.get_function(name) {
            return Helper(known);
        }
        let ty = self.function_type(result, parameters, false).as_type_ref();
        let raw = unsafe { lory_create_helper(self.function.as_value_ref(), &Text::new(name), ty) };
        let function = unsafe { FunctionValue::new(raw) }.expect("it is a function");
        function.set_call_conventions(match convention {
            Convention::C => LLVMCallConv::LLVMCCallConv,
            Convention::PreserveMost => LLVMCallConv::LLVMPreserveMostCallConv,
        } as u32);
        self.resume(self.context.append_basic_block(function, "entry"));
        self.builder.unset_current_debug_location();
        let end = built(self.builder.build_unreachable());
        self.builder.position_before(&end);
        match body(&function.get_params()) {
            Some(value) => built(self.builder.build_return(Some(&value))),
            None => built(self.builder.build_return(None)),
        };
        self.builder.clear_insertion_position();
        end.erase_from_basic_block();
        Helper(function)
    }

    pub fn call_helper(&self, helper: Helper<'ir>, argument: Value<'ir>) -> Option<Value<'ir>> {
        let call = built(self.builder.build_call(helper.0, &[argument.into()], ""));
        call.set_call_convention(helper.0.get_call_conventions());
        call.try_as_basic_value().basic()
    }

    /// Has a helper without parameters run when the module is loaded.
    pub fn run_at_load(&self, helper: Helper<'ir>) {
        unsafe { ffi::lory_run_at_load(helper.0.as_value_ref()) }
    }

    /// Calls a C function without a result through a pointer.
    pub fn call_indirectly(&self, function: Value<'ir>, arguments: &[Value<'ir>]) {
        let parameters: Vec<_> = arguments.iter().map(Value::get_type).collect();
        let ty = self.function_type(None, &parameters, false);
        let arguments: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        let function = function.into_pointer_value();
        built(
            self.builder
                .build_indirect_call(ty, function, &arguments, ""),
        );
    }

    /// A new variable of the module, which starts as a C structure of the constants `fields`.
    pub fn global_structure(&self, name: &str, fields: &[Value<'ir>]) -> Value<'ir> {
        let value = self.context.const_struct(fields, false);
        let global = self.module.add_global(value.get_type(), None, name);
        global.set_linkage(Linkage::Internal);
        global.set_initializer(&value);
        global.as_pointer_value().into()
    }

    /// The address of this thread's copy of a variable that starts as zero, and that all modules
    /// share.
    pub fn shared_thread_local(&self, name: &str, ty: Type<'ir>) -> Value<'ir> {
        self.pending.borrow_mut().uses_libraries = true;
        let global = self.module.get_global(name).unwrap_or_else(|| {
            let global = self.module.add_global(ty, None, name);
            global.set_linkage(Linkage::WeakODR);
            global.set_initializer(&ty.const_zero());
            // LLVM relaxes this model where it may. Asking for initial-exec could keep `dlopen` from loading a library.
            global.set_thread_local_mode(Some(ThreadLocalMode::GeneralDynamicTLSModel));
            global
        });
        let variable = global.as_pointer_value().into();
        self.intrinsic(
            "llvm.threadlocal.address",
            &[self.pointer_type()],
            &[variable],
        )
        .expect("it has a value")
    }

    /// A store that LLVM neither moves nor drops.
    pub fn store_volatile(&self, value: Value<'ir>, address: Value<'ir>) {
        let store = built(
            self.builder
                .build_store(address.into_pointer_value(), value),
        );
        store.set_volatile(true).expect("it is a store");
    }

    pub fn is_null(&self, pointer: Value<'ir>) -> Value<'ir> {
        built(self.builder.build_is_null(pointer.into_pointer_value(), "")).into()
    }
}
