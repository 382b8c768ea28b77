//! The moves that are worth pricing at one level of a schedule, the likeliest first.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{Along, Choice, Dims, Position, Stride};
use lory_schedule::plan::Mode;
use lory_scop::StmtId;

use super::Search;
use crate::dimensions::{anchor, loop_choices};

/// With more loops than this left to order, only the likeliest comes next.
const MAX_PERMUTED: usize = 6;
/// Each lane that walks its own row takes an entry of the first-level TLB, which has about 64.
const MAX_ROWS_IN_LANES: u32 = 32;

#[derive(Clone)]
pub enum Move {
    Loop(Rc<Choice>, Mode),
    Kernel,
    Tiles,
}

fn strides_of(statements: &[Along]) -> impl Iterator<Item = Stride> {
    statements.iter().flat_map(|along| {
        let references = along.profile.references.iter();
        references.map(|reference| reference.strides[along.dim])
    })
}

impl<'a> Search<'_, 'a> {
    pub(super) fn moves_at(&self, at: &Position<'a>) -> Vec<Move> {
        let (level, setting) = (&at.level, &at.setting);
        let choices = (self.choices.borrow_mut().entry(level.id))
            .or_insert_with(|| {
                loop_choices(self.cost, level)
                    .into_iter()
                    .map(Rc::new)
                    .collect()
            })
            .clone();
        let remaining = level.free_dims(anchor(self.cost, level)).count();
        // Statements on a border run too seldom to repay a search or more code.
        let is_on_border = |id: &StmtId| setting.share(*id) < 1.0;
        if level.group.iter().all(is_on_border)
            && let Some(first) = choices.first()
        {
            return vec![Move::Loop(first.clone(), Mode::Sequential)];
        }
        let mut moves = Vec::new();
        for choice in choices.iter().take(if remaining > MAX_PERMUTED {
            1
        } else {
            usize::MAX
        }) {
            let modes = self.modes(at, choice, remaining).into_iter();
            moves.extend(modes.map(|mode| Move::Loop(choice.clone(), mode)));
        }
        let may_block = !setting.is_vectorized_or_jammed()
            && !setting.tiled
            && setting.edge.is_none()
            && remaining <= MAX_PERMUTED;
        moves.extend(
            (may_block && self.options.register_tiling && (2..=3).contains(&remaining))
                .then_some(Move::Kernel),
        );
        moves.extend(
            (may_block
                && self.options.tiling
                && (remaining > 1 || level.components().len() > 1)
                && setting.uncharged > 0)
                .then_some(Move::Tiles),
        );
        moves
    }

    fn modes(&self, at: &Position, choice: &Choice, remaining: usize) -> Vec<Mode> {
        let setting = &at.setting;
        let statements = at
            .level
            .group
            .iter()
            .map(|&id| Along {
                id,
                profile: &self.cost.profiles[id.0],
                dim: choice.dims[&id],
            })
            .collect_vec();
        let length = setting.length(choice);
        let mut modes = vec![Mode::Sequential];
        let widest = statements
            .iter()
            .map(|along| along.profile.widest_bytes)
            .max()
            .unwrap_or(8);
        let mut lanes = self.cost.machine.lanes(widest);
        while f64::from(lanes) >= 2.0 * length && lanes > 2 {
            lanes /= 2;
        }
        // Large tiles need the prefetchers, which several rows at once would defeat.
        let may_unroll = self.options.may_unroll()
            && !setting.has_large_tiles
            && setting.edge.is_none()
            && remaining > 1;
        let strides = || strides_of(&statements);
        let is_short_tap = |along: &Along| {
            let domain = &along.profile.domain;
            (domain.taps & domain.guessed_short).contains(along.dim)
        };
        if self.options.vectorize
            && !statements.iter().any(is_short_tap)
            && choice.parallel
            && setting.vector.is_none()
            && lanes > 1
            && length > 2.0
            && !(setting.has_large_tiles && remaining > 1)
            && statements.iter().all(|along| along.profile.vectorizes())
        {
            let counts: &[u32] = if may_unroll { &[1, 2, 4, 8] } else { &[1] };
            let crosses_rows = strides().contains(&Stride::Far);
            let vectors = counts
                .iter()
                .filter(|&&copies| copies == 1 || f64::from(lanes * copies) <= length)
                .filter(|&&copies| {
                    copies == 1 || lanes * copies <= MAX_ROWS_IN_LANES || !crosses_rows
                })
                .map(|&copies| Mode::Vector { lanes, copies });
            let position = usize::from(remaining > 1);
            modes.splice(position..position, vectors);
        }
        let shares_values = strides().contains(&Stride::Still) || setting.vector.is_none();
        let free = Dims::union(at.level.key.free.values().copied());
        let is_rectangular = statements
            .iter()
            .all(|along| !along.profile.domain.coupled[along.dim].intersects(free));
        // Jamming would only cut one stream, which the prefetchers follow well, into several.
        let only_streams = setting.outgrows_level2
            && matches!(&statements[..], [only] if only.profile.is_stream());
        if may_unroll
            && setting.jam.is_none()
            && !only_streams
            && shares_values
            && (is_rectangular || choice.parallel)
        {
            let counts: &[u32] = &[4, 8];
            modes.extend(
                counts
                    .iter()
                    .filter(|&&copies| f64::from(copies) <= length)
                    .map(|&copies| Mode::Jammed { copies }),
            );
        }
        modes
    }
}
