//! The video sequences in several bags, labelled or not, from which clips are sampled.

use anyhow::Result;
use rand::{Rng, seq::IndexedRandom};
use sha2::{Digest, Sha256};

use super::clip_source::ClipReader;
use crate::{
    bag::Recording,
    sensor::SensorConfig,
    types::{Classes, Clip},
};

/// The maximum frames per clip. A clip's first frames have atypically short history.
pub const MAX_CLIP_FRAMES: usize = 18;
/// A previous frame for motion estimation, the current frame, and a forecast target.
const MIN_CLIP_FRAMES: usize = 3;

pub struct VideoDataset {
    sources: Vec<ClipReader>,
    /// `(source index, frame index)` of each possible last frame of a clip.
    clip_ends: Vec<(usize, usize)>,
    pub frame_count: usize,
    /// Digest of the sensor config and of each frame's stamp and label presence.
    pub sha256: String,
}

impl VideoDataset {
    pub fn new(
        recordings: Vec<Recording>,
        sensor: &SensorConfig,
        classes: &Classes,
    ) -> Result<Self> {
        let (mut sources, mut clip_ends, mut frame_count) = (Vec::new(), Vec::new(), 0);
        let mut digest = Sha256::new_with_prefix(sensor.to_fingerprint());
        for (source_index, recording) in recordings.into_iter().enumerate() {
            let indices: Vec<usize> = (0..recording.frame_count()).collect();
            let videos = indices
                .chunk_by(|&a, &b| recording.get_stamp(b).is_successor_of(recording.get_stamp(a)));
            for video in videos.filter(|video| video.len() >= MIN_CLIP_FRAMES) {
                // Clips that would pass the end of the video are truncated there, so the last
                // frames are sampled as often as the others.
                let first = video.len().min(MAX_CLIP_FRAMES / 2) - 1;
                let overrun = std::iter::repeat_n(&video[video.len() - 1], first);
                clip_ends
                    .extend(video[first..].iter().chain(overrun).map(|&end| (source_index, end)));
                for &index in video {
                    digest.update(recording.get_stamp(index).0.to_le_bytes());
                    digest.update([recording.has_labels(index).into()]);
                }
                frame_count += video.len();
            }
            sources.push(ClipReader::new(recording, classes, true));
        }
        Ok(Self { sources, clip_ends, frame_count, sha256: format!("{:x}", digest.finalize()) })
    }

    /// Loads a random clip, which has dropped frames with probability `skip_rate`.
    pub fn sample_clip(&self, skip_rate: f64, rng: &mut impl Rng) -> Result<Clip> {
        let &(source, end) =
            self.clip_ends.choose(rng).expect("the dataset has at least one video");
        let mut load_clip =
            |skip_rate| self.sources[source].read_clip(end, MAX_CLIP_FRAMES - 1, skip_rate, rng);
        let clip = load_clip(skip_rate)?;
        if clip.history.len() + 1 < MIN_CLIP_FRAMES { load_clip(0.0) } else { Ok(clip) }
    }
}
