//! JSCoP: a region's context, schedules and accesses as JSON, to be edited and read back.
//! `docs/jscop.md` defines the format.

mod accesses;
mod arrays;
mod export;
mod file;
mod import;
mod notation;
mod order;
mod overlap;
mod polly;

use std::fmt;

pub use export::export;
pub use import::{Imported, import, is_from_lory};
pub use order::Order;

/// What is wrong with a file.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The keys that lead to it, or nothing if the cause says where it is.
    place: Vec<String>,
    cause: String,
}

type FileResult<T> = Result<T, Fault>;

impl Fault {
    fn new(cause: impl Into<String>) -> Fault {
        Fault {
            place: Vec::new(),
            cause: cause.into(),
        }
    }
}

fn ensure(holds: bool, cause: impl FnOnce() -> String) -> FileResult<()> {
    if holds {
        Ok(())
    } else {
        Err(Fault::new(cause()))
    }
}

/// Runs `read` on what is under `key`.
fn within<T>(key: impl Into<String>, read: impl FnOnce() -> FileResult<T>) -> FileResult<T> {
    read().map_err(|mut fault| {
        fault.place.insert(0, key.into());
        fault
    })
}

impl From<isl::Error> for Fault {
    fn from(error: isl::Error) -> Fault {
        match error {
            isl::Error::Budget => {
                Fault::new("it takes more than the budget that -lory-isl-budget sets")
            }
            isl::Error::Failed(message) => {
                Fault::new(format!("isl cannot work with it: {message}"))
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.place.is_empty() {
            write!(out, "{}: ", self.place.join("."))?;
        }
        write!(out, "{}", self.cause)
    }
}
