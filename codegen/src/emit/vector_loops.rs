//! Translates the body vectorizer's code, instruction by instruction, and links it in before its loop.

use std::cell::OnceCell;

use itertools::Itertools;
use llvm::{Block, Detour, Editor, Function, IntPredicate, LoopProperty, NaturalLoopId, Value};
use lory_loops::ir::{Fill, Form};
use lory_loops::{Options, Target};
use lory_scop::Type;
use lory_vectorizer::code::{Instruction, Label, Milestone, Op, Program, ValueType};
use lory_vectorizer::operators::{Arithmetic, Cast, Predicate, Signedness};

use super::accesses::hidden;
use super::builder::{Builder, source};
use super::control::finalize;
use super::idle_lanes::{filled, pinned};
use super::lanes::any_lane;
use super::libc::Libc;
use super::operations::Repeater;
use super::wiring::drop_lifetime_markers;
use super::{row_tables, tracing};

const CACHE_LINE: u32 = 64;

/// A loop of the source, and its new code.
pub struct VectorSite<'a> {
    pub at: NaturalLoopId,
    /// As the tracing options show it.
    pub name: String,
    pub program: &'a Program,
    /// May add instructions where the editor stands, but no block.
    pub on_milestone: Box<dyn Fn(Milestone) + 'a>,
}

/// The new code of each site, which nothing reaches yet.
pub struct VectorLoops<'ir>(Vec<(NaturalLoopId, Detour<'ir>)>);

/// It only adds blocks, stack slots and declarations, so it can be withdrawn.
pub fn emit_vector_loops<'ir>(
    ir: &Editor<'ir>,
    function: &Function,
    sites: &[VectorSite],
    target: Target,
    options: &Options,
    done_property: &str,
) -> VectorLoops<'ir> {
    let emit = |site: &VectorSite| {
        let (ir, header) = (Builder::new(ir, done_property), function[site.at].header);
        let latch = function.latches(site.at).next().unwrap_or(header);
        ir.take_location(function.terminator(latch));
        let depth = function.loops_around(header).count() + function.nest_depth(site.at) - 1;
        let emitter = Emitter {
            ir,
            program: site.program,
            on_milestone: &site.on_milestone,
            target,
            traced_as: (options.print_checks)
                .then(|| (format!("{} {}", function.name, site.name), depth)),
            slots: (site.program.variables.iter())
                .map(|ty| (*ty, OnceCell::new()))
                .collect(),
            blocks: vec![OnceCell::new(); site.program.labels],
            hidden_zero: OnceCell::new(),
        };
        (site.at, emitter.emit())
    };
    VectorLoops(sites.iter().map(emit).collect())
}

impl<'ir> VectorLoops<'ir> {
    /// Marks the old loops with `done_property`. This cannot be undone.
    pub fn attach(self, ir: &Editor<'ir>, function: &Function, done_property: &str) {
        for (at, detour) in self.0 {
            let loops = function[at]
                .blocks
                .iter()
                .filter_map(|&block| function.loop_headed_by(block));
            for latch in loops.flat_map(|id| function.latches(id)) {
                ir.add_loop_property(ir.source_block(latch), done_property, LoopProperty::Flag);
            }
            ir.link_detour(at, &detour);
            drop_lifetime_markers(ir, function, &function[at].blocks);
        }
    }
}

struct Emitter<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    program: &'a Program,
    on_milestone: &'a dyn Fn(Milestone),
    target: Target,
    /// With the depth of the nest.
    traced_as: Option<(String, usize)>,
    slots: Vec<(ValueType, OnceCell<Value<'ir>>)>,
    blocks: Vec<OnceCell<Block<'ir>>>,
    hidden_zero: OnceCell<Value<'ir>>,
}

impl<'ir> Emitter<'_, 'ir> {
    fn ty(&self, ty: ValueType) -> llvm::Type<'ir> {
        self.ir.ty(ty.element, ty.lanes)
    }

    fn slot(&self, variable: lory_vectorizer::code::Variable) -> Value<'ir> {
        let (ty, slot) = &self.slots[variable.0];
        *slot.get_or_init(|| self.ir.slot(self.ty(*ty)))
    }

    fn block(&self, label: Label) -> Block<'ir> {
        *self.blocks[label.0].get_or_init(|| self.ir.block("lory.body"))
    }

    fn emit(self) -> Detour<'ir> {
        let (ir, start) = (self.ir, self.ir.block("lory.body.start"));
        let slots = |kept: &[_]| {
            kept.iter()
                .map(|&(value, variable)| (source(value), self.slot(variable)))
                .collect()
        };
        let mut detour = Detour {
            start,
            states: slots(&self.program.states),
            resume: start,
            finish: None,
            results: slots(&self.program.results),
            iteration: None,
        };
        ir.enter(start);
        let mut values: Vec<Option<Value>> = Vec::new();
        for instruction in &self.program.instructions {
            let operands = instruction
                .operands
                .iter()
                .map(|operand| values[operand.0].expect("it has a value"));
            let operands = operands.collect_vec();
            values.push(
                instruction
                    .ty
                    .map(|ty| self.value(instruction, &operands, ty)),
            );
            match instruction.op {
                Op::Resume => detour.resume = ir.current_block(),
                Op::Finish => detour.finish = Some(ir.current_block()),
                Op::ScalarIteration => {
                    let ends = [ir.current_block(), ir.block("lory.border.end")];
                    ir.enter(ends[1]);
                    detour.iteration = Some(ends);
                }
                _ if instruction.ty.is_none() => self.effect(instruction, &operands),
                _ => {}
            }
        }
        detour
    }

    fn effect(&self, instruction: &Instruction, operands: &[Value<'ir>]) {
        let (ir, op) = (self.ir, &instruction.op);
        match *op {
            Op::Store { align } => {
                let stored = self.program.instructions[instruction.operands[1]].ty;
                let hides_mask =
                    stored.is_some_and(|ty| self.target.must_hide_mask(ty.element, ty.lanes));
                let mask = operands
                    .get(2)
                    .map(|&mask| if hides_mask { hidden(ir, mask) } else { mask });
                ir.store(operands[1], operands[0], align, mask)
            }
            Op::Set(variable) => ir.store(operands[0], self.slot(variable), 1, None),
            Op::Free => Libc::new(ir, self.target).free(operands[0]),
            Op::Label(label) => ir.enter(self.block(label)),
            Op::Jump(label) => ir.jump(self.block(label)),
            Op::Branch {
                targets,
                weights,
                is_latch,
            } => {
                ir.branch(
                    operands[0],
                    self.block(targets[0]),
                    self.block(targets[1]),
                    weights,
                );
                if is_latch {
                    ir.add_loop_property(ir.current_block(), ir.done_property, LoopProperty::Flag);
                    finalize(ir, ir.current_block());
                }
            }
            Op::Report(milestone) => {
                (self.on_milestone)(milestone);
                if let Some((name, depth)) = &self.traced_as {
                    let outcome = match milestone {
                        Milestone::CheckPassed => format!("passed, depth {depth}, body"),
                        Milestone::CheckFailed => "failed".into(),
                        Milestone::RunEnded => return,
                    };
                    tracing::write_once(
                        ir,
                        self.target,
                        &format!("lory: {name}: check {outcome}\n"),
                    );
                }
            }
            Op::Nothing => {}
            _ => panic!("{op:?} has a value"),
        }
    }

    fn value(
        &self,
        instruction: &Instruction,
        operands: &[Value<'ir>],
        of: ValueType,
    ) -> Value<'ir> {
        let (ir, ty, libc) = (self.ir, self.ty(of), Libc::new(self.ir, self.target));
        match &instruction.op {
            Op::Input(value) => ir.source_value(source(*value)),
            Op::Constant(0) => ty.const_zero(),
            Op::Constant(bits) => match of.element {
                Type::Float(width) => {
                    ir.cast(llvm::Op::BitCast, ir.int(ir.int_type(width), *bits), ty)
                }
                _ => ir.int(ty, *bits),
            },
            Op::LaneNumbers(first) => ir.int_vector(
                ir.ty(of.element, 1),
                (*first..first + of.lanes).map(i64::from),
            ),
            Op::Any => any_lane(ir, operands[0]),
            Op::Binary(operator) => binary(ir, *operator, operands[0], operands[1]),
            Op::Compare(predicate) => {
                ir.compare(int_predicate(*predicate), operands[0], operands[1])
            }
            Op::Cast(Cast::Truncate) => ir.resize(operands[0], ty, false),
            Op::Cast(Cast::Extend(signedness)) => {
                ir.resize(operands[0], ty, *signedness == Signedness::Signed)
            }
            Op::Cast(Cast::Bits) => ir.cast(llvm::Op::BitCast, operands[0], ty),
            Op::Cast(Cast::Address) => ir.cast(llvm::Op::PtrToInt, operands[0], ty),
            Op::Offset => ir.offset(operands[0], operands[1]),
            Op::Select => ir.select(operands[0], operands[1], operands[2]),
            Op::Fence => ir.fenced(operands[0]),
            Op::Freeze => ir.freeze(operands[0]),
            Op::Opaque => ir.opaque(operands[0]),
            Op::Repeat(id) | Op::LibmSqrt(id) => {
                let operation = &self.program.operations[*id];
                let repeater = Repeater {
                    ir,
                    target: self.target,
                    operation,
                };
                match instruction.op {
                    Op::LibmSqrt(_) => repeater.in_form(
                        Form::LibmSqrt,
                        &operands[..1],
                        of.lanes,
                        Some(operands[1]),
                    ),
                    _ if of.lanes == 1 => repeater.in_form(Form::Scalar, operands, 1, None),
                    _ => repeater.in_form(Form::Vector, operands, of.lanes, None),
                }
            }
            Op::FillWithNans if self.target.has_avx512 => {
                filled(ir, operands[0], operands[1], Fill::SelectedNan)
            }
            Op::FillWithNans => filled(ir, operands[0], operands[1], Fill::Nan),
            Op::FillWithZeros => filled(ir, operands[0], operands[1], Fill::Zero),
            Op::Pin => pinned(ir, &self.hidden_zero, operands[0]),
            Op::Splat => ir.splat(operands[0], of.lanes),
            Op::Shuffle(order) => {
                let order = order.iter().map(|&lane| lane.into());
                match *operands {
                    [low, high] => ir.shuffle_pair(low, high, order),
                    _ => ir.shuffle(operands[0], order),
                }
            }
            Op::Extract(lane) => ir.extract(operands[0], ir.index((*lane).into())),
            Op::Insert(lane) => ir.insert(operands[0], operands[1], ir.index((*lane).into())),
            Op::Load { align, .. } => ir.load(ty, operands[0], *align, operands.get(1).copied()),
            Op::Get(variable) => ir.load(ty, self.slot(*variable), 1, None),
            Op::Buffer(bytes) => ir.buffer(*bytes, CACHE_LINE),
            Op::Spare { bytes, is_zeroed } => {
                let buffer = ir.buffer(*bytes, 16);
                if *is_zeroed {
                    ir.store(ir.ty(Type::Int(8), *bytes).const_zero(), buffer, 16, None);
                }
                // SROA would turn each select between this address and another into a branch.
                pinned(ir, &self.hidden_zero, buffer)
            }
            Op::Allocate(failed) => libc.allocate(operands[0], self.block(*failed)),
            Op::ErrnoAddress => libc.errno_address(),
            Op::AreApart { are_written } => {
                let ranges = operands.iter().tuples().zip(are_written);
                row_tables::are_ranges_apart(
                    ir,
                    ranges.map(|((&start, &end), &is_written)| (start, end, is_written)),
                )
            }
            op => panic!("{op:?} has no value"),
        }
    }
}

fn int_predicate(predicate: Predicate) -> IntPredicate {
    match predicate {
        Predicate::Equal => IntPredicate::EQ,
        Predicate::NotEqual => IntPredicate::NE,
        Predicate::Less(Signedness::Signed) => IntPredicate::SLT,
        Predicate::Less(Signedness::Unsigned) => IntPredicate::ULT,
        Predicate::AtMost(Signedness::Signed) => IntPredicate::SLE,
        Predicate::AtMost(Signedness::Unsigned) => IntPredicate::ULE,
    }
}

fn binary<'ir>(
    ir: Builder<'_, 'ir>,
    operator: Arithmetic,
    a: Value<'ir>,
    b: Value<'ir>,
) -> Value<'ir> {
    use llvm::Op as Instruction;
    let intrinsic = |name| {
        ir.intrinsic(name, &[a.get_type()], &[a, b])
            .expect("it has a value")
    };
    let instruction = match operator {
        Arithmetic::Add => Instruction::Add,
        Arithmetic::Sub => Instruction::Sub,
        Arithmetic::Mul => Instruction::Mul,
        Arithmetic::Shl => Instruction::Shl,
        Arithmetic::LShr => Instruction::LShr,
        Arithmetic::AShr => Instruction::AShr,
        Arithmetic::SDiv => Instruction::SDiv,
        Arithmetic::UDiv => Instruction::UDiv,
        Arithmetic::SRem => Instruction::SRem,
        Arithmetic::URem => Instruction::URem,
        Arithmetic::And => Instruction::And,
        Arithmetic::Or => Instruction::Or,
        Arithmetic::Xor => Instruction::Xor,
        Arithmetic::FloatAdd => Instruction::FAdd,
        Arithmetic::FloatMul => Instruction::FMul,
        Arithmetic::SMin => return intrinsic("llvm.smin"),
        Arithmetic::SMax => return intrinsic("llvm.smax"),
        Arithmetic::UMin => return intrinsic("llvm.umin"),
        Arithmetic::UMax => return intrinsic("llvm.umax"),
        Arithmetic::SaturatingAdd => return intrinsic("llvm.uadd.sat"),
        Arithmetic::SaturatingMul => {
            let product = intrinsic("llvm.umul.with.overflow");
            return ir.select(ir.field(product, 1), ir.index(-1), ir.field(product, 0));
        }
    };
    ir.binary(instruction, a, b)
}
