//! Runs a kernel's loops without its data, to find array sizes that hold every subscript.
//!
//! Each dimension gets a shift that makes its subscripts non-negative, and an extent that is large enough in every call:
//!
//! ```text
//! for (i = 0; i < n; i++) A[i - 1] += A[i + 1];    reaches -1 to n, so the shift is 1 and the extent n + 2
//! ```

use itertools::Itertools;

use super::index::{Atom, COUNTER_NAMES, Index, M, N, P};
use super::tree::{Access, Condition, FIELD_NAMES, Loop, Place, Relation, Statement, Value};
use super::{ArrayId, IndexType, Kernel, Purpose, Sizes, Storage};

/// Limits for one call, which keep the program, and this interpreter, to milliseconds.
const MOST_ASSIGNMENTS: i64 = 1_500_000;
const MOST_STEPS: i64 = 150_000;
const MOST_ELEMENTS: i64 = 400_000;

/// Limits for a timed call: about a tenth of a second, and twice a large last-level cache.
pub const MOST_TIMED_ASSIGNMENTS: i64 = 60_000_000;
const MOST_TIMED_BYTES: i64 = 64 << 20;
const MOST_LOCAL_ELEMENTS: i64 = 16_384;

#[derive(Clone, Debug)]
pub struct Layout {
    /// The kernel's own choice, or its signed counterpart where a bound or a condition needs that.
    pub index_type: IndexType,
    dimensions: Vec<Vec<Dimension>>,
    /// Roughly how many the first call makes.
    pub assignments: i64,
    /// Of all arrays in the first call.
    pub bytes: i64,
}

#[derive(Clone, Debug)]
pub struct Dimension {
    /// Added to each subscript, to keep it from being negative.
    pub shift: i64,
    /// Linear in the sizes.
    pub extent: Index,
}

#[derive(Debug)]
pub enum Unfit {
    TooLarge { call: usize },
    NegativeLength,
}

impl Layout {
    pub fn of(kernel: &Kernel) -> Result<Self, Unfit> {
        match kernel.purpose {
            Purpose::Checking => Self::for_checking(kernel),
            Purpose::Timing => Self::for_timing(kernel),
        }
    }

    fn for_checking(kernel: &Kernel) -> Result<Self, Unfit> {
        let calls = 0..kernel.calls.len();
        let runs: Vec<_> = calls
            .clone()
            .map(|call| Run::of(kernel, call, kernel.sizes(call)))
            .try_collect()?;
        let layout = Self::holding(kernel, &runs);
        let is_too_large = |call: &usize| {
            (0..kernel.arrays.len())
                .any(|id| layout.elements(ArrayId(id), kernel.sizes(*call)) > MOST_ELEMENTS)
        };
        if calls.clone().any(|call| is_too_large(&call)) {
            // A fixed extent is set by the largest call, which need not be the one that overflows.
            let call = calls
                .max_by_key(|&call| kernel.sizes(call).into_iter().max())
                .expect("there is a call");
            return Err(Unfit::TooLarge { call });
        }
        Ok(layout)
    }

    fn for_timing(kernel: &Kernel) -> Result<Self, Unfit> {
        // Constant extents would fit one call. Halving each size in turn shows which extents follow it.
        let sizes = kernel.sizes(0);
        let halving =
            |halved| std::array::from_fn(|size| sizes[size] / if size == halved { 2 } else { 1 });
        let samples = [sizes].into_iter().chain((0..sizes.len()).map(halving));
        let runs: Vec<_> = samples
            .map(|sizes| Run::of(kernel, 0, sizes))
            .try_collect()?;
        let layout = Self::holding(kernel, &runs);
        let overflows_stack = |id: usize| {
            kernel.arrays[id].storage == Storage::Local
                && layout.elements(ArrayId(id), sizes) > MOST_LOCAL_ELEMENTS
        };
        if layout.bytes > MOST_TIMED_BYTES || (0..kernel.arrays.len()).any(overflows_stack) {
            return Err(Unfit::TooLarge { call: 0 });
        }
        Ok(layout)
    }

    fn holding(kernel: &Kernel, runs: &[Run]) -> Self {
        let fit_array = |array: &super::Array| {
            let fit = |dimension| {
                let reached = runs
                    .iter()
                    .map(|run| (run.sizes, run.reached[array.shape.0][dimension]));
                fit_dimension(&reached.collect_vec(), array.storage, dimension)
            };
            (0..array.rank).map(fit).collect()
        };
        let needs_sign = runs.iter().any(|run| run.needs_sign);
        let layout = Self {
            index_type: if needs_sign {
                kernel.index_type.signed()
            } else {
                kernel.index_type
            },
            dimensions: kernel.arrays.iter().map(fit_array).collect(),
            assignments: runs[0].assignments,
            bytes: 0,
        };
        let bytes = kernel.arrays.iter().enumerate().map(|(id, array)| {
            let fields = if array.storage == Storage::Records {
                FIELD_NAMES.len() as i64
            } else {
                1
            };
            layout
                .elements(ArrayId(id), runs[0].sizes)
                .saturating_mul(fields * array.element.bytes())
        });
        Self {
            bytes: bytes.fold(0, i64::saturating_add),
            ..layout
        }
    }

    fn elements(&self, array: ArrayId, sizes: Sizes) -> i64 {
        self.extents(array, sizes)
            .into_iter()
            .fold(1, i64::saturating_mul)
    }

    pub fn dimensions(&self, array: ArrayId) -> &[Dimension] {
        &self.dimensions[array.0]
    }

    pub fn extents(&self, array: ArrayId, sizes: Sizes) -> Vec<i64> {
        self.dimensions(array)
            .iter()
            .map(|dimension| evaluate_extent(&dimension.extent, sizes))
            .collect()
    }
}

fn evaluate_extent(extent: &Index, sizes: Sizes) -> i64 {
    let term = |(coefficient, atom): &(i64, Atom)| match atom {
        Atom::Size(size) => coefficient * sizes[size.0],
        _ => unreachable!("extents are linear in the sizes"),
    };
    extent.terms.iter().map(term).sum::<i64>() + extent.constant
}

/// The tightest extent among those that a programmer might have written.
fn fit_dimension(
    reached: &[(Sizes, Option<Range>)],
    storage: Storage,
    dimension: usize,
) -> Dimension {
    let shift = reached
        .iter()
        .filter_map(|(_, range)| Some(-range.as_ref()?.least))
        .fold(0, i64::max);
    // C has no array type of length zero, but a pointer may well point to nothing.
    let least_extent = i64::from(!storage.is_flat());
    let is_constant = !storage.is_pointer() || (storage == Storage::Fixed && dimension > 0);
    let sums = (0..=if is_constant { 0 } else { 3 })
        .flat_map(|count| [N, M, P].into_iter().combinations_with_replacement(count))
        .map(|sizes| {
            sizes
                .into_iter()
                .fold(Index::default(), |sum, size| sum + size)
        });
    let padded = sums.map(|sum| {
        let shortfall = |&(sizes, range): &(Sizes, Option<Range>)| {
            range.map_or(least_extent, |range| range.most + shift + 1)
                - evaluate_extent(&sum, sizes)
        };
        &sum + reached.iter().map(shortfall).fold(0, i64::max)
    });
    let total = |extent: &Index| {
        reached
            .iter()
            .map(|&(sizes, _)| evaluate_extent(extent, sizes))
            .sum::<i64>()
    };
    Dimension {
        shift,
        extent: padded.min_by_key(total).expect("a constant always fits"),
    }
}

/// Encloses every value that an index takes.
#[derive(Clone, Copy, Default)]
struct Range {
    least: i64,
    most: i64,
}

impl Range {
    fn point(value: i64) -> Self {
        Self {
            least: value,
            most: value,
        }
    }

    fn middle(self) -> i64 {
        self.least.midpoint(self.most)
    }

    fn exact(self) -> Option<i64> {
        (self.least == self.most).then_some(self.least)
    }
}

/// One call. It follows affine control flow exactly, and takes both sides of what depends on data.
/// A timed call is too long for that, so there the whole range of each loop stands for its counter.
struct Run<'a> {
    kernel: &'a Kernel,
    sizes: Sizes,
    counters: [Range; COUNTER_NAMES.len()],
    /// Each in the middle of its loop, for counting the iterations of triangles within triangles.
    mean_counters: [Range; COUNTER_NAMES.len()],
    /// By shape and dimension.
    reached: Vec<Vec<Option<Range>>>,
    /// Whether unsigned arithmetic would have behaved otherwise.
    needs_sign: bool,
    has_negative_length: bool,
    steps: i64,
    assignments: i64,
}

impl<'a> Run<'a> {
    fn of(kernel: &'a Kernel, call: usize, sizes: Sizes) -> Result<Self, Unfit> {
        let mut run = Self {
            kernel,
            sizes,
            counters: Default::default(),
            mean_counters: Default::default(),
            reached: kernel
                .arrays
                .iter()
                .map(|array| vec![None; array.rank])
                .collect(),
            needs_sign: false,
            has_negative_length: false,
            steps: 0,
            assignments: 0,
        };
        run.block(&kernel.body);
        if run.is_too_long() {
            Err(Unfit::TooLarge { call })
        } else if run.has_negative_length {
            Err(Unfit::NegativeLength)
        } else {
            Ok(run)
        }
    }

    fn is_too_long(&self) -> bool {
        match self.kernel.purpose {
            Purpose::Checking => self.steps > MOST_STEPS || self.assignments > MOST_ASSIGNMENTS,
            Purpose::Timing => self.assignments > MOST_TIMED_ASSIGNMENTS,
        }
    }

    fn block(&mut self, statements: &[Statement]) {
        self.steps += 1;
        for statement in statements {
            match statement {
                Statement::Assign(place, value) => {
                    self.assignments += 1;
                    self.place(place);
                    self.value(value);
                }
                Statement::Loop(nest) => self.run_loop(nest),
                Statement::If(condition, then, otherwise) => {
                    let holds = self.condition(condition);
                    for (branch, taken_if) in [(then, true), (otherwise, false)] {
                        if holds.is_none_or(|holds| holds == taken_if) {
                            self.block(branch);
                        }
                    }
                }
                Statement::Assert(condition) => _ = self.condition(condition),
                Statement::Swap(..) => {}
                Statement::Clear { start, count } => self.span(start, count),
                Statement::Copy { to, from, count } => {
                    self.span(to, count);
                    self.span(from, count);
                }
            }
        }
    }

    fn run_loop(&mut self, nest: &Loop) {
        let (lower, upper) = (self.natural(&nest.lower), self.index(&nest.upper));
        // An ascending loop prints `i < n - 1` as `i + 1 < n`.
        let moved = if nest.descending {
            0
        } else {
            nest.upper.constant.min(0)
        };
        self.needs_sign |= upper.least - moved < 0 || (nest.descending && nest.step > 1);

        // A bumped pointer is computed even for no iteration, and ends one step after the last.
        self.counters[nest.counter.0] = Range {
            least: lower.least,
            most: upper.most.max(lower.most),
        };
        for (access, _) in nest.bumped_accesses(self.kernel) {
            self.access(access, 0);
        }

        let own_step = (nest.block_size.as_ref()).map_or(nest.step, |size| self.index(size).least);
        if own_step < 1 {
            self.has_negative_length = true;
            return;
        }
        let step = if lower.exact().and(upper.exact()).is_some() {
            own_step
        } else {
            1
        };
        let trips = (upper.most - lower.least + step - 1).max(0) / step;
        let first = if nest.descending {
            upper.most - 1 - (trips - 1) * step
        } else {
            lower.least
        };
        let whole_range = Range {
            least: first,
            most: first + (trips - 1) * step,
        };
        if trips > 0 && self.kernel.purpose == Purpose::Timing {
            self.counters[nest.counter.0] = whole_range;
            let before = std::mem::take(&mut self.assignments);
            let ranges = std::mem::replace(&mut self.counters, self.mean_counters);
            let [start, end] = [&nest.lower, &nest.upper].map(|bound| self.index(bound).middle());
            self.counters = ranges;
            self.mean_counters[nest.counter.0] = Range::point(start.midpoint(end));
            self.block(&nest.body);
            let mean_trips = ((end - start) / own_step).max(1);
            // Capped, so that a deep nest of long loops cannot overflow the count.
            self.assignments =
                before + self.assignments.min(MOST_TIMED_ASSIGNMENTS + 1) * mean_trips;
        } else if trips > 0 && nest.body.iter().all(is_straight) {
            self.counters[nest.counter.0] = whole_range;
            self.assignments += (trips - 1) * nest.body.len() as i64;
            self.block(&nest.body);
        } else {
            for trip in 0..trips {
                if self.is_too_long() {
                    break;
                }
                self.counters[nest.counter.0] = Range::point(first + trip * step);
                self.block(&nest.body);
            }
        }
        self.counters[nest.counter.0] = Range::point(0);
    }

    fn span(&mut self, start: &Access, count: &Index) {
        let count = self.index(count);
        self.has_negative_length |= count.least < 0;
        self.assignments += count.most;
        self.access(start, (count.most - 1).max(0));
    }

    fn place(&mut self, place: &Place) {
        if let Place::Element(access) = place {
            let stored = self.kernel.array(access.array).element;
            self.access(
                access,
                access
                    .view
                    .map_or(0, |view| (view.element.bytes() - 1) / stored.bytes()),
            );
        }
    }

    /// Reaches the element, and `further` more along the last dimension.
    fn access(&mut self, access: &Access, further: i64) {
        for (dimension, subscript) in access.subscripts.iter().enumerate() {
            let Range { least, most } = self.index(subscript);
            let most = most
                + if dimension + 1 == access.subscripts.len() {
                    further
                } else {
                    0
                };
            let reached = &mut self.reached[self.kernel.array(access.array).shape.0][dimension];
            let before = reached.unwrap_or(Range { least, most });
            *reached = Some(Range {
                least: before.least.min(least),
                most: before.most.max(most),
            });
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Read(place) => self.place(place),
            Value::Sixteenths(_) | Value::Alpha => {}
            Value::Index(index) => _ = self.natural(index),
            Value::Unary(_, operand) => self.value(operand),
            Value::Binary(_, left, right) => {
                self.value(left);
                self.value(right);
            }
            Value::Select(condition, then, otherwise) => {
                let holds = self.condition(condition);
                for (branch, taken_if) in [(then, true), (otherwise, false)] {
                    if holds.is_none_or(|holds| holds == taken_if) {
                        self.value(branch);
                    }
                }
            }
        }
    }

    /// Whether it holds, where that is certain.
    fn condition(&mut self, condition: &Condition) -> Option<bool> {
        match condition {
            Condition::Affine(left, relation, right) => {
                let (left, right) = (self.natural(left), self.natural(right));
                let order = left.exact()?.cmp(&right.exact()?);
                Some(match relation {
                    Relation::Less => order.is_lt(),
                    Relation::AtMost => order.is_le(),
                    Relation::Equal => order.is_eq(),
                    Relation::Unequal => order.is_ne(),
                })
            }
            Condition::Less(_, left, right) => {
                self.value(left);
                self.value(right);
                None
            }
            Condition::And(left, right) => self.short_circuit(left, right, false),
            Condition::Or(left, right) => self.short_circuit(left, right, true),
        }
    }

    fn short_circuit(
        &mut self,
        left: &Condition,
        right: &Condition,
        decisive: bool,
    ) -> Option<bool> {
        match self.condition(left) {
            Some(holds) if holds == decisive => Some(decisive),
            Some(_) => self.condition(right),
            None => self.condition(right).filter(|&holds| holds == decisive),
        }
    }

    /// An index whose sign matters. Elsewhere, unsigned arithmetic wraps back to the right value.
    fn natural(&mut self, index: &Index) -> Range {
        let range = self.index(index);
        self.needs_sign |= range.least < 0;
        range
    }

    fn index(&mut self, index: &Index) -> Range {
        let mut sum = Range::point(index.constant);
        for (coefficient, atom) in &index.terms {
            let Range { least, most } = self.atom(atom);
            sum.least += (coefficient * least).min(coefficient * most);
            sum.most += (coefficient * least).max(coefficient * most);
        }
        sum
    }

    fn atom(&mut self, atom: &Atom) -> Range {
        match atom {
            Atom::Counter(counter) => self.counters[counter.0],
            Atom::Size(size) => Range::point(self.sizes[size.0]),
            Atom::Min(a, b) | Atom::Max(a, b) => {
                let pick = if matches!(atom, Atom::Min(..)) {
                    i64::min
                } else {
                    i64::max
                };
                let (a, b) = (self.natural(a), self.natural(b));
                Range {
                    least: pick(a.least, b.least),
                    most: pick(a.most, b.most),
                }
            }
            Atom::Scaled(index, factor) => {
                let (Range { least, most }, factor) = (self.index(index), self.sizes[factor.0]);
                Range {
                    least: least * factor,
                    most: most * factor,
                }
            }
            Atom::Quotient(dividend, divisor) => {
                let Range { least, most } = self.natural(dividend);
                Range {
                    least: least / divisor,
                    most: most / divisor,
                }
            }
            Atom::Remainder(dividend, divisor) => {
                let range = self.natural(dividend);
                let (least, most) = (
                    range.least.clamp(1 - divisor, 0),
                    range.most.clamp(0, divisor - 1),
                );
                range
                    .exact()
                    .map_or(Range { least, most }, |value| Range::point(value % divisor))
            }
            Atom::Data(access, divisor) => {
                self.access(access, 0);
                Range {
                    least: 0,
                    most: divisor - 1,
                }
            }
        }
    }
}

/// Whether it reaches the same arrays on every iteration, so that a loop's range can stand for its counter.
fn is_straight(statement: &Statement) -> bool {
    fn has_select(value: &Value) -> bool {
        match value {
            Value::Select(..) => true,
            Value::Unary(_, operand) => has_select(operand),
            Value::Binary(_, left, right) => has_select(left) || has_select(right),
            Value::Read(_) | Value::Sixteenths(_) | Value::Alpha | Value::Index(_) => false,
        }
    }
    matches!(statement, Statement::Assign(_, value) if !has_select(value))
}
