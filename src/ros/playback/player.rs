//! Publishes a bag's messages with their recorded timing.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use r2r::{PublisherUntyped, QosProfile, builtin_interfaces::msg::Time, rosgraph_msgs::msg::Clock};

use crate::{
    bag::Bag,
    messages::{MessageType, Topic, topic::CLOCK},
    ros::{LATCHED_QOS, support::middleware::create_node},
    types::Stamp,
};

const CLOCK_INTERVAL: Duration = Duration::from_millis(10);

/// Timeout for the first subscriber, then a fixed delay for discovery of the others.
const SUBSCRIBER_TIMEOUT: Duration = Duration::from_secs(3);
const DISCOVERY_DELAY: Duration = Duration::from_millis(500);

/// Publishes all of `bag` at `rate`, once or, with `repeat`, until `stop` is set.
pub fn play_bag(bag: &Bag, rate: f64, repeat: bool, clock: bool, stop: &AtomicBool) -> Result<()> {
    let mut node = create_node("player")?;
    let mut player = BagPlayer::advertise(bag, &mut node, |topic| {
        Some(topic.name.as_str()).filter(|&name| !clock || name != CLOCK)
    })?;
    player.clock =
        clock.then(|| node.create_publisher(CLOCK, QosProfile::default())).transpose()?;
    player.wait_for_subscribers(SUBSCRIBER_TIMEOUT, || Ok(()), stop)?;
    let is_stopped = || stop.load(Ordering::Relaxed);
    loop {
        player.play(rate, f64::INFINITY, is_stopped, |_, _| {})?;
        if !repeat || is_stopped() {
            break;
        }
    }
    // A reliable publisher must stay alive to retransmit its last message.
    sleep(DISCOVERY_DELAY);
    Ok(())
}

pub fn check_rate(rate: f64) -> Result<()> {
    ensure!((1e-3..=1e6).contains(&rate), "rate must be from 0.001 to 1000000, but is {rate}");
    Ok(())
}

pub struct BagPlayer<'a> {
    bag: &'a Bag,
    publishers: HashMap<String, PublisherUntyped>,
    clock: Option<r2r::Publisher<Clock>>,
}

impl<'a> BagPlayer<'a> {
    /// `map_name` returns the name to publish a topic under, or `None` to skip it.
    pub fn advertise(
        bag: &'a Bag,
        node: &mut r2r::Node,
        map_name: impl Fn(&Topic) -> Option<&str>,
    ) -> Result<Self> {
        let mut publishers = HashMap::new();
        for (topic, &message_count) in bag.topics() {
            let Some(name) = map_name(topic) else { continue };
            let is_latched = is_latched(topic, message_count);
            let qos = if is_latched { LATCHED_QOS.keep_last(100) } else { QosProfile::default() };
            let mut advertise = || {
                ensure!(topic.is_cdr, "the serialisation format is not CDR");
                Ok(node.create_publisher_untyped(name, &topic.message_type, qos.clone())?)
            };
            match advertise() {
                Ok(publisher) => drop(publishers.insert(topic.name.clone(), publisher)),
                Err(error) => {
                    log::warn!("skipping topic {} ({}): {error}", topic.name, topic.message_type)
                }
            }
        }
        let path = bag.path().display();
        ensure!(!publishers.is_empty(), "{path} has no topic that can be published");
        Ok(Self { bag, publishers, clock: None })
    }

    /// Polls `check` while waiting, and returns its error. Reaching `timeout` is not an error.
    pub fn wait_for_subscribers(
        &self,
        timeout: Duration,
        mut check: impl FnMut() -> Result<()>,
        stop: &AtomicBool,
    ) -> Result<()> {
        let has_subscribers = |publisher: &PublisherUntyped| {
            publisher.get_inter_process_subscription_count().is_ok_and(|count| count > 0)
        };
        let started = Instant::now();
        while started.elapsed() < timeout
            && !stop.load(Ordering::Relaxed)
            && !self.publishers.values().any(has_subscribers)
        {
            check()?;
            sleep(Duration::from_millis(20));
        }
        sleep(DISCOVERY_DELAY);
        Ok(())
    }

    /// Plays the bag once, stopping early after `max_seconds` or when `is_stopped` returns true.
    /// `on_publish` is called with each topic name and message just before publication.
    pub fn play(
        &self,
        rate: f64,
        max_seconds: f64,
        is_stopped: impl Fn() -> bool,
        on_publish: impl Fn(&str, &[u8]),
    ) -> Result<()> {
        let mut start = None;
        let is_advertised =
            |topic: &Topic| topic.is_cdr && self.publishers.contains_key(&topic.name);
        self.bag.scan_in_order("playing", is_advertised, |message| {
            let &mut (started, first_time) =
                start.get_or_insert((Instant::now(), message.log_time));
            let offset_ns = message.log_time.saturating_sub(first_time);
            let due = Duration::from_nanos(offset_ns).div_f64(rate);
            let is_running = || offset_ns as f64 <= max_seconds * 1e9 && !is_stopped();
            while let Some(remaining) = due.checked_sub(started.elapsed()).filter(|_| is_running())
            {
                let played = started.elapsed().min(due).mul_f64(rate);
                self.publish_clock(first_time + played.as_nanos() as u64)?;
                sleep(remaining.min(CLOCK_INTERVAL));
            }
            if is_running() {
                self.publish_clock(message.log_time)?;
                on_publish(&message.topic.name, message.data);
                self.publishers[&message.topic.name].publish_raw(message.data)?;
            }
            Ok(is_running())
        })
    }

    fn publish_clock(&self, nanoseconds: u64) -> Result<()> {
        let (sec, nanosec) = Stamp(nanoseconds as i64).to_parts();
        let message = Clock { clock: Time { sec, nanosec } };
        Ok(self.clock.iter().try_for_each(|clock| clock.publish(&message))?)
    }
}

/// Whether late subscribers must still receive the topic's messages.
fn is_latched(topic: &Topic, message_count: u64) -> bool {
    match topic.supported_type() {
        Some(MessageType::LabelInfo) => true,
        Some(MessageType::CameraInfo) => message_count == 1,
        _ => topic.as_tf() == Some(crate::messages::topic::TF_STATIC),
    }
}
