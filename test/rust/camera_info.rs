//! Intrinsics from the `CameraInfo` variants that drivers publish.

use scene_labeler::{
    messages::{decode_camera_info, encode_pinhole_camera},
    types::{PinholeIntrinsics, Size},
};

use crate::{
    cdr::{CameraInfoFixture, make_header},
    support::{assert_contains_all, get_error_message},
};

const VGA: CameraInfoFixture = CameraInfoFixture {
    width: 640,
    height: 480,
    k: [510.0, 512.0, 315.0, 245.0],
    p: [500.0, 504.0, 319.5, 239.5],
    binning: [0; 2],
    roi: [0; 4],
    big_endian: false,
};

fn decode_pinhole_camera(message: &[u8], image: Size) -> anyhow::Result<(PinholeIntrinsics, f32)> {
    decode_camera_info(message)?
        .to_camera_model(image, true)
        .map(|lens| (lens.intrinsics, lens.stereo_offset))
}

fn decode_intrinsics(info: CameraInfoFixture, width: u32, height: u32) -> anyhow::Result<[f64; 4]> {
    let (PinholeIntrinsics { size, fx, fy, cx, cy }, _) =
        decode_pinhole_camera(&info.to_bytes(), Size::new(width, height))?;
    assert_eq!(size, Size::new(width, height));
    Ok([fx, fy, cx, cy].map(f64::from))
}

#[test]
fn camera_round_trips() {
    let camera =
        PinholeIntrinsics { size: Size::new(64, 48), fx: 51.5, fy: 52.25, cx: 31.75, cy: 24.5 };
    assert_eq!(
        decode_pinhole_camera(&encode_pinhole_camera(&make_header(), &camera, 0.5), camera.size)
            .unwrap(),
        (camera, 0.5)
    );
}

#[test]
fn p_matrix_is_used_in_both_byte_orders() {
    for big_endian in [false, true] {
        assert_eq!(
            decode_intrinsics(CameraInfoFixture { big_endian, ..VGA }, 640, 480).unwrap(),
            VGA.p
        );
    }
}

#[test]
fn k_matrix_is_used_when_p_is_zero() {
    assert_eq!(
        decode_intrinsics(CameraInfoFixture { p: [0.0; 4], ..VGA }, 640, 480).unwrap(),
        VGA.k
    );
}

#[test]
fn zero_size_defaults_to_image_size() {
    assert_eq!(
        decode_intrinsics(CameraInfoFixture { width: 0, height: 0, ..VGA }, 640, 480).unwrap(),
        VGA.p
    );
}

#[test]
fn zero_or_invalid_intrinsics_are_rejected() {
    let with_fx = |fx| CameraInfoFixture { p: [fx, 504.0, 319.5, 239.5], ..VGA };
    for info in [CameraInfoFixture::default(), with_fx(f64::NAN), with_fx(-500.0), with_fx(1e300)] {
        assert_contains_all(
            &get_error_message(decode_intrinsics(info, 640, 480)),
            &["not calibrated"],
        );
    }
}

#[test]
fn binning_keeps_principal_point_centred() {
    let binned = |binning| CameraInfoFixture { binning, ..VGA };
    assert_eq!(decode_intrinsics(binned([2, 2]), 320, 240).unwrap(), [250.0, 252.0, 159.5, 119.5]);
    assert_eq!(decode_intrinsics(binned([2, 1]), 320, 480).unwrap(), [250.0, 504.0, 159.5, 239.5]);
}

#[test]
fn roi_shifts_principal_point() {
    let cropped = CameraInfoFixture { roi: [100, 40, 200, 400], ..VGA };
    assert_eq!(decode_intrinsics(cropped, 400, 200).unwrap(), [500.0, 504.0, 219.5, 199.5]);
    let also_binned = CameraInfoFixture { binning: [2, 2], ..cropped };
    assert_eq!(decode_intrinsics(also_binned, 200, 100).unwrap(), [250.0, 252.0, 109.5, 99.5]);
}

#[test]
fn different_size_is_scaled_and_different_aspect_ratio_is_rejected() {
    assert_eq!(decode_intrinsics(VGA, 1280, 960).unwrap(), [1000.0, 1008.0, 639.5, 479.5]);
    assert_contains_all(
        &get_error_message(decode_intrinsics(VGA, 1280, 720)),
        &["640x480", "1280x720"],
    );
}
