//! The loops that make a test at each of its points, and nowhere else: another element may not exist.

use isl::{Result, Set};
use itertools::Itertools;
use lory_scop::{
    Cond, Expr, LocalId, Polyhedron, Scan, ScanLoop, ScannedElement, Scop, Storage, Var, counters,
};

use super::tests_of_data::{DataTest, Element};

/// Nothing unless `points` is convex and has no holes.
pub fn scan(scop: &Scop, test: &DataTest, points: &Set) -> Result<Option<Scan>> {
    let counters = counters(&test.loops);
    let simple = points.clone().gist_params(&scop.context)?.coalesce()?;
    let [piece] = &scop.spaces.polyhedra(&simple, &counters)?[..] else {
        return Ok(None);
    };
    if piece.has_existentials() {
        return Ok(None);
    }
    let in_locals = |expr: &Expr| {
        expr.substitute(&|var| {
            let depth = counters.iter().position(|&counter| counter == var)?;
            Some(Var::Local(LocalId(depth)).into())
        })
    };
    let scan_loop = |depth: usize| {
        let (first, last) = bounds(piece, &counters, depth)?;
        Some(ScanLoop {
            var: LocalId(depth),
            first: in_locals(&first),
            last: in_locals(&last),
        })
    };
    let Some(loops) = (0..counters.len()).map(scan_loop).collect() else {
        return Ok(None);
    };
    let of_params = (piece.inequalities().into_iter()).filter(|bound| !bound.has_counters());
    let located = |element: &Element| locate(scop, element, &in_locals);
    let body = test.body.iter();
    Ok(Some(Scan {
        runs: Cond::all(of_params.map(Cond::non_negative)),
        loops,
        body: body
            .map(|node| node.map(located, in_locals, |id| id))
            .collect(),
    }))
}

/// The first and last value of the loop at `depth`. It enforces each constraint whose innermost counter is its own, so
/// the nest scans exactly `piece`. Projecting out the inner counters adds constraints that only skip empty iterations,
/// or supply a missing bound.
fn bounds(piece: &Polyhedron, counters: &[Var], depth: usize) -> Option<(Expr, Expr)> {
    let (counter, inner) = (counters[depth], &counters[depth + 1..]);
    let shadow = piece.clone().project(&|var| !inner.contains(&var));
    let constraints = [piece.inequalities(), shadow.inequalities()].concat();
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    for constraint in constraints.iter().unique() {
        let rest = constraint.with(counter, &Expr::default());
        match constraint.coefficient(counter) {
            _ if rest.mentions(&|var| inner.contains(&var)) => {}
            0 => {}
            scale @ 1.. => lower.push((-rest).ceil_div(scale)),
            scale => upper.push(rest.floor_div(-scale)),
        }
    }
    Expr::greatest(lower).zip(Expr::least(upper))
}

fn locate(scop: &Scop, element: &Element, in_locals: &dyn Fn(&Expr) -> Expr) -> ScannedElement {
    let array = &scop.arrays[element.array];
    let subscripts = element.subscripts.iter().map(in_locals).collect_vec();
    let (Storage::Memory { base } | Storage::Rows { table: base, .. }) = array.storage else {
        unreachable!("a test reads only the program's own arrays")
    };
    let levels = array.table_levels().iter().zip(&subscripts);
    ScannedElement {
        base,
        entries: levels.map(|(level, at)| level.entry(at)).collect(),
        offset: array.offset(&subscripts),
        align: element.align,
    }
}
