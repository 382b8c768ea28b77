//! The keys of a file.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The version of the format. Polly's files have none.
pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSCoP object")]
pub struct File {
    #[serde(default)]
    pub arrays: Vec<ArrayEntry>,
    pub context: String,
    /// Polly adds this where it has debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    pub lory_format: Option<u32>,
    pub name: String,
    pub statements: Vec<StatementEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an array object")]
pub struct ArrayEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<AllocationEntry>,
    pub name: String,
    pub sizes: Vec<Size>,
    #[serde(rename = "type")]
    pub element: String,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum AllocationEntry {
    Stack,
    Heap,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a size must be a string or a whole number")]
pub enum Size {
    Text(String),
    Number(i64),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a statement object")]
pub struct StatementEntry {
    pub accesses: Vec<AccessEntry>,
    pub domain: String,
    pub name: String,
    pub schedule: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an access object")]
pub struct AccessEntry {
    pub kind: Kind,
    pub relation: String,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Read,
    Write,
}

impl Kind {
    pub fn of(access: &crate::Access) -> Kind {
        if access.writes() {
            Kind::Write
        } else {
            Kind::Read
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Kind::Read { "read" } else { "write" })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Size::Text(text) => text.trim().fmt(out),
            Size::Number(number) => number.fmt(out),
        }
    }
}
