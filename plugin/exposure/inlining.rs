//! Inlines the calls that LLVM's inliner has left, where that leads to a plan or a vector loop.
//!
//! The candidates are all calls in one loop, outer loops first, and then the calls that follow each other in one block.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use itertools::Itertools;
use llvm::{BlockId, Expansion, Function, Host, NaturalLoopId, Opcode, ValueId};

use super::{INLINED_PROPERTY, mark, trial};
use crate::bodies;
use crate::options::Options;
use crate::outcome::FunctionPlan;
use crate::triage::Triage;

/// What the callees of one candidate may add.
const MAX_INSTRUCTIONS: u32 = 3000;
/// The callees' arrays stay in the caller's frame during its other calls, which may lead back to it.
const MAX_STACK_BYTES: u64 = 16 << 10;
const MAX_STACK_BYTES_IN_RECURSION: u64 = 1 << 10;
/// Each trial copies the function, so together they may copy this many instructions.
const MAX_COPIED_INSTRUCTIONS: usize = 50_000;

#[derive(Clone, Copy)]
struct Call {
    at: ValueId,
    expansion: Expansion,
}

/// What planning makes of some nests. Where the check of an inlined nest fails, the callee's own plan is lost too. So the
/// inlined nest must rank above each callee.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    NoPlan,
    Plan,
    RegisterTile,
}

impl Rank {
    fn of(plan: &FunctionPlan) -> Rank {
        let rank = |version| match trial::has_register_tile(version) {
            true => Rank::RegisterTile,
            false => Rank::Plan,
        };
        trial::versions(plan)
            .map(rank)
            .max()
            .unwrap_or(Rank::NoPlan)
    }
}

struct Inliner<'a> {
    host: &'a Host,
    function: &'a Function,
    options: &'a Options,
    triage: Triage<'a>,
    trials_left: Cell<usize>,
    callee_ranks: RefCell<HashMap<&'a str, Rank>>,
}

/// Whether a call within `depth` loops is worth a trial. Most callees chase pointers and branch, and must not cost one.
/// Integer code qualifies only if its branches are about one guard and one latch for each loop.
extern "C" fn is_promising(expansion: &Expansion, depth: u32) -> bool {
    let is_regular = expansion.loops > 0 && expansion.branches <= 2 * expansion.loops + 1;
    (expansion.has_floats || is_regular) && (depth > 0 || expansion.loop_depth > 1)
}

/// Returns whether it has changed the function.
pub fn inline_calls(host: &Host, options: &Options) -> bool {
    if !host.has_expansion(MAX_INSTRUCTIONS, is_promising) {
        return false;
    }
    let function = host.read();
    let inliner = Inliner {
        host,
        function: &function,
        options,
        triage: Triage::new(host, &function, options),
        trials_left: Cell::new(MAX_COPIED_INSTRUCTIONS / function.values.len()),
        callee_ranks: RefCell::default(),
    };
    let calls = inliner
        .choose(None)
        .iter()
        .map(|call| call.at)
        .collect_vec();
    if !calls.is_empty() {
        let around = calls
            .iter()
            .flat_map(|&call| function.loops_around(function.block_of(call)));
        let headers = around
            .unique()
            .map(|id| function.handle(function[id].header))
            .collect_vec();
        host.inline(function, &calls);
        mark(host, &headers, INLINED_PROPERTY);
    }
    !calls.is_empty()
}

impl Inliner<'_> {
    /// The calls to inline in a loop, or in the whole function.
    fn choose(&self, level: Option<NaturalLoopId>) -> Vec<Call> {
        let function = self.function;
        if let Some(id) = level
            && !self.triage.is_cold(id)
            && let Some(calls) = self.all_calls(id)
            && self.gains_in_loop(id, &calls)
        {
            return calls;
        }
        let inner = function
            .loop_ids()
            .filter(|&id| function[id].parent == level);
        let own = (0..function.blocks.len())
            .map(BlockId)
            .filter(|&block| function[block].innermost_loop == level);
        let runs = own
            .flat_map(|block| self.runs(block))
            .filter(|run| self.gains_in_run(run));
        inner.map(|id| self.choose(Some(id))).chain(runs).concat()
    }

    fn call(&self, at: ValueId) -> Option<Call> {
        let expansion = self.host.expansion(self.function, at, MAX_INSTRUCTIONS)?;
        (!lory_analysis::stands_in_fused_sum(self.function, at)).then_some(Call { at, expansion })
    }

    /// The inlinable calls in loop `id`. Nothing if none is promising, if they are too large together, or if another call
    /// can be neither inlined nor modelled.
    fn all_calls(&self, id: NaturalLoopId) -> Option<Vec<Call>> {
        let (function, mut calls) = (self.function, Vec::new());
        let values = function[id]
            .blocks
            .iter()
            .flat_map(|&block| &function[block].instructions);
        for &value in values
            .filter(|&&value| matches!(function[value].opcode, Opcode::Call(_) | Opcode::Invoke))
        {
            match self.call(value) {
                Some(call) => calls.push(call),
                None => lory_analysis::is_modelled(function, value).then_some(())?,
            }
        }
        (calls.iter().any(|call| is_promising(&call.expansion, 1)) && self.is_small(&calls))
            .then_some(calls)
    }

    /// The calls of nests that follow each other in `block`, each of which has an array in common with the one before.
    fn runs(&self, block: BlockId) -> Vec<Vec<Call>> {
        let function = self.function;
        let pointers = |call: Call| {
            function[call.at]
                .operands
                .iter()
                .filter(|&&operand| function[operand].is_pointer())
        };
        let calls = function[block]
            .instructions
            .iter()
            .copied()
            .filter(|&value| {
                matches!(function[value].opcode, Opcode::Call(_))
                    && !lory_analysis::is_modelled(function, value)
            });
        let calls = calls
            .map(|value| {
                self.call(value)
                    .filter(|call| is_promising(&call.expansion, 0))
            })
            .collect_vec();
        let are_linked = |a: &Option<Call>, b: &Option<Call>| {
            a.zip(*b).is_some_and(|(a, b)| {
                pointers(b).next().is_none()
                    || pointers(a).any(|pointer| pointers(b).contains(pointer))
            })
        };
        let runs = calls
            .chunk_by(are_linked)
            .map(|run| run.iter().flatten().copied().collect_vec());
        runs.filter(|run| run.len() > 1 && self.is_small(run))
            .collect()
    }

    /// What `judge` says of a copy with `calls` inlined. It gets the handles of the blocks that were there before.
    fn rehearse(
        &self,
        calls: &[Call],
        judge: impl Fn(&Host, &[llvm::BlockHandle]) -> bool,
    ) -> bool {
        let constant_products = lory_analysis::constant_products(self.function).count();
        let may_try = self
            .trials_left
            .replace(self.trials_left.get().saturating_sub(1))
            > 0;
        may_try
            && self.host.rehearse(self.function, |host, copy| {
                let blocks = (0..copy.blocks.len())
                    .map(|block| copy.handle(BlockId(block)))
                    .collect_vec();
                host.inline(copy, &calls.iter().map(|call| call.at).collect_vec());
                lory_analysis::constant_products(&host.read()).count() <= constant_products
                    && judge(host, &blocks)
            })
    }

    fn gains_in_loop(&self, id: NaturalLoopId, calls: &[Call]) -> bool {
        let (function, options) = (self.function, self.options);
        let is_nest = !function[id].children.is_empty()
            || calls.iter().any(|call| call.expansion.loop_depth > 0);
        let is_own = |call: &Call| function[function.block_of(call.at)].innermost_loop == Some(id);
        let may_get_plan = is_nest && self.may_outrank(calls);
        let may_get_vectors = options.vectorizes_bodies() && calls.iter().all(is_own);
        if !may_get_plan && !may_get_vectors {
            return false;
        }
        self.rehearse(calls, |host, blocks| {
            let header = blocks[function[id].header.0];
            let gets_plan = || {
                let mut detection = trial::detect(host, options, |function| {
                    trial::loop_at(function, header).into_iter().collect()
                });
                let start = detection.function.block_at(header);
                detection
                    .regions
                    .retain(|region| Some(region.cfg.blocks[0]) == start);
                self.outranks(&trial::plan(host, detection, options), calls)
            };
            let gets_vectors = || {
                let function = host.read();
                trial::loop_at(&function, header)
                    .is_some_and(|id| bodies::takes(host, &function, id, options))
            };
            (may_get_plan && gets_plan()) || (may_get_vectors && gets_vectors())
        })
    }

    fn gains_in_run(&self, calls: &[Call]) -> bool {
        let options = self.options;
        self.may_outrank(calls)
            && self.rehearse(calls, |host, blocks| {
                let new_nests = |function: &Function| {
                    let is_new =
                        |id: NaturalLoopId| !blocks.contains(&function.handle(function[id].header));
                    (function
                        .loop_ids()
                        .filter(|&id| is_new(id) && !function[id].parent.is_some_and(is_new)))
                    .collect()
                };
                let mut detection = trial::detect(host, options, new_nests);
                detection
                    .regions
                    .retain(|region| region.cfg.nests.len() > 1);
                self.outranks(&trial::plan(host, detection, options), calls)
            })
    }

    /// Whether no callee has a register tile, which takes three loops. A callee is quicker to plan than the nest around it.
    fn may_outrank(&self, calls: &[Call]) -> bool {
        let mut deep = calls.iter().filter(|call| call.expansion.loop_depth > 2);
        deep.all(|call| self.rank_of_callee(call) < Rank::RegisterTile)
    }

    fn outranks(&self, merged: &FunctionPlan, calls: &[Call]) -> bool {
        let rank = Rank::of(merged);
        let mut nests = calls.iter().filter(|call| call.expansion.loop_depth > 1);
        rank > Rank::NoPlan && nests.all(|call| self.rank_of_callee(call) < rank)
    }

    fn rank_of_callee(&self, call: &Call) -> Rank {
        let (function, options) = (self.function, self.options);
        let plan_callee = || {
            let rank = Cell::new(Rank::NoPlan);
            self.host.rehearse_callee(function, call.at, |callee| {
                let outermost = |function: &Function| function.outermost_loops().collect();
                let detection = trial::detect(callee, options, outermost);
                rank.set(Rank::of(&trial::plan(callee, detection, options)));
                true
            });
            rank.get()
        };
        if options.is_forced() {
            return Rank::NoPlan;
        }
        match function[call.at].callee() {
            // An invoke names no callee.
            "" => plan_callee(),
            name => *(self.callee_ranks.borrow_mut().entry(name)).or_insert_with(plan_callee),
        }
    }

    fn is_small(&self, calls: &[Call]) -> bool {
        let expansions = || calls.iter().map(|call| call.expansion);
        let room = match self.host.has_attribute("norecurse") {
            true => MAX_STACK_BYTES,
            false => MAX_STACK_BYTES_IN_RECURSION,
        };
        expansions().map(|each| each.instructions).sum::<u32>() <= MAX_INSTRUCTIONS
            && expansions().map(|each| each.stack_bytes).sum::<u64>() <= room
    }
}
