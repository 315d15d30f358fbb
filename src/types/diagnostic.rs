//! Diagnostics: a fault or status of a camera's input, and how to fix it.

use std::fmt;

use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

use super::Remedy;

/// The order and numeric values match `diagnostic_msgs`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, EnumString, IntoStaticStr,
)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub enum DiagnosticLevel {
    Ok,
    /// Masks are still published, but may be late, less frequent or less accurate.
    Warning,
    Error,
}

impl DiagnosticLevel {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The check that produced a diagnostic.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, EnumString, IntoStaticStr,
)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub enum DiagnosticCheck {
    Bag,
    Topic,
    Qos,
    Transport,
    Skew,
    Clock,
    Encoding,
    Calibration,
    Baseline,
    Registration,
    Tf,
    Height,
    Depth,
    DepthUnits,
    Picture,
    Frozen,
    Rotation,
    Age,
    Output,
    Device,
}

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("{text}")]
pub struct Diagnostic {
    pub level: DiagnosticLevel,
    pub check: DiagnosticCheck,
    pub text: String,
    /// The setting that fixes the fault, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

impl DiagnosticCheck {
    pub fn name(self) -> &'static str {
        self.into()
    }

    fn to_diagnostic(self, level: DiagnosticLevel, text: impl fmt::Display) -> Diagnostic {
        Diagnostic { level, check: self, text: format!("{text:#}"), remedy: None }
    }

    pub fn ok(self, text: impl fmt::Display) -> Diagnostic {
        self.to_diagnostic(DiagnosticLevel::Ok, text)
    }

    pub fn warning(self, text: impl fmt::Display) -> Diagnostic {
        self.to_diagnostic(DiagnosticLevel::Warning, text)
    }

    pub fn error(self, text: impl fmt::Display) -> Diagnostic {
        self.to_diagnostic(DiagnosticLevel::Error, text)
    }

    /// The [`Diagnostic`] in `error`, with its context added, or else an error of this check.
    pub fn diagnose_error(self, error: &anyhow::Error) -> Diagnostic {
        let text = format!("{error:#}");
        let inner = error.downcast_ref::<Diagnostic>();
        inner.map_or(self.error(&text), |inner| Diagnostic { text, ..inner.clone() })
    }
}

impl Diagnostic {
    /// Formats the diagnostic as one line of a report.
    pub fn format_line(&self) -> String {
        format!("{:<9}{:<14}{}", self.level.name(), self.check.name(), self.text)
    }
}
