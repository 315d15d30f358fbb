//! Monitors one live camera: message rates, frame counters, latency and current diagnostics.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use super::check_transport_loss;
use crate::{
    sensor::TopicRole,
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel},
};

/// Rates are averaged over this duration, and a drop cause expires after it.
const STATISTICS_WINDOW: Duration = Duration::from_secs(4);

/// The limit on a mask's age if `max_age` sets none, in seconds. A consumer that queues ten frames
/// of a 30 Hz camera, as nvblox does, has by then discarded the depth image to pair it with.
const MAX_USABLE_AGE: f64 = 0.33;

/// How late a mask was published.
#[derive(Clone, Copy)]
pub struct MaskDelay {
    /// Since the frame's last message arrived.
    pub latency: Duration,
    /// Seconds since the frame's stamp; or since its arrival, if the stamp is from another clock.
    pub age: f64,
    /// Whether `max_age` is set, and so has already been enforced.
    pub has_age_limit: bool,
}

/// Why no mask was published for a colour image. The variant names are diagnostic keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropReason {
    /// A newer frame replaced it while it was queued for inference.
    Busy,
    Unpaired,
    Bad,
    Stale,
    Paused,
}

impl DropReason {
    pub const ALL: [Self; 5] = [Self::Busy, Self::Unpaired, Self::Bad, Self::Stale, Self::Paused];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Counts of colour images since start-up.
#[derive(Clone, Copy, Default)]
pub struct FrameCounters {
    pub received: u64,
    pub published: u64,
    dropped: [u64; DropReason::ALL.len()],
}

impl FrameCounters {
    pub fn get_drop_count(&self, reason: DropReason) -> u64 {
        self.dropped[reason as usize]
    }
}

impl std::fmt::Display for FrameCounters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let dropped = DropReason::ALL
            .map(|reason| format!("{} {}", self.get_drop_count(reason), reason.name()));
        write!(
            f,
            "{} frames received, {} published; dropped: {}",
            self.received,
            self.published,
            dropped.join(", ")
        )
    }
}

#[derive(Default)]
pub struct StreamMonitor {
    pub counters: FrameCounters,
    /// Seconds between the last colour image and its nearest secondary image.
    pub skew: Option<f64>,
    arrivals: BTreeMap<TopicRole, VecDeque<Instant>>,
    last_colour_time: Option<Instant>,
    /// Each published mask's time and delay.
    publications: VecDeque<(Instant, MaskDelay)>,
    drop_causes: BTreeMap<DiagnosticCheck, (Instant, Diagnostic)>,
    /// Of the last segmented frame.
    frame_diagnostics: Vec<Diagnostic>,
}

pub struct HealthReport {
    pub statistics: Vec<(String, String)>,
    /// Sorted by descending severity.
    pub diagnostics: Vec<Diagnostic>,
}

impl StreamMonitor {
    pub fn record_arrival(&mut self, role: TopicRole, now: Instant) {
        self.arrivals.entry(role).or_default().push_back(now);
        if role == TopicRole::Colour {
            (self.counters.received, self.last_colour_time) =
                (self.counters.received + 1, Some(now));
        }
    }

    pub fn record_drop(&mut self, reason: DropReason, cause: Option<Diagnostic>, now: Instant) {
        self.counters.dropped[reason as usize] += 1;
        cause.into_iter().for_each(|cause| self.record_fault(cause, now));
    }

    /// Records a fault that caused a message to be dropped.
    pub fn record_fault(&mut self, cause: Diagnostic, now: Instant) {
        self.drop_causes.insert(cause.check, (now, cause));
    }

    pub fn record_publication(
        &mut self,
        delay: MaskDelay,
        diagnostics: Vec<Diagnostic>,
        now: Instant,
    ) {
        self.counters.published += 1;
        self.publications.push_back((now, delay));
        self.frame_diagnostics = diagnostics;
    }

    /// `topics` are the input topics' names, and `diagnostics` are included in the report.
    pub fn build_report(
        &mut self,
        topics: &BTreeMap<TopicRole, String>,
        mut diagnostics: Vec<Diagnostic>,
        transport_advice: &str,
        now: Instant,
    ) -> HealthReport {
        let is_recent = |time: &Instant| now - *time < STATISTICS_WINDOW;
        self.arrivals.values_mut().for_each(|times| times.retain(is_recent));
        self.publications.retain(|(time, _)| is_recent(time));
        self.drop_causes.retain(|_, (time, _)| is_recent(time));

        let count = |role| self.arrivals.get(&role).map_or(0, |times| times.len() as u64);
        let get_traffic = |role| Some((topics.get(&role)?.as_str(), count(role)));
        for (time, cause) in self.drop_causes.values() {
            // A dropped frame is only a warning while masks are still being published.
            let is_ongoing = cause.check == DiagnosticCheck::Frozen
                && self.publications.back().is_none_or(|(published, _)| published < time);
            let level = match self.publications.is_empty() || is_ongoing {
                true => cause.level,
                false => cause.level.min(DiagnosticLevel::Warning),
            };
            diagnostics.push(Diagnostic { level, ..cause.clone() });
        }
        diagnostics.extend(check_transport_loss(get_traffic, transport_advice));
        diagnostics.extend(self.check_mask_age());
        diagnostics.extend(self.frame_diagnostics.clone());
        diagnostics.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.level));
        HealthReport { statistics: self.compute_statistics(topics, now), diagnostics }
    }

    /// Warns if a quarter of the recent masks were too old.
    fn check_mask_age(&self) -> Option<Diagnostic> {
        let delays = self.publications.iter().map(|(_, delay)| delay);
        let late = delays.filter(|delay| !delay.has_age_limit && delay.age > MAX_USABLE_AGE);
        let worst = late.clone().max_by(|a, b| a.age.total_cmp(&b.age))?;
        let (late_count, count) = (late.count(), self.publications.len());
        let advice = if 2.0 * worst.latency.as_secs_f64() > worst.age {
            "reduce input_size, or use a GPU"
        } else {
            "the images arrive late; check the transport, and synchronise the clocks"
        };
        (4 * late_count >= count).then(|| {
            DiagnosticCheck::Age.warning(format!(
                "{late_count} of the last {count} masks were over {MAX_USABLE_AGE} s old (up to \
                 {:.2} s), which is too old for a consumer: {advice}; or set max_age to the \
                 consumer's limit",
                worst.age
            ))
        })
    }

    fn compute_statistics(
        &self,
        topics: &BTreeMap<TopicRole, String>,
        now: Instant,
    ) -> Vec<(String, String)> {
        let format_rate = |times: Vec<Instant>| match times[..] {
            [first, .., last] if last > first => {
                format!("{:.1}", (times.len() - 1) as f64 / (last - first).as_secs_f64())
            }
            _ => "0.0".into(),
        };
        let mut statistics = Vec::new();
        for (role, topic) in topics {
            let times = self.arrivals.get(role).into_iter().flatten().copied();
            statistics.push((format!("{topic} (Hz)"), format_rate(times.collect())));
        }
        let (times, mut latencies): (_, Vec<_>) =
            self.publications.iter().map(|(time, delay)| (*time, delay.latency)).unzip();
        let worst_age = self.publications.iter().map(|(_, delay)| delay.age).reduce(f64::max);
        statistics.push(("output rate (Hz)".into(), format_rate(times)));
        latencies.sort();
        let to_ms = |latency: &Duration| latency.as_secs_f64() * 1e3;
        let idle_seconds = self.last_colour_time.map(|time| (now - time).as_secs_f64());
        for (key, value) in [
            ("latency, median (ms)", latencies.get(latencies.len() / 2).map(to_ms)),
            ("latency, worst (ms)", latencies.last().map(to_ms)),
            ("age, worst (ms)", worst_age.map(|seconds| seconds * 1e3)),
            ("skew (ms)", self.skew.map(|seconds| seconds * 1e3)),
            ("since the last image (s)", idle_seconds),
        ] {
            statistics.extend(value.map(|value| (key.into(), format!("{value:.1}"))));
        }
        statistics.push(("received".into(), self.counters.received.to_string()));
        statistics.push(("published".into(), self.counters.published.to_string()));
        for reason in DropReason::ALL {
            let count = self.counters.get_drop_count(reason);
            statistics.push((format!("dropped: {}", reason.name()), count.to_string()));
        }
        statistics
    }
}
