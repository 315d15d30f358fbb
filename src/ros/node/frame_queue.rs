//! Passes each camera's latest frame from the receiver thread to the inference thread.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard},
    time::Instant,
};

use crate::{
    diagnostics::{DropReason, StreamMonitor},
    sensor::FrameMessages,
    types::Stamp,
};

/// A CDR-serialised message.
#[derive(Clone)]
pub struct SharedBytes(pub Arc<Vec<u8>>);

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub struct QueuedFrame {
    /// Index into the node's cameras.
    pub camera_index: usize,
    pub messages: FrameMessages<SharedBytes>,
    /// When the last of `messages` arrived.
    pub arrival_time: Instant,
    /// The same time, by the node's clock.
    pub arrival_stamp: Stamp,
}

#[derive(Default)]
struct CameraSlot {
    pending: Option<QueuedFrame>,
    monitor: StreamMonitor,
}

impl CameraSlot {
    fn replace_pending(&mut self, frame: Option<QueuedFrame>, reason: DropReason) {
        if std::mem::replace(&mut self.pending, frame).is_some() {
            self.monitor.record_drop(reason, None, Instant::now());
        }
    }
}

#[derive(Default)]
struct QueueState {
    slots: Vec<CameraSlot>,
    /// Index of the next camera in round-robin order.
    next_camera: usize,
    is_paused: bool,
    is_closed: bool,
}

impl QueueState {
    fn is_idle(&self) -> bool {
        !self.is_closed && self.slots.iter().all(|slot| slot.pending.is_none())
    }

    fn pop_next(&mut self) -> Option<QueuedFrame> {
        let count = self.slots.len();
        let frame =
            (0..count).find_map(|i| self.slots[(self.next_camera + i) % count].pending.take())?;
        self.next_camera = frame.camera_index + 1;
        Some(frame)
    }
}

pub struct LatestFrameQueue {
    state: Mutex<QueueState>,
    changed: Condvar,
}

impl LatestFrameQueue {
    pub fn new(camera_count: usize) -> Self {
        let slots = (0..camera_count).map(|_| CameraSlot::default()).collect();
        Self {
            state: QueueState { slots, ..QueueState::default() }.into(),
            changed: Condvar::new(),
        }
    }

    fn lock_state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().expect("nothing panics under this lock")
    }

    /// Replaces the camera's pending frame, if any, so that latency cannot accumulate.
    pub fn push(&self, frame: QueuedFrame) {
        let mut state = self.lock_state();
        let (is_paused, is_closed, index) = (state.is_paused, state.is_closed, frame.camera_index);
        state.slots[index].replace_pending(Some(frame), DropReason::Busy);
        if is_paused || is_closed {
            state.slots[index].replace_pending(
                None,
                if is_paused { DropReason::Paused } else { DropReason::Busy },
            );
        }
        self.changed.notify_one();
    }

    /// Blocks until a frame is pending, serving cameras round-robin. Returns `None` once closed.
    pub fn pop_blocking(&self) -> Option<QueuedFrame> {
        self.changed
            .wait_while(self.lock_state(), |state| state.is_idle())
            .expect("nothing panics under this lock")
            .pop_next()
    }

    pub fn is_idle(&self) -> bool {
        self.lock_state().is_idle()
    }

    pub fn try_pop(&self) -> Option<QueuedFrame> {
        self.lock_state().pop_next()
    }

    pub fn with_monitor<T>(
        &self,
        camera_index: usize,
        f: impl FnOnce(&mut StreamMonitor) -> T,
    ) -> T {
        f(&mut self.lock_state().slots[camera_index].monitor)
    }

    pub fn set_paused(&self, is_paused: bool) {
        let mut state = self.lock_state();
        state.is_paused = is_paused;
        if is_paused {
            state.slots.iter_mut().for_each(|slot| slot.replace_pending(None, DropReason::Paused));
        }
    }

    pub fn is_paused(&self) -> bool {
        self.lock_state().is_paused
    }

    pub fn close(&self) {
        let mut state = self.lock_state();
        state.is_closed = true;
        state.slots.iter_mut().for_each(|slot| slot.replace_pending(None, DropReason::Busy));
        self.changed.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.lock_state().is_closed
    }
}
