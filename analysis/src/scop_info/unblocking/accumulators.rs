//! Puts back into its array element a sum that each block loads, continues and stores. The source may have been
//! written so, or LLVM has made it so.
//!
//! ```text
//! sum = c[i][j];
//! for (k in the block) sum += ...;    becomes    for (k in the block) c[i][j] += ...;
//! c[i][j] = sum;
//! ```

use isl::{Dim, Result};
use itertools::Itertools;
use lory_scop::{Access, ArrayId, Node, NodeId, Scop, Statement};

use crate::translation::RelaxedLoop;

pub fn keep_in_elements(mut scop: Scop, block: &RelaxedLoop) -> Result<Scop> {
    for scalar in scop.array_ids() {
        if !scop.arrays[scalar].is_scalar() {
            continue;
        }
        let Some((element, ends)) = mirrored_element(&scop, block, scalar)? else {
            continue;
        };
        (scop.statements).retain(|statement| !ends.contains(&statement.position));
        let statements = scop.statements.iter_mut();
        for access in statements.flat_map(|statement| &mut statement.accesses) {
            if access.array == scalar {
                *access = Access {
                    kind: access.kind,
                    domain: access.domain.take(),
                    ..element.clone()
                };
            }
        }
    }
    Ok(scop)
}

/// The element that `scalar` stands for between two copies outside the point loops, and their positions.
fn mirrored_element(
    scop: &Scop,
    block: &RelaxedLoop,
    scalar: ArrayId,
) -> Result<Option<(Access, [usize; 2])>> {
    let users = (scop.statements.iter().filter(|one| one.touches(scalar))).collect_vec();
    let [load, updates @ .., store] = &users[..] else {
        return Ok(None);
    };
    let (Some([element, filled]), Some([emptied, stored])) = (as_copy(load), as_copy(store)) else {
        return Ok(None);
    };
    let ends = [load.position, store.position];
    let meanwhile = (scop.statements.iter())
        .filter(|one| (ends[0]..=ends[1]).contains(&one.position))
        .collect_vec();
    let is_mirror = (filled.array, emptied.array) == (scalar, scalar)
        && element.same_element(stored)
        && element.ty == filled.ty
        && !scop.arrays[element.array].is_temporary()
        && load.loops == store.loops
        && load.loops.contains(&block.id)
        && !load.loops.iter().any(|id| block.point_loops.contains(id))
        && scop.private_counters(scalar) == load.counters()
        && (meanwhile.iter().filter(|one| one.touches(element.array))).count() == 2
        && (meanwhile.iter().filter(|one| ends.contains(&one.position))).count() == 2;
    if !is_mirror {
        return Ok(None);
    }
    let depth = load.loops.len();
    let iterations = |statement: &Statement| {
        let domain = statement.domain.clone();
        (domain.project_out(Dim::Set, depth, statement.loops.len() - depth)?).reset_tuple_id()
    };
    let copied = iterations(load)?;
    for update in updates {
        if !iterations(update)?.is_subset(&copied)? {
            return Ok(None);
        }
    }
    Ok((iterations(store)?.is_equal(&copied)?).then(|| (element.clone(), ends)))
}

/// What `statement` reads and writes, if it always copies the one to the other and does nothing else.
fn as_copy(statement: &Statement) -> Option<[&Access; 2]> {
    match statement.body[..] {
        [
            Node::Load {
                place: from,
                guard: None,
                ..
            },
            Node::Store {
                place: to,
                value: NodeId(0),
                guard: None,
                ..
            },
        ] => Some([from, to].map(|id| &statement.accesses[id])),
        _ => None,
    }
}
