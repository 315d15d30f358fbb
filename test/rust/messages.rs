//! CDR encoding and decoding of images and class lists.

use image::{GrayImage, RgbImage};
use proptest::{collection::vec, prelude::*};
use scene_labeler::{
    messages::*,
    sensor::CameraRig,
    types::{Classes, Depth, Header, Stamp},
};

use crate::{
    cdr::{CameraInfoFixture, CdrBuilder, make_header},
    support::{assert_contains_all, assert_near, get_error_message, make_proptest_config},
    wire::{self, decode_raw_colour, decode_raw_depth, decode_raw_mask},
};

fn make_image_message(encoding: &str, width_height_step: [u32; 3], data: &[u8]) -> Vec<u8> {
    CdrBuilder::new(false).finish_image(encoding, width_height_step, data)
}

fn make_camera_info_message() -> Vec<u8> {
    CameraInfoFixture { width: 4, height: 3, k: [4.0, 4.0, 1.5, 1.0], ..Default::default() }
        .to_bytes()
}

fn make_label_info_message(big_endian: bool) -> Vec<u8> {
    let classes = CdrBuilder::new(big_endian)
        .push_u32s(&[2])
        .push_number(7u16.to_le_bytes())
        .push_string("wall");
    classes
        .push_number(300u16.to_le_bytes())
        .push_string("café")
        .push_number(0.5f32.to_le_bytes())
        .bytes
}

fn make_valid_messages() -> [Vec<u8>; 6] {
    [
        make_image_message("bgra8", [4, 3, 16], &[1; 48]),
        make_image_message("16UC1", [4, 3, 0], &[2; 24]),
        make_image_message("32FC1", [4, 3, 20], &[3; 60]),
        make_image_message("mono8", [4, 3, 4], &[4; 12]),
        make_camera_info_message(),
        make_label_info_message(false),
    ]
}

/// Returns whether `message` decodes as colour, depth, a mask or a `CameraInfo`. Asserts that any
/// decoded depth is finite and non-negative.
fn try_all_decoders(message: &[u8]) -> bool {
    let _ = (decode_header(message), decode_class_names(message));
    let (depth, camera) = (decode_raw_depth(message, 0.001), decode_camera_info(message));
    assert!(depth.iter().flat_map(|depth| depth.iter()).all(|z| z.is_finite() && *z >= 0.0));
    decode_raw_colour(message).is_ok()
        | decode_raw_mask(message).is_ok()
        | depth.is_ok()
        | camera.is_ok()
}

#[test]
fn mask_encodes_as_unpadded_mono8() {
    let header = Header { stamp: Stamp::from_parts(2, 3), frame_id: "a".into() };
    let mask = GrayImage::from_raw(3, 1, vec![0, 7, 255]).unwrap();
    let expected: [&[u8]; 7] = [
        &[0, 1, 0, 0],             // little-endian CDR
        &[2, 0, 0, 0, 3, 0, 0, 0], // stamp
        b"\x02\0\0\0a\0\0\0",      // frame_id, padding
        &[1, 0, 0, 0, 3, 0, 0, 0], // height, width
        b"\x06\0\0\0mono8\0\0\0",  // encoding, is_bigendian, padding
        &[3, 0, 0, 0],             // step
        &[3, 0, 0, 0, 0, 7, 255],  // data
    ];
    assert_eq!(encode_mono(&header, &mask), expected.concat());
}

#[test]
fn all_colour_encodings_decode_to_rgb() {
    let encodings: [(_, &[u8], _); 5] = [
        ("rgb8", &[1, 2, 3], [1, 2, 3]),
        ("bgr8", &[3, 2, 1], [1, 2, 3]),
        ("rgba8", &[1, 2, 3, 9], [1, 2, 3]),
        ("bgra8", &[3, 2, 1, 9], [1, 2, 3]),
        ("mono8", &[5], [5, 5, 5]),
    ];
    for (encoding, pixel, expected) in encodings {
        let colour =
            decode_raw_colour(&make_image_message(encoding, [1, 1, pixel.len() as u32], pixel))
                .unwrap();
        assert_eq!(colour[(0, 0)].0, expected, "{encoding}");
    }
}

#[test]
fn padded_rows_and_zero_step_decode_correctly() {
    let (unpadded, padded) = ([1, 2, 3, 4, 5, 6], [1, 2, 3, 99, 99, 4, 5, 6, 99, 99]);
    for (step, data) in [(3, &unpadded[..]), (0, &unpadded), (5, &padded), (0, &padded)] {
        assert_eq!(
            *decode_raw_mask(&make_image_message("mono8", [3, 2, step], data)).unwrap(),
            unpadded
        );
        assert_eq!(
            *decode_raw_colour(&make_image_message("rgb8", [1, 2, step], data)).unwrap(),
            unpadded
        );
    }
}

#[test]
fn depth_decodes_to_metres_for_all_encodings_and_byte_orders() {
    let encodings: [(_, _, &[u8]); 6] = [
        ("16UC1", false, &1536u16.to_le_bytes()),
        ("16UC1", true, &1536u16.to_be_bytes()),
        ("mono16", false, &1536u16.to_le_bytes()),
        ("mono16", true, &1536u16.to_be_bytes()),
        ("32FC1", false, &1.5f32.to_le_bytes()),
        ("32FC1", true, &1.5f32.to_be_bytes()),
    ];
    for (encoding, big_endian, pixel) in encodings {
        let message =
            CdrBuilder::new(big_endian).finish_image(encoding, [1, 1, pixel.len() as u32], pixel);
        assert_eq!(decode_header(&message).unwrap(), make_header());
        assert_eq!(*decode_raw_depth(&message, 1.0 / 1024.0).unwrap(), [1.5], "{encoding}");
    }
}

#[test]
fn special_depth_values_decode_as_missing() {
    let floats = [0.0, f32::NAN, f32::INFINITY, f32::MAX, -1.0, 2.0].map(f32::to_le_bytes);
    let depth =
        decode_raw_depth(&make_image_message("32FC1", [6, 1, 24], floats.as_flattened()), 0.001)
            .unwrap();
    assert_eq!(*depth, [0.0, 0.0, 0.0, 0.0, 0.0, 2.0]);
    let integers = [0, 65535, 65534].map(u16::to_le_bytes);
    let depth =
        decode_raw_depth(&make_image_message("16UC1", [3, 1, 6], integers.as_flattened()), 0.5)
            .unwrap();
    assert_eq!(*depth, [0.0, 0.0, 32767.0]);
}

#[test]
fn depth_encodes_in_millimetres_without_overflow() {
    let depth = Depth::from_raw(4, 1, vec![0.0, 1.2344, 1.2346, 70.0]).unwrap();
    let decoded = decode_raw_depth(&encode_depth(&make_header(), &depth), 0.001).unwrap();
    for (&actual, expected) in decoded.iter().zip([0.0, 1.234, 1.235, 0.0]) {
        assert_near(actual, expected, 1e-6);
    }
}

#[test]
fn invalid_image_error_states_cause() {
    let depth = |message: Vec<u8>| get_error_message(decode_raw_depth(&message, 0.001));
    assert_contains_all(
        &depth(make_image_message("mono8", [2, 2, 2], &[0; 4])),
        &["'mono8'", "16UC1"],
    );
    assert_contains_all(
        &depth(make_image_message("16UC1", [2, 2, 4], &[0; 7])),
        &["2x2", "step 4", "7 bytes"],
    );
    assert_contains_all(&depth(make_image_message("16UC1", [2, 2, 3], &[0; 8])), &["step 3"]);
    assert_contains_all(&depth(make_image_message("16UC1", [0, 0, 0], &[])), &["empty"]);
    assert_contains_all(
        &depth(make_image_message("16UC1", [u32::MAX, u32::MAX, 0], &[0; 8])),
        &["exceeds the limit"],
    );
    assert_contains_all(&depth(b"{\"json\": true}".into()), &["not CDR"]);
}

#[test]
fn depth_may_differ_from_colour_in_size_but_not_aspect_ratio() {
    let decode = |width: u32, height: u32| {
        let depth = make_image_message(
            "16UC1",
            [width, height, 0],
            &vec![1; (2 * width * height) as usize],
        );
        let colour = make_image_message("mono8", [8, 6, 8], &[0; 48]);
        wire::decode_test_frame(
            CameraRig::Rgbd,
            serde_json::json!({}),
            &[
                (topic::COLOUR, colour),
                (topic::CAMERA_INFO, make_camera_info_message()),
                (topic::DEPTH, depth),
            ],
        )
    };
    assert_eq!(decode(4, 3).unwrap().header, make_header());
    assert_contains_all(&get_error_message(decode(4, 4)), &[topic::DEPTH, "4x4", "8x6"]);
}

#[test]
fn rvl_decodes_reference_example_and_checks_run_bounds() {
    let depth = |width: u8, words: &[u8]| {
        let data = [&[0; 12][..], &[width, 0, 0, 0, 1, 0, 0, 0], words].concat();
        let message = CdrBuilder::new(false)
            .push_string("16UC1; compressedDepth rvl")
            .push_sequence(&data)
            .bytes;
        PixelBuffer::from_compressed(&message)?.to_depth(DepthScales { integer: 1.0, float: 1.0 })
    };
    let words = [0x23, 0xf3, 0x8a, 0x23, 0, 0, 0, 0x10];
    assert_eq!(*depth(6, &words).unwrap(), [0.0, 0.0, 1000.0, 1001.0, 999.0, 0.0]);
    assert_contains_all(&get_error_message(depth(6, &words[..4])), &["truncated"]);
    assert_contains_all(&get_error_message(depth(4, &words)), &["corrupt"]);
}

#[test]
fn image_size_limit_accepts_8k_and_rejects_larger_header() {
    let mask =
        decode_raw_mask(&make_image_message("mono8", [8192, 4320, 0], &vec![0; 8192 * 4320]))
            .unwrap();
    assert_eq!(mask.dimensions(), (8192, 4320));
    let mut png = Vec::new();
    let mut writer = png::Encoder::new(&mut png, 9000, 9000).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &[]).unwrap();
    drop(writer);
    let rvl = [&[0; 12][..], &[0, 0, 1, 0, 1, 0, 0, 0]].concat();
    for (format, data) in [("png", png), ("32FC1; compressedDepth rvl", rvl)] {
        let message = CdrBuilder::new(false).push_string(format).push_sequence(&data).bytes;
        assert_contains_all(
            &get_error_message(PixelBuffer::from_compressed(&message)),
            &["exceeds the limit"],
        );
    }
}

#[test]
fn class_names_decode_with_ids() {
    for big_endian in [false, true] {
        let names = decode_class_names(&make_label_info_message(big_endian)).unwrap();
        assert_eq!(names, [(7, "wall".into()), (300, "café".into())]);
    }
    let written =
        encode_classes(&make_header(), &Classes::from_names(["a", "night stand"]).unwrap());
    assert_eq!(decode_class_names(&written).unwrap(), [(0, "a".into()), (1, "night stand".into())]);
}

#[test]
fn truncated_message_is_rejected() {
    for message in make_valid_messages() {
        // A CameraInfo's last byte is do_rectify, which is not needed.
        let required_length = message.len() - usize::from(message == make_camera_info_message());
        for length in 0..required_length {
            assert!(!try_all_decoders(&message[..length]), "{length} bytes of {message:?}");
        }
    }
}

proptest! {
    #![proptest_config(make_proptest_config(2000))]

    #[test]
    fn images_and_headers_round_trip(
        (width, height) in (1..8u32, 1..8u32),
        bytes in vec(any::<u8>(), 3 * 7 * 7),
        (sec, nanosec, frame_id) in (any::<i32>(), 0..1_000_000_000u32, "[a-zé_/]{0,9}"),
    ) {
        let header = Header { stamp: Stamp::from_parts(sec, nanosec), frame_id };
        let area = (width * height) as usize;
        let colour = RgbImage::from_raw(width, height, bytes[..3 * area].into()).unwrap();
        let mask = GrayImage::from_raw(width, height, bytes[..area].into()).unwrap();
        prop_assert_eq!(&decode_header(&encode_colour(&header, &colour))?, &header);
        prop_assert_eq!(decode_raw_colour(&encode_colour(&header, &colour))?, colour);
        prop_assert_eq!(decode_raw_mask(&encode_mono(&header, &mask))?, mask);
    }

    #[test]
    fn arbitrary_bytes_do_not_panic(bytes in vec(any::<u8>(), 0..400), big_endian: bool) {
        try_all_decoders(&bytes);
        try_all_decoders(&[CdrBuilder::new(big_endian).bytes, bytes].concat());
    }
}
