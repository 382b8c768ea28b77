//! What a plan does to one source nest, in the user's terms.

use itertools::Itertools;
use lory_schedule::plan::{Mode, ScheduleDim, Tree};
use lory_scop::{LoopId, Scop, StmtId, Var};

/// In the order in which a description lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Transformation {
    Unblocking,
    Distribution,
    Fusion,
    Interchange,
    Skewing,
    Tiling,
    RegisterTiling,
    UnrollAndJam,
    Packing,
    Vectorization,
    Parallelization,
}

struct Phrase {
    transformation: Transformation,
    text: String,
}

impl Transformation {
    fn worded(self, text: impl Into<String>) -> Phrase {
        Phrase {
            transformation: self,
            text: text.into(),
        }
    }
}

const UNCHANGED: &str = "regenerated in its original order";

pub fn keeps_order(scop: &Scop, tree: &Tree, nest: LoopId) -> bool {
    describe(scop, tree, nest) == UNCHANGED
}

/// `nest` is the nest's outermost loop.
pub fn describe(scop: &Scop, tree: &Tree, nest: LoopId) -> String {
    let in_nest = scop
        .statement_ids()
        .filter(|&id| scop.nest_of(&scop.statements[id]) == Some(nest));
    let in_nest = in_nest
        .sorted_by_key(|&id| std::cmp::Reverse(scop.statements[id].loops.len()))
        .collect_vec();
    let shared_loops = |a: StmtId, b: StmtId| {
        let depth = |node: &&Tree| match node {
            Tree::Loop(_) => 1,
            Tree::Kernel(kernel) => kernel.band().len(),
            _ => 0,
        };
        tree.path(a)
            .iter()
            .take_while(|node| node.contains(b))
            .map(depth)
            .sum::<usize>()
    };
    let depth_in_source =
        |a: StmtId, b: StmtId| scop.statements[a].common_depth(&scop.statements[b]);
    let pairs = || {
        in_nest
            .iter()
            .flat_map(|&a| scop.statement_ids().map(move |b| (a, b)))
            .filter(|(a, b)| a != b)
    };
    let in_one_tile = |a: StmtId, b: StmtId| {
        tree.path(a)
            .iter()
            .any(|node| matches!(node, Tree::Tiles(_)) && node.contains(b))
    };
    let in_kernel = |id: StmtId| {
        tree.path(id)
            .iter()
            .any(|node| matches!(node, Tree::Kernel(_)))
    };
    let mut phrases = Vec::new();
    if pairs().any(|(a, b)| shared_loops(a, b) < depth_in_source(a, b)) {
        phrases.push(Transformation::Distribution.worded("distributed"));
    }
    if pairs().any(|(a, b)| {
        (shared_loops(a, b) > depth_in_source(a, b) && !in_kernel(a))
            || (depth_in_source(a, b) == 0 && in_one_tile(a, b))
    }) {
        phrases.push(Transformation::Fusion.worded("fused"));
    }
    for &id in &in_nest {
        phrases.extend(statement_phrases(scop, tree, id));
    }
    let text = phrases
        .into_iter()
        .unique_by(|phrase| phrase.transformation)
        .sorted_by_key(|phrase| phrase.transformation)
        .map(|phrase| phrase.text)
        .join(", ");
    if text.is_empty() {
        UNCHANGED.into()
    } else {
        text
    }
}

fn statement_phrases(scop: &Scop, tree: &Tree, id: StmtId) -> Vec<Phrase> {
    let counters = scop.statements[id].counters();
    let mut phrases = Vec::new();
    if scop.is_blocked(&scop.statements[id]) {
        phrases.push(Transformation::Unblocking.worded("unblocked"));
    }
    let mut order: Vec<Var> = Vec::new();
    let mut tiled_dims: Vec<&ScheduleDim> = Vec::new();
    for node in tree.path(id) {
        if node.is_threaded() {
            phrases.push(Transformation::Parallelization.worded("parallelized"));
        }
        match node {
            Tree::Loop(inner) => {
                order.extend(inner.schedule[&id].vars());
                match inner.mode {
                    Mode::Sequential => {}
                    Mode::Jammed { copies } => phrases.push(
                        Transformation::UnrollAndJam
                            .worded(format!("unrolled and jammed {copies} times")),
                    ),
                    Mode::Vector { lanes, .. } => phrases.push(
                        Transformation::Vectorization.worded(format!("vectorized {lanes} wide")),
                    ),
                }
            }
            Tree::Tiles(tiles) => {
                tiled_dims.extend(tiles.dims.iter().map(|dim| &dim.schedule));
                phrases.push(Transformation::Tiling.worded(format!(
                    "tiled {}",
                    tiles.dims.iter().map(|dim| dim.size).join("x")
                )));
            }
            Tree::Kernel(kernel) => {
                tiled_dims.extend(kernel.band());
                match &kernel.columns {
                    None => phrases.push(
                        Transformation::UnrollAndJam
                            .worded(format!("unrolled and jammed {} times", kernel.rows.size)),
                    ),
                    Some(columns) => phrases.extend([
                        Transformation::Tiling.worded(format!(
                            "tiled {}x{}",
                            columns.row_block, columns.depth_block
                        )),
                        Transformation::RegisterTiling.worded(format!(
                            "register-tiled {}x{}",
                            kernel.rows.size, columns.dim.size
                        )),
                        Transformation::Packing.worded("packed"),
                        Transformation::Vectorization
                            .worded(format!("vectorized {} wide", columns.lanes)),
                    ]),
                }
                break;
            }
            _ => {}
        }
    }
    if !counters.starts_with(&order) {
        phrases.push(Transformation::Interchange.worded("interchanged"));
    }
    if tiled_dims.iter().any(|schedule| {
        schedule[&id]
            .vars()
            .iter()
            .filter(|var| var.is_counter())
            .count()
            > 1
    }) {
        phrases.push(Transformation::Skewing.worded("skewed"));
    }
    phrases
}
