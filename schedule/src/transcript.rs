//! Finds the steps that lead from the source's order to a finished schedule.
//!
//! Statements keep the loops that they share in both, and are distributed apart elsewhere. Then each gets its own order
//! of loops, and nests are ordered and fused from the outside in. Tiles, kernels, vectors and threads follow from the
//! inside out. Each step is applied as it is found, so the next one sees the tree that it will meet.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use lory_scop::{Expr, Scop, StmtId};

use crate::names::{Affine, IteratorName, LoopName, StatementName};
use crate::plan::Tree;
use crate::schedule::Schedule;
use crate::script::Script;
use crate::steps::{
    Distribute, Fuse, MakeKernel, Nests, Order, Parallelize, Permute, Refusal, Require, Reverse,
    SizedDimension, Skew, Step, Tile, Unroll, Vectorize,
};
use crate::trees::{self, Around, first_statement};

struct Transcript<'a> {
    scop: &'a Scop,
    goal: &'a Schedule,
    /// For each statement, its loops in the goal.
    loops: Vec<Vec<Around<'a>>>,
    script: Script,
    current: Schedule,
}

/// The script that turns the source's order into `goal`. In `goal`, the loops around each statement must be a
/// triangular and unimodular function of its iterators.
pub fn transcribe(scop: &Scop, goal: &Schedule) -> Result<Script, Refusal> {
    let loops = (scop.statement_ids()).map(|id| trees::loops_around(scop, &goal.tree, id));
    let mut transcript = Transcript {
        scop,
        goal,
        loops: loops
            .collect::<Option<_>>()
            .ok_or("no steps lead to these loops")?,
        script: Script::default(),
        current: Schedule::of_source(scop),
    };
    transcript.distribute(&scop.statement_ids().collect_vec(), 0)?;
    for id in scop.statement_ids() {
        transcript.permute(id)?;
        transcript.reverse_and_skew(id)?;
    }
    transcript.order_and_fuse(&goal.tree, 0)?;
    transcript.refine(&goal.tree, 0)?;
    for requirement in goal.requirements.iter().unique() {
        transcript
            .script
            .0
            .push(Arc::new(Require(requirement.clone())));
    }
    Ok(transcript.script)
}

/// The loops and statements directly within `tree`, without its tiles and kernels.
fn nests(tree: &Rc<Tree>) -> Vec<&Rc<Tree>> {
    match **tree {
        Tree::Statement(_) | Tree::Loop(_) => vec![tree],
        _ => tree.children().iter().flat_map(nests).collect(),
    }
}

impl Transcript<'_> {
    fn take(&mut self, step: impl Step + 'static) -> Result<(), Refusal> {
        self.current = step.apply(self.scop, &self.current)?;
        self.script.0.push(Arc::new(step));
        Ok(())
    }

    /// The loop that the goal has at `depth` around `id`.
    fn name(&self, id: StmtId, depth: usize) -> LoopName {
        LoopName(StatementName(id), self.loops[id.0][depth].iterator)
    }

    fn current_loops(&self, id: StmtId) -> Vec<Around<'_>> {
        trees::loops_around(self.scop, &self.current.tree, id).expect("no step loses a loop's name")
    }

    /// Whether the goal only permutes the outermost `depth` loops of `id` among themselves.
    fn is_closed(&self, id: StmtId, depth: usize) -> bool {
        (self.loops[id.0][..depth].iter()).all(|one| one.iterator.0 < depth)
    }

    /// How many loops two statements can share all the way from the source to the goal.
    fn kept_depth(&self, a: StmtId, b: StmtId) -> usize {
        let pairs = self.loops[a.0].iter().zip(&self.loops[b.0]);
        let alike = pairs.take_while(|(x, y)| {
            Rc::ptr_eq(x.node, y.node)
                && x.iterator == y.iterator
                && x.inner.schedule[&a] == x.inner.schedule[&b]
        });
        let in_source = self.scop.statements[a].common_depth(&self.scop.statements[b]);
        let most = alike.count().min(in_source);
        (0..=most)
            .rfind(|&depth| self.is_closed(a, depth))
            .unwrap_or(0)
    }

    /// `group` shares `depth` loops.
    fn distribute(&mut self, group: &[StmtId], depth: usize) -> Result<(), Refusal> {
        let scop = self.scop;
        let next_loop = |id: &StmtId| scop.statements[*id].loops.get(depth);
        let runs = group.chunk_by(|a, b| next_loop(a) == next_loop(b));
        for run in runs.filter(|run| next_loop(&run[0]).is_some()) {
            let mut parts: Vec<Vec<StmtId>> = Vec::new();
            for &id in run {
                match parts
                    .iter_mut()
                    .find(|part| self.kept_depth(part[0], id) > depth)
                {
                    Some(part) => part.push(id),
                    None => parts.push(vec![id]),
                }
            }
            if parts.len() > 1 {
                self.take(Distribute {
                    at: LoopName(StatementName(run[0]), IteratorName(depth)),
                    groups: parts.iter().map(|part| StatementName::list(part)).collect(),
                })?;
            }
            (parts.iter()).try_for_each(|part| self.distribute(part, depth + 1))?;
        }
        Ok(())
    }

    fn permute(&mut self, id: StmtId) -> Result<(), Refusal> {
        let names = |loops: &[Around]| loops.iter().map(|one| one.iterator).collect_vec();
        let (current, wanted) = (names(&self.current_loops(id)), names(&self.loops[id.0]));
        let ends = (0..=wanted.len()).filter(|&depth| self.is_closed(id, depth));
        for (start, end) in ends.collect_vec().into_iter().tuple_windows() {
            if current[start..end] != wanted[start..end] {
                self.take(Permute {
                    statement: StatementName(id),
                    order: wanted[start..end].to_vec(),
                })?;
            }
        }
        Ok(())
    }

    fn reverse_and_skew(&mut self, id: StmtId) -> Result<(), Refusal> {
        let statement = &self.scop.statements[id];
        for depth in 0..statement.loops.len() {
            let at = self.name(id, depth);
            let wanted = self.loops[id.0][depth].inner.schedule[&id].clone();
            let current =
                |this: &Self| -> Expr { this.current_loops(id)[depth].inner.schedule[&id].clone() };
            let counter = statement.counters()[at.1.0];
            if current(self).coefficient(counter) != wanted.coefficient(counter) {
                self.take(Reverse(at))?;
            }
            let rest = wanted - current(self);
            if !rest.is_zero() {
                let by = Affine::of(statement, &rest);
                self.take(Skew { at, by })?;
            }
        }
        Ok(())
    }

    /// The statements of `goal` share `depth` loops by now.
    fn order_and_fuse(&mut self, goal: &Rc<Tree>, depth: usize) -> Result<(), Refusal> {
        let wanted = goal.statements();
        let Some(&first) = wanted.first() else {
            return Ok(());
        };
        let level = match depth.checked_sub(1) {
            Some(outer) => self.current_loops(first)[outer].inner.body.clone(),
            None => self.current.tree.clone(),
        };
        let present = trees::siblings(&level)
            .iter()
            .map(|nest| first_statement(nest));
        let present = present.collect_vec();
        let place = |id: &StmtId| wanted.iter().position(|other| other == id);
        let ordered = present.iter().copied().sorted_by_key(place).collect_vec();
        if ordered != present {
            self.take(Order(StatementName::list(&ordered)))?;
        }
        for nest in nests(goal) {
            let Tree::Loop(inner) = &**nest else { continue };
            let parts = ordered.iter().filter(|&&id| nest.contains(id));
            let parts = parts.map(|&id| self.name(id, depth)).collect_vec();
            if parts.len() > 1 {
                self.take(Fuse(parts))?;
            }
            self.order_and_fuse(&inner.body, depth + 1)?;
        }
        Ok(())
    }

    /// `node` lies in `depth` loops of the goal.
    fn refine(&mut self, node: &Tree, depth: usize) -> Result<(), Refusal> {
        let is_loop = matches!(node, Tree::Loop(_));
        for child in node.children() {
            self.refine(child, depth + usize::from(is_loop))?;
        }
        let (scop, all) = (self.scop, node.statements());
        let Some(&first) = all.first() else {
            return Ok(());
        };
        let nests = Nests {
            statements: StatementName::list(&all),
            inside: depth.checked_sub(1).map(|outer| self.name(first, outer).1),
        };
        let own_loop = is_loop.then(|| self.name(first, depth));
        match (node, own_loop) {
            (Tree::Loop(inner), Some(at)) => {
                let (lanes, copies) = inner.mode.lanes_and_copies();
                if lanes > 1 {
                    self.take(Vectorize { at, lanes })?;
                }
                if copies > 1 {
                    self.take(Unroll { at, copies })?;
                }
            }
            (Tree::Tiles(tiles), _) => {
                let dims = tiles
                    .dims
                    .iter()
                    .map(|dim| SizedDimension::of(scop, &all, dim));
                let dims = dims.collect();
                self.take(Tile { nests, dims })?;
            }
            (Tree::Kernel(kernel), _) => self.take(MakeKernel::of(scop, nests, kernel))?,
            _ => {}
        }
        let (name, iterator) = (StatementName(first), own_loop.map(|at| at.1));
        let threads = self.goal.threads.get(&first);
        let step = threads.and_then(|threads| Parallelize::of(node, name, iterator, threads));
        step.map_or(Ok(()), |step| self.take(step))
    }
}
