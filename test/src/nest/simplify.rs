//! The ways in which a kernel can be made one step simpler.

use super::index::{Atom, Index};
use super::tree::{Access, Condition, Loop, Place, Statement, Value};
use super::{IndexType, Kernel, Purpose, SizeSource, Storage};

/// Collects changed copies of one tree.
struct Variants<'a, Tree> {
    original: &'a Tree,
    found: Vec<Tree>,
}

impl<'a, Tree: Clone> Variants<'a, Tree> {
    fn of(original: &'a Tree) -> Self {
        Self {
            original,
            found: Vec::new(),
        }
    }

    fn edit_if(&mut self, applies: bool, edit: impl FnOnce(&mut Tree)) {
        if applies {
            let mut copy = self.original.clone();
            edit(&mut copy);
            self.found.push(copy);
        }
    }

    /// One copy for each of `parts`.
    fn replace<Part>(&mut self, parts: Vec<Part>, put: impl Fn(&mut Tree, Part)) {
        for part in parts {
            self.edit_if(true, |tree| put(tree, part));
        }
    }
}

impl Kernel {
    pub(super) fn simpler(&self) -> Vec<Self> {
        let mut variants = Variants::of(self);
        for call in &self.calls {
            variants.edit_if(self.calls.len() > 1, |kernel| {
                kernel.calls = vec![call.clone()]
            });
        }
        variants.replace(simpler_block(&self.body), |kernel, body| kernel.body = body);
        variants.edit_if(self.restrict, |kernel| kernel.restrict = false);
        variants.edit_if(self.index_type != IndexType::Long, |kernel| {
            kernel.index_type = IndexType::Long
        });
        variants.edit_if(self.size_source != SizeSource::Parameters, |kernel| {
            kernel.size_source = SizeSource::Parameters;
        });
        for array in &self.arrays {
            variants.edit_if(array.storage != Storage::VariableLength, |kernel| {
                let twins = kernel
                    .arrays
                    .iter_mut()
                    .filter(|twin| twin.shape == array.shape);
                twins.for_each(|twin| twin.storage = Storage::VariableLength);
            });
        }
        for (id, scalar) in self.scalars.iter().enumerate() {
            variants.edit_if(scalar.escapes, |kernel| kernel.scalars[id].escapes = false);
        }
        // A timed call keeps its sizes: at others it would be slow for other reasons.
        for (id, call) in self
            .calls
            .iter()
            .enumerate()
            .filter(|_| self.purpose == Purpose::Checking)
        {
            variants.edit_if(self.calls.len() > 2, |kernel| _ = kernel.calls.remove(id));
            variants.edit_if(call.overlap.is_some(), |kernel| {
                kernel.calls[id].overlap = None
            });
            variants.edit_if(call.slack != 0, |kernel| kernel.calls[id].slack = 0);
            for (which, size) in call.sizes.into_iter().enumerate() {
                let smaller = [1, size / 2, size - 1]
                    .into_iter()
                    .filter(|smaller| (1..size).contains(smaller));
                variants.replace(smaller.collect(), |kernel, smaller| {
                    kernel.calls[id].sizes[which] = smaller
                });
            }
        }
        variants.found
    }
}

fn simpler_block(block: &[Statement]) -> Vec<Vec<Statement>> {
    let with = |position: usize, replacement: &[Statement]| {
        [&block[..position], replacement, &block[position + 1..]].concat()
    };
    let mut blocks: Vec<_> = (0..block.len())
        .map(|position| with(position, &[]))
        .collect();
    for (position, statement) in block.iter().enumerate() {
        match statement {
            Statement::Loop(nest) => blocks.push(with(position, &nest.body)),
            Statement::If(_, then, otherwise) => {
                blocks.extend([with(position, then), with(position, otherwise)])
            }
            _ => {}
        }
        blocks.extend(
            simpler_statement(statement)
                .into_iter()
                .map(|simpler| with(position, &[simpler])),
        );
    }
    blocks
}

/// Rebuilds a node of two parts, with either of them simpler.
fn either<A: Clone, B: Clone, Node>(
    (first, simpler_firsts): (&A, Vec<A>),
    (second, simpler_seconds): (&B, Vec<B>),
    rebuild: impl Fn(A, B) -> Node,
) -> Vec<Node> {
    let firsts = simpler_firsts
        .into_iter()
        .map(|first| (first, second.clone()));
    let seconds = simpler_seconds
        .into_iter()
        .map(|second| (first.clone(), second));
    firsts
        .chain(seconds)
        .map(|(first, second)| rebuild(first, second))
        .collect()
}

fn simpler_statement(statement: &Statement) -> Vec<Statement> {
    match statement {
        Statement::Assign(place, value) => either(
            (value, simpler_value(value)),
            (place, simpler_place(place)),
            |value, place| Statement::Assign(place, value),
        ),
        Statement::Loop(nest) => simpler_loop(nest)
            .into_iter()
            .map(Statement::Loop)
            .collect(),
        Statement::If(condition, then, otherwise) => {
            let branches = either(
                (then, simpler_block(then)),
                (otherwise, simpler_block(otherwise)),
                |a, b| (a, b),
            );
            either(
                (&(then.clone(), otherwise.clone()), branches),
                (condition, simpler_condition(condition)),
                |(then, otherwise), condition| Statement::If(condition, then, otherwise),
            )
        }
        Statement::Assert(condition) => simpler_condition(condition)
            .into_iter()
            .map(Statement::Assert)
            .collect(),
        Statement::Swap(..) | Statement::Clear { .. } | Statement::Copy { .. } => Vec::new(),
    }
}

fn simpler_loop(nest: &Loop) -> Vec<Loop> {
    let mut variants = Variants::of(nest);
    variants.replace(simpler_block(&nest.body), |nest, body| nest.body = body);
    variants.edit_if(nest.step != 1, |nest| nest.step = 1);
    variants.edit_if(nest.block_size.is_some(), |nest| nest.block_size = None);
    variants.edit_if(nest.takes_chunks, |nest| nest.takes_chunks = false);
    variants.edit_if(nest.declares.is_some(), |nest| nest.declares = None);
    variants.edit_if(nest.descending, |nest| nest.descending = false);
    variants.edit_if(nest.bumps_pointers, |nest| nest.bumps_pointers = false);
    variants.replace(simpler_index(&nest.lower), |nest, lower| nest.lower = lower);
    variants.replace(simpler_index(&nest.upper), |nest, upper| nest.upper = upper);
    variants.found
}

fn simpler_value(value: &Value) -> Vec<Value> {
    match value {
        Value::Sixteenths(_) => Vec::new(),
        Value::Alpha | Value::Index(_) => vec![Value::Sixteenths(5)],
        Value::Read(place) => [Value::Sixteenths(5)]
            .into_iter()
            .chain(simpler_place(place).into_iter().map(Value::Read))
            .collect(),
        Value::Unary(operation, operand) => {
            let inner = simpler_value(operand)
                .into_iter()
                .map(|operand| operand.unary(*operation));
            [(**operand).clone()].into_iter().chain(inner).collect()
        }
        Value::Binary(operation, left, right) => {
            simpler_pair(&**left, right, simpler_value, |a, b| operation.of(a, b))
        }
        Value::Select(condition, then, otherwise) => {
            let mut values = simpler_pair(&**then, otherwise, simpler_value, |a, b| {
                condition.clone().select(a, b)
            });
            let select =
                |condition| Value::Select(Box::new(condition), then.clone(), otherwise.clone());
            values.extend(simpler_condition(condition).into_iter().map(select));
            values
        }
    }
}

/// Either operand alone, then the node with either operand simpler.
fn simpler_pair<Node: Clone>(
    left: &Node,
    right: &Node,
    simpler: fn(&Node) -> Vec<Node>,
    rebuild: impl Fn(Node, Node) -> Node,
) -> Vec<Node> {
    let mut nodes = vec![left.clone(), right.clone()];
    nodes.extend(either(
        (left, simpler(left)),
        (right, simpler(right)),
        rebuild,
    ));
    nodes
}

fn simpler_condition(condition: &Condition) -> Vec<Condition> {
    match condition {
        Condition::Affine(left, relation, right) => either(
            (left, simpler_index(left)),
            (right, simpler_index(right)),
            |a, b| relation.of(a, b),
        ),
        Condition::Less(element, left, right) => {
            let less = |a, b| Condition::Less(*element, a, b);
            either(
                (left, simpler_value(left)),
                (right, simpler_value(right)),
                less,
            )
        }
        Condition::And(left, right) => {
            simpler_pair(&**left, &**right, simpler_condition, Condition::and)
        }
        Condition::Or(left, right) => simpler_pair(&**left, &**right, simpler_condition, |a, b| {
            Condition::Or(Box::new(a), Box::new(b))
        }),
    }
}

fn simpler_place(place: &Place) -> Vec<Place> {
    let Place::Element(access) = place else {
        return Vec::new();
    };
    let mut variants = Variants::<Access>::of(access);
    variants.edit_if(access.view.is_some(), |access| access.view = None);
    for (dimension, subscript) in access.subscripts.iter().enumerate() {
        variants.replace(simpler_index(subscript), |access, simpler| {
            access.subscripts[dimension] = simpler
        });
    }
    variants.found.into_iter().map(Place::Element).collect()
}

fn simpler_index(index: &Index) -> Vec<Index> {
    let mut indices = Vec::new();
    for (coefficient, atom) in &index.terms {
        let rest = index - Index::from(atom.clone()) * *coefficient;
        indices.push(rest.clone());
        match atom {
            Atom::Min(a, b) | Atom::Max(a, b) => {
                indices.extend([a, b].map(|side| &rest + side * *coefficient))
            }
            Atom::Scaled(dividend, _)
            | Atom::Quotient(dividend, _)
            | Atom::Remainder(dividend, _) => {
                indices.push(&rest + dividend * *coefficient);
            }
            Atom::Counter(_) | Atom::Size(_) | Atom::Data(..) => {}
        }
    }
    indices.extend((index.constant != 0).then(|| index - index.constant));
    indices
}
