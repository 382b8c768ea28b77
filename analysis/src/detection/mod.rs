//! ScopDetection: the largest regions that translate, and a reason for every loop outside them.

mod cases;
mod detector;
mod diagnosis;
mod growth;
mod guards;
mod hand_tuning;
mod regions;
mod remainders;
mod splitting;
mod sub_regions;
mod sweeps;

use std::rc::Rc;

use llvm::{Function, Host, NaturalLoopId};

pub(crate) use guards::is_error_path;
pub use regions::{Detection, Region};
pub use sweeps::has_sweeps;

use crate::{Options, Reason};
use detector::Detector;

/// Instrumentation must see the source's accesses, and strict modes its exceptions, in order.
const UNTOUCHABLE: [(&str, &str); 9] = [
    ("sanitize_address", "AddressSanitizer"),
    ("sanitize_hwaddress", "HWAddressSanitizer"),
    ("sanitize_memory", "MemorySanitizer"),
    ("sanitize_thread", "ThreadSanitizer"),
    ("sanitize_type", "TypeSanitizer"),
    (
        "sanitize_numerical_stability",
        "NumericalStabilitySanitizer",
    ),
    ("strictfp", "strict floating-point semantics"),
    ("presplitcoroutine", "its coroutine frame not yet built"),
    ("noimplicitfloat", "no implicit use of vector registers"),
];

/// What keeps all of a function's loops as they are, as a remark words it. `instrumented` lets sanitized functions
/// through, for testing the generated code under a sanitizer.
pub fn forbidding_attribute(host: &Host, instrumented: bool) -> Option<&'static str> {
    let waived = |attribute: &str| instrumented && attribute.starts_with("sanitize");
    let mut present = UNTOUCHABLE
        .iter()
        .filter(|(attribute, _)| host.has_attribute(attribute));
    present
        .find(|(attribute, _)| !waived(attribute))
        .map(|&(_, what)| what)
}

pub fn is_hand_vectorized(function: &Function, id: NaturalLoopId) -> bool {
    hand_tuning::evidence(function, id).is_some()
}

/// Why a nest is not to be searched, if so.
pub type Dismissal<'a> = &'a dyn Fn(NaturalLoopId) -> Option<Reason>;

/// The regions that start at `outermost`, which are siblings, or within them.
pub fn detect(
    host: &Host,
    function: Rc<Function>,
    outermost: &[NaturalLoopId],
    options: &Options,
    instrumented: bool,
    dismissal: Dismissal,
) -> Detection {
    let mut detector = Detector {
        host,
        function: &function,
        options,
        regions: Vec::new(),
        rejections: Vec::new(),
        joins_nests: true,
        dismissal,
    };
    match forbidding_attribute(host, instrumented) {
        Some(what) => detector.rejections.extend(
            outermost
                .iter()
                .map(|&id| (id, Reason::FunctionAttribute(what).into())),
        ),
        None => {
            detector.search(outermost);
            sub_regions::search_around_data_loops(&mut detector);
            cases::search_in_likely_cases(&mut detector);
        }
    }
    let Detector {
        regions,
        rejections,
        ..
    } = detector;
    let diagnosed = |(nest, rejection)| (nest, diagnosis::diagnose(&function, nest, rejection));
    let rejections = rejections.into_iter().map(diagnosed).collect();
    Detection {
        function,
        regions,
        rejections,
    }
}
