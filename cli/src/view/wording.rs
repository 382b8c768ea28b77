//! What is said of a nest, in the terminal and on the page alike.

use itertools::Itertools;
use lory_report::{Assumption, Location, Nest, Verdict};

/// A few words on each blocker, by the remark's name.
#[rustfmt::skip]
const BLOCKERS: [(&str, &str); 38] = [
    ("NoGain", "no faster order"),
    ("TooSmall", "too few iterations"),
    ("Cold", "little time in the profile"),
    ("Halo", "a copy of ghost cells"),
    ("OneOfMany", "one of many alternatives"),
    ("RegionLimit", "-lory-region-limit"),
    ("BadJScopFile", "a refused JSCoP file"),
    ("BadSchedule", "a refused schedule"),
    ("KeptBySchedule", "a schedule that keeps the loops"),
    ("UnstableRounding", "rounding that depends on the loops"),
    ("UnsupportedTarget", "a target without calls"),
    ("NeedsHeap", "no heap"),
    ("FunctionAttribute", "a flag that excludes the function"),
    ("Instrumented", "code that a flag adds"),
    ("LoopHint", "an optimization hint"),
    ("HandVectorized", "vectors written by hand"),
    ("UnknownCall", "a call with unknown effects"),
    ("VolatileOrAtomic", "a volatile or atomic access"),
    ("UnsupportedInstruction", "an operation that cannot be moved"),
    ("DataDependentExit", "a loop whose end is not affine"),
    ("DataDependentErrorExit", "a check that depends on data"),
    ("LoopUnderDataCondition", "a branch on data around a loop"),
    ("UnboundedLoop", "a loop without an affine bound"),
    ("RunTimeStep", "a step that is no constant"),
    ("EndlessLoop", "a loop without an end"),
    ("SeveralEntries", "a loop with several entries"),
    ("SeveralExits", "a loop with several exits"),
    ("IrreducibleControl", "a jump into a loop"),
    ("NonAffineSubscript", "a subscript that is not affine"),
    ("UnknownBase", "a pointer that changes"),
    ("UncheckableAlias", "arrays that may overlap"),
    ("ErrnoAlias", "an integer that may be errno"),
    ("OverlappingCopy", "a copy that may overlap itself"),
    ("InfeasibleAssumption", "an assumption that cannot be shown"),
    ("TooLarge", "too large a nest"),
    ("BudgetExhausted", "too costly an analysis"),
    ("BadContext", "a bad -lory-context"),
    ("InternalError", "a fault in Lory"),
];

/// The mends that are the same for every nest. Any other depends on the source, so only the remark can give it,
/// and a remark that gives none has none.
#[rustfmt::skip]
const MENDS: [(&str, &str); 13] = [
    ("NoGain", "nothing needs mending; -lory-process-unprofitable overrides the prediction"),
    ("TooSmall", "nothing needs mending; -lory-process-unprofitable overrides this"),
    ("Cold", "nothing needs mending, unless the profile is of another kind of run"),
    ("Halo", "nothing needs mending; a profile in which it is hot overrides this"),
    ("HandVectorized", "write the loops with scalars, or pass -lory-process-unprofitable"),
    ("RegionLimit", "raise the limit"),
    ("BadJScopFile", "correct the file, or export it again"),
    ("BadSchedule", "correct the line that the error names"),
    ("KeptBySchedule", "delete the entry, or give it steps"),
    ("NeedsHeap", "compile without -ffreestanding and -fno-builtin"),
    ("FunctionAttribute", "drop that flag"),
    ("BudgetExhausted", "raise -lory-isl-budget"),
    ("InternalError", "please report it; the original loops are kept"),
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
        let (headline, mend) = match reason
            .rsplit_once("; ")
            .filter(|_| nest.verdict == Verdict::Missed)
        {
            Some((cause, mend)) => (cause, Some(mend)),
            None => (reason, entry(&MENDS, &nest.name)),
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

fn entry(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    let (_, text) = table.iter().find(|(key, _)| *key == name)?;
    Some(text)
}

pub fn blocker_of(nest: &Nest) -> &str {
    entry(&BLOCKERS, &nest.name).unwrap_or(&nest.name)
}

pub fn place_of(nest: &Nest) -> String {
    match &nest.location {
        Some(Location { file, line, .. }) => format!("{file}:{line}"),
        None => "unknown place".into(),
    }
}

/// The one that the source has it in.
pub fn function_of(nest: &Nest) -> &str {
    nest.inlined_from.as_ref().unwrap_or(&nest.function)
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

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_the_same_blockers() {
        let manual = include_str!("../../../docs/modelling.md");
        let table = manual.split_once("## Why a nest is left alone").unwrap().1;
        let listed = (table.lines()).filter_map(|row| row.strip_prefix("| `")?.split('`').next());
        let known = BLOCKERS.iter().map(|(name, _)| *name).chain(["SingleLoop"]);
        assert_eq!(listed.sorted().collect_vec(), known.sorted().collect_vec());
    }
}
