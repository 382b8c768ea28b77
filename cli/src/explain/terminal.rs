//! Nests in the style of rustc's diagnostics.

use std::io::{self, Write};
use std::ops::Range;

use annotate_snippets::renderer::AnsiColor;
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use itertools::Itertools;
use lory_report::{Assumption, Verdict, Version};

use super::summary;
use super::survey::Survey;
use crate::text::printable;
use crate::view::source::{Place, Sources};
use crate::view::wording::{self, Account};

/// Of a nest, from its head. The blocker's line is shown wherever it is.
const MAX_LINES: usize = 8;

pub fn diagnostic(account: &Account, sources: &Sources) -> String {
    let nest = account.nest;
    let level = match nest.verdict {
        Verdict::Optimized => Level::NOTE,
        Verdict::Missed => Level::WARNING,
        Verdict::SingleLoop => Level::INFO,
    };
    let title = Group::with_title(
        level
            .with_name(account.verdict)
            .primary_title(printable(&account.headline)),
    );
    let function = format!("in {}", printable(wording::function_of(nest)));
    let located = match (sources.place(nest.location.as_ref()), &nest.location) {
        (Some(head), _) => title.elements(snippets(
            head,
            function,
            sources.place(nest.blocker.as_ref()),
            account.blocker,
        )),
        (None, location) => {
            let origin = location
                .as_ref()
                .map(|at| Origin::path(printable(&at.file)).line(at.line as usize));
            title
                .elements(origin)
                .element(Level::NOTE.message(function))
        }
    };
    let notes = match account.together_with {
        Some(other) => vec![wording::together(other)],
        None if !nest.versions.is_empty() => nest.versions.iter().flat_map(version).collect(),
        None => nest
            .new_loops
            .as_deref()
            .map(new_loops)
            .into_iter()
            .chain(nest.script.as_deref().map(script))
            .chain(check("the original loops run unless", &nest.assumptions))
            .collect(),
    };
    let group = located
        .elements(
            notes
                .into_iter()
                .map(|note| Level::NOTE.message(printable(&note))),
        )
        .elements(
            account
                .mend
                .map(|mend| Level::HELP.message(printable(mend))),
        );
    Renderer::styled()
        .note(AnsiColor::BrightGreen.on_default().bold())
        .render(&[group])
}

fn snippets<'a>(
    head: Place<'a>,
    head_label: String,
    blocker: Option<Place<'a>>,
    blocker_label: &'a str,
) -> Vec<Snippet<'a, Annotation<'a>>> {
    let body = head.loop_lines();
    let visible = body.start..body.end.min(body.start + MAX_LINES);
    let nearby = blocker.filter(|blocker| blocker.file == head.file);
    let lines = nearby.map_or(visible.clone(), |at| {
        at.line.min(visible.start)..visible.end.max(at.line + 1)
    });
    let excerpt = Excerpt { place: head, lines };
    let last = visible.end - 1;
    let mut annotations = vec![
        AnnotationKind::Primary
            .span(excerpt.span(head.line, head.rest_of_line()))
            .label(head_label),
        AnnotationKind::Visible.span(
            excerpt.start_of(head.line)..excerpt.start_of(last) + head.source.lines[last].len(),
        ),
    ];
    let blame = |excerpt: &Excerpt, at: Place| {
        AnnotationKind::Context
            .span(excerpt.span(at.line, at.token()))
            .label(blocker_label)
    };
    annotations.extend(nearby.map(|at| blame(&excerpt, at)));
    let elsewhere = blocker.filter(|_| nearby.is_none()).map(|at| {
        let excerpt = Excerpt {
            place: at,
            lines: at.line..at.line + 1,
        };
        excerpt.snippet().annotation(blame(&excerpt, at))
    });
    [excerpt.snippet().annotations(annotations)]
        .into_iter()
        .chain(elsewhere)
        .collect()
}

/// Some lines of a place's file.
struct Excerpt<'a> {
    place: Place<'a>,
    lines: Range<usize>,
}

impl<'a> Excerpt<'a> {
    fn snippet(&self) -> Snippet<'a, Annotation<'a>> {
        let text = self.place.source.lines[self.lines.clone()].join("\n");
        Snippet::source(text)
            .line_start(self.lines.start + 1)
            .path(printable(self.place.file))
    }

    fn start_of(&self, line: usize) -> usize {
        self.place.source.lines[self.lines.start..line]
            .iter()
            .map(|text| text.len() + 1)
            .sum()
    }

    fn span(&self, line: usize, within: Range<usize>) -> Range<usize> {
        self.start_of(line) + within.start..self.start_of(line) + within.end
    }
}

fn new_loops(code: &str) -> String {
    listing("the new loops are", code)
}

fn script(steps: &str) -> String {
    listing("their script is", steps)
}

fn listing(lead: &str, text: &str) -> String {
    format!(
        "{lead}\n{}",
        text.lines().map(|line| format!("  {line}")).join("\n")
    )
}

fn version(version: &Version) -> impl Iterator<Item = String> {
    let code = version.new_loops.as_deref().map(new_loops);
    (code
        .map(|code| format!("{}, {code}", version.condition))
        .into_iter())
    .chain(version.script.as_deref().map(script))
    .chain(check("this version runs if", &version.assumptions))
}

fn check(lead: &str, assumptions: &[Assumption]) -> Option<String> {
    let line = |assumption: &Assumption| match wording::tests(assumption) {
        tests if tests.is_empty() => format!("  {}", assumption.reason),
        tests => format!("  {}: {tests}", assumption.reason),
    };
    let lines = assumptions.iter().map(line).join("\n");
    (!lines.is_empty()).then(|| format!("{lead} a check finds that\n{lines}"))
}

pub fn write_summary(out: &mut impl Write, survey: &Survey) -> io::Result<()> {
    writeln!(out, "{}", summary::totals(survey))?;
    if survey.count(Verdict::Missed) > 1 {
        writeln!(out, "The commonest blockers:")?;
        for (count, blocker) in summary::commonest_blockers(survey) {
            writeln!(out, "{count:>6}  {blocker}")?;
        }
    }
    Ok(())
}
