//! The public API's error type.

use crate::types::{Diagnostic, DiagnosticCheck};

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model file or its encoder is missing, corrupt or unsupported.
    #[error(transparent)]
    Model(Box<dyn std::error::Error + Send + Sync>),
    /// An argument or option is invalid. Nothing was changed.
    #[error("invalid {name}: {reason}")]
    InvalidArgument {
        /// The argument or field.
        name: &'static str,
        /// The expected and the actual value.
        reason: String,
    },
    /// The frame's mask is withheld, because the colour image is frozen. Later frames may succeed.
    #[error(transparent)]
    Input(Diagnostic),
    /// The network failed on this frame. Later frames may succeed.
    #[error(transparent)]
    Inference(Diagnostic),
}

impl Error {
    pub(super) fn check_argument(
        is_valid: bool,
        name: &'static str,
        get_reason: impl FnOnce() -> String,
    ) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self::InvalidArgument { name, reason: get_reason() }) }
    }

    pub(super) fn from_diagnostic(diagnostic: Diagnostic) -> Self {
        match diagnostic.check {
            DiagnosticCheck::Device => Self::Inference(diagnostic),
            _ => Self::Input(diagnostic),
        }
    }

    pub(super) fn from_argument(name: &'static str) -> impl Fn(anyhow::Error) -> Self {
        move |error| Self::InvalidArgument { name, reason: format!("{error:#}") }
    }
}
