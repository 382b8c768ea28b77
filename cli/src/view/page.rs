//! What the pages of `--html` share. A page has no scripts and refers to no other file.

use lory_report::{Assumption, Verdict};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::picture;
use super::source::{Place, Sources};
use super::wording::{self, Account, function_of, place_of};

/// Of a nest, from its head. The blocker's line is shown wherever it is.
const MAX_LINES: usize = 40;

pub fn frame(subject: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Lory: " (subject) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (picture::definitions()) (body) }
        }
    }
}

pub fn badge(account: &Account) -> Markup {
    let class = match account.nest.verdict {
        Verdict::Optimized => "optimized",
        Verdict::Missed => "missed",
        Verdict::SingleLoop => "single",
    };
    html! { span.badge.(class) { (account.verdict) } }
}

/// `findings` follow the verdict.
pub fn card(index: usize, account: &Account, sources: &Sources, findings: Markup) -> Markup {
    let nest = account.nest;
    html! {
        article id={ "nest-" (index) } {
            header {
                h2 { (badge(account)) " " (place_of(nest)) " " span.function { "in " (function_of(nest)) } }
                p { (account.headline) }
                @if let Some(mend) = account.mend { p.aside { "Help: " (mend) } }
                @if let Some(other) = account.together_with { p.aside { "Note: " (wording::together(other)) } }
                (findings)
            }
            div.panes {
                section {
                    @if let Some(head) = sources.place(nest.location.as_ref()) {
                        h3 { "Source" } (source(head, sources.place(nest.blocker.as_ref())))
                    }
                    @if let Some(space) = &nest.picture { h3 { "Iteration space" } (picture::figure(space)) }
                }
                @if nest.verdict == Verdict::Optimized && account.together_with.is_none() {
                    section {
                        @if nest.versions.is_empty() {
                            @if let Some(code) = &nest.new_loops { h3 { "New loops" } (new_loops(code)) }
                            (script(nest.script.as_deref()))
                            (check("The original loops run unless", &nest.assumptions))
                        }
                        @for version in &nest.versions {
                            @if let Some(code) = &version.new_loops {
                                h3 { "New loops, " (version.condition) } (new_loops(code))
                            }
                            (script(version.script.as_deref()))
                            (check("This version runs if", &version.assumptions))
                        }
                    }
                }
            }
        }
    }
}

fn check(lead: &str, assumptions: &[Assumption]) -> Markup {
    html! {
        @if !assumptions.is_empty() {
            h3 { "Run-time check" }
            p { (lead) " it finds that" }
            ul { @for assumption in assumptions { li { (assumption.reason) " " code { (wording::tests(assumption)) } } } }
        }
    }
}

fn source(head: Place, blocker: Option<Place>) -> Markup {
    let body = head.loop_lines();
    let lines = body.start..body.end.min(body.start + MAX_LINES);
    let within = blocker.filter(|blamed| blamed.file == head.file && lines.contains(&blamed.line));
    html! {
        pre {
            @for line in lines.clone() {
                @match within.filter(|blamed| blamed.line == line) {
                    Some(blamed) => (blamed_line(blamed)),
                    None => span.line data-number=(line + 1) { (head.source.lines[line]) "\n" },
                }
            }
            @if lines != body { span.line data-number="" { "…\n" } }
        }
        @if let (Some(blamed), None) = (blocker, within) {
            h3 { "Blocker, in " span.path { (blamed.file) } }
            pre { (blamed_line(blamed)) }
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

fn script(steps: Option<&str>) -> Markup {
    html! { @if let Some(steps) = steps { h3 { "Script" } pre { (steps) } } }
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
