//! Subscripts. None is negative under an unsigned counter, where it would wrap.

use super::builder::Builder;
use super::{Content, Idiom, Scalar, expressions};

/// One that differs in each iteration of the loops around it.
pub fn affine(builder: &mut Builder) -> String {
    let (n, m) = (builder.length(), builder.inner_length());
    if builder.is_in_inner_loop {
        return match builder.below(8) {
            0 => format!("i * {m} + j"),
            1 => "i + j".into(),
            _ => format!("j * {n} + i"),
        };
    }
    let column = match builder.below(16) {
        0 | 1 => format!("i + {}", 1 + builder.below(4)),
        2 if builder.has_signed_counter => format!("i - {}", 1 + builder.below(3)),
        3 => format!("{} * i + {}", 2 + builder.below(3), builder.below(3)),
        4 => format!("{n} - 1 - i"),
        5 if builder.chance(0.3) => format!("i * ({m} + 1)"),
        _ => "i".into(),
    };
    in_row(builder, column)
}

fn in_row(builder: &mut Builder, column: String) -> String {
    if builder.has_rows && builder.chance(0.7) {
        format!("row * {} + ({column})", builder.length())
    } else {
        column
    }
}

pub fn any(builder: &mut Builder) -> String {
    match builder.below(40) {
        0 | 1 => clamped(builder),
        2 | 3 => wrapped(builder),
        4 | 5 => picked(builder),
        6..=8 => from_table(builder),
        9 => format!("{} & 15", expressions::load(builder, Scalar::U32)),
        10 | 11 if builder.is_in_inner_loop => "j".into(),
        10 => builder.below(3).to_string(),
        _ => affine(builder),
    }
}

fn clamped(builder: &mut Builder) -> String {
    builder.note(Idiom::ClampedSubscript);
    let (n, reach) = (builder.length(), 1 + builder.below(3));
    let column = match builder.below(6) {
        0 => "i == 0 ? i : i - 1".into(),
        1 => format!("i == {n} - 1 ? i : i + 1"),
        2 => format!("i >= {reach} ? i - {reach} : 0"),
        3 if builder.has_signed_counter => format!("MAX(i - {reach}, 0)"),
        4 => format!("i + (i + 1 < {n})"),
        _ => format!("MIN(i + {reach}, {n} - 1)"),
    };
    in_row(builder, column)
}

fn wrapped(builder: &mut Builder) -> String {
    builder.note(Idiom::WrappedSubscript);
    let (n, reach) = (builder.length(), 1 + builder.below(3));
    let column = match builder.below(7) {
        0 => format!("(i + {n} - 1) % {n}"),
        1 => format!("(i + {reach}) & ({n} - 1)"),
        2 => format!("(i - {reach}) & {}", builder.pick(&[7, 63, 255])),
        3 => format!("i == 0 ? {n} - 1 : i - 1"),
        4 => format!("(i + {reach}) % ({} + 1)", builder.inner_length()),
        _ => format!("(i + {reach}) % {n}"),
    };
    in_row(builder, column)
}

fn picked(builder: &mut Builder) -> String {
    builder.note(Idiom::PickedSubscript);
    let test = expressions::test(builder, 0);
    match builder.below(4) {
        0 => format!("i + ({test})"),
        1 => format!(
            "({test} ? i : i + 2) + ({} ? {} : 0)",
            expressions::test(builder, 0),
            builder.length()
        ),
        _ => format!("{test} ? {} : {}", affine(builder), affine(builder)),
    }
}

pub fn from_table(builder: &mut Builder) -> String {
    builder.note(Idiom::IndexTable);
    let mut index = affine(builder);
    if builder.chance(0.3) {
        builder.note(Idiom::TwoTables);
        index = look_up(builder, &index);
    }
    let index = look_up(builder, &index);
    match builder.below(6) {
        0 => format!("3 * {index} + {}", builder.below(3)),
        1 => format!("{index} + i"),
        _ => index,
    }
}

fn look_up(builder: &mut Builder, index: &str) -> String {
    use Scalar::*;
    let entry = builder.pick(&[I32, I32, I32, U32, I64, U16, U8]);
    format!("AT({}, {index})", builder.input(&[entry], Content::Indices))
}
