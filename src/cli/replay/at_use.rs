//! `replay --at-use`: accuracy of the live node's masks and forecasts at their arrival time.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};

use crate::{
    bag::Recording,
    config::Config,
    eval::{ClassFilter, MaskEvaluator},
    messages::{PixelBuffer, topic},
    pipeline::LabelImages,
    ros::{LivePlayback, ReceivedOutput},
    types::Horizon,
};

/// Scores mask and forecast against the same labels: those nearest to the forecast's arrival time.
pub fn evaluate_at_arrival(
    recording: &Recording,
    config: Config,
    ignored: &[String],
    stop: &AtomicBool,
) -> Result<String> {
    let metadata = config.read_metadata()?;
    ensure!(
        metadata.design.can_forecast(),
        "--at-use requires a forecasting model, such as street"
    );
    let class_mapping = config.load_class_mapping(&metadata.classes)?;
    let filter = ClassFilter { ignored, compared: &[] };
    let create_evaluator = || MaskEvaluator::new(recording, &class_mapping, filter);
    let mut evaluators = [create_evaluator()?, create_evaluator()?];

    let mut published = BTreeMap::<_, [Option<_>; 2]>::new();
    let config = &Config { horizon: Horizon::Latency, ..config };
    let topics = &[topic::MASK, topic::FORECAST_MASK];
    let playback =
        LivePlayback { recording, config, topics, rate: 1.0, max_seconds: f64::INFINITY };
    playback.run(stop, |ReceivedOutput { topic_index, stamp, latency, message }| {
        // Compressed, so that a long recording fits in memory.
        published.entry(stamp).or_default()[topic_index] =
            Some((latency, zstd::encode_all(&*message, 1)?));
        Ok(())
    })?;
    ensure!(!stop.load(Ordering::Relaxed), "interrupted before the end of the bag");

    let last_index = recording.frame_count() - 1;
    for (stamp, arrivals) in published {
        let [Some((_, mask)), Some((latency, forecast))] = arrivals else { continue };
        let use_time = stamp.add_seconds(latency.as_secs_f64());
        let nearest =
            (0..=last_index).min_by_key(|&index| (recording.get_stamp(index).0 - use_time.0).abs());
        let Some(index) = nearest.filter(|&index| {
            use_time <= recording.get_stamp(last_index) && recording.has_labels(index)
        }) else {
            continue;
        };
        let ground_truth = evaluators[0].relabelling.apply(recording.read_labels(index)?);
        for (evaluator, compressed) in evaluators.iter_mut().zip([mask, forecast]) {
            let mask = PixelBuffer::from_raw(&zstd::decode_all(&*compressed)?)?.to_mask()?;
            let scored = Some((&ground_truth, LabelImages { mask, confidence: None }));
            evaluator.add_frame(index, stamp, latency.as_secs_f64() * 1e3, scored);
        }
    }
    let [mask_result, forecast_result] = evaluators.map(|evaluator| evaluator.finish(0));
    let (mask_result, forecast_result) = (mask_result?, forecast_result?);
    Ok(format!(
        "{} frames, a median of {:.0} ms late: mIoU on arrival {:.1} for the mask, and {:.1} for the forecast",
        mask_result.frames,
        mask_result.trace.latency_quantile_ms(0.5).unwrap_or_default(),
        mask_result.metrics.miou,
        forecast_result.metrics.miou
    ))
}
