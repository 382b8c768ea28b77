//! The verifier names each kind of damage to a program, and the interpreter finds what the verifier cannot.

use lory_loops::interpreter::{Fault, compare};
use lory_loops::ir::{self, Access, Body, Code, For, Form, Hint, Mask, Op, Program, Shape};
use lory_scop::{LocalId, NodeId, Scop, Type, Var};

use crate::compilation::{Isa, compile, forced};
use crate::nests::{params, product};

/// A register kernel, which has most kinds of code.
fn damaged(damage: impl FnOnce(&mut Program)) -> (Scop, Program) {
    let source = product([0, 1, 2]).model(None).unwrap();
    let mut program = Program::clone(&compile(&source, Isa::Avx2, &forced()));
    damage(&mut program);
    (source, program)
}

#[track_caller]
fn is_refused(words: &str, damage: impl FnOnce(&mut Program)) {
    let (source, program) = damaged(damage);
    let errors = ir::verify(program, &source).err().unwrap_or_default();
    assert!(
        errors.iter().any(|error| error.contains(words)),
        "{errors:?}"
    );
}

fn in_nodes(program: &mut Program, change: &dyn Fn(&mut Code)) {
    fn visit(code: Code, change: &dyn Fn(&mut Code)) -> Code {
        let mut code = code.map_children(&mut |child| visit(child, change));
        change(&mut code);
        code
    }
    program.code = visit(program.code.clone(), change);
}

fn in_loops(change: impl Fn(&mut For)) -> impl FnOnce(&mut Program) {
    move |program| {
        in_nodes(program, &|code| {
            if let Code::For(inner) = code {
                change(inner)
            }
        })
    }
}

fn in_bodies(change: impl Fn(&mut Body)) -> impl FnOnce(&mut Program) {
    move |program| {
        in_nodes(program, &|code| {
            if let Code::Run(body) = code {
                change(body)
            }
        })
    }
}

fn in_ops(change: impl Fn(&mut Op)) -> impl FnOnce(&mut Program) {
    in_bodies(move |body| {
        body.instructions
            .iter_mut()
            .for_each(|instruction| change(&mut instruction.op))
    })
}

fn in_loads(change: impl Fn(&mut Access)) -> impl FnOnce(&mut Program) {
    in_ops(move |op| {
        if let Op::Load(access) = op {
            change(access)
        }
    })
}

#[test]
fn damaged_loops_are_refused() {
    is_refused(
        "its step is not positive",
        in_loops(|inner| inner.step = -1),
    );
    is_refused(
        "c999 is not in scope",
        in_loops(|inner| inner.last = LocalId(999).into()),
    );
    is_refused(
        "it has no lanes",
        in_loops(|inner| inner.last = Var::Lane.into()),
    );
    is_refused(
        "hides the variable of a loop",
        in_loops(|inner| inner.var = LocalId(0)),
    );
    is_refused(
        "independent, but not straight",
        in_loops(|inner| inner.notes.hint = Hint::Independent),
    );
}

#[test]
fn missing_resources_are_refused() {
    is_refused("has no scratch buffer", |program| {
        program.callers_scratch_bytes = 0
    });
    is_refused("the check does not compute", |program| {
        program.params.clear()
    });
    is_refused("is not declared", |program| {
        in_nodes(program, &|code| {
            if let Code::Declare(registers, _) = code {
                registers.pop();
            }
        })
    });
}

#[test]
fn damaged_bodies_are_refused() {
    is_refused(
        "segments do not cover",
        in_bodies(|body| body.segments.clear()),
    );
    is_refused(
        "an operand is no earlier value",
        in_bodies(|body| body.instructions.reverse()),
    );
    is_refused(
        "its types do not agree",
        in_loads(|access| access.ty = Type::Float(64)),
    );
    is_refused(
        "its shape does not fit",
        in_loads(|access| access.shape = Shape::Reversed),
    );
    is_refused(
        "in lanes that do not run",
        in_loads(|access| access.mask = Mask::default()),
    );
    is_refused(
        "its guard is no vector of truth values",
        in_ops(|op| {
            if let Op::Store { access, .. } = op {
                access.mask.guard = Some(NodeId(0))
            }
        }),
    );
    is_refused(
        "cannot take its form",
        in_ops(|op| {
            if let Op::Apply(apply) = op {
                apply.form = Form::LibmSqrt
            }
        }),
    );
}

#[test]
fn errors_accumulate() {
    let (source, program) = damaged(|program| {
        program.callers_scratch_bytes = 0;
        in_loops(|inner| inner.step = -1)(program);
    });
    let errors = ir::verify(program, &source).unwrap_err().join("\n");
    assert!(
        errors.contains("scratch buffer") && errors.contains("step"),
        "{errors}"
    );
}

fn fault_of(damage: impl FnOnce(&mut Program)) -> Fault {
    let (source, program) = damaged(damage);
    let program = ir::verify(program, &source).unwrap();
    compare(&source, &program, &params(5), &mut |_| {}).unwrap_err()
}

#[test]
fn the_interpreter_finds_faults_in_well_formed_programs() {
    let swapped = fault_of(in_ops(|op| {
        if let Op::Apply(apply) = op {
            apply.operands.reverse()
        }
    }));
    assert!(matches!(swapped, Fault::WrongValue { .. }), "{swapped}");
    let shifted = fault_of(in_loads(|access| {
        access.place = access.place.map(&|expr| expr + 8)
    }));
    assert!(matches!(shifted, Fault::StrayAccess(_)), "{shifted}");
    let overflowing = fault_of(|program| program.callers_scratch_bytes = 64);
    assert!(
        overflowing.to_string().contains("of Scratch"),
        "{overflowing}"
    );
}
