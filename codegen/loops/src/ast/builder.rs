//! What the builders of loops, tiles and register kernels share.

use isl::Result;
use lory_schedule::plan::{Plan, Tree};
use lory_scop::dependences::Dependences;
use lory_scop::{AccessId, Expr, Scop, StmtId};

use super::parallelism::{self, Parallelisms};
use super::placement::Placement;
use super::scope::Scope;
use super::tree::Code;
use crate::place::Registers;
use crate::run::Run;
use crate::settings::Target;

pub struct Builder<'a> {
    pub scop: &'a Scop,
    pub plan: &'a Plan,
    pub target: Target,
    pub parallelisms: Parallelisms,
    pub placement: Placement,
    pub registers: Registers,
}

/// Builds the loops of a subtree. Tiles and kernels are given this for what is inside them.
pub type ScanSubtree<'a> = fn(&mut Builder<'a>, &Tree, &Scope<'a>) -> Result<Code>;

impl<'a> Builder<'a> {
    pub fn new(
        scop: &'a Scop,
        dependences: &Dependences,
        plan: &'a Plan,
        target: Target,
    ) -> Result<Self> {
        let ctx = scop.spaces.ctx();
        // Loop variables must be the plan's schedule dimensions, and each loop must have one upper bound.
        ctx.set_ast_build_scale_strides(0)?;
        ctx.set_ast_build_atomic_upper_bound(1)?;
        // isl could move a statement of the last iteration out of its loop, and so off the thread whose private
        // temporary it reads. Grouping keeps it inside.
        let has_copies = plan.temporaries().any(|one| one.is_per_thread);
        ctx.set_ast_build_group_coscheduled(has_copies.into())?;
        let mut registers = Registers::default();
        Ok(Builder {
            scop,
            plan,
            target,
            placement: Placement::new(scop, plan, &mut registers)?,
            parallelisms: parallelism::classify(scop, dependences, &plan.tree)?,
            registers,
        })
    }

    /// The instance of a statement whose iterators have `values`.
    pub fn instance(&self, id: StmtId, values: Vec<Expr>) -> Run {
        let statement = &self.scop.statements[id];
        let counters = statement.counters();
        let placed = |expr: &Expr| {
            expr.substitute(&|var| {
                Some(values[counters.iter().position(|&counter| counter == var)?].clone())
            })
        };
        let place = |access: &AccessId| {
            let place = self.placement.place(&statement.accesses[*access]);
            place.map(&placed)
        };
        let body = statement
            .body
            .iter()
            .map(|node| node.map(place, placed, |id| id))
            .collect();
        Run {
            instance: values,
            ..Run::new(id, body, 1)
        }
    }
}
