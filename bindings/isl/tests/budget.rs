//! Wherever the budget runs out, the outcome is `Error::Budget` and never a wrong answer.

use isl::{
    AstBuild, Ctx, Error, Result, ScheduleConstraints, Set, UnionAccessInfo, UnionMap, UnionSet,
};

/// Takes a stencil through dependences, scheduling and AST generation.
fn optimize(ctx: &Ctx, budget: u64) -> Result<String> {
    let domain = UnionSet::read_from_str(ctx, "[n] -> { S[t, i] : 0 <= t < n and 0 < i < n }")?;
    let accesses = |text| UnionMap::read_from_str(ctx, text)?.intersect_domain(&domain);
    let reads = accesses("{ S[t, i] -> A[i + 1] }")?;
    let writes = accesses("{ S[t, i] -> A[i] }")?;
    let order = UnionMap::read_from_str(ctx, "{ S[t, i] -> [t, i] }")?;
    let context = Set::read_from_str(ctx, "[n] -> { : }")?;

    ctx.set_budget(budget);
    let flow = UnionAccessInfo::from_sink(reads)?
        .set_must_source(writes)?
        .set_schedule_map(order)?;
    let dependences = flow.compute_flow()?.get_may_dependence()?;
    let constraints = ScheduleConstraints::on_domain(domain)?.set_validity(&dependences)?;
    let schedule = constraints.set_proximity(dependences)?.compute_schedule()?;
    AstBuild::from_context(context)?
        .node_from_schedule(schedule)?
        .to_C_str()
}

#[test]
fn every_cut_reports_the_budget() -> Result<()> {
    let ctx = Ctx::new();
    let expected = optimize(&ctx, 0)?;
    let cost = ctx.operations();
    assert_eq!(optimize(&Ctx::new(), cost + 1)?, expected);
    for budget in 1..cost {
        let ctx = Ctx::new();
        assert_eq!(
            optimize(&ctx, budget),
            Err(Error::Budget),
            "budget {budget}"
        );
    }
    Ok(())
}

#[test]
fn exhaustion_lasts_until_the_next_budget() -> Result<()> {
    let ctx = Ctx::new();
    let set = Set::read_from_str(&ctx, "{ [i] : i > 0 }")?;
    assert_eq!(optimize(&ctx, 100), Err(Error::Budget));
    assert_eq!(set.n_basic_set(), Err(Error::Budget));
    ctx.set_budget(0);
    assert_eq!(set.n_basic_set(), Ok(1));
    assert_eq!(optimize(&ctx, 0), optimize(&Ctx::new(), 0));
    Ok(())
}

#[test]
fn cloning_and_formatting_survive_exhaustion() -> Result<()> {
    let ctx = Ctx::new();
    let constraints = ScheduleConstraints::on_domain(UnionSet::read_from_str(&ctx, "{ S[i] }")?)?;
    let text = constraints.to_str()?;
    assert_eq!(optimize(&ctx, 100), Err(Error::Budget));
    let copy = constraints.clone();
    assert_eq!(copy.to_string(), text);
    assert_eq!(ctx.operations(), 100);
    assert_eq!(copy.to_str(), Err(Error::Budget));
    Ok(())
}
