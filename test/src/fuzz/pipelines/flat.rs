//! Single loops: one that divides its counter into a row and a column, or a run of them over shared arrays.

use itertools::Itertools;
use rand::Rng;

use super::program::{Builder, block, plus};

pub fn collapsed_loop(builder: &mut Builder) -> String {
    builder.note("collapsed by hand");
    let kind = builder.pick(&["int", "int", "unsigned", "long", "size_t"]);
    let is_signed = matches!(kind, "int" | "long");
    let (mut start, mut end) = ("0", ["n", "m", "p"][..builder.rank].join(" * "));
    if builder.draws(0.6, "partial rows") {
        builder.require_positive_sizes();
        start = builder.pick(&["0", "1", "m", "m / 2", "m + 3", "steps"]);
        end += builder.pick(&["", " - 1", " / 2", " + 1"]);
        if is_signed && builder.draws(0.4, "negative start") {
            start = builder.pick(&["-1", "-m", "-m - 1", "-m / 2"]);
        }
    }
    let (split, own) = match (builder.rank, builder.chance(0.7)) {
        (2, true) => ("i = x / m, j = x % m", "i * m + j"),
        (2, false) => ("i = x / m, j = x - i * m", "i * m + j"),
        (_, true) => (
            "i = x / (m * p), j = x / p % m, k = x % p",
            "(i * m + j) * p + k",
        ),
        (_, false) => (
            "k = x % p, j = x / p % m, i = x / p / m",
            "(i * m + j) * p + k",
        ),
    };
    let subscripts = [
        own,
        own,
        "x",
        "i",
        "j",
        "j * n + i",
        "(i + 1) * m + j",
        "i * m + j + 1",
    ];
    let mut terms = (0..builder.rng.random_range(1..=3)).map(|_| {
        format!(
            "{}[{}]",
            builder.pick(&["A", "A", "C"]),
            builder.pick(&subscripts)
        )
    });
    let mut body = format!("elem v = SCALE({});\n", terms.join(" + "));
    body += builder.pick(&["", "", "v += (i + 2 * j) & 7;\n", "sum += WORD(v) + j;\n"]);
    body += builder.pick(&["", "", "", "if (j > 0) ", "if (i != j) "]);
    let is_shared = !builder.is_openmp && builder.chance(0.25);
    let target = builder.pick(if is_shared {
        &["i", "j", "j * n + i"]
    } else {
        &subscripts[..3]
    });
    let array = if builder.is_openmp {
        "B"
    } else {
        builder.pick(&["A", "B", "B"])
    };
    body += &format!("{array}[{target}] {} v;", builder.pick(&["=", "+="]));

    if !builder.is_openmp && builder.draws(0.35, "counters used afterwards") {
        let head = format!("for (x = {start}; x < {end}; x++)");
        let code = block(&head, &format!("{split};\n{body}"));
        return format!("{kind} x, i = 5, j = 6, k = 7;\n{code}\nsum += x + 31 * i + 7 * j + k;");
    }
    let head = format!("for ({kind} x = {start}; x < {end}; x++)");
    let code = builder.pragma(1, &body) + &block(&head, &format!("{kind} {split};\n{body}"));
    builder.maybe_outline(code, &["i", "j"])
}

pub fn single_loops(builder: &mut Builder) -> String {
    builder.note("single loops");
    let loops = (0..builder.rng.random_range(2..=5)).map(|_| {
        let mut arrays = ["A", "B", "C"];
        arrays.rotate_left(builder.pick(&[0, 1, 2]));
        // Threads must not read what another writes.
        let sources = &arrays[usize::from(builder.is_openmp || builder.chance(0.7))..];
        let mut terms = (0..builder.rng.random_range(1..=3)).map(|_| {
            let subscript = plus("i", builder.pick(&[0, 0, 0, 0, 0, 1, -1, 2, -9, 17]));
            format!("{}[{subscript}]", builder.pick(sources))
        });
        let value = format!("SCALE({})", terms.join(" + "));
        let body = if builder.draws(0.15, "reduction") {
            format!("sum += WORD({value});")
        } else {
            format!("{}[i] {} {value};", arrays[0], builder.pick(&["=", "+="]))
        };
        let (start, end) = if builder.draws_oddity("other length") {
            builder.pick(&[("1", "n * m"), ("0", "n * m - 1"), ("0", "m")])
        } else {
            ("0", "n * m")
        };
        let code = builder.pragma(1, &body) + &block(&builder.range("i", start, end), &body);
        builder.maybe_outline(code, &["i"])
    });
    let code = loops.collect_vec().join("\n");
    if builder.draws(0.25, "time loop") {
        return block("for (int t = 0; t < steps; t++)", &code);
    }
    code
}
