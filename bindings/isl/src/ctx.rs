//! The context: its lifetime, its operation budget and its error state.

use std::fmt;
use std::ptr::NonNull;
use std::rc::Rc;

use isl_sys as sys;

use crate::convert::copy_text;
use crate::{Error, Result};

/// An isl context. Clones share it, and it lives until its last handle and object are gone.
#[derive(Clone)]
pub struct Ctx(Rc<Owner>);

/// Holds a live context, which is all that the calls in this file need to be sound.
struct Owner(NonNull<sys::isl_ctx>);

impl Drop for Owner {
    fn drop(&mut self) {
        // If isl lost an object on an error path, this leaks the context rather than freeing it.
        unsafe { sys::isl_ctx_free(self.0.as_ptr()) }
    }
}

impl Ctx {
    /// A context without a budget, which prints nothing.
    pub fn new() -> Self {
        let raw = NonNull::new(unsafe { sys::isl_ctx_alloc() })
            .expect("out of memory for an isl context");
        unsafe {
            sys::isl_options_set_on_error(raw.as_ptr(), sys::ISL_ON_ERROR_CONTINUE.cast_signed())
        };
        Self(Rc::new(Owner(raw)))
    }

    /// Starts counting operations afresh, with zero meaning no limit.
    ///
    /// From the call that reaches the limit until the next budget, all calls fail with
    /// [`Error::Budget`]. Objects can still be cloned, formatted and dropped.
    pub fn set_budget(&self, max_operations: u64) {
        unsafe {
            sys::isl_ctx_set_max_operations(self.as_raw(), max_operations);
            sys::isl_ctx_reset_operations(self.as_raw());
            sys::isl_ctx_reset_error(self.as_raw());
        }
    }

    /// The operations spent since the budget was last set.
    pub fn operations(&self) -> u64 {
        unsafe { sys::lory_ctx_get_operations(self.as_raw()) }
    }

    /// Fails at once if the budget is all but sure to run out: `done` of `all` similar steps have used a fair share
    /// of it, and at that pace the rest would take it several times over.
    pub fn keep_pace(&self, done: usize, all: usize) -> Result<()> {
        let (spent, limit) = (u128::from(self.operations()), u128::from(self.limit()));
        let is_hopeless = 10 * spent > limit && spent * all as u128 > 3 * limit * done as u128;
        if limit != 0 && is_hopeless {
            Err(Error::Budget)
        } else {
            Ok(())
        }
    }

    /// How many C objects refer to the context, for finding leaks.
    pub fn live_objects(&self) -> usize {
        unsafe { sys::lory_ctx_get_references(self.as_raw()) as usize }
    }

    pub(crate) fn as_raw(&self) -> *mut sys::isl_ctx {
        self.0.0.as_ptr()
    }

    /// The context of a call with several objects. isl does not check that they agree.
    pub(crate) fn shared_with(&self, others: &[&Ctx]) -> Result<Ctx> {
        if others.iter().all(|other| Rc::ptr_eq(&self.0, &other.0)) {
            Ok(self.clone())
        } else {
            Err(Error::failed("the arguments belong to different contexts"))
        }
    }

    /// Reports and clears the error of the call just made.
    ///
    /// Exhaustion is read from the count, not the error code: isl may overwrite the code while it
    /// unwinds, or take a failed step for an answer and return a plausible result.
    pub(crate) fn check(&self) -> Result<()> {
        let limit = self.limit();
        if limit != 0 && self.operations() >= limit {
            return Err(Error::Budget);
        }
        unsafe {
            if sys::isl_ctx_last_error(self.as_raw()) == sys::isl_error_none {
                return Ok(());
            }
            let message = copy_text(sys::isl_ctx_last_error_msg(self.as_raw()));
            sys::isl_ctx_reset_error(self.as_raw());
            Err(Error::Failed(
                message.unwrap_or_else(|| "unknown error".to_owned()),
            ))
        }
    }

    /// Runs `work` outside the budget, so that it neither fails for it nor changes what is left.
    pub(crate) fn unmetered<T>(&self, work: impl FnOnce() -> T) -> T {
        let (limit, spent) = (self.limit(), self.operations());
        self.set_budget(0);
        let result = work();
        self.set_budget(limit);
        unsafe { sys::lory_ctx_set_operations(self.as_raw(), spent) };
        result
    }

    fn limit(&self) -> u64 {
        unsafe { sys::isl_ctx_get_max_operations(self.as_raw()) }
    }
}

impl Default for Ctx {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Ctx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ctx")
            .field("operations", &self.operations())
            .field("budget", &self.limit())
            .finish()
    }
}
