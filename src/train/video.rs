//! Trains a video head on a frozen single-frame network. Clips pass through the inference
//! pipeline once and are cached in a pool, from which many steps sample windows.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rand::{Rng, seq::IndexedRandom};
use tch::Tensor;

use super::{
    TrainingMonitor, TrainingSchedule,
    data::{
        augment::{AugmentationConfig, augment_clip},
        video_dataset::{MAX_CLIP_FRAMES, VideoDataset},
    },
    loss::SegmentationLoss,
};
use crate::{
    geometry::compute_motion_size,
    model::Model,
    nn::temporal::ForecastMode,
    pipeline::{Segmenter, VideoFrame},
    types::{MAX_HORIZON, Mask, Size, UNKNOWN, count_ids, resize_nearest},
    util::progress,
};

/// The maximum number of clips in the pool. Each uses about 40 MB.
const MAX_POOL_CLIPS: usize = 40;

struct FrameSample {
    frame: VideoFrame,
    /// Class ids at the forecast's resolution; all [`UNKNOWN`] if the frame is unlabelled.
    labels: Tensor,
    /// The target for forecasts of this frame: its labels if any, else its single-frame mask.
    target: Tensor,
}

struct ClipPool<'a> {
    generation: usize,
    clips: Vec<Vec<FrameSample>>,
    /// `(clip index, frame index)` of each frame that has a predecessor and a successor.
    anchor_frames: Vec<(usize, usize)>,
    loss: SegmentationLoss<'a>,
}

pub struct VideoObjective<'a> {
    model: &'a Arc<Model>,
    dataset: &'a VideoDataset,
    schedule: &'a TrainingSchedule,
    monitor: &'a TrainingMonitor<'a>,
    pool: Option<ClipPool<'a>>,
}

impl<'a> VideoObjective<'a> {
    pub fn new(
        model: &'a Arc<Model>,
        dataset: &'a VideoDataset,
        schedule: &'a TrainingSchedule,
        monitor: &'a TrainingMonitor<'a>,
    ) -> Self {
        Self { model, dataset, schedule, monitor, pool: None }
    }

    /// The random sampling depends only on the seed and `step`.
    pub fn compute_loss(&mut self, step: usize) -> Result<Tensor> {
        let schedule = self.schedule;
        let clip_count =
            (4 * self.dataset.frame_count).div_ceil(MAX_CLIP_FRAMES).min(MAX_POOL_CLIPS);
        let generation = step * schedule.batch
            / (clip_count * MAX_CLIP_FRAMES).saturating_mul(schedule.get_echo_count());
        self.pool.take_if(|pool| pool.generation != generation);
        let pool = match self.pool.take() {
            Some(pool) => pool,
            None => self.fill_pool(generation, clip_count)?,
        };
        let (pool, rng) = (self.pool.insert(pool), &mut schedule.create_rng(2 * step + 1));
        tch::manual_seed(rng.random());

        // Locked after `fill_pool`, whose segmenter also locks the head.
        let head = self.model.lock_video_head().expect("the model has a video head");
        let (mut fusions, mut forecasts) = (Vec::new(), Vec::new());
        for _ in 0..schedule.batch {
            let &(clip, current) = pool.anchor_frames.choose(rng).expect("the pool is not empty");
            let (past, future) = pool.clips[clip].split_at(current + 1);
            let first = past.len().saturating_sub(self.model.metadata.design.window_length());
            let window: Vec<_> = past[first..].iter().map(|past| &past.frame.features).collect();
            let fused = head.fusion.forward(&window, schedule.dropout.channels);

            let (target_frame, seconds) = sample_target_frame(future, rng);
            let FrameSample { frame, labels, .. } = &past[current];
            let camera = frame.extrapolate_camera(seconds);
            let forecast =
                head.forecaster.forward(&frame.features, &fused, &camera, ForecastMode::Learned);
            let upsampled =
                fused.probabilities.upsample_bilinear2d(labels.size(), false, None, None);
            fusions.push((upsampled, labels));
            forecasts.push((forecast, &target_frame.target));
        }
        Ok(compute_joint_loss(&pool.loss, &fusions) + compute_joint_loss(&pool.loss, &forecasts))
    }

    fn fill_pool(&self, generation: usize, count: usize) -> Result<ClipPool<'a>> {
        let (mut clips, mut anchors) = (Vec::new(), Vec::new());
        let mut pixel_counts = vec![0; self.model.metadata.classes.len()];
        for index in progress::create_step_bar("encoding video", count).wrap_iter(0..count) {
            self.monitor.check_interrupt()?;
            let rng = &mut self.schedule.create_rng(2 * (generation * count + index));
            let clip = self.encode_clip(&mut pixel_counts, rng)?;
            anchors.extend((1..clip.len().saturating_sub(1)).map(|current| (index, current)));
            clips.push(clip);
        }
        ensure!(
            !anchors.is_empty() && pixel_counts.iter().any(|&count| count > 0),
            "the videos are blank, change camera every frame, or have none of the model's classes"
        );
        let loss = SegmentationLoss::new(self.schedule, &pixel_counts, self.model.hardware.device);
        Ok(ClipPool { generation, clips, anchor_frames: anchors, loss })
    }

    /// Encodes a random clip up to its first blank frame. Adds its targets to `pixel_counts`.
    fn encode_clip(
        &self,
        pixel_counts: &mut [u64],
        rng: &mut impl Rng,
    ) -> Result<Vec<FrameSample>> {
        let clip = self.dataset.sample_clip(self.schedule.frame_skips.unwrap_or(0.0), rng)?;
        let augmentation = AugmentationConfig {
            aspect_ratio: Size::from_image(&clip.last.colour),
            depth_dropout: self.schedule.depth_dropout,
            keep_stereo: false,
            height_changes: self.schedule.height_changes,
        };
        let (clip, _) = augment_clip(clip, &augmentation, rng)?;

        let mut segmenter = Segmenter::new(self.model, Default::default())?;
        let mut samples = Vec::new();
        for frame in clip.history.iter().chain([&clip.last]) {
            let prediction = segmenter.segment_frame(frame)?;
            let Some(video_frame) = segmenter.get_latest_features() else { break };
            let size = compute_motion_size(Size::from_image(&frame.colour));
            let labels = frame.labels.as_ref().map(|labels| resize_nearest(labels, size));
            let mut target =
                labels.clone().unwrap_or_else(|| prediction.get_single_frame().compute_mask(size));
            if let Some(flags) = frame.ignore_mask.as_ref().map(|flags| resize_nearest(flags, size))
            {
                let ignored = target.iter_mut().zip(flags.iter()).filter(|(_, flag)| **flag != 0);
                ignored.for_each(|(id, _)| *id = UNKNOWN);
            }
            pixel_counts.iter_mut().zip(count_ids(&target)).for_each(|(sum, count)| *sum += count);
            let ids = |mask: &Mask| Tensor::from_slice(mask).view([-1, i64::from(size.width)]);
            let target = ids(&target);
            let labels = labels.as_ref().map_or(target.full_like(i64::from(UNKNOWN)), ids);
            samples.push(FrameSample { frame: video_frame, labels, target });
        }
        Ok(samples)
    }
}

/// Samples a frame within the maximum horizon (else the next frame), and returns its time offset in
/// seconds. Near frames are sampled more often, because they are more predictable.
fn sample_target_frame<'s>(
    future: &'s [FrameSample],
    rng: &mut impl Rng,
) -> (&'s FrameSample, f64) {
    let offsets = future.iter().scan(0.0, |seconds, sample| {
        *seconds += f64::from(sample.frame.features.seconds);
        Some((sample, *seconds))
    });
    let offsets: Vec<_> = offsets.collect();
    let count = offsets.partition_point(|&(_, seconds)| seconds <= MAX_HORIZON).max(1);
    offsets[rng.random_range(0..count).min(rng.random_range(0..count + 1))]
}

/// The loss over `(probabilities, class ids)` pairs, concatenated into one single-row image.
fn compute_joint_loss(loss: &SegmentationLoss, pairs: &[(Tensor, &Tensor)]) -> Tensor {
    let rows =
        pairs.iter().map(|(map, ids)| (map.flatten(2, 3).unsqueeze(2), ids.view([1, 1, -1])));
    let (probabilities, ids): (Vec<_>, Vec<_>) = rows.unzip();
    let logits = (Tensor::cat(&probabilities, 3) + 1e-6).log();
    loss.compute_loss(&logits.into(), &Tensor::cat(&ids, 2), None, None)
}
