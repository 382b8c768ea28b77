//! The IR that one translation reads, and never changes.

use llvm::{BlockId, Function, Host, ValueId, ValueType};
use lory_scop::LoopId;

use crate::cfg::RegionCfg;

#[derive(Clone, Copy)]
pub struct RegionIr<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
    pub cfg: &'a RegionCfg,
}

impl RegionIr<'_> {
    /// Whether `value` is an instruction of the region.
    pub fn is_inside(self, value: ValueId) -> bool {
        self.function[value]
            .block
            .is_some_and(|block| self.cfg.contains(block))
    }

    /// The width of an integer. A pointer counts as 64 bits.
    pub fn bits(self, value: ValueId) -> u32 {
        match self.function[value].ty {
            ValueType::Int(bits) => bits,
            _ => 64,
        }
    }

    pub fn header(self, id: LoopId) -> BlockId {
        self.function[self.cfg.loops[id.0]].header
    }
}
