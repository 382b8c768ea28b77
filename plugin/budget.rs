//! How much work a region may cost. It is counted in isl's operations, never in time, so builds reproduce.

use llvm::{Host, timed};
use lory_analysis::Reason;
use lory_scop::Scop;

use crate::failure;
use crate::options::{MAX_BUDGET, Options};
use crate::outcome::Outcome;

/// The hungriest of the benchmarks takes about 100,000.
const FOR_ANY_REGION: u64 = 250_000;
const FOR_EACH_STATEMENT: u64 = 20_000;
/// Up to this many statements all count, without asking isl which of them exclude each other.
const FEW_STATEMENTS: usize = 8;
/// An operation works on a matrix, so past this its time grows with the square of the parameters.
const USUAL_PARAMETERS: usize = 16;

/// How many statements one run of the region reaches, taking the first of any that exclude each other. The other
/// branches of a test on the parameters add to the work of compiling, but not to what a run can gain.
fn concurrent_statements(scop: &Scop) -> usize {
    let count = || -> isl::Result<usize> {
        let (mut parameters, mut count) = (scop.context.clone(), 0);
        for statement in &scop.statements {
            let narrowed = statement
                .domain
                .clone()
                .intersect_params(&parameters)?
                .params()?;
            if !narrowed.is_empty()? {
                (parameters, count) = (narrowed.remove_divs()?.simple_hull()?.to_set()?, count + 1);
            }
        }
        Ok(count)
    };
    if scop.statements.len() <= FEW_STATEMENTS {
        return scop.statements.len();
    }
    scop.spaces.ctx().set_budget(FOR_EACH_STATEMENT);
    count().unwrap_or(scop.statements.len())
}

/// Runs phases on regions, each with a fresh budget.
#[derive(Clone, Copy)]
pub struct Phases<'a> {
    pub host: &'a Host,
    pub options: &'a Options,
    /// In place of the one that follows from a region's size.
    budget: Option<u64>,
}

impl<'a> Phases<'a> {
    pub fn new(host: &'a Host, options: &'a Options) -> Self {
        Phases {
            host,
            options,
            budget: options.isl_budget,
        }
    }

    /// For a phase that has an option of its own.
    pub fn with_budget(self, budget: Option<u64>) -> Self {
        Phases {
            budget: budget.or(self.budget),
            ..self
        }
    }

    /// A hot region may take as much as the largest.
    pub fn for_hot(self, is_hot: bool) -> Self {
        Phases {
            budget: self.budget.or(is_hot.then_some(MAX_BUDGET)),
            ..self
        }
    }

    /// A panic stops this region alone.
    pub fn run<T>(self, name: &str, scop: &Scop, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let (budget, ctx) = (self.budget_for(scop), scop.spaces.ctx());
        ctx.set_budget(budget);
        let outcome = timed(name, || failure::catch_and_warn(self.host, work));
        let (function, region, spent) = (&scop.function, &scop.name, ctx.operations());
        log::debug!("{function} {region}: {name} took {spent} isl operations of {budget}");
        // A phase may end well on its last operation. What follows it must still be able to look at the model.
        ctx.set_budget(budget);
        outcome.map_err(Reason::Internal)?
    }

    fn budget_for(self, scop: &Scop) -> u64 {
        let options = self.options;
        let is_asked_for = options.is_forced()
            || options.import
            || options.export
            || options.expand
            || options.eliminate_dead;
        let by_size = FOR_ANY_REGION + FOR_EACH_STATEMENT * concurrent_statements(scop) as u64;
        let excess = (scop.spaces.params().count().pow(2) / USUAL_PARAMETERS.pow(2)).max(1);
        let usual = by_size.min(MAX_BUDGET) / excess as u64;
        (self.budget).unwrap_or(if is_asked_for { MAX_BUDGET } else { usual })
    }
}
