//! The dependences are exactly the conflicts that running the nest shows.

use std::collections::BTreeSet;

use isl::{Dim, Set};
use itertools::Itertools;
use lory_properties::Trials;
use lory_properties::nests::nest;
use lory_scop::dependences::DependenceKind::{
    ReadAfterWrite, Reduction, WriteAfterRead, WriteAfterWrite,
};
use lory_scop::{Cond, ParamId, dependences};
use proptest::prelude::*;

use lory_properties::execution::conflicts;

/// The points of `set` that start with `prefix`. The search goes one beyond each end of the loops.
fn points(set: &Set, prefix: &[i128], size: i128) -> isl::Result<Vec<Vec<i128>>> {
    if set.is_empty()? {
        return Ok(Vec::new());
    }
    if prefix.len() == set.dim(Dim::Set)? {
        return Ok(vec![prefix.to_vec()]);
    }
    let with = |next: i128| {
        points(
            &set.clone().fix_si(Dim::Set, prefix.len(), next as i32)?,
            &[prefix, &[next]].concat(),
            size,
        )
    };
    (-1..=size).map(with).flatten_ok().collect()
}

#[test]
fn dependences_match_brute_force() {
    Trials {
        cases: 200,
        least: 20,
    }
    .check((nest(), 1..=4i128), |(nest, size), census| {
        let scop = nest.model(None)?;
        let at_size = scop.spaces.param_set(&Cond::equal(ParamId(0), size))?;
        let mut computed = BTreeSet::new();
        for dependence in dependences::compute(&scop)?.0 {
            let (source, target) = (dependence.source.0, dependence.target.0);
            for pair in points(&dependence.pairs()?.intersect_params(&at_size)?, &[], size)? {
                let (first, second) = pair.split_at(nest.assignments[source].loops.len());
                computed.insert((
                    (source, first.to_vec()),
                    (target, second.to_vec()),
                    dependence.kind,
                ));
            }
        }
        let seen = conflicts(&nest, size)
            .into_iter()
            .map(|conflict| (conflict.first, conflict.second, conflict.kind));
        prop_assert_eq!(&computed, &seen.collect::<BTreeSet<_>>());
        for kind in [ReadAfterWrite, WriteAfterRead, WriteAfterWrite, Reduction] {
            census.note(
                &format!("{kind:?}"),
                computed.iter().any(|pair| pair.2 == kind),
            );
        }
        census.note(
            "between statements",
            computed
                .iter()
                .any(|(first, second, _)| first.0 != second.0),
        );
        Ok(())
    });
}
