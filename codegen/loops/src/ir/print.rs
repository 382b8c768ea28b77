//! The loop IR as text, for `LORY_LOG=lory_loops=trace` and for failing tests.

use std::fmt;

use itertools::Itertools;
use lory_scop::{Names, NodeId, Scop, Type};

use super::body::{
    Access, Apply, Body, Fill, Form, Guard, Instruction, Lanes, Mask, Op, Shape, ValueType,
};
use super::program::{Code, For, Hint, Program};
use crate::place::{Place, RegisterId};
use crate::text::Text;

pub fn print(program: &Program, scop: &Scop) -> String {
    let mut printer = Printer {
        program,
        scop,
        text: Text::default(),
    };
    printer.declare(&program.outer_registers);
    printer.code(&program.code);
    for result in &program.results {
        printer.text.line(format!("result r{}", result.register.0));
    }
    printer.text.finish()
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.lanes != 1 {
            write!(f, "{} x ", self.lanes)?;
        }
        match self.element {
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(bits) => write!(f, "f{bits}"),
            Type::Pointer { .. } => write!(f, "ptr"),
            Type::Opaque { bytes, .. } => write!(f, "opaque{}", 8 * bytes),
        }
    }
}

struct Printer<'a> {
    program: &'a Program,
    scop: &'a Scop,
    text: Text,
}

fn value(id: NodeId) -> String {
    format!("%{}", id.0)
}

fn flag(is_set: bool, words: &str) -> String {
    if is_set {
        format!(", {words}")
    } else {
        String::new()
    }
}

fn masked(mask: Mask) -> String {
    let lanes = match mask.lanes {
        Lanes::All => None,
        Lanes::Active => Some("active".into()),
        Lanes::Running => Some("running".into()),
    };
    let mut conditions = lanes.into_iter().chain(mask.guard.map(value));
    if mask.is_full() {
        String::new()
    } else {
        format!(" if {}", conditions.join(" and "))
    }
}

impl Printer<'_> {
    fn braced(&mut self, head: String, inside: impl FnOnce(&mut Self)) {
        self.text.line(format!("{head} {{"));
        self.text.indent();
        inside(self);
        self.text.outdent();
        self.text.line("}");
    }

    fn declare(&mut self, registers: &[RegisterId]) {
        for &id in registers {
            let register = self.program.registers[id];
            let ty = ValueType {
                element: register.ty,
                lanes: register.lanes,
            };
            let role = format!("{:?}", register.role).to_lowercase();
            self.text.line(format!("register r{}: {ty}, {role}", id.0));
        }
    }

    fn code(&mut self, code: &Code) {
        let scop = self.scop;
        match code {
            Code::Block(parts) => parts.iter().for_each(|part| self.code(part)),
            Code::Let(var, value) => {
                self.text
                    .line(format!("let c{} = {}", var.0, scop.expr(value)))
            }
            Code::Set(var, value) => {
                self.text
                    .line(format!("set c{} = {}", var.0, scop.expr(value)))
            }
            Code::If(condition, then, otherwise) => {
                self.braced(format!("if {}", scop.cond(condition)), |this| {
                    this.code(then)
                });
                if !otherwise.is_empty() {
                    self.braced("else".into(), |this| this.code(otherwise));
                }
            }
            Code::For(inner) => self.braced(self.loop_head(inner), |this| this.code(&inner.body)),
            Code::Declare(registers, body) => {
                self.declare(registers);
                self.code(body);
            }
            Code::Run(body) => self.braced(self.body_head(body), |this| this.instructions(body)),
            Code::Prefetch(place) => self.text.line(format!("prefetch {}", self.place(place))),
            Code::Combine(step) => {
                let (to, operator) = (self.place(&step.to), step.operator);
                self.text.line(match &step.from {
                    Some(from) => format!("{to} = {operator:?}({to}, {})", self.place(from)),
                    None => format!("{to} = identity of {operator:?}"),
                })
            }
        }
    }

    fn loop_head(&self, inner: &For) -> String {
        let (first, last) = (self.scop.expr(&inner.first), self.scop.expr(&inner.last));
        let mut head = format!(
            "for c{} = {first} to {last} step {}",
            inner.var.0, inner.step
        );
        head += &flag(inner.notes.hint == Hint::Final, "final");
        head += &flag(inner.notes.hint == Hint::Hot, "hot");
        head += &flag(inner.notes.hides_counter, "counter hidden");
        head += &flag(inner.notes.hint == Hint::Independent, "independent");
        if let Some(threads) = &inner.notes.threads {
            head += &format!(", on threads if {}", self.scop.cond(&threads.is_worth));
            head.extend(
                threads
                    .chunk_last
                    .map(|last| format!(", in chunks to c{}", last.0)),
            );
            head.extend(
                threads
                    .copied_registers
                    .iter()
                    .map(|id| format!(", copies r{}", id.0)),
            );
            head += &format!(", {:?}", threads.scheduling).to_lowercase();
            head += &flag(threads.may_set_errno, "sets errno");
        }
        head
    }

    fn body_head(&self, body: &Body) -> String {
        let scop = self.scop;
        let iterators = body
            .instance
            .iter()
            .map(|value| scop.expr(value))
            .join(", ");
        let mut head = format!("{}({iterators})", scop.statements[body.statement].name);
        head += &flag(body.lanes > 1, &format!("{} lanes", body.lanes));
        let masks = [
            ("in loop", &body.in_loop),
            ("active", &body.active),
            ("used", &body.used),
        ];
        for (name, mask) in masks {
            head += &flag(!mask.is_true(), &format!("{name} {}", scop.cond(mask)));
        }
        head + &flag(body.is_skipped_if_idle, "skipped if idle")
    }

    fn instructions(&mut self, body: &Body) {
        let is_input = |index: &usize| matches!(body.instructions[*index].op, Op::Input(_));
        for index in (0..body.instructions.len()).filter(is_input) {
            self.instruction(index, &body.instructions[index]);
        }
        for segment in &body.segments {
            let lines = |this: &mut Self| {
                for index in segment.range.clone().filter(|index| !is_input(index)) {
                    this.instruction(index, &body.instructions[index]);
                }
            };
            match segment.guard {
                Guard::Never => lines(self),
                Guard::Unless(guard) => self.braced(format!("if {}", value(guard)), lines),
                Guard::UnlessAny(guard) => self.braced(format!("if any {}", value(guard)), lines),
            }
        }
    }

    fn instruction(&mut self, index: usize, Instruction { op, ty }: &Instruction) {
        let result = ty
            .map(|ty| format!("%{index}: {ty} = "))
            .unwrap_or_default();
        let (text, flags) = match op {
            Op::Input(input) => (format!("input {}", input.0), String::new()),
            Op::Index(expr) => (self.scop.expr(expr), String::new()),
            Op::Read(register) => (format!("r{}", register.0), String::new()),
            Op::Write {
                register,
                value,
                is_fenced,
                ..
            } => (
                format!("r{} = %{}", register.0, value.0),
                flag(*is_fenced, "fenced"),
            ),
            Op::Load(access) => (
                format!("load{}", self.access(access)),
                flag(access.keeps_scalar, "kept scalar"),
            ),
            Op::Store {
                access,
                value,
                is_fenced,
            } => (
                format!("store{}, %{}", self.access(access), value.0),
                flag(*is_fenced, "fenced") + &flag(access.hides_mask, "mask hidden"),
            ),
            Op::Touch(place) => (format!("touch {}", self.place(place)), String::new()),
            Op::Apply(apply) => (self.apply(apply), flag(apply.pin.is_some(), "pinned")),
            Op::Select {
                condition,
                then,
                otherwise,
            } => (
                format!("%{} ? %{} : %{}", condition.0, then.0, otherwise.0),
                String::new(),
            ),
            Op::Equal(a, b) => (format!("%{} == %{}", a.0, b.0), String::new()),
            Op::Reinterpret(bits) => (format!("bits %{}", bits.0), String::new()),
        };
        self.text
            .line(format!("{result}{text}{}{flags}", masked(op.mask())));
    }

    fn access(&self, access: &Access) -> String {
        let shape = match access.shape {
            Shape::Scalar => String::new(),
            Shape::Consecutive => ".consecutive".into(),
            Shape::Reversed => ".reversed".into(),
            Shape::MaskedStride(stride) => format!(".masked_stride{stride}"),
            Shape::WideStride(stride) => format!(".wide_stride{stride}"),
            Shape::ByLane => ".by_lane".into(),
        };
        let address = access.address.map(|id| format!(" at {}", value(id)));
        format!(
            "{shape} {}{}",
            self.place(&access.place),
            address.unwrap_or_default()
        )
    }

    fn apply(&self, apply: &Apply) -> String {
        let form = match apply.form {
            Form::Scalar => "",
            Form::Vector => "vector ",
            Form::Doubled => "doubled ",
            Form::MaskedDivision => "masked ",
            Form::LibmSqrt => "vector, then libm's ",
            Form::EachLane => "in each lane ",
            Form::MaskedLanes { is_rare: false } => "in some lanes ",
            Form::MaskedLanes { is_rare: true } => "in rare lanes ",
        };
        let mut operands = apply.operands.iter().map(|operand| {
            value(operand.value)
                + match operand.fill {
                    None => "",
                    Some(Fill::Zero) => " else 0",
                    Some(Fill::Nan | Fill::SelectedNan) => " else nan",
                }
        });
        let name = &self.scop.operations[apply.operation].name;
        format!("{form}{name}({})", operands.join(", "))
    }

    fn place(&self, place: &Place) -> String {
        self.program.layout.describe(place, self.scop)
    }
}
