//! Decodes a subscription's video packets on arrival, before any frame can be skipped.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    messages::{
        DecodeError, MessageType, Topic,
        video::{VideoPacket, VideoStream},
    },
    types::{Diagnostic, DiagnosticCheck},
};

/// Subscribing between two keyframes is normal, so it is reported only after this long.
const KEYFRAME_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct VideoInput {
    stream: VideoStream,
    first_packet_time: Option<Instant>,
}

/// Messages, and the topic whose type they have.
type TopicMessages = (Arc<Topic>, Vec<Vec<u8>>);

impl VideoInput {
    /// Replaces a video packet with the images that it completes, and returns any other message
    /// unchanged. An error has no diagnostic while the first keyframe is not yet overdue.
    pub fn decode_message(
        &mut self,
        topic: &Arc<Topic>,
        message: Vec<u8>,
    ) -> Result<TopicMessages, Option<Diagnostic>> {
        let to_error = |error| DiagnosticCheck::Encoding.error(format!("{}: {error}", topic.name));
        let Some(packet) = VideoPacket::parse(topic, &message).map_err(to_error)? else {
            return Ok((topic.clone(), vec![message]));
        };
        let wait = self.first_packet_time.get_or_insert_with(Instant::now).elapsed();
        match self.stream.push_packet(packet) {
            Ok(images) => Ok((Topic::new(&topic.name, MessageType::Image).into(), images)),
            Err(DecodeError::NoKeyframe) if wait < KEYFRAME_TIMEOUT => Err(None),
            Err(error) => Err(Some(to_error(error))),
        }
    }
}
