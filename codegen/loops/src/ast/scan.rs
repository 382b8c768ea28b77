//! Has isl scan the plain loops of a plan, and converts its AST into Lory's.

use std::collections::BTreeSet;

use isl::{AstBuild, AstNode, AstNodeType, AstOp, Error, Id, IdList, Result};
use itertools::Itertools;
use lory_schedule::plan::{Mode, Tree};
use lory_scop::{Cond, Expr, LocalId, Spaces, StmtId, Var};

use super::builder::Builder;
use super::hull::without_idle_ends;
use super::kernel::kernel_loops;
use super::schedule::{Leaf, Leaves, isl_schedule};
use super::scope::Scope;
use super::tiles::tile_loops;
use super::tree::{Code, For, OnThreads, Parallelism, Planned, Scans};

pub fn scan<'a>(builder: &mut Builder<'a>, tree: &Tree, scope: &Scope<'a>) -> Result<Code> {
    let Some((schedule, leaves)) = isl_schedule(builder.scop, tree, scope)? else {
        return Ok(Code::NOTHING);
    };
    let depth = leaves.values().map(|leaf| leaf.loops.len()).max();
    let depth = depth.unwrap_or(0);
    let (ctx, mut inside) = (scope.spaces.ctx(), scope.clone());
    let mut iterators = IdList::alloc(ctx, depth)?;
    for _ in 0..depth {
        iterators = iterators.add(Id::new(ctx, &format!("c{}", inside.new_local()?.0))?)?;
    }
    let node = AstBuild::from_context(scope.context()?)?
        .set_iterators(iterators)?
        .node_from_schedule(schedule)?;
    let mut converter = Converter {
        builder,
        leaves: &leaves,
        outer: scope,
        spaces: &inside.spaces,
    };
    Ok(converter.node(&node, &Cond::TRUE)?.0)
}

struct Converter<'c, 'a> {
    builder: &'c mut Builder<'a>,
    leaves: &'c Leaves<'c>,
    outer: &'c Scope<'a>,
    /// With the loop variables of this scan declared.
    spaces: &'c Spaces,
}

impl<'c> Converter<'c, '_> {
    /// `known` holds at `node`. Also returns the leaves under it.
    fn node(&mut self, node: &AstNode, known: &Cond) -> Result<(Code, Vec<&'c Leaf<'c>>)> {
        match node.get_type()? {
            AstNodeType::Block => {
                let children = node.block_get_children()?.to_vec()?;
                let (children, leaves): (Vec<Code>, Vec<_>) = children
                    .iter()
                    .map(|child| self.node(child, known))
                    .collect::<Result<_>>()?;
                Ok((Code::block(children), leaves.concat()))
            }
            AstNodeType::If => {
                let condition = self.spaces.ast_condition(&node.if_get_cond()?)?;
                let inside = known.clone().and(condition.clone());
                let (then, leaves) = self.node(&node.if_get_then_node()?, &inside)?;
                let (otherwise, more) = if node.if_has_else_node()? {
                    self.node(&node.if_get_else_node()?, known)?
                } else {
                    (Code::NOTHING, Vec::new())
                };
                let code = Code::either(condition, then, otherwise);
                Ok((code, [leaves, more].concat()))
            }
            AstNodeType::For => self.for_node(node, known),
            AstNodeType::User => {
                let call = node.user_get_expr()?;
                let name = call.op_get_arg(0)?.get_id()?.get_name()?;
                let leaf = &self.leaves[&name.unwrap_or_default()];
                let values = (1..call.op_get_n_arg()?)
                    .map(|position| self.spaces.ast_expr(&call.op_get_arg(position)?))
                    .try_collect()?;
                Ok((self.leaf(leaf, values, known)?, vec![leaf]))
            }
            AstNodeType::Mark => Err(Error::Failed("the schedule has no marks".into())),
        }
    }

    fn for_node(&mut self, node: &AstNode, known: &Cond) -> Result<(Code, Vec<&'c Leaf<'c>>)> {
        let spaces = self.spaces;
        let Some(Var::Local(var)) = spaces.ast_expr(&node.for_get_iterator()?)?.as_var() else {
            return Err(Error::Failed("a loop has no variable".into()));
        };
        let first = spaces.ast_expr(&node.for_get_init()?)?;
        let test = node.for_get_cond()?;
        let last =
            spaces.ast_expr(&test.op_get_arg(1)?)? - i128::from(test.op_get_type()? == AstOp::Lt);
        let step = node.for_get_inc()?.get_val()?.to_i64()?.into();
        let bounds = Cond::between(&first, &var.into(), &last);
        let (body, leaves) = self.node(&node.for_get_body()?, &known.clone().and(bounds))?;
        let inner = without_idle_ends(For::new(var, first, last, step, body), known);
        Ok((self.as_planned(inner, &leaves).into(), leaves))
    }

    /// Gives a loop around `leaves` its private registers, and the plan's mode and threads as far as they
    /// suit what isl has made of it.
    fn as_planned(&self, inner: For, leaves: &[&Leaf]) -> For {
        let Builder {
            scop,
            plan,
            placement,
            ..
        } = &*self.builder;
        let depth = inner.var.0 - self.outer.locals;
        let planned = leaves[0].loops[depth];
        let inside = leaves
            .iter()
            .flat_map(|leaf| leaf.tree.statements())
            .collect_vec();
        // isl may move a statement of the first or last iteration out of the loop. A register that it
        // shares with the rest must then outlive an iteration, so the iterations must run one by one.
        let mut registers = placement.private_registers(scop, &[&planned.schedule]);
        registers.retain(|(_, users)| users.iter().any(|id| inside.contains(id)));
        let (private, crossing): (Vec<_>, Vec<_>) = registers
            .into_iter()
            .partition(|(_, users)| users.iter().all(|id| inside.contains(id)));
        let is_whole = crossing.is_empty();
        let parallelism = if is_whole {
            self.builder.parallelisms[&(inside[0], self.outer.frame.len() + depth)]
        } else {
            Parallelism::None
        };
        let is_unsafe_jam = matches!(planned.mode, Mode::Jammed { .. })
            && parallelism != Parallelism::Full
            && !mirrors(&inner.body, &planned.body);
        let has_threads =
            planned.threads && is_whole && !placement.splits_per_thread_array(scop, &inside);
        let notes = Planned {
            scans: Scans::Points(planned.schedule.clone()),
            mode: if is_unsafe_jam || !is_whole {
                Mode::Sequential
            } else {
                planned.mode
            },
            parallelism,
            threads: has_threads.then(|| OnThreads {
                partials: (plan.partials().filter(|&id| planned.body.contains(id))).collect(),
                ..(&plan.sharing[&inside[0]]).into()
            }),
            is_final: false,
        };
        let private = private.into_iter().map(|(id, _)| id).collect();
        For {
            notes,
            body: Code::declare(private, inner.body),
            ..inner
        }
    }

    fn leaf(&mut self, leaf: &Leaf, values: Vec<Expr>, known: &Cond) -> Result<Code> {
        if let Tree::Statement(id) = *leaf.tree {
            return Ok(Code::Run(self.builder.instance(id, values)));
        }
        let (mut scope, mut code) = (self.outer.clone(), Vec::new());
        let vars: Vec<LocalId> = leaf.loops.iter().map(|_| scope.new_local()).try_collect()?;
        scope.learn(known.clone());
        for ((planned, value), var) in leaf.loops.iter().zip(values).zip(vars) {
            // isl leaves out a loop of one iteration. Where the loop exists, a guard has fixed its variable.
            if value != var.into() && !known.uses(Var::Local(var)) {
                code.push(Code::Let(var, value));
            }
            scope.narrow(&leaf.tree.statements(), &planned.schedule, var, var);
            scope.frame.push(var.into());
        }
        code.push(match leaf.tree {
            Tree::Tiles(tiles) => tile_loops(self.builder, tiles, scope, scan)?,
            Tree::Kernel(kernel) => kernel_loops(self.builder, kernel, scope, scan)?,
            _ => unreachable!("other nodes are no leaves"),
        });
        Ok(Code::block(code))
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
