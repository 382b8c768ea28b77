//! What the run-time check may read from a table of rows, and that its rows are of one length.

use std::collections::HashSet;

use isl::Set;
use itertools::Itertools;
use llvm::{BlockId, ValueId};
use lory_scop::{
    ArrayId, Assumption, AssumptionReason, Cond, Expr, ParamId, Storage, Test, Var, counters,
};

use super::assumptions::Assumptions;
use super::control::Control;
use super::domain::Domain;
use super::evaluator::Evaluation;
use super::layout::Layout;
use super::params::Params;
use super::predication::Predication;
use super::region_ir::RegionIr;
use super::restrictions::Failure;
use super::row_tables::{RowLength, TableEntry, at_origins};
use crate::cfg::RegionCfg;
use crate::root_cause::HoistObstacle;
use crate::{Reason, Rejection};

struct TableReads<'s, 'a> {
    ir: RegionIr<'a>,
    evaluation: &'s Evaluation,
    control: &'s Control,
    layout: &'s Layout,
    params: &'s mut Params<'a>,
    assumptions: &'s mut Assumptions,
}

/// Assumes that the check can read the tables. Returns the tests of the rows' lengths, which are not yet
/// among the `assumptions`.
pub fn assume_readable<'a>(
    ir: RegionIr<'a>,
    evaluation: &Evaluation,
    control: &Control,
    predication: &Predication,
    layout: &Layout,
    params: &mut Params<'a>,
    assumptions: &mut Assumptions,
) -> Result<Vec<Assumption>, Failure> {
    let mut reads = TableReads {
        ir,
        evaluation,
        control,
        layout,
        params,
        assumptions,
    };
    reads.pin_guarded_loads(predication)?;
    reads.pin_unsafe_inner_loads(predication)?;
    reads.assume_extents_are_read()?;
    reads.row_lengths()
}

impl TableReads<'_, '_> {
    /// The check reads the table of rows, which need not exist if only a branch on data leads to it.
    fn pin_guarded_loads(&mut self, predication: &Predication) -> Result<(), Failure> {
        let RegionIr { function, cfg, .. } = self.ir;
        let is_guarded = |load: ValueId| predication.is_guarded(function.block_of(load));
        for (&load, entry) in &self.evaluation.rows.loads {
            if !is_guarded(load)
                || !self.is_read_by_check(entry.table)
                || always_meets(
                    cfg,
                    predication,
                    function.block_of(load),
                    &self.readers(entry),
                )
            {
                continue;
            }
            let mut unread = self
                .entries(load)?
                .intersect_params(&self.assumptions.context)?;
            for other in self.loads_from(entry.table) {
                if !is_guarded(other) {
                    unread = unread.subtract(self.entries(other)?)?;
                }
            }
            if !unread.is_empty()? {
                return Err(Failure::PinLoad(load, HoistObstacle::RowTable));
            }
        }
        Ok(())
    }

    /// The check reads an inner table wherever the region touches a row of it. So the source must surely do the
    /// same, and with the pointers that the check finds: nothing may store to an inner table, and the stores to
    /// rows, which are compared with the tables only later, must be of another type than the outer table's entries.
    fn pin_unsafe_inner_loads(&self, predication: &Predication) -> Result<(), Failure> {
        let (
            RegionIr {
                host,
                function,
                cfg,
            },
            layout,
        ) = (self.ir, self.layout);
        let rows = &self.evaluation.rows;
        let in_rows = layout.row_arrays().flat_map(|id| layout.accessors(id));
        let stores = in_rows.filter(|accessor| accessor.writes).collect_vec();
        for (&load, entry) in &rows.loads {
            let Some(outer) = rows.of_row(entry.table) else {
                continue;
            };
            let has_depth = |id: ArrayId, levels: usize| {
                matches!(layout.arrays[id].storage, Storage::Rows { table, .. } if table == outer.table)
                    && layout.arrays[id].table_levels().len() == levels
            };
            if !layout.row_arrays().any(|id| has_depth(id, 2)) {
                continue;
            }
            let block = function.block_of(load);
            let is_certain = !predication.is_guarded(block)
                || always_meets(cfg, predication, block, &self.readers(entry));
            let is_written =
                (layout.row_arrays()).any(|id| has_depth(id, 1) && layout.is_written(id));
            let may_change = itertools::iproduct!(&stores, self.loads_from(outer.table))
                .any(|(store, load)| host.types_may_alias(function, store.instruction, load));
            if !is_certain || is_written || may_change {
                return Err(Failure::PinLoad(load, HoistObstacle::RowTable));
            }
        }
        Ok(())
    }

    fn is_read_by_check(&self, table: ParamId) -> bool {
        let mut tables = self
            .layout
            .arrays
            .iter()
            .filter_map(|array| match array.storage {
                Storage::Rows { table, .. } => Some(table),
                _ => None,
            });
        let mut lengths = self.evaluation.rows.lengths.iter();
        tables.contains(&table) || lengths.any(|length| length.table == table)
    }

    /// The check reads each entry of a table from the first row of an array's extent to the last. That is safe
    /// where the source reads those two, or entries beyond them, which a branch on a parameter may prevent.
    fn assume_extents_are_read(&mut self) -> Result<(), Failure> {
        for array in &self.layout.arrays {
            if let (&Storage::Rows { table, .. }, [level]) = (&array.storage, array.table_levels())
            {
                let (first, last) = &array.extents[0];
                self.assume_read(table, level.entry(first), level.entry(last))?;
            }
        }
        Ok(())
    }

    /// Assumes that the source reads `table` at or before the offset `first`, and at or after `last`.
    fn assume_read(&mut self, table: ParamId, first: Expr, last: Expr) -> Result<(), Failure> {
        let loads = self.loads_from(table);
        let (offset, mut unread) = (Var::Symbol(0), Vec::new());
        let read: Vec<Set> = loads.iter().map(|&load| self.entries(load)).try_collect()?;
        let spaces = &self.params.spaces;
        let is_walked = spaces.param_set(&Cond::le(&first, &last))?;
        for reaches in [Cond::le(offset, &first), Cond::le(&last, offset)] {
            let mut offenders = is_walked.clone().intersect(&self.assumptions.context)?;
            for entries in &read {
                offenders =
                    offenders.subtract(spaces.restrict(entries, &[offset], &reaches)?.params()?)?;
            }
            unread.push(offenders);
        }
        for offenders in unread {
            match self
                .assumptions
                .exclude(self.params, offenders, AssumptionReason::LoadRuns)
            {
                Err(Rejection {
                    reason: Reason::Infeasible(_),
                    ..
                }) => return Err(Failure::PinLoad(loads[0], HoistObstacle::RowTable)),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn loads_from(&self, table: ParamId) -> Vec<ValueId> {
        let loads = self.evaluation.rows.loads.iter();
        loads
            .filter(|(_, entry)| entry.table == table)
            .map(|(&load, _)| load)
            .collect()
    }

    /// The offsets in its table that `load` may read.
    fn entries(&mut self, load: ValueId) -> isl::Result<Set> {
        let before_region = Domain::everywhere(&self.params.spaces)?;
        let domain = self.control.domains.get(&self.ir.function.block_of(load));
        let domain = domain.unwrap_or(&before_region);
        let offset = self
            .params
            .linearize(&self.evaluation.rows.loads[&load].offset)?;
        self.params
            .spaces
            .relation(&domain.set, &counters(&domain.loops), &[offset])?
            .range()
    }

    /// The blocks that load `entry`.
    fn readers(&self, entry: &TableEntry) -> Vec<BlockId> {
        let loads = self.evaluation.rows.loads.iter();
        loads
            .filter(|&(_, read)| read == entry)
            .map(|(&load, _)| self.ir.function.block_of(load))
            .unique()
            .collect()
    }

    /// The tests that all rows of a table are as long as the first, where the model uses that length.
    fn row_lengths(&mut self) -> Result<Vec<Assumption>, Failure> {
        let (evaluation, control, layout) = (self.evaluation, self.control, self.layout);
        let at_origins = |expr: &Expr| at_origins(expr, |id| evaluation.origins[&id].clone());
        let mut tests = Vec::new();
        for RowLength {
            table,
            load,
            begin,
            end,
            sample,
        } in evaluation.rows.lengths.clone()
        {
            let is_required =
                |var| matches!(var, Var::Param(id) if self.params.required.contains(&id));
            if !sample.vars().into_iter().all(is_required) {
                continue;
            }
            let is_written = layout.arrays.iter().enumerate().any(|(index, array)| {
                array.storage == Storage::Memory { base: table }
                    && layout.is_written(ArrayId(index))
            });
            let blocks = self.readers(&TableEntry {
                table,
                offset: end.clone(),
            });
            let (Ok(row), false) = (
                end.vars()
                    .into_iter()
                    .filter(|var| var.is_counter())
                    .exactly_one(),
                is_written || blocks.is_empty(),
            ) else {
                return Err(Failure::PinLoad(load, HoistObstacle::RowTable));
            };
            let (stride, first_row) = (end.coefficient(row), at_origins(&row.into()));
            // An entry between the table's start and one that the source reads is there too.
            let sample_exists =
                stride > 0 && at_origins(&end).as_constant().is_some_and(|at| at >= 0);
            for block in blocks {
                let domain = &control.domains[&block];
                let set = domain
                    .set
                    .clone()
                    .intersect_params(&self.assumptions.context)?;
                let rows =
                    self.params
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
                let (low, high) = (self.params.linearize(&low)?, self.params.linearize(&high)?);
                self.assume_read(table, low, high)?;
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
}

/// Whether one of `others` runs, whatever the data, in each iteration in which `block` might.
fn always_meets(
    cfg: &RegionCfg,
    predication: &Predication,
    block: BlockId,
    others: &[BlockId],
) -> bool {
    if others
        .iter()
        .any(|&other| !predication.is_guarded(other) && cfg.dominates(other, block))
    {
        return true;
    }
    let Some(zone) = predication
        .zones
        .get(&block)
        .filter(|zone| !predication.is_guarded(zone.anchor))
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
