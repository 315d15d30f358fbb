//! The metadata stored in a model file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ModelConfig;
use crate::types::Classes;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelMetadata {
    pub design: ModelConfig,
    pub classes: Classes,
    pub training: TrainingMetadata,
    /// Terms of use for the weights, which follow from the training data's licence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<String>,
    /// Logits are divided by this, so that confidence matches accuracy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f32>,
}

/// Provenance of the weights. Not used for inference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingMetadata {
    /// Names of the training bags.
    pub bags: Vec<String>,
    pub frames: usize,
    /// Digest of the training data, used to verify that a resumed run has the same data.
    pub data_sha256: String,
    /// Digests of the content of the run's inputs, by kind. Only a checkpoint has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub input_digests: BTreeMap<String, String>,
    /// Name of the distillation teacher model, if any.
    pub teacher: Option<String>,
    pub schedule: serde_json::Map<String, serde_json::Value>,
    /// Training metadata of the initial model, if this one was fine-tuned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Box<TrainingMetadata>>,
}
