//! Has isl scan the loops of a plan. Tiles and kernels appear to it as single statements, whose insides
//! are scanned apart: isl is slow on the many dimensions of a whole tiled schedule.

use std::collections::{BTreeMap, BTreeSet};

use isl::{
    AstBuild, AstLoopType, AstNode, AstNodeType, AstOp, Error, Id, IdList, MultiUnionPwAff, Result,
    Schedule, Set, UnionPwAff, UnionSet,
};
use itertools::Itertools;
use lory_scop::plan::{Loop, Mode, Tree};
use lory_scop::{Cond, Expr, LocalId, Statement, StmtId, Var};

use super::Builder;
use super::scope::Scope;
use crate::code::{Code, For, Parallelism, Run};

/// What isl takes for a statement.
struct Leaf<'t> {
    tree: &'t Tree,
    domain: Set,
    dims: Vec<Var>,
    /// The loops of this scan around it, and the value of each.
    loops: Vec<&'t Loop>,
    schedule: Vec<Expr>,
}

struct Scan<'t, 's> {
    leaves: BTreeMap<String, Leaf<'t>>,
    outer: Scope<'s>,
    /// With the loop variables of this scan declared.
    names: Scope<'s>,
}

impl<'a> Builder<'a> {
    pub(super) fn scan(&mut self, tree: &Tree, scope: &Scope<'a>) -> Result<Code> {
        let mut leaves = BTreeMap::new();
        let Some((schedule, _)) = self.schedule(tree, scope, &mut Vec::new(), &mut leaves)? else {
            return Ok(Code::NOTHING);
        };
        let depth = leaves
            .values()
            .map(|leaf| leaf.loops.len())
            .max()
            .unwrap_or(0);
        let (mut names, mut iterators) = (scope.clone(), IdList::alloc(scope.spaces.ctx(), depth)?);
        for _ in 0..depth {
            iterators = iterators.add(Id::new(
                scope.spaces.ctx(),
                &format!("c{}", names.new_local()?.0),
            )?)?;
        }
        let node = AstBuild::from_context(scope.context()?)?
            .set_iterators(iterators)?
            .node_from_schedule(schedule)?;
        let scan = Scan {
            leaves,
            outer: scope.clone(),
            names,
        };
        Ok(self.convert(&node, &scan, &Cond::TRUE)?.0)
    }

    /// Also returns the names of the leaves.
    fn schedule<'t>(
        &self,
        tree: &'t Tree,
        scope: &Scope,
        loops: &mut Vec<&'t Loop>,
        leaves: &mut BTreeMap<String, Leaf<'t>>,
    ) -> Result<Option<(Schedule, Vec<String>)>> {
        match tree {
            Tree::Sequence(parts) => {
                let parts: Vec<_> = parts
                    .iter()
                    .map(|part| self.schedule(part, scope, loops, leaves))
                    .try_collect()?;
                let mut parts = parts.into_iter().flatten();
                parts
                    .next()
                    .map(|first| {
                        parts.try_fold(first, |all, next| {
                            Ok((all.0.sequence(next.0)?, [all.1, next.1].concat()))
                        })
                    })
                    .transpose()
            }
            Tree::Loop(inner) => {
                loops.push(inner);
                let body = self.schedule(&inner.body, scope, loops, leaves)?;
                loops.pop();
                let Some((body, names)) = body else {
                    return Ok(None);
                };
                let dim_of = |leaf: &Leaf| {
                    UnionPwAff::from_pw_aff(scope.spaces.function(
                        &leaf.domain.get_space()?,
                        &leaf.dims,
                        &leaf.schedule[loops.len()],
                    )?)
                };
                let dim = names[1..]
                    .iter()
                    .try_fold(dim_of(&leaves[&names[0]])?, |all, name| {
                        all.union_add(dim_of(&leaves[name])?)
                    })?;
                let band = body
                    .insert_partial_schedule(MultiUnionPwAff::from_union_pw_aff(dim)?)?
                    .get_root()?
                    .child(0)?;
                // Guards in place of copies of the statements.
                Ok(Some((
                    band.band_member_set_ast_loop_type(0, AstLoopType::Atomic)?
                        .get_schedule()?,
                    names,
                )))
            }
            _ => {
                let (name, leaf) = self.leaf(tree, scope, loops, leaves.len())?;
                let schedule = Schedule::from_domain(UnionSet::from_set(&leaf.domain)?)?;
                leaves.insert(name.clone(), leaf);
                Ok(Some((schedule, vec![name])))
            }
        }
    }

    fn leaf<'t>(
        &self,
        tree: &'t Tree,
        scope: &Scope,
        loops: &[&'t Loop],
        number: usize,
    ) -> Result<(String, Leaf<'t>)> {
        let schedule_of = |id: StmtId| {
            loops
                .iter()
                .map(|planned| planned.schedule[&id].clone())
                .collect_vec()
        };
        if let Tree::Statement(id) = *tree {
            let statement = &self.scop.statements[id];
            return Ok((
                statement.name.clone(),
                Leaf {
                    tree,
                    domain: scope.domain(id)?,
                    dims: statement.counters(),
                    loops: loops.to_vec(),
                    schedule: schedule_of(id),
                },
            ));
        }
        // More iterations than needed do no harm, since the code inside has its own bounds.
        let mut domain = scope.spaces.universe(loops.len())?;
        if !loops.is_empty() {
            let image = |id: StmtId| {
                scope
                    .spaces
                    .relation(
                        &scope.domain(id)?,
                        &self.scop.statements[id].counters(),
                        &schedule_of(id),
                    )?
                    .range()
            };
            let images = tree
                .statements()
                .into_iter()
                .try_fold(Set::empty(domain.get_space()?)?, |all, id| {
                    all.union(image(id)?)
                })?;
            domain = images.remove_divs()?.coalesce()?;
        }
        let (name, dims) = (
            format!("Block{number}"),
            (0..loops.len()).map(Var::Symbol).collect_vec(),
        );
        let schedule = dims.iter().map(|&dim| dim.into()).collect();
        Ok((
            name.clone(),
            Leaf {
                tree,
                domain: domain.set_tuple_name(&name)?,
                dims,
                loops: loops.to_vec(),
                schedule,
            },
        ))
    }

    /// `known` holds at `node`. Also returns the names of the leaves under it.
    fn convert(
        &mut self,
        node: &AstNode,
        scan: &Scan<'_, 'a>,
        known: &Cond,
    ) -> Result<(Code, Vec<String>)> {
        let spaces = &scan.names.spaces;
        match node.get_type()? {
            AstNodeType::Block => {
                let children = node.block_get_children()?.to_vec()?;
                let (parts, names): (Vec<Code>, Vec<_>) = children
                    .iter()
                    .map(|child| self.convert(child, scan, known))
                    .collect::<Result<_>>()?;
                Ok((Code::block(parts), names.concat()))
            }
            AstNodeType::If => {
                let condition = spaces.ast_condition(&node.if_get_cond()?)?;
                let (then, names) = self.convert(
                    &node.if_get_then_node()?,
                    scan,
                    &known.clone().and(condition.clone()),
                )?;
                let (otherwise, more) = if node.if_has_else_node()? {
                    self.convert(&node.if_get_else_node()?, scan, known)?
                } else {
                    (Code::NOTHING, Vec::new())
                };
                Ok((
                    Code::either(condition, then, otherwise),
                    [names, more].concat(),
                ))
            }
            AstNodeType::For => self.convert_loop(node, scan, known),
            AstNodeType::User => {
                let call = node.user_get_expr()?;
                let name = call
                    .op_get_arg(0)?
                    .get_id()?
                    .get_name()?
                    .unwrap_or_default();
                let values = (1..call.op_get_n_arg()?)
                    .map(|position| spaces.ast_expr(&call.op_get_arg(position)?))
                    .try_collect()?;
                Ok((
                    self.convert_leaf(&scan.leaves[&name], values, &scan.outer, known)?,
                    vec![name],
                ))
            }
            AstNodeType::Mark => Err(Error::Failed("the schedule has no marks".into())),
        }
    }

    fn convert_loop(
        &mut self,
        node: &AstNode,
        scan: &Scan<'_, 'a>,
        known: &Cond,
    ) -> Result<(Code, Vec<String>)> {
        let spaces = &scan.names.spaces;
        let Some(Var::Local(var)) = spaces.ast_expr(&node.for_get_iterator()?)?.as_var() else {
            return Err(Error::Failed("a loop has no variable".into()));
        };
        let (first, test) = (
            spaces.ast_expr(&node.for_get_init()?)?,
            node.for_get_cond()?,
        );
        let last =
            spaces.ast_expr(&test.op_get_arg(1)?)? - i128::from(test.op_get_type()? == AstOp::Lt);
        let step = node.for_get_inc()?.get_val()?.to_i64()?.into();
        let bounds = Cond::between(&first, &var.into(), &last);
        let (body, names) =
            self.convert(&node.for_get_body()?, scan, &known.clone().and(bounds))?;
        let (leaf, depth) = (&scan.leaves[&names[0]], var.0 - scan.outer.locals);
        let planned = leaf.loops[depth];
        // isl may move a statement of the first or last iteration out of the loop. A register that it
        // shares with the rest must then outlive an iteration, so the iterations must run one by one.
        let inside = names
            .iter()
            .flat_map(|name| scan.leaves[name].tree.statements())
            .collect_vec();
        let mut registers = self
            .storage
            .private_registers(self.scop, &[&planned.schedule]);
        registers.retain(|(_, users)| users.iter().any(|id| inside.contains(id)));
        let (private, crossing): (Vec<_>, Vec<_>) = registers
            .into_iter()
            .partition(|(_, users)| users.iter().all(|id| inside.contains(id)));
        let is_whole = crossing.is_empty();
        let parallelism = match is_whole {
            true => self.parallelisms[&(leaf.tree.statements()[0], scan.outer.frame.len() + depth)],
            false => Parallelism::None,
        };
        let is_unsafe_jam = matches!(planned.mode, Mode::Jammed { .. })
            && parallelism != Parallelism::Full
            && !mirrors(&body, &planned.body);
        let mode = if is_unsafe_jam || !is_whole {
            Mode::Sequential
        } else {
            planned.mode
        };
        let body = Code::declare(private.into_iter().map(|(id, _)| id).collect(), body);
        let inner = For {
            mode,
            parallelism,
            threads: (planned.threads
                && is_whole
                && !self.storage.splits_per_thread_array(self.scop, &inside))
            .then(|| self.sharing[&leaf.tree.statements()[0]].clone()),
            is_final: false,
            schedule: planned.schedule.clone(),
            ..For::new(var, first, last, step, body)
        };
        Ok((inner.into(), names))
    }

    fn convert_leaf(
        &mut self,
        leaf: &Leaf,
        values: Vec<Expr>,
        outer: &Scope<'a>,
        known: &Cond,
    ) -> Result<Code> {
        if let Tree::Statement(id) = *leaf.tree {
            return Ok(Code::Run(self.instance(id, values, 1)));
        }
        let (mut scope, mut parts) = (outer.clone(), Vec::new());
        let vars: Vec<LocalId> = leaf.loops.iter().map(|_| scope.new_local()).try_collect()?;
        scope.learn(known.clone());
        for ((planned, value), var) in leaf.loops.iter().zip(values).zip(vars) {
            // isl leaves out a loop of one iteration. Where the loop exists, a guard has fixed its variable.
            if value != var.into() && !known.uses(Var::Local(var)) {
                parts.push(Code::Let(var, value));
            }
            scope.narrow(&leaf.tree.statements(), &planned.schedule, var, var);
            scope.frame.push(var.into());
        }
        parts.push(match leaf.tree {
            Tree::Tiles(tiles) => self.tiles(tiles, scope)?,
            Tree::Kernel(kernel) => self.kernel(kernel, scope)?,
            _ => unreachable!("other nodes are no leaves"),
        });
        Ok(Code::block(parts))
    }

    pub(super) fn instance(&self, id: StmtId, values: Vec<Expr>, lanes: u32) -> Run {
        let statement: &Statement = &self.scop.statements[id];
        let counters = statement.counters();
        let placed = |expr: &Expr| {
            expr.substitute(&|var| {
                Some(values[counters.iter().position(|&counter| counter == var)?].clone())
            })
        };
        let place = |access: &_| {
            self.storage
                .place(&statement.accesses[*access])
                .map(&placed)
        };
        let body = statement
            .body
            .iter()
            .map(|node| node.map(place, placed, |id| id))
            .collect();
        Run {
            instance: values,
            ..Run::new(id, body, lanes)
        }
    }
}

/// Whether isl has neither split nor removed a loop of `planned`. Jamming dependent iterations is only
/// proved for the loops as planned.
fn mirrors(code: &Code, planned: &Tree) -> bool {
    #[derive(PartialEq)]
    enum Token {
        Open(i128),
        Close,
        Statement(StmtId),
    }
    fn of_code(code: &Code) -> Vec<Token> {
        let inside = code.children().into_iter().flat_map(of_code);
        match code {
            Code::Run(run) => vec![Token::Statement(run.statement)],
            Code::For(inner) => [Token::Open(inner.step)]
                .into_iter()
                .chain(inside)
                .chain([Token::Close])
                .collect(),
            _ => inside.collect(),
        }
    }
    fn of_plan(tree: &Tree, present: &BTreeSet<StmtId>) -> Vec<Token> {
        let inside = tree
            .children()
            .iter()
            .flat_map(|child| of_plan(child, present))
            .collect_vec();
        match tree {
            Tree::Statement(id) if present.contains(id) => vec![Token::Statement(*id)],
            Tree::Loop(_) if !inside.is_empty() => [Token::Open(1)]
                .into_iter()
                .chain(inside)
                .chain([Token::Close])
                .collect(),
            _ => inside,
        }
    }
    of_code(code) == of_plan(planned, &code.runs().map(|run| run.statement).collect())
}
