//! Makes a failing kernel as small as it will go.

use std::time::Instant;

use anyhow::Result;

use crate::bodies::Program;
use crate::nest::ValidKernel;

pub trait Shrinkable: Sized {
    /// Nothing past the last position, and `Some(None)` for a simplification that is not valid.
    fn simplification(&self, position: usize) -> Option<Option<Self>>;
}

impl Shrinkable for ValidKernel {
    fn simplification(&self, position: usize) -> Option<Option<Self>> {
        self.simpler(position).next()
    }
}

impl Shrinkable for Program {
    fn simplification(&self, position: usize) -> Option<Option<Self>> {
        self.simplifications().into_iter().nth(position).map(Some)
    }
}

/// Takes each simplification under which the kernel still fails, until none is left or time is up.
pub fn shrink<K: Shrinkable>(
    mut kernel: K,
    deadline: Instant,
    mut still_fails: impl FnMut(&K) -> Result<bool>,
) -> Result<K> {
    // After a success it carries on from the same place: what failed to help just now seldom helps next.
    let mut position = 0;
    let mut shrank_this_pass = false;
    while Instant::now() < deadline {
        match kernel.simplification(position) {
            Some(Some(simpler)) if still_fails(&simpler)? => {
                (kernel, shrank_this_pass) = (simpler, true)
            }
            Some(_) => position += 1,
            None if shrank_this_pass => (position, shrank_this_pass) = (0, false),
            None => break,
        }
    }
    Ok(kernel)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::nest::{generate, print};

    #[test]
    fn only_the_offending_operation_is_left() {
        let text = print::program;
        let has_root = |kernel: &ValidKernel| text(kernel).contains("sqrt");
        let mut kernels = (0..).map(|seed| generate::kernel(seed, false));
        let large = kernels
            .find(|kernel| kernel.family() == "cholesky" && has_root(kernel))
            .unwrap();

        let deadline = Instant::now() + Duration::from_secs(600);
        let small = text(&shrink(large, deadline, |kernel| Ok(has_root(kernel))).unwrap());
        let body = small
            .split_once("KERNEL kernel(")
            .unwrap()
            .1
            .split_once("\n}")
            .unwrap()
            .0;
        assert_eq!(body.matches(';').count(), 1, "{body}");
        assert!(body.contains("sqrt"), "{body}");
    }
}
