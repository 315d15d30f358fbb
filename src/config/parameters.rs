//! Converts settings to and from maps keyed by ROS parameter name.

use anyhow::{Result, anyhow};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub type ParameterMap = Map<String, Value>;

pub fn serialize_parameters(settings: &impl Serialize) -> ParameterMap {
    serde_json::json!(settings).as_object().cloned().unwrap_or_default()
}

/// Deserialises `T`'s fields from `values`. serde's `flatten` would omit the key from errors.
pub fn deserialize_parameters<T: DeserializeOwned>(values: &ParameterMap) -> Result<T> {
    serde_path_to_error::deserialize(values).map_err(|error| anyhow!("parameter {error}"))
}

/// Applies `overrides` to `defaults`. A key that is not in `defaults` is an error.
pub fn apply_overrides(
    mut defaults: ParameterMap,
    overrides: ParameterMap,
) -> Result<ParameterMap> {
    for (key, value) in overrides {
        let Some(default) = defaults.get_mut(&key) else {
            return Err(unknown_parameter_error(&key, defaults.keys().map(String::as_str)));
        };
        *default = coerce_value(default, value);
    }
    Ok(defaults)
}

/// Coerces `value` to `default`'s type: YAML infers types, and launch arguments are strings.
fn coerce_value(default: &Value, value: Value) -> Value {
    match (default, value) {
        (Value::String(_), value) => stringify_value(value).into(),
        (_, Value::String(string)) => match string.trim().to_lowercase().parse() {
            Ok(scalar @ (Value::Bool(_) | Value::Number(_))) => coerce_value(default, scalar),
            _ => match string.trim().parse::<f64>() {
                Ok(number) if number.is_finite() => number.into(),
                _ => string.into(),
            },
        },
        (_, value) => match value.as_f64() {
            Some(number) if default.is_u64() && number.fract() == 0.0 => (number as i64).into(),
            _ => value,
        },
    }
}

/// Formats a value as a launch argument would spell it. A list is comma-separated.
pub fn stringify_value(value: Value) -> String {
    match value {
        Value::String(string) => string,
        Value::Array(values) => {
            values.into_iter().map(stringify_value).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}

pub fn unknown_parameter_error<'a>(
    key: &str,
    known_keys: impl Iterator<Item = &'a str>,
) -> anyhow::Error {
    let suggestion = crate::types::find_closest_name(key, known_keys);
    anyhow!("unknown parameter '{key}': did you mean '{suggestion}'?")
}
