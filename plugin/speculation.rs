//! Whether a region gets a version without its tests of data. That version is tried first.

use std::rc::Rc;

use lory_schedule::plan::Tree;

use crate::options::Options;
use crate::outcome::{Obstacle, Outcome, Planned};
use crate::versions;

/// `guarded` are the versions that keep the tests. `plan` gives nothing if there is no test to drop.
pub fn with_version(
    guarded: Outcome<Vec<Planned>>,
    options: &Options,
    plan: impl FnOnce(Option<&Planned>) -> Option<Outcome<Planned>>,
) -> Outcome<Rc<[Planned]>> {
    let others = match &guarded {
        Ok(others) => &others[..],
        Err(Obstacle::Declined(_)) => &[],
        Err(obstacle) => return Err(obstacle.clone()),
    };
    // Short of a register kernel, a plan gains about as much with its guards.
    let is_better = |version: &Planned| {
        others
            .first()
            .is_none_or(|other| options.is_forced() || (has_kernel(version) && !has_kernel(other)))
    };
    match plan(others.first()) {
        Some(Ok(version)) if is_better(&version) && versions::can_join(others, &version) => {
            Ok([version]
                .into_iter()
                .chain(guarded.into_iter().flatten())
                .collect())
        }
        Some(Err(obstacle)) if versions::is_fault(&obstacle) => Err(obstacle),
        _ => guarded.map(Rc::from),
    }
}

fn has_kernel(planned: &Planned) -> bool {
    (planned.plan.tree).any(&|node| matches!(node, Tree::Kernel(_)))
}
