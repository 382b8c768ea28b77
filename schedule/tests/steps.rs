//! What each step makes of one region. The checker would pass a step that does something else, as long as that is legal.

use itertools::Itertools;
use lory_properties::nests::{Assignment, Element, Nest};
use lory_schedule::names::Dimension;
use lory_schedule::plan::{ScheduleDim, TileDim, Tree};
use lory_schedule::{Draft, Fault, Script};
use lory_scop::{Scop, dependences};

/// `for (i0) for (i1) { S0: A0[i0][i1] = ...; for (i2) S1: A0[i0][i1] += A1[i0][i2] * A2[i2][i1]; }`
fn product() -> Scop {
    let element = |array, row, column| Element {
        array,
        subscripts: [(row, 0), (column, 0)],
    };
    let assignment = |loops, factors, accumulates| Assignment {
        loops,
        target: element(0, 0, 1),
        factors,
        accumulates,
    };
    let assignments = vec![
        assignment(&[0, 1][..], [element(1, 0, 1); 2], false),
        assignment(&[0, 1, 2], [element(1, 0, 2), element(2, 2, 1)], true),
    ];
    let nest = Nest {
        assignments,
        triangular: Default::default(),
    };
    nest.model(None).unwrap()
}

/// A loop is its dimension, with `x` lanes and `*` copies. `!` marks threads.
fn show(scop: &Scop, tree: &Tree) -> String {
    let dim = |schedule: &ScheduleDim| Dimension::of(scop, &tree.statements(), schedule);
    let sized = |tile: &TileDim| format!("{}/{}", dim(&tile.schedule), tile.size);
    let inside = (tree.children().iter().map(|child| show(scop, child))).join(" ");
    let head = match tree {
        Tree::Statement(id) => return format!("S{}", id.0),
        Tree::Sequence(_) => return inside,
        Tree::Loop(inner) => match inner.mode.lanes_and_copies() {
            (1, 1) => dim(&inner.schedule).to_string(),
            (lanes, copies) => format!("{} x{lanes} *{copies}", dim(&inner.schedule)),
        },
        Tree::Tiles(tiles) => format!(
            "tiles {} {:?}",
            tiles.dims.iter().map(sized).join(" "),
            tiles.threads
        ),
        Tree::Kernel(kernel) => {
            let columns = kernel.columns.iter().map(|columns| {
                let (rows, depths) = (columns.row_block, columns.depth_block);
                format!(
                    " {} x{} {rows}/{depths}",
                    sized(&columns.dim),
                    columns.lanes
                )
            });
            format!(
                "kernel {}{} {}",
                sized(&kernel.rows),
                { columns }.join(""),
                dim(&kernel.depth)
            )
        }
    };
    format!(
        "{}{head}[{inside}]",
        if tree.is_threaded() { "!" } else { "" }
    )
}

fn script(steps: &str) -> Script {
    Script::parse(steps.split_terminator(';')).unwrap()
}

#[test]
fn each_step_makes_its_tree() {
    let scop = product();
    let dependences = dependences::compute(&scop).unwrap();
    for (steps, tree) in [
        ("", "i0[i1[S0 i2[S1]]]"),
        ("distribute S0.i1 into S0", "i0[i1[S0] i1[i2[S1]]]"),
        ("distribute S0.i0 into S1 | S0", "i0[i1[i2[S1]]] i0[i1[S0]]"),
        ("order S1 S0", "i0[i1[i2[S1] S0]]"),
        (
            "distribute S0.i0 into S0; permute S1 i2 i0",
            "i0[i1[S0]] i2[i1[i0[S1]]]",
        ),
        (
            "distribute S0.i0 into S0; permute S1 i1 i2 i0",
            "i0[i1[S0]] i1[i2[i0[S1]]]",
        ),
        (
            "distribute S0.i0 into S0; permute S1 i1 i0; fuse S0.i0, S1.i1",
            "(i0, i1)[i1[S0] i0[i2[S1]]]",
        ),
        ("reverse S1.i1", "i0[-i1[S0 i2[S1]]]"),
        ("skew S0.i1 by 2*i0 - 1", "i0[2*i0 + i1 - 1[S0 i2[S1]]]"),
        ("shift S1.i0 by 3", "(i0, i0 + 3)[i1[S0 i2[S1]]]"),
        (
            "tile S0 S1 along i1 by 5, i0 by 7",
            "tiles i1/5 i0/7 None[i0[i1[S0 i2[S1]]]]",
        ),
        (
            "tile S1 inside i1 along i2 by 5",
            "i0[i1[S0 tiles i2/5 None[i2[S1]]]]",
        ),
        ("vectorize S0.i1 by 4", "i0[i1 x4 *1[S0 i2[S1]]]"),
        ("unroll S0.i1 by 3", "i0[i1 x1 *3[S0 i2[S1]]]"),
        (
            "vectorize S0.i1 by 4; unroll S0.i1 by 3",
            "i0[i1 x4 *3[S0 i2[S1]]]",
        ),
        (
            "unroll S0.i1 by 3; vectorize S0.i1 by 4",
            "i0[i1 x4 *3[S0 i2[S1]]]",
        ),
        ("parallelize S1.i1", "i0[!i1[S0 i2[S1]]]"),
        (
            "tile S0 S1 along i0 by 2, i1 by 3; parallelize S0 tiles 1",
            "!tiles i0/2 i1/3 Along(1)[i0[i1[S0 i2[S1]]]]",
        ),
        (
            "tile S0 S1 along i0 by 2, i1 by 3; parallelize S0 wavefront 0",
            "!tiles i0/2 i1/3 Wavefront(0)[i0[i1[S0 i2[S1]]]]",
        ),
        (
            "distribute S0.i0 into S0; kernel S1 rows i0 by 3 columns i1 by 8 lanes 4 blocks 9 7 depth i2; parallelize S1 columns",
            "i0[i1[S0]] !kernel i0/3 i1/8 x4 9/7 i2[i0[i1[i2[S1]]]]",
        ),
    ] {
        let draft = Draft::new(&scop, &dependences, script(steps)).unwrap();
        assert_eq!(show(&scop, &draft.schedule.tree), tree, "after '{steps}'");
    }
}

#[test]
fn the_step_after_the_last_legal_schedule_is_named() {
    let scop = product();
    let dependences = dependences::compute(&scop).unwrap();
    let guilty = |steps| match script(steps).check(&scop, &dependences, &[]) {
        Err(Fault::Illegal { step, cause }) => Some((step, cause)),
        other => other.map(|_| None).unwrap(),
    };
    assert_eq!(guilty("order S1 S0; order S0 S1"), None);
    let (step, cause) =
        guilty("order S1 S0; order S0 S1; shift S0.i0 by 1; reverse S0.i1").unwrap();
    assert_eq!(step, 2);
    assert!(
        cause.starts_with("it breaks a dependence on A0: S0["),
        "{cause}"
    );
}
