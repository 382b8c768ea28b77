//! CodeGeneration: builds the run-time check and the new loops.
//!
//! The function keeps only the tests of the problem's size. The rest of the check and the new loops become a
//! function of their own, which returns whether the check passed, and the values that the loops leave behind.
//!
//! All new blocks are complete before any old block is changed, so a panic can take them back.

mod buffers;
mod check;
mod control;
mod float_environment;
mod idle_lanes;
mod integers;
mod landmarks;
mod loops;
mod memory;
mod monitoring;
mod openmp;
mod placement;
mod reductions;
mod rows;
mod runs;
mod sub_regions;
mod threads;
mod wiring;

use std::cell::OnceCell;
use std::collections::HashMap;

use llvm::{Block, BlockId, Editor, Metadata, Value, ValueId, Worker};
use lory_scop::{IrValue, LocalId, ParamId, Scop, Type};

use crate::code::RegisterId;
use crate::{Ast, Lowered, Options, Target};
use buffers::ThreadParts;
use integers::Number;
use landmarks::Exits;
pub use landmarks::{CheckFailure, Landmarks};
pub use wiring::{NewCode, Site, emit};

const STANDARD_ERROR: i64 = 2;

struct Emitter<'a, 'ir> {
    ir: &'a Editor<'ir>,
    scop: &'a Scop,
    ast: &'a Ast,
    target: Target,
    options: &'a Options,
    /// Marks each new loop.
    done_property: &'a str,
    /// As they are in the source, and as numbers.
    params: HashMap<ParamId, Value<'ir>>,
    numbers: HashMap<ParamId, Number<'ir>>,
    /// While the check is built: whether any of its arithmetic has overflowed.
    overflow: Option<Value<'ir>>,
    locals: HashMap<LocalId, Value<'ir>>,
    frame: Frame<'ir>,
    /// The address of a zero for volatile loads.
    hidden_zero: OnceCell<Value<'ir>>,
    heap: Option<Value<'ir>>,
    stack: Option<Value<'ir>>,
    thread_parts: Option<ThreadParts<'ir>>,
    /// One for each array, then for the scratch buffer and the tables of rows.
    alias_scopes: Vec<Metadata>,
    access_group: Option<Metadata>,
    /// The variable of the innermost loop, if several scalar copies of a statement run in it.
    jammed_along: Option<LocalId>,
    /// What `Var::Lane` stands for: all lanes, or one.
    lane: Option<Value<'ir>>,
    workers: Vec<Worker<'ir>>,
}

/// The storage of one function.
#[derive(Clone)]
struct Frame<'ir> {
    entry: Block<'ir>,
    scratch: Option<Value<'ir>>,
    /// This thread's own part of the heap block.
    own_heap: Option<Value<'ir>>,
    registers: HashMap<RegisterId, Value<'ir>>,
    variables: HashMap<LocalId, Value<'ir>>,
}

/// A region's new code, which nothing leads to yet.
struct Detached<'ir> {
    start: Block<'ir>,
    /// These two lack a terminator.
    failed: Block<'ir>,
    done: Block<'ir>,
    /// The first and the last of the blocks that are to be outlined.
    outlined: [Block<'ir>; 2],
    results: Vec<(ValueId, Value<'ir>)>,
    workers: Vec<Worker<'ir>>,
    landmarks: Landmarks<'ir>,
}

fn source(value: IrValue) -> ValueId {
    ValueId(value.0)
}

impl<'a, 'ir> Emitter<'a, 'ir> {
    fn new(
        ir: &'a Editor<'ir>,
        scop: &'a Scop,
        Lowered(ast): &'a Lowered,
        target: Target,
        options: &'a Options,
        done_property: &'a str,
    ) -> Self {
        let (params, numbers, locals, alias_scopes, registers, variables) = Default::default();
        let frame = Frame {
            entry: ir.source_block(BlockId(0)),
            scratch: None,
            own_heap: None,
            registers,
            variables,
        };
        Emitter {
            ir,
            scop,
            ast,
            target,
            options,
            done_property,
            params,
            numbers,
            overflow: None,
            locals,
            frame,
            hidden_zero: OnceCell::new(),
            heap: None,
            stack: None,
            thread_parts: None,
            alias_scopes,
            access_group: None,
            jammed_along: None,
            lane: None,
            workers: Vec::new(),
        }
    }

    /// `registers` are those that the code uses without declaring them.
    fn region(mut self, registers: &[RegisterId]) -> Detached<'ir> {
        let ir = self.ir;
        let [start, entry, refused, last, returned, failed] = [
            "lory.check",
            "lory.entry",
            "lory.refused",
            "lory.return",
            "lory.returned",
            "lory.fallback",
        ]
        .map(|name| ir.block(name));
        ir.enter(start);
        let [host_exits, exits] =
            [failed, refused].map(|block| Exits::new(block, self.options.tells_failures_apart));
        let progress = self.check_sizes(&host_exits);
        let call = ir.current_block();
        ir.jump(entry);
        ir.enter(entry);
        self.frame.entry = entry;
        registers.iter().for_each(|&id| self.declare_register(id));
        self.check(progress, &exits);
        let allocation = self.provide_buffers(&exits);
        let passed = ir.current_block();
        self.report_passed();
        self.alias_scopes = ir.alias_scopes(self.ast.arrays.len() + 2);
        self.code(&self.ast.code);
        let values: Vec<_> = self
            .ast
            .results
            .iter()
            .map(|&(_, register)| self.read_register(register))
            .collect();
        allocation.into_iter().for_each(|block| self.free(block));
        let finished = ir.current_block();
        for next in [refused, last] {
            ir.jump(last);
            ir.enter(next);
        }
        let if_passed = |value: Value<'ir>| {
            ir.phi(
                value.get_type(),
                &[(value, finished), (value.get_type().const_zero(), refused)],
            )
        };
        let has_passed = if_passed(self.truth(true));
        let originals = self
            .ast
            .results
            .iter()
            .map(|&(original, _)| source(original));
        let results = originals.zip(values.into_iter().map(if_passed)).collect();
        ir.jump(returned);
        ir.enter(returned);
        self.require(has_passed, failed);
        let done = ir.current_block();
        ir.enter(failed);
        self.report("check failed");
        let failed = ir.current_block();
        let landmarks = Landmarks {
            call,
            returned,
            passed,
            failures: [host_exits.into_failures(), exits.into_failures()].concat(),
            workers: self
                .workers
                .iter()
                .map(|worker| [worker.first, worker.last])
                .collect(),
        };
        Detached {
            start,
            failed,
            done,
            outlined: [entry, last],
            results,
            workers: self.workers,
            landmarks,
        }
    }

    fn ty(&self, ty: Type, lanes: u32) -> llvm::Type<'ir> {
        let element = match ty {
            Type::Int(bits) => self.ir.int_type(bits),
            Type::Float(bits) => self.ir.float_type(bits),
            Type::Pointer { .. } => self.ir.pointer_type(),
            Type::Opaque { like, .. } => self.ir.source_value(source(like)).get_type(),
        };
        self.ir.vector_type(element, lanes)
    }

    fn index(&self, value: i64) -> Value<'ir> {
        self.ir.int(self.ir.int_type(64), value)
    }

    fn int32(&self, value: i64) -> Value<'ir> {
        self.ir.int(self.ir.int_type(32), value)
    }

    fn truth(&self, value: bool) -> Value<'ir> {
        self.ir.int(self.ir.int_type(1), value.into())
    }

    fn widened(&self, value: Value<'ir>, lanes: u32) -> Value<'ir> {
        if self.ir.lanes(value) == lanes {
            value
        } else {
            self.ir.splat(value, lanes)
        }
    }

    /// Scalars are spread to match any vector among them.
    fn alike<const N: usize>(&self, values: [Value<'ir>; N]) -> [Value<'ir>; N] {
        let lanes = values
            .iter()
            .map(|&value| self.ir.lanes(value))
            .max()
            .unwrap_or(1);
        values.map(|value| self.widened(value, lanes))
    }

    fn select(&self, condition: Value<'ir>, then: Value<'ir>, otherwise: Value<'ir>) -> Value<'ir> {
        let [wide, then, otherwise] = self.alike([condition, then, otherwise]);
        self.ir.select(
            if condition.is_vector_value() {
                wide
            } else {
                condition
            },
            then,
            otherwise,
        )
    }
}
