//! Recognizes a nest that has been collapsed into one loop, by OpenMP's `collapse` or by hand.
//!
//! The nest's counters `i < n`, `j < m` and `k < p` are the *digits* of the collapsed counter `x = (i * m + j) * p + k`.
//! clang extracts them from the highest: `i = x / (m * p)`, and `j = (x - i * m * p) / p`. flang starts from the lowest:
//! `k = x % p`, and `j = x / p % m`.

use itertools::Itertools;
use llvm::{Collapse, Digits, Function, Host, NaturalLoopId, Opcode, ValueId, ValueType};

use crate::screen::{has_hint, screen_block};

const MAX_DIGITS: usize = 5;
/// The loop is copied twice.
const MAX_INSTRUCTIONS: usize = 2000;

/// A division by a value from before the loop.
struct Division {
    divisor: ValueId,
    quotients: Vec<ValueId>,
    remainders: Vec<ValueId>,
}

struct Finder<'a> {
    function: &'a Function,
    id: NaturalLoopId,
}

impl Finder<'_> {
    fn is_inside(&self, value: ValueId) -> bool {
        (self.function[value].block)
            .is_some_and(|block| self.function.loop_contains(self.id, block))
    }

    /// The first division of any of `dividends`, which are equal.
    fn division(&self, dividends: &[ValueId]) -> Option<Division> {
        let function = self.function;
        let users = |opcodes: [Opcode; 2]| {
            let all = dividends
                .iter()
                .flat_map(|&dividend| &function[dividend].users)
                .copied();
            all.filter(move |&user| {
                opcodes.contains(&function[user].opcode)
                    && self.is_inside(user)
                    && dividends.contains(&function[user].operands[0])
            })
        };
        let always_runs = |value: ValueId| {
            (function.latches(self.id))
                .all(|latch| function.dominates(function.block_of(value), latch))
        };
        // LLVM writes `x - x % n` for `x / n * n`. A remainder alone wraps a subscript, which is no sign of rows.
        let starts_row = |&remainder: &ValueId| {
            users([Opcode::Sub, Opcode::Sub]).any(|user| function[user].operands[1] == remainder)
        };
        let divisor = (users([Opcode::SDiv, Opcode::UDiv])
            .chain(users([Opcode::SRem, Opcode::URem]).filter(starts_row)))
        .filter(|&quotient| always_runs(quotient))
        .map(|quotient| function[quotient].operands[1])
        .find(|&divisor| !self.is_inside(divisor))?;
        let by_divisor = |&user: &ValueId| function[user].operands[1] == divisor;
        let quotients = users([Opcode::SDiv, Opcode::UDiv])
            .filter(by_divisor)
            .unique()
            .collect_vec();
        let is_whole_part = |product: ValueId| {
            let is_pair = |&quotient: &ValueId| {
                [[quotient, divisor], [divisor, quotient]]
                    .iter()
                    .any(|pair| function[product].operands == pair)
            };
            function[product].opcode == Opcode::Mul && quotients.iter().any(is_pair)
        };
        let differences = users([Opcode::Sub, Opcode::Sub])
            .filter(|&user| is_whole_part(function[user].operands[1]));
        let remainders = users([Opcode::SRem, Opcode::URem])
            .filter(by_divisor)
            .chain(differences)
            .unique()
            .collect();
        Some(Division {
            divisor,
            quotients,
            remainders,
        })
    }

    /// The chain of divisions that starts at `counter`. `next` picks the results of one that the following one divides.
    fn chain(&self, counter: ValueId, next: fn(&Division) -> &[ValueId]) -> Vec<Division> {
        let all =
            std::iter::successors(self.division(&[counter]), |last| self.division(next(last)));
        all.take(MAX_DIGITS - 1).collect()
    }

    fn collapse(&self, counter: ValueId) -> Option<Collapse> {
        let (from_highest, from_lowest) = (
            self.chain(counter, |last| &last.remainders),
            self.chain(counter, |last| &last.quotients),
        );
        let are_weights = from_highest.len() > from_lowest.len();
        let chain = if are_weights {
            from_highest
        } else {
            from_lowest
        };
        let lowest = chain.len() as u32;
        let digits = |values: &[ValueId], first, last| {
            values
                .iter()
                .map(|&value| Digits { value, first, last })
                .collect_vec()
        };
        let mut parts = digits(&[counter], 0, lowest);
        for (step, division) in (0..).zip(&chain) {
            let ([first, cut], last) = match are_weights {
                true => ([step, step], lowest),
                false => ([0, lowest - step - 1], lowest - step),
            };
            parts.extend(digits(&division.quotients, first, cut));
            parts.extend(digits(&division.remainders, cut + 1, last));
        }
        let mut divisors = chain.iter().map(|division| division.divisor).collect_vec();
        if !are_weights {
            divisors.reverse();
        }
        (lowest > 0).then_some(Collapse {
            at: self.id,
            parts,
            divisors,
            are_weights,
        })
    }
}

/// Nothing unless loop `id` is collapsed, and holds only what a region may.
pub fn collapse_of(host: &Host, function: &Function, id: NaturalLoopId) -> Option<Collapse> {
    let (finder, blocks) = (Finder { function, id }, &function[id].blocks);
    let instructions = || {
        blocks
            .iter()
            .flat_map(|&block| &function[block].instructions)
            .copied()
    };
    let divisions = instructions().filter(|&value| {
        matches!(
            function[value].opcode,
            Opcode::SDiv | Opcode::UDiv | Opcode::SRem | Opcode::URem
        )
    });
    let is_plain = |block| {
        matches!(
            function[function.terminator(block)].opcode,
            Opcode::Branch | Opcode::Switch(_)
        )
    };
    let mut counters =
        (divisions.map(|division| function[division].operands[0])).filter(|&counter| {
            matches!(function[counter].ty, ValueType::Int(32 | 64))
                && finder.is_inside(counter)
                && host.counts_iterations(function, id, counter)
        });
    let collapse = counters.find_map(|counter| finder.collapse(counter))?;
    (instructions().count() <= MAX_INSTRUCTIONS
        && !has_hint(function, id)
        && function.entries(id).all(is_plain)
        && (blocks.iter()).all(|&block| is_plain(block) && screen_block(function, block).is_ok()))
    .then_some(collapse)
}
