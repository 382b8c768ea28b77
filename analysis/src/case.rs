//! The likely cases of a region's parameters. Each case can get a version of the region.

use itertools::Itertools;
use llvm::ValueId;

/// What a parameter does in a region, where that makes one value likely: 1, unless its role says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParamRole {
    /// The step of a loop, or the stride or dilation of a sliding window. Such a stride may also be 2.
    Step,
    /// The stride of one axis of an array that has run-time strides on all of them, such as `incx`.
    ViewStride,
    /// The number of groups that a dimension is divided into.
    GroupCount,
    /// How many outputs each input channel has.
    Multiplier,
    /// The extent of an outermost loop over separate problems.
    Batch,
    /// How many quantized values share a scale. It is a small power of two.
    GroupSize,
}

impl ParamRole {
    /// For a parameter that has no name in the source.
    pub fn noun(self) -> &'static str {
        match self {
            ParamRole::Step => "step",
            ParamRole::ViewStride => "stride",
            ParamRole::GroupCount => "group count",
            ParamRole::Multiplier => "multiplier",
            ParamRole::Batch => "batch",
            ParamRole::GroupSize => "group size",
        }
    }
}

/// An invariant integer that is taken to be a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FixedParam {
    pub value: ValueId,
    pub role: ParamRole,
    pub constant: i128,
}

/// The parameters that a translation takes to be constants. The general case has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Case(Vec<FixedParam>);

impl Case {
    pub const GENERAL: Case = Case(Vec::new());

    pub fn is_general(&self) -> bool {
        self.0.is_empty()
    }

    pub fn params(&self) -> &[FixedParam] {
        &self.0
    }

    pub fn has(&self, role: ParamRole) -> bool {
        self.0.iter().any(|param| param.role == role)
    }

    pub fn with(&self, param: FixedParam) -> Case {
        self.0.iter().copied().chain([param]).collect()
    }
}

impl FromIterator<FixedParam> for Case {
    fn from_iter<I: IntoIterator<Item = FixedParam>>(params: I) -> Case {
        let unique = params.into_iter().unique_by(|param| param.value);
        Case(unique.sorted_by_key(|param| param.value).collect())
    }
}

/// What the roles of a region's parameters suggest.
#[derive(Clone, Debug, Default)]
pub struct LikelyCases {
    /// Cases that change the subscripts or the bounds, the likeliest first.
    pub cases: Vec<Case>,
    /// A batch size of 1. It only shortens a loop, so it needs a version only where a plan relies on that loop.
    pub batch: Option<FixedParam>,
}
