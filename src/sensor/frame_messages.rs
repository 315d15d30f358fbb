//! The messages that make up one frame.

use std::sync::Arc;

use anyhow::Result;

use super::CameraExtrinsics;
use crate::{
    messages::{self, Topic},
    types::{Diagnostic, DiagnosticCheck, Header, Stamp},
};

/// A message with its decoded header. `T` is its serialised bytes, or their location in a bag.
#[derive(Clone, Debug)]
pub struct StampedMessage<T> {
    pub topic: Arc<Topic>,
    pub header: Header,
    pub data: T,
}

impl<T> StampedMessage<T> {
    pub fn new(topic: &Arc<Topic>, message: &[u8], data: T) -> Result<Self, Diagnostic> {
        match messages::decode_header(message) {
            Ok(header) => Ok(Self { topic: topic.clone(), header, data }),
            Err(error) => Err(DiagnosticCheck::Encoding.error(format!("{}: {error}", topic.name))),
        }
    }

    /// Creates an error diagnostic that is prefixed with this message's topic.
    pub fn make_error(&self, check: DiagnosticCheck, error: impl std::fmt::Display) -> Diagnostic {
        check.error(format_args!("{}: {error:#}", self.topic.name))
    }

    pub fn try_map<U>(&self, map: impl Fn(&T) -> Result<U>) -> Result<StampedMessage<U>> {
        let data = map(&self.data)?;
        Ok(StampedMessage { topic: self.topic.clone(), header: self.header.clone(), data })
    }
}

/// In seconds. A stamp that is further ahead of its receive time is from another clock.
const MAX_CLOCK_LEAD: f64 = 0.5;

/// When an image was received, and whether that time has replaced the stamp in its header.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageTiming {
    /// By the node's clock, or a bag's log time.
    pub receive_time: Stamp,
    /// The stamp that the camera published, if it was unusable.
    pub replaced_stamp: Option<Stamp>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FrameTiming {
    pub colour: ImageTiming,
    pub secondary: ImageTiming,
}

/// A camera info is `None` if a calibration file replaces it, or if registered depth needs none.
#[derive(Clone, Debug)]
pub struct FrameMessages<T> {
    pub colour: StampedMessage<T>,
    pub camera_info: Option<StampedMessage<T>>,
    /// The depth image, or the right image of a stereo pair.
    pub secondary: Option<StampedMessage<T>>,
    pub secondary_info: Option<StampedMessage<T>>,
    pub labels: Option<StampedMessage<T>>,
    pub extrinsics: CameraExtrinsics,
    pub timing: FrameTiming,
}

impl<T> FrameMessages<T> {
    /// Stamps the frame with its receive time, because its own stamp does not identify it.
    pub fn replace_stamp(&mut self) {
        self.timing.colour.replaced_stamp.get_or_insert(self.colour.header.stamp);
        self.colour.header.stamp = self.timing.colour.receive_time;
    }

    /// A warning if the colour image's stamp is in the future.
    pub fn check_clock(&self) -> Option<Diagnostic> {
        let receive_time = self.timing.colour.receive_time;
        let lead = self.colour.header.stamp.seconds_since(receive_time);
        // A simulated clock is 0 until the first message on /clock.
        (lead > MAX_CLOCK_LEAD && receive_time.0 >= Stamp::NANOS_PER_SECOND).then(|| {
            DiagnosticCheck::Clock.warning(format!(
                "{}: the stamp is {lead:.1} s in the future when it is received; synchronise the \
                 camera's clock with the receiver's, and check use_sim_time",
                self.colour.topic.name
            ))
        })
    }

    pub(super) fn diagnose_stamps(&self) -> Option<Diagnostic> {
        let image = match self.timing.colour.replaced_stamp {
            Some(_) => &self.colour,
            None if self.timing.secondary.replaced_stamp.is_some() => self.secondary.as_ref()?,
            None => return self.check_clock(),
        };
        Some(DiagnosticCheck::Clock.warning(format!(
            "{}: the stamp is zero or repeated, so images are paired by arrival, and identified by \
             their receive time",
            image.topic.name
        )))
    }

    pub fn try_map<U>(&self, map: impl Fn(&T) -> Result<U>) -> Result<FrameMessages<U>> {
        let map_optional = |message: &Option<StampedMessage<T>>| {
            message.as_ref().map(|message| message.try_map(&map)).transpose()
        };
        Ok(FrameMessages {
            colour: self.colour.try_map(&map)?,
            camera_info: map_optional(&self.camera_info)?,
            secondary: map_optional(&self.secondary)?,
            secondary_info: map_optional(&self.secondary_info)?,
            labels: map_optional(&self.labels)?,
            extrinsics: self.extrinsics,
            timing: self.timing,
        })
    }
}
