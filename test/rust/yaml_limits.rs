//! YAML whose cost is out of proportion to its size.

use std::time::{Duration, Instant};

use proptest::{prelude::*, test_runner::RngSeed};
use scene_labeler::util::yaml;
use serde_json::{Value, json};

use crate::support::{assert_contains_all, get_error_message};

#[test]
fn deep_nesting_is_refused_immediately() {
    let started = Instant::now();
    for opener in ["[", "{a: ", "- ", "? ", "[\n", "[']', "] {
        for prefix in ["", "first: document\n---\n"] {
            let text = prefix.to_owned() + &opener.repeat(400_000 / opener.len());
            assert_contains_all(&get_error_message(yaml::from_str::<Value>(&text)), &["nested"]);
        }
    }
    assert!(started.elapsed() < Duration::from_secs(10));
}

#[test]
fn unbounded_aliases_are_refused() {
    let wide = format!("a: &a [{}]\nb: [{}]", "0,".repeat(50_000), "*a,".repeat(50_000));
    let format_level = |level| format!("- &{} [{}]\n", level + 1, format!("*{level},").repeat(9));
    let exponential = "- &0 x\n".to_owned() + &(0..30).map(format_level).collect::<String>();
    for text in [&wide, &exponential, "&a [*a]"] {
        assert_contains_all(&get_error_message(yaml::from_str::<Value>(text)), &["aliases"]);
    }
}

#[test]
fn ordinary_aliases_and_quoted_brackets_are_read() {
    let brackets = "[".repeat(1000);
    let text = format!("a: &list [1, 2]\nb: *list\nc: '{brackets}' # {brackets}");
    let expected = json!({ "a": [1, 2], "b": [1, 2], "c": brackets });
    assert_eq!(yaml::from_str::<Value>(&text).unwrap(), expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default()
    })]

    #[test]
    fn short_text_without_aliases_is_within_limits(text in r#"[\[\]{}:,?&!|>%#'"a \n\\-]{0,30}"#) {
        prop_assert!(yaml::check_limits(text.as_bytes()).is_ok());
    }
}
