//! What differs between the versions of LLVM, in Rust. `bridge/versions.h` has the differences in C++.

/// The size of LLVM's `PassPluginLibraryInfo`.
pub const fn plugin_info_words(major: u32) -> usize {
    if major >= 22 { 5 } else { 4 }
}

/// The LLVM that has loaded the plugin.
pub enum HostLlvm {
    Release(u32),
    /// Assertions change the layout of LLVM's classes, and the host's setting is not that of the plugin's headers.
    OtherAssertions,
    /// `LLVMGetVersion` came with LLVM 16.
    Unknown,
}

unsafe extern "C" {
    safe fn lory_host_version() -> u32;
    safe fn lory_host_has_same_layouts() -> bool;
}

pub fn of_host() -> HostLlvm {
    match lory_host_version() {
        0 => HostLlvm::Unknown,
        _ if !lory_host_has_same_layouts() => HostLlvm::OtherAssertions,
        major => HostLlvm::Release(major),
    }
}
