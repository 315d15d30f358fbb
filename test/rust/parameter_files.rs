//! The selection of a node's parameters from files, rules and launch arguments.

use proptest::{prelude::*, test_runner::RngSeed};
use scene_labeler::config::{NodeConfig, ParameterOverrides, ParameterSource, matches_node};
use serde_json::{Value, json};

use crate::support::{assert_contains_all, get_error_message};

fn make_file(name: &str, key: &str, values: Value) -> ParameterSource {
    let sections = vec![(key.into(), values.as_object().unwrap().clone())];
    ParameterSource { name: name.into(), is_file: true, sections }
}

fn make_rule(values: Value) -> ParameterSource {
    ParameterSource { is_file: false, ..make_file("-p", "/**", values) }
}

/// Each file of the launch argument `config` sets `model` to its own path.
fn resolve_parameters(sources: &[ParameterSource]) -> anyhow::Result<Value> {
    let read_file = |path| Ok(make_file("config", "/**", json!({ "model": path, "threads": 3 })));
    let overrides = ParameterOverrides::resolve("/robot1/rgbd_node", sources, read_file)?;
    Ok(NodeConfig::from_overrides(overrides)?.to_parameters().into())
}

/// The definition of a match, by backtracking.
fn match_segments(patterns: &[&str], segments: &[&str]) -> bool {
    match patterns {
        [] => segments.is_empty(),
        ["**", rest @ ..] => (0..=segments.len()).any(|i| match_segments(rest, &segments[i..])),
        [pattern, rest @ ..] => segments.split_first().is_some_and(|(first, others)| {
            ["*", first].contains(pattern) && match_segments(rest, others)
        }),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default()
    })]

    #[test]
    fn key_matching_equals_its_definition(
        patterns in prop::collection::vec(prop::sample::select(vec!["a", "ab", "*", "**"]), 1..5),
        segments in prop::collection::vec(prop::sample::select(vec!["a", "ab"]), 1..5),
    ) {
        let (key, name) = (patterns.join("/"), format!("/{}", segments.join("/")));
        let expected = match_segments(&patterns, &segments);
        prop_assert_eq!(matches_node(&key, &name), expected);
        prop_assert_eq!(matches_node(&format!("/{key}"), &name), expected);
    }
}

#[test]
fn file_without_matching_key_is_refused() {
    for key in ["rgbd_node", "/robot2/**", "/*", "/**/stereo_node"] {
        let error = get_error_message(resolve_parameters(&[make_file("a.yaml", key, json!({}))]));
        assert_contains_all(&error, &["a.yaml", key, "/robot1/rgbd_node", "/**/rgbd_node"]);
    }
}

#[test]
fn unknown_names_are_ignored_only_under_wildcard_keys() {
    let values = json!({ "radius": 1, "lidar.driver": "a", "cameras": ["b"], "b.max_skew": 0.2 });
    let make_shared = |key| make_file("robot.yaml", key, values.clone());
    for key in ["/**", "/robot1/*"] {
        assert_eq!(resolve_parameters(&[make_shared(key)]).unwrap()["b.max_skew"], 0.2);
    }
    let own_values = json!({ "radius": 1 });
    for sources in [
        [make_file("own.yaml", "/**/rgbd_node", own_values.clone()), make_shared("/**")],
        [make_shared("/**"), make_rule(own_values)],
    ] {
        assert_contains_all(&get_error_message(resolve_parameters(&sources)), &["'radius'"]);
    }
}

#[test]
fn later_sources_and_launch_arguments_take_precedence() {
    let parameters = resolve_parameters(&[
        make_rule(json!({ "launch.config": "[a.yaml, 'b.yaml']", "launch.max_age": "3" })),
        make_file("c.yaml", "/**/rgbd_node", json!({ "max_age": 1, "max_skew": 0.1 })),
        make_rule(json!({ "max_skew": 0.2, "threads": 4, "radius": 1 })),
        make_file("global.yaml", "/planner", json!({ "threads": 5 })),
    ])
    .unwrap();
    let values = ["model", "max_age", "max_skew", "threads"].map(|name| &parameters[name]);
    assert_eq!(json!(values), json!(["b.yaml", 3.0, 0.2, 4]));
}
