//! Symbolic values. Each is stored once, so two are equal if their indices are.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use lory_scop::{IrValue, Operation, OperationId, ReductionOperator, Type};

use super::fault::Fault;

/// How many levels of a term a message shows, and how many operands on each.
const SHOWN_DEPTH: usize = 4;
const SHOWN_OPERANDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(usize);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Symbol {
    Undefined,
    /// Of a reduction's operator.
    Identity,
    /// What an element holds before the region.
    Initial(String),
    Input(IrValue),
    Integer(i128, Type),
    Apply(OperationId, Vec<Term>),
    Equal(Term, Term),
    Reinterpret(Term, Type),
    /// One step of a reduction. It is flattened only when something else uses it, or a long sum would take
    /// quadratic space.
    Step(ReductionOperator, Term, Term),
    /// All operands of a reduction, sorted.
    Reduction(ReductionOperator, Vec<Term>),
}

pub struct Terms<'a> {
    operations: &'a [Operation],
    symbols: Vec<Symbol>,
    known: HashMap<Symbol, Term>,
    flattened: HashMap<Term, Term>,
}

impl Term {
    /// What nothing has written, or an idle lane has computed.
    pub const UNDEFINED: Term = Term(0);
    pub const IDENTITY: Term = Term(1);
}

impl<'a> Terms<'a> {
    pub fn new(operations: &'a [Operation]) -> Self {
        Terms {
            operations,
            symbols: vec![Symbol::Undefined, Symbol::Identity],
            known: HashMap::new(),
            flattened: HashMap::new(),
        }
    }

    fn intern(&mut self, symbol: Symbol) -> Term {
        *self.known.entry(symbol).or_insert_with_key(|symbol| {
            self.symbols.push(symbol.clone());
            Term(self.symbols.len() - 1)
        })
    }

    pub fn initial(&mut self, name: &str) -> Term {
        self.intern(Symbol::Initial(name.into()))
    }

    pub fn input(&mut self, value: IrValue) -> Term {
        self.intern(Symbol::Input(value))
    }

    pub fn integer(&mut self, value: i128, ty: Type) -> Term {
        self.intern(Symbol::Integer(value, ty))
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        let symbol = Symbol::Equal(self.flatten(a), self.flatten(b));
        self.intern(symbol)
    }

    pub fn reinterpret(&mut self, bits: Term, ty: Type) -> Term {
        let symbol = Symbol::Reinterpret(self.flatten(bits), ty);
        self.intern(symbol)
    }

    pub fn apply(&mut self, id: OperationId, mut operands: Vec<Term>) -> Result<Term, Fault> {
        let operation = &self.operations[id.0];
        if operation.has_effects || operation.sub_region.is_some() {
            return Err(Fault::Unsupported(operation.name.clone()));
        }
        let Some(accumulation) = operation.reduction else {
            return Ok(self.uninterpreted(id, operands));
        };
        let (old, update) = match *accumulation.operands {
            // `x - a` adds `0 - a` to `x`, and a multiply-add its product.
            [position] => {
                let old = std::mem::replace(&mut operands[position], Term::IDENTITY);
                (old, self.uninterpreted(id, operands))
            }
            _ => (operands[0], operands[1]),
        };
        Ok(self.reduce(accumulation.operator, old, update))
    }

    fn uninterpreted(&mut self, id: OperationId, operands: Vec<Term>) -> Term {
        let operands = operands
            .into_iter()
            .map(|operand| self.flatten(operand))
            .collect();
        self.intern(Symbol::Apply(id, operands))
    }

    pub fn reduce(&mut self, operator: ReductionOperator, a: Term, b: Term) -> Term {
        let [a, b] = [a, b].map(|operand| match self.symbols[operand.0] {
            Symbol::Step(inner, ..) if inner == operator => operand,
            _ => self.flatten(operand),
        });
        self.intern(Symbol::Step(operator, a, b))
    }

    /// The form of `term` that does not depend on the order of a reduction's steps.
    fn flatten(&mut self, term: Term) -> Term {
        let Symbol::Step(operator, ..) = self.symbols[term.0] else {
            return term;
        };
        if let Some(&flat) = self.flattened.get(&term) {
            return flat;
        }
        let (mut operands, mut pending) = (Vec::new(), vec![term]);
        while let Some(next) = pending.pop() {
            match &self.symbols[next.0] {
                Symbol::Identity => {}
                Symbol::Step(_, a, b) => pending.extend([*a, *b]),
                Symbol::Reduction(inner, parts) if *inner == operator => operands.extend(parts),
                _ => operands.push(next),
            }
        }
        operands.sort();
        let flat = match operands[..] {
            [] => Term::IDENTITY,
            [only] => only,
            _ => self.intern(Symbol::Reduction(operator, operands)),
        };
        self.flattened.insert(term, flat);
        flat
    }

    /// The outcome of a test of data.
    pub fn is_true(&mut self, test: Term) -> bool {
        let test = self.flatten(test);
        match self.symbols[test.0] {
            Symbol::Undefined => false,
            Symbol::Integer(value, _) => value % 2 != 0,
            _ => BuildHasherDefault::<DefaultHasher>::new()
                .hash_one(test)
                .is_multiple_of(2),
        }
    }

    pub fn require_same(&mut self, name: &str, expected: Term, found: Term) -> Result<(), Fault> {
        let (expected, found) = (self.flatten(expected), self.flatten(found));
        if expected == found {
            return Ok(());
        }
        Err(Fault::WrongValue {
            name: name.into(),
            expected: self.show(expected, SHOWN_DEPTH),
            found: self.show(found, SHOWN_DEPTH),
        })
    }

    /// What it leaves out appears by its index, so that two different terms never look alike.
    fn show(&self, term: Term, depth: usize) -> String {
        let call = |name: &str, operands: &[Term]| {
            if depth == 0 {
                return format!("#{}", term.0);
            }
            let shown = operands.iter().take(SHOWN_OPERANDS);
            let shown = shown.map(|&operand| self.show(operand, depth - 1));
            let rest = (operands.len() > SHOWN_OPERANDS).then(|| format!("more of #{}", term.0));
            format!("{name}({})", shown.chain(rest).join(", "))
        };
        match &self.symbols[term.0] {
            Symbol::Undefined => "undefined".into(),
            Symbol::Identity => "identity".into(),
            Symbol::Initial(name) => name.clone(),
            Symbol::Input(value) => format!("input{}", value.0),
            Symbol::Integer(value, _) => value.to_string(),
            Symbol::Apply(id, operands) => call(&self.operations[id.0].name, operands),
            Symbol::Equal(a, b) => call("equal", &[*a, *b]),
            Symbol::Reinterpret(bits, _) => call("bits", &[*bits]),
            Symbol::Step(operator, a, b) => call(&format!("{operator:?}"), &[*a, *b]),
            Symbol::Reduction(operator, operands) => call(&format!("{operator:?}"), operands),
        }
    }
}
