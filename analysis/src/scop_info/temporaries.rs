//! Hands out temporaries, and remembers which of them no statement writes yet.

use std::collections::HashMap;

use llvm::{Function, ValueId};
use lory_scop::{SubRegionPart, Type};

use super::pre_statements::{Temporary, TemporaryInfo};
use crate::cfg::SubRegion;
use crate::operations::model_type;

pub struct Temporaries<'a> {
    function: &'a Function,
    list: Vec<TemporaryInfo>,
    by_value: HashMap<ValueId, Temporary>,
    /// Values that have a temporary, but not yet the statements that fill it.
    pending: Vec<ValueId>,
}

impl<'a> Temporaries<'a> {
    pub fn new(function: &'a Function) -> Self {
        Temporaries {
            function,
            list: Vec::new(),
            by_value: HashMap::new(),
            pending: Vec::new(),
        }
    }

    pub fn finish(self) -> Vec<TemporaryInfo> {
        self.list
    }

    /// A further temporary for `value`, which the caller fills.
    pub fn fresh(&mut self, value: ValueId) -> Temporary {
        self.add(value, model_type(self.function, value))
    }

    /// The temporary that the users of `value` read. A new one is pending.
    pub fn of_value(&mut self, value: ValueId) -> Temporary {
        if !self.by_value.contains_key(&value) {
            self.pending.push(value);
        }
        self.shared(value, model_type(self.function, value))
    }

    pub fn pop_pending(&mut self) -> Option<ValueId> {
        self.pending.pop()
    }

    /// The temporary of a value of a sub-region, which that sub-region's statement fills.
    pub fn of_sub_region_value(&mut self, value: ValueId) -> Temporary {
        self.shared(value, model_type(self.function, value))
    }

    /// The temporary that says from which block `sub_region` was left. It is filed under the header's
    /// terminator, which has no value.
    pub fn of_last_block(&mut self, sub_region: SubRegion) -> Temporary {
        let key = self.function.terminator(sub_region.header);
        self.shared(key, SubRegionPart::LAST_BLOCK)
    }

    fn shared(&mut self, value: ValueId, ty: Type) -> Temporary {
        if let Some(&known) = self.by_value.get(&value) {
            return known;
        }
        let temporary = self.add(value, ty);
        self.by_value.insert(value, temporary);
        temporary
    }

    fn add(&mut self, value: ValueId, ty: Type) -> Temporary {
        self.list.push(TemporaryInfo { value, ty });
        Temporary(self.list.len() - 1)
    }
}
