//! Describes LLVM's target to the phases that know nothing of LLVM.

use lory_codegen::Architecture;

pub fn codegen_target(target: &llvm::Target) -> lory_codegen::Target {
    let names = |part: &str| target.triple.contains(part);
    let processor = target.triple.split('-').next();
    lory_codegen::Target {
        architecture: match processor {
            Some("x86_64") => Architecture::X86_64,
            Some("aarch64" | "arm64") => Architecture::AArch64,
            _ => Architecture::Other,
        },
        is_linux: names("linux"),
        errno_function: match () {
            _ if names("apple") || names("freebsd") => "__error",
            _ if names("android") || names("netbsd") || names("openbsd") => "__errno",
            _ if names("windows") => "_errno",
            _ => "__errno_location",
        },
        pointer_bytes: target.pointer_bytes,
        masked_words: target.masked_words,
        masked_bytes: target.masked_bytes,
        has_avx512: target.masked_bytes
            && matches!(processor, Some("x86_64" | "i386" | "i486" | "i586" | "i686")),
        has_heap: target.has_heap,
    }
}
