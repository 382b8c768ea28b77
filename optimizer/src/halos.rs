//! Recognizes the nests that fill the ghost cells of a grid. Their depth is a run-time number, which the cost model would
//! take to be long, and is 1 or 2.

use lory_scop::{Access, Expr, Node, Scop, Statement};

/// Whether each statement copies cells of one array across a border, mirrored or wrapped, and at most scales them.
pub fn only_fills_halos(scop: &Scop) -> bool {
    !scop.statements.is_empty() && scop.statements.iter().all(fills_halo)
}

fn fills_halo(statement: &Statement) -> bool {
    let (writes, reads): (Vec<&Access>, Vec<_>) = statement
        .accesses
        .iter()
        .partition(|access| access.writes());
    let crosses_border = |(write, read): (&&Access, &&Access)| {
        let (Some(to), Some(from)) = (&write.subscripts, &read.subscripts) else {
            return false;
        };
        let moves_alike =
            |(to, from): (&Expr, &Expr)| !from.mentions(&|var| var.is_counter() && !to.uses(var));
        write.array == read.array
            && statement
                .counters()
                .into_iter()
                .all(|counter| write.uses(counter))
            && to.iter().zip(from).all(moves_alike)
            && to
                .iter()
                .zip(from)
                .any(|(to, from)| (to - from).as_constant().is_none())
    };
    let operations = statement
        .body
        .iter()
        .filter(|node| matches!(node, Node::Apply { .. }));
    !writes.is_empty()
        && writes.len() == reads.len()
        && operations.count() <= writes.len()
        && writes.iter().zip(&reads).all(crosses_border)
}
