//! The prefetch and background writer threads.

use std::sync::mpsc;

use anyhow::{bail, ensure};
use scene_labeler::util::background::{prefetch_items, write_in_background};

use crate::support::get_error_message;

#[test]
fn prefetch_runs_concurrently_and_stops_on_error() {
    let ((sender, receiver), mut visited) = (mpsc::channel(), Vec::new());
    let items = (0..).inspect(move |&item| sender.send(item).unwrap());
    let result = prefetch_items(items, |item| {
        visited.push(item);
        // Deadlocks unless the next item is produced concurrently.
        receiver.iter().find(|&produced| produced > item);
        ensure!(item < 5, "enough");
        Ok(())
    });
    assert_eq!((get_error_message(result), visited), ("enough".into(), (0..=5).collect()));
    assert!(receiver.iter().count() <= 3, "at most 3 items may be prefetched");
}

#[test]
fn items_queued_before_failure_are_written_in_order() {
    let mut written = Vec::new();
    let write = |item| {
        written.push(item);
        Ok(())
    };
    let result: anyhow::Result<()> = write_in_background(write, |write| {
        (0..50).try_for_each(write)?;
        bail!("a bad frame")
    });
    assert_eq!((get_error_message(result), written), ("a bad frame".into(), (0..50).collect()));
}

#[test]
fn write_error_is_reported_even_for_last_item() {
    for count in [1, u64::MAX] {
        let result = write_in_background(
            |_| bail!("the disk is full"),
            |write| (0..count).try_for_each(write),
        );
        assert_eq!(get_error_message(result), "the disk is full");
    }
}
