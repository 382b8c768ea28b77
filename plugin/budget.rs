//! How much work a region may cost. It is counted in isl's operations, never in time, so builds reproduce.

use lory_scop::Scop;

use crate::options::Options;
use crate::steering::Model;

/// For one phase of the largest region, and of any whose size is not known yet.
pub const MOST: u64 = 2_000_000;
/// The hungriest of the benchmarks takes about 100,000.
const FOR_ANY_REGION: u64 = 250_000;
const FOR_EACH_STATEMENT: u64 = 20_000;
/// So few add too little to be worth a closer look.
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

impl Options {
    /// For one phase. `own` is the option for that phase.
    pub fn budget(&self, scop: &Scop, own: Option<u64>) -> u64 {
        let by_size = FOR_ANY_REGION + FOR_EACH_STATEMENT * concurrent_statements(scop) as u64;
        let is_asked_for =
            self.is_forced() || self.import || self.export || self.expand || self.eliminate_dead;
        let excess = (scop.spaces.params().count().pow(2) / USUAL_PARAMETERS.pow(2)).max(1);
        own.or(self.isl_budget).unwrap_or(if is_asked_for {
            MOST
        } else {
            by_size.min(MOST) / excess as u64
        })
    }

    pub fn search(&self, model: &Model, alternatives: usize) -> lory_optimizer::Options {
        let mut search = self.optimizer();
        // The cost model cannot price a change that was made before it saw the region.
        search.process_unprofitable |= !model.changes.is_empty();
        if !search.process_unprofitable && !search.stress && self.only_functions.is_empty() {
            search.alternatives = alternatives;
        }
        search
    }
}
