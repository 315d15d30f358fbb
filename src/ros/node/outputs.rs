//! Computes a frame's outputs, the mask first, and the others only while they have a subscriber.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::{frame_age::FrameAge, publishers::CameraPublishers};
use crate::{
    camera_pipeline::ProcessedFrame,
    config::NodeOptions,
    diagnostics::MaskDelay,
    messages::{self, encode_colour, encode_mono, topic},
    pipeline::{LabelImages, ProbabilityMap, Segmenter},
    types::{
        Classes, Diagnostic, DiagnosticCheck, Distortion, Header, Horizon, Mask, Regrouping,
        UNKNOWN, overlay::render_overlay,
    },
};

/// The named class mappings for the binary (nvblox) and Autoware masks.
pub struct ConsumerMappings([(String, Regrouping); 2]);

impl ConsumerMappings {
    pub fn new(options: &NodeOptions, classes: &Classes) -> Result<Self> {
        let load = |name: &String| {
            ensure!(!name.is_empty(), "binary_regroup and autoware_regroup must not be empty");
            Ok((name.clone(), Regrouping::load(name, classes)?))
        };
        Ok(Self([load(&options.binary_regroup)?, load(&options.autoware_regroup)?]))
    }
}

pub struct FrameOutputs<'a> {
    pub processed: &'a ProcessedFrame,
    pub segmenter: &'a Segmenter,
    pub publishers: &'a CameraPublishers,
    pub age: FrameAge,
}

impl FrameOutputs<'_> {
    /// Returns the labels and the mask's delay. Fails with an `age` diagnostic on a stale frame.
    pub fn emit_mask(&self) -> Result<(LabelImages, MaskDelay)> {
        let labels =
            self.compute_labels(&self.processed.output.probabilities, topic::CONFIDENCE)?;
        let message = encode_mono(&self.processed.frame.header, &labels.mask);
        self.age.check_max_age()?;
        self.publishers.publish(topic::MASK, &message)?;
        Ok((labels, self.age.get_delay()))
    }

    /// Returns a diagnostic for each subscribed output that is unavailable.
    pub fn emit_derived(
        &self,
        labels: &LabelImages,
        consumers: &ConsumerMappings,
    ) -> Result<Vec<Diagnostic>> {
        let ProcessedFrame { frame, output, .. } = self.processed;
        let (header, image) = (&frame.header, frame.source_image());
        let camera = frame.source_camera_model();
        if frame.is_calibrated() {
            self.emit(topic::MASK_INFO, || {
                messages::encode_camera_info(header, &(&camera).into())
            })?;
        }
        self.emit_images(header, labels, topic::CONFIDENCE, topic::OVERLAY)?;

        let encoders = [encode_binary_mask, messages::encode_rle_mask];
        let outputs = [topic::BINARY_MASK, topic::AUTOWARE_MASK].into_iter().zip(encoders);
        let mut diagnostics = Vec::new();
        for ((topic, encode), (name, mapping)) in outputs.zip(&consumers.0) {
            let compute_mask = || output.probabilities.compute_mapped_mask(frame, mapping);
            match mapping.ensure_any_match(name) {
                Ok(()) => self.emit(topic, || encode(header, &compute_mask()))?,
                Err(error) if self.publishers.has_subscribers(topic)? => {
                    let error = error.context("cannot publish a subscribed mask");
                    diagnostics.push(DiagnosticCheck::Output.error(error));
                }
                Err(_) => {}
            }
        }
        if matches!(camera.distortion, Distortion::Equidistant(_))
            && self.publishers.has_subscribers(topic::AUTOWARE_MASK)?
        {
            let text = "semantic/autoware_mask has a subscriber, but Autoware rejects the camera's \
                        distortion model, equidistant; segment the rectified image topic instead";
            diagnostics.push(DiagnosticCheck::Output.warning(text));
        }
        if self.publishers.has_subscribers(topic::POINTS)? {
            match self.processed.compute_points() {
                Ok(points) => self.emit(topic::POINTS, move || {
                    messages::encode_points(header, &points, image, &labels.mask)
                })?,
                Err(reason) => diagnostics.push(reason),
            }
        }
        Ok(diagnostics)
    }

    /// `work_seconds` is the time that the previous forecast took, and is updated.
    pub fn emit_forecast(
        &self,
        horizon: Horizon,
        work_seconds: &mut f64,
    ) -> Result<Option<Diagnostic>> {
        let (start_time, warn) =
            (Instant::now(), |text| Ok(Some(DiagnosticCheck::Output.warning(text))));
        let topics = [topic::FORECAST_MASK, topic::FORECAST_CONFIDENCE, topic::FORECAST_OVERLAY];
        let [mask, confidence, overlay] =
            topics.map(|topic| self.publishers.has_subscribers(topic));
        if !(mask? || confidence? || overlay?) {
            return Ok(None);
        }
        let model_config = &self.segmenter.model().metadata.design;
        if !model_config.can_forecast() {
            let name = &model_config.name;
            return warn(format!(
                "a forecast topic has a subscriber, but model {name} cannot forecast; use model:=street"
            ));
        }
        let Some(state) = &self.processed.output.forecast_state else { return Ok(None) };
        let seconds = self.age.resolve_horizon(horizon, *work_seconds);
        let labels = match state.predict_at_horizon(seconds) {
            Ok(probabilities) => self.compute_labels(&probabilities, topic::FORECAST_CONFIDENCE)?,
            Err(error) => return warn(format!("forecast failed: {error:#}")),
        };
        let mut header = self.processed.frame.header.clone();
        header.stamp = header.stamp.add_seconds(seconds);
        self.emit(topic::FORECAST_MASK, || encode_mono(&header, &labels.mask))?;
        *work_seconds = start_time.elapsed().as_secs_f64();
        self.emit_images(&header, &labels, topic::FORECAST_CONFIDENCE, topic::FORECAST_OVERLAY)?;
        Ok(None)
    }

    pub fn emit_hha(&self) -> Result<()> {
        let ProcessedFrame { frame, output, .. } = self.processed;
        self.emit(topic::HHA, || {
            encode_colour(&frame.header, &self.segmenter.render_hha(frame, output))
        })
    }

    fn compute_labels(&self, map: &ProbabilityMap, confidence_topic: &str) -> Result<LabelImages> {
        let with_confidence = self.publishers.has_subscribers(confidence_topic)?;
        Ok(map.compute_source_labels(&self.processed.frame, with_confidence))
    }

    fn emit_images(
        &self,
        header: &Header,
        labels: &LabelImages,
        confidence_topic: &str,
        overlay_topic: &str,
    ) -> Result<()> {
        if let Some(confidence) = &labels.confidence {
            self.emit(confidence_topic, || encode_mono(header, confidence))?;
        }
        let (image, classes) = (self.processed.frame.source_image(), self.segmenter.get_classes());
        self.emit(overlay_topic, || {
            encode_colour(header, &render_overlay(image, &labels.mask, classes))
        })
    }

    /// Encodes a message if there are subscribers, and publishes it unless `max_age` is exceeded.
    fn emit(&self, topic: &str, encode: impl FnOnce() -> Vec<u8>) -> Result<()> {
        let message = self.publishers.has_subscribers(topic)?.then(encode);
        let message = message.filter(|_| self.age.check_max_age().is_ok());
        message.map_or(Ok(()), |message| self.publishers.publish(topic, &message))
    }
}

fn encode_binary_mask(header: &Header, mask: &Mask) -> Vec<u8> {
    let mut binary = mask.clone();
    binary.iter_mut().for_each(|id| *id = if *id == UNKNOWN { 0 } else { 255 });
    encode_mono(header, &binary)
}
