//! ScopDetection: the largest regions that translate, and a reason for every loop outside them.

mod guards;
mod hand_tuning;
pub(crate) mod screen;
mod shape;
mod splitting;
mod sub_regions;

use std::rc::Rc;

use llvm::{Function, Host, NaturalLoopId};

use shape::Leniency;
pub use shape::Shape;
pub(crate) use shape::{Pruned, SubRegion};

use crate::translation::{Translation, translate};
use crate::{Options, Reason, Rejection};

/// Marks, in `llvm.loop` metadata, the loops that Lory has made or has kept as a fallback.
pub const DONE_PROPERTY: &str = "lory.done";

/// Instrumentation must see the source's accesses, and strict modes its exceptions, in order.
const UNTOUCHABLE: [(&str, &str); 9] = [
    ("sanitize_address", "AddressSanitizer"),
    ("sanitize_hwaddress", "HWAddressSanitizer"),
    ("sanitize_memory", "MemorySanitizer"),
    ("sanitize_thread", "ThreadSanitizer"),
    ("sanitize_type", "TypeSanitizer"),
    (
        "sanitize_numerical_stability",
        "NumericalStabilitySanitizer",
    ),
    ("strictfp", "strict floating-point semantics"),
    ("presplitcoroutine", "its coroutine frame not yet built"),
    ("noimplicitfloat", "no implicit use of vector registers"),
];

#[derive(Clone)]
pub struct Region {
    pub shape: Shape,
    pub(crate) translation: Translation,
}

impl Region {
    /// The IR value that a parameter of its model stands for.
    pub fn param_value(&self, id: lory_scop::ParamId) -> Option<llvm::ValueId> {
        *self.translation.param_values.get(id.0)?
    }
}

pub struct Detection {
    pub function: Rc<Function>,
    pub regions: Vec<Region>,
    /// Outer loops come first. The loops inside a rejected one may still be in a region.
    pub rejections: Vec<(NaturalLoopId, Rejection)>,
}

struct Detector<'a> {
    host: &'a Host,
    function: &'a Function,
    options: &'a Options,
    regions: Vec<Region>,
    rejections: Vec<(NaturalLoopId, Rejection)>,
    /// Neighbours that share data may share a region.
    joins_nests: bool,
}

/// `instrumented` lets sanitized functions through, for testing the generated code under a sanitizer.
pub fn detect(host: &Host, options: &Options, instrumented: bool) -> Detection {
    let function = Rc::new(host.read());
    let mut detector = Detector {
        host,
        function: &function,
        options,
        regions: Vec::new(),
        rejections: Vec::new(),
        joins_nests: true,
    };
    let outermost: Vec<_> = function
        .loop_ids()
        .filter(|&id| function[id].parent.is_none())
        .collect();
    let waived = |attribute: &str| instrumented && attribute.starts_with("sanitize");
    match UNTOUCHABLE
        .iter()
        .find(|(attribute, _)| !waived(attribute) && host.has_attribute(attribute))
    {
        Some((_, what)) => detector.rejections.extend(
            outermost
                .iter()
                .map(|&id| (id, Reason::FunctionAttribute(what).into())),
        ),
        None => {
            detector.search(&outermost);
            detector.search_around_data_loops();
        }
    }
    let Detector {
        regions,
        rejections,
        ..
    } = detector;
    Detection {
        function,
        regions,
        rejections,
    }
}

impl Detection {
    /// For each region, how many others lie on paths that exclude it, as the cases of a switch do.
    pub fn alternatives(&self) -> Vec<usize> {
        let function = &*self.function;
        let later = |region: &Region| {
            let mut reached = vec![false; function.blocks.len()];
            reached[region.shape.blocks[0].0] = true;
            // Blocks come after their predecessors, so this follows no back edge.
            for block in region.shape.blocks[0].0..reached.len() {
                let successors = function.blocks[block]
                    .successors
                    .iter()
                    .filter(|next| next.0 > block);
                successors.for_each(|next| reached[next.0] |= reached[block]);
            }
            let is_reached = |other: &Region| reached[other.shape.blocks[0].0];

            self.regions.iter().map(is_reached).collect::<Vec<_>>()
        };
        let reaches: Vec<_> = self.regions.iter().map(later).collect();
        let count = |own: usize| {
            (0..reaches.len())
                .filter(|&other| !reaches[own][other] && !reaches[other][own])
                .count()
        };
        (0..reaches.len()).map(count).collect()
    }
}

impl Detector<'_> {
    fn search(&mut self, siblings: &[NaturalLoopId]) {
        for &first in siblings {
            let done = self.function[first]
                .properties
                .iter()
                .any(|name| name == DONE_PROPERTY);
            if done || self.is_taken(self.function[first].header) {
                continue;
            }
            match self.region_from(first) {
                Ok(region) => self.regions.push(region),
                Err(rejection) => {
                    log::debug!(
                        "{}: loop at {}: {rejection:?}",
                        self.function.name,
                        self.function[self.function[first].header].name
                    );
                    self.rejections.push((first, rejection));
                    self.search(&self.function[first].children);
                }
            }
        }
    }

    fn is_taken(&self, block: llvm::BlockId) -> bool {
        self.regions
            .iter()
            .any(|region| region.shape.contains(block))
    }

    /// The longest run of nests from `first` that translates.
    fn region_from(&self, first: NaturalLoopId) -> Result<Region, Rejection> {
        if self.function[first].children.is_empty() && !self.options.process_unprofitable {
            return Err(Reason::SingleLoop.into());
        }
        let tuning = |id| {
            hand_tuning::evidence(self.function, id).filter(|_| !self.options.process_unprofitable)
        };
        if let Some(at) = tuning(first) {
            return Err(Reason::HandVectorized.at(at));
        }
        let is_off_limits = |block| {
            let next = self.function.loop_headed_by(block);
            !self.joins_nests || self.is_taken(block) || next.and_then(tuning).is_some()
        };
        let mut shapes =
            shape::candidates(self.function, first, Leniency::default(), &is_off_limits)?;
        loop {
            let shape = shapes
                .pop()
                .expect("there is a shape for the first nest alone");
            match translate(self.host, self.function, &shape, self.options) {
                Ok(translation) => return Ok(Region { shape, translation }),
                Err(rejection) if shapes.is_empty() => return Err(rejection),
                Err(rejection) => {
                    let culprit = rejection.at.and_then(|at| self.function[at].block);
                    let before = culprit.map(|block| {
                        shapes
                            .iter()
                            .take_while(|shorter| !shorter.contains(block))
                            .count()
                    });
                    shapes.truncate(before.unwrap_or(shapes.len() / 2).max(1));
                }
            }
        }
    }
}
