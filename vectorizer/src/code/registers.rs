//! Splits the vectors of a strip that is several registers wide into one for each register.
//!
//! The back end would do that too, but only after it has packed each mask into the narrowest type that holds all its
//! lanes. On AVX2, unpacking it again for every use takes longer than the body itself.

use itertools::Itertools;

use super::{Builder, Instruction, Op, Program, Value, ValueType, Variable};
use crate::operators::Arithmetic;

struct Splitter<'a> {
    source: &'a Program,
    code: Builder,
    /// Vectors of `wide` lanes become ones of `narrow`.
    wide: u32,
    narrow: u32,
    /// For each of the source's values and variables.
    parts: Vec<Vec<Value>>,
    variables: Vec<Vec<Variable>>,
}

impl Program {
    pub(crate) fn split(&self, wide: u32, narrow: u32) -> Program {
        let mut code = Builder::new(self.operations.clone(), None);
        code.program = Program {
            instructions: Vec::new(),
            ..self.clone()
        };
        let mut splitter = Splitter {
            source: self,
            code,
            wide,
            narrow,
            parts: Vec::new(),
            variables: Vec::new(),
        };
        for (index, &ty) in self.variables.iter().enumerate() {
            let parts = match splitter.part_type(ty) {
                Some(part) => (0..wide / narrow)
                    .map(|_| splitter.code.declare(part))
                    .collect(),
                None => vec![Variable(index)],
            };
            splitter.variables.push(parts);
        }
        for instruction in &self.instructions {
            // Sharing values would need the scopes, which are gone.
            let scope = splitter.code.open_scope_of(instruction);
            let parts = splitter.instruction(instruction);
            splitter.code.close_scope(scope);
            splitter.parts.push(parts);
        }
        splitter.code.program.without_dead_code()
    }
}

impl Splitter<'_> {
    fn part_type(&self, ty: ValueType) -> Option<ValueType> {
        (ty.lanes == self.wide).then_some(ValueType {
            lanes: self.narrow,
            ..ty
        })
    }

    fn whole(&mut self, value: Value) -> Value {
        self.code.concatenation(&self.parts[value.0])
    }

    fn instruction(&mut self, instruction: &Instruction) -> Vec<Value> {
        let Instruction {
            op, operands, ty, ..
        } = instruction;
        let (narrow, part_type) = (self.narrow, ty.and_then(|ty| self.part_type(ty)));
        let has_parts = operands
            .iter()
            .any(|operand| self.parts[operand.0].len() > 1);
        let keeps_lanes = |operand: &Value| {
            self.source.instructions[*operand].ty.map(|ty| ty.lanes) == ty.map(|ty| ty.lanes)
        };
        match *op {
            Op::Nothing => Vec::new(),
            Op::Extract(lane) if has_parts => vec![self.code.extract(
                self.parts[operands[0].0][(lane / narrow) as usize],
                lane % narrow,
            )],
            Op::Insert(lane) if has_parts => {
                let (mut parts, at) = (self.parts[operands[0].0].clone(), (lane / narrow) as usize);
                parts[at] =
                    self.code
                        .insert(parts[at], self.parts[operands[1].0][0], lane % narrow);
                parts
            }
            Op::Any if has_parts => {
                let parts = self.parts[operands[0].0].iter().copied();
                let joined = parts.reduce(|a, b| self.code.binary(Arithmetic::Or, a, b));
                Vec::from_iter(joined.map(|mask| self.code.any(mask)))
            }
            Op::Shuffle(ref order) if has_parts || part_type.is_some() => {
                let length = part_type.map_or(order.len(), |_| narrow as usize);
                order
                    .chunks(length)
                    .map(|order| self.shuffle(operands, order))
                    .collect()
            }
            Op::Cast(_) if !keeps_lanes(&operands[0]) => {
                let whole = self.whole(operands[0]);
                let cast = self.code.push(op.clone(), &[whole], *ty);
                let starts = (0..self.wide).step_by(narrow as usize);
                match part_type {
                    Some(_) => starts
                        .map(|start| self.code.shuffle(&[cast], start..start + narrow))
                        .collect(),
                    None => vec![cast],
                }
            }
            Op::Splat if part_type.is_some() => {
                vec![self.part(instruction, 0, part_type); (self.wide / narrow) as usize]
            }
            _ if has_parts || part_type.is_some() => (0..self.wide / narrow)
                .map(|part| self.part(instruction, part, part_type))
                .collect(),
            _ => {
                let operands = operands
                    .iter()
                    .map(|operand| self.parts[operand.0][0])
                    .collect_vec();
                vec![self.code.push(op.clone(), &operands, *ty)]
            }
        }
    }

    /// Straight from the parts that it reads, if those are no more than two.
    fn shuffle(&mut self, operands: &[Value], order: &[u32]) -> Value {
        let parts = operands
            .iter()
            .flat_map(|operand| self.parts[operand.0].iter().copied())
            .collect_vec();
        let lanes = self.code.lanes(parts[0]);
        let read = order.iter().map(|lane| lane / lanes).unique().collect_vec();
        if read.len() > 2 {
            let wholes = operands
                .iter()
                .map(|&operand| self.whole(operand))
                .collect_vec();
            return self.code.shuffle(&wholes, order.iter().copied());
        }
        let order = order
            .iter()
            .map(|lane| lane % lanes + if lane / lanes == read[0] { 0 } else { lanes });
        self.code.shuffle(
            &read.iter().map(|&part| parts[part as usize]).collect_vec(),
            order,
        )
    }

    /// One register's share of an instruction that treats all lanes alike.
    fn part(&mut self, instruction: &Instruction, part: u32, ty: Option<ValueType>) -> Value {
        let of_part = |parts: &Vec<Value>| parts[part as usize % parts.len()];
        let mut operands = instruction
            .operands
            .iter()
            .map(|operand| of_part(&self.parts[operand.0]))
            .collect_vec();
        let (code, first_lane) = (&mut self.code, part * self.narrow);
        let op = match instruction.op {
            Op::Get(variable) => Op::Get(self.variables[variable.0][part as usize]),
            Op::Set(variable) => Op::Set(self.variables[variable.0][part as usize]),
            Op::Load { .. } | Op::Store { .. } => {
                let element = ty.map_or_else(|| code.element(operands[1]), |ty| ty.element);
                operands[0] = code.offset_by(operands[0], (first_lane * element.bytes()).into());
                instruction.op.clone()
            }
            Op::LaneNumbers(first) => Op::LaneNumbers(first + first_lane),
            _ => instruction.op.clone(),
        };
        code.push(op, &operands, ty)
    }
}
