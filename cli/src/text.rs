//! Users' text on its way to a terminal.

use std::env;
use std::path::Path;

/// With its control characters escaped, so that a name cannot steer the terminal. Lines and tabs stay.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match letter.is_control() && !"\n\t".contains(letter) {
        true => letter.escape_debug().to_string(),
        false => letter.into(),
    };
    text.chars().map(shown).collect()
}

/// One spelling for each file: relative to the current folder, if it lies within that.
pub fn shown_path(path: &Path) -> String {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let here = env::current_dir().unwrap_or_default();
    real.strip_prefix(here)
        .unwrap_or(&real)
        .display()
        .to_string()
}
