//! Spins the node, and passes each camera's synchronised frames to the frame queue.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    camera_subscriber::CameraSubscriber,
    frame_queue::LatestFrameQueue,
    subscription::{RawMessageStream, make_pose_qos},
};
use crate::{
    config::NodeConfig,
    diagnostics::HealthReport,
    messages::{self, MessageType, topic},
    ros::support::{arguments::RosArguments, clock::RosClock},
    sensor::CameraRig,
};

/// Interval between publisher look-ups in the ROS graph.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct InputManager {
    cameras: Vec<CameraSubscriber>,
    /// Each TF stream, with true if its transforms are static.
    tf_streams: Vec<(RawMessageStream, bool)>,
    queue: Arc<LatestFrameQueue>,
    last_poll: Instant,
}

impl InputManager {
    pub fn new(
        node: &mut r2r::Node,
        arguments: &RosArguments,
        rig: CameraRig,
        config: &NodeConfig,
        queue: Arc<LatestFrameQueue>,
        clock: &RosClock,
    ) -> Result<Self> {
        let mut subscribe = |name, qos| {
            let stream = RawMessageStream::new(node, name, MessageType::Transforms, qos)?;
            anyhow::Ok((stream, name == topic::TF_STATIC))
        };
        let tf_streams = vec![
            subscribe(topic::TF_STATIC, make_pose_qos().reliable().transient_local())?,
            // Not all players latch.
            subscribe(topic::TF_STATIC, make_pose_qos())?,
            subscribe(topic::TF, make_pose_qos())?,
        ];
        let mut cameras = Vec::new();
        for (index, camera) in config.cameras.iter().enumerate() {
            cameras.push(CameraSubscriber::new(
                node,
                arguments,
                rig,
                index,
                camera,
                clock.clone(),
            )?);
        }
        Ok(Self { cameras, tf_streams, queue, last_poll: Instant::now() })
    }

    pub fn apply_config(&mut self, config: &NodeConfig) {
        for (camera, config) in self.cameras.iter_mut().zip(&config.cameras) {
            camera.synchronizer.update_config(&config.sensor);
        }
    }

    /// Spins for at most `POLL_INTERVAL`. Returns a report per camera once per `POLL_INTERVAL`.
    pub fn spin_once(&mut self, node: &mut r2r::Node) -> Result<Option<Vec<HealthReport>>> {
        node.spin_once(POLL_INTERVAL);
        for (stream, is_static) in &mut self.tf_streams {
            let decoded = stream.drain().flat_map(|message| messages::decode_transforms(&message));
            for transform in decoded.flatten() {
                for camera in &mut self.cameras {
                    camera.synchronizer.tf_buffer.add_transform(&transform, *is_static);
                }
            }
        }
        self.cameras.iter_mut().for_each(|camera| camera.receive_messages(&self.queue));
        if self.last_poll.elapsed() < POLL_INTERVAL {
            return Ok(None);
        }
        self.last_poll = Instant::now();
        let topics = Vec::from_iter(self.cameras.iter().flat_map(CameraSubscriber::iter_topics));
        let cameras = self.cameras.iter_mut();
        cameras.map(|camera| camera.build_report(node, &self.queue, &topics).map(Some)).collect()
    }

    /// Flushes the synchronisers, so that pending images are counted.
    pub fn flush(&mut self) {
        self.cameras.iter_mut().for_each(|camera| camera.flush(&self.queue));
    }
}
