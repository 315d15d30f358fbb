//! Runs a [`CameraPipeline`] over the frames of a recording.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;

use super::{CameraPipeline, ProcessedFrame, SegmentationStage};
use crate::{
    bag::Recording,
    types::{DiagnosticCheck, DiagnosticLevel},
    util::{background, progress},
};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ReplayCounts {
    pub frames: usize,
    /// Colour images that had no secondary image within the skew limit, could not be decoded,
    /// or were frozen.
    pub dropped: usize,
}

impl<S: SegmentationStage> CameraPipeline<S> {
    /// Decodes ahead on another thread. `visit` gets each index with its result or drop cause.
    pub(super) fn process_recording(
        &mut self,
        recording: &Recording,
        indices: &[usize],
        mut visit: impl FnMut(&mut Self, usize, Result<ProcessedFrame<S::Output>>) -> Result<()>,
    ) -> Result<()> {
        let decoded = indices.iter().map(|&index| (index, recording.read_frame(index)));
        background::prefetch_items(decoded, |(index, frame)| {
            let processed = match frame {
                Ok(frame) => match self.process_frame(frame, &recording.get_extrinsics(index)) {
                    Err(fault) if fault.check == DiagnosticCheck::Device => {
                        return Err(fault.into());
                    }
                    result => result
                        .with_context(|| format!("the frame at {}", recording.get_stamp(index))),
                },
                Err(error) => Err(error),
            };
            visit(self, index, processed)
        })
    }
}

/// [`segment_frames`] on every frame, as one video.
pub fn segment_recording(
    recording: &Recording,
    pipeline: &mut CameraPipeline,
    mut visit: impl FnMut(usize, ProcessedFrame) -> Result<()>,
) -> Result<ReplayCounts> {
    let indices: Vec<_> = (0..recording.frame_count()).collect();
    segment_frames(recording, &indices, pipeline, |_, index, processed| visit(index, processed))
}

/// Logs each kind of diagnostic once. An undecodable or frozen frame is skipped, as in the live node, and
/// logged unless the previous error had the same cause. Fails if every frame is skipped.
pub fn segment_frames(
    recording: &Recording,
    indices: &[usize],
    pipeline: &mut CameraPipeline,
    mut visit: impl FnMut(&mut CameraPipeline, usize, ProcessedFrame) -> Result<()>,
) -> Result<ReplayCounts> {
    let progress = progress::create_step_bar("labelling", indices.len());
    let mut counts = ReplayCounts { frames: 0, dropped: recording.dropped_count };
    let (mut reported, mut last_error) = (BTreeSet::new(), None);
    pipeline.process_recording(recording, indices, |pipeline, index, processed| {
        progress.inc(1);
        let processed = match processed {
            Ok(processed) => processed,
            Err(error) => {
                let get_cause = |error: &anyhow::Error| error.root_cause().to_string();
                if last_error.as_ref().map(get_cause) != Some(get_cause(&error)) {
                    progress.suspend(|| log::warn!("skipping {error:#}"));
                }
                counts.dropped += 1;
                last_error = Some(error);
                return Ok(());
            }
        };
        let diagnostics = processed.diagnostics.iter();
        for diagnostic in diagnostics.filter(|item| reported.insert((item.check, item.level))) {
            progress.suspend(|| match (diagnostic.level, diagnostic.check) {
                (
                    DiagnosticLevel::Ok,
                    DiagnosticCheck::Tf | DiagnosticCheck::Height | DiagnosticCheck::Output,
                ) => {}
                (DiagnosticLevel::Ok, _) => log::info!("{diagnostic}"),
                _ => log::warn!("from the frame at {}, {diagnostic}", recording.get_stamp(index)),
            });
        }
        counts.frames += 1;
        pipeline.recheck_rotation(&processed, || true);
        visit(pipeline, index, processed)
    })?;
    if counts.frames == 0 {
        let cause = last_error.unwrap_or_else(|| anyhow!("no colour image could be decoded"));
        let path = recording.path().display();
        return Err(cause.context(format!("no frame of {path} could be labelled")));
    }
    Ok(counts)
}
