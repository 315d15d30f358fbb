//! The public API, as another crate would use it.

use scene_labeler::{
    CameraFrame, CameraSegmenter, Depth, DiagnosticCheck, Error, LoadOptions, RgbImage, RightView,
    Size,
    synth::{RoomVideo, StreetVideo},
    types::Frame,
};

use crate::tiny_model::TinyModel;

fn to_camera_frame(Frame { header, colour, camera, depth, right, .. }: Frame) -> CameraFrame {
    let intrinsics = [camera.fx, camera.fy, camera.cx, camera.cy];
    let depth = depth.filter(|_| right.is_none());
    CameraFrame { stamp_ns: header.stamp.0, colour, intrinsics, depth, right }
}

fn render_room() -> Frame {
    Frame { right: None, ..RoomVideo::new().render_frame(0.0, Size::new(320, 240)).frame }
}

#[test]
fn segmenter_and_result_move_between_threads() {
    let mut segmenter = CameraSegmenter::load("indoor", &LoadOptions::default()).unwrap();
    let (classes, room) = (segmenter.get_classes().clone(), render_room());
    let frame = to_camera_frame(room);
    let result =
        std::thread::spawn(move || segmenter.segment_frame(frame)).join().unwrap().unwrap();
    assert_eq!([result.mask.dimensions(), result.confidence.dimensions()], [(320, 240); 2]);
    for name in ["wall", "floor"] {
        let id = classes.find_id(name).unwrap();
        assert!(result.mask.iter().filter(|&&pixel| pixel == id).count() > 3000, "{name}");
    }
    assert!(result.forecast_mask(0.3).unwrap().is_none());
}

#[test]
fn stereo_video_is_forecast_after_the_segmenter_is_dropped() {
    let mut segmenter = CameraSegmenter::load("street", &LoadOptions::default()).unwrap();
    let [first, second] = [0.0, 0.1].map(|seconds| {
        let frame = StreetVideo::new().render_frame(seconds, Size::new(414, 125)).frame;
        let frame = CameraFrame { stamp_ns: (seconds * 1e9) as i64, ..to_camera_frame(frame) };
        segmenter.segment_frame(frame).unwrap()
    });
    drop(segmenter);
    assert!(first.forecast_mask(0.1).unwrap().is_none());
    let forecast = second.forecast_mask(0.1).unwrap().unwrap();
    let equal_count = forecast.iter().zip(second.mask.iter()).filter(|(a, b)| a == b).count();
    assert!(equal_count > forecast.len() * 8 / 10 && equal_count < forecast.len());
    assert!(matches!(
        second.forecast_mask(f64::NAN),
        Err(Error::InvalidArgument { name: "seconds", .. })
    ));
}

#[test]
fn errors_name_the_invalid_argument() {
    let tiny = TinyModel::new();
    let options =
        LoadOptions { encoder_dir: Some(tiny.get_path("encoders")), ..Default::default() };
    assert!(matches!(CameraSegmenter::load("absent", &options), Err(Error::Model(_))));
    let path = tiny.get_path("tiny.safetensors");
    let mut segmenter = CameraSegmenter::load(path.to_str().unwrap(), &options).unwrap();

    let valid = to_camera_frame(render_room());
    let right = RightView { image: valid.colour.clone(), cx: 160.0, baseline: 120.0 };
    for (expected, frame) in [
        ("colour", CameraFrame { colour: RgbImage::new(0, 0), ..valid.clone() }),
        ("intrinsics", CameraFrame { intrinsics: [0.0; 4], ..valid.clone() }),
        ("depth", CameraFrame { depth: Some(Depth::new(240, 320)), ..valid.clone() }),
        ("right", CameraFrame { right: Some(right), depth: None, ..valid.clone() }),
    ] {
        let result = segmenter.segment_frame(frame);
        assert!(matches!(result, Err(Error::InvalidArgument { name, .. }) if name == expected));
    }

    let depth = Some(Depth::from_pixel(320, 240, [f32::NAN].into()));
    let result = segmenter.segment_frame(CameraFrame { depth, ..valid }).unwrap();
    assert!(result.diagnostics.iter().any(|item| item.check == DiagnosticCheck::Depth));
}
