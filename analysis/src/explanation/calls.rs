//! Remarks on calls with unknown effects. Only a function of the user's own can be inlined or made pure.

use llvm::{Language, Library, Opcode, ValueId, ValueType};

use super::source::{Remark, Source};
use crate::callees::{self, FortranConstruct};

const MOVE_OUT: &str = "move it out of the nest";

pub fn unknown_call(source: Source, call: ValueId) -> Remark {
    let callee = source.host.callee(source.function, call);
    let (symbol, place) = (callee.symbol.as_str(), source.place(Some(call)));
    let name = source.callee_name(call).unwrap_or_default();
    let in_order = |subject: &str| Remark::new(format!("{subject}{place} must stay in order"));
    match symbol {
        _ if callee.is_assembly && source.language() == Language::Rust => {
            in_order("the inline assembly or black_box").mend(MOVE_OUT)
        }
        _ if callee.is_assembly => in_order("the inline assembly").mend(MOVE_OUT),
        "" => Remark::new(format!(
            "the call through a pointer{place} may write any memory or not return"
        ))
        .mend("call the function directly, or move the call out of the nest"),
        "llvm.stacksave" | "llvm.stackrestore" => stack_allocation(source, call),
        _ if callees::manages_heap(symbol) => heap_allocation(source, call),
        // The body of a parallel region is a function of its own, with its own remarks.
        _ if callees::implements_openmp(symbol) => in_order("the OpenMP directive"),
        _ if let Some(construct) = callees::fortran_construct(symbol) => {
            fortran_call(construct, &place)
        }
        _ if callees::is_in_standard_library(&name) => {
            let subject = if callees::does_input_or_output(&name) {
                "the input or output"
            } else {
                "the call into the standard library"
            };
            in_order(subject).mend(MOVE_OUT)
        }
        _ if callee.has_library_name && is_math_without_builtins(source, call) => Remark::new(
            format!("{} is not taken for the C library's", source.call(call)),
        )
        .mend("compile without -fno-builtin and -ffreestanding"),
        _ if callee.has_library_name
            || symbol.starts_with("llvm.")
            || callees::is_system_function(symbol) =>
        {
            Remark::new(format!("{} must stay in order", source.call(call))).mend(MOVE_OUT)
        }
        _ => users_function(source, call),
    }
}

fn is_math_without_builtins(source: Source, call: ValueId) -> bool {
    let info = &source.function[call];
    let is_float = |value: &ValueId| matches!(source.function[*value].ty, ValueType::Float(_));
    matches!(&info.opcode, Opcode::Call(call) if call.library == Library::None)
        && info.operands.iter().chain([&call]).all(is_float)
}

fn users_function(source: Source, call: ValueId) -> Remark {
    let mend = match source.language() {
        Language::Rust => "mark the function #[inline], or move the call out of the nest",
        Language::Fortran => {
            "put the procedure in the same module, or move the call out of the nest"
        }
        // A function without a result is called for its effects, so it cannot be pure.
        Language::C if source.function[call].ty == ValueType::Void => {
            "let it be inlined, or move it out of the nest"
        }
        Language::C => {
            "let it be inlined, declare it __attribute__((pure)) if it writes nothing, or move it out of the nest"
        }
    };
    Remark::new(format!(
        "{} may write any memory or not return",
        source.call(call)
    ))
    .mend(mend)
}

pub fn stack_allocation(source: Source, at: ValueId) -> Remark {
    let place = source.place(Some(at));
    match source.language() {
        Language::Fortran => Remark::new(format!(
            "an automatic or temporary array{place} is allocated within the nest"
        ))
        .mend("declare it before the nest, or write the array expression as loops"),
        _ => Remark::new(format!(
            "a variable-length array{place} is allocated within the nest"
        ))
        .mend("declare it before the nest"),
    }
}

fn heap_allocation(source: Source, call: ValueId) -> Remark {
    let place = source.place(Some(call));
    let library_name = source.host.callee(source.function, call).has_library_name;
    let subject = match source.language() {
        Language::Fortran => {
            return Remark::new(format!(
                "an allocatable or temporary array{place} is allocated or freed within the nest"
            ))
            .mend("allocate it before the nest, or write the array expression as loops");
        }
        Language::C if library_name => source.call(call),
        _ => format!("the code{place}"),
    };
    Remark::new(format!("{subject} allocates or frees memory"))
        .mend("allocate the memory before the nest")
}

fn fortran_call(construct: FortranConstruct, place: &str) -> Remark {
    let in_library = |subject: &str| {
        Remark::new(format!(
            "{subject}{place} is a call to flang's run-time library"
        ))
    };
    match construct {
        FortranConstruct::InputOrOutput => Remark::new(format!(
            "the print, read or write statement{place} must stay in order"
        ))
        .mend(MOVE_OUT),
        FortranConstruct::Assignment => {
            in_library("the array assignment").mend("write it as loops")
        }
        FortranConstruct::ArrayIntrinsic(name) => {
            in_library(&format!("'{name}'")).mend("write it as loops")
        }
        FortranConstruct::OtherIntrinsic(name) => in_library(&format!("'{name}'")).mend(MOVE_OUT),
        FortranConstruct::Unknown => in_library("a part of the statement").mend(MOVE_OUT),
    }
}
