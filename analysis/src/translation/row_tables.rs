//! Pointers that are loaded from a table, as in `double **` or a vector of vectors.
//!
//! The pointer at `table + offset` is written `row + marker * offset`, with two placeholders for each
//! table. That is a polynomial like any other, so it survives substitution, and the offset can be read
//! back as the slope along the marker. In `double ***`, each row is a table in its turn: `table` is then the outer
//! table's `row`, and `offset` has the outer marker in it.

use std::collections::{BTreeMap, BTreeSet};

use llvm::{Function, Opcode, ValueId, ValueType};
use lory_scop::{Expr, LoopId, ParamId, ParamSource, Type, Var};

use super::affine::is_affine;
use super::earlier_loads::strip_offsets;
use super::params::Params;

/// The run-time check follows pointers before it knows that the region leaves them alone. `row_checks` shows that to
/// be safe for this many levels of tables.
const MAX_LEVELS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct RowTable {
    pub table: ParamId,
    pub row: ParamId,
    pub marker: ParamId,
    /// One of the loads from the table.
    pub load: ValueId,
}

/// A place in a table, which moves with the iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct TableEntry {
    pub table: ParamId,
    /// In bytes.
    pub offset: Expr,
}

/// Two pointers in one record of a table, such as a vector's `begin` and `end`.
pub struct PointerPair {
    pub table: RowTable,
    /// The offsets in the table of the first pointer and the second.
    pub begin: Expr,
    pub end: Expr,
    /// The program subtracts the second from the first.
    pub is_reversed: bool,
}

/// The assumption that all rows of a table are as long as the first, which the run-time check has to confirm. A length is
/// the difference of the pointers at `end` and `begin`, or, without `begin`, the integer at `end`.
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
    /// Each load of a row pointer or length, with what it reads.
    pub loads: BTreeMap<ValueId, TableEntry>,
}

impl RowTables {
    pub fn of_row(&self, row: ParamId) -> Option<RowTable> {
        self.tables.iter().copied().find(|table| table.row == row)
    }

    pub fn is_row(&self, base: ParamId) -> bool {
        self.of_row(base).is_some()
    }

    /// The entry at `address`, if each step on the way there is linear in the iterators.
    pub fn entry_at(&self, params: &Params, address: &Expr) -> Option<TableEntry> {
        let (table, offset) = params.split_address(address)?;
        let path = self.path(table, &offset)?;
        let is_plain =
            |step: &Expr| step.is_linear() && is_affine(step) && !self.is_mentioned(step);
        (path.len() <= MAX_LEVELS && path.iter().all(is_plain))
            .then_some(TableEntry { table, offset })
    }

    /// The offsets that lead from the outermost table to `offset` from `base`: one in each table, and then one in
    /// the row.
    pub fn path(&self, base: ParamId, offset: &Expr) -> Option<Vec<Expr>> {
        let Some(rows) = self.of_row(base) else {
            return Some(vec![offset.clone()]);
        };
        let (entry, within_row) = rows.split(offset)?;
        Some([self.path(rows.table, &entry)?, vec![within_row]].concat())
    }

    /// The outermost table on the way to `base`, or `base` itself if it is no row.
    pub fn root(&self, base: ParamId) -> ParamId {
        self.of_row(base).map_or(base, |rows| self.root(rows.table))
    }

    /// Records that `load` reads a pointer of type `ty` from `entry`, and returns that pointer's polynomial.
    pub fn add_pointer(
        &mut self,
        params: &mut Params,
        load: ValueId,
        ty: Type,
        entry: TableEntry,
    ) -> Expr {
        let known = self
            .tables
            .iter()
            .copied()
            .find(|known| known.table == entry.table);
        let table = known.unwrap_or_else(|| {
            let mut placeholder = |ty| params.add(ParamSource::Derived(Expr::default()), ty, None);
            let table = RowTable {
                table: entry.table,
                row: placeholder(ty),
                marker: placeholder(Type::INDEX),
                load,
            };
            self.tables.push(table);
            table
        });
        self.loads.insert(load, entry.clone());
        entry.offset * table.marker + table.row
    }

    /// Records that `load` reads a row's length from `entry`, which is `sample` in the first row.
    pub fn add_stored_length(&mut self, load: ValueId, entry: TableEntry, sample: Expr) {
        self.loads.insert(load, entry.clone());
        self.lengths.push(RowLength {
            table: entry.table,
            load,
            begin: None,
            end: entry.offset,
            sample,
        });
    }

    /// Records that the distance between a pair of pointers is used, which is `sample` in the first row.
    pub fn add_distance(&mut self, pair: PointerPair, sample: Expr) {
        self.lengths.push(RowLength {
            table: pair.table.table,
            load: pair.table.load,
            begin: Some(pair.begin),
            end: pair.end,
            sample,
        });
    }

    /// The two pointers of `minuend - subtrahend`, if both come from one record of a table.
    pub fn pointer_pair(
        &self,
        params: &Params,
        minuend: &Expr,
        subtrahend: &Expr,
    ) -> Option<PointerPair> {
        let (row, _) = params.split_address(minuend)?;
        let table = self.of_row(row).filter(|rows| !self.is_row(rows.table))?;
        let entry = |pointer: &Expr| {
            let (entry, within_row) = table.split(&(pointer - table.row))?;
            within_row.is_zero().then_some(entry)
        };
        let (mut end, mut begin) = (entry(minuend)?, entry(subtrahend)?);
        let is_reversed = (&end - &begin).as_constant()? < 0;
        if is_reversed {
            std::mem::swap(&mut begin, &mut end);
        }
        Some(PointerPair {
            table,
            begin,
            end,
            is_reversed,
        })
    }

    /// Whether `expr` has a table's placeholders, and so has a value only as an address.
    pub fn is_mentioned(&self, expr: &Expr) -> bool {
        self.tables
            .iter()
            .any(|table| expr.uses(Var::Param(table.row)) || expr.uses(Var::Param(table.marker)))
    }

    /// A table whose placeholders are among `params`, which therefore cannot be computed.
    pub fn table_among(&self, params: &BTreeSet<ParamId>) -> Option<RowTable> {
        let is_used =
            |table: &RowTable| params.contains(&table.row) || params.contains(&table.marker);
        self.tables.iter().copied().find(is_used)
    }

    /// Whether a parameter of `expr` is computed from a placeholder, as after a mask or a division of a row's address.
    pub fn is_hidden_in(&self, params: &Params, expr: &Expr) -> bool {
        let parts = |var| match var {
            Var::Param(id) => params.parts(id),
            _ => Vec::new(),
        };
        let all_parts = || params.closure(expr.vars().into_iter().flat_map(parts).collect());
        !self.tables.is_empty() && self.table_among(&all_parts()).is_some()
    }
}

impl RowTable {
    /// Splits an offset from `row` into the offset in the table and the offset in the row.
    pub fn split(&self, offset: &Expr) -> Option<(Expr, Expr)> {
        let marker = Var::Param(self.marker);
        Some((offset.slope(marker)?, offset.with(marker, &Expr::default())))
    }
}

/// `expr` in the first iteration of each loop. `origin` gives each iterator's first value.
pub fn at_origins(expr: &Expr, mut origin: impl FnMut(LoopId) -> Expr) -> Expr {
    let innermost = |expr: &Expr| expr.vars().into_iter().filter(|var| var.is_counter()).max();
    let mut first = expr.clone();
    while let Some(Var::Counter(id)) = innermost(&first) {
        first = first.with(Var::Counter(id), &origin(id));
    }
    first
}

/// Whether `load` reads a 64-bit integer from a record from which a pointer of that size is read too.
pub fn is_beside_pointer(function: &Function, load: ValueId) -> bool {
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
