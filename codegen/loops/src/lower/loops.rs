//! The last step, into the loop IR: what LLVM is told of each loop, and what its workers need.

use itertools::Itertools;
use lory_scop::{LocalId, Node, Var};

use super::addresses::hides_counter;
use super::bodies::typed_body;
use super::context::Context;
use super::expanded::{Code, For};
use crate::ast::tree::OnThreads;
use crate::ir::{self, Execution, Hint, Threaded};
use crate::place::{Place, RegisterId, Registers};
use crate::settings::Scheduling;

/// From this many scalar copies of a statement on, LLVM's SLP vectorizer would pack them into vectors.
const PACKABLE_COPIES: usize = 4;
/// Half of the vector registers of AVX2.
const MANY_ACCUMULATORS: usize = 8;

pub fn to_ir(
    code: &Code,
    context: Context,
    registers: &Registers,
    outer_registers: &[RegisterId],
) -> ir::Code {
    let mut translator = Translator {
        context,
        registers,
        declared: outer_registers.to_vec(),
    };
    translator.code(code, None)
}

struct Translator<'a> {
    context: Context<'a>,
    registers: &'a Registers,
    /// The registers in scope.
    declared: Vec<RegisterId>,
}

impl Translator<'_> {
    /// `jammed_in` is the variable of the loop around, if that has jammed scalar copies.
    fn code(&mut self, code: &Code, jammed_in: Option<LocalId>) -> ir::Code {
        match code {
            Code::Block(parts) => {
                ir::Code::block(parts.iter().map(|part| self.code(part, jammed_in)))
            }
            Code::Let(var, value) => ir::Code::Let(*var, value.clone()),
            Code::Set(var, value) => ir::Code::Set(*var, value.clone()),
            Code::If(condition, then, otherwise) => ir::Code::either(
                condition.clone(),
                self.code(then, jammed_in),
                self.code(otherwise, jammed_in),
            ),
            Code::For(inner) => self.for_loop(inner).into(),
            Code::Declare(registers, body) => {
                let outer = self.declared.len();
                self.declared.extend(registers);
                let body = self.code(body, jammed_in);
                self.declared.truncate(outer);
                ir::Code::declare(registers.clone(), body)
            }
            Code::Run(run) => {
                ir::Code::Run(typed_body(run, self.context, self.registers, jammed_in))
            }
            Code::Prefetch(place) => ir::Code::Prefetch(place.clone()),
            Code::Combine(step) => ir::Code::Combine(step.clone()),
        }
    }

    fn for_loop(&mut self, inner: &For) -> ir::For {
        let hint = if inner.notes.is_final && fills_registers(inner) {
            Hint::Hot
        } else if inner.notes.is_final {
            Hint::Final
        } else if has_independent_accesses(inner) {
            Hint::Independent
        } else {
            Hint::None
        };
        let hides_counter = hint == Hint::Final && hides_counter(self.context, inner);
        let threads = inner.notes.threads.as_ref();
        let threads = threads.map(|threads| self.threaded(threads, &inner.body));
        let body = self.code(&inner.body, has_jammed_scalars(inner).then_some(inner.var));
        ir::For::new(inner.var, &inner.first, &inner.last, inner.step, body).with_notes(Execution {
            hint,
            hides_counter,
            threads,
        })
    }

    fn threaded(&self, threads: &OnThreads, body: &Code) -> Threaded {
        let written = body
            .written_places()
            .filter_map(Place::register)
            .collect_vec();
        let used = body.places().filter_map(Place::register).unique();
        let operations = &self.context.scop.operations;
        let may_set_errno =
            |node: &Node<Place>| matches!(node, Node::Apply { .. }) && node.has_effects(operations);
        Threaded {
            is_worth: threads.sharing.is_worth.clone(),
            scheduling: if threads.sharing.is_uneven {
                Scheduling::Dynamic
            } else {
                Scheduling::Static
            },
            chunk_last: threads.chunk_last,
            copied_registers: used
                .filter(|id| self.declared.contains(id) && !written.contains(id))
                .collect(),
            may_set_errno: body.nodes().any(may_set_errno),
        }
    }
}

/// Whether an innermost loop keeps so many vectors in registers that LLVM might spill one for the code around it.
fn fills_registers(inner: &For) -> bool {
    let private = inner.body.declared_registers().collect_vec();
    let written = inner.body.written_places().filter_map(Place::register);
    inner.is_innermost()
        && inner.body.runs().any(|run| run.lanes > 1)
        && written.filter(|id| !private.contains(id)).unique().count() >= MANY_ACCUMULATORS
}

/// Whether an innermost loop has enough scalar copies of a statement for LLVM to pack them. They come from
/// unroll-and-jam, or from a kernel without columns.
fn has_jammed_scalars(inner: &For) -> bool {
    let runs = || inner.body.runs();
    if !inner.notes.is_final || !inner.is_innermost() || runs().any(|run| run.lanes > 1) {
        return false;
    }
    let instances = runs().filter(|run| !run.instance.is_empty());
    let copies = instances.counts_by(|run| run.statement);
    copies.values().any(|&count| count >= PACKABLE_COPIES)
}

/// Whether the loop may get `llvm.loop.parallel_accesses`. LLVM then also takes conditional loads to be safe to
/// speculate, so the body must have none.
fn has_independent_accesses(inner: &For) -> bool {
    let is_certain =
        |node: &Node<Place>| node.guard().is_none() && !matches!(node, Node::Touch { .. });
    // Contraction lets iterations share the cells of a temporary.
    let is_private =
        |place: &Place| place.register().is_some() || place.uses(Var::Local(inner.var));
    inner.notes.is_parallel
        && inner.body.is_straight()
        && inner.body.nodes().all(is_certain)
        && inner.body.written_places().all(is_private)
}
