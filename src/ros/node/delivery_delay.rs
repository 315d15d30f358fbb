//! Detects reliable images that arrive only after a retransmission.
//!
//! Default Fast DDS loses fragments of large images. The reader requests them again when the writer
//! sends a heartbeat, with its next image or after 3 s. A reader cannot trigger that heartbeat.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use crate::{
    sensor::TopicRole,
    types::{Diagnostic, DiagnosticCheck, Stamp},
};

/// An image is late if its delay exceeds the shortest recent one by this much.
const MAX_EXTRA_DELAY: Duration = Duration::from_millis(300);
const MIN_LATE_COUNT: usize = 3;
const DELAY_WINDOW: Duration = Duration::from_secs(15);
/// Bounds both histories: 3 s of camera infos at 100 Hz.
const MAX_HISTORY_LENGTH: usize = 300;

/// Measures each image's delay from the first message with its stamp, which is usually the small
/// `CameraInfo`. That needs no agreement between the camera's clock and the node's.
#[derive(Default)]
pub struct DeliveryMonitor {
    /// The stamp, received roles and first arrival time of each recent frame.
    first_arrivals: VecDeque<(Stamp, Vec<TopicRole>, Instant)>,
    /// The arrival time and delay of each recent image.
    delays: BTreeMap<TopicRole, VecDeque<(Instant, Duration)>>,
}

impl DeliveryMonitor {
    pub fn record_arrival(&mut self, role: TopicRole, stamp: Stamp, now: Instant) {
        let first_time = self.find_first_arrival(role, stamp, now);
        if !role.is_calibration() {
            let delays = self.delays.entry(role).or_default();
            delays.push_front((now, now - first_time));
            delays.truncate(MAX_HISTORY_LENGTH);
        }
    }

    /// A role that repeats a stamp, as in a looping bag, starts a new frame.
    fn find_first_arrival(&mut self, role: TopicRole, stamp: Stamp, now: Instant) -> Instant {
        let first = self.first_arrivals.iter_mut().find(|(other, ..)| *other == stamp);
        if let Some((_, roles, time)) = first.filter(|(_, roles, _)| !roles.contains(&role)) {
            roles.push(role);
            return *time;
        }
        self.first_arrivals.push_front((stamp, vec![role], now));
        self.first_arrivals.truncate(MAX_HISTORY_LENGTH);
        now
    }

    pub fn diagnose_delay(
        &self,
        role: TopicRole,
        topic: &str,
        advice: &str,
        now: Instant,
    ) -> Option<Diagnostic> {
        let recent = self.delays.get(&role)?.iter().filter(|(time, _)| now - *time < DELAY_WINDOW);
        let delays: Vec<_> = recent.map(|&(_, delay)| delay).collect();
        let (shortest, longest) = (*delays.iter().min()?, delays.iter().max()?.as_secs_f64());
        let late_count = delays.iter().filter(|&&delay| delay > shortest + MAX_EXTRA_DELAY).count();
        (late_count >= MIN_LATE_COUNT).then(|| DiagnosticCheck::Transport.warning(format!(
            "{late_count} of {} images on {topic} arrived up to {longest:.1} s after the other messages of their frame, as retransmitted images do: {advice}",
            delays.len()
        )))
    }
}
