//! The languages that Lory has a compiler for.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cxx,
    Fortran,
    Rust,
}

impl Language {
    pub fn of(source: &Path) -> Option<Language> {
        let extension = source.extension()?.to_str()?;
        match &*extension.to_lowercase() {
            "c" if extension == "c" => Some(Language::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Language::Cxx),
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" | "f18" => Some(Language::Fortran),
            "rs" => Some(Language::Rust),
            _ => None,
        }
    }
}
