//! The version of LLVM that the plugin is built for. `bridge/versions.h` has the differences in C++.

use inkwell::llvm_sys::core::LLVMGetVersion;

pub const BUILT_FOR: u32 = if cfg!(feature = "llvm19") { 19 } else { 22 };
/// The size of LLVM's `PassPluginLibraryInfo`.
pub const PLUGIN_INFO_WORDS: usize = if BUILT_FOR >= 22 { 5 } else { 4 };

/// The major version of the LLVM that has loaded the plugin.
pub fn of_host() -> u32 {
    let mut major = 0;
    // SAFETY: it writes through the pointers that are not null.
    unsafe { LLVMGetVersion(&mut major, std::ptr::null_mut(), std::ptr::null_mut()) };
    major
}
