//! Makes a finished body reach some of its arrays through a second type.
//!
//! C leaves the bits of a computed NaN open, so they must never be seen as an integer. Hence only
//! integers are written through a view, and floats are viewed only where nothing writes them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::builder::Builder;
use crate::nest::tree::{Binary, Place, Statement, Value, View};
use crate::nest::{ArrayId, Element, Storage};

const VIEW_TYPES: [Element; 9] = [
    Element::U8,
    Element::U8,
    Element::I8,
    Element::U16,
    Element::I16,
    Element::U32,
    Element::U64,
    Element::F32,
    Element::F64,
];
const SHARE_OF_READS: f64 = 0.4;
const SHARE_OF_WRITES: f64 = 0.08;

struct Viewer<'a> {
    b: &'a mut Builder,
    written: BTreeSet<ArrayId>,
    viewed_floats: BTreeSet<ArrayId>,
}

/// Returns the arrays that must not overlap another, lest they be written that way.
pub fn apply(b: &mut Builder, body: &mut [Statement]) -> BTreeSet<ArrayId> {
    let mut viewer = Viewer {
        b,
        written: body.iter().flat_map(written_arrays).collect(),
        viewed_floats: BTreeSet::new(),
    };
    viewer.block(body);
    viewer.viewed_floats
}

fn written_arrays(statement: &Statement) -> Vec<ArrayId> {
    match statement {
        Statement::Assign(place, _) => place
            .access()
            .map(|access| access.array)
            .into_iter()
            .collect(),
        Statement::Loop(nest) => nest.body.iter().flat_map(written_arrays).collect(),
        Statement::If(_, then, otherwise) => then
            .iter()
            .chain(otherwise)
            .flat_map(written_arrays)
            .collect(),
        Statement::Assert(_) => Vec::new(),
        Statement::Swap(first, second) => vec![*first, *second],
        Statement::Clear { start: to, .. } | Statement::Copy { to, .. } => vec![to.array],
    }
}

impl Viewer<'_> {
    fn block(&mut self, block: &mut [Statement]) {
        for statement in block {
            match statement {
                Statement::Loop(nest) => self.block(&mut nest.body),
                Statement::If(_, then, otherwise) => {
                    self.block(then);
                    self.block(otherwise);
                }
                Statement::Assign(place, value) => {
                    let target = place.access().map(|access| access.array);
                    self.value(value, target);
                    if self.b.chance(SHARE_OF_WRITES)
                        && let Some(viewed) = self.view_of(place, |element| !element.is_float())
                    {
                        *place = viewed;
                    }
                }
                _ => {}
            }
        }
    }

    /// Reads of the `target` array mostly stay as they are, so that a sum remains one.
    fn value(&mut self, value: &mut Value, target: Option<ArrayId>) {
        match value {
            Value::Read(place) => {
                let is_target = place
                    .access()
                    .is_some_and(|access| Some(access.array) == target);
                if self.b.chance(if is_target {
                    SHARE_OF_WRITES
                } else {
                    SHARE_OF_READS
                }) && let Some(viewed) = self.view_of(place, |_| true)
                {
                    // Mostly both types meet in one statement, where they are easiest to confuse.
                    *value = match self.b.range(0..=4) {
                        0 => viewed.into(),
                        1 | 2 => Binary::Add.of(viewed, &*place),
                        _ => Binary::Subtract.of(&*place, viewed),
                    };
                }
            }
            Value::Unary(_, operand) => self.value(operand, target),
            Value::Binary(_, left, right) | Value::Select(_, left, right) => {
                self.value(left, target);
                self.value(right, target);
            }
            Value::Sixteenths(_) | Value::Alpha | Value::Index(_) => {}
        }
    }

    fn view_of(&mut self, place: &Place, is_allowed: fn(Element) -> bool) -> Option<Place> {
        let mut access = place.access()?.clone();
        let array = &self.b.arrays[access.array.0];
        let stored = array.element;
        if !stored.is_dense() || (stored.is_float() && self.written.contains(&access.array)) {
            return None;
        }
        // A wider view takes in the next elements of the row. In a record, other members follow.
        let may_widen = array.storage != Storage::Records && self.b.chance(0.3);
        let fits = |&element: &Element| {
            element != stored
                && is_allowed(element)
                && (may_widen || element.bytes() <= stored.bytes())
        };
        let choices = VIEW_TYPES.into_iter().filter(fits).collect_vec();
        let element = (!choices.is_empty()).then(|| self.b.pick(&choices))?;
        let parts = (stored.bytes() / element.bytes()).max(1);
        let part = if self.b.chance(0.7) {
            0
        } else {
            self.b.range(0..=parts - 1)
        };
        access.view = Some(View {
            element,
            offset: part * element.bytes(),
        });
        self.viewed_floats
            .extend(stored.is_float().then_some(access.array));
        Some(Place::Element(access))
    }
}
