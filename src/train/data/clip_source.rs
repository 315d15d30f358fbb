//! Reads clips from one bag, with the labels mapped to the model's class ids.

use anyhow::Result;
use rand::Rng;

use crate::{
    bag::Recording,
    types::{Classes, Clip, Frame, FrameSignature, LabelMapping},
};

/// The maximum index distance between consecutive frames of a clip with dropped frames.
const MAX_FRAME_STRIDE: usize = 3;

pub struct ClipReader {
    pub recording: Recording,
    pub label_mapping: LabelMapping,
    /// Whether to run stereo matching, which is slower than reading the images.
    needs_depth: bool,
}

impl ClipReader {
    pub fn new(recording: Recording, classes: &Classes, needs_depth: bool) -> Self {
        let label_mapping = LabelMapping::new(&recording.class_names, classes);
        Self { recording, label_mapping, needs_depth }
    }

    /// Reads frame `last` and up to `history_len` preceding frames of the same video. With
    /// probability `skip_rate`, the clip has randomly dropped frames.
    pub fn read_clip(
        &self,
        last: usize,
        history_len: usize,
        skip_rate: f64,
        rng: &mut impl Rng,
    ) -> Result<Clip> {
        let max_stride =
            if history_len > 0 && rng.random_bool(skip_rate) { MAX_FRAME_STRIDE } else { 1 };
        let (mut index, mut clip) =
            (last, Clip { history: Vec::new(), last: self.read_frame(last)? });
        while clip.history.len() < history_len && index > 0 {
            let earlier = index - rng.random_range(1..=max_stride.min(index));
            if !self.recording.is_continuous(earlier, index) {
                break;
            }
            let frame = self.read_frame(earlier)?;
            let next = FrameSignature::from_frame(clip.history.first().unwrap_or(&clip.last));
            if next.seconds_since(&FrameSignature::from_frame(&frame)).is_none() {
                break;
            }
            clip.history.insert(0, frame);
            index = earlier;
        }
        Ok(clip)
    }

    fn read_frame(&self, index: usize) -> Result<Frame> {
        let read = if self.needs_depth { Recording::read_frame } else { Recording::read_images };
        let frame = read(&self.recording, index)?;
        Ok(Frame { labels: frame.labels.map(|labels| self.label_mapping.apply(labels)), ..frame })
    }
}
