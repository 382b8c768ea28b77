//! The object types and their generated methods.
//!
//! The methods are sound by isl's ownership annotations: a taken argument gives up its reference, a
//! kept one is borrowed for the call, a given result is adopted, and the context outlives the call.

// The names and signatures are isl's.
#![allow(non_snake_case)]
#![allow(
    clippy::should_implement_trait,
    clippy::too_many_arguments,
    clippy::wrong_self_convention
)]

use std::fmt;

use isl_sys as sys;

use crate::convert::{c_string, position};
use crate::handle::{Handle, Raw};
use crate::{AstExprType, AstLoopType, AstNodeType, AstOp, Ctx, Dim, Result, ScheduleNodeType};

macro_rules! class {
    ($name:ident, $raw:ident, $copy:ident, $free:ident) => {
        #[doc = concat!("An `", stringify!($raw), "`.")]
        #[derive(Clone)]
        pub struct $name(pub(crate) Handle<sys::$raw>);

        impl Raw for sys::$raw {
            const COPY: unsafe extern "C" fn(*mut Self) -> *mut Self = sys::$copy;
            const FREE: unsafe extern "C" fn(*mut Self) -> *mut Self = sys::$free;
        }

        impl $name {
            /// The context that the object belongs to.
            pub fn ctx(&self) -> &Ctx {
                self.0.ctx()
            }
        }

        impl From<Handle<sys::$raw>> for $name {
            fn from(handle: Handle<sys::$raw>) -> Self {
                Self(handle)
            }
        }

        impl From<&$name> for $name {
            fn from(object: &$name) -> Self {
                object.clone()
            }
        }
    };
}

macro_rules! printable {
    ($name:ident) => {
        /// Costs no budget, so that logging cannot change what a compilation decides.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(
                    &self
                        .ctx()
                        .unmetered(|| self.to_str())
                        .unwrap_or_else(|error| format!("<{error}>")),
                )
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

macro_rules! opaque {
    ($name:ident) => {
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

macro_rules! list {
    ($name:ident, $element:ident) => {
        impl $name {
            /// The elements, in order.
            pub fn to_vec(&self) -> Result<Vec<$element>> {
                (0..self.size()?).map(|index| self.get_at(index)).collect()
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/generated.rs"));
