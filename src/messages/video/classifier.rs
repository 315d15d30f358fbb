//! Determines, without decoding, where decoding can start and which packets can be decoded.

use std::sync::Arc;

use super::{
    VideoCodec, VideoPacket,
    nal::{self, NalKind, NalUnit},
    picture_number::LossDetector,
};
use crate::messages::{DecodeError, Result};

/// Bounds the stored parameter sets. A camera has two or three, of under 200 bytes each.
const MAX_PARAMETER_SET_COUNT: usize = 16;
const MAX_PARAMETER_SET_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketKind {
    /// A keyframe that no decodable packet precedes. It needs a new decoder.
    FirstKeyframe,
    Keyframe,
    /// Needs every packet since a keyframe.
    Predicted,
}

/// What a decoder needs besides a packet's data.
#[derive(Clone)]
pub struct PictureContext {
    pub kind: PacketKind,
    pub codec: VideoCodec,
    /// The current parameter sets in Annex B format. Some encoders send them only once.
    pub(super) parameter_sets: Arc<[u8]>,
}

/// Must receive each packet of one stream, in order.
#[derive(Default)]
pub struct PacketClassifier {
    codec: Option<VideoCodec>,
    parameter_sets: Vec<(NalKind, Vec<u8>)>,
    joined_parameter_sets: Arc<[u8]>,
    previous_set_kind: Option<NalKind>,
    loss_detector: LossDetector,
    state: StreamState,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum StreamState {
    #[default]
    BeforeKeyframe,
    Decodable,
    AfterLoss,
}

impl PacketClassifier {
    /// Returns `None` for a packet without a picture, and an error for an undecodable picture.
    pub fn classify_packet(&mut self, packet: &VideoPacket) -> Result<Option<PictureContext>> {
        let codec = packet.codec;
        if self.codec != Some(codec) {
            *self = Self { codec: Some(codec), ..Self::default() };
        }
        let (mut first_slice, mut is_recovery_point) = (None, false);
        for unit in nal::split_units(codec, packet.data) {
            match unit.kind {
                NalKind::KeySlice | NalKind::Slice => _ = first_slice.get_or_insert(unit),
                NalKind::RecoveryPoint => is_recovery_point = true,
                NalKind::Supplemental | NalKind::Other => {}
                _ => self.add_parameter_set(codec, &unit),
            }
        }
        let Some(slice) = first_slice else { return Ok(None) };
        if self.loss_detector.add_picture(codec, &slice) {
            self.record_loss();
        }
        let is_keyframe = slice.kind == NalKind::KeySlice || is_recovery_point;
        let kind = match (self.state, is_keyframe && !self.parameter_sets.is_empty()) {
            (StreamState::Decodable, true) => PacketKind::Keyframe,
            (StreamState::Decodable, false) => PacketKind::Predicted,
            (_, true) => PacketKind::FirstKeyframe,
            (StreamState::BeforeKeyframe, false) => return Err(DecodeError::NoKeyframe),
            (StreamState::AfterLoss, false) => return Err(DecodeError::VideoPacketLost),
        };
        self.state = StreamState::Decodable;
        let parameter_sets = self.joined_parameter_sets.clone();
        Ok(Some(PictureContext { kind, codec, parameter_sets }))
    }

    /// Makes the following packets undecodable, up to the next keyframe.
    pub fn record_loss(&mut self) {
        if self.state == StreamState::Decodable {
            self.state = StreamState::AfterLoss;
        }
    }

    fn add_parameter_set(&mut self, codec: VideoCodec, unit: &NalUnit) {
        self.loss_detector.add_parameter_set(codec, unit);
        let sets = &mut self.parameter_sets;
        // Drops the sets that the encoder no longer sends, and those that arrived corrupt.
        if self.previous_set_kind.replace(unit.kind) == Some(NalKind::SequenceParameters)
            && unit.kind == NalKind::PictureParameters
        {
            sets.retain(|(kind, _)| *kind < unit.kind);
        }
        let is_stored = sets.iter().any(|(_, bytes)| bytes == unit.bytes);
        if is_stored || unit.bytes.len() > MAX_PARAMETER_SET_BYTES {
            return;
        }
        // A sequence may have several picture parameter sets. A new sequence invalidates them.
        if unit.kind != NalKind::PictureParameters {
            sets.retain(|(kind, _)| *kind < unit.kind);
        } else if sets.len() == MAX_PARAMETER_SET_COUNT {
            sets.remove(sets.partition_point(|(kind, _)| *kind < unit.kind));
        }
        sets.push((unit.kind, unit.bytes.to_vec()));
        let joined = sets.iter().flat_map(|(_, bytes)| nal::START_CODE.iter().chain(bytes));
        self.joined_parameter_sets = joined.copied().collect();
    }
}
