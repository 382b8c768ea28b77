//! What each step takes and returns, and the plan that it makes in the end.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::jscop::Order;
use lory_scop::{Cond, Scop, StmtId};

use crate::plan::{Loop, Mode, Plan, ScheduleDim, Sharing, Tree};
use crate::sizes::{self, Requirement, Size};
use crate::steps::Refusal;
use crate::{staging, trees};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub tree: Rc<Tree>,
    /// For each statement under a node with threads.
    pub threads: BTreeMap<StmtId, Threads>,
    /// The sizes for which the new loops run.
    pub requirements: Vec<Requirement>,
}

/// How a node uses its threads.
#[derive(Clone, Debug, Default)]
pub struct Threads {
    /// Below this size, the calling thread does all the work.
    pub least: Option<Size>,
    /// The iterations or tiles differ in their amount of work, so they are handed out dynamically.
    pub is_uneven: bool,
    /// The reductions that a loop carries. Each slice of the loop gets partial results of its own.
    pub reductions: Vec<StmtId>,
}

impl Schedule {
    pub fn of(tree: Rc<Tree>) -> Schedule {
        Schedule {
            tree,
            threads: BTreeMap::new(),
            requirements: Vec::new(),
        }
    }

    pub fn of_source(scop: &Scop) -> Schedule {
        Schedule::of(source_order(scop, &scop.statement_ids().collect_vec(), 0))
    }

    /// Plain loops and sequences that run the statements in the order of a JSCoP file.
    pub fn of_import(scop: &Scop, order: &Order) -> Schedule {
        Schedule::of(imported_order(
            order,
            &scop.statement_ids().collect_vec(),
            0,
        ))
    }

    /// With `new` in the place of the node `old`.
    pub fn replacing(&self, old: &Rc<Tree>, new: impl Into<Rc<Tree>>) -> Schedule {
        self.with_tree(trees::replaced(&self.tree, old, new.into()))
    }

    pub fn with_tree(&self, tree: Rc<Tree>) -> Schedule {
        Schedule {
            tree,
            ..self.clone()
        }
    }

    /// Drops the requirements that always hold, or that another one implies. Nothing if one can never hold, since the
    /// new loops would then never run.
    pub fn without_known_sizes(mut self, scop: &Scop) -> Result<Option<Schedule>, Refusal> {
        let threads_pay = threads_pay(&self.sharing(scop)?);
        let all = std::mem::take(&mut self.requirements);
        for requirement in all
            .iter()
            .filter(|one| !sizes::is_redundant(one, &all))
            .cloned()
        {
            let tests = requirement.iter().map(|size| size.test(scop, &threads_pay));
            match Cond::any(tests.collect::<Result<Vec<_>, _>>()?).as_constant() {
                Some(false) => return Ok(None),
                // `threads` stays even if it is true here: a build without threads may replay the script, and there it
                // is false.
                Some(true) if !requirement.contains(&Size::Threads) => {}
                _ => self.requirements.push(requirement),
            }
        }
        Ok(Some(self))
    }

    fn sharing(&self, scop: &Scop) -> Result<BTreeMap<StmtId, Sharing>, Refusal> {
        let sharing = |(&id, threads): (&StmtId, &Threads)| {
            let is_worth = (threads.least.as_ref()).map(|size| size.test(scop, &Cond::FALSE));
            let sharing = Sharing {
                is_worth: is_worth.transpose()?.unwrap_or(Cond::TRUE),
                is_uneven: threads.is_uneven,
            };
            Ok((id, sharing))
        };
        self.threads.iter().map(sharing).collect()
    }

    /// The unchecked plan: this tree, the least storage that it allows, and the requirements as tests of the
    /// parameters.
    pub fn plan(&self, scop: &Scop) -> Result<Plan, Refusal> {
        let sharing = self.sharing(scop)?;
        Ok(Plan {
            tree: self.tree.clone(),
            stages: staging::stages(scop, self)?,
            conditions: sizes::assumptions(scop, &self.requirements, &threads_pay(&sharing))?,
            sharing,
        })
    }
}

fn threads_pay(sharing: &BTreeMap<StmtId, Sharing>) -> Cond {
    Cond::any(sharing.values().map(|one| one.is_worth.clone()))
}

fn source_order(scop: &Scop, group: &[StmtId], depth: usize) -> Rc<Tree> {
    let next_loop = |id: &StmtId| scop.statements[*id].loops.get(depth).copied();
    let runs = group.chunk_by(|a, b| next_loop(a).is_some() && next_loop(a) == next_loop(b));
    trees::sequence(runs.map(|run| {
        Rc::new(next_loop(&run[0]).map_or(Tree::Statement(run[0]), |id| {
            Tree::Loop(Loop {
                schedule: run.iter().map(|&inside| (inside, id.into())).collect(),
                mode: Mode::Sequential,
                threads: false,
                body: source_order(scop, run, depth + 1),
            })
        }))
    }))
}

fn imported_order(order: &Order, group: &[StmtId], dim: usize) -> Rc<Tree> {
    let times = group
        .iter()
        .map(|&id| Some((id, order.time(id).get(dim)?.clone())));
    let Some(schedule) = times.collect::<Option<ScheduleDim>>() else {
        return trees::sequence(group.iter().map(|&id| Rc::new(Tree::Statement(id))));
    };
    let mut by_time: BTreeMap<Option<i128>, Vec<StmtId>> = BTreeMap::new();
    for (&id, time) in &schedule {
        by_time.entry(time.as_constant()).or_default().push(id);
    }
    let inside = |group: &[StmtId]| imported_order(order, group, dim + 1);
    if !by_time.contains_key(&None) {
        return trees::sequence(by_time.values().map(|at_time| inside(at_time)));
    }
    Rc::new(Tree::Loop(Loop {
        schedule,
        mode: Mode::Sequential,
        threads: false,
        body: inside(group),
    }))
}
