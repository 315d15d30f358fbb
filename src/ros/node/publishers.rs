//! One camera's publishers. An optional output is computed only while it has a subscriber.

use std::time::{Duration, Instant};

use anyhow::Result;
use r2r::{PublisherUntyped, QosProfile, scene_labeler::msg::FrameStats};

use super::{frame_age::FrameAge, stats::build_frame_stats};
use crate::{
    config::{CameraConfig, NodeOptions},
    diagnostics::FrameCounters,
    geometry,
    messages::{self, MessageType, topic},
    pipeline::{LabelImages, SegmentationOutput, Segmenter},
    ros::LATCHED_QOS,
    types::{
        Classes, Diagnostic, DiagnosticCheck, Frame, Header, Horizon, Mask, Regrouping, UNKNOWN,
        overlay,
    },
};

pub struct SegmentedFrame<'a> {
    pub frame: &'a Frame,
    pub segmenter: &'a Segmenter,
    pub prediction: &'a SegmentationOutput,
    pub age: FrameAge,
    /// When decoding started and ended.
    pub decode_start: Instant,
    pub decode_end: Instant,
    /// Counts of the preceding frames.
    pub counters: FrameCounters,
}

/// The named class mappings for the binary (nvblox) and Autoware masks.
pub struct ConsumerMappings([(String, Regrouping); 2]);

impl ConsumerMappings {
    pub fn new(options: &NodeOptions, classes: &Classes) -> Result<Self> {
        let find = |name: &String| {
            anyhow::ensure!(
                !name.is_empty(),
                "binary_regroup and autoware_regroup must not be empty"
            );
            Ok((name.clone(), Regrouping::load(name, classes)?))
        };
        Ok(Self([find(&options.binary_regroup)?, find(&options.autoware_regroup)?]))
    }
}

struct LazyPublisher(PublisherUntyped);

impl LazyPublisher {
    fn has_subscribers(&self) -> Result<bool> {
        Ok(self.0.get_inter_process_subscription_count()? > 0)
    }

    /// Encodes a message if there are subscribers, and publishes it unless `max_age` is exceeded.
    fn publish_with(&self, age: &FrameAge, encode: impl FnOnce() -> Vec<u8>) -> Result<()> {
        let message = self.has_subscribers()?.then(encode).filter(|_| age.check_max_age().is_ok());
        Ok(message.map_or(Ok(()), |message| self.0.publish_raw(&message))?)
    }
}

/// Publishers for the images derived from one probability map.
struct MaskPublishers {
    mask: LazyPublisher,
    confidence: LazyPublisher,
    overlay: LazyPublisher,
}

impl MaskPublishers {
    fn has_subscribers(&self) -> Result<bool> {
        Ok(self.mask.has_subscribers()?
            || self.confidence.has_subscribers()?
            || self.overlay.has_subscribers()?)
    }

    fn publish_auxiliary(
        &self,
        header: &Header,
        labels: &LabelImages,
        SegmentedFrame { frame, segmenter, age, .. }: &SegmentedFrame,
    ) -> Result<()> {
        if let Some(confidence) = &labels.confidence {
            self.confidence.publish_with(age, || messages::encode_mono(header, confidence))?;
        }
        self.overlay.publish_with(age, || {
            messages::encode_colour(
                header,
                &overlay::render_overlay(
                    frame.source_image(),
                    &labels.mask,
                    segmenter.get_classes(),
                ),
            )
        })
    }
}

pub struct CameraPublishers {
    current: MaskPublishers,
    forecast: MaskPublishers,
    /// Seconds taken to compute and publish the previous forecast.
    forecast_seconds: f64,
    camera_info: LazyPublisher,
    points: LazyPublisher,
    binary: LazyPublisher,
    autoware: LazyPublisher,
    hha: LazyPublisher,
    label_info: PublisherUntyped,
    stats: r2r::Publisher<FrameStats>,
}

impl CameraPublishers {
    /// All publishers are reliable, which matches both reliable and best-effort subscribers.
    pub fn advertise(node: &mut r2r::Node, camera: &CameraConfig) -> Result<Self> {
        use MessageType::{CameraInfo, Image, LabelInfo, PointCloud};
        let qos = || QosProfile::default().keep_last(5);
        let mut advertise = |name, message_type: MessageType| {
            node.create_publisher_untyped(&camera.prefix_topic(name), message_type.name(), qos())
                .map(LazyPublisher)
        };
        Ok(Self {
            current: MaskPublishers {
                mask: advertise(topic::MASK, Image)?,
                confidence: advertise(topic::CONFIDENCE, Image)?,
                overlay: advertise(topic::OVERLAY, Image)?,
            },
            forecast: MaskPublishers {
                mask: advertise(topic::FORECAST_MASK, Image)?,
                confidence: advertise(topic::FORECAST_CONFIDENCE, Image)?,
                overlay: advertise(topic::FORECAST_OVERLAY, Image)?,
            },
            forecast_seconds: 0.0,
            camera_info: advertise(topic::MASK_INFO, CameraInfo)?,
            points: advertise(topic::POINTS, PointCloud)?,
            binary: advertise(topic::BINARY_MASK, Image)?,
            autoware: advertise(topic::AUTOWARE_MASK, Image)?,
            hha: advertise(topic::HHA, Image)?,
            label_info: node.create_publisher_untyped(
                &camera.prefix_topic(topic::LABEL_INFO),
                LabelInfo.name(),
                LATCHED_QOS,
            )?,
            stats: node.create_publisher(&camera.prefix_topic(topic::STATS), qos())?,
        })
    }

    pub fn publish_classes(&self, classes: &Classes) -> Result<()> {
        Ok(self.label_info.publish_raw(&messages::encode_classes(&Header::default(), classes))?)
    }

    /// Returns the mask's latency and diagnostics for subscribed outputs that are unavailable; the
    /// inner error is a stale frame. The mask is published first, to minimise its latency.
    pub fn publish(
        &mut self,
        segmented: &SegmentedFrame,
        consumers: &ConsumerMappings,
        horizon: Horizon,
    ) -> Result<Result<(Duration, Vec<Diagnostic>), Diagnostic>> {
        let (SegmentedFrame { frame, segmenter, prediction, age, .. }, output_start) =
            (segmented, Instant::now());
        let (header, labels) = (
            &frame.header,
            prediction
                .probabilities
                .compute_source_labels(frame, self.current.confidence.has_subscribers()?),
        );
        let mask = messages::encode_mono(header, &labels.mask);
        if let Err(stale) = age.check_max_age() {
            return Ok(Err(stale));
        }
        self.current.mask.0.publish_raw(&mask)?;
        let latency = age.arrival_time.elapsed();

        self.camera_info.publish_with(age, || {
            messages::encode_camera_info(header, &(&frame.source_camera_model()).into())
        })?;
        self.current.publish_auxiliary(header, &labels, segmented)?;
        let mut diagnostics = self.publish_consumer_outputs(segmented, &labels.mask, consumers)?;
        diagnostics.extend(self.publish_forecast(segmented, horizon)?);
        self.hha.publish_with(age, || {
            messages::encode_colour(header, &segmenter.render_hha(frame, prediction))
        })?;
        if self.stats.get_inter_process_subscription_count()? > 0 {
            self.stats.publish(&build_frame_stats(
                segmented,
                &labels.mask,
                output_start.elapsed(),
                latency,
            ))?;
        }
        Ok(Ok((latency, diagnostics)))
    }

    fn publish_consumer_outputs(
        &self,
        SegmentedFrame { frame, prediction, age, .. }: &SegmentedFrame,
        mask: &Mask,
        ConsumerMappings([binary, autoware]): &ConsumerMappings,
    ) -> Result<Vec<Diagnostic>> {
        let encode_binary = |header: &Header, mask: &Mask| {
            let mut binary = mask.clone();
            binary.iter_mut().for_each(|id| *id = if *id == UNKNOWN { 0 } else { 255 });
            messages::encode_mono(header, &binary)
        };
        type Encode = fn(&Header, &Mask) -> Vec<u8>;
        let outputs = [
            (&self.binary, binary, encode_binary as Encode),
            (&self.autoware, autoware, messages::encode_rle_mask),
        ];
        let mut diagnostics = Vec::new();
        for (publisher, (name, mapping), encode) in outputs {
            match mapping.ensure_any_match(name) {
                Ok(()) => publisher.publish_with(age, || {
                    encode(
                        &frame.header,
                        &prediction.probabilities.compute_mapped_mask(frame, mapping),
                    )
                })?,
                Err(error) if publisher.has_subscribers()? => diagnostics.push(
                    DiagnosticCheck::Output
                        .error(error.context("cannot publish a subscribed mask")),
                ),
                Err(_) => {}
            }
        }
        self.points.publish_with(age, || {
            messages::encode_points(
                &frame.header,
                &geometry::compute_points(frame),
                frame.source_image(),
                mask,
            )
        })?;
        Ok(diagnostics)
    }

    fn publish_forecast(
        &mut self,
        segmented: &SegmentedFrame,
        horizon: Horizon,
    ) -> Result<Option<Diagnostic>> {
        let (SegmentedFrame { frame, segmenter, prediction, age, .. }, started) =
            (segmented, Instant::now());
        if !self.forecast.has_subscribers()? {
            return Ok(None);
        }
        if let Some(state) = &prediction.forecast_state {
            let seconds = age.resolve_horizon(horizon, self.forecast_seconds);
            let header =
                Header { stamp: frame.header.stamp.add_seconds(seconds), ..frame.header.clone() };
            let labels = match state.predict_at_horizon(seconds) {
                Ok(probabilities) => probabilities
                    .compute_source_labels(frame, self.forecast.confidence.has_subscribers()?),
                Err(error) => {
                    return Ok(Some(
                        DiagnosticCheck::Output.warning(error.context("forecast failed")),
                    ));
                }
            };
            self.forecast
                .mask
                .publish_with(age, || messages::encode_mono(&header, &labels.mask))?;
            self.forecast_seconds = started.elapsed().as_secs_f64();
            self.forecast.publish_auxiliary(&header, &labels, segmented)?;
        }
        let model_config = &segmenter.model().metadata.design;
        let text = format!(
            "a forecast topic has a subscriber, but model {} cannot forecast; use model:=street",
            model_config.name
        );
        Ok((!model_config.can_forecast()).then(|| DiagnosticCheck::Output.warning(text)))
    }
}
