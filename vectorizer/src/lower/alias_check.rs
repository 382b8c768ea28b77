//! The tests of the alias check.

use std::collections::BTreeMap;

use itertools::Itertools;
use lory_scop::{Expr, Type};

use super::ranges::{Range, Ranges};
use crate::code::{Op as Code, Value};
use crate::memory::dependences::{Family, Layout, column_variables, within_pitch};
use crate::memory::separation::{Span, Test};
use crate::operators::{Arithmetic, Predicate, Signedness};

/// Past this many pairs for each range, sorting the ranges is quicker than testing the pairs.
const MAX_PAIRS_FOR_EACH: usize = 8;

impl Ranges<'_, '_> {
    pub fn test(&mut self, test: &Test) {
        let holds = match test {
            Test::Apart(pairs) => self.pairs_apart(pairs),
            Test::Layout(family) => self.has_layout(&self.context.dependences.families[*family]),
            Test::NotErrno(span) => {
                let (range, errno) = (self.span(span), self.errno());
                self.are_apart(range, errno)
            }
        };
        self.code.require(holds, self.failed);
    }

    fn span(&mut self, span: &Span) -> Range {
        let iterations = match span.is_one_vector {
            true => self.code.number(self.context.lanes),
            false => self.run,
        };
        self.hull(&span.clusters, iterations)
    }

    fn pairs_apart(&mut self, pairs: &[[Span; 2]]) -> Value {
        let memory = &self.context.analysis.memory;
        let spans = pairs.iter().flatten().sorted().dedup();
        let ranges: BTreeMap<&Span, Range> = spans.map(|span| (span, self.span(span))).collect();
        // Sorting tests all pairs, and two spans of one array may well overlap.
        let array = |span: &&Span| memory.clusters[span.clusters[0]].array;
        let can_sort =
            ranges.keys().all(|span| span.is_one_vector) || ranges.keys().map(array).all_unique();
        if can_sort && pairs.len() > MAX_PAIRS_FOR_EACH * ranges.len() {
            let writes = |span: &&Span| {
                span.clusters
                    .iter()
                    .any(|&cluster| memory.clusters[cluster].writes)
            };
            let are_written = ranges.keys().map(writes).collect();
            // The sort takes its numbers for unsigned.
            let ends = ranges
                .values()
                .flatten()
                .map(|&end| self.code.with_number(Arithmetic::Xor, end, i64::MIN));
            let ends = ends.collect_vec();
            return self
                .code
                .value(Code::AreApart { are_written }, &ends, Type::BOOL, 1);
        }
        pairs.iter().fold(self.code.truth(true), |all, [a, b]| {
            let are_apart = self.are_apart(ranges[a], ranges[b]);
            self.code.both(all, are_apart)
        })
    }

    fn has_layout(&mut self, family: &Family) -> Value {
        let one = self.code.number(1);
        let stride = &self.context.analysis.memory.clusters[family.clusters[0]].stride;
        let stride = self.invariants.number(self.code, stride);
        let (_, stride) = self.code.sign_and_size(stride);
        let [start, end] = match &family.layout {
            Layout::Columns { pitch } => self.column(family, pitch, stride),
            _ => self.hull(&family.clusters, one),
        };
        let length = self.code.sub(end, start);
        self.code.at_most(length, stride)
    }

    /// What one iteration touches, modulo `pitch`. Requires all else in the addresses to be a multiple of that.
    fn column(&mut self, family: &Family, pitch: &Expr, stride: Value) -> Range {
        let memory = &self.context.analysis.memory;
        let size = self.invariants.number(self.code, pitch);
        let (_, size) = self.code.sign_and_size(size);
        let all_lanes = self
            .code
            .with_number(Arithmetic::Mul, stride, self.context.lanes);
        let has_room = self
            .code
            .compare(Predicate::AtMost(Signedness::Signed), all_lanes, size);
        self.code.require(has_room, self.failed);
        let (zero, one, first) = (
            self.code.number(0),
            self.code.number(1),
            self.origin(family.clusters[0]),
        );
        let (mut multiples, mut ranges) = (Vec::new(), Vec::new());
        for &id in &family.clusters {
            let (cluster, small) = (&memory.clusters[id], column_variables(memory, id));
            let origin = self.origin(id);
            multiples.extend((origin != first).then(|| self.code.sub(origin, first)));
            let slopes = cluster
                .variables
                .iter()
                .filter(|variable| !small.contains(variable));
            for slope in slopes
                .map(|&variable| cluster.slope(variable))
                .filter(|slope| slope != pitch && *slope != -pitch)
            {
                multiples.push(self.invariants.number(self.code, &slope));
            }
            for reference in cluster
                .members
                .iter()
                .map(|member| memory.references[member])
            {
                let offset = within_pitch(reference.offset, pitch);
                ranges.push(self.reach(id, zero, [offset, offset + reference.bytes], &small, one));
            }
        }
        for multiple in multiples.into_iter().unique() {
            let rest = self.code.binary(Arithmetic::SRem, multiple, size);
            let is_multiple = self.code.is_zero(rest);
            self.code.require(is_multiple, self.failed);
        }
        self.joined(&ranges.into_iter().unique().collect_vec())
    }
}
