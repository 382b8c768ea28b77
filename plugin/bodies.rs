//! Picks the loops for the body vectorizer: those that no region's plan takes, and that gain more in its vectors than
//! in LLVM's.

use std::rc::Rc;

use llvm::{BlockId, Function, Host, NaturalLoopId, ValueId, timed};
use lory_analysis::{HostAliases, Reason, RegionCfg, body_graph, check_body_rounding};
use lory_codegen::Architecture;
use lory_optimizer::{Decline, Machine};
use lory_vectorizer::{Analysis, VectorLoop};

use crate::options::Options;
use crate::outcome::{FunctionPlan, Obstacle, Outcome, Vectorized};
use crate::target::codegen_target;
use crate::triage::Triage;
use crate::{failure, machine};

/// The predicted speedup that a loop needs.
const LEAST_GAIN: f64 = 1.25;
/// An outer loop needs this much more than the loops in it gain, since their lengths are only guessed.
const LEAST_GAIN_OVER_INNER: f64 = 1.5;

/// `plan`, with the loops that are to be vectorized.
pub fn with_vector_loops(host: &Host, plan: &FunctionPlan, options: &Options) -> FunctionPlan {
    let function = &*plan.detection.function;
    // Vector loops for ghost cells, or for each of many alternatives, would not repay their compile time either.
    let is_settled = |outcome: &Outcome<_>| match outcome {
        Ok(_) | Err(Obstacle::Declined(Decline::Unlikely { .. })) => true,
        Err(Obstacle::Rejected(rejection)) => rejection.reason == Reason::Halo,
        Err(_) => false,
    };
    let settled = plan.regions().filter(|(_, plan)| is_settled(&plan.planned));
    let taken = settled.flat_map(|(region, _)| region.cfg.blocks.iter().copied());
    let outermost = function.outermost_loops();
    let choices = choose(host, function, options, taken.collect(), outermost);
    // A region's new code may use a value that an earlier loop defines. That loop is vectorized only if the value is among
    // the results of its vector code.
    let inputs: Vec<ValueId> = (plan.planned().flat_map(|(_, versions)| versions))
        .flat_map(|version| version.region.inputs())
        .collect();
    let leaves_inputs = |body: &Rc<Vectorized>| {
        let is_inside = |&&input: &&ValueId| {
            function[input]
                .block
                .is_some_and(|block| function.loop_contains(body.at, block))
        };
        let is_left = |input: &ValueId| {
            body.plan
                .program
                .results
                .iter()
                .any(|(result, _)| result.0 == input.0)
        };
        inputs.iter().filter(is_inside).all(is_left)
    };
    FunctionPlan {
        vectorized: choices
            .into_iter()
            .flat_map(|choice| choice.loops)
            .filter(leaves_inputs)
            .collect(),
        ..plan.clone()
    }
}

/// The least that any innermost loop of a region is predicted to gain over what LLVM makes of it.
pub fn gain(host: &Host, function: &Function, cfg: &RegionCfg, options: &Options) -> f64 {
    let choices = choose(
        host,
        function,
        options,
        Vec::new(),
        cfg.nests.iter().copied(),
    );
    choices
        .iter()
        .map(|choice| choice.least_gain)
        .reduce(f64::min)
        .unwrap_or(1.0)
}

/// Whether loop `id` itself would be vectorized, if it is in no region.
pub fn takes(host: &Host, function: &Function, id: NaturalLoopId, options: &Options) -> bool {
    let choices = choose(host, function, options, Vec::new(), std::iter::once(id));
    choices
        .iter()
        .flat_map(|choice| &choice.loops)
        .any(|body| body.at == id)
}

fn choose(
    host: &Host,
    function: &Function,
    options: &Options,
    taken: Vec<BlockId>,
    nests: impl Iterator<Item = NaturalLoopId>,
) -> Vec<Choice> {
    let (target, codegen) = (host.target(), codegen_target(host));
    let is_supported = !matches!(codegen.architecture, Architecture::Other)
        && target.pointer_bytes == 8
        && target.vector_bits >= 128;
    let is_allowed = lory_analysis::forbidding_attribute(host, options.allow_sanitized).is_none()
        && options.exclusion(&host.name()).is_none();
    if !(options.vectorizes_bodies() && is_supported && is_allowed) {
        return Vec::new();
    }
    let chooser = Chooser {
        host,
        function,
        options,
        machine: Machine {
            has_heap: codegen.has_heap,
            ..machine::of_target(host, options)
        },
        triage: Triage::new(host, function, options),
        taken,
    };
    let choose = || nests.map(|id| chooser.choose(id)).collect();
    timed("Lory bodies", || failure::contain(host, choose)).unwrap_or_default()
}

struct Chooser<'a> {
    host: &'a Host,
    function: &'a Function,
    options: &'a Options,
    machine: Machine,
    triage: Triage<'a>,
    /// The blocks of the regions that get new loops, or that are not worth any.
    taken: Vec<BlockId>,
}

/// What becomes of a loop and those in it.
struct Choice {
    loops: Vec<Rc<Vectorized>>,
    /// The most that any of them gains over scalar code, by Lory or by LLVM.
    gain: f64,
    /// The same by LLVM alone.
    llvm_gain: f64,
    /// The least that any innermost one gains over LLVM.
    least_gain: f64,
    /// What vectors save of the scalar cycles of the loops that have constant trip counts, in all their iterations.
    saved_cycles: f64,
    /// Each innermost one is long, and LLVM vectorizes it along its arrays. No outer loop beats that.
    is_dense: bool,
}

impl Chooser<'_> {
    fn choose(&self, id: NaturalLoopId) -> Choice {
        let (function, options) = (self.function, self.options);
        let children = function[id]
            .children
            .iter()
            .map(|&child| self.choose(child));
        let joined = children.reduce(|a, b| Choice {
            loops: [a.loops, b.loops].concat(),
            gain: a.gain.max(b.gain),
            llvm_gain: a.llvm_gain.max(b.llvm_gain),
            least_gain: a.least_gain.min(b.least_gain),
            saved_cycles: a.saved_cycles + b.saved_cycles,
            is_dense: a.is_dense && b.is_dense,
        });
        let mut inner = joined.unwrap_or(Choice {
            loops: Vec::new(),
            gain: 1.0,
            llvm_gain: 1.0,
            least_gain: 1.0,
            saved_cycles: 0.0,
            is_dense: false,
        });
        let is_hopeless = inner.is_dense && !options.is_forced();
        let Some((analysis, plan)) = (!is_hopeless).then(|| self.plan(id)).flatten() else {
            return inner;
        };
        let may_go_to_llvm =
            function[id].children.is_empty() && plan.llvm_gain > 1.0 && plan.gain >= LEAST_GAIN;
        if may_go_to_llvm && self.host.safe_vector_bits(function, id) > 0 {
            let lanes = if plan.is_plain {
                u32::MAX
            } else {
                self.host.vector_width(function, id)
            };
            inner.llvm_gain = plan.llvm_gain.min(lanes.into());
            inner.gain = inner.llvm_gain;
            let is_long = self
                .host
                .max_trip_count(function, id)
                .is_none_or(|trips| trips > 4 * plan.lanes);
            inner.is_dense = plan.is_plain && is_long;
        }
        let (margin, rival) = match function[id].children.is_empty() {
            true => (LEAST_GAIN, inner.gain),
            false if plan.has_inner_loops => (LEAST_GAIN_OVER_INNER, inner.gain),
            // Short inner loops are only a part of the body.
            false => (
                LEAST_GAIN,
                inner
                    .gain
                    .min(plan.source_cycles / (plan.source_cycles - inner.saved_cycles).max(1.0)),
            ),
        };
        let trips = self.host.trip_count(function, id).unwrap_or(0);
        let saved_cycles = |gain: f64| f64::from(trips) * plan.source_cycles * (1.0 - 1.0 / gain);
        inner.saved_cycles = saved_cycles(rival);
        let is_wanted = plan.gain >= margin * rival
            || (options.is_forced() && inner.loops.is_empty())
            || (options.stress && (self.seed(id) / 3).is_multiple_of(2));
        log::debug!(
            "{} {}: {:.2}x with {} lanes, against {rival:.2}x",
            function.name,
            self.place(id),
            plan.gain,
            plan.lanes
        );
        let rounds_alike = || {
            let outcome = check_body_rounding(self.host, function, id, &analysis);
            outcome
                .inspect_err(|why| log::debug!("{}", why.explain(self.host, function)))
                .is_ok()
        };
        if !(is_wanted && rounds_alike()) {
            return inner;
        }
        Choice {
            gain: plan.gain,
            saved_cycles: saved_cycles(plan.gain),
            least_gain: plan.gain / inner.llvm_gain,
            loops: vec![Rc::new(Vectorized { at: id, plan })],
            ..inner
        }
    }

    fn plan(&self, id: NaturalLoopId) -> Option<(Analysis, VectorLoop)> {
        let (host, function, options) = (self.host, self.function, self.options);
        let is_by_hand = || !options.is_forced() && lory_analysis::is_hand_vectorized(function, id);
        if function[id]
            .blocks
            .iter()
            .any(|block| self.taken.contains(block))
            || self.triage.is_cold(id)
            || is_by_hand()
        {
            return None;
        }
        let give_up = |why: &dyn std::fmt::Debug| {
            log::debug!("{} {}: {why:?}", function.name, self.place(id))
        };
        let graph = body_graph(host, function, id)
            .inspect_err(|why| give_up(&why.reason))
            .ok()?;
        let (aliases, options) = (
            HostAliases { host, function },
            options.vectorizer(self.seed(id)),
        );
        let analysis = Analysis::of(&graph, &aliases)
            .inspect_err(|why| give_up(why))
            .ok()?;
        let plan = analysis
            .plan(&graph, &aliases, &self.machine, options)
            .inspect_err(|why| give_up(why))
            .ok()?;
        // The vector code must use no value that a region defines, since the region's new loops bypass that definition.
        let is_in_region = |value: ValueId| {
            function[value]
                .block
                .is_some_and(|block| self.taken.contains(&block))
        };
        let is_independent = !plan
            .program
            .inputs()
            .any(|input| is_in_region(ValueId(input.0)));
        is_independent.then_some((analysis, plan))
    }

    /// For `-lory-stress`: any number that is the same in each compilation.
    fn seed(&self, id: NaturalLoopId) -> usize {
        let blocks = self.function[id].blocks.iter();
        blocks
            .map(|&block| self.function[block].instructions.len())
            .sum()
    }

    fn place(&self, id: NaturalLoopId) -> String {
        let location = self.host.loop_location(self.function, id);
        location.map_or_else(
            || self.function[self.function[id].header].name.clone(),
            |at| at.to_string(),
        )
    }
}
