//! What detection finds in a function.

use std::collections::BTreeSet;
use std::rc::Rc;

use llvm::{Function, Host, NaturalLoopId, ValueId};
use lory_scop::{LoopId, ParamSource};

use crate::case::Case;
use crate::cfg::RegionCfg;
use crate::translation::{BlockLoop, Translation, block_loops, translate};
use crate::{Options, Reason, Rejection, rounding, scop_info};

#[derive(Clone)]
pub struct Region {
    pub cfg: RegionCfg,
    /// What it is translated for.
    pub case: Case,
    pub(crate) translation: Translation,
}

impl Region {
    /// The region of `cfg`, if that translates and new loops would round as the old ones do.
    pub(super) fn translate(
        host: &Host,
        function: &Function,
        cfg: RegionCfg,
        case: Case,
        options: &Options,
    ) -> Result<Region, Rejection> {
        let with = |block_loops: &[BlockLoop]| {
            let translation = translate(host, function, &cfg, &case, block_loops, options)?;
            rounding::check(host, function, &cfg, &translation)?;
            Ok(Region {
                cfg: cfg.clone(),
                case: case.clone(),
                translation,
            })
        };
        // Only the model shows whether a block loop can be removed. One that cannot is translated as an ordinary loop.
        let mut kept = Vec::new();
        loop {
            let blocks = block_loops(host, function, &cfg, &case, options, &kept);
            if blocks.is_empty() {
                return with(&[]);
            }
            let modelled = with(&blocks).and_then(|region: Region| {
                scop_info::model(host, function, &region, &BTreeSet::new(), options)?;
                Ok(region)
            });
            let rejection: Rejection = match modelled {
                Ok(region) => return Ok(region),
                Err(rejection) => rejection,
            };
            log::debug!("{}: without {blocks:?}: {rejection:?}", function.name);
            let header = rejection.at.and_then(|at| function[at].block);
            match header.and_then(|header| cfg.loop_headed_by(function, header)) {
                Some(id) if blocks.iter().any(|block| block.id == id) => kept.push(id),
                _ => return with(&[]),
            }
        }
    }

    /// Whether loop `id` walks along an array by a run-time number of bytes, as over a Fortran pointer, and
    /// the source has no other loop for contiguous data.
    pub fn has_byte_stride(&self, id: LoopId) -> bool {
        self.translation.byte_strided_loops.contains(&id)
    }

    /// The values that its model takes as parameters. They need not be operands of its instructions.
    pub fn inputs(&self) -> impl Iterator<Item = ValueId> {
        let params = (self.translation.params.iter()).zip(&self.translation.param_values);
        params
            .filter(|(param, _)| matches!(param.source, ParamSource::Input(_)))
            .filter_map(|(_, value)| *value)
    }

    /// The [inputs](Self::inputs) that the region `other` computes.
    pub(super) fn inputs_from(
        &self,
        function: &Function,
        other: &Region,
    ) -> impl Iterator<Item = ValueId> {
        self.inputs()
            .filter(|&value| (function[value].block).is_some_and(|block| other.cfg.contains(block)))
    }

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

impl Detection {
    /// A result that holds the function but no region, for when detection is skipped.
    pub fn without_regions(host: &Host) -> Detection {
        Detection {
            function: Rc::new(host.read()),
            regions: Vec::new(),
            rejections: Vec::new(),
        }
    }

    /// The result for a function that `option` keeps Lory away from.
    pub fn excluded(host: &Host, option: &'static str) -> Detection {
        let function = Rc::new(host.read());
        let nests = function.outermost_loops();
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
        (self.regions.iter())
            .flat_map(|reader| reader.inputs_from(&self.function, region))
            .collect()
    }
}
