//! The version of a region for run-time extents of a few iterations, where their role makes that likely.
//!
//! | Role | Example | Version |
//! |---|---|---|
//! | The side of a batch's square members | `c[e][i][j] += a[e][i][k] * b[e][k][j]`, for `i, j, k < n` | A copy for each `n`, unrolled |
//! | The sides of other members | The same, for `i < m`, `j < n` and `k < p` | A search with short guesses |
//! | The length of dense rows | `y[i][j] += a * x[i][j]` | One loop over all elements |

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use isl::Result;
use itertools::Itertools;
use lory_scop::dependences::Dependences;
use lory_scop::plan::{Loop, Mode, Plan, Tree};
use lory_scop::{
    Access, Assumption, AssumptionReason, Cond, Expr, LoopId, ParamId, ParamSource, Scop,
    Statement, StmtId, Test, Var,
};

use crate::search::extent;
use crate::{Machine, Options, given, rewrite, thresholds};

/// Beyond these, unrolled members outgrow the registers, and LLVM's own vector loops begin to run.
const SIDES: RangeInclusive<i128> = 2..=9;
/// This length leaves a remainder in each vector and in each unroll-and-jam.
const GUESSED_SIDE: u64 = 5;
/// From here on, rows fill a vector of most targets.
const LONG_ROW: i128 = 16;

/// A likely case in which some loops are short.
pub struct ShortCase {
    /// Lengths that are at most `most`.
    pub extents: Vec<Expr>,
    pub most: i128,
    pub treatment: Treatment,
}

pub enum Treatment {
    /// The source's order, once for each value of the parameter. LLVM's SLP vectorizer packs the unrolled code.
    Unrolled(ParamId, RangeInclusive<i128>),
    Searched(BTreeSet<LoopId>),
    /// The source's order in this model, whose innermost loops LLVM vectorizes.
    Collapsed(Box<Scop>),
}

impl ShortCase {
    /// Small members of a batch.
    pub fn of_members(scop: &Scop) -> Result<Option<ShortCase>> {
        let mut deepest = (scop.statements.iter()).filter(|one| one.loops.len() == scop.depth());
        let Some(batch) = deepest.find_map(|one| batch_loops(scop, one)) else {
            return Ok(None);
        };
        let (mut loops, mut extents, mut outer) = (BTreeSet::new(), Vec::new(), Vec::new());
        for statement in &scop.statements {
            // A deep nest beside the batch would lose its own plan.
            if statement.loops.len() > 1 && !statement.loops.starts_with(batch) {
                return Ok(None);
            }
            let pieces = scop.polyhedra(statement)?;
            for &id in &statement.loops {
                let length = extent(&pieces, &id.into());
                if batch.contains(&id) {
                    outer.extend(length.vars());
                } else if statement.loops.starts_with(batch) && length.as_constant().is_none() {
                    loops.insert(id);
                    extents.push(length);
                }
            }
        }
        let params = extents.iter().flat_map(Expr::vars).unique().collect_vec();
        let is_derived = |var: &Var| matches!(var, Var::Param(id) if matches!(scop.params[*id].source, ParamSource::Derived(_)));
        let is_side = |length: &Expr| {
            length.is_linear() && matches!(&length.vars()[..], [var] if !is_derived(var))
        };
        if params.is_empty()
            || !extents.iter().all(is_side)
            || params.iter().any(|var| outer.contains(var))
        {
            return Ok(None);
        }
        let rises = |length: &Expr| length.coefficient(params[0]) == 1;
        let longest = extents.iter().filter(|one| rises(one));
        let (extents, treatment) =
            match (&params[..], longest.max_by_key(|one| one.constant_term())) {
                (&[Var::Param(id)], Some(side)) => {
                    let shift = side.constant_term();
                    let values = SIDES.start() - shift..=SIDES.end() - shift;
                    (vec![side.clone()], Treatment::Unrolled(id, values))
                }
                _ => (
                    extents.into_iter().unique().collect(),
                    Treatment::Searched(loops),
                ),
            };
        Ok(Some(ShortCase {
            extents,
            most: *SIDES.end(),
            treatment,
        }))
    }

    /// Short rows that follow each other without a gap, in loops that LLVM could vectorize if they were long.
    pub fn of_rows(
        scop: &Scop,
        may_vectorize: &dyn Fn(LoopId) -> bool,
    ) -> Result<Option<ShortCase>> {
        let vectorizes = |statement: &Statement| {
            statement.loops.last().is_none_or(|&id| may_vectorize(id))
                && !(statement.body.iter())
                    .any(|node| !node.is_store() && node.has_effects(&scop.operations))
        };
        if !scop.statements.iter().all(vectorizes) {
            return Ok(None);
        }
        Ok(
            rewrite::collapse_rows(scop)?.map(|(collapsed, extents)| ShortCase {
                extents,
                most: LONG_ROW - 1,
                treatment: Treatment::Collapsed(Box::new(collapsed)),
            }),
        )
    }

    /// Nothing if it would gain too little. `scop` is the treatment's model, if it has one.
    pub fn plan(
        &self,
        scop: &Scop,
        dependences: &Dependences,
        machine: &Machine,
        options: &Options,
    ) -> Result<Option<Plan>> {
        let plan = match &self.treatment {
            Treatment::Searched(loops) => {
                let short = loops.iter().map(|&id| (id, GUESSED_SIDE)).collect();
                crate::optimize_for(scop, dependences, machine, options, &short)?.ok()
            }
            _ => in_source_order(scop, dependences, machine, options)?,
        };
        let least = match self.treatment {
            Treatment::Unrolled(..) => *SIDES.start(),
            _ => 1,
        };
        let tests = (self.extents.iter()).map(|length| Cond::between(least, length, self.most));
        let tests = Cond::all(tests);
        let likely = tests.conjuncts().iter().map(|test| Assumption {
            reason: AssumptionReason::LikelyValue,
            test: Test::Holds(test.clone()),
        });
        Ok(plan.map(|plan| Plan {
            conditions: likely.chain(plan.conditions).collect(),
            ..plan
        }))
    }
}

/// The outer loops of `statement`, if each of their iterations has a matrix of its own, and reuses some operand.
fn batch_loops<'s>(scop: &Scop, statement: &'s Statement) -> Option<&'s [LoopId]> {
    let uses = |access: &Access, id: &LoopId| access.uses(Var::Counter(*id));
    let is_array =
        |access: &&Access| access.subscripts.is_some() && !scop.arrays[access.array].is_scalar();
    let arrays = || statement.accesses.iter().filter(is_array);
    let leads_all = |(dim, &id): (usize, &LoopId)| {
        let leads = |access: &Access| {
            let subscript = access.subscripts.as_ref().and_then(|all| all.get(dim));
            subscript.is_some_and(|subscript| subscript.uses(Var::Counter(id)))
        };
        arrays().all(leads)
    };
    let loops = &statement.loops;
    let depth = loops.iter().enumerate().take_while(|&one| leads_all(one));
    let (batch, member) = loops.split_at(depth.count().min(loops.len().checked_sub(2)?));
    let is_matrix = |access: &Access| {
        let subscripts = access.subscripts.iter().flatten().skip(batch.len());
        subscripts.filter(|one| one.has_counters()).count() >= 2
    };
    let is_reused = |access: &Access| !member.iter().all(|id| uses(access, id));
    (!batch.is_empty() && arrays().any(is_matrix) && arrays().any(is_reused)).then_some(batch)
}

/// The source's loops, with threads if the options ask for them. Nothing if they are known to be too small.
pub fn in_source_order(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
) -> Result<Option<Plan>> {
    let all = scop.statement_ids().collect_vec();
    let plain = Options {
        tiling: false,
        vectorize: false,
        ..options.clone()
    };
    let tree = source_order(scop, &all, 0);
    let mut plan = given::refine(scop, dependences, tree, machine, &plain)?;
    let deepest = all
        .iter()
        .max_by_key(|&&id| scop.statements[id].loops.len());
    if let Some(&id) = deepest.filter(|_| !options.process_unprofitable) {
        plan.conditions
            .push(thresholds::enough_instances(scop, id)?);
    }
    let is_false = |test: &Assumption| test.test == Test::Holds(Cond::FALSE);
    Ok((!plan.conditions.iter().any(is_false)).then_some(plan))
}

fn source_order(scop: &Scop, group: &[StmtId], depth: usize) -> Rc<Tree> {
    let next_loop = |id: &StmtId| scop.statements[*id].loops.get(depth).copied();
    let runs = group.chunk_by(|a, b| next_loop(a).is_some() && next_loop(a) == next_loop(b));
    let node = |run: &[StmtId]| {
        Rc::new(next_loop(&run[0]).map_or(Tree::Statement(run[0]), |id| {
            Tree::Loop(Loop {
                schedule: run.iter().map(|&inside| (inside, id.into())).collect(),
                mode: Mode::Sequential,
                threads: false,
                body: source_order(scop, run, depth + 1),
            })
        }))
    };
    match runs.map(node).exactly_one() {
        Ok(only) => only,
        Err(several) => Rc::new(Tree::Sequence(several.collect())),
    }
}
