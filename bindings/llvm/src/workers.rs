//! Functions that run on the threads of an OpenMP runtime. The safety argument is `editor`'s.

use inkwell::values::AsValueRef;

use crate::editor::wrap;
use crate::{Block, Editor, Value, ffi};

/// Consecutive blocks that are to become a function of one pointer. They are entered at the first and left
/// from the last, use at least one instruction from outside, and define none that is used there.
pub struct Worker<'ir> {
    pub first: Block<'ir>,
    pub last: Block<'ir>,
    /// Placeholders, in the block after the last.
    pub function: Value<'ir>,
    pub argument: Value<'ir>,
}

impl<'ir> Editor<'ir> {
    /// A pointer that is filled in later.
    pub fn placeholder(&self) -> Value<'ir> {
        self.freeze(self.pointer_type().into_pointer_type().get_poison().into())
    }

    pub fn call_worker(&self, worker: &Worker<'ir>) {
        let ty = self.context.void_type().fn_type(&[self.pointer_type().into()], false);
        let call = self.builder.build_indirect_call(
            ty,
            worker.function.into_pointer_value(),
            &[worker.argument.into()],
            "",
        );
        call.expect("the builder has a position");
    }

    pub fn outline(&self, worker: Worker<'ir>) {
        let [function, argument] = [worker.function, worker.argument].map(|value| value.as_value_ref());
        unsafe { ffi::lory_outline(worker.first.as_mut_ptr(), worker.last.as_mut_ptr(), function, argument) }
    }

    /// Drops the attributes which say that the function neither allocates nor synchronizes.
    pub fn forget_effects(&self) {
        unsafe { ffi::lory_forget_effects(self.function.as_value_ref()) }
    }

    pub fn openmp_location(&self) -> Value<'ir> {
        wrap(unsafe { ffi::lory_openmp_location(self.builder.as_mut_ptr()) })
    }

    /// A function for `__kmpc_fork_call` that calls its third argument on its fourth.
    pub fn openmp_microtask(&self) -> Value<'ir> {
        unsafe { inkwell::values::PointerValue::new(ffi::lory_openmp_microtask(self.builder.as_mut_ptr())) }
            .into()
    }
}
