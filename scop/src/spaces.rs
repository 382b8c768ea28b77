//! Translation between expressions and isl's objects.

use std::collections::BTreeMap;

use isl::{
    Aff, AstBuild, AstExpr, AstExprType, AstOp, Ctx, Dim, Error, Id, LocalSpace, PwAff, Result,
    Set, Space, Val,
};

use crate::{Atom, Cond, Expr, LoopId, Polyhedron, Var};

/// The variables that isl treats as parameters, and their names there.
#[derive(Clone, Debug)]
pub struct Spaces {
    params: Vec<(Var, String)>,
    space: Space,
}

pub fn counters(loops: &[LoopId]) -> Vec<Var> {
    loops.iter().copied().map(Var::Counter).collect()
}

impl Spaces {
    pub fn new(ctx: &Ctx) -> Result<Spaces> {
        Ok(Spaces {
            params: Vec::new(),
            space: Space::params_alloc(ctx, 0)?,
        })
    }

    pub fn ctx(&self) -> &Ctx {
        self.space.ctx()
    }

    pub fn params(&self) -> impl Iterator<Item = Var> {
        self.params.iter().map(|(var, _)| *var)
    }

    pub fn param_space(&self) -> &Space {
        &self.space
    }

    pub fn declare(&mut self, var: Var, name: &str) -> Result<()> {
        if self.params().all(|known| known != var) {
            self.space = self
                .space
                .clone()
                .add_param_id(Id::new(self.ctx(), name)?)?;
            self.params.push((var, name.into()));
        }
        Ok(())
    }

    pub fn var_named(&self, name: &str) -> Result<Var> {
        let found = self.params.iter().find(|(_, known)| known == name);
        found
            .map(|(var, _)| *var)
            .ok_or_else(|| Error::Failed(format!("unknown parameter {name}")))
    }

    pub fn universe(&self, dimensions: usize) -> Result<Set> {
        Set::universe(
            self.space
                .clone()
                .set_from_params()?
                .add_dims(Dim::Set, dimensions)?,
        )
    }

    fn aligned(&self, space: &Space) -> Result<Space> {
        space.clone().align_params(&self.space)
    }

    /// `expr` as a function on `space`, whose dimensions are `dims`.
    pub fn function(&self, space: &Space, dims: &[Var], expr: &Expr) -> Result<PwAff> {
        let mut linear = Aff::zero_on_domain(LocalSpace::from_space(self.aligned(space)?)?)?;
        let mut pieces = Vec::new();
        for term in expr.terms() {
            let coefficient = self.value(term.coefficient)?;
            match &term.factors[..] {
                [] => linear = linear.set_constant_val(coefficient)?,
                [Atom::Var(var)] => {
                    let as_dim = dims
                        .iter()
                        .position(|dim| dim == var)
                        .map(|position| (Dim::In, position));
                    let param = || {
                        self.params()
                            .position(|known| known == *var)
                            .map(|at| (Dim::Param, at))
                    };
                    let unknown = || Error::Failed(format!("{var:?} is out of scope"));
                    let (kind, position) = as_dim.or_else(param).ok_or_else(unknown)?;
                    linear = linear.set_coefficient_val(kind, position, coefficient)?;
                }
                [atom] => pieces.push(self.piecewise(space, dims, atom)?.scale_val(coefficient)?),
                _ => return Err(Error::Failed("a product of variables is not affine".into())),
            }
        }
        pieces
            .into_iter()
            .try_fold(PwAff::from_aff(linear)?, PwAff::add)
    }

    fn value(&self, value: i128) -> Result<Val> {
        Val::int_from_si(
            self.ctx(),
            value
                .try_into()
                .map_err(|_| Error::Failed("a constant is too large".into()))?,
        )
    }

    fn piecewise(&self, space: &Space, dims: &[Var], atom: &Atom) -> Result<PwAff> {
        let function = |expr| self.function(space, dims, expr);
        match atom {
            Atom::Var(var) => self.function(space, dims, &Expr::from(*var)),
            Atom::Min(a, b) => function(a)?.min(function(b)?),
            Atom::Max(a, b) => function(a)?.max(function(b)?),
            Atom::FloorDiv(a, divisor) => {
                function(a)?.scale_down_val(self.value(*divisor)?)?.floor()
            }
            Atom::Select(condition, a, b) => {
                let taken = self.set(space, dims, condition)?;
                function(a)?
                    .intersect_domain(&taken)?
                    .union_add(function(b)?.subtract_domain(taken)?)
            }
        }
    }

    pub fn set(&self, space: &Space, dims: &[Var], condition: &Cond) -> Result<Set> {
        let set = |part| self.set(space, dims, part);
        match condition {
            Cond::NonNegative(expr) => self.function(space, dims, expr)?.nonneg_set(),
            Cond::Zero(expr) => self.function(space, dims, expr)?.zero_set(),
            Cond::NonZero(expr) => self.function(space, dims, expr)?.non_zero_set(),
            Cond::All(parts) => parts
                .iter()
                .try_fold(Set::universe(self.aligned(space)?)?, |all, part| {
                    all.intersect(set(part)?)
                }),
            Cond::Any(parts) => parts
                .iter()
                .try_fold(Set::empty(self.aligned(space)?)?, |any, part| {
                    any.union(set(part)?)
                }),
        }
    }

    /// The points of `set` where `condition` holds.
    pub fn restrict(&self, set: &Set, dims: &[Var], condition: &Cond) -> Result<Set> {
        set.clone()
            .intersect(self.set(&set.get_space()?, dims, condition)?)
    }

    /// A condition on parameters alone.
    pub fn param_set(&self, condition: &Cond) -> Result<Set> {
        self.restrict(&self.universe(0)?, &[], condition)?.params()
    }

    /// The relation from each point of `set` to the values of `exprs` there.
    pub fn relation(&self, set: &Set, dims: &[Var], exprs: &[Expr]) -> Result<isl::Map> {
        let space = set.get_space()?;
        exprs
            .iter()
            .try_fold(isl::Map::from_domain(set)?, |relation, expr| {
                relation
                    .flat_range_product(isl::Map::from_pw_aff(self.function(&space, dims, expr)?)?)
            })
    }

    /// The convex pieces of `set`.
    pub fn polyhedra(&self, set: &Set, dims: &[Var]) -> Result<Vec<Polyhedron>> {
        let aligned = set.clone().align_params(&self.space)?;
        let vars: Vec<Var> = self.params().chain(dims.iter().copied()).collect();
        let pieces = aligned.get_basic_set_list()?.to_vec()?;
        pieces
            .iter()
            .map(|piece| {
                let equalities =
                    piece.equalities_matrix(Dim::Cst, Dim::Param, Dim::Set, Dim::Div)?;
                let inequalities =
                    piece.inequalities_matrix(Dim::Cst, Dim::Param, Dim::Set, Dim::Div)?;
                Ok(Polyhedron::from_rows(
                    &vars,
                    &equalities.to_rows()?,
                    &inequalities.to_rows()?,
                ))
            })
            .collect()
    }

    /// The least and greatest value of `expr` over `set`, in parameters; nothing if it is unbounded.
    pub fn extremes(&self, set: &Set, dims: &[Var], expr: &Expr) -> Result<Option<(Expr, Expr)>> {
        let is_param = |var| !dims.contains(&var);
        if expr.is_linear() {
            return Ok(Polyhedron::extremes(
                &self.polyhedra(set, dims)?,
                expr,
                &is_param,
            ));
        }
        let values = self
            .relation(set, dims, std::slice::from_ref(expr))?
            .range()?
            .remove_divs()?
            .coalesce()?;
        let value = Var::Counter(LoopId(usize::MAX));
        Ok(Polyhedron::extremes(
            &self.polyhedra(&values, &[value])?,
            &value.into(),
            &|var| var != value,
        ))
    }

    /// Exactly the parameter values in `set`.
    pub fn condition(&self, set: &Set) -> Result<Cond> {
        let pieces = self.polyhedra(set, &[])?;
        if !pieces.iter().any(Polyhedron::has_existentials) {
            return Ok(Cond::any(pieces.iter().map(Polyhedron::condition)));
        }
        let build = AstBuild::from_context(Set::universe(set.get_space()?)?)?;
        self.ast_condition(&build.expr_from_set(set)?)
    }

    /// The parameters that have one value throughout `context`.
    pub fn constant_params(&self, context: &Set) -> Result<BTreeMap<Var, Expr>> {
        let hull = self.polyhedra(&Set::from_basic_set(context.clone().affine_hull()?)?, &[])?;
        let value = |equality: Expr| match equality.vars()[..] {
            [var] if equality.coefficient(var) == 1 => Some((var, Expr::from(var) - equality)),
            _ => None,
        };
        Ok(hull
            .iter()
            .flat_map(Polyhedron::inequalities)
            .filter_map(value)
            .collect())
    }

    pub fn ast_expr(&self, ast: &AstExpr) -> Result<Expr> {
        match ast.get_type()? {
            AstExprType::Int => return Ok(i128::from(ast.get_val()?.to_i64()?).into()),
            AstExprType::Id => {
                return Ok(self
                    .var_named(&ast.get_id()?.get_name()?.unwrap_or_default())?
                    .into());
            }
            AstExprType::Op => {}
        }
        let operand = |position| self.ast_expr(&ast.op_get_arg(position)?);
        let operands = || {
            (0..ast.op_get_n_arg()?)
                .map(operand)
                .collect::<Result<Vec<Expr>>>()
        };
        let divisor = || ast.op_get_arg(1)?.get_val()?.to_i64().map(i128::from);
        Ok(match ast.op_get_type()? {
            AstOp::Add => operand(0)? + operand(1)?,
            AstOp::Sub => operand(0)? - operand(1)?,
            AstOp::Mul => operand(0)? * operand(1)?,
            AstOp::Minus => -operand(0)?,
            AstOp::Min => Expr::least(operands()?).unwrap_or_default(),
            AstOp::Max => Expr::greatest(operands()?).unwrap_or_default(),
            AstOp::Div | AstOp::FdivQ | AstOp::PdivQ => operand(0)?.floor_div(divisor()?),
            // isl only ever compares `ZdivR` with zero.
            AstOp::PdivR | AstOp::ZdivR => operand(0)?.modulo(divisor()?),
            AstOp::Cond | AstOp::Select => Expr::select(
                self.ast_condition(&ast.op_get_arg(0)?)?,
                operand(1)?,
                operand(2)?,
            ),
            AstOp::Call | AstOp::Access | AstOp::Member | AstOp::AddressOf => {
                return Err(Error::Failed("not an integer expression".into()));
            }
            _ => Expr::select(self.ast_condition(ast)?, 1.into(), 0.into()),
        })
    }

    pub fn ast_condition(&self, ast: &AstExpr) -> Result<Cond> {
        let nonzero = || Ok(!Cond::zero(self.ast_expr(ast)?));
        if ast.get_type()? != AstExprType::Op {
            return nonzero();
        }
        let operand = |position| self.ast_expr(&ast.op_get_arg(position)?);
        let part = |position| self.ast_condition(&ast.op_get_arg(position)?);
        Ok(match ast.op_get_type()? {
            AstOp::And | AstOp::AndThen => part(0)?.and(part(1)?),
            AstOp::Or | AstOp::OrElse => part(0)?.or(part(1)?),
            AstOp::Eq => Cond::equal(operand(0)?, operand(1)?),
            AstOp::Le => Cond::le(operand(0)?, operand(1)?),
            AstOp::Lt => Cond::lt(operand(0)?, operand(1)?),
            AstOp::Ge => Cond::le(operand(1)?, operand(0)?),
            AstOp::Gt => Cond::lt(operand(1)?, operand(0)?),
            _ => return nonzero(),
        })
    }
}
