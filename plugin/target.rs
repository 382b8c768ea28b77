//! Describes LLVM's target to the phases that know nothing of LLVM, and decides what new code may call.

use llvm::Host;
use lory_codegen::{Architecture, Binding};

/// By a part of the triple, the systems that have a C library, and its function for the address of `errno`.
const ERRNO_FUNCTIONS: [(&str, &str); 12] = [
    ("android", "__errno"),
    ("linux", "__errno_location"),
    ("apple", "__error"),
    ("freebsd", "__error"),
    ("netbsd", "__errno"),
    ("openbsd", "__errno"),
    ("solaris", "___errno"),
    ("cygnus", "__errno"),
    ("windows", "_errno"),
    ("fuchsia", "__errno_location"),
    ("wasi", "__errno_location"),
    ("emscripten", "__errno_location"),
];

/// Processors whose functions cannot take any number of arguments and return a structure.
const WITHOUT_CALLS: [&str; 3] = ["bpf", "spir", "dxil"];

/// Whether the new loops can be a function of their own.
pub fn can_outline(target: &llvm::Target) -> bool {
    !WITHOUT_CALLS
        .iter()
        .any(|processor| target.triple.starts_with(processor))
}

pub fn codegen_target(host: &Host) -> lory_codegen::Target {
    let (target, surroundings) = (host.target(), host.surroundings());
    let names = |part: &str| target.triple.contains(part);
    let processor = target.triple.split('-').next();
    let errno_function = ERRNO_FUNCTIONS
        .iter()
        .find(|(system, _)| names(system))
        .map(|&(_, name)| name);
    // A module that defines `malloc` or `free` is an allocator, or means something else by them.
    let may_call_library = errno_function.is_some_and(|errno| {
        ![errno, "malloc", "free"]
            .iter()
            .any(|name| host.redefines(name))
    }) && !surroundings.is_system_code
        && !surroundings.must_not_block;
    // Only the linker knows whether a program has a C library, and in ELF a weak reference asks it. Elsewhere
    // hosted C has one by definition, and on Apple's systems every program, but Rust may be `no_std`.
    let can_tell_if_linked = surroundings.is_elf || !surroundings.is_rust || names("apple");
    lory_codegen::Target {
        architecture: match processor {
            Some("x86_64") => Architecture::X86_64,
            Some("aarch64" | "arm64") => Architecture::AArch64,
            _ => Architecture::Other,
        },
        is_linux: names("linux"),
        errno_function: errno_function.unwrap_or_default(),
        pointer_bytes: target.pointer_bytes,
        masked_words: target.masked_words,
        masked_bytes: target.masked_bytes,
        has_avx512: target.masked_bytes
            && matches!(
                processor,
                Some("x86_64" | "i386" | "i486" | "i586" | "i686")
            ),
        has_heap: may_call_library && target.has_heap && can_tell_if_linked,
        heap_binding: if surroundings.is_elf {
            Binding::Weak
        } else {
            Binding::Strong
        },
        has_threads: may_call_library && !names("wasm"),
        has_fork: !names("windows") && !names("fuchsia"),
    }
}
