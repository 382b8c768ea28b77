//! Draws the text of steps around one statement. They are well formed, and often illegal.

use std::rc::Rc;

use fastrand::Rng;
use itertools::Itertools;
use lory_schedule::names::{IteratorName, LoopName, StatementName};
use lory_schedule::plan::Tree;
use lory_schedule::trees::{first_statement, loops_around, siblings};
use lory_scop::{Scop, StmtId};

/// It gives a step to a line, or nothing where the statement's loops offer none.
pub type Draw = fn(&mut Dice) -> String;

pub struct Dice {
    rng: Rng,
    id: StmtId,
    /// For each statement, the names of the loops around it, outermost first.
    iterators: Vec<Vec<IteratorName>>,
    /// The whole tree, and then the body of each loop around `id`.
    bodies: Vec<Rc<Tree>>,
    /// The statements whose updates may be reordered.
    reductions: Vec<StmtId>,
}

fn list(ids: &[StmtId]) -> String {
    StatementName::list(ids).iter().join(" ")
}

impl Dice {
    /// `id` lies in a loop.
    pub fn new(scop: &Scop, tree: &Rc<Tree>, id: StmtId, rng: Rng) -> Dice {
        let loops = |id| loops_around(scop, tree, id).expect("no step loses a loop's name");
        let names = |id| loops(id).iter().map(|one| one.iterator).collect();
        let bodies = loops(id).into_iter().map(|one| one.inner.body.clone());
        let reduces = |&id: &StmtId| scop.statements[id].reduction(&scop.operations).is_some();
        Dice {
            rng,
            id,
            iterators: scop.statement_ids().map(names).collect(),
            bodies: std::iter::once(tree.clone()).chain(bodies).collect(),
            reductions: scop.statement_ids().filter(reduces).collect(),
        }
    }

    fn depth(&self) -> usize {
        self.bodies.len() - 1
    }

    fn any_depth(&mut self) -> usize {
        self.rng.usize(..self.depth())
    }

    fn loop_at(&self, depth: usize) -> LoopName {
        LoopName(StatementName(self.id), self.iterators[self.id.0][depth])
    }

    fn any_loop(&mut self) -> LoopName {
        let depth = self.any_depth();
        self.loop_at(depth)
    }

    /// The statements in the loop at `depth`.
    fn within(&self, depth: usize) -> Vec<StmtId> {
        self.bodies[depth + 1].statements()
    }

    /// What runs after the loop at `depth`, in the same body.
    fn next_nest(&self, depth: usize) -> Option<StmtId> {
        let nests = siblings(&self.bodies[depth]).iter();
        let next = nests.skip_while(|nest| !nest.contains(self.id)).nth(1);
        next.map(|nest| first_statement(nest))
    }

    /// The counter of the loop at `depth` around `id`, if there is one.
    fn counter(&self, id: StmtId, depth: usize) -> String {
        (self.iterators[id.0].get(depth)).map_or("0".into(), IteratorName::to_string)
    }

    /// `S0 S1 inside i0`, for statements that lie in `depth` loops.
    fn nests(&self, group: &[StmtId], depth: usize) -> String {
        match depth.checked_sub(1) {
            Some(outer) => format!("{} inside {}", list(group), self.counter(group[0], outer)),
            None => list(group),
        }
    }

    /// The loop at `depth` as a dimension, skewed by the one at `base`, with later statements shifted further.
    fn dimension(&mut self, group: &[StmtId], depth: usize, base: Option<usize>) -> String {
        let skew = base.map_or(0, |_| self.rng.usize(..=2));
        let shift = self.rng.usize(..=1) * skew.min(1);
        let function = |(position, &id): (usize, &StmtId)| {
            let base = base.and_then(|base| self.iterators[id.0].get(base));
            let skewed = base.map_or(String::new(), |base| format!(" + {skew}*{base}"));
            let shift = (shift * position).min(8);
            format!("{}{skewed} + {shift}", self.counter(id, depth))
        };
        format!("({})", group.iter().enumerate().map(function).format(", "))
    }

    /// Gives the statement loops of its own from `depth` on.
    fn isolate(&self, depth: usize) -> String {
        let all = self.within(depth);
        let groups = all.chunk_by(|a, b| ![a, b].contains(&&self.id));
        let groups = groups.map(list).join(" | ");
        format!("distribute {} into {groups}\n", self.loop_at(depth))
    }

    pub fn distribute(&mut self) -> String {
        let depth = self.any_depth();
        let mut all = self.within(depth);
        if self.rng.u8(..4) == 0 {
            self.rng.shuffle(&mut all);
        }
        all.truncate(self.rng.usize(1..=all.len()));
        format!("distribute {} into {}", self.loop_at(depth), list(&all))
    }

    pub fn order(&mut self) -> String {
        let depth = self.any_depth();
        let swapped = |next| format!("order {}", list(&[next, self.id]));
        self.next_nest(depth).map(swapped).unwrap_or_default()
    }

    pub fn permute(&mut self) -> String {
        let depth = self.rng.usize(..self.depth().max(2) - 1);
        let mut order = self.iterators[self.id.0][depth..].to_vec();
        self.rng.shuffle(&mut order);
        let is_perfect = self.within(depth) == self.within(self.depth() - 1);
        let first = if is_perfect {
            String::new()
        } else {
            self.isolate(depth)
        };
        format!(
            "{first}permute {} {}",
            StatementName(self.id),
            order.iter().format(" ")
        )
    }

    /// From the outside in, since an inner loop has a neighbour only once the outer ones are fused.
    pub fn fuse(&mut self) -> String {
        let with_next = |depth: usize| {
            let next = self.next_nest(depth)?;
            let other = LoopName(StatementName(next), *self.iterators[next.0].get(depth)?);
            Some((self.loop_at(depth), other))
        };
        let Some((first, second)) = (0..self.depth()).find_map(with_next) else {
            return String::new();
        };
        match self.rng.u8(..3) {
            0 => format!(
                "fuse {first}, {second}\nshift {second} by {}",
                self.rng.u8(1..=2)
            ),
            _ => format!("fuse {first}, {second}"),
        }
    }

    pub fn reverse(&mut self) -> String {
        format!("reverse {}", self.any_loop())
    }

    pub fn skew(&mut self) -> String {
        let (at, base) = (self.any_loop(), self.any_loop());
        format!("skew {at} by {}*{}", self.rng.u8(1..=2), base.1)
    }

    pub fn shift(&mut self) -> String {
        format!("shift {} by 1", self.any_loop())
    }

    pub fn tile(&mut self) -> String {
        let depth = self.any_depth();
        let count = self.rng.usize(1..=(self.depth() - depth).min(3));
        self.tiles(depth, count)
    }

    fn tiles(&mut self, depth: usize, count: usize) -> String {
        let group = match self.rng.u8(..3) {
            0 => self.bodies[depth].statements(),
            _ => self.within(depth),
        };
        let sized = |inner: usize| {
            let dim = self.dimension(&group, inner, (inner > depth).then_some(depth));
            format!("{dim} by {}", self.rng.u8(2..=7))
        };
        let dims = (depth..depth + count).map(sized).join(", ");
        format!("tile {} along {dims}", self.nests(&group, depth))
    }

    pub fn wavefront(&mut self) -> String {
        if self.depth() < 2 {
            return String::new();
        }
        let depth = self.rng.usize(..self.depth() - 1);
        let tiles = self.tiles(depth, 2);
        format!(
            "{tiles}\nparallelize {} wavefront 0",
            StatementName(self.id)
        )
    }

    /// The head of a kernel over the innermost `count` loops, with the statements that it holds.
    fn kernel(&mut self, count: usize) -> Option<(String, Vec<StmtId>)> {
        let depth = self.depth().checked_sub(count)?;
        let (first, group) = match self.rng.bool() {
            true => (self.isolate(depth), vec![self.id]),
            false => (String::new(), self.within(depth)),
        };
        let (nests, main) = (self.nests(&group, depth), StatementName(self.id));
        Some((format!("{first}kernel {nests} main {main}"), group))
    }

    pub fn vector_kernel(&mut self) -> String {
        let Some((head, group)) = self.kernel(3) else {
            return String::new();
        };
        let mut depths = [3, 2, 1].map(|from_end| self.depth() - from_end);
        self.rng.shuffle(&mut depths);
        let [rows, columns, depth] = depths.map(|depth| self.dimension(&group, depth, None));
        let (height, lanes) = (self.rng.u32(1..=3), 2 << self.rng.u32(..2));
        let width = lanes * self.rng.u32(1..=2);
        let blocks = format!("{} {}", height * self.rng.u32(1..=3), self.rng.u32(2..=10));
        format!(
            "{head} rows {rows} by {height} columns {columns} by {width} lanes {lanes} blocks {blocks} depth {depth}"
        )
    }

    pub fn scalar_kernel(&mut self) -> String {
        let Some((head, group)) = self.kernel(2) else {
            return String::new();
        };
        let outer = self.depth() - 2;
        let rows = self.dimension(&group, outer, None);
        let depth = self.dimension(&group, outer + 1, Some(outer));
        format!("{head} rows {rows} by {} depth {depth}", self.rng.u8(2..=4))
    }

    pub fn vectorize(&mut self) -> String {
        format!("vectorize {} by {}", self.any_loop(), 2 << self.rng.u8(..3))
    }

    pub fn unroll(&mut self) -> String {
        format!("unroll {} by {}", self.any_loop(), self.rng.u8(2..=3))
    }

    /// Each node around the statement that might take threads, in a random order.
    pub fn ways_to_parallelize(&mut self) -> Vec<String> {
        let uneven = if self.rng.bool() { " uneven" } else { "" };
        let blocks = [
            "tiles 0",
            "tiles 1",
            "wavefront 0",
            "wavefront 1",
            "columns",
        ];
        let name = StatementName(self.id);
        let mut ways = blocks
            .map(|what| format!("parallelize {name} {what}{uneven}"))
            .to_vec();
        for depth in 0..self.depth() {
            let plain = format!("parallelize {}{uneven}", self.loop_at(depth));
            let mut sums = self.within(depth);
            sums.retain(|id| self.reductions.contains(id));
            ways.extend((!sums.is_empty()).then(|| format!("{plain} reducing {}", list(&sums))));
            ways.push(plain);
        }
        self.rng.shuffle(&mut ways);
        ways
    }
}
