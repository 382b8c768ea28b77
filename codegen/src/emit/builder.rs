//! The editor, with what every part of emission asks of it: types, constants and stack slots.

use std::ops::Deref;

use llvm::{Block, BlockId, Editor, Value, ValueId};
use lory_scop::{IrValue, Type};

/// Builds the code of one function.
#[derive(Clone, Copy)]
pub struct Builder<'a, 'ir> {
    editor: &'a Editor<'ir>,
    /// The block that is that function's first after outlining. It holds the stack slots.
    pub entry: Block<'ir>,
    /// Marks each new loop.
    pub done_property: &'a str,
}

impl<'ir> Deref for Builder<'_, 'ir> {
    type Target = Editor<'ir>;

    fn deref(&self) -> &Editor<'ir> {
        self.editor
    }
}

pub fn source(value: IrValue) -> ValueId {
    ValueId(value.0)
}

impl<'a, 'ir> Builder<'a, 'ir> {
    /// For the host function.
    pub fn new(editor: &'a Editor<'ir>, done_property: &'a str) -> Self {
        Builder {
            editor,
            entry: editor.source_block(BlockId(0)),
            done_property,
        }
    }

    /// Goes on in `entry`, which starts the blocks of a function that is to be outlined.
    pub fn start_function(self, entry: Block<'ir>) -> Self {
        self.jump(entry);
        self.enter(entry);
        Builder { entry, ..self }
    }

    pub fn ty(self, ty: Type, lanes: u32) -> llvm::Type<'ir> {
        let element = match ty {
            Type::Int(bits) => self.int_type(bits),
            Type::Float(bits) => self.float_type(bits),
            Type::Pointer { .. } => self.pointer_type(),
            Type::Opaque { like, .. } => self.source_value(source(like)).get_type(),
        };
        self.vector_type(element, lanes)
    }

    pub fn index(self, value: i64) -> Value<'ir> {
        self.int(self.int_type(64), value)
    }

    pub fn int32(self, value: i64) -> Value<'ir> {
        self.int(self.int_type(32), value)
    }

    pub fn truth(self, value: bool) -> Value<'ir> {
        self.int(self.int_type(1), value.into())
    }

    /// For one value, with its type's own alignment.
    pub fn slot(self, ty: llvm::Type<'ir>) -> Value<'ir> {
        self.stack_slot(self.entry, ty, 1, None)
    }

    pub fn int_slot(self, bits: u32, align: u32) -> Value<'ir> {
        self.stack_slot(self.entry, self.int_type(bits), 1, Some(align))
    }

    pub fn buffer(self, bytes: u32, align: u32) -> Value<'ir> {
        self.stack_slot(self.entry, self.int_type(8), bytes, Some(align))
    }

    pub fn load_int32(self, address: Value<'ir>) -> Value<'ir> {
        self.load(self.int_type(32), address, 4, None)
    }

    pub fn store_int32(self, value: Value<'ir>, address: Value<'ir>) {
        self.store(value, address, 4, None)
    }

    /// Calls a function that returns an `int`.
    pub fn call_for_int(self, function: &str, arguments: &[Value<'ir>]) -> Value<'ir> {
        self.call(
            function,
            Some(self.int_type(32)),
            arguments,
            arguments.len(),
        )
        .expect("it has a value")
    }

    /// The same floating-point value, which LLVM does not rewrite together with its users.
    pub fn fenced(self, value: Value<'ir>) -> Value<'ir> {
        self.intrinsic("llvm.arithmetic.fence", &[value.get_type()], &[value])
            .expect("it has a value")
    }
}
