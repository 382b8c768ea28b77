//! What a function's probes stand for, put into words while its IR is still the source's.

use std::iter;
use std::path::Path;

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId, Opcode};
use lory_analysis::Region;
use lory_codegen::{Architecture, CheckFailure};
use lory_report::probes::{self, Probe, Role};
use lory_report::{Assumption, Location};

use crate::options::Options;
use crate::outcome::{FunctionPlan, Obstacle, Planned};
use crate::report;
use crate::target::codegen_target;
use crate::verdicts::{self, Verdict};

/// A nest with no more iterations than this would notice a probe, and LLVM is likely to unroll it.
/// Its time goes to the nest around it.
const FEW_ITERATIONS: u32 = 16;

/// Marks the loops that have had their chance of a probe, since a host may run Lory again when it links.
pub(super) const PROBED_PROPERTY: &str = "lory.probed";

pub struct Subjects(pub(super) Vec<Subject>);

pub struct Subject {
    /// A `probes::Subject`.
    pub text: String,
    /// The original loops.
    pub(super) nests: Vec<(NaturalLoopId, SiteDescription)>,
    pub(super) new_code: Option<NewCode>,
}

pub(super) struct SiteDescription {
    /// A `Probe`.
    pub text: String,
    /// The loops whose trip counts it records, each as `(nest, loop)`.
    pub loops: Vec<(NaturalLoopId, NaturalLoopId)>,
}

/// The sites of a region's new code. Each text is a `Probe`.
pub(super) struct NewCode {
    /// Among the function's planned regions.
    pub index: usize,
    pub whole: SiteDescription,
    pub worker: String,
    pub passed: String,
    overflow: String,
    out_of_memory: String,
    assumptions: Vec<String>,
}

impl NewCode {
    pub fn failed(&self, failure: CheckFailure) -> &str {
        match failure {
            CheckFailure::Assumption(index) => &self.assumptions[index],
            CheckFailure::Overflow => &self.overflow,
            CheckFailure::OutOfMemory => &self.out_of_memory,
        }
    }
}

impl Subjects {
    /// Nothing if the function is to get no probe.
    pub fn of(host: &Host, plan: &FunctionPlan, options: &Options) -> Option<Subjects> {
        if !options.profile || !is_supported(host) {
            return None;
        }
        let function = &*plan.detection.function;
        let needs_probe = |nest: NaturalLoopId| {
            let has_one = function[nest]
                .properties
                .iter()
                .any(|name| name == PROBED_PROPERTY);
            region_with_plan(plan, nest).is_some() || !(has_one || is_tiny(host, function, nest))
        };
        let verdicts = (verdicts::of_function(host, plan).into_iter())
            .filter(|verdict| needs_probe(verdict.at))
            .sorted_by_key(|verdict| verdict.at)
            .collect_vec();
        let describer = Describer {
            host,
            plan,
            options,
            verdicts: &verdicts,
        };
        let subjects = (verdicts.iter())
            .filter_map(|verdict| describer.subject(verdict))
            .collect_vec();
        (!subjects.is_empty()).then_some(Subjects(subjects))
    }

    /// That of the innermost nest which holds loop `id`.
    pub fn around(&self, function: &Function, id: NaturalLoopId) -> Option<&Subject> {
        let of_nest = |nest| {
            (self.0.iter()).find(|subject| subject.nests.iter().any(|&(own, _)| own == nest))
        };
        function.loops_around(function[id].header).find_map(of_nest)
    }
}

/// Fails the compilation if it is not.
fn is_supported(host: &Host) -> bool {
    let target = codegen_target(host);
    let is_supported = target.is_linux
        && target.pointer_bytes == 8
        && !matches!(target.architecture, Architecture::Other);
    if !is_supported {
        host.error("lory: -lory-profile needs Linux on x86-64 or AArch64");
    }
    is_supported
}

/// New loops mix a region's nests, so those are one subject. They stay one under
/// `-lory-region-limit`, so that the profiles with and without the new loops can be compared.
fn region_with_plan(plan: &FunctionPlan, nest: NaturalLoopId) -> Option<&Region> {
    let mut regions = plan.regions();
    let (region, plan) = regions.find(|(region, _)| region.cfg.nests.contains(&nest))?;
    matches!(plan.planned, Ok(_) | Err(Obstacle::PastLimit)).then_some(region)
}

fn is_tiny(host: &Host, function: &Function, nest: NaturalLoopId) -> bool {
    fn iterations(host: &Host, function: &Function, id: NaturalLoopId) -> Option<u32> {
        let mut inner = function[id].children.iter();
        let inner = inner.try_fold(0u32, |sum, &child| {
            sum.checked_add(iterations(host, function, child)?)
        })?;
        host.max_trip_count(function, id)?.checked_mul(inner.max(1))
    }
    let blocks = function[nest].blocks.iter();
    let mut instructions = blocks.flat_map(|&block| &function[block].instructions);
    let has_call = instructions.any(|&id| match &function[id].opcode {
        Opcode::Call(call) => !call.callee.starts_with("llvm."),
        opcode => *opcode == Opcode::Invoke,
    });
    !has_call && iterations(host, function, nest).is_some_and(|count| count <= FEW_ITERATIONS)
}

struct Describer<'a> {
    host: &'a Host,
    plan: &'a FunctionPlan,
    options: &'a Options,
    /// Of all the nests that get a probe.
    verdicts: &'a [Verdict],
}

impl Describer<'_> {
    /// Nothing for a nest that belongs to an earlier one's subject.
    fn subject(&self, verdict: &Verdict) -> Option<Subject> {
        let (host, function) = (self.host, &*self.plan.detection.function);
        let region = region_with_plan(self.plan, verdict.at);
        let nests = region
            .map_or(&[verdict.at][..], |region| &region.cfg.nests)
            .to_vec();
        if nests[0] != verdict.at {
            return None;
        }
        let blocker = verdict.blocker.and_then(|at| host.location(function, at));
        let subject = probes::Subject {
            nest: lory_report::Nest {
                location: self.location(verdict.at),
                blocker: blocker.map(absolute),
                ..report::describe(host, self.plan, verdict, self.options)
            },
            together_with: nests[1..]
                .iter()
                .filter_map(|&id| self.location(id))
                // Unswitching and unrolling make copies of a nest.
                .filter(|other| Some(other) != self.location(verdict.at).as_ref())
                .unique()
                .collect(),
            within: self.refused_loop_around(verdict.at),
        };
        let mut planned = self.plan.planned().enumerate();
        let planned = planned.find(|(_, (region, _))| region.cfg.nests[0] == verdict.at);
        Some(Subject {
            text: lory_report::to_json(&subject),
            nests: (nests.iter())
                .map(|&nest| (nest, self.site(Role::OriginalLoops, &[nest])))
                .collect(),
            new_code: planned
                .map(|(index, (region, planned))| self.new_code(index, region, planned)),
        })
    }

    fn verdict_on(&self, id: NaturalLoopId) -> Option<&Verdict> {
        self.verdicts.iter().find(|verdict| verdict.at == id)
    }

    fn refused_loop_around(&self, nest: NaturalLoopId) -> Option<probes::RefusedLoop> {
        let function = &*self.plan.detection.function;
        let source_function = |id| self.host.inlined_from(function, id);
        let around = iter::successors(function[nest].parent, |&id| function[id].parent)
            .take_while(|&id| source_function(id) == source_function(nest))
            .find_map(|id| self.verdict_on(id))?;
        Some(probes::RefusedLoop {
            location: self.location(around.at),
            message: around.message.clone(),
        })
    }

    fn new_code(&self, index: usize, region: &Region, versions: &[Planned]) -> NewCode {
        let function = &*self.plan.detection.function;
        // Only the last one's failures lead to the original loops.
        let planned = versions.last().expect("a planned region has a version");
        let scop = report::renamed(self.host, function, &planned.region, &planned.model.scop);
        let failed = |assumption| self.site(Role::CheckFailed(assumption), &[]).text;
        let without_tests = |reason: &str| Assumption {
            reason: reason.into(),
            tests: Vec::new(),
        };
        NewCode {
            index,
            whole: self.site(Role::NewCode, &region.cfg.nests),
            worker: self.site(Role::NewCode, &[]).text,
            passed: self.site(Role::CheckPassed, &[]).text,
            overflow: failed(without_tests("the check's arithmetic does not overflow")),
            out_of_memory: failed(without_tests("there is memory for the temporaries")),
            assumptions: (planned.ast.assumptions.iter())
                .flat_map(|one| report::assumptions(&scop, std::slice::from_ref(one)))
                .map(failed)
                .collect(),
        }
    }

    fn site(&self, role: Role, nests: &[NaturalLoopId]) -> SiteDescription {
        let mut loops = Vec::new();
        for &nest in nests {
            self.list_loops(nest, nest, 1, &mut loops);
        }
        loops.truncate(lory_sampler::MAX_LOOPS);
        let (ids, loops) = loops.into_iter().unzip();
        SiteDescription {
            text: lory_report::to_json(&Probe { role, loops }),
            loops: ids,
        }
    }

    /// The loop `id` and those in it, in the source's order, without those that are nests too.
    fn list_loops(
        &self,
        nest: NaturalLoopId,
        id: NaturalLoopId,
        depth: usize,
        loops: &mut Vec<((NaturalLoopId, NaturalLoopId), probes::Loop)>,
    ) {
        let (function, location) = (&*self.plan.detection.function, self.location(id));
        loops.push(((nest, id), probes::Loop { location, depth }));
        let children = function[id].children.iter();
        let children = children.filter(|child| self.verdict_on(**child).is_none());
        for &child in children.sorted_by_key(|&&child| function[child].header) {
            self.list_loops(nest, child, depth + 1, loops);
        }
    }

    fn location(&self, id: NaturalLoopId) -> Option<Location> {
        let function = &self.plan.detection.function;
        self.host.loop_location(function, id).map(absolute)
    }
}

/// A program's files are compiled in many folders, and the profile is read in yet another.
fn absolute(location: llvm::Location) -> Location {
    let path = Path::new(&location.directory).join(&location.file);
    Location {
        file: path.display().to_string(),
        line: location.line,
        column: location.column,
    }
}
