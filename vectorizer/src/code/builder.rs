//! Builds a [`Program`]. Equal pure instructions are shared and trivial ones folded, so that the price does not count
//! what LLVM would remove. A scalar operand of a vector operation is splatted.

use std::collections::{HashMap, HashSet};

use lory_scop::{Operation, Type};

use super::{
    Account, AccountId, Instruction, Label, Op, Program, Repeats, Value, ValueType, Variable,
};
use crate::graph::POINTER;
use crate::operators::{Arithmetic, Cast, Predicate, Signedness};

type Key = (Op, Vec<Value>, ValueType);

pub struct Builder {
    pub program: Program,
    shared: HashMap<Key, Value>,
    /// The keys of `shared`, oldest first, so that closing a scope can forget those added within it.
    keys: Vec<Key>,
    account: AccountId,
    frequency: f64,
    /// On a target without mask registers, the floating-point type whose width each lane of a mask has.
    pub mask_element: Option<Type>,
    /// The variables that hold masks as that type, and the masks that come from them.
    masks: Vec<Variable>,
    wide_masks: HashSet<Value>,
}

/// How likely a branch is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Odds {
    Rare,
    Even,
    /// Priced as always taken. LLVM gets no branch weights.
    Always,
    /// Priced as never taken. LLVM gets no branch weights.
    Unpriced,
}

impl ValueType {
    pub fn scalar(element: Type) -> ValueType {
        ValueType { element, lanes: 1 }
    }
}

impl Builder {
    pub fn new(operations: Vec<Operation>, mask_element: Option<Type>) -> Builder {
        let once = Account {
            parent: None,
            repeats: Repeats::Times(1.0),
            least_cycles: 0.0,
        };
        Builder {
            program: Program {
                instructions: Vec::new(),
                variables: Vec::new(),
                labels: 0,
                operations,
                states: Vec::new(),
                results: Vec::new(),
                accounts: vec![once],
            },
            shared: HashMap::new(),
            keys: Vec::new(),
            account: AccountId(0),
            frequency: 1.0,
            mask_element,
            masks: Vec::new(),
            wide_masks: HashSet::new(),
        }
    }

    pub fn push(&mut self, op: Op, operands: &[Value], ty: Option<ValueType>) -> Value {
        self.program.instructions.push(Instruction {
            op,
            operands: operands.to_vec(),
            ty,
            account: self.account,
            frequency: self.frequency,
        });
        Value(self.program.instructions.len() - 1)
    }

    pub fn effect(&mut self, op: Op, operands: &[Value]) {
        self.push(op, operands, None);
    }

    pub fn value(&mut self, op: Op, operands: &[Value], element: Type, lanes: u32) -> Value {
        let ty = ValueType { element, lanes };
        if !op.is_pure() {
            return self.push(op, operands, Some(ty));
        }
        let key = (op, operands.to_vec(), ty);
        if let Some(&known) = self.shared.get(&key) {
            return known;
        }
        let value = self.push(key.0.clone(), operands, Some(ty));
        self.shared.insert(key.clone(), value);
        self.keys.push(key);
        value
    }

    /// An operation on vectors if any operand is one.
    pub fn elementwise(&mut self, op: Op, operands: &[Value], element: Type) -> Value {
        let lanes = operands
            .iter()
            .map(|&operand| self.lanes(operand))
            .max()
            .unwrap_or(1);
        let operands: Vec<Value> = operands
            .iter()
            .map(|&operand| self.widened(operand, lanes))
            .collect();
        self.value(op, &operands, element, lanes)
    }

    pub fn ty(&self, value: Value) -> ValueType {
        self.program.instructions[value].ty.expect("it has a value")
    }

    pub fn lanes(&self, value: Value) -> u32 {
        self.ty(value).lanes
    }

    pub fn element(&self, value: Value) -> Type {
        self.ty(value).element
    }

    pub fn as_constant(&self, value: Value) -> Option<i64> {
        let instruction = &self.program.instructions[value];
        match instruction.op {
            Op::Constant(bits) => Some(bits),
            Op::Splat => self.as_constant(instruction.operands[0]),
            _ => None,
        }
    }

    pub fn constant(&mut self, element: Type, bits: i64) -> Value {
        self.value(Op::Constant(bits), &[], element, 1)
    }

    /// Modulo 2^64.
    pub fn number(&mut self, value: impl Into<i128>) -> Value {
        self.constant(Type::INDEX, value.into() as i64)
    }

    pub fn truth(&mut self, holds: bool) -> Value {
        self.constant(Type::BOOL, -i64::from(holds))
    }

    pub fn zeros(&mut self, ty: ValueType) -> Value {
        let zero = self.constant(ty.element, 0);
        self.widened(zero, ty.lanes)
    }

    pub fn widened(&mut self, value: Value, lanes: u32) -> Value {
        if self.lanes(value) == lanes {
            return value;
        }
        assert_eq!(self.lanes(value), 1, "only a scalar is spread");
        self.value(Op::Splat, &[value], self.element(value), lanes)
    }

    pub fn binary(&mut self, operator: Arithmetic, a: Value, b: Value) -> Value {
        use Arithmetic::{Add, Mul, Sub, UDiv};
        let is_scalar = |value| self.lanes(value) == 1;
        let [x, y] = [a, b].map(|value| self.as_constant(value).filter(|_| is_scalar(value)));
        match (operator, x, y) {
            (Add | Sub, _, Some(0)) | (Mul | UDiv, _, Some(1)) | (Mul, Some(0), Some(_)) => a,
            (Add, Some(0), _) | (Mul, Some(1), _) | (Mul, _, Some(0)) => b,
            (Add, Some(x), Some(y)) if self.element(a) == Type::INDEX => {
                self.number(x.wrapping_add(y))
            }
            (Mul, Some(x), Some(y)) if self.element(a) == Type::INDEX => {
                self.number(x.wrapping_mul(y))
            }
            _ => self.elementwise(Op::Binary(operator), &[a, b], self.element(a)),
        }
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Arithmetic::Add, a, b)
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(Arithmetic::Sub, a, b)
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(Arithmetic::Mul, a, b)
    }

    /// With a 64-bit constant.
    pub fn with_number(&mut self, operator: Arithmetic, a: Value, b: impl Into<i128>) -> Value {
        let b = self.number(b);
        self.binary(operator, a, b)
    }

    pub fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        self.elementwise(Op::Compare(predicate), &[a, b], Type::BOOL)
    }

    /// Of unsigned numbers.
    pub fn at_most(&mut self, a: Value, b: Value) -> Value {
        self.compare(Predicate::AtMost(Signedness::Unsigned), a, b)
    }

    pub fn is_zero(&mut self, value: Value) -> Value {
        let zero = self.constant(self.element(value), 0);
        self.compare(Predicate::Equal, value, zero)
    }

    pub fn cast(&mut self, kind: Cast, value: Value, element: Type) -> Value {
        if self.element(value) == element {
            return value;
        }
        self.elementwise(Op::Cast(kind), &[value], element)
    }

    /// An integer or a pointer in 64 bits.
    pub fn as_number(&mut self, value: Value, signedness: Signedness) -> Value {
        let kind = match self.element(value) {
            POINTER => Cast::Address,
            _ => Cast::Extend(signedness),
        };
        self.cast(kind, value, Type::INDEX)
    }

    pub fn reinterpreted(&mut self, value: Value, element: Type, lanes: u32) -> Value {
        let instruction = &self.program.instructions[value];
        let original = match instruction.op {
            Op::Cast(Cast::Bits) => instruction.operands[0],
            _ => value,
        };
        if self.ty(original) == (ValueType { element, lanes }) {
            return original;
        }
        self.value(Op::Cast(Cast::Bits), &[original], element, lanes)
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        if self.as_constant(bytes) == Some(0) {
            return pointer;
        }
        self.elementwise(Op::Offset, &[pointer, bytes], POINTER)
    }

    pub fn offset_by(&mut self, pointer: Value, bytes: i128) -> Value {
        let bytes = self.number(bytes);
        self.offset(pointer, bytes)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.elementwise(
                Op::Select,
                &[condition, then, otherwise],
                self.element(then),
            ),
        }
    }

    /// `second` may be poison where `first` is false.
    pub fn both(&mut self, first: Value, second: Value) -> Value {
        let never = self.truth(false);
        self.select(first, second, never)
    }

    pub fn either(&mut self, first: Value, second: Value) -> Value {
        let always = self.truth(true);
        self.select(first, always, second)
    }

    pub fn not(&mut self, mask: Value) -> Value {
        let always = self.truth(true);
        self.binary(Arithmetic::Xor, mask, always)
    }

    pub fn any(&mut self, mask: Value) -> Value {
        if self.lanes(mask) == 1 {
            return mask;
        }
        self.value(Op::Any, &[mask], Type::BOOL, 1)
    }

    /// Whether a 64-bit number is negative, and its absolute value.
    pub fn sign_and_size(&mut self, value: Value) -> (Value, Value) {
        if let Some(known) = self.as_constant(value) {
            return (self.truth(known < 0), self.number(known.unsigned_abs()));
        }
        let zero = self.number(0);
        let is_negative = self.compare(Predicate::Less(Signedness::Signed), value, zero);
        let negated = self.sub(zero, value);
        (is_negative, self.select(is_negative, negated, value))
    }

    pub fn frozen(&mut self, value: Value) -> Value {
        self.elementwise(Op::Freeze, &[value], self.element(value))
    }

    pub fn load(&mut self, address: Value, ty: ValueType, align: u32) -> Value {
        let is_stable = false;
        self.value(
            Op::Load { align, is_stable },
            &[address],
            ty.element,
            ty.lanes,
        )
    }

    pub fn store(&mut self, address: Value, value: Value, align: u32) {
        self.effect(Op::Store { align }, &[address, value]);
    }

    pub fn declare(&mut self, ty: ValueType) -> Variable {
        self.program.variables.push(ty);
        Variable(self.program.variables.len() - 1)
    }

    /// A new variable of `lanes` elements. A mask is kept at full width, behind a fence: between blocks, the back end
    /// would pack its lanes, and unpack them again for each use.
    pub fn variable(&mut self, initial: Value, lanes: u32) -> Variable {
        let wide = (self.mask_element).filter(|_| lanes > 1 && self.element(initial) == Type::BOOL);
        let element = wide.unwrap_or(self.element(initial));
        let variable = self.declare(ValueType { element, lanes });
        self.masks.extend(wide.map(|_| variable));
        self.set(variable, initial);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        let ty = self.program.variables[variable.0];
        let value = self.push(Op::Get(variable), &[], Some(ty));
        if self.masks.binary_search(&variable).is_err() {
            return value;
        }
        let bits = self.cast(Cast::Bits, value, Type::Int(8 * ty.element.bytes()));
        let zero = self.constant(self.element(bits), 0);
        let mask =
            self.unpriced(|code| code.compare(Predicate::Less(Signedness::Signed), bits, zero));
        self.wide_masks.insert(mask);
        mask
    }

    /// `value` in the lanes of `mask`. `fill` says what the others hold.
    pub fn filled(&mut self, fill: Op, value: Value, mask: Value) -> Value {
        let (element, test) = (self.element(value), &self.program.instructions[mask]);
        let bits = Type::Int(8 * element.bytes());
        // A mask from a variable is at hand in full width, and LLVM cannot see through it.
        let wide = test
            .operands
            .first()
            .copied()
            .filter(|&wide| self.wide_masks.contains(&mask) && self.element(wide) == bits);
        let Some(wide) = wide else {
            return self.elementwise(fill, &[value, mask], element);
        };
        let (value, ones) = (self.cast(Cast::Bits, value, bits), self.constant(bits, -1));
        let filled = if fill == Op::FillWithNans {
            let idle = self.binary(Arithmetic::Xor, wide, ones);
            self.binary(Arithmetic::Or, value, idle)
        } else {
            self.binary(Arithmetic::And, value, wide)
        };
        self.cast(Cast::Bits, filled, element)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        let ty = self.program.variables[variable.0];
        let mut value = self.widened(value, ty.lanes);
        if self.wide_masks.contains(&value) {
            value = self.reinterpreted(
                self.program.instructions[value].operands[0],
                ty.element,
                ty.lanes,
            );
        } else if self.element(value) != ty.element {
            let (all_bits, integer) = (
                Cast::Extend(Signedness::Signed),
                Type::Int(8 * ty.element.bytes()),
            );
            let bits = self.unpriced(|code| code.cast(all_bits, value, integer));
            let numbers = self.cast(Cast::Bits, bits, ty.element);
            value = self.elementwise(Op::Fence, &[numbers], ty.element);
        }
        self.effect(Op::Set(variable), &[value]);
    }

    pub fn label(&mut self) -> Label {
        self.program.labels += 1;
        Label(self.program.labels - 1)
    }

    /// Goes on at `label`, to which the code before it leads as well.
    pub fn continue_at(&mut self, label: Label) {
        self.effect(Op::Jump(label), &[]);
        self.effect(Op::Label(label), &[]);
    }

    fn branch(&mut self, condition: Value, targets: [Label; 2], weights: Option<(u32, u32)>) {
        let is_latch = false;
        self.effect(
            Op::Branch {
                targets,
                weights,
                is_latch,
            },
            &[condition],
        );
    }

    /// Goes on only where `condition` holds.
    pub fn require(&mut self, condition: Value, otherwise: Label) {
        if self.as_constant(condition).is_none_or(|holds| holds == 0) {
            let next = self.label();
            // Even odds would have LLVM take the code after a row of these for cold.
            self.branch(condition, [next, otherwise], Some((100, 1)));
            self.effect(Op::Label(next), &[]);
        }
    }

    /// Ends with `leave` unless `condition` holds.
    pub fn leave_unless(&mut self, condition: Value, leave: Op) {
        let [next, out] = [self.label(), self.label()];
        self.branch(condition, [next, out], None);
        self.effect(Op::Label(out), &[]);
        self.effect(leave, &[]);
        self.effect(Op::Label(next), &[]);
    }

    /// Jumps back to `header` where `condition` holds.
    pub fn repeat_if(&mut self, condition: Value, header: Label) {
        let after = self.label();
        let op = Op::Branch {
            targets: [header, after],
            weights: None,
            is_latch: true,
        };
        self.effect(op, &[condition]);
        self.effect(Op::Label(after), &[]);
    }

    /// Starts code that is not always run. No later code may share its values.
    pub fn open_scope(&mut self, frequency: f64) -> Scope {
        let scope = Scope {
            keys: self.keys.len(),
            frequency: self.frequency,
        };
        self.frequency *= frequency;
        scope
    }

    /// For code that is priced as `instruction` was.
    pub fn open_scope_of(&mut self, instruction: &Instruction) -> Scope {
        (self.account, self.frequency) = (instruction.account, instruction.frequency);
        self.open_scope(1.0)
    }

    pub fn close_scope(&mut self, scope: Scope) {
        for key in self.keys.drain(scope.keys..) {
            self.shared.remove(&key);
        }
        self.frequency = scope.frequency;
    }

    /// Starts the code that runs where `condition` holds.
    pub fn open_branch(&mut self, condition: Value, odds: Odds) -> Branch {
        let [then, otherwise] = [self.label(), self.label()];
        let (frequency, weights) = match odds {
            Odds::Rare => (0.05, Some((1, 200))),
            Odds::Even => (0.5, None),
            Odds::Unpriced => (0.0, None),
            Odds::Always => (1.0, None),
        };
        self.branch(condition, [then, otherwise], weights);
        self.effect(Op::Label(then), &[]);
        Branch {
            otherwise,
            scope: self.open_scope(frequency),
        }
    }

    /// Ends `branch`. Returns `values` as the code after it sees them: zero if the branch was skipped.
    pub fn close_branch(&mut self, branch: Branch, values: &[Value]) -> Vec<Value> {
        let variables: Vec<Variable> = values
            .iter()
            .map(|&value| self.variable(value, self.lanes(value)))
            .collect();
        let skipped = self.open_other_side(branch);
        for &variable in &variables {
            let zeros = self.zeros(self.program.variables[variable.0]);
            self.unpriced(|code| code.set(variable, zeros));
        }
        self.close_other_side(skipped);
        variables
            .into_iter()
            .map(|variable| self.get(variable))
            .collect()
    }

    /// Starts the other side of `branch`, which it ends.
    pub fn open_other_side(&mut self, branch: Branch) -> OtherSide {
        let after = self.label();
        self.effect(Op::Jump(after), &[]);
        self.close_scope(branch.scope);
        self.effect(Op::Label(branch.otherwise), &[]);
        OtherSide {
            after,
            scope: self.open_scope(1.0),
        }
    }

    pub fn close_other_side(&mut self, side: OtherSide) {
        self.continue_at(side.after);
        self.close_scope(side.scope);
    }

    /// Starts a loop that runs at least once.
    pub fn open_loop(&mut self, mut repeats: Repeats, least_cycles: f64) -> Loop {
        let header = self.label();
        self.continue_at(header);
        let outside = (self.account, self.frequency);
        if let Repeats::Times(times) = &mut repeats {
            *times *= self.frequency;
        }
        self.program.accounts.push(Account {
            parent: Some(self.account),
            repeats,
            least_cycles,
        });
        (self.account, self.frequency) = (AccountId(self.program.accounts.len() - 1), 1.0);
        Loop { header, outside }
    }

    /// The values of its last iteration can be used after it.
    pub fn close_loop(&mut self, open: Loop, goes_on: Value) {
        self.repeat_if(goes_on, open.header);
        (self.account, self.frequency) = open.outside;
    }

    /// Adds to the price here, with no code.
    pub fn charge(&mut self, cycles: f64) {
        self.program.accounts.push(Account {
            parent: Some(self.account),
            repeats: Repeats::Times(self.frequency),
            least_cycles: cycles,
        });
    }

    /// Runs `body` for each multiple of `step` below `end`, which is positive.
    pub fn count(
        &mut self,
        end: Value,
        step: i128,
        times: f64,
        body: impl FnOnce(&mut Builder, Value),
    ) {
        let zero = self.number(0);
        let counter = self.variable(zero, 1);
        let open = self.open_loop(Repeats::Times(times), 0.0);
        let now = self.get(counter);
        body(self, now);
        let next = self.with_number(Arithmetic::Add, now, step);
        self.set(counter, next);
        let goes_on = self.compare(Predicate::Less(Signedness::Unsigned), next, end);
        self.close_loop(open, goes_on);
    }

    /// Leaves what `build` adds out of the price: address arithmetic and the like, which the back end folds away.
    pub fn unpriced<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let frequency = std::mem::replace(&mut self.frequency, 0.0);
        let result = build(self);
        self.frequency = frequency;
        result
    }
}

#[must_use]
pub struct Scope {
    keys: usize,
    frequency: f64,
}

#[must_use]
pub struct Branch {
    otherwise: Label,
    scope: Scope,
}

#[must_use]
pub struct OtherSide {
    after: Label,
    scope: Scope,
}

#[must_use]
pub struct Loop {
    header: Label,
    outside: (AccountId, f64),
}
