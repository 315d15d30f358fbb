//! Decodes every packet of a live stream, whether or not its picture will be used.

use std::collections::BTreeMap;

use super::{PacketClassifier, PacketKind, PictureContext, PictureDecoder, VideoPacket};
use crate::{messages::Result, types::Header};

/// Twice the number of pictures by which either standard may delay one.
pub const MAX_PENDING_PACKETS: usize = 32;

#[derive(Default)]
pub struct VideoStream {
    classifier: PacketClassifier,
    decoder: Option<PictureDecoder>,
    packet_count: usize,
    /// The header of each packet whose picture the decoder has not yet returned, by packet index.
    pending_headers: BTreeMap<usize, Header>,
}

impl VideoStream {
    /// Returns the completed pictures as `sensor_msgs/Image` messages, in display order.
    pub fn push_packet(&mut self, packet: VideoPacket) -> Result<Vec<Vec<u8>>> {
        let Some(context) = self.classifier.classify_packet(&packet)? else { return Ok(vec![]) };
        self.decode_packet(packet, &context).inspect_err(|_| self.classifier.record_loss())
    }

    fn decode_packet(
        &mut self,
        packet: VideoPacket,
        context: &PictureContext,
    ) -> Result<Vec<Vec<u8>>> {
        let decoder = match &mut self.decoder {
            Some(decoder) if context.kind != PacketKind::FirstKeyframe => decoder,
            slot => slot.insert(PictureDecoder::new(context.codec)?),
        };
        self.packet_count += 1;
        self.pending_headers.insert(self.packet_count, packet.header);
        if self.pending_headers.len() > MAX_PENDING_PACKETS {
            self.pending_headers.pop_first();
        }
        let pictures = decoder.decode_packet(self.packet_count, context, packet.data)?;
        let encode = |picture: &super::Picture| {
            Some(picture.encode_message(&self.pending_headers.remove(&picture.packet_index)?))
        };
        pictures.iter().filter_map(encode).collect()
    }
}
