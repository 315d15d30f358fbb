//! A model: its metadata and its network. Inference does not modify a model, so any number of
//! cameras and threads can share one. Tensors are not `Sync`, so the single-frame network, the
//! video head and the variables each have a mutex, and one can be used while another is locked.

mod config;
mod encoder;
mod file;
mod hub;
mod input;
mod metadata;
mod network;
mod shipped;
mod tensors;
mod upright;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, ensure};
use tch::{Kind, Tensor, nn};

pub use self::{
    config::ModelConfig,
    encoder::EncoderSource,
    file::{ENCODER_PREFIX, ModelFile},
    input::{InputBatch, NetworkInput},
    metadata::{ModelMetadata, TrainingMetadata},
    network::BatchFeatures,
    tensors::TensorMap,
    upright::UPRIGHT_INPUT_SIZE,
};
use self::{config::NetworkConfig, network::Network};
use crate::{
    backend::Hardware,
    nn::{Normalisation, temporal::VideoHead},
    types::Regrouping,
};

pub struct Model {
    pub metadata: ModelMetadata,
    pub hardware: Hardware,
    /// Maps the model's classes to output class ids: the identity unless the user merges classes.
    pub regrouping: Arc<Regrouping>,
    normalisation: Normalisation,
    variables: Mutex<TensorMap>,
    network: Network,
    video: Option<Mutex<VideoHead>>,
}

/// Ignores poisoning: a panic in a forward pass leaves the weights and caches valid.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Model {
    /// Creates a model whose trainable weights are randomly initialised.
    pub fn new_untrained(
        metadata: ModelMetadata,
        hardware: Hardware,
        encoder_dir: Option<&Path>,
    ) -> Result<Self> {
        Self::new(metadata, hardware, |source| source.load_weights(encoder_dir))
    }

    fn new(
        metadata: ModelMetadata,
        hardware: Hardware,
        load_encoder: impl FnOnce(&EncoderSource) -> Result<HashMap<String, Tensor>>,
    ) -> Result<Self> {
        let is_valid = |temperature: &f32| (0.1..=10.0).contains(temperature);
        ensure!(metadata.temperature.iter().all(is_valid), "temperature must be from 0.1 to 10");
        let (config, class_count) = (&metadata.design, metadata.classes.len() as i64);
        config.validate()?;
        let store = nn::VarStore::new(hardware.device);
        let root = store.root();
        let (network, normalisation) = Network::build(&root, &metadata, hardware, load_encoder)?;
        let video =
            config.video.as_ref().map(|video| VideoHead::new(&root, video, class_count).into());
        let variables = Mutex::new(store.variables().into_iter().collect());
        let regrouping = Regrouping::identity(&metadata.classes).into();
        Ok(Self { metadata, hardware, regrouping, normalisation, variables, network, video })
    }

    /// `name` is the name of a shipped model, or a file path.
    pub fn load(name: &str, hardware: Hardware, encoder_dir: Option<&Path>) -> Result<Self> {
        let load = || {
            let mut file = ModelFile::find(name)?;
            let embedded = file.take_encoder();
            let encoder = |source: &EncoderSource| {
                embedded.map_or_else(|| source.load_weights(encoder_dir), Ok)
            };
            let model = Self::new(file.metadata, hardware, encoder)?;
            model.set_weights(&file.tensors)?;
            anyhow::Ok(model)
        };
        load().with_context(|| format!("cannot load the model '{name}'"))
    }

    /// The tensors share storage with the networks, so must not be modified during inference.
    pub fn get_weights(&self) -> TensorMap {
        let variables = lock(&self.variables);
        variables.iter().map(|(name, tensor)| (name.clone(), tensor.shallow_clone())).collect()
    }

    pub fn set_weights(&self, weights: &TensorMap) -> Result<()> {
        self.set_matching_weights(weights, |_| true)
    }

    /// Sets only the tensors whose names match `filter`.
    pub fn set_matching_weights(
        &self,
        weights: &TensorMap,
        filter: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for (name, variable) in lock(&self.variables).iter_mut().filter(|(name, _)| filter(name)) {
            let value =
                weights.get(name).with_context(|| format!("the weights have no tensor {name}"))?;
            let (shape, expected) = (value.size(), variable.size());
            ensure!(shape == expected, "tensor {name} has shape {shape:?}, expected {expected:?}");
            tch::no_grad(|| variable.copy_(value));
        }
        Ok(())
    }

    /// Writes `metadata` and the trainable weights. Tensors of rank 2 or more are stored as f16.
    pub fn save(&self, metadata: ModelMetadata, path: &Path) -> Result<()> {
        let compact = |(name, tensor): (String, Tensor)| {
            (name, if tensor.dim() > 1 { tensor.to_kind(Kind::Half) } else { tensor })
        };
        let tensors = self.get_weights().into_iter().map(compact).collect();
        ModelFile { metadata, tensors }.write(path)
    }

    /// Returns `None` for a model without a video head.
    pub fn lock_video_head(&self) -> Option<MutexGuard<'_, VideoHead>> {
        self.video.as_ref().map(lock)
    }
}
