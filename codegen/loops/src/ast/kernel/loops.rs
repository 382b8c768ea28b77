//! A kernel's cache blocks and tiles, and in each tile the edge around its common depths.

use isl::Result;
use lory_schedule::plan::{Columns, Kernel, ScheduleDim, TileDim};
use lory_scop::{Cond, Expr, LocalId, StmtId};

use super::band::Band;
use super::register_tile::RegisterTile;
use super::strip::Tile;
use crate::ast::builder::{Builder, ScanSubtree};
use crate::ast::scope::{Scope, Span};
use crate::ast::tiles::{Header, nest, open_chunks, open_tiles};
use crate::ast::tree::{Code, For};

pub fn kernel_loops<'a>(
    builder: &mut Builder<'a>,
    kernel: &Kernel,
    scope: Scope<'a>,
    scan: ScanSubtree<'a>,
) -> Result<Code> {
    let band = Band::new(builder, kernel, &scope);
    match &kernel.columns {
        Some(columns) => vector_kernel(builder, &band, columns, scope, scan),
        None => scalar_kernel(builder, &band, scope, scan),
    }
}

/// The loops around a kernel's tiles, and their variables.
struct CacheBlocks {
    headers: Vec<Header>,
    first_depth: LocalId,
    first_row: LocalId,
    first_column: LocalId,
}

fn open_cache_blocks(
    builder: &Builder,
    kernel: &Kernel,
    columns: &Columns,
    scope: &mut Scope,
) -> Result<CacheBlocks> {
    let all = kernel.edge.statements();
    let mut headers = Vec::new();
    // A thread keeps its strips through all blocks, so one barrier is enough.
    if kernel.threads {
        let sharing = &builder.plan.sharing[&all[0]];
        headers.push(open_chunks(scope, &all, &columns.dim, sharing)?);
    }
    let chunk = headers.first().map(Header::var);
    let mut open = |dim: &ScheduleDim, size: u32, grid: Option<LocalId>| -> Result<LocalId> {
        let schedule = dim.clone();
        let header = open_tiles(scope, &all, &TileDim { schedule, size }, grid)?;
        let first = header.var();
        headers.push(header);
        Ok(first)
    };
    Ok(CacheBlocks {
        first_depth: open(&kernel.depth, columns.depth_block, None)?,
        first_row: open(&kernel.rows.schedule, columns.row_block, None)?,
        first_column: open(&columns.dim.schedule, columns.dim.size, chunk)?,
        headers,
    })
}

fn vector_kernel<'a>(
    builder: &mut Builder<'a>,
    band: &Band,
    columns: &Columns,
    mut scope: Scope<'a>,
    scan: ScanSubtree<'a>,
) -> Result<Code> {
    let (kernel, all) = (band.kernel, band.kernel.edge.statements());
    let blocks = open_cache_blocks(builder, kernel, columns, &mut scope)?;
    let depths = Span::starting_at(blocks.first_depth, columns.depth_block);
    let register_tile = RegisterTile::new(
        builder,
        band,
        columns,
        &mut scope,
        blocks.first_column,
        blocks.first_depth,
    )?;

    let tiles = open_tiles(&mut scope, &all, &kernel.rows, Some(blocks.first_row))?;
    let whole_tile = [
        Span::starting_at(tiles.var(), kernel.rows.size),
        Span::starting_at(blocks.first_column, columns.dim.size),
    ];
    let ([rows, columns], any_active) = band.active_box(&scope, whole_tile)?;
    let mut in_tile = Vec::new();
    let rows = scope.name_span(rows, &mut in_tile)?;
    let columns = scope.name_span(columns, &mut in_tile)?;
    let common = band.common_depths(&[&rows, &columns], &depths);
    let edge = Edge::new(kernel, depths, common, any_active, &mut scope, &mut in_tile)?;
    let tile = Tile {
        first_row: tiles.var(),
        rows,
        columns,
        depths: edge.common.clone(),
    };
    let in_registers = register_tile.code(builder, scope.clone(), &tile)?;
    in_tile.push(if band.is_ragged() || kernel.main.len() < all.len() {
        edge.around(in_registers, builder, scope, scan)?
    } else {
        Code::when(tile.depths.is_inhabited(), in_registers)
    });
    let in_strip = [
        register_tile.start_strip(),
        nest(vec![tiles], Code::block(in_tile)),
    ];
    Ok(nest(blocks.headers, Code::block(in_strip)))
}

/// Unrolls and jams the rows of each full tile.
fn scalar_kernel<'a>(
    builder: &mut Builder<'a>,
    band: &Band,
    mut scope: Scope<'a>,
    scan: ScanSubtree<'a>,
) -> Result<Code> {
    let (kernel, all) = (band.kernel, band.kernel.edge.statements());
    let tiles = open_tiles(&mut scope, &all, &kernel.rows, None)?;
    let rows = Span::starting_at(tiles.var(), kernel.rows.size);
    let mut in_tile = Vec::new();
    let depths = scope.range(&all, &kernel.depth)?;
    let depths = scope.name_span(depths, &mut in_tile)?;
    let common = band.common_depths(&[&rows], &depths);
    let is_full = band.is_full(&[&rows]);
    let edge = Edge::new(kernel, depths, common, is_full, &mut scope, &mut in_tile)?;
    let [depth] = scope.unused_locals();
    let copies = (0..kernel.rows.size).map(|copy| {
        let point = [&rows.first + i128::from(copy), depth.into()];
        Code::Run(band.instance(builder, &point))
    });
    let jammed = edge.common.for_each(depth, Code::block(copies)).into();
    in_tile.push(edge.around(jammed, builder, scope, scan)?);
    Ok(nest(vec![tiles], Code::block(in_tile)))
}

/// What a tile runs besides its main statements' common depths.
struct Edge<'k> {
    kernel: &'k Kernel,
    depths: Span,
    /// The depths that all points of the tile have. If there are none, this is the empty range just after `depths`.
    common: Span,
    /// Zero before the common depths, and one after them.
    phase: LocalId,
    /// The depths that the edge covers in the current phase. In phase one the main statements start after `common`, and
    /// the others at its start, since the register tile has not run them.
    main_first: LocalId,
    others_first: LocalId,
    last: LocalId,
}

impl<'k> Edge<'k> {
    /// Appends to `code` the variables for the ends of `common`. That range is made empty unless `is_usable` holds.
    fn new(
        kernel: &'k Kernel,
        depths: Span,
        common: Span,
        is_usable: Cond,
        scope: &mut Scope,
        code: &mut Vec<Code>,
    ) -> Result<Self> {
        let common = scope.name_span(common, code)?;
        let exists = is_usable.and(common.is_inhabited());
        let common = Span {
            first: Expr::select(exists.clone(), common.first, &depths.last + 1),
            last: Expr::select(exists, common.last, depths.last.clone()),
        };
        let common = scope.name_span(common, code)?;
        let [phase, main_first, others_first, last] = scope.new_locals()?;
        Ok(Edge {
            kernel,
            depths,
            common,
            phase,
            main_first,
            others_first,
            last,
        })
    }

    /// One copy of the edge's code runs twice: before `common_code`, and after it.
    fn around<'a>(
        &self,
        common_code: Code,
        builder: &mut Builder<'a>,
        mut scope: Scope<'a>,
        scan: ScanSubtree<'a>,
    ) -> Result<Code> {
        let (kernel, depths, common) = (self.kernel, &self.depths, &self.common);
        let all = kernel.edge.statements();
        let mut others: Vec<StmtId> = all.clone();
        others.retain(|id| !kernel.main.contains(id));
        scope.learn(
            Cond::le(&depths.first, self.others_first)
                .and(Cond::le(self.others_first, self.main_first))
                .and(Cond::le(self.last, &depths.last)),
        );
        scope.narrow(&kernel.main, &kernel.depth, self.main_first, self.last);
        scope.narrow(&others, &kernel.depth, self.others_first, self.last);
        let edge = scan(builder, &kernel.edge, &scope)?;

        let is_before = Cond::zero(self.phase.into());
        let by_phase = |var, before: &Expr, after: &Expr| {
            let value = Expr::select(is_before.clone(), before.clone(), after.clone());
            Code::Let(var, value)
        };
        let body = Code::block([
            by_phase(self.main_first, &depths.first, &(&common.last + 1)),
            by_phase(self.others_first, &depths.first, &common.first),
            by_phase(self.last, &(&common.first - 1), &depths.last),
            Code::when(scope.may_run(&all)?, finalized(edge)),
            Code::when(is_before.clone().and(common.is_inhabited()), common_code),
        ]);
        Ok(For::new(self.phase, 0, 1, 1, body).into())
    }
}

/// An edge's loops are short, so LLVM would only bloat them.
fn finalized(code: Code) -> Code {
    let mut code = code.map_children(&mut finalized);
    if let Code::For(inner) = &mut code {
        inner.notes.is_final = true;
    }
    code
}
