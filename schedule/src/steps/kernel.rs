//! `kernel S1 rows i0 by 6 columns i1 by 16 lanes 8 blocks 96 336 depth i2` makes a [register kernel](Kernel): a tile of 6
//! rows by two vectors, in cache blocks of 96 rows by 336 depths. Without `columns`, its rows are jammed scalars.
//!
//! Statements and dimensions are named as for `tile`. Of several statements, `main S1` names those that run in registers.
//! The loops that the statements had until now run the edges.
//!
//! ```text
//! for (i0) for (i1) for (i2)    ->    for (each block) for (each tile) for (i2)
//!   c[i0][i1] += a * b;                 c[6 rows][16 columns] += a * packed b;
//! ```

use std::fmt::{self, Display, Formatter};

use isl::Set;
use itertools::Itertools;
use lory_scop::{Expr, Scop};

use super::tile::{MAX_SIZE, Nests, SizedDimension};
use super::unroll::MAX_COPIES;
use super::vectorize::parse_lanes;
use super::{Refusal, Step};
use crate::names::{Dimension, StatementName};
use crate::plan::{Columns, Kernel, Movements, ScheduleDim, Tree, frame};
use crate::schedule::Schedule;
use crate::syntax::{Parsed, Words};

const MAX_COLUMNS: u32 = 1 << 12;
/// No deeper panel fits in the scratch buffer.
const MAX_DEPTH_BLOCK: u32 = 1 << 14;

#[derive(Debug)]
pub struct MakeKernel {
    nests: Nests,
    main: Vec<StatementName>,
    rows: SizedDimension,
    columns: Option<VectorColumns>,
    depth: Dimension,
}

#[derive(Debug)]
struct VectorColumns {
    dim: SizedDimension,
    lanes: u32,
    row_block: u32,
    depth_block: u32,
}

impl MakeKernel {
    pub fn of(scop: &Scop, nests: Nests, kernel: &Kernel) -> MakeKernel {
        let all = nests.statements.iter().map(|name| name.0).collect_vec();
        let columns = kernel.columns.as_ref().map(|columns| VectorColumns {
            dim: SizedDimension::of(scop, &all, &columns.dim),
            lanes: columns.lanes,
            row_block: columns.row_block,
            depth_block: columns.depth_block,
        });
        MakeKernel {
            nests,
            main: StatementName::list(&kernel.main),
            rows: SizedDimension::of(scop, &all, &kernel.rows),
            columns,
            depth: Dimension::of(scop, &all, &kernel.depth),
        }
    }
}

impl Step for MakeKernel {
    fn parse(words: &mut Words) -> Parsed<Self> {
        let nests = Nests::parse(words)?;
        let main = match words.accept("main") {
            true => StatementName::parse_list(words)?,
            false => nests.statements.clone(),
        };
        if let Some(stranger) = main.iter().find(|name| !nests.statements.contains(name)) {
            return Err(format!("{stranger} is not among the kernel's statements"));
        }
        words.expect("rows")?;
        let rows = SizedDimension::parse(words, MAX_COPIES)?;
        let columns = words
            .accept("columns")
            .then(|| VectorColumns::parse(words, rows.1));
        let columns = columns.transpose()?;
        words.expect("depth")?;
        let depth = Dimension::parse(words)?;
        Ok(MakeKernel {
            nests,
            main,
            rows,
            columns,
            depth,
        })
    }

    fn apply(&self, scop: &Scop, schedule: &Schedule) -> Result<Schedule, Refusal> {
        let run = self.nests.find(scop, &schedule.tree)?;
        let columns = self.columns.as_ref().map(|columns| -> Result<_, Refusal> {
            Ok(Columns {
                dim: columns.dim.tile_dim(scop, &self.nests)?,
                lanes: columns.lanes,
                depth_block: columns.depth_block,
                row_block: columns.row_block,
            })
        });
        let mut kernel = Kernel {
            main: StatementName::ids(&self.main, scop)?,
            domain: Vec::new(),
            rows: self.rows.tile_dim(scop, &self.nests)?,
            columns: columns.transpose()?,
            depth: self.depth.schedule(scop, &self.nests.statements)?,
            threads: false,
            edge: run.body(),
        };
        Movements::of(scop, &kernel, &run.outer)?;
        kernel.domain = convex_domain(scop, &run.outer, &kernel)?
            .ok_or("the main statements do not fill one convex domain with simple bounds")?;
        Ok(schedule.with_tree(run.replaced_in(&schedule.tree, Tree::Kernel(kernel))))
    }
}

impl VectorColumns {
    fn parse(words: &mut Words, height: u32) -> Parsed<Self> {
        let columns = VectorColumns {
            dim: SizedDimension::parse(words, MAX_COLUMNS)?,
            lanes: parse_lanes(words, "lanes")?,
            row_block: words.after("blocks", 1..=MAX_SIZE)?,
            depth_block: words.number(1..=MAX_DEPTH_BLOCK)?,
        };
        if !columns.dim.1.is_multiple_of(columns.lanes) {
            return Err("the columns must be a multiple of the lanes".into());
        }
        if !columns.row_block.is_multiple_of(height) {
            return Err("a block's rows must be a multiple of the tile's".into());
        }
        Ok(columns)
    }
}

/// The constraints of the main statements' domains together, if those are disjoint, convex and simple. `outer` holds the
/// dimensions of the loops around the kernel.
pub fn convex_domain(
    scop: &Scop,
    outer: &[&ScheduleDim],
    kernel: &Kernel,
) -> isl::Result<Option<Vec<Expr>>> {
    let dims = [outer, &kernel.band()].concat();
    let vars = (0..dims.len()).map(frame).collect_vec();
    let mut union = Set::empty(scop.spaces.universe(vars.len())?.get_space()?)?;
    for id in &kernel.main {
        let statement = &scop.statements[*id];
        let schedules = dims.iter().map(|dim| dim[id].clone()).collect_vec();
        let image = (scop
            .spaces
            .relation(&statement.domain, &statement.counters(), &schedules)?)
        .range()?;
        if !image.is_disjoint(&union)? {
            return Ok(None);
        }
        union = union.union(image)?;
    }
    let hull = Set::from_basic_set(union.clone().coalesce()?.simple_hull()?)?;
    if !hull
        .clone()
        .intersect_params(&scop.context)?
        .is_subset(&union)?
    {
        return Ok(None);
    }
    let [piece] = &scop
        .spaces
        .polyhedra(&hull.gist_params(&scop.context)?, &vars)?[..]
    else {
        return Ok(None);
    };
    let constraints = piece.inequalities();
    let unit_dims = &vars[outer.len() + usize::from(kernel.columns.is_none())..];
    let is_simple = |constraint: &Expr| {
        unit_dims
            .iter()
            .all(|&var| constraint.coefficient(var).abs() <= 1)
    };
    Ok((!piece.has_existentials() && constraints.iter().all(is_simple)).then_some(constraints))
}

impl Display for MakeKernel {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "kernel {}", self.nests)?;
        if self.main != self.nests.statements {
            write!(out, " main {}", self.main.iter().format(" "))?;
        }
        write!(out, " rows {}", self.rows)?;
        if let Some(VectorColumns {
            dim,
            lanes,
            row_block,
            depth_block,
        }) = &self.columns
        {
            write!(
                out,
                " columns {dim} lanes {lanes} blocks {row_block} {depth_block}"
            )?;
        }
        write!(out, " depth {}", self.depth)
    }
}
