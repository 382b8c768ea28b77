//! Structured control flow.

use llvm::{Block, IntPredicate, LoopProperty, Op, Value};

use super::Emitter;

pub const RARELY: Option<(u32, u32)> = Some((1, 2000));

impl<'ir> Emitter<'_, 'ir> {
    /// Returns the last block of `then`, and the one that skips it.
    pub(super) fn when(
        &mut self,
        condition: Value<'ir>,
        odds: Option<(u32, u32)>,
        then: impl FnOnce(&mut Self),
    ) -> [Block<'ir>; 2] {
        let ir = self.ir;
        let (before, inside, after) = (
            ir.current_block(),
            ir.block("lory.then"),
            ir.block("lory.join"),
        );
        ir.branch(condition, inside, after, odds);
        ir.enter(inside);
        then(self);
        let last = ir.current_block();
        ir.jump(after);
        ir.enter(after);
        [last, before]
    }

    pub(super) fn either(&mut self, condition: Value<'ir>, side: impl Fn(&mut Self, bool)) {
        let ir = self.ir;
        let [then, otherwise, after] =
            ["lory.then", "lory.else", "lory.join"].map(|name| ir.block(name));
        ir.branch(condition, then, otherwise, None);
        for (block, holds) in [(then, true), (otherwise, false)] {
            ir.enter(block);
            side(self, holds);
            ir.jump(after);
        }
        ir.enter(after);
    }

    /// The value of `then` where `condition` holds, and `otherwise` elsewhere.
    pub(super) fn value_when(
        &mut self,
        condition: Value<'ir>,
        odds: Option<(u32, u32)>,
        otherwise: Value<'ir>,
        then: impl FnOnce(&mut Self) -> Value<'ir>,
    ) -> Value<'ir> {
        let mut value = otherwise;
        let [taken, skipped] = self.when(condition, odds, |this| value = then(this));
        self.ir.phi(
            otherwise.get_type(),
            &[(value, taken), (otherwise, skipped)],
        )
    }

    /// Runs `body` for the values from `first` to `last`. Returns the loop's latch.
    pub(super) fn count(
        &mut self,
        first: Value<'ir>,
        last: Value<'ir>,
        step: Value<'ir>,
        body: impl FnOnce(&mut Self, Value<'ir>),
    ) -> Block<'ir> {
        let ir = self.ir;
        let [before, header, after] = [
            ir.current_block(),
            ir.block("lory.loop"),
            ir.block("lory.loop.end"),
        ];
        ir.branch(
            ir.compare(IntPredicate::SLE, first, last),
            header,
            after,
            None,
        );
        ir.enter(header);
        let counter = ir.phi(first.get_type(), &[(first, before)]);
        body(self, counter);
        let (next, latch) = (ir.add_no_wrap(counter, step), ir.current_block());
        ir.add_incoming(counter, next, latch);
        ir.branch(
            ir.compare(IntPredicate::SLE, next, last),
            header,
            after,
            None,
        );
        ir.add_loop_property(latch, self.done_property, LoopProperty::Flag);
        ir.enter(after);
        latch
    }

    /// Runs `body` until it returns false.
    pub(super) fn repeat(&mut self, body: impl FnOnce(&mut Self) -> Value<'ir>) {
        let ir = self.ir;
        let [header, after] = ["lory.loop", "lory.loop.end"].map(|name| ir.block(name));
        ir.jump(header);
        ir.enter(header);
        let goes_on = body(self);
        ir.branch(goes_on, header, after, None);
        ir.add_loop_property(ir.current_block(), self.done_property, LoopProperty::Flag);
        self.finalize(ir.current_block());
        ir.enter(after);
    }

    /// Keeps LLVM from vectorizing and unrolling the loop of `latch`.
    pub(super) fn finalize(&self, latch: Block<'ir>) {
        self.ir
            .add_loop_property(latch, "llvm.loop.isvectorized", LoopProperty::Number(1));
        self.ir
            .add_loop_property(latch, "llvm.loop.unroll.disable", LoopProperty::Flag);
    }

    /// Goes on only where `condition` holds.
    pub(super) fn require(&self, condition: Value<'ir>, otherwise: Block<'ir>) {
        let next = self.ir.block("lory.check");
        // Even odds would have LLVM take the new loops for colder than the old.
        self.ir.branch(condition, next, otherwise, Some((4, 1)));
        self.ir.enter(next);
    }

    pub(super) fn any_lane(&self, mask: Value<'ir>) -> Value<'ir> {
        if !mask.is_vector_value() {
            return mask;
        }
        let bits = self
            .ir
            .cast(Op::BitCast, mask, self.ir.int_type(self.ir.lanes(mask)));
        self.ir
            .compare(IntPredicate::NE, bits, bits.get_type().const_zero())
    }
}

/// An integer in a stack slot, for hand-built loops.
#[derive(Clone, Copy)]
pub struct Variable<'ir>(Value<'ir>);

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn variable(&self, initial: Value<'ir>) -> Variable<'ir> {
        let variable =
            Variable(
                self.ir
                    .stack_slot(self.frame.entry, self.ir.int_type(64), 1, Some(8)),
            );
        self.set(variable, initial);
        variable
    }

    pub(super) fn get(&self, variable: Variable<'ir>) -> Value<'ir> {
        self.ir.load(self.ir.int_type(64), variable.0, 8, None)
    }

    pub(super) fn set(&self, variable: Variable<'ir>, value: Value<'ir>) {
        self.ir.store(value, variable.0, 8, None);
    }
}
