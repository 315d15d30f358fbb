//! The masks that `extract` predicts are not labels until they are edited or accepted.

use std::fs;

use image::{GrayImage, Luma};
use scene_labeler::{config::Config, datasets::LabelledBagArgs};
use serde_json::Value;

use crate::{
    command_outputs::create_tiny_workspace,
    import::write_text,
    support::{
        CommandAssertions, assert_contains_all, get_error_message, list_directory, make_command,
        open_recording,
    },
    training::make_cpu_command,
};

#[test]
fn only_edited_or_accepted_masks_are_labels() {
    let directory = create_tiny_workspace(20);
    let path = |name: &str| directory.path().join(name);
    write_text(directory.path(), "ours.txt", "floor\npallet\nwall");
    let arguments = "extract room --model tiny --classes ours.txt --count 3 --out work";
    make_cpu_command(&directory, arguments).expect_success();
    let train = || {
        make_cpu_command(
            &directory,
            "train room --labels work --preset tiny.yaml --out run --steps 1",
        )
    };
    assert_contains_all(&train().expect_failure(), &["3 of 3", "unreviewed.txt", "reviewed"]);
    let count_labels = || {
        let options =
            LabelledBagArgs { labels: Some(path("work/SegmentationClass")), ..Default::default() };
        let recording = options.open(&path("room"), &Config::default().sensor)?;
        anyhow::Ok(recording.get_labelled_indices()?.len())
    };

    // Neither renaming a class nor saving a mask in another encoding is a review.
    let label_map = fs::read_to_string(path("work/labelmap.txt")).unwrap();
    write_text(directory.path(), "work/labelmap.txt", &label_map.replace("wall", "panel"));
    assert_contains_all(&get_error_message(count_labels()), &["reviewed"]);
    write_text(directory.path(), "work/labelmap.txt", &label_map);
    let names = list_directory(&path("work/SegmentationClass"));
    let mask_path = path("work/SegmentationClass").join(&names[0]);
    let colours = image::open(&mask_path).unwrap().into_rgb8();
    let mut ids = GrayImage::from_fn(64, 48, |x, y| {
        let [red, green, blue] = colours[(x, y)].0;
        let is_class = |line: &str| line.contains(&format!(":{red},{green},{blue}:"));
        Luma([label_map.lines().skip(1).position(is_class).unwrap() as u8])
    });
    ids.save(&mask_path).unwrap();
    assert_contains_all(&get_error_message(count_labels()), &["reviewed"]);

    ids[(0, 0)] = Luma([2]);
    ids.save(&mask_path).unwrap();
    assert_eq!(train().expect_json()["frames"], 1);
    make_command(directory.path(), "import folder work bag").expect_success();
    assert_eq!(open_recording(&path("bag")).get_labelled_indices().unwrap(), [0]);

    let list = fs::read_to_string(path("work/unreviewed.txt")).unwrap();
    let remaining =
        list.lines().filter(|line| !line.starts_with(names[1].trim_end_matches(".png")));
    write_text(directory.path(), "work/unreviewed.txt", &Vec::from_iter(remaining).join("\r\n"));
    assert_eq!(count_labels().unwrap(), 2);
    fs::remove_file(path("work/unreviewed.txt")).unwrap();
    assert_eq!(count_labels().unwrap(), 3);

    // CVAT accepts the masks only if the task has every label of the label map.
    let task_labels: Vec<Value> =
        serde_json::from_slice(&fs::read(path("work/cvat_labels.json")).unwrap()).unwrap();
    let task_names: Vec<_> = task_labels.iter().map(|label| &label["name"]).collect();
    assert_eq!(task_names, ["background", "floor", "pallet", "wall"]);
    assert_eq!(task_labels[0]["color"], "#000000");
}
