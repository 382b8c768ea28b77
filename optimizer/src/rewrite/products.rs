//! The shape of a statement that a register kernel can take.

use lory_scop::{Statement, Var};

/// Whether `statement` has the accesses of `c[rows][columns] += a[rows][depth] * b[depth][columns]`.
pub fn is_product(statement: &Statement, [rows, columns, depth]: [Var; 3]) -> bool {
    let has = |writes: bool, moving: [Var; 2], still: Var| {
        statement.accesses.iter().any(|access| {
            access.writes() == writes
                && moving.iter().all(|&var| access.uses(var))
                && !access.uses(still)
        })
    };
    has(true, [rows, columns], depth)
        && has(false, [rows, depth], columns)
        && has(false, [depth, columns], rows)
}
