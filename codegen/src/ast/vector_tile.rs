//! The lockstep part of a register tile: its packed panel, its accumulators and its innermost loop.
//!
//! The loop has no masks. Rows outside the domain repeat a row inside it, columns outside it compute on
//! zeros, and the accumulators of a tile with such columns pass through the scratch buffer.

use isl::Result;
use itertools::Itertools;
use lory_scop::plan::LINE_BYTES;
use lory_scop::plan::{Columns, Mode};
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, StmtId, Storage, Type, Var};

use super::Builder;
use super::kernel::{Framed, Span};
use super::row_factors::RowFactors;
use super::scope::Scope;
use crate::code::{Code, For, Place, Run};

pub const ROW: Var = Var::Symbol(0);
pub const COLUMN: Var = Var::Symbol(1);
pub const DEPTH: Var = Var::Symbol(2);

/// A place of the main statement that moves along the columns.
struct Operand {
    place: Place,
    ty: Type,
    written: bool,
    is_contiguous: bool,
    /// Where its copy starts in the scratch buffer.
    offset: u32,
}

pub struct VectorTile<'k> {
    framed: &'k Framed<'k>,
    columns: &'k Columns,
    statement: StmtId,
    /// In terms of `ROW`, `COLUMN` and `DEPTH`.
    body: Vec<Node<Place>>,
    packed: Vec<Operand>,
    /// Those that stand still along the depth.
    held: Vec<Operand>,
    strip: LocalId,
    first_depth: Expr,
    /// The depths and the columns that the panel holds.
    panel: [[LocalId; 2]; 2],
    has_masks: bool,
    factors: RowFactors,
}

fn at(row: &Expr, column: &Expr, depth: &Expr) -> impl Fn(&Expr) -> Expr + use<> {
    let values = [(ROW, row.clone()), (COLUMN, column.clone()), (DEPTH, depth.clone())];
    move |expr| {
        expr.substitute(&|var| values.iter().find(|(own, _)| *own == var).map(|(_, value)| value.clone()))
    }
}

impl Operand {
    /// The copy of the element in `line` and `column`, both counted from zero.
    fn copy(&self, line: impl Into<Expr>, column: impl Into<Expr>, width: u32) -> Place {
        Place::Scratch {
            offset: (line.into() * i128::from(width) + column) * i128::from(self.ty.bytes())
                + i128::from(self.offset),
        }
    }
}

impl<'k> VectorTile<'k> {
    pub fn new(
        builder: &mut Builder,
        framed: &'k Framed<'k>,
        columns: &'k Columns,
        scope: &mut Scope,
        strip: LocalId,
        first_depth: Expr,
    ) -> Result<Self> {
        let Run { statement, body, .. } =
            builder.main_instance(framed, &[ROW, COLUMN, DEPTH].map(Expr::from), 1);
        let (mut packed, mut held, mut bytes): (Vec<Operand>, Vec<Operand>, u32) = Default::default();
        for (index, node) in body.iter().enumerate() {
            let Some(place) = node.place().filter(|place| place.exprs().iter().any(|expr| expr.uses(COLUMN)))
            else {
                continue;
            };
            let moves = place.exprs().iter().any(|expr| expr.uses(DEPTH));
            let (list, lines) =
                if moves { (&mut packed, columns.depth_block) } else { (&mut held, framed.kernel.rows.size) };
            if let Some(known) = list.iter_mut().find(|known| known.place.is_same_element(place)) {
                known.written |= node.is_store();
                continue;
            }
            let (ty, array) = (
                Node::type_of(&body, NodeId(index), &builder.scop.operations),
                &builder.storage.arrays[place.array().expect("it has subscripts")],
            );
            let picks_row = matches!(array.storage, Storage::Rows { .. }) && place.exprs()[0].uses(COLUMN);
            let is_contiguous = !picks_row
                && array.offset(place.exprs()).slope(COLUMN) == Some(i128::from(ty.bytes()).into());
            list.push(Operand {
                place: place.clone(),
                ty,
                written: node.is_store(),
                is_contiguous,
                offset: bytes,
            });
            bytes += (lines * columns.dim.size * ty.bytes()).next_multiple_of(LINE_BYTES);
        }
        let lines = framed.kernel.rows.size * columns.depth_block;
        let factors = RowFactors::find(builder, &body, lines, &mut bytes);
        builder.scratch_bytes = builder.scratch_bytes.max(bytes);
        let has_masks = packed.iter().chain(&held).all(|own| builder.target.has_masks(own.ty.bytes()));
        let panel = [scope.new_locals()?, scope.new_locals()?];
        Ok(VectorTile {
            framed,
            columns,
            statement,
            body,
            packed,
            held,
            strip,
            first_depth,
            panel,
            has_masks,
            factors,
        })
    }

    pub fn forget_panel(&self) -> Code {
        Code::block(
            self.panel
                .iter()
                .flat_map(|&[first, last]| [Code::Set(first, 1.into()), Code::Set(last, 0.into())]),
        )
    }

    fn all_columns(&self) -> Span {
        [self.strip.into(), Expr::from(self.strip) + i128::from(self.columns.dim.size - 1)]
    }

    /// Each vector's columns, counted from the strip's first.
    fn vectors(&self) -> impl Iterator<Item = Expr> + Clone + use<> {
        (0..self.columns.dim.size)
            .step_by(self.columns.lanes as usize)
            .map(|start| Expr::from(Var::Lane) + i128::from(start))
    }

    /// `sides` is the box around the tile's active points.
    pub fn code(
        &mut self,
        builder: &mut Builder,
        mut scope: Scope,
        first_row: LocalId,
        sides: &[Span; 2],
        depths: &Span,
    ) -> Result<Code> {
        let mut parts = vec![self.pack(scope.clone(), &sides[1], depths)?];
        let (lanes, width, height) =
            (self.columns.lanes, self.columns.dim.size, self.framed.kernel.rows.size);
        let rows: Vec<LocalId> = (0..height).map(|_| scope.new_local()).try_collect()?;
        let clamped = |line: usize| {
            Expr::min_of(
                Expr::max_of(Expr::from(first_row) + line as i128, sides[0][0].clone()),
                sides[0][1].clone(),
            )
        };
        parts.extend(rows.iter().enumerate().map(|(line, &row)| Code::Let(row, clamped(line))));
        let depth = scope.clone().new_local()?;
        let cell = |line: usize| {
            Expr::from(depth) - &self.first_depth + line as i128 * i128::from(self.columns.depth_block)
        };
        for (line, &row) in rows.iter().enumerate() {
            let placed = at(&row.into(), &Expr::default(), &depth.into());
            let below = at(&(Expr::from(row) + i128::from(height)), &Expr::default(), &depth.into());
            let body = self.factors.compute(self.statement, &self.body, &placed, &cell(line));
            let read = self
                .factors
                .sources(builder, &self.body)
                .into_iter()
                .map(|place| Code::Prefetch(place.map(&below)));
            let body = Code::block(read.chain([body]));
            parts.push(
                For {
                    mode: Mode::Vector { lanes, copies: 1 },
                    ..For::new(depth, &depths[0], &depths[1], 1, body)
                }
                .into(),
            );
        }
        let [mut direct, mut buffered]: [[Vec<Code>; 2]; 2] = Default::default();
        let (mut registers, mut steps, mut prefetches) = (Vec::new(), Vec::new(), Vec::new());
        for ((line, &row), column) in itertools::iproduct!(rows.iter().enumerate(), self.vectors()) {
            let placed = at(&row.into(), &(&column + self.strip), &depth.into());
            let mut own = Vec::new();
            for operand in &self.held {
                // What does not move along the rows is held once.
                let is_shared = line > 0 && !operand.place.exprs().iter().any(|expr| expr.uses(ROW));
                if is_shared {
                    own.push(
                        registers[registers.len() % (self.held.len() * (width / lanes) as usize) + own.len()],
                    );
                    continue;
                }
                let register = builder.register(operand.ty, lanes);
                own.push(register);
                for (moves, home) in [
                    (&mut direct, operand.place.map(&placed)),
                    (&mut buffered, operand.copy(line as i128, &column, width)),
                ] {
                    moves[0].push(Run::copy(
                        self.statement,
                        home.clone(),
                        Place::Register(register),
                        operand.ty,
                        lanes,
                    ));
                    moves[1].extend(operand.written.then(|| {
                        Run::copy(self.statement, Place::Register(register), home, operand.ty, lanes)
                    }));
                }
                // A row that is not aligned ends in one more line.
                let first = column.with(Var::Lane, &0.into());
                let is_last = first == i128::from(width - lanes).into();
                let ends = [first].into_iter().chain(is_last.then(|| i128::from(width - 1).into()));
                let below = ends.map(|own| {
                    at(&(Expr::from(row) + i128::from(height)), &(own + self.strip), &depth.into())
                });
                let has_address = operand.place.array().is_some_and(|array| {
                    !matches!(builder.storage.arrays[array].storage, Storage::Rows { .. })
                });
                if operand.is_contiguous && has_address {
                    prefetches.extend(below.map(|below| Code::Prefetch(operand.place.map(&below))));
                }
            }
            let place_of = |place: &Place| {
                let find =
                    |list: &[Operand]| list.iter().position(|operand| operand.place.is_same_element(place));
                let in_panel = |index: usize| {
                    self.packed[index].copy(Expr::from(depth) - &self.first_depth, &column, width)
                };
                find(&self.held)
                    .map(|index| Place::Register(own[index]))
                    .or(find(&self.packed).map(in_panel))
                    .unwrap_or_else(|| place.map(&placed))
            };
            let body = self.body.iter().map(|node| node.map(place_of, &placed, |id| id)).collect();
            steps.push(Code::Run(Run::new(self.statement, self.factors.reuse(body, &cell(line)), lanes)));
            registers.extend(own);
        }
        let is_direct = self
            .framed
            .is_full(&[sides[0].clone(), self.all_columns()])
            .and(Cond::constant(self.held.iter().all(|own| own.is_contiguous)));
        let ([load, store], [unbuffer, buffer]) = (direct.map(Code::block), buffered.map(Code::block));
        let [gather, scatter] = self.buffer_copies(scope, first_row, &sides[1])?;
        let inside = [
            Code::either(is_direct.clone(), load, Code::block([gather, unbuffer])),
            Code::block(prefetches),
            For::new(depth, &depths[0], &depths[1], 1, Code::block(steps)).into(),
            Code::either(is_direct, store, Code::block([buffer, scatter])),
        ];
        parts.push(Code::declare(registers.into_iter().unique().collect(), Code::block(inside)));
        Ok(Code::block(parts))
    }

    /// A loop over the tile's columns, counted from zero.
    fn along_columns(&self, column: LocalId, operand: &Operand, body: Code) -> Code {
        let mode = if self.has_masks && operand.is_contiguous {
            Mode::Vector { lanes: self.columns.lanes, copies: 1 }
        } else {
            Mode::Sequential
        };
        For { mode, ..For::new(column, 0, i128::from(self.columns.dim.size - 1), 1, body) }.into()
    }

    fn copy_or_zero(&self, exists: Cond, operand: &Operand, from: Place, to: Place) -> Code {
        let zero = vec![
            Node::Index(Expr::default(), Type::Int(8 * operand.ty.bytes())),
            Node::Reinterpret(NodeId(0), operand.ty),
            Node::Store { place: to.clone(), value: NodeId(1), address: None, guard: None },
        ];
        Code::block([
            Code::Run(Run::new(self.statement, zero, 1)),
            Code::when(exists, Run::copy(self.statement, from, to, operand.ty, 1)),
        ])
    }

    /// Copies the held operands into the scratch buffer, and the written ones back.
    fn buffer_copies(&self, mut scope: Scope, first_row: LocalId, used: &Span) -> Result<[Code; 2]> {
        let (line, column) = (scope.new_local()?, scope.new_local()?);
        let position = [Expr::from(first_row) + line, Expr::from(self.strip) + column];
        let is_active = self.framed.is_active(&position);
        let [mut gather, mut scatter]: [Vec<Code>; 2] = Default::default();
        for operand in &self.held {
            let (home, copy) = (
                operand.place.map(&at(&position[0], &position[1], &Expr::default())),
                operand.copy(line, column, self.columns.dim.size),
            );
            let has_rows = operand.place.exprs().iter().any(|expr| expr.uses(ROW));
            let (exists, lines) = if has_rows {
                (is_active.clone(), self.framed.kernel.rows.size)
            } else {
                (Cond::between(&used[0], &position[1], &used[1]), 1)
            };
            let everywhere = |body| {
                Code::from(For::new(
                    line,
                    0,
                    i128::from(lines - 1),
                    1,
                    self.along_columns(column, operand, body),
                ))
            };
            gather.push(everywhere(self.copy_or_zero(exists.clone(), operand, home.clone(), copy.clone())));
            scatter.extend(operand.written.then(|| {
                everywhere(Code::when(exists, Run::copy(self.statement, copy, home, operand.ty, 1)))
            }));
        }
        Ok([gather, scatter].map(Code::block))
    }

    /// Adds to the panel what this tile reads. Copying no sooner lets the kernel compute its own operands.
    fn pack(&self, mut scope: Scope, used: &Span, depths: &Span) -> Result<Code> {
        let [[first_held, last_held], [first_column, last_column]] = self.panel;
        let [start, depth, column] = scope.new_locals()?;
        let extends = Cond::all([
            Cond::equal(first_column, &used[0]),
            Cond::equal(last_column, &used[1]),
            Cond::between(first_held, &depths[0], Expr::from(last_held) + 1),
        ]);
        let restart = [
            (first_column, used[0].clone()),
            (last_column, used[1].clone()),
            (first_held, depths[0].clone()),
            (last_held, &depths[0] - 1),
        ];
        let (line, width) = (Expr::from(depth) - &self.first_depth, self.columns.dim.size);
        let home = |operand: &Operand, column: &Expr| {
            operand.place.map(&at(&Expr::default(), &(column + self.strip), &depth.into()))
        };
        let whole = itertools::iproduct!(&self.packed, self.vectors()).map(|(own, column)| {
            Run::copy(
                self.statement,
                home(own, &column),
                own.copy(&line, column, width),
                own.ty,
                self.columns.lanes,
            )
        });
        let exists = Cond::between(&used[0], &(Expr::from(self.strip) + column), &used[1]);
        let partial = self.packed.iter().map(|own| {
            self.along_columns(
                column,
                own,
                self.copy_or_zero(
                    exists.clone(),
                    own,
                    home(own, &column.into()),
                    own.copy(&line, column, width),
                ),
            )
        });
        let is_whole = Cond::all(used.iter().zip(self.all_columns()).map(|(own, end)| Cond::equal(own, end)));
        let down = |body| Code::from(For::new(depth, start, &depths[1], 1, body));
        Ok(Code::block([
            Code::when(!extends, Code::block(restart.map(|(variable, value)| Code::Set(variable, value)))),
            Code::Let(start, Expr::from(last_held) + 1),
            Code::when(
                Cond::le(start, &depths[1]),
                Code::block([
                    Code::either(is_whole, down(Code::block(whole)), down(Code::block(partial))),
                    Code::Set(last_held, depths[1].clone()),
                ]),
            ),
        ]))
    }
}
