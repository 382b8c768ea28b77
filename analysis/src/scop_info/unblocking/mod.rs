//! Removes the block loops from the model of a [relaxed](crate::translation::RelaxedLoop) nest, innermost first.
//!
//! ```text
//! for (kk = 0; kk < n; kk += b)                          for (i)
//!   for (i) for (k = kk; k < min(kk + b, n); k++)   ->     for (k = 0; k < n; k++)
//!     y[i] += a[i][k] * x[k];                                y[i] += a[i][k] * x[k];
//! ```
//!
//! The result computes what the source does, for every size of block, if three things hold.
//!
//! 1. The blocks together run each instance of the new statement once. `coverage` shows that.
//! 2. What an instance does is the same in any block: no subscript or value uses the block's start.
//! 3. No dependence of the result leads to an earlier point, within one iteration of the loops around the block
//!    loop. Its ends then lie in one block, which orders them as the result does, or its source in an earlier one.

mod accumulators;
mod coverage;

use isl::{Result, Set};
use itertools::Itertools;
use lory_scop::dependences::{self, DependenceKind};
use lory_scop::{Access, ArrayId, Cond, Expr, Node, Scop, Statement, Var};

use crate::translation::{Domain, RelaxedLoop};
use coverage::{Coverage, without_blocks};

/// The model without the loop `block`, or nothing if that might compute something else. The loop is also projected out
/// of `vouching`, the domains from which the run-time check concludes that it may read memory.
pub fn unblock(scop: &Scop, block: &RelaxedLoop, vouching: &mut [Domain]) -> Result<Option<Scop>> {
    for domain in (vouching.iter_mut()).filter(|domain| domain.loops.contains(&block.id)) {
        let Some((_, set)) = without_blocks(scop, block, &domain.loops, &domain.set)? else {
            return Ok(None);
        };
        domain.set = set;
        domain.loops.retain(|&id| id != block.id);
    }
    let mut scop = accumulators::keep_in_elements(scop.clone(), block)?;
    let inside = (scop.statement_ids())
        .filter(|&id| scop.statements[id].loops.contains(&block.id))
        .collect_vec();
    let (mut coverages, mut statements) = (Vec::new(), Vec::new());
    for &id in &inside {
        let Some((coverage, statement)) = unblocked(&scop, block, &scop.statements[id])? else {
            return Ok(None);
        };
        coverages.push(coverage);
        statements.push(statement);
    }
    let (repeated, others): (Vec<_>, Vec<_>) = (inside.iter().zip(&coverages))
        .partition(|(_, coverage)| matches!(coverage, Coverage::EachBlock));
    let changes = |array| (others.iter()).any(|&(&id, _)| scop.statements[id].writes(array));
    if !(repeated.iter()).all(|&(&id, _)| is_invariant(&scop, block, &scop.statements[id], changes))
    {
        return Ok(None);
    }
    let alone = Scop {
        statements,
        ..scop.clone()
    };
    if !keeps_order(&alone, block, &coverages)? {
        return Ok(None);
    }
    for (id, statement) in inside.into_iter().zip(alone.statements) {
        scop.statements[id.0] = statement;
    }
    for id in &block.point_loops {
        scop.loops[id.0].is_unblocked = true;
        scop.loops[id.0].source = None;
    }
    Ok(Some(scop))
}

/// The first two conditions, for one statement.
fn unblocked(
    scop: &Scop,
    block: &RelaxedLoop,
    old: &Statement,
) -> Result<Option<(Coverage, Statement)>> {
    let (start, domain) = (Var::Counter(block.id), old.domain.clone().reset_tuple_id()?);
    let Some((coverage, set)) = without_blocks(scop, block, &old.loops, &domain)? else {
        return Ok(None);
    };
    let mut new = old.restricted(old.name.clone(), set)?;
    new.loops.retain(|&id| id != block.id);
    for access in &mut new.accesses {
        if let Some(subscripts) = &mut access.subscripts {
            if scop.arrays[access.array].is_temporary() {
                subscripts.retain(|subscript| subscript.as_var() != Some(start));
            }
            if !subscripts
                .iter()
                .all(|one| is_same_in_any_block(one, start))
            {
                return Ok(None);
            }
        }
        if let Some(part) = access.domain.take() {
            let part = Set::intersect(part, &domain)?;
            match without_blocks(scop, block, &old.loops, &part)? {
                Some((same, set)) if same == coverage => access.domain = Some(set),
                _ => return Ok(None),
            }
        }
    }
    let uses_block =
        |node: &Node<_>| matches!(node, Node::Index(expr, _) if !is_same_in_any_block(expr, start));
    Ok((!new.body.iter().any(uses_block)).then_some((coverage, new)))
}

/// Whether `expr` is independent of the block. Any `Var::Symbol` counts against that, since it may be the block's number.
fn is_same_in_any_block(expr: &Expr, start: Var) -> bool {
    !expr.mentions(&|var| var == start || matches!(var, Var::Symbol(_)))
}

/// Whether `statement`, which each block repeats, may run once: it only fills scalars that no block leaves to the
/// next, and nothing else within the block loop `changes` what it touches.
fn is_invariant(
    scop: &Scop,
    block: &RelaxedLoop,
    statement: &Statement,
    changes: impl Fn(ArrayId) -> bool,
) -> bool {
    let is_private = |array: ArrayId| {
        scop.arrays[array].is_scalar()
            && (scop.private_counters(array)).contains(&Var::Counter(block.id))
    };
    let is_harmless =
        |access: &Access| !changes(access.array) && (!access.writes() || is_private(access.array));
    statement.accesses.iter().all(is_harmless)
}

/// The third condition. `scop` has only the statements of the block loop, and `coverages` has an entry for each.
fn keeps_order(scop: &Scop, block: &RelaxedLoop, coverages: &[Coverage]) -> Result<bool> {
    let point = |coverage| match coverage {
        Coverage::Points(id) => Some(Expr::from(id)),
        Coverage::FirstBlock => Some(block.origin.clone()),
        Coverage::EachBlock => None,
    };
    let around = block.starts.loops.iter().filter(|&&id| id != block.id);
    let is_same_iteration = Cond::all(around.map(|&id| Cond::equal(id, Var::TargetCounter(id))));
    for dependence in dependences::compute(scop)?.0 {
        let ends = [dependence.source, dependence.target].map(|id| point(coverages[id.0]));
        let [Some(source), Some(target)] = ends else {
            continue;
        };
        let leads_back = Cond::lt(target.at_target(), source).and(is_same_iteration.clone());
        if dependence.kind != DependenceKind::Reduction
            && !(scop.spaces)
                .restrict(&dependence.pairs()?, &dependence.vars(scop), &leads_back)?
                .is_empty()?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
