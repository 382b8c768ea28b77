//! Ownership, conversions and errors.

use isl::{Ctx, Dim, Error, Id, Map, PwAff, PwMultiAff, Result, Set, UnionSet, Val};

#[test]
fn objects_outlive_the_context_handle() -> Result<()> {
    let set = Set::read_from_str(&Ctx::new(), "{ [i] : 0 <= i < 4 }")?;
    assert_eq!(set.lexmax()?.to_string(), "{ [i = 3] }");
    Ok(())
}

#[test]
fn nothing_is_left_after_success_or_failure() -> Result<()> {
    let ctx = Ctx::new();
    let baseline = ctx.live_objects();
    {
        let line = Set::read_from_str(&ctx, "[n] -> { [i] : 0 <= i < n }")?;
        let plane = Set::read_from_str(&ctx, "{ [i, j] }")?;
        assert!(ctx.live_objects() > baseline);
        Map::from_domain_and_range(&line, &plane)?.to_str()?;
        line.clone().dim_max(0)?.pieces()?;
        assert!(line.clone().union(&plane).is_err());
        assert!(line.clone().set_tuple_name("a\0b").is_err());
        assert!(line.project_out(Dim::Set, usize::MAX, 1).is_err());
    }
    assert_eq!(ctx.live_objects(), baseline);
    Ok(())
}

#[test]
fn a_failure_does_not_affect_the_next_call() -> Result<()> {
    let ctx = Ctx::new();
    let set = Set::read_from_str(&ctx, "{ [i] }")?;
    assert!(matches!(
        set.get_dim_name(Dim::Set, 7),
        Err(Error::Failed(_))
    ));
    assert_eq!(set.get_dim_name(Dim::Set, 0)?.as_deref(), Some("i"));
    assert_eq!(set.get_tuple_name()?, None);
    assert_eq!(set.find_dim_by_name(Dim::Param, "n")?, -1);
    assert!(matches!(
        Set::read_from_str(&ctx, "{ [i"),
        Err(Error::Failed(_))
    ));
    assert!(!set.is_empty()?);
    Ok(())
}

#[test]
fn contexts_do_not_mix() -> Result<()> {
    let one = || Val::one(&Ctx::new());
    assert!(matches!(one()?.add(one()?), Err(Error::Failed(_))));
    Ok(())
}

#[test]
fn values_narrow_only_when_exact() -> Result<()> {
    let ctx = Ctx::new();
    for value in [
        i64::MIN,
        i64::MIN + 1,
        i32::MIN.into(),
        -1,
        0,
        1 << 31,
        i64::MAX,
    ] {
        let val = Val::int_from_si(&ctx, value)?;
        assert_eq!(val.to_string(), value.to_string());
        assert_eq!(val.to_i64()?, value);
    }
    for text in [
        "1/2",
        "infty",
        "NaN",
        "9223372036854775808",
        "-9223372036854775809",
        "18446744073709551617",
    ] {
        assert!(Val::read_from_str(&ctx, text)?.to_i64().is_err(), "{text}");
    }
    Ok(())
}

#[test]
fn constraints_read_as_rows() -> Result<()> {
    let set = Set::read_from_str(&Ctx::new(), "[n] -> { [i] : 2i <= 3n + 5 }")?;
    let parts = set.get_basic_set_list()?.to_vec()?;
    let matrix = parts[0].inequalities_matrix(Dim::Set, Dim::Div, Dim::Param, Dim::Cst)?;
    assert_eq!(matrix.to_rows()?, [[-2, 3, 5]]);
    Ok(())
}

#[test]
fn pieces_rebuild_the_function() -> Result<()> {
    let ctx = Ctx::new();
    let whole = PwAff::read_from_str(&ctx, "{ [i] -> [max(i, 0)] }")?;
    let [(a, f), (b, g)] = &whole.pieces()?[..] else {
        panic!("{whole} has two pieces")
    };
    assert!(
        PwAff::alloc(a, f)?
            .union_add(PwAff::alloc(b, g)?)?
            .is_equal(&whole)?
    );
    assert_eq!(PwMultiAff::from_pw_aff(whole)?.pieces()?.len(), 2);
    Ok(())
}

#[test]
fn identifiers_match_parsed_names() -> Result<()> {
    let ctx = Ctx::new();
    let named = Set::read_from_str(&ctx, "{ [i] }")?.set_tuple_id(Id::new(&ctx, "S")?)?;
    assert!(UnionSet::from_set(named)?.is_equal(&UnionSet::read_from_str(&ctx, "{ S[i] }")?)?);
    Ok(())
}
