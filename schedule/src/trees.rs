//! Finding nodes in a schedule tree, and putting others in their place. No sequence lies directly in another, or has
//! one child.

use std::rc::Rc;

use itertools::Itertools;
use lory_scop::{Scop, StmtId, Var};

use crate::names::{IteratorName, LoopName, StatementName};
use crate::plan::{Kernel, Loop, ScheduleDim, Tiles, Tree};
use crate::steps::Refusal;

/// The children of a sequence, or else the node itself.
pub fn siblings(tree: &Rc<Tree>) -> &[Rc<Tree>] {
    match &**tree {
        Tree::Sequence(children) => children,
        _ => std::slice::from_ref(tree),
    }
}

pub fn sequence(parts: impl IntoIterator<Item = Rc<Tree>>) -> Rc<Tree> {
    let flat = (parts.into_iter()).flat_map(|part| siblings(&part).to_vec());
    (flat.exactly_one()).unwrap_or_else(|several| Rc::new(Tree::Sequence(several.collect())))
}

pub fn first_statement(tree: &Tree) -> StmtId {
    match tree {
        Tree::Statement(id) => *id,
        _ => first_statement(&tree.children()[0]),
    }
}

/// The nodes from the root down to `id`.
pub fn path(tree: &Rc<Tree>, id: StmtId) -> impl Iterator<Item = &Rc<Tree>> {
    std::iter::successors(Some(tree), move |node| {
        node.children().iter().find(|child| child.contains(id))
    })
}

/// A loop around a statement.
#[derive(Clone, Copy)]
pub struct Around<'t> {
    pub node: &'t Rc<Tree>,
    pub inner: &'t Loop,
    /// The statement's iterator that names it.
    pub iterator: IteratorName,
}

/// The loops around `id`, outermost first. A skewed one is named by the iterator that the others do not give: of
/// `i0 + i1` and `-i1`, the first runs along `i0`. Nothing if that does not name each loop.
pub fn loops_around<'t>(scop: &Scop, tree: &'t Rc<Tree>, id: StmtId) -> Option<Vec<Around<'t>>> {
    let as_loop = |node: &'t Rc<Tree>| match &**node {
        Tree::Loop(inner) => Some((node, inner)),
        _ => None,
    };
    let loops = path(tree, id).filter_map(as_loop).collect_vec();
    let counters = scop.statements[id].counters();
    let mut names: Vec<Option<IteratorName>> = vec![None; loops.len()];
    for _ in &loops {
        let is_free = |&depth: &usize| !names.contains(&Some(IteratorName(depth)));
        let (index, depth) = (0..loops.len()).find_map(|index| {
            let expr = &loops[index].1.schedule[&id];
            let used = counters.iter().positions(|&var: &Var| expr.uses(var));
            let depth = used.filter(is_free).exactly_one().ok()?;
            (names[index].is_none() && expr.coefficient(counters[depth]).abs() == 1)
                .then_some((index, depth))
        })?;
        names[index] = Some(IteratorName(depth));
    }
    let around = |((node, inner), iterator)| Around {
        node,
        inner,
        iterator,
    };
    Some(
        (loops
            .into_iter()
            .zip(names.into_iter().flatten())
            .map(around))
        .collect(),
    )
}

pub fn find_loop<'t>(
    scop: &Scop,
    tree: &'t Rc<Tree>,
    name: LoopName,
) -> Result<Around<'t>, Refusal> {
    let LoopName(statement, iterator) = name;
    iterator.counter(scop, statement)?;
    let loops = loops_around(scop, tree, statement.0).unwrap_or_default();
    let found = loops.into_iter().find(|one| one.iterator == iterator);
    found.ok_or_else(|| format!("no loop runs along {name}").into())
}

/// `tree` with `new` in the place of `old`, which is one of its nodes.
pub fn replaced(tree: &Rc<Tree>, old: &Rc<Tree>, new: Rc<Tree>) -> Rc<Tree> {
    if Rc::ptr_eq(tree, old) {
        return new;
    }
    let id = first_statement(old);
    let within = |child: &Rc<Tree>| match child.contains(id) {
        true => replaced(child, old, new.clone()),
        false => child.clone(),
    };
    with_body(tree, sequence(tree.children().iter().map(within)))
}

/// The same node around `body`.
pub fn with_body(node: &Tree, body: Rc<Tree>) -> Rc<Tree> {
    Rc::new(match node.clone() {
        Tree::Statement(_) | Tree::Sequence(_) => return body,
        Tree::Loop(inner) => Tree::Loop(Loop { body, ..inner }),
        Tree::Tiles(tiles) => Tree::Tiles(Tiles { body, ..tiles }),
        Tree::Kernel(kernel) => Tree::Kernel(Kernel {
            edge: body,
            ..kernel
        }),
    })
}

/// The loops of `tree` for some of its statements. It holds no tiles and no kernel.
pub fn restricted(tree: &Rc<Tree>, kept: &[StmtId]) -> Option<Rc<Tree>> {
    let children = (tree.children().iter()).filter_map(|child| restricted(child, kept));
    let children = children.collect_vec();
    match &**tree {
        Tree::Statement(id) => kept.contains(id).then(|| tree.clone()),
        _ if children.is_empty() => None,
        Tree::Loop(inner) => {
            let mut schedule = inner.schedule.clone();
            schedule.retain(|id, _| kept.contains(id));
            Some(Rc::new(Tree::Loop(Loop {
                schedule,
                body: sequence(children),
                ..*inner
            })))
        }
        _ => Some(sequence(children)),
    }
}

/// Refuses a `node` that holds or lies within tiles, a kernel or threads. Rearranging its loops would invalidate them.
pub fn require_plain_loops(root: &Rc<Tree>, node: &Rc<Tree>) -> Result<(), Refusal> {
    let is_fixed =
        |node: &Tree| matches!(node, Tree::Tiles(_) | Tree::Kernel(_)) || node.is_threaded();
    let mut above = path(root, first_statement(node)).take_while(|one| !Rc::ptr_eq(one, node));
    if node.any(&is_fixed) || above.any(|one| is_fixed(one)) {
        return Err("loops must be rearranged before they get tiles, a kernel or threads".into());
    }
    Ok(())
}

/// Neighbouring nodes, which a step puts under a new one.
pub struct Run<'t> {
    /// The sequence that they are children of, or else the only one of them.
    parent: &'t Rc<Tree>,
    range: std::ops::Range<usize>,
    /// The dimensions of the loops around them, outermost first.
    pub outer: Vec<&'t ScheduleDim>,
}

impl<'t> Run<'t> {
    /// The adjacent nodes that hold exactly `statements`. They lie directly in the first statement's loop along
    /// `inside`, or outside all loops if `inside` is `None`.
    pub fn find(
        scop: &Scop,
        tree: &'t Rc<Tree>,
        statements: &[StatementName],
        inside: Option<IteratorName>,
    ) -> Result<Run<'t>, Refusal> {
        let wanted = StatementName::ids(statements, scop)?;
        let around =
            inside.map(|iterator| find_loop(scop, tree, LoopName(statements[0], iterator)));
        let start = (around.transpose()?).map_or(tree, |around| &around.inner.body);
        let above = path(tree, wanted[0]).take_while(|node| !Rc::ptr_eq(node, start));
        let outer = above.filter_map(|node| match &**node {
            Tree::Loop(inner) => Some(&inner.schedule),
            _ => None,
        });
        let outer = outer.collect_vec();
        for parent in path(start, wanted[0]) {
            let nodes = siblings(parent);
            let holding = nodes
                .iter()
                .positions(|node| wanted.iter().any(|&id| node.contains(id)));
            let (first, last) = holding.minmax().into_option().expect("one is on the path");
            let held = nodes[first..=last]
                .iter()
                .flat_map(|node| node.statements());
            if held.sorted().eq(wanted.iter().copied().sorted()) {
                let range = first..last + 1;
                return Ok(Run {
                    parent,
                    range,
                    outer,
                });
            }
            if matches!(**parent, Tree::Loop(_)) {
                break;
            }
        }
        let names = statements.iter().format(" ");
        Err(format!("no neighbouring nests there hold just {names}").into())
    }

    pub fn body(&self) -> Rc<Tree> {
        sequence(siblings(self.parent)[self.range.clone()].iter().cloned())
    }

    /// `tree` with `new` in the place of the nodes.
    pub fn replaced_in(&self, tree: &Rc<Tree>, new: Tree) -> Rc<Tree> {
        let mut nodes = siblings(self.parent).to_vec();
        nodes.splice(self.range.clone(), [Rc::new(new)]);
        replaced(tree, self.parent, sequence(nodes))
    }
}
