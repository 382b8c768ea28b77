//! Turns panics into messages.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use llvm::Host;

thread_local! {
    static LATEST: RefCell<String> = const { RefCell::new(String::new()) };
}

/// The plugin has its own copy of the standard library, so this changes nothing for a Rust host.
pub fn install_hook() {
    panic::set_hook(Box::new(|info| {
        log::error!("{info}\n{}", std::backtrace::Backtrace::capture());
        LATEST.set(info.to_string().replace('\n', " "));
    }));
}

pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| LATEST.take())
}

pub fn warn(host: &Host, panic: &str) {
    let name = host.name();
    host.warn(&format!(
        "lory: left loops of '{name}' as they were, since it {panic}"
    ))
}

pub fn catch_and_warn<T>(host: &Host, work: impl FnOnce() -> T) -> Result<T, String> {
    catch(work).inspect_err(|panic| warn(host, panic))
}

pub fn contain<T>(host: &Host, work: impl FnOnce() -> T) -> Option<T> {
    catch_and_warn(host, work).ok()
}
