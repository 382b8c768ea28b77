//! Tree-to-tree steps between the AST and IR.

mod addresses;
mod forwarding;
mod lockstep;
mod promotion;

use lory_scop::{Polyhedron, Scop};

use crate::{Ast, Target};

/// An AST whose loops are all sequential. Only this can be emitted.
pub struct Lowered(pub(crate) Ast);

pub fn lower(scop: &Scop, ast: &Ast, target: Target) -> isl::Result<Lowered> {
    let (mut ast, scop) = (ast.clone(), &Scop { arrays: ast.arrays.clone(), ..scop.clone() });
    let known = if let [convex] = &scop.spaces.polyhedra(&scop.context, &[])?[..] {
        convex.clone()
    } else {
        Polyhedron::default()
    };
    // Promotion goes first, so that each copy of an unrolled loop gets its own registers.
    let code = promotion::promote(ast.code, scop, &mut ast.registers, &known);
    let code = lockstep::expand(&code, scop, &mut ast.registers, target);
    ast.code = forwarding::forward(code, scop, &mut ast.registers, &known);
    log::trace!("{} {}, lowered:\n{}", scop.function, scop.name, ast.to_c(scop, true));
    Ok(Lowered(ast))
}

/// The places of one array that `known` proves to be different elements.
fn are_apart(a: &crate::code::Place, b: &crate::code::Place, known: &Polyhedron) -> bool {
    use crate::code::Place::Element;
    let (Element { subscripts: a, .. }, Element { subscripts: b, .. }) = (a, b) else { return false };
    let same = lory_scop::Cond::all(a.iter().zip(b).map(|(a, b)| lory_scop::Cond::equal(a, b)));
    same == lory_scop::Cond::FALSE || known.excludes(&same)
}
