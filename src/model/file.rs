//! The model file: safetensors, with one JSON document under the metadata key `scene_labeler`.
//! Checkpoints and exported models use the same format, with additional tensors.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, ensure};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{ModelMetadata, NetworkConfig, TensorMap, shipped::read_model_bytes, tensors};
use crate::util::files;

const FORMAT_VERSION: u32 = 1;
const METADATA_KEY: &str = "scene_labeler";
/// The name prefix of the frozen encoder's tensors in an exported model.
pub const ENCODER_PREFIX: &str = "frozen_encoder.";

#[derive(Serialize, Deserialize)]
struct Envelope<M> {
    format_version: u32,
    /// The SHA-256 of all bytes after the safetensors header.
    tensors_sha256: String,
    #[serde(rename = "card")]
    metadata: M,
}

pub struct ModelFile {
    pub metadata: ModelMetadata,
    pub tensors: TensorMap,
}

impl ModelFile {
    /// `name` is the name of a shipped model, or a file path.
    pub fn find(name: &str) -> Result<Self> {
        Self::parse(read_model_bytes(name)?)
    }

    /// Creates no tensor, so any thread may call it. A thread that creates a tensor gets its own
    /// OpenMP team, and with more OpenMP threads than cores, all sleep after every operation.
    pub fn load_metadata(name: &str) -> Result<ModelMetadata> {
        parse_metadata(&read_model_bytes(name)?)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(files::read(path)?)
    }

    fn parse(bytes: Vec<u8>) -> Result<Self> {
        Ok(Self { metadata: parse_metadata(&bytes)?, tensors: tensors::parse(bytes)? })
    }

    /// Adds the frozen encoder's tensors, if any, and removes a checkpoint's optimiser state.
    pub fn embed_encoder(mut self, encoder_dir: Option<&Path>) -> Result<Self> {
        let embedded = self.take_encoder();
        if let NetworkConfig::FrozenEncoder(source, _) = self.metadata.design.get_network()? {
            for (name, value) in embedded.map_or_else(|| source.load_weights(encoder_dir), Ok)? {
                self.tensors.insert(format!("{ENCODER_PREFIX}{name}"), value);
            }
        }
        self.tensors.retain(|name, _| !name.starts_with("optimiser."));
        Ok(self)
    }

    /// Removes and returns the embedded encoder's tensors, which only an exported model has.
    pub(super) fn take_encoder(&mut self) -> Option<HashMap<String, Tensor>> {
        let mut encoder = HashMap::new();
        self.tensors.retain(|name, value| {
            let suffix = name.strip_prefix(ENCODER_PREFIX);
            encoder.extend(suffix.map(|name| (name.to_owned(), value.shallow_clone())));
            suffix.is_none()
        });
        (!encoder.is_empty()).then_some(encoder)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let Self { metadata, tensors } = self;
        let tensors_sha256 =
            tensors::compute_sha256(split_header(&tensors::serialise(tensors, None)?)?.1);
        let envelope = Envelope { format_version: FORMAT_VERSION, tensors_sha256, metadata };
        let entries = [(METADATA_KEY.to_owned(), serde_json::to_string(&envelope)?)];
        files::write_atomically(path, &tensors::serialise(tensors, Some(entries.into()))?)
    }
}

/// Also verifies the format version and the checksum of the tensors.
fn parse_metadata(bytes: &[u8]) -> Result<ModelMetadata> {
    let (header, data) =
        split_header(bytes).context("the file is cut short, corrupt or not safetensors")?;
    let text = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
    let text = text.context("it is a safetensors file, but not a scene_labeler model")?;
    let Envelope::<serde_json::Value> { format_version, tensors_sha256, metadata } =
        serde_json::from_str(text).context("its metadata is corrupt")?;
    ensure!(
        format_version == FORMAT_VERSION,
        "it has format version {format_version}, but this release reads {FORMAT_VERSION}"
    );
    let checksum = tensors::compute_sha256(data);
    ensure!(checksum == tensors_sha256, "its weights are corrupt: wrong checksum");
    serde_json::from_value(metadata).context("its metadata is not valid")
}

/// Returns the parsed header and the tensor data.
fn split_header(bytes: &[u8]) -> Result<(safetensors::tensor::Metadata, &[u8])> {
    let (length, header) = SafeTensors::read_metadata(bytes)?;
    Ok((header, &bytes[size_of::<u64>() + length..]))
}
