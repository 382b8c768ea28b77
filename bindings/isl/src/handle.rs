//! Ownership of one isl object.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::Ctx;

/// A C type of isl's, with the functions that add and remove a reference to a live object.
pub(crate) trait Raw {
    const COPY: unsafe extern "C" fn(*mut Self) -> *mut Self;
    const FREE: unsafe extern "C" fn(*mut Self) -> *mut Self;
}

/// One reference to an object, and one to its context. Fields drop in order, so the context goes last.
pub(crate) struct Handle<T: Raw> {
    object: Reference<T>,
    ctx: Ctx,
}

struct Reference<T: Raw>(NonNull<T>);

impl<T: Raw> Drop for Reference<T> {
    fn drop(&mut self) {
        // SAFETY: this reference is ours, and `Handle::into_raw` skips the drop when it gives it away.
        unsafe { T::FREE(self.0.as_ptr()) };
    }
}

impl<T: Raw> Handle<T> {
    /// # Safety
    /// `raw` must be null, or an object of `ctx` whose reference the caller gives up.
    pub(crate) unsafe fn adopt(ctx: &Ctx, raw: *mut T) -> Option<Self> {
        NonNull::new(raw).map(|raw| Self {
            object: Reference(raw),
            ctx: ctx.clone(),
        })
    }

    pub(crate) fn ctx(&self) -> &Ctx {
        &self.ctx
    }

    pub(crate) fn as_raw(&self) -> *mut T {
        self.object.0.as_ptr()
    }

    /// Gives up the reference. The caller must keep the context alive while the object is in use.
    pub(crate) fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self.object).0.as_ptr()
    }
}

impl<T: Raw> Clone for Handle<T> {
    fn clone(&self) -> Self {
        // SAFETY: the object is live, and copying gives a new reference or null.
        let copy = || unsafe { Self::adopt(&self.ctx, T::COPY(self.as_raw())) };
        // A few types are copied deeply, which an exhausted budget refuses.
        copy()
            .or_else(|| self.ctx.unmetered(copy))
            .expect("out of memory for a copy of an isl object")
    }
}
