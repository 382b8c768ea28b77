//! Declares a kernel's arrays and scalars in a random style, and makes the small choices of generators.

use std::ops::RangeInclusive;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::nest::index::{Counter, Index, Size};
use crate::nest::tree::{Access, Binary, Place, Statement, Value, set, up, update};
use crate::nest::{Array, ArrayId, Element, Scalar, ScalarId, Sizes, Storage};

pub struct Builder {
    pub rng: ChaCha8Rng,
    pub arrays: Vec<Array>,
    pub scalars: Vec<Scalar>,
    /// Most data has this type and this storage, as in a real program.
    pub element: Element,
    /// The values that calls give to `p`, where it is a step or a short extent. None where it is a size like the others.
    pub likely_p: &'static [i64],
    storage: Storage,
    variety: Variety,
}

/// How far a kernel's data strays from one usual type.
#[derive(Clone, Copy, Default)]
pub struct Variety {
    /// Arrays often differ in width, and floats meet integers.
    pub mixed: bool,
    pub unusual: bool,
    pub views: bool,
}

const STORAGES: [(u32, Storage); 9] = [
    (30, Storage::VariableLength),
    (20, Storage::Flat),
    (14, Storage::Fixed),
    (10, Storage::Leading),
    (10, Storage::Global),
    (5, Storage::Rows),
    (4, Storage::View),
    (4, Storage::Records),
    (3, Storage::GlobalPointer),
];

const ELEMENTS: [(u32, Element); 6] = [
    (8, Element::F64),
    (5, Element::F32),
    (4, Element::U32),
    (2, Element::U64),
    (1, Element::U16),
    (1, Element::U8),
];

const UNUSUAL_ELEMENTS: [(u32, Element); 10] = [
    (2, Element::Bool),
    (1, Element::I8),
    (1, Element::I16),
    (3, Element::U128),
    (1, Element::U7),
    (1, Element::U24),
    (1, Element::U37),
    (1, Element::U100),
    (3, Element::F16),
    (3, Element::F80),
];

impl Builder {
    pub fn new(rng: ChaCha8Rng, variety: Variety) -> Self {
        let mut b = Self {
            rng,
            arrays: Vec::new(),
            scalars: Vec::new(),
            element: Element::F64,
            likely_p: &[],
            storage: Storage::Flat,
            variety,
        };
        b.element = b.any_element();
        b.storage = b.weighted(&STORAGES);
        b
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn range(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.rng.random_range(range)
    }

    pub fn count(&mut self, range: RangeInclusive<usize>) -> usize {
        self.rng.random_range(range)
    }

    pub fn sizes(&mut self, range: RangeInclusive<i64>) -> Sizes {
        std::array::from_fn(|_| self.range(range.clone()))
    }

    pub fn pick<Choice: Clone>(&mut self, choices: &[Choice]) -> Choice {
        choices
            .choose(&mut self.rng)
            .expect("there is a choice")
            .clone()
    }

    pub fn weighted<Choice: Clone>(&mut self, choices: &[(u32, Choice)]) -> Choice {
        choices
            .choose_weighted(&mut self.rng, |choice| choice.0)
            .expect("there is a choice")
            .1
            .clone()
    }

    /// A constant between zero and one.
    pub fn weight(&mut self) -> Value {
        Value::Sixteenths(self.rng.random_range(1..16))
    }

    fn any_element(&mut self) -> Element {
        let is_unusual = self.variety.unusual && (!self.variety.mixed || self.chance(0.6));
        self.weighted(if is_unusual {
            &UNUSUAL_ELEMENTS
        } else {
            &ELEMENTS
        })
    }

    pub fn array(&mut self, rank: usize) -> ArrayId {
        let other = self.any_element();
        let is_alike = other.is_float() == self.element.is_float();
        let mixes = match (self.variety.mixed, is_alike) {
            (true, true) => self.chance(0.9),
            (true, false) => self.chance(0.4),
            (false, _) => is_alike && self.chance(0.15),
        };
        self.array_of(if mixes { other } else { self.element }, rank)
    }

    pub fn array_of(&mut self, element: Element, rank: usize) -> ArrayId {
        let storage = match if self.chance(0.1) {
            self.weighted(&STORAGES)
        } else if rank == 3 && self.chance(0.1) {
            // Few arrays have three dimensions, so tables of tables would be too rare.
            Storage::Rows
        } else {
            self.storage
        } {
            Storage::Rows if !(2..=3).contains(&rank) => Storage::Flat,
            // Strided vectors are much rarer than leading dimensions.
            Storage::Leading if rank == 1 && self.chance(0.7) => Storage::Flat,
            storage => storage,
        };
        let id = ArrayId(self.arrays.len());
        self.arrays.push(Array {
            element,
            rank,
            storage,
            dominant: false,
            shape: id,
        });
        id
    }

    pub fn dominant_matrix(&mut self) -> ArrayId {
        let id = self.array(2);
        self.arrays[id.0].dominant = true;
        id
    }

    /// A vector that is often local to the kernel.
    pub fn scratch_vector(&mut self) -> ArrayId {
        let id = self.array(1);
        if self.chance(0.5) {
            self.arrays[id.0].storage = Storage::Local;
        }
        id
    }

    /// An array that can be swapped with `array`.
    pub fn twin(&mut self, array: ArrayId) -> ArrayId {
        let original = &mut self.arrays[array.0];
        if !original.storage.is_pointer() {
            original.storage = Storage::Flat;
        }
        self.arrays.push(self.arrays[array.0].clone());
        ArrayId(self.arrays.len() - 1)
    }

    pub fn scalar(&mut self) -> Place {
        let element = if self.chance(0.9) {
            self.element.promoted()
        } else {
            self.element
        };
        let escapes = self.chance(0.15);
        self.scalars.push(Scalar { element, escapes });
        Place::Scalar(ScalarId(self.scalars.len() - 1))
    }

    /// Zeroes the elements that `place` names as `counter`, its last subscript, goes up to `size`.
    pub fn clear_row(&mut self, place: &Place, counter: Counter, size: Size) -> Statement {
        match self.row_start(place, counter) {
            Some(start) if self.chance(0.5) => Statement::Clear {
                start,
                count: size.into(),
            },
            _ => up(counter, 0, size, vec![set(place, Value::Sixteenths(0))]),
        }
    }

    pub fn copy_row(
        &mut self,
        to: &Place,
        from: &Place,
        counter: Counter,
        size: Size,
    ) -> Statement {
        if let (Some(to), Some(from)) = (self.row_start(to, counter), self.row_start(from, counter))
            && self.arrays[to.array.0].element == self.arrays[from.array.0].element
            && self.chance(0.5)
        {
            return Statement::Copy {
                to,
                from,
                count: size.into(),
            };
        }
        up(counter, 0, size, vec![set(to, from)])
    }

    /// The start of the row that `counter` walks, if its elements lie side by side.
    fn row_start(&self, place: &Place, counter: Counter) -> Option<Access> {
        let mut start = place.access()?.clone();
        let last = std::mem::take(start.subscripts.last_mut()?);
        (last == Index::from(counter) && self.arrays[start.array.0].storage != Storage::Records)
            .then_some(start)
    }

    /// Folds `term` into `target` over a loop: in memory, or through a scalar.
    pub fn reduce(
        &mut self,
        target: &Place,
        operation: Binary,
        term: Value,
        over: impl FnOnce(Vec<Statement>) -> Statement,
    ) -> Vec<Statement> {
        if self.chance(0.5) {
            return vec![over(vec![update(target, operation, term)])];
        }
        let total = self.scalar();
        vec![
            set(&total, target),
            over(vec![update(&total, operation, term)]),
            set(target, &total),
        ]
    }
}

/// Wraps `body` in loops over `(counter, lower, upper)`, the first outermost.
pub fn nest(loops: &[(Counter, Index, Index)], body: Vec<Statement>) -> Vec<Statement> {
    loops
        .iter()
        .rev()
        .fold(body, |body, (counter, lower, upper)| {
            vec![up(*counter, lower, upper, body)]
        })
}

/// The bounds of a loop from zero to `upper`.
pub fn whole(counter: Counter, upper: impl Into<Index>) -> (Counter, Index, Index) {
    (counter, 0.into(), upper.into())
}
