//! Reads sets and relations in isl's notation, over the parameters of a model.

use isl::{Ctx, Dim, Map, PwMultiAff, Set};
use itertools::Itertools;

use super::{Fault, FileResult, ensure};
use crate::{Atom, Expr, MAX_COEFFICIENT, MAX_CONSTANT, Names, Scop, Statement};

/// isl's parser is recursive, and these two keep it within the stack.
const MAX_BYTES: usize = 8192;
const MAX_NESTING: i32 = 64;

fn parse<T>(text: &str, what: &str, read: impl FnOnce(&str) -> isl::Result<T>) -> FileResult<T> {
    ensure(text.len() <= MAX_BYTES, || {
        format!("it is longer than {MAX_BYTES} bytes")
    })?;
    let step = |c| i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
    let mut depths = text.chars().scan(0, |depth, c| {
        *depth += step(c);
        Some(*depth)
    });
    ensure(depths.all(|depth| depth <= MAX_NESTING), || {
        format!("it has brackets over {MAX_NESTING} deep")
    })?;
    let invalid = || Fault::new(format!("'{text}' is not {what} in isl's syntax"));
    // isl would stop at the first closing brace, and ignore the rest.
    if text
        .split_once('}')
        .is_none_or(|(_, rest)| !rest.trim().is_empty())
    {
        return Err(invalid());
    }
    read(text).map_err(|error| {
        if error == isl::Error::Budget {
            error.into()
        } else {
            invalid()
        }
    })
}

/// With whatever parameters it names.
pub fn any_set(ctx: &Ctx, text: &str) -> FileResult<Set> {
    parse(text, "a set", |text| Set::read_from_str(ctx, text))
}

/// With whatever parameters it names.
pub fn any_map(ctx: &Ctx, text: &str) -> FileResult<Map> {
    let map = parse(text, "a relation", |text| Map::read_from_str(ctx, text))?;
    ensure(
        !map.domain_is_wrapping()? && !map.range_is_wrapping()?,
        || "it has nested tuples".into(),
    )?;
    Ok(map)
}

pub fn param_names(scop: &Scop) -> Vec<String> {
    scop.spaces.params().map(|var| scop.var(var)).collect()
}

fn require_known(scop: &Scop, space: &isl::Space) -> FileResult<()> {
    for position in 0..space.dim(Dim::Param)? {
        let name = space
            .get_dim_name(Dim::Param, position)?
            .unwrap_or_default();
        ensure(scop.spaces.var_named(&name).is_ok(), || {
            format!(
                "unknown parameter '{name}'; the region has [{}]",
                param_names(scop).join(", ")
            )
        })?;
    }
    Ok(())
}

pub fn set(scop: &Scop, text: &str) -> FileResult<Set> {
    let set = any_set(scop.spaces.ctx(), text)?;
    require_known(scop, &set.get_space()?)?;
    ensure(!set.is_wrapping()?, || "it has nested tuples".into())?;
    Ok(set.align_params(scop.spaces.param_space())?)
}

/// Parses a relation whose domain is the space of `statement`'s instances.
pub fn map_from(scop: &Scop, statement: &Statement, text: &str) -> FileResult<Map> {
    let map = any_map(scop.spaces.ctx(), text)?;
    require_known(scop, &map.get_space()?)?;
    require_instances(
        &map.clone().domain()?,
        &statement.name,
        statement.loops.len(),
    )?;
    Ok(map.align_params(scop.spaces.param_space())?)
}

/// Parses `text` again as a function, if `relation`, its first parse, has integer divisions. That keeps `i mod 4` as it
/// is written. A relation has it only as an existential variable in an equality, and isl can take minutes to solve for
/// that, in too few operations for the budget to stop it. Nothing if the two readings could differ.
pub fn with_written_divisions(
    scop: &Scop,
    text: &str,
    relation: &Map,
) -> FileResult<Option<PwMultiAff>> {
    let pieces = relation.get_basic_map_list()?.to_vec()?;
    let divisions: Vec<_> = pieces
        .iter()
        .map(|piece| piece.dim(Dim::Div))
        .try_collect()?;
    // Where the cases of a function overlap, isl would add their values.
    if divisions.iter().all(|&count| count == 0) || text.contains(';') {
        return Ok(None);
    }
    let function = match PwMultiAff::read_from_str(scop.spaces.ctx(), text) {
        Err(isl::Error::Failed(_)) => return Ok(None),
        other => other?,
    };
    for (_, values) in function.pieces()? {
        for dim in 0..values.dim(Dim::Out)? {
            // As a relation, `i/2` has no value where `i` is odd.
            if !values.get_aff(dim)?.get_denominator_val()?.is_one()? {
                return Ok(None);
            }
        }
    }
    Ok(Some(function.align_params(scop.spaces.param_space())?))
}

/// That `set` holds instances of the statement `name`.
pub fn require_instances(set: &Set, name: &str, depth: usize) -> FileResult<()> {
    let (found, dims) = (
        set.get_tuple_name()?.unwrap_or_default(),
        set.dim(Dim::Set)?,
    );
    ensure(found == name, || {
        format!("it names the statement '{found}', not '{name}'")
    })?;
    ensure(dims == depth, || {
        format!("{name} has {depth} dimensions, not {dims}")
    })
}

/// An expression in the parameters.
pub fn value(scop: &Scop, text: &str) -> FileResult<isl::PwAff> {
    let whole = format!(
        "[{}] -> {{ [] -> [({text})] }}",
        param_names(scop).join(", ")
    );
    let function = parse(&whole, "", |whole| {
        isl::PwAff::read_from_str(scop.spaces.ctx(), whole)
    });
    let is_total = |function: &isl::PwAff| {
        function
            .clone()
            .domain()?
            .plain_is_universe()
            .and_then(|total| Ok(total && !function.involves_nan()?))
    };
    function
        .ok()
        .filter(|function| is_total(function) == Ok(true))
        .ok_or_else(|| {
            Fault::new(format!(
                "'{text}' is neither a number nor affine in [{}]",
                param_names(scop).join(", ")
            ))
        })
}

/// The one point that `relation` gives each of `instances`.
pub fn function(
    scop: &Scop,
    statement: &Statement,
    relation: &Map,
    instances: &Set,
) -> FileResult<Vec<Expr>> {
    let exact = relation.clone().intersect_domain(instances)?;
    ensure(exact.is_single_valued()?, || {
        "it gives an instance more than one value".into()
    })?;
    // Without the domain's constraints, isl gives simpler expressions.
    let source = if relation.is_single_valued()? {
        relation
    } else {
        &exact
    };
    let exprs = scop.spaces.exprs(source, &statement.counters())?;
    ensure(exprs.iter().all(is_modest), too_large)?;
    Ok(exprs)
}

pub fn too_large() -> String {
    "it has a coefficient of 2^20 or a constant of 2^48, or more, which could overflow".into()
}

pub fn is_modest(expr: &Expr) -> bool {
    expr.terms().iter().all(|term| {
        let limit = if term.factors.is_empty() {
            MAX_CONSTANT
        } else {
            MAX_COEFFICIENT
        };
        let has_modest_parts = |atom: &Atom| {
            let mut holds =
                !matches!(atom, Atom::FloorDiv(_, divisor) if *divisor >= MAX_COEFFICIENT);
            atom.map_operands(&mut |operand| {
                holds &= is_modest(operand);
                operand.clone()
            });
            holds
        };
        term.coefficient.abs() < limit && term.factors.iter().all(has_modest_parts)
    })
}

/// One of `instances`, as `Stmt0[1, 2] where n = 3`; nothing if there is none.
pub fn example(scop: &Scop, instances: Set) -> isl::Result<Option<String>> {
    let instances = instances
        .intersect_params(&scop.context)?
        .align_params(scop.spaces.param_space())?;
    if instances.is_empty()? {
        return Ok(None);
    }
    let point = instances.clone().sample_point()?;
    let iterators: Vec<_> = (0..instances.dim(Dim::Set)?)
        .map(|dim| point.get_coordinate_val(Dim::Set, dim))
        .try_collect()?;
    let mut params = Vec::new();
    for (position, name) in param_names(scop).iter().enumerate() {
        params.push(format!(
            "{name} = {}",
            point.get_coordinate_val(Dim::Param, position)?
        ));
    }
    let condition = if params.is_empty() {
        String::new()
    } else {
        format!(" where {}", params.join(", "))
    };
    let name = instances.get_tuple_name()?.unwrap_or_default();
    Ok(Some(format!(
        "{name}[{}]{condition}",
        iterators.iter().join(", ")
    )))
}

/// Fails with an example if there is one of `instances`.
pub fn forbid(scop: &Scop, instances: Set, cause: impl FnOnce(String) -> String) -> FileResult<()> {
    example(scop, instances)?.map_or(Ok(()), |example| Err(Fault::new(cause(example))))
}
