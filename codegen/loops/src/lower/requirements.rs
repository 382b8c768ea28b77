//! What must be in place before a region's loops start: parameters, registers and buffers.

use itertools::Itertools;
use lory_scop::{Expr, Node, Operation, OperationClass, ParamId, Storage, Type, Var};

use super::expanded::Code;
use crate::layout::Layout;
use crate::place::{LiveOut, Place, RegisterId};

/// The parameters that `code` and its addresses use, in order.
pub fn params(code: &Code, layout: &Layout) -> Vec<ParamId> {
    let mut params = Vec::new();
    let mut add = |expr: &Expr| {
        expr.visit_vars(&mut |var| {
            if let Var::Param(id) = var {
                params.push(id)
            }
        })
    };
    code.walk().for_each(|node| visit_exprs(node, &mut add));
    layout.offsets.values().for_each(&mut add);
    add(&layout.bytes_per_thread);
    let combined = code.walk().filter_map(|node| match node {
        Code::Combine(step) => Some(&step.to),
        _ => None,
    });
    for id in code
        .places()
        .chain(combined)
        .filter_map(Place::array)
        .unique()
    {
        let array = &layout.arrays[id];
        array.strides.iter().for_each(&mut add);
        if let Storage::Memory { base } | Storage::Rows { table: base, .. } = array.storage {
            add(&base.into());
        }
    }
    params.into_iter().sorted().dedup().collect()
}

/// Visits the expressions of `code` itself, not those of its children.
fn visit_exprs(code: &Code, visit: &mut dyn FnMut(&Expr)) {
    match code {
        Code::Let(_, value) | Code::Set(_, value) => visit(value),
        Code::If(condition, ..) => condition.visit_exprs(visit),
        Code::For(inner) => {
            visit(&inner.first);
            visit(&inner.last);
            if let Some(threads) = &inner.notes.threads {
                threads.sharing.is_worth.visit_exprs(visit);
            }
        }
        Code::Combine(step) => step.to.exprs().iter().for_each(visit),
        Code::Prefetch(place) => place.exprs().iter().for_each(visit),
        Code::Run(run) => {
            for mask in [&run.in_loop, &run.active, &run.used] {
                mask.visit_exprs(visit);
            }
            run.places().flat_map(Place::exprs).for_each(&mut *visit);
            for node in &run.body {
                if let Node::Index(expr, _) = node {
                    visit(expr);
                }
            }
        }
        Code::Block(_) | Code::Declare(..) => {}
    }
}

/// The registers that live throughout the region: those of `results`, and those used outside any `Declare` of them.
pub fn outer_registers(code: &Code, results: &[LiveOut]) -> Vec<RegisterId> {
    fn visit(code: &Code, declared: &mut Vec<RegisterId>, free: &mut Vec<RegisterId>) {
        let depth = declared.len();
        let is_free = |id: &RegisterId| !declared.contains(id);
        match code {
            Code::Run(run) => free.extend(run.places().filter_map(Place::register).filter(is_free)),
            Code::Combine(step) => free.extend(step.to.register().filter(is_free)),
            Code::Declare(registers, _) => declared.extend(registers),
            _ => {}
        }
        for child in code.children() {
            visit(child, declared, free);
        }
        declared.truncate(depth);
    }
    let mut free = results.iter().map(|result| result.register).collect();
    visit(code, &mut Vec::new(), &mut free);
    free.into_iter().sorted().dedup().collect()
}

fn uses_scratch(code: &Code) -> bool {
    code.places()
        .any(|place| matches!(place, Place::Scratch { .. }))
}

pub fn callers_scratch_bytes(code: &Code, layout: &Layout) -> u32 {
    fn is_used_outside_threads(code: &Code) -> bool {
        match code {
            Code::Run(_) => uses_scratch(code),
            Code::For(inner) if inner.notes.threads.is_some() => false,
            _ => code.children().into_iter().any(is_used_outside_threads),
        }
    }
    if is_used_outside_threads(code) {
        layout.scratch_bytes
    } else {
        0
    }
}

/// A buffer in the frame costs nothing if it is unused, but one on the heap does.
pub fn workers_scratch_bytes(code: &Code, layout: &Layout) -> u32 {
    let mut threaded = code.loops().filter(|inner| inner.notes.threads.is_some());
    if layout.fits_in_frame() || threaded.any(|inner| uses_scratch(&inner.body)) {
        layout.scratch_bytes
    } else {
        0
    }
}

/// Whether the code may use the x87 unit. On x86-64 only `long double`, which is an opaque type, and libm do.
pub fn may_use_x87(code: &Code, operations: &[Operation]) -> bool {
    let is_foreign = |operation: &Operation| {
        operation.class == OperationClass::Call || operation.sub_region.is_some()
    };
    let has_opaque_value = code.runs().any(|run| {
        run.nodes().any(|(id, _)| {
            matches!(
                Node::type_of(&run.body, id, operations),
                Type::Opaque { .. }
            )
        })
    });
    operations.iter().any(is_foreign) || has_opaque_value
}
