//! The steps from a checked plan to its AST.

use isl::Result;
use lory_schedule::checker::CheckedPlan;
use lory_scop::Scop;
use lory_scop::dependences::Dependences;

use super::builder::Builder;
use super::partials::slice_reductions;
use super::scan::scan;
use super::scope::Scope;
use super::tree::Ast;
use crate::place::LiveOut;
use crate::settings::{Options, Target};

pub fn build_ast(
    scop: &Scop,
    dependences: &Dependences,
    plan: &CheckedPlan,
    target: Target,
    options: &Options,
) -> Result<Ast> {
    let mut builder = Builder::new(scop, dependences, plan, target)?;
    let scope = Scope::outermost(scop, &plan.conditions, options.use_context)?;
    let code = scan(&mut builder, &plan.tree, &scope)?;
    let Builder {
        mut placement,
        registers,
        ..
    } = builder;
    let code = slice_reductions(code, scop, &mut placement);
    let tested = plan.conditions.iter().chain(&scop.assumptions).cloned();
    let results = scop.results.iter().map(|result| LiveOut {
        value: result.value,
        register: placement.registers[&result.array],
    });
    Ok(Ast {
        code,
        assumptions: tested
            .chain(placement.limit(scop, options.max_added_bytes))
            .collect(),
        results: results.collect(),
        layout: placement.layout,
        registers,
    })
}
