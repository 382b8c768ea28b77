//! Removes the statement instances whose values nothing uses.
//!
//! Liveness spreads backwards along the data flow, from effects and from the values that outlive the region.
//! Whatever stays keeps all its sources, so no instance ever computes with a value that was left out.

use isl::{Result, Set, SetList};
use itertools::Itertools;
use lory_scop::flow::{self, Edge, LastWrite};
use lory_scop::{Node, Scop, Statement};

/// A recurrence adds one iteration at a time. After this many steps, the bounds that still move are dropped.
const EXACT_STEPS: usize = 3;
/// After this many, the whole statement is live.
const MAX_STEPS: usize = 10;

pub struct Elimination {
    pub scop: Scop,
    /// The statements that have lost some or all of their instances.
    pub shrunk: Vec<String>,
}

/// Nothing if all instances are live, or the data flow is not known.
pub fn eliminate_dead_iterations(scop: &Scop) -> Result<Option<Elimination>> {
    let instances =
        |statement: &Statement| statement.domain.clone().intersect_params(&scop.context);
    let domains: Vec<Set> = scop.statements.iter().map(instances).try_collect()?;
    let Some((roots, edges)) = roots_and_edges(scop, &domains)? else {
        return Ok(None);
    };
    let (mut statements, mut shrunk) = (Vec::new(), Vec::new());
    for ((statement, all), live) in scop
        .statements
        .iter()
        .zip(&domains)
        .zip(live(&domains, &roots, &edges)?)
    {
        if all.is_subset(&live)? {
            statements.push(statement.clone());
            continue;
        }
        shrunk.push(statement.name.clone());
        if !live.is_empty()? {
            statements.push(Statement {
                domain: live,
                ..statement.clone()
            });
        }
    }
    let has_changed = !shrunk.is_empty() && !statements.is_empty();
    Ok(has_changed.then(|| Elimination {
        scop: Scop {
            statements,
            ..scop.clone()
        },
        shrunk,
    }))
}

fn roots_and_edges(scop: &Scop, domains: &[Set]) -> Result<Option<(Vec<Set>, Vec<Edge>)>> {
    let (mut roots, mut edges) = (Vec::new(), Vec::new());
    for (statement, all) in scop.statements.iter().zip(domains) {
        let is_effect = |node: &Node<_>| {
            matches!(node, Node::Apply { .. }) && node.has_effects(&scop.operations)
        };
        roots.push(if statement.body.iter().any(is_effect) {
            all.clone()
        } else {
            Set::empty(all.get_space()?)?
        });
    }
    for array in scop
        .array_ids()
        .filter(|&id| scop.statements.iter().any(|statement| statement.writes(id)))
    {
        let Some(flow) = flow::compute(scop, array)? else {
            return Ok(None);
        };
        for LastWrite { site, instances } in flow.last_writes {
            roots[site.statement.0] = instances.union(&roots[site.statement.0])?.coalesce()?;
        }
        edges.extend(flow.edges);
    }
    Ok(Some((roots, edges)))
}

fn live(domains: &[Set], roots: &[Set], edges: &[Edge]) -> Result<Vec<Set>> {
    let needed = |live: &[Set], index: usize| {
        let mut outgoing = edges.iter().filter(|edge| edge.write.statement.0 == index);
        outgoing.try_fold(roots[index].clone(), |all, edge| {
            all.union(live[edge.read.statement.0].clone().apply(&edge.sources)?)?
                .coalesce()
        })
    };
    let (mut live, mut steps, mut has_grown) = (roots.to_vec(), vec![0; roots.len()], true);
    while std::mem::take(&mut has_grown) {
        for index in (0..live.len()).rev() {
            let (wanted, known) = (needed(&live, index)?, &live[index]);
            if wanted.is_subset(known)? {
                continue;
            }
            let both = wanted.union(known)?.coalesce()?;
            live[index] = match steps[index] {
                ..EXACT_STEPS => both,
                EXACT_STEPS..MAX_STEPS => {
                    let stable =
                        both.unshifted_simple_hull_from_set_list(SetList::from_set(known)?)?;
                    Set::from_basic_set(stable)?
                        .intersect(&domains[index])?
                        .coalesce()?
                }
                _ => domains[index].clone(),
            };
            steps[index] += 1;
            has_grown = true;
        }
    }
    // Takes back some of what dropping bounds has added.
    for index in (0..live.len())
        .rev()
        .filter(|&index| steps[index] > EXACT_STEPS)
    {
        live[index] = needed(&live, index)?;
    }
    Ok(live)
}
