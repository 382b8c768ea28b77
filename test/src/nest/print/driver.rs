//! Prints the function that sets up a kernel's arguments and calls it.

use itertools::Itertools;

use super::Printer;
use crate::nest::index::SIZE_NAMES;
use crate::nest::tree::FIELD_NAMES;
use crate::nest::{ArrayId, Offset, Origin, Overlap, SizeSource, Storage};

/// An array's memory in one call, in elements.
struct Buffer {
    extents: Vec<i64>,
    stride: i64,
    length: i64,
}

impl Printer<'_> {
    pub(super) fn driver(&mut self) {
        let name = self.name;
        self.line("");
        self.braced(&format!("HARNESS void drive_{name}(void)"), |printer| {
            for call in 0..printer.kernel.calls.len() {
                printer.braced("", |printer| printer.call(call, name));
            }
            printer.line(&format!("report(\"{name}\");"));
        });
    }

    /// The statements that make one call of `callee`.
    pub(super) fn call(&mut self, call: usize, callee: &str) {
        let slack = self.kernel.calls[call].slack;
        self.line(&format!(
            "start_call({});",
            u8::from(self.kernel.calls[call].guards_end)
        ));
        self.allocate_arrays(call);
        for scalar in self.escaping_scalars() {
            let (element, name) = (
                self.kernel.scalars[scalar.0].element.name(),
                self.global(&scalar.name()),
            );
            self.line(&format!("watch(KIND_{element}, &{name}, sizeof {name});"));
        }
        let mut arguments = self.pass_sizes(call);
        arguments.push("0.7".to_owned());
        arguments.extend(
            self.kernel
                .has_origin
                .then(|| self.origin(self.kernel.calls[call].origin)),
        );
        for array in self.arrays.clone() {
            arguments.extend(self.pass_array(array, &self.buffer(array, call), slack));
        }
        self.line(&format!(
            "if (!setjmp(stopped)) {callee}({});",
            arguments.join(", ")
        ));
        self.line("finish_call();");
    }

    fn origin(&self, origin: Origin) -> String {
        let (ty, is_signed) = (
            self.index_type(),
            self.layout.index_type.signed() == self.layout.index_type,
        );
        match (origin, is_signed) {
            (Origin::Zero, _) | (Origin::NearLeast, false) => "0".into(),
            (Origin::Negative, true) => "-37".into(),
            (Origin::Negative, false) => format!("SIGNED_MAX({ty}) - 9"),
            (Origin::NearLeast, true) => format!("MARGIN - SIGNED_MAX({ty})"),
            (Origin::NearGreatest, true) => format!("SIGNED_MAX({ty}) - MARGIN"),
            (Origin::NearGreatest, false) => "-MARGIN".into(),
            (Origin::NearLimitOfCheck, _) => format!("(sizeof({ty}) < 8 ? 5 : (1ll << 40) - 30)"),
        }
    }

    fn buffer(&self, id: ArrayId, call: usize) -> Buffer {
        let (storage, slack) = (self.kernel.array(id).storage, self.kernel.calls[call].slack);
        let extents = self.layout.extents(id, self.kernel.sizes(call));
        let (rows, row_length) = match extents[..] {
            [length] => (length, 1),
            [ref outer @ .., last] => (outer.iter().product(), last),
            [] => unreachable!("an array has a dimension"),
        };
        let stride = if storage.has_stride() {
            (row_length + slack).max(0)
        } else {
            row_length
        };
        let fields = if storage == Storage::Records {
            FIELD_NAMES.len() as i64
        } else {
            1
        };
        Buffer {
            extents,
            stride,
            length: rows * stride.max(row_length) * fields,
        }
    }

    /// Declares a pointer to the first element of each array.
    fn allocate_arrays(&mut self, call: usize) {
        let is_used = |overlap: &Overlap| {
            [overlap.first, overlap.second]
                .iter()
                .all(|id| self.arrays.contains(id))
        };
        let overlap = self.kernel.calls[call].overlap.filter(is_used).map(
            |Overlap {
                 first,
                 second,
                 offset,
             }| {
                let offset = match offset {
                    Offset::FromStart(offset) => offset,
                    Offset::BeforeEnd(offset) => (self.buffer(first, call).length - offset).max(0),
                };
                (first, second, offset)
            },
        );
        let is_second = |id: ArrayId| overlap.is_some_and(|(_, second, _)| second == id);
        for id in self
            .arrays
            .clone()
            .into_iter()
            .sorted_by_key(|&id| is_second(id))
        {
            let array = self.kernel.array(id);
            let (element, length) = (array.element.name(), self.buffer(id, call).length);
            let allocate =
                |length: i64| format!("allocate(KIND_{element}, {length} * sizeof({element}))");
            let start = match (array.storage, overlap) {
                (Storage::Local, _) => continue,
                (Storage::Global, _) => {
                    let name = self.array_name(id);
                    self.line(&format!("watch(KIND_{element}, {name}, sizeof {name});"));
                    format!("(void *){name}")
                }
                (_, Some((first, second, offset))) if first == id => {
                    allocate(length.max(offset + self.buffer(second, call).length))
                }
                (_, Some((first, second, offset))) if second == id => {
                    format!("{} + {offset}", first.name())
                }
                _ => allocate(length),
            };
            self.line(&format!("{element} *{} = {start};", id.name()));
        }
    }

    fn pass_sizes(&mut self, call: usize) -> Vec<String> {
        let sizes = self.kernel.sizes(call).map(|size| size.to_string());
        match self.kernel.size_source {
            SizeSource::Parameters => sizes.into(),
            SizeSource::Struct => vec![format!(
                "&(struct {}){{{}}}",
                self.global("sizes"),
                sizes.join(", ")
            )],
            SizeSource::Globals => {
                let assignments = SIZE_NAMES
                    .iter()
                    .zip(sizes)
                    .map(|(name, size)| format!("{} = {size}", self.global(name)));
                self.line(&format!("{};", assignments.format(", ")));
                Vec::new()
            }
            SizeSource::Constants => Vec::new(),
        }
    }

    /// Finishes setting the array up. Returns its arguments, unless the kernel finds it elsewhere.
    fn pass_array(
        &mut self,
        id: ArrayId,
        Buffer {
            extents, stride, ..
        }: &Buffer,
        slack: i64,
    ) -> Option<String> {
        let (array, name, rows) = (self.kernel.array(id), id.name(), extents[0]);
        if array.dominant {
            let fields = if array.storage == Storage::Records {
                FIELD_NAMES.len() as i64
            } else {
                1
            };
            let (count, step) = (rows.min(extents[1]), (stride + 1) * fields);
            self.line(&format!(
                "for (int d = 0; d < {count}; d++) {name}[d * {step}] += {};",
                2 * count + 1
            ));
        }
        match array.storage {
            Storage::Fixed | Storage::VariableLength | Storage::Records => {
                Some(format!("(void *){name}"))
            }
            Storage::Flat => Some(name),
            Storage::Leading => Some(format!("{name}, {stride}")),
            Storage::View => Some(format!("&({}){{{name}, {stride}}}", self.struct_of(id))),
            Storage::Rows => {
                let rows: i64 = extents[..array.rank - 1].iter().product();
                let row = match slack {
                    ..=-1 => "(r / 2)".to_owned(),
                    1.. if !array.dominant => format!("({} - r)", rows - 1),
                    _ => "r".to_owned(),
                };
                self.line(&format!(
                    "static {} *rows{name}[{rows}];",
                    array.element.name()
                ));
                self.line(&format!(
                    "for (int r = 0; r < {rows}; r++) rows{name}[r] = {name} + {row} * {stride};"
                ));
                let &[planes, height, _] = &extents[..] else {
                    return Some(format!("rows{name}"));
                };
                self.line(&format!(
                    "static {} **planes{name}[{planes}];",
                    array.element.name()
                ));
                self.line(&format!(
                    "for (int q = 0; q < {planes}; q++) planes{name}[q] = rows{name} + q * {height};"
                ));
                Some(format!("planes{name}"))
            }
            Storage::GlobalPointer => {
                self.line(&format!("{} = {name};", self.array_name(id)));
                None
            }
            Storage::Global | Storage::Local => None,
        }
    }
}
