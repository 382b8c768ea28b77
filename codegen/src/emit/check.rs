//! The run-time check. It runs in stages, so that a hoisted load is made only after every test that can
//! do without it. The analysis makes sure that those tests show that the source would make the load.

use itertools::Itertools;
use llvm::{IntPredicate, Op};
use lory_scop::{AssumptionReason, Cond, Expr, ParamSource, Storage, Test, Type, Var, latest_load};

use super::landmarks::{CheckFailure, Exits};
use super::{Emitter, STANDARD_ERROR};
use crate::code::Code;

/// The odds that a problem is large enough. They are low, so that the caller is compiled for the small ones,
/// which alone would notice a spill.
const LARGE_ENOUGH: Option<(u32, u32)> = Some((1, 4));

/// How much of the check has passed before the call of the new code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Sizes,
    Conditions,
}

impl<'ir> Emitter<'_, 'ir> {
    /// The part of the check that stays in the caller: as little as tells that a problem is too small.
    pub(super) fn check_sizes(&mut self, exits: &Exits<'ir>) -> Progress {
        let of_size = self
            .ast
            .assumptions
            .iter()
            .filter(|test| test.reason == AssumptionReason::WorthIt);
        let sizes = Cond::all(of_size.filter_map(|assumption| match &assumption.test {
            Test::Holds(condition) => Some(condition.clone()),
            _ => None,
        }));
        let may_fault = |source: &ParamSource| {
            matches!(
                source,
                ParamSource::Load {
                    always_readable: false,
                    ..
                }
            )
        };
        let mut needs_guarded_load = false;
        sizes.visit_exprs(&mut |expr| {
            needs_guarded_load |= latest_load(&self.scop.params, expr, &may_fault).is_some()
        });
        if needs_guarded_load {
            self.require_conditions(exits);
            return Progress::Conditions;
        }
        // An overflow is left to the whole check, which tests the sizes again.
        self.overflow = Some(self.truth(false));
        let (linear, others): (Vec<_>, Vec<_>) =
            sizes.conjuncts().iter().cloned().partition(|test| {
                let mut is_linear = true;
                test.visit_exprs(&mut |expr| is_linear &= expr.is_linear());
                is_linear
            });
        for tests in [linear, others] {
            let (is_large, next) = (
                self.condition(&Cond::all(tests)),
                self.ir.block("lory.check"),
            );
            let failed = exits.on(self.ir, CheckFailure::TooSmall);
            self.ir.branch(is_large, next, failed, LARGE_ENOUGH);
            self.ir.enter(next);
        }
        // Computed afresh, the parameters take fewer arguments, and LLVM sees where they come from.
        self.params.clear();
        self.numbers.clear();
        Progress::Sizes
    }

    /// Ends in the block where all has passed.
    pub(super) fn check(&mut self, progress: Progress, exits: &Exits<'ir>) {
        if progress == Progress::Sizes {
            self.require_conditions(exits);
        }
        self.compute_params();
        self.require_no_overflow(exits);
        for (index, assumption) in self.ast.assumptions.iter().enumerate() {
            self.check_rows(&assumption.test, CheckFailure::Assumption(index), exits);
        }
        self.overflow = None;
    }

    /// All that needs no walk through a table.
    fn require_conditions(&mut self, exits: &Exits<'ir>) {
        self.overflow = Some(self.truth(false));
        let assumptions = self.ast.assumptions.iter().enumerate();
        let staged = assumptions.filter_map(|(index, assumption)| {
            let Test::Holds(condition) = &assumption.test else {
                return None;
            };
            let mut load = None;
            condition.visit_exprs(&mut |expr| {
                load = load.max(latest_load(
                    &self.scop.params,
                    expr,
                    &ParamSource::may_fault,
                ))
            });
            let failure = match assumption.reason {
                AssumptionReason::WorthIt => CheckFailure::TooSmall,
                AssumptionReason::BoundedParams => CheckFailure::Overflow,
                _ => CheckFailure::Assumption(index),
            };
            // A small problem leaves at the first branch.
            let stage = (load, failure != CheckFailure::TooSmall);
            Some((stage, (condition.clone(), failure)))
        });
        let stages = staged.into_group_map().into_iter();
        for (_, mut tests) in stages.sorted_by_key(|(stage, _)| *stage) {
            if !self.options.tells_failures_apart {
                let all = Cond::all(tests.into_iter().map(|(condition, _)| condition));
                self.require_holds(&all, exits);
                continue;
            }
            // The other tests' arithmetic relies on the bounds of the parameters.
            tests.sort_by_key(|(_, failure)| *failure != CheckFailure::Overflow);
            for (condition, failure) in tests {
                let holds = self.condition(&condition);
                self.require_no_overflow(exits);
                self.require(holds, exits.on(self.ir, failure));
            }
        }
    }

    pub(super) fn require_no_overflow(&mut self, exits: &Exits<'ir>) {
        self.require_holds(&Cond::TRUE, exits);
    }

    /// Tests `condition` and that nothing has overflowed in one branch.
    fn require_holds(&mut self, condition: &Cond, exits: &Exits<'ir>) {
        let holds = self.condition(condition);
        let overflow = self
            .overflow
            .replace(self.truth(false))
            .expect("this is within the check");
        self.require(
            self.ir.binary(Op::And, holds, self.ir.not(overflow)),
            exits.on(self.ir, CheckFailure::Overflow),
        );
    }

    /// Those that the new loops use.
    fn compute_params(&mut self) {
        let mut vars = Vec::new();
        let mut add = |expr: &Expr| vars.extend(expr.vars());
        self.ast.code.visit_exprs(&mut add);
        self.ast.block_offsets.values().for_each(&mut add);
        add(&self.ast.bytes_per_thread);
        let combined = self.ast.code.walk().filter_map(|code| {
            if let Code::Combine(step) = code {
                Some(&step.to)
            } else {
                None
            }
        });
        for array in self
            .ast
            .code
            .runs()
            .flat_map(|run| run.places())
            .chain(combined)
            .filter_map(|place| place.array())
            .unique()
        {
            let array = &self.ast.arrays[array];
            array.strides.iter().for_each(&mut add);
            if let Storage::Memory { base } | Storage::Rows { table: base, .. } = array.storage {
                add(&base.into());
            }
        }
        for var in vars.into_iter().sorted().dedup() {
            match var {
                Var::Param(id)
                    if matches!(
                        self.scop.params[id].ty,
                        Type::Int(..=64) | Type::Pointer { .. }
                    ) =>
                {
                    _ = self.param_number(id)
                }
                Var::Param(id) => _ = self.param(id),
                _ => {}
            }
        }
    }

    pub(super) fn report_passed(&mut self) {
        let passed = format!("check passed, depth {}", self.scop.depth());
        if !self.options.print_checks || !self.ast.code.any(&|code| code.sharing().is_some()) {
            return self.report(&passed);
        }
        let uses_threads = self.uses_threads();
        self.either(uses_threads, |this, uses| {
            this.report(&format!("{passed}{}", if uses { ", parallel" } else { "" }))
        });
    }

    /// Prints `outcome` the first time that the program gets here, if asked to.
    pub(super) fn report(&mut self, outcome: &str) {
        if !self.options.print_checks {
            return;
        }
        let (ir, line) = (
            self.ir,
            format!(
                "lory: {} {}: {outcome}\n",
                self.scop.function, self.scop.name
            ),
        );
        let reported = ir.global(ir.int_type(8), "lory.reported");
        let was_reported = ir.exchange(reported, ir.int(ir.int_type(8), 1));
        self.when(
            ir.compare(IntPredicate::EQ, was_reported, ir.int_type(8).const_zero()),
            None,
            |this| {
                let length = this.size(this.index(line.len() as i64));
                ir.call(
                    "write",
                    Some(length.get_type()),
                    &[this.int32(STANDARD_ERROR), ir.text(&line), length],
                    3,
                );
            },
        );
    }
}
