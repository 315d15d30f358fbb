//! A rotated camera is set upright by the network, and an upright one is left alone.

use std::sync::Arc;

use scene_labeler::{
    camera_pipeline::CameraPipeline,
    config::Config,
    diagnostics::RotationCheck,
    model::Model,
    pipeline::SegmenterConfig,
    startup::load_model,
    synth::RoomVideo,
    types::{Frame, Rotation90, Size, SourceImage},
};

use crate::support::{CommandAssertions, get_data_path, make_command, open_recording};

fn load_shipped_model(name: &str) -> Arc<Model> {
    load_model(&Config::default().with_default_model(name)).unwrap()
}

/// `frame` as a camera that is mounted at `rotation` publishes it.
fn mount_camera(frame: Frame, rotation: Rotation90) -> Frame {
    let frame = Frame { source: None, ..frame.rotated(rotation) };
    Frame { source: Some(SourceImage::new(frame.source_camera_model())), ..frame }
}

#[test]
fn rotation_is_found_on_the_first_frame_and_follows_the_camera() {
    let model = load_shipped_model("indoor");
    let input_size = Some(Size::new(252, 196));
    let config = SegmenterConfig { input_size, ..Default::default() };
    let mut pipeline = CameraPipeline::new(&model, config).unwrap();
    let frame = RoomVideo::new().render_frame(0.0, Size::new(320, 240)).frame;
    let mut get_rotation = |mounting: usize| {
        let frame = mount_camera(frame.clone(), Rotation90::ALL[mounting]);
        let processed = pipeline.process_frame(frame, &Default::default()).unwrap();
        pipeline.recheck_rotation(&processed, || true);
        processed.frame.rotation().to_string()
    };
    let rotations = [2, 1, 1, 1, 1, 1, 1, 1, 1].map(&mut get_rotation);
    assert_eq!([&rotations[0], &rotations[8]], ["180", "270"]);
}

#[test]
#[ignore = "needs the real data"]
fn real_data_upright_frames_are_not_rotated() {
    let corridor = "--intrinsics 526.37,526.37,317.1,247 --depth-scale 0.001";
    for (importer, path, options, model, stride) in [
        ("folder", "corridor/stills", corridor, "indoor", 2),
        ("tum", "tum_fr1_rpy", "", "indoor", 8),
        ("camvid", "camvid", "--split val", "street", 34),
    ] {
        let (directory, model) = (tempfile::tempdir().unwrap(), load_shipped_model(model));
        let mut command = make_command(directory.path(), &format!("import {importer}"));
        command
            .arg(get_data_path(path))
            .arg("bag")
            .args(options.split_whitespace())
            .expect_success();
        let recording = open_recording(&directory.path().join("bag"));
        for index in (0..recording.frame_count()).step_by(stride) {
            let mut check = RotationCheck::new(&recording.read_frame(index).unwrap());
            let rotation = check.run_steps(&model, || true);
            assert_eq!(rotation, Some(Rotation90::IDENTITY), "frame {index} of {path}");
        }
    }
}
