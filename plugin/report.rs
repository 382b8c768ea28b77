//! The verdicts in full, for `-lory-report`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use itertools::Itertools;
use llvm::{Host, NaturalLoopId, RemarkKind, ValueId};
use lory_report::{Assumption, Location, Nest, Picture, Tiling};
use lory_scop::dependences::Dependences;
use lory_scop::plan::{TileDim, Tree};
use lory_scop::{AssumptionReason, Cond, LoopId, Names, ParamSource, Scop, Storage, Test, Var};

use crate::options::Options;
use crate::planning::Planned;
use crate::remarks::Verdict;
use crate::source_names::renamed;
use crate::stages::{Asts, phase};
use crate::target::codegen_target;

/// Appends in one write, since several compilers or threads may share the file.
pub fn append(host: &Host, path: &Path, asts: &Asts, verdicts: &[Verdict], options: &Options) {
    let nests = verdicts.iter().map(|verdict| describe(host, asts, verdict, options)).collect_vec();
    let file = File::options().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(lory_report::to_lines(&nests).as_bytes())) {
        host.error(&format!("lory: cannot write {}: {error}", path.display()));
    }
}

fn describe(host: &Host, asts: &Asts, verdict: &Verdict, options: &Options) -> Nest {
    let function = &*asts.detection().function;
    let located = |llvm::Location { file, line, column }| Location { file, line, column };
    let mut nest = Nest {
        function: host.demangle(&function.name),
        location: host.loop_location(function, verdict.at).map(located),
        verdict: match verdict.kind {
            RemarkKind::Passed => lory_report::Verdict::Optimized,
            RemarkKind::Missed => lory_report::Verdict::Missed,
            RemarkKind::Analysis => lory_report::Verdict::SingleLoop,
        },
        name: verdict.name.into(),
        message: verdict.message.clone(),
        blocker: verdict.blocker.and_then(|at| host.location(function, at)).map(located),
        region: None,
        rewrites: Vec::new(),
        new_loops: None,
        assumptions: Vec::new(),
        picture: None,
    };
    let Some((index, outermost)) = modelled_loop(asts, verdict.at) else { return nest };
    let Ok((model, dependences)) = &asts.deps.regions[index] else { return nest };
    let planned = asts.regions[index].as_ref().ok().filter(|_| verdict.kind == RemarkKind::Passed);
    let scop = &renamed(host, function, &asts.detection().regions[index], &model.scop);
    let budget = options.isl_budget.unwrap_or(crate::budget::MOST);
    nest.region = Some(scop.name.clone());
    if let Some(planned) = planned {
        nest.rewrites = model.rewrites.iter().map(|&name| name.into()).collect();
        nest.assumptions = assumptions(scop, &planned.ast.assumptions);
    }
    // Without debug information there is no source to illustrate.
    if nest.location.is_none() {
        return nest;
    }
    // An illustration that takes too long is left out.
    let draw = || Ok(picture(scop, dependences, outermost, planned)?);
    nest.picture = phase("Lory report", host, scop, budget, draw).ok().flatten();
    if let Some(planned) = planned {
        let (target, input) = (codegen_target(&host.target()), |value: lory_scop::IrValue| {
            host.shown_value(function, ValueId(value.0))
        });
        let write = || Ok(lory_codegen::outline(scop, dependences, &planned.plan, target, &input)?);
        nest.new_loops = phase("Lory report", host, scop, budget, write).ok();
    }
    nest
}

/// The region that has `nest`, and its number for that loop.
fn modelled_loop(asts: &Asts, nest: NaturalLoopId) -> Option<(usize, LoopId)> {
    let mut regions = asts.detection().regions.iter().enumerate();
    regions.find_map(|(index, region)| Some((index, region.shape.loop_id(nest)?)))
}

fn assumptions(scop: &Scop, all: &[lory_scop::Assumption]) -> Vec<Assumption> {
    const MAX_TEST_SIZE: usize = 3;
    let is_short = |test: &&Cond| {
        test.every_expr(&|expr| expr.is_linear() && expr.size() <= MAX_TEST_SIZE)
            && !matches!(test, Cond::Any(_))
    };
    let is_implied = |test: &Cond, reason| {
        let alike = all.iter().filter(|other| other.reason == reason);
        let mut others = alike
            .flat_map(|other| if let Test::Holds(tests) = &other.test { tests.conjuncts() } else { &[] });
        others.any(|other| match (test, other) {
            (Cond::NonNegative(own), Cond::NonNegative(other)) => {
                (own - other).as_constant().is_some_and(|gap| gap > 0)
            }
            _ => false,
        })
    };
    let readable = |own: &lory_scop::Assumption| match (&own.test, own.reason) {
        (Test::Holds(test), AssumptionReason::NoAlias) => {
            let arrays = arrays_behind(scop, test);
            (arrays.len() > 1).then(|| arrays.join(" and ")).into_iter().collect()
        }
        (Test::Holds(_), AssumptionReason::BoundedParams) => Vec::new(),
        (Test::Holds(test), _) => {
            let tests = test.conjuncts().iter().filter(is_short).filter(|test| !is_implied(test, own.reason));
            tests.map(|test| scop.cond(test)).collect()
        }
        (Test::RowsApart { arrays, .. }, _) => {
            vec![format!(
                "the rows of {}",
                arrays.iter().map(|(id, _)| scop.arrays[*id].source_name()).join(" and ")
            )]
        }
        (Test::RowsAlike { table, .. }, _) => {
            vec![format!("the rows of {} are equally long", scop.params[*table].name)]
        }
    };
    let by_reason =
        all.iter().into_group_map_by(|own| own.reason).into_iter().sorted_by_key(|(reason, _)| *reason);
    let each = |(reason, own): (AssumptionReason, Vec<_>)| Assumption {
        reason: reason.describe().into(),
        tests: own.into_iter().flat_map(readable).filter(|test| !test.is_empty()).unique().collect(),
    };
    by_reason.map(each).collect()
}

/// The arrays whose address ranges `test` compares.
fn arrays_behind<'a>(scop: &'a Scop, test: &Cond) -> Vec<&'a str> {
    let is_from = |var: Var, base: Var| {
        let Var::Param(id) = var else { return false };
        var == base || matches!(&scop.params[id].source, ParamSource::Derived(expr) if expr.uses(base))
    };
    let is_compared = |array: &&lory_scop::Array| matches!(array.storage, Storage::Memory { base } if test.mentions(&|var| is_from(var, Var::Param(base))));
    scop.arrays.iter().filter(is_compared).map(|array| array.source_name()).unique().collect()
}

fn picture(
    scop: &Scop,
    dependences: &Dependences,
    nest: LoopId,
    planned: Option<&Planned>,
) -> isl::Result<Option<Picture>> {
    let own = scop.statement_ids().filter(|&id| scop.statements[id].loops.first() == Some(&nest));
    let weight = |&id: &lory_scop::StmtId| (scop.statements[id].loops.len(), scop.statements[id].body.len());
    let Some(id) = own.max_by_key(weight) else { return Ok(None) };
    let loops = &scop.statements[id].loops;
    let path = planned.map(|planned| planned.plan.tree.path(id)).unwrap_or_default();
    let cuts = path.into_iter().flat_map(cuts_of).map(|dim| (dim.row[&id].clone(), dim.size)).collect_vec();

    // Two counters along which the nest is tiled show the most, and else the outermost two.
    let is_cut = |own: &&LoopId| cuts.iter().any(|(row, _)| row.uses(Var::Counter(**own)));
    let chosen = loops.iter().filter(is_cut).chain(loops).unique().take(2).sorted();
    let Some(axes) = chosen.copied().collect_array() else { return Ok(None) };
    let Some(sketch) = lory_scop::sketch(scop, dependences, id, axes)? else { return Ok(None) };
    let tiling = |(row, size): &(lory_scop::Expr, u32)| {
        let is_in_plane = !row.mentions(&|var| matches!(var, Var::Counter(own) if !axes.contains(&own)));
        let weights = axes.map(|axis| row.coefficient(Var::Counter(axis)) as i64);
        (is_in_plane && weights != [0, 0]).then_some(Tiling { weights, size: *size })
    };
    Ok(Some(Picture {
        axes: axes.map(|axis| scop.source_text(&axis.into())),
        points: sketch.points,
        dependences: sketch.arrows,
        tiles: cuts.iter().filter_map(tiling).collect(),
    }))
}

/// The finest tiles that `node` makes along each of its dimensions.
fn cuts_of(node: &Tree) -> Vec<TileDim> {
    match node {
        Tree::Tiles(tiles) => tiles.dims.clone(),
        Tree::Kernel(kernel) => {
            let across = kernel.columns.iter().flat_map(|columns| {
                [columns.dim.clone(), TileDim { row: kernel.depth.clone(), size: columns.depth_block }]
            });
            across.chain([kernel.rows.clone()]).collect()
        }
        _ => Vec::new(),
    }
}
