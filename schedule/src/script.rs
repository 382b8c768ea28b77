//! A list of steps: how it is read, run and judged.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use itertools::Itertools;
use lory_scop::Scop;
use lory_scop::dependences::{DependenceKind, Dependences};
use lory_scop::{Assumption, StmtId};

use crate::checker::{self, CheckedPlan, Violation};
use crate::names::StatementName;
use crate::plan::Plan;
use crate::schedule::Schedule;
use crate::spans;
use crate::steps::{self, Refusal, Step};

#[derive(Clone, Debug, Default)]
pub struct Script(pub(crate) Vec<Arc<dyn Step>>);

/// Why a script makes no plan.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// `step` counts from zero.
    #[error("{cause}")]
    Illegal { step: usize, cause: String },
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

impl Fault {
    fn of(step: usize, refusal: Refusal) -> Fault {
        match refusal {
            Refusal::Illegal(cause) => Fault::Illegal { step, cause },
            Refusal::Isl(error) => Fault::Isl(error),
        }
    }
}

impl Script {
    /// One step to a line, without comments or blank lines. An error has the step's number.
    pub fn parse<'t>(lines: impl IntoIterator<Item = &'t str>) -> Result<Script, (usize, String)> {
        let step = |(index, line)| steps::parse(line).map_err(|cause| (index, cause));
        lines
            .into_iter()
            .enumerate()
            .map(step)
            .try_collect()
            .map(Script)
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|step| step.to_string())
    }

    /// The same script for a program that has no threads. Each step keeps its number.
    pub fn serial(&self) -> Script {
        let serial = |step: &Arc<dyn Step>| step.serial().unwrap_or_else(|| step.clone());
        Script(self.0.iter().map(serial).collect())
    }

    /// The source's order, and the schedule after each step.
    fn stages(&self, scop: &Scop) -> Result<Vec<Schedule>, Fault> {
        let mut stages = vec![Schedule::of_source(scop)];
        for (index, step) in self.0.iter().enumerate() {
            let next = step.apply(scop, &stages[index]);
            stages.push(next.map_err(|refusal| Fault::of(index, refusal))?);
        }
        Ok(stages)
    }

    /// Applies the steps and checks the resulting plan. The assumptions in `case` join the plan's run-time conditions.
    ///
    /// Intermediate schedules may be illegal, as when loops are distributed and then fused in another way. So if the
    /// final one is illegal, the step to blame is the one after the last legal schedule.
    pub fn check(
        &self,
        scop: &Scop,
        dependences: &Dependences,
        case: &[Assumption],
    ) -> Result<CheckedPlan, Fault> {
        let mut fault = None;
        for (steps, schedule) in self.stages(scop)?.iter().enumerate().rev() {
            match (judge(scop, dependences, schedule, case), fault) {
                (Ok(plan), None) => return Ok(plan),
                (Ok(_), Some(fault)) => return Err(fault),
                // The hunt for the step has used up the budget, but the script is known to be illegal.
                (Err(Refusal::Isl(_)), Some(fault)) => return Err(fault),
                (Err(Refusal::Isl(error)), None) => return Err(error.into()),
                (Err(refusal), _) => fault = Some(Fault::of(steps.saturating_sub(1), refusal)),
            }
        }
        Err(fault.expect("there is a stage"))
    }
}

/// A script that grows by the steps that the checker accepts.
pub struct Draft<'a> {
    scop: &'a Scop,
    dependences: &'a Dependences,
    pub script: Script,
    /// What the script makes.
    pub schedule: Schedule,
}

impl<'a> Draft<'a> {
    pub fn new(
        scop: &'a Scop,
        dependences: &'a Dependences,
        script: Script,
    ) -> Result<Self, Refusal> {
        let mut steps = script.0.iter();
        let schedule = steps.try_fold(Schedule::of_source(scop), |schedule, step| {
            step.apply(scop, &schedule)
        })?;
        Ok(Draft {
            scop,
            dependences,
            script,
            schedule,
        })
    }

    /// Appends `steps` if they make a legal plan that `is_wanted`, and says whether it has.
    pub fn attempt(
        &mut self,
        steps: Script,
        is_wanted: impl FnOnce(&Plan) -> bool,
    ) -> isl::Result<bool> {
        let (scop, mut each) = (self.scop, steps.0.iter());
        let judged = each
            .try_fold(self.schedule.clone(), |schedule, step| {
                step.apply(scop, &schedule)
            })
            .and_then(|schedule| Ok((judge(scop, self.dependences, &schedule, &[])?, schedule)));
        match judged {
            Ok((plan, schedule)) if is_wanted(&plan) => self.schedule = schedule,
            Err(Refusal::Isl(error)) => return Err(error),
            _ => return Ok(false),
        }
        self.script.0.extend(steps.0);
        Ok(true)
    }
}

fn judge(
    scop: &Scop,
    dependences: &Dependences,
    schedule: &Schedule,
    case: &[Assumption],
) -> Result<CheckedPlan, Refusal> {
    let plan = schedule.plan(scop)?;
    let nearby = spans::nearby_range_conditions(scop, &plan.tree)?;
    let conditions = [case, &plan.conditions, &nearby].concat();
    let checked = checker::check(scop, dependences, Plan { conditions, ..plan });
    checked.map_err(|violation| match violation {
        Violation::Isl(error) => error.into(),
        Violation::Malformed(rule) => rule.into(),
        Violation::Dependence(broken) => {
            let (first, second) = match broken.kind {
                DependenceKind::ReadAfterWrite => ("writes", "reads"),
                DependenceKind::WriteAfterRead => ("reads", "overwrites"),
                DependenceKind::WriteAfterWrite => ("writes", "overwrites"),
                DependenceKind::Reduction => ("updates", "updates"),
            };
            let instance =
                |(id, point): &(StmtId, String)| format!("{}[{point}]", StatementName(*id));
            let [source, target] = broken.instances.each_ref().map(instance);
            let array = scop.arrays[broken.array].source_name();
            format!(
                "it breaks a dependence on {array}: {source} {first} what {target} then {second}"
            )
            .into()
        }
    })
}

impl From<steps::Tile> for Script {
    fn from(step: steps::Tile) -> Script {
        Script(vec![Arc::new(step)])
    }
}

impl Display for Script {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|step| writeln!(out, "{step}"))
    }
}
