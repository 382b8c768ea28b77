//! Metadata, and the edits that join new code to the function. The safety argument is `editor`'s.

use inkwell::basic_block::BasicBlock;
use inkwell::context::AsContextRef;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use inkwell::{AtomicOrdering, AtomicRMWBinOp};

use crate::ffi::{self, Text};
use crate::{Block, Editor, Metadata, Value, ValueId};

/// The operand of an entry in `llvm.loop` metadata.
#[derive(Clone, Copy)]
pub enum LoopProperty {
    Flag,
    Number(u16),
    AccessGroup(Metadata),
}

impl<'ir> Editor<'ir> {
    /// New instructions get the source location of `instruction`, if it has one.
    pub fn take_location(&self, instruction: ValueId) {
        unsafe {
            ffi::lory_take_location(
                self.builder.as_mut_ptr(),
                self.source_instruction(instruction),
            )
        }
    }

    /// Scopes that hold for one pass through this point.
    pub fn alias_scopes(&self, count: usize) -> Vec<Metadata> {
        let mut scopes = vec![std::ptr::null_mut(); count];
        unsafe { ffi::lory_alias_scopes(self.builder.as_mut_ptr(), scopes.as_mut_ptr(), count) };
        scopes.into_iter().map(Metadata).collect()
    }

    pub fn access_group(&self) -> Metadata {
        Metadata(unsafe { ffi::lory_access_group(self.context.as_ctx_ref()) })
    }

    pub(crate) fn latest(&self) -> LLVMValueRef {
        self.current_block()
            .get_last_instruction()
            .expect("an access has just been built")
            .as_value_ref()
    }

    /// For the access that has just been built.
    pub fn set_alias_scope(&self, scope: Metadata, others: impl Iterator<Item = Metadata>) {
        let others: Vec<_> = others.map(|scope| scope.0).collect();
        unsafe { ffi::lory_set_alias_scope(self.latest(), scope.0, others.as_ptr(), others.len()) }
    }

    /// For the access that has just been built.
    pub fn set_access_group(&self, group: Metadata) {
        unsafe { ffi::lory_set_access_group(self.latest(), group.0) }
    }

    pub fn add_loop_property(&self, latch: Block<'ir>, name: &str, operand: LoopProperty) {
        assert!(latch.get_terminator().is_some());
        let (number, group) = match operand {
            LoopProperty::Flag => (-1, std::ptr::null_mut()),
            LoopProperty::Number(number) => (number.into(), std::ptr::null_mut()),
            LoopProperty::AccessGroup(group) => (-1, group.0),
        };
        unsafe { ffi::lory_add_loop_property(latch.as_mut_ptr(), &Text::new(name), number, group) }
    }

    /// Puts one new block on all edges from the blocks `from` to `to`.
    pub fn split_edges(&self, from: &[Block<'ir>], to: Block<'ir>) -> Block<'ir> {
        let from: Vec<_> = from.iter().map(BasicBlock::as_mut_ptr).collect();
        unsafe {
            BasicBlock::new(ffi::lory_split_edges(
                from.as_ptr(),
                from.len(),
                to.as_mut_ptr(),
            ))
        }
        .expect("the edges are plain branches")
    }

    /// Starts a new block at the source instruction `first`, which is no phi.
    pub fn split_before(&self, first: ValueId) {
        unsafe { ffi::lory_split_before(self.source_instruction(first)) }
    }

    /// Moves a source instruction, which is no phi and no terminator, to where the next one would be built.
    pub fn move_here(&self, instruction: ValueId) {
        let raw = self.source_instruction(instruction);
        unsafe {
            LLVMInstructionRemoveFromParent(raw);
            LLVMInsertIntoBuilder(self.builder.as_mut_ptr(), raw);
        }
    }

    /// Makes `block`, which ends in a jump, go to `target`. No phi is changed.
    pub fn redirect(&self, block: Block<'ir>, target: Block<'ir>) {
        let jump = block.get_terminator().expect("the block ends in a jump");
        unsafe { LLVMSetSuccessor(jump.as_value_ref(), 0, target.as_mut_ptr()) }
    }

    /// From the end of `block` on, `twin` stands for the source instruction `original`.
    pub fn merge_values(&self, original: ValueId, block: Block<'ir>, twin: Value<'ir>) {
        unsafe {
            ffi::lory_merge_values(
                self.source_instruction(original),
                block.as_mut_ptr(),
                twin.as_value_ref(),
            )
        }
    }

    /// Goes on before the terminator of `block`.
    pub fn resume_before_end(&self, block: Block<'ir>) {
        self.builder
            .position_before(&block.get_terminator().expect("the block has a terminator"));
    }

    /// Goes on before a source instruction, which is no phi.
    pub fn resume_before(&self, instruction: ValueId) {
        unsafe {
            LLVMPositionBuilderBefore(
                self.builder.as_mut_ptr(),
                self.source_instruction(instruction),
            )
        }
    }

    /// `value` has the type of `instruction`, and dominates its uses.
    pub fn replace_uses(&self, instruction: ValueId, value: Value<'ir>) {
        unsafe {
            LLVMReplaceAllUsesWith(self.source_instruction(instruction), value.as_value_ref())
        }
    }

    /// `value` has the type of the operand that it replaces.
    pub fn set_operand(&self, instruction: ValueId, index: u32, value: Value<'ir>) {
        unsafe {
            LLVMSetOperand(
                self.source_instruction(instruction),
                index,
                value.as_value_ref(),
            )
        }
    }

    /// Goes on before all that is in `block`, which has no phi.
    pub fn resume_at_start(&self, block: Block<'ir>) {
        self.builder.position_before(
            &block
                .get_first_instruction()
                .expect("the block has a terminator"),
        );
    }

    /// Where the jump at the end of `block` goes.
    pub fn successor(&self, block: Block<'ir>) -> Block<'ir> {
        let target = block
            .get_terminator()
            .and_then(|jump| jump.get_operand(0)?.block());
        target.expect("the block ends in a jump")
    }

    pub fn add_atomically(&self, address: Value<'ir>, value: Value<'ir>) {
        self.update_atomically(AtomicRMWBinOp::Add, address, value)
    }

    pub fn or_atomically(&self, address: Value<'ir>, value: Value<'ir>) {
        self.update_atomically(AtomicRMWBinOp::Or, address, value)
    }

    fn update_atomically(&self, op: AtomicRMWBinOp, address: Value<'ir>, value: Value<'ir>) {
        let (address, value) = (address.into_pointer_value(), value.into_int_value());
        let update = self
            .builder
            .build_atomicrmw(op, address, value, AtomicOrdering::Monotonic);
        update.expect("the builder has a position");
    }
}
