//! Why a call into isl failed.

/// Why a call into isl failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The operations granted by [`Ctx::set_budget`](crate::Ctx::set_budget) are used up.
    #[error("isl ran out of its operation budget")]
    Budget,
    /// Anything else, usually arguments that do not fit together. The context remains usable.
    #[error("isl failed: {0}")]
    Failed(String),
}

/// The result of a call into isl.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn failed(message: &str) -> Self {
        Self::Failed(message.to_owned())
    }
}
