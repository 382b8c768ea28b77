//! From a model to a file.

use isl::{Dim, Result, Set};

use super::file::{AccessEntry, FORMAT, File, Kind, StatementEntry};
use super::{Order, arrays};
use crate::{Scop, StmtId};

/// `name` is the region's, as in the name of the file.
pub fn export(scop: &Scop, order: &Order, name: &str) -> Result<String> {
    let file = File {
        name: name.into(),
        ..describe(scop, order)?
    };
    Ok(serde_json::to_string_pretty(&file).expect("all keys are strings") + "\n")
}

pub(super) fn describe(scop: &Scop, order: &Order) -> Result<File> {
    Ok(File {
        arrays: scop
            .array_ids()
            .filter_map(|id| arrays::entry(scop, id))
            .collect(),
        context: scop.context.to_string(),
        location: None,
        lory_format: Some(FORMAT),
        name: scop.name.clone(),
        statements: scop
            .statement_ids()
            .map(|id| statement_entry(scop, order, id))
            .collect::<Result<_>>()?,
    })
}

fn statement_entry(scop: &Scop, order: &Order, id: StmtId) -> Result<StatementEntry> {
    let statement = &scop.statements[id];
    // Without the domain's constraints, which isl would use to rewrite the subscripts.
    let everywhere = Set::universe(statement.domain.get_space()?)?;
    let access_entry = |access: &crate::Access| {
        let part = match &access.domain {
            Some(part) => part
                .clone()
                .set_tuple_name(&statement.name)?
                .gist(&statement.domain)?,
            None => everywhere.clone(),
        };
        let array = &scop.arrays[access.array];
        let cells = array.cells(&scop.spaces, &part, &statement.loops, access)?;
        Ok(AccessEntry {
            kind: Kind::of(access),
            relation: cells.set_tuple_name(Dim::Out, &array.name)?.to_string(),
        })
    };
    Ok(StatementEntry {
        accesses: statement
            .accesses
            .iter()
            .map(access_entry)
            .collect::<Result<_>>()?,
        domain: statement.domain.to_string(),
        name: statement.name.clone(),
        schedule: scop
            .spaces
            .relation(&everywhere, &statement.counters(), order.time(id))?
            .to_string(),
    })
}
