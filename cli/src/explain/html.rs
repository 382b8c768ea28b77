//! The page of `lory explain --html`.

use std::path::Path;

use lory_report::{Nest, Verdict};
use maud::{Markup, html};

use super::summary;
use super::survey::Survey;
use crate::view::page::{badge, card, frame};
use crate::view::source::Sources;
use crate::view::wording::{self, Account, place_of};

pub fn page(subject: &Path, survey: &Survey, shown: &[&Nest], sources: &Sources) -> Markup {
    let accounts = wording::accounts(shown);
    let body = html! {
        h1 { "Loop nests of " code { (subject.display()) } }
        (overview(survey, &accounts))
        @for (index, account) in accounts.iter().enumerate() { (card(index, account, sources, html! {})) }
    };
    frame(&subject.to_string_lossy(), body)
}

fn overview(survey: &Survey, accounts: &[Account]) -> Markup {
    html! {
        p { (summary::totals(survey)) }
        @if survey.count(Verdict::Missed) > 1 {
            details open {
                summary { "The commonest blockers" }
                table {
                    @for (count, blocker) in summary::commonest_blockers(survey) {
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
                            td { a href={ "#nest-" (index) } { (place_of(account.nest)) } }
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
