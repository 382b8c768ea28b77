//! The loop IR's registers. Each is a stack slot, which LLVM's clean-up turns into SSA values.

use std::collections::HashMap;

use llvm::Value;
use lory_loops::place::{RegisterId, Registers};

use super::builder::Builder;
use super::lanes::{blend, widened};

/// Those that are in scope.
#[derive(Clone)]
pub struct RegisterSlots<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    types: &'a Registers,
    slots: HashMap<RegisterId, Value<'ir>>,
}

impl<'a, 'ir> RegisterSlots<'a, 'ir> {
    pub fn new(ir: Builder<'a, 'ir>, types: &'a Registers) -> Self {
        let slots = HashMap::new();
        RegisterSlots { ir, types, slots }
    }

    /// The same slots, for a worker that declares further ones in its own frame.
    pub fn in_function(&self, ir: Builder<'a, 'ir>) -> Self {
        RegisterSlots { ir, ..self.clone() }
    }

    pub fn declare(&mut self, ids: &[RegisterId]) {
        for &id in ids {
            self.slots.insert(id, self.ir.slot(self.ty(id)));
        }
    }

    pub fn read(&self, id: RegisterId) -> Value<'ir> {
        self.ir.load(self.ty(id), self.slots[&id], 1, None)
    }

    pub fn write(&self, id: RegisterId, value: Value<'ir>, mask: Option<Value<'ir>>) {
        let ir = self.ir;
        let mut value = mask.map_or(value, |mask| blend(ir, mask, value, self.read(id)));
        // One lane of an opaque type may be a vector of the source's.
        if value.get_type() != self.ty(id) {
            value = widened(ir, value, self.types[id].lanes);
        }
        ir.store(value, self.slots[&id], 1, None);
    }

    fn ty(&self, id: RegisterId) -> llvm::Type<'ir> {
        self.ir.ty(self.types[id].ty, self.types[id].lanes)
    }
}
