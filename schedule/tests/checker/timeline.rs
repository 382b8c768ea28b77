//! Whether a plan is legal, by brute force: it finds when each instance runs, as `plan.rs` describes it.

use std::collections::BTreeMap;

use itertools::Itertools;
use lory_properties::execution::{Conflict, Instance};
use lory_properties::nests::Nest;
use lory_schedule::Stage;
use lory_schedule::plan::{Kernel, Loop, Mode, Plan, ScheduleDim, TileThreads, Tiles, Tree};
use lory_scop::dependences::DependenceKind;
use lory_scop::{AccessId, Cond, Expr, Scop, StmtId, Var};

use crate::orders::GROUP;

/// No schedule of these small nests has a value beyond this.
const REACH: i128 = 24;

/// One digit of a time. The first in which two instances differ says how they are ordered.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    InTurn(i128),
    /// A lane, or a thread's tile.
    AtOnce(i128),
    /// An iteration of a threaded loop, across which a sum may have partial results.
    Slice(i128),
    /// A position in a register tile, whose accumulator stays in a register.
    Register([i128; 2]),
}

struct Timeline<'a> {
    nest: &'a Nest,
    scop: &'a Scop,
    plan: &'a Plan,
    /// Where tiles and vectors start. A plan leaves that open.
    phase: i128,
}

pub fn is_legal(nest: &Nest, scop: &Scop, plan: &Plan, conflicts: &[Conflict]) -> bool {
    let is_ordered = |phase| {
        let timeline = Timeline {
            nest,
            scop,
            plan,
            phase,
        };
        let instances = conflicts
            .iter()
            .flat_map(|conflict| [&conflict.first, &conflict.second])
            .unique();
        let times: BTreeMap<_, _> = instances
            .map(|instance| (instance, timeline.time(instance)))
            .collect();
        conflicts.iter().all(|conflict| {
            timeline.respects(conflict, &times[&conflict.first], &times[&conflict.second])
        })
    };
    (0..GROUP.into()).all(is_ordered)
        && !(plan.stages.iter()).any(|stage| packs_a_changing_value(stage, conflicts))
}

/// Whether some instance overwrites what a packed read has read, and what that read then reads again.
fn packs_a_changing_value(stage: &Stage, conflicts: &[Conflict]) -> bool {
    let is_packed = |instance: &Instance, access: usize| {
        *stage == Stage::Panel(StmtId(instance.0), AccessId(access))
    };
    let overwriters = conflicts
        .iter()
        .filter(|conflict| is_packed(&conflict.first, conflict.accesses[0]));
    let feeders = conflicts
        .iter()
        .filter(|conflict| is_packed(&conflict.second, conflict.accesses[1]));
    let overwriters: std::collections::BTreeSet<_> =
        overwriters.map(|conflict| &conflict.second).collect();
    { feeders }.any(|conflict| overwriters.contains(&conflict.first))
}

impl Timeline<'_> {
    fn respects(&self, conflict: &Conflict, first: &[Step], second: &[Step]) -> bool {
        let Some((position, steps)) = first.iter().zip(second).find_position(|(a, b)| a != b)
        else {
            return false;
        };
        let ends = [
            (conflict.first.0, conflict.accesses[0]),
            (conflict.second.0, conflict.accesses[1]),
        ];
        let is_target = |&(statement, access): &(usize, usize)| {
            let assignment = &self.nest.assignments[statement];
            assignment.elements()[access].0 == assignment.target
        };
        let is_partial =
            |end: &(usize, usize)| is_target(end) && self.plan.partials().contains(&StmtId(end.0));
        // The updates of an integer sum may swap places, as long as they never meet in one cell at once.
        let commutes = conflict.kind == DependenceKind::Reduction;
        // Memory is out of date while a partial result or a register stands for it.
        let is_stale = first[..position].iter().any(|step| match step {
            Step::Slice(_) => !commutes && ends.iter().any(is_partial),
            Step::Register(_) => !ends.iter().all(is_target),
            _ => false,
        });
        match steps {
            (Step::InTurn(a), Step::InTurn(b)) => !is_stale && (a < b || commutes),
            (Step::Slice(_), Step::Slice(_)) => commutes && ends.iter().all(is_partial),
            _ => false,
        }
    }

    fn group(&self, value: i128) -> i128 {
        (value + self.phase).div_euclid(GROUP.into())
    }

    fn time(&self, (position, point): &Instance) -> Vec<Step> {
        let id = StmtId(*position);
        let counters: BTreeMap<Var, i128> = self.scop.statements[id]
            .counters()
            .into_iter()
            .zip(point.clone())
            .collect();
        let value = |schedule: &ScheduleDim| schedule[&id].evaluate(&|var| counters[&var]);
        let (mut time, mut within_strips, mut outer) = (Vec::new(), Vec::new(), Vec::new());
        for node in self.plan.tree.path(id) {
            match node {
                Tree::Statement(_) => {}
                Tree::Sequence(children) => time.push(Step::InTurn(
                    children
                        .iter()
                        .take_while(|child| !child.contains(id))
                        .count() as i128,
                )),
                Tree::Loop(Loop {
                    schedule,
                    mode,
                    threads,
                    ..
                }) => {
                    let step = if *threads { Step::Slice } else { Step::InTurn };
                    time.push(step(if *mode == Mode::Sequential {
                        value(schedule)
                    } else {
                        self.group(value(schedule))
                    }));
                    match mode {
                        Mode::Sequential => {}
                        Mode::Jammed { .. } => within_strips.push(Step::InTurn(value(schedule))),
                        Mode::Vector { .. } => within_strips.push(Step::AtOnce(value(schedule))),
                    }
                    outer.push(value(schedule));
                }
                Tree::Tiles(tiles) => time.extend(self.tile_steps(tiles, &value)),
                Tree::Kernel(kernel) => {
                    let band = kernel.band().into_iter().map(value).collect_vec();
                    time.extend(self.kernel_steps(kernel, id, &outer, &band));
                }
            }
        }
        [time, within_strips].concat()
    }

    fn tile_steps(&self, tiles: &Tiles, value: &dyn Fn(&ScheduleDim) -> i128) -> Vec<Step> {
        let numbers = tiles
            .dims
            .iter()
            .map(|dim| self.group(value(&dim.schedule)))
            .collect_vec();
        let step = |dim: usize| match tiles.threads {
            TileThreads::Wavefront(first) if dim == first => {
                Step::InTurn(numbers[dim] + numbers[dim + 1])
            }
            TileThreads::Wavefront(first) if dim == first + 1 => Step::AtOnce(numbers[dim]),
            TileThreads::Along(along) if dim == along => Step::AtOnce(numbers[dim]),
            _ => Step::InTurn(numbers[dim]),
        };
        (0..numbers.len()).map(step).collect()
    }

    /// The tile, and whether the instance runs before, in or after the tile's full range.
    fn kernel_steps(
        &self,
        kernel: &Kernel,
        id: StmtId,
        outer: &[i128],
        band: &[i128],
    ) -> Vec<Step> {
        let (&depth, position) = band.split_last().expect("a band has a depth");
        let block = |depth: i128| {
            kernel
                .columns
                .as_ref()
                .map_or(0, |columns| depth.div_euclid(columns.depth_block.into()))
        };
        let strip = position.get(1).map_or(0, |&column| self.group(column));
        let mut steps = vec![
            if kernel.threads {
                Step::AtOnce(strip)
            } else {
                Step::InTurn(strip)
            },
            Step::InTurn(block(depth)),
            Step::InTurn(self.group(position[0])),
        ];

        let point = |position: &[i128], depth: i128| {
            [outer, position, &[depth]]
                .concat()
                .into_iter()
                .map(Expr::from)
                .collect_vec()
        };
        let side = |&value: &i128| {
            let first = self.group(value) * i128::from(GROUP) - self.phase;
            first..first + i128::from(GROUP)
        };
        // Without columns, only a full tile is unrolled and jammed.
        let counts = |position: &Vec<i128>| {
            kernel.columns.is_none()
                || kernel.is_active(&point(position, 0)).as_constant() == Some(true)
        };
        let positions = position
            .iter()
            .map(side)
            .multi_cartesian_product()
            .filter(counts)
            .collect_vec();
        let values = |dim: usize| positions.iter().map(move |position| position[dim]);
        let in_box = (0..position.len())
            .map(values)
            .multi_cartesian_product()
            .unique()
            .collect_vec();
        let holds = |condition: Cond| condition.as_constant() == Some(true);
        let is_common = |depth: i128| {
            positions
                .iter()
                .all(|cell| holds(kernel.is_active(&point(cell, depth))))
                && !in_box.is_empty()
                && in_box
                    .iter()
                    .all(|cell| holds(kernel.has_depth(&point(cell, depth))))
        };
        let has_begun = (-REACH..=depth)
            .rev()
            .take_while(|&earlier| block(earlier) == block(depth))
            .any(is_common);
        if !(kernel.main.contains(&id) && is_common(depth)) {
            steps.push(Step::InTurn(if has_begun { 1 } else { -1 }));
        } else if let [row, column] = *position {
            steps.extend([
                Step::InTurn(0),
                Step::Register([row, column]),
                Step::InTurn(depth),
            ]);
        } else {
            steps.extend([0, depth, position[0]].map(Step::InTurn));
        }
        steps
    }
}
