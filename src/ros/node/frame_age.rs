//! Frame age, for the `max_age` check and the latency-based forecast horizon.

use std::time::Instant;

use super::frame_queue::QueuedFrame;
use crate::{
    diagnostics::MaskDelay,
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel, Horizon, MAX_HORIZON},
};

/// In seconds. A longer delay means that the stamp is from another clock, such as a bag's.
const MAX_PLAUSIBLE_DELAY: f64 = 60.0;

#[derive(Clone, Copy)]
pub struct FrameAge {
    /// When the frame's last message arrived.
    arrival_time: Instant,
    /// Seconds from the frame's stamp to `arrival_time`, by the node's clock.
    transport_delay: f64,
    /// In seconds; 0 disables the check.
    max_age: f64,
}

impl FrameAge {
    /// Fails if `max_age` is set, and the frame exceeds it or has a stamp in the future.
    pub fn new(frame: &QueuedFrame, max_age: f64) -> Result<Self, Diagnostic> {
        let QueuedFrame { messages, arrival_time, arrival_stamp, .. } = frame;
        if let Some(fault) = messages.check_clock().filter(|_| max_age > 0.0) {
            return Err(Diagnostic { level: DiagnosticLevel::Error, ..fault });
        }
        let transport_delay = arrival_stamp.seconds_since(messages.colour.header.stamp).max(0.0);
        let age = Self { arrival_time: *arrival_time, transport_delay, max_age };
        age.check_max_age().map(|()| age)
    }

    /// The delay of a mask that is published now.
    pub fn get_delay(&self) -> MaskDelay {
        let latency = self.arrival_time.elapsed();
        let is_other_clock = self.transport_delay > MAX_PLAUSIBLE_DELAY;
        let age = if is_other_clock { latency.as_secs_f64() } else { self.as_seconds() };
        MaskDelay { latency, age, has_age_limit: self.max_age > 0.0 }
    }

    fn as_seconds(&self) -> f64 {
        self.transport_delay + self.arrival_time.elapsed().as_secs_f64()
    }

    /// Fails if the frame is older than `max_age` and must not be published.
    pub fn check_max_age(&self) -> Result<(), Diagnostic> {
        let (age, max_age) = (self.as_seconds(), self.max_age);
        if max_age == 0.0 || age <= max_age {
            return Ok(());
        }
        let hint = if self.transport_delay > max_age {
            "it was stale on arrival; synchronise the clocks, or set use_sim_time for a bag"
        } else {
            "increase max_age, or reduce input_size"
        };
        Err(DiagnosticCheck::Age
            .error(format!("a frame is {age:.3} s old, and max_age is {max_age}: {hint}")))
    }

    /// Forecast horizon in seconds; `work_seconds` is the expected time to compute and publish it.
    /// A very large transport delay is ignored: the stamp is from another clock, such as a bag's.
    pub fn resolve_horizon(&self, horizon: Horizon, work_seconds: f64) -> f64 {
        match horizon {
            Horizon::Seconds(seconds) => seconds,
            Horizon::Latency => {
                let offset = if self.transport_delay > 2.0 * MAX_HORIZON {
                    self.transport_delay
                } else {
                    0.0
                };
                (self.as_seconds() - offset + work_seconds).clamp(1e-3, MAX_HORIZON)
            }
        }
    }
}
