//! What code costs on the target, in TargetTransformInfo's units of reciprocal throughput, where a plain
//! instruction is one. The safety argument is `host`'s.

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use crate::{Function, Host, NaturalLoopId, ValueId, ffi};

/// The cost of one vector load or store that is masked, scalarized or interleaved.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct AccessCosts {
    pub masked: u32,
    pub by_lane: u32,
    /// For one field of structures that have two, three and four, if all are accessed.
    pub interleaved: [u32; 3],
}

unsafe extern "C" {
    fn lory_access_costs(
        host: &ffi::Host,
        is_store: bool,
        bits: u32,
        lanes: u32,
        out: &mut AccessCosts,
    );
    fn lory_operation_cost(host: &ffi::Host, instruction: LLVMValueRef, lanes: u32) -> u32;
    fn lory_safe_vector_bits(host: &ffi::Host, header: LLVMBasicBlockRef) -> u64;
}

impl Host {
    pub fn load_costs(&self, element_bytes: u32, lanes: u32) -> AccessCosts {
        self.access_costs(false, element_bytes, lanes)
    }

    pub fn store_costs(&self, element_bytes: u32, lanes: u32) -> AccessCosts {
        self.access_costs(true, element_bytes, lanes)
    }

    fn access_costs(&self, is_store: bool, element_bytes: u32, lanes: u32) -> AccessCosts {
        assert!(element_bytes.is_power_of_two() && lanes > 1);
        let mut costs = AccessCosts::default();
        unsafe { lory_access_costs(self.raw(), is_store, 8 * element_bytes, lanes, &mut costs) };
        costs
    }

    /// Of an instruction that has a vector form, on `lanes` elements at once.
    pub fn operation_cost(&self, function: &Function, instruction: ValueId, lanes: u32) -> u32 {
        assert!(function[instruction].block.is_some() && function[instruction].flags.widens);
        unsafe { lory_operation_cost(self.raw(), function.raw_values[instruction.0], lanes) }
    }

    /// The widest vector that LoopAccessAnalysis, by which LLVM's vectorizer judges memory, allows a loop. Zero for
    /// none, as for any loop that holds another.
    pub fn safe_vector_bits(&self, function: &Function, id: NaturalLoopId) -> u64 {
        unsafe { lory_safe_vector_bits(self.raw(), function.raw_blocks[function[id].header.0]) }
    }
}
