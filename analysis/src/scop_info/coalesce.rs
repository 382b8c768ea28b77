//! Gives temporaries that are copied into each other one cell, where their lifetimes allow. An
//! accumulator's phis and sums thus become the one variable that the user wrote.

use std::collections::{BTreeSet, HashMap};

use lory_scop::Node;

use super::drafts::{Cell, Draft, Drafts, Seat, Temporary};
use crate::detection::Shape;
use crate::translation::control::Control;

type Live = BTreeSet<Temporary>;

/// A symmetric relation between temporaries. Its size is the square of their number, which has a limit.
struct Conflicts(Vec<Vec<bool>>);

impl Conflicts {
    fn insert(&mut self, a: Temporary, b: Temporary) {
        self.0[a.0][b.0] = true;
        self.0[b.0][a.0] = true;
    }

    fn contains(&self, a: Temporary, b: Temporary) -> bool {
        self.0[a.0][b.0]
    }

    /// Gives `kept` the conflicts of `dropped`.
    fn merge(&mut self, kept: Temporary, dropped: Temporary) {
        for other in (0..self.0.len()).map(Temporary) {
            if self.contains(dropped, other) {
                self.insert(kept, other);
            }
        }
    }
}

/// The target and source, if the draft only copies one temporary to another.
fn as_copy(draft: &Draft) -> Option<(Temporary, Temporary)> {
    match &draft.body[..] {
        [
            Node::Load {
                place: Cell::Temporary(source),
                ..
            },
            Node::Store {
                place: Cell::Temporary(target),
                ..
            },
        ] => Some((*target, *source)),
        _ => None,
    }
}

pub fn coalesce(drafts: &mut Drafts, shape: &Shape, control: &Control) {
    let mut conflicts = conflicts(drafts, shape, control);
    let mut leaders: Vec<Temporary> = (0..drafts.temporaries.len()).map(Temporary).collect();
    // The copies in the deepest loops matter most.
    let mut copies: Vec<_> = drafts
        .list
        .iter()
        .filter(|draft| draft.seat != Seat::End)
        .filter_map(|draft| Some((draft.point.domain.loops.len(), as_copy(draft)?)))
        .collect();
    copies.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
    for (_, (target, source)) in copies {
        let (kept, dropped) = (leaders[target.0], leaders[source.0]);
        if kept != dropped && !conflicts.contains(kept, dropped) {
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
            conflicts.merge(kept, dropped);
        }
    }
    for node in drafts.list.iter_mut().flat_map(|draft| &mut draft.body) {
        if let Node::Load {
            place: Cell::Temporary(own),
            ..
        }
        | Node::Store {
            place: Cell::Temporary(own),
            ..
        } = node
        {
            *own = leaders[own.0];
        }
    }
    drafts
        .results
        .iter_mut()
        .for_each(|(_, result)| *result = leaders[result.0]);
    drafts
        .list
        .retain(|draft| as_copy(draft).is_none_or(|(target, source)| target != source));
}

/// The pairs of which one is written while the other is live, with another value.
fn conflicts(drafts: &Drafts, shape: &Shape, control: &Control) -> Conflicts {
    let mut seated: HashMap<Seat, Vec<&Draft>> = HashMap::new();
    drafts
        .list
        .iter()
        .for_each(|draft| seated.entry(draft.seat).or_default().push(draft));
    let mut conflicts = Conflicts(vec![
        vec![false; drafts.temporaries.len()];
        drafts.temporaries.len()
    ]);
    let mut live_before = |seat: Seat, mut live: Live| {
        for draft in seated.get(&seat).into_iter().flatten().rev() {
            let source = as_copy(draft).map(|(_, source)| source);
            for (temporary, writes) in draft.temporaries().collect::<Vec<_>>().into_iter().rev() {
                if writes {
                    live.remove(&temporary);
                    let others = live.iter().filter(|&&other| Some(other) != source);
                    others.for_each(|&other| conflicts.insert(temporary, other));
                } else {
                    live.insert(temporary);
                }
            }
        }
        live
    };
    let at_exit = live_before(
        Seat::End,
        drafts.results.iter().map(|result| result.1).collect(),
    );
    let mut live_in: HashMap<_, Live> = HashMap::from([(shape.exit, at_exit)]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in shape
            .blocks
            .iter()
            .rev()
            .filter(|&&block| control.anchor(block) == block)
        {
            let successors = control
                .zones
                .get(&block)
                .map_or(shape.successors(block), |zone| {
                    std::slice::from_ref(&zone.join)
                });
            let after = successors
                .iter()
                .flat_map(|&next| {
                    live_before(
                        Seat::Edge(block, next),
                        live_in.get(&next).cloned().unwrap_or_default(),
                    )
                })
                .collect();
            let before = live_before(Seat::Block(block), after);
            changed |= live_in.insert(block, before.clone()) != Some(before);
        }
    }
    live_before(Seat::Start, live_in[&shape.blocks[0]].clone());
    conflicts
}
