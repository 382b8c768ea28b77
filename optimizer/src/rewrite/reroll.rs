//! Loop rerolling: undoes an unroll-and-jam in a product, so that a register kernel can choose its own tile.
//!
//! ```text
//! for (x) for (j) for (k) {                       for (x) for (j) for (k)
//!   c[2x][j]     += a[2x][k] * b[k][j];     ->      c[x][j] += a[x][k] * b[k][j];
//!   c[2x + 1][j] += a[2x + 1][k] * b[k][j];
//! }
//! ```
//!
//! The copies no longer take turns, so the new loop must carry no dependence. Each array that it writes must
//! therefore have a subscript that tells its iterations apart, and that all accesses share.

use isl::{Dim, Result, Set};
use itertools::Itertools;
use lory_scop::{Access, ArrayId, Cond, Expr, LoopId, Node, Scop, Statement, Var};

use super::parameters::as_linear;
use super::products::is_product;

/// A longer step is that of a tile.
const MAX_COPIES: i128 = 32;

/// A loop whose body may be `count` copies of the same statements.
#[derive(Clone, Copy)]
struct Unrolled {
    id: LoopId,
    depth: usize,
    count: i128,
}

pub fn reroll_jammed_loops(scop: &Scop) -> Result<Option<Scop>> {
    let mut rewritten: Option<Scop> = None;
    for id in (0..scop.loops.len()).map(LoopId) {
        let current = rewritten.as_ref().unwrap_or(scop);
        if let Some(changed) = rerolled(current, id)? {
            rewritten = Some(changed);
        }
    }
    Ok(rewritten)
}

fn rerolled(scop: &Scop, id: LoopId) -> Result<Option<Scop>> {
    let is_inside = |statement: &Statement| statement.loops.contains(&id);
    let body = scop
        .statements
        .iter()
        .filter(|statement| is_inside(statement))
        .collect_vec();
    let Some(unrolled) = Unrolled::guess(scop, &body, id) else {
        return Ok(None);
    };
    let Some(copies) = unrolled.copies(&body) else {
        return Ok(None);
    };
    if !unrolled.is_parallel(scop, &copies[0])
        || !copies[0]
            .iter()
            .any(|statement| unrolled.is_product(statement))
    {
        return Ok(None);
    }
    let mut statements = copies[0].clone();
    for copy in &copies[1..] {
        for (merged, statement) in statements.iter_mut().zip(copy) {
            if !is_alike(merged, statement)? {
                return Ok(None);
            }
            for (ours, theirs) in merged.accesses.iter_mut().zip(&statement.accesses) {
                ours.align = ours.align.min(theirs.align);
            }
        }
    }
    let mut new = scop.clone();
    for statement in &mut statements {
        match unrolled.stretched(&mut new, statement)? {
            Some(domain) => statement.domain = domain,
            None => return Ok(None),
        }
    }
    let first = new
        .statements
        .iter()
        .position(is_inside)
        .expect("the loop has a body");
    new.statements.splice(first..first + body.len(), statements);
    new.loops[id].jammed = unrolled.count as u32;
    new.loops[id].source = None;
    Ok(Some(new))
}

impl Unrolled {
    /// Takes the number of copies from the step of the first store.
    fn guess(scop: &Scop, body: &[&Statement], id: LoopId) -> Option<Unrolled> {
        let depth = body.first()?.loops.iter().position(|&other| other == id)?;
        let count = moving_subscript(first_write(body[0])?, id)?.coefficient(Var::Counter(id));
        // The cost model prices one jammed loop in a nest.
        let mut loops = body.iter().flat_map(|statement| &statement.loops);
        ((2..=MAX_COPIES).contains(&count) && loops.all(|&other| scop.loops[other].jammed == 1))
            .then_some(Unrolled { id, depth, count })
    }

    /// The statements of each copy, in order and in terms of the new counter. The row that a statement writes
    /// suggests its copy; what counts is that the copies then prove alike.
    fn copies(self, body: &[&Statement]) -> Option<Vec<Vec<Statement>>> {
        let row = |statement: &&Statement| {
            let write = first_write(statement)?;
            Some((
                write.array,
                moving_subscript(write, self.id)?.constant_term(),
            ))
        };
        let rows: Vec<(ArrayId, i128)> = body.iter().map(row).collect::<Option<_>>()?;
        let first_rows = rows.iter().copied().into_grouping_map().min();
        let mut copies = vec![Vec::new(); self.count as usize];
        for (statement, (array, row)) in body.iter().zip(rows) {
            let copy = row - first_rows[&array];
            copies
                .get_mut(usize::try_from(copy).ok()?)?
                .push(self.in_new_counter(statement, copy)?);
        }
        copies.iter().map(Vec::len).all_equal().then_some(copies)
    }

    /// `statement`, with `count * x + copy` for its counter `x`. Its domain is still the old one.
    fn in_new_counter(self, statement: &Statement, copy: i128) -> Option<Statement> {
        let counter = Var::Counter(self.id);
        let substitute = |expr: &mut Expr| {
            let slope = expr
                .slope(counter)?
                .as_constant()
                .filter(|slope| slope % self.count == 0)?;
            *expr = expr.with(counter, &Expr::default())
                + (Expr::from(counter) - copy) * (slope / self.count);
            Some(())
        };
        let mut new = statement.clone();
        for access in &mut new.accesses {
            let subscripts = access
                .subscripts
                .as_mut()
                .filter(|_| access.domain.is_none())?;
            subscripts.iter_mut().try_for_each(substitute)?;
        }
        for node in &mut new.body {
            match node {
                Node::Index(expr, _) => substitute(expr)?,
                Node::Touch { .. } => return None,
                _ => {}
            }
        }
        Some(new)
    }

    /// Whether different iterations of the new loop touch different cells of each array that it writes.
    fn is_parallel(self, scop: &Scop, body: &[Statement]) -> bool {
        let accesses = || body.iter().flat_map(|statement| &statement.accesses);
        let around = &body[0].loops[..=self.depth];
        let tells_apart = |subscript: &Expr| {
            subscript.is_linear()
                && subscript.uses(Var::Counter(self.id))
                && !subscript
                    .mentions(&|var| matches!(var, Var::Counter(id) if !around.contains(&id)))
        };
        accesses().filter(|access| access.writes()).all(|write| {
            let is_shared = |dim: usize, subscript: &Expr| {
                accesses()
                    .filter(|other| other.array == write.array)
                    .all(|other| {
                        other.ty.bytes() == scop.arrays[write.array].unit
                            && other.subscripts.iter().flatten().nth(dim) == Some(subscript)
                    })
            };
            let mut subscripts = write.subscripts.iter().flatten().enumerate();
            subscripts.any(|(dim, subscript)| tells_apart(subscript) && is_shared(dim, subscript))
        })
    }

    /// Whether the copies of `statement` share an operand of a product. For anything less, the author's form is as
    /// good as Lory's.
    fn is_product(self, statement: &Statement) -> bool {
        let counters = statement.counters();
        itertools::iproduct!(&counters, &counters[self.depth + 1..]).any(|(&columns, &depth)| {
            is_product(statement, [Var::Counter(self.id), columns, depth])
        })
    }

    /// The domain of `statement` in the new counter, if the old one's bounds involve no other counter.
    fn stretched(self, scop: &mut Scop, statement: &Statement) -> Result<Option<Set>> {
        let (counters, counter) = (statement.counters(), Expr::from(self.id));
        let domain = statement.domain.clone().intersect_params(&scop.context)?;
        let Some((first, last)) = scop.spaces.extremes(&domain, &counters, &counter)? else {
            return Ok(None);
        };
        let others = domain
            .clone()
            .eliminate(Dim::Set, self.depth, 1)?
            .remove_divs()?;
        let within = Cond::between(&first, &counter, &last);
        if !first.is_linear()
            || !scop
                .spaces
                .restrict(&others, &counters, &within)?
                .is_equal(&domain)?
        {
            return Ok(None);
        }
        let end = as_linear(scop, last + 1)?;
        let within = Cond::between(first * self.count, &counter, end * self.count - 1);
        scop.spaces.restrict(&others, &counters, &within).map(Some)
    }
}

fn first_write(statement: &Statement) -> Option<&Access> {
    statement.accesses.iter().find(|access| access.writes())
}

fn moving_subscript(access: &Access, id: LoopId) -> Option<&Expr> {
    let mut subscripts = access.subscripts.iter().flatten();
    subscripts.find(|subscript| subscript.uses(Var::Counter(id)))
}

fn is_alike(a: &Statement, b: &Statement) -> Result<bool> {
    let mut accesses = a.accesses.iter().zip(&b.accesses);
    Ok(a.loops == b.loops
        && a.body == b.body
        && a.accesses.len() == b.accesses.len()
        && accesses.all(|(a, b)| a.kind == b.kind && a.same_element(b))
        && b.domain
            .clone()
            .set_tuple_name(&a.name)?
            .is_equal(&a.domain)?)
}
