//! The price of a schedule: a fold over its tree. Each node hands its body a position, and adds its own cycles to what
//! the body costs there. A search passes a `body` that chooses the subtree.

use std::rc::Rc;

use itertools::Itertools;
use lory_schedule::plan::{Loop, Mode, TileDim, TileThreads, Tiles, Tree};

use lory_scop::StmtId;

use crate::dims::StatementDim;
use crate::level::{Choice, Position};
use crate::loops::Innermost;
use crate::setting::{Setting, Slant};
use crate::strips::Steps;
use crate::{CostModel, Reference};

/// The nodes that all copies of a vectorized or jammed body may have together.
const MAX_UNROLLED_SIZE: usize = 420;
/// Among more tiles than this, the last one counts for little.
const FEW_TILES: f64 = 3.0;

/// A schedule for the statements of one level.
#[derive(Clone)]
pub struct Candidate {
    pub tree: Rc<Tree>,
    /// The cycles of one pass through `tree`.
    pub cycles: f64,
    /// About how many nodes its code has.
    pub size: usize,
}

/// One dimension of a tile.
#[derive(Clone)]
pub struct TileChoice {
    pub choice: Rc<Choice>,
    pub size: u32,
}

impl TileChoice {
    pub fn dim(&self) -> TileDim {
        TileDim {
            schedule: self.choice.schedule.clone(),
            size: self.size,
        }
    }
}

impl Candidate {
    pub fn sequence(mut children: Vec<Candidate>) -> Candidate {
        if children.len() == 1 {
            return children.remove(0);
        }
        let (cycles, size) = (
            children.iter().map(|child| child.cycles).sum(),
            children.iter().map(|child| child.size).sum(),
        );
        Candidate {
            tree: Rc::new(Tree::Sequence(
                children.into_iter().map(|child| child.tree).collect(),
            )),
            cycles,
            size,
        }
    }
}

impl<'a> CostModel<'a> {
    /// Wraps what `body` finds in a loop.
    pub fn looped(
        &self,
        at: &Position<'a>,
        choice: &Rc<Choice>,
        mode: Mode,
        body: impl FnOnce(&Position<'a>) -> Option<Candidate>,
    ) -> Option<Candidate> {
        let with_rings = self.with_rings(at, &choice.schedule);
        let at = with_rings.as_ref().unwrap_or(at);
        let mut key = at.level.key.clone();
        for (id, dim) in &choice.dims {
            key.free.entry(*id).and_modify(|free| free.remove(*dim));
        }
        // The copies of a jammed loop are interleaved, so its body must still respect its dependences.
        let carries = !matches!(mode, Mode::Jammed { .. }) || choice.parallel;
        key.at_distance_zero
            .extend(carries.then(|| choice.schedule.clone()));
        let level = self.level(key, || {
            if carries && !choice.parallel {
                at.level.graph.at_distance_zero(&choice.schedule)
            } else {
                at.level.graph.clone()
            }
        });
        let (steps, mut cycles) = self.enter(at, choice, mode);
        let outer = at
            .outer
            .iter()
            .chain([&choice.schedule])
            .cloned()
            .collect_vec();
        let (trips, guards) = (
            steps.iter().map(|steps| steps.count).sum(),
            self.guards(&at.level, choice, &at.setting),
        );
        let around = Innermost {
            choice: choice.clone(),
            length: at.setting.length(choice),
            trips,
            guards,
            has_one_domain: (at.level.group.iter())
                .map(|id| &self.profiles[id.0].domain)
                .tuple_windows()
                .all(|(a, b)| a.has_same_constraints(b)),
            runs_in_turn: at
                .innermost
                .as_ref()
                .is_some_and(|outer| !outer.choice.recurrences.is_empty()),
        };
        let within = |steps: &Steps| Position {
            level: level.clone(),
            setting: steps.setting.clone(),
            outer: outer.clone(),
            innermost: Some(around.clone()),
            passes: at.passes * trips,
        };
        let inside = body(&within(&steps[0]))?;
        for (index, steps) in steps.iter().enumerate() {
            let issue = if index == 0 {
                inside.cycles
            } else {
                self.price(&inside.tree, &within(steps))
            };
            cycles +=
                steps.count * self.iteration_cycles(&at.level, &steps.setting, &around, issue);
        }
        let size = match mode {
            Mode::Sequential => inside.size + 2,
            Mode::Jammed { copies } | Mode::Vector { copies, .. } => {
                inside.size * (copies as usize + 1)
            }
        };
        let tree = Rc::new(Tree::Loop(Loop {
            schedule: choice.schedule.clone(),
            mode,
            threads: false,
            body: inside.tree,
        }));
        (mode == Mode::Sequential
            || size <= MAX_UNROLLED_SIZE
            || matches!(mode, Mode::Vector { copies: 1, .. }))
        .then_some(Candidate { tree, cycles, size })
    }

    pub fn statement(&self, at: &Position<'a>) -> Option<Candidate> {
        let &[id] = &at.level.group[..] else {
            return None;
        };
        if !at.level.key.free[&id].is_empty() {
            return None;
        }
        let profile = &self.profiles[id.0];
        let lane_by_lane = at.setting.vector.as_ref().and_then(|vector| {
            // Jammed copies share what does not move with them.
            let share = |reference: &Reference| match &at.setting.jam {
                Some(jam)
                    if jam
                        .dims
                        .get(&id)
                        .is_some_and(|&dim| !reference.dims.contains(dim)) =>
                {
                    jam.copies
                }
                _ => 1,
            };
            let each = profile
                .far_references(*vector.dims.get(&id)?)
                .map(|reference| vector.lanes / share(reference));
            Some(each.sum::<u32>() as usize)
        });
        Some(Candidate {
            tree: Rc::new(Tree::Statement(id)),
            cycles: self.statement_cycles(id, &at.setting, at.innermost.as_ref()),
            size: profile.size + 2 * lane_by_lane.unwrap_or(0),
        })
    }

    /// Wraps what `body` finds in tiles.
    pub fn tiled(
        &self,
        at: &Position<'a>,
        dims: &[TileChoice],
        body: impl FnOnce(&Position<'a>) -> Option<Candidate>,
    ) -> Option<Candidate> {
        let with_rings = self.with_rings(at, &dims[0].choice.schedule);
        let at = with_rings.as_ref().unwrap_or(at);
        let (mut setting, mut tiles, mut cycles) = (at.setting.clone(), 1.0, 0.0);
        for TileChoice { choice, size } in dims {
            // A short last tile has remainders of its own, so few tiles are priced at their mean size.
            let length = setting.length(choice);
            let mean = (length / (length / f64::from(*size)).ceil()).ceil() as u32;
            let size = &if length > FEW_TILES * f64::from(*size)
                || choice.schedule.values().any(|schedule| schedule.size() > 1)
            {
                *size
            } else {
                mean
            };
            let mut inner = self.in_tile(&setting, choice, *size);
            cycles += tiles * self.misses(&setting, &mut inner);
            tiles *= (setting.length(choice) / f64::from(*size)).max(1.0);
            let shifts = choice.dims.iter().map(|(&id, &dim)| {
                (
                    StatementDim { id, dim },
                    choice.schedule[&id].constant_term(),
                )
            });
            inner
                .tile_shifts
                .extend(shifts.filter(|(_, shift)| *shift != 0));
            setting = inner;
        }
        let is_large = !setting.slants.is_empty()
            && self.footprint(&setting).bytes > f64::from(self.machine.caches.level2);
        (setting.tiled, setting.has_large_tiles) = (true, is_large);
        let inside = body(&Position {
            setting,
            passes: at.passes * tiles,
            ..at.clone()
        })?;
        let dims = dims.iter().map(TileChoice::dim).collect();
        let tree = Rc::new(Tree::Tiles(Tiles {
            dims,
            threads: TileThreads::None,
            body: inside.tree,
        }));
        Some(Candidate {
            tree,
            cycles: cycles + tiles * (self.machine.weights.tile_start + inside.cycles),
            size: inside.size + 40,
        })
    }

    pub fn tile_choices(&self, at: &Position, dims: &[TileDim]) -> Vec<TileChoice> {
        let of_dim = |dim: &TileDim| TileChoice {
            choice: self.choice_of(at, &dim.schedule),
            size: dim.size,
        };
        dims.iter().map(of_dim).collect()
    }

    /// The setting in a tile of `size` along `choice`. The tile is slanted where that skews a statement by an outer iterator.
    pub(crate) fn in_tile(&self, whole: &Setting, choice: &Choice, size: u32) -> Setting {
        let slant = |(&id, &dim): (&StmtId, &usize)| {
            let counters = self.scop.statements[id].counters();
            let factors = counters[..dim]
                .iter()
                .map(|&outer| choice.schedule[&id].coefficient(outer).unsigned_abs() as u64);
            let (along, factor) = factors.enumerate().find(|&(_, factor)| factor > 0)?;
            Some((
                StatementDim { id, dim },
                Slant {
                    along,
                    factor,
                    whole: whole.extents[&id][dim],
                },
            ))
        };
        let mut inner = whole.narrowed(choice, size);
        inner.slants.extend(choice.dims.iter().filter_map(slant));
        inner
    }

    /// The cycles of `tree` in another setting than it was found for.
    pub fn price(&self, tree: &Tree, at: &Position<'a>) -> f64 {
        let cycles = self.price_node(tree, at);
        let (indent, whose) = (
            2 * at.outer.len(),
            if at.setting.is_source {
                "source"
            } else {
                "plan"
            },
        );
        log::trace!(
            "{whose:6} {:indent$}{:?}: {cycles:.2} cycles, {:.0} times",
            "",
            at.level.group,
            at.passes
        );
        cycles
    }

    /// `tree` as the body of another node. Its size is not counted.
    pub fn priced(&self, tree: &Rc<Tree>, at: &Position<'a>) -> Option<Candidate> {
        Some(Candidate {
            tree: tree.clone(),
            cycles: self.price(tree, at),
            size: 0,
        })
    }

    fn price_node(&self, tree: &Tree, at: &Position<'a>) -> f64 {
        let found = match tree {
            Tree::Statement(_) => self.statement(at),
            Tree::Sequence(children) => {
                let (mut cycles, mut earlier) = (0.0, Vec::new());
                for child in children {
                    let inside = self.restricted_to(at, child);
                    let expansion = self.expansion_cycles(
                        &[&earlier, &inside.level.group],
                        &at.level,
                        &at.setting,
                    );
                    cycles += self.price(child, &inside) + expansion.unwrap_or(0.0);
                    earlier.extend(&inside.level.group);
                }
                return cycles;
            }
            Tree::Loop(inner) => self.looped(
                at,
                &self.choice_of(at, &inner.schedule),
                inner.mode,
                |body| self.priced(&inner.body, body),
            ),
            Tree::Tiles(tiles) => self.tiled(at, &self.tile_choices(at, &tiles.dims), |body| {
                self.priced(&tiles.body, body)
            }),
            Tree::Kernel(kernel) => return self.kernel_cycles(kernel, at),
        };
        found.map_or(f64::INFINITY, |found| found.cycles)
    }
}
