//! Checks that a program is well formed, which is all that emission relies on. It runs on every region, in one
//! walk and without isl. Whether the program computes the right values is not its business.
//!
//! Variables and registers:
//! - An expression uses only parameters that the check computes and variables in scope,
//!   and the lane only within a body.
//! - A scope ends with its branch or loop. A variable that was defined inside then has no value, even if it had
//!   one before. Only a `Set` of a variable that is already set leaves it alive.
//! - Nothing redefines the variable of a loop around it. A worker cannot see the caller's `Set` variables.
//! - Each register that is used is declared around the use, or lives throughout the region, as each result's does.
//!
//! Loops:
//! - The step is positive, threaded loops are not nested, and an independent loop has a straight body.
//!
//! Bodies:
//! - The segments cover all instructions but the inputs, in order. Each operand is an earlier value.
//! - A value is a scalar or has the body's lanes, and its type is what its operation and operands give.
//! - Guards and conditions are truth values: scalars for a branch, vectors in a mask.
//! - An access to memory has an address, and an element has a subscript for each dimension.
//!   A thread that touches the scratch buffer has one.
//! - An access's shape fits its stride. Only an unmasked load may cover gaps. A vector access has the running
//!   lanes in its mask, and so has an operation that can trap.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;

use lory_scop::{Cond, Expr, LocalId, NodeId, Scop, Type, Var};

use super::body::{Access, Apply, Body, Form, Guard, Lanes, Op, Shape, ValueType};
use super::program::{Code, For, Hint, Program};
use crate::place::{Place, RegisterId};

/// The only kind of program that is emitted.
#[derive(Clone, Debug)]
pub struct VerifiedProgram(Program);

impl Deref for VerifiedProgram {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.0
    }
}

/// Fails with every broken rule, each after the loop, statement or instruction that breaks it.
pub fn verify(program: Program, scop: &Scop) -> Result<VerifiedProgram, Vec<String>> {
    let errors = broken_rules(&program, scop);
    if errors.is_empty() {
        Ok(VerifiedProgram(program))
    } else {
        Err(errors)
    }
}

fn broken_rules(program: &Program, scop: &Scop) -> Vec<String> {
    let mut verifier = Verifier {
        program,
        scop,
        locals: BTreeMap::new(),
        depth: 0,
        registers: Vec::new(),
        is_in_worker: false,
        errors: Vec::new(),
    };
    verifier.declare(&program.outer_registers);
    verifier.code(&program.code);
    for result in &program.results {
        verifier.register(&"a result", result.register);
    }
    verifier.errors
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Definition {
    Let,
    Set,
    Loop,
}

struct Local {
    definition: Definition,
    /// Of the scope that has defined it.
    depth: usize,
}

struct Verifier<'a> {
    program: &'a Program,
    scop: &'a Scop,
    /// The variables in scope.
    locals: BTreeMap<LocalId, Local>,
    depth: usize,
    registers: Vec<RegisterId>,
    is_in_worker: bool,
    errors: Vec<String>,
}

/// What breaks a rule. It is only formatted if one is broken.
type Entity<'e> = &'e dyn Display;

/// Whether two types are one in LLVM. An opaque type may be known by any value that has it.
fn are_alike(a: Type, b: Type) -> bool {
    match (a, b) {
        (Type::Opaque { .. }, Type::Opaque { .. }) => a.bytes() == b.bytes(),
        _ => a == b,
    }
}

impl Verifier<'_> {
    fn require(&mut self, holds: bool, entity: Entity, broken: impl Display) {
        if !holds {
            self.errors.push(format!("{entity}: {broken}"));
        }
    }

    fn code(&mut self, code: &Code) {
        match code {
            Code::Block(parts) => parts.iter().for_each(|part| self.code(part)),
            Code::Let(var, value) => {
                self.uniform(&format_args!("let c{}", var.0), value);
                self.define(*var, Definition::Let);
            }
            Code::Set(var, value) => {
                self.uniform(&format_args!("set c{}", var.0), value);
                if self
                    .locals
                    .get(var)
                    .is_none_or(|local| local.definition != Definition::Set)
                {
                    self.define(*var, Definition::Set);
                }
            }
            Code::If(condition, then, otherwise) => {
                self.uniform_condition(&"a branch", condition);
                self.scoped(|this| this.code(then));
                self.scoped(|this| this.code(otherwise));
            }
            Code::For(inner) => self.for_loop(inner),
            Code::Declare(registers, body) => {
                let outer = self.registers.len();
                self.declare(registers);
                self.code(body);
                self.registers.truncate(outer);
            }
            Code::Run(body) => self.body(body),
            Code::Prefetch(place) => self.uniform_place(&"a prefetch", place),
            Code::Combine(step) => {
                for place in step.from.iter().chain([&step.to]) {
                    self.uniform_place(&"a partial result", place);
                }
            }
        }
    }

    fn for_loop(&mut self, inner: &For) {
        let entity = &format_args!("the loop over c{}", inner.var.0);
        self.uniform(entity, &inner.first);
        self.uniform(entity, &inner.last);
        self.require(inner.step > 0, entity, "its step is not positive");
        let hint_fits = inner.notes.hint != Hint::Independent || inner.body.is_straight();
        self.require(hint_fits, entity, "it is independent, but not straight");
        let Some(threads) = &inner.notes.threads else {
            return self.scoped(|this| {
                this.define(inner.var, Definition::Loop);
                this.code(&inner.body);
            });
        };
        self.require(!self.is_in_worker, entity, "threads are nested");
        self.uniform_condition(entity, &threads.is_worth);
        for &register in &threads.copied_registers {
            self.register(entity, register);
        }
        let is_set = |_: &_, local: &mut Local| local.definition == Definition::Set;
        let callers: Vec<_> = self.locals.extract_if(.., is_set).collect();
        let was_in_worker = std::mem::replace(&mut self.is_in_worker, true);
        self.scoped(|this| {
            for var in threads.chunk_last.into_iter().chain([inner.var]) {
                this.define(var, Definition::Loop);
            }
            this.code(&inner.body);
        });
        self.is_in_worker = was_in_worker;
        self.locals.extend(callers);
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.locals.retain(|_, local| local.depth <= self.depth);
    }

    fn define(&mut self, var: LocalId, definition: Definition) {
        let depth = self.depth;
        let hidden = self.locals.insert(var, Local { definition, depth });
        self.require(
            hidden.is_none_or(|local| local.definition != Definition::Loop),
            &format_args!("c{}", var.0),
            "it hides the variable of a loop around it",
        );
    }

    fn declare(&mut self, registers: &[RegisterId]) {
        for &id in registers {
            match self.program.registers.get(id) {
                Some(_) => self.registers.push(id),
                None => self.errors.push(format!("r{}: it has no type", id.0)),
            }
        }
    }

    /// Its type, if it is declared.
    fn register(&mut self, entity: Entity, id: RegisterId) -> Option<ValueType> {
        let is_declared = self.registers.contains(&id);
        self.require(
            is_declared,
            entity,
            format_args!("r{} is not declared", id.0),
        );
        is_declared.then(|| ValueType {
            element: self.program.registers[id].ty,
            lanes: self.program.registers[id].lanes,
        })
    }

    fn expr(&mut self, entity: Entity, expr: &Expr) {
        expr.visit_vars(&mut |var| match var {
            Var::Lane => {}
            Var::Param(id) => {
                let is_computed = self.program.params.binary_search(&id).is_ok();
                self.require(
                    is_computed,
                    entity,
                    format_args!("the check does not compute {id:?}"),
                );
            }
            Var::Local(id) => {
                let is_in_scope = self.locals.contains_key(&id);
                self.require(
                    is_in_scope,
                    entity,
                    format_args!("c{} is not in scope", id.0),
                );
            }
            _ => self.errors.push(format!("{entity}: {var:?} has no value")),
        });
    }

    /// An expression outside a body.
    fn uniform(&mut self, entity: Entity, expr: &Expr) {
        self.expr(entity, expr);
        self.require(!expr.uses(Var::Lane), entity, "it has no lanes");
    }

    fn uniform_condition(&mut self, entity: Entity, condition: &Cond) {
        condition.visit_exprs(&mut |expr| self.uniform(entity, expr));
    }

    fn uniform_place(&mut self, entity: Entity, place: &Place) {
        self.place(entity, place);
        self.require(!place.uses(Var::Lane), entity, "it has no lanes");
    }

    /// Returns whether the layout can be asked about `place`.
    fn place(&mut self, entity: Entity, place: &Place) -> bool {
        place
            .exprs()
            .iter()
            .for_each(|expr| self.expr(entity, expr));
        let program = self.program;
        let (fits, broken) = match place {
            Place::Register(id) => return self.register(entity, *id).is_some(),
            Place::Scratch { .. } => {
                let bytes = match self.is_in_worker {
                    true => program.workers_scratch_bytes,
                    false => program.callers_scratch_bytes,
                };
                (bytes > 0, "its thread has no scratch buffer")
            }
            Place::Anywhere { array, .. } => (
                array.0 < program.layout.arrays.len(),
                "its array is unknown",
            ),
            Place::Element {
                array, subscripts, ..
            } => {
                let rank = program
                    .layout
                    .arrays
                    .get(array.0)
                    .map(lory_scop::Array::rank);
                (
                    rank == Some(subscripts.len()),
                    "its subscripts do not fit an array",
                )
            }
        };
        self.require(fits, entity, broken);
        fits
    }

    fn body(&mut self, body: &Body) {
        let Some(statement) = self.scop.statements.get(body.statement.0) else {
            return self
                .errors
                .push(format!("{:?}: it is unknown", body.statement));
        };
        let name = &statement.name;
        for mask in [&body.in_loop, &body.active, &body.used] {
            mask.visit_exprs(&mut |expr| self.expr(name, expr));
        }
        // Only a trace shows the instance, so the check need not compute its parameters.
        for value in &body.instance {
            value.visit_vars(&mut |var| {
                if !var.is_param() {
                    self.expr(name, &var.into())
                }
            });
        }
        self.segments(name, body);
        for (index, instruction) in body.instructions.iter().enumerate() {
            let entity = &format_args!("{name} %{index}");
            let has_value = |id: &NodeId| id.0 < index && body.instructions[id.0].ty.is_some();
            if !instruction.op.operands().iter().all(has_value) {
                self.errors
                    .push(format!("{entity}: an operand is no earlier value"));
                continue;
            }
            let types = Types(body);
            let guard = instruction.op.mask().guard;
            let is_mask = guard.is_none_or(|guard| types.is_truth(guard, body.lanes));
            self.require(is_mask, entity, "its guard is no vector of truth values");
            let is_typed = self.op(entity, types, &instruction.op, instruction.ty);
            let lanes_fit = instruction
                .ty
                .is_none_or(|ty| [1, body.lanes].contains(&ty.lanes));
            self.require(is_typed && lanes_fit, entity, "its types do not agree");
        }
    }

    fn segments(&mut self, entity: Entity, body: &Body) {
        let is_computed = |&index: &usize| {
            let instruction = body.instructions.get(index);
            instruction.is_none_or(|instruction| !matches!(instruction.op, Op::Input(_)))
        };
        let covered = body
            .segments
            .iter()
            .flat_map(|segment| segment.range.clone());
        let all = (0..body.instructions.len()).filter(is_computed);
        if !covered.filter(is_computed).eq(all) {
            let broken = "its segments do not cover its instructions";
            return self.errors.push(format!("{entity}: {broken}"));
        }
        for segment in &body.segments {
            let (guard, lanes) = match segment.guard {
                Guard::Never => continue,
                Guard::Unless(guard) => (guard, 1),
                Guard::UnlessAny(guard) => (guard, body.lanes),
            };
            let fits = guard.0 < segment.range.start && Types(body).is_truth(guard, lanes);
            self.require(fits, entity, "a segment's guard is no earlier truth value");
        }
    }

    /// Returns whether the operands' types give `result`.
    fn op(&mut self, entity: Entity, types: Types, op: &Op, result: Option<ValueType>) -> bool {
        let gives = |element: Type, lanes: u32| {
            result.is_some_and(|ty| are_alike(ty.element, element) && ty.lanes == lanes)
        };
        let has_lanes = |lanes: u32| result.is_some_and(|ty| ty.lanes == lanes);
        let widest = types.widest(&op.operands());
        match op {
            Op::Input(_) => has_lanes(1),
            Op::Index(expr) => {
                self.expr(entity, expr);
                has_lanes(if expr.uses(Var::Lane) {
                    types.0.lanes
                } else {
                    1
                })
            }
            Op::Read(register) => self
                .register(entity, *register)
                .is_none_or(|ty| gives(ty.element, ty.lanes)),
            Op::Write {
                register,
                value,
                mask,
                ..
            } => self.register(entity, *register).is_none_or(|ty| {
                let lanes = if mask.is_full() {
                    widest
                } else {
                    types.0.lanes
                };
                are_alike(ty.element, types.of(*value).element)
                    && [1, ty.lanes].contains(&lanes)
                    && result.is_none()
            }),
            Op::Load(access) => {
                self.access(entity, types, access);
                let is_scalar = access.shape == Shape::Scalar;
                gives(access.ty, if is_scalar { 1 } else { types.0.lanes })
            }
            Op::Store { access, value, .. } => {
                self.access(entity, types, access);
                let fits = match access.shape {
                    Shape::WideStride(_) => false,
                    Shape::Scalar => types.0.lanes == 1,
                    _ => true,
                };
                self.require(fits, entity, "a store cannot have its shape");
                are_alike(access.ty, types.of(*value).element) && result.is_none()
            }
            Op::Touch(_) => result.is_none(),
            Op::Apply(apply) => {
                let lanes = if apply.form == Form::Scalar {
                    1
                } else {
                    types.0.lanes
                };
                let element = self.apply(entity, types.0, apply);
                element.is_none_or(|element| gives(element, lanes)) && widest <= lanes
            }
            Op::Select {
                condition,
                then,
                otherwise,
            } => {
                types.of(*condition).element == Type::BOOL
                    && gives(types.of(*then).element, widest)
                    && gives(types.of(*otherwise).element, widest)
            }
            Op::Equal(a, b) => {
                are_alike(types.of(*a).element, types.of(*b).element) && gives(Type::BOOL, widest)
            }
            Op::Reinterpret(bits) => {
                matches!(types.of(*bits).element, Type::Int(_)) && has_lanes(widest)
            }
        }
    }

    fn access(&mut self, entity: Entity, types: Types, access: &Access) {
        if !self.place(entity, &access.place) {
            return;
        }
        let (body, place) = (types.0, &access.place);
        let has_address = match place {
            Place::Register(_) => false,
            Place::Anywhere { .. } => access.address.is_some(),
            _ => true,
        };
        self.require(has_address, entity, "it has no address");
        let has_stride = |elements: i128| {
            let bytes = elements * i128::from(access.ty.bytes());
            access.address.is_none() && self.program.layout.stride(place, Var::Lane) == Some(bytes)
        };
        let fits = match access.shape {
            Shape::Scalar => {
                let address_varies = access.address.is_some_and(|id| types.of(id).lanes > 1);
                body.lanes == 1 || !(place.uses(Var::Lane) || address_varies)
            }
            _ if body.lanes == 1 => false,
            Shape::Consecutive => has_stride(1),
            Shape::Reversed => has_stride(-1),
            Shape::MaskedStride(stride) => has_stride(stride.into()),
            Shape::WideStride(stride) => has_stride(stride.into()) && access.mask.is_full(),
            Shape::ByLane => true,
        };
        self.require(fits, entity, "its shape does not fit its lanes' addresses");
        let is_masked =
            access.shape == Shape::Scalar || covers_only_running(body, access.mask.lanes);
        self.require(
            is_masked,
            entity,
            "it touches memory in lanes that do not run",
        );
    }

    /// Returns the type of the operation's value, if the operation is known.
    fn apply(&mut self, entity: Entity, body: &Body, apply: &Apply) -> Option<Type> {
        let operation = self.scop.operations.get(apply.operation.0);
        self.require(operation.is_some(), entity, "its operation is unknown");
        let operation = operation?;
        let is_harmless = operation.speculatable
            || (apply.mask.is_full() && covers_only_running(body, Lanes::All));
        let is_masked = !apply.mask.is_full() && covers_only_running(body, apply.mask.lanes);
        let fits = match apply.form {
            Form::Scalar => apply.operands.iter().all(|operand| operand.fill.is_none()),
            _ if body.lanes == 1 => false,
            Form::Vector | Form::Doubled => operation.widens && is_harmless,
            Form::EachLane => is_harmless,
            Form::MaskedDivision => operation.widens && is_masked,
            Form::MaskedLanes { .. } => is_masked,
            Form::LibmSqrt => operation.is_libm_sqrt,
        };
        self.require(fits, entity, "its operation cannot take its form");
        Some(operation.ty)
    }
}

fn covers_only_running(body: &Body, lanes: Lanes) -> bool {
    match lanes {
        Lanes::All => body.in_loop.is_true() && body.active.is_true(),
        Lanes::Active => body.in_loop.is_true(),
        Lanes::Running => true,
    }
}

/// The types of a body's values.
#[derive(Clone, Copy)]
struct Types<'b>(&'b Body);

impl Types<'_> {
    fn of(self, id: NodeId) -> ValueType {
        let ty = self.0.instructions[id.0].ty;
        ty.expect("operands have been checked to have values")
    }

    fn is_truth(self, id: NodeId, lanes: u32) -> bool {
        let element = Type::BOOL;
        self.0.instructions[id.0].ty == Some(ValueType { element, lanes })
    }

    fn widest(self, ids: &[NodeId]) -> u32 {
        ids.iter().map(|&id| self.of(id).lanes).max().unwrap_or(1)
    }
}
