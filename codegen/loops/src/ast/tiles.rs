//! The loops over tiles. Each runs over the tiles' first points.

use isl::Result;
use itertools::Itertools;
use lory_schedule::plan::{Sharing, TileDim, TileThreads, Tiles};
use lory_scop::{Cond, Expr, LocalId, StmtId};

use super::builder::{Builder, ScanSubtree};
use super::scope::{Scope, Span};
use super::tree::{Code, For, OnThreads, Parallelism, Scans};

pub fn tile_loops<'a>(
    builder: &mut Builder<'a>,
    tiles: &Tiles,
    mut scope: Scope<'a>,
    scan: ScanSubtree<'a>,
) -> Result<Code> {
    let statements = tiles.body.statements();
    let sharing = builder.plan.sharing.get(&statements[0]);
    let (mut headers, mut pending) = (Vec::new(), Vec::new());
    let mut first_points = Vec::new();
    let mut dims = tiles.dims.iter().enumerate();
    while let Some((index, dim)) = dims.next() {
        if tiles.threads == TileThreads::Wavefront(index)
            && let Some((_, next)) = dims.next()
        {
            let wavefront = open_wavefront(&mut scope, &statements, [dim, next])?;
            headers.extend([wavefront.diagonals, wavefront.along.shared_out(sharing)]);
            pending = wavefront.first_point;
            first_points.extend(wavefront.points);
        } else {
            let header = open_tiles(&mut scope, &statements, dim, None)?
                .shared_out(sharing.filter(|_| tiles.threads == TileThreads::Along(index)));
            first_points.push(header.var());
            headers.push(Header {
                before: std::mem::take(&mut pending),
                ..header
            });
        }
    }
    let tiled = tiles.dims.iter().map(|dim| &dim.schedule).collect_vec();
    let private = builder.placement.private_registers(builder.scop, &tiled);
    let private = private.into_iter().map(|(id, _)| id).collect();
    let mut opened = Vec::new();
    for (index, window) in builder.placement.windows.iter_mut().enumerate() {
        if let (Some(dim), None) = (
            tiles.dims.iter().position(|dim| *dim == window.tile),
            window.origin,
        ) {
            let origin = *window.origin.insert(scope.new_local()?);
            pending.push(Code::Let(origin, window.origin_in_tile(first_points[dim])));
            opened.push(index);
        }
    }
    pending.push(Code::declare(private, scan(builder, &tiles.body, &scope)?));
    for index in opened {
        builder.placement.windows[index].origin = None;
    }
    Ok(nest(headers, Code::block(pending)))
}

/// A loop that has no body yet, and what comes before it.
pub struct Header {
    before: Vec<Code>,
    inner: For,
}

impl Header {
    fn new(var: LocalId, first: impl Into<Expr>, last: impl Into<Expr>, step: i128) -> Header {
        Header {
            before: Vec::new(),
            inner: For::new(var, first, last, step, Code::NOTHING),
        }
    }

    pub fn var(&self) -> LocalId {
        self.inner.var
    }

    fn on_threads(mut self, threads: OnThreads) -> Header {
        self.inner.notes.threads = Some(threads);
        self.inner.notes.parallelism = Parallelism::Full;
        self
    }

    fn shared_out(self, sharing: Option<&Sharing>) -> Header {
        match sharing {
            Some(sharing) => self.on_threads(sharing.into()),
            None => self,
        }
    }
}

/// Nests `body` in `headers`, the first outermost.
pub fn nest(headers: Vec<Header>, body: Code) -> Code {
    headers.into_iter().rfold(body, |body, header| {
        let inner = For {
            body,
            ..header.inner
        };
        Code::block(header.before.into_iter().chain([inner.into()]))
    })
}

/// Opens a loop over the tiles of `dim`, and narrows `scope` to one of them. With a `grid`, each tile starts at `grid`
/// plus a multiple of the tile size.
pub fn open_tiles(
    scope: &mut Scope,
    statements: &[StmtId],
    dim: &TileDim,
    grid: Option<LocalId>,
) -> Result<Header> {
    let Span { mut first, last } = scope.range(statements, &dim.schedule)?;
    let (var, size) = (scope.new_local()?, i128::from(dim.size));
    if let Some(grid) = grid {
        first = (first - grid).floor_div(size) * size + grid;
        scope.learn(Cond::le(grid, var));
    }
    let mut header = Header::new(var, first, last, size);
    header.inner.notes.scans = Scans::Tiles(dim.schedule.clone());
    scope.learn(header.inner.bounds());
    scope.narrow(statements, &dim.schedule, var, Expr::from(var) + (size - 1));
    Ok(header)
}

/// Opens a loop that gives each thread a run of the tiles of `dim`, and narrows `scope` to that run.
pub fn open_chunks(
    scope: &mut Scope,
    statements: &[StmtId],
    dim: &TileDim,
    sharing: &Sharing,
) -> Result<Header> {
    let Span { first, last } = scope.range(statements, &dim.schedule)?;
    let size = i128::from(dim.size);
    let [var, chunk_last] = scope.new_locals()?;
    scope.learn(Cond::between(&first, &var.into(), chunk_last).and(Cond::le(chunk_last, &last)));
    let last_point = Expr::from(chunk_last) + (size - 1);
    scope.narrow(statements, &dim.schedule, var, last_point);
    Ok(Header::new(var, first, last, size).on_threads(OnThreads {
        chunk_last: Some(chunk_last),
        ..sharing.into()
    }))
}

/// The tiles of two dimensions in wavefront order: tile `(a, b)` runs on diagonal `a + b`.
struct Wavefront {
    diagonals: Header,
    /// The loop over the independent tiles of one diagonal.
    along: Header,
    points: [LocalId; 2],
    /// Gives `points` a tile's first point, from its numbers.
    first_point: Vec<Code>,
}

/// Also narrows `scope` to one tile.
fn open_wavefront(
    scope: &mut Scope,
    statements: &[StmtId],
    dims: [&TileDim; 2],
) -> Result<Wavefront> {
    let ranges = [
        scope.range(statements, &dims[0].schedule)?,
        scope.range(statements, &dims[1].schedule)?,
    ];
    // For each dimension, where tile zero starts and the number of the last tile.
    let grids: [[LocalId; 2]; 2] = [scope.new_locals()?, scope.new_locals()?];
    let [diagonal, number] = scope.new_locals()?;
    let points: [LocalId; 2] = scope.new_locals()?;
    let numbers = [Expr::from(number), Expr::from(diagonal) - number];
    let (mut before, mut first_point) = (Vec::new(), Vec::new());
    for (dim, range, [start, last], number, point) in
        itertools::izip!(dims, ranges, grids, numbers, points)
    {
        let size = i128::from(dim.size);
        before.push(Code::Let(start, range.first));
        before.push(Code::Let(last, (range.last - start).floor_div(size)));
        first_point.push(Code::Let(point, number * size + start));
        let last_point = Expr::from(point) + (size - 1);
        scope.narrow(statements, &dim.schedule, point, last_point);
    }
    let [[_, last], [_, other_last]] = grids;
    Ok(Wavefront {
        diagonals: Header {
            before,
            ..Header::new(diagonal, 0, Expr::from(last) + other_last, 1)
        },
        along: Header::new(
            number,
            Expr::max_of(0.into(), Expr::from(diagonal) - other_last),
            Expr::min_of(last.into(), diagonal.into()),
            1,
        ),
        points,
        first_point,
    })
}
