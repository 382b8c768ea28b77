//! Names for people. A model's own are identifiers that JSCoP files refer to, so they cannot follow the source.

use std::collections::HashSet;

use llvm::{Function, Host};
use lory_analysis::Region;
use lory_scop::{Names, ParamId, ParamSource, Scop, Storage, Type, Var};

/// A model with parameters, arrays and callees named as the source writes them, as in `size(a, 1)`.
pub struct Renamed {
    pub scop: Scop,
    /// The parameters that have no name in the source, and so only a number.
    pub unnamed: HashSet<Var>,
}

pub fn renamed(host: &Host, function: &Function, region: &Region, scop: &Scop) -> Renamed {
    let (mut shown, mut unnamed) = (scop.clone(), HashSet::new());
    for id in (0..scop.params.len()).map(ParamId) {
        let param = &scop.params[id];
        let spelled = region
            .param_value(id)
            .and_then(|value| host.variable_name(function, value));
        shown.params[id.0].name = match (spelled, &param.source) {
            (Some(name), _) => name,
            (None, ParamSource::Derived(expr)) => {
                if expr.mentions(&|var| unnamed.contains(&var)) {
                    unnamed.insert(Var::Param(id));
                }
                match expr.terms().len() {
                    0 | 1 => shown.expr(expr),
                    _ => format!("({})", shown.expr(expr)),
                }
            }
            (None, _) => {
                unnamed.insert(Var::Param(id));
                let is_pointer = matches!(param.ty, Type::Pointer { .. });
                format!(
                    "{}{}",
                    if is_pointer { "array" } else { "size" },
                    unnamed.len()
                )
            }
        };
    }
    for array in &mut shown.arrays {
        if let Storage::Memory { base } | Storage::Rows { table: base, .. } = array.storage {
            array.name = shown.params[base].name.clone();
        }
    }
    for operation in &mut shown.operations {
        let symbol = operation.name.strip_prefix("call ");
        if let Some(symbol) = symbol.filter(|symbol| !symbol.starts_with("llvm.")) {
            operation.name = format!("call {}", host.demangle(symbol));
        }
    }
    Renamed {
        scop: shown,
        unnamed,
    }
}
