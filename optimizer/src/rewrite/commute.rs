//! Moves a reduction's loop ahead of the other updates of its element, where one of those needs the element before.
//!
//! ```text
//! for (j) {                                        for (j) {
//!   s[j] = max(s[j], s[j - 1]);              ->      for (k < j) s[j] = max(s[j], s[k] + w[k][j]);
//!   for (k < j) s[j] = max(s[j], s[k] + w[k][j]);    s[j] = max(s[j], s[j - 1]);
//! }                                                }
//! ```
//!
//! On the left, the loop for `j` cannot start until that for `j - 1` has ended. On the right, `k` can be the outer
//! loop. The updates have one associative and commutative operator, and none reads the element but to update it.

use isl::Result;
use lory_scop::{Access, Cond, Reduction, Scop, Statement, Var};

pub fn commute_updates(scop: &Scop) -> Result<Option<Scop>> {
    let mut rewritten: Option<Scop> = None;
    for index in 1..scop.statements.len() {
        let current = rewritten.as_ref().unwrap_or(scop);
        let first = first_commuting(current, index)?;
        if current.statements[first..index].iter().any(is_recurrence) {
            let mut new = current.clone();
            let moved = &mut new.statements[first..=index];
            for later in 1..moved.len() {
                let (before, after) = moved.split_at_mut(moved.len() - later);
                let (earlier, looped) = (&mut before[before.len() - 1], &mut after[0]);
                std::mem::swap(&mut earlier.position, &mut looped.position);
                std::mem::swap(earlier, looped);
            }
            rewritten = Some(new);
        }
    }
    Ok(rewritten)
}

/// The earliest place to which the statement at `index` can move, with its innermost loop.
fn first_commuting(scop: &Scop, index: usize) -> Result<usize> {
    let looped = &scop.statements[index];
    let count =
        |test: &dyn Fn(&Statement) -> bool| scop.statements.iter().filter(|s| test(s)).count();
    let has_own_position = |one: &Statement| count(&|other| other.position == one.position) == 1;
    let (Some((_, around)), Some(reduction)) = (
        looped.loops.split_last(),
        looped.reduction(&scop.operations),
    ) else {
        return Ok(index);
    };
    let element = &looped.accesses[reduction.write];
    if count(&|other| other.loops.starts_with(&looped.loops)) > 1
        || !has_own_position(looped)
        || !only_updates(scop, looped, reduction)?
    {
        return Ok(index);
    }
    let mut first = index;
    for earlier in scop.statements[..index].iter().rev() {
        let is_alike = |other: &Reduction| {
            other.operator == reduction.operator
                && earlier.accesses[other.write].same_element(element)
        };
        match earlier.reduction(&scop.operations).filter(is_alike) {
            Some(other)
                if earlier.loops == around
                    && has_own_position(earlier)
                    && only_updates(scop, earlier, other)? =>
            {
                first -= 1
            }
            _ => break,
        }
    }
    Ok(first)
}

/// Whether `statement` has no effect but its update, and no operand that is the element itself.
fn only_updates(scop: &Scop, statement: &Statement, reduction: Reduction) -> Result<bool> {
    let element = &statement.accesses[reduction.write];
    let effects = (statement.body.iter()).filter(|node| node.has_effects(&scop.operations));
    let is_one_cell = |access: &Access| access.ty.bytes() == scop.arrays[element.array].unit;
    if effects.count() > 1 || !is_one_cell(element) {
        return Ok(false);
    }
    for id in statement.access_ids() {
        let read = &statement.accesses[id];
        if read.array != element.array || id == reduction.read || id == reduction.write {
            continue;
        }
        let Some(subscripts) = read.subscripts.as_ref().filter(|_| is_one_cell(read)) else {
            return Ok(false);
        };
        let pairs = subscripts.iter().zip(element.subscripts.iter().flatten());
        let same = Cond::all(pairs.map(|(a, b)| Cond::equal(a, b)));
        let meeting = (scop.spaces).restrict(&statement.domain, &statement.counters(), &same)?;
        if !meeting.is_empty()? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether `statement` reads a neighbour of its element along its innermost loop.
fn is_recurrence(statement: &Statement) -> bool {
    let (Some(&id), Some(write)) = (
        statement.loops.last(),
        statement.accesses.iter().find(|access| access.writes()),
    ) else {
        return false;
    };
    statement.accesses.iter().any(|read| {
        let mut pairs = (read.subscripts.iter().flatten()).zip(write.subscripts.iter().flatten());
        read.array == write.array
            && !read.same_element(write)
            && pairs.all(|(a, b)| {
                a == b || (a.uses(Var::Counter(id)) && (a - b).as_constant().is_some())
            })
    })
}
