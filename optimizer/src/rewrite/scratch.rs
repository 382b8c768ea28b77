//! Array privatization: gives each iteration its own copy of an array that it fills before it reads it. A buffer
//! `tmp[j]` that each iteration of `i` reuses becomes `tmp_private[i][j]`. The array is then a
//! temporary like any scalar, and each cell's last value is written back.

use isl::{Dim, Map, Result, Set};
use itertools::Itertools;
use lory_scop::dependences::source_order;
use lory_scop::{
    Access, AccessKind, Array, ArrayId, Expr, LoopId, Node, Scop, Statement, Storage, Var,
};

/// Bounds the pairs of accesses that are compared.
const MAX_USES: usize = 16;

/// Ends the name of an array's private copies.
const PRIVATE_SUFFIX: &str = "_private";

/// An access to a scratch array, with the statement that makes it.
#[derive(Clone, Copy)]
struct ScratchUse<'a> {
    user: &'a Statement,
    access: &'a Access,
}

pub fn privatize_scratch_arrays(scop: &Scop) -> Result<Option<Scop>> {
    let mut rewritten: Option<Scop> = None;
    for array in scop
        .array_ids()
        .filter(|&id| matches!(scop.arrays[id].storage, Storage::Memory { .. }))
    {
        let current = rewritten.as_ref().unwrap_or(scop);
        let accesses = current.statements.iter().flat_map(|user| {
            user.accesses
                .iter()
                .map(move |access| ScratchUse { user, access })
        });
        let uses = accesses
            .filter(|ScratchUse { access, .. }| access.array == array)
            .collect_vec();
        if let Some(loops) = reusing_loops(current, array, &uses)
            && is_filled_first(current, &uses, loops.len())?
        {
            rewritten = Some(privatized(current, array, &uses, loops)?);
        }
    }
    Ok(rewritten)
}

/// The array that `id` holds the private copies of, or else `id`.
pub fn source_array(scop: &Scop, id: ArrayId) -> ArrayId {
    let array = &scop.arrays[id];
    let name = array
        .name
        .strip_suffix(PRIVATE_SUFFIX)
        .filter(|_| array.is_temporary());
    scop.array_ids()
        .find(|&other| Some(&*scop.arrays[other].name) == name)
        .unwrap_or(id)
}

/// The loops around all uses that reuse the same cells. The innermost of them must move through another
/// array that is written: a time loop gains nothing from copies, and they would stop its tiling.
fn reusing_loops<'a>(scop: &Scop, array: ArrayId, uses: &[ScratchUse<'a>]) -> Option<&'a [LoopId]> {
    let ScratchUse {
        user: first,
        access: model,
    } = *uses.first()?;
    let scratch = &scop.arrays[array];
    let is_plain = |ScratchUse { access, .. }: &ScratchUse| {
        access.subscripts.iter().flatten().all(Expr::is_linear)
            && access.subscripts.is_some()
            && access.kind != AccessKind::MayWrite
            && (access.ty, access.ty.bytes()) == (model.ty, scratch.unit)
    };
    let is_called_with = |ScratchUse { user, .. }: &ScratchUse| {
        user.body
            .iter()
            .any(|node| matches!(node, Node::Touch { .. }))
    };
    let is_reused = |&(depth, id): &(usize, &LoopId)| {
        uses.iter().all(|ScratchUse { user, access }| {
            user.loops.get(depth) == Some(id) && !access.uses(Var::Counter(*id))
        })
    };
    let loops = &first.loops[..first.loops.iter().enumerate().take_while(is_reused).count()];
    let innermost = Var::Counter(*loops.last()?);
    let mut writes = scop
        .statements
        .iter()
        .flat_map(|other| &other.accesses)
        .filter(|other| other.writes());
    (uses.len() <= MAX_USES
        && !scratch.extents.is_empty()
        && uses.iter().all(is_plain)
        && !uses.iter().any(is_called_with)
        && uses
            .iter()
            .map(|ScratchUse { access, .. }| access.writes())
            .unique()
            .count()
            == 2
        && uses.iter().any(|ScratchUse { access, .. }| {
            access.subscripts.iter().flatten().any(Expr::has_counters)
        })
        && writes.any(|other| !scop.arrays[other.array].is_temporary() && other.uses(innermost)))
    .then_some(loops)
}

/// Whether each read follows a write of its cell in the same iteration of the first `depth` loops.
fn is_filled_first(scop: &Scop, uses: &[ScratchUse], depth: usize) -> Result<bool> {
    for ScratchUse {
        user: reader,
        access: read,
    } in uses
        .iter()
        .filter(|ScratchUse { access, .. }| !access.writes())
    {
        let cells = scop.relation(reader, read)?;
        let mut unfed = cells.clone().domain()?;
        for ScratchUse {
            user: writer,
            access: write,
        } in uses
            .iter()
            .filter(|ScratchUse { access, .. }| access.writes())
        {
            let pairs = scop
                .relation(writer, write)?
                .apply_range(cells.clone().reverse()?)?;
            let earlier = pairs.intersect(source_order(scop, writer, reader)?)?;
            let feeding =
                (0..depth).try_fold(earlier, |all, dim| all.equate(Dim::In, dim, Dim::Out, dim))?;
            unfed = unfed.subtract(feeding.range()?)?;
        }
        if !unfed.is_empty()? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The points (iteration, cell) at which a cell is written for the last time.
fn last_writes(scop: &Scop, uses: &[ScratchUse], depth: usize) -> Result<Set> {
    let by_iteration = |ScratchUse { user, access }: &ScratchUse| {
        scop.relation(user, access)?
            .project_out(Dim::In, depth, user.loops.len() - depth)?
            .reset_tuple_id(Dim::In)
    };
    let each: Vec<Map> = uses
        .iter()
        .filter(|ScratchUse { access, .. }| access.writes())
        .map(by_iteration)
        .try_collect()?;
    let all = each[1..].iter().try_fold(each[0].clone(), Map::union)?;
    all.coalesce()?
        .reverse()?
        .lexmax()?
        .reverse()?
        .wrap()?
        .flatten()?
        .coalesce()
}

fn privatized(scop: &Scop, array: ArrayId, uses: &[ScratchUse], loops: &[LoopId]) -> Result<Scop> {
    let (mut new, scratch) = (scop.clone(), &scop.arrays[array]);
    let ScratchUse {
        user: first,
        access: model,
    } = uses[0];
    let copies = ArrayId(new.arrays.len());
    new.arrays.push(Array {
        name: format!("{}{PRIVATE_SUFFIX}", scratch.name),
        storage: Storage::Temporary { ty: model.ty },
        strides: Vec::new(),
        ..scratch.clone()
    });
    let align = uses
        .iter()
        .map(|ScratchUse { access, .. }| access.align)
        .fold(scratch.unit, num_integer::gcd);
    let in_copy = |access: &Access| {
        let private = loops.iter().map(|&id| Expr::from(id));
        let subscripts = private
            .chain(access.subscripts.iter().flatten().cloned())
            .collect();
        Access {
            array: copies,
            subscripts: Some(subscripts),
            align,
            ..access.clone()
        }
    };
    for access in new
        .statements
        .iter_mut()
        .flat_map(|user| &mut user.accesses)
    {
        if access.array == array {
            *access = in_copy(access);
        }
    }

    let cell_loops = new.add_cell_loops(scratch.extents.len(), scop.loops[loops[0]].nest);
    let cell = |kind| Access {
        kind,
        subscripts: Some(cell_loops.iter().map(|&id| id.into()).collect()),
        align,
        domain: None,
        ..model.clone()
    };
    let index = 1 + new
        .statements
        .iter()
        .rposition(|other| other.loops.starts_with(loops))
        .expect("a user");
    let name = format!("WriteBack{}", array.0);
    let write_back = Statement {
        domain: last_writes(scop, uses, loops.len())?.set_tuple_name(&name)?,
        name,
        loops: [loops, &cell_loops].concat(),
        position: new.statements[index - 1].position + 1,
        accesses: vec![
            in_copy(&cell(AccessKind::Read)),
            cell(AccessKind::MustWrite),
        ],
        body: lory_scop::copying_body(model.ty),
        origin: first.origin,
    };
    new.statements[index..]
        .iter_mut()
        .for_each(|later| later.position += 1);
    new.statements.insert(index, write_back);
    Ok(new)
}
