//! Rolls a loop's copies of one statement back into the loop, as for the channels of a pixel. Stores to
//! `3 * x`, `3 * x + 1` and `3 * x + 2` become one store to `x`, which fills plain vectors.

use isl::{Result, Set};
use itertools::Itertools;
use lory_scop::{Access, AccessId, Expr, Node, Scop, Statement, Var};

pub fn roll_up_channels(scop: &Scop) -> Result<Option<Scop>> {
    let mut statements = Vec::new();
    for run in scop.statements.chunk_by(|a, b| a.loops == b.loops) {
        let in_loop = scop
            .statements
            .iter()
            .filter(|other| other.loops.starts_with(&run[0].loops));
        match (run.len() > 1 && in_loop.count() == run.len())
            .then(|| rolled_up(scop, run))
            .transpose()?
        {
            Some(Some(statement)) => statements.push(statement),
            _ => statements.extend_from_slice(run),
        }
    }
    Ok((statements.len() < scop.statements.len()).then(|| Scop {
        statements,
        ..scop.clone()
    }))
}

/// The statement whose iteration `count * x + c` is iteration `x` of copy `c`.
fn rolled_up(scop: &Scop, copies: &[Statement]) -> Result<Option<Statement>> {
    let (first, count) = (&copies[0], copies.len() as i128);
    let Some(&counter) = first.counters().last() else {
        return Ok(None);
    };
    let (pixel, channel) = (
        Expr::from(counter).floor_div(count),
        Expr::from(counter).modulo(count),
    );
    let rolled = |id: AccessId| {
        let steps = channel_steps(copies, id, counter)?;
        let with_steps = first.accesses[id].subscripts.iter().flatten().zip(steps);
        let subscripts =
            with_steps.map(|(subscript, step)| subscript.with(counter, &pixel) + &channel * step);
        let align = copies.iter().map(|copy| copy.accesses[id].align).min()?;
        Some(Access {
            subscripts: Some(subscripts.collect()),
            align,
            ..first.accesses[id].clone()
        })
    };
    let is_alike =
        |copy: &Statement| copy.body == first.body && copy.accesses.len() == first.accesses.len();
    let uses_counter =
        |node: &Node<AccessId>| matches!(node, Node::Index(expr, _) if expr.uses(counter));
    if !copies.iter().all(is_alike) || first.body.iter().any(uses_counter) {
        return Ok(None);
    }
    let Some(accesses) = first.access_ids().map(rolled).collect() else {
        return Ok(None);
    };
    for copy in &copies[1..] {
        if !copy
            .domain
            .clone()
            .set_tuple_name(&first.name)?
            .is_equal(&first.domain)?
        {
            return Ok(None);
        }
    }
    Ok(stretched(scop, first, &pixel)?.map(|domain| Statement {
        accesses,
        domain,
        ..first.clone()
    }))
}

/// By how much each subscript of an access moves from one copy to the next, if the copies together fill
/// the distance between two iterations.
fn channel_steps(copies: &[Statement], id: AccessId, counter: Var) -> Option<Vec<i128>> {
    let accesses = copies.iter().map(|copy| &copy.accesses[id]);
    if !accesses
        .clone()
        .map(|access| (access.array, access.kind, access.ty))
        .all_equal()
    {
        return None;
    }
    let each: Vec<&Vec<Expr>> = accesses
        .map(|access| {
            access
                .subscripts
                .as_ref()
                .filter(|_| access.domain.is_none())
        })
        .collect::<Option<_>>()?;
    let step = |(dim, subscript): (usize, &Expr)| {
        let differences = each
            .iter()
            .tuple_windows()
            .map(|(a, b)| (&b[dim] - &a[dim]).as_constant());
        let step = { differences }.all_equal_value().ok()??;
        let moving = subscript.filter(|term| term.mentions(&|var| var == counter));
        moving
            .terms()
            .iter()
            .all(|term| term.coefficient.abs() == step * copies.len() as i128)
            .then_some(step)
            .filter(|&step| (step == 0) == moving.is_zero())
    };
    each[0].iter().enumerate().map(step).collect()
}

/// The iterations whose `pixel` is one of `statement`, if plain bounds describe them.
fn stretched(scop: &Scop, statement: &Statement, pixel: &Expr) -> Result<Option<Set>> {
    let counters = statement.counters();
    let everywhere = Set::universe(statement.domain.get_space()?)?;
    let outer = counters[..counters.len() - 1]
        .iter()
        .map(|&var| Expr::from(var));
    let to_pixel = scop.spaces.relation(
        &everywhere,
        &counters,
        &outer.chain([pixel.clone()]).collect_vec(),
    )?;
    let exact = to_pixel
        .intersect_range(statement.domain.clone().reset_tuple_id()?)?
        .domain()?;
    let plain = exact.clone().remove_divs()?.coalesce()?;
    Ok(plain.is_equal(&exact)?.then_some(plain))
}
