//! Remarks on accesses whose place in memory is not known.

use llvm::{Language, Opcode, ValueId};

use super::control::mend_for;
use super::source::{ArrayName, Remark, Source};
use crate::callees::implements_openmp;
use crate::rejection::Rejection;
use crate::root_cause::RootCause;

const FLAT_ARRAY: &str = "use one flat array in place of row pointers or links";

fn is_call(source: Source, instruction: ValueId) -> bool {
    matches!(source.function[instruction].opcode, Opcode::Call(_))
}

pub fn non_affine_subscript(source: Source, rejection: &Rejection, at: ValueId) -> Remark {
    let function = source.function;
    let is_row = |base: ValueId| {
        matches!(function[base].opcode, Opcode::Load { .. })
            && function[function.block_of(base)].innermost_loop.is_some()
    };
    let mend = match source.base(at) {
        _ if function[at].callee().starts_with("llvm.mem") => None,
        Some(base) if is_row(base) => Some(FLAT_ARRAY),
        // The array's other accesses are fills or copies, which need exact subscripts.
        _ if rejection.shown_at.is_some() => None,
        _ => Some("drop -lory-allow-nonaffine=false"),
    };
    let (access, cause) = (source.access(at), source.describe(rejection.root));
    Remark::new(format!("the subscript of {access} depends on {cause}"))
        .mend(mend_for(source, rejection.root).or(mend))
}

pub fn unknown_base(source: Source, rejection: &Rejection) -> Remark {
    let mend = matches!(rejection.root, Some(RootCause::Read(_))).then_some(FLAT_ARRAY);
    let cause = rejection.root.map_or(String::new(), |root| {
        format!(": it depends on {}", source.describe(Some(root)))
    });
    let place = source.place(rejection.at);
    Remark::new(format!(
        "the pointer of the access{place} changes within the nest{cause}"
    ))
    .mend(mend_for(source, rejection.root).or(mend))
}

pub fn uncheckable_alias(
    source: Source,
    rejection: &Rejection,
    at: ValueId,
    other: ValueId,
) -> Remark {
    let is_opaque_call =
        is_call(source, at) && !source.function[at].callee().starts_with("llvm.mem");
    let why = match rejection.root {
        Some(RootCause::NoAliasChecks) => " under -lory-use-runtime-alias-checks=false".into(),
        _ if is_opaque_call => format!(" since {} may touch any part of it", source.call(at)),
        Some(root) => format!(
            " since its subscript depends on {}",
            source.describe(Some(root))
        ),
        None => String::new(),
    };
    let (access, second) = (source.access(at), other_array(source, at, other));
    Remark::new(format!(
        "{access} may overlap {second}, which cannot be checked beforehand{why}"
    ))
    .mend(mend_for(source, rejection.root).unwrap_or_else(|| how_to_separate(source, [at, other])))
}

/// The array of `other`, in words that differ from those for the array of `first`.
fn other_array(source: Source, first: ValueId, other: ValueId) -> String {
    let place = source.place(Some(other));
    let used = if place.is_empty() {
        place
    } else {
        format!(" that is used{place}")
    };
    match (source.array(first), source.array(other)) {
        (first, Some(name @ ArrayName::Variable(_))) if first.as_ref() != Some(&name) => {
            name.to_string()
        }
        (first, Some(name)) if first.as_ref() != Some(&name) => format!("{name}{used}"),
        (_, Some(ArrayName::MemberOf(name))) => format!("another array of '{name}'{used}"),
        _ => format!("another array{used}"),
    }
}

/// LLVM keeps what `restrict` promises of a pointer only for the parameters of the function that it compiles.
fn how_to_separate(source: Source, accesses: [ValueId; 2]) -> &'static str {
    let is_parameter = |access| {
        let base = source.base(access);
        base.is_some_and(|base| matches!(source.function[base].opcode, Opcode::Argument(_)))
    };
    match source.language() {
        Language::Rust => {
            "pass the arrays as slices to a function of their own, marked #[inline(never)]"
        }
        Language::Fortran => "pass the arrays as explicit-shape dummy arguments",
        Language::C
            if accesses.into_iter().any(is_parameter)
                && !implements_openmp(&source.function.name) =>
        {
            "declare the pointer parameters __restrict"
        }
        Language::C => {
            "move the nest to a noinline function, with the arrays as __restrict parameters"
        }
    }
}

pub fn errno_alias(source: Source, access: ValueId, call: ValueId) -> Remark {
    let integer = source
        .array(access)
        .map_or("an integer in memory".into(), |name| name.to_string());
    let mend = match source.language() {
        Language::C => {
            "compile with -fno-math-errno, or copy it to a local variable before the nest"
        }
        _ => "copy it to a local variable before the nest",
    };
    Remark::new(format!(
        "{} may set errno, which Lory cannot tell apart from {integer}",
        source.call(call)
    ))
    .mend(mend)
}
