//! The file of schedules. docs/schedules.md describes it for users.
//!
//! ```text
//! lory schedules 1
//!
//! region "kernel" for "x86_64 znver3 256" model 5d1c0a7e2b9f4c63
//!   # S0[i0, i1]: writes b
//!   permute S0 i1 i0
//! ```

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use itertools::Itertools;

use crate::script::Script;
use crate::syntax::{Parsed, Words};

pub const VERSION: u32 = 1;
pub const MAX_STEPS: usize = 4096;
pub const MAX_LINE_BYTES: usize = 1 << 16;
/// In place of steps, for a region that is to keep its original loops.
const KEEP: &str = "keep";

/// What a region is known by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// Its symbol.
    pub function: String,
    pub target: String,
    pub model: u64,
}

/// A region's part of the file.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Key,
    /// Nothing if the region keeps its loops.
    pub script: Option<Script>,
    /// The line number of the `region` line, counted from one.
    pub line: usize,
    pub step_lines: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct Damage {
    pub line: usize,
    pub cause: String,
}

/// A line that is not blank or a comment, with its number.
type Line<'t> = (usize, &'t str);

/// A region's head, and its steps as text.
struct Section<'t> {
    key: Key,
    line: usize,
    steps: Vec<Line<'t>>,
}

/// A file's first line.
pub fn heading() -> String {
    format!("lory schedules {VERSION}")
}

fn at<T>(line: usize, parsed: Parsed<T>) -> Result<T, Damage> {
    parsed.map_err(|cause| Damage { line, cause })
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

fn sections(text: &str) -> Result<Vec<Section<'_>>, Damage> {
    let numbered = (1..).zip(text.lines().map(str::trim));
    let mut lines = numbered.filter(|(_, line)| !without_comment(line).is_empty());
    let Some((number, first)) = lines.next() else {
        return Ok(Vec::new());
    };
    at(number, check_version(without_comment(first)))?;
    let mut sections: Vec<Section> = Vec::new();
    for (number, line) in lines {
        if line.len() > MAX_LINE_BYTES {
            return at(
                number,
                Err(format!(
                    "the line is longer than the limit of {MAX_LINE_BYTES} bytes"
                )),
            );
        }
        match (line.strip_prefix("region"), sections.last_mut()) {
            (Some(head), _) => sections.push(Section {
                key: at(number, Key::parse(head))?,
                line: number,
                steps: Vec::new(),
            }),
            (None, None) => return at(number, Err(Words::new(line).expected("'region'"))),
            (None, Some(section)) if section.steps.len() == MAX_STEPS => {
                return at(
                    number,
                    Err(format!(
                        "the region has more than the limit of {MAX_STEPS} steps"
                    )),
                );
            }
            (None, Some(section)) => section.steps.push((number, without_comment(line))),
        }
    }
    Ok(sections)
}

fn check_version(line: &str) -> Parsed<()> {
    let mut words = Words::new(line);
    if !(words.accept("lory") && words.accept("schedules")) {
        return Err(format!(
            "a file of schedules starts with 'lory schedules {VERSION}'"
        ));
    }
    match words.number(1..=u32::MAX)? {
        VERSION => words.end(),
        newer => Err(format!(
            "the file has format {newer}, and this release of Lory reads format {VERSION}"
        )),
    }
}

/// `text` has been decoded, and has no byte-order mark.
pub fn parse(text: &str) -> Result<Vec<Entry>, Damage> {
    let entries: Vec<Entry> = sections(text)?.into_iter().map(Entry::of).try_collect()?;
    let alike = entries.iter().into_group_map_by(|entry| &entry.key);
    let steps = |entry: &Entry| entry.script.as_ref().map(Script::to_string);
    let clash = entries
        .iter()
        .find(|entry| steps(entry) != steps(alike[&entry.key][0]));
    match clash {
        Some(entry) => {
            let first = alike[&entry.key][0].line;
            at(
                entry.line,
                Err(format!(
                    "line {first} has another schedule for the same region"
                )),
            )
        }
        None => Ok(entries),
    }
}

impl Entry {
    fn of(Section { key, line, steps }: Section) -> Result<Entry, Damage> {
        let script = match (&steps[..], steps.iter().find(|(_, step)| *step == KEEP)) {
            ([_], Some(_)) => None,
            (_, Some(&(line, _))) => {
                return at(line, Err(format!("'{KEEP}' must be a region's only step")));
            }
            _ => {
                let parsed = Script::parse(steps.iter().map(|&(_, step)| step));
                Some(parsed.or_else(|(index, cause)| at(steps[index].0, Err(cause)))?)
            }
        };
        Ok(Entry {
            key,
            script,
            line,
            step_lines: steps.iter().map(|&(line, _)| line).collect(),
        })
    }
}

impl Key {
    /// `head` follows the word `region`.
    fn parse(head: &str) -> Parsed<Key> {
        let (function, rest) = quoted(head, "the function's symbol")?;
        let rest = (rest.trim_start().strip_prefix("for"))
            .ok_or_else(|| Words::new(rest).expected("'for'"))?;
        let (target, rest) = quoted(rest, "the target")?;
        let mut words = Words::new(without_comment(rest));
        words.expect("model")?;
        let model = words.take(|word| u64::from_str_radix(word, 16).ok());
        let model = model.ok_or_else(|| words.expected("a hash of 16 hexadecimal digits"))?;
        words.end().and(Ok(Key {
            function,
            target,
            model,
        }))
    }
}

/// The string that `text` starts with, in JSON's notation, and what follows it.
fn quoted<'t>(text: &'t str, what: &str) -> Parsed<(String, &'t str)> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    match strings.next() {
        Some(Ok(string)) => Ok((string, &text[strings.byte_offset()..])),
        _ => Err(format!("expected {what} in straight double quotes")),
    }
}

impl Display for Key {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let [function, target] =
            [&self.function, &self.target].map(|text| serde_json::Value::from(&**text));
        write!(
            out,
            "region {function} for {target} model {:016x}",
            self.model
        )
    }
}

/// `text` with the entry for the region `key` replaced or appended. The rest of the file stays, with its comments.
/// Nothing if the region already has this schedule.
pub fn with_entry(
    text: &str,
    key: &Key,
    comments: &[String],
    script: Option<&Script>,
) -> Result<Option<String>, Damage> {
    let steps = script.map_or(vec![KEEP.into()], |script| script.lines().collect());
    let sections = sections(text)?;
    let old = sections
        .iter()
        .filter(|section| section.key == *key)
        .collect_vec();
    let is_same = |section: &&Section| section.steps.iter().map(|(_, step)| step).eq(&steps);
    if !old.is_empty() && old.iter().all(is_same) {
        return Ok(None);
    }
    let comments = comments
        .iter()
        .map(|comment| format!("# {}", comment.replace(char::is_control, " ")));
    let body = comments.chain(steps).map(|line| format!("  {line}"));
    let entry = [key.to_string()].into_iter().chain(body).collect_vec();
    let mut lines = text.lines().map(String::from).collect_vec();
    if lines.iter().all(|line| without_comment(line).is_empty()) {
        lines.push(heading());
    }
    let span = |section: &Section| -> Range<usize> {
        section.line - 1..section.steps.last().map_or(section.line, |&(last, _)| last)
    };
    for section in old.iter().rev() {
        lines.splice(span(section), entry.clone());
    }
    if old.is_empty() {
        lines.extend([String::new()].into_iter().chain(entry));
    }
    Ok(Some(lines.into_iter().map(|line| line + "\n").collect()))
}
