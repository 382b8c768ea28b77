//! Source files as text, and the places in them that a report names.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use bstr::ByteSlice;
use encoding_rs::UTF_8;
use itertools::Itertools;
use lory_report::{Location, Nest};

/// The files that could be read, by their names in the report.
pub struct Sources(HashMap<String, Source>);

impl Sources {
    pub fn of(nests: &[&Nest]) -> Sources {
        let files = nests
            .iter()
            .flat_map(|nest| nest.location.iter().chain(&nest.blocker));
        let read = |file: &String| Some((file.clone(), Source::new(fs::read(file).ok()?)));
        Sources(
            files
                .map(|location| &location.file)
                .unique()
                .filter_map(read)
                .collect(),
        )
    }

    /// Nothing if the file lacks that line, as after `#line`.
    pub fn place(&self, location: Option<&Location>) -> Option<Place<'_>> {
        let Location { file, line, column } = location?;
        let (file, source) = self.0.get_key_value(file)?;
        let line = (*line as usize)
            .checked_sub(1)
            .filter(|&line| line < source.lines.len())?;
        Some(Place {
            file,
            source,
            line,
            offset: source.offset(line, *column as usize),
        })
    }
}

pub struct Source {
    bytes: Vec<u8>,
    /// In UTF-8, without their endings.
    pub lines: Vec<String>,
}

impl Source {
    fn new(bytes: Vec<u8>) -> Source {
        // Compilers also end a line at a carriage return alone.
        let bytes = bytes.replace("\r\n", "\n").replace("\r", "\n");
        let lines = decode(&bytes).lines().map(String::from).collect();
        Source { bytes, lines }
    }

    /// A compiler's column counts the file's own bytes.
    fn offset(&self, line: usize, column: usize) -> usize {
        let (bytes, text) = (
            self.bytes.lines().nth(line).unwrap_or_default(),
            &self.lines[line],
        );
        let before = decode(&bytes[..column.saturating_sub(1).min(bytes.len())]);
        text.floor_char_boundary(before.len().max(indentation(text)))
    }
}

/// As UTF-8, which is what the compilers take it for. The renderer shows ASCII's control characters as symbols,
/// but would pass on the others.
fn decode(bytes: &[u8]) -> String {
    let text = UTF_8.decode_with_bom_removal(bytes).0;
    text.replace(
        |letter: char| letter.is_control() && !letter.is_ascii(),
        "\u{fffd}",
    )
}

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    pub source: &'a Source,
    /// From zero.
    pub line: usize,
    /// In the line's text.
    pub offset: usize,
}

impl Place<'_> {
    /// From here to the end of the line.
    pub fn rest_of_line(&self) -> Range<usize> {
        self.offset
            ..self.source.lines[self.line]
                .trim_end()
                .len()
                .max(self.offset)
    }

    /// The name that starts here, or else one character.
    pub fn token(&self) -> Range<usize> {
        let rest = &self.source.lines[self.line][self.offset..];
        let name = rest
            .find(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .unwrap_or(rest.len());
        self.offset..self.offset + name.max(rest.ceil_char_boundary(1))
    }

    /// The lines of the loop that starts here. Debug information has no ends, so indentation decides.
    pub fn loop_lines(&self) -> Range<usize> {
        let lines = &self.source.lines;
        let depth = width(&lines[self.line]);
        let mut end = self.line + 1;
        for (index, line) in lines.iter().enumerate().skip(end) {
            let text = line.trim().to_lowercase();
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            let is_head =
                |keyword| text.starts_with(keyword) && index == end && !has_body(&lines[end - 1]);
            let is_inner = width(line) > depth
                || width(line) == depth && ["{", "for"].into_iter().any(is_head);
            let is_closing = width(line) == depth
                && ["}", "end do", "enddo"]
                    .iter()
                    .any(|word| text.starts_with(word));
            if is_inner || is_closing {
                end = index + 1;
            }
            if !is_inner {
                break;
            }
        }
        self.line..end
    }
}

fn has_body(line: &str) -> bool {
    line.trim_end().ends_with([';', '}'])
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Of the indentation, in columns.
fn width(line: &str) -> usize {
    line[..indentation(line)]
        .chars()
        .map(|blank| if blank == '\t' { 8 } else { 1 })
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(source: &Source, line: usize, column: usize) -> Place<'_> {
        Place {
            file: "",
            source,
            line,
            offset: source.offset(line, column),
        }
    }

    #[test]
    fn columns_count_the_bytes_of_the_file() {
        let latin1 = &b"\t/* caf\xe9 cr\xe8me */ for (;;)\r\n"[..];
        for bytes in [
            "\t/* café crème */ for (;;)\n".as_bytes(),
            "\u{feff}\t/* café crème */ for (;;)\r\n".as_bytes(),
            latin1,
        ] {
            let source = Source::new(bytes.to_vec());
            let comment = if bytes == latin1 {
                "caf\u{fffd} cr\u{fffd}me"
            } else {
                "café crème"
            };
            assert_eq!(source.lines, [format!("\t/* {comment} */ for (;;)")]);
            assert_eq!(
                &source.lines[0][place(&source, 0, bytes.find("for").unwrap() + 1).token()],
                "for"
            );
            assert!(place(&source, 0, 999).token().is_empty());
        }
    }

    #[test]
    fn a_loop_ends_where_its_indentation_does() {
        let lines = |text: &str| place(&Source::new(text.into()), 0, 0).loop_lines();
        assert_eq!(lines(" for (;;)\n  a();\n\n for (;;) b();"), 0..2);
        assert_eq!(
            lines(" for (;;)\n for (;;)\n {\n#if A\n\ta();\n }\n b();"),
            0..6
        );
        assert_eq!(lines(" for (;;) a();\n for (;;) b();\n}"), 0..1);
        assert_eq!(lines("DO i = 1, n\n  a(i) = 0\nEND DO\nend"), 0..3);
    }
}
