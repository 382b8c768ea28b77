//! Places a region's buffers: small ones in the frame, all others in one heap block.
//!
//! The block holds, each on whole cache lines: the calling thread's panel, the arrays that were asked for on
//! the stack, the temporaries, and a part for each thread. Such a part is a panel and then private arrays.

use llvm::{Block, IntPredicate, Op, Value};
use lory_scop::plan::LINE_BYTES;

use super::Emitter;
use super::landmarks::{CheckFailure, Exits};
use crate::code::Code;

/// The parts of the heap block that the threads have to themselves.
#[derive(Clone, Copy)]
pub struct ThreadParts<'ir> {
    first: Value<'ir>,
    /// Of each.
    bytes: Value<'ir>,
    panel_bytes: u32,
}

/// What one worker has to itself.
pub struct WorkerBuffers<'ir> {
    pub scratch: Option<Value<'ir>>,
    pub private_arrays: Option<Value<'ir>>,
}

impl<'ir> Emitter<'_, 'ir> {
    /// The last step of the check. Returns the heap block to be freed, if there is one.
    pub(super) fn provide_buffers(&mut self, exits: &Exits<'ir>) -> Option<Value<'ir>> {
        let (ir, ast) = (self.ir, self.ast);
        let panel_bytes = if ast.code.uses_callers_scratch() {
            ast.scratch_bytes
        } else {
            0
        };
        let (mut fixed_bytes, mut workers_panel_bytes) = (0, 0);
        if ast.fits_in_frame() {
            self.frame.scratch = self.frame_buffer(self.frame.entry, panel_bytes);
            self.stack = self.frame_buffer(self.frame.entry, ast.stack_bytes);
        } else {
            fixed_bytes = panel_bytes + ast.stack_bytes;
            if ast
                .code
                .any(&|code: &Code| code.sharing().is_some() && code.uses_scratch())
            {
                workers_panel_bytes = ast.scratch_bytes;
            }
        }
        let has_parts = !ast.per_thread.is_empty() || workers_panel_bytes > 0;
        if !has_parts && fixed_bytes == 0 && ast.heap_bytes.is_zero() {
            return None;
        }
        self.overflow = Some(self.truth(false));
        let shared_bytes = self.integer(&(&ast.heap_bytes + i128::from(fixed_bytes)));
        let part_bytes = self.integer(&(&ast.bytes_per_thread + i128::from(workers_panel_bytes)));
        self.require_no_overflow(exits);
        self.overflow = None;
        let threads = if has_parts {
            self.most_threads_in_use()
        } else {
            self.index(0)
        };
        let bytes = ir.binary(
            Op::Add,
            shared_bytes,
            ir.binary(Op::Mul, threads, part_bytes),
        );
        let block = self.allocate(
            ir.binary(Op::Add, bytes, self.index(LINE_BYTES.into())),
            exits,
        );
        let start = self.next_line(block);
        if fixed_bytes > 0 {
            self.frame.scratch = Some(start);
            self.stack = Some(ir.offset(start, self.index(panel_bytes.into())));
        }
        self.heap = Some(ir.offset(start, self.index(fixed_bytes.into())));
        self.thread_parts = has_parts.then(|| ThreadParts {
            first: ir.offset(start, shared_bytes),
            bytes: part_bytes,
            panel_bytes: workers_panel_bytes,
        });
        self.frame.own_heap = self
            .thread_parts
            .map(|parts| ir.offset(parts.first, self.index(parts.panel_bytes.into())));
        Some(block)
    }

    /// For a worker that starts at `entry`.
    pub(super) fn worker_buffers(
        &mut self,
        entry: Block<'ir>,
        is_shared: Value<'ir>,
    ) -> WorkerBuffers<'ir> {
        let ir = self.ir;
        let in_frame = self
            .ast
            .fits_in_frame()
            .then(|| self.frame_buffer(entry, self.ast.scratch_bytes));
        let Some(parts) = self.thread_parts else {
            return WorkerBuffers {
                scratch: in_frame.flatten(),
                private_arrays: None,
            };
        };
        let thread = self.value_when(is_shared, None, self.index(0), |this| this.thread_number());
        // The part starts on a line already, but the worker's function cannot see that.
        let part = self.next_line(ir.offset(parts.first, ir.binary(Op::Mul, thread, parts.bytes)));
        WorkerBuffers {
            scratch: in_frame.unwrap_or(Some(part)),
            private_arrays: Some(ir.offset(part, self.index(parts.panel_bytes.into()))),
        }
    }

    fn heap_binding(&self) -> llvm::Binding {
        match self.target.heap_binding {
            crate::Binding::Strong => llvm::Binding::Strong,
            crate::Binding::Weak => llvm::Binding::Weak,
        }
    }

    fn most_threads_in_use(&mut self) -> Value<'ir> {
        let uses_threads = self.uses_threads();
        self.value_when(uses_threads, None, self.index(1), |this| {
            this.most_threads()
        })
    }

    fn frame_buffer(&self, entry: Block<'ir>, bytes: u32) -> Option<Value<'ir>> {
        (bytes > 0).then(|| {
            self.ir
                .stack_slot(entry, self.ir.int_type(8), bytes, Some(LINE_BYTES))
        })
    }

    /// Rounds `pointer` up to a cache line, so that LLVM knows the alignment.
    fn next_line(&self, pointer: Value<'ir>) -> Value<'ir> {
        let (ir, line) = (self.ir, i64::from(LINE_BYTES));
        let operands = [
            ir.offset(pointer, self.index(line - 1)),
            self.size(self.index(-line)),
        ];
        ir.intrinsic(
            "llvm.ptrmask",
            &operands.map(|operand| operand.get_type()),
            &operands,
        )
        .expect("it has a value")
    }

    /// `bytes` as a `size_t`.
    pub(super) fn size(&self, bytes: Value<'ir>) -> Value<'ir> {
        self.ir.resize(
            bytes,
            self.ir.int_type(8 * self.target.pointer_bytes),
            false,
        )
    }

    /// Goes on only with a block of `bytes`.
    pub(super) fn allocate(&self, bytes: Value<'ir>, exits: &Exits<'ir>) -> Value<'ir> {
        let (ir, size) = (self.ir, self.size(bytes));
        assert!(
            self.target.has_heap,
            "a plan that needs the heap is refused where there is none"
        );
        let (pointer, binding) = (ir.pointer_type(), self.heap_binding());
        let failed = exits.on(ir, CheckFailure::OutOfMemory);
        let largest = self.index(i64::MAX >> (64 - 8 * self.target.pointer_bytes));
        let conditions = [
            ir.is_linked("malloc", Some(pointer), &[size.get_type()], binding),
            ir.is_linked("free", None, &[pointer], binding),
            ir.compare(IntPredicate::ULE, bytes, largest),
        ];
        self.require(
            conditions
                .into_iter()
                .fold(self.truth(true), |all, one| ir.binary(Op::And, one, all)),
            failed,
        );
        let block = self
            .keeping_errno(|| ir.call("malloc", Some(pointer), &[size], 1))
            .expect("it has a value");
        self.require(
            ir.compare(IntPredicate::NE, block, pointer.const_zero()),
            failed,
        );
        block
    }

    pub(super) fn free(&self, block: Value<'ir>) {
        self.keeping_errno(|| self.ir.call("free", None, &[block], 1));
    }

    /// A static program that never names `errno` lacks the function for it. A spare slot then stands in.
    pub(super) fn errno_address(&self) -> Value<'ir> {
        let (ir, name, pointer) = (self.ir, self.target.errno_function, self.ir.pointer_type());
        let spare = ir.stack_slot(self.frame.entry, ir.int_type(32), 1, Some(4));
        let (before, asks, after) = (
            ir.current_block(),
            ir.block("lory.errno"),
            ir.block("lory.join"),
        );
        ir.branch(
            ir.is_linked(name, Some(pointer), &[], self.heap_binding()),
            asks,
            after,
            None,
        );
        ir.enter(asks);
        let address = ir
            .call(name, Some(pointer), &[], 0)
            .expect("it has a value");
        ir.jump(after);
        ir.enter(after);
        ir.phi(pointer, &[(address, asks), (spare, before)])
    }

    /// The accesses are volatile, since LLVM may hold that `malloc` and `free` cannot change `errno`.
    fn keeping_errno<T>(&self, call: impl FnOnce() -> T) -> T {
        let (ir, address) = (self.ir, self.errno_address());
        let errno = ir.load(ir.int_type(32), address, 4, None);
        ir.make_volatile();
        let result = call();
        ir.store(errno, address, 4, None);
        ir.make_volatile();
        result
    }
}
