//! Random scripts, for `-lory-stress`. They take the checker and code generation to schedules that the search would
//! never choose, and that a user may write.
//!
//! A script starts from the source's order, or from the search's schedule with tiny sizes. Steps are then drawn as
//! text, without regard to the dependences, and those stay that the checker accepts. The same region always gets the
//! same script.

mod shrinking;
mod steps;

use fastrand::Rng;
use itertools::Itertools;
use lory_schedule::plan::Plan;
use lory_schedule::steps::Refusal;
use lory_schedule::{Draft, Schedule, Script, Temporary, fingerprint, transcribe};
use lory_scop::dependences::Dependences;
use lory_scop::{Scop, StmtId};

use crate::{Machine, Options, Proposal};
use steps::{Dice, Draw};

/// After this many of isl's operations, no more steps are drawn.
const MAX_OPERATIONS: u64 = 400_000;

struct Walk<'a> {
    scop: &'a Scop,
    has_heap: bool,
    rng: Rng,
    draft: Draft<'a>,
}

/// `searched` gives the script of a forced search.
pub fn script(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    options: &Options,
    searched: impl Fn() -> Proposal,
) -> Proposal {
    let name = scop.function.bytes().map(u64::from).sum::<u64>();
    let mut rng = Rng::with_seed(fingerprint(scop, &[])? ^ name);
    let walk_from = |script, rng| -> Result<Walk, Refusal> {
        let mut walk = Walk {
            scop,
            has_heap: machine.has_heap,
            rng,
            draft: Draft::new(scop, dependences, script)?,
        };
        walk.run(options)?;
        Ok(walk)
    };
    // Only the search finds a register kernel that fits in a frame.
    if rng.u8(..5) < 3 && machine.has_heap {
        let Walk { draft, .. } = walk_from(Script::default(), rng.fork())?;
        if !options.parallel_force || !draft.schedule.threads.is_empty() {
            return Ok(Ok(draft.script));
        }
    }
    let script = match searched()? {
        Ok(script) => script,
        declined => return Ok(declined),
    };
    let schedule = Draft::new(scop, dependences, script)?.schedule;
    let tiny = Schedule {
        tree: shrinking::shrunk(&schedule.tree, &mut rng),
        ..schedule
    };
    Ok(Ok(walk_from(transcribe(scop, &tiny)?, rng)?.draft.script))
}

impl Walk<'_> {
    /// In the order in which steps apply: loops are rearranged, then blocked, and then told how to run.
    fn run(&mut self, options: &Options) -> isl::Result<()> {
        let in_loops = |&id: &StmtId| !self.scop.statements[id].loops.is_empty();
        let mut statements = self.scop.statement_ids().filter(in_loops).collect_vec();
        if statements.is_empty() || !options.reschedule {
            return Ok(());
        }
        let has_kernels = options.register_tiling && options.vectorize && self.has_heap;
        let draws: [(Draw, bool, u32); 13] = [
            (Dice::distribute, true, 2),
            (Dice::order, true, 1),
            (Dice::permute, true, 3),
            (Dice::fuse, options.fusion, 3),
            (Dice::reverse, true, 1),
            (Dice::skew, true, 1),
            (Dice::shift, true, 1),
            (Dice::vector_kernel, has_kernels, 8),
            (Dice::scalar_kernel, options.register_tiling, 1),
            (Dice::tile, options.tiling, 3),
            (Dice::wavefront, options.tiling && options.parallel, 2),
            (Dice::vectorize, options.vectorize, 6),
            (Dice::unroll, options.register_tiling, 2),
        ];
        for (draw, _, most) in draws.into_iter().filter(|(_, is_allowed, _)| *is_allowed) {
            for _ in 0..self.rng.u32(..=most) {
                let id = statements[self.rng.usize(..statements.len())];
                let lines = draw(&mut self.dice(id));
                self.attempt(&lines)?;
            }
        }
        self.rng.shuffle(&mut statements);
        for id in statements.into_iter().filter(|_| options.parallel) {
            for line in self.dice(id).ways_to_parallelize() {
                if !self.draft.schedule.threads.contains_key(&id) {
                    self.attempt(&line)?;
                }
            }
        }
        Ok(())
    }

    fn dice(&mut self, id: StmtId) -> Dice {
        Dice::new(self.scop, &self.draft.schedule.tree, id, self.rng.fork())
    }

    fn attempt(&mut self, text: &str) -> isl::Result<()> {
        let (scop, has_heap) = (self.scop, self.has_heap);
        if text.is_empty() || scop.spaces.ctx().operations() > MAX_OPERATIONS {
            return Ok(());
        }
        let steps = Script::parse(text.lines()).expect("a drawn step is well formed");
        let is_affordable = |plan: &Plan| match has_heap {
            true => plan.temporaries().all(|one| is_modest(scop, one)),
            false => {
                plan.partials().count() == 0 && plan.temporaries().all(|one| one.dims.is_empty())
            }
        };
        self.draft.attempt(steps, is_affordable).map(drop)
    }
}

/// Whether some array is as large as the temporary, so that the run-time check is likely to allow it.
fn is_modest(scop: &Scop, temporary: &Temporary) -> bool {
    let counters = scop.private_counters(temporary.array);
    let kept = (temporary.dims.iter()).filter_map(|kept| counters.get(kept.dim));
    let users = scop.users(temporary.array).into_iter();
    let mut accesses = users.flat_map(|id| &scop.statements[id].accesses);
    kept.clone().count() <= 1
        || accesses.any(|access| {
            !scop.arrays[access.array].is_temporary() && kept.clone().all(|&var| access.uses(var))
        })
}
