//! Makes an array a *transient*: one whose values live only within the region, so that a plan may keep just the rows in
//! use, in a ring buffer.
//!
//! That needs a write in the region before each read. If one nest fills `t[1..n-1][..]` of a zeroed `t` and the next
//! reads all of `t`, rows 0 and `n - 1` are *exposed*. An exposed piece is either ruled out by an assumption on the
//! parameters, or is a *border* that a new statement clears.

use isl::{Dim, Result, Set};
use itertools::Itertools;

use crate::dependences::source_order;
use crate::{
    Access, AccessId, AccessKind, ArrayId, Assumption, AssumptionReason, Cond, Expr, LoopId, Node,
    NodeId, Scop, Statement, Test, Type, Var,
};

/// Bounds the pairs of accesses that are compared.
const MAX_PAIRS: usize = 256;
/// The most clearing statements for one array. The border of an image has four sides.
const MAX_BORDERS: usize = 4;

/// `scop` with `array` among its transients, or nothing if the array does not suit a ring buffer. The caller must know
/// that it holds zeros, or nothing defined, before the region.
pub fn with_transient(scop: &Scop, array: ArrayId) -> Result<Option<Scop>> {
    let all = scop
        .statements
        .iter()
        .flat_map(|user| user.accesses.iter().map(move |access| (user, access)));
    let uses = all
        .filter(|(_, access)| access.array == array)
        .collect_vec();
    let (writes, reads): (Vec<_>, Vec<_>) = uses
        .iter()
        .copied()
        .partition(|(_, access)| access.writes());
    let is_plain = |&(_, access): &(&Statement, &Access)| {
        access.subscripts.is_some() && access.ty.bytes() == scop.arrays[array].unit
    };
    if scop.arrays[array].extents.len() < 2
        || !(1..=MAX_PAIRS).contains(&(writes.len() * reads.len()))
        || !uses.iter().all(is_plain)
        || uses.iter().map(|(user, _)| scop.nest_of(user)).all_equal()
    {
        return Ok(None);
    }
    let mut exposed: Option<Set> = None;
    for &(reader, read) in &reads {
        let mut unfed = scop
            .relation(reader, read)?
            .intersect_params(&scop.context)?;
        for &(writer, write) in writes
            .iter()
            .filter(|(_, write)| write.kind == AccessKind::MustWrite)
        {
            let earlier = source_order(scop, writer, reader)?.reverse()?;
            unfed = unfed.subtract(earlier.apply_range(scop.relation(writer, write)?)?)?;
        }
        let cells = unfed.range()?;
        exposed = Some(
            exposed
                .map_or(Ok(cells.clone()), |so_far| so_far.union(&cells))?
                .coalesce()?,
        );
    }
    let exposed = exposed.expect("there is a read");
    // A plan without a ring runs the clearing statements on the array itself. So each exposed cell must be known to
    // exist, which takes an unguarded access to it.
    let mut doubtful = exposed.clone();
    for &(user, access) in uses.iter().filter(|&&(user, access)| is_sure(user, access)) {
        doubtful = doubtful.subtract(scop.relation(user, access)?.range()?)?;
    }
    if !doubtful.is_empty()? {
        return Ok(None);
    }
    let mut marked = scop.clone();
    marked.transients.push(array);
    for piece in pieces(&exposed)? {
        let elsewhere = marked
            .context
            .clone()
            .subtract(piece.params()?)?
            .coalesce()?;
        if allows_long_loops(scop, &elsewhere)? {
            assume(&mut marked, elsewhere)?;
        }
    }
    let borders = pieces(&exposed.intersect_params(&marked.context)?.coalesce()?)?;
    if borders.len() > MAX_BORDERS {
        return Ok(None);
    }
    (borders.into_iter()).try_for_each(|border| add_clearing(&mut marked, writes[0], border))?;
    Ok(Some(marked))
}

/// Whether no test of data guards `access`.
fn is_sure(user: &Statement, access: &Access) -> bool {
    let is_its = |node: &&Node<AccessId>| {
        node.place()
            .is_some_and(|&id| std::ptr::eq(&user.accesses[id], access))
    };
    access.kind != AccessKind::MayWrite
        && (user.body.iter().filter(is_its)).all(|node| node.guard().is_none())
}

fn pieces(set: &Set) -> Result<Vec<Set>> {
    let mut pieces = Vec::new();
    for piece in set
        .clone()
        .make_disjoint()?
        .get_basic_set_list()?
        .to_vec()?
    {
        let piece = Set::from_basic_set(piece)?;
        pieces.extend((!piece.is_empty()?).then_some(piece));
    }
    Ok(pieces)
}

/// Whether each loop that can be long in `scop` still can under the narrower `context`. If so, `context` is taken to
/// exclude only a mismatch of sizes, such as a second image with more rows than the first, and is worth assuming.
fn allows_long_loops(scop: &Scop, context: &Set) -> Result<bool> {
    const LONG: i128 = 64;
    let reaches = |statement: &Statement, counter: Var, context: &Set| -> Result<bool> {
        let far = Cond::le(LONG, counter).or(Cond::le(counter, -LONG));
        let domain = statement.domain.clone().intersect_params(context)?;
        Ok(!scop
            .spaces
            .restrict(&domain, &statement.counters(), &far)?
            .is_empty()?)
    };
    if context.is_empty()? || context.n_basic_set()? > 1 {
        return Ok(false);
    }
    for statement in &scop.statements {
        for counter in statement.counters() {
            if reaches(statement, counter, &scop.context)? && !reaches(statement, counter, context)?
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Narrows the context, and writes the parameters that it then fixes as constants.
fn assume(scop: &mut Scop, context: Set) -> Result<()> {
    let test = scop
        .spaces
        .condition(&context.clone().gist(&scop.context)?)?;
    scop.assumptions
        .extend((!test.is_true()).then_some(Assumption {
            reason: AssumptionReason::WrittenFirst,
            test: Test::Holds(test),
        }));
    let fixed = scop.spaces.constant_params(&context)?;
    for statement in &mut scop.statements {
        let subscripts = (statement.accesses.iter_mut())
            .flat_map(|access| access.subscripts.iter_mut().flatten());
        subscripts.for_each(|subscript| {
            *subscript = subscript.substitute(&|var| fixed.get(&var).cloned())
        });
    }
    scop.context = context;
    Ok(())
}

/// Adds a nest before all others that stores zeros to `cells`, as `write` stores its values.
fn add_clearing(scop: &mut Scop, (writer, write): (&Statement, &Access), cells: Set) -> Result<()> {
    let nest = scop.nest_of(writer).unwrap_or(LoopId(0));
    let loops = scop.add_cell_loops(cells.dim(Dim::Set)?, nest);
    let (name, ty) = (
        format!("Clear{}", scop.statements.len()),
        Type::Int(8 * write.ty.bytes()),
    );
    let store = Access {
        kind: AccessKind::MustWrite,
        subscripts: Some(loops.iter().map(|&id| id.into()).collect()),
        domain: None,
        ty,
        ..write.clone()
    };
    let body = vec![
        Node::Index(Expr::default(), ty),
        Node::Store {
            place: AccessId(0),
            value: NodeId(0),
            address: None,
            guard: None,
        },
    ];
    let clearing = Statement {
        domain: cells.set_tuple_name(&name)?,
        name,
        loops,
        position: 0,
        accesses: vec![store],
        body,
        origin: writer.origin,
    };
    scop.statements
        .iter_mut()
        .for_each(|later| later.position += 1);
    scop.statements.insert(0, clearing);
    Ok(())
}
