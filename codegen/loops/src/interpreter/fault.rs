//! Why a program was not found to agree with its source.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    WrongValue {
        name: String,
        expected: String,
        found: String,
    },
    /// An access that the source lacks, or that leaves its buffer.
    StrayAccess(String),
    /// The interpreter cannot tell.
    Unsupported(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::WrongValue {
                name,
                expected,
                found,
            } => {
                write!(f, "{name} should be {expected}, but is {found}")
            }
            Fault::StrayAccess(access) => write!(f, "a stray {access}"),
            Fault::Unsupported(what) => write!(f, "cannot interpret {what}"),
        }
    }
}

impl From<isl::Error> for Fault {
    fn from(error: isl::Error) -> Fault {
        Fault::Unsupported(format!("a set: {error}"))
    }
}
