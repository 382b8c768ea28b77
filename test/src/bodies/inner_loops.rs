//! The loops within a body. Each counts in `j`, and ends whatever its statements do.

use super::builder::Builder;
use super::expressions::{load, test, value};
use super::statements::{self, Generator, any_value, keep, line, place};
use super::{Content, Idiom, Scalar, Statement, Storage};

const LOOPS: [Generator; 8] = [
    short,
    long,
    table_bounds,
    ending_on_data,
    ending_on_data,
    one_place,
    scratch,
    scratch,
];

pub fn any(builder: &mut Builder) -> Vec<Statement> {
    let statements = builder.pick(&LOOPS)(builder);
    if builder.chance(0.15) {
        builder.note(Idiom::Branch);
        return vec![Statement::block(
            format!("if ({})", test(builder, 0)),
            statements,
        )];
    }
    statements
}

fn inner_loop(
    builder: &mut Builder,
    control: &str,
    body: impl FnOnce(&mut Builder) -> Vec<Statement>,
) -> Statement {
    builder.is_in_inner_loop = true;
    let mut statements = body(builder);
    if builder.chance(0.2) {
        statements.extend(statements::any(builder, 1));
    }
    builder.is_in_inner_loop = false;
    Statement::block(format!("for ({control})"), statements)
}

fn up_to_inner_length(builder: &Builder) -> String {
    format!("int j = 0; j < {}; j++", builder.inner_length())
}

/// A loop that adds up `term`, and the store of its sum.
fn sum(
    builder: &mut Builder,
    control: &str,
    scalar: Scalar,
    term: impl FnOnce(&mut Builder) -> String,
) -> Vec<Statement> {
    let total = builder.temporary(scalar);
    let adding = inner_loop(builder, control, |builder| {
        line(format!("{total} += {};", term(builder)))
    });
    builder.readable.push((total.clone(), scalar));
    vec![adding, Statement::line(keep(builder, scalar, &total))]
}

fn short(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::ShortLoop);
    let (scalar, count) = (
        builder.any_scalar().promoted(),
        builder.pick(&[2, 3, 3, 4, 5, 8, 9, 12, 13]),
    );
    let local = builder.variable(scalar, Storage::LocalArray(count), "{0}");
    let control = format!("int j = 0; j < {count}; j++");
    let source = format!(
        "AT({}, {count} * i + j)",
        builder.input(&[scalar], Content::Data)
    );
    let fill = inner_loop(builder, &control, |builder| {
        line(format!(
            "{local}[j] = {source} * {};",
            any_value(builder, scalar)
        ))
    });
    let term = |_: &mut Builder| format!("{local}[j] * {local}[(j + 1) % {count}]");
    [vec![fill], sum(builder, &control, scalar, term)].concat()
}

fn long(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::LongLoop);
    let (scalar, control) = (builder.any_scalar().promoted(), up_to_inner_length(builder));
    sum(builder, &control, scalar, |builder| {
        value(builder, scalar, 2)
    })
}

fn table_bounds(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::TableBounds);
    let (scalar, offsets) = (
        builder.any_float(),
        builder.input(&[Scalar::I32], Content::Offsets),
    );
    let shared = if builder.has_rows { "row" } else { "2" };
    let row = builder.pick(&["i", shared, shared]);
    let control = format!("int j = AT({offsets}, {row}); j < AT({offsets}, {row} + 1); j++");
    let (weights, dense) = (
        builder.input(&[scalar], Content::Data),
        builder.input(&[scalar], Content::Data),
    );
    let column = format!("AT({}, j)", builder.input(&[Scalar::I32], Content::Indices));
    let index = if row == "i" {
        column
    } else {
        format!("{column} % 8 * {} + i", builder.length())
    };
    let term = format!("AT({weights}, j) * AT({dense}, {index})");
    // No other statement joins this loop, as `j` is too large for their subscripts.
    let adding = |total: &str| {
        Statement::block(
            format!("for ({control})"),
            line(format!("{total} += {term};")),
        )
    };
    if builder.chance(0.5) {
        return vec![adding(&place(builder, scalar))];
    }
    let total = builder.temporary(scalar);
    vec![
        adding(&total),
        Statement::line(keep(builder, scalar, &total)),
    ]
}

fn ending_on_data(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::DataLoop);
    let scalar = builder.any_float();
    let (state, steps) = (builder.temporary(scalar), builder.temporary(Scalar::U32));
    let start = Statement::line(format!("{state} = {};", load(builder, scalar)));
    let m = builder.inner_length();
    let control = format!("int j = 0; j < {m} && {state} * {state} < 4; j++");
    let iterate = inner_loop(builder, &control, |builder| {
        let mut body = line(format!(
            "{state} = {state} * {state} + {};",
            value(builder, scalar, 0)
        ));
        if builder.chance(0.4) {
            body.extend(line(format!("if ({}) break;", test(builder, 0))));
        }
        [body, line(format!("{steps}++;"))].concat()
    });
    let results = [
        keep(builder, Scalar::U32, &steps),
        keep(builder, scalar, &state),
    ];
    [vec![start, iterate], results.map(Statement::line).into()].concat()
}

fn one_place(builder: &mut Builder) -> Vec<Statement> {
    builder.note(Idiom::OnePlace);
    let (scalar, control) = (builder.any_scalar(), up_to_inner_length(builder));
    let (best, new) = (builder.temporary(scalar), builder.temporary(scalar));
    let (target, position) = (place(builder, scalar), place(builder, Scalar::I32));
    vec![inner_loop(builder, &control, |builder| {
        let update = match builder.below(3) {
            0 => format!("if ({new} > {best}) {best} = {new}, {position} = j;"),
            1 => format!("if ({new} < {target}) {target} = {new}, {position} = j;"),
            _ => format!("if ({}) {target} = {new};", test(builder, 0)),
        };
        [format!("{new} = {};", any_value(builder, scalar)), update]
            .map(Statement::line)
            .into()
    })]
}

/// A sweep that fills an array and one that reads it, as in a line solver.
fn scratch(builder: &mut Builder) -> Vec<Statement> {
    let (scalar, m) = (builder.any_scalar().promoted(), builder.inner_length());
    let element: Box<dyn Fn(&str) -> String> = if builder.chance(0.7) {
        let global = builder.variable(scalar, Storage::GlobalArray, "{0}");
        Box::new(move |index| format!("{global}[{index}]"))
    } else {
        let argument = builder.output(&[scalar]);
        Box::new(move |index| format!("AT({argument}, {index})"))
    };
    // Flaws 0 to 2 let an iteration of `i` read what an earlier one left in the array. Flaw 3 reads what none writes.
    let (mut first, mut guard, mut read) = (
        format!("{} = {};", element("0"), load(builder, scalar)),
        String::new(),
        "j",
    );
    let flaw = builder.below(10);
    match flaw {
        0 => first = format!("{} = {};", element("0"), element(&m)),
        1 => guard = format!("if ({}) ", test(builder, 0)),
        2 => first = format!("{} += {};", element("0"), load(builder, scalar)),
        3 => read = "j + 2",
        _ => {}
    }
    builder.note(if flaw < 3 {
        Idiom::CarriedScratch
    } else {
        Idiom::Scratch
    });
    let upwards = up_to_inner_length(builder);
    let fill = inner_loop(builder, &upwards, |builder| {
        line(format!(
            "{guard}{} = {} - {};",
            element("j + 1"),
            any_value(builder, scalar),
            element("j")
        ))
    });
    let control = builder.pick(&[upwards, format!("int j = (int){m} - 1; j >= 0; j--")]);
    let drain = inner_loop(builder, &control, |builder| {
        line(keep(
            builder,
            scalar,
            &format!("{} * {}", element(read), element("j + 1")),
        ))
    });
    vec![Statement::line(first), fill, drain]
}
