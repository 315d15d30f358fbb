//! Subscriptions that adapt their QoS and transport to the publishers.
//!
//! No fixed QoS suits every camera. A reliable subscriber never matches a best-effort publisher,
//! and with default Fast DDS a best-effort subscriber loses most large images of a reliable one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{FutureExt, StreamExt, stream::BoxStream};
use r2r::{
    Node, QosProfile,
    qos::{DurabilityPolicy::TransientLocal, ReliabilityPolicy::BestEffort},
};

use super::transports::{get_subscription_delay, is_compiled_in, list_candidates};
use crate::{
    diagnostics::suggest_topic,
    messages::{MessageType, Topic},
    sensor::{CameraRig, TopicRole},
    types::{Diagnostic, DiagnosticCheck},
};

/// An input with no messages for this long is reported as an error.
const INPUT_TIMEOUT: Duration = Duration::from_secs(3);

/// A video decoder needs every packet, including those that arrive while the node is stalled.
const VIDEO_QUEUE_DEPTH: usize = 100;

/// For TF and IMU messages. Best effort matches any publisher and suits small messages.
pub fn make_pose_qos() -> QosProfile {
    QosProfile::sensor_data().keep_last(100)
}

/// A stream of CDR-serialised messages.
pub struct RawMessageStream(BoxStream<'static, Vec<u8>>);

impl RawMessageStream {
    pub fn new(node: &mut Node, name: &str, kind: MessageType, qos: QosProfile) -> Result<Self> {
        let stream = node.subscribe_raw(name, kind.name(), qos);
        Ok(Self(stream.with_context(|| format!("cannot subscribe to '{name}'"))?.boxed()))
    }

    /// Yields the messages that the last spin delivered, without blocking.
    pub fn drain(&mut self) -> impl Iterator<Item = Vec<u8>> {
        std::iter::from_fn(|| self.0.next().now_or_never()?)
    }
}

#[derive(Clone, PartialEq)]
struct PublisherQos {
    topic: Arc<Topic>,
    best_effort: bool,
    latched: bool,
}

pub struct AdaptiveSubscription {
    rig: CameraRig,
    pub role: TopicRole,
    /// The topic name before remapping (for subscribing) and after (for publisher look-ups).
    names: [String; 2],
    /// Acceptable topic names and types, in order of preference.
    candidates: Vec<Topic>,
    qos: PublisherQos,
    /// `None` until the topic's type is known or assumed.
    stream: Option<RawMessageStream>,
    last_received: Instant,
    has_received: bool,
    has_publisher: bool,
    /// The driver's setting that enables the topic, if it is disabled by default.
    pub driver_option: Option<String>,
}

impl AdaptiveSubscription {
    pub fn new(
        node: &mut Node,
        rig: CameraRig,
        role: TopicRole,
        names: [String; 2],
        use_compressed: bool,
    ) -> Result<Self> {
        let candidates = list_candidates(rig, role, &names[1], use_compressed);
        let topic = candidates[0].clone().into();
        let default_qos = PublisherQos { topic, best_effort: false, latched: false };
        let mut subscription = Self {
            rig,
            role,
            names,
            candidates,
            qos: default_qos,
            stream: None,
            last_received: Instant::now(),
            has_received: false,
            has_publisher: true,
            driver_option: None,
        };
        subscription.update_stream(node)?;
        Ok(subscription)
    }

    /// Subscribes to the fully qualified topic `name` while the configured one has no publisher.
    pub fn add_fallback(&mut self, name: &str, use_compressed: bool) {
        self.candidates.extend(list_candidates(self.rig, self.role, name, use_compressed));
    }

    pub fn topic(&self) -> &Arc<Topic> {
        &self.qos.topic
    }

    pub fn try_receive(&mut self) -> Option<Vec<u8>> {
        let message = self.stream.as_mut()?.drain().next()?;
        (self.last_received, self.has_received) = (Instant::now(), true);
        Some(message)
    }

    /// Subscribes with the publishers' topic and QoS, and returns those if there is a publisher.
    fn update_stream(&mut self, node: &mut Node) -> Result<Option<PublisherQos>> {
        let offered = find_qos(node, &self.candidates, self.role)?;
        let is_due = self.stream.is_none()
            && (offered.is_some()
                || self.last_received.elapsed() >= get_subscription_delay(self.topic()));
        if is_due || offered.as_ref().is_some_and(|qos| *qos != self.qos) {
            self.qos = offered.clone().unwrap_or(self.qos.clone());
            let topic = self.topic().clone();
            self.stream = is_compiled_in(&topic)
                .then(|| create_stream(node, &self.names, &self.qos))
                .transpose()?;
            // DDS allows one type per topic, so an existing subscription cannot change its type.
            self.candidates
                .retain(|candidate| candidate.name != topic.name || *candidate == *topic);
        }
        Ok(offered)
    }

    /// Resubscribes if the publishers' topic or QoS has changed, and diagnoses a silent topic.
    /// Topics in `used_topics` are already subscribed to, and are never suggested as alternatives.
    pub fn adapt_to_publishers(
        &mut self,
        node: &mut Node,
        used_topics: &[Arc<Topic>],
    ) -> Result<Option<Diagnostic>> {
        let offered = self.update_stream(node)?;
        if !std::mem::replace(&mut self.has_publisher, offered.is_some()) && offered.is_some() {
            self.last_received = Instant::now();
        }
        let name = &self.topic().name;
        // Calibration may be published only once.
        let may_be_silent =
            self.role.is_calibration() && self.has_received || !self.rig.is_required(self.role);
        if may_be_silent || self.last_received.elapsed() < INPUT_TIMEOUT {
            let is_lossy = self.qos.best_effort && !self.role.is_calibration();
            let text = format!("{name}: using best-effort QoS to match the publisher");
            return Ok(is_lossy.then(|| DiagnosticCheck::Qos.ok(text)));
        }
        let mut check = DiagnosticCheck::Topic;
        let cause = match offered {
            None => self.diagnose_missing(node, used_topics)?,
            Some(_) if self.stream.is_none() => format!(
                "this build has no {}: install its package, and rebuild scene_labeler",
                self.topic().message_type
            ),
            Some(_) if self.role.is_calibration() => {
                "its publisher is silent, or published once without transient-local durability"
                    .into()
            }
            Some(PublisherQos { best_effort: true, .. }) => {
                check = DiagnosticCheck::Qos;
                let advice = crate::ros::get_transport_advice();
                format!(
                    "its publisher is silent, or is best-effort and loses large images: {advice}"
                )
            }
            Some(_) => "its publisher is silent".into(),
        };
        Ok(Some(check.error(format!("waiting for {name}: {cause}"))))
    }

    fn diagnose_missing(&self, node: &Node, used_topics: &[Arc<Topic>]) -> Result<String> {
        let Topic { name, message_type, .. } = &**self.topic();
        let get_publishers = |name: &str| node.get_publishers_info_by_topic(name, false);
        if let Some(found) = get_publishers(name)?.first().map(|info| &info.topic_type) {
            let has_images = MessageType::from_name(found)
                .is_some_and(|kind| Topic::new(name, kind).has_images());
            let hint = ": end its topic name in /compressed, /ffmpeg or /foxglove";
            let hint = if has_images && !self.role.is_calibration() { hint } else { "" };
            return Ok(format!("it is published as {found}, not {message_type}{hint}"));
        }
        if let Some(option) = &self.driver_option {
            return Ok(format!(
                "nothing publishes it; start the driver with `{option}`, and check driver_namespace \
                 and ROS_DOMAIN_ID"
            ));
        }
        let mut topics = node.get_topic_names_and_types()?;
        topics.retain(|name, types| {
            self.candidates.iter().any(|candidate| types.contains(&candidate.message_type))
                && used_topics.iter().all(|used| used.name != *name)
                && get_publishers(name).is_ok_and(|infos| !infos.is_empty())
        });
        let names: Vec<_> = topics.keys().map(String::as_str).collect();
        let (_, parameter) = self.rig.get_default_topic(self.role);
        Ok(match suggest_topic(self.rig, self.role, &names) {
            Some(suggestion) => format!("nothing publishes it; try {parameter}:={suggestion}"),
            None => "nothing publishes it or a similar topic; check that the driver is running in \
                     this ROS_DOMAIN_ID"
                .into(),
        })
    }
}

/// The QoS of the first of `topics` that has a publisher.
fn find_qos(node: &Node, topics: &[Topic], role: TopicRole) -> Result<Option<PublisherQos>> {
    for topic in topics {
        let mut publishers = node.get_publishers_info_by_topic(&topic.name, false)?;
        publishers.retain(|info| info.topic_type == topic.message_type);
        let profiles = || publishers.iter().map(|info| &info.qos_profile);
        let best_effort = profiles().any(|qos| qos.reliability == BestEffort);
        // Only calibration is latched: a latched image would be stale.
        let latched = role.is_calibration() && profiles().all(|q| q.durability == TransientLocal);
        if !publishers.is_empty() {
            return Ok(Some(PublisherQos { topic: topic.clone().into(), best_effort, latched }));
        }
    }
    Ok(None)
}

fn create_stream(
    node: &mut Node,
    [unresolved, resolved]: &[String; 2],
    offered: &PublisherQos,
) -> Result<RawMessageStream> {
    let message_type = offered.topic.supported_type().expect("each candidate has a known type");
    let is_compressed = offered.topic.has_images() && message_type != MessageType::Image;
    let qos = QosProfile::default().keep_last(if is_compressed { VIDEO_QUEUE_DEPTH } else { 5 });
    let qos = if offered.best_effort { qos.best_effort() } else { qos };
    let qos = if offered.latched { qos.transient_local() } else { qos };
    let name = if offered.topic.name == *resolved { unresolved } else { &offered.topic.name };
    RawMessageStream::new(node, name, message_type, qos)
}
