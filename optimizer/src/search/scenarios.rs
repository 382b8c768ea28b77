//! Prices a finished schedule again where the search's guesses are wrong.
//!
//! The search takes every unknown loop to be long, and every test of data to hold. A batch of 6 x 6 products then
//! gets register tiles that it cannot fill. So the schedule and the source are compared with each unknown length
//! made shorter and shorter, and the run-time check asks for the least length at which the schedule still gains.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{CostModel, DataGuards, Position, Setting, StatementDim};
use lory_schedule::plan::Tree;
use lory_schedule::trees::siblings;
use lory_schedule::{Requirement, Size};
use lory_scop::{Expr, Names, Scop, StmtId, Var};

use super::CHECK_CYCLES;
use crate::thresholds::{LEAST_GAIN, LEAST_GAIN_ANYWHERE};

/// The lengths that are tried. All but one leave a remainder in any vector, which is the worst case.
const LENGTHS: [u64; 13] = [383, 191, 95, 63, 47, 31, 23, 15, 11, 7, 5, 3, 2];
/// In short loops a schedule loses time to loop starts, remainders and masks, which the model knows least well. This
/// share of that overhead is added again, as a safety margin.
const DOUBT_OF_OVERHEADS: f64 = 0.75;
/// What is tried for a length that is guessed to be short. These fill the vectors of the source's loops.
const LONGER_THAN_GUESSED: [u64; 3] = [8, 16, 64];
const LONG_LENGTH: u64 = 1024;
/// The lengths of lighter statements are not tried, which bounds the compile time.
const MOST_UNKNOWNS: usize = 6;

/// A length that is known only at run time, with the dimensions that have about that length.
struct Unknown {
    length: Expr,
    dims: Vec<StatementDim>,
    is_guessed_short: bool,
}

impl Unknown {
    fn size(&self, scop: &Scop, test: fn(&Scop, StmtId, &Expr, i128) -> Size, bound: u64) -> Size {
        let StatementDim { id, dim } = self.dims[0];
        test(
            scop,
            id,
            &scop.statements[id].loops[dim].into(),
            bound.into(),
        )
    }
}

/// A schedule, with the model that can price it.
#[derive(Clone, Copy)]
pub struct Priced<'s, 'a> {
    pub cost: &'s CostModel<'a>,
    pub top: &'s Position<'a>,
    pub tree: &'s Rc<Tree>,
}

/// Two schedules of the same statements, perhaps in different iterators.
#[derive(Clone, Copy)]
pub struct Comparison<'s, 'a> {
    pub source: Priced<'s, 'a>,
    pub plan: Priced<'s, 'a>,
}

/// Whether making any one parameter small shortens both lengths or neither, as with `n` and `n - 2`, but not with
/// `min(n, p)` and `n - p`.
fn are_short_together(a: &Expr, b: &Expr) -> bool {
    const LONG: i128 = 1 << 16;
    let is_short = |length: &Expr, small: Var| {
        let value = length.substitute(&|var| Some(Expr::from(if var == small { 1 } else { LONG })));
        value.as_constant().map(|value| value < LONG.isqrt())
    };
    a.vars() == b.vars()
        && a.vars()
            .into_iter()
            .all(|small| is_short(a, small) == is_short(b, small))
}

/// The first of the falling `lengths` whose `margin` is below 1. Shorter loops never take a schedule longer, and the
/// source's time falls at most with that `power` of the length. So a wide margin vouches for the next few lengths.
fn first_failing(
    mut lengths: impl Iterator<Item = u64>,
    power: usize,
    margin: impl Fn(u64) -> f64,
) -> Option<u64> {
    let mut least_safe = f64::INFINITY;
    lengths.find(|&length| {
        if (length as f64) < least_safe {
            least_safe = length as f64 / margin(length).powf((power as f64).recip());
        }
        (length as f64) < least_safe
    })
}

/// Whether `tree` is the plain loops `source`.
fn is_unchanged(source: &Tree, tree: &Tree) -> bool {
    match (source, tree) {
        (Tree::Statement(a), Tree::Statement(b)) => a == b,
        (Tree::Sequence(a), Tree::Sequence(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_unchanged(a, b))
        }
        (Tree::Loop(a), Tree::Loop(b)) => {
            a.schedule == b.schedule && a.mode == b.mode && is_unchanged(&a.body, &b.body)
        }
        _ => false,
    }
}

/// The conditions on unknown lengths under which `schedule` gains. Nests that it leaves as they are do not count, or
/// their share of the time would hide a gain or a loss.
pub fn least_lengths(Comparison { source, plan }: Comparison) -> Vec<Requirement> {
    let is_kept = |nest: &Rc<Tree>| {
        let pairs = itertools::iproduct!(siblings(source.tree), siblings(plan.tree));
        pairs
            .filter(|(a, b)| Rc::ptr_eq(a, nest) || Rc::ptr_eq(b, nest))
            .any(|(a, b)| is_unchanged(a, b))
    };
    let changed = |tree| {
        Rc::new(Tree::Sequence(
            siblings(tree)
                .iter()
                .filter(|nest| !is_kept(nest))
                .cloned()
                .collect(),
        ))
    };
    let trees = [source.tree, plan.tree].map(changed);
    let tops = [source, plan].map(|side| side.cost.restricted_to(side.top, &trees[0]));
    let [source, plan] = [(source, 0), (plan, 1)].map(|(side, index)| Priced {
        cost: side.cost,
        top: &tops[index],
        tree: &trees[index],
    });
    Comparison { source, plan }.least_lengths()
}

impl Priced<'_, '_> {
    fn cycles(&self, setting: Setting) -> f64 {
        let top = Position {
            setting,
            ..self.top.clone()
        };
        self.cost.price(self.tree, &top)
    }
}

impl Comparison<'_, '_> {
    fn source_cycles(&self, setting: &Setting) -> f64 {
        self.source.cycles(self.source.cost.in_source(setting))
    }

    fn plan_cycles(&self, setting: &Setting) -> f64 {
        self.plan.cycles(setting.clone()) + CHECK_CYCLES
    }

    fn gain(&self, setting: Setting) -> f64 {
        self.source_cycles(&setting) / self.plan_cycles(&setting)
    }

    /// How many nodes the statements compute in all.
    fn work(&self, setting: &Setting) -> f64 {
        let of_statement = |(id, extents): (&StmtId, &Vec<u64>)| {
            let profile = &self.plan.cost.profiles[id.0];
            extents.iter().map(|&extent| extent as f64).product::<f64>()
                * profile.domain.density
                * profile.size as f64
        };
        setting.extents.iter().map(of_statement).sum()
    }

    /// The schedule's cycles for each unit of work, without misses, if all loops were long that are not meant to be short.
    fn pace(&self) -> f64 {
        let mut setting = self.plan.top.setting.without_misses();
        for (id, extents) in &mut setting.extents {
            let domain = &self.plan.cost.profiles[id.0].domain;
            let short = domain.windows | domain.guessed_short;
            let lengths = extents
                .iter_mut()
                .enumerate()
                .filter(|&(dim, _)| !short.contains(dim));
            lengths.for_each(|(_, length)| *length = LONG_LENGTH.max(*length));
        }
        self.plan_cycles(&setting) / self.work(&setting)
    }

    /// The price of a rectangular register kernel counts each start, partial tile and mask, and is rather too high.
    fn doubt_of_overheads(&self) -> f64 {
        let Priced { cost, top, tree } = self.plan;
        let is_rectangular = |node: &Tree| match node {
            Tree::Kernel(kernel) => kernel.columns.is_some() && !cost.is_slanted(kernel),
            _ => false,
        };
        match tree
            .path(cost.heaviest(top))
            .into_iter()
            .any(is_rectangular)
        {
            true => 0.0,
            false => DOUBT_OF_OVERHEADS,
        }
    }

    /// The gain in short loops, over the least that is asked.
    fn margin_when_short(&self, setting: &Setting, pace: f64) -> f64 {
        let overheads =
            (self.plan_cycles(&setting.without_misses()) - pace * self.work(setting)).max(0.0);
        let cycles = self.plan_cycles(setting) + self.doubt_of_overheads() * overheads;
        self.source_cycles(setting) / (LEAST_GAIN_ANYWHERE * cycles)
    }

    /// The gain if all data were in the second-level cache.
    pub fn gain_in_cache(&self) -> f64 {
        self.gain(self.plan.top.setting.in_cache())
    }

    /// The gain if all data were in the last-level cache.
    pub fn gain_in_last_cache(&self) -> f64 {
        self.gain(self.plan.top.setting.in_last_cache())
    }

    /// The gain if the tests of data seldom held, so that little memory is touched. Nothing if there are none.
    pub fn gain_with_rare_guards(&self) -> Option<f64> {
        let has_guards = self
            .plan
            .cost
            .profiles
            .iter()
            .any(|profile| !profile.data_guards.is_empty());
        has_guards.then(|| {
            self.gain(Setting {
                data_guards: DataGuards::Rare,
                ..self.plan.top.setting.without_misses()
            })
        })
    }

    fn least_lengths(&self) -> Vec<Requirement> {
        let unknowns = self.unknowns();
        // Another condition keeps a schedule that gains only through the caches away from small arrays.
        let in_cache =
            (self.gain_in_cache() >= LEAST_GAIN).then(|| self.plan.top.setting.in_cache());
        let settings = in_cache
            .into_iter()
            .chain([self.plan.top.setting.clone()])
            .dedup()
            .collect_vec();
        let pace = self.pace();
        // The schedule may fail already at lengths that are known to be short. An empty requirement never holds.
        if self.margin_when_short(&self.plan.top.setting, pace) < 1.0 {
            return vec![Requirement::new()];
        }
        let mut conditions = self.greatest_lengths(&unknowns);
        let mut least = vec![1; unknowns.len()];
        // Each alone, then all but one, then all: loops that are short together pay for each other's starts.
        let sizes = [1, unknowns.len().saturating_sub(1), unknowns.len()]
            .into_iter()
            .filter(|&size| size > 0);
        for short in sizes
            .unique()
            .flat_map(|size| (0..unknowns.len()).combinations(size))
        {
            let floor = short.iter().map(|&index| least[index]).min().unwrap_or(1);
            let dims = short.iter().flat_map(|&index| &unknowns[index].dims);
            let power = dims
                .counts_by(|dim| dim.id)
                .into_values()
                .max()
                .unwrap_or(1);
            let failing_in = |setting: &Setting| {
                let tried = (LENGTHS.into_iter().chain([1])).filter(|&length| length >= floor);
                first_failing(tried, power, |length| {
                    let shortened = short.iter().fold(setting.clone(), |setting, &index| {
                        setting.shortened(&unknowns[index].dims, length.max(least[index]))
                    });
                    self.margin_when_short(&shortened, pace)
                })
            };
            let Some(failing) = settings.iter().filter_map(failing_in).max() else {
                continue;
            };
            let needed = LENGTHS
                .into_iter()
                .rev()
                .find(|&length| length > failing)
                .unwrap_or(2 * failing);
            let lengths = short
                .iter()
                .map(|&index| self.plan.cost.scop.expr(&unknowns[index].length));
            log::trace!("no gain where {} = {failing}", lengths.format(" = "));
            if let [only] = short[..] {
                least[only] = needed;
            }
            let is_long =
                |&index: &usize| unknowns[index].size(self.plan.cost.scop, Size::at_least, needed);
            conditions.push(short.iter().map(is_long).collect());
        }
        conditions
    }

    /// Bounds on the lengths that are guessed to be short, if the schedule would lose where they are long.
    fn greatest_lengths(&self, unknowns: &[Unknown]) -> Vec<Requirement> {
        let bound = |unknown: &Unknown| {
            let loses = |&length: &u64| {
                let longer = self
                    .plan
                    .top
                    .setting
                    .clone()
                    .with_length(&unknown.dims, length);
                self.gain(longer) < LEAST_GAIN_ANYWHERE
            };
            let failing = LONGER_THAN_GUESSED.into_iter().find(loses)?;
            Some(vec![unknown.size(
                self.plan.cost.scop,
                Size::at_most,
                failing * 2 / 3,
            )])
        };
        let short = (unknowns.iter()).filter(|unknown| unknown.is_guessed_short);
        short.filter_map(bound).collect()
    }

    /// The unknown lengths, those of the heaviest statements first.
    fn unknowns(&self) -> Vec<Unknown> {
        let profiles = &self.plan.cost.profiles;
        let ids = self.plan.top.level.group.iter().copied();
        let mut unknowns: Vec<Unknown> = Vec::new();
        for id in ids.sorted_by(|a, b| {
            profiles[b.0]
                .instances()
                .total_cmp(&profiles[a.0].instances())
        }) {
            for (dim, length) in profiles[id.0].domain.unknown_extents.iter().enumerate() {
                let Some(length) = length else { continue };
                let is_guessed_short = profiles[id.0].domain.guessed_short.contains(dim);
                match unknowns
                    .iter_mut()
                    .filter(|known| known.is_guessed_short == is_guessed_short)
                    .find(|known| are_short_together(&known.length, length))
                {
                    Some(known) => known.dims.push(StatementDim { id, dim }),
                    None => unknowns.push(Unknown {
                        length: length.clone(),
                        dims: vec![StatementDim { id, dim }],
                        is_guessed_short,
                    }),
                }
            }
        }
        unknowns.truncate(MOST_UNKNOWNS);
        unknowns
    }
}
