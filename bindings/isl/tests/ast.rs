//! An AST, walked by an interpreter, visits the scheduled points in order.

use std::collections::HashMap;

use isl::{AstBuild, AstExpr, AstExprType, AstLoopType, AstNode, AstNodeType, AstOp, Ctx};
use isl::{MultiUnionPwAff, Result, Schedule, ScheduleNodeType, Set, UnionSet};

#[derive(Default)]
struct Interpreter {
    variables: HashMap<String, i64>,
    visited: Vec<(i64, i64)>,
}

fn name(expr: &AstExpr) -> Result<String> {
    Ok(expr
        .id_get_id()?
        .get_name()?
        .expect("identifiers have names"))
}

impl Interpreter {
    fn evaluate(&self, expr: &AstExpr) -> Result<i64> {
        let argument = |index| self.evaluate(&expr.op_get_arg(index)?);
        Ok(match expr.get_type()? {
            AstExprType::Int => expr.int_get_val()?.to_i64()?,
            AstExprType::Id => self.variables[&name(expr)?],
            AstExprType::Op => match expr.op_get_type()? {
                AstOp::Add => argument(0)? + argument(1)?,
                AstOp::Sub => argument(0)? - argument(1)?,
                AstOp::Lt => (argument(0)? < argument(1)?).into(),
                AstOp::Le => (argument(0)? <= argument(1)?).into(),
                other => panic!("unexpected {other:?} in {expr}"),
            },
        })
    }

    fn run(&mut self, node: &AstNode) -> Result<()> {
        match node.get_type()? {
            AstNodeType::For => {
                let counter = name(&node.for_get_iterator()?)?;
                self.variables
                    .insert(counter.clone(), self.evaluate(&node.for_get_init()?)?);
                while self.evaluate(&node.for_get_cond()?)? != 0 {
                    self.run(&node.for_get_body()?)?;
                    let next = self.variables[&counter] + self.evaluate(&node.for_get_inc()?)?;
                    self.variables.insert(counter.clone(), next);
                }
            }
            AstNodeType::User => {
                let call = node.user_get_expr()?;
                self.visited.push((
                    self.evaluate(&call.op_get_arg(1)?)?,
                    self.evaluate(&call.op_get_arg(2)?)?,
                ));
            }
            other => panic!("unexpected {other:?} in {node}"),
        }
        Ok(())
    }
}

#[test]
fn an_interchanged_triangle_runs_by_columns() -> Result<()> {
    let ctx = Ctx::new();
    ctx.set_ast_build_atomic_upper_bound(1)?;
    let domain = UnionSet::read_from_str(&ctx, "[n] -> { S[i, j] : 0 <= j <= i < n }")?;
    let order = MultiUnionPwAff::read_from_str(&ctx, "[{ S[i, j] -> [j] }, { S[i, j] -> [i] }]")?;
    let band = Schedule::from_domain(domain)?
        .insert_partial_schedule(order)?
        .get_root()?
        .child(0)?;
    let band = band.band_member_set_ast_loop_type(0, AstLoopType::Atomic)?;
    assert_eq!(band.get_type()?, ScheduleNodeType::Band);
    assert_eq!(band.band_member_get_ast_loop_type(0)?, AstLoopType::Atomic);

    let build = AstBuild::from_context(Set::read_from_str(&ctx, "[n] -> { : n > 0 }")?)?;
    let mut interpreter = Interpreter::default();
    interpreter.variables.insert("n".to_owned(), 3);
    interpreter.run(&build.node_from_schedule(band.get_schedule()?)?)?;
    assert_eq!(
        interpreter.visited,
        [(0, 0), (1, 0), (2, 0), (1, 1), (2, 1), (2, 2)]
    );
    Ok(())
}
