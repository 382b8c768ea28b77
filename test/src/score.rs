//! How many checks passed and how many failed.

use std::fmt;
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    pub passed: usize,
    pub failed: usize,
}

impl Score {
    pub fn of_one(passed: bool) -> Self {
        Self {
            passed: passed.into(),
            failed: (!passed).into(),
        }
    }

    /// Counts a failure where a test runner failed without blaming any test.
    pub fn with_runner_success(self, success: bool) -> Self {
        Self {
            failed: self.failed.max((!success).into()),
            ..self
        }
    }
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} passed, {} failed", self.passed, self.failed)
    }
}
