//! The version of a region for run-time extents of a few iterations, where their role makes that likely.
//!
//! | Role | Example | Version |
//! |---|---|---|
//! | The side of a batch's square members | `c[e][i][j] += a[e][i][k] * b[e][k][j]`, for `i, j, k < n` | A copy for each `n`, unrolled |
//! | The sides of other members | The same, for `i < m`, `j < n` and `k < p` | A search with short guesses |
//! | The length of dense rows | `y[i][j] += a * x[i][j]` | One loop over all elements |

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use isl::Result;
use itertools::Itertools;
use lory_schedule::{Schedule, extent};
use lory_scop::dependences::Dependences;
use lory_scop::{
    Access, Assumption, AssumptionReason, Cond, Expr, LoopId, ParamId, ParamSource, Scop,
    Statement, Test, Var,
};

use crate::{Machine, Options, Proposal, refine, rewrite, thresholds};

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
        // A nest that reads nothing is an initialization, whose time goes to its page faults.
        let reads = |statement: &Statement| statement.accesses.iter().any(|one| !one.writes());
        if !scop.statements.iter().all(vectorizes) || !scop.statements.iter().any(reads) {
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

    /// `scop` is the treatment's model, if it has one.
    pub fn optimize(
        &self,
        scop: &Scop,
        dependences: &Dependences,
        machine: &Machine,
        options: &Options,
    ) -> Proposal {
        match &self.treatment {
            Treatment::Searched(loops) => {
                let short = loops.iter().map(|&id| (id, GUESSED_SIDE)).collect();
                crate::optimize_for(scop, dependences, machine, options, &short, &|| 1.0)
            }
            _ => in_source_order(scop, dependences, machine, options),
        }
    }

    /// What the run-time check tests of the extents.
    pub fn assumptions(&self) -> Vec<Assumption> {
        let least = match self.treatment {
            Treatment::Unrolled(..) => *SIDES.start(),
            _ => 1,
        };
        let tests = (self.extents.iter()).map(|length| Cond::between(least, length, self.most));
        let likely = |test: &Cond| Assumption {
            reason: AssumptionReason::LikelyValue,
            test: Test::Holds(test.clone()),
        };
        Cond::all(tests).conjuncts().iter().map(likely).collect()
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

/// The source's loops, with threads if the options ask for them.
pub fn in_source_order(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
) -> Proposal {
    let plain = Options {
        tiling: false,
        vectorize: false,
        ..options.clone()
    };
    let tree = Schedule::of_source(scop).tree;
    let mut schedule = refine(scop, dependences, tree, machine, &plain)?;
    let deepest = (scop.statement_ids()).max_by_key(|&id| scop.statements[id].loops.len());
    let deepest = deepest.filter(|_| !options.process_unprofitable);
    if let Some(id) = deepest {
        (schedule.requirements).push(thresholds::enough_instances(scop, id));
        (schedule.requirements).extend(thresholds::repays_walk(scop, id, thresholds::LEAST_GAIN));
    }
    crate::to_script(scop, schedule)
}
