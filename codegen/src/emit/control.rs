//! Structured control flow.

use llvm::{Block, IntPredicate, LoopProperty, Value};

use super::builder::Builder;

/// The weights of a branch's two sides. Without them, LLVM guesses.
pub type Odds = Option<(u32, u32)>;

pub const RARELY: Odds = Some((1, 2000));
pub const MOSTLY: Odds = Some((2000, 1));
pub const EVEN: Odds = Some((1, 1));

/// The two blocks that lead to the end of a [`when`].
#[derive(Clone, Copy)]
pub struct Join<'ir> {
    taken: Block<'ir>,
    skipped: Block<'ir>,
}

impl<'ir> Join<'ir> {
    pub fn merge(self, ir: Builder<'_, 'ir>, taken: Value<'ir>, skipped: Value<'ir>) -> Value<'ir> {
        ir.phi(
            skipped.get_type(),
            &[(taken, self.taken), (skipped, self.skipped)],
        )
    }
}

pub fn when<'ir>(ir: Builder<'_, 'ir>, condition: Value<'ir>, then: impl FnOnce()) -> Join<'ir> {
    when_with_odds(ir, condition, None, then)
}

pub fn when_with_odds<'ir>(
    ir: Builder<'_, 'ir>,
    condition: Value<'ir>,
    odds: Odds,
    then: impl FnOnce(),
) -> Join<'ir> {
    let skipped = ir.current_block();
    let [inside, after] = ["lory.then", "lory.join"].map(|name| ir.block(name));
    ir.branch(condition, inside, after, odds);
    ir.enter(inside);
    then();
    let taken = ir.current_block();
    ir.jump(after);
    ir.enter(after);
    Join { taken, skipped }
}

/// `side` builds each of the two branches, given the value that `condition` has there.
pub fn either<'ir>(ir: Builder<'_, 'ir>, condition: Value<'ir>, mut side: impl FnMut(bool)) {
    let [then, otherwise, after] =
        ["lory.then", "lory.else", "lory.join"].map(|name| ir.block(name));
    ir.branch(condition, then, otherwise, None);
    for (block, holds) in [(then, true), (otherwise, false)] {
        ir.enter(block);
        side(holds);
        ir.jump(after);
    }
    ir.enter(after);
}

/// The value of `then` where `condition` holds, and `otherwise` elsewhere.
pub fn value_when<'ir>(
    ir: Builder<'_, 'ir>,
    condition: Value<'ir>,
    otherwise: Value<'ir>,
    then: impl FnOnce() -> Value<'ir>,
) -> Value<'ir> {
    let mut value = otherwise;
    when(ir, condition, || value = then()).merge(ir, value, otherwise)
}

/// Runs `body` for the values from `first` to `last`. Returns the loop's latch.
pub fn count<'ir>(
    ir: Builder<'_, 'ir>,
    first: Value<'ir>,
    last: Value<'ir>,
    step: Value<'ir>,
    body: impl FnOnce(Value<'ir>),
) -> Block<'ir> {
    count_with_odds(ir, [first, last, step], None, body)
}

/// `odds` are those of another iteration.
pub fn count_with_odds<'ir>(
    ir: Builder<'_, 'ir>,
    [first, last, step]: [Value<'ir>; 3],
    odds: Odds,
    body: impl FnOnce(Value<'ir>),
) -> Block<'ir> {
    let before = ir.current_block();
    let [header, after] = ["lory.loop", "lory.loop.end"].map(|name| ir.block(name));
    ir.branch(
        ir.compare(IntPredicate::SLE, first, last),
        header,
        after,
        None,
    );
    ir.enter(header);
    let counter = ir.phi(first.get_type(), &[(first, before)]);
    body(counter);
    let (next, latch) = (ir.add_no_wrap(counter, step), ir.current_block());
    ir.add_incoming(counter, next, latch);
    ir.branch(
        ir.compare(IntPredicate::SLE, next, last),
        header,
        after,
        odds,
    );
    ir.add_loop_property(latch, ir.done_property, LoopProperty::Flag);
    ir.enter(after);
    latch
}

/// Runs `body` until it returns false.
pub fn repeat<'ir>(ir: Builder<'_, 'ir>, body: impl FnOnce() -> Value<'ir>) {
    let [header, after] = ["lory.loop", "lory.loop.end"].map(|name| ir.block(name));
    ir.jump(header);
    ir.enter(header);
    let goes_on = body();
    ir.branch(goes_on, header, after, None);
    ir.add_loop_property(ir.current_block(), ir.done_property, LoopProperty::Flag);
    finalize(ir, ir.current_block());
    ir.enter(after);
}

/// Keeps LLVM from vectorizing and unrolling the loop of `latch`.
pub fn finalize<'ir>(ir: Builder<'_, 'ir>, latch: Block<'ir>) {
    ir.add_loop_property(latch, "llvm.loop.isvectorized", LoopProperty::Number(1));
    ir.add_loop_property(latch, "llvm.loop.unroll.disable", LoopProperty::Flag);
}

/// Goes on only where `condition` holds.
pub fn require<'ir>(ir: Builder<'_, 'ir>, condition: Value<'ir>, otherwise: Block<'ir>) {
    let next = ir.block("lory.check");
    // Even odds would have LLVM take the new loops for colder than the old.
    ir.branch(condition, next, otherwise, Some((4, 1)));
    ir.enter(next);
}

/// A 64-bit integer in a stack slot, which a loop can change without a phi.
#[derive(Clone, Copy)]
pub struct Variable<'ir>(Value<'ir>);

impl<'ir> Variable<'ir> {
    pub fn new(ir: Builder<'_, 'ir>, initial: Value<'ir>) -> Self {
        let variable = Variable(ir.int_slot(64, 8));
        variable.set(ir, initial);
        variable
    }

    pub fn get(self, ir: Builder<'_, 'ir>) -> Value<'ir> {
        ir.load(ir.int_type(64), self.0, 8, None)
    }

    pub fn set(self, ir: Builder<'_, 'ir>, value: Value<'ir>) {
        ir.store(value, self.0, 8, None);
    }
}
