//! Unrolls the innermost vector loops of a finished schedule, where counting their steps takes a good share of its time.
//!
//! Unroll-and-jam of an outer loop saves the same, and more that the model does not count. So this is no move of the
//! search, where it would win near ties.

use std::rc::Rc;

use lory_cost::{Candidate, CostModel, Position};
use lory_schedule::plan::{Mode, Tree};

/// Twice as many gain little more, and leave a longer remainder.
const COPIES: u32 = 4;
/// The share of the schedule's time that the copies of one loop must save.
const LEAST_SAVING: f64 = 0.01;

pub fn unroll_innermost<'a>(
    cost: &CostModel<'a>,
    found: Candidate,
    top: &Position<'a>,
) -> Candidate {
    let least_saving = LEAST_SAVING * found.cycles;
    let has_vectors = (found.tree)
        .any(&|node| matches!(node, Tree::Loop(inner) if inner.mode.lanes_and_copies().0 > 1));
    let unroller = Unroller { cost, least_saving };
    let unrolled = has_vectors.then(|| unroller.unrolled(&found.tree, top));
    // Only the price of the whole has the cost of the temporaries between its nests.
    (unrolled.flatten())
        .and_then(|unrolled| cost.priced(&unrolled.tree, top))
        .filter(|unrolled| unrolled.cycles < found.cycles)
        .unwrap_or(found)
}

struct Unroller<'m, 'a> {
    cost: &'m CostModel<'a>,
    least_saving: f64,
}

impl<'a> Unroller<'_, 'a> {
    fn unrolled(&self, tree: &Rc<Tree>, at: &Position<'a>) -> Option<Candidate> {
        let cost = self.cost;
        match &**tree {
            Tree::Statement(_) => cost.statement(at),
            Tree::Sequence(children) => {
                let each = |child| self.unrolled(child, &cost.restricted_to(at, child));
                children
                    .iter()
                    .map(each)
                    .collect::<Option<_>>()
                    .map(Candidate::sequence)
            }
            Tree::Tiles(tiles) => {
                let dims = cost.tile_choices(at, &tiles.dims);
                cost.tiled(at, &dims, |inside| self.unrolled(&tiles.body, inside))
            }
            Tree::Loop(inner) if inner.mode.lanes_and_copies().1 == 1 => {
                let choice = cost.choice_of(at, &inner.schedule);
                let in_mode =
                    |mode| cost.looped(at, &choice, mode, |body| self.unrolled(&inner.body, body));
                let (plain, lanes) = (in_mode(inner.mode)?, inner.mode.lanes_and_copies().0);
                let mode = Mode::Vector {
                    lanes,
                    copies: COPIES,
                };
                let saves = |unrolled: &Candidate| {
                    (plain.cycles - unrolled.cycles) * at.passes >= self.least_saving
                };
                let unrolled = (lanes > 1 && at.level.is_innermost()).then(|| in_mode(mode));
                unrolled.flatten().filter(saves).or(Some(plain))
            }
            Tree::Loop(_) | Tree::Kernel(_) => cost.priced(tree, at),
        }
    }
}
