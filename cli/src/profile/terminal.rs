//! A profile as a list, the longest nest first.

use std::io::{self, Write};

use annotate_snippets::renderer::{AnsiColor, Style};
use itertools::Itertools;
use lory_report::Verdict;

use super::wording::{self, percent, seconds};
use crate::text::printable;
use crate::view::source::Sources;
use crate::view::wording::{Account, accounts, function_of, place_of};
use lory_report::profile::{Entry, Profile};

const LABEL_WIDTH: usize = 15;
const MAX_SOURCE_CHARACTERS: usize = 100;

pub fn write(out: &mut impl Write, profile: &Profile, shown: &[&Entry]) -> io::Result<()> {
    let nests = shown.iter().map(|entry| &entry.nest).collect_vec();
    let sources = Sources::of(&nests);
    for (entry, account) in shown.iter().zip(accounts(&nests)) {
        write_entry(out, entry, &account, &sources)?;
    }
    writeln!(out, "{}", wording::totals(profile, shown.len()))
}

fn write_entry(
    out: &mut impl Write,
    entry: &Entry,
    account: &Account,
    sources: &Sources,
) -> io::Result<()> {
    let (nest, bold) = (&entry.nest, Style::new().bold());
    let name = printable(&format!("{} in {}", place_of(nest), function_of(nest)));
    let (share, time) = (percent(entry.share), seconds(entry.seconds));
    writeln!(
        out,
        "{bold}{share:>6}{bold:#} {time:>8}  {bold}{name}{bold:#}"
    )?;
    let mut line = |label: &str, style: Style, text: &str| {
        writeln!(
            out,
            "{style}{label:>LABEL_WIDTH$}{style:#}  {}",
            printable(text)
        )
    };
    if let Some(head) = sources.place(nest.location.as_ref()) {
        let text = head.source.lines[head.line].trim().chars();
        line(
            "",
            Style::new(),
            &text.take(MAX_SOURCE_CHARACTERS).collect::<String>(),
        )?;
    }
    let colour = match nest.verdict {
        Verdict::Optimized => AnsiColor::BrightGreen,
        Verdict::Missed => AnsiColor::Yellow,
        Verdict::SingleLoop => AnsiColor::BrightBlue,
    };
    line(
        account.verdict,
        colour.on_default().bold(),
        &account.headline,
    )?;
    for (label, finding) in wording::findings(entry) {
        line(label, Style::new(), &finding)?;
    }
    if let Some(mend) = account.mend {
        line("help", Style::new(), mend)?;
    }
    writeln!(out)
}
