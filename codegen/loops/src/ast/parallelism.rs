//! Which dependences cross the iterations of each planned loop.

use std::collections::HashMap;

use isl::Result;
use lory_schedule::plan::{Mode, Tree, distance};
use lory_scop::dependences::{Dependence, DependenceKind, Dependences};
use lory_scop::{Cond, Polyhedron, Scop, StmtId};

use super::tree::Parallelism;

/// The parallelism of each loop. The key is any statement in the loop, and the loop's depth.
pub type Parallelisms = HashMap<(StmtId, usize), Parallelism>;

pub fn classify(scop: &Scop, dependences: &Dependences, tree: &Tree) -> Result<Parallelisms> {
    let mut uncarried = Vec::new();
    for dependence in &dependences.0 {
        uncarried.extend(
            dependence
                .polyhedra(scop)?
                .into_iter()
                .map(|pairs| (dependence, pairs)),
        );
    }
    let mut found = Parallelisms::new();
    visit(tree, 0, &uncarried, &mut found);
    Ok(found)
}

/// `uncarried` holds the pairs of instances that no loop around `tree` has put in order.
fn visit(
    tree: &Tree,
    depth: usize,
    uncarried: &[(&Dependence, Polyhedron)],
    found: &mut Parallelisms,
) {
    let Tree::Loop(inner) = tree else {
        return tree
            .children()
            .iter()
            .for_each(|child| visit(child, depth, uncarried, found));
    };
    let (mut parallelism, mut uncarried_inside) = (Parallelism::Full, Vec::new());
    for (dependence, pairs) in uncarried.iter().filter(|(dependence, _)| {
        tree.contains(dependence.source) && tree.contains(dependence.target)
    }) {
        let along = distance(&inner.schedule, dependence.source, dependence.target);
        let is_reduction = dependence.kind == DependenceKind::Reduction;
        // The checker has proved that a vector loop carries no dependence, and a threaded loop only reductions.
        let is_proved =
            (inner.threads && !is_reduction) || matches!(inner.mode, Mode::Vector { .. });
        let apart = if is_reduction {
            !Cond::zero(along.clone())
        } else {
            Cond::lt(0, &along)
        };
        if !is_proved && parallelism != Parallelism::None && !pairs.excludes(&apart) {
            parallelism = if is_reduction {
                Parallelism::Reduction
            } else {
                Parallelism::None
            };
        }
        // The copies of an unrolled and jammed loop share the loops inside it, so it orders no pair for those.
        let at_distance_zero = if matches!(inner.mode, Mode::Jammed { .. }) {
            pairs.clone()
        } else {
            pairs.and(&Cond::zero(along))
        };
        uncarried_inside.extend(
            (!at_distance_zero.is_provably_empty()).then_some((*dependence, at_distance_zero)),
        );
    }
    found.extend(
        tree.statements()
            .into_iter()
            .map(|id| ((id, depth), parallelism)),
    );
    visit(&inner.body, depth + 1, &uncarried_inside, found);
}
