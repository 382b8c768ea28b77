//! The loop IR as text.

use lory_loops::ir;

use crate::compilation::{Isa, compile, forced};
use crate::nests::product;

#[test]
fn a_register_kernel_prints_with_types_shapes_and_roles() {
    let source = product([0, 1, 2]).model(None).unwrap();
    let text = ir::print(&compile(&source, Isa::Avx2, &forced()), &source);
    for words in [
        ": 4 x i64, accumulator",
        ": 4 x i64 = load.consecutive scratch[",
        ": i64 = load A1[",
        ": 4 x i64 = vector Multiply(%0, %1)",
        " if running",
    ] {
        assert!(text.contains(words), "'{words}' is not in:\n{text}");
    }
}
