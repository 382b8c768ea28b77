//! A nest's iterations, dependences and tiles, to be drawn.

use itertools::Itertools;
use lory_report::{Picture, Tiling};
use lory_schedule::plan::{TileDim, Tree};
use lory_scop::dependences::Dependences;
use lory_scop::{LoopId, Scop, Var};

use crate::outcome::Planned;

pub fn picture(
    scop: &Scop,
    dependences: &Dependences,
    nest: LoopId,
    planned: Option<&Planned>,
) -> isl::Result<Option<Picture>> {
    let statements = scop
        .statement_ids()
        .filter(|&id| scop.nest_of(&scop.statements[id]) == Some(nest));
    let weight = |&id: &lory_scop::StmtId| {
        (
            scop.statements[id].loops.len(),
            scop.statements[id].body.len(),
        )
    };
    let Some(id) = statements.max_by_key(weight) else {
        return Ok(None);
    };
    let loops = &scop.statements[id].loops;
    let path = planned
        .map(|planned| planned.plan.tree.path(id))
        .unwrap_or_default();
    let cuts = path
        .into_iter()
        .flat_map(cuts_of)
        .map(|dim| (dim.schedule[&id].clone(), dim.size))
        .collect_vec();

    // Two counters along which the nest is tiled show the most, and else the outermost two.
    let is_cut = |counter: &&LoopId| {
        cuts.iter()
            .any(|(schedule, _)| schedule.uses(Var::Counter(**counter)))
    };
    let chosen = loops
        .iter()
        .filter(is_cut)
        .chain(loops)
        .unique()
        .take(2)
        .sorted();
    let Some(axes) = chosen.copied().collect_array() else {
        return Ok(None);
    };
    let Some(sketch) = lory_scop::sketch(scop, dependences, id, axes)? else {
        return Ok(None);
    };
    let tiling = |(schedule, size): &(lory_scop::Expr, u32)| {
        let is_in_plane = !schedule
            .mentions(&|var| matches!(var, Var::Counter(counter) if !axes.contains(&counter)));
        let weights = axes.map(|axis| schedule.coefficient(Var::Counter(axis)) as i64);
        (is_in_plane && weights != [0, 0]).then_some(Tiling {
            weights,
            size: *size,
        })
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
                [
                    columns.dim.clone(),
                    TileDim {
                        schedule: kernel.depth.clone(),
                        size: columns.depth_block,
                    },
                ]
            });
            across.chain([kernel.rows.clone()]).collect()
        }
        _ => Vec::new(),
    }
}
