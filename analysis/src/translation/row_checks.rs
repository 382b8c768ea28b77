//! What the run-time check may read from a table of rows, and that its rows are of one length.

use std::collections::HashSet;

use isl::Set;
use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{
    ArrayId, Assumption, AssumptionReason, Cond, Expr, ParamId, Storage, Test, Var, counters,
};

use super::Failure;
use super::aliasing::array_users;
use super::arrays::Layout;
use super::assumptions::Assumptions;
use super::control::Control;
use super::row_tables::RowLength;
use super::symbolic::Symbols;
use crate::cfg::RegionCfg;
use crate::root_cause::HoistObstacle;
use crate::{Reason, Rejection};

/// The check reads the table of rows, which need not exist if only a branch on data leads to it.
pub fn keep_guarded_rows(
    symbols: &mut Symbols,
    assumptions: &Assumptions,
    control: &Control,
    layout: &Layout,
) -> Result<(), Failure> {
    let is_read = |table: ParamId| {
        let holds_rows = |storage: &Storage| matches!(*storage, Storage::Rows { table: other, .. } if other == table);
        layout.arrays.iter().any(|array| holds_rows(&array.storage))
            || symbols
                .rows
                .lengths
                .iter()
                .any(|length| length.table == table)
    };
    let mut doubtful = symbols.rows.loads.clone();
    doubtful.retain(|&load, (table, entry)| {
        let block = symbols.function.block_of(load);
        control.is_guarded(block)
            && is_read(*table)
            && !always_meets(
                symbols.cfg,
                control,
                block,
                &readers(symbols, *table, entry),
            )
    });
    for (load, (table, _)) in doubtful {
        let is_certain = |&other: &ValueId| {
            symbols.rows.loads[&other].0 == table
                && !control.is_guarded(symbols.function.block_of(other))
        };
        let certain = symbols
            .rows
            .loads
            .keys()
            .copied()
            .filter(is_certain)
            .collect_vec();
        let mut unread = entries(symbols, control, load)?.intersect_params(&assumptions.context)?;
        for other in certain {
            unread = unread.subtract(entries(symbols, control, other)?)?;
        }
        if !unread.is_empty()? {
            return Err(Failure::PinLoad(load, HoistObstacle::RowTable));
        }
    }
    Ok(())
}

/// The check reads each entry of a table from the first row of an array's extent to the last. That is safe
/// where the source reads those two, or entries beyond them, which a branch on a parameter may prevent.
pub fn assume_tables_are_read(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
    layout: &Layout,
) -> Result<(), Failure> {
    for array in &layout.arrays {
        let Storage::Rows {
            table,
            entry_bytes,
            field,
        } = array.storage
        else {
            continue;
        };
        let entry = |row: &Expr| row * i128::from(entry_bytes) + i128::from(field);
        let (first, last) = &array.extents[0];
        assume_read(
            symbols,
            assumptions,
            control,
            table,
            entry(first),
            entry(last),
        )?;
    }
    Ok(())
}

/// Assumes that the source reads `table` at or before the offset `first`, and at or after `last`.
fn assume_read(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
    table: ParamId,
    first: Expr,
    last: Expr,
) -> Result<(), Failure> {
    let loads = symbols
        .rows
        .loads
        .iter()
        .filter(|(_, (from, _))| *from == table);
    let loads = loads.map(|(&load, _)| load).collect_vec();
    let (offset, mut unread) = (Var::Symbol(0), Vec::new());
    let read: Vec<Set> = loads
        .iter()
        .map(|&load| entries(symbols, control, load))
        .try_collect()?;
    let is_walked = symbols.params.spaces.param_set(&Cond::le(&first, &last))?;
    for reaches in [Cond::le(offset, &first), Cond::le(&last, offset)] {
        let mut offenders = is_walked.clone().intersect(&assumptions.context)?;
        for entries in &read {
            offenders = offenders.subtract(
                symbols
                    .params
                    .spaces
                    .restrict(entries, &[offset], &reaches)?
                    .params()?,
            )?;
        }
        unread.push(offenders);
    }
    for offenders in unread {
        match assumptions.exclude(&mut symbols.params, offenders, AssumptionReason::LoadRuns) {
            Err(Rejection {
                reason: Reason::Infeasible(_),
                ..
            }) => return Err(Failure::PinLoad(loads[0], HoistObstacle::RowTable)),
            outcome => outcome?,
        }
    }
    Ok(())
}

/// The offsets in its table that `load` may read.
fn entries(symbols: &mut Symbols, control: &Control, load: ValueId) -> isl::Result<Set> {
    let domain = &control.domains[&symbols.function.block_of(load)];
    let entry = symbols.params.linearize(&symbols.rows.loads[&load].1)?;
    symbols
        .params
        .spaces
        .relation(&domain.set, &counters(&domain.loops), &[entry])?
        .range()
}

/// The blocks that load `entry` of `table`.
fn readers(symbols: &Symbols, table: ParamId, entry: &Expr) -> Vec<BlockId> {
    let loads = symbols
        .rows
        .loads
        .iter()
        .filter(|(_, read)| (read.0, &read.1) == (table, entry));
    loads
        .map(|(&load, _)| symbols.function.block_of(load))
        .unique()
        .collect()
}

/// Whether one of `others` runs, whatever the data, in each iteration in which `block` might.
fn always_meets(cfg: &RegionCfg, control: &Control, block: BlockId, others: &[BlockId]) -> bool {
    if others
        .iter()
        .any(|&other| !control.is_guarded(other) && cfg.dominates(other, block))
    {
        return true;
    }
    let Some(zone) = control
        .zones
        .get(&block)
        .filter(|zone| !control.is_guarded(zone.anchor))
    else {
        return false;
    };
    let (mut pending, mut seen) = (vec![zone.anchor], HashSet::new());
    while let Some(next) = pending.pop() {
        if next == zone.join {
            return false;
        }
        if !others.contains(&next) && seen.insert(next) {
            pending.extend(cfg.successors(next));
        }
    }
    true
}

/// That all rows of a table are as long as the first, where the model uses that length.
pub fn row_lengths(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
    layout: &Layout,
) -> Result<Vec<Assumption>, Failure> {
    let mut tests = Vec::new();
    for RowLength {
        table,
        load,
        begin,
        end,
        sample,
    } in symbols.rows.lengths.clone()
    {
        let is_required =
            |var| matches!(var, Var::Param(id) if symbols.params.required.contains(&id));
        if !sample.vars().into_iter().all(is_required) {
            continue;
        }
        let is_written = layout.arrays.iter().enumerate().any(|(index, array)| {
            array.storage == Storage::Memory { base: table }
                && array_users(layout, ArrayId(index)).any(|(_, writes)| writes)
        });
        let blocks = readers(symbols, table, &end);
        let (Ok(row), false) = (
            end.vars()
                .into_iter()
                .filter(|var| var.is_counter())
                .exactly_one(),
            is_written || blocks.is_empty(),
        ) else {
            return Err(Failure::PinLoad(load, HoistObstacle::RowTable));
        };
        let (stride, first_row) = (end.coefficient(row), symbols.at_origins(&row.into()));
        // An entry between the table's start and one that the source reads is there too.
        let sample_exists = stride > 0
            && symbols
                .at_origins(&end)
                .as_constant()
                .is_some_and(|at| at >= 0);
        for block in blocks {
            let domain = &control.domains[&block];
            let set = domain.set.clone().intersect_params(&assumptions.context)?;
            let rows =
                symbols
                    .params
                    .spaces
                    .extremes(&set, &counters(&domain.loops), &row.into())?;
            let rows = rows
                .filter(|rows| sample_exists || rows.0 == first_row)
                .ok_or(Failure::PinLoad(load, HoistObstacle::RowTable))?;
            let [first, last] = [&rows.0, &rows.1].map(|at| end.with(row, at));
            let [low, high] = if stride < 0 {
                [last, first]
            } else {
                [first, last]
            };
            let (low, high) = (
                symbols.params.linearize(&low)?,
                symbols.params.linearize(&high)?,
            );
            assume_read(symbols, assumptions, control, table, low, high)?;
            let in_row_zero = |entry: &Expr| entry.with(row, &Expr::default());
            let test = Test::RowsAlike {
                table,
                begin: begin.as_ref().map(in_row_zero),
                end: in_row_zero(&end),
                stride: stride.into(),
                rows,
                distance: sample.clone(),
            };
            if tests.iter().all(|known: &Assumption| known.test != test) {
                tests.push(Assumption {
                    reason: AssumptionReason::InBounds,
                    test,
                });
            }
        }
    }
    Ok(tests)
}
