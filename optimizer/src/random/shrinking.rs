//! Gives a schedule tiny tiles and vectors, so that small tests meet all of their edges.

use std::rc::Rc;

use fastrand::Rng;
use lory_schedule::plan::{Mode, Tree};

pub fn shrunk(tree: &Tree, rng: &mut Rng) -> Rc<Tree> {
    let mut node = tree.clone();
    match &mut node {
        Tree::Statement(_) => {}
        Tree::Sequence(children) => {
            for child in children {
                *child = shrunk(child, rng);
            }
        }
        Tree::Loop(inner) => {
            match &mut inner.mode {
                Mode::Sequential => {}
                Mode::Jammed { copies } => *copies = rng.u32(2..=3),
                Mode::Vector { lanes, copies } => {
                    (*lanes, *copies) = (2 << rng.u32(..3), rng.u32(1..=2).min(*copies));
                }
            }
            inner.body = shrunk(&inner.body, rng);
        }
        Tree::Tiles(tiles) => {
            for dim in &mut tiles.dims {
                dim.size = rng.u32(2..=7);
            }
            tiles.body = shrunk(&tiles.body, rng);
        }
        Tree::Kernel(kernel) => {
            kernel.rows.size = rng.u32(1..=3) + u32::from(kernel.columns.is_none());
            if let Some(columns) = &mut kernel.columns {
                columns.lanes = 2 << rng.u32(..2);
                columns.dim.size = columns.lanes * rng.u32(1..=2);
                columns.row_block = kernel.rows.size * rng.u32(1..=3);
                columns.depth_block = rng.u32(2..=10);
            }
            kernel.edge = shrunk(&kernel.edge, rng);
        }
    }
    Rc::new(node)
}
