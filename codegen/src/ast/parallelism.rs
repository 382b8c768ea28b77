//! Which dependences cross the iterations of each planned loop.

use std::collections::HashMap;

use isl::Result;
use lory_scop::dependences::{Dependence, DependenceKind, Dependences};
use lory_scop::plan::{Mode, Tree, distance};
use lory_scop::{Cond, Polyhedron, Scop, StmtId};

use crate::code::Parallelism;

/// By a statement in the loop, and the number of loops around it.
pub type Parallelisms = HashMap<(StmtId, usize), Parallelism>;

pub fn classify(scop: &Scop, dependences: &Dependences, tree: &Tree) -> Result<Parallelisms> {
    let mut open = Vec::new();
    for dependence in &dependences.0 {
        open.extend(
            dependence
                .polyhedra(scop)?
                .into_iter()
                .map(|pairs| (dependence, pairs)),
        );
    }
    let mut found = Parallelisms::new();
    visit(tree, 0, &open, &mut found);
    Ok(found)
}

fn visit(tree: &Tree, depth: usize, open: &[(&Dependence, Polyhedron)], found: &mut Parallelisms) {
    let Tree::Loop(inner) = tree else {
        return tree
            .children()
            .iter()
            .for_each(|child| visit(child, depth, open, found));
    };
    let (mut parallelism, mut left) = (Parallelism::Full, Vec::new());
    for (dependence, pairs) in open
        .iter()
        .filter(|(own, _)| tree.contains(own.source) && tree.contains(own.target))
    {
        let along = distance(&inner.schedule, dependence.source, dependence.target);
        let is_reduction = dependence.kind == DependenceKind::Reduction;
        // The checker has proved as much for these two kinds of loop.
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
        let tied = if matches!(inner.mode, Mode::Jammed { .. }) {
            pairs.clone()
        } else {
            pairs.and(&Cond::zero(along))
        };
        left.extend((!tied.is_provably_empty()).then_some((*dependence, tied)));
    }
    found.extend(
        tree.statements()
            .into_iter()
            .map(|id| ((id, depth), parallelism)),
    );
    visit(&inner.body, depth + 1, &left, found);
}
