//! What the AST and lowering can do to a nest, as it shows in the program.

use itertools::Itertools;
use lory_loops::ir::{Access, Body, Code, For, Lanes, Op, Program, Shape};
use lory_loops::place::{Place, Role};
use lory_scop::Var;

#[derive(Clone, Copy, Debug)]
pub enum Feature {
    Packing,
    Accumulators,
    RowFactors,
    SilencedPadding,
    Promotion,
    Forwarding,
    CarriedValue,
    Temporary,
    Vectors,
    MaskedLanes,
    GuardedLanes,
    ReversedLanes,
    StridedLanes,
    ScatteredLanes,
    UnrollAndJam,
    Threads,
    Chunks,
    PartialResults,
}

impl Feature {
    pub fn occurs(self, program: &Program, has_run: &dyn Fn(&Body) -> bool) -> bool {
        let in_body = |test: &dyn Fn(&Body) -> bool| {
            program.code.runs().any(|body| has_run(body) && test(body))
        };
        let in_access =
            |test: fn(&Access) -> bool| in_body(&|body| ops(body).filter_map(Op::access).any(test));
        let in_loop = |test: &dyn Fn(&For) -> bool| {
            program
                .code
                .loops()
                .any(|inner| inner.body.runs().any(has_run) && test(inner))
        };
        let reads = |body: &Body, role| {
            ops(body).any(|op| matches!(op, Op::Read(id) if program.registers[*id].role == role))
        };
        let is_in_scratch = |access: &Access| matches!(access.place, Place::Scratch { .. });
        let loads_scratch = |body: &Body| {
            ops(body).any(|op| matches!(op, Op::Load(access) if is_in_scratch(access) && access.shape != Shape::Scalar))
        };
        let stores_scratch = |body: &Body| {
            ops(body).any(|op| matches!(op, Op::Store { access, .. } if is_in_scratch(access)))
        };
        let computes = |body: &Body| ops(body).any(|op| matches!(op, Op::Apply(_)));
        match self {
            Feature::Packing => in_body(&|body| computes(body) && loads_scratch(body)),
            Feature::Accumulators => in_body(&|body| reads(body, Role::Accumulator)),
            Feature::RowFactors => in_body(&|body| computes(body) && stores_scratch(body)),
            Feature::SilencedPadding => in_body(&|body| !body.used.is_true()),
            Feature::Promotion => in_body(&|body| reads(body, Role::Promoted)),
            Feature::Forwarding => in_body(&|body| reads(body, Role::Forwarded)),
            Feature::CarriedValue => in_body(&|body| reads(body, Role::Carried)),
            Feature::Temporary => in_body(&|body| reads(body, Role::Temporary)),
            Feature::Vectors => in_body(&|body| body.lanes > 1 && !body.instance.is_empty()),
            Feature::MaskedLanes => in_access(|access| access.mask.lanes == Lanes::Running),
            Feature::GuardedLanes => in_access(|access| access.mask.guard.is_some()),
            Feature::ReversedLanes => in_access(|access| access.shape == Shape::Reversed),
            Feature::StridedLanes => in_access(|access| {
                matches!(access.shape, Shape::MaskedStride(_) | Shape::WideStride(_))
            }),
            Feature::ScatteredLanes => in_access(|access| access.shape == Shape::ByLane),
            Feature::UnrollAndJam => in_loop(&is_jammed_into),
            Feature::Threads => in_loop(&|inner| inner.notes.threads.is_some()),
            Feature::Chunks => in_loop(&|inner| {
                (inner.notes.threads.as_ref()).is_some_and(|threads| threads.chunk_last.is_some())
            }),
            Feature::PartialResults => in_loop(&|inner| {
                inner
                    .body
                    .walk()
                    .any(|code| matches!(code, Code::Combine(_)))
            }),
        }
    }
}

fn ops(body: &Body) -> impl Iterator<Item = &Op> {
    body.instructions.iter().map(|instruction| &instruction.op)
}

/// Whether an innermost loop has copies of a statement that differ in an iterator which the loop does not move.
fn is_jammed_into(inner: &For) -> bool {
    let are_jammed = |(a, b): (&Body, &Body)| {
        let mut iterators = a.instance.iter().zip(&b.instance);
        a.statement == b.statement
            && iterators.any(|(a, b)| a != b && !a.uses(Var::Local(inner.var)))
    };
    let bodies = inner.body.runs().collect_vec();
    inner.is_innermost() && bodies.into_iter().tuple_combinations().any(are_jammed)
}
