//! `-lory-profile`: probes that tell `lory profile` which nest a thread is in, at what sizes, and
//! what became of the run-time check. They are added last, so that Lory decides as it would
//! without them.

mod probes;
mod subjects;

use std::cell::Cell;

use llvm::{Block, Editor, Function, Host, LoopProperty, Value};
use lory_codegen::Landmarks;
use lory_report::Assumption;
use lory_report::probes::{Probe, Role};
use lory_vectorizer::code::Milestone;

use self::probes::{Probes, Site};
pub use self::subjects::Subjects;
use self::subjects::{NewCode, PROBED_PROPERTY, SiteDescription, Subject};

/// A site whose visit is still to be built, once the control flow is final.
struct PendingVisit<'a, 'ir> {
    site: Site<'ir>,
    description: &'a SiteDescription,
    rare: Block<'ir>,
}

struct Instrumenter<'a, 'ir> {
    ir: &'a Editor<'ir>,
    probes: Probes<'a, 'ir>,
    visits: Vec<PendingVisit<'a, 'ir>>,
}

/// `landmarks` has an entry for each version of each region with new code, which has been linked in.
pub fn instrument<'ir>(
    host: &Host,
    ir: &Editor<'ir>,
    function: &Function,
    Subjects(subjects): &Subjects,
    landmarks: &[Vec<Landmarks<'ir>>],
) {
    for latch in function.loop_ids().flat_map(|id| function.latches(id)) {
        ir.add_loop_property(ir.source_block(latch), PROBED_PROPERTY, LoopProperty::Flag);
    }
    let probes = Probes::new(ir);
    let mut instrumenter = Instrumenter {
        ir,
        probes,
        visits: Vec::new(),
    };
    let nests = subjects.iter().flat_map(|subject| &subject.nests);
    let nests: Vec<_> = nests.map(|(nest, _)| *nest).collect();
    let mut boundaries = ir.separate_loops(host, &nests).into_iter();
    for subject in subjects {
        ir.resume_before_end(ir.source_block(llvm::BlockId(0)));
        let text = ir.text(&subject.text);
        // Outer nests come first, so where two end in one block, the outer one is left last.
        for ((_, description), boundary) in subject.nests.iter().zip(&mut boundaries) {
            if let Some(boundary) = boundary {
                instrumenter.enclose(text, description, boundary.preheader, &boundary.exits);
            }
        }
        if let Some(new_code) = &subject.new_code {
            for version in &landmarks[new_code.index] {
                instrumenter.mark_new_code(text, new_code, version);
            }
        }
    }
    ir.refresh_analyses(host);
    instrumenter.build_visits(host);
}

/// Adds the probe for each milestone of a vector loop within `subject`, as that is emitted.
pub fn vector_loop_probes<'a, 'ir>(
    ir: &'a Editor<'ir>,
    subject: &Subject,
) -> impl Fn(Milestone) + use<'a, 'ir> {
    ir.resume_before_end(ir.source_block(llvm::BlockId(0)));
    let (probes, text, outer) = (Probes::new(ir), ir.text(&subject.text), Cell::new(None));
    move |milestone| {
        let enter = |role| {
            let probe = Probe {
                role,
                loops: Vec::new(),
            };
            probes.enter_by_call(probes.site(text, &lory_report::to_json(&probe), 0))
        };
        match milestone {
            Milestone::CheckPassed => {
                probes.leave_by_call(enter(Role::CheckPassed));
                outer.set(Some(enter(Role::NewCode)));
            }
            Milestone::RunEnded => probes.leave_by_call(outer.get().expect("the check comes first")),
            Milestone::CheckFailed => probes.leave_by_call(enter(Role::CheckFailed(Assumption {
                reason: "the vectorized body's arrays do not overlap, its subscripts are in range and its scratch arrays can be copied".into(),
                tests: Vec::new(),
            }))),
        }
    }
}

impl<'a, 'ir> Instrumenter<'a, 'ir> {
    /// The site runs from the end of `before` to the start of any of `after`.
    fn enclose(
        &mut self,
        subject: Value<'ir>,
        description: &'a SiteDescription,
        before: Block<'ir>,
        after: &[Block<'ir>],
    ) {
        self.ir.resume_before_end(before);
        let site = (self.probes).site(subject, &description.text, description.loops.len());
        let (outer, rare) = self.probes.enter(site);
        for &block in after {
            self.ir.resume_after_phis(block);
            self.probes.leave(outer);
        }
        self.visits.push(PendingVisit {
            site,
            description,
            rare,
        });
    }

    fn mark_new_code(&mut self, subject: Value<'ir>, code: &'a NewCode, marks: &Landmarks<'ir>) {
        self.enclose(subject, &code.whole, marks.call, &[marks.returned]);
        let (ir, probes) = (self.ir, &self.probes);
        let enclose_by_calls = |probe: &str, first: Block<'ir>, last: Block<'ir>| {
            ir.resume_before_end(first);
            let outer = probes.enter_by_call(probes.site(subject, probe, 0));
            ir.resume_before_end(last);
            probes.leave_by_call(outer);
        };
        for &[first, last] in &marks.workers {
            enclose_by_calls(&code.worker, first, last);
        }
        enclose_by_calls(&code.passed, marks.passed, marks.passed);
        for (failure, block) in &marks.failures {
            enclose_by_calls(code.failed(*failure), *block, *block);
        }
    }

    fn build_visits(self, host: &Host) {
        for visit in self.visits {
            for (index, &(nest, id)) in visit.description.loops.iter().enumerate() {
                if let Some(trips) = self.ir.trip_counts(host, nest, id, visit.rare) {
                    self.ir.resume_before_end(visit.rare);
                    self.probes.record_trips(visit.site, index, trips);
                }
            }
            self.ir.resume_before_end(visit.rare);
            self.probes.visit(visit.site);
        }
    }
}
