//! `train` with a reduced `street` preset, through the executable.

use std::{fs, process::Command};

use scene_labeler::{
    bag::BagWriter,
    model::ModelFile,
    synth::StreetVideo,
    train::TrainingConfig,
    types::{Frame, Size},
    util::yaml,
};
use tempfile::TempDir;

use crate::{
    import::write_text,
    support::{CommandAssertions, assert_contains_all, make_command, max_abs_difference},
};

const SIZE: Size = Size::new(280, 84);

/// Creates the labelled bag `stills`, the unlabelled bag `video` and `recipe.yaml`.
fn create_workspace() -> TempDir {
    let (directory, street) = (tempfile::tempdir().unwrap(), StreetVideo::new());
    let [mut stills, mut video] =
        ["stills", "video"].map(|name| BagWriter::create(&directory.path().join(name)).unwrap());
    for index in 0..4 {
        let still =
            Frame { depth: None, ..street.render_frame(2.0 * f64::from(index), SIZE).frame };
        stills.write_classes(&still.header, &street.classes()).unwrap();
        stills.write_frame(&still).unwrap();
        let seconds = 0.1 * f64::from(index);
        let right = Some(street.render_right_view(seconds, SIZE));
        video
            .write_frame(&Frame {
                depth: None,
                labels: None,
                right,
                ..street.render_frame(seconds, SIZE).frame
            })
            .unwrap();
    }
    [stills, video].into_iter().for_each(|bag| bag.finish().unwrap());

    let mut config = TrainingConfig::load("street").unwrap();
    (config.model.input_sizes, config.model.default_input_size) = (vec![SIZE], SIZE);
    (config.schedule.steps, config.schedule.batch) = (6, 2);
    let schedule = config.video_schedule.as_mut().unwrap();
    (schedule.steps, schedule.batch, schedule.echoes) = (14, 2, Some(1.try_into().unwrap()));
    write_text(directory.path(), "recipe.yaml", &yaml::to_string(&config).unwrap());
    directory
}

fn make_train_command(directory: &TempDir, options: &str) -> Command {
    let arguments =
        format!("train stills --preset recipe.yaml --json --device cpu --threads 1 {options}");
    make_command(directory.path(), &arguments)
}

#[test]
fn unlabelled_video_trains_only_forecaster_and_killed_run_resumes() {
    let directory = create_workspace();
    let path = |name: &str| directory.path().join(name);
    make_train_command(&directory, "--video video --out whole").expect_success();
    let [first, second] = ["whole/frame", "whole"]
        .map(|run| ModelFile::read(&path(run).join("model.safetensors")).unwrap());
    for (name, tensor) in &first.tensors {
        assert_eq!(max_abs_difference(tensor, &second.tensors[name]), 0.0, "{name}");
    }
    assert!(
        second.tensors["video.forecaster.from_memory.weight"].abs().max().double_value(&[]) > 1e-3
    );
    assert_eq!((second.metadata.training.frames, second.metadata.terms), (4, None));

    let start =
        || make_train_command(&directory, "--video video --out broken --checkpoint-every 3");
    let mut child = start().stderr(std::process::Stdio::null()).spawn().unwrap();
    while !path("broken/checkpoint.safetensors").exists() {
        assert_eq!(child.try_wait().unwrap(), None, "training exited without a checkpoint");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!((3..14).contains(&start().expect_json()["resumed_at_step"].as_u64().unwrap()));
    let [uninterrupted, resumed] =
        ["whole", "broken"].map(|run| fs::read(path(run).join("model.safetensors")).unwrap());
    assert!(uninterrupted == resumed);

    assert_eq!(
        make_train_command(&directory, "--video video --out whole --steps 15").expect_json()["resumed_at_step"],
        14
    );
}

#[test]
fn missing_video_is_rejected_before_training() {
    let directory = create_workspace();
    assert_contains_all(
        &make_train_command(&directory, "--out run").expect_failure(),
        &["video", "--video"],
    );
    assert!(!directory.path().join("run").exists());
}
