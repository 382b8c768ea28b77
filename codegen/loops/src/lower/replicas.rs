//! The iterations of vectorized and jammed loops that pass through a body together.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::{Cond, Expr, Var};

use crate::ast::tree::For;
use crate::place::{Place, RegisterId};

/// One unrolled copy of a body: an iteration, or a vector of them.
#[derive(Clone)]
pub struct Replica {
    /// What the variables of the unrolled loops stand for.
    values: HashMap<Var, Expr>,
    /// Its private versions of the registers that are declared inside those loops.
    pub registers: HashMap<RegisterId, RegisterId>,
    /// The condition under which this copy runs. It collects the tests on which the copies or their lanes disagree.
    pub active: Cond,
}

/// All copies at one point of the code.
#[derive(Clone)]
pub struct Group {
    pub copies: Vec<Replica>,
    pub lanes: u32,
    /// The lanes that are within their loop.
    pub in_loop: Cond,
    /// One copy runs the few iterations of an inner loop that the others lack, so its code should be short.
    pub is_ragged: bool,
}

/// A replica's condition, as a branch and a mask.
pub struct Activity {
    /// The same in all lanes.
    pub uniform: Cond,
    pub by_lane: Cond,
}

impl Replica {
    pub fn expr(&self, expr: &Expr) -> Expr {
        expr.substitute(&|var| self.values.get(&var).cloned())
    }

    pub fn cond(&self, condition: &Cond) -> Cond {
        condition.map(&mut |expr| self.expr(expr))
    }

    pub fn place(&self, place: &Place) -> Place {
        match place {
            Place::Register(id) => Place::Register(*self.registers.get(id).unwrap_or(id)),
            _ => place.map(&|expr| self.expr(expr)),
        }
    }

    pub fn active_where(&self, active: Cond) -> Replica {
        Replica {
            active,
            ..self.clone()
        }
    }

    pub fn activity(&self) -> Activity {
        let conjuncts = self.active.conjuncts().iter().cloned();
        let (by_lane, uniform): (Vec<Cond>, Vec<Cond>) =
            conjuncts.partition(|conjunct| conjunct.uses(Var::Lane));
        Activity {
            uniform: Cond::all(uniform),
            by_lane: Cond::all(by_lane),
        }
    }
}

impl Group {
    /// Outside all vectorized and jammed loops.
    pub fn single() -> Group {
        let copy = Replica {
            values: HashMap::new(),
            registers: HashMap::new(),
            active: Cond::TRUE,
        };
        Group {
            copies: vec![copy],
            lanes: 1,
            in_loop: Cond::TRUE,
            is_ragged: false,
        }
    }

    pub fn is_single(&self) -> bool {
        self.lanes == 1 && self.copies.len() == 1 && !self.is_ragged
    }

    pub fn with(&self, copies: impl IntoIterator<Item = Replica>) -> Group {
        Group {
            copies: copies.into_iter().collect(),
            in_loop: self.in_loop.clone(),
            ..*self
        }
    }

    /// Each copy runs only where `condition` holds for it.
    pub fn under(&self, condition: &Cond) -> Group {
        let narrowed =
            |copy: &Replica| copy.active_where(copy.active.clone().and(copy.cond(condition)));
        self.with(self.copies.iter().map(narrowed))
    }

    /// Each copy once for each of `count` consecutive vectors of `inner`'s iterations.
    pub fn unrolled(&self, inner: &For, lanes: u32, count: u32) -> Group {
        let lane = if lanes > 1 {
            Expr::from(Var::Lane)
        } else {
            Expr::default()
        };
        let copies = itertools::iproduct!(&self.copies, 0..count).map(|(copy, index)| {
            let mut copy = copy.clone();
            let value = (&lane + i128::from(index * lanes)) * inner.step + inner.var;
            copy.values.insert(Var::Local(inner.var), value);
            copy
        });
        Group {
            lanes: self.lanes * lanes,
            ..self.with(copies)
        }
    }

    /// The value of `expr`, if it is the same in all copies and lanes.
    pub fn shared_expr(&self, expr: &Expr) -> Option<Expr> {
        let mut values = self.copies.iter().map(|copy| copy.expr(expr));
        let shared = values.all_equal_value().ok();
        shared.filter(|value| !value.uses(Var::Lane))
    }

    pub fn shared_cond(&self, condition: &Cond) -> Option<Cond> {
        let mut values = self.copies.iter().map(|copy| copy.cond(condition));
        let shared = values.all_equal_value().ok();
        shared.filter(|value| !value.uses(Var::Lane))
    }

    /// That every lane of every copy is active.
    pub fn all_active(&self) -> Cond {
        let in_all_lanes = |copy: &Replica| {
            copy.active
                .throughout(Var::Lane, &0.into(), &self.last_lane())
        };
        Cond::all(self.copies.iter().map(in_all_lanes))
    }

    pub fn least_in_lanes(&self, expr: &Expr) -> Expr {
        expr.range_over(Var::Lane, &0.into(), &self.last_lane()).0
    }

    pub fn greatest_in_lanes(&self, expr: &Expr) -> Expr {
        expr.range_over(Var::Lane, &0.into(), &self.last_lane()).1
    }

    fn last_lane(&self) -> Expr {
        i128::from(self.lanes - 1).into()
    }
}
