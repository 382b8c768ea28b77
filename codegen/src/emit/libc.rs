//! The C library's heap and `errno`. The program must not notice that the new code uses them.

use llvm::{Block, IntPredicate, Op, Value};
use lory_loops::{Binding, Target};

use super::builder::Builder;
use super::control::require;

#[derive(Clone, Copy)]
pub struct Libc<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    target: Target,
}

impl<'a, 'ir> Libc<'a, 'ir> {
    pub fn new(ir: Builder<'a, 'ir>, target: Target) -> Self {
        Libc { ir, target }
    }

    /// `bytes` as a `size_t`.
    pub fn size(self, bytes: Value<'ir>) -> Value<'ir> {
        let size_t = self.ir.int_type(8 * self.target.pointer_bytes);
        self.ir.resize(bytes, size_t, false)
    }

    /// Goes on only with a block of `bytes`.
    pub fn allocate(self, bytes: Value<'ir>, failed: Block<'ir>) -> Value<'ir> {
        assert!(
            self.target.has_heap,
            "a plan that needs the heap is refused where there is none"
        );
        let (ir, size) = (self.ir, self.size(bytes));
        let (pointer, binding) = (ir.pointer_type(), self.binding());
        let largest = ir.index(i64::MAX >> (64 - 8 * self.target.pointer_bytes));
        let conditions = [
            ir.is_linked("malloc", Some(pointer), &[size.get_type()], binding),
            ir.is_linked("free", None, &[pointer], binding),
            ir.compare(IntPredicate::ULE, bytes, largest),
        ];
        let and = |all, one| ir.binary(Op::And, one, all);
        require(ir, conditions.into_iter().fold(ir.truth(true), and), failed);
        let block = self
            .keeping_errno(|| ir.call("malloc", Some(pointer), &[size], 1))
            .expect("it has a value");
        let has_block = ir.compare(IntPredicate::NE, block, pointer.const_zero());
        require(ir, has_block, failed);
        block
    }

    pub fn free(self, block: Value<'ir>) {
        self.keeping_errno(|| self.ir.call("free", None, &[block], 1));
    }

    /// Sets this thread's `errno`, and returns the old one.
    pub fn swap_errno(self, new: Value<'ir>) -> Value<'ir> {
        let address = self.errno_address();
        let old = self.ir.load_int32(address);
        self.ir.store_int32(new, address);
        old
    }

    fn binding(self) -> llvm::Binding {
        match self.target.heap_binding {
            Binding::Strong => llvm::Binding::Strong,
            Binding::Weak => llvm::Binding::Weak,
        }
    }

    /// A static program that never names `errno` lacks the function for it. A spare slot then stands in.
    pub fn errno_address(self) -> Value<'ir> {
        let (ir, name, pointer) = (self.ir, self.target.errno_function, self.ir.pointer_type());
        let (spare, before) = (ir.int_slot(32, 4), ir.current_block());
        let [asks, after] = ["lory.errno", "lory.join"].map(|name| ir.block(name));
        let is_linked = ir.is_linked(name, Some(pointer), &[], self.binding());
        ir.branch(is_linked, asks, after, None);
        ir.enter(asks);
        let address = ir
            .call(name, Some(pointer), &[], 0)
            .expect("it has a value");
        ir.jump(after);
        ir.enter(after);
        ir.phi(pointer, &[(address, asks), (spare, before)])
    }

    /// The accesses are volatile, since LLVM may hold that `malloc` and `free` cannot change `errno`.
    fn keeping_errno<T>(self, call: impl FnOnce() -> T) -> T {
        let (ir, address) = (self.ir, self.errno_address());
        let errno = ir.load_int32(address);
        ir.make_volatile();
        let result = call();
        ir.store_int32(errno, address);
        ir.make_volatile();
        result
    }
}
