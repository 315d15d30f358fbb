//! H.264 and H.265 streams from libx264 and libx265, decoded as a live stream and from a bag.

use ffmpeg_next::{self as ffmpeg, color, format::Pixel};
use proptest::prelude::*;
use rand::seq::SliceRandom;
use scene_labeler::{
    bag::Recording,
    messages::{
        PixelBuffer, decode_header,
        video::{VideoCodec, VideoPacket, VideoStream},
    },
    sensor::TopicRole,
    types::{RgbImage, Size},
};

use crate::{
    camera_bag::{CameraBag, make_frame_header, make_pinhole_info, start_message},
    support::{assert_contains_all, get_error_message, make_proptest_config, make_rng},
};

const SIZE: Size = Size::new(134, 70);
const FRAME_COUNT: usize = 30;
const KEYFRAME_INTERVAL: usize = 10;
const CODECS: [VideoCodec; 2] = [VideoCodec::H264, VideoCodec::H265];
const NO_B_FRAMES: &str = "bframes=0:open-gop=0";
const CHROMA: [u8; 2] = [110, 150];

/// The index of a packet's picture, and the packet's data.
type Packet = (usize, Vec<u8>);

/// A moving pattern, so that each picture differs clearly from every other.
fn compute_luma(frame_index: usize, x: usize, y: usize) -> u8 {
    let phase = (x + 3 * frame_index) as f32 / 17.0 + y as f32 / 23.0;
    (125.0 + 55.0 * phase.sin()) as u8
}

fn encode_video(codec: VideoCodec, parameters: &str) -> Vec<Packet> {
    ffmpeg::log::set_level(ffmpeg::log::Level::Quiet);
    let (name, extra) = if codec == VideoCodec::H264 {
        ("x264", "")
    } else {
        ("x265", ":log-level=none:pools=none")
    };
    let library = ffmpeg::encoder::find_by_name(&format!("lib{name}")).unwrap();
    let mut encoder = ffmpeg::codec::Context::new_with_codec(library).encoder().video().unwrap();
    encoder.set_width(SIZE.width);
    encoder.set_height(SIZE.height);
    encoder.set_format(Pixel::YUV420P);
    encoder.set_time_base((1, 10));
    encoder.set_color_range(color::Range::MPEG);
    let mut options = ffmpeg::Dictionary::new();
    let common = format!("keyint={KEYFRAME_INTERVAL}:scenecut=0:b-adapt=0:qp=12{extra}");
    options.set(&format!("{name}-params"), &format!("{common}:{parameters}"));
    let (mut encoder, mut packets) = (encoder.open_with(options).unwrap(), Vec::new());
    for index in 0..=FRAME_COUNT {
        let mut frame = ffmpeg::frame::Video::new(Pixel::YUV420P, SIZE.width, SIZE.height);
        let stride = frame.stride(0);
        for (offset, value) in frame.data_mut(0).iter_mut().enumerate() {
            *value = compute_luma(index, offset % stride, offset / stride);
        }
        (0..2).for_each(|plane| frame.data_mut(plane + 1).fill(CHROMA[plane]));
        frame.set_pts(Some(index as i64));
        if index < FRAME_COUNT { encoder.send_frame(&frame) } else { encoder.send_eof() }.unwrap();
        let mut packet = ffmpeg::Packet::empty();
        while encoder.receive_packet(&mut packet).is_ok() {
            packets.push((packet.pts().unwrap() as usize, packet.data().unwrap().to_vec()));
        }
    }
    packets
}

/// Checks `image` against picture `frame_index`, and returns that index.
#[track_caller]
fn check_picture(frame_index: usize, image: &RgbImage) -> usize {
    assert_eq!(Size::from_image(image), SIZE);
    let errors = image.enumerate_pixels().map(|(x, y, pixel)| {
        let luma = f32::from(compute_luma(frame_index, x as usize, y as usize));
        (1.164 * (luma - 16.0) + 1.596 * (f32::from(CHROMA[1]) - 128.0) - f32::from(pixel[0])).abs()
    });
    let mean_error = errors.sum::<f32>() / SIZE.area() as f32;
    assert!(mean_error < 2.0, "picture {frame_index} has a mean error of {mean_error}");
    frame_index
}

fn to_frame_index(stamp: scene_labeler::types::Stamp) -> usize {
    (stamp.seconds_since(make_frame_header(0, "").stamp) * 10.0).round() as usize
}

fn decode_stream(codec: VideoCodec, packets: &[Packet]) -> Vec<(usize, RgbImage)> {
    let mut stream = VideoStream::default();
    let push = |(index, data): &Packet| {
        let packet = VideoPacket { header: make_frame_header(*index, ""), codec, data };
        stream.push_packet(packet).unwrap_or_default()
    };
    let to_picture = |message: Vec<u8>| {
        let index = to_frame_index(decode_header(&message).unwrap().stamp);
        (index, PixelBuffer::from_raw(&message).unwrap().to_rgb().unwrap())
    };
    packets.iter().flat_map(push).map(to_picture).collect()
}

fn check_stream(codec: VideoCodec, packets: &[Packet]) -> Vec<usize> {
    decode_stream(codec, packets)
        .iter()
        .map(|(index, image)| check_picture(*index, image))
        .collect()
}

/// Also has an infrared image that must not be selected.
fn build_bag(message_type: &'static str, format: &str, packets: &[Packet]) -> CameraBag {
    let mut bag = CameraBag::default();
    bag.add_info("/camera/color/camera_info", "", &make_pinhole_info(SIZE, 0.0));
    for (position, (index, data)) in packets.iter().enumerate() {
        let header = make_frame_header(position, "");
        bag.add_image("/camera/infra1/image", &header, "mono8", SIZE, &vec![9; SIZE.area()]);
        let message = start_message(&make_frame_header(*index, ""));
        let message = match message_type.rsplit('/').next().unwrap() {
            "CompressedImage" => message.push_string(format).push_sequence(data),
            "CompressedVideo" => message.push_sequence(data).push_string(format),
            _ => (message.push_u32s(&[SIZE.width, SIZE.height]).push_string(format))
                .push_number(7u64.to_le_bytes())
                .push_number([0])
                .push_number([0])
                .push_sequence(data),
        };
        bag.add_message("/camera/color/video", message_type, message.bytes);
    }
    bag
}

fn open_video(codec: VideoCodec, packets: &[Packet]) -> Recording {
    build_bag("foxglove_msgs/CompressedVideo", &format!("{codec:?}"), packets).open().unwrap()
}

/// Reads every frame in order, then at random. Returns the indices of the readable pictures.
fn check_recording(recording: &Recording) -> Vec<usize> {
    let read = |index: usize| {
        let frame = recording.read_frame(index).ok()?;
        Some(check_picture(to_frame_index(frame.header.stamp), &frame.colour))
    };
    let mut indices: Vec<_> = (0..recording.frame_count()).collect();
    let pictures: Vec<_> = indices.iter().map(|&index| read(index)).collect();
    indices.shuffle(&mut make_rng(0));
    indices.iter().for_each(|&index| assert_eq!(read(index), pictures[index]));
    pictures.into_iter().flatten().collect()
}

#[test]
fn every_message_type_and_codec_is_decoded_from_bag() {
    for (codec, formats) in CODECS
        .into_iter()
        .zip([["h264", "H.264", "libx264"], ["hevc", "h265", "hevc_nvenc;nv12;bgr8;bgr8"]])
    {
        let packets = encode_video(codec, NO_B_FRAMES);
        let types = [
            "sensor_msgs/CompressedImage",
            "foxglove_msgs/CompressedVideo",
            "ffmpeg_image_transport_msgs/FFMPEGPacket",
        ];
        for (message_type, format) in types.into_iter().zip(formats) {
            let recording = build_bag(message_type, format, &packets).open().unwrap();
            assert_eq!(recording.topics[&TopicRole::Colour], "/camera/color/video");
            assert!(check_recording(&recording).into_iter().eq(0..FRAME_COUNT), "{format}");
        }
        assert!(check_stream(codec, &packets).into_iter().eq(0..FRAME_COUNT));
    }
}

#[test]
fn b_frames_open_gops_and_intra_refresh_are_decoded_in_display_order() {
    for codec in CODECS {
        for parameters in
            ["bframes=3:open-gop=0", "bframes=3:open-gop=1", "bframes=0:intra-refresh=1:ref=1"]
        {
            let packets = encode_video(codec, parameters);
            let pictures = check_recording(&open_video(codec, &packets));
            assert!(
                pictures.iter().copied().eq(0..FRAME_COUNT),
                "{codec:?} {parameters}: {pictures:?}"
            );
            let pictures = check_stream(codec, &packets);
            assert!(
                pictures.starts_with(&Vec::from_iter(0..FRAME_COUNT - 2)),
                "{codec:?} {parameters}"
            );
        }
    }
}

#[test]
fn pictures_are_dropped_until_keyframe_after_late_start_or_loss() {
    for codec in CODECS {
        let mut packets = encode_video(codec, NO_B_FRAMES);
        packets.retain(|(index, _)| *index >= 3 && *index != 14);
        let expected: Vec<_> = (10..14).chain(20..FRAME_COUNT).collect();
        assert_eq!(check_stream(codec, &packets), expected, "{codec:?}");
        let recording = open_video(codec, &packets);
        assert_eq!((check_recording(&recording), recording.dropped_count), (expected, 12));
    }
}

#[test]
fn lost_keyframe_is_detected() {
    for codec in CODECS {
        let mut packets = encode_video(codec, NO_B_FRAMES);
        packets.remove(KEYFRAME_INTERVAL);
        assert_eq!(check_stream(codec, &packets), Vec::from_iter((0..10).chain(20..FRAME_COUNT)));
    }
}

#[test]
fn truncated_packet_costs_only_its_group_of_pictures() {
    let (codec, mut packets) = (VideoCodec::H264, encode_video(VideoCodec::H264, NO_B_FRAMES));
    let data = &mut packets[KEYFRAME_INTERVAL].1;
    data.truncate(data.len() / 2);
    let expected = Vec::from_iter((0..10).chain(20..FRAME_COUNT));
    assert_eq!(check_stream(codec, &packets), expected);
    assert_eq!(check_recording(&open_video(codec, &packets)), expected);
}

#[test]
fn parameter_sets_in_one_separate_message_apply_to_every_keyframe() {
    let (mut packets, mut parameter_sets) =
        (encode_video(VideoCodec::H264, NO_B_FRAMES), Vec::new());
    for (_, data) in packets.iter_mut().step_by(KEYFRAME_INTERVAL) {
        let start = data.windows(4).position(|bytes| bytes == [0, 0, 1, 0x65]).unwrap();
        parameter_sets = data.drain(..start).collect();
    }
    packets.insert(0, (0, parameter_sets));
    assert!(check_stream(VideoCodec::H264, &packets).into_iter().eq(0..FRAME_COUNT));
    assert!(
        check_recording(&open_video(VideoCodec::H264, &packets)).into_iter().eq(0..FRAME_COUNT)
    );
}

#[test]
fn colour_matrix_and_range_of_stream_are_applied() {
    let luma = f32::from(compute_luma(0, 0, 0));
    let limited_luma = 1.164 * (luma - 16.0);
    for (codec, parameters, expected_red) in [
        (VideoCodec::H264, "colormatrix=bt709", limited_luma + 1.793 * 22.0),
        (VideoCodec::H264, "fullrange=on", luma + 1.402 * 22.0),
        (VideoCodec::H265, "range=full:colormatrix=bt709", luma + 1.575 * 22.0),
    ] {
        let (_, image) = &decode_stream(codec, &encode_video(codec, parameters))[0];
        crate::support::assert_near(image[(0, 0)][0], expected_red, 2.5);
    }
}

#[test]
fn unusable_video_error_states_cause() {
    let packets = encode_video(VideoCodec::H264, NO_B_FRAMES);
    let open = |format, packets| {
        get_error_message(build_bag("foxglove_msgs/CompressedVideo", format, packets).open())
    };
    assert_contains_all(&open("vp9", &packets), &["'vp9'", "H.264"]);
    assert_contains_all(&open("h264", &packets[1..5]), &["no keyframe"]);
    assert_contains_all(&open("h264", &[(0, vec![0, 0, 0, 9, 0x65])]), &["Annex B"]);
}

#[test]
fn corrupt_packets_do_not_prevent_decoding_from_later_keyframe() {
    for codec in CODECS {
        let packets = encode_video(codec, &format!("{NO_B_FRAMES}:repeat-headers=1"));
        let edits = prop::collection::vec((0..12usize, 0..120usize, any::<u8>()), 1..8);
        proptest!(make_proptest_config(40), |(edits in edits)| {
            let mut packets = packets.clone();
            for (index, offset, value) in edits {
                let data = &mut packets[index].1;
                let offset = offset % data.len();
                data[offset] = value;
            }
            let (index, image) = decode_stream(codec, &packets).pop().unwrap();
            prop_assert_eq!(check_picture(index, &image), FRAME_COUNT - 1);
        });
    }
}
