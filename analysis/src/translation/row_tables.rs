//! Pointers that are loaded from a table, as in `double **` or a vector of vectors.
//!
//! The pointer at `table + offset` is written `row + marker * offset`, with two placeholders for each
//! table. That is a polynomial like any other, so it survives substitution, and the offset can be read
//! back as the slope along the marker.

use std::collections::BTreeMap;

use llvm::{Function, Opcode, ValueId, ValueType};
use lory_scop::{Expr, ParamId, ParamSource, Type, Var};

use super::affine::{is_affine, varies};
use super::earlier_loads::strip_offsets;
use super::symbolic::{Symbolic, Symbols, Translated};
use crate::operations::model_type;

#[derive(Clone, Copy, Debug)]
pub struct RowTable {
    pub table: ParamId,
    pub row: ParamId,
    pub marker: ParamId,
    /// One of the loads from the table.
    pub load: ValueId,
}

/// Stands for `end - begin` in every row of a table, or for a length that is stored at `end`. The
/// run-time check has to confirm it.
#[derive(Clone, Debug)]
pub struct RowLength {
    pub table: ParamId,
    /// The load to leave in place if that cannot be done.
    pub load: ValueId,
    pub begin: Option<Expr>,
    pub end: Expr,
    /// The length of the first row, in terms of hoisted loads.
    pub sample: Expr,
}

#[derive(Clone, Debug, Default)]
pub struct RowTables {
    pub tables: Vec<RowTable>,
    pub lengths: Vec<RowLength>,
    /// Each load of a row pointer or length, with its table and its offset there.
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
    /// The address of a load from a table, as the table and an offset.
    fn table_entry(&mut self, load: ValueId) -> Translated<(Symbolic, ParamId, Expr)> {
        let info = &self.function[load];
        let may_move = self
            .pinned_loads
            .is_some_and(|pinned| !pinned.contains(&load));
        let address = self
            .at(
                info.operands[0],
                info.block.filter(|_| may_move).ok_or(load)?,
            )
            .map_err(|_| load)?;
        let is_usable = |(base, offset): &(ParamId, Expr)| {
            !self.rows.is_row(*base)
                && offset.has_counters()
                && offset.is_linear()
                && is_affine(offset)
        };
        let (base, offset) = self
            .split_address(&address.expr)
            .filter(is_usable)
            .ok_or(load)?;
        Ok((address, base, offset))
    }

    /// A length that lies beside its row's pointer, as in a Rust `Vec` or slice.
    pub(super) fn stored_row_length(&mut self, load: ValueId) -> Translated<Symbolic> {
        if !is_beside_pointer(self.function, load) {
            return Err(load);
        }
        let (address, table, end) = self.table_entry(load)?;
        let sample = Expr::from(self.sample(table, &end, load).ok_or(load)?);
        self.rows.loads.insert(load, (table, end.clone()));
        self.rows.lengths.push(RowLength {
            table,
            load,
            begin: None,
            end,
            sample: sample.clone(),
        });
        Ok(Symbolic {
            needs: address.needs,
            ..Symbolic::plain(sample)
        })
    }

    pub(super) fn row_pointer(&mut self, load: ValueId) -> Translated<Symbolic> {
        let (address, base, offset) = self.table_entry(load)?;
        let table = self
            .rows
            .tables
            .iter()
            .copied()
            .find(|table| table.table == base)
            .unwrap_or_else(|| {
                let mut placeholder = |ty| {
                    self.params
                        .add(ParamSource::Derived(Expr::default()), ty, None)
                };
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
        Ok(Symbolic {
            expr: offset * table.marker + table.row,
            exact: false,
            ..address
        })
    }

    /// If `end` and `begin` are two pointers of one table entry, their distance.
    pub(super) fn row_length(&mut self, end: &Expr, begin: &Expr) -> Option<Expr> {
        let table = self.rows.of_row(self.split_address(end)?.0)?;
        let entry = |pointer: &Expr| {
            table
                .split(&(pointer - table.row))
                .filter(|(_, within)| within.is_zero())
                .map(|(entry, _)| entry)
        };
        let (end, begin) = (entry(end)?, entry(begin)?);
        if (&end - &begin).as_constant()? < 0 {
            let [end, begin] = [end, begin].map(|entry| entry * table.marker + table.row);
            return self.row_length(&begin, &end).map(|length| -length);
        }
        let RowTable { table, load, .. } = table;
        let first = self.sample(table, &begin, load)?;
        let sample = Expr::from(self.sample(table, &end, load)?) - first;
        self.rows.lengths.push(RowLength {
            table,
            load,
            begin: Some(begin),
            end,
            sample: sample.clone(),
        });
        Some(self.params.derive(sample))
    }

    /// `expr` in the first iteration of each loop.
    pub(super) fn at_origins(&mut self, expr: &Expr) -> Expr {
        let mut first = expr.clone();
        while let Some(Var::Counter(id)) = first
            .vars()
            .into_iter()
            .filter(|var| var.is_counter())
            .max()
        {
            first = first.with(Var::Counter(id), &self.origin(id));
        }
        first
    }

    /// What `load` would read at `entry` in the first row, as a hoisted load.
    fn sample(&mut self, table: ParamId, entry: &Expr, load: ValueId) -> Option<ParamId> {
        let Opcode::Load { align } = self.function[load].opcode else {
            return None;
        };
        let first = self.at_origins(entry);
        (!varies(&first)).then(|| self.load_param(table, first, align, load))
    }
}

/// Whether `load` reads a 64-bit integer from a record from which a pointer of that size is read too.
fn is_beside_pointer(function: &Function, load: ValueId) -> bool {
    let record = strip_offsets(function, function[load].operands[0]).0;
    let is_member = |&address: &ValueId| strip_offsets(function, address).0 == record;
    let members = function[record]
        .users
        .iter()
        .copied()
        .chain([record])
        .filter(is_member);
    let mut users = members
        .flat_map(|member| &function[member].users)
        .map(|&user| &function[user]);
    function[load].ty == ValueType::Int(64)
        && users.any(|user| {
            matches!(
                (&user.opcode, user.ty),
                (Opcode::Load { .. }, ValueType::Pointer { bytes: 8 })
            )
        })
}
