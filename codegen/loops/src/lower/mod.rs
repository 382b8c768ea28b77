//! Tree-to-tree steps between the AST and IR.

mod addresses;
mod forwarding;
mod promotion;
mod vectorize;

use lory_scop::{LocalId, Polyhedron, Scop};

use crate::code::Code;
use crate::{Ast, Target};

/// An AST whose loops are all sequential. Only this can be emitted.
pub struct Lowered(pub Ast);

pub fn lower(scop: &Scop, ast: &Ast, target: Target) -> isl::Result<Lowered> {
    let (mut ast, scop) = (
        ast.clone(),
        &Scop {
            arrays: ast.arrays.clone(),
            ..scop.clone()
        },
    );
    let known = if let [convex] = &scop.spaces.polyhedra(&scop.context, &[])?[..] {
        convex.clone()
    } else {
        Polyhedron::default()
    };
    assert!(
        !hides_loop_variable(&ast.code, &mut Vec::new()),
        "a variable hides that of a loop around it"
    );
    // Promotion goes first, so that each copy of an unrolled loop gets its own registers.
    let code = promotion::promote(ast.code, scop, &mut ast.registers, &known);
    let code = vectorize::expand(&code, scop, &mut ast.registers, target);
    ast.code = forwarding::forward(code, scop, &mut ast.registers, &known);
    log::trace!(
        "{} {}, lowered:\n{}",
        scop.function,
        scop.name,
        ast.to_c(scop, true)
    );
    Ok(Lowered(ast))
}

/// Every later step takes a loop's variable to keep its meaning throughout the loop.
fn hides_loop_variable(code: &Code, around: &mut Vec<LocalId>) -> bool {
    let depth = around.len();
    match code {
        Code::Let(var, _) | Code::Set(var, _) => return around.contains(var),
        Code::For(inner) if around.contains(&inner.var) => return true,
        Code::For(inner) => around.push(inner.var),
        _ => {}
    }
    let hides = code
        .children()
        .into_iter()
        .any(|child| hides_loop_variable(child, around));
    around.truncate(depth);
    hides
}

/// The places of one array that `known` proves to be different elements.
fn are_apart(a: &crate::code::Place, b: &crate::code::Place, known: &Polyhedron) -> bool {
    use crate::code::Place::Element;
    let (Element { subscripts: a, .. }, Element { subscripts: b, .. }) = (a, b) else {
        return false;
    };
    let same = lory_scop::Cond::all(a.iter().zip(b).map(|(a, b)| lory_scop::Cond::equal(a, b)));
    same == lory_scop::Cond::FALSE || known.excludes(&same)
}
