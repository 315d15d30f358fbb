//! DINOv2-S compared with PyTorch. The expected values are from transformers 5.27.1 and torch 2.11:
//!
//! ```python
//! model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
//! x = (torch.arange(3 * 56 * 84, dtype=torch.float64) * 0.37).sin().float().view(1, 3, 56, 84)
//! states = model(x, output_hidden_states=True).hidden_states
//! for block in 8, 12:
//!     print(model.layernorm(states[block])[0, [0, 1, 11, 24]][:, [0, 100, 383]])
//! ```

use std::collections::HashMap;

use scene_labeler::{
    nn::{Dinov2, ImageEncoder},
    train::TrainingConfig,
};
use tch::{Device, Kind, Tensor};

use crate::support::{assert_contains_all, assert_near, get_error_message, max_abs_difference};

const CHANNELS: [i64; 3] = [0, 100, 383];
/// (block, token, values at `CHANNELS`). Token 0 is the class token, then rows of 6 patches.
const PYTORCH_VALUES: [(usize, i64, [f64; 3]); 7] = [
    (8, 1, [0.535864, 0.382840, -4.340697]),
    (8, 11, [0.835322, -0.117962, -9.701344]),
    (8, 24, [1.986940, 2.968003, -11.870536]),
    (12, 0, [-0.045967, 1.344338, 3.802708]),
    (12, 1, [-0.449634, 1.700104, 0.272554]),
    (12, 11, [-0.242279, 1.594801, 0.051444]),
    (12, 24, [0.313857, 1.512379, -2.202534]),
];

fn load_weights() -> HashMap<String, Tensor> {
    let source = TrainingConfig::load("indoor").unwrap().model.encoder.unwrap();
    assert_eq!(source.repository, "facebook/dinov2-small");
    source.load_weights(None).unwrap()
}

fn load_encoder(kind: Kind) -> Dinov2 {
    Dinov2::new(load_weights(), Device::Cpu, kind).unwrap()
}

fn make_sine_image(height: i64, width: i64) -> Tensor {
    let steps = Tensor::arange(3 * height * width, (Kind::Double, Device::Cpu));
    (steps * 0.37).sin().to_kind(Kind::Float).view([1, 3, height, width])
}

#[test]
fn features_match_pytorch() {
    let features = load_encoder(Kind::Float).forward(&make_sine_image(56, 84), &[8, 12]);
    assert_eq!(features.maps[0].size(), [1, 384, 4, 6]);
    for (block, token, values) in PYTORCH_VALUES {
        for (channel, expected) in CHANNELS.into_iter().zip(values) {
            let map = &features.maps[usize::from(block == 12)];
            let actual = match token {
                0 => features.class_token.double_value(&[0, channel, 0, 0]),
                _ => map.double_value(&[0, channel, (token - 1) / 6, (token - 1) % 6]),
            };
            assert_near(actual, expected, 5e-4);
        }
    }
}

#[test]
fn features_are_independent_of_batch_and_previous_input_size() {
    let (encoder, image) = (load_encoder(Kind::Float), make_sine_image(56, 84));
    let unbatched = encoder.forward(&image, &[12]).maps.remove(0);
    // Same patch count, different grid shape.
    encoder.forward(&make_sine_image(84, 56), &[12]);
    let batched = encoder.forward(&Tensor::cat(&[-&image, image], 0), &[12]).maps.remove(0);
    assert!(max_abs_difference(&unbatched.get(0), &batched.get(1)) < 1e-3);
}

#[test]
fn bf16_features_are_close_to_f32() {
    let [exact, rounded] = [Kind::Float, Kind::BFloat16]
        .map(|kind| load_encoder(kind).forward(&make_sine_image(56, 84), &[8, 12]).maps);
    for (exact, rounded) in exact.iter().zip(&rounded) {
        assert_eq!(rounded.kind(), Kind::Float);
        let error = ((exact - rounded).norm() / exact.norm()).double_value(&[]);
        assert!(error < 0.05, "the relative error is {error}");
    }
}

#[test]
fn register_tokens_are_rejected() {
    let (mut weights, name) = (load_weights(), "embeddings.register_tokens");
    weights.insert(name.into(), Tensor::zeros([1, 4, 384], tch::kind::FLOAT_CPU));
    let error = get_error_message(Dinov2::new(weights, Device::Cpu, Kind::Float));
    assert_contains_all(&error, &["unsupported", name]);
}
