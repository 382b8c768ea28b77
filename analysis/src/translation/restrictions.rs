//! How a translation fails, and what the next attempt then does without.
//!
//! Translation is optimistic: it hoists each load that looks invariant, and takes each large constant stride
//! for a row. A later step may find that the run-time check could not cover that.

use std::collections::HashSet;

use llvm::{Function, Opcode, ValueId};

use crate::Rejection;
use crate::root_cause::{HoistObstacle, PinnedLoad};

pub enum Failure {
    Rejected(Rejection),
    /// Try again with this load left in the nest.
    PinLoad(ValueId, HoistObstacle),
    /// Try again with the array at this base pointer left in one piece.
    KeepFlat(ValueId),
}

impl<T: Into<Rejection>> From<T> for Failure {
    fn from(rejection: T) -> Failure {
        Failure::Rejected(rejection.into())
    }
}

#[derive(Default)]
pub struct Restrictions {
    /// In the order in which they were found.
    pub pinned_loads: Vec<PinnedLoad>,
    /// Base pointers whose constant strides and offsets do not form rows or fields.
    pub flat_bases: HashSet<ValueId>,
}

impl Restrictions {
    /// Pins `load`, and every other load through the same pointer.
    pub fn pin(&mut self, function: &Function, load: ValueId, obstacle: HoistObstacle) {
        let users = function[function[load].operands[0]].users.iter();
        let loads = users.filter(|&&user| matches!(function[user].opcode, Opcode::Load { .. }));
        self.pinned_loads
            .extend(loads.map(|&load| PinnedLoad { load, obstacle }));
    }
}
