//! Speculates that the tests which skip work never do, as where BLAS skips the zeros of an operand.
//!
//! ```text
//! for (j) for (k)                                 check: a[k][j] != 0 for all j and k
//!   if (a[k][j] != 0)                       ->    for (j) for (k) for (i)
//!     for (i) c[j][i] += a[k][j] * b[k][i];         c[j][i] += a[k][j] * b[k][i];
//! ```
//!
//! Skipping is not adding zero, if `b` holds an infinity or `c` a negative zero. So the run-time check makes
//! each test that the source would make, and passes only if all hold. The region writes nothing that they read,
//! so they have the same outcomes before it as within it.

mod scanning;
mod tests_of_data;

use isl::{Result, Set};
use itertools::Itertools;
use lory_schedule::has_instances;
use lory_scop::{
    AccessId, AccessKind, Assumption, AssumptionReason, Cond, Node, NodeId, Scop, Statement,
    StmtId, Test, Threshold, Var,
};

use tests_of_data::DataTest;

/// One test must decide on this many instances. A scan that fails at its very end then adds little to the original
/// loops, which make the same test and more.
const LEAST_INSTANCES_PER_TEST: i128 = 16;
/// Each scan is a loop nest of its own in the check.
const MAX_SCANS: usize = 4;

/// A test that holds at these values of its counters, once the check has passed.
struct Fact {
    test: DataTest,
    points: Set,
}

/// A quick test, without which [`speculate`] finds nothing.
pub fn may_skip_work(scop: &Scop) -> bool {
    (scop.statements.iter()).any(|statement| !skipping_tests(scop, statement).is_empty())
}

/// The model without such tests, and with the assumption that they hold. Nothing if it has none.
pub fn speculate(scop: &Scop) -> Result<Option<Scop>> {
    let deepest_first = scop
        .statement_ids()
        .sorted_by_key(|&id| std::cmp::Reverse(scop.statements[id].loops.len()));
    let (mut new, mut facts) = (scop.clone(), Vec::new());
    for id in deepest_first {
        // Removing one test can leave the load of the next one without a guard.
        while let Some(node) = next_true_test(&mut new, id, &mut facts)? {
            new.statements[id] = assuming(&new, &new.statements[id], node);
        }
    }
    Ok((!facts.is_empty()).then_some(new))
}

/// A test of the statement that follows from `facts`, or else one for which this adds a fact and its scan.
fn next_true_test(scop: &mut Scop, id: StmtId, facts: &mut Vec<Fact>) -> Result<Option<NodeId>> {
    let statement = &scop.statements[id].clone();
    let guards = statement.body.iter().filter_map(Node::guard).unique();
    let skipping = skipping_tests(scop, statement);
    for node in guards
        .flat_map(|id| conjuncts(&statement.body, id))
        .unique()
    {
        let Some(test) = DataTest::of(scop, statement, node) else {
            continue;
        };
        let points = test.points(scop, statement)?;
        for fact in facts.iter().filter(|fact| fact.test == test) {
            if points.is_subset(&fact.points)? {
                return Ok(Some(node));
            }
        }
        if !skipping.contains(&node) {
            continue;
        }
        let others = (statement.loops.iter())
            .filter(|around| !test.loops.contains(around))
            .map(|&around| Var::Counter(around))
            .collect_vec();
        let is_cheap = has_instances(scop, statement, &others, LEAST_INSTANCES_PER_TEST)?;
        if is_cheap == Cond::FALSE
            || facts.len() == MAX_SCANS
            || !test.reads_operands_of(&assuming(scop, statement, node))
            || facts.iter().any(|fact| fact.test.is_opposite_of(&test))
        {
            continue;
        }
        let Some(scan) = scanning::scan(scop, &test, &points)? else {
            continue;
        };
        scop.assumptions
            .extend((!is_cheap.is_true()).then_some(Assumption {
                reason: AssumptionReason::WorthIt(Threshold::LoopLength),
                test: Test::Holds(is_cheap),
            }));
        scop.assumptions.push(Assumption {
            reason: AssumptionReason::NothingSkipped,
            test: Test::Scan(scan),
        });
        facts.push(Fact { test, points });
        return Ok(Some(node));
    }
    Ok(None)
}

/// The tests without each of which `statement` stores to no array.
fn skipping_tests(scop: &Scop, statement: &Statement) -> Vec<NodeId> {
    let body = &statement.body;
    let is_scalar = |id: &AccessId| scop.arrays[statement.accesses[*id].array].is_scalar();
    let stores =
        (body.iter()).filter(|node| node.is_store() && !node.place().is_some_and(is_scalar));
    let tests = stores.map(|store| store.guard().map_or(Vec::new(), |id| conjuncts(body, id)));
    let common = tests.reduce(|mut common, tests| {
        common.retain(|test| tests.contains(test));
        common
    });
    common.unwrap_or_default()
}

fn conjuncts(body: &[Node<AccessId>], test: NodeId) -> Vec<NodeId> {
    match body[test.0] {
        Node::Select {
            condition,
            then,
            otherwise,
        } if tests_of_data::truth(&body[otherwise.0]) == Some(false) => {
            [conjuncts(body, condition), conjuncts(body, then)].concat()
        }
        _ => vec![test],
    }
}

/// What `statement` does where its node `test` is true.
fn assuming(scop: &Scop, statement: &Statement, test: NodeId) -> Statement {
    let mut new = statement.clone();
    new.body[test.0] = Node::Index(1.into(), lory_scop::Type::BOOL);
    // The node that has the same value as each, past the choices that are now decided.
    let mut same_as: Vec<NodeId> = Vec::new();
    for index in 0..new.body.len() {
        let mut node = new.body[index].renumbered(|operand| same_as[operand.0]);
        let is_true = |id: NodeId| tests_of_data::truth(&new.body[id.0]) == Some(true);
        same_as.push(match node {
            Node::Select {
                condition, then, ..
            } if is_true(condition) => then,
            _ => NodeId(index),
        });
        if node.guard().is_some_and(is_true) {
            if let Node::Load { guard, .. }
            | Node::Store { guard, .. }
            | Node::Apply { guard, .. } = &mut node
            {
                *guard = None;
            }
            if let Some(&id) = node.place() {
                let access = &mut new.accesses[id];
                access.domain = None;
                if access.writes() && access.subscripts.is_some() {
                    access.kind = AccessKind::MustWrite;
                }
            }
        }
        new.body[index] = node;
    }
    new.pruned(|_, node| node.has_effects(&scop.operations))
}
