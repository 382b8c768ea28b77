//! Lets a scalar live in the array element that finally receives it. `sum` in a matrix product then
//! needs no storage of its own, in whatever order the loops run.
//!
//! ```text
//! sum = 0;                          c[i][j] = 0;
//! for (k) sum += ...;    becomes    for (k) c[i][j] += ...;
//! c[i][j] = sum;
//! ```

use isl::{Dim, Result, Set};
use itertools::Itertools;
use lory_scop::{Access, AccessId, AccessKind, ArrayId, Cond, Node, Scop, Statement};

pub fn store_scalars_in_elements(scop: &Scop) -> Result<Option<Scop>> {
    let mut rewritten: Option<Scop> = None;
    for temporary in scop.array_ids().filter(|&id| {
        scop.arrays[id].is_temporary() && scop.results.iter().all(|result| result.array != id)
    }) {
        let current = rewritten.as_ref().unwrap_or(scop);
        if let Some(element) = find_element(current, temporary)? {
            rewritten = Some(moved(current, temporary, &element));
        }
    }
    Ok(rewritten)
}

fn find_element(scop: &Scop, temporary: ArrayId) -> Result<Option<Access>> {
    let users = scop
        .statements
        .iter()
        .filter(|statement| statement.touches(temporary))
        .collect_vec();
    let Some((&last, earlier)) = users.split_last() else {
        return Ok(None);
    };
    let scope = scop.private_counters(temporary);
    if last.counters() != scope
        || last.writes(temporary)
        || earlier.iter().all(|user| user.loops.len() == scope.len())
    {
        return Ok(None);
    }
    for writer in earlier.iter().filter(|user| user.writes(temporary)) {
        if !instances(writer, scope.len())?.is_subset(&instances(last, scope.len())?)? {
            return Ok(None);
        }
    }
    let uses_temporary = |node: &Node<AccessId>| {
        node.place()
            .is_some_and(|&id| last.accesses[id].array == temporary)
    };
    let ty = last
        .accesses
        .iter()
        .find(|access| access.array == temporary)
        .map(|access| access.ty);
    for node in last
        .body
        .iter()
        .rev()
        .take_while(|node| !uses_temporary(node))
    {
        let Node::Store { place, .. } = node else {
            continue;
        };
        let element = &last.accesses[*place];
        let fits = element.kind == AccessKind::MustWrite
            && Some(element.ty) == ty
            && !scop.arrays[element.array].is_temporary();
        if fits && is_free(scop, &users, temporary, *place)? {
            return Ok(Some(element.clone()));
        }
    }
    Ok(None)
}

/// The iterations of its first `depth` loops in which `statement` runs.
fn instances(statement: &Statement, depth: usize) -> Result<Set> {
    statement
        .domain
        .clone()
        .project_out(Dim::Set, depth, statement.loops.len() - depth)?
        .reset_tuple_id()
}

/// Whether nothing else needs the element that the last user stores to while the temporary lives.
fn is_free(scop: &Scop, users: &[&Statement], temporary: ArrayId, store: AccessId) -> Result<bool> {
    let last = users[users.len() - 1];
    let element = &last.accesses[store];
    // What comes before the first user in an inner loop runs again after it.
    let runs_meanwhile = |other: &&Statement| {
        (users[0].position..=last.position).contains(&other.position)
            || other.common_depth(users[0]) > last.loops.len()
    };
    for statement in scop.statements.iter().filter(runs_meanwhile) {
        let others = statement.access_ids().filter(|&id| {
            statement.accesses[id].array == element.array
                && !(statement.name == last.name && id == store)
        });
        for id in others {
            let access = &statement.accesses[id];
            let Some(subscripts) = access.subscripts.as_ref().filter(|_| {
                access.ty.bytes() == element.ty.bytes()
                    && element.ty.bytes() == scop.arrays[element.array].unit
            }) else {
                return Ok(false);
            };
            let same = Cond::all(
                subscripts
                    .iter()
                    .zip(element.subscripts.iter().flatten())
                    .map(|(a, b)| Cond::equal(a, b)),
            );
            if !scop
                .spaces
                .restrict(&statement.domain, &statement.counters(), &same)?
                .is_empty()?
                && !is_initial_read(users, statement, temporary, id)?
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Whether `read` comes before the first write of the temporary, in the statement that makes it.
fn is_initial_read(
    users: &[&Statement],
    statement: &Statement,
    temporary: ArrayId,
    read: AccessId,
) -> Result<bool> {
    let depth = users[users.len() - 1].loops.len();
    let first_use = statement
        .body
        .iter()
        .filter_map(Node::place)
        .find(|&&id| id == read || statement.accesses[id].array == temporary);
    if statement.accesses[read].writes()
        || first_use != Some(&read)
        || statement.loops.len() != depth
        || !statement.writes(temporary)
    {
        return Ok(false);
    }
    for earlier in users
        .iter()
        .filter(|user| user.position < statement.position && user.writes(temporary))
    {
        if !instances(earlier, depth)?.is_disjoint(&instances(statement, depth)?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn moved(scop: &Scop, temporary: ArrayId, element: &Access) -> Scop {
    let mut scop = scop.clone();
    for statement in scop
        .statements
        .iter_mut()
        .filter(|statement| statement.touches(temporary))
    {
        for access in statement
            .accesses
            .iter_mut()
            .filter(|access| access.array == temporary)
        {
            *access = Access {
                kind: access.kind,
                ..element.clone()
            };
        }
        let is_self_copy = |index: usize| match &statement.body[index] {
            Node::Store { place, value, .. }
                if !statement.body[value.0..index].iter().any(|node| {
                    let array = statement.accesses[*place].array;
                    node.place()
                        .is_some_and(|&id| node.is_store() && statement.accesses[id].array == array)
                }) =>
            {
                let (accesses, stored) = (&statement.accesses, &statement.body[value.0]);
                matches!(stored, Node::Load { place: read, .. } if accesses[*read].same_element(&accesses[*place]))
            }
            _ => false,
        };
        *statement =
            statement.pruned(|id, node| node.has_effects(&scop.operations) && !is_self_copy(id.0));
    }
    scop.statements
        .retain(|statement| !statement.body.is_empty());
    scop
}
