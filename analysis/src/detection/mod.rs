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

use std::rc::Rc;

use llvm::Host;

pub(crate) use guards::is_error_path;
pub use regions::{Detection, Region};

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

/// `instrumented` lets sanitized functions through, for testing the generated code under a sanitizer.
pub fn detect(host: &Host, options: &Options, instrumented: bool) -> Detection {
    let function = Rc::new(host.read());
    let mut detector = Detector {
        host,
        function: &function,
        options,
        regions: Vec::new(),
        rejections: Vec::new(),
        joins_nests: true,
    };
    let outermost: Vec<_> = function
        .loop_ids()
        .filter(|&id| function[id].parent.is_none())
        .collect();
    let waived = |attribute: &str| instrumented && attribute.starts_with("sanitize");
    match UNTOUCHABLE
        .iter()
        .find(|(attribute, _)| !waived(attribute) && host.has_attribute(attribute))
    {
        Some((_, what)) => detector.rejections.extend(
            outermost
                .iter()
                .map(|&id| (id, Reason::FunctionAttribute(what).into())),
        ),
        None => {
            detector.search(&outermost);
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
