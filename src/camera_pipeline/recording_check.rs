//! Validates samples of a recording, without running a network.

use std::collections::BTreeMap;

use super::{CameraPipeline, ValidateOnly};
use crate::{
    bag::Recording,
    diagnostics::{check_transport_loss, get_transport_advice},
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel, Frame},
};

/// Consecutive frames per sample: enough to detect a frozen image.
const SEQUENCE_LENGTH: usize = 5;

/// Checks the frame index and `sequence_count` evenly spaced short sequences. Returns the
/// diagnostics and the last frame that could be decoded, if any.
pub fn check_recording(
    recording: &Recording,
    sequence_count: usize,
) -> (Vec<Diagnostic>, Option<Frame>) {
    let get_traffic = |role| {
        let name = recording.topics.get(&role)?;
        let (_, count) = recording.bag.topics().iter().find(|(topic, _)| topic.name == *name)?;
        Some((name.as_str(), *count))
    };
    let mut diagnostics: Vec<_> = recording.drop_cause.iter().cloned().collect();
    diagnostics.extend(check_transport_loss(get_traffic, get_transport_advice("", "")));

    let stride = recording.frame_count().div_ceil(sequence_count).max(SEQUENCE_LENGTH);
    let is_sampled = |index: &usize| index % stride < SEQUENCE_LENGTH;
    let indices: Vec<_> = (0..recording.frame_count()).filter(is_sampled).collect();
    let (mut occurrences, mut sample, mut height) = (BTreeMap::new(), None, None);
    let mut pipeline = CameraPipeline::with_stage(ValidateOnly);
    let result = pipeline.process_recording(recording, &indices, |_, _, processed| {
        let found = processed.map(|processed| {
            sample = Some(processed.frame);
            processed.diagnostics
        });
        for item in found.unwrap_or_else(|error| vec![DiagnosticCheck::Bag.diagnose_error(&error)])
        {
            if item.check == DiagnosticCheck::Height {
                // The last one is the median over the most frames.
                height = Some(item);
                continue;
            }
            occurrences.entry((item.check, item.level)).or_insert((item, 0)).1 += 1;
        }
        Ok(())
    });
    result.expect("validation alone cannot fail");
    for (mut diagnostic, count) in occurrences.into_values() {
        if count < indices.len() && diagnostic.level > DiagnosticLevel::Ok {
            // These are faults of the stream, which begin at some frame.
            if !matches!(diagnostic.check, DiagnosticCheck::DepthUnits | DiagnosticCheck::Frozen) {
                diagnostic.level = DiagnosticLevel::Warning;
            }
            diagnostic.text += &format!(" ({count} of {} frames checked)", indices.len());
        }
        diagnostics.push(diagnostic);
    }
    diagnostics.extend(height);
    (diagnostics, sample)
}

/// For training, which reads frames in random order.
pub fn log_frame_faults(recording: &Recording) {
    use DiagnosticCheck::{Calibration, Clock, Depth, DepthUnits, Frozen, Picture};
    let frame_checks = [Calibration, Clock, Depth, DepthUnits, Frozen, Picture];
    for diagnostic in check_recording(recording, 1).0 {
        if diagnostic.level > DiagnosticLevel::Ok && frame_checks.contains(&diagnostic.check) {
            log::warn!("at the start of {}, {diagnostic}", recording.path().display());
        }
    }
}
