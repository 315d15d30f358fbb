//! Times one pipeline stage in a separate process, for comparisons in tools/benchmark. For each
//! line on stdin, runs the stage on the bag's next frame and prints the duration in milliseconds.

#[path = "../src/bin/process/mod.rs"]
mod process;

use std::{io::stdin, path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use scene_labeler::{
    bag::Recording,
    config::Config,
    geometry::{GroundTracker, HhaImage, HhaSettings, Surface},
    model::InputBatch,
    pipeline::{SegmentationOutput, Segmenter, preprocess_frame},
    types::{Size, Stamp},
};

const MAX_FRAME_COUNT: usize = 30;
const FORECAST_HORIZON: f64 = 0.3;

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    /// The frozen encoder only
    Encoder,
    /// HHA at the depth image's size, including gravity estimation from scratch
    Hha,
    /// From a decoded frame to its mask and forecast (if any), both in host memory
    Frame,
}

#[derive(Parser)]
struct StageArgs {
    stage: Stage,
    bag: PathBuf,
    #[command(flatten)]
    config: Config,
}

fn main() -> Result<()> {
    process::keep_freed_memory();
    let StageArgs { stage, bag, config } = StageArgs::parse();
    let recording = Recording::open(&bag, &config.sensor)?;
    let config = config.with_default_model(recording.rig.default_model());
    let model = scene_labeler::startup::load_model(&config)?;
    let (model_config, mut segmenter) =
        (&model.metadata.design, Segmenter::new(&model, config.get_segmenter_config())?);
    let frames =
        (0..recording.frame_count().min(MAX_FRAME_COUNT)).map(|index| recording.read_frame(index));
    let mut frames = frames.collect::<Result<Vec<_>>>()?;
    for (iteration, line) in stdin().lines().enumerate() {
        line?;
        let frame_count = frames.len();
        let frame = &mut frames[iteration % frame_count];
        frame.header.stamp = Stamp(iteration as i64 * Stamp::NANOS_PER_SECOND / 10);
        let grid =
            model_config.compute_grid_size(Size::from_image(&frame.colour), segmenter.input_size());
        let batch = InputBatch::new([&preprocess_frame(frame, None, grid, model_config)]);

        let start_time = Instant::now();
        match stage {
            Stage::Encoder => drop(model.encode_batch(batch)),
            Stage::Hha => {
                let (depth, camera) =
                    (frame.depth.as_ref().context("frame has no depth image")?, &frame.camera);
                let ground = GroundTracker::default()
                    .update(frame)
                    .context("depth image has no valid pixels")?;
                let surface = Surface::new(depth, camera, Size::from_image(depth));
                HhaImage::new(&surface, &ground, &HhaSettings::INDOOR).to_rgb_image();
            }
            Stage::Frame => {
                let SegmentationOutput { probabilities: scores, forecast_state: outlook, .. } =
                    segmenter.segment_frame(frame)?;
                let forecast = outlook
                    .map(|outlook| outlook.predict_at_horizon(FORECAST_HORIZON))
                    .transpose()?;
                forecast.iter().chain([&scores]).for_each(|probabilities| {
                    drop(probabilities.compute_source_labels(frame, false))
                });
            }
        }
        println!("{}", start_time.elapsed().as_secs_f64() * 1e3);
    }
    Ok(())
}
