//! The loops of a register kernel: cache blocks, then tiles, and in each tile the edges around the range
//! of depths that runs in lockstep.

use isl::{Error, Result};
use itertools::Itertools;
use lory_scop::plan::{Kernel, ScheduleDim, TileDim, Tree, invert};
use lory_scop::{Cond, Expr, LocalId, LoopId, Polyhedron, StmtId, Var};

use super::Builder;
use super::scope::Scope;
use super::tiles::nest;
use super::vector_tile::VectorTile;
use crate::code::{Code, For, Run};

/// The first and the last value.
pub type Span = [Expr; 2];

/// A kernel, within the loops and tiles around it.
pub struct Band<'k> {
    pub kernel: &'k Kernel,
    /// The first main statement's iterators, in terms of the band's `Var::Symbol`s.
    counters: Vec<Expr>,
    /// In the same terms, the expressions that are at least zero at each instance.
    limits: Vec<Expr>,
}

fn at_point(expr: &Expr, point: &[Expr]) -> Expr {
    expr.substitute(&|var| {
        if let Var::Symbol(dim) = var {
            Some(point[dim].clone())
        } else {
            None
        }
    })
}

impl<'k> Band<'k> {
    fn new(builder: &Builder, kernel: &'k Kernel, scope: &Scope) -> Self {
        let id = kernel.main[0];
        let statement = &builder.scop.statements[id];
        let around = builder.root.path(id).into_iter().filter_map(|node| {
            if let Tree::Loop(inner) = node {
                Some(&inner.schedule)
            } else {
                None
            }
        });
        let dims = around
            .take(scope.frame.len())
            .chain(kernel.band())
            .map(|dim| dim[&id].clone())
            .collect_vec();
        let symbols = (0..kernel.band().len()).map(|dim| Expr::from(Var::Symbol(dim)));
        let point = scope.frame.iter().cloned().chain(symbols).collect_vec();
        let counters =
            invert(statement, &dims, &point).expect("the checker has inverted the schedule");
        let in_tiles = scope
            .limits(id)
            .map(&mut |expr| expr.substitute(&|var| counters.get(&var).cloned()));
        let sides = |limit: &Cond| match limit {
            Cond::NonNegative(expr) => vec![expr.clone()],
            Cond::Zero(expr) => vec![expr.clone(), -expr],
            _ => vec![Expr::from(-1)],
        };
        Band {
            kernel,
            limits: kernel
                .covers(&point)
                .and(in_tiles)
                .conjuncts()
                .iter()
                .flat_map(sides)
                .collect(),
            counters: statement
                .counters()
                .iter()
                .map(|counter| counters[counter].clone())
                .collect(),
        }
    }

    fn depth(&self) -> Var {
        Var::Symbol(self.kernel.band().len() - 1)
    }

    /// `position` is a row, and a column if there are any.
    pub fn is_active(&self, position: &[Expr]) -> Cond {
        let across = self.limits.iter().filter(|limit| !limit.uses(self.depth()));
        Cond::all(across.map(|limit| Cond::non_negative(at_point(limit, position))))
    }

    pub fn is_full(&self, sides: &[Span]) -> Cond {
        Cond::all(
            sides
                .iter()
                .cloned()
                .multi_cartesian_product()
                .map(|corner| self.is_active(&corner)),
        )
    }

    /// The depths at which every point of a box has an instance.
    fn common_depths(&self, sides: &[Span], within: Span) -> Span {
        let [mut lows, mut highs] = within.map(|end| vec![end]);
        for limit in self.limits.iter().filter(|limit| limit.uses(self.depth())) {
            let worst = sides.iter().enumerate().map(|(dim, side)| {
                side[usize::from(limit.coefficient(Var::Symbol(dim)) < 0)].clone()
            });
            let rest = at_point(limit, &worst.chain([Expr::default()]).collect_vec());
            if limit.coefficient(self.depth()) > 0 {
                lows.push(-rest)
            } else {
                highs.push(rest)
            }
        }
        [Expr::greatest(lows), Expr::least(highs)].map(Option::unwrap_or_default)
    }

    /// Whether the columns of an instance depend on its row, as in a triangle.
    pub fn is_slanted(&self) -> bool {
        let across = self.limits.iter().filter(|limit| !limit.uses(self.depth()));
        across
            .into_iter()
            .any(|limit| limit.uses(Var::Symbol(0)) && limit.uses(Var::Symbol(1)))
    }

    /// Whether the depths of an instance depend on its row or column.
    fn is_ragged(&self) -> bool {
        let is_across = |var| matches!(var, Var::Symbol(_)) && var != self.depth();
        self.limits
            .iter()
            .any(|limit| limit.uses(self.depth()) && limit.mentions(&is_across))
    }

    /// The box around the active points of a tile, and the condition that there are any.
    fn active_box(&self, tile: &[Span; 2]) -> Result<([Span; 2], Cond)> {
        let position = [0, 1].map(|dim| Expr::from(LoopId(dim)));
        let inside = Cond::all(
            tile.iter()
                .zip(&position)
                .map(|([first, last], coordinate)| Cond::between(first, coordinate, last)),
        );
        let active = Polyhedron::new(&self.is_active(&position).and(inside));
        let side = |coordinate: &Expr| {
            Polyhedron::extremes(std::slice::from_ref(&active), coordinate, &|var| {
                !var.is_counter()
            })
            .map(Span::from)
        };
        let sides = side(&position[0])
            .zip(side(&position[1]))
            .ok_or(Error::Failed("a tile has no bound".into()))?;
        Ok((
            sides.into(),
            active.project(&|var| !var.is_counter()).condition(),
        ))
    }
}

fn tile_span(first: LocalId, size: u32) -> Span {
    [first.into(), Expr::from(first) + i128::from(size - 1)]
}

impl Scope<'_> {
    pub fn name_span(&mut self, span: Span, code: &mut Vec<Code>) -> Result<Span> {
        let names: [LocalId; 2] = self.new_locals()?;
        code.extend(
            names
                .into_iter()
                .zip(span)
                .map(|(name, value)| Code::Let(name, value)),
        );
        Ok(names.map(Expr::from))
    }
}

impl<'a> Builder<'a> {
    pub(super) fn kernel(&mut self, kernel: &Kernel, mut scope: Scope<'a>) -> Result<Code> {
        let (band, all) = (Band::new(self, kernel, &scope), kernel.edge.statements());
        let Some(columns) = &kernel.columns else {
            return self.scalar_kernel(&band, scope);
        };
        let mut headers = Vec::new();
        // A thread keeps its strips through all blocks, so one barrier is enough.
        if kernel.threads {
            headers.push(scope.open_chunks(&all, &columns.dim, self.sharing.get(&all[0]))?);
        }
        let grid = headers.first().map(|chunks| chunks.inner.var);
        let mut open = |dim: &ScheduleDim, size: u32, grid: Option<LocalId>| {
            let header = scope.open_tiles(
                &all,
                &TileDim {
                    schedule: dim.clone(),
                    size,
                },
                grid,
            )?;
            let first = header.inner.var;
            headers.push(header);
            Ok::<_, Error>(first)
        };
        let depths = tile_span(
            open(&kernel.depth, columns.depth_block, None)?,
            columns.depth_block,
        );
        let row_block = open(&kernel.rows.schedule, columns.row_block, None)?;
        let strip = open(&columns.dim.schedule, columns.dim.size, grid)?;
        let mut tile = VectorTile::new(self, &band, columns, &mut scope, strip, depths[0].clone())?;

        let rows = scope.open_tiles(&all, &kernel.rows, Some(row_block))?;
        let ([rows_used, columns_used], any_active) = band.active_box(&[
            tile_span(rows.inner.var, kernel.rows.size),
            tile_span(strip, columns.dim.size),
        ])?;
        let mut in_tile = Vec::new();
        let sides = [
            scope.name_span(rows_used, &mut in_tile)?,
            scope.name_span(columns_used, &mut in_tile)?,
        ];
        let common = self.name_common_depths(
            band.common_depths(&sides, depths.clone()),
            any_active,
            &depths,
            &mut scope,
            &mut in_tile,
        )?;
        let phase = scope.new_locals()?;
        let common_code = tile.code(self, scope.clone(), rows.inner.var, &sides, &common)?;
        let needs_edges = band.is_ragged() || kernel.main.len() < all.len();
        in_tile.push(if needs_edges {
            self.with_edges(kernel, scope, phase, &depths, &common, common_code)?
        } else {
            Code::when(Cond::le(&common[0], &common[1]), common_code)
        });
        Ok(nest(
            headers,
            Code::block([tile.forget_panel(), nest(vec![rows], Code::block(in_tile))]),
        ))
    }

    fn scalar_kernel(&mut self, band: &Band, mut scope: Scope<'a>) -> Result<Code> {
        let (kernel, all) = (band.kernel, band.kernel.edge.statements());
        let rows = scope.open_tiles(&all, &kernel.rows, None)?;
        let (mut in_tile, sides) = (Vec::new(), [tile_span(rows.inner.var, kernel.rows.size)]);
        let depths = scope.range(&all, &kernel.depth)?.into();
        let depths = scope.name_span(depths, &mut in_tile)?;
        let common = self.name_common_depths(
            band.common_depths(&sides, depths.clone()),
            band.is_full(&sides),
            &depths,
            &mut scope,
            &mut in_tile,
        )?;
        let phase = scope.new_locals()?;
        let depth = scope.clone().new_local()?;
        let copies = (0..kernel.rows.size).map(|copy| {
            Code::Run(self.main_instance(band, &[&sides[0][0] + i128::from(copy), depth.into()], 1))
        });
        let common_code = For::new(depth, &common[0], &common[1], 1, Code::block(copies)).into();
        in_tile.push(self.with_edges(kernel, scope, phase, &depths, &common, common_code)?);
        Ok(nest(vec![rows], Code::block(in_tile)))
    }

    /// Names the common depths. If there are none, they are the empty range after all `depths`.
    fn name_common_depths(
        &self,
        common: Span,
        is_usable: Cond,
        depths: &Span,
        scope: &mut Scope,
        code: &mut Vec<Code>,
    ) -> Result<Span> {
        let [first, last] = scope.name_span(common, code)?;
        let exists = is_usable.and(Cond::le(&first, &last));
        scope.name_span(
            [
                Expr::select(exists.clone(), first, &depths[1] + 1),
                Expr::select(exists, last, depths[1].clone()),
            ],
            code,
        )
    }

    /// One copy of the edge's code runs twice: before `common_code`, and after it.
    fn with_edges(
        &mut self,
        kernel: &Kernel,
        mut scope: Scope<'a>,
        [phase, main_first, others_first, last]: [LocalId; 4],
        depths: &Span,
        common: &Span,
        common_code: Code,
    ) -> Result<Code> {
        let is_first = Cond::zero(phase.into());
        let by_phase = |first: &Expr, second: &Expr| {
            Expr::select(is_first.clone(), first.clone(), second.clone())
        };

        let others: Vec<StmtId> = kernel
            .edge
            .statements()
            .into_iter()
            .filter(|id| !kernel.main.contains(id))
            .collect();
        scope.learn(
            Cond::le(&depths[0], others_first)
                .and(Cond::le(others_first, main_first))
                .and(Cond::le(last, &depths[1])),
        );
        scope.narrow(&kernel.main, &kernel.depth, main_first, last);
        scope.narrow(&others, &kernel.depth, others_first, last);
        let edge = self.scan(&kernel.edge, &scope)?;
        let body = Code::block([
            Code::Let(main_first, by_phase(&depths[0], &(&common[1] + 1))),
            Code::Let(others_first, by_phase(&depths[0], &common[0])),
            Code::Let(last, by_phase(&(&common[0] - 1), &depths[1])),
            Code::when(scope.may_run(&kernel.edge.statements())?, finalized(edge)),
            Code::when(
                is_first.clone().and(Cond::le(&common[0], &common[1])),
                common_code,
            ),
        ]);
        Ok(For::new(phase, 0, 1, 1, body).into())
    }

    /// The main statements' instance at a point of the band.
    pub(super) fn main_instance(&self, band: &Band, point: &[Expr], lanes: u32) -> Run {
        let counters = band
            .counters
            .iter()
            .map(|counter| at_point(counter, point))
            .collect();
        self.instance(band.kernel.main[0], counters, lanes)
    }
}

/// Edges are short, so LLVM would only bloat them.
fn finalized(code: Code) -> Code {
    match code.map_children(&mut finalized) {
        Code::For(inner) => For {
            is_final: true,
            ..*inner
        }
        .into(),
        other => other,
    }
}
