//! Background threads for reading and writing, so that I/O overlaps with inference.

use std::{panic::resume_unwind, sync::mpsc::sync_channel, thread};

use anyhow::{Result, anyhow};

/// Capacity of the channel between the two threads.
const QUEUE_CAPACITY: usize = 2;

/// Calls `visit` on `items` in order while a thread produces the next. Stops at the first error.
pub fn prefetch_items<T: Send>(
    mut items: impl Iterator<Item = T> + Send,
    visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (sender, receiver) = sync_channel(QUEUE_CAPACITY);
        scope.spawn(move || items.all(|item| sender.send(item).is_ok()));
        receiver.into_iter().try_for_each(visit)
    })
}

/// Runs `produce`, and calls `write` on a thread for each item that it emits, in order, even if
/// `produce` later fails. An error from `write` stops `produce`, and takes precedence.
pub fn write_in_background<T: Send, R>(
    write: impl FnMut(T) -> Result<()> + Send,
    produce: impl FnOnce(&dyn Fn(T) -> Result<()>) -> Result<R>,
) -> Result<R> {
    thread::scope(|scope| {
        let (sender, receiver) = sync_channel(QUEUE_CAPACITY);
        let writer = scope.spawn(|| receiver.into_iter().try_for_each(write));
        let result =
            produce(&move |item| sender.send(item).map_err(|_| anyhow!("writer has exited")));
        writer.join().unwrap_or_else(|panic| resume_unwind(panic)).and(result)
    })
}
