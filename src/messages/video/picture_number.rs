//! Detects lost packets from the picture numbers in slice headers. libavcodec conceals such a loss
//! without reporting it, and its pictures are then distorted until the next keyframe.

use h264_reader::{
    nal::sps::SeqParameterSet,
    rbsp::{BitRead, BitReader, ByteReader},
};

use super::{
    VideoCodec,
    nal::{NalKind, NalUnit},
};

#[derive(Default)]
pub struct LossDetector {
    /// The width of the picture number. `None` if the stream's numbers may legitimately skip.
    bit_count: Option<u32>,
    /// H.265: the number of optional bits before the slice type, and after it.
    optional_bit_counts: [u32; 2],
    previous_number: Option<u32>,
    /// H.265: the smallest increment so far. Encoders count pictures in steps of 1 or 2.
    increment: Option<u32>,
}

impl LossDetector {
    pub fn add_parameter_set(&mut self, codec: VideoCodec, unit: &NalUnit) {
        match (codec, unit.kind) {
            (VideoCodec::H264, NalKind::SequenceParameters) => {
                self.bit_count = parse_h264_sps(unit.bytes)
            }
            (VideoCodec::H265, NalKind::SequenceParameters) => {
                self.bit_count = parse_h265_sps(unit.bytes)
            }
            (VideoCodec::H265, NalKind::PictureParameters) => {
                self.optional_bit_counts = parse_h265_pps(unit.bytes).unwrap_or_default()
            }
            _ => {}
        }
    }

    /// Returns true if a picture is missing before the one whose first slice is `slice`.
    pub fn add_picture(&mut self, codec: VideoCodec, slice: &NalUnit) -> bool {
        let Some(bit_count) = self.bit_count else { return false };
        let number = match codec {
            VideoCodec::H264 => parse_frame_number(slice.bytes, bit_count),
            VideoCodec::H265 => parse_order_count(slice.bytes, bit_count, self.optional_bit_counts),
        };
        let previous = std::mem::replace(&mut self.previous_number, number);
        let Some((number, previous)) =
            number.zip(previous).filter(|_| slice.kind == NalKind::Slice)
        else {
            return false;
        };
        let step = number.wrapping_sub(previous) % (1 << bit_count);
        if codec == VideoCodec::H265 && step > 0 {
            self.increment = Some(step.min(self.increment.unwrap_or(2)));
        }
        step > self.increment.unwrap_or(1)
    }
}

fn open_payload(bytes: &[u8], header_length: usize) -> Option<impl BitRead> {
    Some(BitReader::new(ByteReader::without_skip(bytes.get(header_length..)?)))
}

fn skip_exp_golomb(reader: &mut impl BitRead, value_count: usize) -> Option<()> {
    (0..value_count).try_for_each(|_| reader.read_ue("unused").ok().map(drop))
}

fn parse_h264_sps(bytes: &[u8]) -> Option<u32> {
    let sps = SeqParameterSet::from_bits(open_payload(bytes, 1)?).ok()?;
    let is_supported =
        !sps.gaps_in_frame_num_value_allowed_flag && !sps.chroma_info.separate_colour_plane_flag;
    is_supported.then(|| sps.log2_max_frame_num().into()).filter(|&bit_count| bit_count <= 16)
}

/// H.264 section 7.3.3. `frame_num` increases by 1 after each reference picture.
fn parse_frame_number(bytes: &[u8], bit_count: u32) -> Option<u32> {
    let mut reader = open_payload(bytes, 1)?;
    skip_exp_golomb(&mut reader, 3)?;
    reader.read_var(bit_count, "frame_num").ok()
}

/// H.265 section 7.3.2.2. The order count skips in a stream with reordering or temporal layers.
fn parse_h265_sps(bytes: &[u8]) -> Option<u32> {
    let mut reader = open_payload(bytes, 2)?;
    reader.skip(4, "sps_video_parameter_set_id").ok()?;
    reader.read_var::<u8>(3, "sps_max_sub_layers_minus1").ok().filter(|&count| count == 0)?;
    reader.skip(1 + 96, "sps_temporal_id_nesting_flag, profile_tier_level").ok()?;
    skip_exp_golomb(&mut reader, 1)?;
    if reader.read_ue("chroma_format_idc").ok()? == 3 {
        reader.read_bit("separate_colour_plane_flag").ok().filter(|is_separate| !is_separate)?;
    }
    skip_exp_golomb(&mut reader, 2)?;
    let has_window = reader.read_bit("conformance_window_flag").ok()?;
    skip_exp_golomb(&mut reader, if has_window { 6 } else { 2 })?;
    let extra_bit_count = reader.read_ue("log2_max_pic_order_cnt_lsb_minus4").ok()?;
    reader.skip(1, "sps_sub_layer_ordering_info_present_flag").ok()?;
    skip_exp_golomb(&mut reader, 1)?;
    let reorder_count = reader.read_ue("sps_max_num_reorder_pics").ok()?;
    (reorder_count == 0 && extra_bit_count <= 12).then(|| extra_bit_count + 4)
}

/// H.265 section 7.3.2.3.
fn parse_h265_pps(bytes: &[u8]) -> Option<[u32; 2]> {
    let mut reader = open_payload(bytes, 2)?;
    skip_exp_golomb(&mut reader, 2)?;
    reader.skip(1, "dependent_slice_segments_enabled_flag").ok()?;
    let output_flag_bits = reader.read_var(1, "output_flag_present_flag").ok()?;
    Some([reader.read_var(3, "num_extra_slice_header_bits").ok()?, output_flag_bits])
}

/// H.265 section 7.3.6.1.
fn parse_order_count(bytes: &[u8], bit_count: u32, [before, after]: [u32; 2]) -> Option<u32> {
    let nal_type = bytes[0] >> 1 & 0x3f;
    let (is_random_access_point, is_idr) = (nal_type >= 16, matches!(nal_type, 19 | 20));
    if is_idr {
        return Some(0);
    }
    let mut reader = open_payload(bytes, 2)?;
    reader.read_bit("first_slice_segment_in_pic_flag").ok().filter(|&is_first| is_first)?;
    reader.skip(is_random_access_point.into(), "no_output_of_prior_pics_flag").ok()?;
    skip_exp_golomb(&mut reader, 1)?;
    reader.skip(before, "slice_reserved_flag").ok()?;
    skip_exp_golomb(&mut reader, 1)?;
    reader.skip(after, "pic_output_flag").ok()?;
    reader.read_var(bit_count, "slice_pic_order_cnt_lsb").ok()
}
