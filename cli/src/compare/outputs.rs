//! Compares what two builds print or write, where some of it may be timings.
//!
//! A number that varies among the plain build's own runs is noise. All else has to be equal:
//!
//! ```text
//! plain, run 1   sum 7 in 1.52 s
//! plain, run 2   sum 7 in 1.49 s
//! pattern        sum 7 in * s
//! with Lory      sum 7 in 0.31 s    fits, while "sum 8 in 0.31 s" would differ
//! ```

use std::sync::LazyLock;

use bstr::ByteSlice;
use itertools::Itertools;
use regex_lite::Regex;

use crate::text::printable;

const MAX_SHOWN_CHARACTERS: usize = 200;

/// With the blanks before it, which pad it to a width.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i) *[-+]?(0x[0-9a-f]+(\.[0-9a-f]*)?(p[-+]?\d+)?|(\d+(\.\d+)?|\.\d+)([ed][-+]?\d+)?)",
    )
    .expect("the expression is valid")
});

/// Lines count from one.
#[derive(Debug, PartialEq)]
pub enum Agreement {
    /// The outputs are equal, apart from the numbers that vary among the plain build's runs.
    Alike {
        noisy: Vec<NoisyLine>,
        has_steady_number: bool,
    },
    /// More than numbers varies among the plain build's own runs.
    Unrepeatable { line: usize },
    Differ {
        line: usize,
        plain: String,
        optimized: String,
    },
}

#[derive(Debug, PartialEq)]
pub struct NoisyLine {
    pub number: usize,
    /// With a star for each number that varies.
    pub masked: String,
}

/// Such a file has no lines, and no timings that could be told from its results.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0)
}

pub fn without_lines(output: &[u8], containing: &[String]) -> Vec<u8> {
    let is_kept = |line: &&[u8]| !containing.iter().any(|text| line.contains_str(text));
    output
        .lines_with_terminator()
        .filter(is_kept)
        .flatten()
        .copied()
        .collect()
}

/// Without what options such as `-lory-codegen-emit-rtc-print` make a program say.
pub fn without_traces(errors: &[u8]) -> Vec<u8> {
    errors
        .lines_with_terminator()
        .filter(|line| !line.starts_with(b"lory: "))
        .flatten()
        .copied()
        .collect()
}

/// Each side has the output of at least one run. Only the plain build decides what is noise: a number that
/// varies with Lory alone is a fault.
pub fn compare(plain: &[&[u8]], optimized: &[&[u8]]) -> Agreement {
    let [plain, optimized] = [plain, optimized].map(|outputs| {
        outputs
            .iter()
            .map(|output| output.lines_with_terminator().collect_vec())
            .collect_vec()
    });
    let (mut noisy, mut has_steady_number) = (Vec::new(), false);
    for index in 0..plain
        .iter()
        .chain(&optimized)
        .map(Vec::len)
        .max()
        .unwrap_or(0)
    {
        let [before, after] = [&plain, &optimized].map(|runs| {
            runs.iter()
                .map(|lines| lines.get(index).copied())
                .collect_vec()
        });
        let line = index + 1;
        let differing = if let Ok(steady) = before.iter().all_equal_value() {
            has_steady_number |= steady.is_some_and(|text| text.iter().any(u8::is_ascii_digit));
            after.iter().find(|text| *text != steady)
        } else {
            let Some(pattern) = Pattern::of(&before) else {
                return Agreement::Unrepeatable { line };
            };
            has_steady_number |= pattern.numbers.iter().any(Option::is_some);
            noisy.push(NoisyLine {
                number: line,
                masked: shown(Some(&pattern.masked())),
            });
            after
                .iter()
                .find(|text| !text.is_some_and(|text| pattern.fits(text)))
        };
        if let Some(&text) = differing {
            return Agreement::Differ {
                line,
                plain: shown(before[0]),
                optimized: shown(text),
            };
        }
    }
    Agreement::Alike {
        noisy,
        has_steady_number,
    }
}

/// A line, as its numbers and the texts around them.
struct Pattern<'a> {
    texts: Vec<&'a [u8]>,
    /// `None` for those that vary.
    numbers: Vec<Option<&'a [u8]>>,
}

impl<'a> Pattern<'a> {
    fn of_line(line: &'a [u8]) -> Pattern<'a> {
        // One letter for each byte, so that positions carry over.
        let ascii: String = line
            .iter()
            .map(|&byte| if byte.is_ascii() { byte.into() } else { '?' })
            .collect();
        let (mut pattern, mut end) = (
            Pattern {
                texts: Vec::new(),
                numbers: Vec::new(),
            },
            0,
        );
        for number in NUMBER.find_iter(&ascii) {
            pattern.texts.push(&line[end..number.start()]);
            pattern.numbers.push(Some(&line[number.range()]));
            end = number.end();
        }
        pattern.texts.push(&line[end..]);
        pattern
    }

    /// What all versions of a line share; nothing if one is missing, or if their texts differ.
    fn of(versions: &[Option<&'a [u8]>]) -> Option<Pattern<'a>> {
        let mut shared = Pattern::of_line(versions[0]?);
        for version in &versions[1..] {
            let other =
                Some(Pattern::of_line((*version)?)).filter(|other| other.texts == shared.texts)?;
            for (number, other) in shared.numbers.iter_mut().zip(other.numbers) {
                number.take_if(|number| Some(*number) != other);
            }
        }
        Some(shared)
    }

    fn fits(&self, line: &[u8]) -> bool {
        let found = Pattern::of_line(line);
        found.texts == self.texts
            && self
                .numbers
                .iter()
                .zip(found.numbers)
                .all(|(wanted, found)| wanted.is_none() || *wanted == found)
    }

    fn masked(&self) -> Vec<u8> {
        let numbers = self.numbers.iter().map(|number| number.unwrap_or(b" *"));
        self.texts
            .iter()
            .copied()
            .interleave(numbers)
            .flatten()
            .copied()
            .collect()
    }
}

fn shown(line: Option<&[u8]>) -> String {
    let Some(line) = line else {
        return "(the output has ended)".into();
    };
    let letters = line
        .trim_end_with(|letter| letter == '\n')
        .chars()
        .take(MAX_SHOWN_CHARACTERS);
    printable(&letters.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(plain: [&str; 2], optimized: [&str; 2]) -> Agreement {
        compare(&plain.map(str::as_bytes), &optimized.map(str::as_bytes))
    }

    #[test]
    fn a_timing_does_not_hide_the_result_beside_it() {
        for separator in [",", "|ns=", "_", "x", "/", " "] {
            let line = |sum, time| format!("Results\nsum={sum}{separator}{time:>6} s\n");
            let [first, second] = [line("7", "1.52"), line("7", "9e-01")];
            let agreement = of([&first, &second], [&line("7", "0.1"); 2]);
            assert!(
                matches!(
                    agreement,
                    Agreement::Alike {
                        has_steady_number: true,
                        ..
                    }
                ),
                "{separator}"
            );
            for sum in ["8", "-7", "7.5", "nan"] {
                let agreement = of([&first, &second], [&line(sum, "0.1"); 2]);
                assert!(
                    matches!(agreement, Agreement::Differ { line: 2, .. }),
                    "{sum}{separator}"
                );
            }
        }
    }

    #[test]
    fn variation_with_lory_alone_is_a_difference() {
        assert!(matches!(
            of(["7\n"; 2], ["7\n", "8\n"]),
            Agreement::Differ { line: 1, .. }
        ));
    }

    #[test]
    fn a_shorter_or_longer_output_differs() {
        assert!(matches!(
            of(["7\n8\n"; 2], ["7\n"; 2]),
            Agreement::Differ { line: 2, .. }
        ));
        assert!(matches!(
            of(["7\n"; 2], ["7\n8\n"; 2]),
            Agreement::Differ { line: 2, .. }
        ));
    }

    #[test]
    fn neither_a_heading_nor_noise_is_a_result() {
        let noisy = vec![NoisyLine {
            number: 2,
            masked: "sum *".into(),
        }];
        let agreement = of(
            ["Results\nsum 1\n", "Results\nsum 2\n"],
            ["Results\nsum 3\n"; 2],
        );
        assert_eq!(
            agreement,
            Agreement::Alike {
                noisy,
                has_steady_number: false
            }
        );
        assert_eq!(
            of(["1\n", "1\n2\n"], ["1\n"; 2]),
            Agreement::Unrepeatable { line: 2 }
        );
        assert_eq!(
            of(["1 yes\n", "1 no\n"], ["1 yes\n"; 2]),
            Agreement::Unrepeatable { line: 1 }
        );
    }
}
