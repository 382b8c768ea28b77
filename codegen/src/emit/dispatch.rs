//! Chains the versions of a region: where the check of one fails, that of the next starts.

use itertools::Itertools;
use llvm::{Block, Editor, Value, ValueId};

use super::builder::Builder;
use super::check;
use super::context::Context;
use super::integers::Integers;
use super::region::Detached;

/// The new code of all versions of a region, which nothing leads to yet.
pub struct Dispatch<'ir> {
    pub start: Block<'ir>,
    /// These two lack a terminator.
    pub failed: Block<'ir>,
    pub done: Block<'ir>,
    /// Each value that is used after the region, and the new one that stands for it.
    pub results: Vec<(ValueId, Value<'ir>)>,
    pub versions: Vec<Detached<'ir>>,
}

/// There is at least one version, and all have results for the same values.
pub fn chain<'ir>(ir: &Editor<'ir>, versions: Vec<Detached<'ir>>) -> Dispatch<'ir> {
    for (version, next) in versions.iter().tuple_windows() {
        ir.resume(version.failed);
        ir.jump(next.start);
    }
    let (done, results) = match &versions[..] {
        [only] => (only.done, only.results.clone()),
        several => join(ir, several),
    };
    Dispatch {
        start: versions[0].start,
        failed: versions[versions.len() - 1].failed,
        done,
        results,
        versions,
    }
}

/// Lets a small problem pass by all versions at once, unless a profile is to say which test has failed.
pub fn skip_if_small<'ir>(
    ir: Builder<'_, 'ir>,
    contexts: &[Context],
    chained: Dispatch<'ir>,
) -> Dispatch<'ir> {
    let (first, last) = (contexts[0], &chained.versions[contexts.len() - 1]);
    let Some(test) = check::common_test(contexts).filter(|_| !first.options.tells_failures_apart)
    else {
        return chained;
    };
    let start = ir.block("lory.check");
    ir.enter(start);
    let is_large = Integers::new(ir, first.scop).condition(&test);
    ir.branch(is_large, chained.start, last.fallback, check::LARGE_ENOUGH);
    Dispatch { start, ..chained }
}

fn join<'ir>(
    ir: &Editor<'ir>,
    versions: &[Detached<'ir>],
) -> (Block<'ir>, Vec<(ValueId, Value<'ir>)>) {
    let done = ir.block("lory.done");
    for version in versions {
        ir.resume(version.done);
        ir.jump(done);
    }
    ir.enter(done);
    let merged = |&(original, value): &(ValueId, Value<'ir>)| {
        let incoming = |version: &Detached<'ir>| {
            let result = version.results.iter().find(|(id, _)| *id == original);
            (
                result.expect("versions have the same results").1,
                version.done,
            )
        };
        let incoming = versions.iter().map(incoming).collect_vec();
        (original, ir.phi(value.get_type(), &incoming))
    };
    (done, versions[0].results.iter().map(merged).collect())
}
