//! The search for regions, from the outermost loops inwards.

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId};

use super::Dismissal;
use super::regions::Region;
use super::{growth, guards, hand_tuning, sweeps};
use crate::case::Case;
use crate::cfg::{Leniency, RegionCfg};
use crate::screen::DONE_PROPERTY;
use crate::{Options, Reason, Rejection};

pub struct Detector<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
    pub options: &'a Options,
    pub regions: Vec<Region>,
    pub rejections: Vec<(NaturalLoopId, Rejection)>,
    /// Neighbours that share data may share a region.
    pub joins_nests: bool,
    pub dismissal: Dismissal<'a>,
}

impl Detector<'_> {
    /// Gives each of `siblings` a region, or else a rejection and a search of the loops in it.
    pub fn search(&mut self, siblings: &[NaturalLoopId]) {
        // Of the copies that LLVM has made of a nest, the likeliest should get the nests after them.
        let function = self.function;
        for &first in siblings
            .iter()
            .sorted_by_key(|&&id| guards::is_unlikely(function, id))
        {
            let done = self.function[first]
                .properties
                .iter()
                .any(|name| name == DONE_PROPERTY);
            if done || self.is_taken(self.function[first].header) {
                continue;
            }
            if let Some(reason) = (self.dismissal)(first) {
                self.rejections.push((first, reason.into()));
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

    /// The region of `cfg`, for any values of its parameters.
    pub fn region(&self, cfg: RegionCfg) -> Result<Region, Rejection> {
        Region::translate(self.host, self.function, cfg, Case::GENERAL, self.options)
    }

    /// The longest run of nests from `first` that translates.
    fn region_from(&self, first: NaturalLoopId) -> Result<Region, Rejection> {
        if self.function[first].children.is_empty() && !self.options.process_unprofitable {
            let may_join = self.options.pipelines && self.joins_nests;
            let runs = may_join.then(|| {
                sweeps::runs(self.host, self.function, first, &|block| {
                    self.is_taken(block)
                })
            });
            let mut regions = runs.into_iter().flatten().rev().map(|cfg| self.region(cfg));
            return regions
                .find_map(Result::ok)
                .ok_or(Reason::SingleLoop.into());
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
                    log::debug!("{}: a run of nests: {rejection:?}", self.function.name);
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
