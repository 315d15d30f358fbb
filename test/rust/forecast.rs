//! The shipped street model on the synthetic street, through the executable and the library.

use std::{fs, path::Path, sync::LazyLock};

use image::imageops;
use scene_labeler::{
    bag::BagWriter,
    config::Config,
    model::Model,
    pipeline::{ForecastState, SegmentationOutput, Segmenter, SegmenterConfig},
    startup::load_model,
    synth::StreetVideo,
    types::{Frame, Mask, Size},
};

use crate::support::{CommandAssertions, assert_contains_all, list_directory, make_command};

const SIZE: Size = Size::new(414, 125);
const FAST_OPTIONS: &str = "--input-size 308x224 --threads 1 --device cpu --json";

/// Stereo frames at 10 Hz, with exact depth.
static FRAMES: LazyLock<Vec<Frame>> =
    LazyLock::new(|| (0..8).map(|i| render_frame(0.1 * f64::from(i))).collect());

fn render_frame(seconds: f64) -> Frame {
    let street = StreetVideo::new();
    Frame {
        right: Some(street.render_right_view(seconds, SIZE)),
        ..street.render_frame(seconds, SIZE).frame
    }
}

fn load_street_model() -> std::sync::Arc<Model> {
    load_model(&Config::default().with_default_model("street")).unwrap()
}

fn make_segmenter(model: &std::sync::Arc<Model>) -> Segmenter {
    let config = SegmenterConfig { input_size: Some(Size::new(308, 224)), ..Default::default() };
    Segmenter::new(model, config).unwrap()
}

fn write_bag(path: &Path, frames: &[Frame]) {
    let mut bag = BagWriter::create(path).unwrap();
    bag.write_classes(&frames[0].header, &StreetVideo::new().classes()).unwrap();
    frames
        .iter()
        .for_each(|frame| bag.write_frame(&Frame { depth: None, ..frame.clone() }).unwrap());
    bag.finish().unwrap();
}

fn get_png_name(frame: &Frame) -> String {
    format!("{}.png", frame.header.stamp.0)
}

fn shift_stamp(frame: &Frame, seconds: f64) -> Frame {
    let mut frame = frame.clone();
    frame.header.stamp = frame.header.stamp.add_seconds(seconds);
    frame
}

fn compute_mismatch_fraction(a: &Mask, b: &Mask) -> f64 {
    a.iter().zip(b.iter()).filter(|(a, b)| a != b).count() as f64 / a.len() as f64
}

#[test]
fn forecast_outperforms_baselines_and_temporal_model_reduces_flicker() {
    let directory = tempfile::tempdir().unwrap();
    write_bag(&directory.path().join("bag"), &FRAMES);
    let report = make_command(directory.path(), &format!("eval bag --ahead 1,3 {FAST_OPTIONS}"))
        .expect_json();
    let get_metric = |path: &str| report.pointer(path).unwrap().as_f64().unwrap();
    assert!(get_metric("/pixel_accuracy") > 80.0, "{report:#}");
    assert!(get_metric("/flicker") < 0.9 * get_metric("/single_frame_flicker"), "{report:#}");
    assert_eq!([get_metric("/ahead/0/frames"), get_metric("/ahead/1/frames")], [6.0, 4.0]);
    for row in 0..2 {
        let [forecast, flow, copy] = ["forecast", "flow_warp", "copy_last"]
            .map(|method| get_metric(&format!("/ahead/{row}/{method}/miou")));
        assert!(forecast > flow && flow > copy, "{forecast}, {flow}, {copy}");
    }
}

#[test]
fn forecast_is_independent_of_future_frames() {
    let directory = tempfile::tempdir().unwrap();
    let mut changed = FRAMES[..6].to_vec();
    for frame in &mut changed[3..] {
        imageops::flip_vertical_in_place(&mut frame.colour);
        imageops::invert(&mut frame.right.as_mut().unwrap().image);
        frame.labels.as_mut().unwrap().fill(0);
    }
    for (bag, frames) in [("true", &FRAMES[..6]), ("changed", &changed)] {
        write_bag(&directory.path().join(bag), frames);
        make_command(
            directory.path(),
            &format!("label {bag} --png {bag}_out --ahead 2 {FAST_OPTIONS}"),
        )
        .expect_success();
    }
    let is_same = |kind: &str, index: usize| {
        let path = |bag| {
            directory.path().join(format!("{bag}_out/{kind}/{}", get_png_name(&FRAMES[index])))
        };
        fs::read(path("true")).unwrap() == fs::read(path("changed")).unwrap()
    };
    assert!(is_same("forecast", 3) && is_same("forecast", 4));
    assert!(!is_same("mask", 3) && !is_same("forecast", 5));
}

#[test]
fn label_writes_no_forecast_across_time_gap_or_camera_change() {
    let directory = tempfile::tempdir().unwrap();
    let mut frames: Vec<_> = FRAMES[..3]
        .iter()
        .cloned()
        .chain(FRAMES[3..].iter().map(|f| shift_stamp(f, 2.0)))
        .collect();
    frames[6..].iter_mut().for_each(|frame| frame.camera.cx += 4.0);
    write_bag(&directory.path().join("bag"), &frames);
    make_command(directory.path(), &format!("label bag --png out --ahead 1 {FAST_OPTIONS}"))
        .expect_success();
    assert_eq!(list_directory(&directory.path().join("out/mask")).len(), 8);
    assert_eq!(
        list_directory(&directory.path().join("out/forecast")),
        [get_png_name(&frames[2]), get_png_name(&frames[5])]
    );

    let run_failing = |options| {
        make_command(directory.path(), &format!("label bag --png no {options}")).expect_failure()
    };
    assert_contains_all(&run_failing("--ahead 6"), &["6 apart", "0.5 s"]);
    assert_contains_all(&run_failing("--ahead 1 --model indoor"), &["street", "'indoor' does not"]);
    assert!(!directory.path().join("no").exists());
}

#[test]
fn any_discontinuity_resets_temporal_state() {
    let model = load_street_model();
    let modify_frame = |change: fn(&mut Frame)| {
        let mut frame = FRAMES[2].clone();
        change(&mut frame);
        frame
    };
    let single_frame_mask =
        make_segmenter(&model).segment_frame(&FRAMES[2]).unwrap().probabilities.compute_mask(SIZE);
    let discontinuities = [
        ("time gap", vec![shift_stamp(&FRAMES[2], 1.0)]),
        ("backward stamp", vec![shift_stamp(&FRAMES[2], -0.15)]),
        ("repeated stamp", vec![shift_stamp(&FRAMES[2], -0.1)]),
        ("changed focal length", vec![modify_frame(|frame| frame.camera.fx *= 1.1)]),
        (
            "changed baseline",
            vec![modify_frame(|frame| frame.right.as_mut().unwrap().baseline = 0.3)],
        ),
        ("changed frame_id", vec![modify_frame(|frame| frame.header.frame_id = "rear".into())]),
        (
            "blank image",
            vec![
                shift_stamp(&modify_frame(|frame| frame.colour.fill(0)), -0.05),
                FRAMES[2].clone(),
            ],
        ),
    ];
    let segmenter = &mut make_segmenter(&model);
    for (cause, frames) in discontinuities {
        assert!(segmenter.segment_frame(&FRAMES[0]).unwrap().forecast_state.is_none());
        assert!(segmenter.segment_frame(&FRAMES[1]).unwrap().forecast_state.is_some());
        let last =
            frames.iter().map(|frame| segmenter.segment_frame(frame).unwrap()).last().unwrap();
        assert!(
            last.forecast_state.is_none()
                && last.probabilities.compute_mask(SIZE) == single_frame_mask,
            "{cause}"
        );
    }
}

#[test]
fn forecast_is_robust_to_dropped_frames_and_frame_rate() {
    let model = load_street_model();
    let run_sequence = |times: &[f64]| {
        let segmenter = &mut make_segmenter(&model);
        let last = times
            .iter()
            .map(|&seconds| segmenter.segment_frame(&render_frame(seconds)).unwrap())
            .last()
            .unwrap();
        (
            last.forecast_state.unwrap().predict_at_horizon(0.3).unwrap().compute_mask(SIZE),
            last.probabilities.compute_mask(SIZE),
        )
    };
    let (expected, present) = run_sequence(&[0.3, 0.4, 0.5, 0.6]);
    let motion = compute_mismatch_fraction(&expected, &present);
    for times in [&[0.2, 0.3, 0.6][..], &[0.2, 0.4, 0.6], &[0.5, 0.533, 0.567, 0.6]] {
        let error = compute_mismatch_fraction(&expected, &run_sequence(times).0);
        assert!(error < 0.45 * motion, "error {error}, motion {motion}, frame times {times:?}");
    }
}

#[test]
fn forecast_supports_any_image_size_without_depth() {
    let model = load_street_model();
    for size in [Size::new(3, 2), Size::new(2, 300), Size::new(160, 120)] {
        let segmenter = &mut make_segmenter(&model);
        let [_, last] = [0.0, 0.1].map(|seconds| {
            let frame =
                Frame { depth: None, ..StreetVideo::new().render_frame(seconds, size).frame };
            segmenter.segment_frame(&frame).unwrap()
        });
        let mask = last.forecast_state.unwrap().predict_at_horizon(0.5).unwrap().compute_mask(size);
        assert!(Size::from_image(&mask) == size && mask.iter().all(|&id| id < 11));
    }
}

#[test]
fn segmenter_and_output_move_to_another_thread() {
    fn assert_send<T: Send + 'static>() {}
    fn assert_sync<T: Send + Sync + 'static>() {}
    assert_sync::<Model>();
    assert_send::<(Segmenter, SegmentationOutput, ForecastState)>();

    let mut segmenter = make_segmenter(&load_street_model());
    segmenter.warm_up().unwrap();
    segmenter.segment_frame(&FRAMES[0]).unwrap();
    let output = segmenter.segment_frame(&FRAMES[1]).unwrap();
    let compute_forecast = |output: &SegmentationOutput| {
        output.forecast_state.as_ref().unwrap().predict_at_horizon(0.2).unwrap().compute_mask(SIZE)
    };
    let expected = compute_forecast(&output);
    let thread = std::thread::spawn(move || {
        assert!(segmenter.segment_frame(&FRAMES[2]).unwrap().forecast_state.is_some());
        drop(segmenter);
        compute_forecast(&output)
    });
    assert!(thread.join().unwrap() == expected);
}
