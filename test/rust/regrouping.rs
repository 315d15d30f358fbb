//! Merging classes into groups.

use scene_labeler::{
    model::ModelFile,
    pipeline::ProbabilityMap,
    types::{Classes, Frame, Header, PinholeIntrinsics, Regrouping, RgbImage, Size, UNKNOWN},
    util::yaml,
};
use serde_json::Value;
use tch::Tensor;

use crate::support::{assert_contains_all, get_error_message, get_repository_path};

fn parse_regrouping(text: &str) -> anyhow::Result<Regrouping> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Regrouping::load(
        file.path().to_str().unwrap(),
        &Classes::from_names(["wall", "floor", "floor mat", "bed"]).unwrap(),
    )
}

fn predict_group_id(groups: &Regrouping, probabilities: &[f32]) -> u8 {
    let camera = PinholeIntrinsics { size: Size::new(1, 1), fx: 1.0, fy: 1.0, cx: 0.0, cy: 0.0 };
    let scores =
        ProbabilityMap::from_tensor(&Tensor::from_slice(probabilities).view([1, 1, -1])).unwrap();
    scores.compute_mapped_mask(&Frame::new(Header::default(), RgbImage::new(1, 1), camera), groups)
        [(0, 0)][0]
}

#[test]
fn group_probabilities_are_summed_before_argmax() {
    let groups = parse_regrouping("classes: {solid: [wall], ground: [floor, floor mat]}").unwrap();
    assert_eq!(predict_group_id(&groups, &[0.4, 0.3, 0.3, 0.0]), 1);
    assert_eq!(
        predict_group_id(&groups, &[0.3, 0.1, 0.2, 0.4]),
        UNKNOWN,
        "ungrouped classes take part in the argmax"
    );
    let thresholded = parse_regrouping(
        "min_confidence: 0.7\nclasses: {rest: others, ground: [floor, floor mat]}",
    )
    .unwrap();
    assert_eq!(
        [[0.4, 0.3, 0.3, 0.0], [0.4, 0.1, 0.1, 0.4]]
            .map(|probabilities| predict_group_id(&thresholded, &probabilities)),
        [UNKNOWN, 0]
    );
}

#[test]
fn equivalent_yaml_styles_parse_identically() {
    let texts = [
        "\u{feff}classes:\r\n  solid: Wall\r\n  ground:\r\n    - FLOOR\r\n    - floor_mat\r\n  spare: []\r\n",
        "classes:\n  solid: [wall]\n  ground: floor, floor mat  # both\n  spare: []",
    ];
    for text in texts {
        let groups = parse_regrouping(text).unwrap();
        assert_eq!(
            ["wall", "floor", "floor mat", "bed"].map(|name| groups.get_group_name(name)),
            ["solid", "ground", "ground", "bed"]
        );
    }
}

#[test]
fn invalid_file_error_states_cause() {
    let invalid_files = [
        ("classes: {a: [flor]}", "did you mean 'floor'"),
        ("classes: {a: [wall], b: [wall]}", "'wall' is listed twice"),
        ("classes: {a: [wall], a: [bed]}", "duplicate"),
        ("classes: {a: others, b: others}", "twice"),
        ("clases: {a: [wall]}", "`classes`"),
        ("min_confidence: 80\nclasses: {a: [wall]}", "under 1"),
    ];
    for (text, cause) in invalid_files {
        assert_contains_all(&get_error_message(parse_regrouping(text)), &[cause]);
    }
}

#[test]
fn shipped_group_files_match_shipped_models() {
    let [indoor, street] =
        ["indoor", "street"].map(|name| ModelFile::find(name).unwrap().metadata.classes);
    let nyu13 = Regrouping::load("NYU13", &indoor).unwrap();
    assert!(
        nyu13.classes.len() == 13
            && indoor
                .iter()
                .all(|class| nyu13.classes.find_id(nyu13.get_group_name(&class.name)).is_some())
    );
    assert!(Regrouping::load("nyu13", &street).unwrap().ensure_any_match("nyu13").is_err());

    let autoware = Regrouping::load("autoware", &street).unwrap();
    let get_group_id = |name| {
        let mut probabilities = vec![0.01; street.len()];
        probabilities[usize::from(street.find_id(name).unwrap())] = 0.9;
        predict_group_id(&autoware, &probabilities)
    };
    let names = [
        "building",
        "pedestrian",
        "vehicle",
        "cyclist",
        "road",
        "sidewalk",
        "vegetation",
        "sky",
        "pole",
        "sign",
        "fence",
    ];
    assert_eq!(names.map(get_group_id), [1, 6, 7, 8, 9, 10, 14, 15, UNKNOWN, UNKNOWN, UNKNOWN]);

    for (name, classes) in [("indoor", indoor), ("street", street)] {
        let text = std::fs::read_to_string(get_repository_path(format!(
            "config/consumers/hydra_{name}_label_space.yaml"
        )));
        let label_space: Value = yaml::from_str(&text.unwrap()).unwrap();
        let listed = classes
            .to_id_names()
            .into_iter()
            .map(|(label, name)| serde_json::json!({ "label": label, "name": name }));
        assert_eq!(label_space["label_names"], Value::from_iter(listed));
        assert_eq!(label_space["total_semantic_labels"], classes.len());
    }
}
