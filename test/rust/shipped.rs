//! The models shipped with the package.

use scene_labeler::{
    camera_pipeline::{CameraPipeline, ProcessedFrame, segment_recording},
    config::Config,
    datasets::importers::camvid,
    model::ModelFile,
    startup::load_model,
    train::TrainingConfig,
    types::{Size, count_ids},
};

use crate::support::{
    CommandAssertions, assert_contains_all, get_data_path, make_command, open_recording,
};

#[test]
fn indoor_models_match_their_presets() {
    for name in ["indoor", "indoor-large"] {
        let (metadata, preset) =
            (ModelFile::find(name).unwrap().metadata, TrainingConfig::load(name).unwrap());
        assert_eq!(metadata.design, preset.model);
        assert_eq!(
            serde_json::json!(metadata.training.schedule),
            serde_json::json!(preset.schedule)
        );
        assert_eq!((metadata.training.frames, metadata.classes.len()), (795, 40));
    }
}

#[test]
fn street_model_matches_its_preset_and_states_licence_terms() {
    let (metadata, preset) =
        (ModelFile::find("street").unwrap().metadata, TrainingConfig::load("street").unwrap());
    let (video, frame) = (&metadata.training, metadata.training.start.as_ref().unwrap());
    assert_eq!(metadata.design, preset.model);
    assert_eq!(
        serde_json::json!([frame.schedule, video.schedule]),
        serde_json::json!([preset.schedule, preset.video_schedule])
    );
    assert!(
        frame
            .bags
            .iter()
            .chain(&video.bags)
            .all(|bag| !bag.contains("test") && !bag.contains("0013"))
    );
    assert!(metadata.classes.has_same_ids(&camvid::build_classes()));
    assert_contains_all(&metadata.terms.unwrap(), &["non-commercial", "retrain"]);
}

/// The sequence is a close-up of a cluttered desk against a wall, with real holes in the depth.
#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_indoor_model_segments_desk_objects_in_kinect_video() {
    let sequence = get_data_path("tum_fr1_rpy");
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "import tum").arg(&sequence).arg("bag").expect_success();
    let model = load_model(&Config::default().with_default_model("indoor")).unwrap();
    let id = |name| usize::from(model.metadata.classes.find_id(name).unwrap());
    let pipeline = &mut CameraPipeline::new(&model, Default::default()).unwrap();
    let replay_result = segment_recording(
        &open_recording(&directory.path().join("bag")),
        pipeline,
        |_, ProcessedFrame { frame, output, .. }| {
            let mask = output.probabilities.compute_mask(Size::from_image(&frame.colour));
            let counts = count_ids(&mask);
            let get_fraction = |names: &[&'static str]| {
                names.iter().map(|&name| counts[id(name)]).sum::<u64>() as f64 / mask.len() as f64
            };
            assert!(output.ground.is_some());
            assert!(get_fraction(&["desk", "table", "counter", "paper", "books"]) > 0.1);
            assert!(get_fraction(&["otherprop", "television"]) > 0.2);
            assert!(get_fraction(&["floor", "ceiling", "bed", "sofa", "bathtub"]) < 0.02);
            Ok(())
        },
    );
    assert_eq!(replay_result.unwrap().frames, 16);
}
