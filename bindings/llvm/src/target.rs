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
    /// `malloc` and `free` may be called.
    pub has_heap: bool,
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
}

impl Host {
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
