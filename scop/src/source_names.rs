//! The model in the words of the source, for people to read.

use crate::{Array, Expr, Names, Scop, Var};

/// The variable that the source counts a loop with.
#[derive(Clone, Debug)]
pub struct SourceCounter {
    pub name: String,
    /// The variable counts down, so the model's iterator is its negation.
    pub falls: bool,
}

struct SourceNames<'a>(&'a Scop);

impl Names for SourceNames<'_> {
    fn var(&self, var: Var) -> String {
        self.0.source_name(var)
    }
}

impl Scop {
    /// For a counter, this names it as [`Scop::in_source_terms`] has it.
    pub fn source_name(&self, var: Var) -> String {
        let counter = if let Var::Counter(id) = var {
            self.loops[id].source.as_ref()
        } else {
            None
        };
        counter.map_or_else(|| self.var(var), |counter| counter.name.clone())
    }

    /// With each counter standing for the source's variable, whether that rises or falls.
    pub fn in_source_terms(&self, expr: &Expr) -> Expr {
        let falls = |var| matches!(var, Var::Counter(id) if self.loops[id].source.as_ref().is_some_and(|counter| counter.falls));
        expr.substitute(&|var| falls(var).then(|| -Expr::from(var)))
    }

    pub fn source_text(&self, expr: &Expr) -> String {
        SourceNames(self).expr(&self.in_source_terms(expr))
    }
}

impl Array {
    pub fn source_name(&self) -> &str {
        ["MemRef_", "Scalar_"]
            .iter()
            .find_map(|prefix| self.name.strip_prefix(prefix))
            .unwrap_or(&self.name)
    }
}
