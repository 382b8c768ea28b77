//! From isl's functions and sets over iterators back to expressions.

use isl::{Aff, Dim, Map, PwAff, PwMultiAff, Result, Set};

use crate::{Cond, Expr, Spaces, Var};

impl Spaces {
    /// The point that `relation` gives each point of its domain, where it gives only one.
    pub fn exprs(&self, relation: &Map, dims: &[Var]) -> Result<Vec<Expr>> {
        let function = PwMultiAff::from_map(relation)?;
        (0..relation.dim(Dim::Out)?)
            .map(|dim| self.expr(function.get_pw_aff(dim)?, dims))
            .collect()
    }

    /// `function` as an expression in `dims`. The result has no meaning outside the function's domain.
    pub fn expr(&self, function: PwAff, dims: &[Var]) -> Result<Expr> {
        let (domain, mut whole) = (function.clone().domain()?, None);
        for (part, value) in function.coalesce()?.pieces()? {
            let value = self.rounded_down(&value, dims)?;
            whole = Some(match whole {
                Some(rest) => {
                    Expr::select(self.membership(&part.gist(&domain)?, dims)?, value, rest)
                }
                None => value,
            });
        }
        Ok(whole.unwrap_or_default())
    }

    /// Exactly the points of `set`.
    pub fn membership(&self, set: &Set, dims: &[Var]) -> Result<Cond> {
        let (mut spaces, mut set) = (self.clone(), set.clone().reset_tuple_id()?);
        for (position, &var) in dims.iter().enumerate() {
            // No parameter can have this name.
            let name = format!("#{position}");
            spaces.declare(var, &name)?;
            set = set.set_dim_name(Dim::Set, position, &name)?;
        }
        spaces.condition(
            &set.move_dims(Dim::Param, 0, Dim::Set, 0, dims.len())?
                .params()?
                .coalesce()?,
        )
    }

    fn rounded_down(&self, function: &Aff, dims: &[Var]) -> Result<Expr> {
        let denominator = function.get_denominator_val()?;
        let whole = |value: isl::Val| value.mul(&denominator)?.to_i64().map(i128::from);
        let mut numerator = Expr::from(whole(function.get_constant_val()?)?);
        for kind in [Dim::Param, Dim::In, Dim::Div] {
            for position in 0..function.dim(kind)? {
                let coefficient = whole(function.get_coefficient_val(kind, position)?)?;
                let factor = match kind {
                    _ if coefficient == 0 => continue,
                    Dim::Param => self
                        .var_named(&function.get_dim_name(kind, position)?.unwrap_or_default())?
                        .into(),
                    Dim::In => dims[position].into(),
                    _ => self.rounded_down(&function.get_div(position)?, dims)?,
                };
                numerator = numerator + factor * coefficient;
            }
        }
        Ok(numerator.floor_div(denominator.to_i64()?.into()))
    }
}
