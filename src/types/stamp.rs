//! Timestamps and message headers.

use std::fmt;

/// Nanoseconds on the camera's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stamp(pub i64);

impl Stamp {
    pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

    pub fn from_parts(sec: i32, nanosec: u32) -> Self {
        Self(i64::from(sec) * Self::NANOS_PER_SECOND + i64::from(nanosec))
    }

    /// Seconds and nanoseconds, as `builtin_interfaces/Time` holds them.
    pub fn to_parts(self) -> (i32, u32) {
        let seconds = self.0.div_euclid(Self::NANOS_PER_SECOND);
        (seconds as i32, self.0.rem_euclid(Self::NANOS_PER_SECOND) as u32)
    }

    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self.0 - earlier.0) as f64 / Self::NANOS_PER_SECOND as f64
    }

    /// Whether this is in the same video sequence as `previous`. A gap of 1 s or more, or a
    /// backward jump, starts a new sequence and resets all per-camera state.
    pub fn is_continuous_with(self, previous: Self) -> bool {
        (0..Self::NANOS_PER_SECOND).contains(&(self.0 - previous.0))
    }

    /// Like [`Self::is_continuous_with`], but strictly later, as motion estimation requires.
    pub fn is_successor_of(self, previous: Self) -> bool {
        self != previous && self.is_continuous_with(previous)
    }

    pub fn add_seconds(self, seconds: f64) -> Self {
        Self(self.0 + (seconds * Self::NANOS_PER_SECOND as f64).round() as i64)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sec, nanosec) = self.to_parts();
        write!(f, "{sec}.{nanosec:09}")
    }
}

/// `std_msgs/Header`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub stamp: Stamp,
    pub frame_id: String,
}

impl Header {
    /// The header of an imported or rendered image.
    pub fn from_stamp(stamp: Stamp) -> Self {
        Self { stamp, frame_id: "camera_optical_frame".into() }
    }
}
