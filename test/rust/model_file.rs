//! Saving and loading model files, including invalid ones.

use std::fs;

use image::{Rgb, RgbImage};
use scene_labeler::{
    geometry::HhaImage,
    model::{InputBatch, Model, ModelFile, NetworkInput},
    nn::{HHA_PER_PATCH, PATCH_SIZE},
    types::Size,
};
use tch::{Kind, Tensor};

use crate::{
    support::{assert_contains_all, get_error_message, max_abs_difference},
    tiny_model::{CPU, TinyModel},
};

fn load_tiny_model(tiny: &TinyModel, name: &str) -> anyhow::Result<Model> {
    Model::load(tiny.get_path(name).to_str().unwrap(), CPU, Some(&tiny.get_path("encoders")))
}

/// Applies `modify` to a copy of the model file, and returns the error from loading it.
fn get_load_error(tiny: &TinyModel, modify: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = fs::read(tiny.get_path("tiny.safetensors")).unwrap();
    modify(&mut bytes);
    fs::write(tiny.get_path("changed.safetensors"), bytes).unwrap();
    let error = get_error_message(load_tiny_model(tiny, "changed.safetensors"));
    assert_contains_all(&error, &["changed.safetensors"]);
    error
}

#[test]
fn model_round_trips_metadata_weights_and_outputs() {
    let tiny = TinyModel::new();
    let loaded = load_tiny_model(&tiny, "tiny.safetensors").unwrap();
    assert_eq!(loaded.metadata, tiny.model.metadata);
    let weights = loaded.get_weights();
    for (name, saved) in tiny.model.get_weights() {
        assert!(weights[&name].allclose(&saved, 1e-3, 1e-7, false), "{name}, at half precision");
    }

    let grid = Size::new(4, 3);
    let (Size { width, height }, size) =
        (grid.scaled_by(PATCH_SIZE), grid.scaled_by(HHA_PER_PATCH));
    let input = NetworkInput {
        colour: RgbImage::from_fn(width, height, |x, y| Rgb([4 * x as u8, 6 * y as u8, 90])),
        right: None,
        hha: Some(HhaImage { size, pixels: vec![[120.0, 60.0, 128.0]; size.area()] }),
    };
    let [before, after] = [&tiny.model, &loaded].map(|model| {
        model
            .compute_logits(&model.encode_batch(InputBatch::new([&input])), None)
            .fused
            .softmax(1, None)
    });
    assert!(max_abs_difference(&before, &after) < 1e-3);
}

#[test]
fn truncated_file_is_rejected() {
    let tiny = TinyModel::new();
    let length = fs::read(tiny.get_path("tiny.safetensors")).unwrap().len();
    for truncated_length in [0, 7, 100, length / 2, length - 1] {
        assert_contains_all(
            &get_load_error(&tiny, |bytes| bytes.truncate(truncated_length)),
            &["cut short"],
        );
    }
}

#[test]
fn flipped_weight_bit_fails_checksum() {
    let error = get_load_error(&TinyModel::new(), |bytes| *bytes.last_mut().unwrap() ^= 1);
    assert_contains_all(&error, &["corrupt", "checksum"]);
}

#[test]
fn non_model_file_is_rejected() {
    let tiny = TinyModel::new();
    let replaced_by = |other: &[u8]| get_load_error(&tiny, |bytes| *bytes = other.into());
    assert_contains_all(&replaced_by(&tiny.encoder_bytes), &["not a scene_labeler model"]);
    assert_contains_all(
        &replaced_by(b"version https://git-lfs.github.com/spec/v1"),
        &["not safetensors"],
    );
    assert_contains_all(
        &get_error_message(load_tiny_model(&tiny, "absent")),
        &["absent", "indoor, indoor-large"],
    );
}

#[test]
fn newer_format_version_is_rejected() {
    let error = get_load_error(&TinyModel::new(), |bytes| {
        let key = br#"format_version\":"#;
        let offset = bytes.windows(key.len()).position(|text| text == key).unwrap();
        bytes[offset + key.len()] = b'9';
    });
    assert_contains_all(&error, &["format version 9", "reads 1"]);
}

#[test]
fn missing_or_misshapen_tensor_error_names_tensor() {
    let tiny = TinyModel::new();
    let mut file = ModelFile::read(&tiny.get_path("tiny.safetensors")).unwrap();
    let (name, tensor) = file.tensors.pop_first().unwrap();
    file.write(&tiny.get_path("lacking")).unwrap();
    assert_contains_all(
        &get_error_message(load_tiny_model(&tiny, "lacking")),
        &["no tensor", &name],
    );
    file.tensors.insert(name.clone(), tensor.unsqueeze(0));
    file.write(&tiny.get_path("misshapen")).unwrap();
    assert_contains_all(
        &get_error_message(load_tiny_model(&tiny, "misshapen")),
        &[&name, "has shape"],
    );
}

#[test]
fn tensors_round_trip_with_their_dtype() {
    let tiny = TinyModel::new();
    let mut file = ModelFile::read(&tiny.get_path("tiny.safetensors")).unwrap();
    let path = tiny.get_path("extended");
    for kind in [Kind::Float, Kind::Half, Kind::Int64] {
        let expected = Tensor::from_slice(&[3i64, -5]).to_kind(kind);
        file.tensors.insert("extra".into(), expected.copy());
        file.write(&path).unwrap();
        let actual = &ModelFile::read(&path).unwrap().tensors["extra"];
        assert_eq!((actual.kind(), actual), (kind, &expected));
    }
    file.tensors.insert("extra".into(), Tensor::from(1f64));
    assert_contains_all(&get_error_message(file.write(&path)), &["extra", "Double"]);
}
