//! Describes LLVM's target to the cost model.

use lory_optimizer::{CacheSizes, Machine};

use crate::options::Options;

impl Options {
    pub fn machine(&self, target: &llvm::Target) -> Machine {
        let known = CacheSizes::of_cpu(&target.cpu);
        let caches = CacheSizes {
            level1: self.level1_bytes.unwrap_or(known.level1),
            level2: self.level2_bytes.unwrap_or(known.level2),
        };
        let llvm::Target { vector_registers, masked_bytes, has_heap, .. } = *target;
        Machine { vector_bytes: target.vector_bits / 8, vector_registers, masked_bytes, caches, has_heap }
    }
}
