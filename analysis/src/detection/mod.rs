//! ScopDetection: the largest regions that translate, and a reason for every loop outside them.

mod diagnosis;
mod growth;
mod guards;
mod hand_tuning;
mod splitting;
mod sub_regions;

use std::collections::BTreeSet;
use std::rc::Rc;

use llvm::{Function, Host, NaturalLoopId, ValueId};
use lory_scop::ParamSource;

use crate::cfg::{Leniency, RegionCfg};
use crate::screen::DONE_PROPERTY;
use crate::translation::{Translation, translate};
use crate::{Options, Reason, Rejection, rounding};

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
    pub cfg: RegionCfg,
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
    let diagnosed = |(nest, rejection)| (nest, diagnosis::diagnose(&function, nest, rejection));
    let rejections = rejections.into_iter().map(diagnosed).collect();
    Detection {
        function,
        regions,
        rejections,
    }
}

impl Detection {
    /// For a function that `option` keeps Lory away from.
    pub fn excluded(host: &Host, option: &'static str) -> Detection {
        let function = Rc::new(host.read());
        let nests = (function.loop_ids()).filter(|&id| function[id].parent.is_none());
        Detection {
            rejections: nests
                .map(|id| (id, Reason::FunctionAttribute(option).into()))
                .collect(),
            regions: Vec::new(),
            function,
        }
    }

    /// How many regions lie on paths that exclude `region`, as the cases of a switch do.
    pub fn alternatives(&self, region: &Region) -> usize {
        let (blocks, start) = (&self.function.blocks, region.cfg.blocks[0].0);
        let mut is_on_path = vec![false; blocks.len()];
        is_on_path[start] = true;
        // Blocks come after their predecessors, so neither walk follows a back edge.
        for block in (0..start).rev() {
            let mut successors = blocks[block].successors.iter();
            is_on_path[block] = successors.any(|next| next.0 > block && is_on_path[next.0]);
        }
        for block in start + 1..blocks.len() {
            let mut predecessors = blocks[block].predecessors.iter();
            is_on_path[block] =
                predecessors.any(|from| (start..block).contains(&from.0) && is_on_path[from.0]);
        }
        let is_excluded = |other: &&Region| !is_on_path[other.cfg.blocks[0].0];
        self.regions.iter().filter(is_excluded).count()
    }

    /// The values of `region` that the function's models take as inputs. A model may look through
    /// an escaping value to the one that it is computed from, which must then escape too.
    pub(crate) fn wanted_from(&self, region: &Region) -> BTreeSet<ValueId> {
        let translations = self.regions.iter().map(|reader| &reader.translation);
        let params = translations.flat_map(|reader| reader.params.iter().zip(&reader.param_values));
        params
            .filter(|(param, _)| matches!(param.source, ParamSource::Input(_)))
            .filter_map(|(_, value)| *value)
            .filter(|&value| {
                let block = self.function[value].block;
                block.is_some_and(|block| region.cfg.contains(block))
            })
            .collect()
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
        self.regions.iter().any(|region| region.cfg.contains(block))
    }

    /// The region of `cfg`, if that translates and new loops would round as the old ones do.
    fn region(&self, cfg: RegionCfg) -> Result<Region, Rejection> {
        let translation = translate(self.host, self.function, &cfg, self.options)?;
        rounding::check(self.host, self.function, &cfg, &translation)?;
        Ok(Region { cfg, translation })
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
        let mut candidates =
            growth::candidates(self.function, first, Leniency::default(), &is_off_limits)?;
        loop {
            let cfg = candidates
                .pop()
                .expect("there is a candidate for the first nest alone");
            match self.region(cfg) {
                Ok(region) => return Ok(region),
                Err(rejection) if candidates.is_empty() => return Err(rejection),
                Err(rejection) => {
                    let culprit = rejection.at.and_then(|at| self.function[at].block);
                    let before = culprit.map(|block| {
                        candidates
                            .iter()
                            .take_while(|shorter| !shorter.contains(block))
                            .count()
                    });
                    candidates.truncate(before.unwrap_or(candidates.len() / 2).max(1));
                }
            }
        }
    }
}
