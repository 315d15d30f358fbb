//! Setting types that accept a case-insensitive keyword or a value, and changes to settings.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Rotation90, Size};

/// Maximum forecast horizon, in seconds.
pub const MAX_HORIZON: f64 = 0.5;

/// A size, or `default` for the model's default input size.
#[derive(Clone, Copy, Debug, PartialEq, DeserializeFromStr, SerializeDisplay)]
pub struct InputSize(pub Option<Size>);

impl FromStr for InputSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(if text.eq_ignore_ascii_case("default") { None } else { Some(text.parse()?) }))
    }
}

impl fmt::Display for InputSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or("default".into(), String::from).fmt(f)
    }
}

/// A value, or `auto`.
#[derive(Clone, Copy, Debug, PartialEq, DeserializeFromStr, SerializeDisplay)]
pub struct Auto<T>(pub Option<T>);

impl<T: FromStr<Err: fmt::Display>> FromStr for Auto<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self(None)),
            value => value
                .parse()
                .map(|value| Self(Some(value)))
                .map_err(|error| format!("'{text}' is neither auto nor a valid value: {error}")),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Auto<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str("auto"),
        }
    }
}

/// A node's forecast horizon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "serde_json::Value")]
pub enum Horizon {
    /// The node's measured latency.
    Latency,
    #[serde(untagged)]
    Seconds(f64),
}

impl TryFrom<serde_json::Value> for Horizon {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match value.as_f64() {
            Some(seconds) if seconds > 0.0 && seconds <= MAX_HORIZON => Ok(Self::Seconds(seconds)),
            None if value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("latency")) => {
                Ok(Self::Latency)
            }
            _ => Err(format!(
                "horizon must be 'latency', or above 0 and at most {MAX_HORIZON} seconds, but is {value}"
            )),
        }
    }
}

/// A change of one setting that fixes a fault. It is displayed as a command-line option.
#[derive(Clone, Copy, Debug, PartialEq, SerializeDisplay)]
pub enum Remedy {
    NoDepth,
    MaxSkew(f64),
    MaxStereoSkew(f64),
    Rotation(Rotation90),
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDepth => f.write_str("--no-depth"),
            Self::MaxSkew(seconds) => write!(f, "--max-skew={seconds}"),
            Self::MaxStereoSkew(seconds) => write!(f, "--max-stereo-skew={seconds}"),
            Self::Rotation(degrees) => write!(f, "--rotation={degrees}"),
        }
    }
}
