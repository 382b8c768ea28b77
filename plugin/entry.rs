//! The functions that `register.cpp` calls. No panic gets past them.
#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::rc::Rc;

use llvm::{Host, Text, version};

use crate::passes::Treatment;
use crate::stages::{Asts, Deps, Detected, Scops, Stage};
use crate::{failure, options, passes};

#[repr(u32)]
#[derive(Clone, Copy)]
pub enum StageId {
    Detect,
    Scops,
    Deps,
    Ast,
}

#[repr(u32)]
#[allow(dead_code, reason = "the C++ side makes these")]
enum Transform {
    Prepare,
    DemotePhis,
    Codegen,
}

/// LLVM's `PassPluginLibraryInfo`, which the C++ side fills.
#[repr(C)]
struct PluginInfo([usize; version::PLUGIN_INFO_WORDS]);

/// What the pass manager caches: a stage's result, or nothing if computing it panicked.
type Cached = Option<Rc<dyn Any>>;

unsafe extern "C" {
    fn lory_add_option(name: &Text, help: &Text, is_flag: bool);
    fn lory_reject_option(option: *mut c_void, message: &Text);
    fn lory_result(host: &Host, stage: StageId) -> *const c_void;
    fn lory_plugin_info(out: *mut PluginInfo, version: *const c_char);
}

/// The result of an analysis, through the pass manager's cache.
pub fn cached<S: Stage>(host: &Host) -> Option<Rc<S>> {
    // SAFETY: the pass manager returns what `lory_analyze` gave it, and keeps it while we clone it.
    let result = unsafe { &*lory_result(host, S::ID).cast::<Cached>() };
    result.clone()?.downcast().ok()
}

/// It ends the process, since not even the size of `PluginInfo` is the same in another version.
fn refuse_other_llvm() {
    let (own, host) = (version::BUILT_FOR, version::of_host());
    if host != own {
        let mend = match host {
            19 => ", or build Lory with `--features llvm19`",
            22 => ", or build Lory without `--features llvm19`",
            _ => "",
        };
        eprintln!(
            "error: this build of Lory needs LLVM {own}, but the compiler has LLVM {host}; use clang-{own}{mend}"
        );
        std::process::exit(1);
    }
}

/// clang 19 reads its options before it asks for a pass, so they are declared as the library is loaded.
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
extern "C" fn lory_explain(host: &Host) {
    failure::contain(host, || passes::explain(host));
}

#[unsafe(no_mangle)]
extern "C" fn lory_analyze(host: &Host, stage: StageId) -> *mut Cached {
    fn run<S: Stage>(host: &Host) -> Cached {
        Some(Rc::new(failure::contain(host, || {
            S::compute(host, options::get(host)?)
        })??))
    }
    Box::into_raw(Box::new(match stage {
        StageId::Detect => run::<Detected>(host),
        StageId::Scops => run::<Scops>(host),
        StageId::Deps => run::<Deps>(host),
        StageId::Ast => run::<Asts>(host),
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lory_drop_result(result: *mut Cached) {
    // SAFETY: it came from `lory_analyze`, and the pass manager drops it once.
    drop(unsafe { Box::from_raw(result) });
}

#[unsafe(no_mangle)]
extern "C" fn lory_print(host: &Host, stage: StageId) {
    failure::contain(host, || {
        let text = match stage {
            StageId::Detect => passes::printed::<Detected>(host),
            StageId::Scops => passes::printed::<Scops>(host),
            StageId::Deps => passes::printed::<Deps>(host),
            StageId::Ast => passes::printed::<Asts>(host),
        };
        eprint!("{}", text.unwrap_or_default());
    });
}

#[unsafe(no_mangle)]
extern "C" fn lory_transform(host: &Host, transform: Transform) -> bool {
    let run = || match transform {
        Transform::Prepare => lory_analysis::prepare(host),
        // In this order, so that the new stack slots join the others.
        Transform::DemotePhis => lory_analysis::demote_phis(host) | lory_analysis::prepare(host),
        Transform::Codegen => passes::generate_code(host).is_some(),
    };
    // After a panic, nothing that is cached may be trusted.
    failure::contain(host, run).unwrap_or(true)
}
