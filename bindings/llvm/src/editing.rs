//! One edit of a function, from its first new block to the repair of what LLVM knows about it.
//!
//! SAFETY, for the whole file: no handle outlives the closure that [`Host::edit`] runs, and instructions and
//! blocks are freed only after it.

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use inkwell::values::AsValueRef;

use crate::{Block, Editor, Function, Host, ValueId, Worker, ffi};

unsafe extern "C" {
    fn lory_outline_call(first: LLVMBasicBlockRef, last: LLVMBasicBlockRef) -> LLVMValueRef;
    fn lory_outline_worker(
        first: LLVMBasicBlockRef,
        last: LLVMBasicBlockRef,
        frame: LLVMBasicBlockRef,
        callee: LLVMValueRef,
        argument: LLVMValueRef,
    ) -> LLVMValueRef;
    fn lory_add_funclet_bundles(function: LLVMValueRef);
    fn lory_admit_effects(host: &ffi::Host, uses_libraries: bool);
    fn lory_update_globals_analysis(
        host: &ffi::Host,
        outlined: *const LLVMValueRef,
        count: usize,
        uses_libraries: bool,
    );
}

/// What becomes of an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// Nothing leads to the new blocks, and they are deleted.
    Withdrawn,
    /// The function is half rewired, so the compilation must fail.
    Broken,
}

struct BlockRange {
    first: LLVMBasicBlockRef,
    last: LLVMBasicBlockRef,
}

struct PendingWorker {
    blocks: BlockRange,
    frame: LLVMBasicBlockRef,
    callee: LLVMValueRef,
    argument: LLVMValueRef,
}

/// What is left to do when an edit is complete.
#[derive(Default)]
pub(crate) struct Pending {
    workers: Vec<PendingWorker>,
    calls: Vec<BlockRange>,
    lasting_slots: Vec<LLVMValueRef>,
    /// The new code calls a library, or has variables of its own.
    pub(crate) uses_libraries: bool,
}

/// These take effect when the edit is complete.
impl<'ir> Editor<'ir> {
    /// The consecutive blocks from `first` to `last` become a function, and a call of it takes their place.
    /// One jump leads into them, and one out, to a block without a phi.
    pub fn outline(&self, first: Block<'ir>, last: Block<'ir>) {
        self.pending.borrow_mut().calls.push(BlockRange {
            first: first.as_mut_ptr(),
            last: last.as_mut_ptr(),
        });
    }

    pub fn outline_worker(&self, worker: Worker<'ir>) {
        self.pending.borrow_mut().workers.push(PendingWorker {
            blocks: BlockRange {
                first: worker.first.as_mut_ptr(),
                last: worker.last.as_mut_ptr(),
            },
            frame: worker.frame.as_mut_ptr(),
            callee: worker.function.as_value_ref(),
            argument: worker.argument.as_value_ref(),
        });
    }

    /// Keeps a stack slot alive for the whole function.
    pub fn drop_lifetime_markers(&self, slot: ValueId) {
        self.pending
            .borrow_mut()
            .lasting_slots
            .push(self.raw_source(slot));
    }
}

impl Host {
    /// Lets `work` add code. Afterwards only the blocks of `source` still name anything, unless the edit is
    /// withdrawn. With `verifies`, invalid IR makes the edit `Broken`.
    pub fn edit(
        &self,
        source: &Function,
        verifies: bool,
        work: impl for<'ir> FnOnce(&Editor<'ir>) -> Ending,
    ) -> Ending {
        let editor = Editor::new(self, source);
        let last = editor.last_block().as_mut_ptr();
        let (ending, pending) = (work(&editor), editor.pending.take());
        drop(editor);
        match ending {
            Ending::Complete => {
                let outlined = self.complete(pending);
                let is_valid = |&function: &LLVMValueRef| unsafe { ffi::lory_verify(function) };
                if verifies && !(self.is_valid() && outlined.iter().all(is_valid)) {
                    return Ending::Broken;
                }
            }
            Ending::Withdrawn => unsafe { ffi::lory_delete_blocks_after(last) },
            Ending::Broken => {}
        }
        ending
    }

    /// Returns the outlined functions.
    fn complete(
        &self,
        Pending {
            workers,
            calls,
            lasting_slots,
            uses_libraries,
        }: Pending,
    ) -> Vec<LLVMValueRef> {
        let mut outlined = Vec::new();
        unsafe {
            lasting_slots
                .into_iter()
                .for_each(|slot| ffi::lory_drop_lifetime_markers(slot));
            // A worker lies within the blocks of a call, so it leaves first.
            for PendingWorker {
                blocks,
                frame,
                callee,
                argument,
            } in workers
            {
                outlined.push(lory_outline_worker(
                    blocks.first,
                    blocks.last,
                    frame,
                    callee,
                    argument,
                ));
            }
            outlined.extend(
                calls
                    .iter()
                    .map(|blocks| lory_outline_call(blocks.first, blocks.last)),
            );
            lory_add_funclet_bundles(self.raw().function);
            lory_admit_effects(self.raw(), uses_libraries);
            lory_update_globals_analysis(
                self.raw(),
                outlined.as_ptr(),
                outlined.len(),
                uses_libraries,
            );
            ffi::lory_invalidate_analyses(self.raw());
        }
        outlined
    }
}
