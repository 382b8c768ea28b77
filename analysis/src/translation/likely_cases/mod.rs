//! Guesses which parameters of a region have a likely value, from the roles that they have in it.
//!
//! `survey` gathers the polynomials of the bounds, tests and addresses, which need not be affine. `roles` reads
//! each parameter's role from those. A wrong guess costs only compile time, since a version tests its case.

mod roles;
mod survey;

use itertools::Itertools;
use llvm::{Function, Host};
use lory_scop::ParamId;

use super::region_ir::RegionIr;
use crate::Options;
use crate::case::{Case, FixedParam, LikelyCases, ParamRole};
use crate::cfg::RegionCfg;
use roles::Axis;
use survey::Survey;

/// Those of the common quantization formats.
const GROUP_SIZES: [i128; 3] = [32, 64, 128];

pub fn likely_cases(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    options: &Options,
) -> LikelyCases {
    let ir = RegionIr {
        host,
        function,
        cfg,
    };
    let survey = options.versions.then(|| Survey::of(ir, options).ok());
    let Some(survey) = survey.flatten() else {
        return LikelyCases::default();
    };
    let fixed = |(id, role): (ParamId, ParamRole), constant| {
        let values = survey.allows(&[id], constant).then(|| survey.values(id));
        let param = move |value| FixedParam {
            value,
            role,
            constant,
        };
        (values.into_iter().flatten()).map(move |value| (id, param(value)))
    };
    let units = |with_role| fixed(with_role, 1);
    if let Some(id) = roles::group_size(&survey) {
        let case = |size| {
            fixed((id, ParamRole::GroupSize), size)
                .map(|(_, param)| param)
                .collect()
        };
        let cases = GROUP_SIZES.map(case).into_iter();
        return LikelyCases {
            cases: cases.filter(|case: &Case| !case.is_general()).collect(),
            batch: None,
        };
    }
    let with_role = |role, ids: Vec<ParamId>| ids.into_iter().map(move |id| (id, role));
    let in_any_layout = with_role(ParamRole::Step, roles::steps(&survey))
        .chain(with_role(
            ParamRole::GroupCount,
            roles::group_counts(&survey),
        ))
        .chain(with_role(
            ParamRole::Multiplier,
            roles::multipliers(&survey),
        ))
        .collect_vec();
    let case = |axis| {
        let strides = with_role(ParamRole::ViewStride, roles::view_strides(&survey, axis));
        let all = in_any_layout.iter().copied().chain(strides);
        let (ids, params): (Vec<_>, Vec<_>) = all.flat_map(units).unzip();
        (!ids.is_empty() && survey.allows(&ids, 1)).then(|| Case::from_iter(params))
    };
    let cases = [Axis::Last, Axis::First].into_iter().filter_map(case);
    let is_stride = |&(id, role): &(ParamId, ParamRole)| {
        role == ParamRole::Step && roles::is_window_stride(&survey, id)
    };
    let halving = in_any_layout.iter().any(is_stride).then(|| {
        let params =
            (in_any_layout.iter()).flat_map(|one| fixed(*one, if is_stride(one) { 2 } else { 1 }));
        Case::from_iter(params.map(|(_, param)| param))
    });
    let batch = roles::batch(&survey).and_then(|id| units((id, ParamRole::Batch)).next());
    LikelyCases {
        cases: (cases.chain(halving.filter(|case| !case.is_general())))
            .unique()
            .collect(),
        batch: batch.map(|(_, param)| param),
    }
}
