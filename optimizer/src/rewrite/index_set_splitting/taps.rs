//! Splits a window whose loops are unrolled, and each of whose taps tests for the border, into its interior, edges
//! and corners. In each of those the same taps run, so they become one statement without tests.
//!
//! ```text
//! if (x > 0) s[x] += a[x - 1];             x == 0:         s[x] = s[x] + a[x] + a[x + 1];
//! s[x] += a[x];                      ->    0 < x < n - 1:  s[x] = s[x] + a[x - 1] + a[x] + a[x + 1];
//! if (x < n - 1) s[x] += a[x + 1];         x == n - 1:     s[x] = s[x] + a[x - 1] + a[x];
//! ```
//!
//! The parts are disjoint and cover the statements' domains, and each keeps the order of its statements.

use isl::{Result, Set};
use itertools::Itertools;
use lory_scop::{
    ArrayId, Assumption, AssumptionReason, Expr, Node, Scop, Statement, Test, Threshold,
};

use crate::rewrite::concatenation::concatenated;

/// So many updates of one element make a window.
const LEAST_TAPS: usize = 3;
/// As many as a window of 3 by 3 has. Each part is scheduled by itself, and gets code of its own.
const MAX_PARTS: usize = 9;
/// A border is at most this thick.
const MAX_MARGIN: i128 = 8;

/// A convex part of a loop's iterations, with the statements that run there.
struct Part {
    domain: Set,
    members: Vec<usize>,
}

pub fn split_at_taps(scop: &Scop) -> Result<Option<Scop>> {
    let mut new = Scop {
        statements: Vec::new(),
        ..scop.clone()
    };
    let mut has_changed = false;
    for run in scop.statements.chunk_by(|a, b| a.loops == b.loops) {
        let in_loop =
            (scop.statements.iter()).filter(|other| other.loops.starts_with(&run[0].loops));
        let is_window = !run[0].loops.is_empty() && in_loop.count() == run.len() && has_taps(run);
        let Some(parts) = is_window.then(|| parts(&new, run)).transpose()?.flatten() else {
            new.statements.extend_from_slice(run);
            continue;
        };
        has_changed = true;
        assume_interior(&mut new, &parts[0].domain)?;
        for (index, Part { domain, members }) in parts.into_iter().enumerate() {
            let whole = Statement {
                position: run[0].position,
                ..concatenated(scop, members.iter().map(|&member| &run[member]))
            };
            let name = format!("{}_{index}", run[0].name);
            new.statements.push(whole.restricted(name, domain)?);
        }
    }
    Ok(has_changed.then(|| without_unread_scalars(new)))
}

fn has_taps(run: &[Statement]) -> bool {
    let writes = || {
        let accesses = run.iter().flat_map(|statement| &statement.accesses);
        accesses.filter(|access| access.writes())
    };
    let mut nodes = run.iter().flat_map(|statement| &statement.body);
    writes().any(|write| writes().filter(|other| other.same_element(write)).count() >= LEAST_TAPS)
        && !nodes.any(|node| matches!(node, Node::Touch { .. }))
}

/// The interior, and then the borders for the sizes at which there is an interior. Nothing unless they are few and thin.
fn parts(scop: &Scop, run: &[Statement]) -> Result<Option<Vec<Part>>> {
    let domains: Vec<Set> = (run.iter())
        .map(|statement| statement.domain.clone().reset_tuple_id())
        .try_collect()?;
    if domains
        .iter()
        .all(|domain| domain.plain_is_equal(&domains[0]) == Ok(true))
    {
        return Ok(None);
    }
    let thinness = |domain: &Set| thin_dims(scop, &run[0], domain);
    // The `else` of a test runs only in a border.
    let of_domains: Vec<usize> = domains.iter().map(thinness).try_collect()?;
    let thickest = (domains.iter().zip(of_domains)).min_set_by_key(|&(_, thinness)| thinness);
    let interior = (thickest[1..].iter()).try_fold(thickest[0].0.clone(), |all, (domain, _)| {
        all.intersect(*domain)
    })?;
    let sizes = interior.params()?.coalesce()?;
    if sizes.n_basic_set()? != 1 || sizes.is_empty()? {
        return Ok(None);
    }
    let whole = (domains[1..].iter()).try_fold(domains[0].clone(), Set::union)?;
    let mut parts = vec![Part {
        domain: whole.intersect_params(sizes)?.coalesce()?,
        members: Vec::new(),
    }];
    for (member, domain) in domains.iter().enumerate() {
        parts = refined(parts, member, domain)?;
        if parts.len() > MAX_PARTS {
            return Ok(None);
        }
    }
    let of_parts: Vec<usize> = (parts.iter().map(|part| thinness(&part.domain))).try_collect()?;
    let sorted = (of_parts.into_iter().zip(parts)).sorted_by_key(|&(thinness, _)| thinness);
    let (of_parts, parts): (Vec<usize>, Vec<Part>) = sorted.unzip();
    Ok(matches!(of_parts[..], [interior, border, ..] if interior < border).then_some(parts))
}

/// Cuts each part into what lies in the `domain` of statement `member`, and the rest.
fn refined(parts: Vec<Part>, member: usize, domain: &Set) -> Result<Vec<Part>> {
    let mut refined = Vec::new();
    for part in parts {
        let inside = part.domain.clone().intersect(domain)?;
        let outside = part.domain.subtract(domain)?;
        let with_member = [&part.members[..], &[member]].concat();
        for (side, members) in [(inside, with_member), (outside, part.members)] {
            let pieces = side.coalesce()?.make_disjoint()?.get_basic_set_list()?;
            for piece in pieces.to_vec()? {
                let domain = Set::from_basic_set(piece)?;
                if !domain.is_empty()? {
                    let members = members.clone();
                    refined.push(Part { domain, members });
                }
            }
        }
    }
    Ok(refined)
}

/// How many of the counters of `statement` take only a few values in `domain`.
fn thin_dims(scop: &Scop, statement: &Statement, domain: &Set) -> Result<usize> {
    let (counters, mut count) = (statement.counters(), 0);
    for &counter in &counters {
        let ends = (scop.spaces).extremes(domain, &counters, &Expr::from(counter))?;
        let span = ends.and_then(|(first, last)| (last - first).as_constant());
        count += usize::from(span.is_some_and(|span| span < MAX_MARGIN));
    }
    Ok(count)
}

/// An image that is narrower than the window would need parts of its own. It is left to the original loops.
fn assume_interior(scop: &mut Scop, interior: &Set) -> Result<()> {
    let sizes = interior.clone().params()?.coalesce()?;
    let condition = scop.spaces.condition(&sizes.clone().gist(&scop.context)?)?;
    if !condition.is_true() {
        scop.context = scop.context.clone().intersect(sizes)?.coalesce()?;
        scop.assumptions.push(Assumption {
            reason: AssumptionReason::WorthIt(Threshold::LoopLength),
            test: Test::Holds(condition),
        });
    }
    Ok(())
}

/// Drops the stores to scalars that nothing reads. A partial sum needs no storage once its taps are one statement.
fn without_unread_scalars(mut scop: Scop) -> Scop {
    let accesses = (scop.statements.iter()).flat_map(|statement| &statement.accesses);
    let read = accesses
        .filter(|access| !access.writes())
        .map(|access| access.array);
    let needed: Vec<ArrayId> = read
        .chain(scop.results.iter().map(|result| result.array))
        .collect();
    for statement in &mut scop.statements {
        let is_unread = |node: &Node<lory_scop::AccessId>| {
            let array = node.place().map(|&id| statement.accesses[id].array);
            array.is_some_and(|id| scop.arrays[id].is_scalar() && !needed.contains(&id))
        };
        *statement =
            statement.pruned(|_, node| node.has_effects(&scop.operations) && !is_unread(node));
    }
    scop.statements
        .retain(|statement| !statement.body.is_empty());
    scop
}
