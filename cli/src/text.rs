//! Users' text on its way to a terminal.

/// With its control characters escaped, so that a name cannot steer the terminal. Lines and tabs stay.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match letter.is_control() && !"\n\t".contains(letter) {
        true => letter.escape_debug().to_string(),
        false => letter.into(),
    };
    text.chars().map(shown).collect()
}
