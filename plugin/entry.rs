//! The functions that `register.cpp` calls. No panic gets past them.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::rc::Rc;

use llvm::version::{self, HostLlvm};
use llvm::{Host, Text};
use lory_analysis::Detection;

use crate::analyses::{Analyses, Analysis, AnalysisId, Cached, Deps, Scops};
use crate::driver::Change;
use crate::outcome::FunctionPlan;
use crate::passes::Treatment;
use crate::{failure, link_time, options, passes};

/// The major version of the LLVM whose headers the C++ side was compiled with.
const BUILT_FOR: u32 = match u32::from_str_radix(env!("BUILT_FOR_LLVM"), 10) {
    Ok(major) => major,
    Err(_) => panic!("the build script writes a number"),
};

#[repr(u32)]
#[allow(dead_code, reason = "the C++ side makes these")]
enum Transform {
    Prepare,
    DemotePhis,
    Codegen,
    Expose,
    Hold,
    Release,
}

/// LLVM's `PassPluginLibraryInfo`, which the C++ side fills.
#[repr(C)]
struct PluginInfo([usize; version::plugin_info_words(BUILT_FOR)]);

unsafe extern "C" {
    fn lory_add_option(name: &Text, help: &Text, is_flag: bool);
    fn lory_reject_option(option: *mut c_void, message: &Text);
    fn lory_result(host: &Host, analysis: AnalysisId) -> *const c_void;
    fn lory_plugin_info(out: *mut PluginInfo, version: *const c_char);
}

fn analyses(host: &Host) -> Analyses<'_> {
    fn look_up(host: &Host, analysis: AnalysisId) -> Cached {
        // SAFETY: the pass manager returns what `lory_analyze` gave it, and keeps it meanwhile.
        unsafe { &*lory_result(host, analysis).cast::<Cached>() }.clone()
    }
    Analyses { host, look_up }
}

/// It ends the process, since not even the size of `PluginInfo` is the same in another version.
fn refuse_other_llvm() {
    let compiler_has = match version::of_host() {
        HostLlvm::Release(major) if major == BUILT_FOR => return,
        HostLlvm::Release(major) => format!("LLVM {major}"),
        HostLlvm::OtherAssertions => "an LLVM with other settings for assertions".into(),
        HostLlvm::Unknown => "one that is older than 16 or exports no symbols".into(),
    };
    eprintln!(
        "error: this build of Lory needs LLVM {BUILT_FOR}, but the compiler has {compiler_has}; use clang-{BUILT_FOR}, \
         or `lory cc`, which finds the right pair"
    );
    std::process::exit(1);
}

/// Before version 22, clang reads its options before it asks for a pass, so they are declared as the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = start;

extern "C" fn start() {
    refuse_other_llvm();
    failure::install_hook();
    drop(env_logger::try_init_from_env(
        env_logger::Env::new().filter_or("LORY_LOG", "off"),
    ));
    for option in options::declared() {
        // SAFETY: the texts are static.
        unsafe {
            lory_add_option(
                &Text::new(&option.name),
                &Text::new(&option.help),
                option.is_flag,
            )
        }
    }
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the C++ side writes the whole structure, and the version is a static C string.
    unsafe {
        lory_plugin_info(
            info.as_mut_ptr(),
            concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        );
        info.assume_init()
    }
}

#[unsafe(no_mangle)]
extern "C" fn lory_set_option(name: &Text, value: &Text, option: *mut c_void) {
    if let Err(message) = failure::catch(|| options::set(&name.read(), &value.read())).flatten() {
        // SAFETY: `option` is the one being parsed.
        unsafe { lory_reject_option(option, &Text::new(&message)) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn lory_treatment(host: &Host) -> Treatment {
    failure::contain(host, || passes::treatment(host)).unwrap_or(Treatment::Skip)
}

#[unsafe(no_mangle)]
extern "C" fn lory_vectorize_bodies(host: &Host) -> Change {
    failure::contain(host, || passes::vectorize_bodies(analyses(host))).unwrap_or(Change::Edited)
}

#[unsafe(no_mangle)]
extern "C" fn lory_analyze(host: &Host, analysis: AnalysisId) -> *mut Cached {
    fn run<A: Analysis>(host: &Host) -> Cached {
        let compute = || A::compute(analyses(host), options::get(host)?);
        Some(Rc::new(failure::contain(host, compute)??))
    }
    Box::into_raw(Box::new(match analysis {
        AnalysisId::Detect => run::<Detection>(host),
        AnalysisId::Scops => run::<Scops>(host),
        AnalysisId::Deps => run::<Deps>(host),
        AnalysisId::Ast => run::<FunctionPlan>(host),
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lory_drop_result(result: *mut Cached) {
    // SAFETY: it came from `lory_analyze`, and the pass manager drops it once.
    drop(unsafe { Box::from_raw(result) });
}

#[unsafe(no_mangle)]
extern "C" fn lory_print(host: &Host, analysis: AnalysisId) {
    let print = match analysis {
        AnalysisId::Detect => passes::print::<Detection>,
        AnalysisId::Scops => passes::print::<Scops>,
        AnalysisId::Deps => passes::print::<Deps>,
        AnalysisId::Ast => passes::print::<FunctionPlan>,
    };
    failure::contain(host, || print(analyses(host)));
}

#[unsafe(no_mangle)]
extern "C" fn lory_transform(host: &Host, transform: Transform) -> Change {
    let edited = |has_changed| {
        if has_changed {
            Change::Edited
        } else {
            Change::None
        }
    };
    let run = || match transform {
        Transform::Prepare => edited(lory_analysis::prepare(host)),
        // In this order, so that the new stack slots join the others.
        Transform::DemotePhis => {
            edited(lory_analysis::demote_phis(host) | lory_analysis::prepare(host))
        }
        Transform::Expose => edited(passes::expose(host)),
        Transform::Hold => edited(passes::hold(host)),
        Transform::Release => edited(link_time::release(host)),
        Transform::Codegen => passes::generate_code(analyses(host)),
    };
    // After a panic, nothing that is cached may be trusted.
    failure::contain(host, run).unwrap_or(Change::Edited)
}
