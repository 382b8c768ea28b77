//! The model as text, for `print<lory-scops>`.

use std::fmt::{self, Display, Formatter};

use isl::{Dim, Map};
use itertools::Itertools;

use crate::{AccessKind, Array, Names, Node, Param, ParamSource, Scop, Statement, Storage, Test};

impl Display for Scop {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "  Depth: {}", self.depth())?;
        writeln!(out, "  Context: {}", self.context)?;
        for param in &self.params {
            self.print_param(out, param)?;
        }
        writeln!(out, "  Assumptions:")?;
        for assumption in &self.assumptions {
            writeln!(
                out,
                "    {}: {}",
                assumption.reason.describe(),
                self.describe_test(&assumption.test)
            )?;
        }
        writeln!(out, "  Arrays:")?;
        let used = self.array_ids().filter(|&id| {
            self.statements
                .iter()
                .any(|statement| statement.touches(id))
        });
        for id in used {
            writeln!(
                out,
                "    {}: {}",
                self.arrays[id].name,
                self.describe_array(&self.arrays[id])
            )?;
        }
        for result in &self.results {
            writeln!(out, "  Escapes: {}", self.arrays[result.array].name)?;
        }
        self.statements
            .iter()
            .try_for_each(|statement| self.print_statement(out, statement))
    }
}

impl Scop {
    fn print_param(&self, out: &mut Formatter, param: &Param) -> fmt::Result {
        let definition = match &param.source {
            ParamSource::Input(_) => return Ok(()),
            ParamSource::Load { base, offset, .. } => {
                format!("load from {}", self.expr(&(offset + *base)))
            }
            ParamSource::Apply {
                operation,
                operands,
            } => {
                let operands = operands.iter().map(|&id| &self.params[id].name).join(", ");
                format!("{}({operands})", self.operations[*operation].name)
            }
            ParamSource::Derived(expr) => self.expr(expr),
            ParamSource::Quotient { dividend, divisor } => {
                format!("({}) / ({})", self.expr(dividend), self.expr(divisor))
            }
        };
        writeln!(out, "  Parameter {} = {definition}", param.name)
    }

    pub fn describe_test(&self, test: &Test) -> String {
        match test {
            Test::Holds(condition) => self.cond(condition),
            Test::RowsApart { arrays, .. } => {
                format!(
                    "rows_apart({})",
                    arrays
                        .iter()
                        .map(|(id, _)| &self.arrays[*id].name)
                        .join(", ")
                )
            }
            Test::RowsAlike { table, .. } => format!("rows_alike({})", self.params[*table].name),
            Test::Scan(scan) => {
                let bases = scan.elements().map(|read| &self.params[read.base].name);
                format!("scan({})", bases.unique().join(", "))
            }
        }
    }

    fn describe_array(&self, array: &Array) -> String {
        let strides = array
            .strides
            .iter()
            .map(|stride| self.expr(stride))
            .join(", ");
        match &array.storage {
            Storage::Memory { base } => {
                format!("at {}, byte strides ({strides})", self.params[*base].name)
            }
            Storage::Rows { table, .. } => {
                format!(
                    "rows from {}, byte strides ({strides})",
                    self.params[*table].name
                )
            }
            Storage::Temporary { .. } if array.is_scalar() => "scalar".into(),
            Storage::Temporary { .. } => "private array".into(),
            Storage::Allocated { allocation, .. } => {
                format!("new, {allocation:?}, byte strides ({strides})")
            }
            Storage::Errno => "errno".into(),
        }
    }

    fn print_statement(&self, out: &mut Formatter, statement: &Statement) -> fmt::Result {
        let shown = |relation: isl::Result<Map>| {
            let simple = relation.and_then(|relation| relation.gist_domain(&statement.domain));
            simple.map_or_else(|error| error.to_string(), |relation| relation.to_string())
        };
        writeln!(out, "  Statement {}", statement.name)?;
        let domain = statement.domain.clone().gist_params(&self.context);
        writeln!(
            out,
            "    Domain: {}",
            domain.as_ref().unwrap_or(&statement.domain)
        )?;
        writeln!(
            out,
            "    Schedule: {}",
            shown(self.original_schedule(statement))
        )?;
        let reduction = statement.reduction(&self.operations);
        for id in statement.access_ids() {
            let access = &statement.accesses[id];
            let kind = match access.kind {
                AccessKind::Read => "Read",
                AccessKind::MustWrite => "MustWrite",
                AccessKind::MayWrite => "MayWrite",
            };
            let reducing =
                reduction.filter(|reduction| id == reduction.read || id == reduction.write);
            let note = reducing.map_or(String::new(), |reduction| {
                format!(" [reduction: {:?}]", reduction.operator)
            });
            writeln!(
                out,
                "    {kind}{note}: {}",
                shown(self.relation(statement, access))
            )?;
        }
        for (value, name) in &self.read_only_scalars {
            if statement
                .body
                .iter()
                .any(|node| matches!(node, Node::Input(input, _) if input == value))
            {
                let read = Map::from_domain(&statement.domain)
                    .and_then(|read| read.set_tuple_name(Dim::Out, name));
                writeln!(out, "    Read: {}", shown(read))?;
            }
        }
        Ok(())
    }
}
