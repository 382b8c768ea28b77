//! Whether the points of a register tile that lie outside the domain can raise a floating-point exception.
//!
//! Such rows and columns repeat one inside the domain, so they raise no exception of their own. But a slanted
//! domain leaves points whose row and column never meet in the source. Their accumulators start as quiet NaNs,
//! which is enough if the NaN reaches every operation that combines a row with a column.

use lory_scop::{Expr, Node, Operation, Type};

use super::band::{Band, COLUMN, ROW};
use super::strip::{Operand, position};
use crate::ast::builder::Builder;
use crate::place::Place;
use crate::settings::Architecture;

/// `body` is the main statement's, and `held` are its operands in registers.
pub fn may_raise(builder: &Builder, band: &Band, body: &[Node<Place>], held: &[Operand]) -> bool {
    let operations = &builder.scop.operations;
    // Padding copies the loaded operands of a real column, but a use of the column's index sees a value out of range.
    let counts_columns = body
        .iter()
        .any(|node| matches!(node, Node::Index(expr, _) if expr.uses(COLUMN)));
    body.iter().any(|node| node.may_raise(operations))
        && (counts_columns || (band.is_slanted() && !is_quieted_by_nans(builder, body, held)))
}

/// What is known of a node's value at a point whose accumulators are NaNs.
#[derive(Clone, Copy)]
struct AtPadding {
    depends_on_row: bool,
    depends_on_column: bool,
    is_nan: bool,
}

fn is_quieted_by_nans(builder: &Builder, body: &[Node<Place>], held: &[Operand]) -> bool {
    let operations = &builder.scop.operations;
    let is_accumulator =
        |place: &Place| position(held, place).is_some_and(|index| held[index].is_written);
    let passes_nan_on = |operation: &Operation, operands: usize| {
        // Other than on x86-64, a fused multiply-add may signal for infinity times zero even if its addend is a NaN.
        let addend_quiets = matches!(builder.target.architecture, Architecture::X86_64);
        operation.passes_nans_on() && !operation.is_unfused && (addend_quiets || operands < 3)
    };
    let mut values: Vec<AtPadding> = Vec::new();
    for node in body {
        let exprs: &[Expr] = match node {
            Node::Index(expr, _) => std::slice::from_ref(expr),
            _ => node.place().map_or(&[], Place::exprs),
        };
        let uses = |var| exprs.iter().any(|expr| expr.uses(var));
        let operands: Vec<_> = node.operands().iter().map(|id| values[id.0]).collect();
        let value = AtPadding {
            depends_on_row: uses(ROW) || operands.iter().any(|operand| operand.depends_on_row),
            depends_on_column: uses(COLUMN)
                || operands.iter().any(|operand| operand.depends_on_column),
            is_nan: match node {
                Node::Load { place, ty, .. } => {
                    is_accumulator(place) && matches!(ty, Type::Float(_))
                }
                Node::Apply { operation, .. } => {
                    passes_nan_on(&operations[*operation], operands.len())
                        && operands.iter().any(|operand| operand.is_nan)
                }
                _ => false,
            },
        };
        let is_quiet = match node {
            // The next depth needs a NaN too.
            Node::Store { value: stored, .. } => {
                let is_float = matches!(Node::type_of(body, *stored, operations), Type::Float(_));
                !is_float || values[stored.0].is_nan
            }
            _ => {
                let combines = value.depends_on_row && value.depends_on_column;
                !combines || !node.may_raise(operations) || value.is_nan
            }
        };
        if !is_quiet {
            return false;
        }
        values.push(value);
    }
    true
}
