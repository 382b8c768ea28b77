//! The page of `lory profile --html`.

use itertools::Itertools;
use maud::{Markup, html};

use super::wording::{self, percent, seconds};
use crate::view::page;
use crate::view::source::Sources;
use crate::view::wording::{accounts, function_of, place_of};
use lory_report::profile::{Entry, Profile};

pub fn page(profile: &Profile, shown: &[&Entry]) -> Markup {
    let nests = shown.iter().map(|entry| &entry.nest).collect_vec();
    let (accounts, sources) = (accounts(&nests), Sources::of(&nests));
    let rows = || shown.iter().zip(&accounts).enumerate();
    let body = html! {
        h1 { "Profile of " code { (profile.program) } }
        p { (wording::totals(profile, shown.len())) }
        table.shares {
            @for (index, (entry, account)) in rows() {
                tr {
                    td.count { (percent(entry.share)) }
                    td { meter value=(entry.share) {} }
                    td { (page::badge(account)) }
                    td { a href={ "#nest-" (index) } { (place_of(&entry.nest)) } }
                    td.function { (function_of(&entry.nest)) }
                }
            }
        }
        @for (index, (entry, account)) in rows() {
            (page::card(index, account, &sources, findings(entry)))
        }
    };
    page::frame(&profile.program, body)
}

fn findings(entry: &Entry) -> Markup {
    html! {
        table.findings {
            tr { td.aside { "time" } td { (seconds(entry.seconds)) ", " (percent(entry.share)) " of the run" } }
            @for (label, finding) in wording::findings(entry) {
                tr { td.aside { (label) } td { (finding) } }
            }
        }
    }
}
