//! Random access to the pictures of a bag's video topic.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::{Context, Result, ensure};

use crate::{
    bag::{Bag, MessageLocation},
    messages::{
        DecodeError, MessageType, Topic,
        video::{
            MAX_PENDING_PACKETS, PacketClassifier, PacketKind, Picture, PictureContext,
            PictureDecoder, VideoPacket,
        },
    },
    sensor::StampedMessage,
    types::DiagnosticCheck,
};

/// Decoders kept for reuse, so that several threads can each read consecutive frames.
const MAX_IDLE_CURSORS: usize = 4;
/// With an open GOP or intra refresh, a picture also depends on packets before its keyframe.
const MAX_KEYFRAME_ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct VideoTrack {
    classifier: PacketClassifier,
    /// The decodable packets, in decoding order.
    packets: Vec<(MessageLocation, PictureContext)>,
    packet_indices: HashMap<MessageLocation, usize>,
    idle_cursors: Mutex<Vec<DecodingCursor>>,
    /// The packets at which decoding has failed, so that later pictures fail without decoding.
    corrupt_indices: Mutex<BTreeSet<usize>>,
}

/// A decoder that has received every packet from a keyframe up to `next_index`.
struct DecodingCursor {
    decoder: PictureDecoder,
    next_index: usize,
    is_flushed: bool,
    /// Pictures that were decoded before they were requested.
    pictures: Vec<Picture>,
    /// The packets whose pictures the decoder still holds.
    pending_indices: Vec<usize>,
}

impl VideoTrack {
    /// Call this for each packet, in recording order. Returns false if `packet` has no picture.
    pub fn add_packet(
        &mut self,
        packet: &VideoPacket,
        location: MessageLocation,
    ) -> Result<bool, DecodeError> {
        let Some(context) = self.classifier.classify_packet(packet)? else { return Ok(false) };
        self.packet_indices.insert(location, self.packets.len());
        self.packets.push((location, context));
        Ok(true)
    }

    pub fn has_packet(&self, location: MessageLocation) -> bool {
        self.packet_indices.contains_key(&location)
    }

    /// Returns the picture of `message` as a `sensor_msgs/Image`.
    pub fn read_image(
        &self,
        bag: &Bag,
        message: &StampedMessage<MessageLocation>,
    ) -> Result<StampedMessage<Vec<u8>>> {
        let picture = self.decode_picture(bag, &message.topic, self.packet_indices[&message.data]);
        let data = picture.and_then(|picture| Ok(picture.encode_message(&message.header)?));
        let data = data.map_err(|error| message.make_error(DiagnosticCheck::Encoding, error))?;
        let topic = Arc::new(Topic::new(&message.topic.name, MessageType::Image));
        Ok(StampedMessage { topic, header: message.header.clone(), data })
    }

    fn decode_picture(&self, bag: &Bag, topic: &Topic, index: usize) -> Result<Picture> {
        let keyframes = self.list_keyframes(index);
        if let Some(cursor) = self.take_cursor(keyframes[0], index)
            && let Some(picture) = self.advance_cursor(cursor, bag, topic, index)?
        {
            return Ok(picture);
        }
        for next_index in keyframes {
            let is_intact = lock(&self.corrupt_indices).range(next_index..=index).next().is_none();
            ensure!(is_intact, DecodeError::VideoPacketLost);
            let decoder = PictureDecoder::new(self.packets[next_index].1.codec)?;
            let cursor = DecodingCursor {
                decoder,
                next_index,
                is_flushed: false,
                pictures: vec![],
                pending_indices: vec![],
            };
            if let Some(picture) = self.advance_cursor(cursor, bag, topic, index)? {
                return Ok(picture);
            }
        }
        Err(DecodeError::NoKeyframe.into())
    }

    /// The keyframes from which packet `index` can be reached, nearest first. Not empty.
    fn list_keyframes(&self, index: usize) -> Vec<usize> {
        let mut keyframes = Vec::new();
        for (index, (_, context)) in self.packets[..=index].iter().enumerate().rev() {
            keyframes.extend((context.kind != PacketKind::Predicted).then_some(index));
            if context.kind == PacketKind::FirstKeyframe || keyframes.len() == MAX_KEYFRAME_ATTEMPTS
            {
                break;
            }
        }
        keyframes
    }

    /// An idle cursor that reaches packet `index` at least as soon as a new one at `keyframe`.
    fn take_cursor(&self, keyframe: usize, index: usize) -> Option<DecodingCursor> {
        let is_usable = |cursor: &DecodingCursor| {
            cursor.pictures.iter().any(|picture| picture.packet_index == index)
                || cursor.pending_indices.contains(&index)
                || !cursor.is_flushed && (keyframe..=index).contains(&cursor.next_index)
        };
        let mut cursors = lock(&self.idle_cursors);
        let usable = cursors.iter().enumerate().filter(|(_, cursor)| is_usable(cursor));
        let (position, _) = usable.max_by_key(|(_, cursor)| cursor.next_index)?;
        Some(cursors.remove(position))
    }

    /// Decodes until the picture of packet `index` is complete. `None` if the decoder omits it.
    fn advance_cursor(
        &self,
        mut cursor: DecodingCursor,
        bag: &Bag,
        topic: &Topic,
        index: usize,
    ) -> Result<Option<Picture>> {
        loop {
            let is_requested = |picture: &Picture| picture.packet_index == index;
            if let Some(position) = cursor.pictures.iter().position(is_requested) {
                let picture = cursor.pictures.drain(..=position).next_back();
                let mut cursors = lock(&self.idle_cursors);
                cursors.insert(0, cursor);
                cursors.truncate(MAX_IDLE_CURSORS);
                return Ok(picture);
            }
            if cursor.is_flushed || cursor.next_index > index + MAX_PENDING_PACKETS {
                return Ok(None);
            }
            let packet_index = cursor.next_index;
            let (location, context) = &self.packets[packet_index];
            let message = bag.read(*location)?;
            let packet = VideoPacket::parse(topic, &message)?.context("the bag has changed")?;
            let decoded = cursor.decoder.decode_packet(packet_index, context, packet.data);
            cursor.pictures =
                decoded.inspect_err(|_| _ = lock(&self.corrupt_indices).insert(packet_index))?;
            cursor.next_index += 1;
            let next = self.packets.get(cursor.next_index);
            cursor.is_flushed = next.is_none_or(|(_, next)| next.kind == PacketKind::FirstKeyframe);
            if cursor.is_flushed {
                cursor.pictures.extend(cursor.decoder.flush()?);
            }
            cursor.pending_indices.push(packet_index);
            let is_complete =
                |index| cursor.pictures.iter().any(|picture| picture.packet_index == index);
            cursor
                .pending_indices
                .retain(|&other| !is_complete(other) && other + MAX_PENDING_PACKETS > packet_index);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}
