//! What is said of a nest, in the terminal and on the page alike.

use std::cmp::Reverse;

use itertools::Itertools;
use lory_report::{Assumption, Nest, Verdict};

use super::survey::Survey;

/// By the remark's name: what the blocker is, and its mend for where the remark gives none.
#[rustfmt::skip]
const BLOCKERS: [(&str, &str, &str); 30] = [
    ("NoGain", "no faster order", "nothing needs mending; -lory-process-unprofitable overrides the prediction"),
    ("TooSmall", "too few iterations", "nothing needs mending; -lory-process-unprofitable overrides this"),
    ("OneOfMany", "one of many alternatives", "name the function in -lory-only-func"),
    ("RegionLimit", "-lory-region-limit", "raise the limit"),
    ("BadJScopFile", "a refused JSCoP file", "correct the file, or export it again"),
    ("UnstableRounding", "rounding that depends on the loops", "compute in a type that the target rounds exactly"),
    ("UnsupportedTarget", "a target without calls", "nothing can be mended"),
    ("NeedsHeap", "no heap", "compile without -ffreestanding and -fno-builtin"),
    ("FunctionAttribute", "a flag that excludes the function", "drop that flag"),
    ("LoopHint", "an optimization hint", "remove the pragma or directive"),
    ("HandVectorized", "vectors written by hand", "write the loops with scalars"),
    ("UnknownCall", "a call with unknown effects", "let the call be inlined, or move it out of the nest"),
    ("VolatileOrAtomic", "a volatile or atomic access", "work on a plain copy"),
    ("UnsupportedInstruction", "an instruction that cannot be moved", "move it before or after the nest"),
    ("DataDependentExit", "a loop that ends on data", "count the iterations first"),
    ("DataDependentErrorExit", "a check that depends on data", "set a flag, and check it after the nest"),
    ("LoopUnderDataCondition", "a branch on data around a loop",
        "move the branch into the loop, and read the loop's bounds before the branch"),
    ("UnboundedLoop", "a loop without an affine bound", "give it a counter with a constant step"),
    ("SeveralEntries", "a loop with several entries", "replace the goto"),
    ("SeveralExits", "a loop with several exits", "give it one exit"),
    ("IrreducibleControl", "a jump into a loop", "replace the goto"),
    ("NonAffineSubscript", "a subscript that depends on data", "use one flat array in place of row pointers"),
    ("UnknownBase", "a pointer that changes", "index one array in place of following links"),
    ("UncheckableAlias", "arrays that may overlap", "declare the pointers __restrict"),
    ("OverlappingCopy", "a copy that may overlap itself", "copy through a second array"),
    ("InfeasibleAssumption", "an assumption that never holds",
        "look for a subscript that wraps, or a check that always fires"),
    ("TooLarge", "too large a nest", "split the nest"),
    ("BudgetExhausted", "too costly an analysis", "raise -lory-isl-budget"),
    ("BadContext", "a bad -lory-context", "write it as [n] -> { : n >= 64 }"),
    ("InternalError", "a fault in Lory", "please report it; the original loops are kept"),
];

pub struct Account<'a> {
    pub nest: &'a Nest,
    pub verdict: &'static str,
    /// What was done, or why nothing was.
    pub headline: String,
    /// A few words on the blocker.
    pub blocker: &'a str,
    pub mend: Option<&'a str>,
    /// The earlier nest whose account has the new loops and the check of this one too.
    pub together_with: Option<&'a Nest>,
}

pub fn accounts<'a>(nests: &[&'a Nest]) -> Vec<Account<'a>> {
    let account = |(index, &nest): (usize, &&'a Nest)| {
        let reason = nest
            .message
            .strip_prefix("not optimized: ")
            .unwrap_or(&nest.message);
        let known = known_blocker(nest);
        let (headline, mend) = match reason
            .rsplit_once("; ")
            .filter(|_| nest.verdict == Verdict::Missed)
        {
            Some((cause, mend)) => (cause, Some(mend)),
            None => (reason, known.map(|(_, _, mend)| *mend)),
        };
        let is_same_region = |other: &&Nest| {
            nest.new_loops.is_some()
                && (&other.function, &other.region, &other.new_loops)
                    == (&nest.function, &nest.region, &nest.new_loops)
        };
        Account {
            nest,
            verdict: match nest.verdict {
                Verdict::Optimized => "optimized",
                Verdict::Missed => "not optimized",
                Verdict::SingleLoop => "single loop",
            },
            headline: [headline]
                .into_iter()
                .chain(nest.rewrites.iter().map(String::as_str))
                .join("; "),
            blocker: blocker_of(nest),
            mend,
            together_with: nests[..index].iter().copied().find(is_same_region),
        }
    };
    nests.iter().enumerate().map(account).collect()
}

fn known_blocker(nest: &Nest) -> Option<&'static (&'static str, &'static str, &'static str)> {
    BLOCKERS.iter().find(|(name, ..)| *name == nest.name)
}

fn blocker_of(nest: &Nest) -> &str {
    known_blocker(nest).map_or(&nest.name, |(_, blocker, _)| blocker)
}

pub fn together(other: &Nest) -> String {
    let line = other.location.as_ref().map_or(String::new(), |location| {
        format!(" at line {}", location.line)
    });
    format!("it shares its new loops and its run-time check with the nest{line}")
}

/// The first few, which `--json` has in full.
pub fn tests(assumption: &Assumption) -> String {
    const MOST: usize = 6;
    let more = (assumption.tests.len() > MOST).then_some("...");
    assumption
        .tests
        .iter()
        .take(MOST)
        .map(String::as_str)
        .chain(more)
        .join(", ")
}

pub fn totals(survey: &Survey) -> String {
    let [optimized, missed, single] =
        [Verdict::Optimized, Verdict::Missed, Verdict::SingleLoop].map(|own| survey.count(own));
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

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_blocker_in_the_manual_has_its_words() {
        let manual = include_str!("../../../docs/modelling.md");
        let table = manual.split_once("## Why a nest is left alone").unwrap().1;
        let first_cells = table
            .lines()
            .filter_map(|row| row.strip_prefix("| `")?.split("` |").next());
        let names = first_cells
            .flat_map(|cell| cell.split("`, `"))
            .filter(|&name| name != "SingleLoop")
            .collect_vec();
        assert!(names.len() > 20);
        for name in names {
            assert!(BLOCKERS.iter().any(|(own, ..)| *own == name), "{name}");
        }
    }
}
