//! Nests that resemble nothing: random loops around random statements.

use rand::seq::SliceRandom;

use super::builder::Builder;
use crate::nest::index::{
    Atom, Counter, Index, M, N, P, Size, clamp, max, min, quotient, remainder,
};
use crate::nest::tree::{
    Access, Binary, Condition, FIELD_NAMES, Loop, Place, Relation, Statement, Unary, Value, set,
    update,
};
use crate::nest::{ArrayId, Element};

/// The chance of each feature wherever it fits. Most are zero in any one kernel: with all of them at
/// once, nearly every kernel would hold something that keeps the optimizer away.
struct Features {
    uneven_bounds: f64,
    uneven_subscripts: f64,
    division: f64,
    affine_branches: f64,
    data_branches: f64,
    data_indices: f64,
    scalars: f64,
    row_calls: f64,
    roots: f64,
}

struct Generator<'a> {
    b: &'a mut Builder,
    features: Features,
    outputs: Vec<ArrayId>,
    /// Never written, so their floats stay below one.
    inputs: Vec<ArrayId>,
    /// Integers for subscripts and bounds that depend on data.
    keys: ArrayId,
    scalars: Vec<Place>,
    /// The loops around the current statement, each with the size that roughly bounds it.
    loops: Vec<(Counter, Size)>,
    /// Keeps kernels small enough to compile quickly.
    statements_left: i64,
}

pub fn nests(b: &mut Builder) -> Vec<Statement> {
    let mut feature = |share_of_kernels, rate| {
        if b.chance(share_of_kernels) {
            rate
        } else {
            0.0
        }
    };
    let features = Features {
        uneven_bounds: feature(0.6, 0.45),
        uneven_subscripts: feature(0.4, 0.2),
        division: feature(0.15, 0.15),
        affine_branches: feature(0.3, 0.3),
        data_branches: feature(0.2, 0.3),
        data_indices: feature(0.12, 0.12),
        scalars: feature(0.55, 0.35),
        row_calls: feature(0.12, 0.4),
        roots: feature(0.1, 0.3),
    };
    let depth = b.weighted(&[(1, 1), (8, 2), (8, 3), (2, 4)]);
    let arrays = |b: &mut Builder| {
        let ranks: Vec<_> = (0..b.range(1..=3))
            .map(|_| b.pick(&[1, 2, 2, 2, 3]).min(depth))
            .collect();
        ranks
            .into_iter()
            .map(|rank| b.array(rank))
            .collect::<Vec<_>>()
    };
    let (mut outputs, inputs) = (arrays(b), arrays(b));
    if b.chance(0.15) {
        outputs.push(b.scratch_vector());
    }
    let keys = b.array_of(Element::U32, 1);
    let scalars = (0..b.range(1..=3)).map(|_| b.scalar()).collect();
    let (count, statements_left) = (b.pick(&[1, 1, 2, 2, 3]), b.range(2..=7));
    let mut generator = Generator {
        b,
        features,
        outputs,
        inputs,
        keys,
        scalars,
        loops: Vec::new(),
        statements_left,
    };
    (0..count).map(|_| generator.nest(depth)).collect()
}

impl Generator<'_> {
    fn nest(&mut self, depth: usize) -> Statement {
        let (counter, size) = (Counter(self.loops.len()), self.b.pick(&[N, M, P]));
        let (lower, upper) = self.bounds(size);
        self.loops.push((counter, size));
        let body = self.loop_body(depth - 1);
        self.loops.pop();
        let step = if self.b.chance(self.features.uneven_bounds / 4.0) {
            self.b.range(2..=4)
        } else {
            1
        };
        let descending = self.b.chance(self.features.uneven_bounds / 3.0);
        Statement::Loop(Loop {
            step,
            descending,
            ..Loop::new(counter, lower, upper, body)
        })
    }

    fn loop_body(&mut self, depth_left: usize) -> Vec<Statement> {
        let mut body = vec![if depth_left > 0 {
            self.nest(depth_left)
        } else {
            self.array_assignment()
        }];
        while self.statements_left > 0 && self.b.chance(0.45) {
            if depth_left > 0 && self.b.chance(0.4) {
                let depth = self.b.count(1..=depth_left);
                body.push(self.nest(depth));
            } else {
                body.push(self.statement());
            }
        }
        body.shuffle(&mut self.b.rng);
        if self.b.chance(self.features.scalars) {
            body = self.around_a_scalar(body);
        }
        let first_guarded = self.b.count(0..=body.len() - 1);
        if let Some(condition) = self.condition() {
            let then = body.split_off(first_guarded);
            let otherwise = Vec::from_iter(self.b.chance(0.35).then(|| self.statement()));
            body.push(Statement::If(condition, then, otherwise));
        }
        body
    }

    /// Defines a scalar before the block and uses it after: an accumulator, if the block updates it.
    fn around_a_scalar(&mut self, mut block: Vec<Statement>) -> Vec<Statement> {
        let scalar = self.b.pick(&self.scalars);
        if let Some(Statement::Loop(inner)) = block.first_mut() {
            self.loops.push((inner.counter, N));
            let fold = self.b.pick(&[Binary::Add, Binary::Add, Binary::Max]);
            inner.body.push(update(&scalar, fold, self.input_term()));
            self.loops.pop();
        }
        let (start, result) = (self.value(), self.element_of_output());
        [
            vec![set(&scalar, start)],
            block,
            vec![set(&result, &scalar * self.b.weight())],
        ]
        .concat()
    }

    fn bounds(&mut self, size: Size) -> (Index, Index) {
        let margins = (
            Index::from(self.b.pick(&[0, 0, 0, 1, 2])),
            size - self.b.pick(&[0, 0, 0, 1, 2]),
        );
        if self.b.chance(self.features.division) {
            return (
                margins.0,
                quotient(size + self.b.range(0..=2), self.b.range(2..=4)),
            );
        }
        if !self.b.chance(self.features.uneven_bounds) {
            return margins;
        }
        let (lower, upper) = margins;
        let Some(outer) = self.any_counter() else {
            return self.b.pick(&[
                (lower.clone(), min(&upper, M)),
                (lower, 9.into()),
                ((-2).into(), upper),
            ]);
        };
        if self.b.chance(self.features.data_indices) {
            return (lower, self.key(outer.into()));
        }
        let (near, far) = (self.b.range(0..=1), self.b.range(2..=9));
        match self.b.range(0..=8) {
            0 | 1 => (lower, outer + near),
            2 | 3 => (outer + near, upper),
            4 => (lower, upper - outer),
            5 => (max(outer - far, 0), min(outer + far, upper)),
            6 => (outer.into(), outer + far),
            7 => (lower, min(outer * 2 + near, upper)),
            _ => (lower, far.into()),
        }
    }

    fn any_counter(&mut self) -> Option<Counter> {
        (!self.loops.is_empty()).then(|| self.b.pick(&self.loops).0)
    }

    fn key(&mut self, position: Index) -> Index {
        Atom::Data(self.keys.access(vec![position]), self.b.range(2..=12)).into()
    }

    fn condition(&mut self) -> Option<Condition> {
        if self.b.chance(self.features.data_branches) {
            let other = if self.b.chance(0.5) {
                self.read()
            } else {
                self.input_term()
            };
            return Some(Condition::Less(self.b.element, self.read(), other));
        }
        self.b
            .chance(self.features.affine_branches)
            .then(|| match self.b.range(0..=5) {
                0 => self.comparison().and(self.comparison()),
                1 => Condition::Or(Box::new(self.comparison()), Box::new(self.comparison())),
                _ => self.comparison(),
            })
    }

    fn comparison(&mut self) -> Condition {
        let ((first, size), (second, _)) = (self.b.pick(&self.loops), self.b.pick(&self.loops));
        let relation = self.b.pick(&[
            Relation::Less,
            Relation::AtMost,
            Relation::Equal,
            Relation::Unequal,
        ]);
        let small = self.b.range(0..=3);
        match self.b.range(0..=5) {
            0 | 1 if first != second => relation.of(first, second + small),
            2 => relation.of(first + second, size),
            3 => relation.of(remainder(first + small, self.b.range(2..=4)), 1),
            4 => relation.of(self.b.pick(&[N, M, P]), size + small),
            _ => relation.of(small, first),
        }
    }

    fn statement(&mut self) -> Statement {
        if self.b.chance(self.features.row_calls) {
            self.row_operation()
        } else if self.b.chance(self.features.scalars) {
            self.scalar_assignment()
        } else {
            self.array_assignment()
        }
    }

    fn row_operation(&mut self) -> Statement {
        self.statements_left -= 1;
        let (counter, size) = (Counter(self.loops.len()), self.b.pick(&[N, M, P]));
        let (to, from) = (self.b.pick(&self.outputs), self.any_array());
        let [to, from] = [to, from].map(|array| {
            let mut row = self.access(array);
            *row.subscripts.last_mut().expect("an array has a dimension") = counter.into();
            Place::Element(row)
        });
        if self.b.chance(0.4) {
            self.b.clear_row(&to, counter, size)
        } else {
            self.b.copy_row(&to, &from, counter, size)
        }
    }

    fn scalar_assignment(&mut self) -> Statement {
        self.statements_left -= 1;
        let scalar = self.b.pick(&self.scalars);
        match self.b.range(0..=5) {
            0 | 1 => update(
                &scalar,
                self.b.pick(&[Binary::Add, Binary::Min]),
                self.input_term(),
            ),
            2 => set(&scalar, Value::Index(self.b.pick(&self.loops).0.into())),
            3 => set(&scalar, self.b.pick(&self.scalars)),
            _ => set(&scalar, self.value()),
        }
    }

    fn array_assignment(&mut self) -> Statement {
        self.statements_left -= 1;
        let target = self.element_of_output();
        match self.b.range(0..=3) {
            0 => update(
                &target,
                self.b.pick(&[Binary::Add, Binary::Subtract, Binary::Max]),
                self.input_term(),
            ),
            // The result then depends on the order of the updates, even for integers.
            1 | 2 => set(
                &target,
                &target * Value::Sixteenths(7) + self.value() * Value::Sixteenths(9),
            ),
            _ => set(&target, self.value()),
        }
    }

    /// It never grows much past the largest value that it reads, lest all floats end as the same infinity.
    fn value(&mut self) -> Value {
        if let Some(condition) = self.b.chance(0.3).then(|| self.condition()).flatten() {
            return condition.select(self.read(), self.input_term());
        }
        if self.b.chance(self.features.roots) {
            let operand = if self.b.chance(0.9) {
                self.read().unary(Unary::Magnitude)
            } else {
                self.read()
            };
            return operand.unary(Unary::Root);
        }
        match self.b.range(0..=7) {
            0 => self.read(),
            1 => {
                self.b
                    .pick(&[Binary::Min, Binary::Max])
                    .of(self.read(), self.read())
                    + self.input_term()
            }
            2 => self.read() / (self.input_term().unary(Unary::Magnitude) + Value::Sixteenths(17)),
            3 | 4 => self.read() * Value::Sixteenths(7) - self.read() * Value::Sixteenths(9),
            5 => Binary::Difference.of(self.read(), self.input_term()),
            _ => self.read() * self.input_term() + self.input_term(),
        }
    }

    fn input_term(&mut self) -> Value {
        let mut input = || {
            let array = self.b.pick(&self.inputs);
            Place::Element(self.access(array))
        };
        let (first, second) = (input(), input());
        match self.b.range(0..=4) {
            0 | 1 => first * second,
            2 => first * Value::Alpha,
            _ => first.into(),
        }
    }

    fn read(&mut self) -> Value {
        if self.b.chance(self.features.scalars) {
            return self.b.pick(&self.scalars).into();
        }
        let array = self.any_array();
        Place::Element(self.access(array)).into()
    }

    fn any_array(&mut self) -> ArrayId {
        let arrays = if self.b.chance(0.65) {
            &self.outputs
        } else {
            &self.inputs
        };
        self.b.pick(arrays)
    }

    fn element_of_output(&mut self) -> Place {
        let array = self.b.pick(&self.outputs);
        Place::Element(self.access(array))
    }

    /// An array mostly meets the counters in one order, so that its dependences are short and leave
    /// some reorderings legal but not all.
    fn access(&mut self, array: ArrayId) -> Access {
        let mut loops = self.loops.clone();
        if self.b.chance(if self.outputs.contains(&array) {
            0.15
        } else {
            0.6
        }) {
            loops.shuffle(&mut self.b.rng);
        } else {
            loops.rotate_left(array.0 % self.loops.len());
        }
        let subscripts =
            (0..self.b.arrays[array.0].rank).map(|dimension| match loops.get(dimension) {
                Some(&(counter, size)) => self.subscript(counter, size),
                None => Index::from(dimension as i64 % 2),
            });
        Access {
            array,
            subscripts: subscripts.collect(),
            field: self.b.count(0..=FIELD_NAMES.len() - 1),
            view: None,
        }
    }

    fn subscript(&mut self, counter: Counter, size: Size) -> Index {
        let offset = self
            .b
            .weighted(&[(12, 0), (3, -1), (3, 1), (1, -2), (1, 3)]);
        if self.b.chance(self.features.data_indices) {
            return self.key(counter.into());
        }
        if self.b.chance(self.features.division) {
            let divisor = self.b.range(2..=5);
            return self.b.pick(&[
                quotient(counter + offset, divisor),
                remainder(counter + offset, divisor),
            ]);
        }
        if !self.b.chance(self.features.uneven_subscripts) {
            return counter + offset;
        }
        let (other, other_size) = self.b.pick(&self.loops);
        match self.b.range(0..=6) {
            0 => counter * 2 + offset,
            1 => size - 1 - counter,
            2 => counter + other,
            3 => counter + other_size - other,
            4 => clamp(counter + offset, size),
            5 => size - 1,
            _ => offset.abs().into(),
        }
    }
}
