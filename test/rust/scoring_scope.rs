//! The classes and frames that `eval` scores, and that count against `--min-miou`.

use scene_labeler::{
    bag::BagWriter,
    model::ModelFile,
    synth::RoomVideo,
    types::{Classes, Size},
};
use serde_json::json;

use crate::{
    command_outputs::create_tiny_workspace,
    support::{CommandAssertions, assert_contains_all},
    training::make_cpu_command,
};

#[test]
fn compared_models_are_scored_on_shared_classes() {
    let directory = create_tiny_workspace(1);
    let mut other = ModelFile::read(&directory.path().join("tiny")).unwrap();
    let names =
        other.metadata.classes.names().map(|name| if name == "wall" { "panel" } else { name });
    other.metadata.classes = Classes::from_names(names).unwrap();
    other.write(&directory.path().join("other")).unwrap();
    let evaluate =
        |options: &str| make_cpu_command(&directory, &format!("eval room {options}")).expect_json();

    let report = evaluate("--model tiny --compare other");
    assert_eq!(report["miou"], report["compared"]["miou"]);
    assert_ne!(report["miou"], evaluate("--model tiny")["miou"]);
    assert_eq!(report["unshared_classes"], json!(["wall"]));
    assert_eq!(report["compared"]["unmatched_classes"], json!(["wall"]));
    assert_eq!(evaluate("--model other --compare tiny --ignore wall")["miou"], report["miou"]);

    let is_absent = |class: &&serde_json::Value| class["pixels"] == 0 && class["name"] != "wall";
    let absent = report["classes"].as_array().unwrap().iter().filter(is_absent);
    let absent: Vec<_> = absent.map(|class| &class["name"]).collect();
    assert!(!absent.is_empty() && report["absent_classes"] == json!(absent), "{report}");
}

#[test]
fn unpaired_labelled_frames_count_against_gate() {
    let (directory, room) = (create_tiny_workspace(1), RoomVideo::new());
    let mut bag = BagWriter::create(&directory.path().join("gaps")).unwrap();
    for index in 0..5 {
        let mut frame = room.render_frame(f64::from(index), Size::new(64, 48)).frame;
        if index == 0 {
            bag.write_classes(&frame.header, &room.classes()).unwrap();
        } else {
            frame.depth = None;
        }
        frame.labels = frame.labels.filter(|_| index < 4);
        bag.write_frame(&frame).unwrap();
    }
    bag.finish().unwrap();
    let evaluate = |gate: f64| {
        make_cpu_command(&directory, &format!("eval gaps --model tiny --min-miou {gate}"))
    };
    let report = evaluate(0.0).expect_json();
    assert_eq!(
        ["frames", "dropped", "dropped_labelled"].map(|key| &report[key]),
        [1, 4, 3].map(|n| json!(n)).each_ref()
    );
    let miou = report["miou"].as_f64().unwrap();
    assert_contains_all(&evaluate(0.26 * miou).expect_failure(), &["3 labelled frames"]);
    evaluate(0.24 * miou).expect_success();
}
