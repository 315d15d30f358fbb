//! Data set timestamp parsers, compared with a naive calendar and integer arithmetic.

use proptest::prelude::*;
use scene_labeler::{
    datasets::importers::timestamps::{parse_date, parse_seconds},
    types::Stamp,
};

use crate::support::make_proptest_config;

/// Formats Unix time by subtracting one month at a time. From 1970 to 2038, every fourth year is a
/// leap year.
fn format_date(seconds: i32) -> String {
    let (mut day, mut month, mut year) = (seconds / 86400, 0, 1970);
    loop {
        let february = 28 + i32::from(year % 4 == 0);
        let length = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if day < length {
            break;
        }
        (day, month, year) = (day - length, (month + 1) % 12, year + i32::from(month == 11));
    }
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{year}-{:02}-{:02} {hour:02}:{minute:02}:{second:02}", month + 1, day + 1)
}

proptest! {
    #![proptest_config(make_proptest_config(2000))]

    #[test]
    fn timestamps_parse_exactly(seconds in 0..=i32::MAX, nanoseconds in 0..1_000_000_000u32) {
        let stamp = Stamp::from_parts(seconds, nanoseconds);
        let date = format!("{}.{nanoseconds:09}", format_date(seconds));
        prop_assert_eq!(parse_date(&date), Some(stamp));
        prop_assert_eq!(parse_date(date.trim_end_matches('0').trim_end_matches('.')), Some(stamp));
        prop_assert_eq!(parse_seconds(&stamp.to_string()), Some(stamp));
        prop_assert_eq!(parse_seconds(&format!("{}e-09", stamp.0)), Some(stamp));
        prop_assert_eq!(parse_seconds(&format!("0.{:019}E+10", stamp.0)), Some(stamp));
    }

    #[test]
    fn corrupt_timestamp_does_not_panic(index in 0..29usize, replacement in "[-+.:eZ 0-9é時]{0,3}") {
        for text in ["2011-09-26 13:02:25.961661696", "1.041284000000000000000000e-01"] {
            let text = format!("{}{replacement}{}", &text[..index], &text[index + 1..]);
            for stamp in [parse_date(&text), parse_seconds(&text)].into_iter().flatten() {
                prop_assert!(stamp.0 >= 0 && stamp.0 / Stamp::NANOS_PER_SECOND <= i32::MAX.into());
            }
        }
    }
}

#[test]
fn invalid_or_out_of_range_timestamp_is_rejected() {
    for text in ["", "2011-02-29 00:00:00", "2011-09-26 24:00:00", "2040-01-01 00:00:00"] {
        assert_eq!(parse_date(text), None, "{text}");
    }
    for text in ["", ".", "-1", "0,1", "1.2.3", "nan", "1e", "1e99", "2147483648"] {
        assert_eq!(parse_seconds(text), None, "{text}");
    }
}
