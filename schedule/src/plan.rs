//! A plan: the order in which a region's statement instances run, and what storage that needs.
//!
//! The order is a schedule tree. This one runs `S[i, j]` column by column, with eight values of `i` in a vector:
//!
//! ```text
//! Loop { S: j }, Sequential
//!   Loop { S: i }, Vector { lanes: 8, copies: 1 }
//!     Statement S
//! ```

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use lory_scop::{Access, Assumption, Cond, Expr, LocalId, Scop, Statement, StmtId, Var};

use crate::{Stage, Temporary};

/// The size of a cache line. Buffers start on a line.
pub const LINE_BYTES: u32 = 64;
/// What a register kernel's copies may take, so that they stay in a first-level cache of 32 KiB.
pub const MAX_SCRATCH_BYTES: u32 = 29 * 1024;
/// What buffers may take of a frame: half of the smallest page. The other half is for spills.
pub const MAX_FRAME_BUFFER_BYTES: u32 = 2048;
/// A loop that walks more rows hides its counter from LoopStrengthReduce, which takes most of the back end's time on such
/// a loop, and cannot fit its addresses in registers anyway. With fewer rows, it makes loops up to a third faster.
pub const MAX_REDUCED_STREAMS: usize = 24;
/// Up to this many elements apart, lanes are picked from whole vectors.
pub const SHORT_STRIDE: i128 = 4;

/// One dimension of a schedule: an affine function of each statement's iterators.
pub type ScheduleDim = BTreeMap<StmtId, Expr>;

#[derive(Clone, Debug)]
pub enum Tree {
    Statement(StmtId),
    Sequence(Vec<Rc<Tree>>),
    Loop(Loop),
    Tiles(Tiles),
    Kernel(Kernel),
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub schedule: ScheduleDim,
    pub mode: Mode,
    /// Its iterations are shared out among threads.
    pub threads: bool,
    pub body: Rc<Tree>,
}

/// In a jammed or vector loop, several iterations pass through the body together: each statement runs
/// for all of them before the next one starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Sequential,
    /// Unroll and jam.
    Jammed {
        copies: u32,
    },
    Vector {
        lanes: u32,
        copies: u32,
    },
}

impl Mode {
    pub fn lanes_and_copies(self) -> (u32, u32) {
        match self {
            Mode::Sequential => (1, 1),
            Mode::Jammed { copies } => (1, copies),
            Mode::Vector { lanes, copies } => (lanes, copies),
        }
    }
}

/// Runs `body` on one box of instances after another, the first dimension outermost.
#[derive(Clone, Debug)]
pub struct Tiles {
    pub dims: Vec<TileDim>,
    pub threads: TileThreads,
    pub body: Rc<Tree>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TileDim {
    pub schedule: ScheduleDim,
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileThreads {
    None,
    /// The tiles along this dimension are independent.
    Along(usize),
    /// Tiles whose numbers along this dimension and the next have the same sum run at once.
    Wavefront(usize),
}

/// A register tile inside cache blocks.
///
/// A tile holds `rows.size` by `columns.size` values of those two dimensions. Its full range is the values of `depth`
/// that the `main` statements' domain allows throughout the box around its active cells. There the whole tile advances one
/// depth at a time, with its accumulators in registers. `edge` runs the instances before that range, and then all the rest.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Statements that do the same thing on disjoint parts of one convex domain.
    pub main: Vec<StmtId>,
    /// That domain, as expressions that are at least zero. `frame(d)` stands for the value of the d-th
    /// enclosing loop, and after those for the dimensions of `band`.
    pub domain: Vec<Expr>,
    pub rows: TileDim,
    /// The dimension that fills vectors. Without one this is a scalar kernel: its rows are unrolled and jammed, and a
    /// partial tile runs wholly in `edge`.
    pub columns: Option<Columns>,
    pub depth: ScheduleDim,
    /// Its strips of columns are independent, and are shared out among threads.
    pub threads: bool,
    pub edge: Rc<Tree>,
}

#[derive(Clone, Debug)]
pub struct Columns {
    pub dim: TileDim,
    pub lanes: u32,
    pub depth_block: u32,
    pub row_block: u32,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub tree: Rc<Tree>,
    /// All the storage that it adds.
    pub stages: Vec<Stage>,
    /// What the run-time check tests besides the model's assumptions.
    pub conditions: Vec<Assumption>,
    /// For each statement under a node with threads.
    pub sharing: BTreeMap<StmtId, Sharing>,
}

/// How a node uses its threads.
#[derive(Clone, Debug)]
pub struct Sharing {
    /// The sizes at which threads pay. At others, the calling thread does all the work.
    pub is_worth: Cond,
    /// The iterations or tiles differ in their amount of work, so they are handed out dynamically.
    pub is_uneven: bool,
}

/// Into how many slices a threaded loop with reductions is cut. An array costs more to copy than a scalar.
pub fn reduction_slices(has_array: bool) -> i128 {
    if has_array { 16 } else { 64 }
}

impl Plan {
    pub fn temporaries(&self) -> impl Iterator<Item = &Temporary> {
        self.stages.iter().filter_map(|stage| match stage {
            Stage::Temporary(temporary) => Some(temporary),
            _ => None,
        })
    }

    pub fn rings(&self) -> impl Iterator<Item = crate::Ring> {
        self.stages.iter().filter_map(|stage| match stage {
            Stage::Ring(ring) => Some(*ring),
            _ => None,
        })
    }

    /// The reductions that get partial results.
    pub fn partials(&self) -> impl Iterator<Item = StmtId> {
        self.stages.iter().filter_map(|stage| match stage {
            Stage::Partials(id) => Some(*id),
            _ => None,
        })
    }
}

impl Tree {
    pub fn children(&self) -> &[Rc<Tree>] {
        match self {
            Tree::Statement(_) => &[],
            Tree::Sequence(children) => children,
            Tree::Loop(Loop { body, .. })
            | Tree::Tiles(Tiles { body, .. })
            | Tree::Kernel(Kernel { edge: body, .. }) => std::slice::from_ref(body),
        }
    }

    pub fn statements(&self) -> Vec<StmtId> {
        match self {
            Tree::Statement(id) => vec![*id],
            _ => self
                .children()
                .iter()
                .flat_map(|child| child.statements())
                .collect(),
        }
    }

    pub fn contains(&self, statement: StmtId) -> bool {
        matches!(self, Tree::Statement(id) if *id == statement)
            || self
                .children()
                .iter()
                .any(|child| child.contains(statement))
    }

    /// The nodes from this one down to `statement`.
    pub fn path(&self, statement: StmtId) -> Vec<&Tree> {
        std::iter::successors(Some(self), |node| {
            node.children()
                .iter()
                .find(|child| child.contains(statement))
                .map(|child| &**child)
        })
        .collect()
    }

    pub fn any(&self, test: &dyn Fn(&Tree) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// Each kernel in this tree, with the dimensions of the loops around the kernel, outermost first.
    pub fn kernels(&self) -> Vec<(&Kernel, Vec<&ScheduleDim>)> {
        let inside = self.children().iter().flat_map(|child| child.kernels());
        match self {
            Tree::Kernel(kernel) => vec![(kernel, Vec::new())],
            Tree::Loop(inner) => inside
                .map(|(kernel, outer)| (kernel, [vec![&inner.schedule], outer].concat()))
                .collect(),
            _ => inside.collect(),
        }
    }

    /// Whether every kernel in this tree allows tiles along `schedule` around it. `outer` holds the dimensions of the
    /// loops around the tree.
    pub fn can_be_cut_along(
        &self,
        scop: &Scop,
        outer: &[&ScheduleDim],
        schedule: &ScheduleDim,
    ) -> bool {
        let outer = match self {
            Tree::Kernel(kernel) => return kernel.can_be_cut_along(scop, outer, schedule),
            Tree::Loop(inner) => &[outer, &[&inner.schedule]].concat(),
            _ => outer,
        };
        self.children()
            .iter()
            .all(|child| child.can_be_cut_along(scop, outer, schedule))
    }

    /// The schedule dimensions along which this very node shares its work out among threads.
    pub fn threaded_dims(&self) -> Vec<&ScheduleDim> {
        match self {
            Tree::Loop(inner) if inner.threads => vec![&inner.schedule],
            Tree::Tiles(Tiles {
                dims,
                threads: TileThreads::Along(dim),
                ..
            }) => vec![&dims[*dim].schedule],
            Tree::Tiles(Tiles {
                dims,
                threads: TileThreads::Wavefront(dim),
                ..
            }) => {
                vec![&dims[*dim].schedule, &dims[dim + 1].schedule]
            }
            Tree::Kernel(Kernel {
                threads: true,
                columns: Some(columns),
                ..
            }) => vec![&columns.dim.schedule],
            _ => Vec::new(),
        }
    }

    pub fn has_register_tile(&self) -> bool {
        self.any(&|node| matches!(node, Tree::Kernel(kernel) if kernel.columns.is_some()))
    }

    pub fn is_threaded(&self) -> bool {
        !self.threaded_dims().is_empty()
    }
}

impl Kernel {
    /// The rows and the columns of a tile.
    pub fn tile(&self) -> [u32; 2] {
        let columns = self.columns.as_ref();
        [
            self.rows.size,
            columns.map_or(1, |columns| columns.dim.size),
        ]
    }

    /// The rows, the columns if there are any, and the depth.
    pub fn band(&self) -> Vec<&ScheduleDim> {
        let columns = self.columns.as_ref().map(|columns| &columns.dim.schedule);
        [Some(&self.rows.schedule), columns, Some(&self.depth)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The condition that `point`, given for the whole frame, is an instance of the main statements.
    pub fn covers(&self, point: &[Expr]) -> Cond {
        at_point(self.domain.iter(), point)
    }

    /// Whether tiles along `schedule` may surround the kernel. `schedule` must be the same function of the frame for
    /// all the kernel's statements, with coefficients of -1, 0 or 1 for the columns and the depth. `outer` holds the
    /// dimensions of the loops around the kernel.
    pub fn can_be_cut_along(
        &self,
        scop: &Scop,
        outer: &[&ScheduleDim],
        schedule: &ScheduleDim,
    ) -> bool {
        let vars = (0..outer.len() + self.band().len())
            .map(frame)
            .collect_vec();
        let point = vars.iter().map(|&var| Expr::from(var)).collect_vec();
        let in_frame = |id: &StmtId| {
            let schedules = outer
                .iter()
                .copied()
                .chain(self.band())
                .map(|around| around[id].clone())
                .collect_vec();
            let counters = invert(&scop.statements[*id], &schedules, &point)?;
            Some(schedule[id].substitute(&|var| counters.get(&var).cloned()))
        };
        let Ok(Some(cut)) = self.main.iter().map(in_frame).all_equal_value() else {
            return false;
        };
        // A full range is found from the main statements' bounds alone, and must hold for the others too.
        let is_cut_alike = |id: &StmtId| {
            let frame = outer.iter().copied().chain(self.band()).collect_vec();
            let value = |var| Some(frame[vars.iter().position(|&one| one == var)?][id].clone());
            cut.substitute(&value) == schedule[id]
        };
        self.edge.statements().iter().all(is_cut_alike)
            && vars[outer.len() + usize::from(self.columns.is_none())..]
                .iter()
                .all(|&var| cut.coefficient(var).abs() <= 1)
    }

    /// The condition that `point` is within the domain's bounds on the depth.
    pub fn has_depth(&self, point: &[Expr]) -> Cond {
        let depth = frame(point.len() - 1);
        at_point(self.domain.iter().filter(|bound| bound.uses(depth)), point)
    }

    /// The condition that the cell of `point` is active: it meets the domain's constraints that do not involve the
    /// depth.
    pub fn is_active(&self, point: &[Expr]) -> Cond {
        at_point(
            self.domain
                .iter()
                .filter(|constraint| !constraint.uses(frame(point.len() - 1))),
            point,
        )
    }
}

/// The iterators of a kernel's main statement, in terms of the kernel's frame.
pub struct Movements {
    counters: BTreeMap<Var, Expr>,
    /// The number of loops around the kernel.
    outer: usize,
}

impl Movements {
    pub fn of(
        scop: &Scop,
        kernel: &Kernel,
        outer: &[&ScheduleDim],
    ) -> Result<Movements, &'static str> {
        let main = kernel.main[0];
        let dims = outer.iter().copied().chain(kernel.band());
        let schedules: Vec<Expr> = dims.map(|dim| dim[&main].clone()).collect();
        let point: Vec<Expr> = (0..schedules.len()).map(|dim| frame(dim).into()).collect();
        let statement = &scop.statements[main];
        let counters =
            invert(statement, &schedules, &point).filter(|_| statement.loops.len() == point.len());
        let counters = counters
            .ok_or("a kernel's dimensions and the loops around it must give each iterator once")?;
        Ok(Movements {
            counters,
            outer: outer.len(),
        })
    }

    /// Whether `access` moves along the rows, the columns and the depth. Nothing unless its subscripts are linear.
    pub fn of_access(&self, access: &Access) -> Option<[bool; 3]> {
        let subscripts = access.subscripts.as_ref()?;
        let moves = |dim: usize| {
            subscripts.iter().any(|subscript| {
                let in_frame = subscript.substitute(&|var| self.counters.get(&var).cloned());
                in_frame.uses(frame(self.outer + dim))
            })
        };
        subscripts
            .iter()
            .all(Expr::is_linear)
            .then(|| [0, 1, 2].map(moves))
    }
}

/// How far a dependence from `source` to `target` reaches along `schedule`.
pub fn distance(schedule: &ScheduleDim, source: StmtId, target: StmtId) -> Expr {
    schedule[&target].at_target() - &schedule[&source]
}

/// The variable for one dimension of a kernel's frame: the loops around the kernel, and then its band.
pub fn frame(dimension: usize) -> Var {
    Var::Local(LocalId(dimension))
}

fn at_point<'a>(constraints: impl Iterator<Item = &'a Expr>, point: &[Expr]) -> Cond {
    let value_of = |var| {
        if let Var::Local(id) = var {
            Some(point[id.0].clone())
        } else {
            None
        }
    };
    Cond::all(constraints.map(|constraint| Cond::non_negative(constraint.substitute(&value_of))))
}

/// The iterators of `statement` at which `schedules` have `values`, if that needs no division.
pub fn invert(
    statement: &Statement,
    schedules: &[Expr],
    values: &[Expr],
) -> Option<BTreeMap<Var, Expr>> {
    let mut solved: BTreeMap<Var, Expr> = BTreeMap::new();
    for _ in 0..statement.loops.len() {
        let (counter, value) = schedules.iter().zip(values).find_map(|(schedule, value)| {
            let unknown: Vec<Var> = schedule
                .vars()
                .into_iter()
                .filter(|var| var.is_counter() && !solved.contains_key(var))
                .collect();
            let [counter] = unknown[..] else { return None };
            let sign = schedule
                .slope(counter)?
                .as_constant()
                .filter(|sign| sign.abs() == 1)?;
            let rest = (schedule - Expr::from(counter) * sign)
                .substitute(&|var| solved.get(&var).cloned());
            Some((counter, (value - rest) * sign))
        })?;
        solved.insert(counter, value);
    }
    Some(solved)
}
