//! Names for the parameters, counters and arrays of a model.

/// A name that isl and C both accept, and that `is_taken` does not reject.
pub fn identifier(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    // All that `check_keywords` in isl's `isl_stream.c` knows, in any case.
    const KEYWORDS: [&str; 18] = [
        "min", "max", "mod", "floor", "ceil", "floord", "ceild", "and", "or", "not", "implies",
        "exists", "true", "false", "rat", "infty", "infinity", "nan",
    ];
    let plain: String = wanted
        .chars()
        .take(40)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    // Generated loop variables are `c` and a number.
    let is_reserved = KEYWORDS.contains(&plain.to_lowercase().as_str())
        || plain
            .strip_prefix('c')
            .is_some_and(|rest| rest.parse::<u32>().is_ok());
    let stem = if plain.starts_with(|c: char| c.is_ascii_digit()) || is_reserved {
        format!("_{plain}")
    } else {
        plain
    };
    let numbered = (1..).map(|number| format!("{stem}_{number}"));
    std::iter::once(stem.clone())
        .chain(numbered)
        .find(|name| !is_taken(name))
        .expect("the numbers do not end")
}
