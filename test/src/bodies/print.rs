//! Prints a program as C. It holds each kernel twice, and LLVM optimizes only one copy.

use itertools::Itertools;

use super::{Array, Kernel, Passing, Program, Scalar, Statement, Storage, Variable};
use crate::nest::print::{PRELUDE, RUNTIME};

const HARNESS: &str = include_str!("harness.h");
const DECLARATIONS: &str = "\
#include <math.h>
#define AT(array, index) array[index]
f64 real_results[64];
u64 integer_results[64];
";
/// Above the largest `m` of `harness.h`, by more than a subscript adds to it.
const SCRATCH_LENGTH: u32 = 32;

/// The program prints a line for each way in which a call differs from that of the reference copy.
pub fn program(program: &Program) -> String {
    let texts = program.kernels.iter().map(Text::of).collect_vec();
    let each = |print: fn(&Text) -> String| texts.iter().map(print).join("\n");
    let structures = texts
        .iter()
        .flat_map(|text| &text.arrays)
        .filter_map(|array| structure(array));
    let globals = texts
        .iter()
        .flat_map(|text| text.stored(Storage::GlobalArray));
    let globals = globals.map(|array| {
        format!(
            "{} {}[{SCRATCH_LENGTH}];\n",
            array.scalar.name(),
            array.name
        )
    });
    format!(
        "{PRELUDE}{DECLARATIONS}{}\n{}\n{RUNTIME}\n{HARNESS}\n{}\nint main(void) {{\n{}\n}}\n",
        structures.chain(globals).unique().join(""),
        each(|text| text.operand_structure() + &text.function("KERNEL kernel")),
        each(|text| text.function("HARNESS void reference") + &text.caller()),
        each(|text| text.comparison()),
    )
}

/// A kernel's body, and only those arrays and variables that it names.
struct Text<'a> {
    kernel: &'a Kernel,
    body: String,
    arrays: Vec<&'a Array>,
    variables: Vec<&'a Variable>,
}

impl<'a> Text<'a> {
    fn of(kernel: &'a Kernel) -> Self {
        let body = statements(&kernel.body, 2);
        let is_named = |name: &str| {
            body.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .any(|word| word == name)
        };
        Self {
            kernel,
            arrays: kernel
                .arrays
                .iter()
                .filter(|array| is_named(&array.name))
                .collect(),
            variables: kernel
                .variables
                .iter()
                .filter(|variable| is_named(&variable.name))
                .collect(),
            body,
        }
    }

    fn stored(&self, storage: Storage) -> impl Iterator<Item = &'a Variable> {
        self.variables
            .iter()
            .copied()
            .filter(move |variable| variable.storage == storage)
    }

    fn operands(&self, separator: &str) -> String {
        let Kernel {
            counter, passing, ..
        } = self.kernel;
        let qualifier = if *passing == Passing::RestrictArguments {
            "restrict "
        } else {
            ""
        };
        let arrays = self
            .arrays
            .iter()
            .map(|array| format!("{} *{qualifier}{}", element_type(array), array.name));
        arrays
            .chain([
                format!("{counter} n"),
                format!("{counter} m"),
                "int rows".into(),
            ])
            .join(separator)
    }

    fn operand_structure(&self) -> String {
        let (number, members) = (self.kernel.number, self.operands("; "));
        match self.kernel.passing {
            Passing::Arguments | Passing::RestrictArguments => String::new(),
            Passing::Global | Passing::Structure => {
                format!(
                    "struct operands{number} {{ {members}; {} *maybe_m, spare; }} global{number};\n",
                    self.kernel.counter
                )
            }
        }
    }

    fn function(&self, head: &str) -> String {
        let Kernel {
            number,
            contracts,
            loops,
            ..
        } = self.kernel;
        let parameters = match self.kernel.passing {
            Passing::Arguments | Passing::RestrictArguments => self.operands(", "),
            Passing::Global => "void".into(),
            Passing::Structure => format!("struct operands{number} *p"),
        };
        let (mut before, mut within, mut after) = (String::new(), String::new(), String::new());
        for (
            position,
            Variable {
                name,
                scalar,
                initial,
                storage,
            },
        ) in self.variables.iter().enumerate()
        {
            let (type_name, results) = (
                scalar.name(),
                if scalar.is_float() {
                    "real_results"
                } else {
                    "integer_results"
                },
            );
            match storage {
                Storage::Temporary => within += &format!("    {type_name} {name} = {initial};\n"),
                Storage::LocalArray(length) => {
                    within += &format!("    {type_name} {name}[{length}] = {initial};\n")
                }
                Storage::Carried => {
                    before += &format!("  {type_name} {name} = {initial};\n");
                    after += &format!("  {results}[{}] = {name};\n", position % 64);
                }
                Storage::GlobalArray => {}
            }
        }
        let pragma = if *contracts {
            ""
        } else {
            "#pragma STDC FP_CONTRACT OFF\n"
        };
        let (loops, body) = (loops.join("\n  "), &self.body);
        format!(
            "{head}{number}({parameters}) {{\n{pragma}{before}  {loops} {{\n{within}{body}  }}\ndone:;\n{after}}}\n"
        )
    }

    fn caller(&self) -> String {
        let number = self.kernel.number;
        let arrays = (0..self.arrays.len()).map(|position| format!("arrays[{position}]"));
        let operands = arrays
            .chain(["call->n, call->m, call->rows".into()])
            .join(", ");
        let maybe_m = format!("call->overlaps ? &global{number}.m : &global{number}.spare");
        let assignment =
            format!("  global{number} = (struct operands{number}){{{operands}, {maybe_m}}};\n");
        let (assignment, arguments) = match self.kernel.passing {
            Passing::Arguments | Passing::RestrictArguments => (String::new(), operands),
            Passing::Global => (assignment, String::new()),
            Passing::Structure => (assignment, format!("&global{number}")),
        };
        let watch = |Variable { name, scalar, .. }: &Variable| {
            format!("  watch(KIND_{}, {name}, sizeof {name});\n", scalar.name())
        };
        format!(
            "HARNESS void call{number}(int is_tested, void **arrays, const struct call *call) {{\n{}{assignment}  \
             clear_status();\n  (is_tested ? kernel{number} : reference{number})({arguments});\n}}\n",
            self.stored(Storage::GlobalArray).map(watch).join("")
        )
    }

    fn comparison(&self) -> String {
        let Kernel {
            number,
            data_seed,
            passing,
            ..
        } = self.kernel;
        let describe =
            |array: &&Array| format!("{{\"{}\", {:?}}}, ", layout(&array.fields), array.content);
        format!(
            "  compare(\"{}\", call{number}, {data_seed}u, {}, (struct array[]){{{}{{0}}}});",
            self.kernel.name(),
            u8::from(*passing != Passing::RestrictArguments),
            self.arrays.iter().map(describe).join("")
        )
    }
}

fn statements(list: &[Statement], depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let print = |Statement { text, children, .. }: &Statement| match children {
        None => format!("{indent}{text}\n"),
        Some(children) => format!(
            "{indent}{text} {{\n{}{indent}}}\n",
            statements(children, depth + 1)
        ),
    };
    list.iter().map(print).join("")
}

/// A letter for each field, which `harness.h` reads. Capitals are unsigned.
fn layout(fields: &[Scalar]) -> String {
    let letter = |field: &Scalar| match field {
        Scalar::U8 => 'B',
        Scalar::I8 => 'b',
        Scalar::U16 => 'H',
        Scalar::I16 => 'h',
        Scalar::U32 => 'I',
        Scalar::I32 => 'i',
        Scalar::U64 => 'Q',
        Scalar::I64 => 'q',
        Scalar::F32 => 'f',
        Scalar::F64 => 'd',
    };
    fields.iter().map(letter).collect()
}

fn element_type(array: &Array) -> String {
    match array.fields.as_slice() {
        [scalar] => scalar.name().into(),
        fields => format!("struct {}_fields", layout(fields)),
    }
}

fn structure(array: &Array) -> Option<String> {
    let member = |(number, field): (usize, &Scalar)| format!("{} f{number};", field.name());
    let members = array.fields.iter().enumerate().map(member).join(" ");
    (array.fields.len() > 1).then(|| format!("{} {{ {members} }};\n", element_type(array)))
}
