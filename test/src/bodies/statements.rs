//! The statements of a body, other than loops.

use itertools::Itertools;

use super::builder::{Builder, INTEGERS};
use super::expressions::{libm_call, load, test, value};
use super::{Content, Idiom, Scalar, Statement, Storage, subscripts};

pub type Generator = fn(&mut Builder) -> Vec<Statement>;

/// Those that hold no other statements.
const SIMPLE: [Generator; 24] = [
    store,
    guarded_window,
    definition,
    definition,
    call,
    ordered_sum,
    recurrence,
    previous_value,
    integer_reduction,
    extremum,
    extremum,
    last_value,
    scatter,
    sentinel,
    sentinel,
    scatter,
    obstacle,
    guarded_integer,
    guarded_float,
    fields,
    fields,
    structure_copy,
    structure_copy,
    in_place,
];

/// `depth` limits the branches around a simple statement.
pub fn any(builder: &mut Builder, depth: u32) -> Vec<Statement> {
    match builder.below(16) {
        0 | 1 if depth > 0 => branch(builder, depth - 1),
        2 if depth > 0 => switch(builder, depth - 1),
        3 | 4 if depth > 0 => counter_test(builder, depth - 1),
        _ => builder.pick(&SIMPLE)(builder),
    }
}

pub fn line(text: String) -> Vec<Statement> {
    vec![Statement::line(text)]
}

pub fn any_value(builder: &mut Builder, scalar: Scalar) -> String {
    let depth = builder.below(3);
    value(builder, scalar, depth)
}

/// An element to write.
pub fn place(builder: &mut Builder, scalar: Scalar) -> String {
    format!(
        "AT({}, {})",
        builder.output(&[scalar]),
        subscripts::affine(builder)
    )
}

/// Stores `computed`, or adds it to an element.
pub fn keep(builder: &mut Builder, scalar: Scalar, computed: &str) -> String {
    let operator = if scalar.is_float() {
        builder.pick(&["=", "=", "+="])
    } else {
        builder.pick(&["=", "=", "^="])
    };
    format!("{} {operator} {computed};", place(builder, scalar))
}

pub fn store(builder: &mut Builder) -> Vec<Statement> {
    let scalar = builder.any_scalar();
    let stored = value(builder, scalar, 2);
    line(keep(builder, scalar, &stored))
}

fn definition(builder: &mut Builder) -> Vec<Statement> {
    let scalar = builder.any_scalar();
    let (name, defined) = (builder.temporary(scalar), value(builder, scalar, 2));
    builder.readable.push((name.clone(), scalar));
    line(format!(
        "{name} = {defined}; {}",
        keep(builder, scalar, &name)
    ))
}

fn call(builder: &mut Builder) -> Vec<Statement> {
    let scalar = builder.any_float();
    let operand = any_value(builder, scalar);
    let result = libm_call(builder, scalar, &operand);
    line(keep(builder, scalar, &result))
}

/// A variable whose running value later statements read, at times.
fn carried(builder: &mut Builder, scalar: Scalar, initial: &str) -> String {
    let name = builder.variable(scalar, Storage::Carried, initial);
    if builder.chance(0.2) {
        builder.readable.push((name.clone(), scalar));
    }
    name
}

fn ordered_sum(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::OrderedSum);
    let (scalar, initial) = (builder.any_float(), builder.pick(&["0", "-0.0", "1"]));
    let term = value(builder, scalar, 2);
    let sum = if builder.chance(0.2) {
        format!("AT({}, 0)", builder.output(&[scalar]))
    } else {
        carried(builder, scalar, initial)
    };
    let mut statements = line(format!(
        "{sum} {} {term};",
        builder.pick(&["+=", "+=", "-="])
    ));
    if builder.chance(0.2) {
        statements.extend(line(format!("{sum} += {};", any_value(builder, scalar))));
    }
    statements
}

fn recurrence(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::Recurrence);
    let scalar = builder.any_scalar().promoted();
    let (term, state) = (any_value(builder, scalar), carried(builder, scalar, "1"));
    let factor = if scalar.is_float() {
        format!("0.6{}", scalar.suffix())
    } else {
        "31".into()
    };
    line(match builder.below(4) {
        0 => format!("{state} = {} ? {term} : {state} + 1;", test(builder, 0)),
        1 => {
            let older = carried(builder, scalar, "2");
            format!("{older} = {older} * {factor} - {term}; SWAP({older}, {state});")
        }
        _ => format!("{state} = {state} * {factor} + {term};"),
    })
}

fn previous_value(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::PreviousValue);
    let scalar = builder.any_scalar().promoted();
    let (current, now) = (builder.temporary(scalar), any_value(builder, scalar));
    let (previous, older) = (carried(builder, scalar, "1"), carried(builder, scalar, "3"));
    let difference = format!(
        "{current} - {}",
        builder.pick(&[&previous, &previous, &older])
    );
    let texts = [
        format!("{current} = {now};"),
        keep(builder, scalar, &difference),
        format!("{older} = {previous};"),
        format!("{previous} = {current};"),
    ];
    texts.map(Statement::line).into()
}

fn integer_reduction(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::IntegerReduction);
    let scalar = builder.pick(&[
        Scalar::U8,
        Scalar::U16,
        Scalar::U32,
        Scalar::U32,
        Scalar::U64,
    ]);
    let (term, result) = (any_value(builder, scalar), carried(builder, scalar, "5"));
    line(match builder.below(6) {
        0 => format!("{result} += {};", test(builder, 1)),
        1 => format!("{result} *= {term} | 1;"),
        _ => format!(
            "{result} {} {term};",
            builder.pick(&["+=", "+=", "-=", "^=", "|=", "&="])
        ),
    })
}

fn extremum(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::Extremum);
    let scalar = builder.any_scalar();
    let initials: &[&str] = if scalar.is_float() {
        &["0", "-0.0", "INFINITY", "-INFINITY", "0.5"]
    } else {
        &["0", "100"]
    };
    let initial = builder.pick(initials);
    let (new, candidate) = (builder.temporary(scalar), any_value(builder, scalar));
    let (best, relation) = (
        carried(builder, scalar, initial),
        builder.pick(&["<", ">", "<=", ">="]),
    );
    let is_better = builder.pick(&[
        format!("{new} {relation} {best}"),
        format!("{best} {relation} {new}"),
        format!("!({new} {relation} {best})"),
    ]);
    let update = match builder.below(9) {
        0 => format!("{best} = {is_better} ? {new} : {best};"),
        1 => format!("{best} = {is_better} ? {best} : {new};"),
        2 if scalar.is_float() => format!(
            "{best} = {}{}({best}, {new});",
            builder.pick(&["fmin", "fmax"]),
            scalar.suffix()
        ),
        2 | 3 => format!("if ({is_better}) {best} = {new};"),
        _ => {
            builder.note(Idiom::ExtremumIndex);
            let index_type = builder.pick(&[Scalar::I32, Scalar::I64]);
            format!(
                "if ({is_better}) {best} = {new}, {} = i;",
                carried(builder, index_type, "-1")
            )
        }
    };
    [format!("{new} = {candidate};"), update]
        .map(Statement::line)
        .into()
}

fn last_value(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::LastValue);
    let scalar = builder.any_scalar();
    let last = any_value(builder, scalar);
    line(format!("{} = {last};", carried(builder, scalar, "7")))
}

fn scatter(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::Scatter);
    let scalar = builder.any_scalar().promoted();
    let (array, count) = (builder.output(&[scalar]), 1 + builder.below(2));
    let update = |_| {
        let (index, operator) = (
            subscripts::from_table(builder),
            builder.pick(&["+=", "+=", "-=", "="]),
        );
        Statement::line(format!(
            "AT({array}, {index}) {operator} {};",
            any_value(builder, scalar)
        ))
    };
    (0..count).map(update).collect()
}

fn sentinel(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::Sentinel);
    let (scalar, index) = (
        builder.any_scalar().promoted(),
        builder.temporary(Scalar::I32),
    );
    let (table, position) = (
        builder.input(&[Scalar::I32], Content::Sentinels),
        subscripts::affine(builder),
    );
    let guarded = if builder.chance(0.3) {
        format!(
            "AT({}, {index}) += {};",
            builder.output(&[scalar]),
            any_value(builder, scalar)
        )
    } else {
        let element = format!("AT({}, {index})", builder.input(&[scalar], Content::Data));
        keep(builder, scalar, &element)
    };
    line(format!(
        "{index} = AT({table}, {position}); if ({index} >= 0) {guarded}"
    ))
}

fn guarded_integer(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::GuardedInteger);
    let scalar = builder.pick(&INTEGERS);
    let (dividend, divisor, operator) = (
        load(builder, scalar),
        load(builder, scalar),
        builder.pick(&["/", "%"]),
    );
    let guard = builder.pick(&[
        format!("{divisor} > 0"),
        format!("{divisor} != 0 && {divisor} != -1"),
    ]);
    guarded(
        builder,
        scalar,
        &guard,
        &format!("{dividend} {operator} {divisor}"),
    )
}

/// Each operation raises an exception for some of the operands that its guard keeps away.
fn guarded_float(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::GuardedFloat);
    let scalar = builder.any_float();
    let hazard = format!(
        "AT({}, {})",
        builder.input(&[scalar], Content::Hazards),
        subscripts::affine(builder)
    );
    let (other, suffix) = (any_value(builder, scalar), scalar.suffix());
    let is_small = format!("fabs{suffix}({hazard}) < 50");
    let (guard, operation) = match builder.below(8) {
        0 => (format!("{hazard} > 0"), format!("log{suffix}({hazard})")),
        1 => (format!("{hazard} >= 0"), format!("sqrt{suffix}({hazard})")),
        2 => (is_small, format!("exp{suffix}({hazard})")),
        3 => (is_small, format!("{hazard} * {hazard} + {other}")),
        4 => (is_small, format!("(int){hazard}")),
        _ => (format!("{hazard} != 0"), format!("{other} / {hazard}")),
    };
    guarded(builder, scalar, &guard, &operation)
}

fn guarded(builder: &mut Builder, scalar: Scalar, guard: &str, operation: &str) -> Vec<Statement> {
    line(if builder.chance(0.5) {
        format!("if ({guard}) {}", keep(builder, scalar, operation))
    } else {
        keep(builder, scalar, &format!("{guard} ? {operation} : 1"))
    })
}

fn any_structure(builder: &mut Builder) -> Vec<Scalar> {
    let (count, common, is_mixed) = (
        2 + builder.below(8),
        builder.any_scalar(),
        builder.chance(0.4),
    );
    (0..count)
        .map(|_| {
            if is_mixed {
                builder.any_scalar()
            } else {
                common
            }
        })
        .collect()
}

fn fields(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::Fields);
    let fields = any_structure(builder);
    let target = format!(
        "AT({}, {})",
        builder.output(&fields),
        subscripts::affine(builder)
    );
    let source = if builder.chance(0.3) {
        target.clone()
    } else {
        format!(
            "AT({}, {})",
            builder.input(&fields, Content::Data),
            subscripts::any(builder)
        )
    };
    let members = |element: &str| {
        let member = |(number, &scalar)| (format!("{element}.f{number}"), scalar);
        fields.iter().enumerate().map(member).collect_vec()
    };
    let (read, written_share) = (members(&source), builder.pick(&[1.0, 1.0, 0.6]));
    let mut statements = Vec::new();
    for (member, scalar) in members(&target) {
        if builder.chance(written_share) {
            let alike = read
                .iter()
                .filter(|(_, other)| *other == scalar)
                .collect_vec();
            let (first, second) = (
                &builder.pick(&alike).0,
                builder.reading(&read, |builder| value(builder, scalar, 0)),
            );
            statements.extend(line(format!("{member} = {first} + {second};")));
        }
    }
    statements
}

fn structure_copy(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::StructureCopy);
    let fields = any_structure(builder);
    let target = format!(
        "AT({}, {})",
        builder.output(&fields),
        subscripts::affine(builder)
    );
    let source = format!(
        "AT({}, {})",
        builder.input(&fields, Content::Data),
        subscripts::any(builder)
    );
    line(if builder.chance(0.5) {
        format!("{target} = {source};")
    } else {
        let changed = any_value(builder, fields[1]);
        format!("{{ __auto_type copy = {source}; copy.f1 = {changed}; {target} = copy; }}")
    })
}

fn in_place(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::InPlace);
    let scalar = builder.any_scalar().promoted();
    let (array, term) = (builder.output(&[scalar]), any_value(builder, scalar));
    let (written, read) = (
        builder.pick(&[0, 0, 1, 2, 4, 9]),
        builder.pick(&[0, 1, 1, 2, 3, 8]),
    );
    line(format!(
        "AT({array}, i + {written}) = AT({array}, i + {read}) - {term};"
    ))
}

/// A store that the vectorizer must decline, or that its run-time check must see.
fn obstacle(builder: &mut Builder) -> Vec<Statement> {
    let (guard, stored) = (test(builder, 0), any_value(builder, Scalar::U32));
    line(match builder.below(3) {
        0 if !builder.prefix.is_empty() => format!("*{}maybe_m = {stored} & 7;", builder.prefix),
        1 => format!(
            "AT({}, i + {}) = {stored} & 15;",
            builder.input(&[Scalar::I32], Content::Indices),
            builder.below(4)
        ),
        _ => {
            let count = builder.variable(Scalar::U32, Storage::Carried, "0");
            format!(
                "if ({guard}) AT({}, {count}++) = {stored};",
                builder.output(&[Scalar::U32])
            )
        }
    })
}

fn branch(builder: &mut Builder, depth: u32) -> Vec<Statement> {
    builder.note(Idiom::Branch);
    let head = format!("if ({})", test(builder, 2));
    let mut taken = any(builder, depth);
    if builder.chance(0.5) {
        taken.extend(line("} else {".into()));
        taken.extend(any(builder, depth));
    } else if builder.chance(0.2) {
        taken.extend(line("continue;".into()));
    }
    vec![Statement::block(head, taken)]
}

fn switch(builder: &mut Builder, depth: u32) -> Vec<Statement> {
    builder.note(Idiom::Switch);
    let head = format!("switch ({} & 7)", value(builder, Scalar::U32, 0));
    let mut cases = Vec::new();
    for label in [
        "case 0:;",
        "case 2: case 5:;",
        builder.pick(&["case 3:;", "default:;"]),
    ] {
        cases.extend(line(label.into()));
        cases.extend(any(builder, depth));
        if builder.chance(0.8) {
            cases.extend(line("break;".into()));
        }
    }
    vec![Statement::block(head, cases)]
}

fn counter_test(builder: &mut Builder, depth: u32) -> Vec<Statement> {
    builder.note(Idiom::CounterTest);
    let (n, m) = (builder.length(), builder.inner_length());
    let (guard, neighbour) = builder.pick(&[
        ("i > 0".into(), "i - 1"),
        (format!("i + 1 < {n}"), "i + 1"),
        (format!("i > 1 && i != {n} - 1"), "i - 2"),
        (format!("i == {m}"), "i"),
        (format!("i >= {m}"), "i"),
        (format!("(i + {m}) % 2 == 0"), "i"),
        ("i & 1".into(), "i - 1"),
        ("i % 3 != 0".into(), "i - 1"),
    ]);
    let scalar = builder.any_scalar();
    let element = format!(
        "AT({}, {neighbour})",
        builder.input(&[scalar], Content::Data)
    );
    let mut guarded = line(keep(builder, scalar, &element));
    if builder.chance(0.6) {
        guarded.extend(any(builder, depth));
    }
    vec![Statement::block(format!("if ({guard})"), guarded)]
}

/// A sum over neighbours, each behind its own test of the borders. The arrays end where the tests say.
fn guarded_window(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::GuardedWindow);
    let (n, scalar) = (builder.length(), builder.any_scalar().promoted());
    let (array, sum) = (
        builder.input(&[scalar], Content::Data),
        builder.temporary(scalar),
    );
    let rows = format!("{}rows", builder.prefix);
    let mut tap = |_| {
        let reach = 1 + builder.below(7);
        let (mut guard, mut index) = builder.pick(&[
            (format!("i >= {reach}"), format!("i - {reach}")),
            (format!("i + {reach} < {n}"), format!("i + {reach}")),
            (format!("i + 1 != {n}"), "i + 1".into()),
            (
                format!("(unsigned)(i - {reach}) < (unsigned){n}"),
                format!("i - {reach}"),
            ),
        ]);
        if builder.has_rows && builder.chance(0.6) {
            let (within, row) = builder.pick(&[
                ("row > 0".into(), "row - 1"),
                (format!("row + 1 < {rows}"), "row + 1"),
            ]);
            (guard, index) = (
                format!("{within} && {guard}"),
                format!("({row}) * {n} + {index}"),
            );
        }
        format!("if ({guard}) {sum} += AT({array}, {index});")
    };
    let taps = (0..5).map(&mut tap).collect_vec();
    let taps = taps[builder.below(4) as usize..].join(" ");
    line(format!("{sum} = 1; {taps} {}", keep(builder, scalar, &sum)))
}

pub fn early_exit(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::EarlyExit);
    let (n, m) = (builder.length(), builder.inner_length());
    let test = builder.pick(&[
        format!("i == 9 * {m} + 3"),
        format!("i + 2 >= 20 * {m}"),
        format!("2 * i > {n} + 40"),
    ]);
    line(format!(
        "if ({test}) {};",
        builder.pick(&["break", "goto done", "return"])
    ))
}
