//! Blocks the loops of a finished body by hand, whether or not that keeps its meaning. An optimizer may undo it
//! only where it does.

use super::builder::Builder;
use crate::nest::index::{Atom, BLOCK_COUNTERS, Index, M, N, P, max, min, quotient};
use crate::nest::tree::{Loop, Statement};

const SHARE_OF_KERNELS: f64 = 0.12;

pub fn apply(b: &mut Builder, body: &mut [Statement]) {
    if !b.chance(SHARE_OF_KERNELS) {
        return;
    }
    for statement in body {
        let mut block_loops = Vec::new();
        cut_into_blocks(b, statement, &mut block_loops);
        while !block_loops.is_empty() {
            let around = block_loops.swap_remove(b.count(0..=block_loops.len() - 1));
            *statement = Statement::Loop(Loop {
                body: vec![statement.clone()],
                ..around
            });
        }
    }
}

/// Limits some loops in `statement` to one block, and adds the loops over those blocks, still without bodies.
fn cut_into_blocks(b: &mut Builder, statement: &mut Statement, block_loops: &mut Vec<Loop>) {
    let Statement::Loop(nest) = statement else {
        return;
    };
    let is_fixed = |bound: &Index| (bound.terms.iter()).all(|term| matches!(term.1, Atom::Size(_)));
    if let Some(&start) = BLOCK_COUNTERS.get(block_loops.len())
        && is_fixed(&nest.lower)
        && is_fixed(&nest.upper)
        && b.chance(0.6)
    {
        let size = block_size(b);
        // Rarely, the blocks overlap or leave gaps.
        let end = start + &size + b.weighted(&[(30, 0), (1, 1), (1, -1)]);
        block_loops.push(Loop {
            block_size: Some(size),
            ..Loop::new(start, &nest.lower, &nest.upper, Vec::new())
        });
        nest.lower = start.into();
        nest.upper = if b.chance(0.85) {
            min(end, &nest.upper)
        } else {
            end
        };
    }
    for inner in &mut nest.body {
        cut_into_blocks(b, inner, block_loops);
    }
}

/// At least 1.
fn block_size(b: &mut Builder) -> Index {
    let size = b.pick(&[N, M, P]);
    match b.range(0..=2) {
        0 => b.pick(&[5, 16, 24, 40]).into(),
        1 => max(quotient(size, b.range(2..=6)), 1),
        _ => max(min(size, b.range(3..=20)), 1),
    }
}
