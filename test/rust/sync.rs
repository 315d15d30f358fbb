//! Colour and depth synchronization. Stamps are in milliseconds; each payload equals its stamp.

use proptest::prelude::*;
use scene_labeler::{
    sensor::{Pairing, StampMatcher},
    types::Stamp,
};

use crate::support::make_proptest_config;
use Arrival::{Colour, Depth};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Arrival {
    Colour(i64),
    Depth(i64),
}

fn push_arrival(synchroniser: &mut StampMatcher<i64>, arrival: Arrival) -> Vec<Pairing<i64>> {
    match arrival {
        Colour(time) => synchroniser.push_colour(Stamp(time * 1_000_000), time),
        Depth(time) => synchroniser.push_secondary(Stamp(time * 1_000_000), time),
    }
}

/// Returns `arrivals` (such as `c0 d5`), each followed by the outputs that it released: a pair as
/// `[colour+depth]`, and a dropped colour image as `[skew 80]` or `[alone]`.
fn run_trace(max_skew: f64, arrivals: &str) -> String {
    let (mut synchroniser, mut tokens) = (StampMatcher::new(max_skew), Vec::new());
    for token in arrivals.split_whitespace() {
        let released = match token.split_at(1) {
            ("c", time) => push_arrival(&mut synchroniser, Colour(time.parse().unwrap())),
            ("d", time) => push_arrival(&mut synchroniser, Depth(time.parse().unwrap())),
            _ => synchroniser.flush(),
        };
        tokens.push(token.to_owned());
        tokens.extend(released.into_iter().map(|pairing| match pairing {
            Pairing::Paired { colour, secondary: depth } => format!("[{colour}+{depth}]"),
            Pairing::Unpaired { skew: Some(skew) } => format!("[skew {:.0}]", skew * 1e3),
            Pairing::Unpaired { skew: None } => "[alone]".into(),
        }));
    }
    tokens.join(" ")
}

/// Replays the arrivals in `expected` with `max_skew` = 50 ms, and compares the trace.
#[track_caller]
fn assert_trace(expected: &str) {
    let arrivals: Vec<_> = expected.split(['[', ']']).step_by(2).collect();
    assert_eq!(run_trace(0.05, &arrivals.concat()), expected);
}

// colour  c-----c-----c
// depth   d-----d-----d
#[test]
fn equal_stamps_pair_on_second_arrival() {
    assert_trace("c0 d0 [0+0] d30 c30 [30+30] c60 d60 [60+60]");
}

// colour  -c-----c-----c
// depth   d-----d-----d
#[test]
fn slightly_earlier_depth_pairs_without_delay() {
    assert_trace("d0 c5 [5+0] d30 c35 [35+30] c65 d60 [65+60]");
}

// colour  ----------c-----c
// depth   d-----d-----d-----d
#[test]
fn colour_waits_for_nearer_depth_within_max_skew() {
    assert_trace("d0 d30 c50 d60 [50+60] c80 d90 [80+90]");
}

// colour  ------c              (arrives last)
// depth   d-----d-----d-----d
#[test]
fn late_colour_pairs_with_nearest_depth() {
    assert_trace("d0 d30 d60 d90 c31 [31+30]");
}

// colour  c---------c---------c
// depth   -----d---------d---------d
//         50 ms     51 ms     80 ms
#[test]
fn skew_above_max_skew_is_reported_and_not_paired() {
    assert_trace("c0 d50 [0+50] c200 d251 [skew 51] c400 d480 [skew 80]");
}

// colour  c-----------c-----------c
// depth   d-----d-----d-----d-----d
#[test]
fn half_rate_colour_is_paired_once() {
    assert_trace("c0 d0 [0+0] d30 c60 d60 [60+60] d90 c120 d120 [120+120] end");
}

// colour  ------------c-----c-----c-----c
// depth   d-----------d-----------d
#[test]
fn half_rate_depth_pairs_with_two_colour_images() {
    assert_trace("d0 d60 c61 [61+60] c89 [89+60] d120 c121 [121+120] c149 [149+120]");
}

// colour  c-----c | c-----c
// depth   d-----d | d-----d      the bag restarts at |
#[test]
fn pairing_resumes_immediately_after_bag_loop() {
    assert_trace("c500 d500 [500+500] c530 d530 [530+530] c0 d0 [0+0] c30 d30 [30+30]");
    assert_trace("c500 d500 [500+500] c530 d530 [530+530] d0 c0 [0+0] d30 c30 [30+30]");
}

// colour  c-----c | c-----c
// depth   d-----|-d-d-----d      one stream's last message arrives after the other restarts
#[test]
fn lagging_stream_at_bag_loop_drops_no_frame() {
    assert_trace("c500 d500 [500+500] c600 c0 d600 [600+600] d0 [0+0] c100 d100 [100+100]");
    assert_trace("c500 d500 [500+500] d600 d0 c600 [600+600] c0 [0+0] d100 c100 [100+100]");
}

// colour  c-----c-- 5 s --c
// depth   d-------- 5 s --d
#[test]
fn time_gap_flushes_pending_colour() {
    assert_trace("c0 d0 [0+0] c100 c5100 [skew 100] d5100 [5100+5100]");
}

// colour  c-----c-----c-----c
// depth   d-----d-----------d
#[test]
fn missing_depth_drops_only_its_own_frame() {
    assert_trace("c0 d0 [0+0] c100 d100 [100+100] c200 c300 d300 [skew 100] [300+300]");
}

// colour  c-----c-----c
// depth
#[test]
fn colour_times_out_without_depth() {
    assert_trace("c0 c600 c1200 [alone] end [alone] [alone]");
}

proptest! {
    #![proptest_config(make_proptest_config(500))]

    #[test]
    fn periodic_streams_pair_each_colour_once_with_nearest_depth(
        (colour_period, depth_period) in (20..120i64, 20..120i64),
        (offset, depth_latency, max_skew_ms) in (0..120i64, -200..200i64, 0..60i64),
    ) {
        // Depth starts first, so that its period is known when colour starts.
        let colours: Vec<i64> = (0..40).map(|i| 500 + offset + i * colour_period).collect();
        let depths: Vec<i64> = (0..6000).step_by(depth_period as usize).collect();
        let mut arrivals: Vec<_> = colours.iter().map(|&time| (time, Colour(time))).collect();
        arrivals.extend(depths.iter().map(|&time| (time + depth_latency, Depth(time))));
        arrivals.sort_by_key(|(received, _)| *received);

        let mut synchroniser = StampMatcher::new(max_skew_ms as f64 / 1e3);
        let pairings: Vec<_> =
            arrivals.iter().flat_map(|&(_, arrival)| push_arrival(&mut synchroniser, arrival)).collect();
        prop_assert_eq!(pairings.len(), colours.len());
        for (pairing, &time) in pairings.into_iter().zip(&colours) {
            let nearest = depths.iter().map(|depth| (depth - time).abs()).min().unwrap();
            match pairing {
                Pairing::Paired { colour, secondary: depth } => {
                    prop_assert_eq!((colour, (depth - colour).abs()), (time, nearest));
                    prop_assert!(nearest <= max_skew_ms);
                }
                Pairing::Unpaired { skew } => {
                    prop_assert_eq!(skew, Some(nearest as f64 / 1e3));
                    prop_assert!(nearest > max_skew_ms);
                }
            }
        }
    }

    #[test]
    fn arbitrary_arrivals_emit_each_colour_once_within_max_skew(
        steps in prop::collection::vec((any::<bool>(), prop_oneof![9 => 0..60i64, 1 => -2000..2000i64]), 0..200),
    ) {
        let (mut synchroniser, mut time) = (StampMatcher::new(0.05), 0);
        let (mut colours, mut pairings) = (Vec::new(), Vec::new());
        for (is_colour, step) in steps {
            time += step;
            colours.extend(is_colour.then_some(time));
            pairings.extend(push_arrival(&mut synchroniser, if is_colour { Colour(time) } else { Depth(time) }));
        }
        pairings.extend(synchroniser.flush());
        prop_assert_eq!(pairings.len(), colours.len());
        for (pairing, time) in pairings.into_iter().zip(colours) {
            if let Pairing::Paired { colour, secondary: depth } = pairing {
                prop_assert!(colour == time && (colour - depth).abs() <= 50);
            }
        }
    }
}
