//! Prints a kernel as a C program. That has a second copy which LLVM may not optimize, and prints for each
//! a hash of all that it could write.

mod body;
mod driver;
mod timed;

use std::collections::BTreeSet;

use itertools::Itertools;

pub use self::timed::timed_program;
use super::index::{COUNTER_NAMES, SIZE_NAMES, Size};
use super::layout::Layout;
use super::tree::{Access, FIELD_NAMES};
use super::{ArrayId, Element, IndexType, Kernel, ScalarId, SizeSource, Storage, ValidKernel};

pub const PRELUDE: &str = include_str!("prelude.h");
pub const RUNTIME: &str = include_str!("runtime.h");

pub fn program(kernel: &ValidKernel) -> String {
    let copies = [("kernel", "KERNEL"), ("reference", "HARNESS void")];
    let copies = copies
        .map(|(name, head)| Printer::new(kernel, name).kernel_and_driver(head))
        .concat();
    format!(
        "{PRELUDE}\n{}{copies}\nint main(void) {{\n  drive_kernel();\n  drive_reference();\n}}\n",
        RUNTIME
    )
}

/// The types of the arrays that a kernel uses.
pub struct DataTypes {
    pub elements: BTreeSet<Element>,
    /// Some array is also reached through another type.
    pub has_views: bool,
}

pub fn data_types(kernel: &ValidKernel) -> DataTypes {
    let mut printer = Printer::new(kernel, "kernel");
    printer.body();
    let elements = printer
        .arrays
        .iter()
        .map(|&id| printer.kernel.array(id).element)
        .collect();
    DataTypes {
        elements,
        has_views: printer.has_views,
    }
}

pub fn copies_agree(output: &str) -> bool {
    matches!(output.split_whitespace().collect_vec()[..], ["kernel", actual, "reference", expected] if actual == expected)
}

struct Printer<'a> {
    name: &'static str,
    kernel: &'a Kernel,
    layout: &'a Layout,
    text: String,
    indentation: usize,
    /// What each counter prints as, inside its loop.
    counters: [Option<String>; COUNTER_NAMES.len()],
    /// The accesses that go through a bumped pointer here. Its position names the pointer.
    cursors: Vec<&'a Access>,
    /// What the body mentions. Nothing else is declared, which keeps a shrunk kernel short.
    arrays: BTreeSet<ArrayId>,
    scalars: BTreeSet<ScalarId>,
    has_views: bool,
}

impl<'a> Printer<'a> {
    fn new(ValidKernel { kernel, layout }: &'a ValidKernel, name: &'static str) -> Self {
        Self {
            name,
            kernel,
            layout,
            text: String::new(),
            indentation: 0,
            counters: Default::default(),
            cursors: Vec::new(),
            arrays: BTreeSet::new(),
            scalars: BTreeSet::new(),
            has_views: false,
        }
    }

    fn kernel_and_driver(mut self, head: &str) -> String {
        let body = self.body();
        self.globals("");
        self.function(&format!("{head} {}", self.name), &body);
        self.driver();
        self.text
    }

    /// Comes first, since it finds what must be declared.
    fn body(&mut self) -> String {
        self.indented(|printer| printer.block(&printer.kernel.body));
        std::mem::take(&mut self.text)
    }

    fn function(&mut self, head: &str, body: &str) {
        let parameters = self.parameters().join(", ");
        self.braced(&format!("{head}({parameters})"), |printer| {
            printer.locals();
            printer.text += body;
            for scalar in printer.escaping_scalars() {
                printer.line(&format!(
                    "{} = {};",
                    printer.global(&scalar.name()),
                    scalar.name()
                ));
            }
        });
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.indentation));
    }

    fn indented(&mut self, print: impl FnOnce(&mut Self)) {
        self.indentation += 1;
        print(self);
        self.indentation -= 1;
    }

    fn braced(&mut self, head: &str, print: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        self.indented(print);
        self.line("}");
    }

    /// A name at file scope, apart from that of the other copy.
    fn global(&self, name: &str) -> String {
        format!("{}_{name}", self.name)
    }

    fn array_name(&self, array: ArrayId) -> String {
        match self.kernel.array(array).storage {
            Storage::Global | Storage::GlobalPointer => self.global(&array.name()),
            _ => array.name(),
        }
    }

    fn size(&self, size: Size) -> String {
        let name = SIZE_NAMES[size.0];
        match self.kernel.size_source {
            SizeSource::Parameters => name.to_owned(),
            SizeSource::Struct => format!("sizes->{name}"),
            SizeSource::Globals => self.global(name),
            SizeSource::Constants => self.kernel.sizes(0)[size.0].to_string(),
        }
    }

    fn index_type(&self) -> &'static str {
        match self.layout.index_type {
            IndexType::Int => "int",
            IndexType::Long => "long",
            IndexType::Unsigned => "unsigned",
            IndexType::SizeT => "size_t",
        }
    }

    fn escaping_scalars(&self) -> Vec<ScalarId> {
        self.scalars
            .iter()
            .copied()
            .filter(|scalar| self.kernel.scalars[scalar.0].escapes)
            .collect()
    }

    /// The struct that holds the array's elements, or its pointer and stride. Twins share it.
    fn struct_of(&self, array: ArrayId) -> String {
        format!(
            "struct {}",
            self.global(&self.kernel.array(array).shape.name())
        )
    }

    /// `[n][m]`, from dimension `first` on.
    fn brackets(&mut self, array: ArrayId, first: usize) -> String {
        let dimensions = &self.layout.dimensions(array)[first..];
        dimensions
            .iter()
            .map(|dimension| format!("[{}]", self.index(&dimension.extent)))
            .join("")
    }

    /// `linkage` comes before each variable.
    fn globals(&mut self, linkage: &str) {
        self.line(&format!("\n// {}", self.kernel.family));
        let index_type = self.index_type();
        match self.kernel.size_source {
            SizeSource::Parameters | SizeSource::Constants => {}
            SizeSource::Struct => {
                self.line(&format!(
                    "struct {} {{ {index_type} {}; }};",
                    self.global("sizes"),
                    SIZE_NAMES.join(", ")
                ));
            }
            SizeSource::Globals => {
                self.line(&format!(
                    "{linkage}{index_type} {};",
                    SIZE_NAMES.map(|name| self.global(name)).join(", ")
                ));
            }
        }
        let mut declarations = Vec::new();
        for id in self.arrays.clone() {
            let (array, name) = (self.kernel.array(id), self.array_name(id));
            let element = array.element.name();
            declarations.push(match array.storage {
                Storage::Global => format!("{linkage}{element} {name}{};", self.brackets(id, 0)),
                Storage::GlobalPointer => format!("{linkage}{element} *{name};"),
                Storage::View => {
                    format!(
                        "{} {{ {element} *data; {index_type} stride; }};",
                        self.struct_of(id)
                    )
                }
                Storage::Records => {
                    format!(
                        "{} {{ {element} {}; }};",
                        self.struct_of(id),
                        FIELD_NAMES.join(", ")
                    )
                }
                _ => continue,
            });
        }
        for scalar in self.escaping_scalars() {
            let element = self.kernel.scalars[scalar.0].element.name();
            declarations.push(format!(
                "{linkage}{element} {};",
                self.global(&scalar.name())
            ));
        }
        declarations
            .into_iter()
            .unique()
            .for_each(|declaration| self.line(&declaration));
    }

    fn parameters(&mut self) -> Vec<String> {
        let index_type = self.index_type();
        let mut parameters = match self.kernel.size_source {
            SizeSource::Parameters => SIZE_NAMES.map(|name| format!("{index_type} {name}")).into(),
            SizeSource::Struct => vec![format!("const struct {} *sizes", self.global("sizes"))],
            SizeSource::Globals | SizeSource::Constants => Vec::new(),
        };
        parameters.push("f64 alpha".to_owned());
        parameters.extend(
            self.kernel
                .has_origin
                .then(|| format!("{index_type} origin")),
        );
        for id in self.arrays.clone() {
            let (array, name) = (self.kernel.array(id), id.name());
            let element = array.element.name();
            // One restrict pointer may not be assigned to another.
            let has_twin = self
                .kernel
                .arrays
                .iter()
                .filter(|other| other.shape == array.shape)
                .count()
                > 1;
            let restrict = if self.kernel.restrict && !has_twin {
                "restrict "
            } else {
                ""
            };
            parameters.push(match array.storage {
                Storage::Fixed | Storage::VariableLength => {
                    format!(
                        "{element} {name}[{}]{}",
                        restrict.trim(),
                        self.brackets(id, 1)
                    )
                }
                Storage::Flat => format!("{element} *{restrict}{name}"),
                Storage::Leading => format!("{element} *{restrict}{name}, {index_type} ld{name}"),
                Storage::View | Storage::Records => {
                    format!("{} *{restrict}{name}", self.struct_of(id))
                }
                Storage::Rows => format!("{element} {}{restrict}{name}", "*".repeat(array.rank)),
                Storage::Global | Storage::GlobalPointer | Storage::Local => continue,
            });
        }
        parameters
    }

    fn locals(&mut self) {
        // `optnone` overrides the compiler's flag, but not this.
        self.line(if self.kernel.contracts {
            "#pragma STDC FP_CONTRACT ON"
        } else {
            "#pragma STDC FP_CONTRACT OFF"
        });
        for id in self.arrays.clone() {
            let array = self.kernel.array(id);
            if array.storage == Storage::Local {
                let brackets = self.brackets(id, 0);
                self.line(&format!(
                    "{} {}{brackets} = {{0}};",
                    array.element.name(),
                    id.name()
                ));
            }
        }
        for scalar in self.scalars.clone() {
            self.line(&format!(
                "{} {} = 1;",
                self.kernel.scalars[scalar.0].element.name(),
                scalar.name()
            ));
        }
    }
}

impl ArrayId {
    fn name(self) -> String {
        char::from(b'A' + self.0 as u8).to_string()
    }
}

impl ScalarId {
    fn name(self) -> String {
        format!("s{}", self.0)
    }
}
