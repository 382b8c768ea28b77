//! What the target and its C library offer. The safety argument is `host`'s.

use crate::Host;
use crate::ffi::{self, Text};

#[derive(Clone, Debug)]
pub struct Target {
    pub triple: String,
    pub cpu: String,
    pub vector_bits: u32,
    pub vector_registers: u32,
    pub pointer_bytes: u32,
    /// There are masked loads and stores of 32- and 64-bit elements.
    pub masked_words: bool,
    pub masked_bytes: bool,
    /// TargetLibraryInfo has `malloc` and `free`.
    pub has_heap: bool,
}

/// What the module tells of where a function runs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Surroundings {
    pub is_elf: bool,
    pub is_rust: bool,
    /// It is compiled as kernels and firmware are.
    pub is_system_code: bool,
    /// It is, or is called by, an allocator, a real-time function, or a handler of signals or interrupts.
    pub must_not_block: bool,
}

#[repr(C)]
#[derive(Default)]
struct RawTarget {
    triple: Text<'static>,
    cpu: Text<'static>,
    vector_bits: u32,
    vector_registers: u32,
    pointer_bytes: u32,
    masked_words: bool,
    masked_bytes: bool,
    has_heap: bool,
}

unsafe extern "C" {
    fn lory_target(host: &ffi::Host, out: &mut RawTarget);
    fn lory_surroundings(host: &ffi::Host, out: &mut Surroundings);
    fn lory_redefines(host: &ffi::Host, name: &Text) -> bool;
}

impl Host {
    pub fn surroundings(&self) -> Surroundings {
        let mut surroundings = Surroundings::default();
        unsafe { lory_surroundings(self.raw(), &mut surroundings) };
        surroundings
    }

    /// Whether the module defines `name`, or declares it otherwise than the C library does.
    pub fn redefines(&self, name: &str) -> bool {
        unsafe { lory_redefines(self.raw(), &Text::new(name)) }
    }

    pub fn target(&self) -> Target {
        let mut raw = RawTarget::default();
        unsafe { lory_target(self.raw(), &mut raw) };
        let RawTarget {
            vector_bits,
            vector_registers,
            pointer_bytes,
            masked_words,
            masked_bytes,
            has_heap,
            ..
        } = raw;
        let (triple, cpu) = (raw.triple.read(), raw.cpu.read());
        Target {
            triple,
            cpu,
            vector_bits,
            vector_registers,
            pointer_bytes,
            masked_words,
            masked_bytes,
            has_heap,
        }
    }
}
