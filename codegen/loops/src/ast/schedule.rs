//! Turns the plain loops of a plan into an isl schedule. Tiles and kernels appear in it as single statements,
//! whose insides are scanned apart: isl is slow on the many dimensions of a whole tiled schedule.

use std::collections::BTreeMap;

use isl::{AstLoopType, MultiUnionPwAff, Result, Schedule, Set, UnionPwAff, UnionSet};
use itertools::Itertools;
use lory_schedule::plan::{Loop, Tree};
use lory_scop::{Expr, Scop, StmtId, Var};

use super::scope::Scope;

/// A statement of the isl schedule: one of the model's, or a whole band of tiles or a kernel.
pub struct Leaf<'t> {
    pub tree: &'t Tree,
    /// The loops of this schedule around it.
    pub loops: Vec<&'t Loop>,
    domain: Set,
    dims: Vec<Var>,
    /// The value of each of `loops`, in terms of `dims`.
    schedule: Vec<Expr>,
}

/// By the names that isl knows them by.
pub type Leaves<'t> = BTreeMap<String, Leaf<'t>>;

/// Nothing if `tree` has no statement.
pub fn isl_schedule<'t>(
    scop: &Scop,
    tree: &'t Tree,
    scope: &Scope,
) -> Result<Option<(Schedule, Leaves<'t>)>> {
    let mut translator = Translator {
        scop,
        scope,
        loops: Vec::new(),
        leaves: Leaves::new(),
    };
    let whole = translator.subtree(tree)?;
    Ok(whole.map(|whole| (whole.schedule, translator.leaves)))
}

struct Translator<'t, 's> {
    scop: &'s Scop,
    scope: &'s Scope<'s>,
    /// Those around the current node.
    loops: Vec<&'t Loop>,
    leaves: Leaves<'t>,
}

struct Subtree {
    schedule: Schedule,
    leaves: Vec<String>,
}

impl<'t> Translator<'t, '_> {
    fn subtree(&mut self, tree: &'t Tree) -> Result<Option<Subtree>> {
        match tree {
            Tree::Sequence(children) => {
                let children: Vec<_> = children
                    .iter()
                    .map(|child| self.subtree(child))
                    .try_collect()?;
                let mut children = children.into_iter().flatten();
                let append = |all: Subtree, next: Subtree| {
                    Ok(Subtree {
                        schedule: all.schedule.sequence(next.schedule)?,
                        leaves: [all.leaves, next.leaves].concat(),
                    })
                };
                let first = children.next();
                first
                    .map(|first| children.try_fold(first, append))
                    .transpose()
            }
            Tree::Loop(inner) => {
                self.loops.push(inner);
                let body = self.subtree(&inner.body)?;
                self.loops.pop();
                body.map(|body| self.band_around(body)).transpose()
            }
            _ => {
                let (name, leaf) = match *tree {
                    Tree::Statement(id) => self.statement(tree, id)?,
                    _ => self.block(tree)?,
                };
                let schedule = Schedule::from_domain(UnionSet::from_set(&leaf.domain)?)?;
                self.leaves.insert(name.clone(), leaf);
                Ok(Some(Subtree {
                    schedule,
                    leaves: vec![name],
                }))
            }
        }
    }

    fn band_around(&self, Subtree { schedule, leaves }: Subtree) -> Result<Subtree> {
        let dim_of = |name: &String| {
            let leaf = &self.leaves[name];
            UnionPwAff::from_pw_aff(self.scope.spaces.function(
                &leaf.domain.get_space()?,
                &leaf.dims,
                &leaf.schedule[self.loops.len()],
            )?)
        };
        let dim = leaves[1..]
            .iter()
            .try_fold(dim_of(&leaves[0])?, |all, name| {
                all.union_add(dim_of(name)?)
            })?;
        let band = schedule
            .insert_partial_schedule(MultiUnionPwAff::from_union_pw_aff(dim)?)?
            .get_root()?
            .child(0)?;
        // An atomic loop has guards in place of copies of the statements.
        let schedule = band
            .band_member_set_ast_loop_type(0, AstLoopType::Atomic)?
            .get_schedule()?;
        Ok(Subtree { schedule, leaves })
    }

    fn schedule_of(&self, id: StmtId) -> Vec<Expr> {
        let dims = self.loops.iter().map(|planned| &planned.schedule);
        dims.map(|dim| dim[&id].clone()).collect()
    }

    fn statement(&self, tree: &'t Tree, id: StmtId) -> Result<(String, Leaf<'t>)> {
        let statement = &self.scop.statements[id];
        let leaf = Leaf {
            tree,
            loops: self.loops.clone(),
            domain: self.scope.domain(id)?,
            dims: statement.counters(),
            schedule: self.schedule_of(id),
        };
        Ok((statement.name.clone(), leaf))
    }

    /// Tiles or a kernel, with an instance for each iteration of the loops around. More iterations than needed
    /// do no harm, since the code inside has its own bounds.
    fn block(&self, tree: &'t Tree) -> Result<(String, Leaf<'t>)> {
        let spaces = &self.scope.spaces;
        let mut domain = spaces.universe(self.loops.len())?;
        if !self.loops.is_empty() {
            let mut images = Set::empty(domain.get_space()?)?;
            for id in tree.statements() {
                let counters = self.scop.statements[id].counters();
                let schedule =
                    spaces.relation(&self.scope.domain(id)?, &counters, &self.schedule_of(id))?;
                images = images.union(schedule.range()?)?;
            }
            domain = images.remove_divs()?.coalesce()?;
        }
        let name = format!("Block{}", self.leaves.len());
        let dims = (0..self.loops.len()).map(Var::Symbol).collect_vec();
        let leaf = Leaf {
            tree,
            loops: self.loops.clone(),
            domain: domain.set_tuple_name(&name)?,
            schedule: dims.iter().map(|&dim| dim.into()).collect(),
            dims,
        };
        Ok((name, leaf))
    }
}
