//! The topic presets of camera drivers, from `config/drivers.yaml`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{sensor::InputConfig, util::yaml};

const DRIVERS_YAML: &str = include_str!("../../config/drivers.yaml");

/// Keyed by the name of the topic's parameter, such as `colour_topic`.
pub type DriverTopics = BTreeMap<String, DriverTopic>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriverTopic {
    pub name: String,
    /// The topic to use while `name` has no publisher.
    pub fallback: Option<String>,
    /// The driver's setting that enables the topic, if it is disabled by default.
    pub option: Option<String>,
}

#[derive(Deserialize)]
struct DriverPreset {
    namespace: String,
    topics: DriverTopics,
}

/// The topics of `inputs.driver`, prefixed with its namespace. Empty if no driver is set.
pub fn load_driver_topics(inputs: &InputConfig) -> Result<DriverTopics> {
    let InputConfig { driver, driver_namespace, .. } = inputs;
    if driver.is_empty() {
        return Ok(DriverTopics::new());
    }
    let mut presets: BTreeMap<String, DriverPreset> = yaml::from_str(DRIVERS_YAML)?;
    let names = presets.keys().cloned().collect::<Vec<_>>().join(", ");
    let DriverPreset { namespace, mut topics } = presets
        .remove(&driver.to_lowercase())
        .with_context(|| format!("driver must be one of {names}, but is '{driver}'"))?;
    let namespace = if driver_namespace.is_empty() { &namespace } else { driver_namespace };
    for DriverTopic { name, fallback, .. } in topics.values_mut() {
        for name in [name].into_iter().chain(fallback) {
            *name = format!("{}/{name}", namespace.trim_end_matches('/'));
        }
    }
    Ok(topics)
}
