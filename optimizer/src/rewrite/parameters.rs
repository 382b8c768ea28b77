//! Parameters for the bounds of the loops that a rewrite makes.

use isl::{Result, Set};
use lory_scop::{
    Assumption, AssumptionReason, Cond, Expr, PARAM_BITS, Param, ParamId, ParamSource, Scop, Test,
    Type, Var,
};

/// `bound`, or a parameter for it if it is a quotient or a product. A register kernel needs a domain without those.
pub fn as_linear(scop: &mut Scop, bound: Expr) -> Result<Expr> {
    if bound.is_linear() {
        return Ok(bound);
    }
    let source = ParamSource::Derived(bound.clone());
    let is_same = |var: &Var| matches!(var, Var::Param(id) if scop.params[*id].source == source);
    let known = scop.spaces.params().find(is_same);
    if let Some(known) = known {
        return Ok(known.into());
    }
    let id = ParamId(scop.params.len());
    let mut name = format!("p{}", id.0);
    while scop.params.iter().any(|param| param.name == name) {
        name.push('_');
    }
    scop.spaces.declare(Var::Param(id), &name)?;
    scop.params.push(Param {
        name,
        ty: Type::INDEX,
        source,
        bits: PARAM_BITS,
    });
    let limit = 1 << (PARAM_BITS - 1);
    for test in Cond::between(-limit, &id.into(), limit - 1).conjuncts() {
        scop.assumptions.push(Assumption {
            reason: AssumptionReason::BoundedParams,
            test: Test::Holds(test.clone()),
        });
    }
    let space = scop.spaces.param_space();
    scop.context = scop.context.clone().align_params(space)?;
    for statement in &mut scop.statements {
        statement.domain = statement.domain.clone().align_params(space)?;
    }
    if bound.terms().iter().all(|term| term.factors.len() <= 1) {
        let definition = scop.spaces.param_set(&Cond::equal(id, bound))?;
        let known = Set::from_basic_set(definition.remove_divs()?.simple_hull()?)?;
        scop.context = scop.context.clone().intersect(known)?;
    }
    Ok(id.into())
}
