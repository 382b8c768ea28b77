//! What is said of all the nests of a survey.

use std::cmp::Reverse;

use itertools::Itertools;
use lory_report::Verdict;

use super::survey::Survey;
use crate::view::wording::{blocker_of, counted};

pub fn totals(survey: &Survey) -> String {
    let [optimized, missed, single] = [Verdict::Optimized, Verdict::Missed, Verdict::SingleLoop]
        .map(|verdict| survey.count(verdict));
    let mut text = match optimized + missed {
        0 if !survey.unoptimized_files.is_empty() => "Lory saw no loop nest.".into(),
        0 => "Lory found no loop nest.".into(),
        nests => format!(
            "Lory optimized {optimized} of {}.",
            counted(nests, "loop nest")
        ),
    };
    if single > 0 {
        text += &format!(" It left {} to LLVM.", counted(single, "single loop"));
    }
    if !survey.failures.is_empty() {
        text += &format!(
            " {} did not compile.",
            counted(survey.failures.len(), "file")
        );
    }
    if let files @ 1.. = survey.unoptimized_files.len() {
        let is_rust = survey.unoptimized_files[0].ends_with(".rs");
        let (files, flag) = (
            counted(files, "file"),
            if is_rust { "-Copt-level=3" } else { "-O3" },
        );
        text +=
            &format!(" It runs only at -O2 and -O3, which leaves out {files}; add `-- {flag}`.");
    }
    if let files @ 1.. = survey.files_without_level.len() {
        let files = counted(files, "file");
        text += &format!(
            " This takes -O3 for {files} that the project builds without a level, and so without Lory."
        );
    }
    text
}

/// With their counts, the commonest first.
pub fn commonest_blockers(survey: &Survey) -> Vec<(usize, &str)> {
    const MOST: usize = 10;
    let missed = survey
        .nests
        .iter()
        .filter(|nest| nest.verdict == Verdict::Missed);
    let counts = missed
        .map(blocker_of)
        .counts()
        .into_iter()
        .map(|(blocker, count)| (count, blocker));
    counts
        .sorted_by_key(|&(count, blocker)| (Reverse(count), blocker))
        .take(MOST)
        .collect()
}
