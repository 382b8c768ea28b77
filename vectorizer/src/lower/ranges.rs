//! The run-time ranges of addresses, and the scans that bound their indices.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::{Expr, Type, Var};

use super::Context;
use super::conditions::inner_trips;
use super::invariants::Invariants;
use super::strip::Strip;
use crate::code::{Builder, Label, Op as Code, Repeats, Value};
use crate::graph::{NodeId, Op, POINTER, VECTOR_LOOP};
use crate::memory::ClusterId;
use crate::memory::bounds::{Bound, bound};
use crate::operators::{Arithmetic, Predicate, Signedness};
use crate::specialize::Unwrapped;

/// A range that has a real access and is shorter than this cannot wrap, as signed numbers.
const MAX_LENGTH: i128 = 1 << 52;
/// With a stride of at most this, no run is long enough for its range to reach `MAX_LENGTH`.
const MAX_SAFE_STRIDE: i128 = 1 << 16;

/// The first address, and the one after the last.
pub type Range = [Value; 2];

pub struct Ranges<'a, 'g> {
    pub code: &'a mut Builder,
    pub invariants: &'a mut Invariants<'g>,
    pub context: &'a Context<'g>,
    /// The number of iterations.
    pub run: Value,
    pub failed: Label,
    scanned: HashMap<(NodeId, Signedness), [Value; 2]>,
}

impl<'a, 'g> Ranges<'a, 'g> {
    pub fn new(
        code: &'a mut Builder,
        invariants: &'a mut Invariants<'g>,
        context: &'a Context<'g>,
        run: Value,
        failed: Label,
    ) -> Self {
        Ranges {
            code,
            invariants,
            context,
            run,
            failed,
            scanned: HashMap::new(),
        }
    }

    /// Finds the least and the greatest of each of `values`, in a loop over the run, which is at least `lanes` long.
    /// Those that are the same in each iteration, such as the counter of a triangular inner loop, need only one.
    pub fn scan(&mut self, values: &[(NodeId, Signedness)], lanes: u32) {
        let graph = &self.context.analysis.body.graph;
        let (moving, steady): (Vec<_>, Vec<_>) = values.iter().partition(|&&(value, _)| {
            (graph.slice([value]).iter()).any(|&id| graph[id].op == Op::Counter(VECTOR_LOOP))
        });
        for (values, lanes) in [(steady, None), (moving, Some(lanes))] {
            if !values.is_empty() {
                self.scan_together(&values, lanes);
            }
        }
    }

    /// Without `lanes`, only the first iteration is scanned.
    fn scan_together(&mut self, values: &[(NodeId, Signedness)], lanes: Option<u32>) {
        let (context, code) = (self.context, &mut *self.code);
        let graph = &context.analysis.body.graph;
        let needed = graph.slice(values.iter().map(|&(value, _)| value));
        let (is_same_throughout, lanes) = (lanes.is_none(), lanes.unwrap_or(1));
        let extremes = values.iter().map(|&(value, signedness)| {
            let (ty, bits) = match graph[value].ty {
                Type::Int(bits) => (Type::Int(bits), bits),
                _ => (Type::INDEX, 64),
            };
            let [least, greatest] = signedness.range(bits).map(|end| code.constant(ty, end));
            [code.variable(greatest, lanes), code.variable(least, lanes)]
        });
        let extremes = extremes.collect_vec();
        let track = |strip: &mut Strip, defined: &NodeId| {
            for (&(id, signedness), variables) in values
                .iter()
                .zip(&extremes)
                .filter(|((id, _), _)| id == defined)
            {
                let mut value = strip.value(id);
                if graph[id].ty == POINTER {
                    value = strip.code.as_number(value, signedness);
                }
                let value = strip.code.frozen(value);
                for (&variable, operator) in variables.iter().zip(signedness.min_and_max()) {
                    let before = strip.code.get(variable);
                    let mut after = strip.code.binary(operator, before, value);
                    if let Some(mask) = strip.mask(id) {
                        after = strip.code.select(mask, after, before);
                    }
                    strip.code.set(variable, after);
                }
            }
        };
        let schedule = context.schedule.restricted(&needed);
        let body = |code: &mut Builder, first: Value| {
            let mut strip = Strip::new(code, context, &schedule, lanes, first);
            strip.observer = Some(&track);
            strip.body(VECTOR_LOOP, None);
        };
        if is_same_throughout {
            let first = code.number(0);
            body(code, first);
        } else {
            let strips = Overlapping::open(code, self.run, lanes, 0.0);
            body(code, strips.first);
            let always = code.truth(true);
            strips.close(code, always);
        }
        for (&(id, signedness), variables) in values.iter().zip(extremes) {
            let operators = signedness.min_and_max();
            let ends = [0, 1].map(|end| {
                let partials = code.get(variables[end]);
                let extreme = code.reduced(operators[end], partials);
                code.as_number(extreme, signedness)
            });
            self.scanned.insert((id, signedness), ends);
        }
    }

    pub fn bounds(&mut self, variable: NodeId) -> [Value; 2] {
        let body = &self.context.analysis.body;
        match bound(body, variable) {
            Bound::Known(ends) => ends.map(|end| self.code.number(end)),
            Bound::Counted(inner) => {
                let last = inner_trips(
                    self.code,
                    self.invariants,
                    &body.inner_tests[&inner],
                    self.failed,
                );
                [self.code.number(0), last]
            }
            Bound::Scanned(value, signedness) => self.scanned[&(value, signedness)],
            Bound::Earlier([value, first], signedness) => {
                let first = self.invariants.node(self.code, first);
                let (first, scanned) = (
                    self.code.as_number(first, signedness),
                    self.scanned[&(value, signedness)],
                );
                self.joined(&[[first; 2], scanned])
            }
        }
    }

    /// The cluster's address, as an integer, where the iteration and all its variables are zero.
    pub fn origin(&mut self, cluster: ClusterId) -> Value {
        let analysis = self.context.analysis;
        let changes = |var: Var| !analysis.body.graph[NodeId::of_var(var)].is_invariant();
        let fixed = analysis.memory.clusters[cluster]
            .address
            .filter(|term| !term.mentions(&changes));
        self.invariants.number(self.code, &fixed)
    }

    /// A range that holds all that `clusters` touch in the first `iterations` of the run.
    pub fn hull(&mut self, clusters: &[ClusterId], iterations: Value) -> Range {
        let ranges = clusters.iter().map(|&id| {
            let cluster = &self.context.analysis.memory.clusters[id];
            let origin = self.origin(id);
            self.reach(id, origin, cluster.span, &cluster.variables, iterations)
        });
        let ranges = ranges.collect_vec();
        self.joined(&ranges)
    }

    pub fn joined(&mut self, ranges: &[Range]) -> Range {
        let operators = Signedness::Signed.min_and_max();
        [0, 1].map(|end| {
            let ends = ranges.iter().map(|range| range[end]);
            ends.reduce(|a, b| self.code.binary(operators[end], a, b))
                .expect("there is a range")
        })
    }

    /// The range that the bytes `origin + span` sweep, over the bounds of `variables` and the run's first `iterations`.
    pub fn reach(
        &mut self,
        id: ClusterId,
        origin: Value,
        span: [i128; 2],
        variables: &[NodeId],
        iterations: Value,
    ) -> Range {
        let cluster = &self.context.analysis.memory.clusters[id];
        let last = self.code.with_number(Arithmetic::Add, iterations, -1);
        let mut moves = vec![(cluster.stride.clone(), [self.code.number(0), last])];
        moves.extend(
            variables
                .iter()
                .map(|&variable| (cluster.slope(variable), self.bounds(variable))),
        );
        let is_short = variables.is_empty()
            && (cluster.stride.as_constant()).is_some_and(|stride| stride.abs() <= MAX_SAFE_STRIDE);
        self.swept(origin, span, moves, is_short)
    }

    /// Goes on only if `subscript` stays within its range throughout the run.
    pub fn require_unwrapped(&mut self, subscript: &Unwrapped) {
        let graph = &self.context.analysis.body.graph;
        let (mut first, mut moves) = (subscript.value.clone(), Vec::new());
        for counter in NodeId::all_in(&subscript.value)
            .into_iter()
            .filter(|&id| !graph[id].is_invariant())
        {
            let ends = match graph[counter].op {
                Op::Counter(VECTOR_LOOP) => [
                    self.code.number(0),
                    self.code.with_number(Arithmetic::Add, self.run, -1),
                ],
                _ => self.bounds(counter),
            };
            moves.push((first.slope(counter.var()).expect("it is affine"), ends));
            first = first.with(counter.var(), &0.into());
        }
        let first = self.invariants.number(self.code, &first);
        for end in self.swept(first, [0, 0], moves, false) {
            let above = self
                .code
                .with_number(Arithmetic::Sub, end, subscript.range[0]);
            let room = self
                .code
                .number(i128::from(subscript.range[1]) - i128::from(subscript.range[0]));
            let is_within = self.code.at_most(above, room);
            self.code.require(is_within, self.failed);
        }
    }

    /// Each of `moves` is a slope, and the bounds of its variable. `is_short` says that nothing can overflow.
    fn swept(
        &mut self,
        origin: Value,
        span: [i128; 2],
        moves: Vec<(Expr, [Value; 2])>,
        is_short: bool,
    ) -> Range {
        let (times, plus) = match is_short {
            true => (Arithmetic::Mul, Arithmetic::Add),
            false => (Arithmetic::SaturatingMul, Arithmetic::SaturatingAdd),
        };
        let mut start = self.code.with_number(Arithmetic::Add, origin, span[0]);
        let mut length = self.code.number(span[1] - span[0]);
        for (slope, [least, greatest]) in moves.into_iter().filter(|(slope, _)| !slope.is_zero()) {
            let slope = self.invariants.number(self.code, &slope);
            let (falls, size) = self.code.sign_and_size(slope);
            let extent = self.code.sub(greatest, least);
            let lowest = self.code.select(falls, greatest, least);
            let (shift, reach) = (
                self.code.mul(lowest, slope),
                self.code.binary(times, extent, size),
            );
            (start, length) = (
                self.code.add(start, shift),
                self.code.binary(plus, length, reach),
            );
        }
        if !is_short {
            let most = self.code.number(MAX_LENGTH);
            let is_bounded = self.code.at_most(length, most);
            self.code.require(is_bounded, self.failed);
        }
        [start, self.code.add(start, length)]
    }

    pub fn are_apart(&mut self, a: Range, b: Range) -> Value {
        let at_most = Predicate::AtMost(Signedness::Signed);
        let (is_before, is_after) = (
            self.code.compare(at_most, a[1], b[0]),
            self.code.compare(at_most, b[1], a[0]),
        );
        self.code.binary(Arithmetic::Or, is_before, is_after)
    }

    pub fn errno(&mut self) -> Range {
        let address = self.code.value(Code::ErrnoAddress, &[], POINTER, 1);
        let start = self.code.as_number(address, Signedness::Signed);
        [
            start,
            self.code.with_number(
                Arithmetic::Add,
                start,
                crate::memory::separation::ERRNO_BYTES,
            ),
        ]
    }
}

/// A loop over a whole run, whose last vector repeats some iterations of the one before.
pub struct Overlapping {
    pub first: Value,
    counter: crate::code::Variable,
    last: Value,
    lanes: u32,
    open: crate::code::Loop,
}

impl Overlapping {
    pub fn open(code: &mut Builder, run: Value, lanes: u32, least_cycles: f64) -> Overlapping {
        let (zero, last) = (
            code.number(0),
            code.with_number(Arithmetic::Sub, run, lanes),
        );
        let counter = code.variable(zero, 1);
        let open = code.open_loop(Repeats::Every(lanes), least_cycles);
        Overlapping {
            first: code.get(counter),
            counter,
            last,
            lanes,
            open,
        }
    }

    pub fn close(self, code: &mut Builder, may_go_on: Value) {
        let next = code.with_number(Arithmetic::Add, self.first, self.lanes);
        let next = code.binary(Arithmetic::UMin, next, self.last);
        code.set(self.counter, next);
        let goes_on = code.compare(Predicate::NotEqual, self.first, self.last);
        let goes_on = code.both(goes_on, may_go_on);
        code.close_loop(self.open, goes_on);
    }
}
