//! Builds a model's single-frame network, and runs it on batches.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::{Result, ensure};
use tch::{Tensor, nn};

use super::{EncoderSource, InputBatch, Model, ModelMetadata, NetworkConfig, lock};
use crate::{
    backend::{Hardware, InferenceBackend, create_backend},
    nn::{
        Dinov2, DropoutConfig, EncoderFeatures, IMAGENET_NORMALISATION, ImageEncoder, Logits,
        Normalisation, SegmentationHead,
        papers::{FeaturePredictor, HistoryFrame, MmrnnVgg, PaperNet},
    },
};

pub(super) enum Network {
    /// The backend's function locks the network, so the backend must be locked first.
    FrozenEncoder(Arc<Mutex<FrozenEncoderNet>>, Mutex<Box<dyn InferenceBackend>>),
    Paper(Box<Mutex<PaperNet>>),
    Vgg(Box<Mutex<MmrnnVgg>>),
}

pub(super) struct FrozenEncoderNet {
    pub(super) encoder: Box<dyn ImageEncoder>,
    blocks: Vec<usize>,
    head: SegmentationHead,
}

/// A batch with its frozen encoder's features, which do not depend on the trainable weights.
pub struct BatchFeatures {
    batch: InputBatch,
    colour: Tensor,
    features: Option<EncoderFeatures>,
}

impl Network {
    /// Also returns the normalisation of the network's input images.
    pub fn build(
        root: &nn::Path,
        ModelMetadata { design: config, classes, .. }: &ModelMetadata,
        hardware: Hardware,
        load_encoder: impl FnOnce(&EncoderSource) -> Result<HashMap<String, Tensor>>,
    ) -> Result<(Self, Normalisation)> {
        let (class_count, has_hha) = (classes.len() as i64, config.hha.is_some());
        let mut normalisation = IMAGENET_NORMALISATION;
        let network = match config.get_network()? {
            NetworkConfig::Paper(paper) => {
                let network = PaperNet::new(root, paper, config.window_length(), class_count);
                Self::Paper(Mutex::new(network).into())
            }
            NetworkConfig::Vgg(vgg) => {
                Self::Vgg(Mutex::new(MmrnnVgg::new(root, vgg, class_count)).into())
            }
            NetworkConfig::FrozenEncoder(source, head) => {
                let encoder =
                    Dinov2::new(load_encoder(source)?, hardware.device, hardware.precision)?;
                let (patch, cell) = (encoder.patch_size(), config.cell_size());
                ensure!(patch == cell, "the encoder's patch size is {patch}, expected {cell}");
                head.validate(encoder.feature_widths().len())?;
                normalisation = encoder.normalisation();
                let network = Arc::new(Mutex::new(FrozenEncoderNet {
                    blocks: head.blocks.clone(),
                    head: SegmentationHead::new(root.clone(), head, &encoder, class_count, has_hha),
                    encoder: Box::new(encoder),
                }));
                let shared = network.clone();
                let backend = create_backend(hardware, Box::new(move |x| lock(&shared).forward(x)));
                Self::FrozenEncoder(network, backend.into())
            }
        };
        Ok((network, normalisation))
    }
}

impl FrozenEncoderNet {
    fn encode(&self, colour: &Tensor) -> EncoderFeatures {
        tch::no_grad(|| self.encoder.forward(colour, &self.blocks))
    }

    /// Maps `[colour]` or `[colour, hha]` to `[logits, fine features]`.
    fn forward(&self, inputs: &[Tensor]) -> Vec<Tensor> {
        let logits = self.head.forward(&self.encode(&inputs[0]), &inputs[0], inputs.get(1), None);
        [logits.fused].into_iter().chain(logits.fine_features).collect()
    }
}

impl Model {
    /// The model's other inference methods block until the guard is dropped.
    pub fn lock_paper_net(&self) -> Option<MutexGuard<'_, PaperNet>> {
        let Network::Paper(network) = &self.network else { return None };
        Some(lock(network))
    }

    /// Returns the normalised left (or only) images of `batch`, on the model's device.
    pub fn get_colour(&self, batch: &InputBatch) -> Tensor {
        batch.get_colour(&self.normalisation, self.hardware.device)
    }

    pub fn get_right(&self, batch: &InputBatch) -> Option<Tensor> {
        batch.get_right(&self.normalisation, self.hardware.device)
    }

    pub fn encode_batch(&self, batch: InputBatch) -> BatchFeatures {
        let colour = self.get_colour(&batch);
        let features = match &self.network {
            Network::FrozenEncoder(network, _) => Some(lock(network).encode(&colour)),
            Network::Vgg(network) => {
                let network = lock(network);
                network.is_frozen.then(|| self.encode_vgg(&network, &colour, &batch))
            }
            Network::Paper(_) => None,
        };
        BatchFeatures { batch, colour, features }
    }

    fn encode_vgg(&self, vgg: &MmrnnVgg, colour: &Tensor, batch: &InputBatch) -> EncoderFeatures {
        vgg.encode(colour, &batch.get_hha(self.hardware.device).expect("a vgg model has HHA input"))
    }

    /// [`Model::encode_batch`] then [`Model::compute_logits`], for inference. A network with a
    /// frozen encoder runs on the hardware's [`InferenceBackend`].
    pub fn infer(&self, batch: InputBatch) -> Logits {
        let _guard = tch::no_grad_guard();
        let Network::FrozenEncoder(_, backend) = &self.network else {
            return self.compute_logits(&self.encode_batch(batch), None);
        };
        let mut inputs = vec![self.get_colour(&batch)];
        inputs.extend(batch.get_hha(self.hardware.device));
        let mut outputs = lock(backend).run(&inputs);
        Logits { fine_features: outputs.pop(), ..outputs.remove(0).into() }
    }

    /// Computes logits for each frame of a batch, before any video head. `dropout` is `Some` in
    /// training mode only.
    pub fn compute_logits(&self, input: &BatchFeatures, dropout: Option<DropoutConfig>) -> Logits {
        let BatchFeatures { batch, colour, features } = input;
        match &self.network {
            Network::FrozenEncoder(network, _) => {
                let features = features.as_ref().expect("the batch was encoded by this model");
                let hha = batch.get_hha(self.hardware.device);
                lock(network).head.forward(features, colour, hha.as_ref(), dropout)
            }
            Network::Vgg(network) => {
                let network = lock(network);
                match features {
                    Some(features) => network.forward(features, dropout),
                    None => network.forward(&self.encode_vgg(&network, colour, batch), dropout),
                }
            }
            Network::Paper(network) => {
                let network = lock(network);
                let encode = |predictor| self.encode_history(predictor, batch, dropout.is_some());
                let history = network.predictor.as_ref().map(encode).unwrap_or_default();
                network.forward(colour, &history, dropout)
            }
        }
    }

    /// Encodes `batch.history`. If it is empty, the current frame is used instead.
    fn encode_history(
        &self,
        predictor: &FeaturePredictor,
        batch: &InputBatch,
        train: bool,
    ) -> Vec<HistoryFrame> {
        let (device, zero_interval) = (self.hardware.device, Tensor::from(0f32));
        let mut frames: Vec<_> = batch.history.iter().map(|(frame, time)| (frame, time)).collect();
        if frames.is_empty() {
            frames.push((batch, &zero_interval));
        }
        // Encode all time steps as one batch, so that they share batch normalisation statistics.
        let left: Vec<_> = frames.iter().map(|(frame, _)| self.get_colour(frame)).collect();
        let right: Option<Vec<_>> = frames.iter().map(|(frame, _)| self.get_right(frame)).collect();
        let right = right.map(|right| Tensor::cat(&right, 0));
        let encoded = predictor.encode(&Tensor::cat(&left, 0), right.as_ref(), train);
        (encoded.chunk(frames.len() as i64, 0).into_iter().zip(frames))
            .map(|(features, (_, seconds))| HistoryFrame { features, seconds: seconds.to(device) })
            .collect()
    }
}
