//! Starts the node executable, plays a bag to it over loopback, and collects its output.

use std::{
    collections::HashMap,
    env,
    process::{Child, Command},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures::{FutureExt, StreamExt};
use r2r::QosProfile;

use super::player::BagPlayer;
use crate::{
    bag::Recording,
    config::Config,
    messages::{self, MessageType, topic},
    ros::support::{
        middleware::create_node,
        process::{interrupt_child, spawn_dependent_child},
    },
    sensor::TopicRole,
    types::Stamp,
};

/// How long to wait for the last frame's outputs after playback ends.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct LivePlayback<'a> {
    pub recording: &'a Recording,
    pub config: &'a Config,
    /// Image topics to collect, mask first. The run ends at the last frame's non-forecast outputs.
    pub topics: &'a [&'a str],
    /// Playback speed, as a multiple of real time.
    pub rate: f64,
    /// Seconds of the bag to play.
    pub max_seconds: f64,
}

pub struct ReceivedOutput {
    /// Index into [`LivePlayback::topics`].
    pub topic_index: usize,
    /// Stamp of the source frame.
    pub stamp: Stamp,
    /// Time since the source frame's colour image was published.
    pub latency: Duration,
    pub message: Vec<u8>,
}

impl LivePlayback<'_> {
    /// Passes each output message to `on_output`. Call [`crate::ros::isolate_dds`] first.
    pub fn run(
        &self,
        stop: &AtomicBool,
        mut on_output: impl FnMut(ReceivedOutput) -> Result<()>,
    ) -> Result<()> {
        let Self { recording, config, topics, rate, max_seconds } = *self;
        let mut node_process = NodeProcess::spawn(config, recording)?;
        let mut node = create_node("player")?;
        let subscribe = |topic: &&str| {
            node.subscribe_raw(topic, MessageType::Image.name(), QosProfile::default())
        };
        let mut streams = topics.iter().map(subscribe).collect::<Result<Vec<_>, _>>()?;
        let player = BagPlayer::advertise(&recording.bag, &mut node, |topic| {
            let mut inputs = recording.topics.values().chain(&recording.imu_topic);
            if inputs.any(|input| *input == topic.name) { Some(&topic.name) } else { topic.as_tf() }
        })?;
        player.wait_for_subscribers(Duration::MAX, || node_process.check_alive(), stop)?;

        // The node skips frames when it is busy, but never the last frame.
        let stamps = (0..recording.frame_count()).map(|index| recording.get_stamp(index));
        let last_stamp = stamps
            .take_while(|stamp| stamp.seconds_since(recording.get_stamp(0)) < max_seconds - 0.1)
            .last();
        let is_forecast = |index: usize| topics[index].starts_with(topic::FORECAST);
        let mut is_done: Vec<bool> = (0..topics.len()).map(is_forecast).collect();
        let (send_times, has_failed) = (Mutex::new(HashMap::new()), AtomicBool::new(false));
        let send_times = || send_times.lock().expect("nothing panics under this lock");
        let record_send = |name: &str, message: &[u8]| {
            if name == recording.topics[&TopicRole::Colour]
                && let Ok(header) = messages::decode_header(message)
            {
                send_times().insert(header.stamp, Instant::now());
            }
        };
        let is_stopped = || stop.load(Ordering::Relaxed) || has_failed.load(Ordering::Relaxed);

        std::thread::scope(|scope| {
            // Returns the player: its publishers must stay alive to retransmit the last message.
            let playback = scope
                .spawn(move || (player.play(rate, max_seconds, is_stopped, record_send), player));
            let mut collect = || {
                let (mut last_activity, mut mask_stamp) = (Instant::now(), Stamp::default());
                while !is_stopped()
                    && last_activity.elapsed() < OUTPUT_TIMEOUT
                    && is_done.contains(&false)
                {
                    node_process.check_alive()?;
                    node.spin_once(Duration::from_millis(50));
                    let now = Instant::now();
                    for (topic_index, stream) in streams.iter_mut().enumerate() {
                        while let Some(Some(message)) = stream.next().now_or_never() {
                            // A forecast has a future stamp, and follows its frame's mask.
                            let mut stamp = messages::decode_header(&message)?.stamp;
                            if topic_index == 0 {
                                mask_stamp = stamp;
                            } else if is_forecast(topic_index) {
                                stamp = mask_stamp;
                            }
                            let latency = now - send_times().get(&stamp).copied().unwrap_or(now);
                            last_activity = now;
                            is_done[topic_index] |= Some(stamp) == last_stamp;
                            on_output(ReceivedOutput { topic_index, stamp, latency, message })?;
                        }
                    }
                    if !playback.is_finished() {
                        last_activity = now;
                    }
                }
                anyhow::Ok(())
            };
            let result = collect();
            has_failed.store(true, Ordering::Relaxed);
            result.and(playback.join().expect("the player does not panic").0)
        })
    }
}

/// The `rgbd_node` or `stereo_node` child process for a recording. Interrupted on drop.
struct NodeProcess(Child);

impl NodeProcess {
    fn spawn(config: &Config, recording: &Recording) -> Result<Self> {
        config.validate()?;
        let config = Config { sensor: recording.get_sensor_config().clone(), ..config.clone() };
        let name = recording.rig.node_name();
        let mut command = Command::new(env::current_exe()?.with_file_name(name));
        command.arg("--ros-args");
        let mut parameters = config.to_parameters();
        for (&role, topic) in &recording.topics {
            parameters.insert(recording.rig.get_default_topic(role).1.into(), topic.clone().into());
        }
        parameters.extend(recording.imu_topic.clone().map(|imu| ("imu_topic".into(), imu.into())));
        for (name, value) in parameters {
            command.arg("-p").arg(format!("{name}:={value}"));
        }
        Ok(Self(
            spawn_dependent_child(&mut command).with_context(|| format!("cannot start {name}"))?,
        ))
    }

    fn check_alive(&mut self) -> Result<()> {
        match self.0.try_wait()? {
            Some(status) => bail!("the node process exited ({status})"),
            None => Ok(()),
        }
    }
}

impl Drop for NodeProcess {
    fn drop(&mut self) {
        interrupt_child(&mut self.0);
    }
}
