//! Functions that run on the threads of an OpenMP runtime. The safety argument is `editor`'s.

use crate::editor::wrap;
use crate::{Block, Editor, Value, ffi};

/// Consecutive blocks that are to become a function of one pointer. They are entered at the first and left
/// from the last, and define nothing that is used outside them.
pub struct Worker<'ir> {
    /// The block that has the caller's stack slots.
    pub frame: Block<'ir>,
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
        let ty = self
            .context
            .void_type()
            .fn_type(&[self.pointer_type().into()], false);
        let call = self.builder.build_indirect_call(
            ty,
            worker.function.into_pointer_value(),
            &[worker.argument.into()],
            "",
        );
        call.expect("the builder has a position");
    }

    pub fn openmp_location(&self) -> Value<'ir> {
        wrap(unsafe { ffi::lory_openmp_location(self.builder.as_mut_ptr()) })
    }

    /// A function for `__kmpc_fork_call` that calls its third argument on its fourth.
    pub fn openmp_microtask(&self) -> Value<'ir> {
        unsafe {
            inkwell::values::PointerValue::new(ffi::lory_openmp_microtask(
                self.builder.as_mut_ptr(),
            ))
        }
        .into()
    }
}
