//! Pairing of images whose stamps are zero, repeated or in the future.

use std::{collections::HashSet, sync::Arc};

use scene_labeler::{
    messages::{MessageType, Topic},
    sensor::{
        CameraRig, FrameMessages, FrameSynchronizer, SensorConfig, StampedMessage,
        TopicRole::{self, CameraInfo, Colour, Secondary},
    },
    types::{Header, Stamp},
};

const FRAME_COUNT: usize = 8;
const ORDERS: [[TopicRole; 2]; 2] = [[Colour, Secondary], [Secondary, Colour]];

fn get_capture_time(index: usize) -> Stamp {
    Stamp(0).add_seconds(100.0 + index as f64 / 10.0)
}

/// Each message's data is its frame's index. `get_stamp` returns `None` for a lost message.
fn synchronize_frames(
    order: [TopicRole; 2],
    get_stamp: impl Fn(TopicRole, usize) -> Option<Stamp>,
) -> Vec<FrameMessages<usize>> {
    let topics = [Colour, Secondary, CameraInfo].map(|role| (role, format!("{role:?}"))).into();
    let mut synchronizer =
        FrameSynchronizer::new(CameraRig::Rgbd, &SensorConfig::default(), topics);
    let topic = Arc::new(Topic::new("image", MessageType::Image));
    let make_message = |stamp, data| StampedMessage {
        topic: topic.clone(),
        header: Header::from_stamp(stamp),
        data,
    };
    let mut results = synchronizer.push(CameraInfo, make_message(Stamp(0), 0), Stamp(0));
    for index in 0..FRAME_COUNT {
        for (role, delay) in order.into_iter().zip([0.01, 0.03]) {
            let Some(stamp) = get_stamp(role, index) else { continue };
            let receive_time = get_capture_time(index).add_seconds(delay);
            results.extend(synchronizer.push(role, make_message(stamp, index), receive_time));
        }
    }
    results.extend(synchronizer.flush());
    let frames: Vec<_> = results.into_iter().flatten().collect();
    assert!(frames.iter().all(|frame| frame.secondary.as_ref().unwrap().data == frame.colour.data));
    let stamps: HashSet<_> = frames.iter().map(|frame| frame.colour.header.stamp).collect();
    assert_eq!(stamps.len(), frames.len());
    frames
}

#[test]
fn constant_stamps_are_paired_by_arrival() {
    for (order, constant) in
        ORDERS.into_iter().flat_map(|o| [(o, Stamp(0)), (o, get_capture_time(0))])
    {
        for faulty in [&[Colour, Secondary][..], &[Colour], &[Secondary]] {
            let frames = synchronize_frames(order, |role, index| {
                Some(if faulty.contains(&role) { constant } else { get_capture_time(index) })
            });
            assert!(frames.len() >= FRAME_COUNT - usize::from(faulty == [Secondary]));
        }
    }
}

#[test]
fn lost_image_does_not_shift_later_pairs() {
    for (order, lost_role) in ORDERS.into_iter().flat_map(|o| [(o, Colour), (o, Secondary)]) {
        for lost_index in 0..FRAME_COUNT {
            let get_stamp =
                |role, index| ((role, index) != (lost_role, lost_index)).then_some(Stamp(0));
            assert_eq!(synchronize_frames(order, get_stamp).len(), FRAME_COUNT - 1);
        }
    }
}

#[test]
fn one_bad_stamp_costs_at_most_its_own_frame() {
    let shift = |seconds| get_capture_time(3).add_seconds(seconds);
    for bad_stamp in [Stamp(0), get_capture_time(2), shift(3600.0), shift(-50.0)] {
        for faulty in [&[Colour, Secondary][..], &[Colour], &[Secondary]] {
            for order in ORDERS {
                let frames = synchronize_frames(order, |role, index| {
                    let is_bad = index == 3 && faulty.contains(&role);
                    Some(if is_bad { bad_stamp } else { get_capture_time(index) })
                });
                let others = frames.iter().filter(|frame| frame.colour.data != 3);
                assert_eq!(others.count(), FRAME_COUNT - 1, "{bad_stamp} on {faulty:?}, {order:?}");
            }
        }
    }
}

#[test]
fn future_stamp_is_a_clock_fault() {
    for (lead, expected) in [(0.0, false), (-3600.0, false), (3600.0, true)] {
        let get_stamp = |_, index| Some(get_capture_time(index).add_seconds(lead));
        let frames = synchronize_frames(ORDERS[0], get_stamp);
        assert!(frames.iter().all(|frame| frame.check_clock().is_some() == expected));
    }
}
