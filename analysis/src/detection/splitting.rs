//! Cuts up the regions that a later phase has found too large.

use super::detector::Detector;
use super::diagnosis::diagnose;
use super::regions::{Detection, Region};
use crate::{Options, Rejection};

impl Detection {
    /// `obstacles` has an entry for each region. A region with an obstacle falls apart into its nests or,
    /// if it is one nest, gives way to the nests within. Nothing if that makes no new region.
    pub fn split(
        &self,
        host: &llvm::Host,
        obstacles: &[Option<Rejection>],
        options: &Options,
    ) -> Option<Detection> {
        let function = &*self.function;
        let kept = self
            .regions
            .iter()
            .zip(obstacles)
            .filter(|(_, obstacle)| obstacle.is_none());
        let regions: Vec<_> = kept.map(|(region, _)| region.clone()).collect();
        let (untouched, rejections) = (regions.len(), self.rejections.clone());
        let mut detector = Detector {
            host,
            function,
            options,
            regions,
            rejections,
            joins_nests: true,
            dismissal: &|_| None,
        };
        for (region, obstacle) in self.regions.iter().zip(obstacles) {
            let Some(obstacle) = obstacle else { continue };
            detector.joins_nests = region.cfg.nests.len() == 1;
            match region.cfg.nests[..] {
                [nest] => {
                    detector.rejections.push((nest, obstacle.clone()));
                    detector.search(&function[nest].children);
                }
                _ => detector.search(&region.cfg.nests),
            }
        }
        let Detector {
            mut regions,
            mut rejections,
            ..
        } = detector;
        for (nest, rejection) in &mut rejections[self.rejections.len()..] {
            *rejection = diagnose(function, *nest, rejection.clone());
        }
        regions.sort_by_key(|region| region.cfg.blocks[0]);
        (regions.len() > untouched).then(|| Detection {
            function: self.function.clone(),
            regions,
            rejections,
        })
    }

    /// Where `region`, one of the regions of `parts`, stood before the split. Nothing if it is new,
    /// or if the split has changed what its model or its plan depends on.
    pub fn position_unchanged(&self, parts: &Detection, region: &Region) -> Option<usize> {
        self.regions.iter().position(|earlier| {
            earlier.cfg.blocks == region.cfg.blocks
                && self.alternatives(earlier) == parts.alternatives(region)
                && self.wanted_from(earlier) == parts.wanted_from(region)
        })
    }
}
