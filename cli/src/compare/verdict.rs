//! Whether the two builds behave alike, and the words for it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::outputs::{self, Agreement};
use super::race::{Race, Run};
use crate::text::printable;

const ADVICE: &str = "--ignore=TEXT leaves out the lines that contain TEXT";
const MAX_SHOWN_LINES: usize = 5;

/// Standard output, standard error or a file.
struct Stream {
    /// The words that follow a line's number.
    name: String,
    agreement: Agreement,
}

/// `files` names each of a run's files.
pub fn judge(race: &Race, files: &[PathBuf]) -> Result<(bool, String)> {
    let first = &race.plain[0];
    let status = first.status;
    if let Some(run) = race.lory.iter().find(|run| run.status != status) {
        let verdict = format!(
            "DIFFER: it ends with {} with Lory, and {status} without",
            run.status
        );
        return Ok((false, verdict));
    }
    let stream = |name: &str, text: fn(&Run) -> &[u8]| {
        let [plain, lory] =
            [&race.plain, &race.lory].map(|runs| runs.iter().map(text).collect_vec());
        Stream {
            name: name.into(),
            agreement: outputs::compare(&plain, &lory),
        }
    };
    let mut streams = vec![
        stream("", |run| &run.printed),
        stream(" of standard error", |run| &run.errors),
    ];
    for (index, path) in files.iter().enumerate() {
        match judge_file(race, index, path)? {
            Ok(stream) => streams.push(stream),
            Err(verdict) => return Ok((false, verdict)),
        }
    }
    let is_silent = first.printed.is_empty() && first.errors.is_empty() && files.is_empty();
    let (agrees, mut verdict) = judge_streams(&streams, is_silent);
    if !status.success() {
        verdict += &format!("\nnote: both builds end with {status}");
    }
    Ok((agrees, verdict))
}

/// A file to be judged with the other streams, or else the verdict that it alone decides.
fn judge_file(race: &Race, index: usize, path: &Path) -> Result<Result<Stream, String>> {
    let name = printable(&path.to_string_lossy());
    let [plain, lory] = [&race.plain, &race.lory].map(|runs| {
        let contents = runs.iter().map(|run| run.files[index].as_deref());
        contents.collect::<Option<Vec<_>>>()
    });
    let plain =
        plain.with_context(|| format!("even without Lory, the run does not write {name}"))?;
    let Some(lory) = lory else {
        return Ok(Err(format!(
            "DIFFER: with Lory, the run does not write {name}"
        )));
    };
    let agreement = if plain
        .iter()
        .chain(&lory)
        .any(|bytes| outputs::is_binary(bytes))
    {
        if !plain.iter().all_equal() {
            return Ok(Err(format!(
                "inconclusive: the bytes of {name} vary even without Lory"
            )));
        }
        if let Some(other) = lory.iter().find(|other| **other != plain[0]) {
            let alike = other
                .iter()
                .zip(plain[0])
                .take_while(|(a, b)| a == b)
                .count();
            return Ok(Err(format!("DIFFER at byte {} of {name}", alike + 1)));
        }
        Agreement::Alike {
            noisy: Vec::new(),
            has_steady_number: true,
        }
    } else {
        outputs::compare(&plain, &lory)
    };
    Ok(Ok(Stream {
        name: format!(" of {name}"),
        agreement,
    }))
}

fn judge_streams(streams: &[Stream], is_silent: bool) -> (bool, String) {
    let (mut noisy_lines, mut has_steady_number, mut unrepeatable) = (Vec::new(), false, None);
    for Stream { name, agreement } in streams {
        match agreement {
            Agreement::Differ {
                line,
                plain,
                optimized,
            } => {
                let verdict = format!(
                    "DIFFER on line {line}{name}\n  without Lory: {plain}\n  with Lory:    \
                     {optimized}\nnote: if that is a timing, {ADVICE}"
                );
                return (false, verdict);
            }
            Agreement::Unrepeatable { line } => unrepeatable = unrepeatable.or(Some((line, name))),
            Agreement::Alike {
                noisy,
                has_steady_number: has_number,
            } => {
                has_steady_number |= has_number;
                for line in noisy {
                    noisy_lines.push(format!("\n  line {}{name}: {}", line.number, line.masked));
                }
            }
        }
    }
    let mut shown = noisy_lines.iter().take(MAX_SHOWN_LINES).join("");
    if let more @ 1.. = noisy_lines.len().saturating_sub(MAX_SHOWN_LINES) {
        shown += &format!("\n  and {more} more");
    }
    match unrepeatable {
        Some((line, name)) => (
            false,
            format!(
                "inconclusive: the text of line {line}{name} varies even without Lory\nnote: {ADVICE}"
            ),
        ),
        None if is_silent => (true, "none: only the exit status was compared".into()),
        None if noisy_lines.is_empty() => (true, "match".into()),
        None if has_steady_number => (
            true,
            format!(
                "match, apart from numbers that also vary without Lory and were not compared{shown}"
            ),
        ),
        None => (
            false,
            format!("inconclusive: every number varies even without Lory{shown}\nnote: {ADVICE}"),
        ),
    }
}
