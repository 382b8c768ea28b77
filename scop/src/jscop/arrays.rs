//! The `arrays` of a file: those of the region, and new ones.

use isl::{Dim, Map, PwAff, Set};
use itertools::Itertools;

use super::file::{AllocationEntry, ArrayEntry, Size};
use super::{Fault, FileResult, ensure, notation, within};
use crate::{
    Access, Allocation, Array, ArrayId, Assumption, AssumptionReason, Cond, Expr, Names, Scop,
    Storage, Term, Test, Type, Var,
};

/// What the new arrays of one region may take of the stack.
const MAX_STACK_BYTES: i128 = 256 * 1024;
const MAX_RANK: usize = 16;
const STANDARD_TYPES: [Type; 6] = [
    Type::Int(8),
    Type::Int(16),
    Type::Int(32),
    Type::Int(64),
    Type::Float(32),
    Type::Float(64),
];

/// The elements of each new array, as declared.
pub type Shapes = Vec<(ArrayId, Set)>;

pub fn type_name(ty: Type) -> String {
    match ty {
        Type::Int(bits) => format!("i{bits}"),
        Type::Float(32) => "float".into(),
        Type::Float(_) => "double".into(),
        Type::Pointer { .. } => "ptr".into(),
        Type::Opaque { bytes, .. } => format!("opaque{}", 8 * bytes),
    }
}

pub fn accesses_to(scop: &Scop, id: ArrayId) -> impl Iterator<Item = &Access> {
    scop.statements
        .iter()
        .flat_map(|statement| &statement.accesses)
        .filter(move |access| access.array == id)
}

/// An array that is accessed with several types has integers as large as its cells.
pub fn element_type(scop: &Scop, id: ArrayId) -> Type {
    let array = &scop.arrays[id];
    if let Storage::Allocated { ty, .. } | Storage::Temporary { ty } = array.storage {
        return ty;
    }
    let types = accesses_to(scop, id)
        .map(|access| access.ty)
        .unique_by(|&ty| type_name(ty));
    types
        .exactly_one()
        .ok()
        .filter(|ty| ty.bytes() == array.unit)
        .unwrap_or(Type::Int(8 * array.unit))
}

pub fn rank(array: &Array) -> usize {
    array.rank()
}

/// That the subscripts `dims` name an element of `array`.
pub fn within_extents(array: &Array, dims: &[Var]) -> Cond {
    Cond::all(
        dims.iter()
            .zip(&array.extents)
            .map(|(&dim, (first, last))| Cond::between(first, &dim.into(), last)),
    )
}

/// Nothing for a scalar, or for an array of the source that is not in use.
pub fn entry(scop: &Scop, id: ArrayId) -> Option<ArrayEntry> {
    let array = &scop.arrays[id];
    let sizes = match array.storage {
        Storage::Allocated { .. } => array
            .extents
            .iter()
            .map(|(_, last)| scop.expr(&(last + 1)))
            .collect_vec(),
        Storage::Memory { .. } | Storage::Rows { .. } if accesses_to(scop, id).next().is_some() => {
            let inner = array
                .strides
                .iter()
                .tuple_windows()
                .map(|(outer, inner)| ratio(scop, outer, inner));
            std::iter::repeat_n("*".into(), 1 + rank(array) - array.strides.len())
                .chain(inner)
                .collect()
        }
        _ => return None,
    };
    Some(ArrayEntry {
        allocation: array.allocation().map(|allocation| match allocation {
            Allocation::Stack => AllocationEntry::Stack,
            Allocation::Heap => AllocationEntry::Heap,
        }),
        name: array.name.clone(),
        sizes: sizes.into_iter().map(Size::Text).collect(),
        element: type_name(element_type(scop, id)),
    })
}

fn ratio(scop: &Scop, dividend: &Expr, divisor: &Expr) -> String {
    let quotient = |term: &Term| {
        let [divisor] = divisor.terms() else {
            return None;
        };
        let rest = term
            .without_factors(&divisor.factors)
            .filter(|_| term.coefficient % divisor.coefficient == 0)?;
        Some(Term {
            coefficient: term.coefficient / divisor.coefficient,
            ..rest
        })
    };
    match dividend
        .terms()
        .iter()
        .map(quotient)
        .collect::<Option<Vec<_>>>()
    {
        Some(terms) => scop.expr(&Expr::from_terms(terms)),
        None => format!("({}) / ({})", scop.expr(dividend), scop.expr(divisor)),
    }
}

/// Each stride in cells, if all are known numbers of them.
pub fn constant_strides(array: &Array) -> Option<Vec<i128>> {
    let unit = i128::from(array.unit);
    let in_cells = |stride: &Expr| {
        stride
            .as_constant()
            .filter(|bytes| *bytes > 0 && bytes % unit == 0)
    };
    let strides = array
        .strides
        .iter()
        .map(|stride| Some(in_cells(stride)? / unit));
    strides
        .collect::<Option<_>>()
        .filter(|_| matches!(array.storage, Storage::Memory { .. }))
}

/// Folds the dimensions of an array, whose `constant_strides` are given, into one.
pub fn flatten(scop: &mut Scop, id: ArrayId, strides: &[i128]) {
    let folded = |subscripts: &[Expr]| {
        subscripts
            .iter()
            .zip(strides)
            .map(|(subscript, &stride)| subscript * stride)
            .sum::<Expr>()
    };
    let accesses = scop
        .statements
        .iter_mut()
        .flat_map(|statement| &mut statement.accesses);
    for subscripts in accesses
        .filter(|access| access.array == id)
        .filter_map(|access| access.subscripts.as_mut())
    {
        *subscripts = vec![folded(subscripts)];
    }
    let array = &mut scop.arrays[id];
    let (first, last): (Vec<Expr>, Vec<Expr>) = array.extents.iter().cloned().unzip();
    (array.strides, array.extents) = (
        vec![i128::from(array.unit).into()],
        vec![(folded(&first), folded(&last))],
    );
}

pub fn declare(scop: &mut Scop, entries: &[ArrayEntry]) -> FileResult<Shapes> {
    let mut shapes = Shapes::new();
    for (index, entry) in entries.iter().enumerate() {
        within(format!("arrays[{index}]"), || {
            let is_first = entries[..index]
                .iter()
                .all(|other| other.name != entry.name);
            ensure(is_first, || format!("{} is declared twice", entry.name))?;
            match scop
                .array_ids()
                .find(|&id| scop.arrays[id].name == entry.name)
            {
                Some(id) => confirm(scop, id, entry),
                None => add(scop, entry).map(|shape| shapes.push(shape)),
            }
        })?;
    }
    Ok(shapes)
}

fn confirm(scop: &mut Scop, id: ArrayId, given: &ArrayEntry) -> FileResult<()> {
    let name = &given.name;
    let known = entry(scop, id).ok_or_else(|| Fault::new(format!("the name {name} is taken")))?;
    ensure(given.allocation == known.allocation, || {
        format!("{name} belongs to the region, so its allocation cannot change")
    })?;
    ensure(given.element == known.element, || {
        format!(
            "{name} has the type {}, not {}",
            known.element, given.element
        )
    })?;
    let [known, given] = [&known.sizes, &given.sizes].map(|sizes| sizes.iter().join(", "));
    match constant_strides(&scop.arrays[id]) {
        _ if known == given => {}
        Some(strides) if given == "*" => flatten(scop, id, &strides),
        _ => {
            return Err(Fault::new(format!(
                "{name} has the sizes [{known}], not [{given}]"
            )));
        }
    }
    Ok(())
}

fn add(scop: &mut Scop, entry: &ArrayEntry) -> FileResult<(ArrayId, Set)> {
    let name = &entry.name;
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure(
        is_word && name.starts_with(|c: char| !c.is_ascii_digit()),
        || format!("'{name}' is no identifier"),
    )?;
    ensure(
        entry.sizes.iter().all(|size| size.to_string() != "*"),
        || format!("unknown array {name}: the region has none, and a new one needs all its sizes"),
    )?;
    ensure(entry.sizes.len() <= MAX_RANK, || {
        format!("it has more than {MAX_RANK} dimensions")
    })?;
    let ty = within("type", || named_type(scop, &entry.element))?;
    let (mut shape, mut lengths) = (Map::from_domain(scop.spaces.universe(0)?)?, Vec::new());
    for (dim, size) in entry.sizes.iter().enumerate() {
        let length = within(format!("sizes[{dim}]"), || length(scop, size))?;
        shape = shape.flat_range_product(subscripts_below(&length)?)?;
        lengths.push(scop.spaces.expr(length, &[]).ok());
    }
    let allocation = match entry.allocation {
        Some(AllocationEntry::Heap) => Allocation::Heap,
        Some(AllocationEntry::Stack) | None => Allocation::Stack,
    };
    let with_lengths = |lengths: Vec<Expr>| {
        Array::allocated(
            name.clone(),
            ty,
            allocation,
            lengths
                .iter()
                .map(|length| (0.into(), length - 1))
                .collect(),
        )
    };
    let rank = lengths.len();
    let array = lengths
        .into_iter()
        .collect::<Option<_>>()
        .and_then(with_lengths);
    if allocation == Allocation::Stack {
        require_stack_room(scop, array.as_ref())?;
    }
    if array.is_none() {
        let never = Assumption {
            reason: AssumptionReason::FitsInMemory,
            test: Test::Holds(Cond::FALSE),
        };
        scop.assumptions.push(never);
    }
    scop.arrays
        .extend(array.or_else(|| with_lengths(vec![1.into(); rank])));
    Ok((
        ArrayId(scop.arrays.len() - 1),
        shape.range()?.set_tuple_name(name)?,
    ))
}

fn named_type(scop: &Scop, name: &str) -> FileResult<Type> {
    let in_use = scop
        .statements
        .iter()
        .flat_map(|statement| &statement.accesses)
        .map(|access| access.ty);
    let mut types = STANDARD_TYPES.into_iter().chain(in_use);
    let names = types.clone().map(type_name).unique().join(", ");
    types
        .find(|&ty| type_name(ty) == name)
        .ok_or_else(|| Fault::new(format!("unknown type '{name}'; use {names}")))
}

fn length(scop: &Scop, size: &Size) -> FileResult<PwAff> {
    let length = notation::value(scop, &size.to_string())?;
    let is_whole = length.clone().floor()?.is_equal(&length)?;
    let can_be_positive = !length.clone().pos_set()?.is_empty()?;
    ensure(is_whole && can_be_positive, || {
        format!("the size {size} is not a positive whole number")
    })?;
    Ok(length)
}

/// From nothing to the numbers that are at least zero and below `length`.
fn subscripts_below(length: &PwAff) -> isl::Result<Map> {
    let limit = Map::from_pw_aff(length)?;
    let below = Map::lex_gt(limit.get_space()?.range()?)?;
    limit.apply_range(below)?.lower_bound_si(Dim::Out, 0, 0)
}

/// `array` is nothing if its size overflows.
fn require_stack_room(scop: &Scop, array: Option<&Array>) -> FileResult<()> {
    const ADVICE: &str = "add \"allocation\": \"heap\"";
    let on_stack = scop
        .arrays
        .iter()
        .filter(|allocated| allocated.allocation() == Some(Allocation::Stack));
    let bytes = on_stack
        .chain(array)
        .map(Array::allocated_bytes)
        .sum::<Expr>()
        .as_constant();
    ensure(bytes.is_some(), || {
        format!("an array on the stack needs constant sizes; {ADVICE}")
    })?;
    ensure(array.is_some() && bytes <= Some(MAX_STACK_BYTES), || {
        format!(
            "the arrays on the stack take more than its limit of {MAX_STACK_BYTES} bytes; {ADVICE}"
        )
    })
}
