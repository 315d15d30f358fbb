//! Inspects a live ROS graph for `doctor`.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use r2r::{QosProfile, diagnostic_msgs::msg::DiagnosticArray};

use super::{
    node::{
        diagnostics::parse_diagnostics, frame_age::FrameAge, frame_queue::LatestFrameQueue,
        input_manager::InputManager,
    },
    support::{arguments::RosArguments, clock::RosClock},
};
use crate::{
    camera_pipeline::{CameraPipeline, ValidateOnly},
    config::NodeConfig,
    diagnostics::{DropReason, FrameCounters},
    messages::topic,
    sensor::{CameraRig, FrameDecoder},
    types::{Diagnostic, DiagnosticCheck, Frame},
};

/// Long enough to discover a node despite one lost announcement, and to receive its report.
/// After the first report, the other nodes need only one publish period.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(8);
const REPORT_TIMEOUT: Duration = Duration::from_millis(1500);
/// Longer than the input timeout, so that a silent topic is reported.
const PROBE_DURATION: Duration = Duration::from_secs(5);

pub struct GraphProbe(r2r::Node);

impl GraphProbe {
    pub fn new() -> Result<Self> {
        Ok(Self(r2r::Node::create(r2r::Context::create()?, "doctor", "")?))
    }

    /// Collects the diagnostics that running segmentation nodes publish.
    pub fn collect_node_diagnostics(&mut self) -> Result<Vec<Diagnostic>> {
        let mut reports =
            self.0.subscribe::<DiagnosticArray>(topic::DIAGNOSTICS, QosProfile::default())?;
        let (mut deadline, mut latest) = (Instant::now() + DISCOVERY_TIMEOUT, BTreeMap::new());
        while Instant::now() < deadline {
            self.0.spin_once(Duration::from_millis(100));
            while let Some(Some(array)) = reports.next().now_or_never() {
                latest.extend(
                    array.status.iter().filter_map(|status| {
                        Some((status.name.clone(), parse_diagnostics(status)?))
                    }),
                );
            }
            if !latest.is_empty() {
                deadline = deadline.min(Instant::now() + REPORT_TIMEOUT);
            }
        }
        Ok(latest.into_values().flatten().collect())
    }

    /// Receives, decodes and validates frames without inference. Also returns the last decoded one.
    pub fn probe_inputs(
        &mut self,
        rig: CameraRig,
        config: NodeConfig,
    ) -> Result<(Vec<Diagnostic>, Option<Frame>)> {
        let queue = Arc::new(LatestFrameQueue::new(1));
        let decoder = FrameDecoder::new(rig, &config.config.sensor)?;
        let arguments = RosArguments::empty()?;
        let clock = RosClock::new(&mut self.0, false)?;
        let mut inputs =
            InputManager::new(&mut self.0, &arguments, rig, &config, queue.clone(), &clock)?;
        let mut pipeline = CameraPipeline::with_stage(ValidateOnly);
        let (deadline, mut sample) = (Instant::now() + PROBE_DURATION, None);
        let mut diagnostics = loop {
            let reports = inputs.spin_once(&mut self.0)?;
            if let Some(mut reports) = reports.filter(|_| Instant::now() > deadline) {
                break reports.remove(0).diagnostics;
            }
            let Some(queued) = queue.try_pop() else { continue };
            let result = FrameAge::new(&queued, 0.0).and_then(|age| {
                let frame = decoder.decode_frame(&queued.messages)?.into_frame()?;
                Ok((pipeline.process_frame(frame, &queued.messages.extrinsics)?, age.get_delay()))
            });
            let now = Instant::now();
            queue.with_monitor(0, |monitor| match result {
                Ok((processed, delay)) => {
                    sample = Some(processed.frame);
                    monitor.record_publication(delay, processed.diagnostics, now);
                }
                Err(cause) => monitor.record_drop(DropReason::Bad, Some(cause), now),
            });
        };
        let FrameCounters { published, received, .. } =
            queue.with_monitor(0, |monitor| monitor.counters);
        let text =
            format!("{published} of {received} images made good frames in {PROBE_DURATION:?}");
        diagnostics.extend(sample.is_some().then(|| DiagnosticCheck::Topic.ok(text)));
        Ok((diagnostics, sample))
    }
}
