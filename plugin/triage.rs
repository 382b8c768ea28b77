//! Dismisses the nests that cannot repay their compile time, before anything is translated.

use llvm::{Function, Host, NaturalLoopId, Opcode};
use lory_analysis::Reason;
use lory_optimizer::LEAST_INSTANCES;

use crate::options::Options;
use crate::usage::{Heat, Usage};

pub struct Triage<'a> {
    host: &'a Host,
    function: &'a Function,
    options: &'a Options,
    usage: Usage,
}

impl<'a> Triage<'a> {
    pub fn new(host: &'a Host, function: &'a Function, options: &'a Options) -> Self {
        let usage = Usage::of(host, function, options);
        Triage {
            host,
            function,
            options,
            usage,
        }
    }

    /// Whether nothing at all is to be done to the loop.
    pub fn is_cold(&self, id: NaturalLoopId) -> bool {
        self.usage.heat(id) == Heat::Cold && !self.options.wants_every_model()
    }

    /// Why no region starts at the loop or within it. Its body may still be vectorized, unless it is cold.
    pub fn dismissal(&self, id: NaturalLoopId) -> Option<Reason> {
        if self.is_cold(id) {
            return Some(Reason::Cold);
        }
        let is_small = !self.options.wants_every_model()
            && self
                .most_instances(id)
                .is_some_and(|most| most < LEAST_INSTANCES);
        is_small.then(|| match self.function[id].children.is_empty() {
            true => Reason::SingleLoop,
            false => Reason::TooSmall,
        })
    }

    /// Of any statement in the loop. Nothing without a bound, as where it fills or copies memory.
    fn most_instances(&self, id: NaturalLoopId) -> Option<i128> {
        let function = self.function;
        let trips = self.host.max_trip_count(function, id)?;
        let mut values = function[id]
            .blocks
            .iter()
            .flat_map(|&block| &function[block].instructions);
        if values.any(
            |&value| matches!(&function[value].opcode, Opcode::Call(call) if call.writes_arguments),
        ) {
            return None;
        }
        let mut children = function[id].children.iter();
        let inner = children.try_fold(1, |most, &child| {
            Some(self.most_instances(child)?.max(most))
        })?;
        Some(inner.saturating_mul(trips.into()))
    }
}
