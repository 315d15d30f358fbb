//! Fits the probes of models/upright.json on a bag of upright images, and prints that file.
//!
//!     cargo run --release --example fit_upright -- nyuv2_train

use std::{collections::BTreeMap, env, path::Path};

use anyhow::{Context, Result};
use scene_labeler::{
    bag::Recording,
    config::Config,
    model::{Model, UPRIGHT_INPUT_SIZE},
    startup::load_model,
    types::{Rotation90, resize_colour},
};
use tch::{Kind, Tensor};

/// One for each encoder.
const MODELS: [&str; 2] = ["indoor", "indoor-large"];
const FRAME_STRIDE: usize = 2;
/// The ridge penalty, as a fraction of the features' mean variance.
const RIDGE: f64 = 0.1;

/// Regresses 1 for the upright image and 0 for its rotations, on features that are centred over
/// each frame's four rotations, so that the scene's content cancels.
fn fit_probe(model: &Model, recording: &Recording) -> Result<Vec<f32>> {
    let mut frames = Vec::new();
    for index in (0..recording.frame_count()).step_by(FRAME_STRIDE) {
        let image = resize_colour(&recording.read_frame(index)?.colour, UPRIGHT_INPUT_SIZE);
        let encode = |rotation: &Rotation90| {
            model.compute_pooled_features(rotation.rotate_image(image.clone()))
        };
        let features: Option<Vec<_>> = Rotation90::ALL.iter().map(encode).collect();
        frames.push(Tensor::stack(&features.context("the model has no frozen encoder")?, 0));
    }
    let features = Tensor::stack(&frames, 0).to_kind(Kind::Double);
    let centred = &features - features.mean_dim(1, true, None);
    let rows = centred.flatten(0, 1);
    let scatter = rows.tr().matmul(&rows);
    let penalty = scatter.diag(0).ones_like().diag(0) * scatter.diag(0).mean(None) * RIDGE;
    let upright_sum = centred.select(1, 0).sum_dim_intlist(0, false, None);
    let weights = Tensor::linalg_solve(&(scatter + penalty), &upright_sum, true);
    Ok(Vec::try_from(weights.to_kind(Kind::Float))?)
}

fn main() -> Result<()> {
    let bag = env::args().nth(1).context("usage: fit_upright BAG")?;
    let recording = Recording::open(Path::new(&bag), &Config::default().sensor)?;
    let mut probes = BTreeMap::new();
    for name in MODELS {
        let model = load_model(&Config::default().with_default_model(name))?;
        let encoder = model.metadata.design.encoder.as_ref().context("the model has no encoder")?;
        probes.insert(encoder.sha256.clone(), fit_probe(&model, &recording)?);
    }
    println!("{}", serde_json::to_string(&probes)?);
    Ok(())
}
