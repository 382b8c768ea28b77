//! The target and the options, as all phases of code generation see them.

use lory_scop::Type;

/// What code generation knows of the target.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub architecture: Architecture,
    pub is_linux: bool,
    /// The C library's function that returns the address of `errno`.
    pub errno_function: &'static str,
    pub pointer_bytes: u32,
    /// There are masked loads and stores of 32- and 64-bit elements.
    pub masked_words: bool,
    pub masked_bytes: bool,
    pub has_avx512: bool,
    /// `malloc` and `free` are harmless here.
    pub has_heap: bool,
    /// How those two and `errno_function` are declared.
    pub heap_binding: Binding,
    /// An OpenMP runtime may be called.
    pub has_threads: bool,
    pub has_fork: bool,
}

impl Target {
    /// With AVX-512, LLVM 22 writes too many bytes for a store that truncates and whose mask is a constant with
    /// one lane set. The mask is hidden in a 64-bit integer, so it must fit in one.
    pub fn must_hide_mask(self, stored: Type, mask_lanes: u32) -> bool {
        self.has_avx512 && matches!(stored, Type::Int(..64)) && mask_lanes <= 64
    }
}

/// What becomes of a program that lacks a function of the C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// It does not link.
    Strong,
    /// The function's address is null.
    Weak,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Leave out the bounds and guards that the run-time check makes needless.
    pub use_context: bool,
    /// What a thread may take of the heap.
    pub max_added_bytes: u64,
    /// The program says whether each check passed.
    pub print_checks: bool,
    /// The program reports each region's cycles and entries when it ends.
    pub monitor: bool,
    /// The program prints each statement instance that the new loops run.
    pub trace_statements: bool,
    /// The check makes its tests one by one, and each way to fail has a block for a profiler's probe.
    pub tells_failures_apart: bool,
    pub threads: Threads,
}

#[derive(Clone, Copy, Debug)]
pub enum Architecture {
    X86_64,
    AArch64,
    Other,
}

#[derive(Clone, Debug)]
pub struct Threads {
    pub backend: Backend,
    /// Zero leaves it to the runtime.
    pub count: u16,
    /// In place of the choice for each loop.
    pub scheduling: Option<Scheduling>,
    pub chunk_size: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    Gnu,
    Llvm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduling {
    Static,
    Dynamic,
    Guided,
    Runtime,
}

impl Target {
    pub(crate) fn has_masks(self, element_bytes: u32) -> bool {
        if element_bytes >= 4 {
            self.masked_words
        } else {
            self.masked_bytes
        }
    }
}
