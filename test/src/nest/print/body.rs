//! Prints statements and expressions.

use itertools::Itertools;

use super::Printer;
use crate::nest::index::{Atom, COUNTER_NAMES, Index, M, N, P, max, min, remainder};
use crate::nest::tree::{
    Access, Binary, Condition, FIELD_NAMES, Loop, Place, Relation, Statement, Unary, Value, View,
};
use crate::nest::{ArrayId, Element, Storage};

impl<'a> Printer<'a> {
    pub(super) fn block(&mut self, statements: &'a [Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &'a Statement) {
        let line = match statement {
            Statement::Loop(nest) => return self.for_loop(nest),
            Statement::If(condition, then, otherwise) => {
                let head = format!("if ({})", self.condition(condition));
                self.braced(&head, |printer| printer.block(then));
                if !otherwise.is_empty() {
                    self.braced("else", |printer| printer.block(otherwise));
                }
                return;
            }
            Statement::Assign(place, value) => {
                format!(
                    "{} = {};",
                    self.place(place),
                    self.value(value, self.element(place).promoted())
                )
            }
            Statement::Assert(condition) => {
                let exit = if self.kernel.returns_early {
                    "return"
                } else {
                    "stop()"
                };
                format!("if (!({})) {exit};", self.condition(condition))
            }
            Statement::Swap(a, b) => {
                self.arrays.extend([a, b]);
                format!("SWAP({}, {});", self.array_name(*a), self.array_name(*b))
            }
            Statement::Clear { start, count } => {
                format!(
                    "memset(&{}, 0, {});",
                    self.access(start),
                    self.bytes(start.array, count)
                )
            }
            Statement::Copy { to, from, count } => {
                let may_overlap = to.array == from.array
                    || self.kernel.calls.iter().any(|call| call.overlap.is_some());
                let function = if may_overlap { "memmove" } else { "memcpy" };
                format!(
                    "{function}(&{}, &{}, {});",
                    self.access(to),
                    self.access(from),
                    self.bytes(to.array, count)
                )
            }
        };
        self.line(&line);
    }

    fn bytes(&mut self, array: ArrayId, count: &Index) -> String {
        format!(
            "{} * sizeof({})",
            self.factor(count),
            self.kernel.array(array).element.name()
        )
    }

    fn for_loop(&mut self, nest: &'a Loop) {
        let bumped = nest.bumped_accesses(self.kernel);
        if bumped.is_empty() {
            return self.loop_with_bumps(nest, &[]);
        }
        self.braced("", |printer| {
            let outer_cursors = printer.cursors.len();
            printer.counters[nest.counter.0] = Some(printer.factor(&nest.lower));
            let mut bumps = Vec::new();
            for (access, dimension) in bumped {
                let (array, cursor) = (printer.kernel.array(access.array), printer.cursors.len());
                let first = printer.access(access);
                printer.line(&format!(
                    "{} *cursor{cursor} = &{first};",
                    array.element.name()
                ));
                let step = if dimension == array.rank.saturating_sub(2) {
                    printer.stride(access.array)
                } else {
                    None
                };
                bumps.push(format!(
                    "cursor{cursor} += {};",
                    step.as_deref().unwrap_or("1")
                ));
                printer.cursors.push(access);
            }
            printer.counters[nest.counter.0] = None;
            printer.loop_with_bumps(nest, &bumps);
            printer.cursors.truncate(outer_cursors);
        });
    }

    fn loop_with_bumps(&mut self, nest: &'a Loop, bumps: &[String]) {
        let head = self
            .chunked_head(nest)
            .unwrap_or_else(|| self.loop_head(nest));
        let name = COUNTER_NAMES[nest.counter.0];
        self.counters[nest.counter.0] = Some(if self.kernel.has_origin {
            format!("({name} - origin)")
        } else {
            name.into()
        });
        self.braced(&head, |printer| {
            if let Some(array) = nest.declares {
                printer.declare_again(array);
            }
            printer.block(&nest.body);
            bumps.iter().for_each(|bump| printer.line(bump));
        });
        self.counters[nest.counter.0] = None;
    }

    /// Hides a local array behind a variable-length one that is no shorter.
    fn declare_again(&mut self, array: ArrayId) {
        let length = self.index(&(&self.layout.dimensions(array)[0].extent + M));
        let (element, name) = (self.kernel.array(array).element.name(), array.name());
        self.line(&format!("{element} {name}[{length}];"));
        self.line(&format!("memset({name}, 0, sizeof {name});"));
    }

    /// The chunks have two elements or more, and the last lacks one if `p` is odd.
    fn chunked_head(&mut self, nest: &Loop) -> Option<String> {
        let is_plain = nest.lower == Index::default()
            && [N, M, P].map(Index::from).contains(&nest.upper)
            && (nest.step, nest.descending, self.kernel.has_origin) == (1, false, false)
            && nest.block_size.is_none();
        (nest.takes_chunks && is_plain).then(|| {
            let (i, index_type) = (COUNTER_NAMES[nest.counter.0], self.index_type());
            let [count, size, lack] = [nest.upper.clone(), max(M, 2), min(remainder(P, 2), &nest.upper)]
                .map(|index| self.factor(&index));
            format!(
                "for ({index_type} {i} = 0, rest = {count} * {size} - {lack}; rest; rest -= MIN({size}, rest), {i}++)"
            )
        })
    }

    fn loop_head(
        &mut self,
        Loop {
            counter,
            lower,
            upper,
            step,
            block_size,
            descending,
            ..
        }: &Loop,
    ) -> String {
        let (i, index_type, lower) = (
            COUNTER_NAMES[counter.0],
            self.index_type(),
            self.bound(lower),
        );
        let step = (block_size.as_ref()).map_or(step.to_string(), |size| self.index(size));
        let is_signed = self.layout.index_type.signed() == self.layout.index_type;
        let clauses = match (descending, is_signed) {
            (true, true) => format!(
                "{}; {i} >= {lower}; {i} -= {step}",
                self.bound(&(upper - 1))
            ),
            (true, false) => format!("{}; {i}-- > {lower};", self.bound(upper)),
            (false, false) if upper.constant < 0 => {
                let rest = self.bound(&(upper - upper.constant));
                format!("{lower}; {i} + {} < {rest}; {i} += {step}", -upper.constant)
            }
            (false, true) if upper.constant == 1 => {
                format!(
                    "{lower}; {i} <= {}; {i} += {step}",
                    self.bound(&(upper - 1))
                )
            }
            (false, _) => format!("{lower}; {i} < {}; {i} += {step}", self.bound(upper)),
        };
        format!("for ({index_type} {i} = {clauses})")
    }

    fn bound(&mut self, index: &Index) -> String {
        if self.kernel.has_origin {
            format!("origin + {}", self.factor(index))
        } else {
            self.index(index)
        }
    }

    fn element(&self, place: &Place) -> Element {
        match place {
            Place::Scalar(scalar) => self.kernel.scalars[scalar.0].element,
            Place::Element(Access {
                view: Some(view), ..
            }) => view.element,
            Place::Element(access) => self.kernel.array(access.array).element,
        }
    }

    fn place(&mut self, place: &Place) -> String {
        match place {
            Place::Scalar(scalar) => {
                self.scalars.insert(*scalar);
                scalar.name()
            }
            Place::Element(
                access @ Access {
                    view: Some(View { element, offset }),
                    ..
                },
            ) => {
                self.has_views = true;
                let is_aligned = element.bytes() <= self.kernel.array(access.array).element.bytes();
                let view = if is_aligned { "VIEW" } else { "UNALIGNED_VIEW" };
                format!(
                    "{view}({}, {}, {offset})",
                    element.name(),
                    self.access(access)
                )
            }
            Place::Element(access) => self.access(access),
        }
    }

    fn access(&mut self, access: &Access) -> String {
        if let Some(cursor) = self.cursors.iter().rposition(|&cursor| cursor == access) {
            return format!("(*cursor{cursor})");
        }
        self.arrays.insert(access.array);
        let name = self.array_name(access.array);
        let dimensions = self.layout.dimensions(access.array);
        let subscripts = access
            .subscripts
            .iter()
            .zip_eq(dimensions)
            .map(|(s, d)| s + d.shift)
            .collect_vec();
        match self.kernel.array(access.array).storage {
            Storage::Fixed
            | Storage::VariableLength
            | Storage::Rows
            | Storage::Global
            | Storage::Local => {
                format!(
                    "{name}[{}]",
                    subscripts
                        .iter()
                        .map(|subscript| self.index(subscript))
                        .join("][")
                )
            }
            Storage::Flat | Storage::Leading | Storage::GlobalPointer => {
                format!("{name}[{}]", self.offset(access.array, &subscripts))
            }
            Storage::View => format!("{name}->data[{}]", self.offset(access.array, &subscripts)),
            Storage::Records => {
                format!(
                    "{name}[{}].{}",
                    self.offset(access.array, &subscripts),
                    FIELD_NAMES[access.field]
                )
            }
        }
    }

    /// The distance between the rows of a flat array, or the elements of a strided vector.
    fn stride(&mut self, array: ArrayId) -> Option<String> {
        match (
            self.kernel.array(array).storage,
            self.layout.dimensions(array),
        ) {
            (Storage::Leading, _) => Some(format!("ld{}", array.name())),
            (Storage::View, _) => Some(format!("{}->stride", array.name())),
            (_, [_, .., last]) => Some(self.factor(&last.extent)),
            _ => None,
        }
    }

    fn offset(&mut self, array: ArrayId, subscripts: &[Index]) -> String {
        match (subscripts, self.stride(array)) {
            ([i], None) => self.index(i),
            ([i], Some(stride)) => format!("{} * {stride}", self.factor(i)),
            ([first, middle @ .., last], Some(stride)) => {
                let mut row = self.factor(first);
                for (subscript, dimension) in middle.iter().zip(&self.layout.dimensions(array)[1..])
                {
                    let (rows, subscript) = (self.factor(&dimension.extent), self.index(subscript));
                    row = format!("({row} * {rows} + {subscript})");
                }
                format!("{row} * {stride} + {}", self.index(last))
            }
            _ => unreachable!("an array has a dimension, and a stride if it has several"),
        }
    }

    /// An index that may stand in a product.
    fn factor(&mut self, index: &Index) -> String {
        let text = self.index(index);
        if text.contains([' ', '-']) {
            format!("({text})")
        } else {
            text
        }
    }

    pub(super) fn index(&mut self, index: &Index) -> String {
        let mut terms = Vec::new();
        for (coefficient, atom) in &index.terms {
            terms.extend(self.atom(atom).map(|atom| match coefficient.abs() {
                1 => (*coefficient < 0, atom),
                factor => (*coefficient < 0, format!("{factor} * {atom}")),
            }));
        }
        if index.constant != 0 || terms.is_empty() {
            terms.push((index.constant < 0, index.constant.abs().to_string()));
        }
        terms.sort_by_key(|&(is_negative, _)| is_negative);
        let mut text = String::new();
        for (is_negative, term) in terms {
            text += match (text.is_empty(), is_negative) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &term;
        }
        text
    }

    /// Nothing for a counter outside its loop, which is zero.
    fn atom(&mut self, atom: &Atom) -> Option<String> {
        Some(match atom {
            Atom::Counter(counter) => self.counters[counter.0].clone()?,
            Atom::Size(size) => self.size(*size),
            Atom::Min(a, b) => format!("MIN({}, {})", self.index(a), self.index(b)),
            Atom::Max(a, b) => format!("MAX({}, {})", self.index(a), self.index(b)),
            Atom::Scaled(index, factor) => {
                format!("({} * {})", self.factor(index), self.size(*factor))
            }
            Atom::Quotient(dividend, divisor) => format!("({} / {divisor})", self.factor(dividend)),
            Atom::Remainder(dividend, divisor) => {
                format!("({} % {divisor})", self.factor(dividend))
            }
            Atom::Data(access, divisor) => {
                format!(
                    "({})({} % {divisor})",
                    self.index_type(),
                    self.access(access)
                )
            }
        })
    }

    fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            Condition::Affine(left, relation, right) => {
                let operator = match relation {
                    Relation::Less => "<",
                    Relation::AtMost => "<=",
                    Relation::Equal => "==",
                    Relation::Unequal => "!=",
                };
                format!("{} {operator} {}", self.index(left), self.index(right))
            }
            Condition::Less(element, left, right) => {
                format!(
                    "{} < {}",
                    self.value(left, element.promoted()),
                    self.value(right, element.promoted())
                )
            }
            Condition::And(left, right) => {
                format!("({} && {})", self.condition(left), self.condition(right))
            }
            Condition::Or(left, right) => {
                format!("({} || {})", self.condition(left), self.condition(right))
            }
        }
    }

    /// An expression of the promoted type `wanted`.
    fn value(&mut self, value: &Value, wanted: Element) -> String {
        let is_float = wanted.is_float();
        let suffix = wanted.suffix();
        match value {
            Value::Read(place) => convert(self.place(place), self.element(place), wanted),
            Value::Sixteenths(count) if is_float => {
                format!("{:?}{suffix}", f64::from(*count) / 16.0)
            }
            Value::Sixteenths(count) => format!("({}){count}", wanted.name()),
            Value::Alpha if is_float => convert("alpha".to_owned(), Element::F64, wanted),
            // The driver passes a small positive number, so this conversion is defined.
            Value::Alpha => format!("({})(alpha * 10)", wanted.name()),
            Value::Index(index) => format!("({}){}", wanted.name(), self.factor(index)),
            Value::Unary(operation, operand) => {
                let operand = self.value(operand, wanted);
                match (operation, is_float) {
                    (Unary::Root, true) => format!("__builtin_sqrt{suffix}({operand})"),
                    (Unary::Root, false) => format!("({operand} >> 2)"),
                    (Unary::Magnitude, true) => format!("__builtin_fabs{suffix}({operand})"),
                    (Unary::Magnitude, false) => format!("~{operand}"),
                }
            }
            Value::Binary(operation, left, right) => {
                let (left, right) = (self.value(left, wanted), self.value(right, wanted));
                match (operation, is_float) {
                    (Binary::Add, _) => format!("({left} + {right})"),
                    (Binary::Subtract, _) => format!("({left} - {right})"),
                    (Binary::Multiply, _) => format!("({left} * {right})"),
                    (Binary::Divide, true) => format!("({left} / {right})"),
                    (Binary::Divide, false) => {
                        format!("({left} / ({right} | ({})1))", wanted.name())
                    }
                    (Binary::Min, _) => format!("MIN({left}, {right})"),
                    (Binary::Max, _) => format!("MAX({left}, {right})"),
                    (Binary::Difference, true) => {
                        format!("__builtin_fabs{suffix}({left} - {right})")
                    }
                    (Binary::Difference, false) => format!("({left} ^ {right})"),
                }
            }
            Value::Select(condition, then, otherwise) => {
                let condition = self.condition(condition);
                format!(
                    "({condition} ? {} : {})",
                    self.value(then, wanted),
                    self.value(otherwise, wanted)
                )
            }
        }
    }
}

fn convert(text: String, from: Element, to: Element) -> String {
    if from == to {
        text
    } else if from.is_float() && !to.is_float() {
        // A float that is out of range has no integer value.
        format!("({})({text} > 0)", to.name())
    } else {
        format!("({}){text}", to.name())
    }
}
