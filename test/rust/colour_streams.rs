//! Bit depths, OpenCV's encodings, and colour that a transport has converted to greyscale.

use image::{ExtendedColorType, codecs::jpeg::JpegEncoder};
use proptest::prelude::*;
use scene_labeler::{
    messages::{MessageType, Topic},
    sensor::{ColourDecoder, StampedMessage},
    types::{RgbImage, Size},
};

use crate::{
    camera_bag::{CameraBag, make_frame_header, make_pinhole_info, start_message},
    support::{assert_contains_all, get_error_message, make_proptest_config},
};

const SIZE: Size = Size::new(32, 24);

/// A `mono16` gradient from 0 to `peak`.
fn make_gradient(peak: u16) -> Vec<u16> {
    (0..SIZE.area()).map(|index| (index * usize::from(peak) / (SIZE.area() - 1)) as u16).collect()
}

fn decode_message(
    decoder: &ColourDecoder,
    topic: Topic,
    data: Vec<u8>,
) -> anyhow::Result<(RgbImage, String)> {
    let (image, warning) =
        decoder.decode_colour(&StampedMessage::new(&topic.into(), &data, &data)?)?;
    Ok((image, warning.map(|warning| warning.text).unwrap_or_default()))
}

fn decode_raw(
    decoder: &ColourDecoder,
    topic: &str,
    encoding: &str,
    data: &[u8],
) -> anyhow::Result<(RgbImage, String)> {
    let message =
        start_message(&make_frame_header(0, "")).finish_image(encoding, [32, 24, 0], data);
    decode_message(decoder, Topic::new(topic, MessageType::Image), message)
}

fn decode_mono16(decoder: &ColourDecoder, values: &[u16]) -> RgbImage {
    decode_raw(decoder, "image", "mono16", bytemuck::cast_slice(values)).unwrap().0
}

fn decode_peaks<const N: usize>(peaks: [u16; N]) -> [u8; N] {
    let decoder = ColourDecoder::default();
    peaks.map(|peak| decode_mono16(&decoder, &make_gradient(peak))[(31, 23)][0])
}

proptest! {
    #![proptest_config(make_proptest_config(32))]

    #[test]
    fn hot_pixel_changes_no_other_pixel(bit_depth in prop::sample::select(vec![10, 12, 14, 16]), hot_value: u16) {
        let mut values = make_gradient(u16::MAX >> (16 - bit_depth));
        let expected = decode_mono16(&ColourDecoder::default(), &values);
        prop_assert_eq!(expected[(31, 23)][0], 255);
        values[0] = hot_value;
        let actual = decode_mono16(&ColourDecoder::default(), &values);
        prop_assert_eq!(&actual.as_raw()[3..], &expected.as_raw()[3..]);
    }
}

#[test]
fn dark_image_keeps_bit_depth_of_stream() {
    assert_eq!(decode_peaks([4095, 800, 4095]), [255, 50, 255]);
    assert_eq!(decode_peaks([800, 4095, 800]), [200, 255, 50]);
    assert_eq!(decode_peaks([800, 65535, 65535, 800]), [200, 255, 255, 3]);
}

#[test]
fn one_corrupt_image_does_not_change_bit_depth() {
    assert_eq!(decode_peaks([4095, 65535, 4095]), [255; 3]);
}

#[test]
fn bit_depth_of_bag_does_not_depend_on_read_order() {
    let mut bag = CameraBag::default();
    bag.add_info("/camera_info", "", &make_pinhole_info(SIZE, 0.0));
    for (index, peak) in [800, 800, 4095].into_iter().enumerate() {
        let header = make_frame_header(index, "");
        bag.add_image(
            "/image",
            &header,
            "mono16",
            SIZE,
            bytemuck::cast_slice(&make_gradient(peak)),
        );
    }
    let recording = bag.open().unwrap();
    assert_eq!(
        [0, 2, 1].map(|index| recording.read_frame(index).unwrap().colour[(31, 23)][0]),
        [50, 255, 50]
    );
}

#[test]
fn opencv_encodings_are_read_as_bgr_with_warning() {
    let pixels: [(_, &[u8]); 3] =
        [("8UC3", &[90, 2, 1]), ("8UC4", &[90, 2, 1, 9]), ("16UC3", &[0, 90, 0, 2, 0, 1])];
    for (encoding, pixel) in pixels {
        let (image, warning) =
            decode_raw(&ColourDecoder::default(), "image", encoding, &pixel.repeat(SIZE.area()))
                .unwrap();
        assert_eq!(image[(0, 0)].0, [1, 2, 90]);
        assert_contains_all(&warning, &[encoding, "BGR"]);
    }
}

#[test]
fn depth_topic_is_rejected_as_colour() {
    let result = decode_raw(&ColourDecoder::default(), "depth/image", "16UC1", &[9; 2 * 32 * 24]);
    assert_contains_all(&get_error_message(result), &["'16UC1', which is depth"]);
}

#[test]
fn jpeg_is_demosaiced_only_if_transport_kept_mosaic() {
    let red_mosaic: Vec<u8> = (0..SIZE.area())
        .map(|index| if index % 2 + index / 32 % 2 == 0 { 200 } else { 0 })
        .collect();
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, 100)
        .encode(&red_mosaic, 32, 24, ExtendedColorType::L8)
        .unwrap();
    let decode = |format| {
        let message =
            start_message(&make_frame_header(0, "")).push_string(format).push_sequence(&jpeg);
        let topic = Topic::new("image", MessageType::CompressedImage);
        let (image, warning) =
            decode_message(&ColourDecoder::default(), topic, message.bytes).unwrap();
        (image[(8, 8)][0] == image[(8, 8)][2], warning.contains("greyscale"))
    };
    assert_eq!(decode("bayer_rggb8; jpeg compressed "), (false, false));
    assert_eq!(decode("bayer_rggb8; jpeg compressed mono8"), (true, true));
    assert_eq!(decode("yuv422_yuy2; jpeg compressed mono8"), (true, true));
    assert_eq!(decode("mono8; jpeg compressed mono8"), (true, false));
}
