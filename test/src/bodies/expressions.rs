//! Values and tests. An integer value has the promoted type of the one asked for.

use super::builder::Builder;
use super::{Content, Idiom, Scalar, subscripts};

pub fn value(builder: &mut Builder, scalar: Scalar, depth: u32) -> String {
    let scalar = scalar.promoted();
    if depth == 0 {
        return leaf(builder, scalar);
    }
    let (left, suffix) = (value(builder, scalar, depth - 1), scalar.suffix());
    let right_depth = builder.below(depth);
    match builder.below(14) {
        0 => format!(
            "({} ? {left} : {})",
            test(builder, 0),
            value(builder, scalar, right_depth)
        ),
        1 if scalar.is_float() => format!("fabs{suffix}({left})"),
        2 if scalar.is_float() => libm_call(builder, scalar, &left),
        3 if scalar.is_float() => {
            format!("({left} / (2 + fabs{suffix}({})))", leaf(builder, scalar))
        }
        1 => format!(
            "({left} {} {})",
            builder.pick(&["<<", ">>", "/", "%"]),
            1 + builder.below(9)
        ),
        2 => format!("({left} >> ({} & 15))", leaf(builder, scalar)),
        _ => {
            let operators: &[&str] = if scalar.is_float() {
                &["+", "-", "*"]
            } else {
                &["+", "-", "*", "^", "&", "|"]
            };
            format!(
                "({left} {} {})",
                builder.pick(operators),
                value(builder, scalar, right_depth)
            )
        }
    }
}

/// Some operands are out of the function's domain or range, so that `errno` gets both of its values.
pub fn libm_call(builder: &mut Builder, scalar: Scalar, operand: &str) -> String {
    let suffix = scalar.suffix();
    let function = builder.pick(&["sqrt", "sqrt", "pow", "exp", "log", "sin"]);
    builder.note(if function == "sqrt" {
        Idiom::SquareRoot
    } else {
        Idiom::LibmCall
    });
    let operand = match builder.below(4) {
        0 => operand.into(),
        1 if function == "exp" => format!("800 * {operand}"),
        1 => format!("{operand} + 0.97{suffix}"),
        _ => format!("fabs{suffix}({operand}) + 0.5{suffix}"),
    };
    match function {
        "pow" => format!("pow{suffix}({operand}, {})", leaf(builder, scalar)),
        _ => format!("{function}{suffix}({operand})"),
    }
}

fn leaf(builder: &mut Builder, scalar: Scalar) -> String {
    // A float becomes an integer only under a guard.
    let converts = |(_, from): &&(String, Scalar)| scalar.is_float() || !from.is_float();
    let readable: Vec<_> = builder.readable.iter().filter(converts).cloned().collect();
    let (text, from) = match builder.below(20) {
        0..=6 if !readable.is_empty() => builder.pick(&readable),
        7 if scalar.is_float() => (
            format!(
                "{}{}",
                builder.pick(&["0.3", "1.5", "-0.75", "2.0"]),
                scalar.suffix()
            ),
            scalar,
        ),
        7 => ((1 + builder.below(300)).to_string(), Scalar::I32),
        8 => ("i".into(), Scalar::I64),
        choice => {
            let other = builder.any_scalar();
            let from = if choice < 12 && (scalar.is_float() || !other.is_float()) {
                other
            } else {
                scalar
            };
            let (array, index) = (
                builder.input(&[from], Content::Data),
                subscripts::any(builder),
            );
            (format!("AT({array}, {index})"), from)
        }
    };
    if from == scalar {
        text
    } else {
        format!("({}){text}", scalar.name())
    }
}

pub fn load(builder: &mut Builder, scalar: Scalar) -> String {
    format!(
        "AT({}, {})",
        builder.input(&[scalar], Content::Data),
        subscripts::affine(builder)
    )
}

/// A test of data, which may hold for most iterations, for half or for few.
pub fn test(builder: &mut Builder, depth: u32) -> String {
    let scalar = builder.any_scalar();
    let operand = if depth == 0 {
        load(builder, scalar)
    } else {
        value(builder, scalar, depth - 1)
    };
    let simple = if scalar.is_float() {
        let relation = builder.pick(&["<", ">", "<=", ">=", "<", ">", "!=", "=="]);
        format!(
            "{operand} {relation} {}{}",
            builder.pick(&["0.0", "0.0", "0.5", "-0.9", "0.9"]),
            scalar.suffix()
        )
    } else {
        format!(
            "({operand} & {}) {} 0",
            builder.pick(&[1, 3, 31]),
            builder.pick(&["==", "!="])
        )
    };
    match builder.below(8) {
        0 => format!("!({simple})"),
        1 | 2 if depth > 0 => format!(
            "({simple} {} {})",
            builder.pick(&["&&", "||"]),
            test(builder, depth - 1)
        ),
        _ => simple,
    }
}
