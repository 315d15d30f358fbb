//! Configuration from ROS parameters and from command-line options.

use clap::Parser;
use scene_labeler::{
    backend::DeviceChoice,
    config::{Config, NodeConfig},
    train::TrainingConfig,
    types::{Remedy, Rotation90, Size},
    util::yaml,
};
use serde_json::{Value, json};

use crate::support::{assert_contains_all, get_error_message, get_repository_path, list_directory};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    config: Config,
}

fn parse_config(parameters: Value) -> anyhow::Result<Config> {
    Config::from_parameters(parameters.as_object().unwrap().clone())
}

fn parse_node_config(parameters: Value) -> anyhow::Result<NodeConfig> {
    NodeConfig::from_parameters(parameters.as_object().unwrap().clone())
}

#[test]
fn shipped_config_files_list_all_parameters_with_defaults() {
    let mut all = serde_json::Map::new();
    for (file, key) in
        [("config/rgbd.yaml", "/**/rgbd_node"), ("config/stereo.yaml", "/**/stereo_node")]
    {
        let text = std::fs::read_to_string(get_repository_path(file)).unwrap();
        let listed = yaml::from_str::<Value>(&text).unwrap()[key]["ros__parameters"].take();
        all.extend(listed.as_object().unwrap().clone());
        assert_eq!(parse_node_config(listed).unwrap().config, Config::default());
    }
    assert_eq!(all, parse_node_config(json!({})).unwrap().to_parameters());
}

#[test]
fn parameters_and_options_are_equivalent() {
    let options = "eval --model m --input-size 448x336 --device cpu --threads 3 --encoder-dir d \
                   --no-depth --max-skew 0.2 --max-stereo-skew 0.01 --depth-scale 0.0002 \
                   --rotation -90 --rectified False --depth-transform -1,0,0,0,0,0,1 --regroup g";
    let parameters = json!({
        "model": "m", "input_size": "448x336", "device": "cpu", "threads": 3, "encoder_dir": "d",
        "use_depth": false, "max_skew": 0.2, "max_stereo_skew": 0.01, "depth_scale": 0.0002,
        "rotation": 270.0, "rectified": false, "depth_transform": [-1, 0, 0, 0, 0, 0, 1], "regroup": "g",
    });
    let parsed = Options::try_parse_from(options.split_whitespace()).unwrap().config;
    assert_eq!(parse_config(parsed.to_parameters().into()).unwrap(), parsed);
    assert_eq!(parse_config(parameters).unwrap(), parsed);
}

#[test]
fn remedies_match_their_options() {
    let remedies = [
        Remedy::NoDepth,
        Remedy::MaxSkew(0.07),
        Remedy::MaxStereoSkew(0.02),
        Remedy::Rotation(Rotation90::ALL[1]),
    ];
    for remedy in remedies {
        let option = json!(remedy);
        let mut expected = Config::default();
        expected.sensor.apply_remedy(remedy);
        let options = Options::try_parse_from(["label", option.as_str().unwrap()]).unwrap();
        assert_eq!(options.config, expected);
    }
}

#[test]
fn misspelt_key_error_suggests_correction() {
    for (misspelt, suggestion) in
        [("modle", "model"), ("inputsize", "input_size"), ("Device", "device")]
    {
        let error = get_error_message(parse_config(json!({ misspelt: "x" })));
        assert_contains_all(
            &error,
            &[&format!("'{misspelt}'"), &format!("did you mean '{suggestion}'")],
        );
    }
}

#[test]
fn invalid_type_or_value_error_names_key() {
    let invalid_values = [
        ("rotation", json!(45), "90, 180"),
        ("depth_transform", json!([0, 0, 15, 0, 0, 0, 1]), "metres"),
        ("horizon", json!("late"), "latency"),
        ("use_depth", json!("maybe"), "boolean"),
        ("max_skew", json!("soon"), "soon"),
        ("max_skew", json!(-0.1), "-0.1"),
        ("max_skew", json!(50), "50"),
        ("depth_scale", json!(1000), "metres per unit"),
        ("horizon", json!(0.6), "at most 0.5"),
        ("horizon", json!(0), "above 0"),
        ("threads", json!(-1), "-1"),
        ("threads", json!(1.5), "1.5"),
        ("device", json!("gpu"), "auto, cpu or cuda"),
        ("input_size", json!("large"), "WIDTHxHEIGHT"),
    ];
    for (key, value, hint) in invalid_values {
        assert_contains_all(&get_error_message(parse_config(json!({ key: value }))), &[key, hint]);
    }
}

#[test]
fn numbers_and_booleans_are_coerced() {
    let coerced =
        parse_config(json!({ "threads": 2.0, "use_depth": "False", "horizon": ".25", "model": 7 }))
            .unwrap();
    let expected =
        parse_config(json!({ "threads": 2, "use_depth": false, "horizon": 0.25, "model": "7" }))
            .unwrap();
    assert_eq!(coerced, expected);
    assert_eq!(parse_config(json!({ "max_skew": 0 })).unwrap().sensor.max_skew, 0.0);
}

#[test]
fn enum_values_are_case_insensitive() {
    let config = parse_config(json!({ "device": "CPU", "input_size": "Default" })).unwrap();
    assert_eq!((config.compute.device, config.input_size.0), (DeviceChoice::Cpu, None));
    let options = Options::try_parse_from(["eval", "--device", "Cuda"]).unwrap().config;
    assert_eq!(options.compute.device, DeviceChoice::Cuda);
}

#[test]
fn presets_are_valid_and_reject_untrained_input_sizes() {
    for file in list_directory(&get_repository_path("config/train")) {
        let name = file.trim_end_matches(".yaml");
        let training_config = TrainingConfig::load(&name.to_uppercase()).unwrap();
        training_config.validate().unwrap();
        let model = training_config.model;
        assert_eq!(model.name, name);
        for size in [Size::new(14, 14), Size::new(4000, 3000)] {
            let error = get_error_message(model.resolve_input_size(Some(size)));
            assert_contains_all(&error, &[&size.to_string(), &model.input_sizes[0].to_string()]);
        }
    }
}

#[test]
fn per_camera_parameters_override_shared_parameters() {
    let parameters = json!({ "cameras": ["front", "rear"], "max_skew": 0.2, "rear.max_skew": 0.3, "rear.driver": "RealSense", "rear.driver_namespace": "/back/" });
    let config =
        parse_node_config(parameters).unwrap().with_parameter("max_skew", json!(0.1)).unwrap();
    let values = config.to_parameters();
    assert_eq!([&values["front.max_skew"], &values["rear.max_skew"]], [0.1, 0.3]);
    assert_eq!(
        [&values["front.colour_topic"], &values["rear.colour_topic"]],
        ["", "/back/color/image_raw"]
    );
    assert_contains_all(
        &get_error_message(config.with_parameter("rear.rotaton", json!(90))),
        &["rear", "did you mean 'rotation'"],
    );
    assert_contains_all(
        &get_error_message(config.with_parameter("side.rotation", json!(90))),
        &["'side.rotation'", "cameras"],
    );
    assert_contains_all(
        &get_error_message(config.with_parameter("model", json!("street"))),
        &["start-up only"],
    );
    assert_contains_all(
        &get_error_message(parse_node_config(json!({ "driver": "kinect" }))),
        &["realsense", "'kinect'"],
    );
}

/// Checkpoints store a digest of this string, and training resumes only if it is unchanged.
#[test]
fn default_sensor_fingerprint_matches_stored_checkpoints() {
    let stored =
        r#"{"use_depth":true,"max_skew":0.05,"max_stereo_skew":0.005,"depth_scale":0.001}"#;
    assert_eq!(Config::default().sensor.to_fingerprint(), stored);
    assert_ne!(parse_config(json!({ "rotation": 90 })).unwrap().sensor.to_fingerprint(), stored);
}
