//! The inference thread: loads the model, and segments each camera's latest frame round-robin.

use std::{sync::Arc, time::Instant};

use anyhow::Result;

use super::{
    frame_age::FrameAge,
    frame_queue::{LatestFrameQueue, QueuedFrame},
    outputs::{ConsumerMappings, FrameOutputs},
    publishers::CameraPublishers,
    stats::{StageTimes, build_frame_stats},
};
use crate::{
    camera_pipeline::{CameraPipeline, catch_inference_error},
    config::NodeConfig,
    diagnostics::{DropReason, MaskDelay},
    messages::{encode_classes, topic},
    ros::support::parameters::SharedConfig,
    sensor::{CameraRig, FrameDecoder},
    startup,
    types::{Diagnostic, DiagnosticCheck, Header},
};

pub struct InferenceWorker {
    pub rig: CameraRig,
    pub config: SharedConfig,
    pub queue: Arc<LatestFrameQueue>,
    /// One per camera.
    pub publishers: Vec<CameraPublishers>,
}

struct CameraState {
    decoder: FrameDecoder,
    pipeline: CameraPipeline,
    /// The time taken to compute and publish the previous forecast.
    forecast_seconds: f64,
}

impl InferenceWorker {
    /// Loads the model, reports its device to `on_ready`, and segments until the queue is closed.
    pub fn run(self, on_ready: impl FnOnce(Diagnostic)) -> Result<()> {
        let mut config = self.config.get();
        let decoders =
            config.cameras.iter().map(|camera| FrameDecoder::new(self.rig, &camera.sensor));
        let decoders = decoders.collect::<Result<Vec<_>>>()?;
        let model = startup::load_model(&config.config)?;
        let consumers = ConsumerMappings::new(&config.options, &model.metadata.classes)?;
        let mut cameras = Vec::new();
        for decoder in decoders {
            let pipeline = CameraPipeline::new(&model, config.config.get_segmenter_config())?;
            cameras.push(CameraState { decoder, pipeline, forecast_seconds: 0.0 });
        }
        let segmenter = &cameras[0].pipeline.segmenter;
        segmenter.warm_up()?;
        let label_info = encode_classes(&Header::default(), segmenter.get_classes());
        self.publishers
            .iter()
            .try_for_each(|camera| camera.publish(topic::LABEL_INFO, &label_info))?;
        let (name, hardware) = (&model.metadata.design.name, model.hardware);
        let (class_count, size) = (segmenter.get_classes().len(), segmenter.input_size());
        let device = format!("model {name}, {class_count} classes, input {size}, on {hardware}");
        log::info!("ready: {device}");
        on_ready(DiagnosticCheck::Device.ok(device));

        while let Some(queued) = self.queue.pop_blocking() {
            let latest = self.config.get();
            if !Arc::ptr_eq(&latest, &config) {
                apply_config(&mut cameras, &config, &latest)?;
                config = latest;
            }
            let camera = &mut cameras[queued.camera_index];
            let result =
                catch_inference_error(|| self.process_frame(&queued, camera, &config, &consumers));
            let now = Instant::now();
            self.queue.with_monitor(queued.camera_index, |monitor| match result {
                Ok(Some((delay, diagnostics))) => {
                    monitor.record_publication(delay, diagnostics, now)
                }
                Ok(None) => monitor.record_drop(DropReason::Paused, None, now),
                Err(cause) => {
                    let is_stale = cause.check == DiagnosticCheck::Age;
                    let reason = if is_stale { DropReason::Stale } else { DropReason::Bad };
                    monitor.record_drop(reason, Some(cause), now);
                }
            });
        }
        Ok(())
    }

    /// Returns the mask's delay and the frame's diagnostics, or `None` if the node was paused.
    fn process_frame(
        &self,
        queued: &QueuedFrame,
        camera: &mut CameraState,
        config: &NodeConfig,
        consumers: &ConsumerMappings,
    ) -> Result<Option<(MaskDelay, Vec<Diagnostic>)>> {
        let QueuedFrame { camera_index, messages, arrival_time, .. } = queued;
        let (wait, age) = (arrival_time.elapsed(), FrameAge::new(queued, config.options.max_age)?);
        let frame = camera.decoder.decode_frame(messages)?.into_frame()?;
        let decode = arrival_time.elapsed() - wait;
        let mut processed = camera.pipeline.process_frame(frame, &messages.extrinsics)?;
        // Consumers match outputs with images by header, even if its stamp is unusable.
        if let Some(stamp) = messages.timing.colour.replaced_stamp {
            processed.frame.header.stamp = stamp;
        }
        if self.queue.is_paused() {
            return Ok(None);
        }

        let (output_start, publishers) = (Instant::now(), &self.publishers[*camera_index]);
        let segmenter = &camera.pipeline.segmenter;
        let outputs = FrameOutputs { processed: &processed, segmenter, publishers, age };
        let (labels, delay) = outputs.emit_mask()?;
        let mut diagnostics = outputs.emit_derived(&labels, consumers)?;
        diagnostics
            .extend(outputs.emit_forecast(config.config.horizon, &mut camera.forecast_seconds)?);
        outputs.emit_hha()?;
        if publishers.stats.get_inter_process_subscription_count()? > 0 {
            let times =
                StageTimes { wait, decode, output: output_start.elapsed(), total: delay.latency };
            let counters = self.queue.with_monitor(*camera_index, |monitor| monitor.counters);
            publishers.stats.publish(&build_frame_stats(
                &outputs,
                &labels.mask,
                times,
                counters,
            ))?;
        }
        camera.pipeline.recheck_rotation(&processed, || self.queue.is_idle());
        diagnostics.extend(processed.diagnostics);
        Ok(Some((delay, diagnostics)))
    }
}

/// Resets a camera's state only if its sensor settings, `input_size` or `min_confidence` changed.
fn apply_config(cameras: &mut [CameraState], old: &NodeConfig, new: &NodeConfig) -> Result<()> {
    let segmenter_config = new.config.get_segmenter_config();
    let has_changed = segmenter_config != old.config.get_segmenter_config();
    for (camera, config) in cameras.iter_mut().zip(&new.cameras) {
        if has_changed || camera.decoder.sensor != config.sensor {
            camera.decoder.sensor = config.sensor.clone();
            camera.pipeline =
                CameraPipeline::new(camera.pipeline.segmenter.model(), segmenter_config)?;
        }
    }
    Ok(())
}
