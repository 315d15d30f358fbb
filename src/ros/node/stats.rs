//! Builds the `scene_labeler/FrameStats` message.

use std::time::Duration;

use r2r::{builtin_interfaces::msg::Time, scene_labeler::msg::FrameStats, std_msgs::msg::Header};

use super::outputs::FrameOutputs;
use crate::{
    camera_pipeline::ProcessedFrame,
    diagnostics::{DropReason, FrameCounters},
    types::{Mask, count_ids},
};

/// The durations of the stages that the segmenter does not time itself.
pub struct StageTimes {
    pub wait: Duration,
    pub decode: Duration,
    pub output: Duration,
    pub total: Duration,
}

/// `counters` are those of the preceding frames.
pub fn build_frame_stats(
    outputs: &FrameOutputs,
    mask: &Mask,
    times: StageTimes,
    counters: FrameCounters,
) -> FrameStats {
    let ProcessedFrame { frame, output, .. } = outputs.processed;
    let to_ms = |time: Duration| time.as_secs_f32() * 1e3;
    let (sec, nanosec) = frame.header.stamp.to_parts();
    let frame_id = frame.header.frame_id.replace('\0', "");
    let skip_reasons = [DropReason::Busy, DropReason::Stale, DropReason::Paused];
    let class_counts = &count_ids(mask)[..outputs.segmenter.get_classes().len()];
    FrameStats {
        header: Header { stamp: Time { sec, nanosec }, frame_id },
        wait_ms: to_ms(times.wait),
        decode_ms: to_ms(times.decode),
        prepare_ms: to_ms(output.preprocess_time),
        network_ms: to_ms(output.inference_time),
        output_ms: to_ms(times.output),
        total_ms: to_ms(times.total),
        used_depth: output.ground.is_some(),
        frames_published: counters.published + 1,
        frames_skipped: skip_reasons.map(|reason| counters.get_drop_count(reason)).iter().sum(),
        frames_unpaired: counters.get_drop_count(DropReason::Unpaired),
        frames_bad: counters.get_drop_count(DropReason::Bad),
        class_shares: class_counts.iter().map(|&count| count as f32 / mask.len() as f32).collect(),
    }
}
