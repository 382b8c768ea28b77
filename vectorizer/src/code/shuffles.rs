//! Moves elements between lanes.

use itertools::Itertools;

use super::{Builder, Op, Value, ValueType};
use crate::operators::Arithmetic;

impl Builder {
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let instruction = &self.program.instructions[vector];
        match instruction.op {
            _ if self.lanes(vector) == 1 => vector,
            Op::Splat => instruction.operands[0],
            Op::Insert(at) if at == lane => instruction.operands[1],
            Op::Insert(_) => self.extract(instruction.operands[0], lane),
            _ => self.value(Op::Extract(lane), &[vector], self.element(vector), 1),
        }
    }

    pub fn insert(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        self.value(
            Op::Insert(lane),
            &[vector, element],
            self.element(vector),
            self.lanes(vector),
        )
    }

    pub fn vector_of(&mut self, scalars: &[Value]) -> Value {
        if let [only] = scalars {
            return *only;
        }
        let empty = self.zeros(ValueType {
            element: self.element(scalars[0]),
            lanes: scalars.len() as u32,
        });
        (scalars.iter().zip(0..)).fold(empty, |vector, (&scalar, lane)| {
            self.insert(vector, scalar, lane)
        })
    }

    pub fn shuffle(&mut self, vectors: &[Value], order: impl IntoIterator<Item = u32>) -> Value {
        let order = order.into_iter().collect_vec();
        let lanes = order.len() as u32;
        if order.iter().copied().eq(0..self.lanes(vectors[0])) {
            return vectors[0];
        }
        self.value(Op::Shuffle(order), vectors, self.element(vectors[0]), lanes)
    }

    pub fn reversed(&mut self, vector: Value) -> Value {
        self.shuffle(&[vector], (0..self.lanes(vector)).rev())
    }

    /// All lanes joined by `operator`, in any order.
    pub fn reduced(&mut self, operator: Arithmetic, vector: Value) -> Value {
        let [low, high] = match self.lanes(vector) / 2 {
            0 => return vector,
            1 => [0, 1].map(|lane| self.extract(vector, lane)),
            half => [0, half].map(|start| self.shuffle(&[vector], start..start + half)),
        };
        let joined = self.binary(operator, low, high);
        self.reduced(operator, joined)
    }

    /// The `vectors` have one length, and their number is a power of two.
    pub fn concatenation(&mut self, vectors: &[Value]) -> Value {
        if let [only] = vectors {
            return *only;
        }
        let (low, high) = vectors.split_at(vectors.len() / 2);
        let halves = [self.concatenation(low), self.concatenation(high)];
        self.shuffle(&halves, 0..2 * self.lanes(halves[0]))
    }

    /// Field number `field` of `lanes` structures that lie in `vector`, `stride` elements apart.
    pub fn field(&mut self, vector: Value, field: u32, stride: u32, lanes: u32) -> Value {
        self.shuffle(&[vector], field_order(field, stride, lanes))
    }

    /// Whether `value` is some of the lanes of a longer vector.
    pub fn has_left_gaps(&self, value: Value) -> bool {
        let instruction = &self.program.instructions[value];
        matches!(instruction.op, Op::Shuffle(_))
            && matches!(instruction.operands[..], [whole] if self.lanes(whole) > self.lanes(value))
    }

    /// The structures whose fields these are, one after another.
    pub fn interleaved(&mut self, fields: &[Value]) -> Value {
        let (count, lanes) = (fields.len() as u32, self.lanes(fields[0]));
        // A structure that is copied whole need not be taken apart.
        let sources = fields.iter().zip(0..).map(|(&value, field)| {
            let instruction = &self.program.instructions[value];
            let is_field =
                instruction.op == Op::Shuffle(field_order(field, count, lanes).collect());
            instruction
                .operands
                .first()
                .copied()
                .filter(|&whole| is_field && self.lanes(whole) == count * lanes)
        });
        if let Ok(Some(whole)) = sources.into_iter().all_equal_value() {
            return whole;
        }
        let padded = fields
            .iter()
            .copied()
            .cycle()
            .take(fields.len().next_power_of_two());
        let all = self.concatenation(&padded.collect_vec());
        self.shuffle(
            &[all],
            (0..count * lanes).map(|at| at % count * lanes + at / count),
        )
    }

    /// Takes the `rows`, of which there are a power of two, for square matrices side by side, and transposes each.
    /// Every round interleaves two rows within their blocks, which is one instruction on any target.
    pub fn transposed(&mut self, mut rows: Vec<Value>) -> Vec<Value> {
        let (side, lanes) = (rows.len() as u32, self.lanes(rows[0]));
        for _ in 0..side.ilog2() {
            let (upper, lower) = rows.split_at(rows.len() / 2);
            let halves = upper.iter().zip(lower).cartesian_product([0, side / 2]);
            let zipped = halves.map(|((&a, &b), half)| {
                let order =
                    (0..lanes).map(|at| at / side * side + half + at % side / 2 + at % 2 * lanes);
                self.shuffle(&[a, b], order)
            });
            rows = zipped.collect();
        }
        rows
    }
}

fn field_order(field: u32, stride: u32, lanes: u32) -> impl Iterator<Item = u32> {
    (0..lanes).map(move |lane| lane * stride + field)
}
