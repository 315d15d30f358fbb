//! Subscribes to one camera's topics, and synchronises their messages into frames.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use anyhow::Result;

use super::{
    delivery_delay::DeliveryMonitor,
    frame_queue::{LatestFrameQueue, QueuedFrame, SharedBytes},
    subscription::{AdaptiveSubscription, RawMessageStream, make_pose_qos},
    video_input::VideoInput,
};
use crate::{
    config::CameraConfig,
    diagnostics::{DropReason, HealthReport},
    messages::{self, MessageType, Topic, topic},
    ros::{
        get_transport_advice,
        support::{arguments::RosArguments, clock::RosClock},
    },
    sensor::{CameraRig, FrameSynchronizer, StampedMessage, SyncResult, TopicRole},
    types::{Diagnostic, DiagnosticCheck},
};

pub struct CameraSubscriber {
    camera_index: usize,
    subscriptions: Vec<AdaptiveSubscription>,
    video_inputs: BTreeMap<TopicRole, VideoInput>,
    delivery_monitor: DeliveryMonitor,
    imu: RawMessageStream,
    clock: RosClock,
    pub synchronizer: FrameSynchronizer<SharedBytes>,
}

impl CameraSubscriber {
    pub fn new(
        node: &mut r2r::Node,
        arguments: &RosArguments,
        rig: CameraRig,
        camera_index: usize,
        config: &CameraConfig,
        clock: RosClock,
    ) -> Result<Self> {
        let inputs = &config.inputs;
        let get_topic = |role| {
            let name = rig.get_topic_override(role, inputs);
            config.prefix_topic(name.as_deref().unwrap_or(rig.get_default_topic(role).0))
        };
        let mut subscriptions = Vec::new();
        for role in rig.get_roles(&config.sensor) {
            let resolve = |name: &str| arguments.resolve_topic(node, name);
            let mut name = get_topic(role);
            if !rig.is_required(role) && inputs.depth_info_topic.is_empty() {
                name = topic::derive_info_topic(&resolve(&get_topic(TopicRole::Secondary))?);
                if name == resolve(&get_topic(TopicRole::CameraInfo))? {
                    continue;
                }
            }
            let names = [name.clone(), resolve(&name)?];
            let mut input =
                AdaptiveSubscription::new(node, rig, role, names, inputs.use_compressed)?;
            if let Some(preset) = config.driver_topics.get(rig.get_default_topic(role).1) {
                input.driver_option.clone_from(&preset.option);
                if let Some(name) = &preset.fallback {
                    let name = arguments.resolve_topic(node, &config.prefix_topic(name))?;
                    input.add_fallback(&name, inputs.use_compressed);
                }
            }
            subscriptions.push(input);
        }
        let imu_topic = if inputs.imu_topic.is_empty() { topic::IMU } else { &inputs.imu_topic };
        let imu_topic = config.prefix_topic(imu_topic);
        let imu = RawMessageStream::new(node, &imu_topic, MessageType::Imu, make_pose_qos())?;
        let topics = subscriptions.iter().map(|input| (input.role, input.topic().name.clone()));
        let synchronizer = FrameSynchronizer::new(rig, &config.sensor, topics.collect());
        let (video_inputs, delivery_monitor) = Default::default();
        Ok(Self {
            camera_index,
            subscriptions,
            video_inputs,
            delivery_monitor,
            imu,
            clock,
            synchronizer,
        })
    }

    /// Processes the messages that the last spin delivered.
    pub fn receive_messages(&mut self, queue: &LatestFrameQueue) {
        for imu in self.imu.drain().flat_map(|message| messages::decode_imu(&message)) {
            self.synchronizer.tf_buffer.add_imu(imu);
        }
        for index in 0..self.subscriptions.len() {
            while let Some(message) = self.subscriptions[index].try_receive() {
                self.receive_message(index, message, queue);
            }
        }
    }

    fn receive_message(&mut self, index: usize, message: Vec<u8>, queue: &LatestFrameQueue) {
        let (input, camera_index) = (&self.subscriptions[index], self.camera_index);
        let (role, now) = (input.role, Instant::now());
        queue.with_monitor(camera_index, |monitor| monitor.record_arrival(role, now));
        let record_error = |cause: Option<Diagnostic>| {
            queue.with_monitor(camera_index, |monitor| match (role, cause) {
                (TopicRole::Colour, cause) => monitor.record_drop(DropReason::Bad, cause, now),
                (_, Some(cause)) => monitor.record_fault(cause, now),
                (_, None) => {}
            })
        };
        // A video encoder delays its packets unevenly, and compressed images are small.
        let is_raw = input.topic().supported_type() == Some(MessageType::Image);
        if let Ok(header) = messages::decode_header(&message)
            && (is_raw || role.is_calibration())
        {
            self.delivery_monitor.record_arrival(role, header.stamp, now);
        }
        let video_input = self.video_inputs.entry(role).or_default();
        let (topic, messages) = match video_input.decode_message(input.topic(), message) {
            Ok(decoded) => decoded,
            Err(cause) => return record_error(cause),
        };
        for message in messages.into_iter().map(Arc::new) {
            match StampedMessage::new(&topic, &message, SharedBytes(message.clone())) {
                Ok(stamped) => {
                    let synchronized = self.synchronizer.push(role, stamped, self.clock.now());
                    self.enqueue_frames(synchronized, queue);
                }
                Err(cause) => record_error(Some(cause)),
            }
        }
    }

    pub fn flush(&mut self, queue: &LatestFrameQueue) {
        let synchronized = self.synchronizer.flush();
        self.enqueue_frames(synchronized, queue);
    }

    fn enqueue_frames(&self, synchronized: Vec<SyncResult<SharedBytes>>, queue: &LatestFrameQueue) {
        let (camera_index, now) = (self.camera_index, Instant::now());
        for result in synchronized {
            match result {
                Ok(messages) => {
                    let arrival_stamp = self.clock.now();
                    queue.push(QueuedFrame {
                        camera_index,
                        messages,
                        arrival_time: now,
                        arrival_stamp,
                    })
                }
                Err(cause) => queue.with_monitor(camera_index, |monitor| {
                    monitor.record_drop(DropReason::Unpaired, Some(cause), now)
                }),
            }
        }
    }

    pub fn iter_topics(&self) -> impl Iterator<Item = Arc<Topic>> {
        self.subscriptions.iter().map(|input| input.topic().clone())
    }

    /// Builds the camera's health report, and resubscribes if the publishers have changed.
    pub fn build_report(
        &mut self,
        node: &mut r2r::Node,
        queue: &LatestFrameQueue,
        used_topics: &[Arc<Topic>],
    ) -> Result<HealthReport> {
        let (mut diagnostics, mut topics) = (Vec::new(), BTreeMap::new());
        for subscription in self.subscriptions.iter_mut().rev() {
            diagnostics.extend(subscription.adapt_to_publishers(node, used_topics)?);
            let (role, name) = (subscription.role, &subscription.topic().name);
            let (advice, now) = (get_transport_advice(), Instant::now());
            diagnostics.extend(self.delivery_monitor.diagnose_delay(role, name, advice, now));
            topics.insert(role, name.clone());
        }
        if queue.is_paused() {
            let text = "segmentation is paused by the ~/pause service";
            diagnostics.push(DiagnosticCheck::Output.warning(text));
        }
        Ok(queue.with_monitor(self.camera_index, |monitor| {
            monitor.skew = self.synchronizer.get_skew();
            monitor.build_report(&topics, diagnostics, get_transport_advice(), Instant::now())
        }))
    }
}
