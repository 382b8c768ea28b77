//! A program of a few kernels, and the state in which one kernel is drawn as C text.

use std::collections::BTreeSet;

use itertools::Itertools;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{chains, flat, stages};
use crate::fuzz::setup::pick;
use crate::fuzz::shrink::Shrinkable;

const KERNELS: usize = 3;
/// The variables that a piece of a kernel may need when it becomes a function.
const INTEGERS: [&str; 8] = ["n", "m", "p", "steps", "t", "side", "i", "j"];
const ARRAYS: [&str; 6] = ["A", "B", "C", "T0", "T1", "T2"];

#[derive(Clone)]
pub struct Program {
    element: &'static str,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone)]
pub struct Kernel {
    /// It also begins the names of the kernel's callees.
    pub name: String,
    pub features: BTreeSet<&'static str>,
    definitions: String,
    /// The statements of `main` that run it.
    calls: String,
}

impl Program {
    pub fn random(rng: &mut ChaCha8Rng) -> Self {
        let elements = ["float", "float", "double", "unsigned", "unsigned short"];
        Self {
            element: pick(rng, &elements),
            kernels: (0..KERNELS).map(|number| kernel(rng, number)).collect(),
        }
    }

    /// `SCALE` keeps floats from growing fast, and `WORD` gives what an integer reduction adds.
    pub fn source(&self) -> String {
        let element = self.element;
        let (factor, word) = if element.starts_with("unsigned") {
            ("3", "(unsigned)(x)")
        } else {
            ("(elem)0.3", "((x) > 40)")
        };
        let kernels = || self.kernels.iter();
        format!(
            "typedef {element} elem;\n#define SCALE(x) ((x) * {factor})\n#define WORD(x) {word}\n{}{}\nint main(void) {{\n{}}}\n",
            include_str!("harness.h"),
            kernels().map(|kernel| &kernel.definitions).join(""),
            kernels().map(|kernel| &kernel.calls).join(""),
        )
    }
}

impl Shrinkable for Program {
    fn simplification(&self, position: usize) -> Option<Option<Self>> {
        let kernel = self.kernels.get(position)?;
        (self.kernels.len() > 1).then(|| {
            Some(Self {
                element: self.element,
                kernels: vec![kernel.clone()],
            })
        })
    }
}

pub struct Builder<'a> {
    pub rng: &'a mut ChaCha8Rng,
    pub name: String,
    pub rank: usize,
    /// The type of the counters.
    pub counter: &'static str,
    /// Subscripts go through pointers to variable-length arrays, whose sizes must be positive.
    pub has_array_types: bool,
    /// The chance that a stage, or a row of it, becomes a function.
    pub call_chance: f64,
    pub is_openmp: bool,
    pub is_restrict: bool,
    /// The chance that a stage uses an irregular form, which often keeps it as it is.
    pub oddity: f64,
    /// What comes before the kernel.
    pub callees: Vec<String>,
    /// The kernel's first statements.
    pub preamble: BTreeSet<String>,
    features: BTreeSet<&'static str>,
}

fn kernel(rng: &mut ChaCha8Rng, number: usize) -> Kernel {
    let name = format!("k{number}");
    let mut builder = Builder {
        name: name.clone(),
        rank: pick(rng, &[2, 2, 2, 3]),
        counter: pick(rng, &["int", "int", "long"]),
        has_array_types: rng.random_bool(0.4),
        call_chance: pick(rng, &[0.0, 0.0, 0.5, 0.9]),
        is_openmp: false,
        is_restrict: rng.random_bool(0.4),
        oddity: pick(rng, &[0.0, 0.08, 0.25]),
        callees: Vec::new(),
        preamble: BTreeSet::new(),
        features: BTreeSet::new(),
        rng,
    };
    type Family = fn(&mut Builder) -> String;
    let (family, openmp_chance): (Family, f64) = match builder.rng.random_range(0..10) {
        0..5 => (chains::chain, 0.1),
        5 => (stages::planes, 0.15),
        6 => (stages::sweep, 0.9),
        7..9 => (flat::collapsed_loop, 0.25),
        _ => (flat::single_loops, 0.1),
    };
    builder.is_openmp = builder.chance(openmp_chance);
    if builder.has_array_types {
        builder.require_positive_sizes();
    }
    if builder.draws(0.1, "constant width") {
        let width = builder.pick(&[4, 8, 17, 32]);
        (builder.preamble).insert(format!("if (m < {width}) return 0; else m = {width};"));
    }
    let body = family(&mut builder);
    let is_restrict = builder.is_restrict;
    let restrict = if is_restrict { "restrict " } else { "" };
    let (rank, may_overlap) = (builder.rank, u8::from(!is_restrict && !builder.is_openmp));
    Kernel {
        definitions: format!(
            "\nstatic unsigned {name}_count;\n{}\
             unsigned {name}(int n, int m, int p, int steps, elem *{restrict}A, elem *{restrict}B, elem *{restrict}C) {{\n{}}}\n",
            builder.callees.concat(),
            indent(&format!(
                "{}\nunsigned sum = 0;\n{body}\nreturn sum;",
                builder.preamble.iter().join("\n")
            )),
        ),
        calls: format!(
            "  run(\"{name}\", {name}, {rank}, {may_overlap});\n  printf(\"{name} counts %x\\n\", {name}_count);\n"
        ),
        features: builder.features,
        name,
    }
}

impl Builder<'_> {
    pub fn chance(&mut self, chance: f64) -> bool {
        self.rng.random_bool(chance)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(self.rng, choices)
    }

    pub fn note(&mut self, feature: &'static str) {
        self.features.insert(feature);
    }

    /// Whether the kernel gets a feature, which the statistics then count.
    pub fn draws(&mut self, chance: f64, feature: &'static str) -> bool {
        let is_drawn = self.chance(chance);
        self.features.extend(is_drawn.then_some(feature));
        is_drawn
    }

    pub fn draws_oddity(&mut self, feature: &'static str) -> bool {
        self.draws(self.oddity, feature)
    }

    pub fn require_positive_sizes(&mut self) {
        (self.preamble).insert("if (n < 1 || m < 1 || p < 1) return 0;".into());
    }

    /// At times moves `code` into a function, and returns the call. `declared` are the counters of its own loops.
    pub fn maybe_outline(&mut self, code: String, declared: &[&str]) -> String {
        let words: BTreeSet<_> = code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        let uses_locals = words.contains("sum") || words.contains("alias");
        if uses_locals || !self.draws(self.call_chance, "calls") {
            return code;
        }
        let integers = INTEGERS.map(|name| ("int ", name));
        let parameters = (integers.into_iter())
            .chain(ARRAYS.map(|name| ("elem *", name)))
            .filter(|(_, name)| words.contains(name) && !declared.contains(name))
            .collect_vec();
        let name = format!("{}_part{}", self.name, self.callees.len());
        let linkage = self.pick(&["static ", ""]);
        let mut declarations = (parameters.iter()).map(|(kind, name)| format!("{kind}{name}"));
        let head = format!("{linkage}void {name}({})", declarations.join(", "));
        self.callees.push(block(&head, &code) + "\n");
        let mut arguments = parameters.iter().map(|(_, name)| name);
        format!("{name}({});", arguments.join(", "))
    }

    /// A loop over `start..end`.
    pub fn range(&mut self, counter: &str, start: &str, end: &str) -> String {
        let kind = self.counter;
        if self.draws_oddity("reversed loop") {
            format!("for ({kind} {counter} = {end} - 1; {counter} >= {start}; {counter}--)")
        } else {
            format!("for ({kind} {counter} = {start}; {counter} < {end}; {counter}++)")
        }
    }

    /// The line before `depth` perfectly nested loops with independent iterations.
    pub fn pragma(&mut self, depth: usize, body: &str) -> String {
        if !self.is_openmp || !self.draws(0.85, "OpenMP pragma") {
            return String::new();
        }
        let construct = self.pick(&["parallel for", "parallel for", "parallel for simd", "simd"]);
        let mut line = format!("#pragma omp {construct}");
        if depth > 1 && self.draws(0.75, "collapse clause") {
            line += &format!(" collapse({})", self.rng.random_range(2..=depth));
        }
        if construct != "simd" {
            line += self.pick(&["", "", "", " schedule(static, 7)", " schedule(dynamic, 50)"]);
        }
        if body.contains("sum") {
            line += " reduction(+ : sum)";
        }
        line + "\n"
    }
}

pub fn block(head: &str, body: &str) -> String {
    format!("{head} {{\n{}}}", indent(body))
}

/// `base + offset`, as a person would write it.
pub fn plus(base: &str, offset: i32) -> String {
    match offset {
        0 => base.into(),
        1.. => format!("{base} + {offset}"),
        _ => format!("{base} - {}", -offset),
    }
}

fn indent(code: &str) -> String {
    let lines = code.lines().filter(|line| !line.is_empty());
    lines.map(|line| format!("  {line}\n")).join("")
}
