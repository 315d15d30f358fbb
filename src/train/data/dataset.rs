//! The frames of several bags with one merged class list. Frames are read from disk on demand.

use anyhow::{Context, Result, ensure};
use rand::{Rng, SeedableRng, seq::SliceRandom};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::clip_source::ClipReader;
use crate::{
    bag::Recording,
    model::{ModelConfig, ModelMetadata},
    sensor::SensorConfig,
    train::{TrainingSchedule, ValidationSplit},
    types::{Classes, Clip, UNKNOWN, count_ids},
    util::progress,
};

/// The maximum number of validation frames. A larger set is subsampled uniformly.
const MAX_VALIDATION_FRAMES: usize = 80;

/// `(source index, frame index)`.
type SampleIndex = (usize, usize);

pub struct TrainingDataset {
    sources: Vec<ClipReader>,
    labelled: Vec<SampleIndex>,
    /// Used only for distillation from a teacher.
    unlabelled: Vec<SampleIndex>,
    validation: Vec<SampleIndex>,
    /// All bags' classes, merged by name in order of first appearance; the teacher's if none.
    pub classes: Classes,
    pub pixel_counts: Vec<u64>,
    /// Digest of the sensor config and each sample's stamp and class counts. Detects changed data
    /// when a run is resumed.
    pub sha256: String,
}

impl TrainingDataset {
    /// `validation_fraction` is the fraction of the labelled frames to hold out.
    pub fn new(
        recordings: Vec<Recording>,
        sensor: &SensorConfig,
        config: &ModelConfig,
        teacher: Option<&ModelMetadata>,
        validation_fraction: f64,
    ) -> Result<Self> {
        let (mut labelled, mut unlabelled, mut held_out) = (Vec::new(), Vec::new(), Vec::new());
        let mut class_names = Vec::new();
        for (source_index, recording) in recordings.iter().enumerate() {
            let frames = 0..recording.frame_count();
            let mut stamps = Vec::new();
            if teacher.is_none() || frames.clone().any(|index| recording.has_labels(index)) {
                let indices = recording.get_labelled_indices();
                let indices = indices.context("without --teacher, each bag needs labels")?;
                stamps.extend(indices.into_iter().map(|index| recording.get_stamp(index)));
                class_names
                    .extend(recording.class_names.iter().filter(|(id, _)| *id < UNKNOWN.into()));
            }
            let split = ValidationSplit::new(stamps, validation_fraction);
            for index in frames {
                let (stamp, has_labels) = (recording.get_stamp(index), recording.has_labels(index));
                match (split.is_for_training(stamp), has_labels) {
                    (true, true) => labelled.push((source_index, index)),
                    (true, false) if teacher.is_some() => unlabelled.push((source_index, index)),
                    (false, true) if split.is_held_out(stamp) => {
                        held_out.push((source_index, index))
                    }
                    _ => {}
                }
            }
        }
        let classes = match teacher {
            Some(teacher) if class_names.is_empty() => teacher.classes.clone(),
            _ => Classes::from_names_dedup(class_names.iter().map(|(_, name)| name.as_str()))?,
        };
        let needs_depth =
            config.hha.is_some() || teacher.is_some_and(|teacher| teacher.design.hha.is_some());
        let make_source = |recording| ClipReader::new(recording, &classes, needs_depth);
        let sources = recordings.into_iter().map(make_source).collect();
        let stride = held_out.len().div_ceil(MAX_VALIDATION_FRAMES).max(1);
        let validation = held_out.into_iter().step_by(stride).collect();

        let (pixel_counts, sha256) = (vec![0; classes.len()], String::new());
        let mut dataset =
            Self { sources, labelled, unlabelled, validation, classes, pixel_counts, sha256 };
        dataset.count_labels(sensor)?;
        ensure!(dataset.sample_count() > 0, "the bags contain no training frames");
        Ok(dataset)
    }

    fn count_labels(&mut self, sensor: &SensorConfig) -> Result<()> {
        let progress = progress::create_step_bar("counting labels", self.labelled.len());
        let mut digest = Sha256::new_with_prefix(sensor.to_fingerprint());
        for chunk in self.labelled.chunks(64) {
            let count = |&(source, frame): &SampleIndex| {
                let ClipReader { recording, label_mapping, .. } = &self.sources[source];
                let labels = label_mapping.apply(recording.read_labels(frame)?);
                Ok((recording.get_stamp(frame), count_ids(&labels)))
            };
            for (stamp, counts) in chunk.par_iter().map(count).collect::<Result<Vec<_>>>()? {
                digest.update(stamp.0.to_le_bytes());
                digest.update(bytemuck::cast_slice(&counts));
                self.pixel_counts.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            }
            progress.inc(chunk.len() as u64);
        }
        for &(source, frame) in &self.unlabelled {
            digest.update(self.sources[source].recording.get_stamp(frame).0.to_le_bytes());
        }
        self.sha256 = format!("{:x}", digest.finalize());
        if self.labelled.is_empty() {
            self.pixel_counts.fill(1);
        }
        let has_labels = self.pixel_counts.iter().any(|&count| count > 0);
        ensure!(has_labels, "no pixel of any bag has a named class");
        let counts = self.classes.names().zip(&self.pixel_counts);
        let absent: Vec<_> =
            counts.filter(|(_, count)| **count == 0).map(|(name, _)| name).collect();
        if !absent.is_empty() {
            log::warn!("listed, but with no pixel in the training frames: {}", absent.join(", "));
        }
        Ok(())
    }

    pub fn sample_count(&self) -> usize {
        self.labelled.len() + self.unlabelled.len()
    }

    pub fn validation_count(&self) -> usize {
        self.validation.len()
    }

    /// Loads the clip for `sample_index`. Labelled frames are shuffled per epoch. If there are
    /// unlabelled frames, samples alternate between the two sets, regardless of their sizes.
    pub fn load_clip(
        &self,
        sample_index: usize,
        history_len: usize,
        schedule: &TrainingSchedule,
        rng: &mut impl Rng,
    ) -> Result<Clip> {
        let set_count = if self.unlabelled.is_empty() { 1 } else { 2 };
        let (source, frame) = if self.labelled.is_empty() || sample_index % set_count == 1 {
            self.unlabelled[rng.random_range(0..self.unlabelled.len())]
        } else {
            let (position, count) = (sample_index / set_count, self.labelled.len());
            let mut permutation: Vec<usize> = (0..count).collect();
            permutation.shuffle(&mut schedule.create_rng(2 * (position / count)));
            self.labelled[permutation[position % count]]
        };
        self.sources[source].read_clip(frame, history_len, schedule.frame_skips.unwrap_or(0.0), rng)
    }

    pub fn load_validation_clips(&self, history_len: usize) -> impl Iterator<Item = Result<Clip>> {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        (self.validation.iter()).map(move |&(source, frame)| {
            self.sources[source].read_clip(frame, history_len, 0.0, &mut rng)
        })
    }
}
