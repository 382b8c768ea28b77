//! How a vectorized or jammed loop divides its iterations, as code generation does it.
//!
//! With 4 vectors of 8 lanes, 86 iterations are two whole strips and 22 more. Those take three single vectors under a
//! mask or, where the target has no masks, two single vectors and six scalar steps.

use lory_schedule::plan::Mode;
use lory_scop::StmtId;

use crate::CostModel;
use crate::dims::Dims;
use crate::issue::StepShape;
use crate::level::Choice;
use crate::profile::Profile;
use crate::reference::{Reference, Stride};
use crate::setting::{Setting, StripMined};

/// A greater length is usually a guess, so the remainder after the whole strips is taken to be unknown.
const LONGEST_EXACT_LENGTH: f64 = 1000.0;

/// Up to this length, the borders of a window decide the time of a row.
const RAGGED_ROW: f64 = 64.0;

/// Steps of a loop that have the same code.
pub struct Steps {
    pub count: f64,
    /// What surrounds the loop's body in them.
    pub setting: Setting,
}

/// A statement, with the dimension of its domain that some loop moves it along.
#[derive(Clone, Copy)]
pub struct Along<'s> {
    pub id: StmtId,
    pub profile: &'s Profile,
    pub dim: usize,
}

impl CostModel<'_> {
    /// The whole strips of a loop over `choice`, and then each kind of step for what they leave over. `inner` is the
    /// setting of its body, still without this loop's lanes and copies.
    pub fn steps(
        &self,
        outer: &Setting,
        inner: &Setting,
        choice: &Choice,
        mode: Mode,
    ) -> Vec<Steps> {
        let (length, (lanes, copies)) = (outer.length(choice), mode.lanes_and_copies());
        let steps = |count: f64, lanes: u32, copies: u32, is_masked: bool| {
            let mut setting = inner.narrowed(choice, lanes * copies);
            let (dims, recurrences) = (choice.dims.clone(), choice.recurrences.clone());
            let strip_mined = Some(StripMined {
                dims,
                lanes,
                copies,
                is_masked,
                recurrences,
            });
            match (lanes, copies) {
                (1, 1) => {}
                (1, _) => setting.jam = strip_mined,
                _ => setting.vector = strip_mined,
            }
            Steps { count, setting }
        };
        if mode == Mode::Sequential {
            return vec![steps(length, 1, 1, false)];
        }
        let (width, strip) = (f64::from(lanes), f64::from(lanes * copies));
        let ragged = 1.0 + self.ragged_share(outer, choice, lanes, copies);
        let whole = |count: f64| steps(count * ragged, lanes, copies, false);
        let can_mask = lanes > 1
            && self
                .statements_along(choice)
                .all(|along| self.can_mask(along));
        if length > LONGEST_EXACT_LENGTH {
            // Half a strip is left over. A scalar step costs about what a vector step does, less the moves between
            // lanes.
            let last_steps = strip / 2.0 / width
                + if can_mask || lanes == 1 {
                    0.0
                } else {
                    0.3 * width
                };
            return vec![whole(
                length / strip - 0.5 + last_steps * time_alone(copies),
            )];
        }
        let left_over = length % strip;
        let mut rest = match can_mask {
            true => vec![steps((left_over / width).ceil(), lanes, 1, true)],
            false => vec![
                steps((left_over / width).floor(), lanes, 1, false),
                steps(left_over % width, 1, 1, false),
            ],
        };
        rest.retain(|steps| steps.count > 0.0);
        rest.insert(0, whole((length / strip).floor()));
        rest
    }

    /// Each statement that moves with `choice`.
    pub fn statements_along<'s>(&'s self, choice: &'s Choice) -> impl Iterator<Item = Along<'s>> {
        choice.dims.iter().map(|(&id, &dim)| Along {
            id,
            profile: &self.profiles[id.0],
            dim,
        })
    }

    fn can_mask(&self, Along { profile, dim, .. }: Along) -> bool {
        let is_one_access = |reference: &Reference| match reference.strides[dim] {
            Stride::Far => false,
            Stride::Short => self.spreads_masks(reference, dim),
            _ => self.machine.has_masks(reference.bytes),
        };
        profile.references.iter().all(is_one_access)
    }

    /// Where an inner loop's bounds depend on this loop, as in a triangle, the copies have different ranges. Each then
    /// runs the ends of its range alone, under a mask. Returns that extra time as a share of the whole strips' time.
    fn ragged_share(&self, setting: &Setting, choice: &Choice, lanes: u32, copies: u32) -> f64 {
        let at_ends = |Along { id, profile, dim }: Along| {
            let coupled = profile.domain.coupled[dim];
            let inside = setting.extents[&id].iter().enumerate();
            let inside = inside.filter(|&(other, &extent)| coupled.contains(other) && extent > 1);
            let strip = f64::from(lanes * copies);
            let share = inside.map(|(other, &extent)| {
                let of_strip = (strip / extent as f64).min(1.0);
                // Only the strips at both borders lack some taps, about half of them. A short row pays for more, in starts and masks.
                let ragged = match setting.length(choice) {
                    length if !profile.domain.taps.contains(other) => length,
                    ..=LONGEST_EXACT_LENGTH => (2.0 * strip).max(extent as f64).max(RAGGED_ROW),
                    _ => strip.max(extent as f64),
                };
                of_strip * (ragged / setting.length(choice)).min(1.0)
            });
            let share = share.fold(0.0, f64::max);
            if lanes == 1 || share == 0.0 {
                return share;
            }
            let vector = StepShape {
                vector: Some(dim),
                lanes,
                ..StepShape::SCALAR
            };
            share
                * self.issue_cycles(
                    profile,
                    StepShape {
                        guarded: Dims::only(dim),
                        ..vector
                    },
                )
                / self.issue_cycles(profile, vector)
        };
        self.statements_along(choice)
            .map(at_ends)
            .fold(0.0, f64::max)
            * f64::from(copies)
            * time_alone(copies)
    }
}

/// The time of one copy's step as a share of that of all `copies`. Alone, a copy runs at perhaps half the speed.
fn time_alone(copies: u32) -> f64 {
    (2.0 / f64::from(copies)).min(1.0)
}
