//! Names for people. A model's own are identifiers that JSCoP files refer to, so they cannot follow the source.

use llvm::{Function, Host};
use lory_analysis::Region;
use lory_scop::{Names, ParamId, ParamSource, Scop, Storage};

/// The same model, with parameters and arrays named as the source writes them, as in `size(a, 1)`.
pub fn renamed(host: &Host, function: &Function, region: &Region, scop: &Scop) -> Scop {
    let mut shown = scop.clone();
    for id in (0..scop.params.len()).map(ParamId) {
        let spelled = region
            .param_value(id)
            .and_then(|value| host.spelling(function, value));
        let derived = || match &scop.params[id].source {
            ParamSource::Derived(expr) if expr.terms().len() > 1 => {
                Some(format!("({})", shown.expr(expr)))
            }
            ParamSource::Derived(expr) => Some(shown.expr(expr)),
            _ => None,
        };
        if let Some(name) = spelled.or_else(derived) {
            shown.params[id.0].name = name;
        }
    }
    for array in &mut shown.arrays {
        if let Storage::Memory { base } | Storage::Rows { table: base, .. } = array.storage {
            array.name = shown.params[base].name.clone();
        }
    }
    shown
}
