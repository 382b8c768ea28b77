//! Provides a region's buffers: small ones in the frame, all others in one heap block.
//!
//! The block holds, each on whole cache lines: the calling thread's scratch buffer, the arrays that were asked for
//! on the stack, the temporaries, and a part for each thread. Such a part is a scratch buffer and then private arrays.

use llvm::{Op, Value};
use lory_schedule::plan::LINE_BYTES;

use super::builder::Builder;
use super::context::Context;
use super::control::value_when;
use super::exits::Exits;
use super::integers::Integers;
use super::landmarks::CheckFailure;
use super::libc::Libc;
use super::openmp::OpenMp;

/// Where each buffer starts, for one thread. There is one for each `Base` that the program uses.
#[derive(Clone, Copy, Default)]
pub struct Buffers<'ir> {
    pub scratch: Option<Value<'ir>>,
    pub stack: Option<Value<'ir>>,
    pub heap: Option<Value<'ir>>,
    pub per_thread: Option<Value<'ir>>,
    /// What is to be freed at the region's end.
    pub block: Option<Value<'ir>>,
    thread_parts: Option<ThreadParts<'ir>>,
}

/// The parts of the heap block that the threads have to themselves.
#[derive(Clone, Copy)]
struct ThreadParts<'ir> {
    first: Value<'ir>,
    /// Of each, and of the scratch buffer at its start.
    bytes: Value<'ir>,
    scratch_bytes: u32,
}

/// The sizes of the heap block's parts.
pub struct BlockSizes<'ir> {
    /// Of the buffers at its start, which did not fit in the frame.
    fixed_bytes: u32,
    /// Of all before the threads' parts.
    shared_bytes: Value<'ir>,
    has_parts: bool,
    part_bytes: Value<'ir>,
    workers_scratch_bytes: u32,
}

impl<'ir> BlockSizes<'ir> {
    /// The check's last arithmetic. Nothing if the region needs no block.
    pub fn compute(
        context: Context,
        integers: &mut Integers<'_, 'ir>,
        exits: &mut Exits<'_, 'ir>,
    ) -> Option<Self> {
        let (program, layout) = (context.program, &context.program.layout);
        let (fixed_bytes, workers_scratch_bytes) = if layout.fits_in_frame() {
            (0, 0)
        } else {
            let callers = program.callers_scratch_bytes + layout.stack_bytes;
            (callers, program.workers_scratch_bytes)
        };
        let has_parts = !layout.per_thread.is_empty() || workers_scratch_bytes > 0;
        if !has_parts && fixed_bytes == 0 && layout.heap_bytes.is_zero() {
            return None;
        }
        let shared_bytes = integers.integer(&(&layout.heap_bytes + i128::from(fixed_bytes)));
        let part_bytes =
            integers.integer(&(&layout.bytes_per_thread + i128::from(workers_scratch_bytes)));
        exits.require_no_overflow(integers);
        Some(BlockSizes {
            fixed_bytes,
            shared_bytes,
            has_parts,
            part_bytes,
            workers_scratch_bytes,
        })
    }
}

impl<'ir> Buffers<'ir> {
    /// For the calling thread. This is the last step that can fail.
    pub fn provide(
        ir: Builder<'_, 'ir>,
        context: Context,
        sizes: Option<BlockSizes<'ir>>,
        integers: &mut Integers<'_, 'ir>,
        exits: &mut Exits<'_, 'ir>,
    ) -> Self {
        let (program, mut buffers) = (context.program, Buffers::default());
        if program.layout.fits_in_frame() {
            buffers.scratch = in_frame(ir, program.callers_scratch_bytes);
            buffers.stack = in_frame(ir, program.layout.stack_bytes);
        }
        let Some(sizes) = sizes else {
            return buffers;
        };
        let threads = if sizes.has_parts {
            OpenMp::new(ir, context).most_threads(integers)
        } else {
            ir.index(0)
        };
        let all_parts = ir.binary(Op::Mul, threads, sizes.part_bytes);
        let bytes = ir.binary(Op::Add, sizes.shared_bytes, all_parts);
        let padded = ir.binary(Op::Add, bytes, ir.index(LINE_BYTES.into()));
        let libc = Libc::new(ir, context.target);
        let block = libc.allocate(padded, exits.on(CheckFailure::OutOfMemory));
        let start = next_line(ir, libc, block);
        let after = |pointer, bytes: u32| ir.offset(pointer, ir.index(bytes.into()));
        if sizes.fixed_bytes > 0 {
            buffers.scratch = Some(start);
            buffers.stack = Some(after(start, program.callers_scratch_bytes));
        }
        buffers.block = Some(block);
        buffers.heap = Some(after(start, sizes.fixed_bytes));
        if sizes.has_parts {
            let first = ir.offset(start, sizes.shared_bytes);
            buffers.per_thread = Some(after(first, sizes.workers_scratch_bytes));
            buffers.thread_parts = Some(ThreadParts {
                first,
                bytes: sizes.part_bytes,
                scratch_bytes: sizes.workers_scratch_bytes,
            });
        }
        buffers
    }

    /// For the worker that `ir` builds. Unless its loop `is_shared`, it runs on the calling thread.
    pub fn for_worker(self, ir: Builder<'_, 'ir>, context: Context, is_shared: Value<'ir>) -> Self {
        let program = context.program;
        let fits_in_frame = program.layout.fits_in_frame();
        let mut buffers = Buffers {
            scratch: None,
            ..self
        };
        if fits_in_frame {
            buffers.scratch = in_frame(ir, program.workers_scratch_bytes);
        }
        let Some(parts) = self.thread_parts else {
            return buffers;
        };
        let openmp = OpenMp::new(ir, context);
        let thread = value_when(ir, is_shared, ir.index(0), || openmp.thread_number());
        let part = ir.offset(parts.first, ir.binary(Op::Mul, thread, parts.bytes));
        // The part starts on a line already, but the worker's function cannot see that.
        let part = next_line(ir, Libc::new(ir, context.target), part);
        if !fits_in_frame {
            buffers.scratch = Some(part);
        }
        buffers.per_thread = Some(ir.offset(part, ir.index(parts.scratch_bytes.into())));
        buffers
    }
}

fn in_frame<'ir>(ir: Builder<'_, 'ir>, bytes: u32) -> Option<Value<'ir>> {
    (bytes > 0).then(|| ir.buffer(bytes, LINE_BYTES))
}

/// Rounds `pointer` up to a cache line, so that LLVM knows the alignment.
fn next_line<'ir>(ir: Builder<'_, 'ir>, libc: Libc<'_, 'ir>, pointer: Value<'ir>) -> Value<'ir> {
    let line = i64::from(LINE_BYTES);
    let operands = [
        ir.offset(pointer, ir.index(line - 1)),
        libc.size(ir.index(-line)),
    ];
    ir.intrinsic(
        "llvm.ptrmask",
        &operands.map(|operand| operand.get_type()),
        &operands,
    )
    .expect("it has a value")
}
