//! Iteration domains.

use isl::Set;
use lory_scop::{Cond, LoopId, Spaces, counters};

use super::params::Params;

/// The iterations in which something happens.
#[derive(Clone, Debug)]
pub struct Domain {
    pub loops: Vec<LoopId>,
    pub set: Set,
}

impl Domain {
    /// The one iteration outside all loops, without a condition.
    pub fn everywhere(spaces: &Spaces) -> isl::Result<Domain> {
        Ok(Domain {
            loops: Vec::new(),
            set: spaces.universe(0)?,
        })
    }

    /// The iterations in which `condition` holds too.
    pub fn restricted(&self, params: &mut Params, condition: &Cond) -> isl::Result<Domain> {
        if condition.is_true() {
            return Ok(self.clone());
        }
        let linear = params.linearize_condition(condition)?;
        let set = params
            .spaces
            .restrict(&self.set, &counters(&self.loops), &linear)?
            .coalesce()?;
        Ok(Domain {
            loops: self.loops.clone(),
            set,
        })
    }

    /// This domain with one more loop, which is not bounded yet.
    pub fn nested(&self, id: LoopId) -> isl::Result<Domain> {
        Ok(Domain {
            loops: [&self.loops[..], &[id]].concat(),
            set: self.set.clone().add_dims(isl::Dim::Set, 1)?,
        })
    }
}
