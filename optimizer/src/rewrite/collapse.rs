//! Loop collapsing: two loops that walk adjacent dimensions from end to end become one. Where that leaves a plain
//! matrix product, a register kernel reuses its panel throughout a batch. Short rows become a loop that fills vectors.
//!
//! ```text
//! for (b < B) for (t < T) for (j) for (k)    ->    for (r < B * T) for (j) for (k)
//!   c[b][t][j] += a[b][t][k] * w[k][j];              c[r][j] += a[r][k] * w[k][j];
//! ```
//!
//! The instances keep their order and their addresses.

use std::collections::BTreeMap;

use isl::{Dim, Result};
use itertools::Itertools;
use lory_scop::{Access, ArrayId, Cond, Expr, LoopId, Node, Scop, Statement, Storage, Var};

use super::parameters::as_linear;
use super::products::is_product;

/// Two perfectly nested loops, outermost first, whose bounds involve no counter.
#[derive(Clone, PartialEq)]
struct Pair {
    loops: [LoopId; 2],
    /// The counters, less their first values.
    positions: [Expr; 2],
    lengths: [Expr; 2],
}

pub fn collapse_batches(scop: &Scop) -> Result<Option<Scop>> {
    let mut pairs: Vec<Pair> = Vec::new();
    for statement in scop
        .statements
        .iter()
        .filter(|statement| statement.loops.len() == 4)
    {
        for depth in 0..3 {
            if !pairs.iter().any(|pair| pair.surrounds(statement))
                && leaves_product(statement, depth)
            {
                pairs.extend(Pair::new(
                    scop,
                    [statement.loops[depth], statement.loops[depth + 1]],
                )?);
            }
        }
    }
    collapse(scop, &pairs)
}

/// The model with the two innermost loops of each nest collapsed, and the lengths of the inner ones. Nothing unless that
/// works for all nests, and the lengths are unknown.
pub fn collapse_rows(scop: &Scop) -> Result<Option<(Scop, Vec<Expr>)>> {
    let mut pairs: Vec<Pair> = Vec::new();
    for statement in &scop.statements {
        if let Some(&loops) = statement.loops.last_chunk()
            && !pairs.iter().any(|pair| pair.loops == loops)
        {
            let moves_alike = |access: &Access| {
                (loops.iter().map(|&id| access.uses(Var::Counter(id)))).all_equal()
            };
            if !statement.accesses.iter().all(moves_alike) {
                return Ok(None);
            }
            // A square is no smaller than its rows suggest.
            match Pair::new(scop, loops)?.filter(|pair| {
                let [rows, length] = &pair.lengths;
                length.vars().iter().any(|&var| !rows.uses(var))
            }) {
                Some(pair) => pairs.push(pair),
                None => return Ok(None),
            }
        }
    }
    let lengths = pairs.iter().map(|pair| pair.lengths[1].clone()).unique();
    Ok(collapse(scop, &pairs)?.map(|new| (new, lengths.collect())))
}

fn collapse(scop: &Scop, pairs: &[Pair]) -> Result<Option<Scop>> {
    let Some(merged) = merged_dimensions(scop, pairs).filter(|merged| !merged.is_empty()) else {
        return Ok(None);
    };
    let mut new = scop.clone();
    for pair in pairs {
        pair.collapse(&mut new, &merged)?;
    }
    for (&id, &dim) in &merged {
        let extents = &scop.arrays[id].extents;
        let end = as_linear(&mut new, (&extents[dim].1 + 1) * (&extents[dim + 1].1 + 1))?;
        let array = &mut new.arrays[id];
        array.extents.splice(dim..dim + 2, [(0.into(), end - 1)]);
        array.strides.remove(dim);
    }
    Ok(Some(new))
}

/// Whether `statement` is a product once the loop at `depth` has become part of the next.
fn leaves_product(statement: &Statement, depth: usize) -> bool {
    let mut counters = statement.counters();
    let outer = counters.remove(depth);
    let moves_alike = |access: &Access| access.uses(outer) == access.uses(counters[depth]);
    statement.accesses.iter().all(moves_alike)
        && counters
            .iter()
            .permutations(3)
            .any(|order| is_product(statement, [*order[0], *order[1], *order[2]]))
}

/// For each array that `pairs` walk, the first of the two dimensions that become one. Nothing unless all accesses
/// of the region agree on that.
fn merged_dimensions(scop: &Scop, pairs: &[Pair]) -> Option<BTreeMap<ArrayId, usize>> {
    let mut found: BTreeMap<ArrayId, Option<usize>> = BTreeMap::new();
    for statement in &scop.statements {
        let pair = pairs
            .iter()
            .filter(|pair| pair.surrounds(statement))
            .at_most_one()
            .ok()?;
        for access in &statement.accesses {
            let dim = match pair.filter(|pair| pair.counters().iter().any(|&var| access.uses(var)))
            {
                Some(pair) => Some(pair.walked_dimension(scop, access)?),
                None => None,
            };
            (*found.entry(access.array).or_insert(dim) == dim).then_some(())?;
        }
    }
    Some(
        found
            .into_iter()
            .filter_map(|(id, dim)| Some((id, dim?)))
            .collect(),
    )
}

impl Pair {
    fn new(scop: &Scop, loops: [LoopId; 2]) -> Result<Option<Pair>> {
        let mut each = Vec::new();
        for statement in &scop.statements {
            if statement.loops.contains(&loops[0]) {
                each.push(Pair::of_statement(scop, statement, loops)?);
            }
        }
        Ok(each.into_iter().all_equal_value().ok().flatten())
    }

    fn of_statement(
        scop: &Scop,
        statement: &Statement,
        loops: [LoopId; 2],
    ) -> Result<Option<Pair>> {
        let is_counted = |node: &Node<_>| matches!(node, Node::Index(expr, _) if loops.iter().any(|&id| expr.uses(Var::Counter(id))));
        let Some(depth) = statement
            .loops
            .windows(2)
            .position(|around| around == loops)
        else {
            return Ok(None);
        };
        if statement.body.iter().any(is_counted)
            || statement
                .accesses
                .iter()
                .any(|access| access.domain.is_some())
            || loops.iter().any(|&id| scop.loops[id].jammed > 1)
        {
            return Ok(None);
        }
        let (counters, spaces) = (statement.counters(), &scop.spaces);
        let domain = statement.domain.clone().intersect_params(&scop.context)?;
        let mut whole = domain.clone().eliminate(Dim::Set, depth, 2)?;
        let (mut positions, mut lengths) = <([Expr; 2], [Expr; 2])>::default();
        for (index, counter) in loops.map(Expr::from).into_iter().enumerate() {
            let Some((first, last)) = spaces.extremes(&domain, &counters, &counter)? else {
                return Ok(None);
            };
            // Two negative lengths would have a positive product.
            if !(&last - &first).is_linear()
                || !first.is_linear()
                || !scop
                    .context
                    .is_subset(&spaces.param_set(&Cond::le(&first, &last))?)?
            {
                return Ok(None);
            }
            whole = spaces.restrict(&whole, &counters, &Cond::between(&first, &counter, &last))?;
            (positions[index], lengths[index]) = (counter - &first, last - &first + 1);
        }
        Ok(whole.is_equal(&domain)?.then_some(Pair {
            loops,
            positions,
            lengths,
        }))
    }

    fn counters(&self) -> [Var; 2] {
        self.loops.map(Var::Counter)
    }

    fn surrounds(&self, statement: &Statement) -> bool {
        statement.loops.contains(&self.loops[0])
    }

    /// The first of two dimensions that `access` walks without a gap, if the loops move it in no other way.
    fn walked_dimension(&self, scop: &Scop, access: &Access) -> Option<usize> {
        let (array, subscripts) = (&scop.arrays[access.array], access.subscripts.as_ref()?);
        let dim = subscripts
            .windows(2)
            .position(|both| both == self.positions)?;
        let moves = |subscript: &&Expr| self.counters().iter().any(|&var| subscript.uses(var));
        (matches!(array.storage, Storage::Memory { .. })
            && subscripts.iter().filter(moves).count() == 2
            && array.strides[dim] == &array.strides[dim + 1] * &self.lengths[1]
            && (0..2)
                .all(|index| array.extents[dim + index] == (0.into(), &self.lengths[index] - 1)))
        .then_some(dim)
    }

    /// Lets one loop take the iterations of both. The arrays keep their old shapes.
    fn collapse(&self, scop: &mut Scop, merged: &BTreeMap<ArrayId, usize>) -> Result<()> {
        let [outer, inner] = self.loops;
        let length = as_linear(scop, &self.lengths[0] * &self.lengths[1])?;
        let is_longer = Cond::all(self.lengths.iter().map(|part| Cond::le(part, &length)));
        scop.context = scop
            .context
            .clone()
            .intersect(scop.spaces.param_set(&is_longer)?)?;
        // A nest is known by its outermost loop, and LLVM's verdict on it by its innermost.
        let kept = if scop.loops[outer].nest == outer {
            outer
        } else {
            inner
        };
        scop.loops[kept].source = None;
        for statement in &mut scop.statements {
            let Some(depth) = statement.loops.iter().position(|&id| id == outer) else {
                continue;
            };
            statement.loops.splice(depth..depth + 2, [kept]);
            let others = statement
                .domain
                .clone()
                .eliminate(Dim::Set, depth, 2)?
                .project_out(Dim::Set, depth, 1)?;
            let within = Cond::between(0, &kept.into(), &length - 1);
            statement.domain = scop
                .spaces
                .restrict(&others, &statement.counters(), &within)?
                .set_tuple_name(&statement.name)?;
            for access in &mut statement.accesses {
                if let (Some(&dim), Some(subscripts)) =
                    (merged.get(&access.array), &mut access.subscripts)
                {
                    subscripts.remove(dim);
                    subscripts[dim] = kept.into();
                }
            }
        }
        Ok(())
    }
}
