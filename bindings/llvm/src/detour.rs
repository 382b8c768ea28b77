//! Leads a loop's entry through new code. The safety argument is `editor`'s.

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use inkwell::values::AsValueRef;

use crate::{Block, Editor, NaturalLoopId, Value, ValueId};

/// Code that runs some of a loop's iterations. The blocks that lead back to the source have no terminator yet.
pub struct Detour<'ir> {
    pub start: Block<'ir>,
    /// A stack slot for each phi of the header. It is set before `start`.
    pub states: Vec<(ValueId, Value<'ir>)>,
    /// Goes on in the loop, from the states.
    pub resume: Block<'ir>,
    /// Takes the exit of the latch.
    pub finish: Option<Block<'ir>>,
    /// A stack slot for each value of the loop that is used after that exit.
    pub results: Vec<(ValueId, Value<'ir>)>,
    /// A copy of the loop's body is placed between these two blocks. It runs one iteration, and updates the states.
    pub iteration: Option<[Block<'ir>; 2]>,
}

#[repr(C)]
struct RawDetour {
    blocks: *const LLVMBasicBlockRef,
    block_count: usize,
    values: *const LLVMValueRef,
    slots: *const LLVMValueRef,
    state_count: usize,
    value_count: usize,
    /// The latch, and then the detour's own in the order of its fields.
    landmarks: [LLVMBasicBlockRef; 6],
}

unsafe extern "C" {
    fn lory_link_detour(detour: &RawDetour);
}

impl<'ir> Editor<'ir> {
    /// Loop `id` has one latch, and is entered by plain branches.
    pub fn link_detour(&self, id: NaturalLoopId, detour: &Detour<'ir>) {
        let source = self.source;
        let blocks: Vec<_> = source[id]
            .blocks
            .iter()
            .map(|block| source.raw_blocks[block.0])
            .collect();
        let kept = detour.states.iter().chain(&detour.results);
        let (values, slots): (Vec<_>, Vec<_>) = kept
            .map(|(value, slot)| (self.source_instruction(*value), slot.as_value_ref()))
            .unzip();
        let landmarks = [
            source
                .latches(id)
                .next()
                .map(|latch| self.source_block(latch)),
            Some(detour.start),
            Some(detour.resume),
            detour.finish,
            detour.iteration.map(|[before, _]| before),
            detour.iteration.map(|[_, after]| after),
        ];
        let raw = RawDetour {
            blocks: blocks.as_ptr(),
            block_count: blocks.len(),
            values: values.as_ptr(),
            slots: slots.as_ptr(),
            state_count: detour.states.len(),
            value_count: values.len(),
            landmarks: landmarks
                .map(|block| block.map_or(std::ptr::null_mut(), |block| block.as_mut_ptr())),
        };
        unsafe { lory_link_detour(&raw) }
    }
}
