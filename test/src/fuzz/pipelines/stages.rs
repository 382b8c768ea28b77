//! One sweep over a grid. Its extent shrinks until each read finds an element that holds a value.

use itertools::Itertools;
use rand::Rng;

use super::program::{Builder, block, plus};

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const SIZES: [&str; 3] = ["n", "m", "p"];

/// For each dimension, the elements that are left out at its start and at its end.
pub type Margins = [(i32, i32); 3];

#[derive(Clone, Default)]
pub struct Grid {
    pub name: &'static str,
    /// The elements within them hold values.
    pub margins: Margins,
    /// Unused elements after each row.
    pub padding: i32,
    /// A subscript before the others.
    pub plane: Option<&'static str>,
}

impl Grid {
    pub fn whole(name: &'static str) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub fn extents(&self, rank: usize) -> Vec<String> {
        let mut extents = SIZES.map(String::from)[..rank].to_vec();
        if self.padding > 0 {
            extents[rank - 1] = format!("({})", plus(SIZES[rank - 1], self.padding));
        }
        extents
    }

    /// The offset of an element from the start of the array.
    pub fn offset(&self, subscripts: &[String]) -> String {
        let dimensions = subscripts.iter().zip(self.extents(subscripts.len()));
        let offset = dimensions.fold(
            self.plane.map(String::from),
            |outer, (subscript, extent)| {
                Some(match outer {
                    Some(outer) if outer.len() == 1 => format!("{outer} * {extent} + {subscript}"),
                    Some(outer) => format!("({outer}) * {extent} + {subscript}"),
                    None => subscript.clone(),
                })
            },
        );
        offset.expect("a grid has dimensions")
    }

    fn element(&self, builder: &Builder, subscripts: &[String]) -> String {
        let name = self.name;
        if !builder.has_array_types {
            return format!("{name}[{}]", self.offset(subscripts));
        }
        let extents = &self.extents(builder.rank)[usize::from(self.plane.is_none())..];
        let subscripts = (self.plane.into_iter()).chain(subscripts.iter().map(String::as_str));
        let (extents, subscripts) = (extents.join("]["), subscripts.format("]["));
        format!("((elem (*)[{extents}]){name})[{subscripts}]")
    }

    /// A condition under which the grid has values, and the offset of its first or last one.
    pub fn corner(&self, builder: &mut Builder) -> (String, String) {
        let dimensions = SIZES.iter().zip(self.margins).take(builder.rank);
        let (tests, subscripts): (Vec<_>, Vec<_>) = dimensions
            .map(|(size, (low, high))| {
                let ends = [low.to_string(), plus(size, -high - 1)];
                let end = ends[builder.pick(&[0, 1])].clone();
                (format!("{size} > {}", low + high), end)
            })
            .unzip();
        (tests.join(" && "), self.offset(&subscripts))
    }
}

/// A stage's code, and the part of its target that it writes.
pub struct Stage {
    pub code: String,
    pub margins: Margins,
}

/// What the target of a stage holds before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Undefined,
    Values,
}

/// The stage always reads the last of `sources`, none of which is the target.
pub fn stage(builder: &mut Builder, target: &Grid, before: Contents, sources: &[Grid]) -> Stage {
    let rank = builder.rank;
    let mut margins = Margins::default();
    let latest = sources.last().expect("a stage has a source");
    let mut value = read(builder, latest, [(0, 0); 3], &mut margins);
    for _ in 0..builder.rng.random_range(0..=3) {
        let any = &sources[builder.rng.random_range(0..sources.len())];
        let source = builder.pick(&[latest, any]);
        let term = read(builder, source, [(0, 0); 3], &mut margins);
        value = format!("{value} {} {term}", builder.pick(&["+", "+", "-"]));
    }
    let mut body = format!("elem v = SCALE({value});\n");
    if builder.draws(0.15, "window") {
        let mut window = [(0, 0); 3];
        let dimensions = builder.pick(&[&[0][..], &[1], &[0, 1]]);
        for &dimension in dimensions {
            window[dimension] = builder.pick(&[(1, 1), (2, 2), (0, 3), (4, 0)]);
        }
        let tap = format!("v += {};", read(builder, latest, window, &mut margins));
        body += &dimensions.iter().rfold(tap, |inner, &dimension| {
            let (counter, (back, ahead)) = (COUNTERS[dimension], window[dimension]);
            let head =
                format!("for (int d{counter} = -{back}; d{counter} <= {ahead}; d{counter}++)");
            block(&head, &inner)
        });
        body += "\n";
    }
    if !builder.is_openmp && builder.draws(0.06, "counting callee") {
        body += &counting_call(builder);
    }
    let reduction_chance = if builder.is_openmp { 0.4 } else { 0.05 };
    if builder.draws(reduction_chance, "reduction") {
        body += "sum += WORD(v);\n";
    }
    let mut operator = "=";
    if before == Contents::Values {
        if builder.draws(0.2, "accumulation") {
            operator = "+=";
        }
        if builder.draws_oddity("guarded store") {
            body += builder.pick(&["if (v > 40) ", "if (i != j) ", "if (j % 2) ", "if (i > 2) "]);
        }
    }
    let own = target.element(builder, &COUNTERS.map(String::from)[..rank]);
    body += &format!("{own} {operator} v;");
    for (low, high) in &mut margins {
        *low += builder.pick(&[0, 0, 0, 0, 0, 0, 1, 2]);
        *high += builder.pick(&[0, 0, 0, 0, 0, 0, 1, 3]);
    }
    Stage {
        code: nest(builder, margins, body),
        margins,
    }
}

/// Loops around `body`, any of which may be a function.
pub fn nest(builder: &mut Builder, margins: Margins, mut code: String) -> String {
    let rank = builder.rank;
    for dimension in (0..rank).rev() {
        let (low, high) = margins[dimension];
        let end = plus(SIZES[dimension], -high);
        let head = builder.range(COUNTERS[dimension], &low.to_string(), &end);
        code = block(&head, &code);
        if dimension == 0 {
            code = builder.pragma(rank, &code) + &code;
        }
        if dimension == 0 || !builder.is_openmp && builder.chance(0.5) {
            code = builder.maybe_outline(code, &COUNTERS[dimension..]);
        }
    }
    code
}

/// An element near the stage's own. `window` is how far the counters `di` and `dj` move it back and ahead.
fn read(builder: &mut Builder, source: &Grid, window: Margins, margins: &mut Margins) -> String {
    let subscripts = (0..builder.rank).map(|dimension| {
        let (counter, size) = (COUNTERS[dimension], SIZES[dimension]);
        let ((low, high), (back, ahead)) = (source.margins[dimension], window[dimension]);
        let offset = builder.pick(&[0, 0, 0, 0, 0, 1, -1, 1, -1, 2, -2, 3]);
        let mut subscript = plus(counter, offset);
        if back + ahead > 0 {
            subscript += &format!(" + d{counter}");
        }
        let mut needed = (low + back - offset, high + ahead + offset);
        if subscript != counter && builder.draws_oddity("clamped or wrapped border") {
            needed = (low, high);
            let last = plus(size, -high - 1);
            subscript = match (needed, offset, back + ahead, builder.chance(0.5)) {
                ((0, 0), 1, 0, true) => format!("({counter} == {last} ? 0 : {subscript})"),
                ((0, 0), -1, 0, true) => format!("({counter} == 0 ? {last} : {subscript})"),
                ((0, 0), _, _, true) => format!("({subscript} + 6 * {size}) % {size}"),
                _ => format!("CLAMP({subscript}, {low}, {last})"),
            };
        }
        let (start, end) = margins[dimension];
        margins[dimension] = (start.max(needed.0), end.max(needed.1));
        subscript
    });
    let subscripts = subscripts.collect_vec();
    source.element(builder, &subscripts)
}

/// Passes `v` through a function whose static variable records the order of its calls.
fn counting_call(builder: &mut Builder) -> String {
    let name = builder.name.clone();
    let callee = format!("{name}_tick{}", builder.callees.len());
    let result = if builder.chance(0.5) {
        format!("v + ({name}_count >> 29)")
    } else {
        "v".into()
    };
    builder.callees.push(format!(
        "NOINLINE static elem {callee}(elem v) {{\n  {name}_count = {name}_count * 33 + WORD(v) + 1;\n  return {result};\n}}\n"
    ));
    let mut code = format!("v = {callee}(v);\n");
    if builder.draws(0.2, "count touched by the caller") {
        code += &format!("v += {name}_count & 3;\n");
    } else if builder.draws(0.25, "count with its address taken") {
        let alias = format!("unsigned *volatile address = &{name}_count, *alias = address;");
        builder.preamble.insert(alias);
        code += builder.pick(&["v += *alias & 3;\n", "*alias ^= j;\n"]);
    }
    code
}

/// One nest from the arguments to an argument.
pub fn sweep(builder: &mut Builder) -> String {
    builder.note("one sweep");
    let sources = ["C", "A"].map(Grid::whole);
    stage(builder, &Grid::whole("B"), Contents::Values, &sources).code
}

/// Time steps between the planes of one array.
pub fn planes(builder: &mut Builder) -> String {
    builder.note("planes");
    let (next, current, turn): (_, &[_], _) = builder.pick(&[
        ("(t + 1) % 2", &["t % 2"][..], ""),
        ("1 - t % 2", &["t % 2"], ""),
        ("t & 1", &["(t + 1) & 1"], ""),
        ("(t + 1) % 3", &["(t + 2) % 3", "t % 3"], ""),
        ("1 - side", &["side"], "side = 1 - side;"),
        ("side ^ 1", &["side"], "side ^= 1;"),
    ]);
    let plane = |plane| Grid {
        plane: Some(plane),
        ..Grid::whole("A")
    };
    let mut sources = vec![Grid::whole("C")];
    sources.extend(current.iter().copied().map(plane));
    let mut step = stage(builder, &plane(next), Contents::Values, &sources).code + "\n";
    if builder.chance(0.3) {
        step += &stage(builder, &Grid::whole("C"), Contents::Values, &[plane(next)]).code;
    }
    let first_step = builder.pick(&["0", "0", "1", "n % 3"]);
    let first_side = builder.pick(&["0", "1", "m & 1"]);
    let head = format!("for (int t = {first_step}; t < steps; t++)");
    let steps = block(&head, &format!("{step}\n{turn}"));
    format!("int side = {first_side};\n{steps}\nsum += side;")
}
