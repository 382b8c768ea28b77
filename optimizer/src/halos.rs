//! Recognizes the nests that fill the ghost cells of a grid. The width of such a halo is known only at run time, so the
//! cost model would take its loop to be long. In practice it is 1 or 2.

use lory_scop::{Access, AccessId, Expr, Node, OperationClass, Scop, Statement};

/// Whether each statement copies cells of one array across a border, mirrored or wrapped, and at most scales them.
pub fn only_fills_halos(scop: &Scop) -> bool {
    !scop.statements.is_empty()
        && scop
            .statements
            .iter()
            .all(|statement| fills_halo(scop, statement))
}

fn fills_halo(scop: &Scop, statement: &Statement) -> bool {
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
    let at_most_scales = |node: &Node<AccessId>| match node {
        Node::Apply {
            operation,
            operands,
            ..
        } => {
            let class = scop.operations[*operation].class;
            class == OperationClass::Multiply
                || (operands.len() == 1
                    && matches!(
                        class,
                        OperationClass::Free | OperationClass::Simple | OperationClass::FloatAdd
                    ))
        }
        _ => true,
    };
    !writes.is_empty()
        && writes.len() == reads.len()
        && statement.body.iter().all(at_most_scales)
        && writes.iter().zip(&reads).all(crosses_border)
}
