//! The files that options ask for.

use std::hash::Hasher;
use std::path::Path;

use llvm::Host;

/// Leaves room for a region's name and a postfix within the 255 bytes that file systems allow.
const MAX_FUNCTION_BYTES: usize = 140;

/// `name` as part of a file name, in at most `limit` bytes. Where it has to change, a hash keeps it distinct.
pub fn safe_name(name: &str, limit: usize) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_.-%$".contains(c);
    if name.len() <= limit && name.chars().all(is_safe) {
        return name.into();
    }
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(name.as_bytes());
    let suffix = format!("-{:016x}", hasher.finish());
    let start = name
        .chars()
        .map(|c| if is_safe(c) { c } else { '_' })
        .take(limit - suffix.len());
    start.chain(suffix.chars()).collect()
}

pub fn function_part(function: &str) -> String {
    safe_name(function, MAX_FUNCTION_BYTES)
}

/// Says so on standard error, or fails the compilation.
pub fn write(host: &Host, path: &Path, text: &str) {
    match std::fs::write(path, text) {
        Ok(()) => eprintln!("lory: wrote {}", path.display()),
        Err(error) => host.error(&format!("lory: cannot write {}: {error}", path.display())),
    }
}
