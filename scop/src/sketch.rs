//! A few points of a statement's domain and the dependences among them, to be drawn.

use isl::{Dim, Result, Set};
use itertools::Itertools;

use crate::dependences::{Dependences, pair_vars};
use crate::{Cond, Expr, LoopId, Scop, Statement, StmtId, Var};

/// The points along each axis.
const SIDE: i32 = 12;
const MAX_DEPENDENCES: usize = 48;
const MAX_POINTS: usize = 1000;

pub struct Sketch {
    pub points: Vec<[i64; 2]>,
    pub arrows: Vec<[[i64; 2]; 2]>,
}

/// Projects onto two of the statement's loops. Nothing if they have no first iteration.
pub fn sketch(
    scop: &Scop,
    dependences: &Dependences,
    id: StmtId,
    axes: [LoopId; 2],
) -> Result<Option<Sketch>> {
    let statement = &scop.statements[id];
    let sizes = small_sizes(roomy_sizes(scop, statement, axes)?)?;
    let seen = |set: Set, dims: &[Var], along: &[Expr]| {
        let image = scop
            .spaces
            .relation(&set.intersect_params(&sizes)?, dims, along)?
            .range()?;
        let params = image.dim(Dim::Param)?;
        image.project_out(Dim::Param, 0, params)
    };
    let here = axes.map(Expr::from);
    let all = seen(statement.domain.clone(), &statement.counters(), &here)?;
    let mut corner = Vec::new();
    for dim in 0..2 {
        let Ok(first) = all.clone().dim_min_val(dim)?.to_i64() else {
            return Ok(None);
        };
        corner.push(i128::from(first));
    }
    let visible = |set: Set| {
        let dims = (0..set.dim(Dim::Set)?).map(Var::Symbol).collect_vec();
        let sides = dims.iter().zip(corner.iter().cycle());
        let within = |(&dim, &first): (&Var, &i128)| {
            Cond::between(first, &dim.into(), first + i128::from(SIDE - 1))
        };
        points_of(
            scop.spaces
                .restrict(&set, &dims, &Cond::all(sides.map(within)))?,
        )
    };

    let has_axes = |id: StmtId| {
        axes.iter()
            .all(|axis| scop.statements[id].loops.contains(axis))
    };
    let ends = [here.clone(), here.map(|axis| axis.at_target())].concat();
    let mut arrows = Vec::new();
    for dependence in dependences
        .0
        .iter()
        .filter(|dependence| has_axes(dependence.source) && has_axes(dependence.target))
        .take(MAX_DEPENDENCES)
    {
        let nearest = dependence
            .relation
            .clone()
            .intersect_params(&sizes)?
            .lexmin()?
            .wrap()?
            .flatten()?;
        let dims = pair_vars(
            &scop.statements[dependence.source].loops,
            &scop.statements[dependence.target].loops,
        );
        arrows.extend(
            visible(seen(nearest, &dims, &ends)?)?
                .iter()
                .map(|at| [[at[0], at[1]], [at[2], at[3]]]),
        );
    }
    let points = visible(all)?
        .iter()
        .map(|at| [at[0], at[1]])
        .sorted()
        .collect_vec();
    let is_drawn =
        |[from, to]: &[[i64; 2]; 2]| from != to && points.contains(from) && points.contains(to);
    let arrows = arrows
        .into_iter()
        .filter(is_drawn)
        .sorted()
        .dedup()
        .collect();
    Ok(Some(Sketch { points, arrows }))
}

/// The parameter values for which the statement spans much of the picture, if it ever does.
fn roomy_sizes(scop: &Scop, statement: &Statement, axes: [LoopId; 2]) -> Result<Set> {
    let moved = |by: i32| {
        let along = axes.map(|axis| Expr::from(axis) + i128::from(by));
        scop.spaces
            .relation(&statement.domain, &statement.counters(), &along)?
            .range()
    };
    let roomy = moved(0)?.intersect(moved(SIDE * 2 / 3)?)?.params()?;
    if roomy.is_empty()? {
        statement.domain.clone().params()
    } else {
        Ok(roomy)
    }
}

/// One point of `allowed`, with each parameter equal to `SIDE` where that is possible.
fn small_sizes(mut allowed: Set) -> Result<Set> {
    for position in 0..allowed.dim(Dim::Param)? {
        let fixed = allowed.clone().fix_si(Dim::Param, position, SIDE)?;
        if !fixed.is_empty()? {
            allowed = fixed;
        }
    }
    Set::from_point(allowed.sample_point()?)
}

fn points_of(set: Set) -> Result<Vec<Vec<i64>>> {
    let rank = set.dim(Dim::Set)?;
    let (mut points, mut pending) = (Vec::new(), vec![(set, Vec::new())]);
    while let Some((set, fixed)) = pending.pop().filter(|_| points.len() < MAX_POINTS) {
        let dim = fixed.len();
        if set.is_empty()? {
            continue;
        }
        if dim == rank {
            points.push(fixed);
            continue;
        }
        for value in
            set.clone().dim_min_val(dim)?.to_i64()?..=set.clone().dim_max_val(dim)?.to_i64()?
        {
            let slice =
                set.clone()
                    .fix_val(Dim::Set, dim, isl::Val::int_from_si(set.ctx(), value)?)?;
            pending.push((slice, [&fixed[..], &[value]].concat()));
        }
    }
    Ok(points)
}
