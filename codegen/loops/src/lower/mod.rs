//! The steps from the AST to the loop IR. Each takes a tree and returns a new one.

mod accesses;
mod addresses;
mod bodies;
mod cases;
mod context;
mod expanded;
mod forwarding;
mod idle_lanes;
mod interior;
mod loops;
mod promotion;
mod replicas;
mod requirements;
mod vectorize;

use lory_scop::{LocalId, Polyhedron, Scop};

use crate::ast::tree::{Ast, Code};
use crate::ir::{self, Program};
use crate::settings::Target;
pub use cases::unroll_cases;
use context::Context;

pub fn lower(scop: &Scop, ast: &Ast, target: Target) -> isl::Result<Program> {
    assert!(
        !hides_loop_variable(&ast.code, &mut Vec::new()),
        "a variable hides that of a loop around it"
    );
    let known = match &scop.spaces.polyhedra(&scop.context, &[])?[..] {
        [convex] => convex.clone(),
        _ => Polyhedron::default(),
    };
    let context = Context {
        scop,
        layout: &ast.layout,
        target,
    };
    let mut registers = ast.registers.clone();
    // Promotion goes first, so that each copy of an unrolled loop gets its own registers.
    let code = promotion::promote(ast.code.clone(), context, &mut registers, &known);
    let code = vectorize::vectorize_and_unroll(&code, context, &mut registers);
    let code = forwarding::forward(code, context, &mut registers, &known);

    let outer_registers = requirements::outer_registers(&code, &ast.results);
    let program = Program {
        code: loops::to_ir(&code, context, &registers, &outer_registers),
        assumptions: ast.assumptions.clone(),
        params: requirements::params(&code, &ast.layout),
        layout: ast.layout.clone(),
        callers_scratch_bytes: requirements::callers_scratch_bytes(&code, &ast.layout),
        workers_scratch_bytes: requirements::workers_scratch_bytes(&code, &ast.layout),
        registers,
        outer_registers,
        results: ast.results.clone(),
        may_use_x87: requirements::may_use_x87(&code, &scop.operations),
    };
    let (function, region) = (&scop.function, &scop.name);
    log::trace!(
        "{function} {region}, lowered:\n{}",
        ir::print(&program, scop)
    );
    Ok(program)
}

/// Promotion and vectorization take a loop's variable to keep its meaning throughout the loop.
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
