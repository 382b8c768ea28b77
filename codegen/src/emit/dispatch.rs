//! Chains the versions of a region: where the check of one fails, that of the next starts.

use itertools::Itertools;
use llvm::{Block, Editor, Value, ValueId};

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
