//! The one error type.

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input. The text names the argument, what came, and the remedy.
    #[error("{0}")]
    Invalid(String),
    /// The caller's own code failed or asked to stop. Its error is passed on unchanged.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
    /// Another thread of the same call has failed; the call returns that thread's error.
    #[error("the call was cancelled")]
    Cancelled,
}

impl Error {
    /// Says in which item of a batch the bad input lies.
    pub fn within(self, item: &str) -> Self {
        match self {
            Self::Invalid(message) => Self::Invalid(format!("{item}: {message}")),
            other => other,
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// An [`Error::Invalid`] with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::Error::Invalid(format!($($message)+))
    };
}

/// Returns [`Error::Invalid`] unless the condition holds. A comparison with NaN does not hold.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::invalid!($($message)+));
        }
    };
}
