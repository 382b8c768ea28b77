//! The page of `--html`. It has no scripts and refers to no other file.

use std::path::Path;

use lory_report::{Assumption, Location, Nest, Verdict};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::picture;
use super::source::{Place, Sources};
use super::survey::Survey;
use super::wording::{self, Account};

/// Of a nest, from its head. The blocker's line is shown wherever it is.
const MAX_LINES: usize = 40;

pub fn page(subject: &Path, survey: &Survey, shown: &[&Nest], sources: &Sources) -> Markup {
    let accounts = wording::accounts(shown);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Lory: " (subject.display()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (picture::definitions())
                h1 { "Loop nests of " code { (subject.display()) } }
                (overview(survey, &accounts))
                @for (index, account) in accounts.iter().enumerate() { (card(index, account, sources)) }
            }
        }
    }
}

fn overview(survey: &Survey, accounts: &[Account]) -> Markup {
    html! {
        p { (wording::totals(survey)) }
        @if survey.count(Verdict::Missed) > 1 {
            details open {
                summary { "The commonest blockers" }
                table {
                    @for (count, blocker) in wording::commonest_blockers(survey) {
                        tr { td.count { (count) } td { (blocker) } }
                    }
                }
            }
        }
        @if accounts.len() > 1 {
            details open[accounts.len() <= 20] {
                summary { "All nests" }
                table {
                    @for (index, account) in accounts.iter().enumerate() {
                        tr {
                            td { (badge(account)) }
                            td { a href={ "#nest-" (index) } { (name_of(account.nest)) } }
                            td { (account.headline) }
                        }
                    }
                }
            }
        }
        @for failure in &survey.failures {
            details { summary { (failure.file) " does not compile" } pre { (failure.message) } }
        }
    }
}

fn name_of(nest: &Nest) -> String {
    match &nest.location {
        Some(Location { file, line, .. }) => format!("{file}:{line}"),
        None => "unknown place".into(),
    }
}

fn badge(account: &Account) -> Markup {
    let class = match account.nest.verdict {
        Verdict::Optimized => "optimized",
        Verdict::Missed => "missed",
        Verdict::SingleLoop => "single",
    };
    html! { span.badge.(class) { (account.verdict) } }
}

fn card(index: usize, account: &Account, sources: &Sources) -> Markup {
    let nest = account.nest;
    html! {
        article id={ "nest-" (index) } {
            header {
                h2 { (badge(account)) " " (name_of(nest)) " " span.function { "in " (nest.function) } }
                p { (account.headline) }
                @if let Some(mend) = account.mend { p.aside { "Help: " (mend) } }
                @if let Some(other) = account.together_with { p.aside { "Note: " (wording::together(other)) } }
            }
            div.panes {
                section {
                    @if let Some(head) = sources.place(nest.location.as_ref()) {
                        h3 { "Source" } (source(head, sources.place(nest.blocker.as_ref())))
                    }
                    @if let Some(own) = &nest.picture { h3 { "Iteration space" } (picture::figure(own)) }
                }
                @if nest.verdict == Verdict::Optimized && account.together_with.is_none() {
                    section {
                        @if let Some(code) = &nest.new_loops { h3 { "New loops" } (new_loops(code)) }
                        @if !nest.assumptions.is_empty() { h3 { "Run-time check" } (check(&nest.assumptions)) }
                    }
                }
            }
        }
    }
}

fn check(assumptions: &[Assumption]) -> Markup {
    html! {
        p { "The original loops run unless it finds that" }
        ul { @for own in assumptions { li { (own.reason) " " code { (wording::tests(own)) } } } }
    }
}

fn source(head: Place, blocker: Option<Place>) -> Markup {
    let body = head.loop_lines();
    let lines = body.start..body.end.min(body.start + MAX_LINES);
    let within = blocker.filter(|own| own.file == head.file && lines.contains(&own.line));
    html! {
        pre {
            @for line in lines.clone() {
                @match within.filter(|own| own.line == line) {
                    Some(own) => (blamed_line(own)),
                    None => span.line data-number=(line + 1) { (head.source.lines[line]) "\n" },
                }
            }
            @if lines != body { span.line data-number="" { "…\n" } }
        }
        @if let (Some(own), None) = (blocker, within) {
            h3 { "Blocker, in " span.path { (own.file) } }
            pre { (blamed_line(own)) }
        }
    }
}

fn blamed_line(place: Place) -> Markup {
    let (text, token) = (&place.source.lines[place.line], place.token());
    html! {
        span.line.blamed data-number=(place.line + 1) {
            (text[..token.start]) mark { (text[token.clone()]) } (text[token.end..]) "\n"
        }
    }
}

fn new_loops(code: &str) -> Markup {
    html! {
        pre {
            @for line in code.lines() {
                @let (statement, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
                span.line { (statement) span.comment { (comment) } "\n" }
            }
        }
    }
}
