//! Takes one region from its model to code that is ready to be emitted.

use crate::exchange;
use crate::options::Options;
use crate::stages::{Obstacle, Outcome, phase};
use crate::steering::Model;
use crate::target::can_outline;
use llvm::Host;
use lory_analysis::Reason;
use lory_codegen::{Ast, Lowered};
use lory_optimizer::Machine;
use lory_scop::Scop;
use lory_scop::checker::{self, CheckedPlan, Violation};
use lory_scop::dependences::Dependences;
use lory_scop::jscop::Order;
use std::path::Path;

pub struct Planned {
    pub model: Model,
    pub plan: CheckedPlan,
    pub ast: Ast,
    pub lowered: Lowered,
}

/// From a model to code that is ready to be emitted.
pub fn plan(
    host: &Host,
    model: &Model,
    dependences: &Dependences,
    machine: &Machine,
    target: lory_codegen::Target,
    search: lory_optimizer::Options,
    options: &Options,
) -> Outcome<Planned> {
    if !can_outline(&host.target()) {
        return Err(Obstacle::CannotOutline);
    }
    let scop = &*model.scop;
    let [search, refinement] =
        [search, options.refinement()].map(|asked| lory_optimizer::Options {
            parallel: asked.parallel && target.has_threads,
            parallel_force: asked.parallel_force && target.has_threads,
            ..asked
        });

    if let Some((path, order)) = &model.imported {
        phase(
            "Lory import",
            host,
            scop,
            options.budget(scop, None),
            || judge(host, scop, dependences, path, order),
        )?;
    }
    let plan = phase(
        "Lory scheduling",
        host,
        scop,
        options.budget(scop, options.schedule_budget),
        || match &model.imported {
            Some((_, order)) => Ok(lory_optimizer::refine(
                scop,
                dependences,
                order.tree(),
                machine,
                &refinement,
            )?),
            None => lory_optimizer::optimize(scop, dependences, machine, &search)?
                .map_err(Obstacle::Declined),
        },
    )?;
    let plan = phase(
        "Lory checking",
        host,
        scop,
        options.budget(scop, None),
        || {
            checker::check(scop, dependences, plan).map_err(|violation| match violation {
                Violation::Isl(error) => error.into(),
                other => {
                    Reason::Internal(format!("the checker refused the new order: {other}")).into()
                }
            })
        },
    )?;
    let ast = phase("Lory AST", host, scop, options.budget(scop, None), || {
        Ok(lory_codegen::build_ast(
            scop,
            dependences,
            &plan,
            target,
            &options.codegen(),
        )?)
    })?;
    if !target.has_heap && ast.needs_heap() {
        return Err(Obstacle::NeedsHeap);
    }
    let lowered = phase(
        "Lory lowering",
        host,
        scop,
        options.budget(scop, None),
        || Ok(lory_codegen::lower(scop, &ast, target)?),
    )?;
    Ok(Planned {
        model: model.clone(),
        plan,
        ast,
        lowered,
    })
}

/// Refuses an imported order that breaks a dependence, and warns of one that reads a new array too early.
fn judge(
    host: &Host,
    scop: &Scop,
    dependences: &Dependences,
    path: &Path,
    order: &Order,
) -> Outcome<()> {
    match checker::check(
        scop,
        dependences,
        lory_optimizer::plan_as_given(scop, order.tree()),
    ) {
        Err(Violation::Isl(error)) => return Err(error.into()),
        Err(violation) => {
            return Err(exchange::refuse(
                host,
                path,
                format!("the schedule breaks a dependence: {violation}"),
            ));
        }
        Ok(_) => {}
    }
    order
        .unwritten_read(scop)?
        .inspect(|read| host.warn(&format!("lory: {}: {read}", path.display())));
    Ok(())
}
