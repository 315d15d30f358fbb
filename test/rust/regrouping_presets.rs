//! The built-in class mappings, groups that match no class, and group colours.

use std::collections::HashSet;

use proptest::{collection::vec, prelude::*, test_runner::TestRunner};
use scene_labeler::{
    config::Config,
    model::ModelFile,
    types::{Classes, Regrouping},
};

use crate::support::{assert_contains_all, get_error_message};

fn load_mapping(regroup: &str, classes: &Classes) -> anyhow::Result<Regrouping> {
    Config { regroup: regroup.into(), ..Config::default() }.load_class_mapping(classes)
}

fn parse_mapping(text: &str, class_names: &[&str]) -> anyhow::Result<Regrouping> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    load_mapping(file.path().to_str().unwrap(), &Classes::from_names(class_names.to_vec())?)
}

fn count_colours(classes: &Classes) -> usize {
    classes.iter().map(|class| class.colour).collect::<HashSet<_>>().len()
}

#[test]
fn presets_load_for_shipped_models_with_distinguishable_colours() {
    for model in ["indoor", "indoor-large", "street"] {
        let classes = ModelFile::load_metadata(model).unwrap().classes;
        for preset in ["autoware", "drivable", "nyu13", "people", "sidewalk"] {
            let mapping = load_mapping(preset, &classes);
            if (model, preset) == ("street", "nyu13") {
                assert_contains_all(&get_error_message(mapping), &["'bed'", "sidewalk"]);
                continue;
            }
            let groups = mapping.unwrap().classes;
            for (index, group) in groups.iter().enumerate() {
                for other in &groups[..index] {
                    let differences = group.colour.iter().zip(other.colour);
                    let squared_distance: u32 =
                        differences.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum();
                    assert!(squared_distance >= 60 * 60, "{model}, {preset}: {group:?}, {other:?}");
                }
            }
        }
    }
}

#[test]
fn sidewalk_preset_swaps_road_and_sidewalk() {
    let street = ModelFile::load_metadata("street").unwrap().classes;
    for (preset, expected) in [
        ("drivable", ["drivable", "obstacle", "obstacle", "overhead"]),
        ("sidewalk", ["obstacle", "drivable", "obstacle", "overhead"]),
    ] {
        let mapping = load_mapping(preset, &street).unwrap();
        let names = ["road", "sidewalk", "pedestrian", "sky"];
        assert_eq!(names.map(|name| mapping.get_group_name(name)), expected);
    }
}

#[test]
fn preset_group_without_a_class_is_an_error_unless_optional() {
    let classes = Classes::from_names(["gravel", "tree", "sky"]).unwrap();
    for preset in ["drivable", "sidewalk"] {
        let message = get_error_message(load_mapping(preset, &classes));
        assert_contains_all(&message, &["group 'drivable'", "gravel, tree, sky", "file"]);
    }
    let classes = Classes::from_names(["others", "Drivable", "tree"]).unwrap();
    let mapping = load_mapping("drivable", &classes).unwrap();
    assert_eq!(
        ["others", "Drivable", "tree"].map(|name| mapping.get_group_name(name)),
        ["obstacle", "drivable", "obstacle"]
    );
}

#[test]
fn file_group_without_a_class_is_an_error_unless_optional_or_reserved() {
    let names = ["gravel", "tree"];
    for (text, cause) in [
        ("classes: {drivable: [road], obstacle: others}", "no class 'road'"),
        ("classes:\n  drivable:\n  obstacle: [tree]", "group 'drivable'"),
        ("classes: {drivable: [], obstacle: others}", "none of the model's classes"),
        ("classes: {drivable: [gravel]}\noptional: [overhead]", "'overhead' is not a group"),
    ] {
        assert_contains_all(&get_error_message(parse_mapping(text, &names)), &[cause]);
    }
    let text = "classes: {reserved: [], overhead: [sky], drivable: [gravel]}\noptional: [overhead]";
    assert_eq!(parse_mapping(text, &names).unwrap().classes.find_id("drivable"), Some(2));
}

#[test]
fn class_names_may_resemble_numbers_or_the_keyword() {
    let names = ["1", "2", "others", "tree"];
    let text = "classes: {drivable: [1, others], slow: 2, obstacle: others}";
    let mapping = parse_mapping(text, &names).unwrap();
    assert_eq!(
        names.map(|name| mapping.get_group_name(name)),
        ["drivable", "slow", "drivable", "obstacle"]
    );
}

#[test]
fn quoted_numbers_and_no_break_spaces_are_accepted() {
    let text = "min_confidence: '0.25'\nclasses: {drivable: [floor\u{a0}mat]}";
    let mapping = parse_mapping(text, &["floor mat", "wall"]).unwrap();
    assert_eq!((mapping.min_confidence, mapping.get_group_name("floor mat")), (0.25, "drivable"));
    for (text, cause) in [
        ("min_confidence: 0,25\nclasses: {a: [wall]}", "min_confidence"),
        ("classes: {a: [wall], b: other}", "did you mean 'others'"),
    ] {
        assert_contains_all(&get_error_message(parse_mapping(text, &["wall"])), &[cause]);
    }
}

#[test]
fn every_palette_has_distinct_colours() {
    let names: Vec<_> = (0..255).map(|id| format!("class {id}")).collect();
    assert_eq!(count_colours(&Classes::from_names(&names).unwrap()), 255);
    let entries: Vec<_> = names.iter().map(|name| (name.as_str(), Some([9; 3]))).collect();
    assert_eq!(count_colours(&Classes::from_preferred_colours(&entries).unwrap()), 255);

    // Each of 40 classes is listed in one of 12 groups, or is left to `others`.
    let class_names: Vec<_> = names[..40].iter().map(String::as_str).collect();
    let check_colours = |group_ids: Vec<usize>| {
        let mut text = "classes:\n  rest: others\n".to_owned();
        for group_id in 0..12 {
            let members = class_names.iter().zip(&group_ids).filter(|(_, id)| **id == group_id);
            let members: Vec<_> = members.map(|(name, _)| *name).collect();
            text += &format!("  group {group_id}: [{}]\n", members.join(", "));
        }
        prop_assert_eq!(count_colours(&parse_mapping(&text, &class_names).unwrap().classes), 13);
        Ok(())
    };
    TestRunner::deterministic().run(&vec(0..20usize, 40), check_colours).unwrap();
}
