//! The dependences are exactly the conflicts that running the nest shows.

use std::collections::BTreeSet;

use isl::{Dim, Set};
use itertools::Itertools;
use lory_scop::{Cond, ParamId, dependences};
use proptest::prelude::*;

use crate::execution::conflicts;
use crate::nests::nest;
use crate::seeded;

/// The points of `set` that start with `prefix`. The search goes one beyond each end of the loops.
fn points(set: &Set, prefix: &[i128], size: i128) -> isl::Result<Vec<Vec<i128>>> {
    if set.is_empty()? {
        return Ok(Vec::new());
    }
    if prefix.len() == set.dim(Dim::Set)? {
        return Ok(vec![prefix.to_vec()]);
    }
    let with = |next: i128| {
        points(&set.clone().fix_si(Dim::Set, prefix.len(), next as i32)?, &[prefix, &[next]].concat(), size)
    };
    (-1..=size).map(with).flatten_ok().collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn dependences_match_brute_force(nest in nest(), size in 1..=4i128) {
        let scop = nest.model(None)?;
        let at_size = scop.spaces.param_set(&Cond::equal(ParamId(0), size))?;
        let mut computed = BTreeSet::new();
        for dependence in dependences::compute(&scop)?.0 {
            let (source, target) = (dependence.source.0, dependence.target.0);
            for pair in points(&dependence.pairs()?.intersect_params(&at_size)?, &[], size)? {
                let (first, second) = pair.split_at(nest.assignments[source].loops.len());
                computed.insert(((source, first.to_vec()), (target, second.to_vec()), dependence.kind));
            }
        }
        prop_assert_eq!(computed, conflicts(&nest, size).into_iter().collect::<BTreeSet<_>>());
    }
}
