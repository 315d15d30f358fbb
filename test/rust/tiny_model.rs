//! A model with a random encoder of about 1 MB, for tests of model files and downloads.

use std::{fs, path::PathBuf};

use scene_labeler::{
    backend::Hardware,
    model::{EncoderSource, Model, ModelMetadata, TrainingMetadata},
    train::TrainingConfig,
    types::{Classes, Size},
};
use sha2::{Digest, Sha256};
use tch::{Device, Kind, Tensor};
use tempfile::TempDir;

use crate::support::{make_random_tensor, make_rng};

pub const CPU: Hardware = Hardware { device: Device::Cpu, precision: Kind::Float };
const EMBEDDING_WIDTH: i64 = 64;

/// A temporary directory with `tiny.safetensors` and `encoders/acme/tiny/model.safetensors`.
pub struct TinyModel {
    pub directory: TempDir,
    pub model: std::sync::Arc<Model>,
    pub encoder_bytes: Vec<u8>,
}

impl TinyModel {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("encoders/acme/tiny/model.safetensors");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        Tensor::write_safetensors(&make_encoder_weights(), &path).unwrap();
        let encoder = fs::read(path).unwrap();

        let mut model_config = TrainingConfig::load("indoor").unwrap().model;
        let sha256 = format!("{:x}", Sha256::digest(&encoder));
        model_config.encoder =
            Some(EncoderSource { repository: "acme/tiny".into(), sha256, revision: None });
        model_config.default_input_size = Size::new(56, 42);
        model_config.input_sizes = vec![model_config.default_input_size];
        let classes = Classes::from_names(["wall", "floor"]).unwrap();
        let metadata = ModelMetadata {
            design: model_config,
            classes,
            training: TrainingMetadata::default(),
            terms: None,
            temperature: None,
        };
        let model =
            Model::new_untrained(metadata, CPU, Some(&directory.path().join("encoders"))).unwrap();
        model.save(model.metadata.clone(), &directory.path().join("tiny.safetensors")).unwrap();
        Self { directory, model: model.into(), encoder_bytes: encoder }
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}

/// Random weights, with the tensor names of transformers' `Dinov2Model`.
fn make_encoder_weights() -> Vec<(String, Tensor)> {
    let mut shapes = vec![
        ("embeddings.cls_token".to_owned(), vec![1, 1, EMBEDDING_WIDTH]),
        ("embeddings.position_embeddings".to_owned(), vec![1, 1 + 4 * 4, EMBEDDING_WIDTH]),
    ];
    let mut layers = vec![
        ("embeddings.patch_embeddings.projection".to_owned(), vec![EMBEDDING_WIDTH, 3, 14, 14]),
        ("layernorm".to_owned(), vec![EMBEDDING_WIDTH]),
    ];
    for block in 0..12 {
        let name = |part: &str| format!("encoder.layer.{block}.{part}");
        let attention = ["attention.query", "attention.key", "attention.value", "output.dense"];
        layers.extend(
            attention.map(|part| (name(&format!("attention.{part}")), vec![EMBEDDING_WIDTH; 2])),
        );
        layers.extend(["mlp.fc1", "mlp.fc2"].map(|part| (name(part), vec![EMBEDDING_WIDTH; 2])));
        layers.extend(["norm1", "norm2"].map(|part| (name(part), vec![EMBEDDING_WIDTH])));
        shapes.extend(
            [1, 2].map(|i| (name(&format!("layer_scale{i}.lambda1")), vec![EMBEDDING_WIDTH])),
        );
    }
    for (name, shape) in layers {
        shapes.extend([
            (format!("{name}.weight"), shape),
            (format!("{name}.bias"), vec![EMBEDDING_WIDTH]),
        ]);
    }
    let mut rng = make_rng(5);
    let mut random =
        |shape: &[i64]| (make_random_tensor(shape, &mut rng) * 0.3).to_kind(Kind::Float);
    shapes.into_iter().map(|(name, shape)| (name, random(&shape))).collect()
}
