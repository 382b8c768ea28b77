//! Pointers that are loaded from a table, as in `double **` or a vector of vectors.
//!
//! The pointer at `table + offset` is written `row + marker * offset`, with two placeholders for each
//! table. That is a polynomial like any other, so it survives substitution, and the offset can be read
//! back as the slope along the marker.

use std::collections::BTreeMap;

use llvm::{Opcode, ValueId};
use lory_scop::{Expr, ParamId, ParamSource, Type, Var};

use super::params::{is_affine, model_type, varies};
use super::symbolic::{Symbolic, Symbols, Translated};

#[derive(Clone, Copy, Debug)]
pub struct RowTable {
    pub table: ParamId,
    pub row: ParamId,
    pub marker: ParamId,
    /// One of the loads from the table.
    pub load: ValueId,
}

/// Stands for `end - begin` in every row of a table, which the run-time check has to confirm.
#[derive(Clone, Debug)]
pub struct RowLength {
    pub table: RowTable,
    pub begin: Expr,
    pub end: Expr,
    /// The loads of both in the first row that is visited.
    pub samples: [ParamId; 2],
}

#[derive(Clone, Debug, Default)]
pub struct RowTables {
    pub tables: Vec<RowTable>,
    pub lengths: Vec<RowLength>,
    /// Each load of a row pointer, with its table and its offset there.
    pub loads: BTreeMap<ValueId, (ParamId, Expr)>,
}

impl RowTables {
    pub fn of_row(&self, row: ParamId) -> Option<RowTable> {
        self.tables.iter().copied().find(|table| table.row == row)
    }

    pub fn is_row(&self, base: ParamId) -> bool {
        self.of_row(base).is_some()
    }

    /// Such an expression has a value only as an address.
    pub fn is_mentioned(&self, expr: &Expr) -> bool {
        self.tables
            .iter()
            .any(|table| expr.uses(Var::Param(table.row)) || expr.uses(Var::Param(table.marker)))
    }
}

impl RowTable {
    /// Splits an offset from `row` into the offset in the table and the offset in the row.
    pub fn split(&self, offset: &Expr) -> Option<(Expr, Expr)> {
        let marker = Var::Param(self.marker);
        Some((offset.slope(marker)?, offset.with(marker, &Expr::default())))
    }
}

impl Symbols<'_> {
    pub(super) fn row_pointer(&mut self, load: ValueId) -> Translated<Symbolic> {
        let info = &self.function[load];
        let may_move = info.is_pointer() && self.pinned_loads.is_some_and(|pinned| !pinned.contains(&load));
        let address =
            self.at(info.operands[0], info.block.filter(|_| may_move).ok_or(load)?).map_err(|_| load)?;
        let is_usable = |(base, offset): &(ParamId, Expr)| {
            !self.rows.is_row(*base) && offset.has_counters() && offset.is_linear() && is_affine(offset)
        };
        let (base, offset) = self.split_address(&address.expr).filter(is_usable).ok_or(load)?;
        let table = self.rows.tables.iter().copied().find(|table| table.table == base).unwrap_or_else(|| {
            let mut placeholder = |ty| self.params.add(ParamSource::Derived(Expr::default()), ty, None);
            let table = RowTable {
                table: base,
                row: placeholder(model_type(self.function, load)),
                marker: placeholder(Type::INDEX),
                load,
            };
            self.rows.tables.push(table);
            table
        });
        self.rows.loads.insert(load, (base, offset.clone()));
        Ok(Symbolic { expr: offset * table.marker + table.row, exact: false, ..address })
    }

    /// If `end` and `begin` are two pointers of one table entry, their distance.
    pub(super) fn row_length(&mut self, end: &Expr, begin: &Expr) -> Option<Expr> {
        let table = self.rows.of_row(self.split_address(end)?.0)?;
        let entry = |pointer: &Expr| {
            table.split(&(pointer - table.row)).filter(|(_, within)| within.is_zero()).map(|(entry, _)| entry)
        };
        let (end, begin) = (entry(end)?, entry(begin)?);
        if (&end - &begin).as_constant()? < 0 {
            let [end, begin] = [end, begin].map(|entry| entry * table.marker + table.row);
            return self.row_length(&begin, &end).map(|length| -length);
        }
        let Opcode::Load { align } = self.function[table.load].opcode else { return None };
        let mut sample = |entry: &Expr| {
            let mut first = entry.clone();
            while let Some(Var::Counter(id)) = first.vars().into_iter().filter(|var| var.is_counter()).max() {
                first = first.with(Var::Counter(id), &self.origin(id));
            }
            (!varies(&first)).then(|| self.load_param(table.table, first, align, table.load))
        };
        let samples = [sample(&begin)?, sample(&end)?];
        self.rows.lengths.push(RowLength { table, begin, end, samples });
        Some(self.params.derive(Expr::from(samples[1]) - samples[0]))
    }
}
