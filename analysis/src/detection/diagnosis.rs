//! Turns the obstacle that detection met first into the one that the source's author would name.
//!
//! LLVM puts a test before `for (p = first[i]; p < first[i + 1]; p++)`, so detection meets a branch on data that
//! skips a loop. The author wrote no branch, but a loop whose bounds are data. This runs once the regions are
//! chosen, so it changes remarks only.

use std::collections::HashSet;

use itertools::Itertools;
use llvm::{BlockId, Function, NaturalLoopId, Opcode, ValueId};
use lory_scop::AssumptionReason;

use super::guards::{exit_tests, is_error_path};
use crate::callees::instrumenting_flag;
use crate::rejection::{Reason, Rejection};
use crate::root_cause::{AffineScope, HoistObstacle, RootCause};

/// How many values or blocks a search looks at.
const MAX_VISITED: usize = 64;

pub fn diagnose(function: &Function, nest: NaturalLoopId, rejection: Rejection) -> Rejection {
    let scope = AffineScope {
        function,
        contains: &|block| function.loop_contains(nest, block),
        is_in_sub_region: &|_| false,
        pinned_loads: Some(&[]),
    };
    let at = rejection.shown_at.or(rejection.at);
    let rejection = Rejection { at, ..rejection };
    let rejection = match (&rejection.reason, at) {
        (Reason::SeveralExits, Some(at)) => with_second_exit(&scope, at),
        (Reason::Infeasible(AssumptionReason::NoErrorExit), Some(at)) => {
            blame_test(&scope, Reason::DataDependentErrorExit, at).unwrap_or(rejection)
        }
        _ => rejection,
    };
    let rejection = with_failing_call(function, rejection);
    truer(function, &rejection).unwrap_or(rejection)
}

/// A more accurate reason for `rejection`, where the one that detection gave would mislead.
fn truer(function: &Function, rejection: &Rejection) -> Option<Rejection> {
    let is_instrumenting = |&call: &ValueId| instrumenting_flag(function[call].callee()).is_some();
    if let Some(call) = rejection
        .at
        .into_iter()
        .chain(rejection.related)
        .find(is_instrumenting)
    {
        return Some(Reason::Instrumented.at(call));
    }
    let renamed = |reason, id: NaturalLoopId| {
        let latch = function.latches(id).next()?;
        Some(Rejection {
            reason,
            at: Some(function.terminator(latch)),
            ..rejection.clone()
        })
    };
    match (&rejection.reason, rejection.root) {
        (_, Some(RootCause::Unhoisted(load, HoistObstacle::Errno(call)))) => {
            Some(Reason::ErrnoAlias.between(load, call))
        }
        (
            Reason::DataDependentExit | Reason::LoopUnderDataCondition,
            Some(RootCause::RunTimeStep { counter, .. }),
        ) => renamed(
            Reason::RunTimeStep,
            function[function.block_of(counter)].innermost_loop?,
        ),
        (Reason::LoopUnderDataCondition, root) => renamed(
            Reason::DataDependentExit,
            guarded_loop(function, rejection.at?, root?)?,
        ),
        _ => None,
    }
}

/// `reason` at the branch `branch`, if its test is not affine.
fn blame_test(scope: &AffineScope, reason: Reason, branch: ValueId) -> Option<Rejection> {
    let &test = scope.function[branch].operands.first()?;
    Some(Rejection {
        root: Some(scope.root_cause(test)?),
        ..reason.because(branch, test)
    })
}

/// Why the loop around the terminator `at` has not just one exit.
fn with_second_exit(scope: &AffineScope, at: ValueId) -> Rejection {
    let function = scope.function;
    let Some(id) = function[function.block_of(at)].innermost_loop else {
        return Reason::SeveralExits.at(at);
    };
    let leaves = |&block: &BlockId| {
        let mut successors = function[block].successors.iter();
        successors.any(|&to| !function.loop_contains(id, to) && !is_error_path(function, to))
    };
    let exits = function[id].blocks.iter().copied().filter(leaves);
    let exits = exits.map(|block| function.terminator(block)).collect_vec();
    if exits.is_empty() {
        return Reason::EndlessLoop.at(at);
    }
    let on_data = exits.iter().find_map(|&exit| {
        let is_check = failing_call(function, exit).is_some();
        blame_test(
            scope,
            if is_check {
                Reason::DataDependentErrorExit
            } else {
                Reason::DataDependentExit
            },
            exit,
        )
    });
    on_data.unwrap_or_else(|| Rejection {
        related: exits.into_iter().find(|&exit| exit != at),
        ..Reason::SeveralExits.at(at)
    })
}

fn with_failing_call(function: &Function, rejection: Rejection) -> Rejection {
    match (&rejection.reason, rejection.at) {
        (
            Reason::DataDependentErrorExit | Reason::Infeasible(AssumptionReason::NoErrorExit),
            Some(at),
        ) => Rejection {
            related: failing_call(function, at),
            ..rejection
        },
        _ => rejection,
    }
}

/// The panic, throw or abort that one side of `branch` leads straight to.
fn failing_call(function: &Function, branch: ValueId) -> Option<ValueId> {
    let ends_in = |&block: &BlockId| &function[function.terminator(block)].opcode;
    let only_way_on = |block: &BlockId| match (ends_in(block), &function[*block].successors[..]) {
        (Opcode::Invoke, &[normal, _]) | (Opcode::Branch, &[normal]) => Some(normal),
        _ => None,
    };
    let is_call =
        |&value: &ValueId| matches!(function[value].opcode, Opcode::Call(_) | Opcode::Invoke);
    function[function.block_of(branch)]
        .successors
        .iter()
        .find_map(|&side| {
            let path = std::iter::successors(Some(side), only_way_on)
                .take(MAX_VISITED)
                .collect_vec();
            path.last()
                .filter(|last| *ends_in(last) == Opcode::Unreachable)?;
            path.iter()
                .flat_map(|&block| &function[block].instructions)
                .copied()
                .rfind(is_call)
        })
}

/// The loop behind `branch` whose own bounds depend on `root`, as the branch does.
fn guarded_loop(function: &Function, branch: ValueId, root: RootCause) -> Option<NaturalLoopId> {
    let (block, root) = (function.block_of(branch), root.value()?);
    let address = |value: ValueId| {
        matches!(function[value].opcode, Opcode::Load { .. }).then(|| function[value].operands[0])
    };
    let bounds_use_root = |&id: &NaturalLoopId| {
        let (mut pending, mut seen) = (exit_tests(function, id).collect_vec(), HashSet::new());
        while let Some(value) = pending.pop().filter(|_| seen.len() < MAX_VISITED) {
            if value == root || (address(value).is_some() && address(value) == address(root)) {
                return true;
            }
            if seen.insert(value) && address(value).is_none() {
                pending.extend(&function[value].operands);
            }
        }
        false
    };
    let is_behind = |&id: &NaturalLoopId| {
        function[id].header != block && function.dominates(block, function[id].header)
    };
    function.loop_ids().filter(is_behind).find(bounds_use_root)
}
