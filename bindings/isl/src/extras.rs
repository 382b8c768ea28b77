//! What the generator cannot derive: callbacks, user pointers, narrowing, and a way around a fault of isl's.

use std::ffi::c_void;
use std::ptr;

use isl_sys as sys;

use crate::convert::c_string;
use crate::handle::{Handle, Raw};
use crate::{Aff, Ctx, Error, Id, Map, Mat, MultiAff, PwAff, PwMultiAff, Result, Set, Val};

impl Id {
    /// An identifier without a user pointer, so equal names give the same identifier.
    pub fn new(ctx: &Ctx, name: &str) -> Result<Id> {
        let name = c_string(name)?;
        // SAFETY: isl copies the name and gives the identifier.
        unsafe {
            ctx.object(sys::isl_id_alloc(
                ctx.as_raw(),
                name.as_ptr(),
                ptr::null_mut(),
            ))
        }
    }
}

impl Val {
    /// Fails unless the value is an integer that fits.
    pub fn to_i64(&self) -> Result<i64> {
        if !self.is_int()? {
            return Err(Error::Failed(format!("{self} is not an integer")));
        }
        self.get_num_si()
    }
}

/// isl 0.27 can fail on a valid relation with existential variables, which is then left as it is.
macro_rules! coalesce {
    ($class:ty, $function:path) => {
        impl $class {
            /// The same elements, in fewer pieces where isl can merge them.
            pub fn coalesce(self) -> Result<Self> {
                // SAFETY: isl takes the copy, and gives the result.
                match unsafe { self.ctx().object($function(self.clone().0.into_raw())) } {
                    Err(Error::Failed(_)) => Ok(self),
                    result => result,
                }
            }
        }
    };
}

coalesce!(Set, sys::isl_set_coalesce);
coalesce!(Map, sys::isl_map_coalesce);

impl Mat {
    /// Fails unless every element fits.
    pub fn to_rows(&self) -> Result<Vec<Vec<i64>>> {
        let columns = self.cols()?;
        let row = |row| {
            (0..columns)
                .map(|column| self.get_element_val(row, column)?.to_i64())
                .collect()
        };
        (0..self.rows()?).map(row).collect()
    }
}

impl PwAff {
    /// The disjoint domains, each with its expression.
    pub fn pieces(&self) -> Result<Vec<(Set, Aff)>> {
        pieces(&self.0, sys::isl_pw_aff_foreach_piece)
    }
}

impl PwMultiAff {
    /// The disjoint domains, each with its expressions.
    pub fn pieces(&self) -> Result<Vec<(Set, MultiAff)>> {
        pieces(&self.0, sys::isl_pw_multi_aff_foreach_piece)
    }
}

type Visitor<T> = unsafe extern "C" fn(*mut sys::isl_set, *mut T, *mut c_void) -> sys::isl_stat;
type Foreach<Whole, T> =
    unsafe extern "C" fn(*mut Whole, Option<Visitor<T>>, *mut c_void) -> sys::isl_stat;

struct Collector<'a, Value> {
    ctx: &'a Ctx,
    pieces: Vec<Result<(Set, Value)>>,
}

fn pieces<Whole: Raw, T: Raw, Value: From<Handle<T>>>(
    whole: &Handle<Whole>,
    foreach: Foreach<Whole, T>,
) -> Result<Vec<(Set, Value)>> {
    let mut collector = Collector {
        ctx: whole.ctx(),
        pieces: Vec::new(),
    };
    // SAFETY: the object is only read, and the visitor is given the collector that it expects.
    let status = unsafe {
        foreach(
            whole.as_raw(),
            Some(collect::<T, Value>),
            (&raw mut collector).cast(),
        )
    };
    whole.ctx().status(status)?;
    collector.pieces.into_iter().collect()
}

/// # Safety
/// Takes `domain` and `value`. `collector` must point to a `Collector<Value>` for their context.
unsafe extern "C" fn collect<T: Raw, Value: From<Handle<T>>>(
    domain: *mut sys::isl_set,
    value: *mut T,
    collector: *mut c_void,
) -> sys::isl_stat {
    let Collector { ctx, pieces } = unsafe { &mut *collector.cast::<Collector<Value>>() };
    let (domain, value) = unsafe { (ctx.object(domain), ctx.object(value)) };
    pieces.push(domain.and_then(|domain| Ok((domain, value?))));
    sys::isl_stat_ok
}
