//! Recognizes the roles of parameters. A flat subscript multiplies counters by sizes and by steps alike, so each
//! role needs some evidence that no size gives.

use itertools::Itertools;
use lory_scop::{Atom, Cond, Expr, LoopId, ParamId, Term, Var};

use super::survey::{Bounds, Reference, Survey};

/// The axis of a view that is taken to be contiguous.
#[derive(Clone, Copy)]
pub enum Axis {
    Last,
    First,
}

/// How many loops must index both the input and the result: the batch and two axes of a sample. With only two, any matrix
/// would count as a batch of rows.
const LEAST_BATCHED_RANK: usize = 3;

/// `s` and `d` in `for (i = 0; i < n; i += s)`, in `if (x * s + q * d < width)`, and in
/// `in[(y * s + p * d) * width + x * s + q * d]`.
pub fn steps(survey: &Survey) -> Vec<ParamId> {
    let mut found = Vec::new();
    for test in &survey.tests {
        test.visit_exprs(&mut |expr| found.extend(expr.terms().iter().filter_map(counter_factor)));
    }
    for reference in &survey.references {
        found.extend(window_steps(survey, reference));
    }
    found.retain(|&id| !is_size(survey, id));
    found
}

/// Whether `step` is `s` in `out[x] += in[x * s + q]`, which is 2 in most layers that shrink an image.
pub fn is_window_stride(survey: &Survey, step: ParamId) -> bool {
    let (writes, reads): (Vec<_>, Vec<_>) = (survey.references.iter()).partition(|one| one.writes);
    let is_position = |id: LoopId| writes.iter().any(|write| write.uses(id));
    reads.iter().any(|read| {
        let strides = read.strides().collect_vec();
        itertools::iproduct!(&strides, &strides).any(|((position, far), (tap, near))| {
            is_position(*position)
                && !is_position(*tap)
                && ratio(far, near).is_some_and(|[above, _]| above == Some(step))
        })
    })
}

/// `g` in `o / (outs / g)`, which is the group of `o`.
pub fn group_counts(survey: &Survey) -> Vec<ParamId> {
    let counts = survey.divisors_of_divisors.iter().copied();
    counts.filter(|&id| !is_size(survey, id)).collect()
}

/// `s` in `for (at = 0; at < n; at += s) for (k < s) { ... }`, where the inner loop reads or writes narrow numbers.
pub fn group_size(survey: &Survey) -> Option<ParamId> {
    const MAX_QUANTIZED_BYTES: i128 = 2;
    let (function, cfg) = (survey.ir.function, survey.ir.cfg);
    survey.loops.keys().find_map(|&inner| {
        let (natural, size) = (&function[cfg.loops[inner.0]], extent(survey, inner)?);
        let outer = survey.loops.get(&cfg.loop_id(natural.parent?)?)?;
        let has_no_step = |test: &Expr| {
            !test
                .terms()
                .iter()
                .any(|term| counter_factor(term) == Some(size))
        };
        let is_quantized = |reference: &Reference| {
            reference.uses(inner) && reference.element_bytes <= MAX_QUANTIZED_BYTES
        };
        (natural.children.is_empty()
            && !outer.exit.every_expr(&has_no_step)
            && survey.references.iter().any(is_quantized))
        .then_some(size)
    })
}

/// `k` in `for (c) for (m < k) { ... }`, where `m` is only used as `c * k + m`, and `c` alone walks along an input.
pub fn multipliers(survey: &Survey) -> Vec<ParamId> {
    let (function, cfg) = (survey.ir.function, survey.ir.cfg);
    let multiplier = |&inner: &LoopId| {
        let (natural, count) = (&function[cfg.loops[inner.0]], extent(survey, inner)?);
        let outer = cfg.loop_id(natural.parent?)?;
        let (with, without): (Vec<_>, Vec<_>) =
            (survey.references.iter()).partition(|reference| reference.uses(inner));
        let is_fused = |reference: &&Reference| {
            let strides = reference.stride(outer).zip(reference.stride(inner));
            strides.is_some_and(|(outer, inner)| outer == inner * Expr::from(count))
        };
        let walks_input = |reference: &&Reference| {
            reference.loops.contains(&inner)
                && reference.stride(outer) == Some(reference.element_bytes.into())
        };
        let is_multiplier = !natural.children.is_empty()
            && with.iter().all(is_fused)
            && with.iter().any(|reference| reference.writes)
            && without.iter().any(walks_input);
        is_multiplier.then_some(count)
    };
    survey.loops.keys().filter_map(multiplier).collect()
}

/// For each array whose strides are all parameters, as in `x[i * incx]` or `a[i * s0 + j * s1]`, that of `axis`.
pub fn view_strides(survey: &Survey, axis: Axis) -> Vec<ParamId> {
    let by_base = (survey.references.iter()).into_group_map_by(|reference| reference.base);
    let unit_stride = |references: &Vec<&Reference>| {
        let mut strides = Vec::new();
        for reference in references {
            for (_, stride) in reference.strides() {
                // A stride in bytes is one element, and not 1.
                let is_in_elements = stride.content() % reference.element_bytes == 0;
                strides.push(scaled_param(&stride).filter(|_| is_in_elements)?);
            }
        }
        let strides = (strides.into_iter().unique())
            .sorted_by_key(|&id| (survey.position(id), id))
            .collect_vec();
        match (&strides[..], axis) {
            (&[only], _) if references.iter().any(|one| is_column(survey, one, only)) => None,
            (_, Axis::Last) => strides.last().copied(),
            (_, Axis::First) => strides.first().copied(),
        }
    };
    let strides = by_base.values().filter_map(unit_stride);
    (strides.filter(|&id| !is_size(survey, id) && !is_leading_dimension(survey, id)))
        .sorted()
        .collect()
}

/// The extent of the outermost loop of the deepest nest, if each of its iterations maps a sample of its own to a
/// result of its own.
pub fn batch(survey: &Survey) -> Option<ParamId> {
    let (function, cfg) = (survey.ir.function, survey.ir.cfg);
    let deepest = (cfg.nests.iter().copied()).max_by_key(|&nest| function.nest_depth(nest))?;
    let outermost = cfg.loop_id(deepest)?;
    let count = extent(survey, outermost)?;
    let bounds_inner_loop = (survey.loops.iter()).any(|(id, bounds)| {
        !cfg.nests.contains(&cfg.loops[id.0]) && bounds.exit.uses(Var::Param(count))
    });
    let (writes, reads): (Vec<_>, Vec<_>) = (survey.references.iter())
        .filter(|reference| reference.loops.contains(&outermost))
        .partition(|reference| reference.writes);
    let maps_sample = |(write, read): (&&Reference, &&Reference)| {
        let shared = (write.loops.iter()).filter(|&&id| write.uses(id) && read.uses(id));
        read.uses(outermost) && shared.count() >= LEAST_BATCHED_RANK
    };
    let is_batch = !bounds_inner_loop
        && writes.iter().all(|write| write.uses(outermost))
        && itertools::iproduct!(&writes, &reads).any(maps_sample);
    is_batch.then_some(count)
}

/// The parameter that is the number of iterations of loop `id`.
fn extent(survey: &Survey, id: LoopId) -> Option<ParamId> {
    let Bounds { origin, exit } = survey.loops.get(&id)?;
    let (Cond::Zero(test) | Cond::NonNegative(test)) = exit else {
        return None;
    };
    // The test follows the body, so in the first iteration it compares the extent with 1.
    let first = test.with(Var::Counter(id), origin);
    [&first + 1, Expr::from(1) - &first]
        .iter()
        .find_map(|extent| match extent.as_var()? {
            Var::Param(id) => Some(id),
            _ => None,
        })
}

/// Whether `id` bounds a loop by itself. The `d` of `n - d * (taps - 1)` does not.
fn is_size(survey: &Survey, id: ParamId) -> bool {
    fn bounds(expr: &Expr, var: Var) -> bool {
        let is_product = |term: &Term| {
            term.factors.len() > 1
                && term.factors.contains(&Atom::Var(var))
                && !term.mentions(&Var::is_counter)
        };
        let is_alone = |term: &Term| match &term.factors[..] {
            [Atom::Var(other)] => *other == var,
            [Atom::Min(a, b) | Atom::Max(a, b) | Atom::Select(_, a, b)] => {
                bounds(a, var) || bounds(b, var)
            }
            [Atom::FloorDiv(a, _)] => bounds(a, var),
            _ => false,
        };
        expr.terms().iter().any(is_alone) && !expr.terms().iter().any(is_product)
    }
    survey.loops.iter().any(|(&bounded, Bounds { exit, .. })| {
        !exit.every_expr(&|expr| {
            // The test sees `i + s`, where `s` is the loop's own step.
            let step = expr.slope(Var::Counter(bounded));
            step.is_some_and(|step| step.uses(Var::Param(id)))
                || !bounds(&survey.expanded(expr), Var::Param(id))
        })
    })
}

/// Whether `id` is a stride of an array that is contiguous along another loop.
fn is_leading_dimension(survey: &Survey, id: ParamId) -> bool {
    survey.references.iter().any(|reference| {
        let strides = reference.strides().map(|(_, stride)| stride).collect_vec();
        strides.iter().any(|stride| stride.uses(Var::Param(id)))
            && strides.iter().any(|stride| stride.as_constant().is_some())
    })
}

/// Whether `reference` is like `a[i * stride + k]`, where `k` picks a column before the region.
fn is_column(survey: &Survey, reference: &Reference, stride: ParamId) -> bool {
    reference.offset.terms().iter().any(|term| {
        let term = survey.expanded(&term.clone().into());
        term.as_constant().is_none() && !term.uses(Var::Param(stride))
    })
}

/// The steps of the windows that slide over `reference`. A window's position and its tap index no other array
/// together, and their strides have the same ratio on each axis.
fn window_steps(survey: &Survey, reference: &Reference) -> Vec<ParamId> {
    let meet_elsewhere = |a: LoopId, b: LoopId| {
        (survey.references.iter())
            .any(|other| other.base != reference.base && other.uses(a) && other.uses(b))
    };
    let strides = reference.strides().collect_vec();
    let ratios = (strides.iter().tuple_combinations())
        .filter(|((a, _), (b, _))| !meet_elsewhere(*a, *b))
        .filter_map(|((a, outer), (b, inner))| Some((ratio(outer, inner)?, [*a, *b])))
        .collect_vec();
    (ratios.iter().tuple_combinations())
        .filter(|((a, first), (b, second))| a == b && first.iter().chain(second).all_unique())
        .flat_map(|((ratio, _), _)| ratio.iter().flatten().copied())
        .collect()
}

/// The numerator and denominator of `a / b`, if each is a parameter or 1.
fn ratio(a: &Expr, b: &Expr) -> Option<[Option<ParamId>; 2]> {
    let candidates = |expr: &Expr| {
        let params = expr.vars().into_iter().filter_map(|var| match var {
            Var::Param(id) => Some(Some(id)),
            _ => None,
        });
        [None].into_iter().chain(params).collect_vec()
    };
    let factor = |id: Option<ParamId>| id.map_or(Expr::from(1), Expr::from);
    itertools::iproduct!(candidates(a), candidates(b))
        .find(|&(above, below)| a * factor(below) == b * factor(above))
        .map(|(above, below)| [above, below])
}

/// `s`, for a constant times `s * i`.
fn counter_factor(term: &Term) -> Option<ParamId> {
    match term.factors[..] {
        [Atom::Var(Var::Param(id)), Atom::Var(Var::Counter(_))]
        | [Atom::Var(Var::Counter(_)), Atom::Var(Var::Param(id))] => Some(id),
        _ => None,
    }
}

/// `s`, for a constant times `s`.
fn scaled_param(expr: &Expr) -> Option<ParamId> {
    match expr.terms().iter().exactly_one().ok()?.factors[..] {
        [Atom::Var(Var::Param(id))] => Some(id),
        _ => None,
    }
}
