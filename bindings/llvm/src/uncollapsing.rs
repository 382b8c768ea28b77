//! Turns a loop that takes its counter apart by divisions into a nest. The safety argument is `host`'s.

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use crate::{BlockHandle, Function, Host, NaturalLoopId, Opcode, Text, ValueId, ffi};

/// The start of a shorter row costs more than its divisions.
const LEAST_RADIX: u32 = 4;
/// A shorter loop does not repay the divisions that find its whole rows.
const LEAST_LENGTH: u32 = 24;

/// An instruction whose value is the digits `first..=last` of a mixed-radix counter. Digit 0 is the highest: for
/// `t = (i * m + j) * n + k`, `t / n` is the digits 0 to 1, and `t % n` is digit 2.
#[derive(Clone, Copy, Debug)]
pub struct Digits {
    pub value: ValueId,
    pub first: u32,
    pub last: u32,
}

/// A loop that stands for a nest.
#[derive(Clone, Debug)]
pub struct Collapse {
    pub at: NaturalLoopId,
    /// The first is the counter itself. All have its type.
    pub parts: Vec<Digits>,
    /// Values from before the loop, one for each digit but the highest.
    pub divisors: Vec<ValueId>,
    /// Each divisor is the weight of the digit before its own, and not its radix.
    pub are_weights: bool,
}

#[repr(C)]
struct RawDigits(LLVMValueRef, u32, u32);

#[repr(C)]
struct RawCollapse<'a> {
    header: LLVMBasicBlockRef,
    parts: *const RawDigits,
    part_count: usize,
    divisors: *const LLVMValueRef,
    divisor_count: usize,
    are_weights: bool,
    least_radix: u32,
    least_length: u32,
    done_property: Text<'a>,
}

unsafe extern "C" {
    fn lory_divides_in_loop(host: &ffi::Host) -> bool;
    fn lory_counts_iterations(
        host: &ffi::Host,
        header: LLVMBasicBlockRef,
        counter: LLVMValueRef,
    ) -> bool;
    fn lory_uncollapse(host: &ffi::Host, collapse: &RawCollapse) -> LLVMBasicBlockRef;
}

impl Host {
    /// A quick test, which holds for each function with a collapsed loop.
    pub fn divides_in_loop(&self) -> bool {
        unsafe { lory_divides_in_loop(self.raw()) }
    }

    /// Whether the integer `counter` rises by one in loop `id`, whose length is known when it starts.
    pub fn counts_iterations(
        &self,
        function: &Function,
        id: NaturalLoopId,
        counter: ValueId,
    ) -> bool {
        let header = function.raw_blocks[function[id].header.0];
        unsafe { lory_counts_iterations(self.raw(), header, function.raw_values[counter.0]) }
    }

    /// Puts a nest in the loop for its whole rows, and marks what is left of the loop
    /// with `done_property`. Returns the nest's header.
    pub fn uncollapse(
        &self,
        function: Function,
        collapse: &Collapse,
        done_property: &str,
    ) -> BlockHandle {
        let blocks = function[collapse.at].blocks.iter().copied();
        let is_plain = |block| {
            matches!(
                function[function.terminator(block)].opcode,
                Opcode::Branch | Opcode::Switch(_)
            )
        };
        assert!(blocks.chain(function.entries(collapse.at)).all(is_plain));
        assert!(self.counts_iterations(&function, collapse.at, collapse.parts[0].value));
        let raw = |value: ValueId| function.raw_values[value.0];
        let parts: Vec<_> = (collapse.parts.iter())
            .map(|part| RawDigits(raw(part.value), part.first, part.last))
            .collect();
        let divisors: Vec<_> = collapse.divisors.iter().copied().map(raw).collect();
        let collapse = RawCollapse {
            header: function.raw_blocks[function[collapse.at].header.0],
            parts: parts.as_ptr(),
            part_count: parts.len(),
            divisors: divisors.as_ptr(),
            divisor_count: divisors.len(),
            are_weights: collapse.are_weights,
            least_radix: LEAST_RADIX,
            least_length: LEAST_LENGTH,
            done_property: Text::new(done_property),
        };
        BlockHandle(unsafe { lory_uncollapse(self.raw(), &collapse) })
    }
}
