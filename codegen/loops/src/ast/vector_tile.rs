//! The lockstep part of a register tile: its packed panel, its accumulators and its innermost loop.
//!
//! The loop has no masks. Rows and columns outside the domain repeat one inside it, so they raise no
//! floating-point exception of their own, and the accumulators of such a tile pass through the scratch buffer. A
//! slanted edge leaves points whose row and column never meet in the source. Their accumulators start as quiet NaNs,
//! and where that does not quiet every operation, such tiles have a second loop that silences them.

use isl::Result;
use itertools::Itertools;
use lory_scop::plan::LINE_BYTES;
use lory_scop::plan::{Columns, Mode};
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, StmtId, Storage, Type, Var};

use super::Builder;
use super::kernel::{Band, Span};
use super::row_factors::RowFactors;
use super::scope::Scope;
use crate::Architecture;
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
    band: &'k Band<'k>,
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
    let values = [
        (ROW, row.clone()),
        (COLUMN, column.clone()),
        (DEPTH, depth.clone()),
    ];
    move |expr| {
        expr.substitute(&|var| {
            values
                .iter()
                .find(|(symbol, _)| *symbol == var)
                .map(|(_, value)| value.clone())
        })
    }
}

fn clamped(value: Expr, [first, last]: &Span) -> Expr {
    Expr::min_of(Expr::max_of(value, first.clone()), last.clone())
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
        band: &'k Band<'k>,
        columns: &'k Columns,
        scope: &mut Scope,
        strip: LocalId,
        first_depth: Expr,
    ) -> Result<Self> {
        let Run {
            statement, body, ..
        } = builder.main_instance(band, &[ROW, COLUMN, DEPTH].map(Expr::from), 1);
        let (mut packed, mut held, mut bytes): (Vec<Operand>, Vec<Operand>, u32) =
            Default::default();
        for (index, node) in body.iter().enumerate() {
            let Some(place) = node
                .place()
                .filter(|place| place.exprs().iter().any(|expr| expr.uses(COLUMN)))
            else {
                continue;
            };
            let moves = place.exprs().iter().any(|expr| expr.uses(DEPTH));
            let (list, lines) = if moves {
                (&mut packed, columns.depth_block)
            } else {
                (&mut held, band.kernel.rows.size)
            };
            if let Some(known) = list
                .iter_mut()
                .find(|known| known.place.is_same_element(place))
            {
                known.written |= node.is_store();
                continue;
            }
            let (ty, array) = (
                Node::type_of(&body, NodeId(index), &builder.scop.operations),
                &builder.storage.arrays[place.array().expect("it has subscripts")],
            );
            let picks_row =
                matches!(array.storage, Storage::Rows { .. }) && place.exprs()[0].uses(COLUMN);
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
        let lines = band.kernel.rows.size * columns.depth_block;
        let factors = RowFactors::find(builder, &body, lines, &mut bytes);
        builder.scratch_bytes = builder.scratch_bytes.max(bytes);
        let has_masks = packed
            .iter()
            .chain(&held)
            .all(|operand| builder.target.has_masks(operand.ty.bytes()));
        let panel = [scope.new_locals()?, scope.new_locals()?];
        Ok(VectorTile {
            band,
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
        [
            self.strip.into(),
            Expr::from(self.strip) + i128::from(self.columns.dim.size - 1),
        ]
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
        let (lanes, width, height) = (
            self.columns.lanes,
            self.columns.dim.size,
            self.band.kernel.rows.size,
        );
        let rows: Vec<LocalId> = (0..height).map(|_| scope.new_local()).try_collect()?;
        let row_of = |line: usize| clamped(Expr::from(first_row) + line as i128, &sides[0]);
        parts.extend(
            rows.iter()
                .enumerate()
                .map(|(line, &row)| Code::Let(row, row_of(line))),
        );
        let depth = scope.clone().new_local()?;
        let cell = |line: usize| {
            Expr::from(depth) - &self.first_depth
                + line as i128 * i128::from(self.columns.depth_block)
        };
        for (line, &row) in rows.iter().enumerate() {
            let placed = at(&row.into(), &Expr::default(), &depth.into());
            let below = at(
                &(Expr::from(row) + i128::from(height)),
                &Expr::default(),
                &depth.into(),
            );
            let body = self
                .factors
                .compute(self.statement, &self.body, &placed, &cell(line));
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
        let (mut registers, mut prefetches) = (Vec::new(), Vec::new());
        let (mut steps, mut silenced_steps) = (Vec::new(), Vec::new());
        for ((line, &row), column) in itertools::iproduct!(rows.iter().enumerate(), self.vectors())
        {
            let placed = at(&row.into(), &(&column + self.strip), &depth.into());
            let mut held_in = Vec::new();
            for operand in &self.held {
                // What does not move along the rows is held once.
                let is_shared =
                    line > 0 && !operand.place.exprs().iter().any(|expr| expr.uses(ROW));
                if is_shared {
                    held_in.push(
                        registers[registers.len() % (self.held.len() * (width / lanes) as usize)
                            + held_in.len()],
                    );
                    continue;
                }
                let register = builder.register(operand.ty, lanes);
                held_in.push(register);
                for (moves, element) in [
                    (&mut direct, operand.place.map(&placed)),
                    (&mut buffered, operand.copy(line as i128, &column, width)),
                ] {
                    moves[0].push(Run::copy(
                        self.statement,
                        element.clone(),
                        Place::Register(register),
                        operand.ty,
                        lanes,
                    ));
                    moves[1].extend(operand.written.then(|| {
                        Run::copy(
                            self.statement,
                            Place::Register(register),
                            element,
                            operand.ty,
                            lanes,
                        )
                    }));
                }
                // A row that is not aligned ends in one more line.
                let first = column.with(Var::Lane, &0.into());
                let is_last = first == i128::from(width - lanes).into();
                let ends = [first]
                    .into_iter()
                    .chain(is_last.then(|| i128::from(width - 1).into()));
                let below = ends.map(|end| {
                    at(
                        &(Expr::from(row) + i128::from(height)),
                        &(end + self.strip),
                        &depth.into(),
                    )
                });
                let has_address = operand.place.array().is_some_and(|array| {
                    !matches!(builder.storage.arrays[array].storage, Storage::Rows { .. })
                });
                if operand.is_contiguous && has_address {
                    prefetches.extend(below.map(|below| Code::Prefetch(operand.place.map(&below))));
                }
            }
            let place_of = |place: &Place| {
                let find = |list: &[Operand]| {
                    list.iter()
                        .position(|operand| operand.place.is_same_element(place))
                };
                let in_panel = |index: usize| {
                    self.packed[index].copy(Expr::from(depth) - &self.first_depth, &column, width)
                };
                find(&self.held)
                    .map(|index| Place::Register(held_in[index]))
                    .or(find(&self.packed).map(in_panel))
                    .unwrap_or_else(|| place.map(&placed))
            };
            let body = self
                .body
                .iter()
                .map(|node| node.map(place_of, &placed, |id| id))
                .collect();
            let step = Run::new(self.statement, self.factors.reuse(body, &cell(line)), lanes);
            let used = self
                .band
                .is_active(&[Expr::from(first_row) + line as i128, &column + self.strip]);
            let used = used.and(Cond::between(
                &sides[1][0],
                &(&column + self.strip),
                &sides[1][1],
            ));
            silenced_steps.push(Code::Run(Run {
                used,
                ..step.clone()
            }));
            steps.push(Code::Run(step));
            registers.extend(held_in);
        }
        let is_direct = self
            .band
            .is_full(&[sides[0].clone(), self.all_columns()])
            .and(Cond::constant(
                self.held.iter().all(|operand| operand.is_contiguous),
            ));
        let ([load, store], [unbuffer, buffer]) =
            (direct.map(Code::block), buffered.map(Code::block));
        let [gather, scatter] = self.buffer_copies(scope, first_row, sides)?;
        let along_depth = |steps| {
            Code::from(For::new(
                depth,
                &depths[0],
                &depths[1],
                1,
                Code::block(steps),
            ))
        };
        let needs_no_silence = match self.padding_may_raise(builder) {
            true => self
                .band
                .is_full(&[sides[0].clone(), self.all_columns()])
                .and(self.has_all_columns(&sides[1])),
            false => Cond::TRUE,
        };
        let inside = [
            Code::either(is_direct.clone(), load, Code::block([gather, unbuffer])),
            Code::block(prefetches),
            Code::either(
                needs_no_silence,
                along_depth(steps),
                along_depth(silenced_steps),
            ),
            Code::either(is_direct, store, Code::block([buffer, scatter])),
        ];
        parts.push(Code::declare(
            registers.into_iter().unique().collect(),
            Code::block(inside),
        ));
        Ok(Code::block(parts))
    }

    fn has_all_columns(&self, columns: &Span) -> Cond {
        Cond::all(
            columns
                .iter()
                .zip(self.all_columns())
                .map(|(used, end)| Cond::equal(used, end)),
        )
    }

    fn padding_may_raise(&self, builder: &Builder) -> bool {
        // Padding repeats the operands of a column that exists, but not its number.
        let counts_columns = self
            .body
            .iter()
            .any(|node| matches!(node, Node::Index(expr, _) if expr.uses(COLUMN)));
        self.body
            .iter()
            .any(|node| node.may_raise(&builder.scop.operations))
            && (counts_columns || (self.band.is_slanted() && !self.is_quieted_by_nans(builder)))
    }

    /// Whether a NaN in each accumulator keeps all that combines a row with a column from raising an exception.
    fn is_quieted_by_nans(&self, builder: &Builder) -> bool {
        let operations = &builder.scop.operations;
        // Elsewhere a fused multiply-add may signal for infinity times zero, whatever its addend is.
        let addend_quiets = matches!(builder.target.architecture, Architecture::X86_64);
        let is_accumulator = |place: &Place| {
            self.held
                .iter()
                .any(|held| held.written && held.place.is_same_element(place))
        };
        // For each node, whether it depends on the row and on the column, and whether it is a NaN.
        let (mut moves, mut is_nan): (Vec<[bool; 2]>, Vec<bool>) = Default::default();
        for node in &self.body {
            let exprs = match node {
                Node::Index(expr, _) => std::slice::from_ref(expr),
                _ => node.place().map_or(&[][..], Place::exprs),
            };
            let operands = node.operands();
            let along = [0, 1].map(|side| {
                exprs.iter().any(|expr| expr.uses([ROW, COLUMN][side]))
                    || operands.iter().any(|id| moves[id.0][side])
            });
            let gives_nan = match node {
                Node::Load { place, ty, .. } => {
                    is_accumulator(place) && matches!(ty, Type::Float(_))
                }
                Node::Apply { operation, .. } => {
                    let operation = &operations[operation.0];
                    operation.passes_nans_on()
                        && !operation.is_unfused
                        && (addend_quiets || operands.len() < 3)
                        && operands.iter().any(|id| is_nan[id.0])
                }
                _ => false,
            };
            let fails = match node {
                // The next step needs a NaN too.
                Node::Store { value, .. } => {
                    matches!(
                        Node::type_of(&self.body, *value, operations),
                        Type::Float(_)
                    ) && !is_nan[value.0]
                }
                _ => along == [true; 2] && node.may_raise(operations) && !gives_nan,
            };
            if fails {
                return false;
            }
            moves.push(along);
            is_nan.push(gives_nan);
        }
        true
    }

    /// A loop over the tile's columns, counted from zero.
    fn along_columns(&self, column: LocalId, operand: &Operand, body: Code) -> Code {
        let mode = if self.has_masks && operand.is_contiguous {
            Mode::Vector {
                lanes: self.columns.lanes,
                copies: 1,
            }
        } else {
            Mode::Sequential
        };
        For {
            mode,
            ..For::new(column, 0, i128::from(self.columns.dim.size - 1), 1, body)
        }
        .into()
    }

    fn copy(&self, operand: &Operand, from: Place, to: &Place) -> Code {
        Run::copy(self.statement, from, to.clone(), operand.ty, 1)
    }

    /// All bits set are a quiet NaN.
    fn set_all_bits(&self, operand: &Operand, place: &Place) -> Code {
        let mut body = match operand.ty {
            Type::Int(_) => vec![Node::Index((-1).into(), operand.ty)],
            ty => vec![
                Node::Index((-1).into(), Type::Int(8 * ty.bytes())),
                Node::Reinterpret(NodeId(0), ty),
            ],
        };
        body.push(Node::Store {
            place: place.clone(),
            value: NodeId(body.len() - 1),
            address: None,
            guard: None,
        });
        Code::Run(Run::new(self.statement, body, 1))
    }

    /// Copies the held operands into the scratch buffer, and the written ones back.
    fn buffer_copies(
        &self,
        mut scope: Scope,
        first_row: LocalId,
        sides: &[Span; 2],
    ) -> Result<[Code; 2]> {
        let (line, column) = (scope.new_local()?, scope.new_local()?);
        let position = [
            Expr::from(first_row) + line,
            Expr::from(self.strip) + column,
        ];
        let row = clamped(position[0].clone(), &sides[0]);
        let [first_row_used, last_row_used] = &sides[0];
        let is_whole = Cond::all([
            Cond::constant(self.held.iter().any(|operand| !operand.is_contiguous)),
            Cond::equal(first_row, first_row_used),
            Cond::equal(
                Expr::from(first_row) + i128::from(self.band.kernel.rows.size - 1),
                last_row_used,
            ),
            self.band.is_full(&[sides[0].clone(), self.all_columns()]),
        ]);
        let [mut gather, mut scatter]: [Vec<Code>; 2] = Default::default();
        for operand in &self.held {
            let element =
                |row: &Expr, column: &Expr| operand.place.map(&at(row, column, &Expr::default()));
            let copy = operand.copy(line, column, self.columns.dim.size);
            let has_rows = operand.place.exprs().iter().any(|expr| expr.uses(ROW));
            let exists = |row: &Expr, column: &Expr| match has_rows && self.band.is_slanted() {
                true => self.band.is_active(&[row.clone(), column.clone()]),
                false => Cond::between(&sides[1][0], column, &sides[1][1]),
            };
            let lines = if has_rows {
                self.band.kernel.rows.size
            } else {
                1
            };
            let along_lines = |body| Code::from(For::new(line, 0, i128::from(lines - 1), 1, body));
            // A whole tile needs no tests. If it is here, it lies across the array's rows, which are walked in turn.
            let everywhere = |tested, untested| {
                let whole = self.along_columns(column, operand, along_lines(untested));
                Code::either(
                    is_whole.clone(),
                    whole,
                    along_lines(self.along_columns(column, operand, tested)),
                )
            };
            let first = &sides[1][0];
            let padding = match has_rows && self.band.is_slanted() {
                true => self.set_all_bits(operand, &copy),
                false => self.copy(operand, element(&row, first), &copy),
            };
            let fetch = Code::when(
                exists(&row, &position[1]),
                self.copy(operand, element(&row, &position[1]), &copy),
            );
            let fetch_any = self.copy(operand, element(&position[0], &position[1]), &copy);
            gather.push(everywhere(Code::block([padding, fetch]), fetch_any));
            let put_back = self.copy(operand, copy, &element(&position[0], &position[1]));
            let put_back_active = Code::when(self.band.is_active(&position), put_back.clone());
            scatter.extend(
                operand
                    .written
                    .then(|| everywhere(put_back_active, put_back)),
            );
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
        let element = |operand: &Operand, column: &Expr| {
            operand
                .place
                .map(&at(&Expr::default(), &(column + self.strip), &depth.into()))
        };
        let whole = itertools::iproduct!(&self.packed, self.vectors()).map(|(operand, column)| {
            Run::copy(
                self.statement,
                element(operand, &column),
                operand.copy(&line, column, width),
                operand.ty,
                self.columns.lanes,
            )
        });
        let exists = Cond::between(&used[0], &(Expr::from(self.strip) + column), &used[1]);
        let partial = self.packed.iter().map(|operand| {
            let copy = operand.copy(&line, column, width);
            let padding = self.copy(operand, element(operand, &(&used[0] - self.strip)), &copy);
            let fetch = Code::when(
                exists.clone(),
                self.copy(operand, element(operand, &column.into()), &copy),
            );
            self.along_columns(column, operand, Code::block([padding, fetch]))
        });
        let is_whole = self.has_all_columns(used);
        let down = |body| Code::from(For::new(depth, start, &depths[1], 1, body));
        Ok(Code::block([
            Code::when(
                !extends,
                Code::block(restart.map(|(variable, value)| Code::Set(variable, value))),
            ),
            Code::Let(start, Expr::from(last_held) + 1),
            Code::when(
                Cond::le(start, &depths[1]),
                Code::block([
                    Code::either(
                        is_whole,
                        down(Code::block(whole)),
                        down(Code::block(partial)),
                    ),
                    Code::Set(last_held, depths[1].clone()),
                ]),
            ),
        ]))
    }
}
