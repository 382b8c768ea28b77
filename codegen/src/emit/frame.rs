//! What the names of the loop IR stand for within one function: the outlined one, or a worker.

use std::cell::OnceCell;

use llvm::Value;

use super::buffers::Buffers;
use super::builder::Builder;
use super::integers::Integers;
use super::memory::Memory;
use super::registers::RegisterSlots;

pub struct Frame<'a, 'ir> {
    pub ir: Builder<'a, 'ir>,
    pub integers: Integers<'a, 'ir>,
    pub registers: RegisterSlots<'a, 'ir>,
    pub memory: Memory<'a, 'ir>,
    /// The address of a zero for volatile loads. A region's functions share it.
    pub hidden_zero: &'a OnceCell<Value<'ir>>,
}

impl<'a, 'ir> Frame<'a, 'ir> {
    /// What the worker uses of this frame's values becomes its argument when it is outlined.
    pub fn for_worker(&self, ir: Builder<'a, 'ir>, buffers: Buffers<'ir>) -> Self {
        Frame {
            ir,
            integers: self.integers.in_function(ir),
            registers: self.registers.in_function(ir),
            memory: self.memory.in_function(ir, buffers),
            hidden_zero: self.hidden_zero,
        }
    }
}
