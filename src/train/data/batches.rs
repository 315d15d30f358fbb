//! Builds training batches. A batch depends only on the seed and its index, so a resumed run gets
//! the same batches as an uninterrupted run.

use anyhow::Result;
use rand::Rng;
use rayon::prelude::*;
use tch::Tensor;

use super::{
    augment::{AugmentationConfig, augment_clip},
    dataset::TrainingDataset,
};
use crate::{
    datasets::Corruption,
    model::{InputBatch, ModelConfig, NetworkInput},
    pipeline::preprocess_frame,
    train::TrainingSchedule,
    types::{Clip, Frame, Mask, Size, UNKNOWN, resize_nearest},
};

pub const PARALLEL_BATCHES: usize = 4;

pub struct TrainingBatch {
    pub inputs: InputBatch,
    /// The same frames, preprocessed for the teacher model.
    pub teacher_inputs: Option<InputBatch>,
    /// Class ids at the resolution of the logits, `[batch, height, width]`.
    pub labels: Tensor,
    /// Non-zero at the pixels of `ignore_mask`, with the shape of `labels`.
    pub ignored: Option<Tensor>,
}

pub struct BatchLoader<'a> {
    pub dataset: &'a TrainingDataset,
    pub model_config: &'a ModelConfig,
    pub schedule: &'a TrainingSchedule,
    pub teacher_config: Option<&'a ModelConfig>,
}

struct TrainingSample {
    input: NetworkInput,
    /// For a predictor, the previous frames of the window, each with the seconds to its successor.
    history: Vec<(NetworkInput, f32)>,
    teacher_input: Option<NetworkInput>,
    labels: Mask,
    ignored: Option<Mask>,
}

impl BatchLoader<'_> {
    /// Yields the batches in order, loading `PARALLEL_BATCHES` at a time to keep all threads busy.
    pub fn load_batches(&self, indices: &[usize]) -> impl Iterator<Item = Result<TrainingBatch>> {
        (indices.chunks(PARALLEL_BATCHES)).flat_map(|chunk| {
            chunk.par_iter().map(|&index| self.load_batch(index)).collect::<Vec<_>>()
        })
    }

    fn load_batch(&self, index: usize) -> Result<TrainingBatch> {
        // Even batches use `default_input_size`; odd batches cycle through `input_sizes`.
        let ModelConfig { input_sizes, default_input_size, .. } = self.model_config;
        let cycled_size = input_sizes[index / 2 % input_sizes.len()];
        let size = if index.is_multiple_of(2) { *default_input_size } else { cycled_size };
        let batch_size = self.schedule.batch;
        let indices = (index * batch_size..(index + 1) * batch_size).into_par_iter();
        let samples = indices.map(|i| self.load_sample(i, size)).collect::<Result<Vec<_>>>()?;

        let labels = |TrainingSample { labels, .. }: &TrainingSample| {
            Tensor::from_slice(labels).view([-1, i64::from(labels.width())])
        };
        let mut inputs = InputBatch::new(samples.iter().map(|sample| &sample.input));
        for time_step in 0..samples[0].history.len() {
            let past = samples.iter().map(|sample| &sample.history[time_step]);
            let (frames, seconds): (Vec<_>, Vec<f32>) =
                past.map(|(input, time)| (input, time)).unzip();
            inputs.history.push((InputBatch::new(frames), Tensor::from_slice(&seconds)));
        }
        let teacher_inputs = samples.iter().flat_map(|sample| &sample.teacher_input);
        let teacher_inputs = self.teacher_config.map(|_| InputBatch::new(teacher_inputs));
        let labels = Tensor::stack(&samples.iter().map(labels).collect::<Vec<_>>(), 0);
        let flags = |sample: &TrainingSample| Some(Tensor::from_slice(sample.ignored.as_ref()?));
        let ignored = samples.iter().map(flags).collect::<Option<Vec<_>>>();
        let ignored = ignored.map(|flags| Tensor::stack(&flags, 0).view_as(&labels));
        Ok(TrainingBatch { inputs, teacher_inputs, labels, ignored })
    }

    fn load_sample(&self, sample_index: usize, size: Size) -> Result<TrainingSample> {
        let Self { dataset, model_config: config, schedule, .. } = self;
        let (window, rng) =
            (config.history_length(), &mut schedule.create_rng(2 * sample_index + 1));
        let clip = dataset.load_clip(sample_index, window, schedule, rng)?;
        // Stereo pairs cannot be flipped; for a fair comparison, no `paper` network gets flips.
        let keep_stereo =
            self.teacher_config.iter().chain([config]).any(|model| model.paper.is_some());
        let &TrainingSchedule { depth_dropout, height_changes, .. } = *schedule;
        let augmentation =
            AugmentationConfig { aspect_ratio: size, depth_dropout, keep_stereo, height_changes };
        let (Clip { history, mut last }, ground) = augment_clip(clip, &augmentation, rng)?;

        // The teacher sees the frame before it is corrupted.
        let prepare_for_teacher = |teacher: &ModelConfig| {
            let grid = teacher.compute_grid_size(size, teacher.default_input_size);
            preprocess_frame(&last, ground.as_ref(), grid, teacher)
        };
        let teacher_input = self.teacher_config.map(prepare_for_teacher);
        if schedule.corruptions.is_some_and(|fraction| rng.random_bool(fraction)) {
            let corruption = Corruption::random(rng);
            // An unlit scene can be learned only from depth.
            if !corruption.is_unlit() || (config.depth_fallback && last.depth.is_some()) {
                corruption.apply(&mut last.colour, rng)?;
            }
        }

        let grid = config.compute_grid_size(size, size);
        let input = |frame: &Frame| preprocess_frame(frame, ground.as_ref(), grid, config);
        // A short history is padded with its oldest frame, as at inference time.
        let frames: Vec<&Frame> = history.iter().chain([&last]).collect();
        let frame_before = |steps: usize| frames[history.len().saturating_sub(steps)];
        let past = (0..window).rev().map(|steps| {
            let (frame, next) = (frame_before(steps + 1), frame_before(steps));
            (input(frame), next.header.stamp.seconds_since(frame.header.stamp) as f32)
        });
        let unlabelled = Mask::from_pixel(1, 1, [UNKNOWN].into());
        let labels = last.labels.as_ref().unwrap_or(&unlabelled);
        let to_score_size = |mask| resize_nearest(mask, grid.scaled_by(config.scores_per_cell()));
        Ok(TrainingSample {
            input: input(&last),
            history: past.collect(),
            teacher_input,
            labels: to_score_size(labels),
            ignored: last.ignore_mask.as_ref().map(to_score_size),
        })
    }
}
