//! Compares what two builds print, where some of it may be timings.

use bstr::ByteSlice;
use itertools::Itertools;

const MAX_SHOWN_CHARACTERS: usize = 200;

/// Lines count from one.
#[derive(Debug, PartialEq)]
pub enum Agreement {
    Exact,
    ApartFromNoise {
        line: usize,
    },
    /// The plain build's own runs have too little in common.
    Unrepeatable,
    Differ {
        line: usize,
        plain: String,
        optimized: String,
    },
}

pub fn without_lines(output: &[u8], containing: &[String]) -> Vec<u8> {
    let is_kept = |line: &&[u8]| !containing.iter().any(|text| line.contains_str(text));
    output.lines_with_terminator().filter(is_kept).flatten().copied().collect()
}

/// Each side has the output of at least one run. Only the plain build decides what is noise: a word that
/// varies with Lory alone is a fault.
pub fn compare(plain: &[&[u8]], optimized: &[&[u8]]) -> Agreement {
    if plain.iter().chain(optimized).all_equal() {
        return Agreement::Exact;
    }
    let Some(patterns) = patterns(plain) else { return Agreement::Unrepeatable };
    for output in optimized {
        let lines = output.lines_with_terminator().collect_vec();
        let fits = |&index: &usize| {
            patterns.get(index).zip(lines.get(index)).is_some_and(|(own, line)| own.fits(line))
        };
        if let Some(index) = (0..patterns.len().max(lines.len())).find(|index| !fits(index)) {
            return Agreement::Differ {
                line: index + 1,
                plain: shown(patterns.get(index).map(|pattern| pattern.line)),
                optimized: shown(lines.get(index).copied()),
            };
        }
    }
    let has_content = patterns.iter().any(Pattern::has_result);
    match patterns.iter().position(|pattern| pattern.words.is_some()) {
        Some(index) if has_content => Agreement::ApartFromNoise { line: index + 1 },
        _ => Agreement::Unrepeatable,
    }
}

/// What all runs of the plain build print on one line.
struct Pattern<'a> {
    line: &'a [u8],
    /// If the line varies: its words, with `None` for those that do.
    words: Option<Vec<Option<&'a [u8]>>>,
}

impl Pattern<'_> {
    /// The label of a number that varies is none.
    fn has_result(&self) -> bool {
        let is_number = |word: &&[u8]| word.iter().any(u8::is_ascii_digit);
        self.words.as_ref().is_none_or(|words| words.iter().flatten().any(is_number))
    }

    fn fits(&self, line: &[u8]) -> bool {
        let Some(expected) = &self.words else { return self.line == line };
        let found = words(line);
        found.len() == expected.len()
            && expected.iter().zip(found).all(|(own, word)| own.is_none_or(|own| own == word))
    }
}

fn patterns<'a>(outputs: &[&'a [u8]]) -> Option<Vec<Pattern<'a>>> {
    let pattern = |versions: Vec<&'a [u8]>| {
        if versions.iter().all_equal() {
            return Some(Pattern { line: versions[0], words: None });
        }
        let columns = transpose(versions.iter().map(|line| words(line)).collect())?;
        let steady = columns.into_iter().map(|column| column.into_iter().all_equal_value().ok());
        Some(Pattern { line: versions[0], words: Some(steady.collect()) })
    };
    let lines = outputs.iter().map(|output| output.lines_with_terminator().collect());
    transpose(lines.collect())?.into_iter().map(pattern).collect()
}

/// Nothing if the rows differ in length.
fn transpose<T: Copy>(rows: Vec<Vec<T>>) -> Option<Vec<Vec<T>>> {
    let length = rows.iter().map(Vec::len).all_equal_value().ok()?;
    Some((0..length).map(|index| rows.iter().map(|row| row[index]).collect()).collect())
}

/// Commas separate too, or a timing would hide the result beside it in a line of CSV.
fn words(line: &[u8]) -> Vec<&[u8]> {
    line.fields_with(|letter| letter.is_whitespace() || ",;".contains(letter)).collect()
}

fn shown(line: Option<&[u8]>) -> String {
    let Some(line) = line else { return "(the output has ended)".into() };
    let letters = line.trim_end_with(|letter| letter == '\n').chars().take(MAX_SHOWN_CHARACTERS);
    letters
        .map(|letter| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(plain: [&str; 2], optimized: [&str; 2]) -> Agreement {
        compare(&plain.map(str::as_bytes), &optimized.map(str::as_bytes))
    }

    #[test]
    fn a_timing_does_not_hide_the_result_beside_it() {
        let plain = ["n 9\nsum=7,1.52 s\n", "n 9\nsum=7,1.49 s\n"];
        assert_eq!(of(plain, ["n 9\nsum=7,0.1 s\n"; 2]), Agreement::ApartFromNoise { line: 2 });
        assert!(matches!(of(plain, ["n 9\nsum=8,0.1 s\n"; 2]), Agreement::Differ { line: 2, .. }));
    }

    #[test]
    fn variation_with_lory_alone_is_a_difference() {
        assert!(matches!(of(["7\n"; 2], ["7\n", "8\n"]), Agreement::Differ { line: 1, .. }));
    }

    #[test]
    fn a_shorter_or_longer_output_differs() {
        assert!(matches!(of(["7\n8\n"; 2], ["7\n"; 2]), Agreement::Differ { line: 2, .. }));
        assert!(matches!(of(["7\n"; 2], ["7\n8\n"; 2]), Agreement::Differ { line: 2, .. }));
    }

    #[test]
    fn nothing_but_noise_is_no_match() {
        assert_eq!(of(["sum 1\n", "sum 2\n"], ["sum 3\n"; 2]), Agreement::Unrepeatable);
        assert_eq!(of(["1\n", "1\n2\n"], ["1\n"; 2]), Agreement::Unrepeatable);
    }
}
