//! Which versions a region gets. Each is planned for one case of the parameters, and they are tried in turn.

use itertools::Itertools;
use lory_analysis::{Case, FixedParam, LikelyCases, Reason};
use lory_schedule::plan::Tree;
use lory_scop::{Assumption, Cond, ParamId, Scop, Test, Var};

use crate::outcome::{Obstacle, Outcome, Planned};

/// Each costs about as much compile time as the region does alone.
const MAX_CASES: usize = 3;
/// What the versions of a region may have together, in instructions of the loop IR and loops. Each of those has
/// been measured at 12 to 18 bytes of x86-64 code, so the text stays under 64 KiB.
const MAX_SIZE: usize = 3000;
/// A loop's bounds, addresses and spills take about as much text as so many instructions.
const SIZE_OF_LOOP: usize = 12;

/// The versions in the order in which they are tried, or else the obstacle of `detected`, which is the plan for
/// the region as detection has translated it. `short` is that for short extents.
/// `plan` gives nothing for a case that does not translate.
pub fn choose(
    detected: Outcome<Planned>,
    detected_case: &Case,
    short: Option<Outcome<Planned>>,
    likely: LikelyCases,
    plan: impl Fn(Case) -> Option<Outcome<Planned>>,
) -> Outcome<Vec<Planned>> {
    let (mut versions, obstacle) = match detected {
        Ok(planned) => (vec![planned], None),
        Err(obstacle) if is_fault(&obstacle) => return Err(obstacle),
        Err(obstacle) => (Vec::new(), Some(obstacle)),
    };
    let mut cases = (likely.cases.into_iter()).filter(|case| case != detected_case);
    let mut batch = likely.batch;
    for _ in 0..MAX_CASES {
        let without_batch = || {
            let batch = batch.take()?;
            let likeliest = versions
                .iter()
                .min_by_key(|one| one.region.case.is_general())?;
            needs_batch(likeliest, batch).then(|| likeliest.region.case.with(batch))
        };
        let Some(case) = cases.next().or_else(without_batch) else {
            break;
        };
        match plan(case) {
            Some(Ok(version)) if can_join(&versions, &version) => versions.push(version),
            Some(Err(obstacle)) if is_fault(&obstacle) => return Err(obstacle),
            _ => {}
        }
    }
    match short {
        Some(Ok(version)) if can_join(&versions, &version) => versions.insert(0, version),
        Some(Err(obstacle)) if is_fault(&obstacle) => return Err(obstacle),
        _ => {}
    }
    versions.sort_by_key(|version| std::cmp::Reverse(version.region.case.params().len()));
    match obstacle {
        Some(obstacle) if versions.is_empty() => Err(obstacle),
        _ => Ok(versions),
    }
}

/// A fault in one version casts doubt on the others, and should be seen.
pub fn is_fault(obstacle: &Obstacle) -> bool {
    obstacle.is_error()
        || matches!(obstacle, Obstacle::Rejected(rejection) if matches!(rejection.reason, Reason::Internal(_)))
}

/// Whether a batch of 1 needs a version of its own, since the check of `planned` fails for it. A plan with a register
/// kernel gets none: the kernel would lose its reuse there, and with that its gain.
fn needs_batch(planned: &Planned, batch: FixedParam) -> bool {
    let ids = (0..planned.model.scop.params.len()).map(ParamId);
    let mut ids = ids.filter(|&id| planned.region.param_value(id) == Some(batch.value));
    let has_kernel = (planned.plan.tree).any(&|node| matches!(node, Tree::Kernel(_)));
    !has_kernel
        && ids.any(|id| {
            conditions(&planned.ast.assumptions)
                .any(|test| test.with(Var::Param(id), &1.into()) == Cond::FALSE)
        })
}

/// Whether `version` leaves the same values behind as `others` do, and there is room for it.
pub fn can_join(others: &[Planned], version: &Planned) -> bool {
    let results = |planned: &Planned| {
        let values = planned.program.results.iter().map(|result| result.value.0);
        values.sorted().collect_vec()
    };
    let size: usize = others.iter().chain([version]).map(size).sum();
    // The search bounds the size of one plan, but not that of its copies.
    let fits = size <= MAX_SIZE || (others.is_empty() && version.short.is_none());
    fits && others
        .iter()
        .all(|other| results(other) == results(version))
}

fn size(planned: &Planned) -> usize {
    let code = &planned.program.code;
    let instructions: usize = code.runs().map(|body| body.instructions.len()).sum();
    instructions + SIZE_OF_LOOP * code.loops().count()
}

fn conditions(assumptions: &[Assumption]) -> impl Iterator<Item = &Cond> {
    (assumptions.iter()).flat_map(|assumption| match &assumption.test {
        Test::Holds(condition) => condition.conjuncts(),
        _ => &[],
    })
}

/// Whether some parameters in the context meet all the linear tests of `assumptions` at once. The other tests
/// compare addresses, or ask for products of sizes to be large or not to overflow.
pub fn is_satisfiable(scop: &Scop, assumptions: &[Assumption]) -> isl::Result<bool> {
    let is_linear = |test: &&Cond| {
        matches!(test, Cond::Zero(expr) | Cond::NonNegative(expr) if expr.is_linear())
            && !test.mentions(&|var| !scop.spaces.params().contains(&var))
    };
    let tests = Cond::all(conditions(assumptions).filter(is_linear).cloned());
    let admitted = scop.spaces.param_set(&tests)?.intersect(&scop.context)?;
    Ok(!admitted.is_empty()?)
}
