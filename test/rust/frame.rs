//! Sizes, class lists and relabelling.

use std::collections::HashSet;

use scene_labeler::types::{Classes, LabelMapping, Mask, Size, UNKNOWN, resize_nearest};

use crate::support::{assert_contains_all, get_error_message};

#[test]
fn size_parses_as_width_by_height() {
    for text in ["336x252", "336X252", "336×252", " 336 x 252 "] {
        assert_eq!(text.parse(), Ok(Size { width: 336, height: 252 }));
    }
    assert_eq!(Size::new(336, 252).to_string(), "336x252");
}

#[test]
fn malformed_size_error_quotes_input() {
    for text in ["", "336", "336x", "0x252", "-1x2", "1.5x2", "1x2x3", "336,252", "4294967296x1"] {
        assert_contains_all(
            &get_error_message(text.parse::<Size>()),
            &["WIDTHxHEIGHT", &format!("'{text}'")],
        );
    }
}

#[test]
fn class_list_holds_1_to_255_classes_with_distinct_colours() {
    let make_classes = |count: u32| Classes::from_names((0..count).map(|id| id.to_string()));
    assert_contains_all(&get_error_message(make_classes(0)), &["found 0"]);
    assert_contains_all(&get_error_message(make_classes(256)), &["found 256"]);
    let largest = make_classes(255).unwrap();
    assert_eq!(largest.find_id("254"), Some(254));
    assert_eq!(largest.iter().map(|class| class.colour).collect::<HashSet<_>>().len(), 255);
}

#[test]
fn class_names_ignore_case_and_underscores() {
    let names = ["wall", "night stand", "Night_Stand", "bed"];
    assert_contains_all(
        &get_error_message(Classes::from_names(names)),
        &["'Night_Stand'", "twice"],
    );
    let merged = Classes::from_names_dedup(names.into_iter()).unwrap();
    assert_eq!(names.map(|name| merged.find_id(name)), [0, 1, 1, 2].map(Some));
    assert_eq!(merged.find_id("sofa"), None);
}

#[test]
fn ids_are_remapped_by_name_and_unmatched_names_are_listed() {
    let model = Classes::from_names(["wall", "floor", "night stand"]).unwrap();
    let bag = [
        (0, "Floor"),
        (1, "robot"),
        (9, "night_stand"),
        (20, "wall"),
        (255, "wall"),
        (257, "wall"),
    ];
    let relabelling = LabelMapping::new(&bag.map(|(id, name)| (id, name.into())), &model);
    let mask = Mask::from_raw(6, 1, vec![0, 1, 9, 20, 2, UNKNOWN]).unwrap();
    assert_eq!(*relabelling.apply(mask), [1, UNKNOWN, 2, 0, UNKNOWN, UNKNOWN]);
    assert_eq!(relabelling.unmatched, ["robot"]);
}

#[test]
fn nearest_resize_samples_pixel_centres() {
    let mask = Mask::from_raw(3, 1, vec![0, 10, 200]).unwrap();
    assert_eq!(*resize_nearest(&mask, Size::new(7, 1)), [0, 0, 10, 10, 10, 200, 200]);
    assert_eq!(*resize_nearest(&mask, Size::new(1, 2)), [10, 10]);
}
