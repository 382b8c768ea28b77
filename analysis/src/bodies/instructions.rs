//! The nodes of single instructions, and of the values from before the loop.

use llvm::{BlockId, Comparison, Function, Opcode, ValueId, ValueType};
use lory_scop::Type;
use lory_vectorizer::graph::{Access, NodeId, Op, POINTER, Site};
use lory_vectorizer::operators::{Arithmetic, Cast, Predicate, Signedness};

use super::Converter;
use super::borders::Borders;
use crate::operations::{ir_value, model_type};
use crate::screen::{Role, role};
use crate::{Reason, Rejection};

/// How far the computation of a value from before the loop is followed, to find what addresses have in common.
const MAX_DEFINITION_DEPTH: usize = 10;
/// A `memcpy` or a `memset` to zero of up to so many words is taken as the fields of a structure.
const MAX_COPIED_WORDS: i64 = 32;

/// Rejects a block with an instruction that the graph cannot represent.
pub(super) fn screen(function: &Function, block: BlockId) -> Result<(), Rejection> {
    for &value in &function[block].instructions {
        let info = &function[value];
        let is_plain = |&value: &ValueId| !matches!(function[value].ty, ValueType::Other { .. });
        let moves = |value: ValueId| model_type(function, value).packs_into_vectors();
        let is_supported = match (role(function, value)?, &info.opcode) {
            (Role::Marker, _) => continue,
            (Role::Load, _) => moves(value),
            (Role::Store, _) => moves(info.operands[0]),
            (Role::Fill, _) => {
                info.operands
                    .get(1)
                    .is_some_and(|&byte| function[byte].constant() == Some(0))
                    && words(function, value).is_some()
            }
            (Role::Copy, _) => words(function, value).is_some(),
            (Role::Call, Opcode::Call(call)) => {
                !(call.reads_arguments
                    || call.writes_arguments
                    || call.reads_other
                    || call.writes_other)
            }
            (_, opcode) => info.ty != ValueType::Void || !matches!(opcode, Opcode::Call(_)),
        };
        if !(is_supported && is_plain(&value) && info.operands.iter().all(is_plain)) {
            return Err(Reason::UnsupportedInstruction.at(value));
        }
    }
    Ok(())
}

/// The size and the number of the words that a short `memcpy` or `memset` moves.
fn words(function: &Function, call: ValueId) -> Option<(i64, i64)> {
    // A pointer into another address space is of neither type.
    let is_plain = |&operand: &ValueId| {
        matches!(
            function[operand].ty,
            ValueType::Pointer { .. } | ValueType::Int(_)
        )
    };
    if !function[call].operands.iter().all(is_plain) {
        return None;
    }
    let bytes = function[function[call].operands[2]]
        .constant()
        .filter(|&bytes| bytes > 0)?;
    let size = 1 << bytes.trailing_zeros().min(3);
    Some((size, bytes / size)).filter(|&(_, count)| count <= MAX_COPIED_WORDS)
}

fn arithmetic(function: &Function, value: ValueId) -> Option<Arithmetic> {
    let info = &function[value];
    Some(match (&info.opcode, info.callee()) {
        (Opcode::Or, _) if info.flags.disjoint => Arithmetic::Add,
        (Opcode::Add, _) => Arithmetic::Add,
        (Opcode::Sub, _) => Arithmetic::Sub,
        (Opcode::Mul, _) => Arithmetic::Mul,
        (Opcode::Shl, _) => Arithmetic::Shl,
        (Opcode::LShr, _) => Arithmetic::LShr,
        (Opcode::AShr, _) => Arithmetic::AShr,
        (Opcode::SDiv, _) => Arithmetic::SDiv,
        (Opcode::UDiv, _) => Arithmetic::UDiv,
        (Opcode::SRem, _) => Arithmetic::SRem,
        (Opcode::URem, _) => Arithmetic::URem,
        (Opcode::And, _) => Arithmetic::And,
        (Opcode::Or, _) => Arithmetic::Or,
        (Opcode::Xor, _) => Arithmetic::Xor,
        (_, "llvm.smin") => Arithmetic::SMin,
        (_, "llvm.smax") => Arithmetic::SMax,
        (_, "llvm.umin") => Arithmetic::UMin,
        (_, "llvm.umax") => Arithmetic::UMax,
        _ => return None,
    })
}

impl Converter<'_> {
    pub(super) fn is_in_loop(&self, value: ValueId) -> bool {
        (self.function[value].block)
            .is_some_and(|block| self.function.loop_contains(self.root, block))
    }

    /// Adds a node at the next position. Positions are even, so that the vectorizer can sink a store between two nodes.
    pub(super) fn add(&mut self, op: Op, ty: Type, operands: Vec<NodeId>) -> NodeId {
        self.site.position += 2;
        self.graph.add(op, ty, operands, self.site)
    }

    pub(super) fn integer(
        &mut self,
        operator: Arithmetic,
        no_signed_wrap: bool,
        a: NodeId,
        b: NodeId,
    ) -> NodeId {
        let op = Op::Integer {
            operator,
            no_signed_wrap,
        };
        self.add(op, self.graph[a].ty, vec![a, b])
    }

    pub(super) fn value(&mut self, value: ValueId) -> NodeId {
        self.operand(value, 0)
    }

    /// `depth` counts the values from before the loop that have led here.
    fn operand(&mut self, value: ValueId, depth: usize) -> NodeId {
        let (info, ty) = (&self.function[value], model_type(self.function, value));
        if let Some(block) = info.block.filter(|_| self.is_in_loop(value)) {
            return self.after_loops(self.values[&value], block);
        } else if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let node = match info.opcode {
            Opcode::ConstantInt(constant) => self.graph.constant(ty, constant),
            Opcode::ConstantFloat { .. } => {
                self.graph
                    .invariant(Op::Literal(ir_value(value)), ty, Vec::new())
            }
            _ => {
                let is_followed = depth < MAX_DEFINITION_DEPTH && self.is_polynomial(value);
                let definition = is_followed
                    .then(|| self.understood(value, depth + 1))
                    .flatten();
                (self.graph).add(
                    Op::Input(ir_value(value)),
                    ty,
                    Vec::from_iter(definition),
                    Site::default(),
                )
            }
        };
        self.define(value, node);
        node
    }

    fn define(&mut self, value: ValueId, node: NodeId) {
        self.values.insert(value, node);
        if matches!(self.graph[node].op, Op::Compare(_) | Op::Input(_)) {
            let (host, function, root) = (self.host, self.function, self.root);
            let borders = Borders {
                host,
                function,
                root,
            };
            let outcome = borders.in_interior(value);
            (self.graph.in_interior).extend(outcome.map(|outcome| (node, outcome)));
        }
    }

    fn is_polynomial(&self, value: ValueId) -> bool {
        use Arithmetic::{Add, Mul, Shl, Sub};
        let info = &self.function[value];
        let is_narrow = |&value: &ValueId| {
            matches!(
                self.function[value].ty,
                ValueType::Int(2..=64) | ValueType::Pointer { .. }
            )
        };
        let is_one = matches!(
            info.opcode,
            Opcode::Address { .. } | Opcode::SExt | Opcode::ZExt | Opcode::Trunc
        ) || matches!(
            arithmetic(self.function, value),
            Some(Add | Sub | Mul | Shl)
        );
        // A value of an earlier loop is not looked through: that loop's plan has already fixed its live-out values.
        let loop_of_value = info
            .block
            .and_then(|block| self.function[block].innermost_loop);
        let header = self.function[self.root].header;
        let is_in_sight = loop_of_value.is_none_or(|id| self.function.loop_contains(id, header));
        is_one && is_in_sight && is_narrow(&value) && info.operands.iter().all(is_narrow)
    }

    pub(super) fn convert_instruction(&mut self, value: ValueId) {
        let (function, ty) = (self.function, model_type(self.function, value));
        let info = &function[value];
        let access = |align, is_always_readable| Access {
            instruction: ir_value(value),
            align,
            is_always_readable,
        };
        if info.opcode == Opcode::Select {
            self.guard_costly_sides(value);
        }
        self.guard_second_test(value);
        let node = match (role(function, value), &info.opcode) {
            (Ok(Role::Marker), _) => return,
            (Ok(Role::Fill | Role::Copy), _) => return self.copy_words(value, access(1, false)),
            (_, &Opcode::Load { align }) => {
                let address = self.value(info.operands[0]);
                let is_readable = self.graph[address].is_invariant()
                    && self.is_always_readable(info.operands[0], ty.bytes());
                self.add(Op::Load(access(align, is_readable)), ty, vec![address])
            }
            (_, &Opcode::Store { align }) => {
                let [stored, address] = [0, 1].map(|at| self.value(info.operands[at]));
                self.add(
                    Op::Store(access(align, false)),
                    self.graph[stored].ty,
                    vec![address, stored],
                )
            }
            _ => self.understood(value, 0).unwrap_or_else(|| {
                let operation = self.operations.intern(function, value, value);
                let known = self.graph.operations.len();
                self.graph
                    .operations
                    .extend_from_slice(&self.operations.list[known..]);
                self.graph.is_fast_math |= info.flags.reassociable;
                let operands = info
                    .operands
                    .iter()
                    .map(|&operand| self.value(operand))
                    .collect();
                self.add(Op::Apply(operation), ty, operands)
            }),
        };
        self.define(value, node);
    }

    fn is_always_readable(&self, pointer: ValueId, bytes: u32) -> bool {
        let mut entries = self.function.entries(self.root);
        !self.is_in_loop(pointer)
            && entries.all(|entry| self.host.is_readable(self.function, pointer, bytes, entry))
    }

    /// All loads come before the first store, as a `memmove` needs.
    fn copy_words(&mut self, call: ValueId, access: Access) {
        let (size, count) = words(self.function, call).expect("it has been screened");
        let ty = Type::Int(8 * size as u32);
        let [to, from] = [0, 1].map(|at| self.value(self.function[call].operands[at]));
        let word = |this: &mut Self, base, index: i64| {
            let bytes = this.graph.constant(Type::INDEX, index * size);
            this.add(Op::Offset, POINTER, vec![base, bytes])
        };
        let read = |index| match role(self.function, call) {
            Ok(Role::Copy) => {
                let address = word(self, from, index);
                self.add(Op::Load(access), ty, vec![address])
            }
            _ => self.graph.constant(ty, 0),
        };
        let values: Vec<NodeId> = (0..count).map(read).collect();
        for (index, value) in (0..).zip(values) {
            let address = word(self, to, index);
            self.add(Op::Store(access), ty, vec![address, value]);
        }
    }

    /// The node of an instruction whose meaning the vectorizer knows.
    fn understood(&mut self, value: ValueId, depth: usize) -> Option<NodeId> {
        let (function, ty) = (self.function, model_type(self.function, value));
        let info = &function[value];
        let no_signed_wrap = info.flags.no_signed_wrap || info.flags.disjoint;
        let cast = |kind| Op::Cast {
            kind,
            no_signed_wrap,
        };
        let constant = |at: usize| {
            info.operands
                .get(at)
                .and_then(|&operand| function[operand].constant())
        };
        let (op, order): (Op, &[usize]) = match (&info.opcode, ty) {
            (Opcode::Address { offset, scaled }, _) => {
                let (base, bytes) = (
                    self.operand(info.operands[0], depth),
                    self.byte_offset(*offset, scaled, depth),
                );
                return Some(self.add(Op::Offset, POINTER, vec![base, bytes]));
            }
            // InstCombine's names for a subscript that is clamped or mirrored at zero.
            (Opcode::Call(call), _) if call.callee == "llvm.usub.sat" => {
                let [a, b] = [0, 1].map(|at| self.value(info.operands[at]));
                let larger = self.integer(Arithmetic::UMax, false, a, b);
                return Some(self.integer(Arithmetic::Sub, false, larger, b));
            }
            (Opcode::Call(call), Type::Int(32 | 64)) if call.callee == "llvm.abs" => {
                let (number, zero) = (self.value(info.operands[0]), self.graph.constant(ty, 0));
                let negated = self.integer(Arithmetic::Sub, constant(1) == Some(-1), zero, number);
                let is_negative = self.add(
                    Op::Compare(Predicate::Less(Signedness::Signed)),
                    Type::BOOL,
                    vec![number, zero],
                );
                return Some(self.add(Op::Select, ty, vec![is_negative, negated, number]));
            }
            (Opcode::And, Type::BOOL) => (Op::Both, &[0, 1]),
            (Opcode::Or, Type::BOOL) => (Op::Either, &[0, 1]),
            (Opcode::Xor, Type::BOOL) if constant(1) == Some(-1) => (Op::Not, &[0]),
            (Opcode::Select, Type::BOOL) if constant(2) == Some(0) => (Op::Both, &[0, 1]),
            (Opcode::Select, Type::BOOL) if constant(1) == Some(-1) => (Op::Either, &[0, 2]),
            (Opcode::Select, _) => (Op::Select, &[0, 1, 2]),
            (Opcode::Trunc, _) => (cast(Cast::Truncate), &[0]),
            (Opcode::ZExt, _) if !info.flags.non_negative => {
                (cast(Cast::Extend(Signedness::Unsigned)), &[0])
            }
            (Opcode::SExt | Opcode::ZExt, _) => (cast(Cast::Extend(Signedness::Signed)), &[0]),
            (Opcode::Compare(Comparison::Equal), _) => (Op::Compare(Predicate::Equal), &[0, 1]),
            (Opcode::Compare(Comparison::NotEqual), _) => {
                (Op::Compare(Predicate::NotEqual), &[0, 1])
            }
            (
                &Opcode::Compare(Comparison::Less {
                    signed,
                    or_equal,
                    swapped,
                }),
                _,
            ) => {
                let signedness = if signed {
                    Signedness::Signed
                } else {
                    Signedness::Unsigned
                };
                let predicate = if or_equal {
                    Predicate::AtMost
                } else {
                    Predicate::Less
                };
                (
                    Op::Compare(predicate(signedness)),
                    if swapped { &[1, 0] } else { &[0, 1] },
                )
            }
            _ => {
                let operator = arithmetic(function, value)?;
                (
                    Op::Integer {
                        operator,
                        no_signed_wrap,
                    },
                    &[0, 1],
                )
            }
        };
        let operands = order
            .iter()
            .map(|&at| self.operand(info.operands[at], depth))
            .collect();
        Some(self.add(op, ty, operands))
    }

    /// What a `getelementptr` adds.
    pub(super) fn byte_offset(
        &mut self,
        constant: i64,
        scaled: &[(ValueId, i64)],
        depth: usize,
    ) -> NodeId {
        let mut sum = self.graph.constant(Type::INDEX, constant);
        for &(index, scale) in scaled {
            let mut index = self.operand(index, depth);
            if self.graph[index].ty != Type::INDEX {
                let kind = if matches!(self.graph[index].ty, Type::Int(..64)) {
                    Cast::Extend(Signedness::Signed)
                } else {
                    Cast::Truncate
                };
                let no_signed_wrap = false;
                index = self.add(
                    Op::Cast {
                        kind,
                        no_signed_wrap,
                    },
                    Type::INDEX,
                    vec![index],
                );
            }
            let scale = self.graph.constant(Type::INDEX, scale);
            let bytes = self.integer(Arithmetic::Mul, false, index, scale);
            sum = self.integer(Arithmetic::Add, false, sum, bytes);
        }
        sum
    }
}
