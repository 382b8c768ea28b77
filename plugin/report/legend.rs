//! What the names in a script stand for.

use itertools::Itertools;
use llvm::{Function, Host, ValueId};
use lory_scop::{LoopId, Scop, Statement, Var};

/// A line for each statement of `scop`, which has the source's names.
pub fn legend(host: &Host, function: &Function, scop: &Scop) -> Vec<String> {
    let describe = |(index, statement): (usize, &Statement)| {
        let iterator = |(depth, &id): (usize, &LoopId)| match scop.loops[id].source {
            Some(_) => format!("i{depth} = {}", scop.source_text(&Var::Counter(id).into())),
            None => format!("i{depth}"),
        };
        let iterators = statement.loops.iter().enumerate().map(iterator).join(", ");
        let writes = statement.accesses.iter().filter(|access| access.writes());
        let arrays = writes
            .map(|access| scop.arrays[access.array].source_name())
            .unique()
            .join(", ");
        let line = host
            .location(function, ValueId(statement.origin.0))
            .map_or(String::new(), |at| format!(" at line {}", at.line));
        format!("S{index}[{iterators}] writes {arrays}{line}")
    };
    scop.statements.iter().enumerate().map(describe).collect()
}
