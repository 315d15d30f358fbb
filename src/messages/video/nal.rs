//! Splits an Annex B byte stream into NAL units, and identifies their types.

use super::VideoCodec;

pub const START_CODE: [u8; 3] = [0, 0, 1];

/// Parameter sets are ordered so that each refers only to earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NalKind {
    VideoParameters,
    SequenceParameters,
    PictureParameters,
    /// A slice of an IDR picture or, in H.265, of any random access point.
    KeySlice,
    Slice,
    /// H.264's marker of a random access point that is not an IDR picture.
    RecoveryPoint,
    /// Other supplemental enhancement information, which decoding does not need.
    Supplemental,
    Other,
}

pub struct NalUnit<'a> {
    pub kind: NalKind,
    /// Includes the NAL header, and is not empty.
    pub bytes: &'a [u8],
}

pub fn has_start_code(data: &[u8]) -> bool {
    data.iter().position(|&byte| byte != 0).is_some_and(|index| index >= 2 && data[index] == 1)
}

pub fn split_units(codec: VideoCodec, data: &[u8]) -> impl Iterator<Item = NalUnit<'_>> {
    let mut offsets = memchr::memmem::find_iter(data, &START_CODE).peekable();
    let units = std::iter::from_fn(move || {
        let start = offsets.next()? + START_CODE.len();
        Some(&data[start..offsets.peek().copied().unwrap_or(data.len())])
    });
    units.filter_map(move |padded| {
        let bytes = &padded[..=padded.iter().rposition(|&byte| byte != 0)?];
        Some(NalUnit { kind: get_kind(codec, bytes), bytes })
    })
}

/// Table 7-1 of each standard.
fn get_kind(codec: VideoCodec, bytes: &[u8]) -> NalKind {
    const RECOVERY_POINT_PAYLOAD: u8 = 6;
    match codec {
        VideoCodec::H264 => match bytes[0] & 0x1f {
            1 => NalKind::Slice,
            5 => NalKind::KeySlice,
            6 if bytes.get(1) == Some(&RECOVERY_POINT_PAYLOAD) => NalKind::RecoveryPoint,
            6 => NalKind::Supplemental,
            7 => NalKind::SequenceParameters,
            8 => NalKind::PictureParameters,
            _ => NalKind::Other,
        },
        VideoCodec::H265 => match bytes[0] >> 1 & 0x3f {
            0..=9 => NalKind::Slice,
            16..=21 => NalKind::KeySlice,
            32 => NalKind::VideoParameters,
            33 => NalKind::SequenceParameters,
            34 => NalKind::PictureParameters,
            39 | 40 => NalKind::Supplemental,
            _ => NalKind::Other,
        },
    }
}
