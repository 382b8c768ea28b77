//! The branches by which the run-time check fails.

use llvm::{Block, Op, Value};
use lory_scop::{AssumptionReason, Cond};

use super::builder::Builder;
use super::control::require;
use super::integers::Integers;
use super::landmarks::CheckFailure;

/// An assumption that needs no walk through a table.
pub struct Requirement {
    pub condition: Cond,
    pub reason: AssumptionReason,
    pub failure: CheckFailure,
}

impl Requirement {
    /// Whether it tests a size or a version's case. Those are cheap, and apt to fail in call after call.
    pub fn is_early(&self) -> bool {
        matches!(
            self.reason,
            AssumptionReason::WorthIt(_) | AssumptionReason::LikelyValue
        )
    }
}

/// Where the tests in one function go when they fail.
pub struct Exits<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    pub common: Block<'ir>,
    pub tells_apart: bool,
    /// With `tells_apart`, a block for each kind of failure, which jumps to `common`.
    pub separate: Vec<(CheckFailure, Block<'ir>)>,
}

impl<'a, 'ir> Exits<'a, 'ir> {
    pub fn new(ir: Builder<'a, 'ir>, common: Block<'ir>, tells_apart: bool) -> Self {
        Exits {
            ir,
            common,
            tells_apart,
            separate: Vec::new(),
        }
    }

    pub fn on(&mut self, failure: CheckFailure) -> Block<'ir> {
        if !self.tells_apart {
            return self.common;
        }
        if let Some(&(_, block)) = self.separate.iter().find(|(known, _)| *known == failure) {
            return block;
        }
        let ir = self.ir;
        let (current, block) = (ir.current_block(), ir.block("lory.failure"));
        ir.enter(block);
        ir.jump(self.common);
        ir.resume(current);
        self.separate.push((failure, block));
        block
    }

    pub fn require(&mut self, holds: Value<'ir>, failure: CheckFailure) {
        require(self.ir, holds, self.on(failure));
    }

    pub fn require_no_overflow(&mut self, integers: &mut Integers<'_, 'ir>) {
        self.require_at_once(integers, &Cond::TRUE);
    }

    /// Requires all of `tests`, and that nothing has overflowed. Any of them can be computed before the others
    /// have passed.
    pub fn require_all(&mut self, integers: &mut Integers<'_, 'ir>, mut tests: Vec<Requirement>) {
        if !self.tells_apart {
            let all = Cond::all(tests.into_iter().map(|test| test.condition));
            return self.require_at_once(integers, &all);
        }
        // The other tests' arithmetic relies on the bounds of the parameters.
        tests.sort_by_key(|test| test.reason != AssumptionReason::BoundedParams);
        for test in tests {
            let holds = integers.condition(&test.condition);
            self.require_no_overflow(integers);
            self.require(holds, test.failure);
        }
    }

    fn require_at_once(&mut self, integers: &mut Integers<'_, 'ir>, condition: &Cond) {
        let (ir, holds) = (self.ir, integers.condition(condition));
        let passes = ir.binary(Op::And, holds, ir.not(integers.take_overflow()));
        self.require(passes, CheckFailure::Overflow);
    }
}
