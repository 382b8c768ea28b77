//! The words of one step.

use std::ops::RangeInclusive;

use itertools::Itertools;

/// What is wrong with a line, as an error message words it.
pub type Parsed<T> = Result<T, String>;

const OPERATORS: [&str; 2] = [">=", "<="];
/// How much of a wrong word an error repeats.
const MAX_SHOWN_CHARS: usize = 24;

/// The words that are still to be read: names, numbers and punctuation.
pub struct Words<'t>(&'t str);

impl<'t> Words<'t> {
    pub fn new(line: &'t str) -> Self {
        Words(line.trim())
    }

    /// Empty at the end of the line.
    pub fn peek(&self) -> &'t str {
        let text = self.0;
        let name = text.find(|c: char| !c.is_alphanumeric());
        let length = match name.unwrap_or(text.len()) {
            0 if OPERATORS.iter().any(|word| text.starts_with(word)) => 2,
            0 => text.chars().next().map_or(0, char::len_utf8),
            length => length,
        };
        &text[..length]
    }

    /// Takes the next word if `read` makes something of it.
    pub fn take<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let word = self.peek();
        let value = read(word)?;
        self.0 = self.0[word.len()..].trim_start();
        Some(value)
    }

    pub fn accept(&mut self, wanted: &str) -> bool {
        self.take(|word| (word == wanted).then_some(())).is_some()
    }

    pub fn expect(&mut self, wanted: &str) -> Parsed<()> {
        match self.accept(wanted) {
            true => Ok(()),
            false => Err(self.expected(&format!("'{wanted}'"))),
        }
    }

    pub fn number<T>(&mut self, range: RangeInclusive<T>) -> Parsed<T>
    where
        T: std::str::FromStr + PartialOrd + std::fmt::Display,
    {
        self.take(|word| word.parse().ok().filter(|number| range.contains(number)))
            .ok_or_else(|| {
                let (least, most) = (range.start(), range.end());
                self.expected(&format!("a number from {least} to {most}"))
            })
    }

    /// `keyword`, and the number after it.
    pub fn after(&mut self, keyword: &str, range: RangeInclusive<u32>) -> Parsed<u32> {
        self.expect(keyword)?;
        self.number(range)
    }

    /// One or more of what `read` takes, with `separator` between them.
    pub fn separated<T>(
        &mut self,
        separator: &str,
        read: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut all = vec![read(self)?];
        while self.accept(separator) {
            all.push(read(self)?);
        }
        Ok(all)
    }

    pub fn end(&self) -> Parsed<()> {
        match self.peek() {
            "" => Ok(()),
            _ => Err(self.expected("the end of the line")),
        }
    }

    pub fn expected(&self, wanted: &str) -> String {
        match self.peek() {
            "" => format!("expected {wanted} at the end of the line"),
            word => {
                let shown = word.chars().take(MAX_SHOWN_CHARS);
                let shown = shown.map(char::escape_debug).join("");
                format!("expected {wanted}, but found '{shown}'")
            }
        }
    }
}
