//! The loops over tiles. Each runs over the tiles' first points.

use isl::Result;
use lory_scop::plan::{Sharing, TileDim, TileThreads, Tiles};
use lory_scop::{Cond, Expr, LocalId, StmtId};

use super::Builder;
use super::scope::Scope;
use crate::code::{Code, For, Parallelism};

/// A loop that has no body yet, and what comes before it.
pub struct Header {
    before: Vec<Code>,
    pub inner: For,
}

/// Nests `body` in `headers`, the first outermost.
pub fn nest(headers: Vec<Header>, body: Code) -> Code {
    headers.into_iter().rfold(body, |body, header| {
        Code::block(
            header.before.into_iter().chain([For {
                body,
                ..header.inner
            }
            .into()]),
        )
    })
}

impl Header {
    pub fn shared_out(mut self, sharing: Option<&Sharing>) -> Header {
        if sharing.is_some() {
            (self.inner.threads, self.inner.parallelism) = (sharing.cloned(), Parallelism::Full);
        }
        self
    }
}

impl Scope<'_> {
    /// Opens a loop over the tiles of `dim`, and narrows to one of them. With a `grid`, tiles start a
    /// whole number of tiles from it.
    pub fn open_tiles(
        &mut self,
        statements: &[StmtId],
        dim: &TileDim,
        grid: Option<LocalId>,
    ) -> Result<Header> {
        let (mut first, last) = self.range(statements, &dim.schedule)?;
        let (var, size) = (self.new_local()?, i128::from(dim.size));
        if let Some(grid) = grid {
            first = (first - grid).floor_div(size) * size + grid;
            self.learn(Cond::le(grid, var));
        }
        let inner = For {
            tiled: Some(dim.schedule.clone()),
            ..For::new(var, first, last, size, Code::NOTHING)
        };
        self.learn(inner.bounds());
        self.narrow(statements, &dim.schedule, var, Expr::from(var) + (size - 1));
        Ok(Header {
            before: Vec::new(),
            inner,
        })
    }

    /// Opens a loop that gives each thread a run of the tiles of `dim`, and narrows to that run.
    pub fn open_chunks(
        &mut self,
        statements: &[StmtId],
        dim: &TileDim,
        sharing: Option<&Sharing>,
    ) -> Result<Header> {
        let ((first, last), size) = (self.range(statements, &dim.schedule)?, i128::from(dim.size));
        let (var, chunk_last) = (self.new_local()?, self.new_local()?);
        self.learn(Cond::between(&first, &var.into(), chunk_last).and(Cond::le(chunk_last, &last)));
        self.narrow(
            statements,
            &dim.schedule,
            var,
            Expr::from(chunk_last) + (size - 1),
        );
        let inner = For {
            chunk_last: Some(chunk_last),
            ..For::new(var, first, last, size, Code::NOTHING)
        };
        Ok(Header {
            before: Vec::new(),
            inner,
        }
        .shared_out(sharing))
    }

    /// Opens a loop over the diagonals of the tiles of two dimensions, and a threaded one along each.
    /// Also returns the code that finds a tile's first point.
    pub fn open_wavefront(
        &mut self,
        statements: &[StmtId],
        dims: [&TileDim; 2],
        sharing: Option<&Sharing>,
    ) -> Result<([Header; 2], Vec<Code>)> {
        let ranges = [
            self.range(statements, &dims[0].schedule)?,
            self.range(statements, &dims[1].schedule)?,
        ];
        let [
            start,
            last,
            other_start,
            other_last,
            diagonal,
            number,
            point,
            other_point,
        ] = self.new_locals()?;
        let (starts, lasts, points) = (
            [start, other_start],
            [last, other_last],
            [point, other_point],
        );
        let (mut before, mut inside) = (Vec::new(), Vec::new());
        for (side, position) in [Expr::from(number), Expr::from(diagonal) - number]
            .into_iter()
            .enumerate()
        {
            let ((low, high), size) = (&ranges[side], i128::from(dims[side].size));
            before.extend([
                Code::Let(starts[side], low.clone()),
                Code::Let(lasts[side], (high - starts[side]).floor_div(size)),
            ]);
            inside.push(Code::Let(points[side], position * size + starts[side]));
            self.narrow(
                statements,
                &dims[side].schedule,
                points[side],
                Expr::from(points[side]) + (size - 1),
            );
        }
        let diagonals = For::new(
            diagonal,
            0,
            Expr::from(lasts[0]) + lasts[1],
            1,
            Code::NOTHING,
        );
        let along = For::new(
            number,
            Expr::max_of(0.into(), Expr::from(diagonal) - lasts[1]),
            Expr::min_of(lasts[0].into(), diagonal.into()),
            1,
            Code::NOTHING,
        );
        Ok((
            [
                Header {
                    before,
                    inner: diagonals,
                },
                Header {
                    before: Vec::new(),
                    inner: along,
                }
                .shared_out(sharing),
            ],
            inside,
        ))
    }
}

impl<'a> Builder<'a> {
    pub(super) fn tiles(&mut self, tiles: &Tiles, mut scope: Scope<'a>) -> Result<Code> {
        let statements = tiles.body.statements();
        let sharing = self.sharing.get(&statements[0]);
        let (mut headers, mut pending) = (Vec::new(), Vec::new());
        let mut dims = tiles.dims.iter().enumerate();
        while let Some((index, dim)) = dims.next() {
            if tiles.threads == TileThreads::Wavefront(index)
                && let Some((_, next)) = dims.next()
            {
                let (both, inside) = scope.open_wavefront(&statements, [dim, next], sharing)?;
                headers.extend(both);
                pending = inside;
            } else {
                let header = scope
                    .open_tiles(&statements, dim, None)?
                    .shared_out(sharing.filter(|_| tiles.threads == TileThreads::Along(index)));
                headers.push(Header {
                    before: std::mem::take(&mut pending),
                    ..header
                });
            }
        }
        let tiled: Vec<_> = tiles.dims.iter().map(|dim| &dim.schedule).collect();
        pending.push(Code::declare(
            self.storage
                .private_registers(self.scop, &tiled)
                .into_iter()
                .map(|(id, _)| id)
                .collect(),
            self.scan(&tiles.body, &scope)?,
        ));
        Ok(nest(headers, Code::block(pending)))
    }
}
