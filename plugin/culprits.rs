//! The source's names for what a `NoGain` remark blames. Those of variables come from debug information alone.

use llvm::{Function, Host, ValueId};
use lory_analysis::Region;
use lory_optimizer::{Culprit, Decline};
use lory_scop::{ArrayId, Scop, Storage};

/// `scop` is the model of `region`.
pub fn named(
    host: &Host,
    function: &Function,
    region: &Region,
    scop: &Scop,
    decline: Decline,
) -> Decline {
    let Decline::NoGain(forecast) = decline else {
        return decline;
    };
    Decline::NoGain(forecast.with_names(|culprit| match culprit {
        Culprit::Array(id) => variable(host, function, region, scop, id),
        Culprit::Operation(id) => {
            operation(host, function, ValueId(scop.operations[id].template.0))
        }
    }))
}

fn variable(
    host: &Host,
    function: &Function,
    region: &Region,
    scop: &Scop,
    id: ArrayId,
) -> Option<String> {
    let array = &scop.arrays[id];
    if let Storage::Memory { base } | Storage::Rows { table: base, .. } = array.storage {
        return host.spelling(function, region.param_value(base)?);
    }
    // A scalar's name in the model may be the IR's, and may end in a number. It counts if a phi of the region has it.
    let is_its_name = |name: &String| {
        let rest = array.source_name().strip_prefix(name.as_str());
        let is_number = |digits: &str| digits.parse::<u64>().is_ok();
        rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('_').is_some_and(is_number))
    };
    let phis = region
        .cfg
        .loops
        .iter()
        .flat_map(|&id| function.phis(function[id].header));
    phis.filter_map(|phi| host.spelling(function, phi))
        .filter(is_its_name)
        .max_by_key(String::len)
}

fn operation(host: &Host, function: &Function, value: ValueId) -> Option<String> {
    let info = &function[value];
    match (info.mnemonic.as_str(), info.callee()) {
        ("sdiv" | "udiv", _) => Some("/".into()),
        ("srem" | "urem", _) => Some("%".into()),
        ("frem", _) => Some("fmod".into()),
        (_, "") => None,
        (_, callee) => Some(match callee.strip_prefix("llvm.") {
            Some(intrinsic) => intrinsic.split('.').next()?.into(),
            None => host.demangle(callee),
        }),
    }
}
