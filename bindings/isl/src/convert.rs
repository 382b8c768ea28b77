//! Checked conversions of arguments to C and of results from it.
//!
//! Every result passes through `Ctx::check`, however valid it looks.

use std::ffi::{CStr, CString, c_char, c_int};

use isl_sys as sys;

use crate::handle::{Handle, Raw};
use crate::{Ctx, Error, Result};

/// isl adds and multiplies counts in 32 bits, unchecked. The product of two such sums of three still fits.
const MAX_POSITION: c_int = 15_000;

pub(crate) fn position(value: usize) -> Result<c_int> {
    let position = value
        .try_into()
        .ok()
        .filter(|&position| position <= MAX_POSITION);
    position.ok_or_else(|| Error::failed("position out of range"))
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::failed("text contains a null character"))
}

/// # Safety
/// `raw` must be null or a C string.
pub(crate) unsafe fn copy_text(raw: *const c_char) -> Option<String> {
    (!raw.is_null()).then(|| {
        unsafe { CStr::from_ptr(raw) }
            .to_string_lossy()
            .into_owned()
    })
}

impl Ctx {
    pub(crate) fn checked<T>(&self, value: T) -> Result<T> {
        self.check().map(|()| value)
    }

    /// Some failures, syntax errors among them, leave no error in the context.
    fn present<T>(&self, value: Option<T>) -> Result<T> {
        self.checked(value)?
            .ok_or_else(|| Error::failed("no valid result"))
    }

    pub(crate) fn boolean(&self, raw: sys::isl_bool) -> Result<bool> {
        self.present((raw >= 0).then_some(raw > 0))
    }

    pub(crate) fn status(&self, raw: sys::isl_stat) -> Result<()> {
        self.present((raw >= 0).then_some(()))
    }

    pub(crate) fn size(&self, raw: sys::isl_size) -> Result<usize> {
        self.present(raw.try_into().ok())
    }

    pub(crate) fn variant<T: TryFrom<c_int>>(&self, raw: c_int) -> Result<T> {
        self.present(raw.try_into().ok())
    }

    /// # Safety
    /// `raw` must be null or a C string.
    pub(crate) unsafe fn kept_text(&self, raw: *const c_char) -> Result<Option<String>> {
        self.checked(unsafe { copy_text(raw) })
    }

    /// # Safety
    /// `raw` must be null, or a C string from `malloc` that the caller gives up.
    pub(crate) unsafe fn given_text(&self, raw: *mut c_char) -> Result<String> {
        let text = unsafe { copy_text(raw) };
        unsafe { sys::free(raw.cast()) };
        self.present(text)
    }

    /// # Safety
    /// As for `Handle::adopt`.
    #[inline(never)] // One copy for each type, not for each of hundreds of methods.
    pub(crate) unsafe fn object<T: Raw, Object: From<Handle<T>>>(
        &self,
        raw: *mut T,
    ) -> Result<Object> {
        self.present(unsafe { Handle::adopt(self, raw) })
            .map(Object::from)
    }
}
