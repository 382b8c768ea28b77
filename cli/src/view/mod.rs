//! What `lory explain` and `lory profile` both show of a nest: its source, the words for its
//! verdict, and its part of a page.

pub mod page;
mod picture;
pub mod source;
pub mod wording;
