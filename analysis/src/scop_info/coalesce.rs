//! Gives temporaries that are copied into each other one cell, where their lifetimes allow. An
//! accumulator's phis and sums thus become the one variable that the user wrote.

use std::collections::{BTreeSet, HashMap};

use lory_scop::Node;

use super::pre_statements::{
    Cell, PreStatement, PreStatements, ProgramPoint, Temporary, TemporaryAccess,
};
use crate::cfg::RegionCfg;
use crate::translation::Predication;

type Live = BTreeSet<Temporary>;

/// A symmetric relation between temporaries. Its size is the square of their number, which has a limit.
struct Interference(Vec<Vec<bool>>);

impl Interference {
    fn insert(&mut self, a: Temporary, b: Temporary) {
        self.0[a.0][b.0] = true;
        self.0[b.0][a.0] = true;
    }

    fn contains(&self, a: Temporary, b: Temporary) -> bool {
        self.0[a.0][b.0]
    }

    /// Gives `kept` the edges of `dropped`.
    fn merge(&mut self, kept: Temporary, dropped: Temporary) {
        for other in (0..self.0.len()).map(Temporary) {
            if self.contains(dropped, other) {
                self.insert(kept, other);
            }
        }
    }
}

struct TemporaryCopy {
    target: Temporary,
    source: Temporary,
}

/// The copy of one temporary to another, if `statement` is only that.
fn as_copy(statement: &PreStatement) -> Option<TemporaryCopy> {
    match statement.body[..] {
        [
            Node::Load {
                place: Cell::Temporary(source),
                ..
            },
            Node::Store {
                place: Cell::Temporary(target),
                ..
            },
        ] => Some(TemporaryCopy { target, source }),
        _ => None,
    }
}

pub fn coalesce(
    mut pre_statements: PreStatements,
    cfg: &RegionCfg,
    predication: &Predication,
) -> PreStatements {
    let mut interference = interference(&pre_statements, cfg, predication);
    let mut leaders: Vec<Temporary> = (0..pre_statements.temporaries.len())
        .map(Temporary)
        .collect();
    // The copies in the deepest loops matter most.
    let mut copies: Vec<_> = pre_statements
        .list
        .iter()
        .filter(|statement| statement.point != ProgramPoint::End)
        .filter_map(|statement| Some((statement.placement.domain.loops.len(), as_copy(statement)?)))
        .collect();
    copies.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
    for (_, TemporaryCopy { target, source }) in copies {
        let (kept, dropped) = (leaders[target.0], leaders[source.0]);
        if kept != dropped && !interference.contains(kept, dropped) {
            let rename = |temporary: Temporary| {
                if temporary == dropped {
                    kept
                } else {
                    temporary
                }
            };
            leaders
                .iter_mut()
                .for_each(|leader| *leader = rename(*leader));
            interference.merge(kept, dropped);
        }
    }
    for node in pre_statements
        .list
        .iter_mut()
        .flat_map(|statement| &mut statement.body)
    {
        if let Node::Load {
            place: Cell::Temporary(temporary),
            ..
        }
        | Node::Store {
            place: Cell::Temporary(temporary),
            ..
        } = node
        {
            *temporary = leaders[temporary.0];
        }
    }
    for live_out in &mut pre_statements.live_outs {
        live_out.temporary = leaders[live_out.temporary.0];
    }
    pre_statements
        .list
        .retain(|statement| as_copy(statement).is_none_or(|copy| copy.target != copy.source));
    pre_statements
}

/// The interference graph: the pairs of temporaries of which one is written while the other is
/// live, with another value.
fn interference(
    pre_statements: &PreStatements,
    cfg: &RegionCfg,
    predication: &Predication,
) -> Interference {
    let mut by_point: HashMap<ProgramPoint, Vec<&PreStatement>> = HashMap::new();
    pre_statements
        .list
        .iter()
        .for_each(|statement| by_point.entry(statement.point).or_default().push(statement));
    let mut interference = Interference(vec![
        vec![false; pre_statements.temporaries.len()];
        pre_statements.temporaries.len()
    ]);
    let mut live_before = |point: ProgramPoint, mut live: Live| {
        for statement in by_point.get(&point).into_iter().flatten().rev() {
            let source = as_copy(statement).map(|copy| copy.source);
            for TemporaryAccess { temporary, writes } in statement.temporaries().rev() {
                if writes {
                    live.remove(&temporary);
                    let others = live.iter().filter(|&&other| Some(other) != source);
                    others.for_each(|&other| interference.insert(temporary, other));
                } else {
                    live.insert(temporary);
                }
            }
        }
        live
    };
    let at_exit = live_before(
        ProgramPoint::End,
        pre_statements
            .live_outs
            .iter()
            .map(|live_out| live_out.temporary)
            .collect(),
    );
    let mut live_in: HashMap<_, Live> = HashMap::from([(cfg.exit, at_exit)]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in cfg
            .blocks
            .iter()
            .rev()
            .filter(|&&block| predication.anchor(block) == block)
        {
            let successors = predication
                .zones
                .get(&block)
                .map_or(cfg.successors(block), |zone| {
                    std::slice::from_ref(&zone.join)
                });
            let after = successors
                .iter()
                .flat_map(|&next| {
                    live_before(
                        ProgramPoint::Edge(block, next),
                        live_in.get(&next).cloned().unwrap_or_default(),
                    )
                })
                .collect();
            let before = live_before(ProgramPoint::Block(block), after);
            changed |= live_in.insert(block, before.clone()) != Some(before);
        }
    }
    live_before(ProgramPoint::Start, live_in[&cfg.blocks[0]].clone());
    interference
}
